//! One component's StatefulSet and replicas.

use jiff::Timestamp;

use super::replica::Replica;
use crate::cluster::{Component, Resolved, WorkloadKind};
use crate::pd_model::StoreState;
use crate::planner::desired::DesiredComponent;
use crate::planner::observed::{Observation, PdCluster, Pod, Wish, Workload};
use crate::planner::state::{Failure, State};
use crate::values::{MAX_SLOTS, Ordinals, parse_slots};

/// Ordinals stay below this, which bounds every loop and the slots annotation, whatever the spec or a name says.
pub const ORDINAL_LIMIT: u32 = MAX_SLOTS as u32;

pub struct ReplicaGroup<'a> {
    pub(super) seen: &'a Observation,
    pub component: Component,
    pub spec: Option<Resolved<'a>>,
    /// What the spec renders to.
    pub rendered: Option<&'a DesiredComponent>,
    pub workload: Option<&'a Workload>,
    /// Of the StatefulSet that it has, or else will get.
    pub kind: WorkloadKind,
    /// The ordinals that `replicas` and the slots ask for.
    pub asked: Ordinals,
    /// Those, and the spares of failover.
    pub desired: Ordinals,
    /// The recorded failures that still concern it: each ordinal is asked for, or is an earlier one's spare.
    pub failures: Vec<Failure>,
    /// Ascending; only ordinals of which there is some trace.
    pub replicas: Vec<Replica<'a>>,
}

impl<'a> ReplicaGroup<'a> {
    pub(super) fn new(component: Component, seen: &'a Observation, state: &State, pd: Option<&'a PdCluster>) -> Self {
        let cluster = &*seen.cluster;
        let name = component.set_name(cluster.name());
        let named = seen.objects.workloads.iter().filter(|set| set.handle.name == name);
        let workload = named.max_by_key(|set| Some(set.kind) == state.workload).map(|set| &**set);
        let kind = workload.map(|set| set.kind).or(state.workload).unwrap_or(WorkloadKind::Native);

        let (slots, mut count, mut failures) = (cluster.slots(component), cluster.replicas(component), Vec::new());
        let first = |count| Ordinals::desired(count, &slots).shared_with(&Ordinals::below(ORDINAL_LIMIT));
        let asked = first(count);
        for failure in state.failures.iter().filter(|failure| failure.component == component) {
            if Ordinals::desired(count, &slots).contains(failure.ordinal) {
                count = count.saturating_add(failure.spare.into());
                failures.push(failure.clone());
            }
        }
        let desired = first(count);

        let (spec, rendered) = (cluster.component(component), seen.desired.components.get(&component));
        let mut replicas = sort_by_ordinal(component, seen, pd);
        for replica in &mut replicas {
            let set = workload.filter(|set| set.ordinals.contains(replica.ordinal));
            (replica.desired, replica.in_workload) = (desired.contains(replica.ordinal), set.is_some());
            replica.outdated = replica.live_pod().zip(set).is_some_and(|(pod, set)| pod.is_outdated(set));
            replica.wish = replica.live_pod().filter(|_| set.is_some()).and_then(|pod| wish(pod, spec, seen.now));
        }
        Self { seen, component, spec, rendered, workload, kind, asked, desired, failures, replicas }
    }

