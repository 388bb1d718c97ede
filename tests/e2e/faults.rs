//! Our controller against a real PD, while what it sees is untrue or out of date.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::install::Guard;
use crate::links::{Cut, addresses};
use crate::shop::Shop;
use crate::site::{eventually, text};

const FAILOVER_SECONDS: u64 = 45;
/// A failover's period, and the passes that would record it and remove the member.
const PAST_FAILOVER: Duration = Duration::from_secs(FAILOVER_SECONDS + 30);

async fn member_ids(shop: &Shop<'_>) -> Result<BTreeSet<String>> {
    let listed = shop.ask_pd("members").await?;
    Ok(listed["members"].as_array().into_iter().flatten().map(|member| member["member_id"].to_string()).collect())
}

async fn says(shop: &Shop<'_>, words: &[&str]) -> Result<()> {
    eventually(&format!("a condition with {words:?}"), || async {
        let conditions = shop.site.get(&shop.path()).await?["status"]["conditions"].take();
        let has_them = |one: &Value| words.iter().all(|word| one.to_string().contains(word));
        ensure!(conditions.as_array().into_iter().flatten().any(has_them), "{conditions}");
        Ok(())
    })
    .await
}

pub async fn a_standby_with_an_old_spec_undoes_nothing(guard: &Guard<'_>, shop: &mut Shop<'_>) -> Result<()> {
    let (site, leader) = (shop.site, guard.leader().await?);
    let standby = guard.pods("controller").await?.into_iter().find(|pod| pod["metadata"]["name"] != leader);
    let api_server = site.run("get service kubernetes -o jsonpath={.spec.clusterIP}").await?;
    site.run("label namespace tidb-guard pod-security.kubernetes.io/enforce=privileged --overwrite").await?;
    let cut = Cut::make(site, standby.as_ref().context("there is no standby")?, &[api_server]).await?;

    shop.apply(json!({"spec.pd.replicas": 5, "spec.tikv.replicas": 4})).await?;
    shop.settles().await?;
    let (lives, members) = (shop.lives().await?, member_ids(shop).await?);
    ensure!(lives.values().all(|life| life.ends_with(" 0")), "a server has restarted: {lives:?}");
    shop.passed("PD grows by two, and no server exits").await?;

    // The standby may now read this one cluster, and cannot watch. So its cache has new pods and the old spec.
    let limit = |change: Value| {
        let patch = json!([change]).to_string();
        async move {
            site.kubectl(&["patch", "clusterrole", "tidb-guard-controller", "--type=json", "-p", &patch], "")
                .await?
                .ok()
        }
    };
    limit(json!({"op": "add", "path": "/rules/0/resourceNames", "value": ["shop"]})).await?;
    cut.mend(site).await?;
    site.run(&format!("delete pod -n tidb-guard {leader}")).await?;
    eventually("the standby to make passes", || async {
        let passes = guard.metric("controller", "tidb_guard_controller_pass_duration_seconds_count").await?;
        ensure!(passes.iter().any(|count| count.parse().is_ok_and(|count: u32| count > 0)), "{passes:?}");
        Ok(())
    })
    .await?;
    sleep(Duration::from_secs(30)).await;
    let is_stale =
        guard.metric("controller", r#"tidb_guard_controller_watch_errors_total{resource="tidbclusters"}"#).await?;
    ensure!(!is_stale.is_empty(), "the watch did not stall");
    ensure!(shop.lives().await? == lives && member_ids(shop).await? == members, "the standby acted on the old spec");
    shop.settles().await?;

    limit(json!({"op": "remove", "path": "/rules/0/resourceNames"})).await?;
    site.run(&format!(
        "set env deployment/tidb-guard-controller -n tidb-guard TIDB_GUARD_FAILOVER_PERIOD={FAILOVER_SECONDS}s"
    ))
    .await?;
    guard.is_up().await?;
    shop.passed("a standby whose watch has stalled takes over, and removes nothing").await
}

pub async fn a_scale_in_overtakes_a_join(guard: &Guard<'_>, shop: &mut Shop<'_>) -> Result<()> {
    shop.apply(json!({"spec.pd.replicas": 3, "spec.tikv.replicas": 3})).await?;
    shop.settles().await?;
    shop.apply(json!({"spec.pd.replicas": 5})).await?;
    eventually("a grant to join", || async {
        let has_grant = |pod: &Value| pod["metadata"]["annotations"]["tidb-guard.dev/pd-start"] == "join";
        ensure!(shop.pods("pd").await?.iter().any(has_grant) || member_ids(shop).await?.len() > 3, "none yet");
        Ok(())
    })
    .await?;
    shop.apply(json!({"spec.pd.replicas": 3})).await?;
    shop.site.run(&format!("delete pod -n tidb-guard {} --grace-period=1", guard.leader().await?)).await?;
    shop.settles().await?;
    guard.is_up().await?;
    shop.passed("PD goes back to 3 in the middle of a join, across a change of the controller").await
}

pub async fn members_that_we_cannot_reach_are_not_dead(guard: &Guard<'_>, shop: &mut Shop<'_>) -> Result<()> {
    // So short a timeout must have no say in who is down.
    shop.apply(json!({"spec.pd.startTimeout": 5})).await?;
    let (site, controllers) = (shop.site, addresses(&guard.pods("controller").await?));
    let leader = shop.ask_pd("leader").await?["name"].take();
    let followers = Vec::from_iter(shop.pods("pd").await?.into_iter().filter(|pod| pod["metadata"]["name"] != leader));
    let (lives, members) = (shop.lives().await?, member_ids(shop).await?);

    Cut::make(site, &followers[0], &controllers).await?;
    shop.nudge().await?;
    sleep(PAST_FAILOVER).await;
    ensure!(shop.lives().await? == lives && member_ids(shop).await? == members, "a healthy member was replaced");
    shop.settles().await?;
    shop.passed("a PD member that only the controller cannot reach is not failed over").await?;

    Cut::make(site, &followers[1], &controllers).await?;
    shop.nudge().await?;
    sleep(Duration::from_secs(20)).await;
    shop.apply(json!({"spec.pd.annotations.revision": "2"})).await?;
    let keeps_a_quorum = async {
        loop {
            let pods = shop.pods("pd").await?;
            let ready = pods.iter().filter(|pod| pod["status"]["containerStatuses"][0]["ready"] == true).count();
            ensure!(ready >= 2, "only {ready} of PD's pods are left");
            sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! { outcome = keeps_a_quorum => outcome, outcome = shop.rolls("pd", &lives) => outcome }?;
    shop.passed("with both followers out of the controller's reach, PD rolls one member at a time").await
}

pub async fn stores_that_pd_cannot_hear_do_not_restart(shop: &mut Shop<'_>) -> Result<()> {
    let (site, stores, lives) = (shop.site, addresses(&shop.pods("tikv").await?), shop.lives().await?);
    let mut cuts = Vec::new();
    for pod in shop.pods("pd").await? {
        cuts.push(Cut::make(site, &pod, &stores).await?);
    }
    eventually("PD to miss every store", || async {
        let listed = shop.ask_pd("stores").await?.to_string();
        ensure!(listed.matches("Disconnected").count() == stores.len(), "{listed}");
        Ok(())
    })
    .await?;
    shop.apply(json!({"spec.tikv.annotations.revision": "2"})).await?;
    sleep(Duration::from_secs(25)).await;
    says(shop, &["RestartUnsafe", "is not known to be healthy"]).await?;
    ensure!(shop.lives().await? == lives, "a store was restarted");
    for cut in cuts {
        cut.mend(site).await?;
    }
    shop.rolls("tikv", &lives).await?;
    shop.passed("stores that are cut off from PD restart only once it hears them again").await
}

pub async fn no_store_restarts_while_another_lags(shop: &mut Shop<'_>) -> Result<()> {
    // The others look for the last store where none listens, so PD hears from it and they do not.
    let (site, namespace, elsewhere) = (shop.site, shop.namespace, addresses(&shop.pods("pd").await?));
    let on_the_others = async |script: &str| {
        for pod in ["shop-tikv-0", "shop-tikv-1"] {
            site.kubectl(&["exec", "-n", namespace, pod, "--", "sh", "-c", script], "").await?.ok()?;
        }
        anyhow::Ok(())
    };
    on_the_others(&format!("echo {} shop-tikv-2.shop-tikv-peer.{namespace}.svc >>/etc/hosts", elsewhere[0])).await?;
    shop.delete_pod("shop-tikv-2").await?;
    eventually("PD to list pending replicas on a store that is Up", || async {
        let listed = shop.ask_pd("stores").await?;
        let store = listed["stores"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|one| text(&one["store"]["address"]).starts_with("shop-tikv-2"));
        let lags =
            store.is_some_and(|one| one["store"]["state_name"] == "Up" && one["status"]["pending_peer_count"].is_u64());
        ensure!(lags && shop.pods("tikv").await?.len() == 3, "{store:?}");
        Ok(())
    })
    .await?;

    let mut lives = shop.lives().await?;
    shop.apply(json!({"spec.tikv.annotations.revision": "3", "spec.tikv.waitLeaderTransferBackTimeout": "2s"})).await?;
    says(shop, &["shop-tikv-1 waits to restart", "(shop-tikv-2) has", "pending replica"]).await?;
    sleep(Duration::from_secs(15)).await;
    let now = shop.lives().await?;
    lives.remove("shop-tikv-2");
    ensure!(lives.iter().all(|(pod, life)| now.get(pod) == Some(life)), "another store was restarted");
    on_the_others("kept=$(grep -v shop-tikv-2 /etc/hosts); echo \"$kept\" >/etc/hosts").await?;
    shop.rolls("tikv", &lives).await?;
    shop.passed("no store restarts while another has pending replicas, whatever the timeout").await
}
