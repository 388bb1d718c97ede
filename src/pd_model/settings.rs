//! The settings that PD keeps in etcd, where they win over its config file, and how to change them there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use semver::Version;
use serde::Deserialize;
use serde_json::{Value, json};
use toml::Table;

use super::PdConfig;
use super::setting_value::{LabelProperty, SettingType, SettingValue};
use crate::cluster::config::get_any_case;
use crate::values::text::{operands, shell_word};
use crate::values::version;

pub const MAX_REPLICAS: &str = "replication.max-replicas";
pub const DEFAULT_MAX_REPLICAS: u64 = 3;
pub const CONTROLLER_PATH: &str = "/resource-manager/api/v1/config/controller";

/// `schedule.disable-X` is an old spelling of `schedule.enable-X`, inverted, for these X.
const INVERTED_ALIASES: [&str; 5] = [
    "location-replacement",
    "make-up-replica",
    "remove-down-replica",
    "remove-extra-replica",
    "replace-offline-replica",
];

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Setting {
    /// The dotted path in the config file.
    pub key: String,
    pub kind: SettingType,
    default: Value,
    /// The default in releases before this one.
    default_before: Option<(Version, Value)>,
    /// The releases that persist it: from the first, up to but not including the second.
    pub versions: Vec<(Version, Option<Version>)>,
    #[serde(default)]
    zero_is_default: bool,
    #[serde(default)]
    omitted_when_zero: bool,
}

static SETTINGS: LazyLock<Vec<Setting>> =
    LazyLock::new(|| serde_json::from_str(include_str!("settings.json")).expect("the table is valid"));

pub fn all() -> &'static [Setting] {
    &SETTINGS
}

pub fn find(key: &str) -> Option<&'static Setting> {
    all().iter().find(|setting| setting.key.eq_ignore_ascii_case(key))
}

pub fn is_persisted_section(section: &str) -> bool {
    all().iter().any(|setting| setting.section().eq_ignore_ascii_case(section))
}

/// A persisted setting with the value that a config file gives it.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub setting: &'static Setting,
    pub value: SettingValue,
}

/// The settings in `file` that PD `version` persists, by key, leaving out values that PD cannot read.
/// An unknown version counts as the newest.
pub fn in_file(file: &Table, version: Option<&Version>) -> BTreeMap<&'static str, Wanted> {
    let wanted = all()
        .iter()
        .filter(|setting| setting.persisted_by(version))
        .filter_map(|setting| Some((setting.key.as_str(), Wanted { setting, value: setting.in_file(file, version)? })));
    wanted.collect()
}

/// The replica count that a config file asks for.
pub fn max_replicas(file: &Table) -> Option<u64> {
    let count = get_any_case(file, MAX_REPLICAS)?.as_integer()?;
    u64::try_from(count).ok().filter(|count| *count > 0)
}

/// A POST that changes a setting in a running PD.
#[derive(Clone, Debug, PartialEq)]
pub struct SettingRequest {
    /// From the root of PD's URL.
    pub path: &'static str,
    pub body: Value,
}

/// The body, as it may be shown.
impl std::fmt::Display for SettingRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut shown = self.body.clone();
        for value in shown.as_object_mut().into_iter().flat_map(|settings| settings.values_mut()) {
            if let Value::String(text) = value {
                *text = SettingValue::String(std::mem::take(text)).redacted().to_text();
            }
        }
        shown.fmt(f)
    }
}

/// How someone at a shell reaches PD.
pub struct Shell {
    /// Runs what follows it in one of PD's pods.
    pub exec: String,
    pub has_tls: bool,
}

/// pd-ctl and curl spell them alike.
const TLS_FLAGS: &str = "--cacert /var/lib/pd-tls/ca.crt --cert /var/lib/pd-tls/tls.crt --key /var/lib/pd-tls/tls.key";

impl Shell {
    pub fn pd_ctl(&self) -> String {
        let tls = if self.has_tls { format!(" {TLS_FLAGS} -u https://127.0.0.1:2379") } else { String::new() };
        format!("{} /pd-ctl{tls}", self.exec)
    }

    pub fn curl(&self, request: &SettingRequest) -> String {
        let url = if self.has_tls { format!("{TLS_FLAGS} https") } else { "http".into() };
        format!(
            "{} curl -d {} {url}://127.0.0.1:2379{}",
            self.exec,
            shell_word(&request.body.to_string()),
            request.path
        )
    }
}

impl Setting {
    fn section(&self) -> &str {
        self.key.split('.').next().unwrap_or_default()
    }

    fn leaf(&self) -> &str {
        self.key.rsplit('.').next().unwrap_or_default()
    }

    pub fn persisted_by(&self, version: Option<&Version>) -> bool {
        let release = version.map(version::release);
        self.versions.iter().any(|(from, before)| match &release {
            Some(release) => release >= from && before.as_ref().is_none_or(|before| release < before),
            None => before.is_none(),
        })
    }

    pub fn default(&self, version: Option<&Version>) -> Option<SettingValue> {
        let earlier = self.default_before.as_ref().filter(|(before, _)| version.is_some_and(|v| v < before));
        SettingValue::from_json(self.kind, earlier.map_or(&self.default, |(_, value)| value))
    }

