//! Questions about an observation. Nothing here changes a plan.
//!
//! The observation is sorted into a [`ReplicaGroup`] for each component, with a [`Replica`] for each ordinal.

mod claims;
mod gate;
mod group;
mod health;
mod membership;
mod ordinals;
mod replica;
mod rollout;
mod upgrade;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

pub use self::gate::Gate;
pub use self::group::{ORDINAL_LIMIT, ReplicaGroup};
pub use self::replica::{Replica, member_key};
pub use self::upgrade::can_pause_ddl;
use super::observed::{Claim, Observation, Pd, PdCluster};
use super::state::{Outage, State};
use crate::cluster::{Component, Role, keys};
use crate::pd_model::Store;
use crate::values::text::echo_name;

pub struct ClusterView<'a> {
    pub seen: &'a Observation,
    pub now: Timestamp,
    /// As stored.
    pub state: State,
    /// The state's, with the time for which PD has been away taken off their clocks.
    pub outages: BTreeMap<String, Outage>,
    /// The id of the PD cluster that the volumes or the state remember.
    pub cluster_id: Option<u64>,
    /// PD's answer, if it has a leader and is that cluster.
    pub pd: Option<&'a PdCluster>,
    /// How long a pod may take to start and to join before we act on it.
    pub grace_period: SignedDuration,
    /// In the order in which they are rolled.
    pub groups: Vec<ReplicaGroup<'a>>,
}

impl<'a> ClusterView<'a> {
    pub fn new(seen: &'a Observation) -> Self {
        let state = seen.state().cloned().unwrap_or_default();
        let cluster_id = remembered_id(seen, &state);
        let pd = match &seen.pd {
            Pd::Up(answer) if cluster_id.is_none_or(|id| id == answer.cluster_id) => Some(&**answer),
            _ => None,
        };
        let start_timeout = seen.cluster.spec.pd.as_ref().and_then(|pd| pd.start_timeout).filter(|given| *given > 0);
        let grace_period = SignedDuration::from_secs(start_timeout.unwrap_or(30).saturating_mul(2));
        let grace_period = grace_period.min(seen.settings.failover_period);
        let outages = health::without_time_away(&state.outages, state.pd_away_since, seen.now);
        let mut groups: Vec<_> = Component::managed().map(|one| ReplicaGroup::new(one, seen, &state, pd)).collect();
        groups.sort_by_key(|group| group.component.row().place_in_roll);
        let view = Self { seen, now: seen.now, state, outages, cluster_id, pd, grace_period, groups: Vec::new() };
        groups.iter_mut().flat_map(|group| &mut group.replicas).for_each(|replica| view.judge(replica));
        Self { groups, ..view }
    }

    pub fn group(&self, component: Component) -> &ReplicaGroup<'a> {
        self.groups.iter().find(|group| group.component == component).unwrap_or(&self.groups[0])
    }

    pub fn stores(&self) -> Option<&'a [Store]> {
        self.pd?.stores.as_deref()
    }

    /// Whether PD has told us who the component's members are.
    pub fn knows_members(&self, component: Component) -> bool {
        match component.role() {
            Role::Quorum => self.pd.is_some(),
            Role::Store => self.stores().is_some(),
            Role::Stateless => true,
        }
    }

    pub fn has_waited(&self, since: Timestamp, period: SignedDuration) -> bool {
        self.now.duration_since(since) >= period
    }

    /// Whether an override lifts the checks on restarting and removing the component's members.
    pub fn overrides_checks_of(&self, component: Component) -> bool {
        component.row().override_rule.is_some_and(|rule| self.seen.overrides(rule))
    }

    /// Why PD's word cannot be had, to end a message.
    pub fn pd_trouble(&self) -> String {
        match (&self.seen.pd, self.pd) {
            (Pd::Unknown(why), _) => format!("PD does not answer ({why})"),
            (Pd::Leaderless, _) => "PD has no leader".into(),
            (Pd::Up(answer), None) => format!("PD has another cluster id, {}", answer.cluster_id),
            (Pd::Up(_), Some(_)) => "PD's stores or replication settings cannot be read".into(),
        }
    }

    pub fn reason_to_leave_alone(&self) -> Option<(&'static str, String)> {
        // Taken for absent, it would be made anew or written over.
        if let Some(which) = self.seen.objects.unreadable.first() {
            let message = format!("{which}; the cluster is left alone until that is mended or deleted");
            return Some(("ObjectUnreadable", message));
        }
        if let Some(set) = self.seen.objects.workloads.iter().find(|set| set.revision.template.is_none()) {
            let name = &set.handle.name;
            let message = format!("tidb-guard did not create StatefulSet {name}, and leaves this cluster alone");
            return Some(("ForeignStatefulSet", message));
        }
        if let Some(twin) = &self.seen.objects.twin {
            let (label, value) = (keys::INSTANCE_LABEL, echo_name(self.seen.cluster.instance()));
            let message = format!(
                "TidbCluster {twin} has the same label {label}={value}, so each one's Services reach the other's pods; \
                 both are left alone until one is deleted"
            );
            return Some(("IdentityShared", message));
        }
        self.seen.desired.refusal.clone()
    }
}

/// PD's own volumes know best. Any id at all, even on a retired volume, means that the cluster has been founded.
fn remembered_id(seen: &Observation, state: &State) -> Option<u64> {
    let on_claims = |wanted: fn(&Claim) -> bool| {
        let own = |claim: &Claim| claim.component.claim_parts(seen.cluster.name(), &claim.handle.name).is_some();
        seen.objects.claims.iter().filter(|claim| wanted(claim) && own(claim)).find_map(|claim| claim.ids.cluster_id)
    };
    on_claims(|claim| claim.component == Component::Pd && !claim.retired)
        .or(state.cluster_id)
        .or_else(|| on_claims(|claim| !claim.retired))
        .or_else(|| on_claims(|_| true))
}
