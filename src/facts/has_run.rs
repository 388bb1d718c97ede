//! Whether a component has run, and what that has left behind. Every rule asks here.

use super::{Facts, KnownClaim};
use crate::cluster::status::ComponentStatus;
use crate::cluster::{Component, TidbCluster};
use crate::values::Ordinals;

impl Facts {
    /// False only on proof: no block, or else a status that shows no sign of it, no StatefulSet and no PVC.
    pub fn has_run(&self, stored: &TidbCluster, component: Component) -> bool {
        if stored.component(component).is_none() {
            return false;
        }
        let Some(status) = stored.status().filter(|status| !status.unreadable) else { return true };
        let shows_life = |part: &ComponentStatus| {
            part.boot_strapped || part.phase == "Suspend" || !part.members.is_empty() || !part.stores.is_empty()
        };
        if status.stateful_set(component).is_some() || status.of(component).is_some_and(shows_life) {
            return true;
        }
        let (Ok(workloads), Ok(claims)) = (self.workloads.get(), self.claims.get()) else { return true };
        workloads.has_component(component) || claims.iter().any(|one| one.ordinal(stored.name(), component).is_some())
    }

    /// Whether it has run and its volumes still matter. A TiFlash that has been drained to 0 starts afresh.
    pub fn holds_data(&self, stored: &TidbCluster, component: Component) -> bool {
        let has_no_store = || self.members(stored, component).is_none_or(|stores| stores.ordinals().next().is_none());
        let is_drained = || component == Component::Tiflash && stored.replicas(component) == 0 && has_no_store();
        self.has_run(stored, component) && !is_drained()
    }

    /// The claims in use that were made from one of the component's claim templates. Empty if they are unknown.
    pub fn claims_of(&self, cluster: &TidbCluster, component: Component, template: &str) -> Vec<&KnownClaim> {
        let in_use = self.claims.get().into_iter().flatten().filter(|claim| !claim.is_retired);
        in_use.filter(|claim| claim.template(cluster, component) == Some(template)).collect()
    }

    /// The ordinals that have run and were not drained, as their data volumes show. Those outlive the TidbCluster.
    pub fn ordinals_with_data(&self, cluster: &TidbCluster, component: Component) -> Result<Ordinals, &str> {
        let kept = self.claims.get()?.iter().filter(|claim| !claim.is_retired);
        Ok(kept.filter_map(|claim| claim.ordinal(cluster.name(), component)).collect())
    }
}
