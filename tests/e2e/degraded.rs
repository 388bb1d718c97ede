//! Restarts and reverts under tidb-operator, on a cluster that has a member down.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::time::sleep;

use crate::cluster::hours_from_now;
use crate::shop::Shop;
use crate::site::{eventually, text};

const RULE: &str = "restart-while-degraded";
const PD_CHECK: &str = "tidb.pingcap.com/pd-check-quorum-before-upgrade";
/// Longer than tidb-operator's resync period.
const TWO_PASSES: Duration = Duration::from_secs(40);

fn restart(number: u32) -> Value {
    json!({"spec.pd.annotations": {"restart": number.to_string()}})
}

async fn take_down_pd_0(shop: &Shop<'_>) -> Result<()> {
    shop.site.run(&format!("set image pod/shop-pd-0 pd=pingcap/pd:missing -n {}", shop.namespace)).await?;
    eventually("PD to miss shop-pd-0", || async {
        ensure!(healthy_members(shop).await? == 2);
        Ok(())
    })
    .await
}

/// The first kubectl command in a message.
async fn run_as_printed(shop: &Shop<'_>, message: &str) -> Result<()> {
    let command = message.split('`').find(|part| part.starts_with("kubectl ")).context(message.to_owned())?;
    shop.site.program(Command::new("sh").args(["-c", command])).await.map(drop)
}

async fn healthy_members(shop: &Shop<'_>) -> Result<usize> {
    Ok(shop.ask_pd("health").await?.as_array().into_iter().flatten().filter(|one| one["health"] == true).count())
}

async fn others(shop: &Shop<'_>, pod: &str) -> Result<BTreeMap<String, String>> {
    Ok(shop.lives().await?.into_iter().filter(|(name, _)| name != pod).collect())
}

