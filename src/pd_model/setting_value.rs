//! The value of a persisted PD setting, and its spellings in the file, in JSON and for pd-ctl.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::values::duration;
use crate::values::text::{echo_name, list};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum SettingType {
    #[strum(to_string = "true or false, without quotes")]
    Bool,
    #[strum(to_string = "a whole number, 0 or more")]
    Int,
    #[strum(to_string = "a number with a decimal point, such as 1.0")]
    Float,
    #[strum(to_string = "a duration such as \"30m\" (the largest unit is h)")]
    Duration,
    #[strum(to_string = "a string")]
    String,
    #[strum(to_string = "an array of strings")]
    List,
    #[strum(to_string = "arrays of tables with a key and a value")]
    LabelProperty,
    #[strum(to_string = "an array of tables with a type")]
    Schedulers,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LabelProperty {
    pub property: String,
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SettingValue {
    Bool(bool),
    Int(u64),
    Float(f64),
    Duration(SignedDuration),
    String(String),
    List(Vec<String>),
    LabelProperty(BTreeSet<LabelProperty>),
    /// Whether each type of scheduler is enabled.
    Schedulers(BTreeMap<String, bool>),
}

impl SettingValue {
    /// Reads the file's spelling as strictly as PD does. `None` stops PD from starting.
    pub fn from_toml(kind: SettingType, value: &toml::Value) -> Option<Self> {
        let has_file_type = match kind {
            SettingType::Bool => value.is_bool(),
            SettingType::Float => value.is_float(),
            SettingType::List => value.is_array(),
            _ => true,
        };
        match (kind, value.as_integer()) {
            // Go's decoder wraps a negative number round.
            (SettingType::Int, Some(number)) => Some(Self::Int(number.cast_unsigned())),
            (SettingType::Duration, Some(0)) => Self::zero(kind),
            _ => Self::from_json(kind, &serde_json::to_value(value).ok().filter(|_| has_file_type)?),
        }
    }

    /// Reads the API's spelling: quoted booleans, comma-joined lists, whole floats.
    pub fn from_json(kind: SettingType, value: &Value) -> Option<Self> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Some(match (kind, value) {
            (SettingType::Bool, _) => Self::Bool(value.as_bool().or_else(|| value.as_str()?.parse().ok())?),
            (SettingType::Int, _) => Self::Int(value.as_u64()?),
            (SettingType::Float, _) => Self::Float(value.as_f64()?),
            (SettingType::Duration, _) => Self::Duration(duration::parse(value.as_str()?)?),
            (SettingType::String, _) => Self::String(text(value)?),
            (SettingType::List, Value::Null) => Self::List(Vec::new()),
            (SettingType::List, Value::String(joined)) => {
                Self::List(joined.split_terminator(',').map(Into::into).collect())
            }
            (SettingType::List, _) => Self::List(value.as_array()?.iter().map(text).collect::<Option<_>>()?),
            (SettingType::LabelProperty, _) => {
                let mut all = BTreeSet::new();
                for (property, labels) in value.as_object()? {
                    for label in labels.as_array()? {
                        let (key, value) = (text(&label["key"])?, text(&label["value"]).unwrap_or_default());
                        all.insert(LabelProperty { property: property.clone(), key, value });
                    }
                }
                Self::LabelProperty(all)
            }
            (SettingType::Schedulers, _) => {
                let entries = value.as_array()?.iter().map(|one| Some((text(&one["type"])?, one["disable"] != true)));
                Self::Schedulers(entries.collect::<Option<_>>()?)
            }
        })
    }

    /// Reads pd-ctl's spelling.
    pub fn from_text(kind: SettingType, text: &str) -> Option<Self> {
        match kind {
            SettingType::Int | SettingType::Float => Self::from_json(kind, &serde_json::from_str(text).ok()?),
            _ => Self::from_json(kind, &json!(text)),
        }
    }

    pub fn zero(kind: SettingType) -> Option<Self> {
        match kind {
            SettingType::Bool => Some(Self::Bool(false)),
            SettingType::String => Some(Self::String(String::new())),
            _ => Self::from_text(kind, "0"),
        }
    }

    /// The value as it may be shown: all of a URL but its host can hold a password or a token.
    pub fn redacted(&self) -> Self {
        let has_path =
            |url: &str| url.split_once("://").is_some_and(|(_, rest)| rest.trim_end_matches('/').contains('/'));
        match self {
            Self::String(url) if url.contains(['@', '?', '#']) || has_path(url) => Self::String("THE-URL".into()),
            other => other.clone(),
        }
    }

    /// The spelling that pd-ctl and the `pd-applied` annotation take.
    pub fn to_text(&self) -> String {
        match self {
            Self::Bool(flag) => flag.to_string(),
            Self::Int(number) => number.to_string(),
            Self::Float(number) => number.to_string(),
            Self::Duration(length) => duration::format(*length),
            Self::String(text) => text.clone(),
            Self::List(items) => items.join(","),
            Self::LabelProperty(all) => {
                let labels = all.iter().map(|one| format!("{}:{}:{}", one.property, one.key, one.value));
                labels.collect::<Vec<_>>().join(",")
            }
            Self::Schedulers(all) => {
                let types = all.iter().map(|(name, enabled)| format!("{}{name}", if *enabled { "" } else { "no-" }));
                types.collect::<Vec<_>>().join(",")
            }
        }
    }
}

/// The value inside a message.
impl fmt::Display for SettingValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(items) => write!(f, "[{}]", list(items.iter().map(|item| echo_name(item)))),
            _ => f.write_str(&echo_name(&self.redacted().to_text())),
        }
    }
}
