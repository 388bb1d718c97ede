//! The labels and annotations that the controller stores. Later releases must go on reading them.

/// On a StatefulSet, its pod template and so its pods: the digest of that template, less the ConfigMap's name.
pub const TEMPLATE: &str = "tidb-guard.dev/template";
/// On a StatefulSet: the digest of its claim templates.
pub const LAYOUT: &str = "tidb-guard.dev/layout";
/// On a StatefulSet: the generation that our last write gave it. A higher one means that someone else has edited it.
pub const GENERATION: &str = "tidb-guard.dev/generation";
/// On an Advanced StatefulSet: the ordinals that it leaves out.
pub const SLOTS: &str = "delete-slots";
/// On a Service or PodDisruptionBudget: the digest of what we applied.
pub const APPLIED: &str = "tidb-guard.dev/applied";

/// On a PD claim, and on its pod while the grant is open: `found` or `join`.
pub const PD_START: &str = "tidb-guard.dev/pd-start";
/// On a claim: what PD said that proves the volume obsolete.
pub const PROOF: &str = "tidb-guard.dev/retired";
/// On a claim: `{policy}/{volume}`, the policy that we gave that PersistentVolume.
pub const RECLAIM_POLICY: &str = "tidb-guard.dev/reclaim-policy";

pub const MEMBER_ID_LABEL: &str = "tidb.pingcap.com/member-id";
pub const STORE_ID_LABEL: &str = "tidb.pingcap.com/store-id";
pub const POD_NAME_LABEL: &str = "tidb.pingcap.com/pod-name";

/// The key of the state in its ConfigMap.
pub const STATE_KEY: &str = "state.json";

/// What a PD pod with an empty volume is allowed to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Grant {
    Found,
    Join,
}
