//! PD's settings: reading the file, and the spellings of the JSON API.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::{Map, Value, json};
use toml::Value as Toml;
use toml_parser::parser::{Event, EventKind, parse_document};

use super::duration;

/// The one boolean that the API does not spell as a string.
const BARE_BOOLEAN: &str = "keyspace.wait-region-split";
/// The one list that the API does not join with commas.
const BARE_LIST: &str = "keyspace.pre-alloc";

static DEFAULTS: LazyLock<BTreeMap<String, Toml>> = LazyLock::new(|| {
    let mut defaults = BTreeMap::new();
    flatten("", include_str!("defaults.toml").parse().expect("defaults.toml is TOML"), &mut defaults);
    defaults
});

/// A member's file, or the settings that a cluster keeps in etcd. Keys are dotted, as in `replication.max-replicas`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// The persisted settings that were given, in the API's spelling.
    persisted: BTreeMap<String, Value>,
    /// The rest of the file, which every start reads afresh.
    local: BTreeMap<String, Value>,
}

impl Config {
    /// Reads a config file as strictly as PD does: TOML 0.4, exact types and valid values.
    pub fn parse(text: &str) -> Result<Self, String> {
        let table = text.parse::<toml::Table>().map_err(|error| error.to_string())?;
        if has_dotted_key(text) {
            return Err("bare keys cannot contain '.'".into());
        }
        let mut entries = BTreeMap::new();
        flatten("", table, &mut entries);
        let mut config = Self::default();
        for (key, value) in entries {
            if let Toml::Array(items) = &value
                && items.windows(2).any(|pair| !pair[0].same_type(&pair[1]))
            {
                return Err(format!("{key}: arrays must be homogeneous"));
            }
            match DEFAULTS.get(&key.to_lowercase()) {
                Some(default) if !default.same_type(&value) => {
                    return Err(format!(
                        "toml: cannot load {key} of type {} into {}",
                        value.type_str(),
                        default.type_str()
                    ));
                }
                Some(default) => {
                    let key = key.to_lowercase();
                    let value = decode(&key, default, &spell(&key, &value))?;
                    if !means_default(&key, &value) {
                        config.persisted.insert(key, value);
                    }
                }
                None if key == "cluster-version" || key.starts_with("schedule.store-limit.") => {
                    return Err(format!("toml: type mismatch for {key}"));
                }
                None if key == "pd-server.trace-region-flow" => {
                    return Err("config item flow-round-by-digit and trace-region-flow(deprecated) are conflict".into());
                }
                None => drop(config.local.insert(key, json!(value))),
            }
        }
        config.migrate_deprecated()?;
        config.validate()?;
        Ok(config)
    }

    /// Turns each `disable-X` into its `enable-X`.
    fn migrate_deprecated(&mut self) -> Result<(), String> {
        let old: Vec<_> = self.persisted.extract_if(.., |key, _| key.starts_with("schedule.disable-")).collect();
        for (key, disabled) in old {
            let new = key.replace("disable-", "enable-");
            if self.persisted.get(&new) == Some(&disabled) {
                return Err(format!("config item {} and {}(deprecated) are conflict", leaf(&new), leaf(&key)));
            }
            if DEFAULTS.contains_key(&new) && disabled == "true" {
                self.persisted.insert(new, json!("false"));
            }
        }
        Ok(())
    }

    /// A value in the API's spelling; null for an unknown key.
    pub fn get(&self, key: &str) -> Value {
        let given = self.persisted.get(key).or_else(|| self.local.get(key)).cloned();
        given.or_else(|| DEFAULTS.get(key).map(|default| spell(key, default))).unwrap_or_default()
    }

    pub(super) fn text(&self, key: &str) -> String {
        self.get(key).as_str().unwrap_or_default().to_owned()
    }

    pub(super) fn number(&self, key: &str) -> f64 {
        self.get(key).as_f64().unwrap_or_default()
    }

    pub(super) fn max_replicas(&self) -> usize {
        self.number("replication.max-replicas") as usize
    }

    pub(super) fn location_labels(&self) -> Vec<String> {
        self.text("replication.location-labels").split_terminator(',').map(String::from).collect()
    }

    pub(super) fn placement_rules(&self) -> bool {
        self.get("replication.enable-placement-rules") == "true"
    }

