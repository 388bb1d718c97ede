//! The pods and claims that a spec gives.

use serde::Deserialize;
use serde_json::{Value, json};
use tidb_guard::cluster::{Component, TidbCluster};
use tidb_guard::render;

use super::cluster::{self, Edited};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ready,
    /// It has a node, and its server does not run.
    Stopped,
    Pending,
}

/// `None` if the spec gives no pod.
pub fn pod(object: &Value, component: Component, ordinal: u32, state: State) -> Option<Value> {
    let cluster = TidbCluster::from_value(object);
    let (template, _) = render::server(cluster.component(component)?).ok()?;
    let mut pod = template.mounting("config").with(json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata.name": component.pod_name(cluster.name(), ordinal), "metadata.namespace": cluster.namespace(),
        "spec.nodeName": (state != State::Pending).then_some("node"),
        "status.phase": if state == State::Ready { "Running" } else { "Pending" },
        "status.conditions": [{"type": "Ready", "status": if state == State::Ready { "True" } else { "False" }}],
    }));
    let claimed =
        cluster.component(component)?.volumes().into_iter().map(|one| json!({"name": one.template, "emptyDir": {}}));
    pod["spec"]["volumes"].as_array_mut()?.extend(claimed);
    Some(pod)
}

/// With the size and the class that the spec has for this claim template, if any.
pub fn claim(object: &Value, template: &str, ordinal: u32) -> Value {
    let cluster = TidbCluster::from_value(object);
    let volume = cluster.components().flat_map(|one| one.volumes()).find(|volume| volume.template == template);
    let (size, class) = volume.map(|volume| (volume.size, volume.class)).unwrap_or_default();
    let size = size.map_or("1Gi".into(), |size| size.to_string());
    let claim = cluster::claim(cluster.namespace(), template, ordinal as usize);
    claim
        .with(json!({"spec.resources.requests.storage": size, "spec.storageClassName": class, "status.phase": "Bound"}))
}
