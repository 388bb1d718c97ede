//! A component's `config`: TOML text or a map, read into one form so that it can be compared by meaning.

pub mod map_keys;
pub mod toml04;

use serde_json::Value;
use toml::Table;

use self::map_keys::{KeyType, MapKeys};
pub use self::toml04::Position;
use super::{Component, Reconciler, Resolved};

/// The floats among the settings that PD keeps in etcd. A test holds this against the table of those.
pub const PD_FLOATS: &str = "controller.request-unit.read-base-cost controller.request-unit.read-cost-per-byte \
    controller.request-unit.read-cpu-ms-cost controller.request-unit.read-per-batch-base-cost \
    controller.request-unit.write-base-cost controller.request-unit.write-cost-per-byte \
    controller.request-unit.write-per-batch-base-cost pd-server.gc-tuner-threshold pd-server.server-memory-limit \
    pd-server.server-memory-limit-gc-trigger schedule.high-space-ratio schedule.low-space-ratio \
    schedule.slow-store-evicting-affected-store-ratio-threshold schedule.store-balance-rate \
    schedule.tolerant-size-ratio";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ConfigError {
    #[error("is {0}, not TOML text or a map")]
    WrongShape(&'static str),
    #[error("is not TOML 0.4 at {position}: {why}")]
    Syntax { position: Position, why: String },
    #[error("has more than {why}, at {position}")]
    TooCostly { position: Position, why: String },
}

/// One config file of a component. TiFlash has two.
#[derive(Clone, Copy, Debug)]
pub struct Config<'a> {
    pub owner: Resolved<'a>,
    /// The field below the component's block: `config`, `config.config` or `config.proxy`.
    pub key: &'static str,
    pub value: Option<&'a Value>,
}

impl<'a> Resolved<'a> {
    /// The server's own config file.
    pub fn config(self) -> Config<'a> {
        if self.component == Component::Tiflash {
            return self.tiflash_config("config.config", "config");
        }
        Config { owner: self, key: "config", value: self.own.config.as_ref() }
    }

    /// Every config file, present or not, in a fixed order.
    pub fn configs(self) -> impl Iterator<Item = Config<'a>> {
        let proxy = (self.component == Component::Tiflash).then(|| self.tiflash_config("config.proxy", "proxy"));
        [self.config()].into_iter().chain(proxy)
    }

    fn tiflash_config(self, key: &'static str, part: &str) -> Config<'a> {
        let value = self.own.config.as_ref().and_then(|both| both.get(part)).filter(|value| !value.is_null());
        Config { owner: self, key, value }
    }
}

impl Config<'_> {
    pub fn field(&self) -> String {
        self.owner.field(self.key)
    }

    /// The keys that tidb-operator knows when this file is given as a map.
    pub fn map_keys(&self) -> Option<&'static MapKeys> {
        map_keys::of(if self.key == "config.proxy" { "tiflash-proxy" } else { self.owner.component.key() })
    }

    /// The settings. An absent config is an empty one.
    pub fn table(&self) -> Result<Table, ConfigError> {
        match self.value {
            None => Ok(Table::new()),
            Some(Value::String(text)) => toml04::parse(text),
            Some(Value::Object(map)) => Ok(self.table_from(map, "")),
            Some(other) => Err(ConfigError::WrongShape(shape_of(other))),
        }
    }

    /// The settings that reach the server. tidb-operator drops the keys of a map that it does not know, and gives TiDB
    /// a default of its own.
    pub fn effective(&self, reconciler: Reconciler) -> Result<Table, ConfigError> {
        if reconciler == Reconciler::TidbGuard {
            return self.table();
        }
        let mut table = match (self.value, self.map_keys()) {
            (Some(Value::Object(map)), Some(keys)) => self.table_from(&keys.read(map).kept, ""),
            _ => self.table()?,
        };
        if self.owner.component == Component::Tidb
            && let Some(file) = section(&mut table, "log").and_then(|log| section(log, "file"))
        {
            file.entry("max-backups").or_insert(3.into());
        }
        Ok(table)
    }

    /// The same, in a form that is equal for any two spellings.
    pub fn meaning(&self, reconciler: Reconciler) -> Option<Table> {
        self.effective(reconciler).ok().map(|table| settings_only(&table))
    }

    /// Where `key` stands, if the config is text.
    pub fn position_of(&self, key: &str) -> Option<Position> {
        toml04::position_of(self.value?.as_str()?, key)
    }

    fn table_from(&self, map: &serde_json::Map<String, Value>, prefix: &str) -> Table {
        let entries = map.iter().filter_map(|(key, value)| {
            // PD has two keys whose names differ between the forms.
            let key = match (self.owner.component == Component::Pd, prefix, key.as_str()) {
                (true, "schedule.", "schedulers-v2") => "schedulers",
                (true, "", "auto-compaction-retention-v2") => "auto-compaction-retention",
                (.., key) => key,
            };
            Some((key.to_owned(), self.value_from(value, &format!("{prefix}{key}"))?))
        });
        entries.collect()
    }

    fn value_from(&self, value: &Value, path: &str) -> Option<toml::Value> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(flag) => (*flag).into(),
            Value::String(text) => text.as_str().into(),
            // JSON cannot tell 1.0 from 1, but TOML can, and PD does not start on the wrong one.
            Value::Number(number) => match number.as_i64() {
                Some(whole) if !self.takes_float(path) => whole.into(),
                _ => number.as_f64()?.into(),
            },
            Value::Array(items) => {
                items.iter().filter_map(|item| self.value_from(item, path)).collect::<Vec<_>>().into()
            }
            Value::Object(map) => self.table_from(map, &format!("{path}.")).into(),
        })
    }

    fn takes_float(&self, path: &str) -> bool {
        self.map_keys().is_some_and(|keys| keys.type_of(path) == Some(KeyType::Float))
            || (self.owner.component == Component::Pd && PD_FLOATS.split(' ').any(|key| key.eq_ignore_ascii_case(path)))
    }
}

