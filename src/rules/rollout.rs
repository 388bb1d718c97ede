//! What status says of the latest pod template, for telling a revert from a new change.

use super::Edit;
use crate::cluster::status::ComponentStatus;
use crate::cluster::{Component, Resolved};
use crate::values::Ordinals;

impl Edit<'_> {
    /// Whether a rollout has stopped at its first pods, none of which is healthy.
    pub fn is_stuck(&self, old: Resolved<'_>) -> bool {
        self.status(old.component).is_some_and(|status| status.is_rolling() && !latest_pods_came_up(old, status))
    }
}

/// Whether a member that has the latest template is healthy. Pods are updated from the highest ordinal down.
pub fn latest_pods_came_up(old: Resolved<'_>, status: &ComponentStatus) -> bool {
    let Some(set) = &status.stateful_set else { return true };
    let is_rolling = set.current_revision != set.update_revision;
    if old.component != Component::Tidb && !status.is_synced() {
        return !is_rolling && set.ready_replicas.unwrap_or(0) > 0;
    }
    let first = |count: i32| Ordinals::desired(count.max(0).unsigned_abs(), &old.cluster.slots(old.component));
    let not_updated =
        first(if is_rolling { set.replicas.saturating_sub(set.updated_replicas.unwrap_or(0)) } else { 0 });
    let members = status.members.iter().filter(|(_, member)| member.health).map(|(name, _)| name.as_str());
    let stores = status.stores.values().filter(|store| store.state == "Up").map(|store| store.pod_name.as_str());
    let healthy =
        members.chain(stores).filter_map(|name| old.component.ordinal_of(old.cluster.name(), name.split('.').next()?));
    // A component at 0 has no member to tell by.
    set.replicas == 0 || !healthy.collect::<Ordinals>().without(&not_updated).is_empty()
}
