//! A running cluster, and the worlds in which edits to it are judged.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use serde_json::{Value, json};
use tidb_guard::cluster::Reconciler;
use tidb_guard::cluster::guard_policy::GuardPolicy;
use tidb_guard::facts::{Facts, Leases, Namespace, PdMembers, Permission, Workloads};
use tidb_guard::policy::{Policy, PolicySet};
use tidb_guard::rules;
use tidb_guard::rules::Install;
use tidb_guard::values::StringMap;
use tidb_guard::verdict::Scope;

pub const NOW: Timestamp = Timestamp::constant(1_780_315_200, 0); // 2026-06-01T12:00:00Z

pub static CLUSTER: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(include_str!("cluster.json")).unwrap());

static INSTALLS: LazyLock<[Install; 2]> = LazyLock::new(|| {
    [
        Install::default(),
        Install { reconciler: Reconciler::TidbGuard, advanced_statefulset: true, ..Install::default() },
    ]
});

static POLICY: LazyLock<Arc<Policy>> = LazyLock::new(|| {
    let limits = json!({
        "replicas": {"pd": {"min": 3}, "tikv": {"max": 50}}, "maxStorage": "1Ti", "storageClasses": ["standard"],
        "imagePrefixes": ["pingcap/"], "versions": ">=7.5.0", "allowHostAccess": false, "allowForeignPD": false,
    });
    let spec = json!({"limits": limits, "defaults": {"storageClassName": "standard"}, "protectFromDeletion": true});
    Arc::new(Policy::new(GuardPolicy::from_value(&json!({"metadata": {"name": "all"}, "spec": spec})), &rules::ids()))
});

pub static WORLDS: LazyLock<[(Scope<'static>, Facts); 2]> = LazyLock::new(|| [in_the_dark(), well_informed()]);

/// Beside tidb-operator, with no policy and no fact to be had.
fn in_the_dark() -> (Scope<'static>, Facts) {
    let mut facts = Facts::default();
    facts.give_up("nothing answers");
    (scope(&INSTALLS[0], PolicySet::default()), facts)
}

/// Standalone and under a policy, with a healthy PD and a user who may override.
pub fn well_informed() -> (Scope<'static>, Facts) {
    let address = |part: &str, ordinal: u64| format!("shop-{part}-{ordinal}.shop-{part}-peer.db.svc");
    let members = [0, 1, 2].map(|n| {
        let url = format!("http://{}:2380", address("pd", n));
        json!({"name": format!("shop-pd-{n}"), "member_id": n + 1, "peer_urls": [url], "health": true})
    });
    let stores = [0, 1, 2, 3].map(|n| {
        let store = json!({"id": n + 10, "address": address("tikv", n) + ":20160", "state_name": "Up"});
        json!({"store": store, "status": {"capacity": "100GiB", "available": "30GiB", "used_size": "70GiB"}})
    });
    let members = json!({"header": {"cluster_id": 7}, "members": members, "leader": members[0]});
    let mut facts = Facts::default();
    facts.pd.members.set(Ok(PdMembers::Led(serde_json::from_value(members).unwrap())));
    facts.pd.stores.set(Ok(serde_json::from_value(json!(stores)).unwrap()));
    facts.pd.config.set(Ok(serde_json::from_value(json!({"replication": {"max-replicas": 3}})).unwrap()));
    facts.pd.placement.set(Ok(None));
    facts.leases.set(Ok(Leases::default()));
    facts.workloads.set(Ok(Workloads::default()));
    facts.claims.set(Ok(Vec::new()));
    facts.storage_classes.set(Ok(Vec::new()));
    facts.permission.set(Ok(Permission::Checked { on_cluster: true, on_policies: true }));
    (scope(&INSTALLS[1], PolicySet::select([&*POLICY], &StringMap::new())), facts)
}

fn scope(install: &'static Install, policies: PolicySet) -> Scope<'static> {
    Scope { install, namespace: Namespace::default(), policies, now: NOW }
}
