//! Lost volumes, lost members and edits that the webhook would have refused.

use anyhow::{Result, ensure};
use kube::ResourceExt;
use serde_json::{Value, json};
use testbed::eventually;
use testbed::pd::Request;

use crate::cluster::{Cluster, NAME, keys, with};
use crate::process::Controller;
use crate::world::World;

#[tokio::test]
async fn loses_no_data() -> Result<()> {
    let world = World::start(None).await?;
    let controller = world.controller(&[("failover-period", "8s")])?;
    let scenarios = tokio::try_join!(
        a_wiped_founder_rejoins(&world),
        a_lost_pd_is_founded_again_only_for_pd_recover(&world),
        a_pd_without_quorum_stops_and_keeps_its_members(&world),
        a_store_that_lost_its_volume_is_explained(&world),
        unsafe_edits_are_held_and_the_rest_goes_on(&world, &controller),
        stores_and_tidb_get_spares(&world),
        a_cut_made_while_suspended_is_drained(&world),
        a_deleted_cluster_is_restored_onto_its_volumes(&world),
    );
    controller.explain(scenarios).map(drop)
}

/// With no failover, unless a scenario asks for it.
fn spec(pd: u32, tikv: u32) -> Value {
    with(crate::cluster::spec(pd, tikv), json!({"pd": {"maxFailoverCount": 0}, "tikv": {"maxFailoverCount": 0}}))
}

fn foundings(world: &World, cluster: &Cluster) -> usize {
    world.pd.with_site(cluster.namespace, NAME, |site| site.foundings.len())
}

/// A new cluster is Ready while its first store still holds the only copy of most regions. If that store is lost
/// then, so are they, and it can never be drained.
async fn settles_with_regions_replicated(world: &World, cluster: &Cluster) -> Result<()> {
    cluster.settles().await?;
    world.pd.with(cluster.namespace, NAME, |pd| {
        pd.settle();
        ensure!(pd.regions.iter().all(|region| region.peers.len() == 3), "{:?}", pd.regions);
        Ok(())
    })
}

async fn a_wiped_founder_rejoins(world: &World) -> Result<()> {
    let cluster = Cluster::create(&world.client, "wiped", spec(3, 0)).await?;
    let before = cluster.settles().await?;
    cluster.lose_volume("pd", 0).await?;
    let founder = |status: &Value| status["pd"]["members"]["shop-pd-0"].clone();
    let is_new = |status: &Value| founder(status)["health"] == true && founder(status)["id"] != founder(&before)["id"];
    assert_eq!(cluster.status_shows("to take its founder back", is_new).await?["clusterID"], before["clusterID"]);

    // A join that crashed halfway blocks every later one until its member is removed.
    let peer = "http://shop-pd-3.shop-pd-peer.wiped.svc:2380";
    eventually("the half join", || async {
        world.pd.with("wiped", NAME, |pd| pd.add_member(peer)).map_err(anyhow::Error::msg)
    })
    .await?;
    cluster.edit(json!({"pd": {"replicas": 4}})).await?;
    assert_eq!(keys(&cluster.settles().await?["pd"]["members"]).len(), 4);
    assert_eq!(foundings(world, &cluster), 1);
    Ok(())
}

async fn a_lost_pd_is_founded_again_only_for_pd_recover(world: &World) -> Result<()> {
    let cluster = Cluster::create(&world.client, "recover", spec(1, 1)).await?;
    let id = cluster.settles().await?["clusterID"].take();
    let volume = cluster.claim("tikv-shop-tikv-0").await?;
    cluster.lose_volume("pd", 0).await?;
    cluster.delete("ConfigMap", "shop-guard-state").await?;
    cluster.edit_annotated(json!({"tidb-guard.dev/pd-recover": "1"}), json!({})).await?;
    cluster.says(&["Blocked=True PDDataLost", &format!("pd-recover={}", id.as_str().unwrap_or_default())]).await?;
    assert_eq!(foundings(world, &cluster), 1);

    cluster.edit_annotated(json!({"tidb-guard.dev/pd-recover": id}), json!({})).await?;
    cluster.says(&["Blocked=True ClusterIDMismatch", "pd-recover -cluster-id"]).await?;
    let old_id = id.as_str().unwrap_or_default().parse()?;
    world.pd.with("recover", NAME, |pd| pd.id = old_id);
    world.nodes.restart("recover", "shop-tikv-0");
    assert_eq!(cluster.settles().await?["clusterID"], id);
    assert_eq!(cluster.claim("tikv-shop-tikv-0").await?.uid(), volume.uid());

    cluster.lose_volume("pd", 0).await?;
    cluster.says(&["Blocked=True PDDataLost", "spent"]).await?;
    assert_eq!(foundings(world, &cluster), 2);
    Ok(())
}