    /// Sets a persisted key from its API spelling, checking only its type.
    pub(super) fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let default = DEFAULTS.get(key).ok_or_else(|| format!("config item {} not found", leaf(key)))?;
        let value = decode(key, default, value)?;
        if key.starts_with("schedule.disable-") && value == "true" {
            return Err(format!("{} has already been deprecated", leaf(key)));
        }
        self.persisted.insert(key.into(), value);
        Ok(())
    }

    pub(super) fn set_local(&mut self, key: &str, value: Value) {
        self.local.insert(key.into(), value);
    }

    pub(super) fn is_persisted(key: &str) -> bool {
        DEFAULTS.contains_key(key)
    }

    /// The full key of a bare leaf name, among the keys that `wanted` accepts.
    pub(super) fn full_key(name: &str, wanted: impl Fn(&str) -> bool) -> Option<&'static str> {
        DEFAULTS.keys().map(String::as_str).find(|key| leaf(key) == name && wanted(key))
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        for name in ["low-space-ratio", "high-space-ratio"] {
            if !(0.0..=1.0).contains(&self.number(&format!("schedule.{name}"))) {
                return Err(format!("{name} should between 0 and 1"));
            }
        }
        if self.number("schedule.low-space-ratio") <= self.number("schedule.high-space-ratio") {
            return Err("low-space-ratio should be larger than high-space-ratio".into());
        }
        if self.number("schedule.tolerant-size-ratio") < 0.0 {
            return Err("tolerant-size-ratio should be non-negative".into());
        }
        let choices: [(_, &[_]); 2] =
            [("schedule.leader-schedule-policy", &["count", "size"]), ("pd-server.key-type", &["table", "raw", "txn"])];
        for (key, allowed) in choices {
            if !allowed.contains(&self.text(key).as_str()) {
                return Err(format!("{} {} is invalid", leaf(key), self.text(key)));
            }
        }
        let (labels, level) = (self.location_labels(), self.text("replication.isolation-level"));
        labels.iter().try_for_each(|label| super::stores::check_label(label, ""))?;
        if !level.is_empty() && !labels.contains(&level) {
            return Err("isolation-level must be one of location-labels or empty".into());
        }
        Ok(())
    }

    /// The document that a member with the file `own` shows for these persisted settings.
    pub(super) fn document(&self, own: &Config) -> Value {
        let mut document = json!({"log": {"level": "info"}, "lease": 5, "label-property": {}});
        let persisted_section =
            |key: &str| DEFAULTS.keys().any(|known| known.split('.').next() == key.split('.').next());
        for (key, value) in own.local.iter().filter(|(key, _)| !persisted_section(key)) {
            insert_nested(&mut document, key, value.clone());
        }
        for key in DEFAULTS.keys() {
            let mut value = self.get(key);
            if key == "schedule.max-merge-region-keys" && value == 0 {
                value = json!((self.number("schedule.max-merge-region-size") * 10_000.0) as u64);
            }
            let omitted_when_false = key.starts_with("schedule.disable-") || key == "schedule.halt-scheduling";
            if !(omitted_when_false && value == "false") {
                insert_nested(&mut document, key, value);
            }
        }
        document
    }
}

fn leaf(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

fn flatten(prefix: &str, table: toml::Table, into: &mut BTreeMap<String, Toml>) {
    for (name, value) in table {
        match value {
            Toml::Table(inner) => flatten(&format!("{prefix}{name}."), inner, into),
            value => drop(into.insert(format!("{prefix}{name}"), value)),
        }
    }
}

fn insert_nested(document: &mut Value, key: &str, value: Value) {
    let slot = key.split('.').fold(document, |node, name| {
        if !node.is_object() {
            *node = Value::Object(Map::new());
        }
        &mut node[name]
    });
    *slot = value;
}

/// Dots are TOML 0.4 only inside table headers.
fn has_dotted_key(text: &str) -> bool {
    let tokens = toml_parser::Source::new(text).lex().into_vec();
    let mut events = Vec::<Event>::new();
    parse_document(&tokens, &mut events, &mut ());
    let mut in_header = false;
    events.iter().any(|event| {
        match event.kind() {
            EventKind::StdTableOpen | EventKind::ArrayTableOpen => in_header = true,
            EventKind::StdTableClose | EventKind::ArrayTableClose => in_header = false,
            _ => {}
        }
        event.kind() == EventKind::KeySep && !in_header
    })
}

fn means_default(key: &str, value: &Value) -> bool {
    let zero_is_unset = ["max-replicas", "low-space-ratio", "high-space-ratio"].contains(&leaf(key));
    (zero_is_unset && *value == 0)
        || (*value == "0s" && (key.starts_with("schedule.") || leaf(key) == "max-gap-reset-ts"))
}

/// Go prints whole floats without a fraction.
fn float(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 1e15 { json!(number as i64) } else { json!(number) }
}

/// A file's value as the API spells it.
fn spell(key: &str, value: &Toml) -> Value {
    match value {
        Toml::Boolean(flag) if key != BARE_BOOLEAN => json!(flag.to_string()),
        Toml::Float(number) => float(*number),
        Toml::Array(items) if key == BARE_LIST && items.is_empty() => Value::Null,
        Toml::Array(items) if key != BARE_LIST && items.iter().all(Toml::is_str) => {
            json!(items.iter().filter_map(Toml::as_str).collect::<Vec<_>>().join(","))
        }
        other => json!(other),
    }
}

/// Checks a value in the API's spelling against the type of `default`, and makes it canonical.
fn decode(key: &str, default: &Toml, value: &Value) -> Result<Value, String> {
    let keep_if = |fits: bool| fits.then(|| value.clone());
    let decoded = match default {
        Toml::Integer(_) => {
            value.as_f64().filter(|n| n.fract() == 0.0 && *n >= 0.0).map(|n| json!(value.as_u64().unwrap_or(n as u64)))
        }
        Toml::Float(_) => value.as_f64().map(float),
        Toml::Boolean(_) if key == BARE_BOOLEAN => keep_if(value.is_boolean()),
        Toml::Boolean(_) => keep_if(*value == "true" || *value == "false"),
        Toml::Array(_) if key == BARE_LIST => keep_if(value.is_array() || value.is_null()),
        Toml::String(text) if duration::canonical(text).is_some() => match value.as_str() {
            Some(text) => Some(json!(duration::canonical(text).ok_or(format!("time: invalid duration {text:?}"))?)),
            None => None,
        },
        _ => keep_if(value.is_string()),
    };
    decoded.ok_or_else(|| format!("json: cannot unmarshal {value} into Go struct field {key}"))
}
