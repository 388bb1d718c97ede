//! What `kubectl apply` makes of a manifest and the object that is stored.

use serde_json::Value;

use crate::cluster::keys::LAST_APPLIED;
use crate::json::cost;

/// Apply removes only what it set itself, so annotations and fields that others set stay.
///
/// If the stored object was not applied, or the manifest is itself an export, the manifest replaces it.
pub fn as_applied(stored: &Value, manifest: Value) -> Value {
    let last_applied = stored["metadata"]["annotations"][LAST_APPLIED].as_str();
    let last_applied =
        last_applied.filter(|json| cost::STATUS.check(json).is_ok()).and_then(|json| serde_json::from_str(json).ok());
    let Some(last_applied) = last_applied.filter(|_| manifest["metadata"]["uid"].is_null()) else { return manifest };
    let mut merged = stored.clone();
    remove_dropped(&mut merged, &last_applied, &manifest);
    json_patch::merge(&mut merged, &manifest);
    merged
}

fn remove_dropped(stored: &mut Value, last_applied: &Value, manifest: &Value) {
    let (Some(stored), Some(last_applied)) = (stored.as_object_mut(), last_applied.as_object()) else { return };
    for (key, was) in last_applied {
        match (stored.get_mut(key), manifest.get(key)) {
            (Some(inner), Some(is)) => remove_dropped(inner, was, is),
            // kubectl always sends annotations, since its own is one.
            (Some(inner), None) if key == "annotations" && inner.get(LAST_APPLIED).is_some() => {
                remove_dropped(inner, was, &Value::Null)
            }
            _ => drop(stored.remove(key)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keeps_what_others_set_and_drops_what_it_set() {
        let last = json!({"metadata": {"annotations": {"mine": "1"}}, "spec": {"a": 1, "b": 2}}).to_string();
        let annotations = json!({LAST_APPLIED: last, "mine": "1", "theirs": "2"});
        let stored = json!({"metadata": {"annotations": annotations}, "spec": {"a": 1, "b": 2, "c": 3}});
        let merged = as_applied(&stored, json!({"metadata": {}, "spec": {"a": 5}}));
        assert_eq!(merged["spec"], json!({"a": 5, "c": 3}));
        assert_eq!(merged["metadata"]["annotations"], json!({LAST_APPLIED: last, "theirs": "2"}));
    }
}
