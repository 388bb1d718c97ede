//! Upstream's documented procedures pass step by step, with no override. The test plays tidb-operator's part,
//! writing the status that each step leads to.

use serde_json::{Value, json};

use crate::support::cluster::Edited;
use crate::support::stack::Stack;
use crate::support::webhook::Webhook;
use crate::support::{assert_rules, cluster};

struct Runbook {
    stack: &'static Stack,
    namespace: &'static str,
    manifest: Value,
    _webhook: Webhook<'static>,
}

impl Runbook {
    async fn begin(namespace: &'static str, changes: Value) -> Self {
        let stack = Stack::on_upstreams_crd().await;
        let _webhook = Webhook::install(stack, namespace, &[]).await;
        let mut runbook = Self { stack, namespace, manifest: cluster::manifest(namespace), _webhook };
        runbook.step(changes, &[]).await;
        runbook.settle().await;
        let claims = ["pd", "tikv"].into_iter().flat_map(|one| (0..3).map(move |n| cluster::claim(namespace, one, n)));
        stack.put(&claims.collect::<Vec<_>>()).await;
        runbook
    }

    async fn step(&mut self, changes: Value, warnings: &[&str]) {
        self.manifest = self.manifest.with(changes);
        assert_rules(&self.stack.kubectl(&["apply", "-f", "-"], &self.manifest).await, &[], warnings);
    }

    async fn too_early(&self, changes: Value, rule: &str, warnings: &[&str]) {
        assert_rules(&self.stack.kubectl(&["apply", "-f", "-"], &self.manifest.with(changes)).await, &[rule], warnings);
    }

    async fn settle(&self) {
        self.report(json!({})).await;
        self.stack.seed_pd(&self.manifest);
    }

    async fn report(&self, changes: Value) {
        self.stack.set_status(self.namespace, &self.manifest.running().with(changes)["status"]).await;
    }

    fn stop_pd(&self) {
        self.stack.pd.with_site(self.namespace, "shop", |site| (0..3).for_each(|n| site.stop(&format!("shop-pd-{n}"))));
    }
}

#[tokio::test]
async fn enabling_tls() {
    let mut runbook = Runbook::begin("enable-tls", json!({})).await;
    let tls = json!({"spec.tlsCluster.enabled": true});
    runbook.too_early(tls.clone(), "tls-toggle", &[]).await;
    for replicas in [2, 1] {
        runbook.step(json!({"spec.pd.replicas": replicas}), &["pd-fault-tolerance"]).await;
        runbook.settle().await;
    }
    runbook.step(tls, &["tls-toggle"]).await;
    runbook.settle().await;
    runbook.step(json!({"spec.pd.replicas": 3}), &[]).await;
}

#[tokio::test]
async fn pd_recover() {
    let mut runbook = Runbook::begin("pd-recover", json!({})).await;
    runbook.too_early(json!({"spec.pd.replicas": 0}), "pd-quorum-loss", &[]).await;
    runbook.stop_pd();
    runbook.report(json!({"status.pd.synced": false})).await;
    runbook.step(json!({"spec.pd.replicas": 0}), &["pd-quorum-loss"]).await;
    runbook.step(json!({"spec.pd.replicas": 1}), &[]).await;
    runbook.settle().await;
    runbook.step(json!({"spec.pd.replicas": 3}), &[]).await;
    runbook.step(json!({"spec.annotations": {"tidb.pingcap.com/restartedAt": "now"}}), &[]).await;
}

#[tokio::test]
async fn removing_tiflash() {
    let tiflash = json!({"replicas": 2, "storageClaims": [{"resources": {"requests": {"storage": "1Gi"}}}]});
    let mut runbook = Runbook::begin("remove-tiflash", json!({"spec.tiflash": tiflash})).await;
    let pd = &runbook.stack.pd;
    pd.with("remove-tiflash", "shop", |pd| pd.set_rule(testbed::pd::Rule::tiflash(90, 1))).unwrap();
    runbook.too_early(json!({"spec.tiflash.replicas": 0}), "tiflash-replica-loss", &[]).await;
    pd.with("remove-tiflash", "shop", |pd| pd.rules.retain(|rule| rule.group_id != "tiflash"));
    runbook.step(json!({"spec.tiflash.replicas": 0}), &[]).await;
    runbook.too_early(json!({"spec.tiflash": null}), "component-removed", &[]).await;
    runbook.settle().await;
    runbook.step(json!({"spec.tiflash": null}), &[]).await;
}

#[tokio::test]
async fn suspending_and_resuming() {
    let mut runbook = Runbook::begin("suspend", json!({})).await;
    runbook.step(json!({"spec.suspendAction.suspendStatefulSet": true}), &[]).await;
    runbook.stop_pd();
    let suspended = json!({"phase": "Suspend", "synced": false});
    runbook
        .report(json!({"status.pd": suspended, "status.tikv": suspended, "status.tidb": {"phase": "Suspend"}}))
        .await;
    runbook
        .too_early(json!({"spec.pd.replicas": 2}), "suspend-unsafe", &["pd-fault-tolerance", "pd-quorum-loss"])
        .await;
    runbook.step(json!({"spec.suspendAction.suspendStatefulSet": false}), &[]).await;
}

#[tokio::test]
async fn restoring_a_deleted_cluster_onto_its_volumes() {
    let mut runbook = Runbook::begin("restore", json!({})).await;
    runbook.stack.run("delete tc shop -n restore").await;
    runbook.too_early(json!({"spec.pd.replicas": 1}), "volumes-exist", &["volumes-exist"]).await;
    runbook.step(json!({}), &["volumes-exist"]).await;
}