    fn in_file(&self, file: &Table, version: Option<&Version>) -> Option<SettingValue> {
        let Some(written) = get_any_case(file, &self.key) else {
            let name = self.key.strip_prefix("schedule.enable-").filter(|name| INVERTED_ALIASES.contains(name))?;
            return Some(SettingValue::Bool(!get_any_case(file, &format!("schedule.disable-{name}"))?.as_bool()?));
        };
        let value = SettingValue::from_toml(self.kind, written)?;
        let means_default = self.zero_is_default && Some(&value) == SettingValue::zero(self.kind).as_ref();
        if means_default { self.default(version) } else { Some(value) }
    }

    /// The value that PD holds, if its reply shows it.
    pub fn live(&self, config: &PdConfig) -> Option<SettingValue> {
        let json = config.get(&self.key).or_else(|| match self.key.as_str() {
            "schedule.schedulers" => config.get("schedule.schedulers-v2"),
            "schedule.switch-witness-interval" => config.get("schedule.swtich-witness-interval"),
            _ => None,
        });
        match json {
            Some(json) => SettingValue::from_json(self.kind, json),
            None if self.omitted_when_zero && config.get(self.section()).is_some() => match self.kind {
                SettingType::Bool => SettingValue::zero(self.kind),
                // PD reloads a stored zero as the default.
                _ => self.default(None),
            },
            None => None,
        }
    }

    /// Whether a PD that holds `held` already does what `wanted` asks for.
    pub fn is_met(&self, wanted: &SettingValue, held: &SettingValue, live: Option<&PdConfig>) -> bool {
        match (self.leaf(), wanted, held) {
            _ if wanted == held => true,
            // PD replaces "auto" with the member that it picked.
            ("dashboard-address", SettingValue::String(wanted), SettingValue::String(held)) => {
                wanted == "auto" && held != "none"
            }
            ("replication-mode", SettingValue::String(wanted), SettingValue::String(held)) => {
                wanted.replace('_', "-").eq_ignore_ascii_case(&held.replace('_', "-"))
            }
            // PD shows 0 as the number that it derives from the merge size.
            ("max-merge-region-keys", SettingValue::Int(0), SettingValue::Int(held)) => {
                let size = live.and_then(|config| config.get("schedule.max-merge-region-size")?.as_u64());
                size.and_then(|size| size.checked_mul(10_000)) == Some(*held)
            }
            // PD adds its default schedulers to whatever the file lists.
            (_, SettingValue::Schedulers(wanted), SettingValue::Schedulers(held)) => {
                wanted.iter().all(|(name, enabled)| held.get(name).copied().unwrap_or(false) == *enabled)
            }
            _ => false,
        }
    }

    /// Whether [`Setting::requests`] can change it.
    pub fn can_sync(&self) -> bool {
        self.kind != SettingType::Schedulers && !matches!(self.leaf(), "trace-region-flow" | "store-balance-rate")
    }

    /// The calls that take a running PD from `held` to `wanted`.
    pub fn requests(&self, wanted: &SettingValue, held: Option<&SettingValue>) -> Vec<SettingRequest> {
        let (leaf, in_keyspace) = (self.leaf(), self.section() == "keyspace");
        let value = match wanted {
            SettingValue::Schedulers(_) => return Vec::new(),
            SettingValue::LabelProperty(wanted) => {
                let requests = label_changes(wanted, held).into_iter().map(|(action, label)| SettingRequest {
                    path: "/pd/api/v1/config/label-property",
                    body: json!({
                        "action": action, "type": label.property, "label-key": label.key, "label-value": label.value,
                    }),
                });
                return requests.collect();
            }
            SettingValue::Int(number) => json!(number),
            SettingValue::Float(number) => json!(number),
            SettingValue::Bool(flag) if in_keyspace => json!(flag),
            SettingValue::List(items) if in_keyspace => json!(items),
            _ => json!(wanted.to_text()),
        };
        let (path, body) = match self.section() {
            "replication" => ("/pd/api/v1/config/replicate", json!({leaf: value})),
            // PD 6.5 knows it only by this misspelling, and every release ignores a key that it does not know.
            "schedule" if leaf == "switch-witness-interval" => {
                ("/pd/api/v1/config/schedule", json!({leaf: value, "swtich-witness-interval": value}))
            }
            "schedule" => ("/pd/api/v1/config/schedule", json!({leaf: value})),
            "controller" => (CONTROLLER_PATH, json!({leaf: value})),
            "replication-mode" if leaf == "replication-mode" => {
                ("/pd/api/v1/config/replication-mode", json!({leaf: value}))
            }
            "replication-mode" => ("/pd/api/v1/config/replication-mode", json!({"dr-auto-sync": {leaf: value}})),
            _ => ("/pd/api/v1/config", json!({&self.key: value})),
        };
        vec![SettingRequest { path, body }]
    }

