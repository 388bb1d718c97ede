//! A TidbCluster, decoded as far as it can be.

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::decode::{self, Fault};
use super::ordinals::{Slots, parse_slots};
use super::spec::{ClusterRef, ComponentSpec, Spec};
use super::status::Status;
use super::{Component, Reconciler, Resolved, StringMap, WorkloadKind, keys};

pub const GROUP: &str = "pingcap.com";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "pingcap.com/v1alpha1";
pub const KIND: &str = "TidbCluster";
pub const PLURAL: &str = "tidbclusters";

/// The metadata that we read. `managedFields`, the bulk of an object, is skipped.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub generate_name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub deletion_timestamp: Option<String>,
    pub labels: StringMap,
    pub annotations: StringMap,
}

impl Metadata {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }
}

/// Deserializing fails only on bad metadata, which an API server never sends; [`TidbCluster::from_value`] never fails.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Sections")]
pub struct TidbCluster {
    pub metadata: Metadata,
    /// The spec without the values in `faults`.
    pub spec: Spec,
    pub faults: Vec<Fault>,
    spec_json: Option<Box<str>>,
    status_json: Option<Box<str>>,
    /// Decoded on first use, since most edits are judged without it.
    status: OnceLock<Option<Box<Status>>>,
}

/// A TidbCluster whose spec has yet to be decoded.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Sections {
    metadata: Metadata,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

impl From<Sections> for TidbCluster {
    fn from(sections: Sections) -> Self {
        sections.read(None, None, |json| serde_json::from_str(json).ok())
    }
}

impl Sections {
    /// Takes the spec and status that were cut out before the rest was parsed. A spec that `decode` gives up on is read
    /// around its faults.
    pub fn read(
        self,
        spec: Option<&str>,
        status: Option<&str>,
        decode: impl FnOnce(&str) -> Option<Spec>,
    ) -> TidbCluster {
        let [spec, status] =
            [(spec, self.spec), (status, self.status)].map(|(cut, own)| cut.map(Box::from).or(own.map(Box::from)));
        let mut cluster = TidbCluster { metadata: self.metadata, status_json: status, ..TidbCluster::default() };
        let Some(json) = spec else {
            cluster.faults.push(Fault::whole("spec", "is missing"));
            return cluster;
        };
        if let Err(why) = decode::check_size(&json) {
            cluster.faults.push(Fault::whole("spec", why));
        } else if let Some(spec) = decode(&json) {
            (cluster.spec, cluster.spec_json) = (spec, Some(json));
        } else {
            match serde_json::from_str(&json) {
                Ok(document) => cluster.faults = cluster.set_spec(document),
                Err(error) => cluster.faults.push(Fault::whole("spec", format!("cannot be read: {error}"))),
            }
        }
        cluster
    }
}

impl TidbCluster {
    pub fn from_value(object: &Value) -> Self {
        let section = |key: &str| object.get(key).filter(|value| !value.is_null());
        let raw = |key: &str| section(key).and_then(|value| serde_json::value::to_raw_value(value).ok());
        let (metadata, faults) = section("metadata")
            .map(|metadata| decode::leniently("metadata", &mut metadata.clone()))
            .unwrap_or_default();
        let mut cluster = Self::from(Sections { metadata, spec: raw("spec"), status: raw("status") });
        cluster.faults.extend(faults);
        cluster
    }

    fn set_spec(&mut self, mut document: Value) -> Vec<Fault> {
        let (spec, faults) = decode::leniently("spec", &mut document);
        self.spec = spec;
        self.spec_json = Some(document.to_string().into());
        faults
    }

    /// Where this spec could not be read, takes `other`'s value, so that a fault is not also judged as a change.
    pub fn fill_faults_from(&mut self, other: &Self) {
        if self.faults.is_empty() {
            return;
        }
        let (mut document, donor) = (self.spec_value(), other.spec_value());
        for fault in self.faults.iter().filter(|fault| fault.field.starts_with("spec")) {
            if let Some(value) = donor.pointer(&fault.pointer) {
                decode::insert_at(&mut document, &fault.pointer, value.clone());
            }
        }
        self.set_spec(document);
    }

