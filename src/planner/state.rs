//! The controller's memory of one cluster, kept in the ConfigMap `{cluster}-guard-state`.
//!
//! It is written ahead of the steps that it describes, by `resourceVersion`, so that a controller that dies leaves
//! nothing half done that the next cannot finish. It holds intentions and timers. It is never proof that a volume may
//! go, and losing it loses no data.
//!
//! A later release may add keys, which this one keeps. It raises `version` only for a change that we would misread.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::cluster::{Component, WorkloadKind};
use crate::json::is_default;
use crate::values::Digest;

pub const STATE_VERSION: u32 = 1;

/// The keys that this release does not know.
pub type LaterKeys = Map<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateVersion(pub u32);

impl Default for StateVersion {
    fn default() -> Self {
        Self(STATE_VERSION)
    }
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    #[serde_with(skip_apply)]
    pub version: StateVersion,
    pub writer: Option<Writer>,
    pub cluster_id: Option<u64>,
    /// The kind that a missing StatefulSet is made as.
    pub workload: Option<WorkloadKind>,
    /// The uid of the claim on which the present `pd-recover` annotation was spent.
    pub recovered_on: Option<String>,
    /// When the Advanced StatefulSet that tests their controller was made, on our clock and not the API server's.
    pub probed_at: Option<Timestamp>,
    pub joining: Option<Joining>,
    pub restart: Option<Restart>,
    /// The stores whose leader eviction we may have started, and must end.
    pub evictions: BTreeSet<u64>,
    /// The stores whose removal we may have started, and so may cancel.
    pub draining: BTreeSet<u64>,
    /// By `member/{id}`, `store/{id}` or `tidb/{ordinal}`.
    pub outages: BTreeMap<String, Outage>,
    /// Since when PD has not answered, which stops the outages' clocks.
    pub pd_away_since: Option<Timestamp>,
    /// Oldest first.
    pub failures: Vec<Failure>,
    /// The spec's value of each persisted PD setting when PD last held it.
    pub pd_settings: BTreeMap<String, String>,
    pub ddl: Option<Ddl>,
    /// By pod name, a digest of the TiDB process and of the labels that it has been given. `None` if they are due.
    pub labelled: BTreeMap<String, Option<String>>,
    #[serde(flatten)]
    pub later_keys: LaterKeys,
}

/// The controller that last planned actions, which may still be under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Writer {
    pub identity: String,
    /// Counts its plans, so that another controller can tell when they have stopped.
    pub plans: u64,
}

/// Whether we have had TiDB pause its users' DDL.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ddl {
    /// A call to pause it or to resume it has not been answered.
    MayBePaused,
    Paused,
}

impl State {
    /// Whether the restart under way is one of this component's.
    pub fn restarts(&self, component: Component) -> bool {
        self.restart.as_ref().is_some_and(|restart| restart.component == component)
    }

    /// The value that `failover.recoverByUID` must have. It names this run of failures, and no later one.
    pub fn failover_uid(&self, component: Component) -> Option<String> {
        let first = self.failures.iter().find(|failure| failure.component == component)?;
        Some(Digest::of([first.id.to_string().as_str(), first.since.to_string().as_str()]).to_string())
    }
}

/// The one PD pod that may be joining.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Joining {
    pub ordinal: u32,
    pub pod_uid: String,
    pub since: Timestamp,
    #[serde(flatten)]
    pub later_keys: LaterKeys,
}

/// The cluster's one disruption.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restart {
    pub component: Component,
    pub ordinal: u32,
    /// The pod that is to be replaced.
    pub pod_uid: String,
    pub since: Timestamp,
    /// The region leaders that its store had.
    pub leaders: u64,
    /// When its successor was first seen healthy.
    pub back_since: Option<Timestamp>,
    /// Since when something has kept the pod from going.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_since: Option<Timestamp>,
    /// The pod is itself the successor of one that we restarted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_repeat: bool,
    #[serde(flatten)]
    pub later_keys: LaterKeys,
}

impl Restart {
    pub fn new(component: Component, ordinal: u32, pod_uid: String, since: Timestamp, leaders: u64) -> Self {
        let (back_since, held_since, is_repeat, later_keys) = Default::default();
        Self { component, ordinal, pod_uid, since, leaders, back_since, held_since, is_repeat, later_keys }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    /// Since when it has not answered.
    pub silent_since: Timestamp,
    /// Since when it counts towards failover: for a store, once PD calls it Down.
    pub down_since: Option<Timestamp>,
    #[serde(flatten)]
    pub later_keys: LaterKeys,
}

/// A member that failover has given up on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub component: Component,
    pub ordinal: u32,
    /// The PD member or the store; 0 for TiDB.
    pub id: u64,
    pub since: Timestamp,
    /// The uids of its claims at the time.
    pub claims: Vec<String>,
    /// Whether a spare replica stands in. For PD, only once the member is gone.
    pub spare: bool,
    #[serde(flatten)]
    pub later_keys: LaterKeys,
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_RELEASES: &str = concat!(
        r#"{"clusterId":18446744073709551615,"workload":"advanced","recoveredOn":"u1","#,
        r#""joining":{"ordinal":3,"podUid":"u2","since":"2026-01-01T00:00:00Z"},"#,
        r#""restart":{"component":"tikv","ordinal":1,"podUid":"u3","since":"2026-01-01T00:00:00Z","leaders":7,"#,
        r#""backSince":null},"evictions":[4],"draining":[5],"#,
        r#""outages":{"store/5":{"silentSince":"2026-01-01T00:00:00Z","downSince":null}},"#,
        r#""failures":[{"component":"pd","ordinal":0,"id":9,"since":"2026-01-01T00:00:00Z","claims":["u4"],"#,
        r#""spare":true}],"pdSettings":{"replication.max-replicas":"3"}}"#,
    );

    #[test]
    fn what_the_first_release_wrote_is_read_whole_and_gains_a_version() {
        let state: State = serde_json::from_str(FIRST_RELEASES).unwrap();
        assert_eq!((state.cluster_id, &state.later_keys), (Some(u64::MAX), &LaterKeys::new()));
        assert_eq!(serde_json::to_string(&state).unwrap(), FIRST_RELEASES.replacen('{', r#"{"version":1,"#, 1));
    }

    #[test]
    fn keys_that_a_later_release_added_are_kept() {
        let mut stored: Value = serde_json::from_str(FIRST_RELEASES).unwrap();
        stored["version"] = 1.into();
        for place in ["", "/joining", "/restart", "/outages/store~15", "/failures/0"] {
            stored.pointer_mut(place).unwrap()["later"] = serde_json::json!({"id": u64::MAX});
        }
        let state: State = serde_json::from_str(&stored.to_string()).unwrap();
        assert_eq!(serde_json::to_value(state).unwrap(), stored);
    }
}
