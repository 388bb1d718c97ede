//! The kinds of server that a cluster is made of, and the table of how they differ.
//!
//! Code asks the table where it can. No `match` on a component has a wildcard arm, so the compiler lists the places
//! that a new one needs beyond its row.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum Component {
    Pd,
    Tikv,
    Tidb,
    Tiflash,
    Ticdc,
    Tiproxy,
    Pump,
    Tso,
    Scheduling,
    Discovery,
}

/// What is at stake when a replica goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It votes, and a majority must stay.
    Quorum,
    /// It holds replicas of regions, which must move elsewhere first.
    Store,
    /// It can go as it is.
    Stateless,
}

/// What is moved off a replica before it restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drain {
    Nothing,
    PdLeader,
    RegionLeaders,
}

pub struct Row {
    /// The name in object names, labels and the spec.
    pub key: &'static str,
    pub title: &'static str,
    pub role: Role,
    /// It holds data that is nowhere else. TiFlash only holds copies.
    pub is_vital: bool,
    /// The `baseImage` that the CRD fills in.
    pub base_image: &'static str,
    /// The annotation that lists the ordinals to leave out.
    pub slots_key: Option<&'static str>,
    /// The claim template of the volume that holds the server's identity, and where it is mounted.
    pub data_volume: Option<(&'static str, &'static str)>,
    /// tidb-operator makes no ConfigMap for it unless it has a `config`.
    pub needs_config: bool,
    /// The cluster annotation that makes tidb-operator look at the other members before it restarts one.
    pub check_key: Option<&'static str>,

    /// The lowest is rolled first. `None` if our controller does not run it, and then the fields below are blank.
    pub place_in_roll: Option<u8>,
    pub drain: Drain,
    /// The admission rule whose override also lifts the controller's checks.
    pub override_rule: Option<&'static str>,
    /// The server's own, of which the first is probed.
    pub ports: &'static [(&'static str, u16)],
    pub metrics_port: u16,
    /// Those of its headless Service.
    pub peer_ports: &'static [(&'static str, u16)],
    /// tidb-operator's reason for a cluster that is not Ready because of it.
    pub unready_reason: &'static str,
    /// The pod annotation that asks for one pod's leaders to be moved, or for its restart.
    pub request_key: Option<&'static str>,
    /// The pod annotation that says when that request runs out.
    pub expiry_key: Option<&'static str>,
}

#[rustfmt::skip]
const NOT_RUN: Row = Row {
    key: "", title: "", role: Role::Stateless, base_image: "", slots_key: None, data_volume: None, needs_config: false,
    check_key: None, place_in_roll: None, drain: Drain::Nothing, override_rule: None, is_vital: false,
    ports: &[], metrics_port: 0, peer_ports: &[], unready_reason: "", request_key: None, expiry_key: None,
};

