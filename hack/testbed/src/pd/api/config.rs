//! Reading and changing settings.

use serde_json::{Map, Value, json};

use super::{Reply, Request, Response, no_route, ok};
use crate::pd::stores::parse_version;
use crate::pd::{Cluster, Config};

const UPDATED: &str = "The config is updated.";
/// The sections that `POST /config` can change.
const SECTIONS: [&str; 6] = ["schedule", "replication", "replication-mode", "pd-server", "keyspace", "micro-service"];

fn is_settable(key: &str) -> bool {
    key.split('.').next().is_some_and(|section| SECTIONS.contains(&section))
}

/// Lays nested `fields` over a section, ignoring unknown ones.
fn merge(config: &mut Config, section: &str, fields: &Map<String, Value>) -> Result<(), String> {
    for (name, value) in fields {
        let key = format!("{section}.{}", name.to_lowercase());
        match value {
            _ if Config::is_persisted(&key) => config.set(&key, value)?,
            Value::Object(inner) => merge(config, &key, inner)?,
            _ => {}
        }
    }
    Ok(())
}

impl Cluster {
    pub(super) fn config_routes(&mut self, answerer: u64, route: &[&str], request: &Request) -> Reply {
        let section = match route {
            ["replicate"] => Some("replication"),
            [name @ ("schedule" | "replication-mode" | "pd-server" | "label-property" | "cluster-version")] => {
                Some(*name)
            }
            _ => None,
        };
        match (request.method.as_str(), route, section) {
            ("GET", [], _) if self.leader.is_none() => {
                Err(Response::json(500, "[PD:server:ErrLeaderNil]leader is nil"))
            }
            ("GET", [], _) => ok(self.config_document(answerer)),
            ("GET", _, Some(section)) => ok(&self.config_document(answerer)[section]),
            ("POST", [], _) if request.query("ttlSecond").next().is_some() => {
                Err(Response::json(501, "the simulator has no TTL overrides"))
            }
            ("POST", [], _) => {
                let refuse = |why| Response::json(400, why);
                let fields: Map<_, _> = serde_json::from_str(&request.body).map_err(|e| refuse(e.to_string()))?;
                // One at a time, keeping what came before an error.
                fields.iter().try_for_each(|(key, value)| self.set_item(answerer, key, value)).map_err(refuse)?;
                ok(UPDATED)
            }
            ("POST", _, Some("cluster-version")) => {
                let version = &request.json::<Value>()?["cluster-version"];
                self.set_version(version).map_err(|why| Response::json(500, why))?;
                ok("The cluster version is updated.")
            }
            ("POST", _, Some(section @ ("replication" | "schedule" | "replication-mode"))) => {
                let mut config = self.config.clone();
                merge(&mut config, section, &request.json()?).map_err(super::bad_input)?;
                self.replace_config(config).map_err(|why| Response::json(500, why))?;
                ok(if section == "replication-mode" { "The replication mode config is updated." } else { UPDATED })
            }
            _ => no_route(),
        }
    }

    pub(super) fn controller_route(&mut self, request: &Request) -> Reply {
        match request.method.as_str() {
            "GET" => ok(&self.config.document(&Config::default())["controller"]),
            "POST" => {
                let mut config = self.config.clone();
                for (name, value) in request.json::<Map<_, _>>()? {
                    let key = Config::full_key(&name, |key| key.starts_with("controller."));
                    let key = key.ok_or_else(|| Response::text(400, &format!("config item {name} not found")))?;
                    config.set(key, &value).map_err(|why| Response::text(400, &why))?;
                }
                self.config = config;
                Ok(Response { status: 200, body: "Success!".into() })
            }
            _ => no_route(),
        }
    }

    fn config_document(&self, answerer: u64) -> Value {
        let Some(member) = self.members.iter().find(|member| member.id == answerer) else { return Value::Null };
        let mut document = self.config.document(&member.file);
        document["name"] = json!(member.name);
        document["advertise-client-urls"] = json!(member.client_url);
        document["advertise-peer-urls"] = json!(member.peer_url);
        document["cluster-version"] = json!(self.version);
        let limit = |tiflash| if tiflash { 30 } else { 15 };
        let limits = self.live_stores().map(|store| {
            let rate = limit(store.is_tiflash());
            (store.id.to_string(), json!({"add-peer": rate, "remove-peer": rate}))
        });
        document["schedule"]["store-limit"] = Value::Object(limits.collect());
        let scheduler = |kind| json!({"type": kind, "args": null, "disable": false, "args-payload": ""});
        document["schedule"]["schedulers-v2"] =
            json!(["balance-region", "balance-leader", "hot-region"].map(scheduler));
        document
    }

    fn set_item(&mut self, answerer: u64, key: &str, value: &Value) -> Result<(), String> {
        match key.split_once('.') {
            None if key == "cluster-version" => self.set_version(value),
            None => {
                let key = Config::full_key(key, is_settable).ok_or(format!("config item {key} not found"))?;
                self.set_config(key, value.clone())
            }
            Some(("log", "level")) => {
                let members = self.members.iter_mut().filter(|member| member.id == answerer);
                members.for_each(|member| member.file.set_local(key, value.clone()));
                Ok(())
            }
            Some(("log", _)) => Err("only support changing log level".into()),
            Some(_) if is_settable(key) => self.set_config(key, value.clone()),
            Some((section, _)) => Err(format!("config prefix {section} not found")),
        }
    }

    fn set_version(&mut self, value: &Value) -> Result<(), String> {
        let version = value.as_str().filter(|text| parse_version(text).is_some());
        let version = version.ok_or(format!("[PD:semver:ErrSemverNewVersion]{value} is not in dotted-tri format"))?;
        self.version = version.trim_start_matches('v').into();
        Ok(())
    }
}
