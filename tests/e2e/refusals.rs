//! The four unsafe edits under tidb-operator: each is refused, and its safe route takes effect in the real PD.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::shop::Shop;
use crate::site::text;

pub async fn a_dead_scheduler(shop: &mut Shop<'_>) -> Result<()> {
    let under = |scheduler: &str| json!({"spec.pd.schedulerName": scheduler, "spec.pd.annotations": {"restart": "1"}});
    let refusal = shop.is_refused("scheduler-missing", under("tidb-scheduler")).await?;
    ensure!(refusal.contains("name a scheduler that runs"), "{refusal}");

    let before = shop.lives().await?;
    shop.apply(under("default-scheduler")).await?;
    shop.rolls("pd", &before).await?;
    shop.passed("scheduler-missing refuses a dead scheduler, and under a live one every PD member restarts and rejoins")
        .await
}

pub async fn a_setting_that_pd_keeps(shop: &mut Shop<'_>) -> Result<()> {
    let five = json!({"spec.pd.config": "[replication]\nmax-replicas = 5\n"});
    let refusal = shop.is_refused("pd-config-persisted", five.clone()).await?;
    ensure!(refusal.contains("(read from PD)") && refusal.contains("config set max-replicas 5"), "{refusal}");

    // What that pd-ctl command sends.
    ensure!(shop.tell_pd(r#"POST config {"max-replicas":5}"#).await?.0 == 200);
    let before = shop.lives().await?;
    shop.apply(five).await?;
    shop.rolls("pd", &before).await?;
    shop.pd_shows("config/replicate", "/max-replicas", json!(5)).await?;
    shop.pd_shows("regions/check/miss-peer", "/count", json!(0)).await?;
    let regions = shop.ask_pd("regions").await?;
    ensure!(regions["regions"][0]["peers"].as_array().is_some_and(|peers| peers.len() == 5), "{regions}");
    shop.passed("pd-config-persisted refuses max-replicas 5 until PD holds it, and regions then have five peers").await
}

pub async fn a_delete_slot_on_a_native_stateful_set(shop: &mut Shop<'_>) -> Result<()> {
    // Five replicas need all five stores, which only PD knows once the setting is changed by hand.
    let refusal = shop.is_refused("tikv-quorum-loss", json!({"spec.tikv.replicas": 4})).await?;
    ensure!(refusal.contains("(read from PD)"), "{refusal}");
    ensure!(shop.tell_pd(r#"POST config {"max-replicas":3}"#).await?.0 == 200);

    let with_slot = json!({"spec.tikv.replicas": 4, "@tikv.tidb.pingcap.com/delete-slots": "[1]"});
    let refusal = shop.is_refused("delete-slots-without-asts", with_slot).await?;
    ensure!(refusal.contains("scale in from the highest ordinal"), "{refusal}");

    shop.apply(json!({"spec.tikv.replicas": 4})).await?;
    shop.settles().await?;
    let buried = shop.ask_pd("stores?state=2").await?;
    ensure!(
        buried["count"] == 1 && text(&buried["stores"][0]["store"]["address"]).starts_with("shop-tikv-4."),
        "{buried}"
    );
    shop.passed("delete-slots-without-asts refuses a slot, and the highest store is drained to a tombstone instead")
        .await
}

pub async fn a_cut_past_the_quorum(shop: &mut Shop<'_>) -> Result<()> {
    let refusal = shop.is_refused("pd-quorum-loss", json!({"spec.pd.replicas": 1})).await?;
    ensure!(refusal.contains("(read from PD)") && refusal.contains("set replicas to 2, then 1"), "{refusal}");
    for replicas in [2, 1] {
        shop.apply(json!({"spec.pd.replicas": replicas})).await?;
        shop.settles().await?;
    }
    shop.pd_shows("leader", "/name", json!("shop-pd-0")).await?;
    shop.passed("pd-quorum-loss refuses 3 to 1, and by way of 2 PD ends with one member, which leads").await
}
