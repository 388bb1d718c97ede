//! Which field reaches which component's pods under tidb-operator.
//!
//! `tests/impact/observed.txt` holds what the real operator did with each field, and a test holds this table to that.

use k8s_openapi::api::core::v1::SecurityContext;
use serde_json::Value;

use crate::cluster::Component::{self, Pd, Pump, Scheduling, Ticdc, Tidb, Tiflash, Tikv, Tiproxy, Tso};
use crate::cluster::spec::{Resources, Sidecar};
use crate::cluster::{Reconciler, Resolved, config};
use crate::values::Quantity;

/// Where a value ends up.
#[derive(Clone, Copy)]
enum Destination {
    Pod,
    Script,
    Config,
}

use Destination::{Config, Pod, Script};

pub struct Input {
    /// Below the component's block, or below `spec`.
    pub field: &'static str,
    components: &'static [Component],
    destination: Destination,
    differs: fn(Resolved<'_>, Resolved<'_>) -> bool,
}

impl Input {
    pub fn restarts(&self, old: Resolved<'_>, new: Resolved<'_>, reconciler: Reconciler) -> bool {
        let has_inline_script = [Tiflash, Ticdc, Pump].contains(&new.component);
        // TiProxy reloads its config, so its ConfigMap is always edited in place.
        let rolls_config_map = new.rolls_config() && new.component != Tiproxy;
        let rolls = match self.destination {
            Pod => true,
            Script => rolls_config_map || has_inline_script || reconciler == Reconciler::TidbGuard,
            Config => rolls_config_map,
        };
        rolls && self.components.contains(&new.component) && (self.differs)(old, new)
    }
}

/// Each row has a field, the components that it reaches, where it ends up, and the value that they get from it.
macro_rules! inputs {
    ($c:ident: $($field:literal, $components:expr, $destination:expr, $value:expr;)+) => {
        &[$(Input {
            field: $field,
            components: &$components,
            destination: $destination,
            differs: |old, new| { let $c = old; let was = $value; let $c = new; was != $value },
        }),+]
    };
}

const ALL: [Component; 9] = [Pd, Tikv, Tidb, Tiflash, Ticdc, Tiproxy, Pump, Tso, Scheduling];
const BUT_PUMP: [Component; 8] = [Pd, Tikv, Tidb, Tiflash, Ticdc, Tiproxy, Tso, Scheduling];
const STORES: [Component; 2] = [Tikv, Tiflash];
const PD_AND_SERVICES: [Component; 3] = [Pd, Tso, Scheduling];

