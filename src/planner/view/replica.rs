//! One ordinal of one component: its pod, its claims, and the PD member or store at its address.

use jiff::Timestamp;

use crate::cluster::{Component, Role};
use crate::facts::Health;
use crate::pd_model::{PdMember, Store, StoreState};
use crate::planner::observed::{Claim, Pod, Wish};
use crate::render::marks::Grant;

#[derive(Debug)]
pub struct Replica<'a> {
    pub component: Component,
    pub ordinal: u32,
    /// Its pod's name.
    pub name: String,
    pub desired: bool,
    /// Whether the StatefulSet has this ordinal.
    pub in_workload: bool,
    /// Whether its pod is on another template than the StatefulSet's.
    pub outdated: bool,
    pub pod: Option<&'a Pod>,
    /// With the name of their claim template.
    pub claims: Vec<(&'a str, &'a Claim)>,
    pub member: Option<&'a PdMember>,
    /// Never a tombstone.
    pub store: Option<&'a Store>,
    /// The latest at its address.
    pub tombstone: Option<&'a Store>,
    /// What its pod's annotation asks for.
    pub wish: Option<Wish>,
    /// Whether PD hears from it. `None` if PD cannot tell.
    pub is_heard: Option<bool>,
    pub health: Health,
    /// Down, or long missed by PD though its pod is Ready. It is not waited for, and the gate still protects it.
    pub is_lost: bool,
}

impl<'a> Replica<'a> {
    pub(super) fn blank(cluster: &str, component: Component, ordinal: u32) -> Self {
        let (name, health) = (component.pod_name(cluster, ordinal), Health::Down);
        let (desired, in_workload, outdated, tombstone, pod, claims, member, store) = Default::default();
        let (wish, is_heard, is_lost) = Default::default();
        Self {
            wish,
            is_heard,
            is_lost,
            component,
            ordinal,
            name,
            desired,
            in_workload,
            outdated,
            pod,
            claims,
            member,
            store,
            tombstone,
            health,
        }
    }

    pub fn is(&self, component: Component, ordinal: u32) -> bool {
        (self.component, self.ordinal) == (component, ordinal)
    }

    pub fn claims(&self) -> impl Iterator<Item = &'a Claim> + '_ {
        self.claims.iter().map(|(_, claim)| *claim)
    }

    /// The claim that holds the server's identity.
    pub fn data_claim(&self) -> Option<&'a Claim> {
        let (template, _) = self.component.row().data_volume?;
        self.claims.iter().find(|(name, _)| *name == template).map(|(_, claim)| *claim)
    }

    pub fn has_retired_claim(&self) -> bool {
        self.claims().any(|claim| claim.retired)
    }

    /// Whether the pod names a claim that was not observed.
    pub fn lacks_claims(&self) -> bool {
        let exists = |name: &String| self.claims().any(|claim| claim.handle.name == *name);
        self.live_pod().is_some_and(|pod| !pod.claims.iter().all(exists))
    }

    /// The grant on its data claim.
    pub fn grant(&self) -> Option<Grant> {
        self.data_claim()?.grant
    }

    /// The id of the member or store that PD lists here.
    pub fn member_id(&self) -> Option<u64> {
        self.member.map(|member| member.member_id).or(self.store.map(|store| store.meta.id))
    }

    /// Its pod, unless that is on its way out.
    pub fn live_pod(&self) -> Option<&'a Pod> {
        self.pod.filter(|pod| !pod.deleting)
    }

    pub fn runs_pod(&self, uid: &str) -> bool {
        self.live_pod().is_some_and(|pod| pod.handle.uid == uid)
    }

    pub fn is_ready(&self) -> bool {
        self.pod.is_some_and(Pod::is_ready)
    }

    /// Whether its pod is to be replaced.
    pub fn is_due(&self) -> bool {
        self.outdated || self.is_asked_to_restart()
    }

    pub fn is_asked_to_restart(&self) -> bool {
        self.wish == Some(Wish::Restart)
    }

    /// The last sign that its server was alive: that it began to listen, or sent a heartbeat.
    pub fn last_sign_of_life(&self) -> Option<Timestamp> {
        self.pod.and_then(|pod| pod.ready_since).max(self.store.and_then(Store::last_heartbeat))
    }

    pub fn is_healthy(&self) -> bool {
        self.health == Health::Serving
    }

    pub fn is_down(&self) -> bool {
        self.health == Health::Down
    }

    /// Healthy, sidecars and all: the test of a template, where `is_healthy` is the test of a quorum.
    pub fn is_fully_healthy(&self) -> bool {
        self.is_healthy() && self.pod.is_some_and(|pod| pod.all_ready)
    }

    pub fn has_store_in(&self, state: StoreState) -> bool {
        self.store.is_some_and(|store| store.meta.state == state)
    }

    pub fn is_draining(&self) -> bool {
        self.has_store_in(StoreState::Offline)
    }

    /// Whether its PD member has lost its data: the pod waits on a volume that PD was never started on.
    pub fn is_wiped(&self) -> bool {
        let is_blank = self.data_claim().is_some_and(|claim| claim.ids.member_id.is_none() && claim.grant.is_none());
        let runs_its_script = self.live_pod().is_some_and(|pod| pod.running && !pod.debugged);
        is_blank && runs_its_script && self.member.is_some() && self.is_down()
    }

    /// Its key among the state's outages.
    pub fn outage_key(&self) -> Option<String> {
        match self.component.role() {
            Role::Quorum => self.member.map(member_key),
            Role::Store => self.store.map(|store| format!("store/{}", store.meta.id)),
            Role::Stateless => Some(format!("{}/{}", self.component.key(), self.ordinal)),
        }
    }

    /// What is wrong with it, to follow its name in a message.
    pub fn trouble(&self) -> String {
        match (self.pod, self.store) {
            (None, _) => "has no pod".into(),
            (Some(pod), _) if pod.deleting => "is terminating".into(),
            (Some(Pod { trouble: Some(trouble), .. }), _) => format!("is not running ({trouble})"),
            (Some(pod), _) if !pod.all_ready => "is not ready".into(),
            (_, Some(store)) if store.meta.state != StoreState::Up => format!("is {}", store.meta.state),
            _ => "is not yet healthy in PD".into(),
        }
    }
}

pub fn member_key(member: &PdMember) -> String {
    format!("member/{}", member.member_id)
}
