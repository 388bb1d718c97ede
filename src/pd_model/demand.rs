//! Which stores a placement rule accepts, and how far apart they must be.

use std::fmt;

use serde::Deserialize;

use super::{PdConfig, Store};
use crate::json::decode::null_as_empty;
use crate::values::text::{count, echo_name, list};

/// Real rules name a few labels; the caps bound what a lying PD can cost.
const MOST_LABELS: usize = 8;
const MOST_VALUES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct LabelConstraint {
    pub key: String,
    pub op: String,
    #[serde(deserialize_with = "null_as_empty")]
    pub values: Vec<String>,
}

impl LabelConstraint {
    fn holds_for(&self, store: &Store) -> bool {
        let value = store.label(&self.key).filter(|value| !value.is_empty());
        let is_listed = value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        match self.op.as_str() {
            "in" => is_listed,
            "notIn" => !is_listed,
            "exists" => value.is_some(),
            "notExists" => value.is_none(),
            _ => false,
        }
    }
}

impl fmt::Display for LabelConstraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", echo_name(&self.key), echo_name(&self.op))?;
        match self.values.is_empty() {
            true => Ok(()),
            false => write!(f, " [{}]", list(self.values.iter().map(|value| echo_name(value)))),
        }
    }
}

/// What one rule asks of the stores that hold a region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demand {
    pub replicas: u64,
    constraints: Vec<LabelConstraint>,
    /// The location labels down to the isolation level. No two replicas may agree in all of them.
    isolated_by: Vec<String>,
}

/// Stores in one place can hold only one of a rule's replicas between them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Location<'a> {
    Store(u64),
    Location(Vec<&'a str>),
}

impl Demand {
    /// `None` for a rule that is too large to weigh.
    pub fn new(
        replicas: u64,
        constraints: &[LabelConstraint],
        location_labels: &[impl AsRef<str>],
        isolation_level: &str,
    ) -> Option<Self> {
        let depth = location_labels.iter().position(|label| label.as_ref() == isolation_level).map_or(0, |at| at + 1);
        let is_small = depth.max(constraints.len()) <= MOST_LABELS
            && constraints.iter().all(|constraint| constraint.values.len() <= MOST_VALUES);
        is_small.then(|| Self {
            replicas,
            constraints: constraints.to_vec(),
            isolated_by: location_labels[..depth].iter().map(|label| label.as_ref().to_owned()).collect(),
        })
    }

    /// What PD asks while placement rules are off.
    pub fn of_config(config: &PdConfig) -> Option<Self> {
        let level = config.get("replication.isolation-level").and_then(serde_json::Value::as_str);
        Self::new(config.max_replicas()?, &[], &config.location_labels(), level.unwrap_or_default())
    }

    /// `None` if the rule does not accept the store.
    pub fn place_of<'a>(&self, store: &'a Store) -> Option<Location<'a>> {
        // PD keeps a store with such a label for the rules that name it.
        let reserves = |key: &&str| matches!(*key, "engine" | "exclusive") || key.starts_with('$');
        let is_named = |key: &str| self.constraints.iter().any(|constraint| constraint.key == key);
        let is_accepted = store.meta.labels.iter().map(|label| label.key.as_str()).filter(reserves).all(is_named)
            && self.constraints.iter().all(|constraint| constraint.holds_for(store));
        is_accepted.then(|| match self.isolated_by.as_slice() {
            [] => Location::Store(store.meta.id),
            keys => Location::Location(keys.iter().map(|key| store.label(key).unwrap_or_default()).collect()),
        })
    }
}

/// `3 replicas on stores with disk in [ssd], each in another zone`
impl fmt::Display for Demand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&count(self.replicas, "replica"))?;
        if !self.constraints.is_empty() {
            write!(f, " on stores with {}", list(&self.constraints))?;
        }
        self.isolated_by.last().map_or(Ok(()), |level| write!(f, ", each in another {}", echo_name(level)))
    }
}
