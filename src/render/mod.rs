//! Builds a cluster's Kubernetes objects from its spec. Pure.
//!
//! Pod templates, start scripts and config files are a stored format: if this module's output changes for the same
//! spec, upgrading tidb-guard restarts every database. The golden test in `tests/controller` pins them.

mod config_file;
pub mod marks;
mod object;
pub mod operator;
mod overlay;
mod pd;
mod pod;
mod script;
mod services;
mod tidb;
mod tiflash;
mod tikv;
mod workload;

use serde_json::{Value, json};

pub use self::object::{Digests, ObjectKind};
pub use self::pod::{Files, canonical};
pub use self::services::{AppliedObject, applied_objects};
pub use self::tidb::{password_secret, wants_password};
pub use self::workload::{Template, layout, probe, probe_name, slots_text, stateful_set};
use crate::cluster;
use crate::cluster::{Component, Resolved, TidbCluster, keys};
use crate::values::StringMap;

/// The key of the start script in a component's ConfigMap.
pub const SCRIPT_KEY: &str = "startup-script";
/// The component labels of the two objects that belong to no component.
pub const STATE_ROLE: &str = "guard-state";
pub const PROBE_ROLE: &str = "asts-probe";

/// Why a component cannot be built, naming the field at fault.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field} {why}")]
pub struct RenderError {
    pub field: String,
    pub why: String,
}

/// A component's pod template and the files that its pods mount.
pub fn server(spec: Resolved<'_>) -> Result<(Template, Files), RenderError> {
    let mut pod = pod::PodBuilder::new(spec)?;
    let files = match spec.component {
        Component::Pd => pd::build(&mut pod),
        Component::Tikv => tikv::build(&mut pod),
        Component::Tiflash => tiflash::build(&mut pod),
        Component::Tidb => tidb::build(&mut pod),
        Component::Ticdc
        | Component::Tiproxy
        | Component::Pump
        | Component::Tso
        | Component::Scheduling
        | Component::Discovery => Err(RenderError { field: spec.block(), why: "is not run by the controller".into() }),
    }?;
    Ok((Template::new(pod.finish()), files))
}

pub fn config_map(cluster: &TidbCluster, component: Component, name: &str, files: &Files) -> Value {
    let metadata = metadata(cluster, name, cluster.selector_labels(component));
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": files.0})
}

pub fn state_name(cluster: &TidbCluster) -> String {
    format!("{}-guard-state", cluster.name())
}

pub fn state(cluster: &TidbCluster, state: &impl serde::Serialize) -> Value {
    let metadata = metadata(cluster, &state_name(cluster), own_labels(cluster, STATE_ROLE));
    let data = json!({marks::STATE_KEY: json!(state).to_string()});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

pub fn owner_references(cluster: &TidbCluster) -> Value {
    json!([{
        "apiVersion": cluster::API_VERSION, "kind": cluster::KIND, "name": cluster.name(), "uid": cluster.metadata.uid,
        "controller": true, "blockOwnerDeletion": true,
    }])
}

fn metadata(cluster: &TidbCluster, name: &str, labels: StringMap) -> Value {
    json!({"name": name, "namespace": cluster.namespace(), "labels": labels, "ownerReferences": owner_references(cluster)})
}

/// The labels of an object that belongs to the cluster and to none of its components.
fn own_labels(cluster: &TidbCluster, role: &str) -> StringMap {
    let mut labels = cluster.selector_labels(Component::Pd);
    labels.insert(keys::COMPONENT_LABEL.into(), role.into());
    labels
}

fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// `null`, and so left out, for an empty list or map.
fn unless_empty(value: impl serde::Serialize) -> Value {
    Some(json!(value)).filter(|value| *value != json!([]) && *value != json!({})).unwrap_or_default()
}
