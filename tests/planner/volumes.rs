//! Claims: whose data they hold, and when they go or grow.

use expect_test::expect;
use serde_json::json;

use crate::given::{Given, ago, settled, settled_with};

fn scaled_in() -> Given {
    settled().serving("tikv-3").retired("tikv-3").without_pod("tikv-3")
}

#[test]
fn a_claim_and_its_pod_are_labelled_with_their_member() {
    settled()
        .claims("tikv-2", |claim| claim.ids = Default::default())
        .pod("tikv-2", |pod| pod.ids = Default::default())
        .gives(expect![[r#"
            do: label PVC tikv-shop-tikv-2
            do: label pod shop-tikv-2"#]]);
}

#[test]
fn a_new_claim_does_not_inherit_the_store_at_its_address() {
    let long_silent = ago(100).as_nanosecond() as i64;
    settled()
        .starting("tikv-2")
        .down("tikv-2", 100)
        .store("tikv-2", |store| store.meta.last_heartbeat = long_silent)
        .gives(expect!["hold StoreDataLost: shop-tikv-2 seems to have a new volume, and cannot start while store 12 has its address; if that store is lost for good, see that max-replicas other stores are Up, and run `pd-ctl store delete 12`"]);
}

#[test]
fn a_retired_claim_stays_unless_volumes_are_reclaimed() {
    scaled_in().gives(expect!["nothing"]);
    scaled_in()
        .edit(json!({"enablePVReclaim": true}))
        .gives(expect!["do: set the reclaim policy of pv-tikv-shop-tikv-3 to Delete"]);
    let reclaimed = || {
        scaled_in()
            .edit(json!({"enablePVReclaim": true}))
            .claims("tikv-3", |claim| claim.reclaim_policy = Some("Delete".into()))
    };
    reclaimed().gives(expect!["do: delete retired PVC tikv-shop-tikv-3"]);
    reclaimed().pd_times_out().gives(expect!["wait WaitingForPD: PD does not answer (timed out)"]);
}

#[test]
fn a_retired_claim_of_an_ordinal_that_stays_goes_before_its_pod() {
    settled().retired("pd-2").gives(expect!["do: delete retired PVC pd-shop-pd-2"]);
    settled()
        .retired("pd-2")
        .claims("pd-2", |claim| claim.deleting = true)
        .gives(expect!["do: replace pod shop-pd-2, whose volume is retired"]);
}

#[test]
fn a_pod_that_waits_for_a_claim_that_is_gone_is_replaced() {
    settled()
        .starting("tikv-2")
        .unlisted("tikv-2")
        .without_claims("tikv-2")
        .pod("tikv-2", |pod| pod.node = None)
        .gives(expect!["do: replace pod shop-tikv-2, whose PVC is gone"]);
}

#[test]
fn a_claim_that_someone_has_deleted_is_reported() {
    settled().claims("tikv-2", |claim| claim.deleting = true).gives(expect![
        "hold VolumeTerminating: PVC tikv-shop-tikv-2 is being deleted, and its data goes when shop-tikv-2 does"
    ]);
}

#[test]
fn an_unbound_claim_of_the_old_class_is_reported() {
    let stuck = settled_with(json!({"tikv": {"storageClassName": "fast"}})).starting("tikv-2").unlisted("tikv-2");
    stuck
        .claims("tikv-2", |claim| claim.volume = None)
        .pod("tikv-2", |pod| (pod.node, pod.trouble) = (None, Some("unschedulable".into())))
        .gives(expect!["hold VolumeUnbound: PVC tikv-shop-tikv-2 has no volume, and the old class standard: delete it to get a new one"]);
}

#[test]
fn claims_grow_where_their_class_allows_it() {
    let larger = settled_with(json!({"pd": {"requests": {"storage": "2Gi"}}}));
    larger
        .claims("pd-1", |claim| claim.requested = "2Gi".parse().ok())
        .claims("pd-2", |claim| claim.class = Some("fixed".into()))
        .gives(expect![[r#"
            do: grow PVC pd-shop-pd-0 to 2Gi
            wait GrowingVolume: PVC pd-shop-pd-0 is growing to 2Gi
            wait GrowingVolume: PVC pd-shop-pd-1 is growing to 2Gi
            hold VolumeCannotGrow: PVC pd-shop-pd-2 cannot grow to 2Gi: class fixed allows no expansion"#]]);
}
