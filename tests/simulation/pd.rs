//! A small, fast PD: etcd's membership checks, stores, a few regions, and the ways in which its answers lag.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::json;
use tidb_guard::cluster::Component;
use tidb_guard::pd_model as wire;
use tidb_guard::pd_model::placement::StoresNeeded;
use tidb_guard::pd_model::{PdConfig, StoreLabel, StoreState};
use tidb_guard::planner::action::PdCommand;
use tidb_guard::planner::observed;
use tidb_guard::planner::observed::{PdCluster, Questions};

use crate::world::NAME;

pub const REPLICAS: usize = 3;
const CLUSTER_ID: u64 = 7_000_000_000_000_000_001;

#[derive(Clone, Debug)]
pub struct Member {
    pub ordinal: u32,
    pub has_started: bool,
    pub alive: bool,
}

#[derive(Clone, Debug)]
pub struct Store {
    pub component: Component,
    pub ordinal: u32,
    /// Up, Offline or Tombstone.
    pub phase: StoreState,
    pub alive: bool,
    pub heard: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct Pd {
    pub members: BTreeMap<u64, Member>,
    pub leader: Option<u64>,
    /// The member that started last, until it has loaded its regions.
    pub loading: Option<u64>,
    pub stores: BTreeMap<u64, Store>,
    /// The first peer leads.
    pub regions: Vec<Vec<u64>>,
    pub evicting: BTreeSet<u64>,
    pub schedule_limit: u64,
    /// A new leader has loaded no schedulers, and has heard from no store.
    is_new_leader: bool,
    last_id: u64,
}

fn host(component: Component, ordinal: u32) -> String {
    format!("{NAME}-{key}-{ordinal}.{NAME}-{key}-peer.db.svc", key = component.key())
}

impl Pd {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn alive(&self) -> usize {
        self.members.values().filter(|member| member.alive).count()
    }

    pub fn has_quorum(&self) -> bool {
        self.alive() > self.members.len() / 2
    }

    /// Founds the cluster, or does etcd's half of a join.
    pub fn add_member(&mut self, ordinal: u32) -> Option<u64> {
        let is_welcome = self.members.values().all(|member| member.alive && member.ordinal != ordinal);
        if !self.members.is_empty() && (self.leader.is_none() || !is_welcome) {
            return None;
        }
        let id = self.next_id();
        self.members.insert(id, Member { ordinal, has_started: false, alive: false });
        self.check_leader();
        Some(id)
    }

    pub fn add_store(&mut self, component: Component, ordinal: u32, now: Timestamp) -> Option<u64> {
        let is_taken = |store: &Store| {
            (store.component, store.ordinal) == (component, ordinal) && store.phase != StoreState::Tombstone
        };
        if self.stores.values().any(is_taken) || (component == Component::Tiflash && self.regions.is_empty()) {
            return None;
        }
        let id = self.next_id();
        self.stores.insert(id, Store { component, ordinal, phase: StoreState::Up, alive: false, heard: now });
        if self.regions.is_empty() {
            self.regions = vec![vec![id]; 4];
        }
        Some(id)
    }

    pub fn check_leader(&mut self) {
        if !self.has_quorum() || !self.leader.is_some_and(|id| self.members.get(&id).is_some_and(|member| member.alive))
        {
            self.leader = None;
        }
    }

    pub fn elect(&mut self, rng: &mut Rng) {
        let alive: Vec<_> = self.members.iter().filter(|(_, member)| member.alive).map(|(id, _)| *id).collect();
        (self.leader, self.is_new_leader) = (rng.choice(alive).filter(|_| self.has_quorum()), true);
    }

    pub fn has_majority(&self, region: &[u64], without: Option<u64>) -> bool {
        region.iter().filter(|id| self.stores[id].alive && Some(**id) != without).count() > region.len() / 2
    }

    pub fn regions_on(&self, store: u64) -> usize {
        self.regions.iter().filter(|region| region.contains(&store)).count()
    }

    fn state(&self, store: &Store, now: Timestamp) -> StoreState {
        match now.duration_since(store.heard).as_secs() {
            _ if store.phase != StoreState::Up => store.phase,
            90.. => StoreState::Down,
            20.. => StoreState::Disconnected,
            _ if self.is_new_leader && store.ordinal.is_multiple_of(2) => StoreState::Disconnected,
            _ => StoreState::Up,
        }
    }

    /// Heartbeats arrive whenever time passes.
    pub fn listen(&mut self, now: Timestamp) {
        let heard = self.stores.values_mut().filter(|store| store.alive && store.phase != StoreState::Tombstone);
        heard.for_each(|store| store.heard = now);
    }

