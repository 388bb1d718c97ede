//! Stores and their state machine.

use std::collections::BTreeMap;
use std::time::Duration;

use super::members::first_label;
use super::{Cluster, Response, Rule, StoreLaunch};

/// A store's `state_name`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreState {
    /// Sending heartbeats.
    Up,
    /// Silent for a short while.
    Disconnected,
    /// Silent for long enough to have its peers replaced.
    Down,
    /// Being drained, whether or not it runs.
    Offline,
    /// Drained and removed for good.
    Tombstone,
}

/// The state that PD stores; Disconnected and Down are worked out on reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Serving = 0,
    Removing = 1,
    Removed = 2,
}

/// A TiKV or TiFlash store.
#[derive(Clone, Debug, PartialEq)]
pub struct Store {
    /// Its id.
    pub id: u64,
    /// The advertised address, as in `shop-tikv-0.shop-tikv-peer.db.svc:20160`.
    pub address: String,
    /// As in `8.5.7`.
    pub version: String,
    /// Its labels; TiFlash has `engine=tiflash`.
    pub labels: BTreeMap<String, String>,
    /// The size of its disk in bytes.
    pub capacity: u64,
    /// The bytes in use. They move with its regions, and a store past `low-space-ratio` takes no more.
    pub used: u64,
    pub(super) phase: Phase,
    pub(super) destroyed: bool,
    pub(super) started_at: Duration,
    pub(super) silent_since: Option<Duration>,
}

impl Store {
    /// The pod that its address names.
    pub fn pod(&self) -> &str {
        first_label(&self.address)
    }

    /// Whether it is a TiFlash store.
    pub fn is_tiflash(&self) -> bool {
        self.labels.get("engine").is_some_and(|engine| engine.starts_with("tiflash"))
    }

    /// Whether its process runs.
    pub fn is_alive(&self) -> bool {
        self.silent_since.is_none()
    }
}

pub(super) fn check_label(key: &str, value: &str) -> Result<(), String> {
    let allowed = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let name = key.strip_prefix('$').unwrap_or(key);
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    if !(allowed(name) && name.starts_with(alphanumeric) && name.ends_with(alphanumeric)) {
        return Err(format!("{key} does not match format \"^[$]?[A-Za-z0-9]([-A-Za-z0-9_./]*[A-Za-z0-9])?$\""));
    }
    if !allowed(value) {
        return Err(format!("{value} does not match format \"^[-A-Za-z0-9_./]*$\""));
    }
    Ok(())
}

/// Major, minor and patch; a suffix is ignored.
pub(super) fn parse_version(text: &str) -> Option<[u64; 3]> {
    let numbers = text.strip_prefix('v').unwrap_or(text).split(['-', '+']).next()?;
    numbers.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}

pub(super) fn not_found(id: u64) -> Response {
    Response::json(404, format!("[PD:core:ErrStoreNotFound]store {id} not found"))
}

impl Cluster {
    /// The newest store of a pod.
    pub fn store(&self, pod: &str) -> Option<&Store> {
        self.stores.values().rev().find(|store| store.pod() == pod)
    }

    /// The newest store of a pod, to change its labels, capacity or usage.
    ///
    /// # Panics
    /// If the pod has no store.
    pub fn store_mut(&mut self, pod: &str) -> &mut Store {
        let store = self.stores.values_mut().rev().find(|store| store.pod() == pod);
        store.unwrap_or_else(|| panic!("the simulated PD has no store in {pod}"))
    }

    /// The state that PD shows for a store.
    pub fn state_of(&self, store: &Store) -> StoreState {
        let silent_for = |limit| store.silent_since.is_some_and(|since| self.now >= since + limit);
        match store.phase {
            Phase::Removed => StoreState::Tombstone,
            Phase::Removing => StoreState::Offline,
            Phase::Serving if silent_for(self.timing.down_after) => StoreState::Down,
            Phase::Serving if silent_for(self.timing.disconnected_after) => StoreState::Disconnected,
            Phase::Serving => StoreState::Up,
        }
    }

    /// Puts a pod's store into a state at once, without PD's checks.
    ///
    /// # Panics
    /// If the pod has no store.
    pub fn set_store_state(&mut self, pod: &str, state: StoreState) {
        let (now, timing) = (self.now, self.timing);
        let store = self.store_mut(pod);
        (store.phase, store.silent_since) = match state {
            StoreState::Up => (Phase::Serving, None),
            StoreState::Disconnected => (Phase::Serving, Some(now.saturating_sub(timing.disconnected_after))),
            StoreState::Down => (Phase::Serving, Some(now.saturating_sub(timing.down_after))),
            StoreState::Offline => (Phase::Removing, store.silent_since),
            StoreState::Tombstone => (Phase::Removed, store.silent_since),
        };
        let id = store.id;
        if state == StoreState::Tombstone {
            self.regions.iter_mut().for_each(|region| region.peers.retain(|&peer| peer != id));
        }
        self.elect_region_leaders();
    }

