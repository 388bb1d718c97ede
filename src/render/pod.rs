//! What the pods of all four components share.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::overlay::overlay_list;
use super::script::Script;
use super::{RenderError, SCRIPT_KEY, non_empty, unless_empty};
use crate::cluster::spec::{Resources, Sidecar};
use crate::cluster::{Component, Reconciler, Resolved, keys};
use crate::json::decode::drop_nulls;
use crate::values::{Digest, StringMap};

/// The content of a component's ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(transparent)]
pub struct Files(pub BTreeMap<String, String>);

impl Files {
    pub fn script_digest(&self) -> Digest {
        Digest::of(self.0.get(SCRIPT_KEY).map(String::as_str))
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.0.iter().flat_map(|(key, text)| [key.as_str(), text.as_str()]))
    }
}

/// A pod template under construction.
pub struct PodBuilder<'a> {
    pub spec: Resolved<'a>,
    /// The server's container.
    pub server: Value,
    pub annotations: StringMap,
    mounts: Vec<Value>,
    volumes: Vec<Value>,
    sidecars: Vec<Value>,
    reconciler: Reconciler,
}

impl<'a> PodBuilder<'a> {
    pub fn new(spec: Resolved<'a>) -> Result<Self, RenderError> {
        if spec.image().is_empty() {
            return Err(RenderError { field: spec.field("baseImage"), why: "is empty, and so is image".into() });
        }
        let (own, key) = (spec.own, spec.component.key());
        let mut security = json!(own.security_context);
        if own.privileged {
            security["privileged"] = true.into();
        }
        let resources = resources(&own.requests, &own.limits);
        let server = json!({
            "name": key, "image": spec.image(), "imagePullPolicy": non_empty(spec.image_pull_policy()),
            "command": ["/bin/sh", format!("/usr/local/bin/{key}_start_script.sh")],
            "env": environment(spec), "envFrom": unless_empty(&own.env_from),
            "resources": resources, "securityContext": security, "lifecycle": own.lifecycle,
        });
        let mut pod = Self::bare(spec, server, Reconciler::TidbGuard);
        let info = json!([{"path": "annotations", "fieldRef": {"fieldPath": "metadata.annotations"}}]);
        pod.mount("annotations", "/etc/podinfo", json!({"downwardAPI": {"items": info}}));
        pod.mount_claims();
        pod.listen();
        Ok(pod)
    }

    /// With nothing but the server's container.
    pub fn bare(spec: Resolved<'a>, server: Value, reconciler: Reconciler) -> Self {
        let (annotations, mounts, volumes, sidecars) = Default::default();
        Self { spec, server, annotations, mounts, volumes, sidecars, reconciler }
    }

    pub fn mount_claims(&mut self) {
        for volume in self.spec.volumes().iter().filter(|volume| !volume.mount_path.is_empty()) {
            self.mounts.push(json!({"name": volume.template, "mountPath": volume.mount_path}));
        }
    }