    /// The spec as JSON, without the values in `faults`.
    pub fn spec_json(&self) -> &str {
        self.spec_json.as_deref().unwrap_or("{}")
    }

    pub fn spec_value(&self) -> Value {
        serde_json::from_str(self.spec_json()).unwrap_or_default()
    }

    pub fn status(&self) -> Option<&Status> {
        let read = || Status::read(self.status_json().filter(|json| decode::check_size(json).is_ok())?);
        self.status.get_or_init(|| read().map(Box::new)).as_deref()
    }

    pub fn status_json(&self) -> Option<&str> {
        self.status_json.as_deref()
    }

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn namespace(&self) -> &str {
        &self.metadata.namespace
    }

    /// `namespace/name`
    pub fn id(&self) -> String {
        format!("{}/{}", self.namespace(), self.name())
    }

    /// The value of `app.kubernetes.io/instance` in every selector.
    pub fn instance(&self) -> &str {
        self.metadata.labels.get(keys::INSTANCE_LABEL).unwrap_or(&self.metadata.name)
    }

    /// The labels that select a component's pods.
    pub fn selector_labels(&self, component: Component) -> StringMap {
        [
            (keys::NAME_LABEL, "tidb-cluster"),
            (keys::MANAGED_BY_LABEL, "tidb-operator"),
            (keys::INSTANCE_LABEL, self.instance()),
            (keys::COMPONENT_LABEL, component.key()),
        ]
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
    }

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
        Component::ALL.into_iter().filter_map(|component| self.component(component))
    }

    /// Zero for a component with no block.
    pub fn replicas(&self, component: Component) -> u32 {
        self.component(component).map_or(0, |resolved| resolved.replicas())
    }

    pub fn slots_text(&self, component: Component) -> Option<&str> {
        self.metadata.annotation(component.slots_key()?)
    }

    /// The component's delete slots. A malformed annotation counts as none.
    pub fn slots(&self, component: Component) -> Slots {
        self.slots_text(component).and_then(|text| parse_slots(text).ok()).unwrap_or_default()
    }

    /// The delete-slots annotations that are present, whatever their value.
    pub fn slots_keys(&self) -> Vec<&'static str> {
        let keys = Component::ALL.into_iter().filter_map(Component::slots_key);
        keys.filter(|key| self.metadata.annotations.contains_key(*key)).collect()
    }

    /// The cluster whose PD this one joins.
    pub fn joins(&self) -> Option<&ClusterRef> {
        self.spec.cluster.as_ref().filter(|target| !target.name.is_empty())
    }

    /// The namespace of the cluster that this one joins.
    pub fn joined_namespace(&self) -> Option<&str> {
        self.joins().map(|target| if target.namespace.is_empty() { self.namespace() } else { &target.namespace })
    }

    /// Whether our controller is to apply persisted PD settings through PD's API.
    pub fn syncs_pd_config(&self, reconciler: Reconciler) -> bool {
        reconciler == Reconciler::TidbGuard && self.metadata.annotation(keys::PD_CONFIG) == Some("sync")
    }

    /// The kind of StatefulSet that the cluster is meant to be on. `None`: the one that it has.
    pub fn meant_kind(&self, reconciler: Reconciler, fleet_is_advanced: bool) -> Option<WorkloadKind> {
        let chosen = self.metadata.annotation(keys::WORKLOAD).and_then(WorkloadKind::from_key);
        chosen.filter(|_| reconciler == Reconciler::TidbGuard).or(fleet_is_advanced.then_some(WorkloadKind::Advanced))
    }

    /// The ordinal behind an advertised host, address or URL, if it is one of this cluster's own pods.
    pub fn ordinal_at(&self, component: Component, address: &str) -> Option<u32> {
        let host = super::pd::PodHost::parse(address, component)?;
        let in_domain = host.domain.is_empty() || host.domain == self.spec.cluster_domain;
        (host.cluster == self.name() && host.namespace == self.namespace() && in_domain).then_some(host.ordinal)
    }
}
