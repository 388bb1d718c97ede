//! Break glass. The input is the three annotations, one to a line, on an edit that one rule refuses.

use jiff::SignedDuration;
use serde_json::json;
use tidb_guard::cluster::TidbCluster;
use tidb_guard::facts::Permission;
use tidb_guard::policy::Override;
use tidb_guard::rules;
use tidb_guard::verdict::Change;

use crate::review::check_answer;
use crate::surroundings::{CLUSTER, NOW, well_informed};

const RULE: &str = "storage-shrink";

pub fn check(text: &str) {
    let mut edited = CLUSTER.clone();
    edited["spec"]["pd"]["requests"]["storage"] = json!("1Gi");
    for (key, value) in Override::KEYS.into_iter().zip(text.splitn(3, '\n')) {
        edited["metadata"]["annotations"][key] = value.into();
    }
    let new = TidbCluster::from_value(&edited);
    let active = Override::read(&new.metadata, NOW).ok().flatten();
    if let Some(active) = &active {
        assert!(NOW < active.until && active.until <= NOW + SignedDuration::from_hours(7 * 24));
        assert!(!active.reason.trim().is_empty() && !active.rules.is_empty());
        assert_eq!(Override::read(&new.metadata, active.until), Ok(None), "it outlives its end");
    }
    let is_enough =
        |active: Override<'_>| active.rules.contains(&RULE) && active.rules.iter().all(|id| rules::find(id).is_some());
    let should_pass = active.is_some_and(is_enough);

    let change = Change::write(Some(TidbCluster::from_value(&CLUSTER)), new);
    for may_override in [false, true] {
        let (scope, mut facts) = well_informed();
        facts.permission.set(Ok(Permission::Checked { on_cluster: may_override, on_policies: may_override }));
        let verdict = scope.judge(&change, &facts);
        assert_eq!(verdict.is_allowed(), may_override && should_pass, "{verdict:?}");
        assert_eq!(verdict.used_override.is_some(), verdict.is_allowed(), "an override must leave a record");
        check_answer("uid", &verdict);
    }
}
