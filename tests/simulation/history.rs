//! One history: edits, faults and passes of the controller in a random order, and then calm.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::{Value, json};
use tidb_guard::cluster::{TidbCluster, WorkloadKind};
use tidb_guard::planner::desired::Desired;
use tidb_guard::planner::observed::{Objects, Observation, Pd, Questions, Settings};
use tidb_guard::planner::plan;
use tidb_guard::planner::plan::Plan;
use tidb_guard::planner::report::report;

use crate::invariants::{Referee, converged};
use crate::spec::{Spec, forged_status};
use crate::world::World;

const ROUGH_STEPS: u32 = 40;
const MOST_CALM_STEPS: u32 = 600;
const SETTINGS: Settings = Settings { failover_period: SignedDuration::from_secs(60), fleet_is_advanced: false };

/// Changes what the planner is shown, so as to take one of its safeguards away.
pub type Sabotage = fn(&mut Observation);

#[derive(Clone)]
pub struct History {
    pub spec: Spec,
    pub sabotage: Option<Sabotage>,
    pub trusts_the_cache: bool,
    pub is_traced: bool,
    /// The names of the actions that took effect.
    pub actions: BTreeSet<&'static str>,
    world: World,
    referee: Referee,
    rng: Rng,
    cluster: (Arc<TidbCluster>, Arc<Desired>),
    /// Edits and objects that the controller's watches have yet to deliver, or to replace.
    late_edits: VecDeque<(Arc<TidbCluster>, Arc<Desired>)>,
    cache: Objects,
}

