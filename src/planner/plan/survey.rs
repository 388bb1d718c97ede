//! Sorts an observation by component and ordinal, and decides whether PD's answer is this cluster's.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::seat::Replica;
use crate::cluster::{Component, Resolved, WorkloadKind};
use crate::pd_model::{Store, StoreState};
use crate::planner::desired::DesiredComponent;
use crate::planner::observed::{Claim, Observation, Pd, PdCluster, Pod, Workload, claim_parts};
use crate::planner::state::{Failure, State};
use crate::policy::Override;
use crate::values::{MAX_SLOTS, Ordinals, Slots, parse_slots};

/// Components in the order in which they are rolled.
pub const ORDER: [Component; 4] = [Component::Pd, Component::Tiflash, Component::Tikv, Component::Tidb];
/// Ordinals stay below this, which bounds every loop and the slots annotation, whatever the spec or a name says.
pub const ORDINAL_LIMIT: u32 = MAX_SLOTS as u32;

pub struct ClusterView<'a> {
    pub seen: &'a Observation,
    pub now: Timestamp,
    /// As stored.
    pub state: State,
    /// The id of the PD cluster that the volumes or the state remember.
    pub cluster_id: Option<u64>,
    /// PD's answer, if it has a leader and is that cluster.
    pub pd: Option<&'a PdCluster>,
    /// How long a join may take, and a member be silent, before we act on it.
    pub patience: SignedDuration,
    /// In [`ORDER`].
    pub groups: [ReplicaGroup<'a>; 4],
}

/// One component.
pub struct ReplicaGroup<'a> {
    pub component: Component,
    pub spec: Option<Resolved<'a>>,
    pub part: Option<&'a DesiredComponent>,
    pub workload: Option<&'a Workload>,
    /// The ordinals that `replicas` and the slots ask for.
    pub asked: Ordinals,
    /// Those, and the spares of failover.
    pub desired: Ordinals,
    pub malformed_slots: bool,
    /// Ascending; only ordinals of which there is some trace.
    pub replicas: Vec<Replica<'a>>,
}

impl<'a> ClusterView<'a> {
    pub fn new(seen: &'a Observation) -> Self {
        let state = seen.state().cloned().unwrap_or_default();
        let cluster_id = remembered_id(seen, &state);
        let pd = match &seen.pd {
            Pd::Up(state) if cluster_id.is_none_or(|id| id == state.cluster_id) => Some(&**state),
            _ => None,
        };
        let start_timeout =
            seen.cluster.spec.pd.as_ref().and_then(|pd| pd.start_timeout).filter(|seconds| *seconds > 0);
        let patience = SignedDuration::from_secs(start_timeout.unwrap_or(30).saturating_mul(2));
        let patience = patience.min(seen.settings.failover_period);
        let groups = ORDER.map(|component| ReplicaGroup::new(seen, &state, pd, patience, component));
        Self { seen, now: seen.now, state, cluster_id, pd, patience, groups }
    }

