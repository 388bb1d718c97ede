//! The `status` of a TidbCluster, in upstream's shape. Tenants can write it, so it is a hint and never proof.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::StatefulSetStatus;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Component, Role, go_json};
use crate::json::decode::Fault;
use crate::json::{cost, decode, is_default};
use crate::values::Quantity;

#[serde_with::apply(OtherStatus => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Status {
    /// Something stood here that could not be read, so the blanks below prove nothing.
    #[serde(skip)]
    pub unreadable: bool,
    #[serde(rename = "clusterID", skip_serializing_if = "is_default")]
    pub cluster_id: String,
    /// Lets `kubectl wait` tell a condition from before the last edit. Upstream's CRD drops it.
    #[serde(rename = "observedGeneration", skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// For the columns of `kubectl get`. Upstream's CRD drops it.
    #[serde(skip_serializing_if = "is_default")]
    pub summary: BTreeMap<String, String>,
    pub pd: ComponentStatus,
    pub tikv: ComponentStatus,
    pub tidb: ComponentStatus,
    pub tiflash: ComponentStatus,
    pub ticdc: OtherStatus,
    pub tiproxy: OtherStatus,
    pub pump: OtherStatus,
    #[serde(skip_serializing_if = "is_default")]
    pub pdms: BTreeMap<String, OtherStatus>,
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<ClusterCondition>,
}

impl Status {
    pub fn read(json: &str) -> Self {
        let decode = || serde_json::from_str(json).ok().or_else(|| Self::deserialize(without_nulls(json).ok()?).ok());
        let is_decodable = json.starts_with('{') && cost::STATUS.check(json).is_ok();
        is_decodable.then(decode).flatten().unwrap_or(Self { unreadable: true, ..Self::default() })
    }

    /// What in a status either tidb-operator or we cannot decode.
    pub fn faults(json: &str) -> Vec<Fault> {
        let document = match cost::STATUS.check(json).and_then(|()| without_nulls(json)) {
            Ok(document) if document.is_object() => document,
            other => return vec![Fault::of("status", other.err().unwrap_or("expected a map".into()), json)],
        };
        let mut faults = go_json::faults("status", &document);
        // tidb-operator panics on a microservice that is not under its own name, or that it does not know.
        for (key, service) in document["pdms"].as_object().into_iter().flatten() {
            if service["name"] != *key || ![Component::Tso.key(), Component::Scheduling.key()].contains(&key.as_str()) {
                let why = "expected tso or scheduling, with the same in its name";
                faults.push(Fault::of(&decode::child_field("status.pdms", key), why, &service["name"]));
            }
        }
        let ours = serde_path_to_error::deserialize::<_, Self>(&document).err();
        let ours = ours.map(|error| decode::fault_in("status", &document, &error));
        faults.extend(ours.filter(|ours| faults.iter().all(|known| known.field != ours.field)));
        faults
    }

    /// The part for PD, TiKV, TiDB or TiFlash.
    pub fn of(&self, component: Component) -> Option<&ComponentStatus> {
        match component {
            Component::Pd => Some(&self.pd),
            Component::Tikv => Some(&self.tikv),
            Component::Tidb => Some(&self.tidb),
            Component::Tiflash => Some(&self.tiflash),
            Component::Ticdc
            | Component::Tiproxy
            | Component::Pump
            | Component::Tso
            | Component::Scheduling
            | Component::Discovery => None,
        }
    }

    /// The status of the component's StatefulSet.
    pub fn stateful_set(&self, component: Component) -> Option<&StatefulSetStatus> {
        match component {
            Component::Pd | Component::Tikv | Component::Tidb | Component::Tiflash => &self.of(component)?.stateful_set,
            Component::Ticdc => &self.ticdc.stateful_set,
            Component::Tiproxy => &self.tiproxy.stateful_set,
            Component::Pump => &self.pump.stateful_set,
            Component::Tso | Component::Scheduling => &self.pdms.get(component.key())?.stateful_set,
            Component::Discovery => &None,
        }
        .as_ref()
    }
}

fn without_nulls(json: &str) -> Result<Value, String> {
    let mut document = serde_json::from_str(json).map_err(|error| format!("cannot be read: {error}"))?;
    decode::drop_nulls(&mut document);
    Ok(document)
}