    pub fn name(&self) -> &'a str {
        self.spec.cluster.name()
    }

    pub fn has_tls(&self) -> bool {
        self.spec.cluster.spec.tls_cluster.enabled
    }

    pub fn scheme(&self) -> &'static str {
        if self.has_tls() { "https" } else { "http" }
    }

    pub fn listen_host(&self) -> &'static str {
        if self.spec.cluster.spec.prefer_ipv6 { "[::]" } else { "0.0.0.0" }
    }

    /// What follows the pod's name in its DNS name.
    pub fn domain(&self) -> String {
        let cluster = self.spec.cluster;
        let service = format!("{}.{}.svc", self.spec.component.peer_service(self.name()), cluster.namespace());
        match cluster.spec.cluster_domain.as_str() {
            "" => service,
            domain => format!("{service}.{domain}"),
        }
    }

    pub fn pd_address(&self) -> String {
        format!("{}:2379", Component::Pd.set_name(self.name()))
    }

    pub fn data_dir(&self) -> String {
        let mount = format!("/var/lib/{}", self.spec.component.key());
        match self.spec.own.data_sub_dir.trim_matches('/') {
            "" => mount,
            below => format!("{mount}/{below}"),
        }
    }

    pub fn script(&self) -> Script {
        Script::new(&self.domain())
    }

    /// Adds a volume and mounts it in the server's container.
    pub fn mount(&mut self, name: &str, path: &str, mut source: Value) {
        let read_only = source.get("emptyDir").is_none().then_some(true);
        source["name"] = name.into();
        self.volumes.push(source);
        self.mounts.push(json!({"name": name, "mountPath": path, "readOnly": read_only}));
    }

    /// Mounts a Secret below `/var/lib`, and returns where.
    pub fn mount_secret(&mut self, volume: &str, secret: &str) -> String {
        let path = format!("/var/lib/{volume}");
        self.mount(volume, &path, json!({"secret": {"secretName": secret}}));
        path
    }

    /// Mounts the certificates for `tlsCluster`, and returns where the server's own are.
    pub fn mount_cluster_tls(&mut self) -> Option<String> {
        if !self.has_tls() {
            return None;
        }
        if self.spec.own.mount_cluster_client_secret {
            self.mount_secret("cluster-client-tls", &format!("{}-cluster-client-secret", self.name()));
        }
        let key = self.spec.component.key();
        Some(self.mount_secret(&format!("{key}-tls"), &format!("{}-{key}-cluster-secret", self.name())))
    }

    /// Mounts the start script and the config files, each given as ConfigMap key, file name and text.
    pub fn mount_files(&mut self, script: String, configs: Vec<(&str, &str, String)>) -> Files {
        let key = self.spec.component.key();
        let items: Vec<_> = configs.iter().map(|(key, path, _)| json!({"key": key, "path": path})).collect();
        self.mount("config", &format!("/etc/{key}"), json!({"configMap": {"items": items}}));
        let items = json!([{"key": SCRIPT_KEY, "path": format!("{key}_start_script.sh")}]);
        self.mount(SCRIPT_KEY, "/usr/local/bin", json!({"configMap": {"items": items}}));
        let configs = configs.into_iter().map(|(key, _, text)| (key.to_owned(), text));
        Files(configs.chain([(SCRIPT_KEY.to_owned(), script)]).collect())
    }

    /// Declares the server's ports. It is probed on the first, since disruption budgets count Ready pods.
    fn listen(&mut self) {
        let (ports, metrics_port) = (self.spec.component.row().ports, self.spec.component.row().metrics_port);
        let declared = ports.iter().map(|(name, port)| json!({"name": name, "containerPort": port, "protocol": "TCP"}));
        self.server["ports"] = declared.collect();
        let probe = self.spec.own.readiness_probe.as_ref();
        self.server["readinessProbe"] = json!({
            "tcpSocket": {"port": ports.first().map(|(_, port)| port)},
            "initialDelaySeconds": probe.and_then(|probe| probe.initial_delay_seconds),
            "periodSeconds": probe.and_then(|probe| probe.period_seconds).unwrap_or(5),
        });
        for (key, value) in [("scrape", "true"), ("path", "/metrics"), ("port", &metrics_port.to_string())] {
            self.annotations.insert(format!("prometheus.io/{key}"), value.into());
        }
    }

    /// The volume and mount path that a `...LogVolumeName` field names.
    pub fn log_volume(&self, field: &str, name: &str) -> Result<(String, String), RenderError> {
        let template = format!("{}-{name}", self.spec.component.key());
        let claimed = self.spec.volumes().into_iter().map(|volume| (volume.template, volume.mount_path));
        let added = self.spec.own.additional_volume_mounts.iter().filter(|mount| mount.name == name);
        let added = added.map(|mount| (mount.name.clone(), mount.mount_path.clone()));
        let found = claimed.filter(|(known, path)| *known == template && !path.is_empty()).chain(added).next();
        found.ok_or_else(|| RenderError { field: self.spec.field(field), why: "names no mounted volume".into() })
    }

    /// Adds a sidecar that copies a log file to its standard output.
    pub fn tail(&mut self, name: &str, settings: Option<&Sidecar>, (volume, path): (&str, &str), file: &str) {
        let code = r#"trap 'exit 0' TERM; mkdir -p "${0%/*}"; touch "$0"; tail -n0 -F "$0" & wait"#;
        let sidecar = self.add_sidecar(name, settings);
        sidecar["command"] = json!(["sh", "-c", code, literal(file)]);
        sidecar["volumeMounts"] = json!([{"name": volume, "mountPath": path}]);
    }

    pub fn add_sidecar(&mut self, name: &str, settings: Option<&Sidecar>) -> &mut Value {
        let mut sidecar = self.helper(name, std::iter::empty());
        if let Some(settings) = settings {
            sidecar["resources"] = resources(&settings.requests, &settings.limits);
            sidecar["securityContext"] = json!(settings.security_context);
        }
        self.sidecars.push_mut(sidecar)
    }

    fn helper(&self, name: &str, command: impl Iterator<Item = String>) -> Value {
        json!({
            "name": name, "image": self.spec.helper_image(), "command": command.collect::<Vec<_>>(),
            "imagePullPolicy": self.spec.helper_pull_policy(),
        })
    }

    /// The pod's security context and init containers, between which `sysctl-init` moves the sysctls.
    fn initialisation(&self) -> (Value, Vec<Value>) {
        let mut context = self.spec.pod_security_context().cloned();
        let mut containers = Vec::new();
        if self.annotations.get(keys::SYSCTL_INIT).is_some_and(|value| value == "true")
            && Component::managed().any(|component| component == self.spec.component)
            && let Some(sysctls) = context.as_mut().and_then(|context| context.sysctls.take())
            && !sysctls.is_empty()
        {
            let settings = sysctls.iter().map(|sysctl| literal(&format!("{}={}", sysctl.name, sysctl.value)));
            let name = if self.spec.component == Component::Tiflash { "sysctl" } else { "init" };
            let mut init = self.helper(name, ["sysctl", "-w", "--"].map(Into::into).into_iter().chain(settings));
            init["securityContext"] = json!({"privileged": true});
            // The same as the server's, so that the pod keeps its quality-of-service class.
            init["resources"] = resources(&self.spec.own.requests, &self.spec.own.limits);
            containers.push(init);
        }
        containers.extend(values(&self.spec.own.init_containers));
        (unless_empty(context), containers)
    }

    fn spread(&self) -> Vec<Value> {
        let constraints = self.spec.topology_spread().iter().map(|spread| {
            let mut labels = self.spec.cluster.selector_labels(self.spec.component);
            labels.extend(spread.match_labels.clone());
            json!({
                "topologyKey": spread.topology_key, "maxSkew": spread.max_skew, "minDomains": spread.min_domains,
                "nodeAffinityPolicy": spread.node_affinity_policy, "whenUnsatisfiable": "DoNotSchedule",
                "labelSelector": {"matchLabels": labels},
            })
        });
        constraints.collect()
    }

    pub fn finish(mut self) -> Value {
        let (spec, own) = (self.spec, self.spec.own);
        self.annotations.insert("kubectl.kubernetes.io/default-container".into(), spec.component.key().into());
        self.annotations.extend(spec.pod_annotations());
        // Only the controller may let PD found or join a cluster.
        self.annotations.remove(super::marks::PD_START);
        let (security, init_containers) = self.initialisation();
        let spread = self.spread();
        self.mounts.extend(values(&own.additional_volume_mounts));
        self.volumes.extend(values(&own.additional_volumes));
        self.server["volumeMounts"] = self.mounts.into();
        let mut containers = [vec![self.server], self.sidecars].concat();
        overlay_list(&mut containers, &values(&own.additional_containers), "name", self.reconciler);
        let mut template = json!({
            "metadata": {"labels": spec.pod_labels(), "annotations": self.annotations},
            "spec": {
                "containers": containers, "initContainers": unless_empty(init_containers), "volumes": self.volumes,
                "affinity": unless_empty(spec.affinity()), "nodeSelector": unless_empty(spec.node_selector()),
                "tolerations": unless_empty(spec.tolerations()), "topologySpreadConstraints": unless_empty(spread),
                "schedulerName": spec.scheduler(), "priorityClassName": non_empty(spec.priority_class_name()),
                "hostNetwork": spec.host_network().then_some(true),
                "dnsPolicy": spec.dns_policy(), "dnsConfig": unless_empty(spec.dns_config()),
                "serviceAccountName": non_empty(spec.service_account()),
                "automountServiceAccountToken": own.automount_service_account_token,
                "imagePullSecrets": unless_empty(spec.image_pull_secrets()), "securityContext": security,
                "terminationGracePeriodSeconds": own.termination_grace_period_seconds,
            },
        });
        drop_nulls(&mut template);
        template
    }
}