    pub fn schedule(&mut self, now: Timestamp, rng: &mut Rng) {
        if self.leader.is_none() {
            return self.elect(rng);
        }
        self.is_new_leader = false;
        self.loading.take_if(|_| rng.bool());
        for index in 0..self.regions.len() {
            let mut region = self.regions[index].clone();
            if !self.has_majority(&region, None) {
                continue;
            }
            let serves = |id: &u64| self.stores[id].alive && self.stores[id].phase == StoreState::Up;
            let spare = self
                .stores
                .keys()
                .filter(|id| serves(id) && self.stores[id].component == Component::Tikv && !region.contains(id));
            if let Some(&target) = spare.min_by_key(|id| self.regions_on(**id)) {
                let must_go =
                    |id: &u64| matches!(self.state(&self.stores[id], now), StoreState::Offline | StoreState::Down);
                let is_crowded = |id: &u64| self.regions_on(*id) > self.regions_on(target) + 1;
                match region.iter().position(must_go).or_else(|| region.iter().position(is_crowded)) {
                    _ if region.len() < REPLICAS => region.push(target),
                    Some(place) if rng.bool() => region[place] = target,
                    _ => {}
                }
            }
            if let Some(heir) = region.iter().position(|id| self.stores[id].alive && !self.evicting.contains(id)) {
                region.swap(0, heir);
            }
            self.regions[index] = region;
        }
        let drained =
            self.stores.iter().find(|(id, store)| store.phase == StoreState::Offline && self.regions_on(**id) == 0);
        if let Some(store) = drained.map(|(id, _)| *id).and_then(|id| self.stores.get_mut(&id)) {
            store.phase = StoreState::Tombstone;
        }
    }

    pub fn answer(&self, questions: Questions, now: Timestamp) -> observed::Pd {
        let Some(leader) = self.leader else {
            return if self.alive() > 0 { observed::Pd::Leaderless } else { observed::Pd::Unknown("refused".into()) };
        };
        let members = self.members.iter().map(|(id, member)| wire::PdMember {
            name: if member.has_started { Component::Pd.pod_name(NAME, member.ordinal) } else { String::new() },
            member_id: *id,
            peer_urls: vec![host(Component::Pd, member.ordinal)],
            alive: Some(member.alive),
            ..wire::PdMember::default()
        });
        let stores = self.stores.iter().map(|(id, store)| {
            let mut shown = wire::Store::default();
            (shown.meta.id, shown.meta.address) = (*id, host(store.component, store.ordinal));
            (shown.meta.state, shown.meta.last_heartbeat) =
                (self.state(store, now), store.heard.as_second() * 1_000_000_000);
            shown.usage.region_count = self.regions_on(*id) as u64;
            shown.usage.leader_count = self.regions.iter().filter(|region| region[0] == *id).count() as u64;
            if store.component == Component::Tiflash {
                shown.meta.labels.push(StoreLabel { key: "engine".into(), value: "tiflash".into() });
            }
            shown
        });
        let config = [("schedule".to_owned(), json!({"leader-schedule-limit": self.schedule_limit}))];
        observed::Pd::Up(Arc::new(PdCluster {
            cluster_id: CLUSTER_ID,
            members: members.collect(),
            leader,
            loading: self.loading.into_iter().filter(|_| questions.loading).collect(),
            has_caught_up: questions.restarted.is_some(),
            stores: Some(stores.collect()),
            config: Some(PdConfig(config.into_iter().collect())),
            needed: questions.placement.then_some(StoresNeeded { tikv: REPLICAS as u64, ..StoresNeeded::default() }),
            evicting: (questions.evictions && !self.is_new_leader).then(|| self.evicting.clone()),
        }))
    }

    /// Refuses only what a real PD would.
    pub fn obey(&mut self, command: &PdCommand) {
        if self.leader.is_none() {
            return;
        }
        let mut move_store = |id: &u64, from, to| {
            self.stores.get_mut(id).filter(|store| store.phase == from).into_iter().for_each(|store| store.phase = to);
        };
        match command {
            PdCommand::RemoveStore { id, .. } => move_store(id, StoreState::Up, StoreState::Offline),
            PdCommand::KeepStore { id, .. } => move_store(id, StoreState::Offline, StoreState::Up),
            PdCommand::TransferLeader { to } => {
                let is_heir = |member: &Member| member.alive && Component::Pd.pod_name(NAME, member.ordinal) == *to;
                if let Some((id, _)) = self.members.iter().find(|(_, member)| is_heir(member)) {
                    (self.leader, self.is_new_leader) = (Some(*id), true);
                }
            }
            PdCommand::RemoveMember { id, .. } => {
                let is_alive = self.members.get(id).is_some_and(|member| member.alive);
                if !is_alive || self.alive() - 1 > (self.members.len() - 1) / 2 {
                    self.members.remove(id);
                    self.check_leader();
                }
            }
            PdCommand::BeginEviction(id) => drop(self.evicting.insert(*id)),
            PdCommand::EndEviction(id) if !self.is_new_leader => drop(self.evicting.remove(id)),
            PdCommand::Configure(request) => {
                self.schedule_limit = request.body["leader-schedule-limit"].as_u64().unwrap_or(0)
            }
            PdCommand::EndEviction(_) | PdCommand::LabelStore { .. } => {}
        }
    }
}
