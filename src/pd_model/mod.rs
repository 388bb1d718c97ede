//! What PD's HTTP API returns, and what PD makes of its config file.

pub mod demand;
pub mod placement;
pub mod setting_value;
pub mod settings;
pub mod startup;

use serde::{Deserialize, Deserializer};

use crate::cluster::{Component, PodHost};

/// Go writes an empty list as `null`.
fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// `GET /members`
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct MemberList {
    pub header: Header,
    #[serde(deserialize_with = "null_as_empty")]
    pub members: Vec<PdMember>,
    pub leader: Option<PdMember>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Header {
    pub cluster_id: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PdMember {
    /// Empty for a member that was added and never started.
    pub name: String,
    pub member_id: u64,
    #[serde(deserialize_with = "null_as_empty")]
    pub peer_urls: Vec<String>,
    #[serde(deserialize_with = "null_as_empty")]
    pub client_urls: Vec<String>,
    pub binary_version: String,
    /// Whether it answers. `None` until that is found out, and if it cannot be.
    #[serde(rename = "health")]
    pub alive: Option<bool>,
}

impl PdMember {
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        self.peer_urls.iter().chain(&self.client_urls).map(String::as_str)
    }

    /// The pod that it runs in, by its advertised address.
    pub fn host(&self) -> Option<PodHost<'_>> {
        self.urls().find_map(|url| PodHost::parse(url, Component::Pd))
    }
}

/// `GET /stores`
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Stores {
    #[serde(deserialize_with = "null_as_empty")]
    pub stores: Vec<Store>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Store {
    #[serde(rename = "store")]
    pub meta: StoreMeta,
    #[serde(rename = "status")]
    pub usage: StoreUsage,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct StoreMeta {
    pub id: u64,
    pub address: String,
    #[serde(deserialize_with = "null_as_empty")]
    pub labels: Vec<StoreLabel>,
    pub version: String,
    #[serde(rename = "state_name")]
    pub state: StoreState,
    /// Unix seconds.
    pub start_timestamp: i64,
    /// Unix nanoseconds.
    pub last_heartbeat: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct StoreLabel {
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct StoreUsage {
    /// Sizes as PD prints them; see [`bytes`].
    pub capacity: String,
    pub available: String,
    pub used_size: String,
    pub leader_count: u64,
    pub region_count: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum StoreState {
    Up,
    Disconnected,
    Down,
    Offline,
    Tombstone,
    #[default]
    #[serde(other)]
    Unknown,
}

impl StoreState {
    const NAMED: [Self; 5] = [Self::Up, Self::Disconnected, Self::Down, Self::Offline, Self::Tombstone];

    pub fn name(self) -> &'static str {
        match self {
            Self::Up => "Up",
            Self::Disconnected => "Disconnected",
            Self::Down => "Down",
            Self::Offline => "Offline",
            Self::Tombstone => "Tombstone",
            Self::Unknown => "Unknown",
        }
    }

    pub fn from_name(name: &str) -> Self {
        Self::NAMED.into_iter().find(|state| state.name() == name).unwrap_or_default()
    }
}

impl Store {
    /// When PD last heard from it.
    pub fn last_heartbeat(&self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::from_nanosecond(self.meta.last_heartbeat.into()).ok().filter(|_| self.meta.last_heartbeat > 0)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.meta.labels.iter().find(|label| label.key.eq_ignore_ascii_case(key)).map(|label| label.value.as_str())
    }

    /// TiKV or TiFlash. TiFlash's compute nodes hold no regions and are neither.
    pub fn component(&self) -> Option<Component> {
        match self.label("engine") {
            Some("tiflash") => Some(Component::Tiflash),
            Some("tiflash_compute") => None,
            _ => Some(Component::Tikv),
        }
    }
}

/// Reads a size as PD prints it: `97.87GiB`, `1.2 GiB`, `0B`.
pub fn bytes(text: &str) -> Option<f64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let step = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].iter().position(|known| *known == unit.trim())?;
    Some(number.parse::<f64>().ok()? * 1024_f64.powi(step as i32))
}

/// `GET /config`, in PD's JSON spellings. [`settings`] reads it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct PdConfig(pub serde_json::Map<String, serde_json::Value>);

impl PdConfig {
    /// The value at a dotted path.
    pub fn get(&self, path: &str) -> Option<&serde_json::Value> {
        let mut keys = path.split('.');
        let first = self.0.get(keys.next()?)?;
        keys.try_fold(first, |value, key| value.get(key))
    }

    pub fn max_replicas(&self) -> Option<u64> {
        self.get(settings::MAX_REPLICAS)?.as_u64()
    }

    pub fn location_labels(&self) -> Vec<&str> {
        let joined = self.get("replication.location-labels").and_then(serde_json::Value::as_str).unwrap_or_default();
        joined.split(',').filter(|label| !label.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_advertised_addresses() {
        let host = PodHost::parse("https://a-b-pd-2.a-b-pd-peer.db.svc.cluster.local:2380", Component::Pd);
        let expected =
            PodHost { pod: "a-b-pd-2", cluster: "a-b", ordinal: 2, namespace: "db", domain: "cluster.local" };
        assert_eq!(host, Some(expected));
        for other in ["10.0.0.1:2380", "a-pd-2.b-pd-peer.db.svc", "a-pd-2.a-pd-peer.db.example.com"] {
            assert_eq!(PodHost::parse(other, Component::Pd), None, "{other}");
        }
    }

    #[test]
    fn ids_keep_all_64_bits() {
        let json = r#"{"header":{"cluster_id":7451234567890123457},"members":[{"member_id":13195394291058371181}]}"#;
        let members: MemberList = serde_json::from_str(json).unwrap();
        assert_eq!(members.header.cluster_id, 7_451_234_567_890_123_457);
        assert_eq!(members.members[0].member_id, 13_195_394_291_058_371_181);
    }

    #[test]
    fn reads_sizes() {
        assert_eq!((bytes("1.5KiB"), bytes("2 MiB"), bytes("")), (Some(1536.0), Some(2_097_152.0), None));
    }
}