fn values<T: serde::Serialize>(items: &[T]) -> Vec<Value> {
    items.iter().map(|item| json!(item)).collect()
}

/// Text in a container's command, where the kubelet would otherwise expand `$(NAME)`.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

fn environment(spec: Resolved<'_>) -> Vec<Value> {
    let from = |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let given = |name, value: &str| json!({"name": name, "value": value});
    let mut variables = vec![
        from("POD_NAME", "metadata.name"),
        from("NAMESPACE", "metadata.namespace"),
        given("CLUSTER_NAME", spec.cluster.name()),
        given("TZ", non_empty(&spec.cluster.spec.timezone).unwrap_or("UTC")),
    ];
    let built_in = |name: &str| variables.iter().any(|known| known["name"] == name);
    let added: Vec<_> = spec.own.env.iter().filter(|variable| !built_in(&variable.name)).collect();
    variables.extend(values(&added));
    variables
}

/// A container's resources. `storage` sizes the claim instead.
pub fn resources(requests: &Resources, limits: &Resources) -> Value {
    let compute = |all: &Resources| {
        let amounts = all.iter().filter(|(name, _)| *name != "storage").map(|(name, amount)| (name, canonical(amount)));
        unless_empty(amounts.collect::<BTreeMap<_, _>>())
    };
    json!({"requests": compute(requests), "limits": compute(limits)})
}

/// One spelling for each amount, so that writing `1024Mi` for `1Gi` restarts nothing.
pub fn canonical(amount: &crate::values::Quantity) -> String {
    let whole = amount.units();
    if whole.to_string().parse().as_ref() != Ok(amount) {
        let in_millis = amount.millis().filter(|_| !amount.is_whole()).map(|millis| format!("{millis}m"));
        return in_millis.unwrap_or_else(|| amount.to_string());
    }
    let units = [(40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")];
    let fit = units.into_iter().find(|(shift, _)| whole != 0 && whole % (1 << shift) == 0);
    fit.map_or_else(|| whole.to_string(), |(shift, unit)| format!("{}{unit}", whole >> shift))
}
