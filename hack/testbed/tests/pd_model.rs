//! The PD model's stores, schedulers and settings, through its API.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::pd::{Cluster, MemberDisk, Request, Response, Rule, Seed, Site, StartError, StoreState, Timing};

const A_WHILE: Duration = Duration::from_secs(60);

fn site(seed: Seed) -> Site {
    let mut site = Site::new("db", "shop");
    site.seed(&Seed { timing: Timing::FAST, ..seed }).unwrap();
    site
}

fn cluster(site: &mut Site) -> &mut Cluster {
    site.cluster_mut().unwrap()
}

fn call(site: &mut Site, method: &str, route: &str, body: Value) -> Response {
    site.handle(&Request::new(method, &format!("/pd/api/v1/{route}"), &body.to_string())).unwrap()
}

fn get(site: &mut Site, route: &str) -> Value {
    call(site, "GET", route, Value::Null).value()
}

fn delete(site: &mut Site, route: &str) -> Response {
    call(site, "DELETE", route, Value::Null)
}

fn store_id(site: &mut Site, pod: &str) -> u64 {
    cluster(site).store(pod).unwrap().id
}

fn state_later(site: &mut Site, id: u64) -> Value {
    site.tick(A_WHILE);
    get(site, &format!("store/{id}"))["store"]["state_name"].clone()
}

#[test]
fn a_store_drains_only_where_there_is_room() {
    let site = &mut site(Seed { tikv: 4, ..Seed::default() });
    let (id, other) = (store_id(site, "shop-tikv-3"), store_id(site, "shop-tikv-2"));
    assert_eq!(cluster(site).region_count(id), 9);
    cluster(site).store_mut("shop-tikv-0").used = 90 << 30;
    assert_eq!(delete(site, &format!("store/{id}")).status, 200);
    assert!(delete(site, &format!("store/{other}")).body.contains("would be 2 while need 3"));
    assert_eq!(state_later(site, id), "Offline");

    cluster(site).store_mut("shop-tikv-0").used = 0;
    assert_eq!(state_later(site, id), "Tombstone");
    assert_eq!(delete(site, &format!("store/{id}")).status, 410);
    assert_eq!((&get(site, "stores")["count"], &get(site, "stores?state=2")["count"]), (&json!(3), &json!(1)));
    assert_eq!(get(site, "regions/check/miss-peer")["count"], 0);
}

#[test]
fn tiflash_gets_a_removal_accepted_that_never_finishes() {
    let site = &mut site(Seed { tiflash: 1, ..Seed::default() });
    let id = store_id(site, "shop-tikv-2");
    assert_eq!(delete(site, &format!("store/{id}")).status, 200);
    assert_eq!(state_later(site, id), "Offline");
    call(site, "POST", &format!("store/{id}/state?state=Up"), Value::Null);
    assert_eq!(state_later(site, id), "Up");
}

#[test]
fn the_last_tiflash_store_stays_while_a_table_wants_it() {
    let site = &mut site(Seed { tiflash: 1, ..Seed::default() });
    cluster(site).set_rule(Rule::tiflash(90, 1)).unwrap();
    site.tick(A_WHILE);
    let id = store_id(site, "shop-tiflash-0");
    delete(site, &format!("store/{id}"));
    assert_eq!(state_later(site, id), "Offline");
    delete(site, "config/rule/tiflash/table-90-r");
    assert_eq!(state_later(site, id), "Tombstone");
}

#[test]
fn a_down_store_is_replaced_once_there_is_a_spare() {
    let site = &mut site(Seed::default());
    let id = store_id(site, "shop-tikv-1");
    site.stop("shop-tikv-1");
    assert_eq!(state_later(site, id), "Down");
    assert_eq!((cluster(site).region_count(id), cluster(site).leader_count(id)), (12, 0));
    site.start_store(&site.store_launch("tikv", "shop-tikv-3", "v8.5.7"), &mut None).unwrap();
    assert_eq!(state_later(site, id), "Down");
    assert_eq!((cluster(site).region_count(id), cluster(site).unavailable_regions()), (0, 0));
    site.stop("shop-tikv-0");
    site.stop("shop-tikv-2");
    assert_eq!(cluster(site).unavailable_regions(), 12);
}

