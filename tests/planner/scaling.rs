//! Scaling out and in.

use expect_test::expect;
use serde_json::json;
use tidb_guard::pd_model::StoreState;
use tidb_guard::planner::observed::Pd;

use crate::given::{Given, settled, settled_with};

fn five_stores_to(replicas: u32) -> Given {
    settled_with(json!({"tikv": {"replicas": 5}})).edit(json!({"tikv": {"replicas": replicas}}))
}

fn draining() -> Given {
    let given = five_stores_to(4).state(|state| state.draining.insert(14));
    given.store("tikv-4", |store| store.meta.state = StoreState::Offline)
}

fn five_members_to(replicas: u32) -> Given {
    settled_with(json!({"pd": {"replicas": 5}})).edit(json!({"pd": {"replicas": replicas}}))
}

#[test]
fn ordinals_are_added_a_few_at_a_time() {
    settled().edit(json!({"tikv": {"replicas": 6}})).gives(expect![[r#"
        do: scale shop-tikv to ordinals [0, 1, 2, 3]
        wait ScalingOut: TiKV grows to 6 pods"#]]);
    settled().edit(json!({"tikv": {"replicas": 6, "scalePolicy": {"scaleOutParallelism": 2}}})).gives(expect![[r#"
        do: scale shop-tikv to ordinals [0, 1, 2, 3, 4]
        wait ScalingOut: TiKV grows to 6 pods"#]]);
    settled().edit(json!({"tidb": {"replicas": 20000}})).gives(expect![[r#"
        do: scale shop-tidb to ordinals [0, 1, 2]
        hold TooManyReplicas: TiDB gets no ordinal above 9999
        wait ScalingOut: TiDB grows to 10000 pods"#]]);
}

#[test]
fn only_tidb_grows_while_pd_is_away() {
    settled().edit(json!({"tikv": {"replicas": 4}, "tidb": {"replicas": 3}})).pd_times_out().gives(expect![[r#"
        do: scale shop-tidb to ordinals [0, 1, 2]
        wait WaitingForPD: PD does not answer (timed out)
        wait ScalingOut: shop-tikv-3 waits for PD to have a leader
        wait ScalingOut: TiDB grows to 3 pods"#]]);
}

#[test]
fn a_missing_stateful_set_gets_every_ordinal_that_holds_data() {
    five_stores_to(3).without_stateful_set("tikv", false).gives(expect![[r#"
        do: create the native StatefulSet of TiKV with ordinals [0, 1, 2, 3, 4]
        wait Creating: TiKV has no StatefulSet yet"#]]);
}

#[test]
fn no_pod_is_added_on_a_retired_volume() {
    let left = || five_stores_to(5).retired("tikv-4").without_pod("tikv-4").with_stateful_set("tikv", 4);
    left().gives(expect![[r#"
        do: delete retired PVC tikv-shop-tikv-4
        wait ScalingOut: TiKV grows to 5 pods
        wait ScalingOut: shop-tikv-4 waits for its retired PVC tikv-shop-tikv-4 to go"#]]);
    left().claims("tikv-4", |claim| claim.proven = false).gives(expect![[r#"
        wait ScalingOut: TiKV grows to 5 pods
        hold VolumeRetired: shop-tikv-4 is not added: PD cannot vouch that PVC tikv-shop-tikv-4 is obsolete; delete it if it is"#]]);
}

#[test]
fn slots_that_cannot_be_honoured_stop_all_scaling() {
    five_stores_to(4).annotate("tikv.tidb.pingcap.com/delete-slots", "one").gives(expect!["hold DeleteSlotsMalformed: TiKV is not scaled: tikv.tidb.pingcap.com/delete-slots is not a JSON array of whole numbers from 0"]);
    five_stores_to(4).annotate("tikv.tidb.pingcap.com/delete-slots", "[1]").gives(expect!["hold DeleteSlotsWithoutASTS: TiKV is not scaled: tikv.tidb.pingcap.com/delete-slots leaves holes, which a native StatefulSet cannot have; remove the annotation"]);
}

#[test]
fn a_slot_drains_the_store_that_it_names() {
    five_stores_to(4).on_advanced_stateful_sets().annotate("tikv.tidb.pingcap.com/delete-slots", "[1]").gives(expect![
        [r#"
            state: /draining = [11]
            do: start draining store 11 (shop-tikv-1)
            wait Draining: store 11 (shop-tikv-1) is to be drained"#]
    ]);
}

#[test]
fn tidb_shrinks_one_pod_at_a_time() {
    settled().edit(json!({"tidb": {"replicas": 0}})).gives(expect![[r#"
        do: scale shop-tidb to ordinals [0]
        wait ScalingIn: TiDB shrinks to 0 pods"#]]);
}

#[test]
fn a_pd_member_leaves_then_its_claim_is_retired_and_then_its_pod_goes() {
    five_members_to(3).gives(expect![[r#"
        do: remove PD member 5 (shop-pd-4)
        wait ScalingIn: shop-pd-4 is leaving PD"#]]);
    five_members_to(3).unlisted("pd-4").gives(expect![[r#"
        do: retire PVC pd-shop-pd-4: member 5 is gone from cluster 7
        wait ScalingIn: shop-pd-4 is to leave PD, and waits for its volume to be retired"#]]);
    five_members_to(3).retired("pd-4").gives(expect!["do: scale shop-pd to ordinals [0, 1, 2, 3]"]);
}

#[test]
fn the_leader_is_moved_before_its_member_leaves() {
    five_members_to(4).pd(|pd| pd.leader = 5).gives(expect![[r#"
        do: move PD's leader to shop-pd-0
        wait ScalingIn: shop-pd-4 is leaving PD"#]]);
}

#[test]
fn no_pd_member_leaves_without_a_healthy_majority_of_the_rest() {
    five_members_to(4).down("pd-1", 5).down("pd-2", 5).gives(expect!["hold RemovalUnsafe: shop-pd-4 is not removed: PD would have no healthy majority, with shop-pd-1, shop-pd-2 not known to be healthy"]);
    five_members_to(4).pd_times_out().gives(expect![[r#"
        wait WaitingForPD: PD does not answer (timed out)
        hold RemovalUnsafe: shop-pd-4 is not removed: PD does not answer (timed out)"#]]);
}

#[test]
fn a_pd_member_leaves_after_a_restart() {
    five_members_to(4).restarted("tikv-2").store("tikv-2", |store| store.usage.is_busy = true).gives(expect![[r#"
        state: /restart/backSince = "2027-01-15T08:00:00Z"
        wait Rolling: shop-tikv-2 has restarted, and is busy with a backlog
        wait ScalingIn: shop-pd-4 is to leave PD, and waits for a restart to finish"#]]);
}

#[test]
fn pd_goes_to_zero_only_when_it_is_down() {
    five_members_to(0).gives(expect![
        "hold RemovalUnsafe: PD is not scaled to 0 while it has a leader; to stop it, suspend the cluster"
    ]);
    five_members_to(0).pd_gives(Pd::Leaderless).gives(expect![[r#"
        do: scale shop-pd to ordinals []
        wait ScalingIn: PD shrinks to 0 pods"#]]);
}

#[test]
fn a_store_drains_then_its_claim_is_retired_and_then_its_pod_goes() {
    five_stores_to(3).gives(expect![[r#"
        state: /draining = [14]
        do: start draining store 14 (shop-tikv-4)
        wait Draining: store 14 (shop-tikv-4) is to be drained"#]]);
    draining().gives(expect![
        "wait Draining: store 14 (shop-tikv-4) is Offline with 9 regions left; its pod goes when it is a tombstone"
    ]);
    draining().store("tikv-4", |store| store.meta.state = StoreState::Tombstone).gives(expect![[r#"
        do: retire PVC tikv-shop-tikv-4: store 14 is a tombstone in cluster 7
        wait ScalingIn: shop-tikv-4 has no store, and is about to go"#]]);
    five_stores_to(4).retired("tikv-4").gives(expect![[r#"
        do: scale shop-tikv to ordinals [0, 1, 2, 3]
        wait ScalingIn: TiKV shrinks to 4 pods"#]]);
}

#[test]
fn no_store_drains_unless_its_regions_have_somewhere_to_go() {
    settled().edit(json!({"tikv": {"replicas": 2}})).gives(expect!["hold RemovalUnsafe: store 12 (shop-tikv-2) is not drained: its regions need 3 replicas, and PD has 2 other healthy stores to put them on"]);
    five_stores_to(4)
        .pd(|pd| pd.needed = None)
        .gives(expect!["wait ScalingIn: store 14 (shop-tikv-4) is to be drained, and waits for PD's placement rules"]);
    five_stores_to(4).pd(|pd| pd.stores = None).gives(expect![
        "hold RemovalUnsafe: shop-tikv-4 is not removed: PD's stores or replication settings cannot be read"
    ]);
}

#[test]
fn a_drain_that_cannot_finish_says_why() {
    draining().down("tikv-0", 5).down("tikv-1", 5).gives(expect!["hold DrainStuck: store 14 (shop-tikv-4) is Offline with 9 regions left: its regions need 3 replicas, and PD has 2 other healthy stores to put them on"]);
    draining().pd_holds("schedule", "replica-schedule-limit", json!(0)).gives(expect!["hold DrainStuck: store 14 (shop-tikv-4) is Offline with 9 regions left: PD's schedule.replica-schedule-limit is 0"]);
    let fill = |given: Given, replica| {
        given.store(replica, |store| (store.usage.capacity, store.usage.available) = ("9GiB".into(), "1GiB".into()))
    };
    ["tikv-0", "tikv-1"].into_iter().fold(draining(), fill).gives(expect!["hold DrainStuck: store 14 (shop-tikv-4) is Offline with 9 regions left: too few stores have room for them; past low-space-ratio: 10, 11"]);
}

#[test]
fn only_a_drain_that_we_started_is_cancelled() {
    draining().edit(json!({"tikv": {"replicas": 5}})).gives(expect!["do: stop draining store 14 (shop-tikv-4)"]);
    draining().edit(json!({"tikv": {"replicas": 5}})).state(|state| state.draining.clear()).gives(expect![
        "wait Draining: store 14 (shop-tikv-4) was deleted in PD, and gets a new volume after 9 regions have moved"
    ]);
}

#[test]
fn a_store_that_pd_has_forgotten_keeps_its_pod() {
    five_stores_to(4).unlisted("tikv-4").gives(expect!["hold RemovalUnsafe: shop-tikv-4 is not removed: PD has no record of its store 14; delete PVC tikv-shop-tikv-4 if it is obsolete"]);
}

#[test]
fn a_component_that_has_left_the_spec_goes_only_once_it_is_empty() {
    settled().edit(json!({"tidb": null})).gives(expect![
        "hold ComponentRemoved: spec.tidb is gone while its pods run: put it back, and scale it to 0 first"
    ]);
    settled_with(json!({"tidb": {"replicas": 0}}))
        .edit(json!({"tidb": null}))
        .gives(expect!["do: delete native StatefulSet shop-tidb and its pods"]);
}

#[test]
fn a_drain_that_the_spec_asks_for_is_ours_again_after_the_state_is_lost() {
    draining().state(|state| (state.cluster_id, state.draining) = (None, [].into())).gives(expect![[r#"
        state: /clusterId = 7
        state: /ddl = "mayBePaused"
        state: /draining = [14]
        state: /evictions = [10,11,12,13,14]
        do: resume DDL, through shop-tidb-0
        wait Draining: store 14 (shop-tikv-4) is Offline with 9 regions left; its pod goes when it is a tombstone
        wait Rolling: TiDB is to resume DDL"#]]);
}
