//! Members whose witnesses disagree, and stores that have yet to catch up.

use expect_test::expect;
use serde_json::json;
use tidb_guard::pd_model::StoreState;
use tidb_guard::planner::observed::Pd;
use tidb_guard::planner::state::State;

use crate::given::{Given, ago, settled, settled_with};

#[test]
fn ready_pods_that_pd_has_long_missed_do_not_restart_together() {
    let impatient = || settled().edit(json!({"pd": {"startTimeout": 1}}));
    impatient().rolling("pd").missed_by_pd("pd-1", 200).missed_by_pd("pd-2", 200).gives(expect![[r#"
        wait Rolling: PD has 3 pods to restart
        hold RestartUnsafe: shop-pd-2 is not restarted: PD would have no healthy majority, with shop-pd-1 not known to be healthy"#]]);
    let cut_off = ["tikv-0", "tikv-1", "tikv-2"].into_iter().fold(impatient(), |all, one| all.missed_by_pd(one, 200));
    cut_off.rolling("tikv").gives(expect![[r#"
        wait Rolling: TiKV has 3 pods to restart
        hold RestartUnsafe: shop-tikv-2 is not restarted: store 10 (shop-tikv-0) is not known to be healthy"#]]);
}

#[test]
fn a_hung_server_in_a_ready_pod_goes_when_the_rest_are_well() {
    settled().rolling("pd").missed_by_pd("pd-1", 200).gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"pd","leaders":0,"ordinal":1,"podUid":"uid-shop-pd-1","since":"2027-01-15T08:00:00Z"}
        do: restart pod shop-pd-1 on the new template
        wait Rolling: PD has 3 pods to restart"#]]);
    settled().missed_by_pd("pd-1", 300).gives(expect![[r#"
        state: /failures = [{"claims":["uid-pd-shop-pd-1"],"component":"pd","id":2,"ordinal":1,"since":"2027-01-15T08:00:00Z","spare":false}]
        wait FailedOver: a spare stands in for shop-pd-1"#]]);
}

#[test]
fn a_member_of_which_pd_says_nothing_gets_no_clock_and_counts_for_nothing() {
    settled().member("pd-2", |member| member.alive = None).gives(expect!["nothing"]);
    settled().rolling("pd").serving("pd-2").member("pd-2", |member| member.alive = None).gives(expect![[r#"
        wait Rolling: PD has 2 pods to restart
        hold RestartUnsafe: shop-pd-1 is not restarted: no pod is healthy on the new template yet, and shop-pd-2 is not yet healthy in PD"#]]);
}

#[test]
fn without_a_leader_only_a_pod_that_is_not_running_restarts() {
    let leaderless = || settled().rolling("pd").down("pd-1", 5).down("pd-2", 5).pd_gives(Pd::Leaderless);
    leaderless().gives(expect![[r#"
        state: /pdAwaySince = "2027-01-15T08:00:00Z"
        wait WaitingForPD: PD has no leader
        wait Rolling: PD has 3 pods to restart
        hold RestartUnsafe: shop-pd-2 is not restarted: PD has no leader"#]]);
    leaderless().pod("pd-1", |pod| pod.running = false).gives(expect![[r#"
        state: /pdAwaySince = "2027-01-15T08:00:00Z"
        do: restart pod shop-pd-1, which is down, on the new template
        wait WaitingForPD: PD has no leader
        wait Rolling: PD has 3 pods to restart"#]]);
}

#[test]
fn a_revert_reaches_one_of_two_members_that_our_restart_has_hung() {
    let hung = settled_with(json!({"pd": {"replicas": 2}})).restarted("pd-1").rolling("pd").pd_times_out();
    let again = |state: &mut State| {
        state.restart.iter_mut().for_each(|restart| (restart.pod_uid, restart.is_repeat) = ("successor".into(), true))
    };
    hung.state(again).gives(expect![[r#"
        do: restart pod shop-pd-1 on the new template
        wait WaitingForPD: PD does not answer (timed out)
        wait Rolling: PD has 2 pods to restart"#]]);
}

#[test]
fn three_members_are_not_taken_for_two_when_one_has_lost_its_volume() {
    let again = |state: &mut State| {
        state.restart.iter_mut().for_each(|restart| (restart.pod_uid, restart.is_repeat) = ("successor".into(), true))
    };
    let wiped = settled().without_pod("pd-0").without_claims("pd-0");
    wiped.restarted("pd-2").rolling("pd").state(again).pd_times_out().gives(expect![[r#"
        wait WaitingForPD: PD does not answer (timed out)
        wait Rolling: PD has 2 pods to restart
        hold RestartUnsafe: shop-pd-2 is not restarted: PD does not answer (timed out)"#]]);
}

/// `tikv-2` is on the new template already, and no restart of ours is on record.
fn after_tikv_2() -> Given {
    settled().rolling("tikv").serving("tikv-2")
}

#[test]
fn no_store_restarts_until_every_other_has_caught_up_by_both_signs() {
    after_tikv_2().store("tikv-2", |store| store.usage.is_busy = true).gives(expect![[r#"
        wait Rolling: TiKV has 2 pods to restart
        wait CatchingUp: shop-tikv-1 waits to restart: store 12 (shop-tikv-2) is busy with a backlog"#]]);
    after_tikv_2().store("tikv-2", |store| store.usage.pending_peer_count = 9).gives(expect![[r#"
        wait Rolling: TiKV has 2 pods to restart
        wait CatchingUp: shop-tikv-1 waits to restart: store 12 (shop-tikv-2) has 9 pending replicas"#]]);
}

#[test]
fn signs_that_are_missing_or_may_be_a_predecessors_count_as_lag() {
    after_tikv_2().pod("tikv-2", |pod| pod.ready_since = Some(ago(3))).gives(expect![[r#"
        wait Rolling: TiKV has 2 pods to restart
        wait CatchingUp: shop-tikv-1 waits to restart: store 12 (shop-tikv-2) has yet to tell PD whether it has a backlog"#]]);
    after_tikv_2().store("tikv-2", |store| store.usage.capacity = "0B".into()).gives(expect![[r#"
        wait Rolling: TiKV has 2 pods to restart
        wait CatchingUp: shop-tikv-1 waits to restart: store 12 (shop-tikv-2) has yet to tell PD whether it has a backlog"#]]);
    after_tikv_2().pd(|pd| pd.counts_pending_peers = false).gives(expect![[r#"
        wait Rolling: TiKV has 2 pods to restart
        wait CatchingUp: shop-tikv-1 waits to restart: store 10 (shop-tikv-0) may have pending replicas, which PD has not listed"#]]);
}

#[test]
fn no_timeout_ends_the_wait_for_a_store() {
    let lagging = || settled().rolling("tikv").restarted("tikv-2").store("tikv-2", |store| store.usage.is_busy = true);
    lagging().state(|state| state.restart.iter_mut().for_each(|one| one.back_since = Some(ago(400)))).gives(expect![[
        r#"
        state: /restart = null
        wait Rolling: TiKV has 2 pods to restart"#
    ]]);
    lagging().state(|state| state.restart = None).gives(expect![[r#"
        wait Rolling: TiKV has 2 pods to restart
        wait CatchingUp: shop-tikv-1 waits to restart: store 12 (shop-tikv-2) is busy with a backlog"#]]);
}

#[test]
fn a_store_that_lags_is_the_first_to_restart() {
    settled().rolling("tikv").store("tikv-0", |store| store.usage.is_busy = true).gives(expect![[r#"
        state: /evictions = [10]
        state: /restart = {"backSince":null,"component":"tikv","leaders":3,"ordinal":0,"podUid":"uid-shop-tikv-0","since":"2027-01-15T08:00:00Z"}
        do: start evicting the leaders of store 10
        wait Rolling: TiKV has 3 pods to restart
        wait EvictingLeaders: store 10 (shop-tikv-0) has 3 leaders to move before it restarts"#]]);
}

#[test]
fn a_pod_from_someone_elses_template_is_rolled_and_one_that_has_migrated_is_not() {
    let other_hash = || settled().pod("tidb-0", |pod| pod.template_hash = Some("theirs".into()));
    let unlabelled = || other_hash().pod("tidb-0", |pod| pod.ids = Default::default());
    unlabelled()
        .stateful_set("tidb", |set| set.tampered = true)
        .gives(expect!["do: update the pod template of shop-tidb"]);
    unlabelled().gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"tidb","leaders":0,"ordinal":0,"podUid":"uid-shop-tidb-0","since":"2027-01-15T08:00:00Z"}
        do: restart pod shop-tidb-0 on the new template
        wait Rolling: TiDB has 1 pod to restart"#]]);
    other_hash().gives(expect!["nothing"]);
}

#[test]
fn clusters_that_share_an_instance_label_are_left_alone() {
    settled().edit(json!({"tikv": {"replicas": 4}})).objects(|all| all.twin = Some("blog".into())).gives(expect!["hold IdentityShared: TidbCluster blog has the same label app.kubernetes.io/instance=shop, so each one's Services reach the other's pods; both are left alone until one is deleted"]);
}

#[test]
fn a_lone_pd_has_nothing_to_load_before_the_first_store() {
    let lone = || settled_with(json!({"pd": {"replicas": 1}})).restarted("pd-0").pd(|pd| pd.loading = [1].into());
    lone().gives(expect![[r#"
        state: /restart/backSince = "2027-01-15T08:00:00Z"
        wait Rolling: shop-pd-0 has restarted, and is loading its regions"#]]);
    lone().pd(|pd| pd.stores = Some(Vec::new())).gives(expect!["state: /restart = null"]);
}

#[test]
fn the_claim_of_a_drained_store_that_pd_has_forgotten_is_retired_with_no_proof() {
    let forgotten = || settled().with_stateful_set("tikv", 4).serving("tikv-3").down("tikv-3", 9).unlisted("tikv-3");
    forgotten().state(|state| state.draining.insert(13)).gives(expect![[r#"
        state: /outages = null
        do: retire PVC tikv-shop-tikv-3: PD has forgotten the store that was drained from it
        wait ScalingIn: shop-tikv-3 has no store, and is about to go"#]]);
    forgotten().gives(expect![[r#"
        state: /outages = null
        hold RemovalUnsafe: shop-tikv-3 is not removed: PD has no record of its store 13; delete PVC tikv-shop-tikv-3 if it is obsolete"#]]);
}

#[test]
fn a_drain_is_held_and_says_why_when_the_placement_rules_cannot_be_read() {
    let leaving = settled().with_stateful_set("tikv", 4).serving("tikv-3");
    leaving.pd(|pd| pd.needed = Some(Err("PD's reply is larger than 64 MiB".into()))).gives(expect!["hold RemovalUnsafe: store 13 (shop-tikv-3) is not drained: PD's placement rules cannot be read: PD's reply is larger than 64 MiB"]);
}

#[test]
fn a_claim_that_may_hold_a_tombstone_is_left_to_the_user() {
    let unlabelled = settled().down("tikv-2", 9).claims("tikv-2", |claim| claim.ids.member_id = None);
    let crashing = unlabelled.pod("tikv-2", |pod| pod.trouble = Some("it keeps crashing".into()));
    crashing.store("tikv-2", |store| store.meta.state = StoreState::Tombstone).gives(expect![[r#"
        state: /outages = null
        hold VolumeRetired: shop-tikv-2 does not start; if its log says that store 12 is a tombstone, delete PVC tikv-shop-tikv-2 and the pod"#]]);
}