async fn a_pd_without_quorum_stops_and_keeps_its_members(world: &World) -> Result<()> {
    let cluster = Cluster::create(&world.client, "zero", spec(2, 0)).await?;
    let before = cluster.settles().await?;
    cluster.edit(json!({"pd": {"replicas": 0}})).await?;
    cluster.says(&["Blocked=True RemovalUnsafe", "while it has a leader"]).await?;
    world.nodes.kill("zero", "shop-pd-1");
    eventually("PD to stop", || async {
        ensure!(cluster.pods().await?.is_empty());
        Ok(())
    })
    .await?;

    world.nodes.revive("zero", "shop-pd-1");
    cluster.edit(json!({"pd": {"replicas": 2}})).await?;
    assert_eq!(
        cluster.settles().await?["pd"]["members"]["shop-pd-1"]["id"],
        before["pd"]["members"]["shop-pd-1"]["id"]
    );
    Ok(())
}

async fn a_store_that_lost_its_volume_is_explained(world: &World) -> Result<()> {
    let cluster = Cluster::create(&world.client, "store", spec(1, 4)).await?;
    settles_with_regions_replicated(world, &cluster).await?;
    // Store 1 bootstrapped PD, and has a peer of the most regions.
    let (id, pod) = (1, world.pd.with("store", NAME, |pd| pd.stores[&1].pod().to_owned()));
    world.nodes.kill("store", &pod);
    let is_down = |status: &Value| status["tikv"]["stores"].to_string().contains("Down");
    cluster.status_shows("to see the store go", is_down).await?;
    cluster.lose_volume("tikv", pod.trim_start_matches("shop-tikv-").parse()?).await?;
    cluster.says(&["Blocked=True StoreDataLost", &format!("pd-ctl store delete {id}")]).await?;

    let claim = format!("tikv-{pod}");
    let volume = cluster.claim(&claim).await?;
    world.nodes.revive("store", &pod);
    world
        .pd
        .with_site("store", NAME, |site| site.handle(&Request::new("DELETE", &format!("/pd/api/v1/store/{id}"), "")));
    cluster.settles().await?;
    assert_eq!(cluster.claim(&claim).await?.uid(), volume.uid(), "the new volume shared the old one's fate");
    Ok(())
}

async fn unsafe_edits_are_held_and_the_rest_goes_on(world: &World, controller: &Controller) -> Result<()> {
    let spec = with(spec(3, 3), json!({"tidb": {"replicas": 1}}));
    let cluster = Cluster::create(&world.client, "unsafe", spec).await?;
    let mut status = cluster.settles().await?;
    world.nodes.kill("unsafe", "shop-pd-0");
    cluster.says(&["Ready=False PDUnhealthy"]).await?;

    // A status that calls the leaver a tombstone, and the dead member healthy, proves nothing.
    status["tikv"]["tombstoneStores"] = status["tikv"]["stores"].clone();
    let cuts = json!({"pd": {"replicas": 2}, "tikv": {"replicas": 2}, "tidb": {"replicas": 2}});
    cluster.patch(json!({"spec": cuts, "status": status})).await?;
    cluster
        .says(&[
            "Blocked=True RemovalUnsafe",
            "no healthy majority, with shop-pd-0 not known to be healthy",
            "need 3 replicas",
        ])
        .await?;
    cluster.status_shows("to grow TiDB", |status| status["tidb"]["members"]["shop-tidb-1"]["health"] == true).await?;
    assert_eq!(controller.steps("unsafe", &["RemoveMember", "RemoveStore", "RetireVolume", "DeleteVolume"]), [""; 0]);

    cluster.says(&["Blocked=True", "shop-pd-0 is down, and maxFailoverCount is 0"]).await?;

    // With an override the step is tried, and PD has the last word.
    let until = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    let glass = json!({
        "tidb-guard.dev/override": "tikv-quorum-loss", "tidb-guard.dev/override-reason": "test",
        "tidb-guard.dev/override-until": until,
    });
    cluster.edit_annotated(glass, json!({"pd": {"replicas": 3}})).await?;
    cluster.says(&["Blocked=True ActionFailed", "cannot start draining store", "ErrStoresNotEnough"]).await?;
    Ok(())
}

