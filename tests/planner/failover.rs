//! Outages, and the spares that stand in for members.

use expect_test::expect;
use serde_json::json;
use tidb_guard::planner::observed::Pd;

use crate::given::{ago, settled};

#[test]
fn an_outage_is_timed_from_its_first_sighting() {
    settled()
        .down("pd-2", 0)
        .down("tikv-2", 0)
        .down("tidb-1", 0)
        .state(|state| state.outages.clear())
        .gives(expect![[r#"state: /outages = {"member/3":{"downSince":"2027-01-15T08:00:00Z","silentSince":"2027-01-15T08:00:00Z"},"store/12":{"downSince":"2027-01-15T08:00:00Z","silentSince":"2027-01-15T08:00:00Z"},"tidb/1":{"downSince":"2027-01-15T08:00:00Z","silentSince":"2027-01-15T08:00:00Z"}}"#]]);
}

#[test]
fn the_clocks_stand_still_while_pd_is_away() {
    let down = || settled().down("pd-2", 305).down("tikv-2", 305).down("tidb-1", 305);
    down().pd_times_out().gives(expect![[r#"
        state: /pdAwaySince = "2027-01-15T08:00:00Z"
        wait WaitingForPD: PD does not answer (timed out)"#]]);
    down().pd_gives(Pd::Leaderless).gives(expect![[r#"
        state: /pdAwaySince = "2027-01-15T08:00:00Z"
        wait WaitingForPD: PD has no leader"#]]);
    settled().down("tidb-1", 305).state(|state| state.pd_away_since = Some(ago(8))).gives(expect![[r#"
        state: /outages/tidb~11/downSince = "2027-01-15T07:55:03Z"
        state: /outages/tidb~11/silentSince = "2027-01-15T07:55:03Z"
        state: /pdAwaySince = null"#]]);
}

#[test]
fn a_store_gets_a_spare_after_the_failover_period() {
    settled().down("tikv-2", 299).gives(expect!["nothing"]);
    settled().down("tikv-2", 300).gives(expect![[r#"
        state: /failures = [{"claims":["uid-tikv-shop-tikv-2"],"component":"tikv","id":12,"ordinal":2,"since":"2027-01-15T08:00:00Z","spare":true}]
        wait FailedOver: a spare stands in for shop-tikv-2; once it is Up, set spec.tikv.recoverFailover"#]]);
    settled().down("tikv-2", 400).failed("tikv-2", true).gives(expect![[r#"
        do: scale shop-tikv to ordinals [0, 1, 2, 3]
        wait ScalingOut: TiKV grows to 4 pods
        wait FailedOver: a spare stands in for shop-tikv-2; once it is Up, set spec.tikv.recoverFailover"#]]);
}

#[test]
fn a_pd_member_is_recorded_then_removed_and_only_then_gets_a_spare() {
    settled().down("pd-2", 300).gives(expect![[r#"
        state: /failures = [{"claims":["uid-pd-shop-pd-2"],"component":"pd","id":3,"ordinal":2,"since":"2027-01-15T08:00:00Z","spare":false}]
        wait FailedOver: a spare stands in for shop-pd-2"#]]);
    settled().down("pd-2", 300).failed("pd-2", false).gives(expect![[r#"
        do: remove PD member 3 (shop-pd-2)
        wait FailedOver: a spare stands in for shop-pd-2"#]]);
    settled().retired("pd-2").failed("pd-2", false).gives(expect![[r#"
        state: /failures/0/spare = true
        do: delete retired PVC pd-shop-pd-2
        wait FailedOver: a spare stands in for shop-pd-2"#]]);
}

#[test]
fn a_pd_member_that_comes_back_stays() {
    settled().failed("pd-2", false).gives(expect!["state: /failures = null"]);
}

#[test]
fn no_spare_goes_past_the_limit_or_to_a_pod_that_is_being_debugged() {
    settled().edit(json!({"pd": {"maxFailoverCount": 0}})).down("pd-2", 300).gives(expect!["hold FailoverExhausted: shop-pd-2 is down, and maxFailoverCount is 0; if its data is lost, delete its PVC and pod"]);
    settled().down("tikv-2", 300).pod("tikv-2", |pod| pod.debugged = true).gives(expect!["nothing"]);
}

#[test]
fn the_first_pod_on_a_new_template_gets_longer() {
    settled().rolling("tidb").restarted("tidb-1").down("tidb-1", 300).gives(expect![[r#"
        wait Rolling: shop-tidb-1 was restarted, and is not ready
        wait Rolling: TiDB has 1 pod to restart"#]]);
}

#[test]
fn a_stores_spare_is_given_back_only_on_request() {
    let healed = || settled().with_stateful_set("tikv", 4).serving("tikv-3").failed("tikv-2", true);
    healed().gives(expect![
        "wait FailedOver: a spare stands in for shop-tikv-2; once it is Up, set spec.tikv.recoverFailover"
    ]);
    healed().edit(json!({"tikv": {"recoverFailover": true}})).gives(expect!["state: /failures = null"]);
}

#[test]
fn tidbs_spare_is_given_back_at_once() {
    settled()
        .with_stateful_set("tidb", 3)
        .serving("tidb-2")
        .failed("tidb-1", true)
        .gives(expect!["state: /failures = null"]);
}
