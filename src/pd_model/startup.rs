//! Config values on which PD does not start, or starts as a cluster of its own.
//!
//! PD validates its whole file on every start, the sections that it then ignores included.

use std::path::Path;

use semver::Version;
use toml::{Table, Value};

use super::setting_value::SettingValue;
use super::settings;
use super::settings::INVERTED_ALIASES;
use crate::cluster::config::map_keys::KeyType;
use crate::cluster::config::{get_any_case, map_keys};
use crate::values::{duration, version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FatalValue {
    pub key: String,
    /// Completes a sentence that starts with the key.
    pub why: String,
}

const SPLITS_THE_CLUSTER: &str = "can split the cluster at the next restart";
const DURATIONS: [&str; 4] = ["election-interval", "metric.interval", "tick-interval", "tso-save-interval"];
/// Keys of the map form that PD no longer has, or reads in more than one type.
const UNCHECKED: [&str; 6] = [
    "log.file.log-rotate",
    "namespace",
    "namespace-classifier",
    "quota-backend-bytes",
    "tikv-interval",
    "force-new-cluster",
];

pub fn problems(file: &Table, version: Option<&Version>) -> Vec<FatalValue> {
    let mut found = FatalValues { file, version, list: Vec::new() };
    found.wrong_types();
    found.forbidden_keys();
    found.bad_values();
    found.list
}

/// PD refuses to write its log inside its data directory.
pub fn logs_among_data(file: &Table, data_sub_dir: &str) -> Option<FatalValue> {
    let key = "log.file.filename";
    let folder = Path::new(get_any_case(file, key)?.as_str()?).parent()?;
    let why = "stops PD from starting unless it is outside the data directory".to_owned();
    folder.starts_with(Path::new("/var/lib/pd").join(data_sub_dir)).then(|| FatalValue { key: key.into(), why })
}

struct FatalValues<'a> {
    file: &'a Table,
    version: Option<&'a Version>,
    list: Vec<FatalValue>,
}

