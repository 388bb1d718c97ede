//! All that outlives a controller: the world, the stored TidbCluster, and the record that the referee keeps.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};
use tidb_guard::cluster::status::Status;
use tidb_guard::controller::pass_io::ClusterVersion;
use tidb_guard::planner::observed::Objects;

use crate::admission;
use crate::invariants::Referee;
use crate::sabotage::Sabotage;
use crate::spec::Spec;
use crate::world::World;

/// How far back a watch can be.
const VERSIONS_KEPT: usize = 8;

#[derive(Clone)]
pub struct Scene {
    pub world: World,
    pub spec: Spec,
    pub stored: ClusterVersion,
    /// Earlier moments, any of which a cache may show.
    pub past: VecDeque<(ClusterVersion, Objects)>,
    /// What the watch of TidbClusters has stopped at.
    pub stalled_watch: Option<ClusterVersion>,
    /// In seconds, beyond what chance adds.
    pub reads_take: i64,
    pub rng: Rng,
    pub referee: Referee,
    pub sabotage: Option<Sabotage>,
    /// The names of the actions that took effect.
    pub actions: BTreeSet<&'static str>,
    /// Of every kind, status included.
    pub writes: u64,
    pub trace: Option<Vec<String>>,
}

impl Scene {
    /// A cluster that has just been submitted.
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (spec, world) = (Spec::random(&mut rng), World::new(&mut rng));
        let stored = spec.stored(spec.cluster(None), 0, Arc::default());
        let (past, stalled_watch, reads_take, referee, sabotage, actions, writes, trace) = Default::default();
        Self { world, spec, stored, past, stalled_watch, reads_take, rng, referee, sabotage, actions, writes, trace }
    }

    pub fn note(&mut self, what: impl FnOnce(&Self) -> String) {
        let what = self.trace.is_some().then(|| what(self)).filter(|what| !what.is_empty());
        if let Some((trace, what)) = self.trace.as_mut().zip(what) {
            trace.push(format!("{} {what}", self.world.now.strftime("%T")));
        }
    }

    /// Never, once the faults have stopped.
    pub fn one_in(&mut self, chances: u8) -> bool {
        self.world.is_rough && self.rng.u8(..chances) == 0
    }

    pub fn let_time_pass(&mut self, millis: i64) -> Result<()> {
        self.world.step(&mut self.rng, millis);
        self.referee.watch(&self.world)
    }

    pub fn remember(&mut self) {
        self.past.truncate(VERSIONS_KEPT - 1);
        self.past.push_front((self.stored.clone(), self.world.objects.clone()));
    }

    /// Stores the spec if admission lets it through. If not, the error is the rule that refuses it.
    pub fn submit(&mut self, spec: Spec) -> Result<(), &'static str> {
        let (cluster, edit) = (spec.cluster(None), self.stored.source.0 + 1);
        let verdict = admission::judge(self, cluster.clone());
        self.note(|scene| {
            format!(
                "EDIT {}: {}",
                changes(&scene.spec.manifest(), &spec.manifest()),
                verdict.err().unwrap_or("admitted")
            )
        });
        verdict?;
        self.referee.note_edit(&self.world, &spec, self.stored.status.tikv.stores.len());
        let stored = spec.stored(cluster, edit, self.stored.status.clone());
        self.stored = ClusterVersion { generation: self.stored.generation + 1, version: self.world.tick(), ..stored };
        self.spec = spec;
        Ok(())
    }

    pub fn set_status(&mut self, status: Status) {
        (self.stored.status, self.stored.version) = (Arc::new(status), self.world.tick());
        self.stored.generation += 1;
    }
}

pub fn changes(before: &Value, after: &Value) -> String {
    let changes = json_patch::diff(before, after).0.into_iter().map(|change| json!(change));
    Vec::from_iter(changes.map(|one| format!("{} = {}", one["path"].as_str().unwrap(), one["value"]))).join(", ")
}
