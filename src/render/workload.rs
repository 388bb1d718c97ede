//! StatefulSets of both kinds.
//!
//! Their update strategy is `OnDelete`: the controller chooses which pod restarts and when. A pod is up to date when
//! it carries its StatefulSet's template digest and mounts the same ConfigMap, so nothing depends on
//! ControllerRevisions, whose hashes differ between the two kinds.

use serde_json::{Value, json};

use super::pod::canonical;
use super::{RenderError, SCRIPT_KEY, marks, metadata, own_labels};
use crate::cluster::{Resolved, TidbCluster, WorkloadKind};
use crate::json::decode::drop_nulls;
use crate::values::{Digest, Ordinals};

/// A pod template that does not yet name its ConfigMap.
pub struct Template {
    pub digest: Digest,
    json: Value,
}

impl Template {
    pub(super) fn new(mut json: Value) -> Self {
        let digest = Digest::of_json(&json);
        json["metadata"]["annotations"][marks::TEMPLATE] = digest.to_string().into();
        Self { digest, json }
    }

    pub fn mounting(mut self, config_map: &str) -> Value {
        for volume in self.json["spec"]["volumes"].as_array_mut().into_iter().flatten() {
            if volume["name"] == "config" || volume["name"] == SCRIPT_KEY {
                volume["configMap"]["name"] = config_map.into();
            }
        }
        self.json
    }
}

fn claim_templates(spec: Resolved<'_>) -> Result<Value, RenderError> {
    let claims = spec.volumes().into_iter().map(|volume| {
        let Some(size) = volume.size.as_ref().filter(|size| size.units() > 0) else {
            return Err(RenderError { field: volume.size_field(), why: "must be a size above zero".into() });
        };
        Ok(json!({
            "metadata": {"name": volume.template},
            "spec": {
                "accessModes": ["ReadWriteOnce"], "storageClassName": volume.class,
                "resources": {"requests": {"storage": canonical(size)}},
            },
        }))
    });
    let mut claims = claims.collect::<Result<Vec<_>, _>>()?;
    claims.sort_by_key(|claim| claim["metadata"]["name"].to_string());
    let mut claims = claims.into();
    drop_nulls(&mut claims);
    Ok(claims)
}

/// The digest of the claim templates, which can change only by making the StatefulSet again.
pub fn layout(spec: Resolved<'_>) -> Result<Digest, RenderError> {
    Ok(Digest::of_json(&claim_templates(spec)?))
}

/// The value of an Advanced StatefulSet's `delete-slots` annotation.
pub fn slots_text(ordinals: &Ordinals) -> String {
    json!(ordinals.holes().iter().collect::<Vec<_>>()).to_string()
}

pub fn stateful_set(
    spec: Resolved<'_>,
    kind: WorkloadKind,
    ordinals: &Ordinals,
    config_map: &str,
) -> Result<Value, RenderError> {
    let (name, labels) = (spec.cluster.name(), spec.cluster.selector_labels(spec.component));
    let (template, _) = super::server(spec)?;
    let mut metadata = metadata(spec.cluster, &spec.component.set_name(name), labels.clone());
    metadata["annotations"] = json!({
        marks::TEMPLATE: template.digest.to_string(), marks::LAYOUT: layout(spec)?.to_string(), marks::GENERATION: "1",
    });
    if kind == WorkloadKind::Advanced {
        metadata["annotations"][marks::SLOTS] = slots_text(ordinals).into();
    }
    Ok(json!({
        "apiVersion": format!("{}/v1", kind.group()), "kind": "StatefulSet", "metadata": metadata,
        "spec": {
            "replicas": ordinals.len(), "selector": {"matchLabels": labels},
            "serviceName": spec.component.peer_service(name), "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"}, "template": template.mounting(config_map),
            "volumeClaimTemplates": claim_templates(spec)?,
        },
    }))
}

pub fn probe_name(cluster: &TidbCluster) -> String {
    format!("{}-asts-probe", cluster.name())
}

/// An Advanced StatefulSet of no pods. Only a live controller gives it a status.
pub fn probe(cluster: &TidbCluster) -> Value {
    let (name, labels) = (probe_name(cluster), own_labels(cluster, super::PROBE_ROLE));
    json!({
        "apiVersion": "apps.pingcap.com/v1", "kind": "StatefulSet", "metadata": metadata(cluster, &name, labels.clone()),
        "spec": {
            "replicas": 0, "selector": {"matchLabels": labels}, "serviceName": name,
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "none", "image": "none"}]}},
        },
    })
}
