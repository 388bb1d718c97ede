//! Verdicts that turn on what PD says, and on what happens when it says nothing useful.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::pd::{Fault, Rule, StoreState};

use crate::support::cluster::{CLUSTER_ID, Edited};
use crate::support::stack::Stack;
use crate::support::webhook::Webhook;
use crate::support::{assert_rules, cluster};

/// A guarded cluster with a healthy PD.
async fn running(name: &str, changes: Value) -> (&'static Stack, Webhook<'static>, Value) {
    let stack = Stack::shared().await;
    let webhook = Webhook::install(stack, name, &[]).await;
    let shop = cluster::manifest(name).with(changes).running();
    stack.put(std::slice::from_ref(&shop)).await;
    stack.seed_pd(&shop);
    (stack, webhook, shop)
}

#[tokio::test]
async fn changing_max_replicas_in_pd_admits_the_refused_edit() {
    let (stack, _webhook, shop) = running("max-replicas", json!({})).await;
    let five = shop.with(json!({"spec.pd.config": "[replication]\nmax-replicas = 5"}));
    let refused = stack.try_out("replace", &five).await;
    assert_rules(&refused, &["pd-config-persisted"], &[]);
    assert!(refused.stderr.contains("would stay at 3 (read from PD)"), "{}", refused.stderr);

    stack.pd.with("max-replicas", "shop", |pd| pd.set_config("replication.max-replicas", 5)).unwrap();
    assert_rules(&stack.kubectl(&["replace", "-f", "-"], &five).await, &[], &[]);
}

#[tokio::test]
async fn most_edits_do_not_ask_pd() {
    let (stack, _webhook, shop) = running("no-io", json!({})).await;
    let edit = json!({"spec.tikv.replicas": 4, "spec.tidb.version": "v8.5.3", "spec.tidb.replicas": 1, "#team": "a"});
    assert_rules(&stack.try_out("replace", &shop.with(edit)).await, &[], &[]);
    assert!(stack.pd.requests("no-io", "shop").is_empty());
}

#[tokio::test]
async fn pd_is_believed_over_status() {
    let (stack, _webhook, shop) = running("believed", json!({"spec.tikv.replicas": 4})).await;
    let (two_pd, three_tikv) = (shop.with(json!({"spec.pd.replicas": 2})), shop.with(json!({"spec.tikv.replicas": 3})));
    assert_rules(&stack.try_out("replace", &two_pd).await, &[], &["pd-fault-tolerance"]);
    assert_rules(&stack.try_out("replace", &three_tikv).await, &[], &[]);

    stack.pd.with("believed", "shop", |pd| {
        pd.kill_member("shop-pd-1");
        pd.set_store_state("shop-tikv-0", StoreState::Down);
    });
    assert_rules(&stack.try_out("replace", &three_tikv).await, &["tikv-quorum-loss"], &[]);
    // A lost node drops packets, and a dead process refuses them.
    for fault in [None, Some(Fault::DeadMembersHang)] {
        stack.pd.set_fault("believed", "shop", fault);
        let refused = stack.try_out("replace", &two_pd).await;
        assert_rules(&refused, &["pd-quorum-loss"], &["pd-fault-tolerance"]);
        assert!(refused.stderr.contains("unhealthy: shop-pd-1 (read from PD)"), "{}", refused.stderr);
    }

    let no_pd = shop.with(json!({"spec.pd.replicas": 0}));
    assert_rules(&stack.try_out("replace", &no_pd).await, &["pd-quorum-loss"], &[]);
    stack.pd.with("believed", "shop", |pd| pd.kill_member("shop-pd-2"));
    assert_rules(&stack.try_out("replace", &no_pd).await, &[], &["pd-quorum-loss"]);
}

#[tokio::test]
async fn placement_rules_disk_space_and_versions_come_from_pd() {
    let tiflash = json!({"replicas": 2, "storageClaims": [{"resources": {"requests": {"storage": "1Gi"}}}]});
    let (stack, _webhook, shop) = running("placement", json!({"spec.tikv.replicas": 4, "spec.tiflash": tiflash})).await;
    let smaller = shop.with(json!({"spec.tikv.replicas": 3, "spec.tiflash.replicas": 1}));
    assert_rules(&stack.try_out("replace", &smaller).await, &[], &[]);

    stack
        .pd
        .with("placement", "shop", |pd| pd.stores.values_mut().for_each(|store| store.used = store.capacity / 10 * 7));
    assert_rules(&stack.try_out("replace", &smaller).await, &["tikv-capacity"], &[]);

    stack
        .pd
        .with("placement", "shop", |pd| {
            pd.set_rule(Rule::tiflash(90, 2)).and(pd.set_rule(Rule::voters("app", "extra", 1)))
        })
        .unwrap();
    assert_rules(
        &stack.try_out("replace", &smaller).await,
        &["tiflash-replica-loss", "tikv-capacity", "tikv-quorum-loss"],
        &[],
    );

    // Status still says v8.5.2, and would let this through.
    stack.pd.with("placement", "shop", |pd| pd.store_mut("shop-tikv-3").version = "8.5.3".into());
    let upgrading = shop.with(json!({"spec.version": "v8.5.3"}));
    assert_rules(&stack.kubectl(&["replace", "-f", "-"], &upgrading).await, &[], &[]);
    assert_rules(&stack.try_out("replace", &shop).await, &["patch-rollback"], &[]);
}

