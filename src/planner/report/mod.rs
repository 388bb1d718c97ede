//! Describes a cluster in upstream's `status` shape. Pure.
//!
//! The stored status is read only to carry timestamps over, and the last known members while PD is away.

mod conditions;
mod summary;

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSetStatus;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::observed::{Observation, Revision, Workload};
use crate::cluster::status::{ComponentStatus, Empty, FailureStatus, MemberStatus, Status, StoreStatus, VolumeStatus};
use crate::cluster::{Component, Role};
use crate::pd_model::{PdMember, Store, StoreState};
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, Replica, ReplicaGroup};
use crate::values::Digest;

/// The status to write, or `None` if the stored one will do. `generation` is the cluster's, before that write.
pub fn report(seen: &Observation, plan: &Plan, stored: &Status, generation: i64) -> Option<Status> {
    let (view, blank) = (ClusterView::new(seen), Status::default());
    let conditions = conditions::all(&view, plan, &stored.conditions);
    let summary = summary::all(&view, &conditions);
    if plan.left_alone {
        return (conditions != stored.conditions).then(|| Status { conditions, summary, ..stored.clone() });
    }
    let describe =
        |component| component_status(&view, view.group(component), stored.of(component).unwrap_or(&blank.pd));
    let status = Status {
        cluster_id: view.cluster_id.map(|id| id.to_string()).unwrap_or_default(),
        // With no status subresource, this very write raises the generation.
        observed_generation: Some(generation.saturating_add(1)),
        pd: describe(Component::Pd),
        tikv: describe(Component::Tikv),
        tidb: describe(Component::Tidb),
        tiflash: describe(Component::Tiflash),
        conditions,
        summary,
        ..blank.clone()
    };
    (!says_the_same(&status, stored, generation)).then_some(status)
}

/// Leader counts change all the time, and a settled cluster must cost no writes.
fn says_the_same(status: &Status, stored: &Status, generation: i64) -> bool {
    let without_noise = |status: &Status| {
        let mut status = Status { observed_generation: None, summary: BTreeMap::new(), ..status.clone() };
        for stores in [&mut status.tikv, &mut status.tiflash] {
            stores.stores.values_mut().chain(stores.peer_stores.values_mut()).for_each(|store| store.leader_count = 0);
        }
        status
    };
    // Upstream's CRD keeps neither of these.
    let has_our_own_fields =
        stored.observed_generation.is_none_or(|observed| observed == generation && stored.summary == status.summary);
    has_our_own_fields && status.conditions == stored.conditions && without_noise(status) == without_noise(stored)
}

/// Kubernetes keeps whole seconds.
fn time(at: Timestamp) -> Option<Time> {
    Timestamp::from_second(at.as_second()).ok().map(Time)
}

fn component_status(view: &ClusterView, group: &ReplicaGroup, stored: &ComponentStatus) -> ComponentStatus {
    let mut status = ComponentStatus { volumes: volumes(group), ..ComponentStatus::default() };
    add_failures(view, group, &mut status);
    if group.is_absent() {
        if group.is_suspended() {
            (status.phase, status.image) = ("Suspend".into(), stored.image.clone());
        }
        return status;
    }
    status.phase = phase(view, group).into();
    status.image = group.workload.map_or(&stored.image, |set| &set.image).clone();
    status.stateful_set = group.workload.map(|set| stateful_set(group, set));
    match group.component.role() {
        Role::Quorum => add_members(view, group, stored, &mut status),
        Role::Stateless => {
            for (replica, pod) in group.replicas.iter().filter_map(|replica| Some((replica, replica.pod?))) {
                let member = member_status(view, stored, &pod.handle.name, replica.is_healthy());
                status
                    .members
                    .insert(member.name.clone(), MemberStatus { node: pod.node.clone().unwrap_or_default(), ..member });
            }
        }
        Role::Store => add_stores(view, group, stored, &mut status),
    }
    status
}

fn phase(view: &ClusterView, group: &ReplicaGroup) -> &'static str {
    if group.is_suspended() {
        "Suspend"
    } else if group.workload.is_some_and(|set| set.ordinals != group.desired) {
        "Scale"
    } else if view.state.restarts(group.component) || group.outdated().next().is_some() {
        "Upgrade"
    } else {
        "Normal"
    }
}

/// From our own revisions: under `OnDelete`, a StatefulSet's status need never show a roll as finished.
fn stateful_set(group: &ReplicaGroup, set: &Workload) -> StatefulSetStatus {
    let name = |revision: &Revision| {
        let digest = Digest::of([revision.template.unwrap_or_default().to_string().as_str(), &revision.config_map]);
        Some(format!("{}-{:.10}", set.handle.name, digest.to_string()))
    };
    let pods = |test: &dyn Fn(&Replica) -> bool| {
        group.replicas.iter().filter(|replica| replica.pod.is_some() && test(replica)).count() as i32
    };
    let running = |revision: &Revision| Some(pods(&|replica| replica.pod.is_some_and(|pod| pod.revision == *revision)));
    let old = group.outdated().next().and_then(|replica| replica.pod);
    let current = old.map_or(&set.revision, |pod| &pod.revision);
    StatefulSetStatus {
        replicas: pods(&|_| true),
        ready_replicas: Some(pods(&|replica| replica.live_pod().is_some_and(|pod| pod.all_ready))),
        current_replicas: running(current),
        updated_replicas: running(&set.revision),
        current_revision: name(current),
        update_revision: name(&set.revision),
        ..StatefulSetStatus::default()
    }
}

