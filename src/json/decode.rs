//! Lenient decoding: a value of the wrong type is set aside as a [`Fault`], and the rest is still read.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use serde::de::{Deserialize, DeserializeOwned, Deserializer};
use serde_json::Value;
use serde_path_to_error::Segment;

use super::cost::CostLimit;
use crate::values::text::shorten;

/// Each fault costs one more pass over the document, so past this many the whole of it counts as unreadable.
const MAX_FAULTS: usize = 64;

/// A value that could not be decoded.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// As findings name it: `spec.tidb.env[0].name`.
    pub field: String,
    pub why: String,
    /// JSON pointer to what was set aside, relative to the decoded document.
    pub pointer: String,
    /// Tells one bad value from another, without keeping what may be a secret.
    pub digest: u64,
}

impl Fault {
    /// A fault in all of `value`.
    pub fn of(field: &str, why: impl Into<String>, value: impl Hash) -> Self {
        Self { field: field.to_owned(), why: why.into(), pointer: String::new(), digest: digest(value) }
    }
}

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// What could be read of a document.
#[derive(Default)]
pub struct Decoded<T> {
    pub value: T,
    pub faults: Vec<Fault>,
    /// The document without the faulty values, if there were any.
    pub remainder: Option<Value>,
}

/// Decodes `json` around its faults, if it is within the budget. `root` names it in faults.
pub fn within<T: DeserializeOwned + Default>(budget: CostLimit, root: &str, json: &str) -> Decoded<T> {
    let read = budget.check(json).and_then(|()| match serde_json::from_str(json) {
        Ok(value) => Ok(Decoded { value, faults: Vec::new(), remainder: None }),
        Err(_) => {
            let mut document = serde_json::from_str(json).map_err(|error| format!("cannot be read: {error}"))?;
            let (value, faults) = leniently(root, &mut document);
            Ok(Decoded { value, faults, remainder: Some(document) })
        }
    });
    read.unwrap_or_else(|why| Decoded {
        value: T::default(),
        faults: vec![Fault::of(root, why, json)],
        remainder: Some(Value::Object(serde_json::Map::new())),
    })
}

/// Decodes `document`, removing from it the nulls and whatever cannot be decoded. `root` names it in faults.
pub fn leniently<T: DeserializeOwned + Default>(root: &str, document: &mut Value) -> (T, Vec<Fault>) {
    drop_nulls(document);
    let mut faults = Vec::new();
    loop {
        let error = match serde_path_to_error::deserialize(&*document) {
            Ok(decoded) => return (decoded, faults),
            Err(error) => error,
        };
        let fault = fault_in(root, document, &error);
        let removed = fault
            .pointer
            .rsplit_once('/')
            .and_then(|(parent, key)| document.pointer_mut(parent)?.as_object_mut()?.remove(&unescape(key)));
        faults.push(fault);
        if faults.len() > MAX_FAULTS {
            faults.push(Fault::of(root, format!("has more than {MAX_FAULTS} values of the wrong type"), &*document));
        } else if removed.is_some() {
            continue;
        }
        *document = Value::Object(serde_json::Map::new());
        return (T::default(), faults);
    }
}

pub fn fault_in(root: &str, document: &Value, error: &serde_path_to_error::Error<serde_json::Error>) -> Fault {
    let (mut field, mut pointer, mut up_to_last_key) = (root.to_owned(), String::new(), 0);
    for segment in error.path() {
        match segment {
            Segment::Seq { index } => {
                field += &format!("[{index}]");
                pointer += &format!("/{index}");
            }
            Segment::Map { key } => {
                field = child_field(&field, key);
                pointer += &format!("/{}", key.replace('~', "~0").replace('/', "~1"));
                up_to_last_key = pointer.len();
            }
            Segment::Enum { .. } | Segment::Unknown => break,
        }
    }
    let digest = digest(document.pointer(&pointer));
    // A bad item takes its whole list with it, so that the items after it do not change places.
    pointer.truncate(up_to_last_key);
    Fault { field, why: in_plain_words(&error.inner().to_string()), pointer, digest }
}

/// The field path of `key` below `parent`. Keys that hold dots, such as annotations, go in brackets.
pub fn child_field(parent: &str, key: &str) -> String {
    let key = shorten(key, 320);
    let is_word = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_word { format!("{parent}.{key}") } else { format!("{parent}[{}]", key.escape_debug()) }
}

/// Where a field with plain keys, such as `spec.pdms[0].name`, lies in the spec's JSON.
pub fn pointer_to(field: &str) -> String {
    field.trim_start_matches("spec").replace(['.', '['], "/").replace(']', "")
}

/// Serde names Rust's types, and echoes the value, which may be a password that lacks its quotes.
fn in_plain_words(message: &str) -> String {
    let mismatch = message.strip_prefix("invalid type: ").or(message.strip_prefix("invalid value: "));
    let Some((found, expected)) = mismatch.and_then(|rest| rest.rsplit_once(", expected ")) else {
        return shorten(message, 200).into_owned();
    };
    let expected = match expected {
        "i32" | "u32" => "a whole number of 32 bits",
        "i64" | "u64" => "a whole number",
        "a sequence" => "a list",
        _ if expected.starts_with("struct ") || expected.starts_with(char::is_uppercase) => "a map",
        _ => expected,
    };
    let found = match found.split(' ').next() {
        Some("boolean") => "a boolean",
        Some("integer") => "a number",
        Some("floating") => "a fraction",
        Some("string") => "a string",
        Some("sequence") => "a list",
        Some("map") => "a map",
        _ => "null",
    };
    format!("expected {expected}, found {found}")
}

fn unescape(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

/// Puts `value` at `pointer`, if the map that would hold it exists.
pub fn insert_at(document: &mut Value, pointer: &str, value: Value) {
    match pointer.rsplit_once('/') {
        None => *document = value,
        Some((parent, key)) => {
            if let Some(map) = document.pointer_mut(parent).and_then(Value::as_object_mut) {
                map.insert(unescape(key), value);
            }
        }
    }
}

/// Go writes an empty list as `null`.
pub fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Removes the null entries of maps, as the API server does before it stores an object.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, entry| !entry.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::Spec;

    #[test]
    fn reads_around_every_fault() {
        let mut document = json!({
            "version": "v8.5.2", "paused": null, "tlsCluster": [true],
            "pd": {"replicas": "three", "labels": {"a.b/c": 1}, "env": [{"name": "A"}, 7]},
        });
        let (spec, faults) = leniently::<Spec>("spec", &mut document);
        let fields: Vec<_> = faults.iter().map(|fault| fault.field.as_str()).collect();
        assert_eq!(fields, ["spec.pd.env[1]", "spec.pd.labels[a.b/c]", "spec.pd.replicas", "spec.tlsCluster"]);
        assert_eq!(faults[2].why, "expected a whole number, found a string");
        assert_eq!(spec.version, "v8.5.2");
    }

    #[test]
    fn gives_up_on_a_document_full_of_faults() {
        let labels: serde_json::Map<_, _> = (0..1000).map(|n| (format!("k{n}"), json!(n))).collect();
        let (_, faults) = leniently::<Spec>("spec", &mut json!({"labels": labels}));
        assert_eq!(faults.len(), MAX_FAULTS + 2);
        assert_eq!(faults.last().unwrap().field, "spec");
    }
}