    pub fn group(&self, component: Component) -> &ReplicaGroup<'a> {
        self.groups.iter().find(|group| group.component == component).unwrap_or(&self.groups[0])
    }

    pub fn name(&self) -> &'a str {
        self.seen.cluster.name()
    }

    pub fn pod_name(&self, replica: &Replica<'_>) -> String {
        replica.component.pod_name(self.name(), replica.ordinal)
    }

    pub fn stores(&self) -> Option<&'a [Store]> {
        self.pd?.stores.as_deref()
    }

    /// Whether PD has told us who the component's members are.
    pub fn knows_members(&self, component: Component) -> bool {
        match component {
            Component::Pd => self.pd.is_some(),
            Component::Tidb => true,
            _ => self.stores().is_some(),
        }
    }

    /// Whether the seat's PD member has yet to load its regions.
    pub fn is_loading(&self, replica: &Replica<'_>) -> bool {
        let Some((pd, member)) = self.pd.zip(replica.member) else { return false };
        // Without region storage a follower loads nothing, and says so for as long as it follows.
        let storage = pd.config.as_ref().and_then(|config| config.get("pd-server.use-region-storage"));
        pd.loading.contains(&member.member_id) && storage.is_none_or(|is_on| is_on != "false")
    }

    pub fn has_waited(&self, since: Timestamp, period: SignedDuration) -> bool {
        self.now.duration_since(since) >= period
    }

    /// Whether a valid break-glass annotation names this admission rule.
    pub fn overrides(&self, rule: &str) -> bool {
        Override::is_active(&self.seen.cluster.metadata, rule, self.now)
    }

    /// Whether a claim is stamped with the id of some other PD cluster.
    pub fn is_foreign(&self, claim: &Claim) -> bool {
        claim.ids.cluster_id.is_some_and(|id| Some(id) != self.cluster_id)
    }

    /// Why PD's word cannot be had, to end a message.
    pub fn pd_trouble(&self) -> String {
        match (&self.seen.pd, self.pd) {
            (Pd::Unknown(why), _) => format!("PD does not answer ({why})"),
            (Pd::Leaderless, _) => "PD has no leader".into(),
            (Pd::Up(state), None) => format!("PD has another cluster id, {}", state.cluster_id),
            (Pd::Up(_), Some(_)) => "PD's stores or replication settings cannot be read".into(),
        }
    }

    /// Why the cluster must be left alone.
    pub(super) fn refusal(&self) -> Option<(&'static str, String)> {
        // Taken for absent, it would be made anew or written over.
        if let Some(which) = self.seen.objects.unreadable.first() {
            return Some((
                "ObjectUnreadable",
                format!("{which}; the cluster is left alone until that is mended or deleted"),
            ));
        }
        let mut workloads = self.seen.objects.workloads.iter();
        let stranger = workloads.find(|workload| workload.revision.template.is_none());
        let stranger = stranger.map(|workload| {
            let name = &workload.handle.name;
            (
                "ForeignStatefulSet",
                format!("tidb-guard did not create StatefulSet {name}, and leaves this cluster alone"),
            )
        });
        stranger.or_else(|| self.seen.desired.refusal.clone())
    }
}

/// PD's own volumes know best. Any stamp at all, even on a retired volume, means that the cluster has been founded.
fn remembered_id(seen: &Observation, state: &State) -> Option<u64> {
    let stamped = |wanted: fn(&Claim) -> bool| {
        let own = |claim: &Claim| claim_parts(seen.cluster.name(), claim.component, &claim.handle.name).is_some();
        seen.objects.claims.iter().filter(|claim| wanted(claim) && own(claim)).find_map(|claim| claim.ids.cluster_id)
    };
    stamped(|claim| claim.component == Component::Pd && !claim.retired)
        .or(state.cluster_id)
        .or_else(|| stamped(|claim| !claim.retired))
        .or_else(|| stamped(|_| true))
}

/// The failures of a component that still concern it: each ordinal must be asked for, or be an earlier one's spare.
pub fn standing_failures<'l>(state: &'l State, component: Component, replicas: u32, slots: &Slots) -> Vec<&'l Failure> {
    let (mut count, mut standing) = (replicas, Vec::new());
    for failure in state.failures.iter().filter(|failure| failure.component == component) {
        if Ordinals::desired(count, slots).contains(failure.ordinal) {
            count = count.saturating_add(failure.spare.into());
            standing.push(failure);
        }
    }
    standing
}

impl<'a> ReplicaGroup<'a> {
    fn new(
        seen: &'a Observation,
        state: &State,
        pd: Option<&'a PdCluster>,
        patience: SignedDuration,
        component: Component,
    ) -> Self {
        let cluster = &*seen.cluster;
        let name = component.set_name(cluster.name());
        let own = seen.objects.workloads.iter().filter(|workload| workload.handle.name == name);
        let workload = own.max_by_key(|workload| Some(workload.kind) == state.workload).map(|workload| &**workload);
        let parsed = cluster.slots_text(component).map(parse_slots);
        let malformed_slots = matches!(parsed, Some(Err(_)));
        let (replicas, slots) = (cluster.replicas(component), parsed.and_then(Result::ok).unwrap_or_default());
        let spares = standing_failures(state, component, replicas, &slots).iter().filter(|one| one.spare).count();
        let first = |count| Ordinals::desired(count, &slots).shared_with(&Ordinals::below(ORDINAL_LIMIT));
        let asked = first(replicas);
        let desired = first(replicas.saturating_add(spares as u32));

        let mut replicas = gather_replicas(seen, pd, component);
        for replica in &mut replicas {
            replica.desired = desired.contains(replica.ordinal);
            replica.in_workload = workload.is_some_and(|workload| workload.ordinals.contains(replica.ordinal));
            let outage = (!state.outages.is_empty()).then(|| state.outages.get(&replica.outage_key()?)).flatten();
            replica.health = replica.judge(seen.now, outage, patience);
        }
        let (spec, part) = (cluster.component(component), seen.desired.components.get(&component));
        Self { component, spec, part, workload, asked, desired, malformed_slots, replicas }
    }

