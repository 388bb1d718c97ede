//! Builds an observation: a settled cluster, and then whatever a scenario changes in it.
//!
//! The cluster is `db/shop`, with 3 PD, 3 TiKV and 2 TiDB. Replicas go by names such as `pd-0`. PD members have the ids
//! 1, 2, 3, TiKV stores 10, 11, 12 and TiFlash stores 20, 21. `pd-0` leads.

use std::collections::BTreeMap;
use std::sync::Arc;

use expect_test::Expect;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tidb_guard::cluster::status::Status;
use tidb_guard::cluster::{Component, TidbCluster, WorkloadKind};
use tidb_guard::pd_model::placement::StoresNeeded;
use tidb_guard::pd_model::{PdMember, Store, StoreLabel, StoreState};
use tidb_guard::planner::desired::Desired;
use tidb_guard::planner::observed::{
    Claim, Handle, MemberIds, Objects, Observation, OwnedObject, Pd, PdCluster, Pod, PodRequest, Probes, Revision,
    Settings, StoredState, Wish, Workload,
};
use tidb_guard::planner::plan;
use tidb_guard::planner::plan::NoteKind;
use tidb_guard::planner::questions::Questions;
use tidb_guard::planner::report::report;
use tidb_guard::planner::state::{Failure, Joining, LaterKeys, Outage, Restart, State};
use tidb_guard::render::{Digests, ObjectKind};
use tidb_guard::values::Ordinals;

pub const CLUSTER_ID: u64 = 7;
pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const FAILOVER_PERIOD: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone)]
pub struct Given {
    manifest: Value,
    objects: Objects,
    state: State,
    pd: PdCluster,
    /// What PD says instead, if it gives no answer.
    outage: Option<Pd>,
    /// By replica, why its probe fails. The others pass.
    failed_probes: BTreeMap<String, String>,
}

pub fn ago(seconds: i64) -> Timestamp {
    NOW - SignedDuration::from_secs(seconds)
}

pub fn handle(name: &str) -> Handle {
    Handle { name: name.into(), uid: format!("uid-{name}"), version: "1".into() }
}

fn parse(replica: &str) -> (Component, u32) {
    let (key, ordinal) = replica.split_once('-').unwrap();
    (Component::from_key(key).unwrap(), ordinal.parse().unwrap())
}

fn id_of(replica: &str) -> Option<u64> {
    let (component, ordinal) = parse(replica);
    let firsts = [(Component::Pd, 1), (Component::Tikv, 10), (Component::Tiflash, 20)];
    firsts.into_iter().find(|(known, _)| *known == component).map(|(_, first)| first + u64::from(ordinal))
}

fn config_map_name(component: Component, files: Digests) -> String {
    format!("shop-{}-{:.7}", component.key(), files.whole.to_string())
}

pub fn settled() -> Given {
    settled_with(json!({}))
}

/// Settled on a spec with these changes.
pub fn settled_with(changes: Value) -> Given {
    let mut given = submitted().edit(changes);
    (given.outage, given.state.cluster_id) = (None, Some(CLUSTER_ID));
    let cluster = given.cluster();
    for spec in cluster.components() {
        let key = spec.component.key();
        given = given.with_stateful_set(key, spec.replicas());
        for ordinal in 0..spec.replicas() {
            given = given.serving(&format!("{key}-{ordinal}"));
        }
    }
    given
}

