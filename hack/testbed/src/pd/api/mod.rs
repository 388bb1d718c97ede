//! PD's HTTP API as a function from request to response.

mod config;
mod members;
mod rules;
mod schedulers;
mod stores;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Cluster;
use super::cluster::NOT_BOOTSTRAPPED;

/// An HTTP request to PD.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// As in `GET`.
    pub method: String,
    /// The path and query, as in `/pd/api/v1/stores?state=2`.
    pub path: String,
    /// The body.
    pub body: String,
    /// The pod that it is sent to; `None` for the Service.
    pub pod: Option<String>,
    /// Whether it has the header `PD-Allow-follower-handle`.
    pub follower_handle: bool,
}

/// PD's reply.
#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// JSON, or plain text where PD sends that.
    pub body: String,
}

/// Both sides are replies, so that `?` can leave a handler early.
type Reply = Result<Response, Response>;

impl Request {
    /// A request to the Service.
    pub fn new(method: &str, path: &str, body: &str) -> Self {
        Self { method: method.into(), path: path.into(), body: body.into(), ..Self::default() }
    }

    /// A `GET` to the Service.
    pub fn get(path: &str) -> Self {
        Self::new("GET", path, "")
    }

    fn query<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let query = self.path.split_once('?').map_or("", |(_, query)| query);
        let pairs = query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.filter(move |(key, _)| *key == name).map(|(_, value)| value)
    }

    fn json<T: DeserializeOwned>(&self) -> Result<T, Response> {
        serde_json::from_str(&self.body).map_err(bad_input)
    }
}

impl Response {
    pub(super) fn json(status: u16, body: impl Serialize) -> Self {
        Self { status, body: format!("{:#}\n", json!(body)) }
    }

    fn text(status: u16, body: &str) -> Self {
        Self { status, body: format!("{body}\n") }
    }

    /// The body as JSON; null if it is plain text.
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

fn ok(body: impl Serialize) -> Reply {
    Ok(Response::json(200, body))
}

fn bad_input(error: impl ToString) -> Response {
    Response::json(400, json!({"code": "input", "msg": error.to_string(), "data": {}}))
}

fn no_route() -> Reply {
    Err(Response::text(404, "404 page not found"))
}

/// Protobuf's JSON leaves out zero, false and empty fields.
fn omit_empty(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, v| !(v.is_null() || *v == 0 || *v == false || *v == "" || *v == json!([])));
    }
    object
}

fn timestamp(since_1970: Duration) -> String {
    jiff::Timestamp::UNIX_EPOCH.checked_add(since_1970).unwrap_or(jiff::Timestamp::MAX).to_string()
}

impl Cluster {
    /// The reply of the live member `via`.
    pub(super) fn handle(&mut self, via: u64, request: &Request) -> Response {
        self.route(via, request).unwrap_or_else(|refusal| refusal)
    }

    fn route(&mut self, via: u64, request: &Request) -> Reply {
        let path = request.path.split('?').next().unwrap_or_default();
        let segments: Vec<_> = path.split('/').skip(1).collect();
        let method = request.method.as_str();
        let route = match segments.as_slice() {
            ["pd", "api", "v2", "ready"] => return Ok(Response { status: 200, body: String::new() }),
            ["pd", "api", "v1", route @ ..] => route,
            ["resource-manager", "api", "v1", "config", "controller"] => {
                self.require_leader()?;
                return self.controller_route(request);
            }
            _ => return no_route(),
        };
        let local = matches!((method, route), ("GET", ["health" | "ping" | "version" | "status" | "config"]));
        let answerer = if local || request.follower_handle { via } else { self.require_leader()? };
        match route {
            ["store" | "stores" | "regions", ..] => {
                self.require_bootstrap(answerer)?;
                self.store_routes(route, request)
            }
            ["config", "rule" | "rules" | "placement-rule" | "rule_groups", ..] => {
                self.require_bootstrap(answerer)?;
                self.rule_routes(&route[1..], request)
            }
            ["scheduler-config", ..] if !self.is_bootstrapped() => Err(Response::text(406, NOT_BOOTSTRAPPED)),
            ["schedulers" | "scheduler-config", ..] => {
                self.require_bootstrap(answerer)?;
                self.scheduler_routes(route, request)
            }
            ["config", rest @ ..] => self.config_routes(answerer, rest, request),
            _ => self.member_routes(answerer, route, request),
        }
    }

    fn require_leader(&self) -> Result<u64, Response> {
        self.leader.ok_or_else(|| Response::text(503, "[PD:apiutil:ErrRedirectNoLeader]redirect finds no leader"))
    }

    /// Only the leader runs the cluster, so a follower that is made to answer knows of none.
    fn require_bootstrap(&self, answerer: u64) -> Result<(), Response> {
        let running = self.is_bootstrapped() && self.leader == Some(answerer);
        if running { Ok(()) } else { Err(Response::json(500, NOT_BOOTSTRAPPED)) }
    }
}
