//! One server's file, held against its table.

use semver::Version;
use toml::{Table, Value};

use super::kinds::{Decoder, ValueKind};
use super::table::{Conflict, KeyTable, KnownKey, Order, joined};
use crate::cluster::{Component, config};
use crate::values::version;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FatalValue {
    pub key: String,
    /// Completes a sentence that starts with the key.
    pub why: String,
    pub fix: String,
}

pub struct ServerFile<'a> {
    pub component: Component,
    pub table: &'static KeyTable,
    pub settings: &'a Table,
    pub release: Version,
    /// At most one for each key.
    pub fatal: Vec<FatalValue>,
}

impl<'a> ServerFile<'a> {
    /// A tag that names no version counts as the newest.
    pub fn new(component: Component, table: &'static KeyTable, settings: &'a Table, version: Option<Version>) -> Self {
        let release = version.map_or(Version::new(u64::MAX, 0, 0), |version| version::release(&version));
        Self { component, table, settings, release, fatal: Vec::new() }
    }

    pub fn is_covered(&self) -> bool {
        self.release >= self.table.oldest
    }

    pub fn is_at_least(&self, major: u64, minor: u64) -> bool {
        self.release >= Version::new(major, minor, 0)
    }

    /// As it is written.
    pub fn get(&self, path: &str) -> Option<&'a Value> {
        match self.table.decoder {
            Decoder::Go => config::get_any_case(self.settings, path),
            Decoder::Strict => config::get(self.settings, path),
        }
    }

    pub fn text(&self, path: &str) -> Option<&'a str> {
        self.get(path)?.as_str()
    }

    /// What the server goes by, if that is known.
    fn effective(&self, path: &str) -> Option<(&'a KnownKey, &'a Value)> {
        let key = self.table.key(path, &self.release)?;
        Some((key, self.get(path).filter(|value| !means_default(key, value)).or(key.default.as_ref())?))
    }

    pub fn amount(&self, path: &str) -> Option<f64> {
        self.effective(path).and_then(|(key, value)| key.r#type.amount(value))
    }

    pub fn add(&mut self, key: &str, why: String, fix: String) {
        if self.fatal.iter().all(|known| !known.key.eq_ignore_ascii_case(key)) {
            self.fatal.push(FatalValue { key: key.into(), why, fix });
        }
    }

    pub fn must_be(&mut self, key: &str, demand: impl std::fmt::Display) {
        let why = format!("stops {} from starting unless it is {demand}", self.component);
        self.add(key, why, format!("correct or remove {key}"));
    }

    pub fn must_not_be(&mut self, key: &str, fix: &str) {
        self.add(key, format!("stops {} from starting", self.component), fix.into());
    }

    pub fn judge_by_table(&mut self) {
        self.judge_types();
        if !self.is_covered() {
            return;
        }
        let (table, release) = (self.table, self.release.clone());
        for (path, key, value) in self.known_values() {
            let items = value.as_array().filter(|_| key.list).map_or(std::slice::from_ref(value), Vec::as_slice);
            if let Some(demand) =
                items.iter().filter(|item| !means_default(key, item)).find_map(|item| unmet(key, item, table.decoder))
            {
                self.must_be(&path, demand);
            }
        }
        table.order.iter().filter(|order| order.cited.covers(&release)).for_each(|order| self.judge_order(order));
        for conflict in table.conflict.iter().filter(|conflict| conflict.cited.covers(&release)) {
            if self.has(conflict) {
                self.must_not_be(&conflict.key, &conflict.fix);
            }
        }
    }

    pub fn judge_types(&mut self) {
        if !self.is_covered() {
            return;
        }
        for (path, value) in self.values() {
            let is_typed = |(_, key): (&str, &KnownKey)| key.r#type != ValueKind::Any;
            match self.table.key(&path, &self.release) {
                Some(key) if !has_type(key, value, self.table.decoder) => {
                    let (why, fix) = mistyped(&path, key, value);
                    self.add(&path, format!("stops {} from starting unless it is {why}", self.component), fix);
                }
                None if !value.is_table() && self.table.below(&path, &self.release).any(is_typed) => {
                    self.must_be(&path, "a [section]");
                }
                _ => {}
            }
        }
    }

    /// Everything in the file with its dotted path, but for the content of known keys. A name that has a dot in it,
    /// and so is no path, is in quotes.
    pub fn values(&self) -> Vec<(String, &'a Value)> {
        let (mut found, mut sections) = (Vec::new(), vec![(String::new(), self.settings)]);
        while let Some((section, settings)) = sections.pop() {
            for (name, value) in settings {
                let is_plain = !name.is_empty() && !name.contains('.');
                let path = joined(&section, &if is_plain { name.clone() } else { format!("\"{name}\"") });
                sections.extend(
                    value.as_table().filter(|_| !self.table.has_ever_had(&path)).map(|inner| (path.clone(), inner)),
                );
                found.push((path, value));
            }
        }
        found
    }

    fn known_values(&self) -> Vec<(String, &'static KnownKey, &'a Value)> {
        let known = |(path, value): (String, _)| self.table.key(&path, &self.release).map(|key| (path, key, value));
        self.values().into_iter().filter_map(known).collect()
    }

    fn judge_order(&mut self, Order { lower, upper, factor, strict, .. }: &Order) {
        let Some((low, high)) = self.amount(lower).zip(self.amount(upper)) else { return };
        // Tenths of a second do not add up exactly.
        let room = high - low * factor.unwrap_or(1.0);
        if room > 1e-9 || (room > -1e-9 && !strict) {
            return;
        }
        let (key, other, relation, times) = match self.get(upper).is_some() {
            true => (upper, lower, ["at least", "above"], factor.map(|factor| format!("{factor} times "))),
            false => (lower, upper, ["at most", "below"], factor.map(|factor| format!("1/{factor} of "))),
        };
        let value = self.effective(other).map(|(_, value)| value.to_string()).unwrap_or_default();
        self.must_be(key, format!("{} {}{other} ({value})", relation[usize::from(*strict)], times.unwrap_or_default()));
    }

    fn has(&self, conflict: &Conflict) -> bool {
        let is_so = |(path, wanted): (&String, &Value)| {
            self.effective(path).is_some_and(|(key, value)| {
                value == wanted || key.r#type.amount(value).is_some_and(|it| Some(it) == key.r#type.amount(wanted))
            })
        };
        if conflict.when.is_empty() { self.get(&conflict.key).is_some() } else { conflict.when.iter().all(is_so) }
    }
}