/// A cluster with its Services and ConfigMaps, and nothing that runs.
pub fn submitted() -> Given {
    let size = json!({"storage": "1Gi"});
    let spec = json!({
        "version": "v8.5.2", "configUpdateStrategy": "RollingUpdate",
        "pd": {"replicas": 3, "requests": size}, "tikv": {"replicas": 3, "requests": size}, "tidb": {"replicas": 2},
    });
    let config = json!({
        "replication": {"max-replicas": 3}, "schedule": {"leader-schedule-limit": 4, "low-space-ratio": 0.8},
    });
    let pd = PdCluster {
        cluster_id: CLUSTER_ID,
        leader: 1,
        stores: Some(Vec::new()),
        config: serde_json::from_value(config).unwrap(),
        needed: Some(Ok(StoresNeeded { tikv: 3, ..StoresNeeded::default() })),
        counts_pending_peers: true,
        evicting: Some([].into()),
        ..PdCluster::default()
    };
    Given {
        manifest: json!({"metadata": {"namespace": "db", "name": "shop", "uid": "owner"}, "spec": spec}),
        objects: Objects { advanced_served: true, expandable: ["standard".into()].into(), ..Objects::default() },
        state: State { workload: Some(WorkloadKind::Native), ..State::default() },
        pd,
        outage: Some(Pd::Unknown("none of its pods is ready".into())),
        failed_probes: BTreeMap::new(),
    }
    .with_owned_objects()
}

impl Given {
    fn cluster(&self) -> TidbCluster {
        TidbCluster::from_value(&self.manifest)
    }

    /// A merge patch for the spec.
    pub fn edit(mut self, changes: Value) -> Self {
        json_patch::merge(&mut self.manifest["spec"], &changes);
        self
    }

    pub fn annotate(mut self, key: &str, value: &str) -> Self {
        self.manifest["metadata"]["annotations"][key] = value.into();
        self
    }

    pub fn overriding(self, rule: &str) -> Self {
        self.annotate("tidb-guard.dev/override", rule)
            .annotate("tidb-guard.dev/override-reason", "a test")
            .annotate("tidb-guard.dev/override-until", &ago(-3600).to_string())
    }

    fn with_owned_objects(mut self) -> Self {
        self.objects.owned.clear();
        for (component, desired) in Desired::new(&self.cluster()).components {
            let files = desired.template.unwrap().files;
            let files = (ObjectKind::ConfigMap, config_map_name(component, files), files);
            for (kind, name, content) in desired.applied_objects.into_iter().chain([files]) {
                let (uid, owner) = (format!("uid-{name}"), Some("owner".into()));
                self.objects.owned.push(Arc::new(OwnedObject { kind, component, name, uid, owner, content }));
            }
        }
        self
    }

    /// The component's StatefulSet is as the spec says, with so many ordinals.
    pub fn with_stateful_set(mut self, key: &str, replicas: u32) -> Self {
        let component = Component::from_key(key).unwrap();
        let desired = Desired::new(&self.cluster()).components.remove(&component).unwrap();
        let template = desired.template.unwrap();
        self.objects.workloads.retain(|set| set.component != component);
        self.objects.workloads.push(Arc::new(Workload {
            handle: handle(&format!("shop-{key}")),
            component,
            kind: self.state.workload.unwrap(),
            owner: Some("owner".into()),
            deleting: false,
            ordinals: Ordinals::below(replicas),
            revision: Revision {
                template: Some(template.digest),
                config_map: config_map_name(component, template.files),
            },
            image: desired.image,
            layout: Some(template.layout),
            claim_templates: desired.sizes.into_iter().map(|(name, _)| name).collect(),
            generation: 1,
            observed_generation: 1,
            tampered: false,
            template_hash: Some("ours".into()),
        }));
        self.with_owned_objects()
    }

    fn workload(&self, component: Component) -> Arc<Workload> {
        self.objects.workloads.iter().find(|set| set.component == component).unwrap().clone()
    }

    /// The component has a new pod template, which its StatefulSet has and its pods do not.
    pub fn rolling(self, key: &str) -> Self {
        let replicas = self.workload(Component::from_key(key).unwrap()).ordinals.len() as u32;
        self.edit(json!({key: {"annotations": {"revision": "2"}}})).with_stateful_set(key, replicas)
    }

