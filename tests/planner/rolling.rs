//! New templates, restarts and leader evictions.

use expect_test::expect;
use serde_json::json;
use tidb_guard::planner::observed::Pd;
use tidb_guard::planner::state::State;

use crate::given::{Given, ago, settled, settled_with};

fn evicting(store: u64) -> Given {
    let given = settled().rolling("tikv").state(|state| state.evictions.insert(store));
    given.pd(|pd| pd.evicting = Some([store].into()))
}

fn with_tiflash() -> Given {
    settled_with(
        json!({"tiflash": {"replicas": 2, "storageClaims": [{"resources": {"requests": {"storage": "1Gi"}}}]}}),
    )
}

#[test]
fn templates_are_updated_in_the_order_of_a_roll() {
    with_tiflash().edit(json!({"version": "v8.5.3"})).gives(expect![[r#"
        do: update the pod template of shop-pd
        wait Rolling: TiFlash is updated after PD
        wait Rolling: TiKV is updated after PD
        wait Rolling: TiDB is updated after PD"#]]);
}

#[test]
fn a_new_config_gets_its_config_map_first() {
    settled()
        .edit(json!({"tikv": {"config": "log-level = 'warn'"}}))
        .gives(expect!["do: apply ConfigMap shop-tikv-5a679e1"]);
    settled()
        .edit(json!({"tikv": {"config": "log-level = 'warn'", "configUpdateStrategy": "InPlace"}}))
        .gives(expect!["do: apply ConfigMap shop-tikv-26be314"]);
}

#[test]
fn a_template_that_cannot_be_built_or_would_stop_pd_is_not_written() {
    settled().edit(json!({"tikv": {"config": "not toml"}})).gives(expect!["hold SpecInvalid: spec.tikv.config is not TOML 0.4 at line 1, column 5: key with no value, expected `=`; TiKV keeps its pod template"]);
    settled().edit(json!({"pd": {"config": "join = 'http://other:2379'"}})).gives(expect![
        "hold SpecInvalid: spec.pd.config: join can split the cluster at the next restart; PD keeps its pod template"
    ]);
}

#[test]
fn a_component_with_a_member_down_gets_its_template_early_unless_that_is_an_upgrade() {
    settled().down("tikv-0", 5).edit(json!({"annotations": {"revision": "2"}})).gives(expect![[r#"
        do: update the pod template of shop-pd
        do: update the pod template of shop-tikv
        wait Rolling: TiDB is updated after PD"#]]);
    settled().down("tikv-0", 5).edit(json!({"version": "v8.5.3"})).gives(expect![[r#"
        do: update the pod template of shop-pd
        wait Rolling: TiKV is updated after PD
        wait Rolling: TiDB is updated after PD"#]]);
}

#[test]
fn a_stateful_set_is_adopted_and_put_back_as_it_was() {
    settled().stateful_set("tidb", |set| set.owner = None).gives(expect!["do: adopt native StatefulSet shop-tidb"]);
    settled()
        .stateful_set("tidb", |set| set.tampered = true)
        .gives(expect!["do: update the pod template of shop-tidb"]);
}

#[test]
fn the_highest_ordinal_restarts_first_and_pds_leader_last() {
    settled().rolling("pd").gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"pd","leaders":0,"ordinal":2,"podUid":"uid-shop-pd-2","since":"2027-01-15T08:00:00Z"}
        do: restart pod shop-pd-2 on the new template
        wait Rolling: PD has 3 pods to restart"#]]);
    settled().rolling("pd").pd(|pd| pd.leader = 3).gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"pd","leaders":0,"ordinal":1,"podUid":"uid-shop-pd-1","since":"2027-01-15T08:00:00Z"}
        do: restart pod shop-pd-1 on the new template
        wait Rolling: PD has 3 pods to restart"#]]);
    settled().rolling("pd").serving("pd-1").serving("pd-2").gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"pd","leaders":0,"ordinal":0,"podUid":"uid-shop-pd-0","since":"2027-01-15T08:00:00Z"}
        do: move PD's leader to shop-pd-1
        wait Rolling: PD has 1 pod to restart"#]]);
}

#[test]
fn the_leader_is_not_moved_to_a_member_that_is_loading() {
    settled().rolling("pd").serving("pd-1").serving("pd-2").pd(|pd| pd.loading = [2, 3].into()).gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"pd","leaders":0,"ordinal":0,"podUid":"uid-shop-pd-0","since":"2027-01-15T08:00:00Z"}
        wait Rolling: PD has 1 pod to restart
        wait WaitingForPD: shop-pd-1 is to lead, and is loading its regions"#]]);
}

#[test]
fn nothing_restarts_before_the_stateful_sets_controller_has_seen_the_template() {
    settled().rolling("tidb").stateful_set("tidb", |set| set.generation = 2).gives(expect![[r#"
        wait WaitingForStatefulSet: native StatefulSet shop-tidb waits for its controller
        wait Rolling: TiDB has 2 pods to restart"#]]);
}

#[test]
fn pods_under_on_delete_are_left_to_the_user() {
    settled()
        .rolling("tidb")
        .edit(json!({"statefulSetUpdateStrategy": "OnDelete"}))
        .gives(expect!["hold RolledByHand: TiDB is OnDelete, and has 2 pods to delete, such as shop-tidb-1"]);
}

#[test]
fn an_outdated_pod_that_is_down_goes_first() {
    settled().rolling("pd").down("pd-1", 5).gives(expect![[r#"
        do: restart pod shop-pd-1, which is down, on the new template
        wait Rolling: PD has 3 pods to restart"#]]);
}

#[test]
fn a_pod_whose_claim_is_terminating_is_not_deleted() {
    settled()
        .rolling("tikv")
        .serving("tikv-0")
        .serving("tikv-1")
        .claims("tikv-2", |claim| claim.deleting = true)
        .gives(expect![[r#"
            hold VolumeTerminating: PVC tikv-shop-tikv-2 is being deleted, and its data goes when shop-tikv-2 does
            wait Rolling: TiKV has 1 pod to restart"#]]);
}

#[test]
fn no_pd_member_restarts_without_a_majority_of_the_others() {
    let degraded = || settled().rolling("pd").serving("pd-0").serving("pd-2").down("pd-2", 5);
    degraded().gives(expect![[r#"
        wait Rolling: PD has 1 pod to restart
        hold RestartUnsafe: shop-pd-1 is not restarted: PD would have no healthy majority, with shop-pd-2 not known to be healthy"#]]);
    degraded().overriding("pd-quorum-loss").gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"pd","leaders":0,"ordinal":1,"podUid":"uid-shop-pd-1","since":"2027-01-15T08:00:00Z"}
        do: restart pod shop-pd-1 on the new template
        wait Rolling: PD has 1 pod to restart"#]]);
    settled().rolling("pd").pd_times_out().gives(expect![[r#"
        wait WaitingForPD: PD does not answer (timed out)
        wait Rolling: PD has 3 pods to restart
        hold RestartUnsafe: shop-pd-2 is not restarted: PD does not answer (timed out)"#]]);
}

#[test]
fn a_lone_pd_restarts_though_it_does_not_answer() {
    settled_with(json!({"pd": {"replicas": 1}})).rolling("pd").pd_times_out().gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"pd","leaders":0,"ordinal":0,"podUid":"uid-shop-pd-0","since":"2027-01-15T08:00:00Z"}
        do: restart pod shop-pd-0 on the new template
        wait WaitingForPD: PD does not answer (timed out)
        wait Rolling: PD has 1 pod to restart"#]]);
}

#[test]
fn no_store_restarts_while_another_is_unhealthy() {
    settled().rolling("tikv").serving("tikv-1").serving("tikv-2").down("tikv-2", 5).gives(expect![[r#"
        wait Rolling: TiKV has 1 pod to restart
        hold RestartUnsafe: shop-tikv-0 is not restarted: store 12 (shop-tikv-2) is not known to be healthy"#]]);
    with_tiflash().rolling("tiflash").gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"tiflash","leaders":3,"ordinal":1,"podUid":"uid-shop-tiflash-1","since":"2027-01-15T08:00:00Z"}
        do: restart pod shop-tiflash-1 on the new template
        wait Rolling: TiFlash has 2 pods to restart"#]]);
}

#[test]
fn no_tidb_restarts_while_another_is_away() {
    settled_with(json!({"tidb": {"replicas": 3}}))
        .rolling("tidb")
        .serving("tidb-1")
        .serving("tidb-2")
        .down("tidb-2", 5)
        .gives(expect![[r#"
            wait Rolling: TiDB has 1 pod to restart
            hold RestartUnsafe: shop-tidb-0 is not restarted: shop-tidb-2 is not known to be healthy"#]]);
}

#[test]
fn a_bad_template_stops_at_its_first_pod() {
    let failing = || settled().rolling("tidb").restarted("tidb-1").down("tidb-1", 5);
    failing().gives(expect![[r#"
        wait Rolling: shop-tidb-1 was restarted, and is not ready
        wait Rolling: TiDB has 1 pod to restart"#]]);
    failing().pod("tidb-1", |pod| pod.trouble = Some("its image cannot be pulled".into())).gives(expect![[r#"
        hold RolloutStuck: shop-tidb-1 was restarted, and is not running (its image cannot be pulled); nothing else restarts until it is healthy
        wait Rolling: TiDB has 1 pod to restart"#]]);
    failing().state(|state| state.restart = None).gives(expect![[r#"
        wait Rolling: TiDB has 1 pod to restart
        hold RestartUnsafe: shop-tidb-0 is not restarted: no pod is healthy on the new template yet, and shop-tidb-1 is not ready"#]]);
}

#[test]
fn an_override_for_the_stores_does_not_take_the_last_tidb() {
    settled().rolling("tidb").serving("tidb-1").down("tidb-1", 5).overriding("tikv-quorum-loss").gives(expect![[r#"
        wait Rolling: TiDB has 1 pod to restart
        hold RestartUnsafe: shop-tidb-0 is not restarted: no pod is healthy on the new template yet, and shop-tidb-1 is not ready"#]]);
}

#[test]
fn a_store_sheds_its_leaders_before_it_restarts() {
    settled().rolling("tikv").gives(expect![[r#"
        state: /evictions = [12]
        state: /restart = {"backSince":null,"component":"tikv","leaders":3,"ordinal":2,"podUid":"uid-shop-tikv-2","since":"2027-01-15T08:00:00Z"}
        do: start evicting the leaders of store 12
        wait Rolling: TiKV has 3 pods to restart
        wait EvictingLeaders: store 12 (shop-tikv-2) has 3 leaders to move before it restarts"#]]);
    evicting(12).restarting("tikv-2").gives(expect![[r#"
        wait Rolling: TiKV has 3 pods to restart
        wait EvictingLeaders: store 12 (shop-tikv-2) has 3 leaders to move before it restarts"#]]);
    evicting(12).restarting("tikv-2").store("tikv-2", |store| store.usage.leader_count = 0).gives(expect![[r#"
        do: restart pod shop-tikv-2 on the new template
        wait Rolling: TiKV has 3 pods to restart"#]]);
    evicting(12).restarting("tikv-2").edit(json!({"tikv": {"evictLeaderTimeout": "1s"}})).gives(expect![[r#"
        do: restart pod shop-tikv-2 on the new template
        wait Rolling: TiKV has 3 pods to restart"#]]);
}

#[test]
fn a_restart_lasts_until_the_successor_has_caught_up() {
    evicting(12).restarted("tikv-2").store("tikv-2", |store| store.usage.is_busy = true).gives(expect![[r#"
        state: /restart/backSince = "2027-01-15T08:00:00Z"
        do: stop evicting the leaders of store 12
        wait Rolling: shop-tikv-2 has restarted, and is busy with a backlog
        wait Rolling: TiKV has 2 pods to restart"#]]);
    settled().rolling("tikv").restarted("tikv-2").gives(expect![[r#"
        state: /restart = null
        wait Rolling: TiKV has 2 pods to restart"#]]);
}

#[test]
fn a_restart_outlasts_passing_trouble_with_its_clock_and_is_given_up_in_lasting_trouble() {
    let under_way = || evicting(12).serving("tikv-0").serving("tikv-1").restarting("tikv-2");
    let held_for =
        |seconds| move |state: &mut State| state.restart.iter_mut().for_each(|one| one.held_since = Some(ago(seconds)));
    under_way().pd_times_out().gives(expect![[r#"
        wait WaitingForPD: PD does not answer (timed out)
        wait Rolling: TiKV has 1 pod to restart"#]]);
    under_way().pd_gives(Pd::Leaderless).gives(expect![[r#"
        wait WaitingForPD: PD has no leader
        wait Rolling: TiKV has 1 pod to restart"#]]);
    under_way().down("tikv-0", 5).gives(expect![[r#"
        state: /restart/heldSince = "2027-01-15T08:00:00Z"
        wait Rolling: TiKV has 1 pod to restart
        hold RestartUnsafe: shop-tikv-2 is not restarted: store 10 (shop-tikv-0) is not known to be healthy"#]]);
    under_way().state(held_for(8)).gives(expect![[r#"
        state: /restart/heldSince = null
        wait Rolling: TiKV has 1 pod to restart
        wait EvictingLeaders: store 12 (shop-tikv-2) has 3 leaders to move before it restarts"#]]);
    under_way().down("tikv-0", 60).state(held_for(60)).gives(expect![[r#"
        state: /restart = null
        do: stop evicting the leaders of store 12
        wait Rolling: TiKV has 1 pod to restart
        hold RestartUnsafe: shop-tikv-2 is not restarted: store 10 (shop-tikv-0) is not known to be healthy"#]]);
    under_way().rolling("pd").gives(expect![[r#"
        state: /restart = null
        do: stop evicting the leaders of store 12
        wait Rolling: PD has 3 pods to restart
        wait Rolling: TiKV has 1 pod to restart"#]]);
}

#[test]
fn a_successor_that_serves_in_part_restarts_again_on_a_revert() {
    let half_up = settled().restarted("pd-2").pod("pd-2", |pod| pod.all_ready = false);
    half_up.rolling("pd").gives(expect![[r#"
        state: /restart/isRepeat = true
        state: /restart/podUid = "successor"
        state: /restart/since = "2027-01-15T08:00:00Z"
        wait Rolling: PD has 3 pods to restart"#]]);
}

#[test]
fn an_eviction_is_forgotten_only_when_pd_shows_it_gone() {
    let listed = || settled().state(|state| state.evictions.insert(12));
    listed().pd(|pd| pd.evicting = None).gives(expect!["nothing"]);
    listed().gives(expect!["state: /evictions = null"]);
}
