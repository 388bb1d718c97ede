//! The store and region routes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Reply, Request, Response, bad_input, no_route, ok, omit_empty, timestamp};
use crate::pd::stores::{Phase, check_label, not_found};
use crate::pd::{Cluster, Region, Store, StoreState, duration};

/// Up to four significant digits, as in `97.87GiB`.
fn size(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let unit = bytes.checked_ilog(1024).unwrap_or(0);
    let amount = bytes as f64 / 1024_f64.powi(unit.cast_signed());
    let rounded: f64 = format!("{amount:.3e}").parse().unwrap_or(amount);
    format!("{rounded}{}", UNITS[unit as usize])
}

impl Cluster {
    pub(super) fn store_routes(&mut self, route: &[&str], request: &Request) -> Reply {
        match (request.method.as_str(), route) {
            ("GET", ["stores"]) => {
                let state = |text: &str| text.parse().ok().filter(|&state: &u8| state <= 2);
                let states: Option<Vec<_>> = request.query("state").map(state).collect();
                let states = states.ok_or_else(|| Response::json(500, "unknown StoreState"))?;
                let states = if states.is_empty() { vec![0, 1] } else { states };
                self.list_stores(|store| states.contains(&(store.phase as u8)))
            }
            ("GET", ["stores", "check"]) => {
                let names: Vec<_> = request.query("state").map(str::to_lowercase).collect();
                let known = ["up", "disconnected", "down", "offline", "tombstone"];
                if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
                    return Err(Response::json(400, format!("unknown StoreState: {name}")));
                }
                self.list_stores(|s| {
                    names.is_empty() || names.contains(&format!("{:?}", self.state_of(s)).to_lowercase())
                })
            }
            ("DELETE", ["stores", "remove-tombstone"]) => {
                self.stores.retain(|_, store| store.phase != Phase::Removed);
                ok("Remove tombstone successfully.")
            }
            ("GET", ["regions", "check", kind]) => self.check_regions(kind),
            (_, ["store", id, rest @ ..]) => self.one_store(id.parse().map_err(bad_input)?, rest, request),
            _ => no_route(),
        }
    }

    fn one_store(&mut self, id: u64, route: &[&str], request: &Request) -> Reply {
        let force = request.query("force").next().is_some();
        match (request.method.as_str(), route) {
            ("GET", []) => ok(self.store_json(self.stores.get(&id).ok_or_else(|| not_found(id))?)),
            ("DELETE", []) => {
                self.delete_store(id, force)?;
                ok("The store is set as Offline.")
            }
            ("POST", ["state"]) => {
                match request.query("state").next().unwrap_or_default() {
                    state if state.eq_ignore_ascii_case("Up") => self.cancel_delete(id)?,
                    state if state.eq_ignore_ascii_case("Offline") => self.delete_store(id, false)?,
                    state => return Err(Response::json(400, format!("invalid state {state}"))),
                }
                ok("The store's state is updated.")
            }
            ("POST", ["label"]) => {
                let given: BTreeMap<String, String> = request.json()?;
                given.iter().try_for_each(|(key, value)| check_label(key, value)).map_err(bad_input)?;
                let mut labels = self.labels_of(id)?.clone();
                labels.retain(|old, _| !force && !given.keys().any(|key| key.eq_ignore_ascii_case(old)));
                labels.extend(given.into_iter().filter(|(_, value)| !value.is_empty()));
                self.check_strict_labels(&labels).map_err(|why| Response::json(500, why))?;
                *self.labels_of(id)? = labels;
                ok("The store's label is updated.")
            }
            ("DELETE", ["label"]) => {
                let key: String = request.json()?;
                let missing = || Response::json(500, format!("the label key {key} does not exist"));
                self.labels_of(id)?.remove(&key).ok_or_else(missing)?;
                ok(format!("The label {key} is deleted for store {id}."))
            }
            _ => no_route(),
        }
    }

    fn labels_of(&mut self, id: u64) -> Result<&mut BTreeMap<String, String>, Response> {
        let unknown = || Response::json(500, format!("[PD:cluster:ErrInvalidStoreID]invalid store id {id}, not found"));
        Ok(&mut self.stores.get_mut(&id).ok_or_else(unknown)?.labels)
    }

    fn list_stores(&self, wanted: impl Fn(&Store) -> bool) -> Reply {
        let stores: Vec<_> = self.stores.values().filter(|s| wanted(s)).map(|store| self.store_json(store)).collect();
        ok(json!({"count": stores.len(), "stores": stores}))
    }

    fn store_json(&self, store: &Store) -> Value {
        let heartbeat = store.silent_since.unwrap_or(self.now);
        let (regions, leaders) = (self.region_count(store.id), self.leader_count(store.id));
        let mebibytes = store.used >> 20;
        let host = store.address.split(':').next().unwrap_or_default();
        let labels: Vec<_> = store.labels.iter().map(|(key, value)| json!({"key": key, "value": value})).collect();
        let uptime = heartbeat.saturating_sub(store.started_at);
        let mut shown = json!({
            "store": omit_empty(json!({
                "id": store.id,
                "address": store.address,
                "state": store.phase as u8,
                "labels": labels,
                "version": format!("{}{}", if store.is_tiflash() { "v" } else { "" }, store.version),
                "status_address": format!("{host}:{}", if store.is_tiflash() { 20292 } else { 20180 }),
                "git_hash": "simulated",
                "start_timestamp": store.started_at.as_secs(),
                "deploy_path": "/",
                "last_heartbeat": heartbeat.as_nanos() as u64,
                "physically_destroyed": store.destroyed,
                "node_state": store.phase as u8 + 1,
                "state_name": format!("{:?}", self.state_of(store)),
            })),
            "status": {
                "capacity": size(store.capacity),
                "available": size(store.capacity.saturating_sub(store.used)),
                "used_size": size(store.used),
                "leader_count": leaders,
                "leader_weight": 1,
                "leader_score": leaders,
                "leader_size": mebibytes * leaders as u64 / regions.max(1) as u64,
                "region_count": regions,
                "region_weight": 1,
                "region_score": mebibytes,
                "region_size": mebibytes,
                "slow_score": 1,
                "start_ts": timestamp(store.started_at),
                "last_heartbeat_ts": timestamp(heartbeat),
                "uptime": duration::spell(uptime.as_nanos() as u64),
            },
        });
        // PD leaves the count out while it is 0.
        if self.lags(store) && regions > 0 {
            shown["status"]["pending_peer_count"] = regions.into();
        }
        shown
    }

    fn check_regions(&self, kind: &str) -> Reply {
        let placements = self.placements();
        let mut regions = Vec::new();
        for (region, rules) in self.regions.iter().zip(placements.iter().cycle()) {
            let wanted = rules.iter().fold(0, |sum: usize, rule| sum.saturating_add(rule.count));
            let any_peer = |test: &dyn Fn(&Store) -> bool| self.peers(region).any(test);
            let listed = match kind {
                "miss-peer" => region.peers.len() < wanted,
                "extra-peer" => region.peers.len() > wanted,
                "down-peer" => any_peer(&|store| self.state_of(store) == StoreState::Down),
                "pending-peer" => any_peer(&|store| self.lags(store)),
                "offline-peer" => any_peer(&|store| store.phase == Phase::Removing),
                "learner-peer" => any_peer(&Store::is_tiflash),
                _ => return no_route(),
            };
            regions.extend(listed.then(|| self.region_json(region)));
        }
        ok(json!({"count": regions.len(), "regions": regions}))
    }

    fn lags(&self, store: &Store) -> bool {
        !store.is_alive() || self.warming_up.contains(store.pod())
    }

    fn region_json(&self, region: &Region) -> Value {
        let peer = |store: &Store| {
            let learner = store.is_tiflash();
            omit_empty(json!({
                "id": region.id * 1000 + store.id,
                "store_id": store.id,
                "role": u8::from(learner),
                "role_name": if learner { "Learner" } else { "Voter" },
                "is_learner": learner,
            }))
        };
        let down = self.peers(region).filter(|store| self.state_of(store) == StoreState::Down);
        omit_empty(json!({
            "id": region.id,
            "peers": self.peers(region).map(peer).collect::<Vec<_>>(),
            "leader": self.peers(region).find(|store| Some(store.id) == region.leader).map(peer),
            "down_peers": down.map(|store| json!({"down_seconds": 1800, "peer": peer(store)})).collect::<Vec<_>>(),
            "pending_peers": self.peers(region).filter(|store| self.lags(store)).map(peer).collect::<Vec<_>>(),
        }))
    }
}
