//! The values that upstream's CRD stores and tidb-operator's Go types do not take.
//!
//! The operator decodes all clusters in one list, so one such value stops it for every tenant.

use serde_json::Value;

use crate::json::decode::{Fault, child_field};
use crate::values::Quantity;

const TIMES: [&str; 5] = ["beginTime", "createdAt", "lastTransitionTime", "lastUpdateTime", "podCreateTime"];
const QUANTITIES: [&str; 5] = ["currentCapacity", "modifiedCapacity", "resizedCapacity", "divisor", "sizeLimit"];
const MAPS_OF_QUANTITIES: [&str; 2] = ["requests", "limits"];
const INT32S: [&str; 14] = [
    "failureThreshold",
    "initialDelaySeconds",
    "periodSeconds",
    "successThreshold",
    "timeoutSeconds",
    "availableReplicas",
    "collisionCount",
    "currentReplicas",
    "leaderCount",
    "leaderCountBeforeUpgrade",
    "readyReplicas",
    "replicas",
    "resignDDLOwnerRetryCount",
    "updatedReplicas",
];
const INT64S: [&str; 5] = ["boundCount", "currentCount", "modifiedCount", "observedGeneration", "resizedCount"];
/// The maps in a spec with the users' own keys, which may be spelled like any of the above.
const FREE_FORM: [&str; 6] = ["annotations", "labels", "matchLabels", "nodeSelector", "options", "volumeAttributes"];

/// The faults in `value`, which stands at `field`.
pub fn faults(field: &str, value: &Value) -> Vec<Fault> {
    let mut found = Vec::new();
    walk(field, ["", ""], value, &mut found);
    found
}

fn walk(field: &str, [parent, key]: [&str; 2], value: &Value, found: &mut Vec<Fault>) {
    match value {
        Value::Object(_) if field.starts_with("spec") && FREE_FORM.contains(&key) => {}
        Value::Object(entries) => {
            // A component's config has a rule of its own.
            let is_component = field.strip_prefix("spec.").is_some_and(|rest| !rest.contains('.'));
            for (inner, value) in entries.iter().filter(|(inner, _)| !(is_component && *inner == "config")) {
                walk(&child_field(field, inner), [key, inner], value, found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                walk(&format!("{field}[{index}]"), [key, ""], item, found);
            }
        }
        Value::Null => {}
        _ => found.extend(expected(parent, key, value).map(|what| Fault::of(field, format!("expected {what}"), value))),
    }
}

/// What the scalar should have been, if it is something else.
fn expected(parent: &str, key: &str, value: &Value) -> Option<&'static str> {
    let (is_right, what) = if TIMES.contains(&key) {
        (value.as_str().is_some_and(is_time), "a time such as 2026-06-01T12:00:00Z")
    } else if QUANTITIES.contains(&key) || MAPS_OF_QUANTITIES.contains(&parent) {
        (<Quantity as serde::Deserialize>::deserialize(value).is_ok(), "a quantity such as 500m, 2 or 10Gi")
    } else if INT32S.contains(&key) {
        (value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()), "a whole number of 32 bits")
    } else if INT64S.contains(&key) {
        (value.is_i64(), "a whole number of 64 bits")
    } else {
        return None;
    };
    (!is_right).then_some(what)
}

/// RFC 3339 as Go reads it: upper case, with seconds, and in a year that it can write back.
fn is_time(text: &str) -> bool {
    let shape: String = text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
    let Some(rest) = shape.strip_prefix("0000-00-00T00:00:00") else { return false };
    let zone = rest.strip_prefix(".0").map_or(rest, |fraction| fraction.trim_start_matches('0'));
    let has_zone = zone == "Z" || (["+00:00", "-00:00"].contains(&zone) && text[text.len() - 5..] <= *"24:00");
    let is_leap_second = &text[17..19] == "60";
    let is_writable = |time: jiff::Timestamp| time.to_zoned(jiff::tz::TimeZone::UTC).year() >= 0;
    has_zone && !is_leap_second && text.parse().is_ok_and(is_writable)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn times_are_read_as_go_reads_them() {
        for good in ["2026-06-01T12:00:00Z", "2026-06-01T12:00:00.123456-07:00", "0001-01-01T00:00:00Z"] {
            assert!(is_time(good), "{good}");
        }
        let bad = [
            "2026-06-01t12:00:00Z",
            "2026-06-01T12:00:00z",
            "2026-06-01T12:00:60Z",
            "2026-06-01T12:00:00x5Z",
            "2026-06-01T12:00:00+25:00",
            "2026-06-01T12:00:00+0200",
            "2026-02-30T12:00:00Z",
            "0000-01-01T00:00:00+01:00",
            "9999-12-31T23:59:59-01:00",
            "",
        ];
        assert_eq!(bad.into_iter().find(|text| is_time(text)), None);
    }

    #[test]
    fn names_each_fault_and_leaves_the_users_own_keys_alone() {
        let fields =
            |root: &str, value: Value| faults(root, &value).into_iter().map(|fault| fault.field).collect::<Vec<_>>();
        let status = json!({"stores": {"labels": {"leaderCount": 1_u64 << 31, "lastTransitionTime": null}}});
        assert_eq!(fields("status", status), ["status.stores.labels.leaderCount"]);
        let bad = json!({"sizeLimit": "1e1.5"});
        let spec = json!({"pd": {"config": bad, "labels": bad, "volumes": [{"requests": {"config": "1e1.5"}}]}});
        assert_eq!(fields("spec", spec), ["spec.pd.volumes[0].requests.config"]);
    }
}
