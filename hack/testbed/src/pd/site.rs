//! Everything that runs under one TidbCluster's name.

use std::time::Duration;

use super::members::first_label;
use super::{Cluster, Member, Request, Response, Timing};

/// 2026-01-01, where a model's time starts.
const START: Duration = Duration::from_secs(1_767_225_600);

/// The PD clusters behind one Service.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    /// The TidbCluster's namespace.
    pub namespace: String,
    /// The TidbCluster's name.
    pub name: String,
    /// One for every founding there has ever been, oldest first. "Founded once" means that there is one.
    pub foundings: Vec<Cluster>,
    /// The timing that the next founding gets.
    pub timing: Timing,
    pub(super) now: Duration,
    /// The Service takes its endpoints in turn.
    turn: usize,
}

impl Site {
    /// A site where nothing runs yet, with [`Timing::FAST`].
    pub fn new(namespace: &str, name: &str) -> Self {
        let (namespace, name) = (namespace.into(), name.into());
        Self { namespace, name, foundings: Vec::new(), timing: Timing::FAST, now: START, turn: 0 }
    }

    /// The model's time since 1970.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// Lets time pass.
    pub fn tick(&mut self, elapsed: Duration) {
        self.now += elapsed;
        self.foundings.iter_mut().for_each(|cluster| cluster.tick(elapsed));
    }

    pub(super) fn set_clock(&mut self, now: Duration) {
        if self.foundings.is_empty() {
            self.now = now;
        }
        self.tick(now.saturating_sub(self.now));
    }

    /// The cluster that was founded last.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.foundings.last()
    }

    /// The cluster that was founded last.
    pub fn cluster_mut(&mut self) -> Option<&mut Cluster> {
        self.foundings.last_mut()
    }

    /// Whether members of more than one founding are running.
    pub fn is_split(&self) -> bool {
        self.foundings.iter().filter(|cluster| cluster.members.iter().any(Member::is_alive)).count() > 1
    }

    /// Answers a request, or `None` where a real connection would fail.
    pub fn handle(&mut self, request: &Request) -> Option<Response> {
        let (founding, member) = self.pick(request.pod.as_deref())?;
        Some(self.foundings[founding].handle(member, request))
    }

    /// The founding and member that get a connection to a pod, or else to the Service.
    fn pick(&mut self, pod: Option<&str>) -> Option<(usize, u64)> {
        let mut endpoints = Vec::new();
        for (founding, cluster) in self.foundings.iter().enumerate() {
            let reached = |member: &&Member| member.is_alive() && pod.is_none_or(|pod| member.pod() == pod);
            endpoints.extend(cluster.members.iter().filter(reached).map(|member| (founding, member.id)));
        }
        self.turn = self.turn.wrapping_add(usize::from(pod.is_none()));
        endpoints.get(self.turn.checked_rem(endpoints.len())?).copied()
    }

    /// The founding, with a leader, that a client finds through a comma-separated list of addresses.
    pub fn reach(&mut self, addresses: &str) -> Option<usize> {
        let services = [format!("{}-pd", self.name), format!("{}-pd-peer", self.name)];
        addresses.split(',').find_map(|address| {
            let host = first_label(address);
            let pod = (!services.iter().any(|service| service == host)).then_some(host);
            let (founding, _) = self.pick(pod)?;
            self.foundings[founding].leader().map(|_| founding)
        })
    }

    /// Ends the PD or store process in a pod, if there is one.
    pub fn stop(&mut self, pod: &str) {
        for cluster in &mut self.foundings {
            let running = cluster.members.iter().find(|member| member.pod() == pod && member.is_alive());
            if let Some(id) = running.map(|member| member.id) {
                cluster.set_running(id, false);
            }
            cluster.kill_store(pod);
        }
    }

    /// Whether a PD process in this pod serves clients. One whose member was removed runs on, but does not.
    pub fn serves(&self, pod: &str) -> bool {
        self.foundings.iter().flat_map(|cluster| &cluster.members).any(|m| m.pod() == pod && m.is_alive())
    }
}
