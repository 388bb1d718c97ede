//! Whether a component has run, and what that has left behind. Every rule asks here.

use super::{Facts, KnownClaim};
use crate::cluster::status::ComponentStatus;
use crate::cluster::{Component, Role, TidbCluster};
use crate::pd_model::Store;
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

    /// Whether it has run, and did more than get pods that never came up. False only on proof.
    pub fn has_served(&self, stored: &TidbCluster, component: Component) -> bool {
        let never_came_up = || self.pd_never_formed(stored) || self.never_had_a_store(stored, component);
        self.has_run(stored, component) && !never_came_up()
    }

    /// Status is the tenant's to write, so a PD that answers, a ready pod and a stamped claim each overrule it.
    fn pd_never_formed(&self, stored: &TidbCluster) -> bool {
        let Some(status) = stored.status().filter(|_| !stored.has_peers()) else { return false };
        let is_blank = status.cluster_id.is_empty() && status.pd.stateful_set.is_some();
        let is_stamped = |component| self.has_claim(stored, component, |claim| claim.cluster_id.is_some());
        is_blank
            && Component::stateful().filter_map(|component| status.of(component)).all(shows_no_member)
            && !self.has_ready_pod(Component::Pd)
            && !Component::stateful().any(is_stamped)
            && self.pd.members.get().is_err()
    }

    fn never_had_a_store(&self, stored: &TidbCluster, component: Component) -> bool {
        let status =
            stored.status().and_then(|status| status.of(component)).filter(|_| component.role() == Role::Store);
        let is_own = |store: &Store| stored.ordinal_at(component, &store.meta.address).is_some();
        status.is_some_and(|status| status.is_synced() && status.stateful_set.is_some() && shows_no_member(status))
            && !self.has_ready_pod(component)
            // After a PD has been rebuilt, only the claims show that there were stores.
            && !self.has_claim(stored, component, |claim| claim.has_store)
            && !self.pd.stores.get().is_ok_and(|stores| stores.iter().any(is_own))
    }

    fn has_claim(&self, stored: &TidbCluster, component: Component, is_so: impl Fn(&KnownClaim) -> bool) -> bool {
        let mut claims = self.claims.get().into_iter().flatten();
        claims.any(|claim| claim.ordinal(stored.name(), component).is_some() && is_so(claim))
    }

    fn has_ready_pod(&self, component: Component) -> bool {
        self.pods_of(component).iter().any(|pod| pod.is_ready)
    }

    /// Whether it has served and its volumes still matter. A TiFlash that has been drained to 0 starts afresh.
    pub fn holds_data(&self, stored: &TidbCluster, component: Component) -> bool {
        let has_no_store = || self.members(stored, component).is_none_or(|stores| stores.ordinals().next().is_none());
        let is_drained = || component == Component::Tiflash && stored.replicas(component) == 0 && has_no_store();
        self.has_served(stored, component) && !is_drained()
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

fn shows_no_member(status: &ComponentStatus) -> bool {
    let listed = status.members.len() + status.peer_members.len() + status.stores.len() + status.tombstone_stores.len();
    let ready = status.stateful_set.as_ref().and_then(|set| set.ready_replicas).unwrap_or(0);
    listed == 0 && ready == 0 && !status.boot_strapped && status.phase != "Suspend"
}
