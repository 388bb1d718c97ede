//! The evict-leader scheduler, with the window in which a new leader has not loaded it.

use serde_json::{Map, Value, json};

use super::{Reply, Request, Response, no_route, ok};
use crate::pd::Cluster;

const EVICT: &str = "evict-leader-scheduler";
const DEFAULTS: [&str; 3] = ["balance-leader-scheduler", "balance-region-scheduler", "balance-hot-region-scheduler"];

impl Cluster {
    pub(super) fn scheduler_routes(&mut self, route: &[&str], request: &Request) -> Reply {
        let loaded = self.schedulers_loaded();
        let evicts = loaded && !self.evicting.is_empty();
        match (request.method.as_str(), route) {
            ("GET", ["schedulers"]) => {
                ok(DEFAULTS.into_iter().filter(|_| loaded).chain(evicts.then_some(EVICT)).collect::<Vec<_>>())
            }
            ("GET", ["scheduler-config", EVICT, "list"]) if evicts => {
                let whole = |id: &u64| (id.to_string(), json!([{"start-key": "", "end-key": ""}]));
                ok(json!({"store-id-ranges": self.evicting.iter().map(whole).collect::<Map<_, _>>(), "batch": 3}))
            }
            ("POST", ["schedulers"]) => self.add_eviction(&request.json()?, evicts),
            ("DELETE", ["schedulers", EVICT]) if evicts => {
                self.evicting.clear();
                ok("The scheduler is removed.")
            }
            ("DELETE", ["schedulers", name]) => match name.strip_prefix("evict-leader-scheduler-").map(str::parse) {
                Some(Ok(id)) if evicts && self.evicting.remove(&id) => ok(Value::Null),
                Some(_) => Err(Response::json(404, Value::Null)),
                None => Err(Response::json(404, "[PD:scheduler:ErrSchedulerNotFound]scheduler not found")),
            },
            _ => no_route(),
        }
    }

    fn add_eviction(&mut self, body: &Value, exists: bool) -> Reply {
        match body["name"].as_str() {
            None => return Err(Response::json(400, "missing scheduler name")),
            Some(EVICT) => {}
            Some(_) => return Err(Response::json(400, "unknown scheduler")),
        }
        let id = body["store_id"].as_u64().ok_or_else(|| Response::json(400, "missing store id"))?;
        if !self.stores.contains_key(&id) {
            return Err(Response::json(500, format!("[PD:core:ErrStoreNotFound]store {id} not found")));
        }
        if !exists {
            self.evicting.clear();
        }
        self.evicting.insert(id);
        ok(if exists { "The scheduler has been applied to the store." } else { "The scheduler is created." })
    }
}
