//! Lays a user's container over a built-in one of the same name, as a strategic merge patch would.

use serde_json::Value;

use crate::cluster::Reconciler;

/// The key by which the items of a container's list field are matched; other lists are replaced whole.
fn merge_key(field: &str) -> Option<&'static str> {
    match field {
        "env" => Some("name"),
        "ports" => Some("containerPort"),
        "volumeMounts" => Some("mountPath"),
        "volumeDevices" => Some("devicePath"),
        _ => None,
    }
}

/// Merges each of `extra` into the item with the same `key`, or appends it.
pub fn overlay_list(items: &mut Vec<Value>, extra: &[Value], key: &str, reconciler: Reconciler) {
    for item in extra {
        match items.iter_mut().find(|known| known.get(key) == item.get(key)) {
            Some(known) => overlay(known, item, reconciler),
            None => items.push(item.clone()),
        }
    }
}

fn overlay(base: &mut Value, patch: &Value, reconciler: Reconciler) {
    let (Value::Object(fields), Value::Object(changes)) = (&mut *base, patch) else {
        *base = patch.clone();
        return;
    };
    // These are alternatives: keeping ours beside the user's, as tidb-operator does, would make the pod invalid.
    for choice in [&["exec", "httpGet", "tcpSocket", "grpc"][..], &["value", "valueFrom"]] {
        if reconciler == Reconciler::TidbGuard && choice.iter().any(|field| changes.contains_key(*field)) {
            fields.retain(|field, _| !choice.contains(&field.as_str()));
        }
    }
    for (field, change) in changes {
        match (fields.entry(field).or_insert(Value::Null), change, merge_key(field)) {
            (_, Value::Null, _) => {}
            (Value::Array(items), Value::Array(extra), Some(key)) => overlay_list(items, extra, key, reconciler),
            (known, _, _) => overlay(known, change, reconciler),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_container_of_the_same_name_is_merged_and_another_is_added() {
        let mut containers = vec![json!({
            "name": "pd", "command": ["a", "b"], "env": [{"name": "TZ", "value": "UTC"}],
            "readinessProbe": {"tcpSocket": {"port": 1}, "periodSeconds": 2},
        })];
        let extra = [
            json!({"name": "pd", "command": ["c"], "env": [{"name": "X", "value": "1"}],
                   "readinessProbe": {"exec": {"command": ["true"]}}}),
            json!({"name": "agent"}),
        ];
        overlay_list(&mut containers, &extra, "name", Reconciler::TidbGuard);
        let merged = json!({
            "name": "pd", "command": ["c"], "env": [{"name": "TZ", "value": "UTC"}, {"name": "X", "value": "1"}],
            "readinessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 2},
        });
        assert_eq!(containers, [merged, json!({"name": "agent"})]);
    }
}
