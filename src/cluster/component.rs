//! The kinds of server that a cluster is made of, and upstream's names for their objects.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

use Component::{Discovery, Pd, Pump, Scheduling, Ticdc, Tidb, Tiflash, Tikv, Tiproxy, Tso};

impl Component {
    /// The components that our controller runs.
    pub const CORE: [Self; 4] = [Pd, Tikv, Tidb, Tiflash];
    /// The components whose members hold data and must be drained.
    pub const STATEFUL: [Self; 3] = [Pd, Tikv, Tiflash];
    /// The components that get no ConfigMap from tidb-operator unless they have a `config`.
    pub const NEED_CONFIG: [Self; 3] = [Pd, Tikv, Tidb];
    /// Every component that runs as a StatefulSet.
    pub const ALL: [Self; 9] = [Pd, Tikv, Tidb, Tiflash, Ticdc, Tiproxy, Pump, Tso, Scheduling];

    /// The name in object names, labels and the spec.
    pub fn key(self) -> &'static str {
        self.names().0
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Pd => ("pd", "PD"),
            Tikv => ("tikv", "TiKV"),
            Tidb => ("tidb", "TiDB"),
            Tiflash => ("tiflash", "TiFlash"),
            Ticdc => ("ticdc", "TiCDC"),
            Tiproxy => ("tiproxy", "TiProxy"),
            Pump => ("pump", "Pump"),
            Tso => ("tso", "TSO"),
            Scheduling => ("scheduling", "Scheduling"),
            Discovery => ("discovery", "discovery"),
        }
    }

    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|component| component.key() == key)
    }

    /// The `baseImage` that the CRD fills in.
    pub fn default_base_image(self) -> &'static str {
        match self {
            Pd | Tso | Scheduling => "pingcap/pd",
            Tikv => "pingcap/tikv",
            Tidb => "pingcap/tidb",
            Tiflash => "pingcap/tiflash",
            Ticdc => "pingcap/ticdc",
            Tiproxy => "pingcap/tiproxy",
            Pump => "pingcap/tidb-binlog",
            Discovery => "",
        }
    }

    /// The annotation that lists the ordinals to leave out.
    pub fn slots_key(self) -> Option<&'static str> {
        match self {
            Pd => Some("pd.tidb.pingcap.com/delete-slots"),
            Tikv => Some("tikv.tidb.pingcap.com/delete-slots"),
            Tidb => Some("tidb.tidb.pingcap.com/delete-slots"),
            Tiflash => Some("tiflash.tidb.pingcap.com/delete-slots"),
            Ticdc => Some("ticdc.tidb.pingcap.com/delete-slots"),
            Tiproxy => Some("tiproxy.tidb.pingcap.com/delete-slots"),
            Tso => Some("tso.tidb.pingcap.com/delete-slots"),
            Scheduling => Some("scheduling.tidb.pingcap.com/delete-slots"),
            Pump | Discovery => None,
        }
    }

    pub fn set_name(self, cluster: &str) -> String {
        format!("{cluster}-{}", self.key())
    }

    pub fn peer_service(self, cluster: &str) -> String {
        format!("{cluster}-{}-peer", self.key())
    }

    pub fn pod_name(self, cluster: &str, ordinal: u32) -> String {
        format!("{cluster}-{}-{ordinal}", self.key())
    }

    /// The ordinal of `pod`, if that is a pod name of this component in `cluster`.
    pub fn ordinal_of(self, cluster: &str, pod: &str) -> Option<u32> {
        let (set, digits) = pod.rsplit_once('-')?;
        let is_ours = set.strip_prefix(cluster)?.strip_prefix('-')? == self.key();
        digits.parse().ok().filter(|ordinal: &u32| is_ours && ordinal.to_string() == digits)
    }
}

/// The name in prose: `PD`, `TiKV`.
impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.names().1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinals_come_only_from_this_clusters_pods() {
        assert_eq!(Pd.ordinal_of("shop", "shop-pd-12"), Some(12));
        for foreign in ["shop-tikv-1", "shop-2-pd-1", "shop-pd-01", "shop-pd-+1", "shop-pd-", "myshop-pd-1"] {
            assert_eq!(Pd.ordinal_of("shop", foreign), None, "{foreign}");
        }
    }
}
