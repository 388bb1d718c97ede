//! What the controller heeds that a healthy pod does not show.

use anyhow::{Error, Result};
use serde_json::json;
use testbed::pd;

use crate::cluster::{Cluster, NAME, spec, with};
use crate::process::Controller;
use crate::world::World;

#[tokio::test]
async fn are_heeded() -> Result<()> {
    let world = World::start(None).await?;
    let controller = world.controller(&[])?;
    let all = tokio::try_join!(
        a_rollout_waits_for_warm_up(&world, &controller),
        pods_restart_on_request_and_off_a_foreign_template(&world, &controller),
        clusters_with_one_instance_label_are_both_held(&world),
        a_zones_last_store_stays(&world),
    );
    controller.explain(all).map(drop)
}

async fn a_rollout_waits_for_warm_up(world: &World, controller: &Controller) -> Result<()> {
    let tiflash = json!({"replicas": 1, "storageClaims": [{"resources": {"requests": {"storage": "1Gi"}}}]});
    let changes = json!({"version": "v7.5.0", "tiflash": tiflash, "tidb": {"replicas": 2}});
    let cluster = Cluster::create(&world.client, "warm-up", with(spec(1, 3), changes)).await?;
    cluster.settles().await?;
    let slow = [
        ("shop-pd-0", "is loading its regions", 1),
        ("shop-tiflash-0", "does not yet take queries", 2),
        ("shop-tikv-2", "pending replica", 3),
        ("shop-tidb-1", "does not answer on its status port", 6),
    ];
    world.pd.with("warm-up", NAME, |pd| pd.warming_up = slow.map(|(pod, ..)| pod.into()).into());

    cluster
        .edit_annotated(json!({"tidb.pingcap.com/tidb-min-ready-seconds": "0"}), json!({"version": "v7.5.1"}))
        .await?;
    for (pod, sign, restarts) in slow {
        cluster.says(&[&format!("{pod} has restarted, and"), sign]).await?;
        world.passes("warm-up", NAME, 2).await?;
        assert_eq!(controller.steps("warm-up", &["DeletePod"]).len(), restarts, "it did not wait for {pod}");
        world.pd.with("warm-up", NAME, |pd| pd.warming_up.remove(pod));
    }
    cluster.settles().await?;
    let steps = controller.steps("warm-up", &["DeletePod", "PauseDDL", "ResumeDDL"]);
    let last_four = Vec::from_iter(steps[5..].iter().flat_map(|step| step.split(' ').next()));
    assert_eq!(last_four, ["pause", "restart", "restart", "resume"], "{steps:?}");
    Ok(())
}

/// The whole way from the annotations and from a StatefulSet's hash to the planner.
async fn pods_restart_on_request_and_off_a_foreign_template(world: &World, controller: &Controller) -> Result<()> {
    let cluster =
        Cluster::create(&world.client, "requests", with(spec(1, 3), json!({"tidb": {"replicas": 1}}))).await?;
    cluster.settles().await?;
    let kubectl =
        async |line: &str| world.plane.kubectl(&Vec::from_iter(line.split(' ').chain(["-n", "requests"]))).await?.ok();
    kubectl("annotate pod shop-tikv-0 tidb.pingcap.com/evict-leader=delete").await?;
    cluster.says(&["Blocked=True RequestIgnored", "is neither none nor delete-pod"]).await?;
    kubectl("annotate pod shop-tikv-0 tidb.pingcap.com/evict-leader=delete-pod --overwrite").await?;
    controller.has_done("requests", Some("EndEviction")).await?;
    assert_eq!(controller.steps("requests", &["DeletePod"]), ["restart pod shop-tikv-0, as its annotation asks"]);

    cluster.edit(json!({"paused": true})).await?;
    cluster.says(&["Blocked=True Paused"]).await?;
    kubectl("set image statefulset/shop-tidb tidb=example/tidb:foreign").await?;
    kubectl("wait statefulset/shop-tidb --for jsonpath={.status.observedGeneration}=2 --timeout=180s").await?;
    cluster.delete("Pod", "shop-tidb-0").await?;
    cluster.status_shows("the foreign image", |status| status["summary"]["version"] == "foreign,v8.5.1").await?;
    cluster.edit(json!({"paused": false})).await?;
    cluster.settles().await?;
    assert_eq!(cluster.object("Pod", "shop-tidb-0").await?["spec"]["containers"][0]["image"], "pingcap/tidb:v8.5.1");
    let table = kubectl("get tc --no-headers").await?;
    assert_eq!(
        Vec::from_iter(table.split_whitespace().take(7)),
        ["shop", "True", "Ready", "v8.5.1", "1/1", "3/3", "1/1"]
    );
    Ok(())
}

async fn clusters_with_one_instance_label_are_both_held(world: &World) -> Result<()> {
    let cluster = Cluster::create(&world.client, "twins", spec(1, 1)).await?;
    cluster.settles().await?;
    let metadata = json!({"name": "blog", "labels": {"app.kubernetes.io/instance": NAME}});
    cluster.submit(json!({"metadata": metadata, "spec": spec(1, 1)})).await?;
    cluster.says(&["Blocked=True IdentityShared", "TidbCluster blog has the same label"]).await?;
    let wait = "wait tc/blog -n twins --for condition=Blocked --timeout=180s";
    world.plane.kubectl(&Vec::from_iter(wait.split(' '))).await?.ok()?;
    assert_eq!(Vec::from_iter(cluster.pods().await?.into_keys()), ["shop-pd-0", "shop-tikv-0"]);
    cluster.clusters().delete("blog", &Default::default()).await?;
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