impl History {
    /// A cluster that has just been submitted.
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (spec, world) = (Spec::random(&mut rng), World::new());
        let cluster = spec.cluster(&Value::Null, world.now);
        Self {
            cluster: (cluster.clone(), spec.rendered(&cluster)),
            cache: world.objects.clone(),
            sabotage: None,
            trusts_the_cache: false,
            is_traced: false,
            actions: BTreeSet::new(),
            referee: Referee::default(),
            late_edits: VecDeque::new(),
            spec,
            world,
            rng,
        }
    }

    fn trace(&self, what: impl FnOnce() -> String) {
        if self.is_traced {
            eprintln!("{} {}", self.world.now, what());
        }
    }

    fn submit(&mut self, status: &Value) {
        self.trace(|| format!("EDIT {:?}", self.spec));
        let cluster = self.spec.cluster(status, self.world.now);
        self.late_edits.push_back((cluster.clone(), self.spec.rendered(&cluster)));
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.world.is_rough && self.rng.u8(..chances) == 0
    }

    pub fn go_rough(&mut self, seed: u64) -> Result<()> {
        (self.rng, self.world.is_rough) = (Rng::with_seed(seed), true);
        for step in 0..ROUGH_STEPS {
            if step == 0 || self.one_in(8) {
                self.spec.edit(&self.world, &mut self.rng);
                let status = if self.one_in(3) { forged_status(&mut self.rng) } else { Value::Null };
                self.submit(&status);
            }
            if self.one_in(8) {
                self.break_something();
            }
            let seconds = if self.one_in(10) { 70 } else { self.rng.i64(1..8) };
            self.step(seconds)?;
            self.pass()?;
        }
        Ok(())
    }

    fn break_something(&mut self) {
        self.world.break_something(&mut self.rng);
        self.trace(|| format!("FAULT, leaving {:?}", self.world.serving));
    }

    fn step(&mut self, seconds: i64) -> Result<()> {
        self.world.step(&mut self.rng, seconds);
        self.referee.watch(&self.world)
    }

    /// Faults stop, and the user undoes what only they can. The cluster must converge, and then cost no writes.
    pub fn calm_down(&mut self) -> Result<()> {
        self.world.is_rough = false;
        self.world.stalled.clear();
        let spec = &mut self.spec;
        (spec.paused, spec.suspended, spec.look.bad, spec.recovers) = (false, false, None, true);
        self.submit(&Value::Null);
        let mut idle = 0;
        for _ in 0..MOST_CALM_STEPS {
            self.step(if idle > 2 { 30 } else { 3 })?;
            self.world.give_up_on_lost_stores();
            let plan = self.pass()?;
            // Admission lets slots in while all StatefulSets are Advanced, and an earlier `native` may yet be acted on.
            let has_native = self.world.objects.workloads.iter().any(|set| set.kind == WorkloadKind::Native);
            if has_native && plan.notes.iter().any(|note| note.reason == "LeftoverDeleteSlots") {
                self.spec.slots.clear();
                self.submit(&Value::Null);
            }
            idle = if plan.writes_nothing() { idle + 1 } else { 0 };
            if idle > 0 && plan.notes.is_empty() && converged(&self.world, &self.spec).is_ok() {
                return self.stays_quiet();
            }
        }
        bail!("no convergence: {:?}; {:?}", converged(&self.world, &self.spec).err(), self.pass()?.notes)
    }

    fn stays_quiet(&mut self) -> Result<()> {
        let seen = self.observe();
        let status = report(&seen, &plan(&seen), 1).context("no status")?;
        ensure!(status.conditions[0].status == "True", "converged, and yet {:?}", status.conditions[0]);
        self.submit(&json!(status));
        self.step(600)?;
        let plan = self.pass()?;
        ensure!(plan.writes_nothing(), "a settled cluster got {plan:?}");
        ensure!(report(&self.observe(), &plan, 2).is_none(), "a settled cluster's status was written again");
        Ok(())
    }

    fn observe(&mut self) -> Observation {
        let ((cluster, desired), objects) = (self.cluster.clone(), self.cache.clone());
        let pd = match self.one_in(12) {
            true => Pd::Unknown("timed out".into()),
            false => self.world.pd.answer(Questions::about(&cluster, &objects), self.world.now),
        };
        Observation { now: self.world.now, settings: SETTINGS, cluster, desired, objects, pd }
    }

    fn plan(&self, seen: &mut Observation) -> Plan {
        self.sabotage.into_iter().for_each(|sabotage| sabotage(seen));
        plan(seen)
    }

    /// The world does not wait for the controller.
    fn meanwhile(&mut self) -> Result<()> {
        if self.one_in(10) {
            self.referee.is_unlucky = true;
            if self.one_in(4) {
                self.break_something();
            }
            self.step(1)?;
        }
        Ok(())
    }

    /// What the shell does, with every way in which that can go wrong.
    fn pass(&mut self) -> Result<Plan> {
        while !self.one_in(3)
            && let Some(edit) = self.late_edits.pop_front()
        {
            self.cluster = edit;
        }
        let is_stale = self.one_in(3);
        if !is_stale {
            self.cache = self.world.objects.clone();
        }
        self.referee.is_unlucky = false;
        let mut seen = self.observe();
        let mut planned = self.plan(&mut seen);
        self.meanwhile()?;
        // With the cache current and the world unmoved, a fresh read would show the same.
        if planned.needs_fresh_read() && (is_stale || self.referee.is_unlucky) && !self.trusts_the_cache {
            seen.objects = self.world.objects.clone();
            planned = self.plan(&mut seen);
        }
        self.trace(|| format!("{:?}", planned.notes.iter().map(|note| &note.message).collect::<Vec<_>>()));
        if planned.state_changed {
            let read = seen.objects.state.as_ref().map(|stored| &stored.handle);
            if self.one_in(15) || !self.world.save(planned.state.clone(), read) || self.one_in(15) {
                return Ok(planned);
            }
            self.trace(|| format!("  {}", json!(planned.state)));
            self.referee.watch(&self.world)?;
        }
        for action in &planned.actions {
            self.meanwhile()?;
            let is_lost = self.one_in(12);
            if !is_lost && self.world.accepts(action) {
                self.trace(|| format!("  {action}"));
                self.referee.judge(&self.world, action).with_context(|| action.to_string())?;
                self.world.perform(action, &seen.desired);
                self.referee.watch(&self.world)?;
                self.actions.insert(action.name());
            }
            // A crash. The planner keeps nothing in memory, so the next pass is the next process.
            if self.one_in(10) {
                break;
            }
        }
        Ok(planned)
    }
}