fn means_default(key: &KnownKey, value: &Value) -> bool {
    let is_zero = |amount: f64| amount == 0.0 || (amount < 0.0 && key.r#type == ValueKind::GoDuration);
    key.zero_is_default && (value.as_str() == Some("") || key.r#type.amount(value).is_some_and(is_zero))
}

fn has_type(key: &KnownKey, value: &Value, decoder: Decoder) -> bool {
    let takes = |item: &Value| key.r#type.takes(item, decoder);
    let has_length = |length: usize| length >= key.min_length && key.length.is_none_or(|wanted| wanted == length);
    if key.list {
        value.as_array().is_some_and(|items| has_length(items.len()) && items.iter().all(takes))
    } else {
        takes(value)
    }
}

/// What the value must be, and the fix.
fn mistyped(path: &str, key: &KnownKey, value: &Value) -> (String, String) {
    let demand = match (key.list, key.length, key.min_length) {
        (false, ..) => key.r#type.to_string(),
        (true, Some(length), _) => format!("an array of {length} items, each {}", key.r#type),
        (true, None, 0) => format!("an array, with each item {}", key.r#type),
        (true, None, least) => format!("an array of at least {least}, each {}", key.r#type),
    };
    let in_kubernetes_units = value.as_str().filter(|_| key.r#type == ValueKind::Size).and_then(|text| {
        let unit = text.get(text.len().checked_sub(2)?..)?;
        key.r#type
            .amount(&format!("{text}B").into())
            .map(|_| format!("write {unit}B: {unit} is a unit only in Kubernetes"))
    });
    (demand, in_kubernetes_units.unwrap_or(format!("correct or remove {path}")))
}

/// What one value must be, if it is not among the key's words or within its bounds.
fn unmet(key: &KnownKey, value: &Value, decoder: Decoder) -> Option<String> {
    // TiKV trims most words.
    let text = value.as_str().map(|text| if decoder == Decoder::Go { text } else { text.trim() });
    let is_word = |word: &Value| match word.as_str().zip(text) {
        Some((word, text)) if key.any_case => word.eq_ignore_ascii_case(text),
        Some((word, text)) => word == text,
        None => word == value,
    };
    if !key.words.is_empty() && !key.words.iter().any(is_word) {
        let words = key.words.iter().filter(|word| word.as_str() != Some("")).map(Value::to_string);
        return Some(format!("one of {}", words.collect::<Vec<_>>().join(", ")));
    }
    let amount = key.r#type.amount(value)?;
    let bounds = [
        (&key.min, "at least", f64::ge as fn(&f64, &f64) -> bool),
        (&key.above, "above", f64::gt),
        (&key.max, "at most", f64::le),
        (&key.below, "below", f64::lt),
    ];
    let bounds = || bounds.iter().filter_map(|(bound, name, holds)| Some((bound.as_ref()?, name, holds)));
    let is_outside =
        bounds().any(|(bound, _, holds)| key.r#type.amount(bound).is_some_and(|bound| !holds(&amount, &bound)));
    is_outside.then(|| bounds().map(|(bound, name, _)| format!("{name} {bound}")).collect::<Vec<_>>().join(" and "))
}
