//! An edit's impact, from the same movements and restarts that the rules judge.

use super::Edit;
use crate::cluster::{Component, Resolved};
use crate::impact::Impact;
use crate::pd_model::settings;
use crate::values::text::count;

/// With fewer members or replicas, no majority is left while one restarts.
const TOLERATES_A_RESTART: u64 = 3;

impl Edit<'_> {
    /// In the order of a rollout.
    pub fn impact(&self) -> Vec<Impact> {
        let mut all: Vec<_> = self.new.components().filter_map(|new| self.impact_on(new)).collect();
        all.sort_by_key(|one| one.component.row().place_in_roll.unwrap_or(u8::MAX));
        all
    }

    fn impact_on(&self, new: Resolved<'_>) -> Option<Impact> {
        let (component, restart) = (new.component, self.restart(new.component));
        let (removes, adds, cause) =
            self.resizing(new).filter(|(removes, adds, _)| removes + adds > 0).unwrap_or_default();
        let (restarts, mut causes) =
            restart.map(|restart| (restart.ordinals.len(), restart.causes)).unwrap_or_default();
        causes.extend(Some(cause).filter(|cause| !cause.is_empty() && !causes.contains(cause)));
        let impact = Impact { component, restarts, removes, adds, causes, unavailable: None };
        (restarts + removes + adds > 0).then(|| Impact { unavailable: self.outage(new, &impact), ..impact })
    }

    /// How many pods go, how many come, and by which field.
    fn resizing(&self, new: Resolved<'_>) -> Option<(u64, u64, String)> {
        let (component, old) = (new.component, self.old_component(new.component));
        let pods =
            |spec: Resolved<'_>| if spec.is_suspended() { 0 } else { self.desired(spec.cluster, component).len() };
        // tidb-operator suspends a paused cluster too.
        let is_held = new.cluster.spec.paused && (self.is_managed() || !new.is_suspended());
        let Some(old) = old.filter(|_| !is_held) else { return (!is_held).then(|| (0, pods(new), new.block())) };
        if old.is_suspended() || new.is_suspended() {
            let is_own = old.own.suspend_action != new.own.suspend_action;
            return Some((
                pods(old),
                pods(new),
                if is_own { new.field("suspendAction") } else { "spec.suspendAction".into() },
            ));
        }
        let gives_spares_back = self.recovers(new) && !self.recovers(old);
        let spares = if gives_spares_back { pods(new) - u64::from(new.replicas()) } else { 0 };
        Some(match self.movement(component) {
            Some(movement) => (movement.leaving.len() + spares, movement.added.len(), movement.field()),
            None => (spares, 0, new.field("recoverFailover")),
        })
    }

    fn outage(&self, new: Resolved<'_>, impact: &Impact) -> Option<String> {
        let component = new.component;
        let is_needed = component.row().is_vital || component == Component::Tidb;
        if !is_needed || impact.restarts + impact.removes == 0 || new.cluster.has_peers() {
            return None;
        }
        let peers =
            || self.status(component).map_or(0, |status| status.peer_members.len() + status.peer_stores.len()) as u64;
        let pods = if new.is_suspended() { 0 } else { self.desired(new.cluster, component).len() };
        let enough = if component.row().is_vital { TOLERATES_A_RESTART } else { 2 };
        if pods == 0 && peers() == 0 {
            return Some(format!("no {component} will run"));
        }
        if impact.restarts == 0 {
            return None;
        }
        if pods + peers() < enough {
            return Some(format!("{component} restarts with only {}", count(pods + peers(), "pod")));
        }
        let pd = new.cluster.component(Component::Pd).filter(|_| component == Component::Tikv)?;
        let replicas = settings::max_replicas(&pd.config().table().ok()?).filter(|replicas| *replicas < enough)?;
        Some(format!("TiKV restarts with only {} of each region", count(replicas, "replica")))
    }
}
