//! The `spec` of a TidbCluster, as written. [`Resolved`](super::Resolved) gives the values after inheritance.
//!
//! Our CRD is generated from these types. Every struct keeps the fields that it does not know in `unknown`.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::values::{Quantity, StringMap};

pub type Unknown = BTreeMap<String, Value>;
pub type Resources = BTreeMap<String, Quantity>;
/// In the CRD, one of Kubernetes' own types: spelling those out would make it too large for `kubectl apply`.
type Schemaless = serde_json::Map<String, Value>;

/// A non-negative int32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "i64")]
#[schemars(extend("format" = "int32", "minimum" = 0, "maximum" = i32::MAX))]
pub struct Count(pub u32);

impl TryFrom<i64> for Count {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        let count = i32::try_from(number).ok().and_then(|number| u32::try_from(number).ok());
        count.map(Self).ok_or_else(|| format!("expected a whole number from 0 to {}", i32::MAX))
    }
}

/// Upstream's CRD takes any string for these fields, but tidb-operator fails to decode one that is no duration.
fn duration_text<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match Option::<String>::deserialize(deserializer)? {
        Some(text) if crate::values::duration::parse(&text).is_none() => {
            Err(serde::de::Error::custom("expected a duration such as 10m or 1h30m"))
        }
        text => Ok(text),
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub pd: Option<Box<ComponentSpec>>,
    pub tikv: Option<Box<ComponentSpec>>,
    pub tidb: Option<Box<ComponentSpec>>,
    pub tiflash: Option<Box<ComponentSpec>>,
    #[schemars(with = "Schemaless")]
    pub ticdc: Option<Box<ComponentSpec>>,
    #[schemars(with = "Schemaless")]
    pub tiproxy: Option<Box<ComponentSpec>>,
    #[schemars(with = "Schemaless")]
    pub pump: Option<Box<ComponentSpec>>,
    #[schemars(with = "Vec<Schemaless>")]
    pub pdms: Vec<ComponentSpec>,
    #[schemars(with = "Schemaless")]
    pub discovery: Option<Box<ComponentSpec>>,

    pub version: String,
    pub timezone: String,
    pub paused: bool,
    pub recovery_mode: bool,
    pub helper: Helper,
    pub tls_cluster: TlsCluster,
    pub pv_reclaim_policy: Option<String>,
    #[serde(rename = "enablePVReclaim")]
    pub enable_pv_reclaim: bool,
    #[serde(rename = "enablePVCReplace")]
    pub enable_pvc_replace: bool,
    pub enable_dynamic_configuration: bool,
    #[serde(rename = "preferIPv6")]
    pub prefer_ipv6: bool,
    pub cluster_domain: String,
    pub across_k8s: bool,
    pub cluster: Option<ClusterRef>,
    pub pd_addresses: Vec<String>,
    pub services: Vec<LegacyService>,
    pub start_script_version: String,
    pub start_script_v2_feature_flags: Vec<String>,

    // Inherited by the components.
    #[schemars(with = "Schemaless")]
    pub affinity: Option<Box<core::Affinity>>,
    pub annotations: StringMap,
    pub config_update_strategy: String,
    #[schemars(with = "Schemaless")]
    pub dns_config: Option<core::PodDNSConfig>,
    pub dns_policy: String,
    pub host_network: bool,
    pub image_pull_policy: Option<String>,
    #[schemars(with = "Vec<Schemaless>")]
    pub image_pull_secrets: Vec<core::LocalObjectReference>,
    pub labels: StringMap,
    pub node_selector: StringMap,
    pub pod_management_policy: String,
    #[schemars(with = "Schemaless")]
    pub pod_security_context: Option<Box<core::PodSecurityContext>>,
    pub priority_class_name: String,
    pub scheduler_name: String,
    pub service_account: String,
    pub stateful_set_update_strategy: String,
    pub suspend_action: Option<SuspendAction>,
    #[schemars(with = "Vec<Schemaless>")]
    pub tolerations: Vec<core::Toleration>,
    pub topology_spread_constraints: Vec<TopologySpread>,

    #[serde(flatten)]
    pub unknown: Unknown,
}

