//! Outlines of the objects that tidb-operator v1.6 makes: all that a spec puts into them, and of the operator's own
//! parts only those that a spec's can clash with. Nothing is ever made from these.

use serde_json::{Value, json};

use super::pod::{PodBuilder, resources};
use crate::cluster::Component::{self, Discovery, Pd, Pump, Scheduling, Ticdc, Tidb, Tiflash, Tikv, Tiproxy, Tso};
use crate::cluster::spec::ComponentSpec;
use crate::cluster::{Reconciler, Resolved};
use crate::json::decode::drop_nulls;

const NO_INIT_CONTAINER: &str = "tiflash.tidb.pingcap.com/mount-cm-in-tiflash-container";
const PDS: &[Component] = &[Pd, Tso, Scheduling];
const SCRIPTED: &[Component] = &[Pd, Tikv, Tidb, Tso, Scheduling];

/// Who gets a volume, when, its name, and where the server mounts it.
type BuiltIn = (&'static [Component], fn(Resolved<'_>) -> bool, &'static str, &'static str);

#[rustfmt::skip]
const VOLUMES: &[BuiltIn] = &[
    (&[Pd, Tikv, Tidb, Tiflash, Tiproxy, Tso, Scheduling], |_| true, "annotations", "/etc/podinfo"),
    (SCRIPTED,  |_| true,  "startup-script", "/usr/local/bin"),
    (PDS,       |_| true,  "config", "/etc/pd"),
    (&[Tikv],   |_| true,  "config", "/etc/tikv"),
    (&[Tidb],   |_| true,  "config", "/etc/tidb"),
    (&[Pump],   |_| true,  "config", "/etc/pump"),
    (&[Tiproxy], |_| true, "config", "/etc/proxy"),
    (PDS,       has_tls,   "pd-tls", "/var/lib/pd-tls"),
    (&[Tikv],   has_tls,   "tikv-tls", "/var/lib/tikv-tls"),
    (&[Tidb],   has_tls,   "tidb-tls", "/var/lib/tidb-tls"),
    (&[Tiflash], has_tls,  "tiflash-tls", "/var/lib/tiflash-tls"),
    (&[Ticdc],  has_tls,   "ticdc-tls", "/var/lib/ticdc-tls"),
    (&[Pump],   has_tls,   "pump-tls", "/var/lib/pump-tls"),
    (&[Ticdc],  has_tls,   "cluster-client-tls", "/var/lib/cluster-client-tls"),
    (&[Pd, Tikv, Tso, Scheduling], |c| has_tls(c) && c.own.mount_cluster_client_secret, "cluster-client-tls", "/var/lib/cluster-client-tls"),
    (&[Tidb],   |c| c.own.tls_client.enabled, "tidb-server-tls", "/var/lib/tidb-server-tls"),
    (&[Tidb],   |c| c.own.token_based_auth_enabled, "tidb-auth-token", "/var/lib/tidb-auth-token"),
    (&[Tidb],   |c| c.own.bootstrap_sql_config_map_name.is_some(), "tidb-bootstrap-sql", "/etc/tidb-bootstrap"),
    (&[Tidb],   |c| c.separate_slow_log() && c.own.slow_log_volume_name.is_empty(), "slowlog", "/var/log/tidb"),
];

/// Volumes that are there only under conditions which are not followed here. A mount may name them.
#[rustfmt::skip]
const PERHAPS: &[(Component, &str)] = &[
    (Pd, "tidb-client-tls"), (Ticdc, "config"), (Discovery, "pd-tls discovery-tls"),
    (Tiproxy, "cluster-client-tls tidb-client-tls tidb-server-tls tiproxy-tls"),
];

fn has_tls(spec: Resolved<'_>) -> bool {
    spec.cluster.spec.tls_cluster.enabled
}

pub fn pod(spec: Resolved<'_>) -> Value {
    if spec.component != Pump {
        return outline(spec);
    }
    // The operator passes over these.
    let own =
        ComponentSpec { additional_volumes: Vec::new(), additional_volume_mounts: Vec::new(), ..spec.own.clone() };
    outline(Resolved { own: &own, ..spec })
}

