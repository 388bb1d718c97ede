//! A cluster's life under our controller, with the webhook in front of it.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::install::{self, Guard};
use crate::shop::{Shop, versions};
use crate::site::{eventually, setting, text};

pub fn quick_probes() -> Value {
    let probe = json!({"initialDelaySeconds": 1, "periodSeconds": 1});
    json!({"spec.pd.readinessProbe": probe, "spec.tikv.readinessProbe": probe, "spec.tidb.readinessProbe": probe})
}

pub async fn scales(shop: &mut Shop<'_>) -> Result<()> {
    let before = shop.lives().await?;
    shop.is_refused("pd-quorum-loss", json!({"spec.pd.replicas": 1})).await?;
    for (pd, tikv) in [(5, 4), (3, 3)] {
        shop.apply(json!({"spec.pd.replicas": pd, "spec.tikv.replicas": tikv})).await?;
        shop.settles().await?;
    }
    shop.pd_shows("stores?state=2", "/count", json!(1)).await?;
    ensure!(shop.lives().await? == before, "scaling restarted a pod");
    shop.passed("PD goes to 5 and back, TiKV to 4 and back, and no other pod restarts").await
}

pub async fn applies_a_setting(shop: &mut Shop<'_>) -> Result<()> {
    let (config, before) = ("[schedule]\nleader-schedule-limit = 7\n", shop.lives().await?);
    shop.is_refused("pd-config-persisted", json!({"spec.pd.config": config})).await?;
    shop.apply(json!({"spec.pd.config": config, "@tidb-guard.dev/pd-config": "sync"})).await?;
    shop.pd_shows("config/schedule", "/leader-schedule-limit", json!(7)).await?;
    shop.rolls("pd", &before).await?;
    shop.passed("under pd-config: sync, a setting that PD keeps reaches it").await
}

pub async fn upgrades_through_a_change_of_leader(guard: &Guard<'_>, shop: &mut Shop<'_>) -> Result<()> {
    let ([_, next], before) = (versions(), shop.lives().await?);
    shop.apply(json!({"spec.version": next})).await?;
    eventually("the upgrade to begin", || async {
        (shop.lives().await? != before).then_some(()).ok_or(anyhow::anyhow!("not yet"))
    })
    .await?;
    guard.site.run(&format!("delete pod -n tidb-guard {}", guard.leader().await?)).await?;

    shop.rolls("tidb", &before).await?;
    shop.pd_shows("config", "/cluster-version", json!(next.trim_start_matches('v'))).await?;
    eventually("the last eviction to end", || async {
        let schedulers = shop.ask_pd("schedulers").await?.to_string();
        ensure!(schedulers.contains("balance-leader") && !schedulers.contains("evict-leader"), "{schedulers}");
        Ok(())
    })
    .await?;
    let steps = shop.site.run(&format!("get events -n {} -o jsonpath={{..reason}}", shop.namespace)).await?;
    ensure!(steps.contains("PauseDDL") && steps.contains("ResumeDDL"), "{steps}");
    shop.passed("an upgrade goes on under the standby controller, and leaves no eviction and no pause of DDL behind")
        .await
}

pub async fn replaces_a_lost_pd_volume(shop: &Shop<'_>) -> Result<()> {
    let founder = async || {
        let listed = shop.ask_pd("members").await?;
        let member = listed["members"].as_array().into_iter().flatten().find(|member| member["name"] == "shop-pd-0");
        anyhow::Ok((listed["header"]["cluster_id"].clone(), member.map(|member| member["member_id"].clone())))
    };
    let (cluster_id, member_id) = founder().await?;
    shop.site.run(&format!("delete pvc/pd-shop-pd-0 pod/shop-pd-0 -n {} --wait=false", shop.namespace)).await?;
    eventually("shop-pd-0 to join anew", || async {
        let (cluster, member) = founder().await?;
        ensure!(cluster == cluster_id && member.is_some() && member != member_id, "{cluster}, {member:?}");
        Ok(())
    })
    .await?;
    shop.settles().await?;
    shop.passed("PD's founder loses its volume, and rejoins the same cluster").await
}

pub async fn moves_to_advanced_stateful_sets_and_back(shop: &mut Shop<'_>) -> Result<()> {
    let Some(image) = setting("ASTS_IMAGE") else {
        eprintln!("skipped: Advanced StatefulSets, since E2E_ASTS_IMAGE is not set");
        return Ok(());
    };
    install::advanced_stateful_sets(shop.site, &image).await?;
    migrates(shop, "advanced", "apps.pingcap.com/v1").await?;

    let mut others = shop.lives().await?;
    others.remove("shop-pd-1");
    shop.apply(json!({"spec.pd.replicas": 2, "@pd.tidb.pingcap.com/delete-slots": "[1]"})).await?;
    shop.settles().await?;
    ensure!(shop.lives().await? == others, "the slot took another pod");
    shop.apply(json!({"spec.pd.replicas": 3, "@pd.tidb.pingcap.com/delete-slots": null})).await?;
    shop.settles().await?;

    migrates(shop, "native", "apps/v1").await?;
    shop.passed("the cluster moves to Advanced StatefulSets, loses the member in a slot, and moves back").await
}

async fn migrates(shop: &mut Shop<'_>, kind: &str, api_version: &str) -> Result<()> {
    let before = shop.lives().await?;
    shop.apply(json!({"@tidb-guard.dev/workload": kind})).await?;
    eventually(&format!("{kind} StatefulSets to own the pods"), || async {
        for pod in [shop.pods("pd").await?, shop.pods("tikv").await?, shop.pods("tidb").await?].concat() {
            let metadata = &pod["metadata"];
            ensure!(metadata["ownerReferences"][0]["apiVersion"] == api_version, "not {}", text(&metadata["name"]));
        }
        Ok(())
    })
    .await?;
    shop.settles().await?;
    ensure!(shop.lives().await? == before, "the move restarted a pod");
    Ok(())
}