    /// The replica has a pod that runs its script on blank claims, and PD does not know it.
    pub fn starting(self, replica: &str) -> Self {
        let mut given = self.without_pod(replica).without_claims(replica);
        let ((component, _), name) = (parse(replica), format!("shop-{replica}"));
        let set = given.workload(component);
        let claims: Vec<_> = set.claim_templates.iter().map(|template| format!("{template}-{name}")).collect();
        given.objects.claims.extend(claims.iter().map(|name| {
            Arc::new(Claim {
                handle: handle(name),
                component,
                created: ago(10),
                deleting: false,
                labelled: true,
                ids: MemberIds { cluster_id: given.state.cluster_id, member_id: None },
                grant: None,
                retired: false,
                proven: false,
                volume: Some(format!("pv-{name}")),
                reclaim_policy: Some("Retain".into()),
                class: Some("standard".into()),
                requested: "1Gi".parse().ok(),
                capacity: "1Gi".parse().ok(),
            })
        }));
        given.objects.pods.push(Arc::new(Pod {
            handle: handle(&name),
            component,
            owned: true,
            deleting: false,
            node: Some("node".into()),
            running: true,
            debugged: false,
            ready_since: None,
            all_ready: false,
            out_of_touch: false,
            trouble: None,
            revision: set.revision.clone(),
            image: set.image.clone(),
            claims,
            grant: None,
            ids: MemberIds::default(),
            template_hash: set.template_hash.clone(),
            request: None,
        }));
        given
    }

    /// The replica has long been healthy, on its StatefulSet's template.
    pub fn serving(self, replica: &str) -> Self {
        let ((component, _), member_id) = (parse(replica), id_of(replica));
        let ids = MemberIds { cluster_id: Some(CLUSTER_ID), member_id };
        let mut given = (self.starting(replica).unlisted(replica))
            .pod(replica, |pod| (pod.ready_since, pod.all_ready, pod.ids) = (Some(ago(9000)), true, ids))
            .claims(replica, |claim| (claim.created, claim.ids) = (ago(9900), ids));
        let address = format!("shop-{replica}.shop-{}-peer.db.svc:1", component.key());
        let Some(id) = member_id else { return given };
        if component == Component::Pd {
            let (name, peer_urls, alive) = (format!("shop-{replica}"), vec![address], Some(true));
            given.pd.members.push(PdMember { name, member_id: id, peer_urls, alive, ..PdMember::default() });
            return given;
        }
        let mut store = Store::default();
        (store.meta.id, store.meta.address, store.meta.state) = (id, address, StoreState::Up);
        (store.meta.last_heartbeat, store.usage.region_count) = (ago(1).as_nanosecond() as i64, 9);
        (store.usage.leader_count, store.usage.capacity) = (3, "1GiB".into());
        let engine = StoreLabel { key: "engine".into(), value: "tiflash".into() };
        store.meta.labels.extend((component == Component::Tiflash).then_some(engine));
        given.pd.stores.get_or_insert_default().push(store);
        given
    }

    /// Kubernetes and PD have both seen the replica as dead for so many seconds.
    pub fn down(self, replica: &str, seconds: i64) -> Self {
        self.missed_by_pd(replica, seconds).pod(replica, |pod| (pod.ready_since, pod.all_ready) = (None, false))
    }

    /// PD has not heard from the replica for so many seconds, and its pod is as it was.
    pub fn missed_by_pd(self, replica: &str, seconds: i64) -> Self {
        let key = match (parse(replica), id_of(replica)) {
            ((Component::Pd, _), Some(id)) => format!("member/{id}"),
            (_, Some(id)) => format!("store/{id}"),
            ((_, ordinal), None) => format!("tidb/{ordinal}"),
        };
        let outage = Outage { silent_since: ago(seconds), down_since: Some(ago(seconds)), ..Outage::default() };
        let last_heartbeat = ago(seconds).as_nanosecond() as i64;
        self.member(replica, |member| member.alive = Some(false))
            .store(replica, |store| (store.meta.state, store.meta.last_heartbeat) = (StoreState::Down, last_heartbeat))
            .state(|state| state.outages.insert(key, outage))
    }

    /// PD lists no member or store at the replica's address.
    pub fn unlisted(mut self, replica: &str) -> Self {
        self.pd.members.retain(|member| Some(member.member_id) != id_of(replica));
        self.pd.stores.iter_mut().for_each(|stores| stores.retain(|store| Some(store.meta.id) != id_of(replica)));
        self
    }

