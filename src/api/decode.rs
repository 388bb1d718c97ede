//! Lenient decoding: a value of the wrong type is set aside as a [`Fault`], and the rest is still read.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::text::shorten;

/// Each fault costs one more pass over the document, so past this many the whole of it counts as unreadable.
const MAX_FAULTS: usize = 64;

/// A map of three bytes can take a kilobyte once decoded. The largest real specs have a few hundred maps, and the
/// status of a thousand stores has about as many.
pub const MAX_MAPS: usize = 25_000;
pub const MAX_VALUES: usize = 250_000;

/// Refuses JSON that would take too much memory to decode.
pub fn check_size(json: &str) -> Result<(), String> {
    if json.len() < 2 * MAX_MAPS {
        return Ok(());
    }
    let (mut maps, mut values, mut in_string) = (0, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (in_string, byte) {
            (_, b'"') => in_string = !in_string,
            (true, b'\\') => drop(bytes.next()),
            (false, b'{') => maps += 1,
            (false, b',' | b'[') => values += 1,
            _ => {}
        }
    }
    if maps > MAX_MAPS || values > MAX_VALUES {
        return Err(format!("has more than {MAX_MAPS} maps or {MAX_VALUES} values"));
    }
    Ok(())
}

/// A value that could not be decoded.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// As findings name it: `spec.tidb.env[0].name`.
    pub field: String,
    pub why: String,
    /// JSON pointer to what was set aside, relative to the decoded document.
    pub pointer: String,
}

impl Fault {
    pub fn whole(root: &str, why: impl Into<String>) -> Self {
        Self { field: root.to_owned(), why: why.into(), pointer: String::new() }
    }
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
        let fault = fault_at(root, error.path(), error.inner());
        let removed = fault
            .pointer
            .rsplit_once('/')
            .and_then(|(parent, key)| document.pointer_mut(parent)?.as_object_mut()?.remove(&unescape(key)));
        faults.push(fault);
        if faults.len() > MAX_FAULTS {
            faults.push(Fault::whole(root, format!("has more than {MAX_FAULTS} values of the wrong type")));
        } else if removed.is_some() {
            continue;
        }
        *document = Value::Object(serde_json::Map::new());
        return (T::default(), faults);
    }
}

fn fault_at(root: &str, path: &serde_path_to_error::Path, error: &serde_json::Error) -> Fault {
    let (mut field, mut pointer, mut up_to_last_key) = (root.to_owned(), String::new(), 0);
    for segment in path {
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
    // A bad item takes its whole list with it, so that the items after it do not change places.
    pointer.truncate(up_to_last_key);
    Fault { field, why: in_plain_words(&error.to_string()), pointer }
}

/// The field path of `key` below `parent`. Keys that hold dots, such as annotations, go in brackets.
pub fn child_field(parent: &str, key: &str) -> String {
    let key = shorten(key, 320);
    let is_word = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_word { format!("{parent}.{key}") } else { format!("{parent}[{}]", key.escape_debug()) }
}

/// Serde names Rust's types, and echoes values at any length.
fn in_plain_words(message: &str) -> String {
    let Some((found, expected)) = message.strip_prefix("invalid type: ").and_then(|m| m.rsplit_once(", expected "))
    else {
        return shorten(message, 200).into_owned();
    };
    let expected = match expected {
        "i32" | "i64" | "u32" | "u64" => "a whole number",
        "a sequence" => "a list",
        _ if expected.starts_with("struct ") || expected.starts_with(char::is_uppercase) => "a map",
        _ => expected,
    };
    format!("expected {expected}, found {}", shorten(if found == "sequence" { "a list" } else { found }, 80))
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
    use crate::api::spec::Spec;

    #[test]
    fn reads_around_every_fault() {
        let mut document = json!({
            "version": "v8.5.2", "paused": null, "tlsCluster": [true],
            "pd": {"replicas": "three", "labels": {"a.b/c": 1}, "env": [{"name": "A"}, 7]},
        });
        let (spec, faults) = leniently::<Spec>("spec", &mut document);
        let fields: Vec<_> = faults.iter().map(|fault| fault.field.as_str()).collect();
        assert_eq!(fields, ["spec.pd.env[1]", "spec.pd.labels[a.b/c]", "spec.pd.replicas", "spec.tlsCluster"]);
        assert_eq!(faults[2].why, r#"expected a whole number, found string "three""#);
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
