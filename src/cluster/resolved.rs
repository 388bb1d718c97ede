//! A component's effective settings: its own block, laid over the cluster's and the defaults.

use k8s_openapi::api::core::v1 as core;
use semver::Version;

use super::spec::{ComponentSpec, Spec, TopologySpread};
use super::{Component, TidbCluster, keys};
use crate::values::{Quantity, StringMap, version};

pub const DEFAULT_SCHEDULER: &str = "default-scheduler";
pub const DEFAULT_HELPER_IMAGE: &str = "busybox:1.26.2";

#[derive(Clone, Copy, Debug)]
pub struct Resolved<'a> {
    pub cluster: &'a TidbCluster,
    pub component: Component,
    /// The block as written, for the fields that are not inherited.
    pub own: &'a ComponentSpec,
}

/// One claim template of a component.
#[derive(Clone, Debug, PartialEq)]
pub struct Volume<'a> {
    pub template: String,
    /// The spec block that describes it.
    pub field: String,
    /// The key of its size, below `field`.
    pub size_key: &'static str,
    pub size: Option<Quantity>,
    pub class: Option<&'a str>,
    /// Empty if it is not mounted.
    pub mount_path: String,
}

impl Volume<'_> {
    pub fn size_field(&self) -> String {
        format!("{}.{}", self.field, self.size_key)
    }

    pub fn class_field(&self) -> String {
        format!("{}.storageClassName", self.field)
    }
}

fn or_inherited<'a, T>(own: &'a [T], inherited: &'a [T]) -> &'a [T] {
    if own.is_empty() { inherited } else { own }
}

fn first_set(choices: [&str; 3]) -> &str {
    choices.into_iter().find(|choice| !choice.is_empty()).unwrap_or_default()
}

fn merged(own: &StringMap, inherited: &StringMap) -> StringMap {
    inherited.iter().chain(own).map(|(key, value)| (key.clone(), value.clone())).collect()
}

impl TidbCluster {
    /// The component's block, if the spec has one.
    pub fn component(&self, component: Component) -> Option<Resolved<'_>> {
        let spec = &self.spec;
        let own: &ComponentSpec = match component {
            Component::Pd => spec.pd.as_deref(),
            Component::Tikv => spec.tikv.as_deref(),
            Component::Tidb => spec.tidb.as_deref(),
            Component::Tiflash => spec.tiflash.as_deref(),
            Component::Ticdc => spec.ticdc.as_deref(),
            Component::Tiproxy => spec.tiproxy.as_deref(),
            Component::Pump => spec.pump.as_deref(),
            Component::Discovery => spec.discovery.as_deref(),
            Component::Tso | Component::Scheduling => spec.pdms.iter().find(|service| service.name == component.key()),
        }?;
        Some(Resolved { cluster: self, component, own })
    }

    /// Every component that has a block and runs as a StatefulSet.
    pub fn components(&self) -> impl Iterator<Item = Resolved<'_>> {
        Component::all().filter_map(|component| self.component(component))
    }

    /// Every block that makes pods.
    pub fn blocks(&self) -> impl Iterator<Item = Resolved<'_>> {
        self.components().chain(self.component(Component::Discovery))
    }

    /// Whether the two differ at most in how many replicas each component has, with none going to or from 0.
    pub fn is_rescaled(&self, old: &Self) -> bool {
        // A config can be megabytes, which are not worth a copy.
        if self.components().zip(old.components()).any(|(is, was)| is.own.config != was.own.config) {
            return false;
        }
        let mut spec = self.spec.clone();
        let (is, was) = (&mut spec, &old.spec);
        let pairs = [
            (&mut is.pd, &was.pd),
            (&mut is.tikv, &was.tikv),
            (&mut is.tidb, &was.tidb),
            (&mut is.tiflash, &was.tiflash),
        ];
        for (is, was) in pairs.into_iter().filter_map(|(is, was)| is.as_mut().zip(was.as_ref())) {
            if [is.replicas, was.replicas].iter().all(|replicas| replicas.is_some_and(|count| count.0 > 0)) {
                is.replicas = was.replicas;
            }
        }
        let (is, was) = (&self.metadata, &old.metadata);
        spec == old.spec && is.labels == was.labels && is.annotations == was.annotations && self.faults == old.faults
    }

    /// Zero for a component with no block.
    pub fn replicas(&self, component: Component) -> u32 {
        self.component(component).map_or(0, |resolved| resolved.replicas())
    }
}