pub fn shape_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

/// Whether any config file of the component means something else than it did.
pub fn differs(old: Resolved<'_>, new: Resolved<'_>, reconciler: Reconciler) -> bool {
    old.configs().zip(new.configs()).any(|(old, new)| {
        old.value != new.value && old.meaning(reconciler).is_none_or(|old| Some(old) != new.meaning(reconciler))
    })
}

fn section<'a>(table: &'a mut Table, name: &str) -> Option<&'a mut Table> {
    table.entry(name).or_insert_with(|| Table::new().into()).as_table_mut()
}

/// A table without its empty sections, which set nothing.
fn settings_only(table: &Table) -> Table {
    let entries = table.iter().filter_map(|(key, value)| match value {
        toml::Value::Table(inner) => {
            Some(settings_only(inner)).filter(|inner| !inner.is_empty()).map(|inner| (key.clone(), inner.into()))
        }
        _ => Some((key.clone(), value.clone())),
    });
    entries.collect()
}

/// The value at a dotted path.
pub fn get<'a>(table: &'a Table, path: &str) -> Option<&'a toml::Value> {
    walk(table, path, |table, key| table.get(key))
}

/// The value at a dotted path, found as Go's decoders find it: ignoring case.
pub fn get_any_case<'a>(table: &'a Table, path: &str) -> Option<&'a toml::Value> {
    walk(table, path, |table, key| {
        table.get(key).or_else(|| table.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|entry| entry.1))
    })
}

fn walk<'a>(
    table: &'a Table,
    path: &str,
    step: impl Fn(&'a Table, &str) -> Option<&'a toml::Value>,
) -> Option<&'a toml::Value> {
    let mut keys = path.split('.');
    let first = step(table, keys.next()?)?;
    keys.try_fold(first, |value, key| step(value.as_table()?, key))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::TidbCluster;

    fn pd_table(config: Value) -> Result<Table, ConfigError> {
        let cluster = TidbCluster::from_value(&json!({"spec": {"pd": {"config": config}}}));
        cluster.component(Component::Pd).unwrap().config().table()
    }

    #[test]
    fn a_map_means_what_its_toml_means() {
        let map = json!({"schedule": {"low-space-ratio": 1, "leader-schedule-limit": 1, "unset": null}});
        assert_eq!(pd_table(map), pd_table(json!("[schedule]\nlow-space-ratio = 1.0\nleader-schedule-limit = 1")));
    }

    #[test]
    fn other_shapes_are_errors() {
        assert_eq!(pd_table(json!([])), Err(ConfigError::WrongShape("a list")));
    }
}
