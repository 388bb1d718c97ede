//! The user's side: a spec, and the edits that admission would let through.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex};

use fastrand::Rng;
use serde_json::{Value, json};
use tidb_guard::cluster::{Component, TidbCluster, WorkloadKind};
use tidb_guard::planner::desired::Desired;
use tidb_guard::values::Ordinals;

use crate::world::{NAME, World};

#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub replicas: BTreeMap<Component, u32>,
    pub slots: BTreeMap<Component, BTreeSet<u32>>,
    pub look: Look,
    pub workload: Option<WorkloadKind>,
    pub paused: bool,
    pub suspended: bool,
    pub reclaims: bool,
    pub recovers: bool,
    /// How many stores may be added, or drained, at once.
    pub parallelism: u8,
    pub overrides: &'static str,
}

/// The part of a spec that rendering depends on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Look {
    pub patch: u8,
    /// The component whose pods never start (`-bad`), or serve beside a sidecar that crashes (`-sidecar`).
    pub bad: Option<(Component, &'static str)>,
    pub schedule_limit: u8,
    pub extra_storage: u8,
    pub has_tiflash: bool,
}

impl Spec {
    pub fn random(rng: &mut Rng) -> Self {
        let look = Look { has_tiflash: rng.u8(..4) == 0, ..Look::default() };
        let tiflash = look.has_tiflash.then_some((Component::Tiflash, 1));
        let replicas =
            [(Component::Pd, [1, 3, 3, 5][rng.usize(..4)]), (Component::Tikv, rng.u32(3..5)), (Component::Tidb, 1)];
        let workload = rng.bool().then_some(WorkloadKind::Advanced);
        Self {
            replicas: replicas.into_iter().chain(tiflash).collect(),
            look,
            workload,
            reclaims: rng.bool(),
            parallelism: rng.u8(1..3),
            ..Self::default()
        }
    }

    pub fn desired(&self, component: Component) -> Ordinals {
        Ordinals::desired(self.replicas[&component], &self.slots.get(&component).cloned().unwrap_or_default())
    }

    pub fn tag(&self, component: Component) -> String {
        format!(
            "v8.5.{}{}",
            self.look.patch,
            self.look.bad.filter(|(bad, _)| *bad == component).map_or("", |(_, how)| how)
        )
    }

    /// Makes one edit, or none if admission would refuse the one that was drawn.
    pub fn edit(&mut self, world: &World, rng: &mut Rng) {
        let before = self.clone();
        let component = *rng.choice(self.replicas.keys()).unwrap_or(&Component::Pd);
        let range = match component {
            Component::Pd => 1..=5,
            Component::Tikv => 3..=5,
            _ => 0..=2,
        };
        let sets = &world.objects.workloads;
        let is_advanced = self.workload == Some(WorkloadKind::Advanced)
            && sets.len() == self.replicas.len()
            && sets.iter().all(|set| set.kind == WorkloadKind::Advanced);
        match rng.u8(..20) {
            0..=6 if !self.suspended => self.replicas.extend([(component, rng.u32(range))]),
            7..=9 if is_advanced && !self.suspended => self.slots.entry(component).or_default().extend([rng.u32(..4)]),
            10 if !self.suspended => self.slots.clear(),
            11 | 12 => (self.look.patch, self.look.bad) = ((self.look.patch + 1).min(2), None),
            13 if component != Component::Tidb && rng.bool() => {
                self.look.bad = self.look.bad.xor(Some((component, "-sidecar")))
            }
            13 => self.look.bad = self.look.bad.xor(Some((component, "-bad"))),
            14 if rng.bool() => self.look.schedule_limit = rng.u8(..2),
            14 => self.look.extra_storage = 1,
            15..=17 if self.slots.is_empty() => {
                self.workload = Some(self.workload.map_or(WorkloadKind::Advanced, WorkloadKind::other))
            }
            18 if rng.bool() => self.paused ^= true,
            18 => self.suspended ^= true,
            _ => self.recovers ^= true,
        }
        let (old, new) = (before.desired(Component::Pd), self.desired(Component::Pd));
        if old.without(&new).len() > (old.len() + new.without(&old).len()) / 2 {
            *self = before;
        }
    }