#[rustfmt::skip]
pub static INPUTS: &[Input] = inputs! { c:
    "version",                       ALL,       Pod,    c.tag();
    "baseImage",                     ALL,       Pod,    c.base_image();
    "image",                         ALL,       Pod,    c.base_image().is_empty().then_some(&c.own.image);
    "imagePullPolicy",               ALL,       Pod,    c.image_pull_policy();
    "imagePullSecrets",              ALL,       Pod,    c.image_pull_secrets();
    "schedulerName",                 ALL,       Pod,    c.scheduler();
    "affinity",                      ALL,       Pod,    c.affinity();
    "nodeSelector",                  ALL,       Pod,    c.node_selector();
    "tolerations",                   ALL,       Pod,    c.tolerations();
    "topologySpreadConstraints",     ALL,       Pod,    c.topology_spread();
    "priorityClassName",             ALL,       Pod,    c.priority_class_name();
    "podSecurityContext",            ALL,       Pod,    c.pod_security_context().filter(|it| **it != Default::default());
    "serviceAccount",                ALL,       Pod,    service_account(c);
    "automountServiceAccountToken",  ALL,       Pod,    c.own.automount_service_account_token;
    "hostNetwork",                   ALL,       Pod,    c.host_network();
    "dnsConfig",                     ALL,       Pod,    c.dns_config();
    "dnsPolicy",                     ALL,       Pod,    c.dns_policy();
    "annotations",                   ALL,       Pod,    c.pod_annotations();
    "labels",                        ALL,       Pod,    c.users_labels();
    "metadata.labels[app.kubernetes.io/instance]", ALL, Pod, c.cluster.instance();
    "terminationGracePeriodSeconds", ALL,       Pod,    c.own.termination_grace_period_seconds.unwrap_or(30);
    "requests",                      ALL,       Pod,    compute(&c.own.requests);
    "limits",                        ALL,       Pod,    compute(&c.own.limits);
    "limits",                        STORES,    Pod,    c.own.limits.get("storage");
    "claims",                        ALL,       Pod,    &c.own.claims;
    "env",                           ALL,       Pod,    &c.own.env;
    "envFrom",                       ALL,       Pod,    &c.own.env_from;
    "initContainers",                ALL,       Pod,    &c.own.init_containers;
    "additionalContainers",          ALL,       Pod,    &c.own.additional_containers;
    "additionalVolumes",             BUT_PUMP,  Pod,    &c.own.additional_volumes;
    "additionalVolumeMounts",        BUT_PUMP,  Pod,    &c.own.additional_volume_mounts;
    "storageVolumes",                BUT_PUMP,  Pod,    mounts(c);
    "storageClaims",                 [Tiflash], Pod,    c.own.storage_claims.len();
    "securityContext",               ALL,       Pod,    security_context(c);
    "privileged",                    STORES,    Pod,    security_context(c);
    "readinessProbe",                [Pd, Tikv, Tidb], Pod, probe(c);
    "timezone",                      ALL,       Pod,    time_zone(c);
    "setTimeZone",                   [Pump],    Pod,    time_zone(c);

    // The containers that the operator adds.
    "helper.image",                  ALL,       Pod,    c.runs_helper().then(|| c.helper_image());
    "tidb.slowLogTailer.image",      ALL,       Pod,    c.runs_helper().then(|| c.helper_image());
    "helper.imagePullPolicy",        ALL,       Pod,    c.tails_logs().then(|| c.helper_pull_policy());
    "tidb.slowLogTailer.imagePullPolicy", ALL,  Pod,    c.tails_logs().then(|| c.helper_pull_policy());
    "logTailer",                     STORES,    Pod,    c.tails_logs().then(|| sidecar(&c.own.log_tailer));
    "slowLogTailer",                 [Tidb],    Pod,    c.tails_logs().then(|| sidecar(&c.own.slow_log_tailer));
    "initializer",                   [Tiflash], Pod,    sidecar(&c.own.initializer);
    "separateRaftLog",               [Tikv],    Pod,    c.own.separate_raft_log;
    "separateRocksDBLog",            [Tikv],    Pod,    c.own.separate_rocksdb_log;
    "separateSlowLog",               [Tidb],    Pod,    c.separate_slow_log();
    "raftLogVolumeName",             [Tikv],    Pod,    c.own.separate_raft_log.then_some(&c.own.raft_log_volume_name);
    "rocksDBLogVolumeName",          [Tikv],    Pod,    c.own.separate_rocksdb_log.then_some(&c.own.rocksdb_log_volume_name);
    "slowLogVolumeName",             [Tidb],    Pod,    c.separate_slow_log().then_some(&c.own.slow_log_volume_name);
    "customizedStartupProbe",        [Tidb],    Pod,    startup_probe(c);

    // Of one component.
    "enableNamedStatusPort",         [Tikv],    Pod,    c.own.enable_named_status_port;
    "lifecycle",                     [Tidb],    Pod,    &c.own.lifecycle;
    "tokenBasedAuthEnabled",         [Tidb],    Pod,    c.own.token_based_auth_enabled;
    "bootstrapSQLConfigMapName",     [Tidb],    Pod,    &c.own.bootstrap_sql_config_map_name;
    "binlogEnabled",                 [Tidb],    Pod,    writes_binlog(c);
    "pump",                          [Tidb],    Pod,    writes_binlog(c);
    "tlsClientSecretNames",          [Ticdc],   Pod,    c.own.unknown.get("tlsClientSecretNames");
    "certLayout",                    [Tiproxy], Pod,    c.own.unknown.get("certLayout").filter(|_| has_tls(c) || tidb_has_tls(c));

    // TLS.
    "tlsCluster.enabled",            ALL,       Pod,    has_tls(c);
    "tlsCluster.enableDiscoveryMTLS", ALL,      Pod,    has_tls(c) && c.cluster.spec.tls_cluster.enable_discovery_mtls;
    "mountClusterClientSecret",      ALL,       Pod,    has_tls(c) && c.own.mount_cluster_client_secret;
    "tiproxy.replicas",              [Tidb],    Config, has_tls(c) && c.cluster.replicas(Tiproxy) > 0;
    "tidb.tlsClient.enabled",        [Tidb, Tiproxy], Pod, tidb_has_tls(c);
    "tidb.tlsClient.enabled",        [Pd],      Pod,    calls_tidb_over_tls(c);
    "metadata.annotations[tidb.tidb.pingcap.com/skip-tls-when-connect-tidb]", [Pd, Tiproxy], Pod, calls_tidb_over_tls(c);
    "sslEnableTiDB",                 [Tiproxy], Pod,    calls_tidb_over_tls(c);
    "tlsClientSecretName",           [Pd, Tiproxy], Pod, calls_tidb_over_tls(c).then_some(&c.own.tls_client_secret_name);
    "tlsClient.disableClientAuthn",  [Tidb],    Config, tidb_has_tls(c) && c.own.tls_client.disable_client_authn;
    "tidb.tlsClient.skipInternalClientCA", [Pd], Config, calls_tidb_over_tls(c) && skips_client_ca(c);

    // Start scripts.
    "startScriptVersion",            ALL,       Script, runs_v2(c);
    "mode",                          [Pd],      Script, runs_microservices(c);
    "pdms",                          [Pd],      Script, runs_microservices(c);
    "startScriptV2FeatureFlags",     ALL,       Script, script_flags(c);
    "pdAddresses",                   ALL,       Script, has_flag(c, PREFERS_ADDRESSES).then_some(&c.cluster.spec.pd_addresses);
    "clusterDomain",                 ALL,       Script, (c.component != Tiflash).then_some(&c.cluster.spec.cluster_domain);
    "acrossK8s",                     ALL,       Script, c.cluster.spec.across_k8s;
    "cluster",                       ALL,       Script, c.cluster.joins().filter(|_| c.cluster.spec.pd.is_none()).map(|it| &it.name);
    "dataSubDir",                    [Pd, Tikv], Script, steps(&c.own.data_sub_dir);
    "pd.startTimeout",               PD_AND_SERVICES, Script, start_timeout(c);
    "pd.startTimeout",               [Tikv],    Script, has_flag(c, MATCHES_DNS).then(|| start_timeout(c));
    "pd.initWaitTime",               PD_AND_SERVICES, Script, has_flag(c, MATCHES_DNS).then(|| initial_wait(c));
    "startUpScriptVersion",          [Pd],      Script, !runs_v2(c) && c.own.start_up_script_version == "v1";
    "preferIPv6",                    [Tikv],    Script, c.cluster.spec.prefer_ipv6;
    "enableDynamicConfiguration",    [Tikv],    Script, c.cluster.spec.enable_dynamic_configuration;
    "plugins",                       [Tidb],    Script, &c.own.plugins;
    "arguments",                     [Tidb],    Script, (!runs_v2(c)).then_some(&c.own.arguments);
    "config",                        [Ticdc, Pump], Script, flags_in_config(c);

    // Config files.
    "config",                        ALL,       Config, ConfigFiles(c);
    "enableDashboardInternalProxy",  [Pd],      Config, c.own.enable_dashboard_internal_proxy;
    "clusterDomain",                 [Tiflash], Config, &c.cluster.spec.cluster_domain;
    "preferIPv6",                    [Tiflash], Config, c.cluster.spec.prefer_ipv6;
};