    pub fn replica(&self, ordinal: u32) -> Option<&Replica<'a>> {
        self.replicas.binary_search_by_key(&ordinal, |replica| replica.ordinal).ok().map(|index| &self.replicas[index])
    }

    pub fn pods(&self) -> impl Iterator<Item = &'a Pod> + '_ {
        self.replicas.iter().filter_map(|replica| replica.pod)
    }

    pub fn is_suspended(&self) -> bool {
        self.spec.is_some_and(|spec| spec.is_suspended())
    }

    /// Whether it is meant to run, and its StatefulSet, if any, is not on its way out.
    pub fn is_active(&self) -> bool {
        !self.is_suspended() && !self.workload.is_some_and(|workload| workload.deleting)
    }

    /// Whether each of these ordinals passes the test. It stops at the first that has no seat.
    pub fn all(&self, ordinals: &Ordinals, test: impl Fn(&Replica<'a>) -> bool) -> bool {
        ordinals.iter().all(|ordinal| self.replica(ordinal).is_some_and(&test))
    }

    pub fn is_outdated(&self, replica: &Replica<'_>) -> bool {
        let pod = replica.live_pod().filter(|_| replica.in_workload).zip(self.workload);
        pod.is_some_and(|(pod, set)| pod.revision != set.revision || pod.claims.len() < set.claim_templates.len())
    }

    /// Whether some pod is healthy on the StatefulSet's template.
    pub fn has_proven_template(&self) -> bool {
        self.replicas.iter().any(|replica| replica.in_workload && replica.is_well() && !self.is_outdated(replica))
    }

    /// Whether the user restarts the pods.
    pub fn is_rolled_by_hand(&self) -> bool {
        self.spec.is_some_and(|spec| spec.update_strategy() == "OnDelete")
    }

    /// Why the slots cannot be honoured on this kind, and so nothing may be scaled.
    pub fn slots_problem(&self, kind: WorkloadKind) -> Option<(&'static str, String)> {
        let key = self.component.slots_key().unwrap_or_default();
        if self.malformed_slots {
            return Some(("DeleteSlotsMalformed", format!("{key} is not a JSON array of whole numbers from 0")));
        }
        (kind == WorkloadKind::Native && !self.desired.holes().is_empty()).then(|| {
            let message = format!("{key} leaves holes, which a native StatefulSet cannot have; remove the annotation");
            ("DeleteSlotsWithoutASTS", message)
        })
    }
}

fn gather_replicas<'a>(seen: &'a Observation, pd: Option<&'a PdCluster>, component: Component) -> Vec<Replica<'a>> {
    let (cluster, mut replicas) = (&*seen.cluster, BTreeMap::new());
    let mut at = |ordinal: Option<u32>, fill: &mut dyn FnMut(&mut Replica<'a>)| {
        if let Some(ordinal) = ordinal.filter(|ordinal| *ordinal < ORDINAL_LIMIT) {
            fill(replicas.entry(ordinal).or_insert_with(|| Replica::empty(component, ordinal)));
        }
    };
    for pod in seen.objects.pods.iter().filter(|pod| pod.component == component) {
        at(component.ordinal_of(cluster.name(), &pod.handle.name), &mut |replica| replica.pod = Some(pod));
    }
    for claim in seen.objects.claims.iter().filter(|claim| claim.component == component) {
        if let Some((template, ordinal)) = claim_parts(cluster.name(), component, &claim.handle.name) {
            at(Some(ordinal), &mut |replica| replica.claims.push((template, claim)));
        }
    }
    for member in pd.iter().filter(|_| component == Component::Pd).flat_map(|pd| &pd.members) {
        at(member.urls().find_map(|url| cluster.ordinal_at(component, url)), &mut |replica| {
            replica.member = Some(member)
        });
    }
    let stores = pd.and_then(|pd| pd.stores.as_deref()).unwrap_or_default();
    for store in stores.iter().filter(|store| store.component() == Some(component)) {
        at(cluster.ordinal_at(component, &store.meta.address), &mut |replica| match store.meta.state {
            StoreState::Tombstone => replica.tombstones.push(store.meta.id),
            // A store that was deleted by force shares its address with its successor until it is empty.
            _ if replica.store.is_some_and(|known| known.meta.id > store.meta.id) => {}
            _ => replica.store = Some(store),
        });
    }
    replicas.into_values().collect()
}
