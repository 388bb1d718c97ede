//! The review path, fed with edits to a running cluster. Unlike mutated JSON, nearly every input reaches the rules.
//!
//! Each line is `SIDE PATH VALUE`. The side is `<` for the old object, `>` for the new one and `=` for both. The
//! path's steps are separated by `:`. A value that is not JSON is text, in which `;` ends a line. A line `+` makes
//! the edit a create.

use serde_json::{Value, json};

use crate::surroundings::CLUSTER;

pub fn check(text: &str) {
    let (mut old, mut new) = (CLUSTER.clone(), CLUSTER.clone());
    for line in text.lines() {
        let [side, path, value] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { continue };
        let value = serde_json::from_str(value).unwrap_or_else(|_| Value::from(value.replace(';', "\n")));
        for (object, own_side) in [(&mut old, "<"), (&mut new, ">")] {
            if side == own_side || side == "=" {
                set(object, path, value.clone());
            }
        }
    }
    let (operation, old) = if text.lines().any(|line| line == "+") { ("CREATE", Value::Null) } else { ("UPDATE", old) };
    let request = json!({"uid": "uid", "operation": operation, "object": new, "oldObject": old});
    crate::review::check_well_formed(&json!({"request": request}));
}

fn set(mut place: &mut Value, path: &str, value: Value) {
    for key in path.split(':').take(12) {
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[key];
    }
    *place = value;
}