const PREFERS_ADDRESSES: &str = "PreferPDAddressesOverDiscovery";
const MATCHES_DNS: &str = "WaitForDnsNameIpMatch";

/// Compared by meaning. Without a `config`, PD, TiKV and TiDB mount a ConfigMap of another name.
struct ConfigFiles<'a>(Resolved<'a>);

impl PartialEq for ConfigFiles<'_> {
    fn eq(&self, Self(other): &Self) -> bool {
        let has_config_map = |c: Resolved<'_>| c.own.config.is_some() || !c.component.row().needs_config;
        has_config_map(self.0) == has_config_map(*other) && !config::differs(self.0, *other, Reconciler::TidbOperator)
    }
}

fn compute(resources: &Resources) -> Vec<(&String, &Quantity)> {
    resources.iter().filter(|(name, _)| *name != "storage").collect()
}

fn mounts(c: Resolved<'_>) -> Vec<(&str, &str)> {
    let mounted = c.own.storage_volumes.iter().filter(|volume| !volume.mount_path.is_empty());
    mounted.map(|volume| (volume.name.as_str(), volume.mount_path.as_str())).collect()
}

fn steps(path: &str) -> Vec<&str> {
    path.split('/').filter(|step| !["", "."].contains(step)).collect()
}

/// The microservices do not inherit it.
fn service_account(c: Resolved<'_>) -> &str {
    if [Tso, Scheduling].contains(&c.component) { &c.own.service_account } else { c.service_account() }
}

/// A store's `privileged` counts only while it has no context of its own.
fn security_context(c: Resolved<'_>) -> Option<SecurityContext> {
    let privileged = STORES.contains(&c.component).then_some(c.own.privileged);
    let built_in = || privileged.map(|_| SecurityContext { privileged, ..Default::default() });
    c.own.security_context.as_deref().cloned().or_else(built_in)
}

