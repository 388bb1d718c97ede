//! A small, fast PD: etcd's membership checks, stores, and a few regions.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use tidb_guard::cluster::Component;
use tidb_guard::pd_model::StoreState;
use tidb_guard::planner::action::PdCommand;

pub const REPLICAS: usize = 3;
/// etcd adds a member only once the others have been connected for so long.
pub const HEALTH_INTERVAL: SignedDuration = SignedDuration::from_secs(5);
const HEARTBEAT: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Member {
    pub pod: String,
    pub has_started: bool,
    pub alive: bool,
    pub alive_since: Timestamp,
}

/// A store that is behind shows only one of these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LagSign {
    Busy,
    Pending,
}

#[derive(Clone, Debug)]
pub struct Store {
    pub component: Component,
    pub pod: String,
    /// Up, Offline or Tombstone.
    pub phase: StoreState,
    pub alive: bool,
    /// Until then, it completes no region's majority.
    pub behind: Option<(Timestamp, LagSign)>,
    pub heard: Timestamp,
    pub next_heartbeat: Timestamp,
    /// What its last heartbeat said of its lag. `None` until this leader has had one.
    pub reported: Option<Option<LagSign>>,
}

impl Store {
    pub fn state(&self, now: Timestamp) -> StoreState {
        match now.duration_since(self.heard).as_secs() {
            _ if self.phase != StoreState::Up => self.phase,
            90.. => StoreState::Down,
            20.. => StoreState::Disconnected,
            _ => StoreState::Up,
        }
    }

    pub fn fall_behind(&mut self, now: Timestamp, rng: &mut Rng) {
        let seconds = if rng.u8(..4) == 0 { 600 } else { rng.i64(5..60) };
        let sign = if rng.bool() { LagSign::Busy } else { LagSign::Pending };
        self.behind = Some((now + SignedDuration::from_secs(seconds), sign));
    }

    pub fn lag(&self, now: Timestamp) -> Option<LagSign> {
        self.behind.filter(|(until, _)| now < *until).map(|(_, sign)| sign)
    }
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
    /// A new leader has loaded no schedulers.
    pub is_new_leader: bool,
    last_id: u64,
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
    pub fn add_member(&mut self, pod: &str, now: Timestamp) -> Option<u64> {
        let is_connected = |member: &Member| self.members.len() == 1 || now >= member.alive_since + HEALTH_INTERVAL;
        let is_welcome = self.members.values().all(|member| member.alive && is_connected(member) && member.pod != pod);
        if !self.members.is_empty() && (self.leader.is_none() || !is_welcome) {
            return None;
        }
        let id = self.next_id();
        self.members.insert(id, Member { pod: pod.into(), has_started: false, alive: false, alive_since: now });
        self.check_leader();
        Some(id)
    }

    pub fn add_store(&mut self, component: Component, pod: &str, now: Timestamp) -> Option<u64> {
        let is_taken = |store: &Store| store.pod == pod && store.phase != StoreState::Tombstone;
        if self.stores.values().any(is_taken) || (component == Component::Tiflash && self.regions.is_empty()) {
            return None;
        }
        let (id, pod, phase) = (self.next_id(), pod.into(), StoreState::Up);
        let (alive, behind, reported) = Default::default();
        let store = Store { component, pod, phase, alive, behind, heard: now, next_heartbeat: now, reported };
        self.stores.insert(id, store);
        if self.regions.is_empty() {
            self.regions = vec![vec![id]; 4];
        }
        Some(id)
    }

    pub fn come_up(&mut self, id: u64, now: Timestamp) {
        if let Some(member) = self.members.get_mut(&id) {
            (member.has_started, member.alive, member.alive_since) = (true, true, now);
        }
        self.stores.get_mut(&id).into_iter().for_each(|store| store.alive = true);
    }

    pub fn check_leader(&mut self) {
        if !self.has_quorum() || !self.leader.is_some_and(|id| self.members.get(&id).is_some_and(|member| member.alive))
        {
            self.leader = None;
        }
    }

    pub fn elect(&mut self, rng: &mut Rng, now: Timestamp) {
        let alive: Vec<_> = self.members.iter().filter(|(_, member)| member.alive).map(|(id, _)| *id).collect();
        self.change_leader(rng.choice(alive).filter(|_| self.has_quorum()), now);
    }

    /// The new one knows only the heartbeats that were persisted, so for some stores time goes back.
    fn change_leader(&mut self, leader: Option<u64>, now: Timestamp) {
        (self.leader, self.is_new_leader) = (leader, true);
        for (id, store) in &mut self.stores {
            store.reported = None;
            store.heard = store.heard.min(now - SignedDuration::from_secs(if id.is_multiple_of(2) { 30 } else { 0 }));
        }
    }

    pub fn has_majority(&self, region: &[u64]) -> bool {
        region.iter().filter(|id| self.stores[id].alive).count() > region.len() / 2
    }

    pub fn regions_on(&self, store: u64) -> usize {
        self.regions.iter().filter(|region| region.contains(&store)).count()
    }

    pub fn listen(&mut self, now: Timestamp, unheard: &BTreeSet<String>) {
        let is_due = |store: &&mut Store| store.alive && store.next_heartbeat <= now && !unheard.contains(&store.pod);
        for store in self.stores.values_mut().filter(|_| self.leader.is_some()).filter(is_due) {
            (store.heard, store.next_heartbeat, store.reported) = (now, now + HEARTBEAT, Some(store.lag(now)));
        }
    }

    pub fn schedule(&mut self, now: Timestamp, rng: &mut Rng) {
        if self.leader.is_none() {
            return self.elect(rng, now);
        }
        self.is_new_leader = false;
        self.loading.take_if(|_| rng.bool());
        for index in 0..self.regions.len() {
            let mut region = self.regions[index].clone();
            if !self.has_majority(&region) {
                continue;
            }
            let serves = |id: &u64| self.stores[id].alive && self.stores[id].state(now) == StoreState::Up;
            let spare = self
                .stores
                .keys()
                .filter(|id| serves(id) && self.stores[id].component == Component::Tikv && !region.contains(id));
            if let Some(&target) = spare.min_by_key(|id| self.regions_on(**id)) {
                let must_go = |id: &u64| matches!(self.stores[id].state(now), StoreState::Offline | StoreState::Down);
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

    /// Refuses only what a real PD would.
    pub fn obey(&mut self, command: &PdCommand, now: Timestamp) {
        let mut move_store = |id: &u64, from, to| {
            self.stores.get_mut(id).filter(|store| store.phase == from).into_iter().for_each(|store| store.phase = to);
        };
        match command {
            PdCommand::RemoveStore { id, .. } => move_store(id, StoreState::Up, StoreState::Offline),
            PdCommand::KeepStore { id, .. } => move_store(id, StoreState::Offline, StoreState::Up),
            PdCommand::TransferLeader { to } => {
                let is_heir = |member: &Member| member.alive && member.pod == *to;
                if let Some((id, _)) = self.members.iter().find(|(_, member)| is_heir(member)) {
                    self.change_leader(Some(*id), now);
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