impl<'a> FatalValues<'a> {
    fn get(&self, key: &str) -> Option<&'a Value> {
        get_any_case(self.file, key)
    }

    fn add(&mut self, key: &str, why: impl Into<String>) {
        if self.list.iter().all(|problem| problem.key != key) {
            self.list.push(FatalValue { key: key.to_owned(), why: why.into() });
        }
    }

    fn stops_pd(&mut self, key: &str, unless: impl std::fmt::Display) {
        self.add(key, format!("stops PD from starting unless it is {unless}"));
    }

    fn wrong_types(&mut self) {
        let version = self.version;
        for setting in settings::all().iter().filter(|setting| setting.persisted_by(version)) {
            self.sections_are_tables(&setting.key);
            if self.get(&setting.key).is_some_and(|value| SettingValue::from_toml(setting.kind, value).is_none()) {
                self.stops_pd(&setting.key, setting.kind);
            }
        }
        let plain_keys = map_keys::of("pd").into_iter().flat_map(|keys| keys.iter());
        for (key, expected) in plain_keys.filter(|(key, _)| !UNCHECKED.contains(key) && !key.starts_with("schedule.")) {
            self.sections_are_tables(key);
            if self.get(key).is_some_and(|value| !has_type(value, expected)) {
                self.stops_pd(key, expected);
            }
        }
        for key in DURATIONS {
            if self.get(key).is_some_and(|value| value.as_str().and_then(duration::parse).is_none()) {
                self.stops_pd(key, "a duration such as \"3s\"");
            }
        }
    }

    fn sections_are_tables(&mut self, key: &str) {
        for (end, _) in key.match_indices('.') {
            if self.get(&key[..end]).is_some_and(|section| !section.is_table()) {
                self.stops_pd(&key[..end], "a [section]");
            }
        }
    }

    fn forbidden_keys(&mut self) {
        for key in ["join", "initial-cluster", "ForceNewCluster", "force-new-cluster"] {
            if self.get(key).is_some_and(|value| value.as_bool() != Some(false) && value.as_str() != Some("")) {
                self.add(key, SPLITS_THE_CLUSTER);
            }
        }
        if self.get("cluster-version").is_some() {
            self.list.retain(|problem| problem.key != "cluster-version");
            self.add("cluster-version", "stops PD from starting; PD maintains it itself");
        }
        if self.get("schedule.store-limit").is_some_and(|limits| limits.as_table().is_none_or(|t| !t.is_empty())) {
            self.add("schedule.store-limit", "stops PD from starting; set limits with `pd-ctl store limit`");
        }
        if self.get("pd-server.trace-region-flow").is_some() && refuses_trace_region_flow(self.version) {
            self.add("pd-server.trace-region-flow", "stops this PD version from starting; use flow-round-by-digit");
        }
        for name in INVERTED_ALIASES {
            let (enable, disable) = (format!("schedule.enable-{name}"), format!("schedule.disable-{name}"));
            match self.get(&disable) {
                Some(value) if !value.is_bool() => self.stops_pd(&disable, KeyType::Bool),
                Some(value) if self.get(&enable) == Some(value) => {
                    self.stops_pd(&disable, format!("the opposite of {enable}"))
                }
                _ => {}
            }
        }
    }

    fn bad_values(&mut self) {
        let (low_key, high_key) = ("schedule.low-space-ratio", "schedule.high-space-ratio");
        let ratio = |key| self.get(key).and_then(Value::as_float).filter(|ratio| *ratio != 0.0);
        let (low, high) = (ratio(low_key), ratio(high_key));
        let old_default = self.version.is_some_and(|version| version.major < 4);
        for (key, ratio) in [(low_key, low), (high_key, high)] {
            if ratio.is_some_and(|ratio| !(0.0..=1.0).contains(&ratio)) {
                self.stops_pd(key, "between 0 and 1");
            }
        }
        match (low, high.unwrap_or(if old_default { 0.6 } else { 0.7 })) {
            (Some(low), high) if low <= high => self.stops_pd(low_key, format!("above high-space-ratio ({high})")),
            (None, high) if high >= 0.8 => self.stops_pd(high_key, "below low-space-ratio (0.8)"),
            _ => {}
        }
        if self.get("schedule.tolerant-size-ratio").and_then(Value::as_float).is_some_and(|ratio| ratio < 0.0) {
            self.stops_pd("schedule.tolerant-size-ratio", "0.0 or more");
        }
        if self
            .get("schedule.patrol-region-worker-count")
            .and_then(Value::as_integer)
            .is_some_and(|count| !(1..=8).contains(&count))
        {
            self.stops_pd("schedule.patrol-region-worker-count", "from 1 to 8");
        }
        let dashboard = self.get("pd-server.dashboard-address").and_then(Value::as_str);
        if dashboard.is_some_and(|address| !["auto", "none", ""].contains(&address) && !address.contains("://")) {
            self.stops_pd("pd-server.dashboard-address", "\"auto\", \"none\" or a URL with its scheme");
        }
        if self.get("quota-backend-bytes").is_some_and(|size| !size.is_integer() && !size.as_str().is_some_and(is_size))
        {
            self.stops_pd("quota-backend-bytes", "a size such as \"8GiB\"");
        }
        self.one_of("schedule.leader-schedule-policy", &["count", "size"], "\"count\" or \"size\"");
        self.one_of("pd-server.key-type", &["table", "raw", "txn"], "\"table\", \"raw\" or \"txn\"");

        let labels = self.get("replication.location-labels").and_then(Value::as_array).into_iter().flatten();
        let mut labels: Vec<&str> = labels.filter_map(Value::as_str).collect();
        if !labels.iter().all(|label| is_label_key(label)) {
            self.stops_pd("replication.location-labels", "made of keys that use only letters, digits and -_./");
        }
        labels.push("");
        self.one_of("replication.isolation-level", &labels, "empty or one of location-labels");
    }

    fn one_of(&mut self, key: &str, allowed: &[&str], described: &str) {
        let is_read = settings::find(key).is_some_and(|setting| setting.persisted_by(self.version));
        if is_read && self.get(key).and_then(Value::as_str).is_some_and(|value| !allowed.contains(&value)) {
            self.stops_pd(key, described);
        }
    }
}

