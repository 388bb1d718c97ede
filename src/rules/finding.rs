//! What a rule reports.

use crate::cluster::config::{Config, Position};
use crate::facts::Source;
use crate::json::decode::{Fault, child_field};

/// Enough to act on. It keeps an answer small, whatever the edit.
pub const MAX_FINDINGS_PER_RULE: usize = 25;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finding {
    pub field: String,
    /// What the edit does, in a few words: `3 -> 1`.
    pub change: String,
    /// What would happen, as a sentence without its full stop.
    pub harm: String,
    /// The safe route. It may run over several lines.
    pub fix: String,
    pub source: Option<Source>,
    /// A more exact place than `field`, for pointing into the user's file.
    pub place: Option<Place>,
    /// The rule has doubts or sees a lesser harm, so no policy makes this a denial.
    pub is_only_warning: bool,
    /// It is denied unless a policy says otherwise, though its rule only warns.
    pub is_grave: bool,
    /// The reconciler could not decode the object, so nothing eases this denial.
    pub is_firm: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// Inside the field's text.
    Text(Position),
    Field(String),
}

impl Finding {
    pub fn according_to(&mut self, source: Source) -> &mut Self {
        self.source = Some(source);
        self
    }

    pub fn only_warn(&mut self) -> &mut Self {
        self.is_only_warning = true;
        self
    }

    pub fn firm(&mut self) -> &mut Self {
        self.is_firm = true;
        self
    }

    pub fn at_position(&mut self, position: Position) -> &mut Self {
        self.place = Some(Place::Text(position));
        self
    }

    /// Points at a key of a config, in either form.
    pub fn at_key(&mut self, config: &Config<'_>, key: &str) -> &mut Self {
        let in_map = || Place::Field(key.split('.').fold(config.field(), |field, step| child_field(&field, step)));
        self.place = Some(config.position_of(key).map_or_else(in_map, Place::Text));
        self
    }
}

/// A rule that lacked a fact, and refused nothing without it.
#[derive(Clone, Debug, PartialEq)]
pub struct Unjudged {
    pub rule: &'static str,
    pub why: String,
    /// With the fact, it might have refused the edit.
    pub can_deny: bool,
}

/// One rule's output for one edit.
#[derive(Debug, Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub unjudged: Option<String>,
}

impl Report {
    pub fn add(
        &mut self,
        field: impl Into<String>,
        change: impl Into<String>,
        harm: impl Into<String>,
        fix: impl Into<String>,
    ) -> &mut Finding {
        let (field, change, harm, fix) = (field.into(), change.into(), harm.into(), fix.into());
        self.findings.push_mut(Finding { field, change, harm, fix, ..Finding::default() })
    }

    /// Says that `what` could not be read, and why.
    pub fn lacks(&mut self, what: &str, why: &str) {
        self.unjudged = Some(format!("{what} could not be read: {why}"));
    }
}

/// The items of `new` beyond those in `old`, counting repeats, where `key` says which are the same.
pub fn beyond<T, K: Ord>(old: impl IntoIterator<Item = T>, new: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    if new.is_empty() {
        return new;
    }
    let mut allowance = std::collections::BTreeMap::<K, usize>::new();
    for item in old {
        *allowance.entry(key(&item)).or_default() += 1;
    }
    let is_new = |item: &T| match allowance.get_mut(&key(item)) {
        Some(left) if *left > 0 => {
            *left -= 1;
            false
        }
        _ => true,
    };
    new.into_iter().filter(is_new).collect()
}

/// The faults that an edit brings: a bad value that it leaves alone is none.
pub fn new_faults(old: impl IntoIterator<Item = Fault>, new: Vec<Fault>) -> Vec<Fault> {
    beyond(old, new, |fault| (without_indices(&fault.field), fault.digest))
}

/// A field path without its list indices, which shift when another item is added or removed.
pub fn without_indices(field: &str) -> String {
    let parts = field.split('[').map(|part| match part.split_once(']') {
        Some((index, rest)) if index.bytes().all(|byte| byte.is_ascii_digit()) => rest,
        _ => part,
    });
    parts.collect()
}