impl<'a> Resolved<'a> {
    fn top(&self) -> &'a Spec {
        &self.cluster.spec
    }

    /// The field path of the block: `spec.tikv`, `spec.pdms[0]`.
    pub fn block(&self) -> String {
        match self.top().pdms.iter().position(|service| std::ptr::eq(service, self.own)) {
            Some(index) => format!("spec.pdms[{index}]"),
            None => format!("spec.{}", self.component.key()),
        }
    }

    /// The field path of `key` in the block.
    pub fn field(&self, key: &str) -> String {
        format!("{}.{key}", self.block())
    }

    /// The same if the block has a value of its own, and otherwise the path of the one that it inherits.
    pub fn field_if(&self, has_own: bool, key: &str) -> String {
        if has_own { self.field(key) } else { format!("spec.{key}") }
    }

    pub fn replicas(&self) -> u32 {
        self.own.replicas.map_or(0, |count| count.0)
    }

    pub fn max_failover_count(&self) -> u32 {
        self.own.max_failover_count.map_or(3, |count| count.0)
    }

    pub fn base_image(&self) -> &'a str {
        self.own.base_image.as_deref().unwrap_or(self.component.row().base_image)
    }

    fn version_text(&self) -> &'a str {
        self.own.version.as_deref().unwrap_or(&self.top().version)
    }

    /// `image` counts only when `baseImage` is given as empty, since the CRD fills in an absent one.
    pub fn image(&self) -> String {
        match (self.base_image(), self.version_text()) {
            ("", _) => self.own.image.clone(),
            (base, "") => base.to_owned(),
            (base, version) => format!("{base}:{version}"),
        }
    }

    /// The names of the sidecars that copy its log files to their output.
    pub fn tailers(&self) -> impl Iterator<Item = &'static str> + use<> {
        let (is_tikv, is_tiflash) = (self.component == Component::Tikv, self.component == Component::Tiflash);
        let all = [
            ("raftlog", is_tikv && self.own.separate_raft_log),
            ("rocksdblog", is_tikv && self.own.separate_rocksdb_log),
            ("slowlog", self.separate_slow_log()),
            ("serverlog", is_tiflash),
            ("errorlog", is_tiflash),
            ("clusterlog", is_tiflash),
        ];
        all.into_iter().filter_map(|(name, is_on)| is_on.then_some(name))
    }

    /// Whether one of `additionalContainers` is merged into a container that the pod already has.
    pub fn is_patch(&self, container: &core::Container) -> bool {
        container.name == self.component.key() || self.tailers().any(|name| name == container.name)
    }

    /// The user's own containers, each with its field.
    pub fn containers(self) -> impl Iterator<Item = (String, &'a core::Container)> {
        let with_fields = move |key: &'static str, containers: &'a [core::Container]| {
            containers.iter().enumerate().map(move |(index, one)| (self.field(&format!("{key}[{index}]")), one))
        };
        let added = with_fields("additionalContainers", &self.own.additional_containers);
        with_fields("initContainers", &self.own.init_containers).chain(added)
    }

    /// A sidecar with the server's name is merged into its container, image and all.
    fn replaced_image(&self) -> Option<(usize, &'a str)> {
        let merged =
            self.own.additional_containers.iter().enumerate().rfind(|(_, one)| one.name == self.component.key());
        merged
            .and_then(|(index, container)| Some((index, container.image.as_deref().filter(|image| !image.is_empty())?)))
    }

    pub fn is_image_replaced(&self) -> bool {
        self.replaced_image().is_some()
    }

    /// The tag that the server runs.
    pub fn tag(&self) -> &'a str {
        if let Some((_, image)) = self.replaced_image() {
            return version::tag_of(image);
        }
        match (self.base_image(), self.version_text()) {
            ("", _) => version::tag_of(&self.own.image),
            (base, "") => version::tag_of(base),
            (_, version) => version,
        }
    }

    pub fn version(&self) -> Option<Version> {
        version::parse(self.tag())
    }

    /// The field that decides the tag.
    pub fn version_field(&self) -> String {
        if let Some((index, _)) = self.replaced_image() {
            return self.field(&format!("additionalContainers[{index}].image"));
        }
        match (self.base_image(), &self.own.version) {
            ("", _) => self.field("image"),
            (_, Some(_)) => self.field("version"),
            (_, None) => "spec.version".into(),
        }
    }

    pub fn helper_image(&self) -> &'a str {
        let tailers = self.top().tidb.as_ref().and_then(|tidb| tidb.slow_log_tailer.as_ref()?.image.as_deref());
        self.top().helper.image.as_deref().or(tailers).unwrap_or(DEFAULT_HELPER_IMAGE)
    }

    pub fn helper_image_field(&self) -> &'static str {
        let is_the_tailers = self.top().helper.image.is_none() && self.helper_image() != DEFAULT_HELPER_IMAGE;
        if is_the_tailers { "spec.tidb.slowLogTailer.image" } else { "spec.helper.image" }
    }

    pub fn helper_pull_policy(&self) -> &'a str {
        let top = self.top();
        let tailers = top.tidb.as_ref().and_then(|tidb| tidb.slow_log_tailer.as_ref()?.image_pull_policy.as_deref());
        let policy = top.helper.image_pull_policy.as_deref().or(tailers).or(top.image_pull_policy.as_deref());
        policy.filter(|policy| !policy.is_empty()).unwrap_or("IfNotPresent")
    }

    pub fn image_pull_policy(&self) -> &'a str {
        self.own.image_pull_policy.as_deref().or(self.top().image_pull_policy.as_deref()).unwrap_or("IfNotPresent")
    }

    /// Never empty: Kubernetes reads an empty name as the default scheduler.
    pub fn scheduler(&self) -> &'a str {
        let name = self.own.scheduler_name.as_deref().unwrap_or(&self.top().scheduler_name);
        if name.is_empty() { DEFAULT_SCHEDULER } else { name }
    }

    pub fn affinity(&self) -> Option<&'a core::Affinity> {
        self.own.affinity.as_deref().or(self.top().affinity.as_deref())
    }

    pub fn pod_security_context(&self) -> Option<&'a core::PodSecurityContext> {
        self.own.pod_security_context.as_deref().or(self.top().pod_security_context.as_deref())
    }

    pub fn priority_class_name(&self) -> &'a str {
        self.own.priority_class_name.as_deref().unwrap_or(&self.top().priority_class_name)
    }

    pub fn host_network(&self) -> bool {
        self.own.host_network.unwrap_or(self.top().host_network)
    }

    pub fn dns_config(&self) -> Option<&'a core::PodDNSConfig> {
        self.own.dns_config.as_ref().or(self.top().dns_config.as_ref())
    }

    pub fn dns_policy(&self) -> &'a str {
        let fallback = if self.host_network() { "ClusterFirstWithHostNet" } else { "ClusterFirst" };
        first_set([&self.own.dns_policy, &self.top().dns_policy, fallback])
    }

    pub fn is_suspended(&self) -> bool {
        let action = self.own.suspend_action.as_ref().or(self.top().suspend_action.as_ref());
        action.is_some_and(|action| action.suspend_stateful_set)
    }

    /// Whether a changed config restarts the pods, rather than waiting for their next restart.
    pub fn rolls_config(&self) -> bool {
        self.own.config_update_strategy.as_deref().unwrap_or(&self.top().config_update_strategy) == "RollingUpdate"
    }

    pub fn tolerations(&self) -> &'a [core::Toleration] {
        or_inherited(&self.own.tolerations, &self.top().tolerations)
    }

    pub fn image_pull_secrets(&self) -> &'a [core::LocalObjectReference] {
        or_inherited(&self.own.image_pull_secrets, &self.top().image_pull_secrets)
    }

    pub fn topology_spread(&self) -> &'a [TopologySpread] {
        or_inherited(&self.own.topology_spread_constraints, &self.top().topology_spread_constraints)
    }

    pub fn service_account(&self) -> &'a str {
        first_set([&self.own.service_account, &self.top().service_account, ""])
    }

    pub fn update_strategy(&self) -> &'a str {
        first_set([&self.own.stateful_set_update_strategy, &self.top().stateful_set_update_strategy, "RollingUpdate"])
    }

    pub fn pod_management_policy(&self) -> &'a str {
        first_set([&self.own.pod_management_policy, &self.top().pod_management_policy, "Parallel"])
    }

    pub fn node_selector(&self) -> StringMap {
        merged(&self.own.node_selector, &self.top().node_selector)
    }

    pub fn pod_annotations(&self) -> StringMap {
        merged(&self.own.annotations, &self.top().annotations)
    }

    pub fn users_labels(&self) -> StringMap {
        merged(&self.own.labels, &self.top().labels)
    }

    /// The user's labels under the four that select the pods.
    pub fn pod_labels(&self) -> StringMap {
        merged(&self.cluster.selector_labels(self.component), &self.users_labels())
    }

    pub fn separate_slow_log(&self) -> bool {
        self.component == Component::Tidb && self.own.separate_slow_log.unwrap_or(true)
    }

    pub fn tails_logs(&self) -> bool {
        self.tailers().next().is_some()
    }

    /// Whether the pod asks for the privileged init container that sets its sysctls.
    pub fn sets_sysctls_as_root(&self) -> bool {
        let asked = self.own.annotations.get(keys::SYSCTL_INIT).or(self.top().annotations.get(keys::SYSCTL_INIT));
        self.component != Component::Discovery && asked.is_some_and(|on| on == "true")
    }

    /// Whether the pod has a container that runs the helper image.
    pub fn runs_helper(&self) -> bool {
        self.tails_logs() || self.sets_sysctls_as_root()
    }

    /// The claim templates, data volumes first.
    pub fn volumes(&self) -> Vec<Volume<'a>> {
        let (own, key) = (self.own, self.component.key());
        let class = own.storage_class_name.as_deref();
        if self.component == Component::Tiflash {
            let claims = own.storage_claims.iter().enumerate().map(|(index, claim)| Volume {
                template: format!("data{index}"),
                field: self.field(&format!("storageClaims[{index}]")),
                size_key: "resources.requests.storage",
                size: claim.resources.requests.get("storage").cloned(),
                class: claim.storage_class_name.as_deref(),
                mount_path: format!("/data{index}"),
            });
            return claims.collect();
        }
        let data = self.component.row().data_volume.map(|(template, mount_path)| Volume {
            template: template.to_owned(),
            field: self.block(),
            size_key: "requests.storage",
            size: own.requests.get("storage").cloned(),
            class,
            mount_path: mount_path.to_owned(),
        });
        let named = own.storage_volumes.iter().enumerate().map(|(index, volume)| Volume {
            template: format!("{key}-{}", volume.name),
            field: self.field(&format!("storageVolumes[{index}]")),
            size_key: "storageSize",
            size: volume.storage_size.parse().ok(),
            class: volume.storage_class_name.as_deref().filter(|name| !name.is_empty()).or(class),
            mount_path: volume.mount_path.clone(),
        });
        data.into_iter().chain(named).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_empty_value_wins_for_some_fields_and_inherits_for_others() {
        let cluster = TidbCluster::from_value(&json!({"spec": {
            "version": "v8.5.2", "schedulerName": "volcano", "tolerations": [{"key": "db"}], "nodeSelector": {"a": "1"},
            "pd": {"schedulerName": "", "tolerations": [], "nodeSelector": {"b": "2"}, "image": "ignored:v1.0.0"},
            "tikv": {"baseImage": "", "image": "example.com/tikv:v7.5.0"},
        }}));
        let (pd, tikv) = (cluster.component(Component::Pd).unwrap(), cluster.component(Component::Tikv).unwrap());
        assert_eq!((pd.scheduler(), tikv.scheduler()), (DEFAULT_SCHEDULER, "volcano"));
        assert_eq!((pd.tolerations().len(), pd.node_selector().len()), (1, 2));
        assert_eq!((pd.image().as_str(), tikv.tag()), ("pingcap/pd:v8.5.2", "v7.5.0"));
    }
}
