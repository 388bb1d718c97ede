//! The Nodes and StorageClasses.

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use super::provisioner::PROVISIONER;

/// Enough for five PD members and a spare under required host anti-affinity.
const NODES: usize = 6;
const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];
const DEFAULT_CLASS: &str = "standard";

pub(super) async fn register(client: &Client) -> Result<()> {
    for (index, zone) in ZONES.iter().cycle().take(NODES).enumerate() {
        add_node(client, &format!("node-{index}"), zone).await?;
    }
    add_class(client, DEFAULT_CLASS, true).await?;
    add_class(client, "fixed", false).await
}

/// The control plane runs no node lifecycle controller, so a node stays Ready without heartbeats.
async fn add_node(client: &Client, name: &str, zone: &str) -> Result<()> {
    let api = Api::<Node>::all(client.clone());
    let labels = json!({
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "topology.kubernetes.io/region": "simulated",
        "topology.kubernetes.io/zone": zone,
    });
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}});
    api.patch(name, &PatchParams::apply("testbed"), &Patch::Apply(node)).await?;
    let room = json!({"cpu": "10000", "memory": "100Ti", "ephemeral-storage": "100Ti", "pods": "5000"});
    let ready = json!({"type": "Ready", "status": "True", "reason": "Simulated"});
    let status = json!({"status": {"capacity": room, "allocatable": room, "conditions": [ready]}});
    api.patch_status(name, &PatchParams::default(), &Patch::Merge(status)).await?;
    // The API server taints every new node as not ready.
    api.patch(name, &PatchParams::default(), &Patch::Merge(json!({"spec": {"taints": null}}))).await?;
    Ok(())
}

pub(super) async fn add_class(client: &Client, name: &str, expandable: bool) -> Result<()> {
    let annotations = json!({"storageclass.kubernetes.io/is-default-class": (name == DEFAULT_CLASS).to_string()});
    let class = json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name, "annotations": annotations},
        "provisioner": PROVISIONER,
        "allowVolumeExpansion": expandable,
    });
    Api::<StorageClass>::all(client.clone()).patch(name, &PatchParams::apply("testbed"), &Patch::Apply(class)).await?;
    Ok(())
}