/// The fields of the four components in one type; each uses some of them.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ComponentStatus {
    pub synced: Option<bool>,
    /// `Normal`, `Scale`, `Upgrade` or `Suspend`.
    pub phase: String,
    pub image: String,
    pub stateful_set: Option<StatefulSetStatus>,
    pub volumes: BTreeMap<String, VolumeStatus>,
    pub conditions: Vec<Condition>,
    pub vol_replace_in_progress: bool,

    // PD and TiDB.
    pub members: BTreeMap<String, MemberStatus>,
    pub failure_members: BTreeMap<String, FailureStatus>,

    // PD.
    pub peer_members: BTreeMap<String, MemberStatus>,
    pub leader: Option<MemberStatus>,

    // TiKV and TiFlash.
    pub boot_strapped: bool,
    pub stores: BTreeMap<String, StoreStatus>,
    pub peer_stores: BTreeMap<String, StoreStatus>,
    pub tombstone_stores: BTreeMap<String, StoreStatus>,
    pub failure_stores: BTreeMap<String, FailureStatus>,
    #[serde(rename = "failoverUID")]
    pub failover_uid: String,
}

impl ComponentStatus {
    pub fn client_urls(&self) -> impl Iterator<Item = &str> {
        self.members.values().filter_map(|member| member.client_url.as_deref()).filter(|url| url.starts_with("http"))
    }

    pub fn is_synced(&self) -> bool {
        self.synced == Some(true)
    }

    /// The replicas that failover and volume replacement have added to `replicas`.
    pub fn spares(&self, component: Component, replacement_spares: u32) -> u32 {
        let failed = match component.role() {
            Role::Quorum => self.failure_members.values().filter(|failure| failure.member_deleted).count(),
            Role::Store => self.failure_stores.len(),
            Role::Stateless => self.failure_members.len(),
        };
        let replacing = self.vol_replace_in_progress && component.row().is_vital;
        u32::try_from(failed).unwrap_or(u32::MAX).saturating_add(if replacing { replacement_spares } else { 0 })
    }

    /// Whether a new pod template is on its way to the pods.
    pub fn is_rolling(&self) -> bool {
        let revisions_differ = |set: &StatefulSetStatus| set.current_revision != set.update_revision;
        self.phase == "Upgrade" || self.stateful_set.as_ref().is_some_and(revisions_differ)
    }

    /// Under `OnDelete`, the two revisions stay different after the last pod has been updated.
    pub fn is_mid_rollout(&self) -> bool {
        let all_updated = self.stateful_set.as_ref().is_some_and(|set| set.updated_replicas == Some(set.replicas));
        self.phase == "Upgrade" || (self.is_rolling() && !all_updated)
    }
}

/// What is read of the components that our controller does not run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OtherStatus {
    #[serde(skip_serializing_if = "is_default")]
    pub stateful_set: Option<StatefulSetStatus>,
}

#[serde_with::apply(Option => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberStatus {
    pub name: String,
    pub id: Option<String>,
    #[serde(rename = "clientURL")]
    pub client_url: Option<String>,
    pub health: bool,
    pub last_transition_time: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub node: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StoreStatus {
    pub id: String,
    pub pod_name: String,
    /// The store's DNS name, despite the key.
    pub ip: String,
    pub leader_count: i32,
    pub state: String,
    #[serde(skip_serializing_if = "is_default")]
    pub last_transition_time: Option<Time>,
}

/// A member or store that failover has recorded.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FailureStatus {
    pub pod_name: String,
    #[serde(rename = "memberID")]
    pub member_id: String,
    #[serde(rename = "storeID")]
    pub store_id: String,
    #[serde(rename = "pvcUIDSet")]
    pub pvc_uid_set: BTreeMap<String, Empty>,
    pub member_deleted: bool,
    pub created_at: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Empty {}

#[serde_with::apply(Option => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeStatus {
    pub name: String,
    pub bound_count: i64,
    pub current_count: i64,
    pub modified_count: i64,
    pub current_capacity: Option<Quantity>,
    pub modified_capacity: Option<Quantity>,
    #[serde(skip_serializing_if = "is_default")]
    pub current_storage_class: String,
    #[serde(skip_serializing_if = "is_default")]
    pub modified_storage_class: String,
}

#[serde_with::apply(Option => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterCondition {
    pub r#type: String,
    pub status: String,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    pub last_update_time: Option<Time>,
    pub last_transition_time: Option<Time>,
}
