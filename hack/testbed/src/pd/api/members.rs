//! Health, members, leader and cluster identity.

use serde_json::{Value, json};

use super::{Reply, Request, Response, no_route, ok, omit_empty, timestamp};
use crate::pd::{Cluster, Member};

fn client_urls(member: &Member) -> Value {
    json!(member.has_run().then_some([&member.client_url]))
}

fn brief(member: &Member) -> Value {
    omit_empty(json!({
        "name": member.name, "member_id": member.id, "peer_urls": [member.peer_url], "client_urls": client_urls(member),
    }))
}

fn full(member: &Member) -> Value {
    let mut json = brief(member);
    if member.has_run() {
        json["deploy_path"] = json!("/");
        json["binary_version"] = json!(member.version);
        json["git_hash"] = json!("simulated");
    }
    json
}

fn health(member: &Member) -> Value {
    json!({"name": member.name, "member_id": member.id, "client_urls": client_urls(member), "health": member.is_alive()})
}

impl Cluster {
    pub(super) fn member_routes(&mut self, answerer: u64, route: &[&str], request: &Request) -> Reply {
        let mut members: Vec<_> = self.members.iter().collect();
        members.sort_by_key(|member| member.id);
        match (request.method.as_str(), route) {
            ("GET", ["ping"]) => Ok(Response { status: 200, body: String::new() }),
            ("GET", ["version" | "status"]) => {
                let version = members.iter().find(|member| member.id == answerer).map(|member| &member.version);
                ok(json!({"version": version}))
            }
            ("GET", ["health"]) => ok(members.into_iter().map(health).collect::<Vec<_>>()),
            ("GET", ["members"]) => ok(omit_empty(json!({
                "header": {"cluster_id": self.id},
                "members": members.into_iter().map(full).collect::<Vec<_>>(),
                "leader": self.leader().map(full),
                "etcd_leader": self.leader().map(full),
            }))),
            ("GET", ["leader"]) => ok(self.leader().map(brief)),
            ("GET", ["cluster"]) => ok(json!({"id": self.id, "max_peer_count": self.config.max_replicas()})),
            ("GET", ["cluster", "status"]) => ok(json!({
                "raft_bootstrap_time": self.bootstrapped_at.map_or("0001-01-01T00:00:00Z".into(), timestamp),
                "is_initialized": self.is_bootstrapped(),
                "replication_status": "",
            })),
            ("POST", ["leader", "transfer", name]) => {
                self.transfer_leader(name).map_err(|why| Response::json(500, why))?;
                ok("The transfer command is submitted.")
            }
            ("POST", ["leader", "resign"]) => {
                // Like PD, it does not look at the successor's health.
                let successor = members.iter().find(|member| Some(member.id) != self.leader);
                if let Some(name) = successor.map(|member| member.name.clone()) {
                    self.transfer_leader(&name).map_err(|why| Response::json(500, why))?;
                }
                ok("The resign command is submitted.")
            }
            ("DELETE", ["members", "name", name]) => {
                let member = members.iter().find(|member| member.name == *name);
                let id = member.ok_or_else(|| Response::json(404, format!("not found, pd: {name}")))?.id;
                self.delete_member(id, name)
            }
            ("DELETE", ["members", "id", id]) => {
                let invalid = |_| Response::json(400, format!("strconv.ParseUint: parsing {id:?}: invalid syntax"));
                self.delete_member(id.parse().map_err(invalid)?, id)
            }
            _ => no_route(),
        }
    }

    fn delete_member(&mut self, id: u64, called: &str) -> Reply {
        match self.remove_member(id) {
            Ok(()) => ok(format!("removed, pd: {called}")),
            Err(cause) => Err(Response::json(500, format!("[PD:etcd:ErrEtcdMemberRemove]{cause}: {cause}"))),
        }
    }
}
