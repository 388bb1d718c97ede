//! Makes, grows and deletes volumes. The real controller manager binds and releases them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;

use super::flags::quantity;
use crate::cache::{Watches, report};

pub(super) const PROVISIONER: &str = "tidb-guard.dev/testbed";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

pub(super) async fn run(watches: Watches, dir: PathBuf) {
    let classes = watches.cache::<StorageClass>(()).await;
    let claims = watches.cache::<PersistentVolumeClaim>(()).await;
    let volumes = watches.cache::<PersistentVolume>(()).await;
    let client = &watches.client;
    loop {
        for claim in claims.state_filter(|claim| claim.metadata.deletion_timestamp.is_none()) {
            let class = claim.spec.as_ref().and_then(|spec| spec.storage_class_name.as_ref());
            let class = class.and_then(|name| classes.get(&ObjectRef::new(name)));
            if let Some(class) = class.filter(|class| class.provisioner == PROVISIONER) {
                report("provisioning a volume", provision(client, &claim, &class, &volumes, &dir).await);
                report("expanding a volume", expand(client, &claim).await);
            }
        }
        for volume in volumes.state() {
            report("deleting a volume", reclaim(client, &volume, &dir).await);
        }
        watches.changed(Duration::from_secs(2)).await;
    }
}

fn requested(claim: &PersistentVolumeClaim) -> Option<&Quantity> {
    claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage")
}

pub(super) fn capacity(claim: &PersistentVolumeClaim) -> Option<u64> {
    quantity(&claim.status.as_ref()?.capacity.as_ref()?.get("storage")?.0)
}

pub(super) fn volume_name(claim: &PersistentVolumeClaim) -> Option<&str> {
    claim.spec.as_ref()?.volume_name.as_deref()
}

async fn provision(
    client: &Client,
    claim: &PersistentVolumeClaim,
    class: &StorageClass,
    volumes: &Store<PersistentVolume>,
    dir: &Path,
) -> Result<()> {
    let name = format!("pvc-{}", claim.uid().unwrap_or_default());
    // The controller manager sets this once no existing volume fits and, if the class says so, a node is chosen.
    let asked = claim.annotations().contains_key("volume.kubernetes.io/storage-provisioner");
    if !asked || volume_name(claim).is_some() || volumes.get(&ObjectRef::new(&name)).is_some() {
        return Ok(());
    }
    let volume = serde_json::from_value(json!({
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: PROVISIONER}},
        "spec": {
            "accessModes": claim.spec.as_ref().map(|spec| &spec.access_modes),
            "capacity": {"storage": requested(claim)},
            "claimRef": claim.object_ref(&()),
            "hostPath": {"path": dir.join(&name)},
            "persistentVolumeReclaimPolicy": class.reclaim_policy,
            "storageClassName": class.name_any(),
        },
    }))?;
    Api::<PersistentVolume>::all(client.clone()).create(&PostParams::default(), &volume).await?;
    Ok(())
}

/// The API server has already refused growth in a class that does not allow it.
async fn expand(client: &Client, claim: &PersistentVolumeClaim) -> Result<()> {
    let (Some(volume), Some(wanted), Some(current)) = (volume_name(claim), requested(claim), capacity(claim)) else {
        return Ok(());
    };
    if quantity(&wanted.0) > Some(current) {
        let (params, size) = (PatchParams::default(), json!({"capacity": {"storage": wanted}}));
        Api::<PersistentVolume>::all(client.clone())
            .patch(volume, &params, &Patch::Merge(json!({"spec": size})))
            .await?;
        let claims = Api::<PersistentVolumeClaim>::namespaced(client.clone(), &claim.namespace().unwrap_or_default());
        let status = json!({"metadata": {"resourceVersion": claim.resource_version()}, "status": size});
        claims.patch_status(&claim.name_any(), &params, &Patch::Merge(status)).await?;
    }
    Ok(())
}

async fn reclaim(client: &Client, volume: &PersistentVolume, dir: &Path) -> Result<()> {
    let ours = volume.annotations().get(PROVISIONED_BY).is_some_and(|name| name == PROVISIONER);
    let released = volume.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Released");
    let policy = volume.spec.as_ref().and_then(|spec| spec.persistent_volume_reclaim_policy.as_deref());
    if ours && released && policy == Some("Delete") && volume.metadata.deletion_timestamp.is_none() {
        let unchanged = Preconditions { resource_version: volume.resource_version(), uid: volume.uid() };
        let params = DeleteParams::default().preconditions(unchanged);
        Api::<PersistentVolume>::all(client.clone()).delete(&volume.name_any(), &params).await?;
        let _ = std::fs::remove_dir_all(dir.join(volume.name_any()));
    }
    Ok(())
}
