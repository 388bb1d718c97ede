//! What TiDB needs around a restart: DDL paused, time to get ready, and its labels.

use std::sync::Arc;

use expect_test::expect;
use serde_json::json;
use tidb_guard::planner::state::Ddl;

use crate::given::{Given, ago, settled, settled_with};

fn upgrade(from: &str, to: &str) -> Given {
    settled_with(json!({"tidb": {"version": from}})).edit(json!({"tidb": {"version": to}}))
}

fn paused_for_upgrade() -> Given {
    upgrade("v8.5.2", "v8.5.3").state(|state| state.ddl = Some(Ddl::Paused))
}

#[test]
fn ddl_is_paused_before_the_template_gets_a_higher_version() {
    upgrade("v8.5.2", "v8.5.3").gives(expect![[r#"
        state: /ddl = "mayBePaused"
        do: pause DDL for the upgrade, through shop-tidb-0
        wait Rolling: TiDB is to pause DDL before its upgrade"#]]);
    upgrade("v7.1.2", "v7.5.0").state(|state| state.ddl = Some(Ddl::MayBePaused)).gives(expect![[r#"
        do: pause DDL for the upgrade, through shop-tidb-0
        wait Rolling: TiDB is to pause DDL before its upgrade"#]]);
    paused_for_upgrade().gives(expect![[r#"
        do: update the pod template of shop-tidb
        wait Rolling: DDL is paused until every TiDB is healthy on one version"#]]);
}

#[test]
fn ddl_is_not_paused_without_the_switch_or_a_server_or_before_tidbs_turn() {
    for (from, to) in [("v6.5.0", "v7.5.0"), ("v7.1.1", "v7.1.2"), ("v7.1.2", "v7.3.0"), ("v8.5.3", "v8.5.2")] {
        upgrade(from, to).gives(expect!["do: update the pod template of shop-tidb"]);
    }
    upgrade("v8.5.2", "v8.5.3")
        .down("tidb-0", 5)
        .down("tidb-1", 5)
        .gives(expect!["do: update the pod template of shop-tidb"]);
    settled().edit(json!({"version": "v8.5.3"})).gives(expect![[r#"
        do: update the pod template of shop-pd
        wait Rolling: TiKV is updated after PD
        wait Rolling: TiDB is updated after PD"#]]);
}

#[test]
fn no_pod_restarts_on_the_higher_version_while_ddl_runs() {
    upgrade("v8.5.2", "v8.5.3").with_stateful_set("tidb", 2).gives(expect![[r#"
        state: /ddl = "mayBePaused"
        do: pause DDL for the upgrade, through shop-tidb-0
        wait Rolling: TiDB has 2 pods to restart
        wait Rolling: TiDB is to pause DDL before its upgrade"#]]);
}

#[test]
fn ddl_is_resumed_after_the_last_pod() {
    let last = || paused_for_upgrade().with_stateful_set("tidb", 2).serving("tidb-1").restarted("tidb-0");
    last().probe_fails("tidb-0", "does not answer").gives(expect![[r#"
        state: /restart/backSince = "2027-01-15T08:00:00Z"
        wait Rolling: shop-tidb-0 has restarted, and does not answer
        wait Rolling: DDL is paused until every TiDB is healthy on one version"#]]);
    last().state(|state| state.restart = None).gives(expect![[r#"
        state: /ddl = "mayBePaused"
        do: resume DDL, through shop-tidb-0
        wait Rolling: TiDB is to resume DDL"#]]);
}

#[test]
fn ddl_is_not_paused_for_a_pod_that_will_never_be_rolled() {
    settled().pod("tidb-0", |pod| pod.image = "pingcap/tidb:v8.5.1".into()).gives(expect!["nothing"]);
    let stranded =
        paused_for_upgrade().with_stateful_set("tidb", 2).serving("tidb-1").pod("tidb-0", |pod| pod.deleting = true);
    stranded.gives(expect![[r#"
        state: /ddl = "mayBePaused"
        state: /outages = {"tidb/0":{"downSince":"2027-01-15T08:00:00Z","silentSince":"2027-01-15T08:00:00Z"}}
        do: resume DDL, through shop-tidb-1
        wait Rolling: TiDB is to resume DDL"#]]);
}

#[test]
fn a_command_goes_to_a_server_that_answers() {
    settled().state(|state| state.ddl = Some(Ddl::Paused)).probe_fails("tidb-0", "does not answer").gives(expect![[
        r#"
        state: /ddl = "mayBePaused"
        do: resume DDL, through shop-tidb-1
        wait Rolling: TiDB is to resume DDL"#
    ]]);
}

#[test]
fn servers_that_all_fail_their_probe_can_be_mended() {
    let unfit = settled().probe_fails("tidb-0", "does not answer").probe_fails("tidb-1", "does not answer");
    unfit.rolling("tidb").gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"tidb","leaders":0,"ordinal":1,"podUid":"uid-shop-tidb-1","since":"2027-01-15T08:00:00Z"}
        do: restart pod shop-tidb-1 on the new template
        wait Rolling: TiDB has 2 pods to restart"#]]);
}

#[test]
fn ddl_is_resumed_on_a_revert_a_pause_and_the_loss_of_the_state() {
    paused_for_upgrade().edit(json!({"tidb": {"version": "v8.5.2"}})).gives(expect![[r#"
        state: /ddl = "mayBePaused"
        do: resume DDL, through shop-tidb-0
        wait Rolling: TiDB is to resume DDL"#]]);
    paused_for_upgrade().edit(json!({"paused": true})).gives(expect![[r#"
        state: /ddl = "mayBePaused"
        do: resume DDL, through shop-tidb-0
        hold Paused: spec.paused is true
        wait Rolling: TiDB is to resume DDL"#]]);
    settled().state(|state| state.cluster_id = None).gives(expect![[r#"
        state: /clusterId = 7
        state: /ddl = "mayBePaused"
        state: /evictions = [10,11,12]
        do: resume DDL, through shop-tidb-0
        wait Rolling: TiDB is to resume DDL"#]]);
}

#[test]
fn the_next_pod_waits_for_the_status_port_and_for_ten_seconds() {
    let back = |seconds| {
        let given = settled().rolling("tidb").restarted("tidb-1");
        given.state(|state| state.restart.iter_mut().for_each(|restart| restart.back_since = Some(ago(seconds))))
    };
    let refused = "does not answer on its status port (Connection refused)";
    back(9).gives(expect![[r#"
        wait Rolling: shop-tidb-1 has restarted, and is to stay ready for 10 seconds
        wait Rolling: TiDB has 1 pod to restart"#]]);
    back(10).gives(expect![[r#"
        state: /restart = null
        wait Rolling: TiDB has 1 pod to restart"#]]);
    back(10).probe_fails("tidb-1", refused).gives(expect![[r#"
        wait Rolling: shop-tidb-1 has restarted, and does not answer on its status port (Connection refused)
        wait Rolling: TiDB has 1 pod to restart"#]]);
    back(10).probe_fails("tidb-1", refused).state(|state| state.restart = None).gives(expect![[r#"
        wait Rolling: TiDB has 1 pod to restart
        wait CatchingUp: shop-tidb-0 waits to restart: shop-tidb-1 does not answer on its status port (Connection refused)"#]]);
}

#[test]
fn min_ready_seconds_count_from_the_last_time_that_a_pod_became_ready() {
    let back = || {
        let given = settled().annotate("tidb.pingcap.com/pd-min-ready-seconds", "60").rolling("pd").restarted("pd-2");
        given.state(|state| state.restart.iter_mut().for_each(|restart| restart.back_since = Some(ago(60))))
    };
    back().gives(expect![[r#"
        state: /restart = null
        wait Rolling: PD has 2 pods to restart"#]]);
    back().pod("pd-2", |pod| pod.ready_since = Some(ago(59))).gives(expect![[r#"
        wait Rolling: shop-pd-2 has restarted, and is to stay ready for 60 seconds
        wait Rolling: PD has 2 pods to restart"#]]);
}

#[test]
fn each_tidb_process_gets_its_zone_once_unless_its_config_has_one() {
    let in_zone = |given: Given| {
        let labels = Arc::new([("topology.kubernetes.io/zone".to_owned(), "a".to_owned())].into());
        let given = given.pd_holds("replication", "location-labels", json!("zone")).with_stateful_set("tikv", 0);
        let given =
            ["tikv-0", "tikv-1", "tikv-2"].into_iter().fold(given, |all, one| all.retired(one).without_pod(one));
        given.edit(json!({"tikv": {"replicas": 0}})).objects(|all| all.nodes.insert("node".into(), labels))
    };
    let labelled = || in_zone(settled()).after_a_pass().after_a_pass();
    in_zone(settled()).gives(expect![[r#"
        state: /labelled = {"shop-tidb-0":null,"shop-tidb-1":null}
        wait CatchingUp: shop-tidb-0 is to get its labels, and has yet to be probed
        wait CatchingUp: shop-tidb-1 is to get its labels, and has yet to be probed"#]]);
    in_zone(settled()).after_a_pass().probe_fails("tidb-0", "does not answer").gives(expect![[r#"
        do: label the server in shop-tidb-1 from its node
        wait CatchingUp: shop-tidb-0 is to get its labels, and does not answer"#]]);
    labelled().gives(expect!["nothing"]);
    labelled().pod("tidb-1", |pod| pod.ready_since = Some(ago(1))).gives(expect![[r#"
            state: /labelled/shop-tidb-1 = null
            wait CatchingUp: shop-tidb-1 is to get its labels, and has yet to be probed"#]]);
    in_zone(settled_with(json!({"tidb": {"config": "[labels]\nzone = 'b'"}}))).gives(expect!["nothing"]);
}

#[test]
fn the_last_tidb_is_not_restarted_while_another_gets_no_pod() {
    settled().rolling("tidb").without_pod("tidb-1").gives(expect![[r#"
        wait Rolling: TiDB has 1 pod to restart
        hold RestartUnsafe: shop-tidb-0 is not restarted: shop-tidb-1 is not known to be healthy"#]]);
}
