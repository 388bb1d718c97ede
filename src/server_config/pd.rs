//! What stops PD, or makes it a cluster of its own, and fits no table. The source is `server/config/config.go`.
//!
//! PD validates its whole file on every start, the sections that it then ignores included.

use std::path::Path;

use toml::Value;

use super::kinds::ValueKind;
use super::settings::ServerFile;
use super::table::{Citation, KnownKey};
use crate::cluster::Resolved;
use crate::pd_model::setting_value::SettingType;
use crate::pd_model::settings;
use crate::values::duration;

/// The types of the settings that PD keeps in etcd, which have a table of their own.
pub fn persisted_keys() -> Vec<(&'static str, KnownKey)> {
    let mut keys = Vec::new();
    for setting in settings::all() {
        let (kind, list) = match setting.kind {
            SettingType::Bool => (ValueKind::Bool, false),
            SettingType::Int => (ValueKind::I64, false),
            SettingType::Float => (ValueKind::Float, false),
            SettingType::Duration => (ValueKind::GoDuration, false),
            SettingType::String => (ValueKind::String, false),
            SettingType::List => (ValueKind::String, true),
            SettingType::LabelProperty => (ValueKind::Any, false),
            SettingType::Schedulers => (ValueKind::Table, true),
        };
        for (since, before) in setting.versions.iter().cloned() {
            let cited = Citation { source: Some("server/config/config.go".into()), since: Some(since), before };
            keys.push((setting.key.as_str(), KnownKey { r#type: kind, list, cited, ..KnownKey::default() }));
        }
    }
    keys
}

pub fn judge(file: &mut ServerFile<'_>, pd: Resolved<'_>) {
    for key in ["join", "initial-cluster", "ForceNewCluster"] {
        if file.get(key).is_some_and(|value| value.as_bool() != Some(false) && value.as_str() != Some("")) {
            file.add(key, "can split the cluster at the next restart".into(), format!("remove {key}"));
        }
    }
    if file.get("schedule.store-limit").and_then(Value::as_table).is_some_and(|limits| !limits.is_empty()) {
        file.must_not_be("schedule.store-limit", "remove it, and set limits with `pd-ctl store limit`");
    }
    let is_labels = |labels: &Value| labels.as_array().is_some_and(|labels| labels.iter().all(Value::is_table));
    if file.get("label-property").and_then(Value::as_table).is_some_and(|all| !all.values().all(is_labels)) {
        file.must_be("label-property", SettingType::LabelProperty);
    }
    let is_url =
        |text: &str| text.split_once("://").is_some_and(|(scheme, host)| !scheme.is_empty() && !host.is_empty());
    if file
        .text("pd-server.dashboard-address")
        .is_some_and(|address| !["auto", "none"].contains(&address) && !is_url(address))
    {
        file.must_be("pd-server.dashboard-address", "\"auto\", \"none\" or a URL with its scheme");
    }
    let is_retention = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit()) || duration::parse(text).is_some();
    if file.text("auto-compaction-retention").is_some_and(|text| !is_retention(text)) {
        file.must_be("auto-compaction-retention", "a whole number in quotes, or a duration such as \"1h\"");
    }
    let names = file.get("security.cert-allowed-cn").and_then(Value::as_array).map_or(0, Vec::len);
    if names > 1 && !file.is_at_least(8, 4) {
        file.must_be("security.cert-allowed-cn", "a single name, before PD 8.4");
    }
    locations(file);
    logs(file, pd);
}

fn locations(file: &mut ServerFile<'_>) {
    let labels = file.get("replication.location-labels").and_then(Value::as_array).into_iter().flatten();
    let labels: Vec<_> = labels.filter_map(Value::as_str).collect();
    if !labels.iter().all(|label| is_label_key(label)) {
        file.must_be("replication.location-labels", "made of keys that use only letters, digits and -_./");
    }
    let level = file.text("replication.isolation-level").filter(|_| file.is_at_least(5, 0));
    if level.is_some_and(|level| !level.is_empty() && !labels.contains(&level)) {
        file.must_be("replication.isolation-level", "empty or one of location-labels");
    }
}

/// Each of the two has an older key, which counts while the newer one is empty.
fn logs(file: &mut ServerFile<'_>, pd: Resolved<'_>) {
    let in_use = |keys: [&'static str; 2]| {
        keys.into_iter().find_map(|key| Some((key, file.text(key).filter(|it| !it.is_empty())?)))
    };
    let (name, level) = (in_use(["log.file.filename", "log-file"]), in_use(["log.level", "log-level"]));
    let data = Path::new("/var/lib/pd").join(&pd.own.data_sub_dir);
    if let Some((key, _)) =
        name.filter(|(_, name)| Path::new(name).parent().is_some_and(|folder| folder.starts_with(&data)))
    {
        file.must_be(key, "outside the data directory");
    }
    let levels = file.table.key("log.level", &file.release).map_or(&[][..], |key| &key.words);
    if let Some((key, _)) = level.filter(|(_, level)| !levels.contains(&level.to_ascii_lowercase().into())) {
        file.must_be(key, "a level such as \"info\" or \"warn\"");
    }
}

/// For the labels of stores, in PD and in TiKV.
pub fn is_label_key(label: &str) -> bool {
    let name = label.strip_prefix('$').unwrap_or(label);
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    name.starts_with(is_edge) && name.ends_with(is_edge) && name.chars().all(|c| is_edge(c) || "-_./".contains(c))
}
