//! The format of the data files beside this one.
//!
//! Every entry cites its `source`, and may hold only `since` one release and `before` another. A key whose type has
//! changed is in two sections. Releases after the newest that was read are judged like it.

use std::collections::BTreeMap;
use std::sync::Arc;

use semver::Version;
use serde::Deserialize;
use toml::Value;

use super::kinds::{Decoder, ValueKind};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Citation {
    pub source: Option<String>,
    pub since: Option<Version>,
    pub before: Option<Version>,
}

impl Citation {
    pub fn covers(&self, release: &Version) -> bool {
        self.since.as_ref().is_none_or(|since| release >= since) && self.before.as_ref().is_none_or(|end| release < end)
    }
}

/// Bounds and the default are written as values of the key's own type.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KnownKey {
    pub r#type: ValueKind,
    /// It is an array, and the type, words and bounds hold for each item.
    pub list: bool,
    pub length: Option<usize>,
    pub min_length: usize,
    pub words: Vec<Value>,
    pub any_case: bool,
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub above: Option<Value>,
    pub below: Option<Value>,
    /// Given only where a rule between keys needs it, and it is the same on every machine.
    pub default: Option<Value>,
    pub zero_is_default: bool,
    #[serde(flatten)]
    pub cited: Citation,
}

/// The server exits unless `factor` times `lower` is at most `upper`, or below it if `strict`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub lower: String,
    pub upper: String,
    pub factor: Option<f64>,
    #[serde(default)]
    pub strict: bool,
    #[serde(flatten)]
    pub cited: Citation,
}

/// The server exits if all keys of `when` have those values. With none, it exits if `key` is there at all.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conflict {
    pub key: String,
    #[serde(default)]
    pub when: BTreeMap<String, Value>,
    pub fix: String,
    #[serde(flatten)]
    pub cited: Citation,
}

/// The server starts, and these keys have no effect.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ignored {
    pub keys: Vec<String>,
    pub why: String,
    pub fix: String,
    #[serde(flatten)]
    pub cited: Citation,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    /// Each has all of the keys. The empty one is the top level.
    paths: Vec<String>,
    keys: BTreeMap<String, WrittenKey>,
    #[serde(flatten)]
    cited: Citation,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum WrittenKey {
    Kind(ValueKind),
    Whole(Box<KnownKey>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyTable {
    /// The newest release that was read.
    pub release: Version,
    /// Earlier ones are not judged.
    pub oldest: Version,
    pub decoder: Decoder,
    section: Vec<Section>,
    #[serde(default)]
    pub order: Vec<Order>,
    #[serde(default)]
    pub conflict: Vec<Conflict>,
    #[serde(default)]
    pub ignored: Vec<Ignored>,
    /// By dotted path, as [`Self::spelling`] gives it.
    #[serde(skip)]
    keys: BTreeMap<String, Vec<Arc<KnownKey>>>,
    /// The paths of `keys`, by their last step.
    #[serde(skip)]
    by_name: BTreeMap<String, Vec<String>>,
}

impl KeyTable {
    pub(super) fn read(text: &str) -> Self {
        let mut table: Self = toml::from_str(text).expect("the table is valid");
        for Section { paths, keys, cited } in std::mem::take(&mut table.section) {
            for (name, written) in keys {
                let mut key = match written {
                    WrittenKey::Kind(kind) => KnownKey { r#type: kind, ..KnownKey::default() },
                    WrittenKey::Whole(key) => *key,
                };
                let Citation { source, since, before } = key.cited;
                let of_section = cited.clone();
                key.cited = Citation {
                    source: source.or(of_section.source),
                    since: since.or(of_section.since),
                    before: before.or(of_section.before),
                };
                let key = Arc::new(key);
                paths.iter().for_each(|path| table.add(&joined(path, &name), key.clone()));
            }
        }
        table
    }

    /// With those of these keys that it does not list itself.
    pub(super) fn with(mut self, more: Vec<(&str, KnownKey)>) -> Self {
        let unlisted: Vec<_> = more.into_iter().filter(|(path, _)| !self.has_ever_had(path)).collect();
        unlisted.into_iter().for_each(|(path, key)| self.add(path, Arc::new(key)));
        self
    }

    fn add(&mut self, path: &str, key: Arc<KnownKey>) {
        let path = self.spelling(path);
        let of_path = self.keys.entry(path.clone()).or_default();
        if of_path.is_empty() {
            self.by_name.entry(path.rsplit('.').next().unwrap_or_default().into()).or_default().push(path);
        }
        of_path.push(key);
    }

    pub(super) fn spelling(&self, path: &str) -> String {
        if self.decoder == Decoder::Go { path.to_ascii_lowercase() } else { path.into() }
    }

    pub(super) fn key(&self, path: &str, release: &Version) -> Option<&KnownKey> {
        self.keys.get(&self.spelling(path))?.iter().map(|key| &**key).find(|key| key.cited.covers(release))
    }

    pub(super) fn has_ever_had(&self, path: &str) -> bool {
        self.keys.contains_key(&self.spelling(path))
    }

    /// The keys below a section, with their paths. Below the empty one are all.
    pub fn below(&self, section: &str, release: &Version) -> impl Iterator<Item = (&str, &KnownKey)> {
        let prefix = joined(&self.spelling(section), "");
        let paths = self.keys.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix));
        paths.filter_map(|(path, keys)| Some((path.as_str(), &**keys.iter().find(|key| key.cited.covers(release))?)))
    }

    /// The paths that end in this name.
    pub(super) fn named(&self, name: &str, release: &Version) -> impl Iterator<Item = &str> {
        let paths = self.by_name.get(&self.spelling(name)).into_iter().flatten();
        paths.map(String::as_str).filter(|path| self.key(path, release).is_some())
    }
}

pub fn joined(section: &str, name: &str) -> String {
    if section.is_empty() { name.into() } else { format!("{section}.{name}") }
}

#[cfg(test)]
mod tests {
    use super::super::keys_of;
    use super::*;
    use crate::cluster::Component;

    fn tables() -> impl Iterator<Item = &'static KeyTable> {
        Component::managed().map(|component| keys_of(component).unwrap())
    }

    #[test]
    fn every_entry_is_cited_and_its_values_have_its_type() {
        for (path, keys) in tables().flat_map(|table| &table.keys) {
            for (index, key) in keys.iter().enumerate() {
                assert!(key.cited.source.is_some(), "{path}");
                for bound in [&key.min, &key.max, &key.above, &key.below].into_iter().flatten() {
                    assert!(key.r#type.amount(bound).is_some(), "{path}: {bound}");
                }
                assert!(key.default.iter().all(|default| key.r#type.takes(default, Decoder::Strict)), "{path}");
                let first = |key: &KnownKey| key.cited.since.clone().unwrap_or(Version::new(0, 0, 0));
                let overlaps =
                    |other: &Arc<KnownKey>| key.cited.covers(&first(other)) || other.cited.covers(&first(key));
                assert!(!keys[..index].iter().any(overlaps), "{path} has two types in one release");
            }
        }
    }

    #[test]
    fn every_rule_is_cited_and_names_known_keys() {
        for table in tables() {
            let orders = table.order.iter().map(|order| (&order.cited, vec![&order.lower, &order.upper]));
            let conflicts = table.conflict.iter().map(|one| (&one.cited, one.when.keys().collect()));
            for (cited, paths) in
                orders.chain(conflicts).chain(table.ignored.iter().map(|one| (&one.cited, Vec::new())))
            {
                assert!(cited.source.is_some() && paths.iter().all(|path| table.has_ever_had(path)), "{paths:?}");
            }
        }
    }
}
