//! One controller: the real pass, over I/O that is slow, stale, lost or cut short.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use anyhow::Context as _;
use futures::future::LocalBoxFuture;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tidb_guard::cluster::TidbCluster;
use tidb_guard::cluster::status::Status;
use tidb_guard::controller::pass::{Ending, Memory, Pass};
use tidb_guard::controller::pass_io::{ClusterVersion, Failed, PassIo};
use tidb_guard::planner::action::Action;
use tidb_guard::planner::observed::{Handle, Objects, Pd, Probes, Settings};
use tidb_guard::planner::questions::Questions;
use tidb_guard::planner::state::State;

use crate::answers;
use crate::invariants::Actor;
use crate::sabotage::Sabotage;
use crate::scene::{Scene, changes};

const SETTINGS: Settings =
    Settings { failover_period: SignedDuration::from_secs(60), fleet_is_advanced: false, reaches_tidb: true };

/// A process that takes itself for the leader.
pub struct Process {
    io: Rc<Io>,
    memory: Memory,
    pass: Option<LocalBoxFuture<'static, (Ending, Memory)>>,
    pub last_ending: Option<Ending>,
}

struct Io {
    scene: Rc<RefCell<Scene>>,
    identity: String,
    /// How far its clock is ahead.
    clock: SignedDuration,
    wakes_at: Cell<Timestamp>,
    has_died: Cell<bool>,
    /// When it last read Kubernetes and PD, and the edit that was stored when its pass began.
    read_at: Cell<Timestamp>,
    asked_at: Cell<Timestamp>,
    first_edit: Cell<u64>,
    /// The versions that it has been shown in this pass.
    shown: RefCell<Vec<ClusterVersion>>,
    violation: RefCell<Option<anyhow::Error>>,
}

impl Process {
    pub fn new(scene: &Rc<RefCell<Scene>>, identity: String, clock: SignedDuration) -> Self {
        let (wakes_at, has_died, read_at, asked_at, first_edit, shown, violation) = Default::default();
        let scene = scene.clone();
        let io = Io { scene, identity, clock, wakes_at, has_died, read_at, asked_at, first_edit, shown, violation };
        Self { io: Rc::new(io), memory: Memory::default(), pass: None, last_ending: None }
    }

    pub fn identity(&self) -> &str {
        &self.io.identity
    }

    pub fn has_died(&self) -> bool {
        self.io.has_died.get()
    }

    /// When its pass can go on, if it is in one.
    pub fn wakes_at(&self) -> Option<Timestamp> {
        (self.pass.is_some() && !self.has_died()).then(|| self.io.wakes_at.get())
    }

    /// Unless it is in one.
    pub fn begin_a_pass(&mut self) -> anyhow::Result<()> {
        if self.pass.is_some() {
            return Ok(());
        }
        let (io, mut memory) = (self.io.clone(), std::mem::take(&mut self.memory));
        io.shown.take();
        io.first_edit.set(io.scene().stored.source.0);
        self.pass = Some(Box::pin(async move {
            let pass = Pass { io: &*io, memory: &mut memory, settings: SETTINGS, identity: &io.identity };
            (pass.run().await, memory)
        }));
        self.go_on()
    }

    pub fn go_on(&mut self) -> anyhow::Result<()> {
        self.io.wakes_at.set(Timestamp::MAX);
        let polled = self.pass.as_mut().map(|pass| pass.as_mut().poll(&mut Context::from_waker(Waker::noop())));
        if let Some(Poll::Ready((ending, memory))) = polled {
            (self.pass, self.memory, self.last_ending) = (None, memory, Some(ending));
        }
        self.io.violation.take().map_or(Ok(()), Err)
    }
}

impl Io {
    fn scene(&self) -> RefMut<'_, Scene> {
        self.scene.borrow_mut()
    }

    async fn wait(&self, length: SignedDuration) {
        let until = self.scene().world.now + length;
        std::future::poll_fn(|_| {
            if self.scene().world.now >= until {
                return Poll::Ready(());
            }
            self.wakes_at.set(self.wakes_at.get().min(until));
            Poll::Pending
        })
        .await
    }

    /// Now and then, up to so many seconds go by.
    async fn delay(&self, at_most: i64) {
        if self.scene().one_in(10) {
            let seconds = self.scene().rng.i64(1..=at_most);
            self.wait(SignedDuration::from_secs(seconds)).await;
        }
    }

    /// A write may arrive late or never, its answer may be lost, and the process may die before the next.
    async fn write<T>(&self, effect: impl FnOnce(&mut Scene) -> Result<T, Failed>) -> Result<T, Failed> {
        let lost = || Err(Failed::Because("timed out".into()));
        self.delay(4).await;
        if self.scene().one_in(20) {
            return lost();
        }
        let result = effect(&mut self.scene());
        self.scene().writes += 1;
        if self.scene().one_in(30) {
            self.has_died.set(true);
            std::future::pending::<()>().await;
        }
        self.delay(12).await;
        if self.scene().one_in(20) { lost() } else { result }
    }

    fn show(&self, stored: ClusterVersion, mut objects: Objects) -> (ClusterVersion, Objects) {
        self.scene().sabotage.into_iter().for_each(|sabotage| sabotage.change_objects(&mut objects));
        self.shown.borrow_mut().push(stored.clone());
        (stored, objects)
    }

    fn judge(&self, outcome: anyhow::Result<()>) {
        if let Err(violation) = outcome {
            self.violation.borrow_mut().get_or_insert(violation);
        }
    }
}

