//! An Advanced StatefulSet, and the objects that it makes.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::apps::v1::{ControllerRevision, StatefulSetSpec};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, PodTemplateSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::core::{Selector, SelectorExt};
use kube::{Resource, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) const REVISION_LABEL: &str = "controller-revision-hash";

pub(super) fn resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("apps.pingcap.com", "v1", "StatefulSet"))
}

pub(super) fn controller_of(object: &impl Resource) -> Option<&OwnerReference> {
    object.owner_references().iter().find(|owner| owner.controller == Some(true))
}

pub(super) struct Set {
    pub name: String,
    pub namespace: String,
    pub metadata: ObjectMeta,
    pub spec: StatefulSetSpec,
    pub status: Value,
    pub owner: OwnerReference,
    selector: Selector,
}

impl Set {
    pub fn read(object: &DynamicObject) -> Result<Self> {
        let spec = StatefulSetSpec::deserialize(&object.data["spec"])?;
        let owner = object.controller_owner_ref(&resource()).unwrap_or_default();
        Ok(Self {
            name: object.name_any(),
            namespace: object.namespace().unwrap_or_default(),
            metadata: object.metadata.clone(),
            selector: spec.selector.clone().try_into()?,
            spec,
            status: object.data["status"].clone(),
            owner: OwnerReference { block_owner_deletion: Some(true), ..owner },
        })
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn selects(&self, object: &impl Resource) -> bool {
        self.selector.matches(object.labels())
    }

    /// Whether an object is in its namespace, and is its own or nobody's.
    pub fn may_claim(&self, object: &impl Resource) -> bool {
        object.meta().namespace.as_ref() == Some(&self.namespace)
            && controller_of(object).is_none_or(|owner| owner.uid == self.owner.uid)
    }

    pub fn ordinal_of(&self, pod: &Pod) -> Option<i32> {
        let (set, ordinal) = pod.metadata.name.as_ref()?.rsplit_once('-')?;
        ordinal.parse().ok().filter(|_| set == self.name)
    }

    /// The ordinals that should have a pod, ascending. As in the real controller, a malformed annotation means no
    /// slots, and a negative slot yields a pod too many.
    pub fn ordinals(&self) -> Vec<i32> {
        let slots = self.annotation("delete-slots").and_then(|text| serde_json::from_str(text).ok());
        let slots: BTreeSet<i32> = slots.unwrap_or_default();
        let replicas = self.spec.replicas.unwrap_or(1);
        let bound = slots.iter().fold(replicas, |bound, &slot| bound.saturating_add((slot < bound).into()));
        (0..bound).filter(|ordinal| !slots.contains(ordinal)).collect()
    }

    pub fn claims(&self, ordinal: i32) -> impl Iterator<Item = (String, PersistentVolumeClaim)> {
        self.spec.volume_claim_templates.iter().flatten().map(move |template| {
            let mut claim = template.clone();
            claim.metadata.name = Some(format!("{}-{}-{ordinal}", template.name_any(), self.name));
            claim.labels_mut().extend(self.spec.selector.match_labels.clone().unwrap_or_default());
            (template.name_any(), claim)
        })
    }

    pub fn pod(&self, ordinal: i32, revision: &ControllerRevision) -> Result<Pod> {
        let data = revision.data.as_ref().map_or(&Value::Null, |data| &data.0);
        let template = PodTemplateSpec::deserialize(&data["spec"]["template"])?;
        let name = format!("{}-{ordinal}", self.name);
        let mut pod = Pod { metadata: template.metadata.unwrap_or_default(), spec: template.spec, status: None };
        pod.metadata.name = Some(name.clone());
        pod.metadata.owner_references = Some(vec![self.owner.clone()]);
        pod.labels_mut().insert("statefulset.kubernetes.io/pod-name".into(), name.clone());
        pod.labels_mut().insert(REVISION_LABEL.into(), revision.name_any());
        let spec = pod.spec.get_or_insert_default();
        (spec.hostname, spec.subdomain) = (Some(name), self.spec.service_name.clone());
        let volumes = spec.volumes.get_or_insert_default();
        for (volume, claim) in self.claims(ordinal) {
            volumes.retain(|other| other.name != volume);
            let source = json!({"name": volume, "persistentVolumeClaim": {"claimName": claim.name_any()}});
            volumes.push(serde_json::from_value(source)?);
        }
        Ok(pod)
    }
}