fn outline(spec: Resolved<'_>) -> Value {
    let mut pod = PodBuilder::bare(spec, server(spec), Reconciler::TidbOperator);
    let has = |(components, is_on, ..): &&BuiltIn| components.contains(&spec.component) && is_on(spec);
    for (.., name, path) in VOLUMES.iter().filter(has) {
        pod.mount(name, path, json!({"emptyDir": {}}));
    }
    pod.mount_claims();
    let settings = spec.own.slow_log_tailer.as_ref().or(spec.own.log_tailer.as_ref());
    for name in spec.tailers() {
        pod.add_sidecar(name, settings.map(|settings| &**settings));
    }
    let mut pod = pod.finish();
    let pod_spec = &mut pod["spec"];
    if let Some(volumes) = pod_spec["volumes"].as_array_mut() {
        volumes.extend((spec.component == Tiflash).then(|| json!({"name": "config"})));
        let is_free = |name: &&str| volumes.iter().all(|volume| volume["name"] != *name);
        let perhaps: Vec<_> = possible_volumes(spec).filter(is_free).map(|name| json!({"name": name})).collect();
        volumes.extend(perhaps);
    }
    if spec.component == Tiflash && !spec.pod_annotations().contains_key(NO_INIT_CONTAINER) {
        let amounts = spec.own.initializer.as_ref().map(|init| resources(&init.requests, &init.limits));
        let mut init = json!({"name": "init", "image": "helper", "resources": amounts});
        drop_nulls(&mut init);
        let own = pod_spec["initContainers"].as_array().into_iter().flatten().cloned();
        pod_spec["initContainers"] = own.chain([init]).collect();
    }
    for spread in pod_spec.get_mut("topologySpreadConstraints").and_then(Value::as_array_mut).into_iter().flatten() {
        spread["maxSkew"] = spread["maxSkew"].as_i64().max(Some(1)).into();
        spread["labelSelector"] = Value::Null;
    }
    pod
}

fn possible_volumes(spec: Resolved<'_>) -> impl Iterator<Item = &str> {
    let listed =
        PERHAPS.iter().filter(move |(owner, _)| *owner == spec.component).flat_map(|(_, names)| names.split(' '));
    let sinks = spec.own.unknown.get("tlsClientSecretNames").and_then(Value::as_array).into_iter().flatten();
    let probe = spec.own.customized_startup_probe.as_ref().and_then(|probe| probe.unknown.get("binaryName"));
    listed.chain(sinks.chain(probe).filter_map(Value::as_str))
}

fn server(spec: Resolved<'_>) -> Value {
    let own = spec.own;
    let is_store = Component::stores().any(|store| store == spec.component);
    let security =
        own.security_context.as_ref().map_or(json!({"privileged": is_store && own.privileged}), |it| json!(it));
    let mut amounts = resources(&own.requests, &own.limits);
    amounts["claims"] = json!(own.claims);
    let can_be_probed = [Pd, Tikv, Discovery].contains(&spec.component);
    let is_probed = [Tidb, Pump].contains(&spec.component) || (can_be_probed && own.readiness_probe.is_some());
    let given = own.readiness_probe.clone().unwrap_or_default();
    let mut probe = json!({"initialDelaySeconds": given.initial_delay_seconds, "periodSeconds": given.period_seconds});
    match spec.component == Tidb && given.r#type.as_deref() == Some("command") {
        true => probe["exec"] = json!({"command": ["curl"]}),
        false => probe["tcpSocket"] = json!({"port": 1}),
    }
    let is_declared = |name: &str| spec.component != Tikv || name != "status" || own.enable_named_status_port;
    let ports = spec.component.row().ports.iter().filter(|(name, _)| is_declared(name));
    json!({
        "name": spec.component.key(), "image": "server", "imagePullPolicy": spec.image_pull_policy(),
        "ports": ports.map(|(name, port)| json!({"name": name, "containerPort": port})).collect::<Vec<_>>(),
        "env": own.env, "envFrom": own.env_from, "resources": amounts, "securityContext": security,
        "lifecycle": own.lifecycle, "readinessProbe": is_probed.then_some(probe),
        "startupProbe": own.customized_startup_probe.as_ref().map(|_| json!({"exec": {"command": ["probe"]}})),
    })
}

/// Takes the Service that our controller would make, and changes what tidb-operator does otherwise.
pub fn service(spec: Resolved<'_>, mut ours: Value) -> Value {
    let given = spec.own.service.as_deref().cloned().unwrap_or_default();
    let body = &mut ours["spec"];
    if spec.component == Pd {
        body["loadBalancerClass"] = Value::Null;
        if given.r#type.is_empty() && body["type"] != "NodePort" && body["type"] != "LoadBalancer" {
            body["type"] = "ClusterIP".into();
        }
        return ours;
    }
    // It passes these on whatever the type.
    body["externalTrafficPolicy"] = json!(given.external_traffic_policy);
    let status = given.expose_status.unwrap_or(true).then_some(given.status_node_port);
    let node_ports = [given.mysql_node_port].into_iter().chain(status);
    let node_ports = node_ports.chain(given.additional_ports.iter().map(|port| port.node_port));
    for (port, node_port) in body["ports"].as_array_mut().into_iter().flatten().zip(node_ports) {
        port["nodePort"] = json!(node_port);
    }
    ours
}