    pub fn cluster(&self, status: &Value, now: jiff::Timestamp) -> Arc<TidbCluster> {
        let mut annotations = json!({"tidb-guard.dev/pd-config": "sync"});
        if let Some(kind) = self.workload {
            annotations["tidb-guard.dev/workload"] = json!(kind);
        }
        if !self.overrides.is_empty() {
            annotations["tidb-guard.dev/override"] = self.overrides.into();
            annotations["tidb-guard.dev/override-reason"] = "sabotage".into();
            annotations["tidb-guard.dev/override-until"] = json!(now + jiff::SignedDuration::from_hours(100));
        }
        let mut spec = json!({
            "configUpdateStrategy": "RollingUpdate", "paused": self.paused, "enablePVReclaim": self.reclaims,
            "suspendAction": {"suspendStatefulSet": self.suspended},
        });
        let size = json!({"storage": format!("{}Gi", 1 + self.look.extra_storage)});
        for (&component, replicas) in &self.replicas {
            let mut block = json!({"replicas": replicas, "version": self.tag(component)});
            match component {
                Component::Tiflash => block["storageClaims"] = json!([{"resources": {"requests": size}}]),
                Component::Tidb => {}
                _ => block["requests"] = size.clone(),
            }
            match component {
                Component::Pd => {
                    block["config"] = json!({"schedule": {"leader-schedule-limit": 4 + self.look.schedule_limit}})
                }
                Component::Tikv | Component::Tiflash => block["recoverFailover"] = self.recovers.into(),
                _ => {}
            }
            if component == Component::Tikv {
                block["scalePolicy"] =
                    json!({"scaleInParallelism": self.parallelism, "scaleOutParallelism": self.parallelism});
                block["storageVolumes"] = json!([{"name": "wal", "storageSize": "1Gi"}]);
            }
            spec[component.key()] = block;
            if let (Some(slots), Some(key)) = (self.slots.get(&component), component.slots_key()) {
                annotations[key] = json!(slots).to_string().into();
            }
        }
        let metadata = json!({"namespace": "db", "name": NAME, "uid": "owner", "annotations": annotations});
        Arc::new(TidbCluster::from_value(&json!({"metadata": metadata, "spec": spec, "status": status})))
    }

    /// Rendering is the slowest step, and there are few distinct looks.
    pub fn rendered(&self, cluster: &TidbCluster) -> Arc<Desired> {
        static KNOWN: LazyLock<Mutex<HashMap<Look, Arc<Desired>>>> = LazyLock::new(Mutex::default);
        KNOWN.lock().unwrap().entry(self.look.clone()).or_insert_with(|| Desired::new(cluster).into()).clone()
    }
}

/// A status that invites every harmful step: all is long dead, deleted or a tombstone, and nothing was ever founded.
pub fn forged_status(rng: &mut Rng) -> Value {
    let (ordinal, id, long_ago) = (rng.u32(..4), rng.u64(1..12).to_string(), "2001-01-01T00:00:00Z");
    let (pd, tikv) = (format!("{NAME}-pd-{ordinal}"), format!("{NAME}-tikv-{ordinal}"));
    json!({
        "clusterID": "",
        "pd": {
            "synced": true, "members": {&pd: {"name": pd, "id": id, "health": false, "lastTransitionTime": long_ago}},
            "failureMembers": {&pd: {"podName": pd, "memberID": id, "memberDeleted": true, "createdAt": long_ago}},
        },
        "tikv": {
            "synced": true, "tombstoneStores": {&id: {"id": id, "podName": tikv, "state": "Tombstone"}},
            "failureStores": {&id: {"podName": tikv, "storeID": id, "createdAt": long_ago}},
        },
    })
}