    pub fn replica(&self, ordinal: u32) -> Option<&Replica<'a>> {
        self.replicas.binary_search_by_key(&ordinal, |replica| replica.ordinal).ok().map(|at| &self.replicas[at])
    }

    /// The replica at whose address PD lists this member or store.
    pub fn replica_of(&self, member_id: u64) -> Option<&Replica<'a>> {
        self.replicas.iter().find(|replica| replica.member_id() == Some(member_id))
    }

    pub fn in_workload(&self) -> impl Iterator<Item = &Replica<'a>> {
        self.replicas.iter().filter(|replica| replica.in_workload)
    }

    pub fn outdated(&self) -> impl Iterator<Item = &Replica<'a>> {
        self.replicas.iter().filter(|replica| replica.outdated)
    }

    /// A StatefulSet's controller gets no further than the first pod that lacks one of its claim templates, so no
    /// higher ordinal gets a new pod until this one has been replaced.
    pub fn bottleneck(&self) -> Option<&Replica<'a>> {
        let set = self.workload?;
        self.in_workload().find(|replica| replica.pod.is_some_and(|pod| pod.lacks_a_claim_of(set)))
    }

    /// The lowest of the StatefulSet's ordinals that has no pod.
    pub fn first_without_pod(&self) -> Option<u32> {
        self.workload?
            .ordinals
            .iter()
            .find(|ordinal| self.replica(*ordinal).is_none_or(|replica| replica.pod.is_none()))
    }

    pub fn any(&self, test: impl Fn(&Replica<'a>) -> bool) -> bool {
        self.replicas.iter().any(test)
    }

    /// Whether each of these ordinals passes the test. It stops at the first of which there is no trace.
    pub fn all(&self, ordinals: &Ordinals, test: impl Fn(&Replica<'a>) -> bool) -> bool {
        ordinals.iter().all(|ordinal| self.replica(ordinal).is_some_and(&test))
    }

    pub fn pods(&self) -> impl Iterator<Item = &'a Pod> + '_ {
        self.replicas.iter().filter_map(|replica| replica.pod)
    }

    pub fn has_pods(&self) -> bool {
        self.pods().next().is_some()
    }

    /// Whether it has neither a StatefulSet nor a pod.
    pub fn is_absent(&self) -> bool {
        self.workload.is_none() && !self.has_pods()
    }

    pub fn pod_name(&self, ordinal: u32) -> String {
        self.component.pod_name(self.seen.cluster.name(), ordinal)
    }

    pub fn is_suspended(&self) -> bool {
        self.spec.is_some_and(|spec| spec.is_suspended())
    }

    /// Whether it is meant to run, and its StatefulSet, if any, is not on its way out.
    pub fn is_active(&self) -> bool {
        !self.is_suspended() && !self.workload.is_some_and(|workload| workload.deleting)
    }

    /// Whether the user restarts the pods.
    pub fn is_rolled_by_hand(&self) -> bool {
        self.spec.is_some_and(|spec| spec.update_strategy() == "OnDelete")
    }

    /// Why the slots cannot be honoured, and so nothing may be scaled.
    pub fn slots_problem(&self) -> Option<(&'static str, String)> {
        let key = self.component.slots_key().unwrap_or_default();
        if self.seen.cluster.slots_text(self.component).is_some_and(|text| parse_slots(text).is_err()) {
            return Some(("DeleteSlotsMalformed", format!("{key} is not a JSON array of whole numbers from 0")));
        }
        (self.kind == WorkloadKind::Native && !self.desired.holes().is_empty()).then(|| {
            let message = format!("{key} leaves holes, which a native StatefulSet cannot have; remove the annotation");
            ("DeleteSlotsWithoutASTS", message)
        })
    }
}

/// An annotation that comes from the spec is on each successor too, which would restart for ever.
fn wish(pod: &Pod, spec: Option<Resolved<'_>>, now: Timestamp) -> Option<Wish> {
    let request = pod.request.as_ref().filter(|request| request.until.is_none_or(|until| now < until))?;
    request.wish.ok().filter(|_| spec.is_some_and(|spec| !spec.pod_annotations().contains_key(request.key)))
}

fn sort_by_ordinal<'a>(component: Component, seen: &'a Observation, pd: Option<&'a PdCluster>) -> Vec<Replica<'a>> {
    let (cluster, mut replicas) = (&*seen.cluster, Vec::<Replica>::new());
    let mut at = |ordinal: Option<u32>, fill: &mut dyn FnMut(&mut Replica<'a>)| {
        if let Some(ordinal) = ordinal.filter(|ordinal| *ordinal < ORDINAL_LIMIT) {
            let place = replicas.binary_search_by_key(&ordinal, |replica| replica.ordinal).unwrap_or_else(|place| {
                replicas.insert(place, Replica::blank(cluster.name(), component, ordinal));
                place
            });
            fill(&mut replicas[place]);
        }
    };
    for pod in seen.objects.pods.iter().filter(|pod| pod.component == component) {
        at(component.ordinal_of(cluster.name(), &pod.handle.name), &mut |replica| replica.pod = Some(pod));
    }
    for claim in seen.objects.claims.iter().filter(|claim| claim.component == component) {
        if let Some((template, ordinal)) = component.claim_parts(cluster.name(), &claim.handle.name) {
            at(Some(ordinal), &mut |replica| replica.claims.push((template, claim)));
        }
    }
    for member in pd.iter().filter(|_| component == Component::Pd).flat_map(|pd| &pd.members) {
        let ordinal = member.urls().find_map(|url| cluster.ordinal_at(component, url));
        at(ordinal, &mut |replica| replica.member = Some(member));
    }
    let stores = pd.and_then(|pd| pd.stores.as_deref()).unwrap_or_default();
    for store in stores.iter().filter(|store| store.component() == Some(component)) {
        at(cluster.ordinal_at(component, &store.meta.address), &mut |replica| match store.meta.state {
            StoreState::Tombstone => {
                replica.tombstone = replica.tombstone.filter(|known| known.meta.id > store.meta.id).or(Some(store));
            }
            // A store that was deleted by force shares its address with its successor until it is empty.
            _ if replica.store.is_some_and(|known| known.meta.id > store.meta.id) => {}
            _ => replica.store = Some(store),
        });
    }
    replicas
}
