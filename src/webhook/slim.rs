//! Cuts `managedFields`, kubectl's copy of the manifest, `spec` and `status` out of a review before it is parsed.
//!
//! They are most of its bytes. No rule reads the first two and few edits need the last, and finding where a value
//! ends is several times quicker than having serde_json skip it. It takes compact JSON, as an API server writes.

use super::scan::{end_of_brackets, end_of_string};

const LAST_APPLIED: &[u8] = b"kubectl.kubernetes.io/last-applied-configuration";
const EMPTY: &str = r#""""#;

pub struct Slim<'a> {
    /// With `null` in place of each spec and status that was cut, and an empty string in place of the rest.
    pub json: String,
    pub new: Cuts<'a>,
    pub old: Cuts<'a>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cuts<'a> {
    pub spec: Option<&'a str>,
    pub status: Option<&'a str>,
}

pub fn slim(json: &str) -> Option<Slim<'_>> {
    let (bytes, mut copied) = (json.as_bytes(), 0);
    let (mut rest, mut new, mut old) = (String::with_capacity(4 << 10), Cuts::default(), Cuts::default());
    let mut cut = |start: usize, filler| {
        let end = end_of_value(bytes, start)?;
        rest.extend([json.get(copied..start)?, filler]);
        copied = end;
        Some(end)
    };
    let mut cluster = |start, [spec, status]: [&mut _; 2]| {
        walk(bytes, start, |key, at| match key {
            b"metadata" => walk(bytes, at, |key, at| match key {
                b"managedFields" => cut(at, EMPTY),
                b"annotations" => {
                    walk(
                        bytes,
                        at,
                        |key, at| if key == LAST_APPLIED { cut(at, EMPTY) } else { end_of_value(bytes, at) },
                    )
                }
                _ => end_of_value(bytes, at),
            }),
            _ if bytes.get(at) != Some(&b'{') => end_of_value(bytes, at),
            b"spec" => cut(at, "null").inspect(|end| *spec = json.get(at..*end)),
            b"status" => cut(at, "null").inspect(|end| *status = json.get(at..*end)),
            _ => end_of_value(bytes, at),
        })
    };
    walk(bytes, 0, |key, at| match key {
        b"request" => walk(bytes, at, |key, at| match key {
            b"object" => cluster(at, [&mut new.spec, &mut new.status]),
            b"oldObject" => cluster(at, [&mut old.spec, &mut old.status]),
            _ => end_of_value(bytes, at),
        }),
        _ => end_of_value(bytes, at),
    })?;
    Some(Slim { json: rest + json.get(copied..)?, new, old })
}

/// Returns where the value at `start` ends. If it is a map, `visit` must do the same for the value of each key.
pub fn walk(json: &[u8], start: usize, mut visit: impl FnMut(&[u8], usize) -> Option<usize>) -> Option<usize> {
    if !json.get(start..)?.starts_with(b"{\"") {
        return end_of_value(json, start);
    }
    let mut before_key = start;
    loop {
        let colon = end_of_string(json, before_key + 1).filter(|at| json.get(*at) == Some(&b':'))?;
        let end = visit(&json[before_key + 2..colon - 1], colon + 1)?;
        match json.get(end..)? {
            [b',', b'"', ..] => before_key = end,
            [b'}', ..] => return Some(end + 1),
            _ => return None,
        }
    }
}

pub fn end_of_value(json: &[u8], start: usize) -> Option<usize> {
    match json.get(start)? {
        b'{' => end_of_brackets(json, start, [b'{', b'}']),
        b'[' => end_of_brackets(json, start, [b'[', b']']),
        b'"' => end_of_string(json, start),
        space if space.is_ascii_whitespace() => None,
        _ => json[start..].iter().position(|byte| b",}".contains(byte)).map(|length| start + length),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::seeded;

    fn awkward_json() -> impl Strategy<Value = Value> {
        let text = || r#"[\]\[{}"\\,:aé¢]{0,12}|status|managedFields"#;
        let scalar = prop_oneof![Just(Value::Null), any::<i8>().prop_map(Value::from), text().prop_map(Value::from)];
        scalar.prop_recursive(5, 40, 4, move |inner| {
            let list = prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from);
            prop_oneof![list, prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter)]
        })
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn cuts_those_four_and_nothing_else(bulk in awkward_json(), other in awkward_json()) {
            let review = |fields: &Value, spec: &Value, status: &Value| {
                let annotations = json!({"a": other, "kubectl.kubernetes.io/last-applied-configuration": fields});
                let metadata = json!({"annotations": annotations, "managedFields": fields, "name": other});
                let object = json!({"metadata": metadata, "spec": spec, "status": status, "x": {"status": other}});
                json!({"kind": other, "request": {"object": null, "oldObject": object, "options": object}})
            };
            let (spec, status) = (json!({"status": other}), json!({"pd": bulk}));
            let whole = review(&bulk, &spec, &status);
            let mut expected = review(&json!(""), &Value::Null, &Value::Null);
            expected["request"]["options"] = whole["request"]["options"].clone();

            let [whole, spec, status] = [whole, spec, status].map(|value| value.to_string());
            let slim = slim(&whole).unwrap();
            prop_assert_eq!(slim.json, expected.to_string());
            prop_assert_eq!((slim.new, slim.old), (Cuts::default(), Cuts { spec: Some(&spec), status: Some(&status) }));
        }
    }

    #[test]
    fn gives_up_on_a_review_that_is_cut_short() {
        let whole = r#"{"request":{"object":{"metadata":{"managedFields":[{"a\"":[]}]},"status":{"b":1}}}}"#;
        assert!((0..whole.len()).all(|length| slim(&whole[..length]).is_none()));
    }
}
