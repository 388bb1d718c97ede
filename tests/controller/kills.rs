//! A migration in which the controller is killed after every step. Shared with the lab tests.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use kube::ResourceExt;
use kube::api::DynamicObject;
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

/// Whether these are the only StatefulSets, all of this group, and own every pod.
async fn has_migrated(cluster: &Cluster, group: &str, names: &[&str]) -> Result<bool> {
    let pods = cluster.api("", "v1", "Pod").list(&Default::default()).await?;
    let is_adopted =
        |pod: &DynamicObject| pod.owner_references().iter().any(|owner| owner.api_version == format!("{group}/v1"));
    let all = [sets(cluster, "apps").await?, sets(cluster, "apps.pingcap.com").await?].concat();
    Ok(pods.iter().all(is_adopted) && all == names && sets(cluster, group).await? == all)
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
        let done = eventually("the migration", || async {
            ensure!(has_migrated(cluster, group, names).await?);
            Ok(())
        });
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