    /// The shell commands that do the same by hand.
    pub fn commands(&self, shell: &Shell, wanted: &SettingValue, held: Option<&SettingValue>) -> Vec<String> {
        let (leaf, text) = (self.leaf(), wanted.to_text());
        let value = operands([text.as_str()]);
        let arguments = match (self.section(), wanted) {
            ("keyspace", SettingValue::Bool(_) | SettingValue::List(_)) => {
                // pd-ctl can send neither a bare boolean nor an array.
                return self.requests(wanted, held).iter().map(|request| shell.curl(request)).collect();
            }
            (_, SettingValue::LabelProperty(wanted)) => {
                let changes = label_changes(wanted, held).into_iter().map(|(action, label)| {
                    let words = [&label.property, &label.key, &label.value].map(String::as_str);
                    format!("config {action} label-property {}", operands(words))
                });
                changes.collect()
            }
            (_, SettingValue::Schedulers(wanted)) => scheduler_changes(wanted, held),
            ("controller", _) => vec![format!("resource-manager config controller set {leaf} {value}")],
            ("replication-mode", _) if leaf != "replication-mode" => {
                vec![format!("config set replication-mode dr-auto-sync {leaf} {value}")]
            }
            _ if leaf == "store-balance-rate" => vec![format!("store limit all {value}")],
            _ => vec![format!("config set {leaf} {value}")],
        };
        arguments.into_iter().map(|arguments| format!("{} {arguments}", shell.pd_ctl())).collect()
    }
}

fn label_changes(wanted: &BTreeSet<LabelProperty>, held: Option<&SettingValue>) -> Vec<(&'static str, LabelProperty)> {
    let none = BTreeSet::new();
    let held = if let Some(SettingValue::LabelProperty(held)) = held { held } else { &none };
    let added = wanted.difference(held).map(|label| ("set", label.clone()));
    added.chain(held.difference(wanted).map(|label| ("delete", label.clone()))).collect()
}

fn scheduler_changes(wanted: &BTreeMap<String, bool>, held: Option<&SettingValue>) -> Vec<String> {
    let runs = |name: &str| matches!(held, Some(SettingValue::Schedulers(held)) if held.get(name) == Some(&true));
    let changes = wanted.iter().filter(|(name, enabled)| runs(name) != **enabled).map(|(name, enabled)| {
        let full_name = format!("{}-scheduler", if name == "hot-region" { "balance-hot-region" } else { name });
        format!("scheduler {} {}", if *enabled { "add" } else { "remove" }, operands([full_name.as_str()]))
    });
    changes.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanted(file: &str, tag: &str) -> Vec<(&'static str, String)> {
        let settings = in_file(&file.parse().unwrap(), version::parse(tag).as_ref());
        settings.into_iter().map(|(key, wanted)| (key, wanted.value.to_text())).collect()
    }

    fn commands(key: &str, value: &str) -> Vec<String> {
        let setting = find(key).unwrap();
        setting.commands(
            &Shell { exec: "EXEC".into(), has_tls: false },
            &SettingValue::from_text(setting.kind, value).unwrap(),
            None,
        )
    }

    #[test]
    fn a_map_form_config_knows_every_float() {
        let floats = all().iter().filter(|setting| setting.kind == SettingType::Float);
        let floats: Vec<_> = floats.map(|setting| setting.key.as_str()).collect();
        assert_eq!(floats.join(" "), crate::cluster::config::PD_FLOATS);
    }

    #[test]
    fn every_default_has_its_settings_type() {
        for setting in all().iter().filter(|setting| !setting.default.is_null()) {
            assert!(setting.default(None).is_some(), "{}", setting.key);
        }
    }

    #[test]
    fn reads_the_file_as_pd_does() {
        let file = "[Replication]\nmax-replicas = 0\n[schedule]\ndisable-make-up-replica = true\n[log]\nlevel = 'warn'";
        let expected = [(MAX_REPLICAS, "3".to_owned()), ("schedule.enable-make-up-replica", "false".to_owned())];
        assert_eq!(wanted(file, "v8.5.2"), expected);
    }

    #[test]
    fn what_is_persisted_depends_on_the_patch_release() {
        let file = "[controller]\nltb-max-wait-duration = '20s'";
        let persists = ["v7.1.2", "v7.1.3", "v7.3.0", "v7.4.0", "nightly"].map(|tag| !wanted(file, tag).is_empty());
        assert_eq!(persists, [false, true, false, true, true]);
    }

    #[test]
    fn commands_avoid_pd_ctls_traps() {
        assert_eq!(
            commands("replication.location-labels", "zone,host"),
            ["EXEC /pd-ctl config set location-labels zone,host"]
        );
        assert_eq!(commands("replication.isolation-level", ""), ["EXEC /pd-ctl config set isolation-level ''"]);
        assert_eq!(
            commands("replication-mode.dr-auto-sync.label-key", "zone"),
            ["EXEC /pd-ctl config set replication-mode dr-auto-sync label-key zone"]
        );
        assert_eq!(
            commands("keyspace.wait-region-split", "false"),
            [r#"EXEC curl -d '{"keyspace.wait-region-split":false}' http://127.0.0.1:2379/pd/api/v1/config"#]
        );
    }
}
