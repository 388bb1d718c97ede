//! Puts the two witnesses of each replica's health together, and tells whether one that serves has caught up.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::ClusterView;
use super::replica::Replica;
use crate::cluster::{Component, Role};
use crate::facts::{CLOCK_SKEW, Health, PodState};
use crate::pd_model::{Store, StoreState, bytes};
use crate::planner::observed::{Claim, Pod};
use crate::planner::state::Outage;
use crate::values::text::count;

/// PD calls a store Offline whether it runs or not. Three missed heartbeats tell.
const OFFLINE_SILENCE: SignedDuration = SignedDuration::from_secs(35);
/// Longer than an election, and than the heartbeats that follow one.
const LONG_SILENCE: SignedDuration = SignedDuration::from_secs(60);

impl ClusterView<'_> {
    /// Fills in the health of a replica that has everything else.
    pub(super) fn judge(&self, replica: &mut Replica) {
        replica.is_heard = self.is_heard(replica);
        replica.health = Health::of(Some(replica.pod.map_or(PodState::NotRunning, Pod::state)), replica.is_heard);
        let outage = (!self.outages.is_empty()).then(|| self.outages.get(&replica.outage_key()?)).flatten();
        // We look only now and then, so two bad moments are not yet one long silence.
        let silent_since = outage.and_then(|outage| Some(outage.silent_since).max(replica.last_sign_of_life()));
        let is_long_silent = silent_since.is_some_and(|since| self.has_waited(since, self.long_silence()));
        replica.is_lost = replica.is_down() || (replica.is_heard == Some(false) && is_long_silent);
    }

    /// After this, trouble is no longer taken for a passing one.
    pub fn long_silence(&self) -> SignedDuration {
        LONG_SILENCE.min(self.seen.settings.failover_period)
    }

    fn is_heard(&self, replica: &Replica) -> Option<bool> {
        let ready_since = replica.pod.and_then(|pod| pod.ready_since);
        let is_blank = |claim: &Claim| claim.ids.member_id.is_none() && claim.grant.is_none();
        match (replica.component.role(), replica.member, replica.store) {
            // Its readiness is what puts it in the Service.
            (Role::Stateless, ..) => Some(replica.is_ready()),
            (_, Some(member), _) => member.is_heard(),
            // What PD last heard may have come from the pod before this one.
            (_, _, Some(store)) if store.meta.state == StoreState::Up && store.last_heartbeat() < ready_since => None,
            (_, _, Some(store)) => self.hears_store(store),
            // Its script waits for a grant.
            (Role::Quorum, ..) if replica.data_claim().is_some_and(is_blank) => Some(false),
            _ => self.knows_members(replica.component).then_some(false),
        }
    }

    pub fn hears_store(&self, store: &Store) -> Option<bool> {
        if store.meta.state != StoreState::Offline {
            return store.meta.state.is_heard();
        }
        // Heartbeats are on PD's clock, which the others' show better than ours does.
        let up = self.stores()?.iter().filter(|other| other.meta.state == StoreState::Up);
        let now = up.filter_map(Store::last_heartbeat).max().unwrap_or(self.now);
        Some(store.last_heartbeat().is_some_and(|at| now.duration_since(at) < OFFLINE_SILENCE))
    }

    /// Why a replica that serves cannot yet do its share of the work, to follow its name.
    pub fn lag(&self, replica: &Replica) -> Option<String> {
        let pod = replica.pod?;
        let listens_early = [Component::Tidb, Component::Tiflash].contains(&replica.component);
        let by_probe = match self.seen.probes.get(&pod.handle.uid).filter(|_| listens_early) {
            Some(probe) => probe.clone().err(),
            None => listens_early.then(|| "has yet to be probed".into()),
        };
        replica.store.and_then(|store| self.store_lag(store, pod.ready_since)).or(by_probe)
    }

    pub(super) fn store_lag(&self, store: &Store, ready_since: Option<Timestamp>) -> Option<String> {
        let is_of_this_pod = |(at, since): (Timestamp, Timestamp)| at.duration_since(since) >= CLOCK_SKEW;
        // A new leader shows no capacity, and no backlog, until the store's next heartbeat.
        let has_reported = bytes(&store.usage.capacity).is_some_and(|capacity| capacity > 0.0)
            && store.last_heartbeat().zip(ready_since).is_none_or(is_of_this_pod);
        match store.usage.pending_peer_count {
            _ if !has_reported => Some("has yet to tell PD whether it has a backlog".into()),
            _ if store.usage.is_busy => Some("is busy with a backlog".into()),
            _ if !self.pd?.counts_pending_peers => Some("may have pending replicas, which PD has not listed".into()),
            0 => None,
            pending => Some(format!("has {}", count(pending, "pending replica"))),
        }
    }
}

/// The outages with the time for which PD has been away taken off their clocks.
pub(super) fn without_time_away(
    outages: &BTreeMap<String, Outage>,
    away_since: Option<Timestamp>,
    now: Timestamp,
) -> BTreeMap<String, Outage> {
    let away = away_since.map_or(SignedDuration::ZERO, |since| now.duration_since(since).max(SignedDuration::ZERO));
    let later = |since: Timestamp| since.checked_add(away).unwrap_or(now);
    let mut outages = outages.clone();
    for outage in outages.values_mut() {
        (outage.silent_since, outage.down_since) = (later(outage.silent_since), outage.down_since.map(later));
    }
    outages
}
