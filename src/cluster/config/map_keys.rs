//! The keys that tidb-operator v1.6 knows in a map-form config. It drops the others, and fails on a wrong type.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::values::text::echo_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum KeyType {
    #[strum(to_string = "true or false")]
    Bool,
    #[strum(to_string = "a whole number")]
    Int,
    #[strum(to_string = "a whole number, 0 or more")]
    Uint,
    #[strum(to_string = "a number")]
    Float,
    #[strum(to_string = "a string")]
    String,
    #[strum(to_string = "a list of strings")]
    List,
    #[strum(to_string = "a map")]
    Map,
}

#[derive(Debug)]
pub struct MapKeys {
    types: BTreeMap<&'static str, KeyType>,
    /// The last part of each key and section, by its lower-cased path: Go's decoder ignores case.
    spellings: BTreeMap<String, &'static str>,
}

static FILES: LazyLock<BTreeMap<&'static str, MapKeys>> = LazyLock::new(|| {
    let files: BTreeMap<_, _> = serde_json::from_str(include_str!("map-keys.json")).expect("the table is valid");
    files.into_iter().map(|(file, keys)| (file, MapKeys::new(keys))).collect()
});

/// The keys of `pd`, `tikv`, `tidb`, `ticdc`, `tiflash` or `tiflash-proxy`.
pub fn of(file: &str) -> Option<&'static MapKeys> {
    FILES.get(file)
}

/// What tidb-operator makes of a map.
#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    pub wrong_types: Vec<(String, KeyType)>,
    pub dropped: Vec<String>,
    /// The map without the dropped keys.
    pub kept: Map<String, Value>,
}

impl MapKeys {
    fn new(types: BTreeMap<&'static str, KeyType>) -> Self {
        let paths = types.keys().flat_map(|key| key.match_indices('.').map(|(end, _)| &key[..end]).chain([*key]));
        let spellings =
            paths.map(|path| (path.to_ascii_lowercase(), path.rsplit('.').next().unwrap_or(path))).collect();
        Self { types, spellings }
    }

    /// The type of a key. A section is a map.
    pub fn type_of(&self, path: &str) -> Option<KeyType> {
        self.types.get(path).copied().or_else(|| self.is_section(path).then_some(KeyType::Map))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, KeyType)> {
        self.types.iter().map(|(key, kind)| (*key, *kind))
    }

    fn is_section(&self, path: &str) -> bool {
        let prefix = format!("{path}.");
        let mut after = self.types.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        after.next().is_some_and(|(key, _)| key.starts_with(&prefix))
    }

    pub fn read(&self, map: &Map<String, Value>) -> Reading {
        let mut reading = Reading::default();
        reading.kept = self.read_section(map, "", &mut reading);
        reading
    }

    fn read_section(&self, map: &Map<String, Value>, prefix: &str, reading: &mut Reading) -> Map<String, Value> {
        let mut kept = Map::new();
        for (key, value) in map.iter().filter(|(_, value)| !value.is_null()) {
            // A key with a dot in it is one unknown key, not a path.
            let path_of =
                |key: &str| if key.contains('.') { format!("{prefix}{key:?}") } else { format!("{prefix}{key}") };
            let key = self.spellings.get(&path_of(key).to_ascii_lowercase()).map_or(key.as_str(), |known| known);
            let path = path_of(key);
            match (self.type_of(&path), value) {
                (None, _) => list_leaves(value, echo_name(&path).into_owned(), &mut reading.dropped),
                (Some(_), Value::Object(inner)) if self.is_section(&path) => {
                    kept.insert(key.to_owned(), self.read_section(inner, &format!("{path}."), reading).into());
                }
                (Some(expected), _) => {
                    reading.wrong_types.extend((!fits(&path, expected, value)).then_some((path, expected)));
                    kept.insert(key.to_owned(), value.clone());
                }
            }
        }
        kept
    }
}

fn list_leaves(value: &Value, path: String, leaves: &mut Vec<String>) {
    match value {
        Value::Null => {}
        Value::Object(map) => {
            for (key, inner) in map {
                list_leaves(
                    inner,
                    crate::values::text::shorten(&format!("{path}.{}", echo_name(key)), 200).into(),
                    leaves,
                );
            }
        }
        _ => leaves.push(path),
    }
}

fn largest(path: &str) -> i64 {
    match path {
        "max-server-connections" => u32::MAX.into(),
        _ if path.starts_with("readpool.unified.") => i32::MAX.into(),
        _ => i64::MAX,
    }
}

fn fits(path: &str, expected: KeyType, value: &Value) -> bool {
    let is_text = |item: &Value| item.is_string() || item.is_null();
    match (expected, value) {
        (KeyType::Bool, _) => value.is_boolean(),
        (KeyType::Int, _) => value.as_i64().is_some_and(|number| number <= largest(path)),
        (KeyType::Uint, _) => value.as_i64().is_some_and(|number| (0..=largest(path)).contains(&number)),
        (KeyType::Float, _) => value.is_number(),
        (KeyType::String, _) => value.is_string(),
        (KeyType::List, Value::Array(items)) if path == "schedule.schedulers-v2" => items.iter().all(Value::is_object),
        (KeyType::List, Value::Array(items)) => items.iter().all(is_text),
        (KeyType::Map, Value::Object(map)) if path.ends_with("labels") || path.ends_with("payload") => {
            map.values().all(is_text)
        }
        (KeyType::Map, Value::Object(map)) if path == "namespace" => map.values().all(Value::is_object),
        (KeyType::Map, Value::Object(map)) if path == "label-property" => map.values().all(Value::is_array),
        (KeyType::Map, _) => value.is_object(),
        (KeyType::List, _) => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tells_wrong_types_from_dropped_keys() {
        let map = json!({
            "log": "info", "lease": 3, "new": {"key": 1},
            "replication": {"max-replicas": -1, "isolation-level": "zone", "location-labels": ["zone"]},
        });
        let reading = of("pd").unwrap().read(map.as_object().unwrap());
        assert_eq!(
            reading.wrong_types,
            [("log".into(), KeyType::Map), ("replication.max-replicas".into(), KeyType::Uint)]
        );
        assert_eq!(reading.dropped, ["new.key", "replication.isolation-level"]);
    }
}