    /// The replica's member has left, and its claims say so.
    pub fn retired(self, replica: &str) -> Self {
        self.unlisted(replica)
            .pod(replica, |pod| (pod.ready_since, pod.all_ready) = (None, false))
            .claims(replica, |claim| (claim.retired, claim.proven) = (true, true))
    }

    /// The state says that the replica's present pod is to be restarted.
    pub fn restarting(self, replica: &str) -> Self {
        let ((component, ordinal), pod_uid) = (parse(replica), format!("uid-shop-{replica}"));
        let restart = Restart::new(component, ordinal, pod_uid, ago(5), 3);
        self.state(|state| state.restart = Some(restart))
    }

    /// The same, and the pod has been replaced by a healthy one on the StatefulSet's template.
    pub fn restarted(self, replica: &str) -> Self {
        self.restarting(replica).serving(replica).pod(replica, |pod| pod.handle.uid = "successor".into())
    }

    /// The state says that the replica's turn to join PD began so many seconds ago.
    pub fn joining(self, replica: &str, seconds: i64) -> Self {
        let turn = Joining {
            ordinal: parse(replica).1,
            pod_uid: format!("uid-shop-{replica}"),
            since: ago(seconds),
            later_keys: LaterKeys::new(),
        };
        self.state(|state| state.joining = Some(turn))
    }

    /// The state says that failover has given up on the replica.
    pub fn failed(self, replica: &str, spare: bool) -> Self {
        let ((component, ordinal), id) = (parse(replica), id_of(replica).unwrap_or(0));
        self.state(|state| {
            state.failures.push(Failure {
                component,
                ordinal,
                id,
                since: ago(3),
                claims: vec![],
                spare,
                later_keys: LaterKeys::new(),
            })
        })
    }

    pub fn on_advanced_stateful_sets(self) -> Self {
        self.state(|state| state.workload = Some(WorkloadKind::Advanced))
            .objects(|all| all.workloads.iter_mut().for_each(|set| Arc::make_mut(set).kind = WorkloadKind::Advanced))
    }

    pub fn without_pod(self, replica: &str) -> Self {
        self.objects(|all| all.pods.retain(|pod| pod.handle.name != format!("shop-{replica}")))
    }

    pub fn without_claims(self, replica: &str) -> Self {
        self.objects(|all| all.claims.retain(|claim| !claim.handle.name.ends_with(replica)))
    }

    /// The component's StatefulSet is gone. With `orphan`, its pods run on.
    pub fn without_stateful_set(mut self, key: &str, orphan: bool) -> Self {
        self.objects.workloads.retain(|set| set.component.key() != key);
        self.objects.pods.retain(|pod| pod.component.key() != key || orphan);
        let own = self.objects.pods.iter_mut().filter(|pod| pod.component.key() == key);
        own.for_each(|pod| Arc::make_mut(pod).owned = false);
        self
    }

    pub fn probe_fails(mut self, replica: &str, why: &str) -> Self {
        self.failed_probes.insert(format!("shop-{replica}"), why.into());
        self
    }

    /// The replica's pod has its component's annotation for this.
    pub fn asked(self, replica: &str, wish: Result<Wish, &'static str>) -> Self {
        let key = parse(replica).0.row().request_key.unwrap();
        self.pod(replica, |pod| pod.request = Some(PodRequest { key, wish, until: None }))
    }

    pub fn pd_gives(mut self, answer: Pd) -> Self {
        self.outage = Some(answer);
        self
    }

    pub fn pd_times_out(self) -> Self {
        self.pd_gives(Pd::Unknown("timed out".into()))
    }

    pub fn pd_holds(self, section: &str, key: &str, value: Value) -> Self {
        self.pd(|pd| pd.config.as_mut().unwrap().0[section][key] = value)
    }

    pub fn pd<T>(mut self, change: impl FnOnce(&mut PdCluster) -> T) -> Self {
        change(&mut self.pd);
        self
    }

