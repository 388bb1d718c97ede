//! Services, PD's settings and the stores' labels.

use std::sync::Arc;

use expect_test::expect;
use serde_json::json;

use crate::given::{Given, settled, settled_with};

fn wanting(config: &str) -> Given {
    settled_with(json!({"pd": {"config": config}})).annotate("tidb-guard.dev/pd-config", "sync")
}

#[test]
fn services_follow_the_spec() {
    settled().edit(json!({"tidb": {"service": {"type": "NodePort"}}})).gives(expect!["do: apply Service shop-tidb"]);
    settled_with(json!({"tidb": {"service": {"type": "NodePort"}}}))
        .edit(json!({"tidb": {"service": null}}))
        .gives(expect!["do: delete Service shop-tidb"]);
}

#[test]
fn an_edited_setting_is_sent_to_pd_and_one_changed_by_hand_is_only_reported() {
    let limit = || wanting("[schedule]\nleader-schedule-limit = 8");
    limit().gives(expect![[r#"
        do: set {"leader-schedule-limit":8} in PD
        wait ConfiguringPD: schedule.leader-schedule-limit is being set to 8"#]]);
    limit()
        .pd_holds("schedule", "leader-schedule-limit", json!(8))
        .gives(expect![[r#"state: /pdSettings = {"schedule.leader-schedule-limit":"8"}"#]]);
    limit()
        .state(|state| state.pd_settings.insert("schedule.leader-schedule-limit".into(), "8".into()))
        .gives(expect!["drift SettingsDiffer: schedule.leader-schedule-limit is 4 in PD and 8 in the spec"]);
    settled_with(json!({"pd": {"config": "[schedule]\nleader-schedule-limit = 8"}}))
        .gives(expect!["drift SettingsDiffer: schedule.leader-schedule-limit is 4 in PD and 8 in the spec"]);
}

#[test]
fn an_unsafe_replica_count_is_not_sent() {
    wanting("[replication]\nmax-replicas = 5").gives(expect![
        "hold ReplicationUnsafe: replication.max-replicas is not set to 5: only 3 TiKV stores are Up and stay"
    ]);
    wanting("[replication]\nmax-replicas = 1").gives(expect![
        "hold ReplicationUnsafe: replication.max-replicas is not set to 1: a region would survive the loss of no store"
    ]);
}

#[test]
fn stores_get_the_labels_of_their_nodes() {
    let zone = [("topology.kubernetes.io/zone".to_owned(), "a".to_owned())];
    settled()
        .pd_holds("replication", "location-labels", json!("zone,rack"))
        .objects(|all| all.nodes.insert("node".into(), Arc::new(zone.into())))
        .gives(expect![[r#"
            state: /labelled = {"shop-tidb-0":null,"shop-tidb-1":null}
            do: label store 10 from its node
            do: label store 11 from its node
            do: label store 12 from its node
            wait CatchingUp: shop-tidb-0 is to get its labels, and has yet to be probed
            wait CatchingUp: shop-tidb-1 is to get its labels, and has yet to be probed"#]]);
}
