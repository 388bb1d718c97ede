//! Replacing StatefulSets under their pods, and suspending them.

use std::sync::Arc;

use expect_test::expect;
use serde_json::json;
use tidb_guard::cluster::WorkloadKind;
use tidb_guard::planner::observed::AstsProbe;

use crate::given::{Given, ago, handle, settled};

fn migrating() -> Given {
    settled().annotate("tidb-guard.dev/workload", "advanced")
}

fn probed(seconds: i64, answered: bool) -> Given {
    let probe = AstsProbe { handle: handle("shop-asts-probe"), answered };
    migrating().objects(|all| all.probe = Some(probe.into())).state(|state| state.probed_at = Some(ago(seconds)))
}

#[test]
fn a_migration_starts_once_the_other_controller_has_shown_that_it_is_alive() {
    migrating().gives(expect![[r#"
        state: /probedAt = "2027-01-15T08:00:00Z"
        do: create an empty Advanced StatefulSet to test its controller
        wait Migrating: the cluster is moving to Advanced StatefulSets, PD next"#]]);
    probed(20, false).gives(expect![[r#"
        wait Migrating: the cluster is moving to Advanced StatefulSets, PD next
        hold ASTSControllerDown: the migration is held: no Advanced StatefulSet controller has acted on shop-asts-probe"#]]);
    probed(60, true).gives(expect![[r#"
        do: delete Advanced StatefulSet shop-asts-probe
        wait Migrating: the cluster is moving to Advanced StatefulSets, PD next"#]]);
    probed(5, true).gives(expect![[r#"
        state: /workload = "advanced"
        state: /probedAt = null
        do: hand the pods of native StatefulSet shop-pd over to a new Advanced StatefulSet
        do: delete Advanced StatefulSet shop-asts-probe
        wait Migrating: the cluster is moving to Advanced StatefulSets, PD next"#]]);
}

#[test]
fn one_component_changes_hands_at_a_time() {
    let released = || probed(5, true).state(|state| state.workload = Some(WorkloadKind::Advanced));
    released().stateful_set("pd", |set| set.deleting = true).gives(expect![[r#"
        state: /probedAt = null
        do: delete Advanced StatefulSet shop-asts-probe
        wait Migrating: the cluster is moving to Advanced StatefulSets, PD next
        wait WaitingForStatefulSet: native StatefulSet shop-pd is deleted, and waits for Kubernetes' garbage collector"#]]);
    released().without_stateful_set("pd", true).gives(expect![[r#"
        state: /probedAt = null
        do: create the Advanced StatefulSet of PD with ordinals [0, 1, 2]
        do: delete Advanced StatefulSet shop-asts-probe
        wait Creating: PD has no StatefulSet yet
        wait Migrating: the cluster is moving to Advanced StatefulSets, TiKV next"#]]);
}

#[test]
fn a_migration_that_cannot_work_is_held() {
    migrating().objects(|all| all.advanced_served = false).gives(expect!["hold ASTSUnavailable: the migration to Advanced StatefulSets is held: the CRD statefulsets.apps.pingcap.com is not installed, or the controller may not list it"]);
    migrating().annotate("pd.tidb.pingcap.com/delete-slots", "[]").gives(expect!["hold LeftoverDeleteSlots: the migration to Advanced StatefulSets is held: remove the annotation pd.tidb.pingcap.com/delete-slots"]);
    let with_a_hole = settled().on_advanced_stateful_sets().annotate("tidb.tidb.pingcap.com/delete-slots", "[0]");
    with_a_hole.annotate("tidb-guard.dev/workload", "native").gives(expect![[r#"
        do: scale shop-tidb to ordinals [0, 1, 2]
        wait ScalingOut: TiDB grows to 2 pods
        wait ScalingIn: TiDB shrinks to 2 pods
        hold OrdinalsHaveHoles: the migration to native StatefulSets is held: TiDB lacks ordinals 0; remove tidb.tidb.pingcap.com/delete-slots, and let it scale"#]]);
}

#[test]
fn new_claim_templates_come_with_a_new_stateful_set() {
    settled()
        .edit(json!({"tidb": {"storageVolumes": [{"name": "log", "storageSize": "1Gi", "mountPath": "/log"}]}}))
        .gives(expect!["do: hand the pods of native StatefulSet shop-tidb over to a new native StatefulSet"]);
}

/// Kubernetes makes no pod of a higher ordinal while a lower one lacks a claim.
#[test]
fn pods_get_a_new_claim_from_the_lowest_ordinal_up_whichever_ails() {
    let volume = json!({"tidb": {"storageVolumes": [{"name": "log", "storageSize": "1Gi", "mountPath": "/log"}]}});
    let gaining = || settled().edit(volume.clone()).with_stateful_set("tidb", 2);
    gaining().gives(expect![[r#"
        state: /restart = {"backSince":null,"component":"tidb","leaders":0,"ordinal":0,"podUid":"uid-shop-tidb-0","since":"2027-01-15T08:00:00Z"}
        do: restart pod shop-tidb-0 on the new template
        wait Rolling: TiDB has 2 pods to restart"#]]);
    gaining().probe_fails("tidb-1", "is starting").gives(expect![[r#"
        wait Rolling: TiDB has 2 pods to restart
        wait CatchingUp: shop-tidb-0 waits to restart: shop-tidb-1 is starting"#]]);
    gaining().down("tidb-1", 30).gives(expect![[r#"
        wait Rolling: TiDB has 2 pods to restart
        hold RestartUnsafe: shop-tidb-0 is not restarted: shop-tidb-1 is not known to be healthy"#]]);
    gaining().without_pod("tidb-1").gives(expect![[r#"
        wait Rolling: TiDB has 1 pod to restart
        hold RestartUnsafe: shop-tidb-0 is not restarted: shop-tidb-1 has no pod, and gets none while this one lacks a volume; take the new volume out again"#]]);
}

#[test]
fn of_two_stateful_sets_of_one_name_the_other_kind_goes() {
    settled()
        .objects(|all| all.workloads.push(all.workloads[0].clone()))
        .objects(|all| Arc::make_mut(&mut all.workloads[0]).kind = WorkloadKind::Advanced)
        .gives(expect!["do: hand the pods of Advanced StatefulSet shop-pd over to a new native StatefulSet"]);
}

#[test]
fn suspension_stops_tidb_first_and_pd_last() {
    let suspended = || settled().edit(json!({"suspendAction": {"suspendStatefulSet": true}}));
    suspended().gives(expect![[r#"
        do: delete native StatefulSet shop-tidb and its pods
        wait Suspending: TiDB is stopping"#]]);
    suspended().without_stateful_set("tidb", true).gives(expect![[r#"
        do: delete pod shop-tidb-0 to suspend it
        do: delete pod shop-tidb-1 to suspend it
        wait Suspending: TiDB is stopping"#]]);
    suspended().without_stateful_set("tidb", false).without_stateful_set("tikv", false).gives(expect![[r#"
        do: delete native StatefulSet shop-pd and its pods
        wait Suspending: PD is stopping"#]]);
}

#[test]
fn pd_is_not_suspended_under_running_stores() {
    settled()
        .edit(json!({"pd": {"suspendAction": {"suspendStatefulSet": true}}}))
        .gives(expect!["hold SuspendUnsafe: PD is not suspended while TiKV or TiFlash runs; suspend those too"]);
}