    /// Stops the heartbeats of every store in a pod.
    pub fn kill_store(&mut self, pod: &str) {
        for store in self.stores.values_mut().filter(|store| store.pod() == pod) {
            store.silent_since.get_or_insert(self.now);
        }
        self.elect_region_leaders();
    }

    /// Every store but the tombstones.
    pub(super) fn live_stores(&self) -> impl Iterator<Item = &Store> {
        self.stores.values().filter(|store| store.phase != Phase::Removed)
    }

    /// What PD does when a store process introduces itself.
    pub(super) fn register_store(&mut self, id: u64, launch: &StoreLaunch) -> Result<(), String> {
        let known = self.stores.get(&id);
        if known.is_some_and(|store| store.phase == Phase::Removed) {
            return Err("store is tombstone".into());
        }
        let version = parse_version(&launch.version).ok_or(format!("invalid store version {}", launch.version))?;
        if parse_version(&self.version).is_some_and(|cluster| version[..2] < cluster[..2]) {
            return Err(format!("version should compatible with version  {}, got {}", self.version, launch.version));
        }
        let holds_address = |other: &&Store| other.id != id && other.address == launch.address && !other.destroyed;
        if let Some(other) = self.live_stores().find(holds_address) {
            let address = &launch.address;
            return Err(format!("duplicated store address: id:{id} {address}, already registered by id:{}", other.id));
        }
        let mut labels = known.map(|store| store.labels.clone()).unwrap_or_default();
        labels.extend(launch.labels.clone());
        self.check_strict_labels(&labels)?;
        let store = Store {
            id,
            address: launch.address.clone(),
            version: launch.version.trim_start_matches('v').into(),
            labels,
            capacity: launch.capacity,
            used: known.map_or(0, |store| store.used),
            phase: known.map_or(Phase::Serving, |store| store.phase),
            destroyed: known.is_some_and(|store| store.destroyed),
            started_at: self.now,
            silent_since: None,
        };
        if store.is_tiflash() && !self.config.placement_rules() {
            return Err("placement rules is disabled".into());
        }
        self.stores.insert(id, store);
        self.last_id = self.last_id.max(id);
        if !self.is_bootstrapped() {
            self.bootstrapped_at = Some(self.now);
            self.rules.extend(self.config.placement_rules().then(|| Rule::default_for(&self.config)));
            self.create_regions(id);
        }
        self.recompute_version();
        self.elect_region_leaders();
        Ok(())
    }

    pub(super) fn check_strict_labels(&self, labels: &BTreeMap<String, String>) -> Result<(), String> {
        if self.config.get("replication.strictly-match-label") != "true" {
            return Ok(());
        }
        let wanted = self.config.location_labels();
        if let Some(key) = wanted.iter().find(|key| !labels.contains_key(*key)) {
            return Err(format!("label configuration is incorrect, need to specify the key: {key} "));
        }
        match labels.keys().find(|key| *key != "engine" && !wanted.contains(key)) {
            Some(key) => Err(format!("key matching the label was not found in the PD, store label key: {key} ")),
            None => Ok(()),
        }
    }

    pub(super) fn recompute_version(&mut self) {
        if let Some(oldest) = self.live_stores().min_by_key(|store| parse_version(&store.version)) {
            self.version = oldest.version.clone();
        }
    }

    fn removable_store(&mut self, id: u64, force: bool) -> Result<&mut Store, Response> {
        match self.stores.get_mut(&id) {
            None => Err(not_found(id)),
            Some(store) if store.phase == Phase::Removed => {
                Err(Response::json(410, format!("[PD:core:ErrStoreRemoved]store {id} has been removed")))
            }
            Some(store) if store.destroyed && !force => {
                Err(Response::json(400, format!("[PD:core:ErrStoreDestroyed]store {id} has been physically destroyed")))
            }
            Some(store) => Ok(store),
        }
    }

    /// Starts a removal. Like PD, it counts TiFlash and dead stores as room for replicas.
    pub(super) fn delete_store(&mut self, id: u64, force: bool) -> Result<(), Response> {
        if self.removable_store(id, force)?.phase == Phase::Serving && !force {
            let rest: Vec<_> = self.stores.values().filter(|s| s.phase == Phase::Serving && s.id != id).collect();
            let (left, need) = (rest.len(), self.config.max_replicas());
            let refuse = |code, why: &str| {
                Err(Response::json(400, format!("[PD:core:{code}]can not remove store {id} since {why}")))
            };
            if left < need {
                let why = format!("the number of up stores would be {left} while need {need}");
                return refuse("ErrStoresNotEnough", &why);
            }
            if rest.iter().all(|store| self.evicting.contains(&store.id)) {
                return refuse("ErrNoStoreForRegionLeader", "there are no extra up store to store the leader");
            }
        }
        let store = self.removable_store(id, force)?;
        (store.phase, store.destroyed) = (Phase::Removing, force);
        Ok(())
    }

    pub(super) fn cancel_delete(&mut self, id: u64) -> Result<(), Response> {
        self.removable_store(id, false)?.phase = Phase::Serving;
        Ok(())
    }
}
