//! One history: edits, faults and passes in a random order, and then calm.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use anyhow::{Result, anyhow, bail, ensure};
use fastrand::Rng;
use jiff::SignedDuration;
use tidb_guard::cluster::{Component, WorkloadKind};
use tidb_guard::controller::metrics::Outcome;

use crate::invariants::converged;
use crate::process::Process;
use crate::scene::Scene;
use crate::spec::{Spec, forged_status};

pub const STEPS: u64 = 24;
const MOST_CALM_STEPS: u32 = 400;

pub struct History {
    scene: Rc<RefCell<Scene>>,
    controllers: Vec<Process>,
    started: u32,
}

impl History {
    pub fn new(scene: Scene) -> Self {
        let scene = Rc::new(RefCell::new(scene));
        Self { controllers: vec![Process::new(&scene, "c0".into(), SignedDuration::ZERO)], scene, started: 0 }
    }

    pub fn into_scene(self) -> Scene {
        drop(self.controllers);
        Rc::into_inner(self.scene).unwrap().into_inner()
    }

    fn scene(&self) -> RefMut<'_, Scene> {
        self.scene.borrow_mut()
    }

    /// Each step draws from a seed of its own, so that it is the same when others are left out.
    fn seed(&self, seed: u64, step: u64) {
        self.scene().rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ Rng::with_seed(!step).u64(..));
    }

    pub fn go_rough(&mut self, seed: u64, steps: &[u64]) -> Result<()> {
        self.scene().world.is_rough = true;
        for &step in steps {
            self.seed(seed, step);
            self.scene().remember();
            if step == 0 || self.scene().one_in(7) {
                self.make_some_edit();
            }
            if self.scene().one_in(4) {
                self.break_something();
            }
            let seconds = if self.scene().one_in(8) { 70 } else { self.scene().rng.i64(1..10) };
            self.step(seconds)?;
        }
        Ok(())
    }

    /// PD grows by two. Some moments later that is undone, and soon after the controller is killed.
    pub fn grow_pd_and_go_back(&mut self, seed: u64) -> Result<()> {
        self.seed(seed, 0);
        self.edit(|spec| spec.replicas.extend([(Component::Pd, 5)]))?;
        self.scene().world.is_rough = true;
        (0..seed % 40).try_for_each(|_| self.step(1))?;
        let _refused_while_a_member_is_down = self.edit(|spec| spec.replicas.extend([(Component::Pd, 3)]));
        (0..seed % 3).try_for_each(|_| self.step(1))?;
        self.controllers = vec![self.new_controller()];
        (0..10).try_for_each(|_| self.step(3))
    }

    pub fn edit(&self, change: impl FnOnce(&mut Spec)) -> Result<()> {
        let mut spec = self.scene().spec.clone();
        change(&mut spec);
        self.scene().submit(spec).map_err(|rule| anyhow!("{rule} refuses"))
    }

    fn make_some_edit(&self) {
        let scene = &mut *self.scene();
        let mut spec = scene.spec.clone();
        spec.edit(&mut scene.rng);
        if spec != scene.spec {
            let _refused = scene.submit(spec);
        }
    }

    fn break_something(&mut self) {
        let nothing_is_in_flight = self.controllers.iter().all(|controller| controller.wakes_at().is_none());
        let fault = self.scene().rng.u8(..24);
        let what = match fault {
            0 | 1 if self.controllers.len() == 1 => {
                let second = self.new_controller();
                self.controllers.push(second);
                "a second controller leads".into()
            }
            0 | 1 => format!("{} stops", self.controllers.remove(0).identity()),
            2 | 3 => {
                let scene = &mut *self.scene();
                scene.stalled_watch = scene.stalled_watch.is_none().then(|| scene.stored.clone());
                "the watch of TidbClusters stalls, or recovers".into()
            }
            4 => {
                let scene = &mut *self.scene();
                let status = forged_status(&mut scene.rng);
                scene.set_status(status);
                scene.referee.status_was_forged = true;
                "status is forged".into()
            }
            5 if nothing_is_in_flight && self.scene().one_in(3) => {
                let scene = &mut *self.scene();
                (scene.world.objects.state, scene.referee.has_lost_the_state) = (None, true);
                "the state is lost".into()
            }
            _ => {
                let scene = &mut *self.scene();
                scene.world.break_something(&mut scene.rng)
            }
        };
        self.scene().note(|_| format!("FAULT {what}"));
    }

    fn new_controller(&mut self) -> Process {
        self.started += 1;
        let clock = SignedDuration::from_secs(self.scene().rng.i64(-90..=90));
        self.scene().note(|_| format!("c{} starts, {} s ahead", self.started, clock.as_secs()));
        Process::new(&self.scene, format!("c{}", self.started), clock)
    }

    /// Each controller that is not in a pass begins one, and so many seconds go by.
    fn step(&mut self, seconds: i64) -> Result<()> {
        for place in 0..self.controllers.len() {
            if self.controllers[place].has_died() {
                self.controllers[place] = self.new_controller();
            }
            self.controllers[place].begin_a_pass()?;
        }
        let end = self.scene().world.now + SignedDuration::from_secs(seconds);
        while self.scene().world.now < end {
            let next = self.controllers.iter().filter_map(Process::wakes_at).fold(end, Ord::min);
            let length = next.duration_since(self.scene().world.now);
            self.scene().let_time_pass(length.as_millis() as i64)?;
            let woken = self.controllers.iter_mut().filter(|controller| controller.wakes_at() == Some(next));
            woken.into_iter().try_for_each(Process::go_on)?;
        }
        Ok(())
    }

    /// Faults stop, and the user undoes what only they can. The cluster must converge, and then cost no writes.
    pub fn calm_down(&mut self, seed: u64) -> Result<()> {
        self.seed(seed, STEPS);
        self.controllers.truncate(1);
        self.controllers[0].last_ending = None;
        self.scene().stalled_watch = None;
        self.scene().world.heal();
        self.scene().world.is_rough = false;
        self.scene().note(|_| "the faults stop".into());
        let (mut idle, mut settled, mut refusal) = (0, 0, None);
        for _ in 0..MOST_CALM_STEPS {
            let writes = self.scene().writes;
            refusal = self.what_the_user_wants(refusal).and_then(|spec| self.scene().submit(spec).err());
            self.step(if idle > 1 { 60 } else { 4 })?;
            // A pod can come and go between two passes.
            (0..3).try_for_each(|_| self.scene().let_time_pass(4000))?;
            self.do_what_only_a_person_can();
            idle = if self.scene().writes == writes { idle + 1 } else { 0 };
            let is_settled =
                self.controllers[0].last_ending.take().is_some_and(|ending| ending.outcome == Outcome::Settled);
            // The first may have begun before the last edit.
            settled = if is_settled { settled + 1 } else { 0 };
            if settled >= 2 && refusal.is_none() && converged(&self.scene()).is_ok() {
                return self.stays_quiet();
            }
        }
        let scene = self.scene();
        let says = scene.stored.status.conditions.iter().skip(1).take(2).map(|one| one.message.as_str());
        bail!("no convergence: {:?}; refused by {refusal:?}; {:?}", says.collect::<Vec<_>>(), converged(&scene).err())
    }

    fn do_what_only_a_person_can(&self) {
        let Scene { world, stored, .. } = &mut *self.scene();
        world.give_up_on_lost_stores();
        let blocked = stored.status.conditions.get(2).map_or("", |blocked| &blocked.message);
        let named = blocked.split_once(" does not start; if its log").and_then(|(before, _)| before.rsplit(' ').next());
        if let Some(pod) = named.and_then(|name| world.pod(name)).filter(|pod| pod.trouble.is_some()).cloned() {
            world.delete_with_claims(&pod);
        }
    }

    fn what_the_user_wants(&self, last_refusal: Option<&str>) -> Option<Spec> {
        let scene = self.scene();
        let mut spec = scene.spec.clone();
        (spec.paused, spec.suspended, spec.look.bad, spec.recovers) = (false, false, None, true);
        if scene.referee.has_excused_a_stall {
            spec.replicas.entry(Component::Tikv).and_modify(|replicas| *replicas = 3.max(*replicas));
        }
        // Admission lets slots in while all StatefulSets are Advanced, and an earlier `native` may yet be acted on.
        let may_be_native = scene.world.set(Component::Pd).is_none()
            || scene.world.objects.workloads.iter().any(|set| set.kind == WorkloadKind::Native);
        let is_told_to = scene.stored.status.conditions.iter().any(|one| one.message.contains("remove the annotation"));
        let is_refused_for_them =
            matches!(last_refusal, Some("migration-with-holes" | "delete-slots-during-migration"));
        if (may_be_native && is_told_to) || is_refused_for_them {
            spec.slots.clear();
        }
        (spec != scene.spec).then_some(spec)
    }

    fn stays_quiet(&mut self) -> Result<()> {
        self.step(600)?;
        let writes = self.scene().writes;
        self.step(1)?;
        ensure!(self.scene().writes == writes, "a settled cluster got a write");
        let ready = &self.scene().stored.status.conditions[0];
        ensure!(ready.status == "True", "converged, and yet {ready:?}");
        Ok(())
    }
}