#[tokio::test]
async fn the_last_store_of_a_zone_stays_while_pd_isolates_by_zone() {
    for (name, rules_are_on) in [("zones-by-rule", "true"), ("zones-by-config", "false")] {
        let (stack, _webhook, shop) = running(name, json!({"spec.tikv.replicas": 4})).await;
        let smaller = shop.with(json!({"spec.tikv.replicas": 3}));
        let place = |zones: [&str; 4]| {
            stack.pd.with(name, "shop", |pd| {
                for (ordinal, zone) in zones.into_iter().enumerate() {
                    pd.store_mut(&format!("shop-tikv-{ordinal}")).labels.insert("zone".into(), zone.into());
                }
            })
        };
        let set = |key, value| stack.pd.with(name, "shop", |pd| pd.set_config(key, value)).unwrap();
        place(["a", "a", "b", "c"]);
        set("replication.enable-placement-rules", rules_are_on);
        set("replication.location-labels", "zone");
        assert_rules(&stack.try_out("replace", &smaller).await, &[], &[]);

        set("replication.isolation-level", "zone");
        let refused = stack.try_out("replace", &smaller).await;
        assert_rules(&refused, &["tikv-quorum-loss"], &[]);
        for words in ["3 replicas, each in another zone", "can take only 2", "keep shop-tikv-3", "(zone=c)"] {
            assert!(refused.stderr.contains(words), "{words}: {}", refused.stderr);
        }

        place(["a", "b", "c", "a"]);
        assert_rules(&stack.try_out("replace", &smaller).await, &[], &[]);
    }
}

#[tokio::test]
async fn a_slow_lying_or_absent_pd_leaves_the_verdict_to_status() {
    let (stack, _webhook, shop) = running("faulty", json!({"spec.tikv.replicas": 4})).await;
    let shop = shop.with(json!({"status.tikv.stores.0.state": "Down"}));
    stack.set_status("faulty", &shop["status"]).await;
    let smaller = shop.with(json!({"spec.tikv.replicas": 3}));
    assert_rules(&stack.try_out("replace", &smaller).await, &[], &[]);

    let faults = [
        Fault::Hang,
        Fault::Garbage,
        Fault::Oversized,
        Fault::Redirect,
        Fault::WrongClusterId,
        Fault::ForeignMembers,
        Fault::Absent,
    ];
    for fault in faults {
        stack.pd.set_fault("faulty", "shop", Some(fault));
        // The API server's own timeout would give an InternalError, not our refusal.
        let refused = stack.try_out("replace", &smaller).await;
        assert_rules(&refused, &["tikv-quorum-loss"], &[]);
        assert!(refused.stderr.contains("(read from status)"), "{fault:?}: {}", refused.stderr);
    }
    assert!(stack.pd.requests("faulty", "shop").iter().all(|request| !request.path.contains("redirected")));
}

#[tokio::test]
async fn a_pd_that_only_timed_out_holds_a_scale_in_and_no_repair() {
    let (stack, _webhook, shop) = running("timeout", json!({"spec.pd.replicas": 5, "spec.tikv.replicas": 4})).await;
    stack.pd.set_fault("timeout", "shop", Some(Fault::Hang));
    let edits = [
        ("pd-quorum-loss", json!({"spec.pd.replicas": 3})),
        ("tikv-quorum-loss", json!({"spec.tikv.replicas": 3})),
        ("pd-config-persisted", json!({"spec.pd.config": "[schedule]\nleader-schedule-limit = 8"})),
    ];
    for (rule, edit) in edits {
        let refused = stack.try_out("replace", &shop.with(edit)).await;
        assert_rules(&refused, &[rule], &[]);
        assert!(
            refused.stderr.contains("fix: try again") && !refused.stderr.contains("pd-applied"),
            "{}",
            refused.stderr
        );
    }
    let repair = stack.try_out("replace", &shop.with(json!({"spec.pd.limits.memory": "8Gi"}))).await;
    assert_rules(&repair, &[], &[]);
    assert!(
        repair.stderr.contains("not judged [restart-while-degraded]") && repair.stderr.contains("in time"),
        "{}",
        repair.stderr
    );
}

