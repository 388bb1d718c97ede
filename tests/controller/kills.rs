//! A migration in which the controller is killed after every step.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use kube::ResourceExt;
use testbed::eventually;

use crate::cluster::Cluster;
use crate::process::Controller;

/// The names of the cluster's StatefulSets in an API group.
pub async fn sets(cluster: &Cluster, group: &str) -> Result<Vec<String>> {
    Ok(cluster
        .api(group, "v1", "StatefulSet")
        .list(&Default::default())
        .await?
        .iter()
        .map(ResourceExt::name_any)
        .collect())
}

/// Fails unless these are the only StatefulSets, all of this group, and own every pod.
async fn has_migrated(cluster: &Cluster, group: &str, names: &[&str]) -> Result<()> {
    let (native, advanced) = (sets(cluster, "apps").await?, sets(cluster, "apps.pingcap.com").await?);
    let (wanted, other) = if group == "apps" { (&native, &advanced) } else { (&advanced, &native) };
    let conditions = cluster.get().await?["status"]["conditions"].take();
    ensure!(wanted == names && other.is_empty(), "native: {native:?}; advanced: {advanced:?}; {conditions:#}");
    for pod in cluster.api("", "v1", "Pod").list(&Default::default()).await? {
        let owners = pod.owner_references();
        ensure!(
            owners.iter().any(|owner| owner.api_version == format!("{group}/v1")),
            "{} has {owners:?}",
            pod.name_any()
        );
    }
    Ok(())
}

/// Kills each controller as soon as it has logged a step, and returns the steps that the killed ones took.
pub async fn migrate_with_kills(
    cluster: &Cluster,
    group: &str,
    names: &[&str],
    start: impl Fn() -> Result<Controller>,
) -> Result<BTreeSet<String>> {
    let mut killed_after = BTreeSet::new();
    for _ in 0..60 {
        let controller = start()?;
        let done = eventually(group, || has_migrated(cluster, group, names));
        tokio::select! {
            biased;
            stepped = controller.has_done(cluster.namespace, None) => {
                stepped?;
                killed_after.extend(controller.actions(cluster.namespace).into_iter().map(|(action, _)| action));
            }
            done = done => {
                controller.explain(done)?;
                controller.explain(cluster.settles().await)?;
                return Ok(killed_after);
            }
        }
    }
    bail!("the migration goes round in circles: {killed_after:?}")
}
