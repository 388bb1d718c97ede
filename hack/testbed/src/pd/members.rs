//! Membership and leadership, with etcd's strict reconfiguration checks.

use std::time::Duration;

use super::cluster::hashed_id;
use super::{Cluster, Config};

const TOO_FEW_STARTED: &str = "etcdserver: re-configuration failed due to not enough started members";
const UNHEALTHY: &str = "etcdserver: unhealthy cluster";
const NO_QUORUM: &str = "context deadline exceeded";

/// An entry in etcd's member list.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Its id.
    pub id: u64,
    /// Empty for a member that was added and never started.
    pub name: String,
    /// The advertised peer URL.
    pub peer_url: String,
    /// The advertised client URL; empty until it has run.
    pub client_url: String,
    /// As in `v8.5.7`.
    pub version: String,
    pub(super) up_since: Option<Duration>,
    pub(super) file: Config,
}

impl Member {
    pub(super) fn unstarted(id: u64, peer_url: &str) -> Self {
        Self {
            id,
            name: String::new(),
            peer_url: peer_url.into(),
            client_url: String::new(),
            version: String::new(),
            up_since: None,
            file: Config::default(),
        }
    }

    /// Whether its process runs.
    pub fn is_alive(&self) -> bool {
        self.up_since.is_some()
    }

    /// The pod that its peer URL names.
    pub fn pod(&self) -> &str {
        first_label(&self.peer_url)
    }

    pub(super) fn has_run(&self) -> bool {
        !self.client_url.is_empty()
    }
}

/// `shop-pd-0` of `http://shop-pd-0.shop-pd-peer.db.svc:2380`, with or without the scheme.
pub(crate) fn first_label(address: &str) -> &str {
    let host = address.split_once("://").map_or(address, |(_, rest)| rest);
    host.split(['.', ':', '/']).next().unwrap_or(host)
}

fn quorum(members: usize) -> usize {
    members / 2 + 1
}

impl Cluster {
    /// The member with this name, or in this pod.
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name || member.pod() == name)
    }

    /// The leader, if there is one.
    pub fn leader(&self) -> Option<&Member> {
        self.members.iter().find(|member| Some(member.id) == self.leader)
    }

    /// Whether a majority of the members runs.
    pub fn has_quorum(&self) -> bool {
        self.members.iter().filter(|member| member.is_alive()).count() >= quorum(self.members.len())
    }

    /// Stops a member's process. It stays in the member list.
    ///
    /// # Panics
    /// If there is no such member.
    pub fn kill_member(&mut self, name: &str) {
        self.set_running(self.expect_member(name), false);
    }

    /// Restarts a killed member from its data.
    ///
    /// # Panics
    /// If there is no such member.
    pub fn revive_member(&mut self, name: &str) {
        self.set_running(self.expect_member(name), true);
    }

    fn expect_member(&self, name: &str) -> u64 {
        self.member(name).unwrap_or_else(|| panic!("the simulated PD has no member {name}")).id
    }

    pub(super) fn set_running(&mut self, id: u64, running: bool) {
        if !self.has_quorum() {
            self.leader_since = self.now;
        }
        if let Some(member) = self.members.iter_mut().find(|member| member.id == id) {
            member.up_since = running.then_some(self.now);
        }
        self.elect();
    }

    /// Moves the leadership to a live member.
    pub fn transfer_leader(&mut self, name: &str) -> Result<(), String> {
        let target = self.members.iter().find(|member| member.name == name);
        let target = target.ok_or("no valid pd to transfer etcd leader")?;
        if !target.is_alive() || !self.has_quorum() {
            let cause = "etcdserver: request timed out, leader transfer took too long";
            return Err(format!("[PD:etcd:ErrEtcdMoveLeader]{cause}: {cause}"));
        }
        if self.leader != Some(target.id) {
            self.crown(target.id);
        }
        Ok(())
    }

    pub(super) fn elect(&mut self) {
        if self.leader.is_some() && !(self.has_quorum() && self.leader().is_some_and(Member::is_alive)) {
            self.leader = None;
            self.leader_since = self.now;
        }
        let due = self.leader_since + self.timing.election;
        if self.leader.is_none() && self.has_quorum() && self.now >= due {
            let longest_up =
                self.members.iter().filter(|member| member.is_alive()).min_by_key(|member| member.up_since);
            if let Some(winner) = longest_up {
                self.crown(winner.id);
                self.leader_since = due;
            }
        }
    }

    fn crown(&mut self, id: u64) {
        self.leader = Some(id);
        self.leader_since = self.now;
        if !self.config_persisted
            && let Some(leader) = self.leader()
        {
            let (mut config, url) = (leader.file.clone(), leader.client_url.clone());
            if config.get("pd-server.dashboard-address") == "auto" {
                let _ = config.set("pd-server.dashboard-address", &url.into());
            }
            self.config = config;
            self.config_persisted = true;
        }
    }

    fn is_connected(&self, member: &Member) -> bool {
        let settled = |since| Some(member.id) == self.leader || self.now >= since + self.timing.connected_after;
        member.up_since.is_some_and(settled)
    }

    /// etcd's half of a join. Called alone, it leaves the nameless member of a join that crashed halfway.
    pub fn add_member(&mut self, peer_url: &str) -> Result<u64, String> {
        let count = self.members.len();
        let started = self.members.iter().filter(|member| !member.name.is_empty()).count();
        let refusal = if !self.has_quorum() {
            NO_QUORUM
        } else if started < quorum(count + 1) && count != 1 {
            TOO_FEW_STARTED
        } else if !self.members.iter().all(|member| self.is_connected(member)) {
            UNHEALTHY
        } else if self.members.iter().any(|member| member.peer_url == peer_url) {
            "etcdserver: Peer URLs already exists"
        } else {
            let id = hashed_id((peer_url, self.id, self.allocate_id()));
            self.members.push(Member::unstarted(id, peer_url));
            self.elect();
            return Ok(id);
        };
        Err(refusal.into())
    }

    /// Removes a member, the leader too, unless etcd would refuse.
    pub fn remove_member(&mut self, id: u64) -> Result<(), String> {
        let target = self.members.iter().find(|member| member.id == id).ok_or("etcdserver: member not found")?;
        let needed = quorum(self.members.len() - 1);
        let started = self.members.iter().filter(|member| member.id != id && !member.name.is_empty()).count();
        let connected = self.members.iter().filter(|member| self.is_connected(member)).count();
        let refusal = if !self.has_quorum() {
            NO_QUORUM
        } else if started < needed {
            TOO_FEW_STARTED
        } else if target.is_alive() && connected < needed + 1 {
            UNHEALTHY
        } else {
            self.members.retain(|member| member.id != id);
            self.elect();
            return Ok(());
        };
        Err(refusal.into())
    }
}