/// The fields of all components in one type; [`support`](super::support) says which belong to which.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ComponentSpec {
    pub replicas: Option<Count>,
    pub max_failover_count: Option<Count>,
    pub base_image: Option<String>,
    pub image: String,
    pub config: Option<Value>,
    pub requests: Resources,
    pub limits: Resources,
    pub storage_class_name: Option<String>,
    pub storage_volumes: Vec<StorageVolume>,
    pub volume_attributes_class_name: Option<String>,
    pub service: Option<Box<Service>>,
    pub scale_policy: ScalePolicy,

    // These win over the cluster's value when present, even if empty.
    #[schemars(with = "Schemaless")]
    pub affinity: Option<Box<core::Affinity>>,
    pub config_update_strategy: Option<String>,
    #[schemars(with = "Schemaless")]
    pub dns_config: Option<core::PodDNSConfig>,
    pub host_network: Option<bool>,
    pub image_pull_policy: Option<String>,
    #[schemars(with = "Schemaless")]
    pub pod_security_context: Option<Box<core::PodSecurityContext>>,
    pub priority_class_name: Option<String>,
    pub scheduler_name: Option<String>,
    pub suspend_action: Option<SuspendAction>,
    pub version: Option<String>,

    // These replace the cluster's value when not empty.
    pub dns_policy: String,
    #[schemars(with = "Vec<Schemaless>")]
    pub image_pull_secrets: Vec<core::LocalObjectReference>,
    pub pod_management_policy: String,
    pub service_account: String,
    pub stateful_set_update_strategy: String,
    #[schemars(with = "Vec<Schemaless>")]
    pub tolerations: Vec<core::Toleration>,
    pub topology_spread_constraints: Vec<TopologySpread>,

    // These are merged over the cluster's by key.
    pub annotations: StringMap,
    pub labels: StringMap,
    pub node_selector: StringMap,

    // Pod fields with no counterpart on the cluster.
    #[schemars(with = "Vec<Schemaless>")]
    pub additional_containers: Vec<core::Container>,
    #[schemars(with = "Vec<Schemaless>")]
    pub additional_volume_mounts: Vec<core::VolumeMount>,
    #[schemars(with = "Vec<Schemaless>")]
    pub additional_volumes: Vec<core::Volume>,
    pub automount_service_account_token: Option<bool>,
    #[schemars(with = "Vec<Schemaless>")]
    pub claims: Vec<core::ResourceClaim>,
    #[schemars(with = "Vec<Schemaless>")]
    pub env: Vec<core::EnvVar>,
    #[schemars(with = "Vec<Schemaless>")]
    pub env_from: Vec<core::EnvFromSource>,
    #[schemars(with = "Vec<Schemaless>")]
    pub init_containers: Vec<core::Container>,
    pub readiness_probe: Option<Probe>,
    #[schemars(with = "Schemaless")]
    pub security_context: Option<Box<core::SecurityContext>>,
    pub termination_grace_period_seconds: Option<i64>,

    // PD and TiKV.
    pub data_sub_dir: String,
    pub mount_cluster_client_secret: bool,
    pub spare_vol_replace_replicas: Option<Count>,

    // PD.
    pub enable_dashboard_internal_proxy: Option<bool>,
    pub init_wait_time: Option<i64>,
    pub mode: String,
    pub start_timeout: Option<i64>,
    pub start_up_script_version: String,
    pub tls_client_secret_name: Option<String>,

    // TiKV and TiFlash.
    pub failover: Failover,
    pub log_tailer: Option<Box<Sidecar>>,
    pub privileged: bool,
    pub recover_failover: bool,

    // TiKV.
    pub enable_named_status_port: bool,
    pub evict_leader_timeout: Option<String>,
    pub raft_log_volume_name: String,
    #[serde(rename = "rocksDBLogVolumeName")]
    pub rocksdb_log_volume_name: String,
    pub separate_raft_log: bool,
    #[serde(rename = "separateRocksDBLog")]
    pub separate_rocksdb_log: bool,
    pub store_labels: Vec<String>,
    #[serde(deserialize_with = "duration_text")]
    pub wait_leader_transfer_back_timeout: Option<String>,

    // TiDB.
    pub arguments: Vec<String>,
    pub binlog_enabled: Option<bool>,
    #[serde(rename = "bootstrapSQLConfigMapName")]
    pub bootstrap_sql_config_map_name: Option<String>,
    pub customized_startup_probe: Option<Box<Sidecar>>,
    #[schemars(with = "Schemaless")]
    pub lifecycle: Option<Box<core::Lifecycle>>,
    pub plugins: Vec<String>,
    pub separate_slow_log: Option<bool>,
    pub slow_log_tailer: Option<Box<Sidecar>>,
    pub slow_log_volume_name: String,
    pub tls_client: TlsClient,
    pub token_based_auth_enabled: bool,

    // TiDB (`createPassword`) and TiFlash (the init container's resources).
    pub initializer: Option<Box<Sidecar>>,

    // TiFlash.
    pub storage_claims: Vec<StorageClaim>,

    // TiCDC.
    #[serde(deserialize_with = "duration_text")]
    pub graceful_shutdown_timeout: Option<String>,

    // A PD microservice: `tso` or `scheduling`.
    pub name: String,

    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Helper {
    pub image: Option<String>,
    pub image_pull_policy: Option<String>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TlsCluster {
    pub enabled: bool,
    #[serde(rename = "enableDiscoveryMTLS")]
    pub enable_discovery_mtls: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TlsClient {
    pub enabled: bool,
    pub disable_client_authn: bool,
    #[serde(rename = "skipInternalClientCA")]
    pub skip_internal_client_ca: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterRef {
    pub name: String,
    pub namespace: String,
    pub cluster_domain: String,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl ClusterRef {
    /// Whether it is in the same Kubernetes cluster as a TidbCluster with this `clusterDomain`.
    pub fn is_in_domain(&self, own: &str) -> bool {
        self.cluster_domain.is_empty() || self.cluster_domain == if own.is_empty() { "cluster.local" } else { own }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LegacyService {
    pub name: String,
    pub r#type: String,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SuspendAction {
    pub suspend_stateful_set: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TopologySpread {
    pub topology_key: String,
    #[serde(default = "one")]
    pub max_skew: i32,
    pub min_domains: Option<i32>,
    pub node_affinity_policy: Option<String>,
    pub match_labels: StringMap,
    #[serde(flatten)]
    pub unknown: Unknown,
}

fn one() -> i32 {
    1
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageVolume {
    pub name: String,
    pub storage_size: String,
    pub mount_path: String,
    pub storage_class_name: Option<String>,
    pub volume_attributes_class_name: Option<String>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageClaim {
    pub resources: ClaimResources,
    pub storage_class_name: Option<String>,
    pub volume_attributes_class_name: Option<String>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClaimResources {
    pub requests: Resources,
    pub limits: Resources,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Service {
    pub r#type: String,
    pub annotations: StringMap,
    pub labels: StringMap,
    #[serde(rename = "clusterIP")]
    pub cluster_ip: Option<String>,
    pub port: Option<i32>,
    pub port_name: Option<String>,
    #[serde(rename = "loadBalancerIP")]
    pub load_balancer_ip: Option<String>,
    pub load_balancer_class: Option<String>,
    pub load_balancer_source_ranges: Vec<String>,
    pub external_traffic_policy: Option<String>,
    pub expose_status: Option<bool>,
    pub mysql_node_port: Option<i32>,
    pub status_node_port: Option<i32>,
    #[schemars(with = "Vec<Schemaless>")]
    pub additional_ports: Vec<core::ServicePort>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ScalePolicy {
    pub scale_in_parallelism: Option<i32>,
    pub scale_out_parallelism: Option<i32>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    pub r#type: Option<String>,
    pub initial_delay_seconds: Option<i32>,
    pub period_seconds: Option<i32>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Failover {
    #[serde(rename = "recoverByUID")]
    pub recover_by_uid: String,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// Settings of a container that the reconciler adds, such as a log tailer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Sidecar {
    pub image: Option<String>,
    pub image_pull_policy: Option<String>,
    pub requests: Resources,
    pub limits: Resources,
    #[schemars(with = "Schemaless")]
    pub security_context: Option<Box<core::SecurityContext>>,
    pub create_password: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}