    pub fn state<T>(mut self, change: impl FnOnce(&mut State) -> T) -> Self {
        change(&mut self.state);
        self
    }

    pub fn objects<T>(mut self, change: impl FnOnce(&mut Objects) -> T) -> Self {
        change(&mut self.objects);
        self
    }

    pub fn stateful_set(mut self, key: &str, change: impl FnMut(&mut Workload)) -> Self {
        let own = self.objects.workloads.iter_mut().filter(|set| set.component.key() == key);
        own.map(Arc::make_mut).for_each(change);
        self
    }

    pub fn pod(mut self, replica: &str, change: impl FnMut(&mut Pod)) -> Self {
        let own = self.objects.pods.iter_mut().filter(|pod| pod.handle.name.ends_with(replica));
        own.map(Arc::make_mut).for_each(change);
        self
    }

    pub fn claims(mut self, replica: &str, change: impl FnMut(&mut Claim)) -> Self {
        let own = self.objects.claims.iter_mut().filter(|claim| claim.handle.name.ends_with(replica));
        own.map(Arc::make_mut).for_each(change);
        self
    }

    pub fn member(mut self, replica: &str, change: impl FnMut(&mut PdMember)) -> Self {
        self.pd.members.iter_mut().filter(|member| Some(member.member_id) == id_of(replica)).for_each(change);
        self
    }

    pub fn store(mut self, replica: &str, change: impl FnMut(&mut Store)) -> Self {
        self.pd.stores.iter_mut().flatten().filter(|store| Some(store.meta.id) == id_of(replica)).for_each(change);
        self
    }

    fn observation(mut self) -> Observation {
        let cluster = self.cluster();
        let stored = StoredState { handle: handle("shop-guard-state"), owner: Some("owner".into()), state: self.state };
        self.objects.state = Some(stored.into());
        let mut seen = Observation {
            now: NOW,
            settings: Settings { failover_period: FAILOVER_PERIOD, fleet_is_advanced: false, reaches_tidb: true },
            desired: Desired::new(&cluster).into(),
            cluster: cluster.into(),
            objects: self.objects,
            pd: self.outage.unwrap_or(Pd::Up(self.pd.into())),
            probes: Probes::new(),
        };
        for pod in Questions::about(&seen).probed {
            seen.probes.insert(pod.handle.uid.clone(), self.failed_probes.remove(&pod.handle.name).map_or(Ok(()), Err));
        }
        seen
    }

    /// The state is as a pass leaves it, if all its actions succeed.
    pub fn after_a_pass(self) -> Self {
        let mut plan = plan(&self.clone().observation());
        plan.actions.iter().for_each(|action| action.record_success(&mut plan.state));
        Self { state: plan.state, ..self }
    }

    /// Compares the columns of `kubectl get`.
    pub fn shows(self, expected: Expect) {
        let seen = self.observation();
        let status = report(&seen, &plan(&seen), &Status::default(), 1).unwrap();
        expected.assert_eq(&json!(status.summary).to_string());
    }

    /// Compares the whole plan: what changes in the state, the actions, and the notes.
    pub fn gives(self, expected: Expect) {
        let before = json!(self.state);
        let plan = plan(&self.observation());
        let state = json_patch::diff(&before, &json!(plan.state)).0.into_iter().map(|change| {
            let change = json!(change);
            format!("state: {} = {}", change["path"].as_str().unwrap(), change["value"])
        });
        let actions = plan.actions.iter().map(|action| format!("do: {action}"));
        let notes = plan.notes.iter().map(|note| match note.kind {
            NoteKind::Progress => format!("wait {}: {}", note.reason, note.message),
            NoteKind::Blocked => format!("hold {}: {}", note.reason, note.message),
            NoteKind::Drift => format!("drift {}: {}", note.reason, note.message),
        });
        let lines: Vec<_> = state.chain(actions).chain(notes).collect();
        expected.assert_eq(&if lines.is_empty() { "nothing".into() } else { lines.join("\n") });
    }
}
