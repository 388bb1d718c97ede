//! What someone at a terminal sees, on upstream's CRD.

use serde_json::{Value, json};

use crate::support::cluster::Edited;
use crate::support::stack::Stack;
use crate::support::webhook::Webhook;
use crate::support::{assert_rules, cluster, tidb_guard};

#[tokio::test]
async fn apply_with_force_is_forbidden_and_leaves_the_cluster_as_it_was() {
    let stack = Stack::on_upstreams_crd().await;
    let _webhook = Webhook::install(stack, "force", &[]).await;
    let manifest = cluster::manifest("force").with(json!({"spec.schedulerName": "volcano", "spec.tikv.replicas": 4}));
    assert_rules(&stack.kubectl(&["apply", "-f", "-"], &manifest).await, &[], &[]);
    stack.put(&[cluster::stateful_set("force", "apps", "tikv")]).await;
    stack.set_status("force", &manifest.running()["status"]).await;
    let before = stack.get("force").await;

    let edits = [
        (json!({"spec.schedulerName": "tidb-scheduler"}), "scheduler-missing", "fix: start tidb-scheduler"),
        (json!({"spec.pd.replicas": 0}), "pd-quorum-loss", "fix: keep at least one member"),
        (json!({"spec.tikv.replicas": 2}), "tikv-quorum-loss", "fix: keep spec.tikv.replicas at 3"),
        (
            json!({"@tikv.tidb.pingcap.com/delete-slots": "[]"}),
            "delete-slots-without-asts",
            "fix: leave the annotation out",
        ),
        (
            json!({"spec.pd.config": "[replication]\nmax-replicas = 5"}),
            "pd-config-persisted",
            "run `kubectl exec -n force svc/shop-pd -c pd -- /pd-ctl config set max-replicas 5`",
        ),
        (json!({"spec.tidb.config": "log.level = 'warn'"}), "config-invalid", "fix: write the config as TOML 0.4"),
    ];
    for (edit, rule, fix) in edits {
        let output = stack.kubectl(&["apply", "--force", "-f", "-"], &manifest.with(edit)).await;
        assert_rules(&output, &[rule], &[]);
        assert!(output.stderr.contains(fix), "{}", output.stderr);
        assert_eq!(stack.get("force").await, before);
    }

    let both = manifest.with(json!({"spec.pd.replicas": 0, "spec.tikv.replicas": 2}));
    let output = stack.kubectl(&["apply", "-f", "-"], &both).await;
    assert_rules(&output, &["pd-quorum-loss", "tikv-quorum-loss"], &[]);
    assert!(output.stderr.contains("denied the request: 2 unsafe changes to force/shop"), "{}", output.stderr);
}

#[tokio::test]
async fn repeating_an_apply_or_a_replace_changes_nothing() {
    let stack = Stack::on_upstreams_crd().await;
    let claims = json!([{"resources": {"requests": {"storage": "1Gi"}}}]);
    let bare = json!({
        "spec.configUpdateStrategy": null, "spec.pd.config": null, "spec.tikv.config": null,
        "spec.tiflash": {"replicas": 1, "storageClaims": claims},
    });
    stack.put(&[cluster::policy("repeat", "class", json!({"defaults": {"storageClassName": "local"}}))]).await;
    let _webhook = Webhook::install(stack, "repeat", &[]).await;
    let manifest = cluster::manifest("repeat").with(bare);

    let (client_side, server_side) = (&["apply", "-f", "-"][..], &["apply", "--server-side", "-f", "-"][..]);
    for (first, again) in
        [(client_side, client_side), (server_side, server_side), (&["create", "-f", "-"], &["replace", "-f", "-"])]
    {
        assert_rules(&stack.kubectl(first, &manifest).await, &[], &[]);
        let created = stack.get("repeat").await;
        assert_eq!(created["spec"]["tiflash"]["storageClaims"][0]["storageClassName"], "local");
        assert_eq!(created["spec"]["pd"]["config"], "");
        let repeat = async || {
            assert_rules(&stack.kubectl(again, &manifest).await, &[], &[]);
            stack.get("repeat").await
        };
        // The first `replace` takes fields over from `create`, which shows in managedFields alone.
        let once = repeat().await;
        assert_eq!(if first == again { &created } else { &once }, &repeat().await, "{again:?}");
        assert_eq!(
            [&once["spec"], &once["metadata"]["annotations"]],
            [&created["spec"], &created["metadata"]["annotations"]]
        );
        stack.run("delete tc shop -n repeat").await;
    }
}

#[tokio::test]
async fn check_live_sees_what_apply_would_keep() {
    let stack = Stack::on_upstreams_crd().await;
    let _webhook = Webhook::install(stack, "live", &["--advanced-statefulset"]).await;
    let manifest = cluster::manifest("live");
    assert_rules(&stack.kubectl(&["apply", "-f", "-"], &manifest).await, &[], &[]);
    // The leftover is not in the manifest, so applying the manifest leaves it in place.
    stack.run("annotate tc shop -n live tikv.tidb.pingcap.com/delete-slots=[]").await;
    stack.put(&[cluster::stateful_set("live", "apps", "tikv")]).await;

    let edited = manifest.with(json!({"spec.tidb.replicas": 3}));
    let kubeconfig = stack.plane.kubeconfig().to_str().unwrap();
    let args = ["check", "-", "--live", "--advanced-statefulset", "-o", "json", "--kubeconfig", kubeconfig];
    let checked = tidb_guard(stack.plane.dir(), &args, &edited.to_string());
    let report: Value = serde_json::from_str(&checked.stdout).expect(&checked.stderr);
    assert_eq!((checked.code, &report["findings"][0]["rule"]), (1, &json!("delete-slots-during-migration")));
    assert_rules(&stack.kubectl(&["apply", "-f", "-"], &edited).await, &["delete-slots-during-migration"], &[]);

    // The fix, pasted as it is given, is the way out.
    let fix = report["findings"][0]["fix"].as_str().unwrap().split('`').nth(1).unwrap();
    stack.run(fix.strip_prefix("kubectl ").unwrap()).await;
    assert_rules(&stack.kubectl(&["apply", "-f", "-"], &edited).await, &[], &[]);
}

#[tokio::test]
async fn a_cluster_that_is_being_deleted_is_judged_like_any_other() {
    let stack = Stack::on_upstreams_crd().await;
    let _webhook = Webhook::install(stack, "deleting", &[]).await;
    stack.put(&[cluster::manifest("deleting").with(json!({"metadata.finalizers": ["example.com/hold"]}))]).await;
    stack.run("delete tc shop -n deleting --wait=false").await;

    let stored = stack.get("deleting").await;
    assert_rules(
        &stack.try_out("replace", &stored.with(json!({"spec.tikv.replicas": 1}))).await,
        &["tikv-quorum-loss"],
        &[],
    );
    assert_rules(
        &stack.kubectl(&["replace", "-f", "-"], &stored.with(json!({"metadata.finalizers": null}))).await,
        &[],
        &[],
    );
}
