//! Regions, and the scheduling that repairs, drains, balances and evicts.

use std::collections::BTreeSet;

use super::stores::Phase;
use super::{Cluster, Rule, Store, StoreState};

const REGIONS: usize = 12;
const REGION_BYTES: u64 = 1 << 20;
/// Ends a long jump in time even if rules that contradict each other keep peers moving.
const MOST_STEPS: u128 = 1000;

/// A Raft group of stores. Regions are dealt out in turn to the key ranges that the placement rules tell apart.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// Its id.
    pub id: u64,
    /// The stores with a peer. Those on TiKV vote.
    pub peers: Vec<u64>,
    /// The store that leads; none without a live majority.
    pub leader: Option<u64>,
}

/// A change to the region with this index.
struct Move {
    region: usize,
    add: Option<u64>,
    remove: Option<u64>,
}

impl Cluster {
    /// How many regions have a peer on a store.
    pub fn region_count(&self, store: u64) -> usize {
        self.regions.iter().filter(|region| region.peers.contains(&store)).count()
    }

    /// How many regions a store leads.
    pub fn leader_count(&self, store: u64) -> usize {
        self.regions.iter().filter(|region| region.leader == Some(store)).count()
    }

    /// How many regions have lost their majority.
    pub fn unavailable_regions(&self) -> usize {
        self.regions.iter().filter(|region| !self.has_majority(region)).count()
    }

    /// Runs the schedulers until they have nothing left to do, without time passing.
    pub fn settle(&mut self) {
        self.run_steps(MOST_STEPS);
    }

    pub(super) fn create_regions(&mut self, first_store: u64) {
        for _ in 0..REGIONS {
            let id = self.allocate_id();
            self.regions.push(Region { id, peers: vec![first_store], leader: Some(first_store) });
        }
        self.stores.entry(first_store).and_modify(|store| store.used = REGIONS as u64 * REGION_BYTES);
    }

    pub(super) fn peers<'a>(&'a self, region: &'a Region) -> impl Iterator<Item = &'a Store> {
        region.peers.iter().filter_map(|id| self.stores.get(id))
    }

    fn voters<'a>(&'a self, region: &'a Region) -> impl Iterator<Item = &'a Store> {
        self.peers(region).filter(|store| !store.is_tiflash())
    }

    fn has_majority(&self, region: &Region) -> bool {
        2 * self.voters(region).filter(|store| store.is_alive()).count() > self.voters(region).count()
    }

    /// Raft's own elections, which need no PD and ignore evictions.
    pub(super) fn elect_region_leaders(&mut self) {
        for index in 0..self.regions.len() {
            let region = &self.regions[index];
            let candidates = self.voters(region).filter(|store| store.is_alive() && self.has_majority(region));
            let winner = candidates.min_by_key(|store| (Some(store.id) != region.leader, self.leader_count(store.id)));
            self.regions[index].leader = winner.map(|store| store.id);
        }
    }

    pub(super) fn run_schedulers(&mut self) {
        let Some(step) = self.timing.region_step.filter(|_| self.leader.is_some()) else {
            self.last_step = self.now;
            return;
        };
        let due = self.now.saturating_sub(self.last_step).as_nanos() / step.as_nanos().max(1);
        if due > 0 {
            self.last_step = self.now;
            self.run_steps(due.min(MOST_STEPS));
        }
    }

    fn run_steps(&mut self, steps: u128) {
        let placements = self.placements();
        for _ in 0..steps {
            let changes = [self.bury_empty_stores(), self.move_peer(&placements), self.move_leader()];
            if !changes.contains(&true) {
                break;
            }
        }
    }

    fn bury_empty_stores(&mut self) -> bool {
        let drained = |store: &&Store| store.phase == Phase::Removing && self.region_count(store.id) == 0;
        let Some(id) = self.stores.values().find(drained).map(|store| store.id) else { return false };
        self.stores.entry(id).and_modify(|store| store.phase = Phase::Removed);
        self.recompute_version();
        true
    }

    fn move_peer(&mut self, placements: &[Vec<Rule>]) -> bool {
        let allowed = |limit| self.config.number(limit) > 0.0 && self.config.get("schedule.halt-scheduling") != "true";
        let led = || (0..self.regions.len()).filter(|&index| self.regions[index].leader.is_some());
        let rules = |index: usize| &placements[index % placements.len()];
        let repair = || led().find_map(|i| [false, true].into_iter().find_map(|flash| self.repair(i, rules(i), flash)));
        let balance = || led().find_map(|i| self.balance(i, rules(i)));
        let repair = allowed("schedule.replica-schedule-limit").then(repair).flatten();
        let chosen = repair.or_else(|| allowed("schedule.region-schedule-limit").then(balance).flatten());
        let Some(Move { region, add, remove }) = chosen else { return false };

        let bytes = remove.map_or(REGION_BYTES, |store| self.bytes_per_region(store));
        self.regions[region].peers.retain(|&peer| Some(peer) != remove);
        self.regions[region].peers.extend(add);
        if let Some(store) = remove.and_then(|id| self.stores.get_mut(&id)) {
            store.used = store.used.saturating_sub(bytes);
        }
        if let Some(store) = add.and_then(|id| self.stores.get_mut(&id)) {
            store.used = store.used.saturating_add(bytes);
        }
        self.elect_region_leaders();
        true
    }