#[tokio::test]
async fn a_flag_gives_a_slow_pd_more_time() {
    let (stack, shop) =
        (Stack::shared().await, cluster::manifest("patient").with(json!({"spec.pd.replicas": 5})).running());
    let webhook = Webhook::start(stack, "patient", &["--lookup-timeout", "25s"]).await;
    stack.seed_pd(&shop);
    stack.pd.set_fault("patient", "shop", Some(Fault::Slow(Duration::from_millis(1900))));
    let answer =
        webhook.ask("/validate", &cluster::review(Some(&shop), &shop.with(json!({"spec.pd.replicas": 3})))).await;
    assert_eq!(answer["allowed"], true, "{answer}");
}

#[tokio::test]
async fn a_restart_goes_by_what_pd_says_of_its_members_and_stores() {
    let (stack, _webhook, shop) = running("restarts", json!({"spec.tikv.replicas": 5})).await;
    let [pd, tikv] = ["pd", "tikv"].map(|one| shop.with(json!({format!("spec.{one}.limits.cpu"): 8})));
    stack.pd.with("restarts", "shop", |pd| {
        pd.kill_member("shop-pd-1");
        pd.set_store_state("shop-tikv-0", StoreState::Disconnected);
    });
    for (edit, sick) in [(&pd, "shop-pd-1"), (&tikv, "shop-tikv-0")] {
        let refused = stack.try_out("replace", edit).await;
        assert_rules(&refused, &["restart-while-degraded"], &[]);
        assert!(
            refused.stderr.contains(&format!("while {sick} is down")) && refused.stderr.contains("(read from PD)"),
            "{}",
            refused.stderr
        );
    }
    stack.pd.with("restarts", "shop", |pd| pd.set_config("replication.max-replicas", 5)).unwrap();
    assert_rules(&stack.try_out("replace", &tikv).await, &[], &["restart-while-degraded"]);
}

#[tokio::test]
async fn forged_status_buys_nothing_while_pd_answers() {
    let (stack, _webhook, shop) = running("forged", json!({})).await;
    let stamp = json!({"#tidb.pingcap.com/cluster-id": CLUSTER_ID.to_string()});
    stack.put(&[cluster::claim("forged", "pd", 0).with(stamp)]).await;
    let peers: Value = (0..9).map(|n| (format!("other-pd-{n}"), json!({"health": true}))).collect();
    let spares: Value =
        (0..9).map(|n| (n.to_string(), json!({"podName": "shop-tikv-0", "memberDeleted": true}))).collect();
    let forgeries = [
        json!({"status.pd.peerMembers": peers, "status.tikv.stores": {}, "status.tikv.bootStrapped": false}),
        json!({"status.pd.peerMembers": peers, "status.clusterID": "1"}),
        json!({"status.pd.failureMembers": spares, "status.tikv.failureStores": spares}),
        json!({"status.pd.synced": false}),
    ];
    for forgery in forgeries {
        let forged = shop.with(forgery);
        stack.set_status("forged", &forged["status"]).await;
        let cut = forged.with(json!({"spec.pd.replicas": 0, "spec.tikv.replicas": 1}));
        assert_rules(&stack.try_out("replace", &cut).await, &["pd-quorum-loss", "tikv-quorum-loss"], &[]);
    }
}

#[tokio::test]
async fn a_tls_clusters_pd_is_asked_only_where_its_namespace_grants_the_secret() {
    let stack = Stack::shared().await;
    let urls = stack.pd.serve_tls(&stack.authority).unwrap();
    let _webhook = Webhook::install(stack, "mtls", &["--pd-url", &urls.url, "--pd-member-url", &urls.member_url]).await;
    let shop = cluster::manifest("mtls").with(json!({"spec.tlsCluster.enabled": true})).running();
    let client = stack.authority.issue(&["client"]).unwrap();
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shop-cluster-client-secret", "namespace": "mtls"},
        "stringData": {"ca.crt": client.ca_pem, "tls.crt": client.cert_pem, "tls.key": client.key_pem},
    });
    stack.put(&[shop.clone(), secret]).await;
    stack.seed_pd(&shop);

    let smaller = shop.with(json!({"spec.tikv.replicas": 2}));
    stack.until_says(&smaller, "finish (read from status)").await;
    let admitted = stack.try_out("replace", &shop.with(json!({"spec.version": "v8.5.3"}))).await;
    assert_rules(&admitted, &[], &[]);
    assert!(admitted.stderr.contains("no Role grants get on Secret shop-cluster-client-secret"), "{}", admitted.stderr);
    stack.run("create role pd -n mtls --verb=get --resource=secrets --resource-name=shop-cluster-client-secret").await;
    stack.run("create rolebinding pd -n mtls --role=pd --serviceaccount=tidb-guard:tidb-guard-webhook").await;
    stack.until_says(&smaller, "finish (read from PD)").await;
}