fn member_status(view: &ClusterView, stored: &ComponentStatus, name: &str, health: bool) -> MemberStatus {
    let before = stored.members.get(name).or(stored.peer_members.get(name)).filter(|before| before.health == health);
    let last_transition_time = before.and_then(|before| before.last_transition_time.clone()).or(time(view.now));
    MemberStatus { name: name.to_owned(), health, last_transition_time, ..MemberStatus::default() }
}

fn add_members(view: &ClusterView, group: &ReplicaGroup, stored: &ComponentStatus, status: &mut ComponentStatus) {
    status.synced = Some(view.pd.is_some());
    let Some(pd) = view.pd else {
        (status.members, status.peer_members) = (stored.members.clone(), stored.peer_members.clone());
        return;
    };
    for member in pd.members.iter().filter(|member| !member.name.is_empty()) {
        let PdMember { name, member_id, client_urls, .. } = member;
        let replica = group.replica_of(*member_id);
        let described = MemberStatus {
            id: Some(member_id.to_string()),
            client_url: Some(client_urls.first().cloned().unwrap_or_default()),
            ..member_status(view, stored, name, view.is_healthy(member))
        };
        if *member_id == pd.leader {
            status.leader = Some(described.clone());
        }
        if replica.is_some() { &mut status.members } else { &mut status.peer_members }.insert(name.clone(), described);
    }
}

fn add_stores(view: &ClusterView, group: &ReplicaGroup, stored: &ComponentStatus, status: &mut ComponentStatus) {
    let is_tikv = group.component == Component::Tikv;
    status.synced = view.stores().map(|_| true);
    let Some(stores) = view.stores() else {
        (status.stores, status.peer_stores) = (stored.stores.clone(), stored.peer_stores.clone());
        (status.tombstone_stores, status.boot_strapped) =
            (stored.tombstone_stores.clone(), is_tikv && stored.boot_strapped);
        return;
    };
    status.boot_strapped = is_tikv && !stores.is_empty();
    for store in stores.iter().filter(|store| store.component() == Some(group.component)) {
        let is_own = view.seen.cluster.ordinal_at(group.component, &store.meta.address).is_some();
        let (before, now) = match (store.meta.state, is_own) {
            (StoreState::Tombstone, false) => continue,
            (StoreState::Tombstone, true) => (&stored.tombstone_stores, &mut status.tombstone_stores),
            (_, true) => (&stored.stores, &mut status.stores),
            (_, false) => (&stored.peer_stores, &mut status.peer_stores),
        };
        let id = store.meta.id.to_string();
        now.insert(id.clone(), store_status(view, store, before.get(&id)));
    }
}

fn store_status(view: &ClusterView, store: &Store, before: Option<&StoreStatus>) -> StoreStatus {
    let (host, state) = (store.meta.address.split(':').next().unwrap_or_default(), store.meta.state.to_string());
    let since = before.filter(|before| before.state == state).and_then(|before| before.last_transition_time.clone());
    StoreStatus {
        id: store.meta.id.to_string(),
        pod_name: host.split('.').next().unwrap_or_default().to_owned(),
        ip: host.to_owned(),
        leader_count: store.usage.leader_count.try_into().unwrap_or(i32::MAX),
        state,
        last_transition_time: since.or(time(view.now)),
    }
}

fn add_failures(view: &ClusterView, group: &ReplicaGroup, status: &mut ComponentStatus) {
    for failure in view.state.failures.iter().filter(|failure| failure.component == group.component) {
        let (pod, id) = (group.pod_name(failure.ordinal), failure.id.to_string());
        let entry =
            FailureStatus { pod_name: pod.clone(), created_at: time(failure.since), ..FailureStatus::default() };
        let pvc_uid_set = failure.claims.iter().map(|uid| (uid.clone(), Empty {})).collect();
        match group.component.role() {
            Role::Stateless => status.failure_members.insert(pod, entry),
            Role::Quorum => status
                .failure_members
                .insert(pod, FailureStatus { member_id: id, pvc_uid_set, member_deleted: failure.spare, ..entry }),
            Role::Store => {
                status.failover_uid = view.state.failover_uid(group.component).unwrap_or_default();
                status.failure_stores.insert(id.clone(), FailureStatus { store_id: id, pvc_uid_set, ..entry })
            }
        };
    }
}

fn volumes(group: &ReplicaGroup) -> BTreeMap<String, VolumeStatus> {
    let volumes = group.spec.map(|spec| spec.volumes()).unwrap_or_default();
    let described = volumes.into_iter().filter_map(|volume| {
        let all = group
            .replicas
            .iter()
            .filter(|replica| replica.in_workload || replica.desired)
            .flat_map(|replica| &replica.claims);
        let own = all.filter(|(template, claim)| *template == volume.template && !claim.retired);
        let bound: Vec<_> = own.filter_map(|(_, claim)| Some((claim.capacity.as_ref()?, claim))).collect();
        let (smallest, sample) = *bound.iter().min_by_key(|(capacity, _)| *capacity)?;
        let count =
            |test: &dyn Fn(&crate::values::Quantity) -> bool| bound.iter().filter(|(has, _)| test(has)).count() as i64;
        let class = sample.class.clone().unwrap_or_default();
        let status = VolumeStatus {
            name: volume.template.clone(),
            bound_count: bound.len() as i64,
            current_count: count(&|has| has == smallest),
            modified_count: count(&|has| Some(has) >= volume.size.as_ref()),
            current_capacity: Some(smallest.clone()),
            modified_capacity: volume.size.clone(),
            modified_storage_class: volume.class.map_or_else(|| class.clone(), str::to_owned),
            current_storage_class: class,
        };
        Some((volume.template, status))
    });
    described.collect()
}
