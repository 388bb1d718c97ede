//! tidb-operator's annotations on single pods.

use expect_test::expect;
use serde_json::json;
use tidb_guard::planner::observed::Wish::{Restart, ShedLeaders};

use crate::given::{ago, settled, settled_with};

#[test]
fn a_pod_restarts_on_request_like_any_other() {
    settled().asked("tidb-0", Ok(Restart)).gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"tidb","leaders":0,"ordinal":0,"podUid":"uid-shop-tidb-0","since":"2027-01-15T08:00:00Z"}
        do: restart pod shop-tidb-0, as its annotation asks
        wait Rolling: TiDB has 1 pod to restart"#]]);
    settled().asked("pd-0", Ok(Restart)).gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"pd","leaders":0,"ordinal":0,"podUid":"uid-shop-pd-0","since":"2027-01-15T08:00:00Z"}
        do: move PD's leader to shop-pd-1
        wait Rolling: PD has 1 pod to restart"#]]);
    settled().asked("tikv-0", Ok(Restart)).gives(expect![[r#"
        state: /evictions = [10]
        state: /restart = {"backSince":null,"component":"tikv","leaders":3,"ordinal":0,"podUid":"uid-shop-tikv-0","since":"2027-01-15T08:00:00Z"}
        do: start evicting the leaders of store 10
        wait Rolling: TiKV has 1 pod to restart
        wait EvictingLeaders: store 10 (shop-tikv-0) has 3 leaders to move before it restarts"#]]);
    settled().asked("pd-1", Ok(Restart)).down("pd-2", 5).gives(expect![[r#"
        wait Rolling: PD has 1 pod to restart
        hold RestartUnsafe: shop-pd-1 is not restarted: PD would have no healthy majority, with shop-pd-2 not known to be healthy"#]]);
}

#[test]
fn a_request_is_granted_under_on_delete_too() {
    let by_hand = settled().rolling("tidb").edit(json!({"statefulSetUpdateStrategy": "OnDelete"}));
    by_hand.asked("tidb-0", Ok(Restart)).gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"tidb","leaders":0,"ordinal":0,"podUid":"uid-shop-tidb-0","since":"2027-01-15T08:00:00Z"}
        do: restart pod shop-tidb-0 on the new template
        hold RolledByHand: TiDB is OnDelete, and has 2 pods to delete, such as shop-tidb-1"#]]);
}

#[test]
fn leaders_stay_off_a_store_for_as_long_as_it_is_annotated() {
    let evicted = || settled().state(|state| state.evictions.insert(10)).pd(|pd| pd.evicting = Some([10].into()));
    settled().asked("tikv-0", Ok(ShedLeaders)).gives(expect![[r#"
        state: /evictions = [10]
        do: start evicting the leaders of store 10
        wait EvictingLeaders: store 10 (shop-tikv-0) has 3 leaders to move"#]]);
    settled().asked("tikv-0", Ok(ShedLeaders)).down("tikv-1", 5).gives(expect!["hold RequestIgnored: store 10 (shop-tikv-0) keeps its leaders: store 11 (shop-tikv-1) is not known to be healthy"]);
    let done = || evicted().asked("tikv-0", Ok(ShedLeaders)).store("tikv-0", |store| store.usage.leader_count = 0);
    done().gives(expect!["nothing"]);
    done()
        .pod("tikv-0", |pod| pod.request.iter_mut().for_each(|one| one.until = Some(ago(1))))
        .gives(expect!["do: stop evicting the leaders of store 10"]);
    evicted().gives(expect!["do: stop evicting the leaders of store 10"]);
}

#[test]
fn pds_leader_moves_to_a_member_that_has_not_asked_the_same() {
    let two = || settled().asked("pd-0", Ok(ShedLeaders)).asked("pd-1", Ok(ShedLeaders));
    two().gives(expect!["do: move PD's leader to shop-pd-2"]);
    two()
        .asked("pd-2", Ok(ShedLeaders))
        .gives(expect!["hold RequestIgnored: shop-pd-0 still leads PD: no other healthy member may lead"]);
}

#[test]
fn a_request_that_is_malformed_or_on_every_pod_restarts_nothing() {
    settled().asked("tikv-0", Err("is neither none nor delete-pod")).gives(expect![
        "hold RequestIgnored: tidb.pingcap.com/evict-leader on shop-tikv-0 is neither none nor delete-pod"
    ]);
    let in_the_spec = json!({"tidb": {"annotations": {"tidb.pingcap.com/tidb-graceful-shutdown": "delete-pod"}}});
    settled_with(in_the_spec).asked("tidb-0", Ok(Restart)).gives(expect!["nothing"]);
}