/// Fails if fewer than two of PD's servers run at any time during `steps`.
async fn with_quorum(shop: &Shop<'_>, steps: impl Future<Output = Result<()>>) -> Result<()> {
    let watch = async {
        loop {
            let runs = |pod: &&Value| pod["status"]["containerStatuses"][0]["state"]["running"].is_object();
            ensure!(shop.pods("pd").await?.iter().filter(runs).count() >= 2, "PD has lost its majority");
            sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! { outcome = steps => outcome, lost = watch => lost }
}

pub async fn a_restart_is_refused_until_the_member_is_healed(shop: &mut Shop<'_>) -> Result<()> {
    take_down_pd_0(shop).await?;
    let refusal = shop.is_refused(RULE, restart(1)).await?;
    ensure!(["shop-pd-0", PD_CHECK, "OnDelete"].iter().all(|route| refusal.contains(route)), "{refusal}");

    shop.delete_pod("shop-pd-0").await?;
    shop.settles().await?;
    let before = shop.lives().await?;
    let said = shop.apply(restart(1)).await?;
    ensure!(said.trim() == "Warning: impact: restarts 3 PD (spec.pd.annotations)", "{said}");
    with_quorum(shop, shop.rolls("pd", &before)).await?;
    shop.passed("a restart of PD is refused while a member is down, and goes through once it is healed").await
}

pub async fn the_operators_check_holds_a_restart(shop: &mut Shop<'_>) -> Result<()> {
    take_down_pd_0(shop).await?;
    let before = others(shop, "shop-pd-0").await?;
    let said = shop.apply(json!({"spec.pd.annotations.restart": "2", format!("@{PD_CHECK}"): "true"})).await?;
    ensure!(said.contains(&format!("[{RULE}]")) && said.contains("waits"), "{said}");
    sleep(TWO_PASSES).await;
    ensure!(others(shop, "shop-pd-0").await? == before, "the operator's check did not hold the restart");
    shop.is_refused(RULE, json!({format!("@{PD_CHECK}"): null})).await?;

    shop.delete_pod("shop-pd-0").await?;
    with_quorum(shop, shop.rolls("pd", &before)).await?;
    shop.apply(json!({format!("@{PD_CHECK}"): null})).await?;
    shop.passed("the operator's check holds the restart until the member is back, and cannot be taken off before").await
}

pub async fn a_repair_goes_to_the_sick_pod_alone(shop: &mut Shop<'_>) -> Result<()> {
    take_down_pd_0(shop).await?;
    let before = others(shop, "shop-pd-0").await?;
    let refusal = shop.is_refused(RULE, json!({"spec.pd.limits.memory": "2Gi"})).await?;
    shop.apply(json!({"spec.pd.limits.memory": "2Gi", "spec.pd.statefulSetUpdateStrategy": "OnDelete"})).await?;
    let set = format!("/apis/apps/v1/namespaces/{}/statefulsets/shop-pd", shop.namespace);
    eventually("the new template", || async {
        ensure!(shop.site.get(&set).await?["spec"]["updateStrategy"]["type"] == "OnDelete");
        Ok(())
    })
    .await?;

    let repair = async |pod: &str| {
        shop.delete_pod(pod).await?;
        eventually(&format!("{pod} to be back"), || async {
            let pods = shop.pods("pd").await?;
            let back = pods.iter().find(|one| one["metadata"]["name"] == pod).context("it is gone")?;
            ensure!(back["spec"]["containers"][0]["resources"]["limits"]["memory"] == "2Gi");
            ensure!(back["status"]["phase"] == "Running" && healthy_members(shop).await? == 3);
            Ok(())
        })
        .await
    };
    with_quorum(shop, async {
        repair("shop-pd-0").await?;
        ensure!(others(shop, "shop-pd-0").await? == before, "a healthy member restarted");
        repair("shop-pd-1").await?;
        repair("shop-pd-2").await
    })
    .await?;

    let before = shop.lives().await?;
    shop.apply(json!({"spec.pd.statefulSetUpdateStrategy": null})).await?;
    run_as_printed(shop, &refusal).await?;
    shop.settles().await?;
    ensure!(shop.lives().await? == before, "leaving OnDelete restarted a pod");
    shop.passed("under OnDelete, a repair reaches the sick member first, and then the others one by one").await
}

pub async fn a_dead_scheduler_is_reverted(shop: &mut Shop<'_>) -> Result<()> {
    // Without the spread that mutation gave, as a cluster that is older than the webhook would be.
    let before = shop.lives().await?;
    shop.apply(json!({"spec.tikv.affinity": {"nodeAffinity": {}, "podAntiAffinity": null}})).await?;
    shop.rolls("tikv", &before).await?;

    let before = others(shop, "shop-tikv-2").await?;
    let forced = |rule: Value, reason: Value, until: Value, scheduler: Value| {
        json!({
            "@tidb-guard.dev/override": rule, "@tidb-guard.dev/override-reason": reason,
            "@tidb-guard.dev/override-until": until, "spec.tikv.schedulerName": scheduler,
        })
    };
    shop.apply(forced("scheduler-missing".into(), "a test".into(), hours_from_now(1).into(), "tidb-scheduler".into()))
        .await?;
    eventually("shop-tikv-2 to be stranded", || async {
        ensure!(shop.pods("tikv").await?.iter().any(|pod| pod["spec"]["schedulerName"] == "tidb-scheduler"));
        Ok(())
    })
    .await?;

    let said = shop.apply(forced(Value::Null, Value::Null, Value::Null, Value::Null)).await?;
    ensure!(said.contains("impact: restarts 1 TiKV (spec.tikv.schedulerName)"), "{said}");
    eventually("the StatefulSet to have the old template", || async {
        let set = shop.site.get(&format!("/apis/apps/v1/namespaces/{}/statefulsets/shop-tikv", shop.namespace)).await?;
        ensure!(set["status"]["updateRevision"] == set["status"]["currentRevision"]);
        Ok(())
    })
    .await?;
    run_as_printed(shop, &said).await?;
    shop.settles().await?;
    ensure!(others(shop, "shop-tikv-2").await? == before, "the revert restarted a healthy pod");
    shop.passed("a scheduler that placed no pod is reverted, and the warning's command heals the cluster").await
}

pub async fn growth_that_never_happened_is_reverted(shop: &mut Shop<'_>) -> Result<()> {
    let (before, set) =
        (shop.lives().await?, format!("/apis/apps/v1/namespaces/{}/statefulsets/shop-tikv", shop.namespace));
    shop.is_refused("storage-shrink", json!({"spec.tikv.requests.storage": "512Mi"})).await?;
    for size in ["2Gi", "1Gi"] {
        shop.apply(json!({"spec.tikv.requests.storage": size})).await?;
        eventually(&format!("the claim template to have {size}"), || async {
            let claim = shop.site.get(&set).await?["spec"]["volumeClaimTemplates"][0].take();
            ensure!(text(&claim["spec"]["resources"]["requests"]["storage"]) == size);
            Ok(())
        })
        .await?;
        shop.settles().await?;
    }
    ensure!(shop.lives().await? == before, "a pod restarted");
    shop.passed("growth that the volumes could not follow is reverted, though they are larger than either size").await
}
