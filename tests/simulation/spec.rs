//! The user's side: a spec, and edits to it, harmful ones too.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use tidb_guard::cluster::status::Status;
use tidb_guard::cluster::{Component, TidbCluster, WorkloadKind};
use tidb_guard::controller::pass_io::ClusterVersion;
use tidb_guard::planner::desired::Desired;
use tidb_guard::values::{Digest, Ordinals};

use crate::world::NAME;

#[derive(Clone, Debug, Default, PartialEq)]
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
        let replicas = [
            (Component::Pd, [1, 3, 3, 5][rng.usize(..4)]),
            (Component::Tikv, rng.u32(3..5)),
            (Component::Tidb, rng.u32(1..3)),
        ];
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

    pub fn edit(&mut self, rng: &mut Rng) {
        let component = *rng.choice(self.replicas.keys()).unwrap_or(&Component::Pd);
        let range = match component {
            Component::Pd => 1..=5,
            Component::Tikv => 2..=5,
            _ => 0..=2,
        };
        match rng.u8(..20) {
            0..=6 => self.replicas.extend([(component, rng.u32(range))]),
            7..=9 => self.slots.entry(component).or_default().extend([rng.u32(..4)]),
            10 => self.slots.clear(),
            11 | 12 => (self.look.patch, self.look.bad) = ((self.look.patch + 1).min(2), None),
            13 if component != Component::Tidb && rng.bool() => {
                self.look.bad = self.look.bad.xor(Some((component, "-sidecar")))
            }
            13 => self.look.bad = self.look.bad.xor(Some((component, "-bad"))),
            14 if rng.bool() => self.look.schedule_limit = rng.u8(..2),
            14 => self.look.extra_storage = 1,
            15..=17 => self.workload = Some(self.workload.map_or(WorkloadKind::Advanced, WorkloadKind::other)),
            18 if rng.bool() => self.paused ^= true,
            18 => self.suspended ^= true,
            _ => self.recovers ^= true,
        }
    }

    pub fn manifest(&self) -> Value {
        serde_json::from_str(&self.json(None)).unwrap()
    }

    pub fn cluster(&self, status: Option<&Status>) -> TidbCluster {
        TidbCluster::from_json(&self.json(status))
    }

    fn json(&self, status: Option<&Status>) -> String {
        let mut annotations = json!({"tidb-guard.dev/pd-config": "sync"});
        if let Some(kind) = self.workload {
            annotations["tidb-guard.dev/workload"] = json!(kind);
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
        let status = serde_json::to_string(&status).unwrap();
        format!(r#"{{"metadata":{metadata},"spec":{spec},"status":{status}}}"#)
    }

    /// Its source counts the edits.
    pub fn stored(&self, cluster: TidbCluster, edit: u64, status: Arc<Status>) -> ClusterVersion {
        thread_local! {
            /// Rendering is the slowest step, and there are few distinct looks.
            static RENDERED: RefCell<HashMap<Look, Arc<Desired>>> = RefCell::default();
        }
        let render = || Arc::new(Desired::new(&cluster));
        let desired = RENDERED.with_borrow_mut(|known| known.entry(self.look.clone()).or_insert_with(render).clone());
        ClusterVersion {
            cluster: cluster.into(),
            source: Digest(edit),
            desired,
            status,
            version: "0".into(),
            generation: 1,
        }
    }
}

/// A status that invites every harmful step: all is long dead, deleted or a tombstone, and nothing was ever founded.
pub fn forged_status(rng: &mut Rng) -> Status {
    let (ordinal, id, long_ago) = (rng.u32(..4), rng.u64(1..12).to_string(), "2001-01-01T00:00:00Z");
    let (pd, tikv) = (format!("{NAME}-pd-{ordinal}"), format!("{NAME}-tikv-{ordinal}"));
    let status = json!({
        "clusterID": "",
        "pd": {
            "synced": true, "members": {&pd: {"name": pd, "id": id, "health": false, "lastTransitionTime": long_ago}},
            "failureMembers": {&pd: {"podName": pd, "memberID": id, "memberDeleted": true, "createdAt": long_ago}},
        },
        "tikv": {
            "synced": true, "tombstoneStores": {&id: {"id": id, "podName": tikv, "state": "Tombstone"}},
            "failureStores": {&id: {"podName": tikv, "storeID": id, "createdAt": long_ago}},
        },
    });
    serde_json::from_value(status).unwrap()
}