fn has_type(value: &Value, expected: KeyType) -> bool {
    match expected {
        KeyType::Bool => value.is_bool(),
        KeyType::Int | KeyType::Uint => value.is_integer(),
        KeyType::Float => value.is_float(),
        KeyType::String => value.is_str(),
        KeyType::List => value.is_array(),
        KeyType::Map => value.is_table(),
    }
}

fn is_size(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let mut number = text.as_str();
    for optional in [&['b'][..], &['i'], &['k', 'm', 'g', 't', 'p'], &[' ']] {
        number = number.strip_suffix(optional).unwrap_or(number);
    }
    number.starts_with(|first: char| first.is_ascii_digit()) && number.parse::<f64>().is_ok()
}

fn is_label_key(label: &str) -> bool {
    let name = label.strip_prefix('$').unwrap_or(label);
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    name.starts_with(is_edge) && name.ends_with(is_edge) && name.chars().all(|c| is_edge(c) || "-_./".contains(c))
}

fn refuses_trace_region_flow(version: Option<&Version>) -> bool {
    version.map(version::release).is_none_or(|release| match (release.major, release.minor) {
        (6, 5) => release.patch >= 12,
        (7, 5) => release.patch >= 6,
        _ => release >= Version::new(8, 5, 1),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys_at_fault(file: &str, tag: &str) -> Vec<String> {
        problems(&file.parse().unwrap(), version::parse(tag).as_ref()).into_iter().map(|problem| problem.key).collect()
    }

    #[test]
    fn names_the_key_that_stops_pd() {
        let files = [
            ("[schedule]\nlow-space-ratio = 1", "schedule.low-space-ratio"),
            ("[schedule]\nlow-space-ratio = 0.6", "schedule.low-space-ratio"),
            ("[schedule]\nhigh-space-ratio = 0.9", "schedule.high-space-ratio"),
            ("[schedule]\nmax-store-down-time = '1d'", "schedule.max-store-down-time"),
            (
                "[schedule]\nenable-make-up-replica = true\ndisable-make-up-replica = true",
                "schedule.disable-make-up-replica",
            ),
            ("[schedule.store-limit.1]\nadd-peer = 15.0", "schedule.store-limit"),
            ("[replication]\nmax-replicas = '3'", "replication.max-replicas"),
            ("[replication]\nlocation-labels = 'zone,host'", "replication.location-labels"),
            ("[replication]\nenable-placement-rules = 'true'", "replication.enable-placement-rules"),
            ("[replication]\nisolation-level = 'zone'", "replication.isolation-level"),
            ("[pd-server]\ntrace-region-flow = true", "pd-server.trace-region-flow"),
            ("replication = 3", "replication"),
            ("lease = '3'", "lease"),
            ("cluster-version = '8.5.2'", "cluster-version"),
            ("join = 'http://other:2379'", "join"),
            ("forcenewcluster = true", "ForceNewCluster"),
        ];
        for (file, key) in files {
            assert_eq!(keys_at_fault(file, "v8.5.2"), [key], "{file}");
        }
    }

    #[test]
    fn passes_what_pd_starts_with() {
        let file = "quota-backend-bytes = 8589934592\nnew-key = 1\n[pd-server]\ntrace-region-flow = true\n\
                    [replication]\nlocation-labels = ['topology.kubernetes.io/zone']\n\
                    isolation-level = 'topology.kubernetes.io/zone'\n[schedule]\nlow-space-ratio = 0.0";
        assert_eq!(keys_at_fault(file, "v8.5.0"), [""; 0]);
    }
}
