//! Founding PD, and joining it.

use expect_test::expect;
use serde_json::json;
use tidb_guard::planner::observed::Pd;
use tidb_guard::render::marks::Grant;

use crate::given::{Given, ago, settled, submitted};

fn founding() -> Given {
    submitted().with_stateful_set("pd", 1).starting("pd-0")
}

fn growing() -> Given {
    settled().edit(json!({"pd": {"replicas": 5}})).with_stateful_set("pd", 5).starting("pd-3").starting("pd-4")
}

fn data_lost() -> Given {
    let wipe = |given: Given, replica| given.starting(replica);
    ["pd-0", "pd-1", "pd-2"].into_iter().fold(settled(), wipe).pd_times_out()
}

#[test]
fn a_new_cluster_starts_with_one_pd_pod() {
    submitted().gives(expect![[r#"
        do: create the native StatefulSet of PD with ordinals [0]
        wait Founding: shop-pd-0 is to found PD
        wait Creating: PD has no StatefulSet yet
        wait ScalingOut: PD grows to 3 pods
        wait Creating: TiKV has no StatefulSet yet
        wait ScalingOut: shop-tikv-0 waits for PD to have a leader
        wait Creating: TiDB has no StatefulSet yet
        wait ScalingOut: shop-tidb-0 waits for PD to have a leader"#]]);
}

#[test]
fn the_grant_to_found_goes_on_the_claim_and_then_on_the_pod() {
    founding().gives(expect![[r#"
        do: mark PVC pd-shop-pd-0 to found the PD cluster
        wait Founding: shop-pd-0 is to found PD, and is not ready
        wait Creating: TiKV has no StatefulSet yet
        wait ScalingOut: shop-tikv-0 waits for PD to have a leader
        wait Creating: TiDB has no StatefulSet yet
        wait ScalingOut: shop-tidb-0 waits for PD to have a leader"#]]);
    founding().claims("pd-0", |claim| claim.grant = Some(Grant::Found)).gives(expect![[r#"
        do: let pod shop-pd-0 found the PD cluster
        wait Founding: shop-pd-0 is to found PD, and is not ready
        wait Creating: TiKV has no StatefulSet yet
        wait ScalingOut: shop-tikv-0 waits for PD to have a leader
        wait Creating: TiDB has no StatefulSet yet
        wait ScalingOut: shop-tidb-0 waits for PD to have a leader"#]]);
}

#[test]
fn nothing_is_founded_beside_a_second_pod_or_on_a_retired_claim() {
    founding().starting("pd-1").gives(expect![[r#"
        wait Founding: shop-pd-0 is to found PD, and is not ready
        wait Creating: TiKV has no StatefulSet yet
        wait ScalingOut: shop-tikv-0 waits for PD to have a leader
        wait Creating: TiDB has no StatefulSet yet
        wait ScalingOut: shop-tidb-0 waits for PD to have a leader"#]]);
    founding().claims("pd-0", |claim| claim.retired = true).gives(expect![[r#"
        hold VolumeRetired: shop-pd-0 is to found PD, and its PVC is retired: delete that PVC
        wait Creating: TiKV has no StatefulSet yet
        wait ScalingOut: shop-tikv-0 waits for PD to have a leader
        wait Creating: TiDB has no StatefulSet yet
        wait ScalingOut: shop-tidb-0 waits for PD to have a leader"#]]);
}

#[test]
fn pd_grows_only_once_the_grant_is_withdrawn() {
    let founded = settled().without_pod("pd-1").without_pod("pd-2").without_claims("pd-1").without_claims("pd-2");
    founded
        .unlisted("pd-1")
        .unlisted("pd-2")
        .with_stateful_set("pd", 1)
        .pod("pd-0", |pod| pod.grant = Some(Grant::Found))
        .gives(expect![[r#"
            do: withdraw the grant of pod shop-pd-0
            wait ScalingOut: shop-pd-1 waits for the founder's grant to be withdrawn"#]]);
}

#[test]
fn a_pd_of_another_cluster_is_not_believed() {
    settled().edit(json!({"tikv": {"replicas": 4}})).pd(|pd| pd.cluster_id = 8).gives(expect![[r#"
        hold ClusterIDMismatch: PD has cluster id 8, and the volumes 7: nothing is changed on its word
        wait ScalingOut: shop-tikv-3 waits for PD to have a leader"#]]);
}

#[test]
fn a_pd_without_a_leader_is_waited_for() {
    settled().pd_gives(Pd::Leaderless).gives(expect!["wait WaitingForPD: PD has no leader"]);
}

#[test]
fn lost_data_is_founded_again_only_on_request() {
    data_lost().gives(expect![[r#"
        hold PDDataLost: no volume is known to hold PD's data, and a new PD would be a new cluster: restore a volume, or annotate with tidb-guard.dev/pd-recover=7 and run pd-recover
        wait Joining: shop-pd-0 waits to join PD: PD does not answer (timed out)"#]]);
    data_lost().annotate("tidb-guard.dev/pd-recover", "8").gives(expect![[r#"
        hold PDDataLost: no volume is known to hold PD's data, and a new PD would be a new cluster: restore a volume, or annotate with tidb-guard.dev/pd-recover=7 (it now says "8") and run pd-recover
        wait Joining: shop-pd-0 waits to join PD: PD does not answer (timed out)"#]]);
    data_lost().annotate("tidb-guard.dev/pd-recover", "7").gives(expect![[r#"
        do: scale shop-pd to ordinals [0]
        wait Founding: shop-pd-0 is to found PD, and is not ready
        wait ScalingIn: PD shrinks to 1 pod
        wait Joining: shop-pd-0 waits to join PD: PD does not answer (timed out)"#]]);
    data_lost()
        .annotate("tidb-guard.dev/pd-recover", "7")
        .state(|state| state.recovered_on = Some("gone".into()))
        .gives(expect![[r#"
            hold PDDataLost: no volume is known to hold PD's data, and a new PD would be a new cluster: restore a volume, or annotate with tidb-guard.dev/pd-recover=7 (the present annotation is spent: remove it first) and run pd-recover
            wait Joining: shop-pd-0 waits to join PD: PD does not answer (timed out)"#]]);
}

#[test]
fn one_pod_joins_at_a_time_with_the_grant_on_its_claim_first() {
    growing().gives(expect![[r#"
        state: /joining = {"ordinal":3,"podUid":"uid-shop-pd-3","since":"2027-01-15T08:00:00Z"}
        wait Joining: shop-pd-3 waits to join PD: its turn has only just come"#]]);
    growing().joining("pd-3", 6).gives(expect![[r#"
        do: mark PVC pd-shop-pd-3 to join the PD cluster
        wait Joining: shop-pd-3 is joining PD, and is not ready"#]]);
    growing().joining("pd-3", 6).claims("pd-3", |claim| claim.grant = Some(Grant::Join)).gives(expect![[r#"
        do: let pod shop-pd-3 join the PD cluster
        wait Joining: shop-pd-3 is joining PD, and is not ready"#]]);
}

#[test]
fn the_grant_to_join_is_withdrawn_once_used_or_out_of_time() {
    let granted = |given: Given| given.pod("pd-3", |pod| pod.grant = Some(Grant::Join));
    granted(growing().serving("pd-3").joining("pd-3", 5)).gives(expect!["do: withdraw the grant of pod shop-pd-3"]);
    granted(growing().joining("pd-3", 66)).gives(expect!["do: withdraw the grant of pod shop-pd-3"]);
    growing().joining("pd-3", 66).gives(expect!["state: /joining = null"]);
}

#[test]
fn nobody_joins_while_a_member_is_unhealthy() {
    growing()
        .down("pd-1", 5)
        .gives(expect!["wait Joining: shop-pd-3 waits to join PD: etcd adds no member while shop-pd-1 is unhealthy"]);
}

#[test]
fn a_member_that_cannot_start_is_removed_after_a_grace_period() {
    settled().down("pd-2", 5).member("pd-2", |member| member.name.clear()).gives(expect![
        "wait ReplacingMember: the nameless member of shop-pd-2 never finished joining, and is to be removed"
    ]);
    settled().down("pd-2", 60).member("pd-2", |member| member.name.clear()).gives(expect![[r#"
        do: remove PD member 3 (the nameless member of shop-pd-2)
        wait ReplacingMember: the nameless member of shop-pd-2 never finished joining, and is to be removed"#]]);
    settled().starting("pd-2").down("pd-2", 60).gives(expect![[r#"
        do: remove PD member 3 (shop-pd-2)
        wait ReplacingMember: shop-pd-2 has lost its volume, and is to be removed"#]]);
}

#[test]
fn a_join_waits_until_etcd_would_accept_it_and_its_name_resolves() {
    growing().joining("pd-3", 5).gives(expect![
        "wait Joining: shop-pd-3 waits to join PD: etcd adds no member until the others have been connected for 5 s"
    ]);
    growing().joining("pd-3", 9).pod("pd-1", |pod| pod.ready_since = Some(ago(5))).gives(expect![
        "wait Joining: shop-pd-3 waits to join PD: etcd adds no member until the others have been connected for 5 s"
    ]);
    growing()
        .joining("pd-3", 9)
        .probe_fails("pd-3", "is not yet in DNS")
        .gives(expect!["wait Joining: shop-pd-3 waits to join PD: it is not yet in DNS"]);
    growing().joining("pd-3", 9).down("pd-1", 1).gives(expect![[r#"
        state: /joining = null
        wait Joining: shop-pd-3 waits to join PD: etcd adds no member while shop-pd-1 is unhealthy"#]]);
}
