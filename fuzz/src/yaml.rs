//! The reader of users' files: errors point into the file, and an object means the same as JSON and in UTF-16.

use serde_json::Value;
use tidb_guard::cluster::config::Position;
use tidb_guard::manifest::{Document, MAX_DEPTH, parse};
use tidb_guard::rules::{Finding, Place};

pub fn check(bytes: &[u8]) {
    let read = parse("file", bytes);
    if let Ok(text) = str::from_utf8(bytes) {
        let utf16: Vec<_> = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        let outcome = |read: &Result<Vec<Document>, _>| read.as_deref().map(values).map_err(ToString::to_string);
        assert_eq!(outcome(&parse("file", &utf16)), outcome(&read), "UTF-16 means something else");
    }
    match read {
        Ok(objects) => objects.iter().take(4).for_each(check_object),
        Err(error) => {
            let line_ends = bytes.iter().filter(|byte| b"\r\n".contains(byte)).count();
            let position = error.position.expect("every error has a place");
            assert!(!error.cause.is_empty() && (1..=line_ends + 2).contains(&position.line), "{error}");
        }
    }
}

fn check_object(object: &Document) {
    let Ok(value) = object.value() else { return };
    assert!(depth(&value) <= MAX_DEPTH + 1);
    // An item of a list may leave its type to the list, and then cannot stand alone.
    if value["kind"].is_string() && value["apiVersion"].is_string() {
        for json in [format!("{value}"), format!("{value:#}")] {
            let again = parse("file", json.as_bytes()).unwrap_or_else(|error| panic!("{error} in {json}"));
            assert_eq!(values(&again), std::slice::from_ref(&value), "JSON means something else");
        }
    }
    for line in 1..4 {
        let place = Some(Place::Text(Position { line, column: 1 }));
        let found = object.locate(&Finding { field: "spec.pd.config".into(), place, ..Finding::default() });
        assert!((1..=object.file.text.split('\n').count()).contains(&found.line), "{found} is outside the file");
    }
}

fn values(objects: &[Document]) -> Vec<Value> {
    objects.iter().flat_map(Document::value).collect()
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