impl PassIo for Io {
    fn now(&self) -> Timestamp {
        self.scene().world.now + self.clock
    }

    fn uptime(&self) -> Duration {
        self.scene().world.now.as_duration().unsigned_abs()
    }

    async fn sleep(&self, length: Duration) {
        self.wait(length.try_into().unwrap()).await;
    }

    fn leads(&self) -> bool {
        true
    }

    fn give_way(&self) {}

    fn cached(&self) -> Option<(ClusterVersion, Objects)> {
        let (stored, objects) = {
            let scene = &mut *self.scene();
            let [cluster_is_old, objects_are_old] = [scene.one_in(4), scene.one_in(4)];
            let [one, other] = [(); 2].map(|()| scene.rng.choice(&scene.past));
            let stored = scene.stalled_watch.as_ref().or(one.filter(|_| cluster_is_old).map(|(stored, _)| stored));
            let objects = other.filter(|_| objects_are_old).map_or(&scene.world.objects, |(_, objects)| objects);
            (stored.unwrap_or(&scene.stored).clone(), objects.clone())
        };
        Some(self.show(stored, objects))
    }

    async fn changed(&self) {
        self.wait(SignedDuration::from_secs(3)).await;
    }

    async fn read(&self, _: &TidbCluster) -> Result<(ClusterVersion, Objects), Failed> {
        if self.scene().one_in(30) {
            return Err(Failed::Because("timed out".into()));
        }
        let (objects, length) = (self.scene.borrow().world.objects.clone(), self.scene.borrow().reads_take);
        self.read_at.set(self.scene().world.now);
        self.wait(SignedDuration::from_secs(length)).await;
        self.delay(12).await;
        let cached =
            self.shown.borrow().last().cloned().filter(|_| self.scene().sabotage == Some(Sabotage::CachedSpec));
        let stored = cached.unwrap_or_else(|| self.scene().stored.clone());
        Ok(self.show(stored, objects))
    }

    async fn ask(&self, _: &TidbCluster, questions: &Questions) -> (Pd, Probes) {
        self.delay(4).await;
        let answers = {
            let scene = &mut *self.scene();
            self.asked_at.set(scene.world.now);
            let pd = match answers::pd(&scene.world, questions, scene.sabotage == Some(Sabotage::OurSilenceIsAWitness))
            {
                _ if scene.one_in(15) => Pd::Unknown("timed out".into()),
                Ok(mut pd) => {
                    scene.sabotage.into_iter().for_each(|sabotage| sabotage.change_answer(&mut pd));
                    pd.stores.take_if(|_| scene.one_in(30));
                    Pd::Up(Arc::new(pd))
                }
                Err(trouble) => trouble,
            };
            (pd, answers::probes(&scene.world, questions))
        };
        self.delay(4).await;
        answers
    }

    async fn save_state(&self, _: &TidbCluster, state: &State, read: Option<&Handle>) -> Result<Handle, Failed> {
        self.write(|scene| {
            let before = scene.world.objects.state.clone();
            let saved = scene.world.save(state.clone(), read).ok_or(Failed::Stale)?;
            scene.note(|_| {
                let unsigned = |state: &State| json!(State { writer: None, ..state.clone() });
                changes(&before.map(|stored| unsigned(&stored.state)).unwrap_or_default(), &unsigned(state))
            });
            self.judge(scene.referee.watch(&scene.world));
            Ok(saved)
        })
        .await
    }

    async fn perform(&self, cluster: &TidbCluster, action: &Action) -> Result<(), Failed> {
        let stored = self.shown.borrow().iter().find(|shown| std::ptr::eq(&*shown.cluster, cluster)).unwrap().clone();
        self.write(|scene| {
            scene.world.accepts(action)?;
            scene.note(|_| format!("{}: {action}", self.identity));
            let looked_at = self.read_at.get().min(self.asked_at.get());
            let is_overtaken = stored.source.0 < scene.stored.source.0;
            let actor = Actor { stored: &stored, first_edit: self.first_edit.get(), is_overtaken, looked_at };
            self.judge(scene.referee.judge(&scene.world, &actor, action).with_context(|| action.to_string()));
            scene.world.perform(action, &stored.desired);
            self.judge(scene.referee.watch(&scene.world));
            scene.actions.insert(action.name());
            Ok(())
        })
        .await
    }

    async fn save_status(&self, stored: &ClusterVersion, status: Status, _: bool) -> Result<String, Failed> {
        self.write(|scene| {
            if scene.stored.version != stored.version {
                return Err(Failed::Stale);
            }
            scene.set_status(status);
            Ok(scene.stored.version.clone())
        })
        .await
    }

    async fn warn(&self, _: &TidbCluster, reason: &str, message: &str) {
        self.scene().note(|_| format!("{} warns of {reason}: {message}", self.identity));
    }
}
