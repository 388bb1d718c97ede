//! Finds the field of the spec that a place in a pod or a Service came from.

use serde_json::Value;

use super::shape::Step;
use crate::cluster::Resolved;
use crate::json::decode::{child_field, pointer_to};

/// Each row has a place in the object, where `*` is any item of a list, and the field of a component's block, or of
/// the spec, that fills it. The empty field is the block itself, whose fields have the same names.
pub type Origins = [(&'static str, &'static str)];

pub const POD: &Origins = &[
    ("metadata", ""),
    ("spec.securityContext", "podSecurityContext"),
    ("spec.serviceAccountName", "serviceAccount"),
    ("spec.volumes", "additionalVolumes"),
    ("spec.containers", "additionalContainers"),
    ("spec", ""),
    ("spec.containers.*", ""),
    ("spec.containers.*.resources", ""),
    ("spec.containers.*.volumeMounts", "additionalVolumeMounts"),
    ("spec.containers.*.volumeMounts", "storageVolumes"),
    ("spec.containers.*", "logTailer"),
    ("spec.containers.*.resources", "logTailer"),
    ("spec.containers.*", "slowLogTailer"),
    ("spec.containers.*.resources", "slowLogTailer"),
    ("spec.containers.*", "helper"),
    ("spec.initContainers.*", "initializer"),
    ("spec.initContainers.*.resources", "initializer"),
    ("spec.initContainers.*.resources", ""),
    ("spec.initContainers.*", "helper"),
];

pub const SERVICE: &Origins = &[
    ("metadata", "service"),
    ("spec.ports", "service.additionalPorts"),
    ("spec", "service"),
    ("spec.ports.*", "service"),
    ("spec.ports.*.name", "service.portName"),
    ("spec.ports.*.nodePort", "service.mysqlNodePort"),
    ("spec.ports.*.nodePort", "service.statusNodePort"),
];

/// The component's block, if no field can be found.
pub fn field(object: &Value, path: &[Step], origins: &Origins, spec: Resolved<'_>, spec_json: &Value) -> String {
    let block = spec.block();
    let candidates = origins.iter().flat_map(|origin| [(origin, block.as_str()), (origin, "spec")]);
    let found = candidates.filter_map(|((place, key), parent)| {
        let (made, rest) = descend(object, path, place)?;
        let field = if key.is_empty() { parent.to_owned() } else { format!("{parent}.{key}") };
        follow(made, spec_json.pointer(&pointer_to(&field))?, rest, field)
    });
    found.min_by_key(|(_, is_same)| !is_same).map_or(block.clone(), |(field, _)| field)
}

/// The value at `place` and the rest of the path, if the path leads through there.
fn descend<'a>(object: &'a Value, path: &'a [Step], place: &str) -> Option<(&'a Value, &'a [Step])> {
    place.split('.').try_fold((object, path), |(value, path), wanted| match path.split_first()? {
        (Step::Key(key), rest) if key == wanted => Some((&value[key], rest)),
        (Step::Index(index), rest) if wanted == "*" => Some((&value[index], rest)),
        _ => None,
    })
}

/// Takes the path in what was made and in what was given. Also says whether it leads to the same value in both.
fn follow(made: &Value, given: &Value, path: &[Step], field: String) -> Option<(String, bool)> {
    match path.split_first() {
        None => Some((field, made == given)),
        Some((Step::Index(index), rest)) => {
            let at = place_in(given.as_array()?, made.as_array()?, *index)?;
            follow(&made[index], &given[at], rest, format!("{field}[{at}]"))
        }
        Some((Step::Key(key), rest)) => match given.get(key) {
            Some(inner) => follow(&made[key], inner, rest, child_field(&field, key)),
            // What is missing is missing from both. Kubernetes' types spell a required field out as its zero.
            None => [Value::Null, "".into(), 0.into(), Value::Array(Vec::new())]
                .contains(&made[key])
                .then(|| (child_field(&field, key), made[key].is_null())),
        },
    }
}

/// Where the user's list has the item, given that the reconciler's own items may stand before and after theirs.
fn place_in(given: &[Value], made: &[Value], index: usize) -> Option<usize> {
    let Some(key) =
        ["mountPath", "containerPort", "name", "port"].into_iter().find(|key| made[index].get(key).is_some())
    else {
        return (index < given.len()).then_some(index);
    };
    let is_alike = |item: &Value| item[key] == made[index][key] || (item[key].is_null() && made[index][key] == "");
    let later = made[index + 1..].iter().filter(|item| is_alike(item)).count();
    given.iter().enumerate().rev().filter(|(_, item)| is_alike(item)).nth(later).map(|(at, _)| at)
}