async fn stores_and_tidb_get_spares(world: &World) -> Result<()> {
    let cluster = Cluster::create(
        &world.client,
        "spares",
        with(spec(1, 3), json!({"tikv": {"maxFailoverCount": 1}, "tidb": {"replicas": 1}})),
    )
    .await?;
    settles_with_regions_replicated(world, &cluster).await?;
    let volume = cluster.claim("tikv-shop-tikv-1").await?;
    for pod in ["shop-tikv-1", "shop-tidb-0"] {
        world.nodes.kill("spares", pod);
    }
    let has_spares = |status: &Value| {
        keys(&status["tikv"]["stores"]).len() == 4 && status["tidb"]["members"]["shop-tidb-1"]["health"] == true
    };
    let status = cluster.status_shows("to add spares", has_spares).await?;
    assert_eq!(keys(&status["tikv"]["failureStores"]).len(), 1);

    for pod in ["shop-tikv-1", "shop-tidb-0"] {
        world.nodes.revive("spares", pod);
    }
    cluster.says(&["Ready=True"]).await?;
    cluster.says(&["FailedOver", "recoverFailover"]).await?;
    assert_eq!((cluster.ordinals("tikv").await?.len(), cluster.ordinals("tidb").await?), (4, vec![0]));
    cluster.edit(json!({"tikv": {"failover": {"recoverByUID": status["tikv"]["failoverUID"]}}})).await?;
    cluster.settles().await?;
    assert_eq!(cluster.ordinals("tikv").await?, [0, 1, 2]);
    assert_eq!(cluster.claim("tikv-shop-tikv-1").await?.uid(), volume.uid());
    Ok(())
}

async fn a_cut_made_while_suspended_is_drained(world: &World) -> Result<()> {
    let cluster = Cluster::create(&world.client, "suspend", with(spec(1, 4), json!({"enablePVReclaim": true}))).await?;
    cluster.settles().await?;
    cluster.edit(json!({"pd": {"suspendAction": {"suspendStatefulSet": true}}})).await?;
    cluster.says(&["Blocked=True SuspendUnsafe"]).await?;
    cluster.edit(json!({"pd": {"suspendAction": null}, "suspendAction": {"suspendStatefulSet": true}})).await?;
    cluster.says(&["Progressing=False"]).await?;
    assert_eq!(cluster.pods().await?.len(), 0);

    cluster.edit(json!({"suspendAction": null, "tikv": {"replicas": 3}})).await?;
    let status = cluster.settles().await?;
    assert_eq!((keys(&status["tikv"]["stores"]).len(), keys(&status["tikv"]["tombstoneStores"]).len()), (3, 1));
    eventually("the retired volume to be reclaimed", || async {
        ensure!(cluster.claim("tikv-shop-tikv-3").await.is_err());
        Ok(())
    })
    .await
}

async fn a_deleted_cluster_is_restored_onto_its_volumes(world: &World) -> Result<()> {
    let cluster = Cluster::create(&world.client, "restore", spec(3, 1)).await?;
    let before = cluster.settles().await?;
    assert_eq!(cluster.get().await?["metadata"]["finalizers"], Value::Null);
    cluster.clusters().delete(NAME, &Default::default()).await?;
    eventually("its pods to go", || async {
        ensure!(cluster.pods().await?.is_empty());
        Ok(())
    })
    .await?;
    world.pd.with("restore", NAME, |pd| pd.evicting.extend(pd.stores.keys()));

    cluster.submit(json!({"spec": spec(3, 1)})).await?;
    let after = cluster.settles().await?;
    assert_eq!(
        (&after["clusterID"], keys(&after["tikv"]["stores"])),
        (&before["clusterID"], keys(&before["tikv"]["stores"]))
    );
    assert_eq!(foundings(world, &cluster), 1);
    eventually("the eviction that was left behind to end", || async {
        ensure!(world.pd.with("restore", NAME, |pd| pd.evicting.is_empty()));
        Ok(())
    })
    .await
}