    fn bytes_per_region(&self, store: u64) -> u64 {
        self.stores.get(&store).map_or(0, |s| s.used / self.region_count(store).max(1) as u64)
    }

    fn is_leaving(&self, store: &Store) -> bool {
        !matches!(self.state_of(store), StoreState::Up | StoreState::Disconnected)
    }

    /// The emptiest store that may take a peer of `region` under `rule`, beside the peers that stay.
    fn target(&self, region: &Region, rule: &Rule, staying: &[&Store], replaced: Option<u64>) -> Option<u64> {
        let bytes = replaced.map_or(REGION_BYTES, |store| self.bytes_per_region(store));
        let ratio = self.config.number("schedule.low-space-ratio");
        let fits = |store: &&Store| {
            store.phase == Phase::Serving
                && store.is_alive()
                && !region.peers.contains(&store.id)
                && rule.accepts(store)
                && staying.iter().all(|other| rule.isolates(store, other))
                && store.used.saturating_add(bytes) as f64 <= store.capacity as f64 * ratio
        };
        self.stores.values().filter(fits).min_by_key(|store| self.region_count(store.id)).map(|store| store.id)
    }

    /// The next step towards what the rules for one engine want. A peer leaves only once the rules can spare it.
    fn repair(&self, index: usize, rules: &[Rule], tiflash: bool) -> Option<Move> {
        let region = &self.regions[index];
        let peers: Vec<_> = self.peers(region).filter(|store| store.is_tiflash() == tiflash).collect();
        let rules: Vec<_> = rules.iter().filter(|rule| rule.is_for_tiflash() == tiflash).collect();
        let mut placed = BTreeSet::new();
        let mut short = Vec::new();
        for rule in &rules {
            let usable = |store: &&Store| !placed.contains(&store.id) && rule.accepts(store) && !self.is_leaving(store);
            let staying: Vec<_> = peers.iter().copied().filter(usable).take(rule.count).collect();
            placed.extend(staying.iter().map(|store| store.id));
            if staying.len() < rule.count {
                short.push((rule, staying));
            }
        }
        let spare = peers.iter().map(|store| store.id).find(|id| !placed.contains(id));
        let wanted = rules.iter().fold(0, |sum: usize, rule| sum.saturating_add(rule.count));
        let remove = spare.filter(|_| peers.len() >= wanted);
        match short.iter().find_map(|(rule, staying)| self.target(region, rule, staying, remove)) {
            Some(store) => Some(Move { region: index, add: Some(store), remove }),
            None => {
                (peers.len() > wanted && (tiflash || wanted > 0)).then_some(Move { region: index, add: None, remove })
            }
        }
    }

    fn balance(&self, index: usize, rules: &[Rule]) -> Option<Move> {
        let region = &self.regions[index];
        if !self.peers(region).all(|store| store.is_alive() && store.phase == Phase::Serving) {
            return None;
        }
        self.peers(region).find_map(|source| {
            let rule = rules.iter().find(|rule| rule.accepts(source))?;
            let staying: Vec<_> = self.peers(region).filter(|s| s.id != source.id && rule.accepts(s)).collect();
            let target = self.target(region, rule, &staying, Some(source.id))?;
            let evens_out = self.region_count(source.id) > self.region_count(target) + 1;
            evens_out.then_some(Move { region: index, add: Some(target), remove: Some(source.id) })
        })
    }

    /// Moves one leader off an evicted store, or else towards balance.
    fn move_leader(&mut self) -> bool {
        if !self.schedulers_loaded() || self.config.number("schedule.leader-schedule-limit") == 0.0 {
            return false;
        }
        let welcome = |s: &&Store| s.is_alive() && s.phase == Phase::Serving && !self.evicting.contains(&s.id);
        let transfers = self.regions.iter().enumerate().filter_map(|(index, region)| {
            let from = region.leader?;
            let to = self.voters(region).filter(welcome).min_by_key(|store| self.leader_count(store.id))?.id;
            let evicted = self.evicting.contains(&from);
            (evicted || self.leader_count(from) > self.leader_count(to) + 1).then_some((!evicted, index, to))
        });
        let Some((_, index, to)) = transfers.min() else { return false };
        self.regions[index].leader = Some(to);
        true
    }
}
