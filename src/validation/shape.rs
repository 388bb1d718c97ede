//! Tables that say what a Kubernetes type must hold, and the walk that applies them to JSON.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::syntax::Syntax;
use crate::values::Quantity;
use crate::values::text::{echo, echo_name};

/// Each row has paths, apart by spaces, and what holds there. A path goes through every item of a list, and the empty
/// one is the value itself. What is absent passes all but `Required` and `Named`.
pub type Constraints = &'static [(&'static str, Constraint)];

pub enum Constraint {
    /// Present, and no empty text or list.
    Required,
    /// Required, and of this syntax.
    Named(&'static Syntax),
    Is(&'static Syntax),
    /// For text that Go cannot tell from absent when it is empty.
    IsOrBlank(&'static Syntax),
    /// One of these, which are apart by commas. A leading comma lets empty text pass.
    Words(&'static str),
    Within(RangeInclusive<i64>),
    /// A map's keys, and its values.
    Keys(&'static Syntax),
    Values(&'static Syntax),
    Of(Constraints),
    /// No two items of the list have the same value in this field, unless it is blank.
    Unique(&'static str),
    /// Of these fields, which are apart by spaces, it has exactly one.
    OneOf(&'static str),
    /// It is refused when the function says so: what is then wrong, and the fix.
    Never(fn(&Value) -> bool, &'static str, &'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Key(String),
    Index(usize),
}

#[derive(Debug)]
pub struct Violation {
    pub path: Vec<Step>,
    pub wrong: String,
    pub fix: String,
}

/// A value, and the way to it.
#[derive(Clone)]
pub struct Located<'a> {
    pub value: &'a Value,
    path: Vec<Step>,
}

impl<'a> Located<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { value, path: Vec::new() }
    }

    fn below(&self, step: Step, value: &'a Value) -> Self {
        Self { value, path: self.path.iter().cloned().chain([step]).collect() }
    }

    /// Null if it is absent.
    pub fn field(&self, key: &str) -> Self {
        self.below(Step::Key(key.into()), &self.value[key])
    }

    /// A list's items, or else the value itself if it is present.
    pub fn items(self) -> Vec<Self> {
        match self.value {
            Value::Null => Vec::new(),
            Value::Array(items) => (0..).zip(items).map(|(index, item)| self.below(Step::Index(index), item)).collect(),
            _ => vec![self],
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.as_str(), self.below(Step::Key(key.clone()), value)))
    }

    /// The last field of the path, present or not, in everything that the rest of it leads to.
    fn fields(&self, path: &str) -> Vec<Self> {
        let steps = path.split_terminator('.');
        steps.fold(vec![self.clone()], |nodes, key| {
            nodes.into_iter().flat_map(Self::items).map(|node| node.field(key)).collect()
        })
    }

    /// All that is present at the path.
    pub fn all(&self, path: &str) -> Vec<Self> {
        self.fields(path).into_iter().flat_map(Self::items).collect()
    }

    pub fn text(&self) -> &'a str {
        self.value.as_str().unwrap_or_default()
    }

    pub fn violation(&self, wrong: impl Into<String>, fix: impl Into<String>) -> Violation {
        Violation { path: self.path.clone(), wrong: wrong.into(), fix: fix.into() }
    }

    pub fn violations(&self, shape: Constraints) -> Vec<Violation> {
        let mut found = Vec::new();
        for (paths, check) in shape {
            for field in paths.split(' ').flat_map(|path| self.fields(path)) {
                field.check(check, &mut found);
            }
        }
        found
    }

    fn check(self, check: &Constraint, found: &mut Vec<Violation>) {
        match check {
            Constraint::Required | Constraint::Named(_) if is_blank(self.value) => {
                found.push(self.violation("is missing or empty", "give it a value"));
            }
            Constraint::Required => {}
            Constraint::Unique(key) => {
                found.extend(repeats(self.all(key), |one| Some(one.text()).filter(|it| !it.is_empty())))
            }
            _ => self.items().iter().for_each(|item| found.extend(item.check_item(check))),
        }
    }

    fn check_item(&self, check: &Constraint) -> Vec<Violation> {
        let violation = match check {
            Constraint::Required | Constraint::Unique(_) => None,
            Constraint::Of(shape) => return self.violations(shape),
            Constraint::Keys(syntax) => {
                return self.entries().filter_map(|(key, entry)| entry.unless(syntax, key)).collect();
            }
            Constraint::Values(syntax) => {
                return self.entries().filter_map(|(_, one)| one.unless(syntax, one.text())).collect();
            }
            Constraint::IsOrBlank(_) if self.text().is_empty() => None,
            Constraint::Named(syntax) | Constraint::Is(syntax) | Constraint::IsOrBlank(syntax) => {
                self.value.as_str().and_then(|text| self.unless(syntax, text))
            }
            Constraint::Words(words) => (!words.split(',').any(|word| word == self.text())).then(|| {
                let fix = format!("use one of {}", words.trim_start_matches(',').replace(',', ", "));
                self.violation(format!("{} is not a value that Kubernetes knows", echo(self.text())), fix)
            }),
            Constraint::Within(range) => self.value.as_i64().filter(|number| !range.contains(number)).map(|number| {
                let most = if *range.end() == i64::MAX { "or more".into() } else { format!("to {}", range.end()) };
                self.violation(format!("{number} is out of range"), format!("use {} {most}", range.start()))
            }),
            Constraint::OneOf(keys) => (count_of(self.value, keys) != 1).then(|| {
                self.violation(
                    "does not have exactly one of its alternatives",
                    format!("give one of {}", keys.replace(' ', ", ")),
                )
            }),
            Constraint::Never(is_refused, wrong, fix) => is_refused(self.value).then(|| self.violation(*wrong, *fix)),
        };
        Vec::from_iter(violation)
    }

    pub fn unless(&self, syntax: &Syntax, text: &str) -> Option<Violation> {
        (!(syntax.holds)(text)).then(|| self.violation(format!("{} is not {}", echo(text), syntax.name), syntax.fix))
    }
}

/// The nodes whose key an earlier one has too.
pub fn repeats<'a, K: Ord + ToString>(
    nodes: impl IntoIterator<Item = Located<'a>>,
    key: impl Fn(&Located<'a>) -> Option<K>,
) -> Vec<Violation> {
    let mut seen = BTreeSet::new();
    let repeat = |node: Located<'a>| {
        let known = seen.replace(key(&node)?)?.to_string();
        Some(node.violation(format!("{} is taken already", echo_name(&known)), "give each one its own"))
    };
    nodes.into_iter().filter_map(repeat).collect()
}

pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

/// How many of these fields, which are apart by spaces, a map has.
pub fn count_of(map: &Value, keys: &str) -> usize {
    keys.split(' ').filter(|key| !is_blank(&map[key])).count()
}

pub fn amount(text: &Value) -> Option<Quantity> {
    text.as_str()?.parse().ok()
}

pub fn length(list: &Value) -> usize {
    list.as_array().map_or(0, Vec::len)
}

pub fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
