//! Cuts `managedFields`, kubectl's copy of the manifest, and `status` out of a review before it is parsed.
//!
//! They are most of its bytes. No rule reads the first two and few edits need the third, and finding where a value
//! ends is several times quicker than having serde_json skip it. It takes compact JSON, as an API server writes.

use super::scan::{end_of_brackets, end_of_string};

const LAST_APPLIED: &[u8] = b"kubectl.kubernetes.io/last-applied-configuration";

pub struct Slim<'a> {
    /// With an empty string in place of each value that was cut.
    pub json: String,
    pub status: Option<&'a str>,
    pub old_status: Option<&'a str>,
}

pub fn slim(json: &str) -> Option<Slim<'_>> {
    let (bytes, mut copied) = (json.as_bytes(), 0);
    let (mut rest, mut status, mut old_status) = (String::with_capacity(json.len().min(16 << 10)), None, None);
    let mut cut = |start: usize| {
        let end = end_of_value(bytes, start)?;
        rest.extend([json.get(copied..start)?, r#""""#]);
        copied = end;
        Some(end)
    };
    let mut cluster = |start, status: &mut _| {
        walk(bytes, start, |key, at| match key {
            b"metadata" => walk(bytes, at, |key, at| match key {
                b"managedFields" => cut(at),
                b"annotations" => {
                    walk(bytes, at, |key, at| if key == LAST_APPLIED { cut(at) } else { end_of_value(bytes, at) })
                }
                _ => end_of_value(bytes, at),
            }),
            b"status" if bytes.get(at) == Some(&b'{') => cut(at).inspect(|end| *status = json.get(at..*end)),
            _ => end_of_value(bytes, at),
        })
    };
    walk(bytes, 0, |key, at| match key {
        b"request" => walk(bytes, at, |key, at| match key {
            b"object" => cluster(at, &mut status),
            b"oldObject" => cluster(at, &mut old_status),
            _ => end_of_value(bytes, at),
        }),
        _ => end_of_value(bytes, at),
    })?;
    Some(Slim { json: rest + json.get(copied..)?, status, old_status })
}

/// Returns where the value at `start` ends. If it is a map, `visit` must do the same for the value of each key.
fn walk(json: &[u8], start: usize, mut visit: impl FnMut(&[u8], usize) -> Option<usize>) -> Option<usize> {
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

fn end_of_value(json: &[u8], start: usize) -> Option<usize> {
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
        fn cuts_those_three_and_nothing_else(bulk in awkward_json(), other in awkward_json()) {
            let review = |fields: &Value, status: &Value| {
                let annotations = json!({"a": other, "kubectl.kubernetes.io/last-applied-configuration": fields});
                let metadata = json!({"annotations": annotations, "managedFields": fields, "name": other});
                let object = json!({"metadata": metadata, "spec": {"status": other}, "status": status});
                json!({"kind": other, "request": {"object": null, "oldObject": object, "options": object}})
            };
            let status = json!({"pd": bulk});
            let whole = review(&bulk, &status);
            let mut expected = review(&json!(""), &json!(""));
            expected["request"]["options"] = whole["request"]["options"].clone();

            let (whole, status) = (whole.to_string(), status.to_string());
            let slim = slim(&whole).unwrap();
            prop_assert_eq!(slim.json, expected.to_string());
            prop_assert_eq!((slim.status, slim.old_status), (None, Some(status.as_str())));
        }
    }

    #[test]
    fn gives_up_on_a_review_that_is_cut_short() {
        let whole = r#"{"request":{"object":{"metadata":{"managedFields":[{"a\"":[]}]},"status":{"b":1}}}}"#;
        assert!((0..whole.len()).all(|length| slim(&whole[..length]).is_none()));
    }
}
