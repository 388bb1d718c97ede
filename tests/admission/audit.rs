//! `tidb-guard audit`, under the shipped read-only role.

use serde_json::{Value, json};
use testbed::pd::{Rule, StoreState};
use testbed::{Output, eventually};

use crate::support::cluster::Edited;
use crate::support::stack::Stack;
use crate::support::webhook::namespace;
use crate::support::{cluster, in_repo, tidb_guard};

async fn add_cluster(stack: &Stack, name: &str, (given, then): (Value, Value), mut others: Vec<Value>) {
    let shop = cluster::manifest(name).with(given).running();
    stack.seed_pd(&shop);
    others.splice(0..0, [namespace(name, "none"), shop.with(then), cluster::stateful_set(name, "apps", "tikv")]);
    stack.put(&others).await;
}

#[tokio::test]
async fn finds_each_hazard_in_a_fleet_and_none_in_a_healthy_one() {
    let stack = Stack::start(&in_repo("manifests/crds/tidbclusters.yaml")).await;
    stack.install_other_crds().await;
    let kubeconfig = stack.plane.kubeconfig_for("default", "auditor").await.unwrap();
    stack
        .run("create clusterrolebinding auditor --clusterrole=tidb-guard-auditor --serviceaccount=default:auditor")
        .await;
    let (url, member_url) = (stack.pd.url_template(), stack.pd.member_url_template());
    let audit = |args: &[&str]| -> Output {
        let access =
            ["audit", "--kubeconfig", kubeconfig.to_str().unwrap(), "--pd-url", &url, "--pd-member-url", &member_url];
        tidb_guard(stack.plane.dir(), &[&access, args].concat(), "")
    };
    let given = |changes| (changes, json!({}));
    let tiflash = json!({"replicas": 2, "storageClaims": [{"resources": {"requests": {"storage": "1Gi"}}}]});

    let healthy = json!({
        "spec.schedulerName": "volcano", "spec.pd.config": "[replication]\nmax-replicas = 3", "spec.tiflash": tiflash,
    });
    add_cluster(&stack, "healthy", given(healthy), vec![]).await;
    add_cluster(&stack, "draining", (json!({"spec.tikv.replicas": 4}), json!({"spec.tikv.replicas": 3})), vec![]).await;
    let idle = (0..30)
        .map(|n| cluster::manifest("healthy").with(json!({"metadata.name": format!("idle-{n}"), "spec.pd": null})));
    stack.put(&idle.collect::<Vec<_>>()).await;
    let clean = eventually("RBAC", || async {
        Some(audit(&["-A"])).filter(|run| run.code != 2).ok_or(anyhow::anyhow!("forbidden"))
    });
    let clean = clean.await.unwrap();
    assert_eq!((clean.code, clean.stdout.lines().last()), (0, Some("0 hazards in 32 clusters")), "{}", clean.stdout);
    assert_eq!(clean.stderr, "audited 25 of 32 clusters\n");

    add_cluster(&stack, "drift", given(json!({"spec.pd.config": "[replication]\nmax-replicas = 5"})), vec![]).await;
    add_cluster(&stack, "no-scheduler", given(json!({"spec.schedulerName": "tidb-scheduler"})), vec![]).await;
    add_cluster(&stack, "stuck", (json!({"spec.tikv.replicas": 4}), json!({"spec.tikv.replicas": 3})), vec![]).await;
    stack.pd.with("stuck", "shop", |pd| pd.set_store_state("shop-tikv-0", StoreState::Down));
    add_cluster(
        &stack,
        "stuck-tiflash",
        (json!({"spec.tiflash": tiflash}), json!({"spec.tiflash.replicas": 1})),
        vec![],
    )
    .await;
    stack.pd.with("stuck-tiflash", "shop", |pd| pd.set_rule(Rule::tiflash(90, 2))).unwrap();
    add_cluster(&stack, "half-joined", given(json!({})), vec![]).await;
    stack
        .pd
        .with("half-joined", "shop", |pd| pd.add_member("http://shop-pd-3.shop-pd-peer.half-joined.svc:2380"))
        .unwrap();
    add_cluster(&stack, "dead-member", given(json!({})), vec![]).await;
    stack.pd.with("dead-member", "shop", |pd| pd.kill_member("shop-pd-2"));
    add_cluster(&stack, "leftover", given(json!({"@tikv.tidb.pingcap.com/delete-slots": "[]"})), vec![]).await;
    add_cluster(
        &stack,
        "half-migrated",
        given(json!({})),
        vec![cluster::stateful_set("half-migrated", "apps.pingcap.com", "pd")],
    )
    .await;
    add_cluster(&stack, "unparsable", given(json!({"spec.tidb.config": "a.b = 1"})), vec![]).await;
    add_cluster(
        &stack,
        "breach",
        given(json!({})),
        vec![cluster::policy("breach", "tls", json!({"limits": {"requireTLS": true}}))],
    )
    .await;

    let found = audit(&["-A", "-o", "json"]);
    let report: Value = serde_json::from_str(&found.stdout).unwrap();
    let findings = report["findings"].as_array().unwrap();
    let hazards: Vec<_> = findings
        .iter()
        .map(|one| format!("{} {}", one["cluster"].as_str().unwrap(), one["rule"].as_str().unwrap()))
        .collect();
    let expected = [
        "breach/shop policy-limit",
        "dead-member/shop pd-membership-broken",
        "drift/shop pd-config-persisted",
        "half-joined/shop pd-membership-broken",
        "half-migrated/shop migration-half-done",
        "leftover/shop delete-slots-during-migration",
        "no-scheduler/shop scheduler-missing",
        "stuck-tiflash/shop tiflash-replica-loss",
        "stuck/shop tikv-quorum-loss",
        "unparsable/shop config-invalid",
    ];
    assert_eq!((found.code, hazards), (1, expected.map(String::from).to_vec()));
    assert!(findings.iter().all(|one| one["fix"] != ""));

    let one_namespace = audit(&["-n", "drift"]);
    assert!(
        one_namespace.stdout.contains("config set max-replicas 5")
            && one_namespace.stdout.ends_with("1 hazard in 1 cluster\n")
    );
    assert!(stack.pd.requests("drift", "shop").iter().all(|request| request.method == "GET"));
}
