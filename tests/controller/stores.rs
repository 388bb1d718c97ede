//! What the controller waits for that a healthy pod does not show.

use anyhow::{Error, Result};
use serde_json::json;
use testbed::pd;

use crate::cluster::{Cluster, NAME, spec, with};
use crate::process::Controller;
use crate::world::World;

#[tokio::test]
async fn are_waited_for() -> Result<()> {
    let world = World::start(None).await?;
    let controller = world.controller(&[])?;
    let all = tokio::try_join!(a_rollout_waits_for_warm_up(&world, &controller), a_zones_last_store_stays(&world));
    controller.explain(all).map(drop)
}

async fn a_rollout_waits_for_warm_up(world: &World, controller: &Controller) -> Result<()> {
    let tiflash = json!({"replicas": 1, "storageClaims": [{"resources": {"requests": {"storage": "1Gi"}}}]});
    let changes = json!({"version": "v7.5.0", "tiflash": tiflash});
    let cluster = Cluster::create(&world.client, "warm-up", with(spec(1, 3), changes)).await?;
    cluster.settles().await?;
    let slow = ["shop-pd-0", "shop-tiflash-0", "shop-tikv-2"];
    world.pd.with("warm-up", NAME, |pd| pd.warming_up = slow.map(String::from).into());

    cluster.edit(json!({"version": "v7.5.1"})).await?;
    for (earlier, pod) in slow.into_iter().enumerate() {
        cluster.says(&[&format!("{pod} has restarted, and is catching up")]).await?;
        world.passes("warm-up", NAME, 2).await?;
        assert_eq!(controller.steps("warm-up", &["DeletePod"]).len(), earlier + 1, "it did not wait for {pod}");
        world.pd.with("warm-up", NAME, |pd| pd.warming_up.remove(pod));
    }
    cluster.settles().await.map(drop)
}

async fn a_zones_last_store_stays(world: &World) -> Result<()> {
    let cluster = Cluster::create(&world.client, "zones", spec(1, 4)).await?;
    cluster.settles().await?;
    // No node has this label, so the controller leaves it alone.
    let place = |pd: &mut pd::Cluster, ordinal: usize, rack: &str| {
        pd.store_mut(&format!("shop-tikv-{ordinal}")).labels.insert("rack".into(), rack.into());
    };
    let isolated = world.pd.with("zones", NAME, |pd| {
        ["a", "a", "b", "c"].into_iter().enumerate().for_each(|(ordinal, rack)| place(pd, ordinal, rack));
        pd.settle();
        pd.set_config("replication.location-labels", "rack").and(pd.set_config("replication.isolation-level", "rack"))
    });
    isolated.map_err(Error::msg)?;

    cluster.edit(json!({"tikv": {"replicas": 3}})).await?;
    cluster.says(&["Blocked=True RemovalUnsafe", "(shop-tikv-3) is not drained", "each in another rack"]).await?;
    world.pd.with("zones", NAME, |pd| place(pd, 1, "c"));
    cluster.settles().await?;
    assert_eq!(cluster.ordinals("tikv").await?, [0, 1, 2]);
    Ok(())
}