#[test]
fn registration_refuses_the_wrong_volume_and_an_older_minor() {
    let site = &mut site(Seed::default());
    let (launch, disk) = (site.store_launch("tikv", "shop-tikv-3", "v8.5.1"), &mut None);
    site.start_store(&launch, disk).unwrap();
    let refused = |outcome, text| matches!(outcome, Err(StartError::Fatal(why)) if why.contains(text));
    assert!(refused(site.start_store(&launch, &mut None), "duplicated store address"));
    assert!(refused(site.start_store(&site.store_launch("tikv", "shop-tikv-4", "v8.1.0"), &mut None), "version"));
    cluster(site).set_store_state("shop-tikv-3", StoreState::Tombstone);
    assert!(refused(site.start_store(&launch, disk), "store is tombstone"));
    cluster(site).id += 1;
    assert!(refused(site.start_store(&launch, disk), "cluster ID mismatch"));
    assert!(site.start_store(&launch, &mut None).is_ok());
}

#[test]
fn an_eviction_outlives_the_window_in_which_a_new_leader_denies_it() {
    let site = &mut site(Seed::default());
    let id = store_id(site, "shop-tikv-0");
    let removal = format!("schedulers/evict-leader-scheduler-{id}");
    call(site, "POST", "schedulers", json!({"name": "evict-leader-scheduler", "store_id": id}));
    site.tick(A_WHILE);
    assert_eq!(cluster(site).leader_count(id), 0);

    cluster(site).transfer_leader("shop-pd-1").unwrap();
    assert_eq!((get(site, "schedulers"), delete(site, &removal).status), (json!([]), 404));
    site.tick(A_WHILE);
    assert!(get(site, "scheduler-config/evict-leader-scheduler/list")["store-id-ranges"][id.to_string()].is_array());
    assert_eq!(delete(site, &removal).status, 200);
    site.tick(A_WHILE);
    assert_eq!(cluster(site).leader_count(id), 4);
}

#[test]
fn settings_use_pds_spellings_and_follow_the_default_rule() {
    let site =
        &mut site(Seed { config: "[replication]\nlocation-labels = ['zone', 'host']".into(), ..Seed::default() });
    assert_eq!(get(site, "config/replicate")["location-labels"], "zone,host");
    assert_eq!(call(site, "POST", "config", json!({"schedule.enable-witness": true})).status, 400);
    assert_eq!(call(site, "POST", "config", json!({"enable-witness": "true"})).status, 200);
    assert_eq!(call(site, "POST", "config", json!({"isolation-level": "rack"})).status, 400);
    assert_eq!(call(site, "POST", "config/replicate", json!({"isolation-level": "rack"})).status, 500);

    assert_eq!(call(site, "POST", "config/replicate", json!({"max-replicas": 5})).status, 200);
    assert_eq!(get(site, "config/rule/pd/default")["count"], 5);
    cluster(site).rules[0].count = 3;
    assert!(call(site, "POST", "config", json!({"max-replicas": 7})).body.contains("please update rule instead"));

    let route = "/resource-manager/api/v1/config/controller";
    site.handle(&Request::new("POST", route, r#"{"ltb-max-wait-duration": "90s"}"#));
    assert_eq!(site.handle(&Request::get(route)).unwrap().value()["ltb-max-wait-duration"], "1m30s");
}

#[test]
fn joins_wait_for_each_other_and_quorum_returns_with_its_members() {
    let site = &mut site(Seed { pd: 1, ..Seed::default() });
    let join = |site: &mut Site, pod| {
        let mut launch = site.member_launch(pod, "v8.5.7");
        launch.join = Some("http://shop-pd:2379".into());
        site.start_member(&launch, &mut MemberDisk::default())
    };
    join(site, "shop-pd-1").unwrap();
    site.tick(Timing::FAST.election);
    assert_eq!(join(site, "shop-pd-2"), Err("etcdserver: unhealthy cluster".into()));
    site.tick(A_WHILE);
    join(site, "shop-pd-2").unwrap();

    site.stop("shop-pd-0");
    site.stop("shop-pd-1");
    site.tick(A_WHILE);
    assert_eq!(call(site, "GET", "members", Value::Null).status, 503);
    assert_eq!(call(site, "GET", "health", Value::Null).status, 200);
    cluster(site).revive_member("shop-pd-1");
    site.tick(A_WHILE);
    assert_eq!(get(site, "leader")["name"], "shop-pd-2");
}
