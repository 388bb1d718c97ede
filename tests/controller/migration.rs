//! Moving between the two kinds of StatefulSet, and delete slots.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::AstsController;

use crate::cluster::{Cluster, NAME, keys, spec, with};
use crate::kills::{migrate_with_kills, sets};
use crate::process::Controller;
use crate::world::World;

const SETS: &[&str] = &["shop-pd", "shop-tidb", "shop-tikv"];
const WORKLOAD: &str = "tidb-guard.dev/workload";
const PD_SLOTS: &str = "pd.tidb.pingcap.com/delete-slots";
const TIKV_SLOTS: &str = "tikv.tidb.pingcap.com/delete-slots";

#[tokio::test]
async fn both_ways_and_across_holes() -> Result<()> {
    let world = World::start(None).await?;
    let controller = world.controller(&[("advanced-statefulset", "false")])?;
    let cluster = Cluster::create(&world.client, "db", with(spec(3, 3), json!({"tidb": {"replicas": 1}}))).await?;
    let leftover = Cluster::create(&world.client, "leftover", spec(1, 0)).await?;
    controller.explain(tokio::try_join!(cluster.settles(), leftover.settles()))?;
    let pods = cluster.pods().await?;

    drop(controller);
    leftover.edit_annotated(json!({"ticdc.tidb.pingcap.com/delete-slots": "[]"}), json!({})).await?;
    let controller = world.controller(&[("advanced-statefulset", "true"), ("failover-period", "5s")])?;
    cluster.says(&["Blocked=True ASTSUnavailable", "statefulsets.apps.pingcap.com"]).await?;
    world.plane.install_crds_from(AstsController::CRD).await?;
    cluster.says(&["Blocked=True ASTSControllerDown"]).await?;
    leftover.says(&["Blocked=True LeftoverDeleteSlots", "ticdc.tidb.pingcap.com/delete-slots"]).await?;
    drop(controller);

    cluster.api("apps.pingcap.com", "v1", "StatefulSet").delete("shop-asts-probe", &Default::default()).await?;
    let _asts = AstsController::start(&world.plane).await?;
    let killed_after = migrate_with_kills(&cluster, "apps.pingcap.com", SETS, || {
        world.controller(&[("advanced-statefulset", "true")])
    })
    .await?;
    assert!(["CreateProbe", "ReleaseStatefulSet", "CreateStatefulSet"].iter().all(|step| killed_after.contains(*step)));
    assert_eq!(cluster.pods().await?, pods);
    assert_eq!(sets(&leftover, "apps").await?, ["shop-pd", "shop-tikv"]);

    // Without the flag it stays where it is, and is still reconciled.
    let controller = world.controller(&[])?;
    controller.explain(works_across_holes(&world, &cluster, &controller).await)?;
    drop(controller);
    let controller = world.controller(&[("failover-period", "5s")])?;
    controller.explain(fails_over_across_holes(&world, &cluster).await)?;
    drop(controller);
    let controller = world.controller(&[])?;
    cluster.edit_annotated(json!({PD_SLOTS: null, TIKV_SLOTS: null}), json!({})).await?;
    controller.explain(cluster.settles().await)?;
    assert_eq!((cluster.ordinals("pd").await?, cluster.ordinals("tikv").await?), (vec![0, 1, 2], vec![0, 1, 2]));
    drop(controller);

    let pods = cluster.pods().await?;
    cluster.edit_annotated(json!({WORKLOAD: "native"}), json!({})).await?;
    let killed_after = migrate_with_kills(&cluster, "apps", SETS, || world.controller(&[])).await?;
    assert_eq!(Vec::from_iter(killed_after), ["CreateStatefulSet", "ReleaseStatefulSet"]);
    assert_eq!(cluster.pods().await?, pods);
    Ok(())
}

async fn works_across_holes(world: &World, cluster: &Cluster, controller: &Controller) -> Result<()> {
    let before = cluster.pods().await?;
    cluster.edit_annotated(json!({PD_SLOTS: "[1]", TIKV_SLOTS: "[0]"}), json!({})).await?;
    let status = cluster.settles().await?;
    assert_eq!(keys(&status["pd"]["members"]), ["shop-pd-0", "shop-pd-2", "shop-pd-3"]);
    assert_eq!((cluster.ordinals("tikv").await?, keys(&status["tikv"]["tombstoneStores"]).len()), (vec![1, 2, 3], 1));
    let steps = controller.steps("db", &["GrantJoin", "RemoveMember"]);
    assert!(
        steps[0].contains("shop-pd-3 join") && steps.last().is_some_and(|step| step.contains("shop-pd-1")),
        "{steps:?}"
    );
    assert!(cluster.pods().await?.iter().all(|(pod, uid)| before.get(pod).is_none_or(|old| old == uid)));

    cluster.edit_annotated(json!({WORKLOAD: "native"}), json!({})).await?;
    cluster.says(&["Blocked=True OrdinalsHaveHoles", PD_SLOTS]).await?;
    cluster.edit_annotated(json!({WORKLOAD: null}), json!({"version": "v8.5.2"})).await?;
    cluster.settles().await?;
    assert!(world.pd.with("db", NAME, |pd| pd.members.iter().all(|member| member.version == "v8.5.2")));

    Ok(())
}

async fn fails_over_across_holes(world: &World, cluster: &Cluster) -> Result<()> {
    let status = cluster.settles().await?;
    let member = |status: &Value| status["pd"]["members"]["shop-pd-2"].clone();
    world.nodes.corrupt_volumes("db", "shop-pd-2")?;
    cluster
        .status_shows("to fail over", |now| member(now)["health"] == true && member(now)["id"] != member(&status)["id"])
        .await?;
    assert_eq!(keys(&cluster.settles().await?["pd"]["members"]), ["shop-pd-0", "shop-pd-2", "shop-pd-3"]);
    Ok(())
}
