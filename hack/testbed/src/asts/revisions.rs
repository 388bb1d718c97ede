//! ControllerRevisions. The real controller compares their bytes, so what counts is how it encodes a template.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::apimachinery::pkg::runtime::RawExtension;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::set::Set;

/// Marks the revisions of a native StatefulSet that the Advanced one of this name is to take over.
pub(super) const MARKER: &str = "apps.pingcap.com/upgrade-to-asts";

/// Fields that are newer than the real controller's Kubernetes types, which drop them from revisions and pods alike.
const UNKNOWN_FIELDS: [&str; 12] = [
    "appArmorProfile",
    "ephemeral",
    "fsGroupChangePolicy",
    "grpc",
    "hostUsers",
    "matchLabelKeys",
    "minDomains",
    "namespaceSelector",
    "resizePolicy",
    "schedulingGates",
    "seccompProfile",
    "setHostnameAsFQDN",
];

fn drop_unknown_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !UNKNOWN_FIELDS.contains(&name.as_str()));
            fields.values_mut().for_each(drop_unknown_fields);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_unknown_fields),
        _ => {}
    }
}

/// Nothing is defaulted. Unlike Kubernetes from 1.34 on, it writes a null `creationTimestamp`.
fn encode(set: &Set) -> Value {
    let mut template = json!(set.spec.template);
    drop_unknown_fields(&mut template["spec"]);
    template["$patch"] = json!("replace");
    template["metadata"]["creationTimestamp"] = Value::Null;
    for list in ["containers", "initContainers"] {
        let containers = template["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        containers.filter(|container| container["resources"].is_null()).for_each(|c| c["resources"] = json!({}));
    }
    json!({"spec": {"template": template}})
}

/// The revision for the set's template.
pub(super) fn new_revision(set: &Set, number: i64) -> ControllerRevision {
    let data = encode(set);
    let hash = format!("{:010x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(data.to_string()) >> 24);
    let mut revision = ControllerRevision { data: Some(RawExtension(data)), revision: number, ..Default::default() };
    revision.metadata.name = Some(format!("{}-{hash}", set.name));
    revision.metadata.labels = set.spec.template.metadata.as_ref().and_then(|metadata| metadata.labels.clone());
    revision.labels_mut().insert("controller.kubernetes.io/hash".into(), hash);
    revision.metadata.annotations.clone_from(&set.metadata.annotations);
    revision.metadata.owner_references = Some(vec![set.owner.clone()]);
    revision
}