/// TiDB always has one, and is alone in having a second type.
fn probe(c: Resolved<'_>) -> Option<(bool, i32, i32)> {
    let probe = c.own.readiness_probe.clone().or((c.component == Tidb).then(Default::default))?;
    let is_command = c.component == Tidb && probe.r#type.is_some_and(|kind| kind == "command");
    Some((is_command, probe.initial_delay_seconds.unwrap_or(10), probe.period_seconds.unwrap_or(10)))
}

/// The operator passes over two of its fields.
fn startup_probe(c: Resolved<'_>) -> Option<Sidecar> {
    let mut probe = c.own.customized_startup_probe.as_deref()?.clone();
    probe.unknown.retain(|key, _| key != "initialDelaySeconds" && key != "successThreshold");
    Some(probe)
}

/// The image is the helper's, whatever the block says.
fn sidecar(block: &Option<Box<Sidecar>>) -> Sidecar {
    Sidecar { image: None, image_pull_policy: None, ..block.as_deref().cloned().unwrap_or_default() }
}

fn time_zone(c: Resolved<'_>) -> Option<&str> {
    let spells_out_utc = [Tiflash, Ticdc].contains(&c.component);
    let zone = Some(c.cluster.spec.timezone.as_str()).filter(|zone| !zone.is_empty());
    let has_zone = ![Pump, Tiproxy].contains(&c.component) || is_set(c, "setTimeZone");
    has_zone.then(|| zone.unwrap_or(if spells_out_utc { "UTC" } else { "" }))
}

fn is_set(c: Resolved<'_>, field: &str) -> bool {
    c.own.unknown.get(field) == Some(&Value::Bool(true))
}

fn writes_binlog(c: Resolved<'_>) -> bool {
    c.own.binlog_enabled.unwrap_or(c.cluster.spec.pump.is_some())
}

fn has_tls(c: Resolved<'_>) -> bool {
    c.cluster.spec.tls_cluster.enabled
}

fn tidb_has_tls(c: Resolved<'_>) -> bool {
    c.cluster.spec.tidb.as_ref().is_some_and(|tidb| tidb.tls_client.enabled)
}

fn skips_client_ca(c: Resolved<'_>) -> bool {
    c.cluster.spec.tidb.as_ref().is_some_and(|tidb| tidb.tls_client.skip_internal_client_ca)
}

/// PD's dashboard and TiProxy are clients of TiDB.
fn calls_tidb_over_tls(c: Resolved<'_>) -> bool {
    let is_skipped = || c.cluster.metadata.annotation("tidb.tidb.pingcap.com/skip-tls-when-connect-tidb").is_some();
    tidb_has_tls(c) && (!is_skipped() || is_set(c, "sslEnableTiDB"))
}

fn runs_microservices(c: Resolved<'_>) -> bool {
    !c.cluster.spec.pdms.is_empty() && c.cluster.spec.pd.as_ref().is_some_and(|pd| pd.mode == "ms")
}

fn runs_v2(c: Resolved<'_>) -> bool {
    c.cluster.spec.start_script_version == "v2" || (PD_AND_SERVICES.contains(&c.component) && runs_microservices(c))
}

/// Whether a flag of the v2 scripts is on, and this component's script reads it.
fn has_flag(c: Resolved<'_>, flag: &str) -> bool {
    let readers: &[Component] = match flag {
        PREFERS_ADDRESSES => &[Pd, Tikv, Tidb, Tiflash, Ticdc, Tso, Scheduling],
        MATCHES_DNS => &[Pd, Tikv, Tso, Scheduling],
        _ => &[Pd],
    };
    runs_v2(c)
        && readers.contains(&c.component)
        && c.cluster.spec.start_script_v2_feature_flags.iter().any(|on| on == flag)
}

fn script_flags(c: Resolved<'_>) -> [bool; 4] {
    [PREFERS_ADDRESSES, MATCHES_DNS, "NoWaitDNS", "BashShebang"].map(|flag| has_flag(c, flag))
}

fn start_timeout(c: Resolved<'_>) -> i64 {
    c.cluster.spec.pd.as_ref().and_then(|pd| pd.start_timeout).filter(|seconds| *seconds != 0).unwrap_or(30)
}

fn initial_wait(c: Resolved<'_>) -> i64 {
    c.cluster.spec.pd.as_ref().and_then(|pd| pd.init_wait_time).unwrap_or(0)
}

/// The settings that the operator passes as flags or variables.
fn flags_in_config(c: Resolved<'_>) -> Vec<toml::Value> {
    let table = c.config().table().unwrap_or_default();
    let keys = ["log-level", "logLevel", "log-file", "logFile", "gc-ttl", "gcTTL", "tz", "timezone"];
    keys.iter().filter_map(|key| table.get(*key).cloned()).collect()
}
