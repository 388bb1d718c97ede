//! Clusters on which no step is taken.

use expect_test::expect;
use serde_json::json;

use crate::given::settled;

#[test]
fn a_settled_cluster_needs_nothing() {
    settled().gives(expect!["nothing"]);
}

#[test]
fn a_pause_stops_a_restart_and_ends_its_eviction() {
    let evicting = settled().rolling("tikv").restarting("tikv-2").state(|state| state.evictions.insert(12));
    evicting.pd(|pd| pd.evicting = Some([12].into())).edit(json!({"paused": true})).gives(expect![[r#"
        state: /restart = null
        do: stop evicting the leaders of store 12
        hold Paused: spec.paused is true"#]]);
}

#[test]
fn a_spec_that_cannot_be_run_is_left_alone() {
    settled()
        .edit(json!({"pd": {"replicas": "five"}}))
        .gives(expect!["hold SpecInvalid: spec.pd.replicas: expected a whole number, found a string"]);
    settled()
        .edit(json!({"ticdc": {"replicas": 1}}))
        .gives(expect!["hold FieldUnsupported: tidb-guard does not support spec.ticdc, and leaves this cluster alone"]);
}

#[test]
fn objects_that_are_not_ours_or_unreadable_are_left_alone() {
    settled().stateful_set("tikv", |set| set.revision.template = None).gives(expect![
        "hold ForeignStatefulSet: tidb-guard did not create StatefulSet shop-tikv, and leaves this cluster alone"
    ]);
    settled().objects(|all| all.unreadable.push("pods/shop-pd-0 is malformed".into())).gives(expect![
        "hold ObjectUnreadable: pods/shop-pd-0 is malformed; the cluster is left alone until that is mended or deleted"
    ]);
}