impl Component {
    #[rustfmt::skip]
    pub fn row(self) -> &'static Row {
        match self {
            Self::Pd => &Row {
                key: "pd", title: "PD", role: Role::Quorum, base_image: "pingcap/pd", needs_config: true,
                slots_key: Some("pd.tidb.pingcap.com/delete-slots"), data_volume: Some(("pd", "/var/lib/pd")),
                place_in_roll: Some(0), drain: Drain::PdLeader, override_rule: Some("pd-quorum-loss"), is_vital: true,
                ports: &[("client", 2379), ("server", 2380)], metrics_port: 2379,
                peer_ports: &[("tcp-peer-2380", 2380), ("tcp-peer-2379", 2379)], unready_reason: "PDUnhealthy",
                check_key: Some("tidb.pingcap.com/pd-check-quorum-before-upgrade"),
                request_key: Some("tidb.pingcap.com/pd-transfer-leader"),
                expiry_key: Some("tidb.pingcap.com/pd-evict-leader-expiration-time"),
            },
            Self::Tikv => &Row {
                key: "tikv", title: "TiKV", role: Role::Store, base_image: "pingcap/tikv", needs_config: true,
                slots_key: Some("tikv.tidb.pingcap.com/delete-slots"), data_volume: Some(("tikv", "/var/lib/tikv")),
                place_in_roll: Some(2), drain: Drain::RegionLeaders, override_rule: Some("tikv-quorum-loss"),
                ports: &[("server", 20160), ("status", 20180)], metrics_port: 20180,
                peer_ports: &[("peer", 20160)], unready_reason: "TiKVStoreNotUp", is_vital: true,
                check_key: Some("tidb.pingcap.com/tikv-check-all-stores-up-before-upgrade"),
                request_key: Some("tidb.pingcap.com/evict-leader"),
                expiry_key: Some("tidb.pingcap.com/tikv-evict-leader-expiration-time"),
            },
            Self::Tidb => &Row {
                key: "tidb", title: "TiDB", role: Role::Stateless, base_image: "pingcap/tidb", needs_config: true,
                slots_key: Some("tidb.tidb.pingcap.com/delete-slots"), data_volume: None,
                place_in_roll: Some(3), drain: Drain::Nothing, override_rule: None,
                ports: &[("server", 4000), ("status", 10080)], metrics_port: 10080,
                peer_ports: &[("status", 10080)], unready_reason: "TiDBUnhealthy", is_vital: false,
                request_key: Some("tidb.pingcap.com/tidb-graceful-shutdown"), expiry_key: None, check_key: None,
            },
            Self::Tiflash => &Row {
                key: "tiflash", title: "TiFlash", role: Role::Store, base_image: "pingcap/tiflash", needs_config: false,
                slots_key: Some("tiflash.tidb.pingcap.com/delete-slots"), data_volume: Some(("data0", "/data0")),
                place_in_roll: Some(1), drain: Drain::Nothing, override_rule: Some("tiflash-replica-loss"),
                ports: &[
                    ("tiflash", 3930), ("proxy", 20170), ("tcp", 9000), ("http", 8123), ("internal", 9009),
                    ("metrics", 8234),
                ],
                metrics_port: 8234, unready_reason: "TiFlashStoreNotUp", is_vital: false,
                peer_ports: &[("tiflash", 3930), ("proxy", 20170), ("metrics", 8234), ("proxy-metrics", 20292)],
                request_key: None, expiry_key: None, check_key: None,
            },
            Self::Ticdc => &Row {
                key: "ticdc", title: "TiCDC", base_image: "pingcap/ticdc",
                slots_key: Some("ticdc.tidb.pingcap.com/delete-slots"), ..NOT_RUN
            },
            Self::Tiproxy => &Row {
                key: "tiproxy", title: "TiProxy", base_image: "pingcap/tiproxy",
                slots_key: Some("tiproxy.tidb.pingcap.com/delete-slots"), ..NOT_RUN
            },
            Self::Pump => &Row {
                key: "pump", title: "Pump", base_image: "pingcap/tidb-binlog",
                data_volume: Some(("data", "/data")), ..NOT_RUN
            },
            Self::Tso => &Row {
                key: "tso", title: "TSO", base_image: "pingcap/pd",
                slots_key: Some("tso.tidb.pingcap.com/delete-slots"), ..NOT_RUN
            },
            Self::Scheduling => &Row {
                key: "scheduling", title: "Scheduling", base_image: "pingcap/pd",
                slots_key: Some("scheduling.tidb.pingcap.com/delete-slots"), ..NOT_RUN
            },
            Self::Discovery => &Row { key: "discovery", title: "discovery", ..NOT_RUN },
        }
    }

    /// Every component that runs as a StatefulSet.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied().filter(|component| *component != Self::Discovery)
    }

    /// The components that our controller runs.
    pub fn managed() -> impl Iterator<Item = Self> {
        Self::all().filter(|component| component.row().place_in_roll.is_some())
    }

    /// The components whose members hold data, and must leave PD before their pods go.
    pub fn stateful() -> impl Iterator<Item = Self> {
        Self::all().filter(|component| component.role() != Role::Stateless)
    }

    pub fn stores() -> impl Iterator<Item = Self> {
        Self::all().filter(|component| component.role() == Role::Store)
    }

    /// Each component that can have delete slots, with their annotation.
    pub fn with_slots() -> impl Iterator<Item = (Self, &'static str)> {
        Self::all().filter_map(|component| Some((component, component.slots_key()?)))
    }

    pub fn from_key(key: &str) -> Option<Self> {
        Self::all().find(|component| component.key() == key)
    }

    pub fn key(self) -> &'static str {
        self.row().key
    }

    pub fn role(self) -> Role {
        self.row().role
    }

    pub fn slots_key(self) -> Option<&'static str> {
        self.row().slots_key
    }

    /// The cluster annotation that says for how long a restarted pod must be ready before the next one goes.
    pub fn min_ready_key(self) -> String {
        format!("tidb.pingcap.com/{}-min-ready-seconds", self.key())
    }

    pub fn set_name(self, cluster: &str) -> String {
        [cluster, self.key()].join("-")
    }

    pub fn peer_service(self, cluster: &str) -> String {
        format!("{cluster}-{}-peer", self.key())
    }

    pub fn pod_name(self, cluster: &str, ordinal: u32) -> String {
        [cluster, self.key(), &ordinal.to_string()].join("-")
    }

    /// The ordinal of `pod`, if that is a pod name of this component in `cluster`.
    pub fn ordinal_of(self, cluster: &str, pod: &str) -> Option<u32> {
        let (set, digits) = pod.rsplit_once('-')?;
        let is_ours = set.strip_prefix(cluster)?.strip_prefix('-')? == self.key();
        let is_plain = digits == "0" || !digits.starts_with(['0', '+']);
        digits.parse().ok().filter(|_| is_ours && is_plain)
    }

    /// The claim template and the ordinal, if `claim` is a claim's name of this component in `cluster`.
    pub fn claim_parts<'a>(self, cluster: &str, claim: &'a str) -> Option<(&'a str, u32)> {
        let (rest, digits) = claim.rsplit_once('-')?;
        let set = rest.strip_suffix(self.key())?.strip_suffix('-')?;
        Some((set.strip_suffix(cluster)?.strip_suffix('-')?, digits.parse().ok()?))
    }
}

/// The name in prose: `PD`, `TiKV`.
impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.row().title)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinals_come_only_from_this_clusters_pods() {
        assert_eq!(Component::Pd.ordinal_of("shop", "shop-pd-12"), Some(12));
        for foreign in ["shop-tikv-1", "shop-2-pd-1", "shop-pd-01", "shop-pd-+1", "shop-pd-", "myshop-pd-1"] {
            assert_eq!(Component::Pd.ordinal_of("shop", foreign), None, "{foreign}");
        }
    }
}
