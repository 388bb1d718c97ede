//! Trims Kubernetes objects down to what the planner reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{Component, TidbCluster, WorkloadKind, keys};
use crate::json::cost;
use crate::kubernetes::{Kind, Object, part};
use crate::planner::observed::{
    AstsProbe, Claim, Handle, MemberIds, Objects, OwnedObject, Pod, PodRequest, Revision, StoredState, Wish, Workload,
};
use crate::planner::state::{STATE_VERSION, State};
use crate::render;
use crate::render::{AppliedObject, Digests, Files, ObjectKind, marks};
use crate::values::text::shorten;
use crate::values::{Digest, Ordinals, Quantity, parse_slots};

/// What one object tells us.
#[derive(Clone, Debug, PartialEq)]
pub enum Trimmed {
    Workload(Arc<Workload>),
    AstsProbe(Arc<AstsProbe>),
    Pod(Arc<Pod>),
    Claim(Arc<Claim>),
    OwnedObject(Arc<OwnedObject>),
    State(Arc<StoredState>),
    /// Says which object, and why.
    Unreadable(Arc<str>),
}

impl Trimmed {
    /// `None` for an object of a component that we do not run.
    pub fn of(kind: Kind, object: &Object) -> Option<Self> {
        let role = object.label(keys::COMPONENT_LABEL)?;
        let component = || Component::from_key(role).filter(|component| component.row().place_in_roll.is_some());
        let set = |component, kind| workload(object, component, kind).map(Arc::new).map(Self::Workload);
        let owned = |component, kind| owned(object, component, kind).map(Arc::new).map(Self::OwnedObject);
        let trimmed = match (kind, role) {
            (Kind::AdvancedSet, render::PROBE_ROLE) => probe(object).map(Arc::new).map(Self::AstsProbe),
            (Kind::ConfigMap, render::STATE_ROLE) => state(object).map(Arc::new).map(Self::State),
            (Kind::NativeSet, _) => set(component()?, WorkloadKind::Native),
            (Kind::AdvancedSet, _) => set(component()?, WorkloadKind::Advanced),
            (Kind::Pod, _) => pod(object, component()?).map(Arc::new).map(Self::Pod),
            (Kind::Claim, _) => claim(object, component()?, true).map(Arc::new).map(Self::Claim),
            (Kind::Service, _) => owned(component()?, ObjectKind::Service),
            (Kind::Budget, _) => owned(component()?, ObjectKind::Budget),
            (Kind::ConfigMap, _) => owned(component()?, ObjectKind::ConfigMap),
            _ => return None,
        };
        Some(trimmed.unwrap_or_else(|why| Self::unreadable(kind, object, &why)))
    }

    pub fn unreadable(kind: Kind, object: &Object, why: &str) -> Self {
        Self::Unreadable(format!("{}/{} {why}", kind.plural(), object.name()).into())
    }

    /// Two clusters can share an instance label, so the names decide whose an object is.
    pub fn add_to(self, objects: &mut Objects, cluster: &TidbCluster) {
        match self {
            Self::Workload(set) if set.handle.name == set.component.set_name(cluster.name()) => {
                objects.workloads.push(set)
            }
            Self::AstsProbe(probe) if probe.handle.name == render::probe_name(cluster) => objects.probe = Some(probe),
            Self::State(state) if state.handle.name == render::state_name(cluster) => objects.state = Some(state),
            Self::Pod(pod) if pod.component.ordinal_of(cluster.name(), &pod.handle.name).is_some() => {
                objects.pods.push(pod)
            }
            Self::Claim(claim) => objects.claims.push(claim),
            Self::OwnedObject(owned) => objects.owned.push(owned),
            Self::Unreadable(which) => objects.unreadable.push(which),
            _ => {}
        }
    }
}

pub fn handle(object: &Object) -> Handle {
    let (uid, version) = (object.metadata.uid.clone(), object.metadata.resource_version.clone());
    Handle { name: object.name().to_owned(), uid: uid.unwrap_or_default(), version: version.unwrap_or_default() }
}

fn created(object: &Object) -> Timestamp {
    object.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default()
}

fn ids(object: &Object) -> MemberIds {
    let number = |key| object.label(key)?.parse().ok();
    MemberIds {
        cluster_id: number(keys::CLUSTER_ID_LABEL),
        member_id: number(marks::MEMBER_ID_LABEL).or(number(marks::STORE_ID_LABEL)),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: Option<String>,
    containers: Vec<Named>,
    volumes: Vec<PodVolume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Named {
    name: String,
    image: String,
    claim_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodVolume {
    name: String,
    config_map: Option<Named>,
    persistent_volume_claim: Option<Named>,
}

impl PodSpec {
    fn revision(&self, object: &Object) -> Revision {
        let config = self.volumes.iter().find(|volume| volume.name == "config");
        Revision {
            template: object.annotation(marks::TEMPLATE).and_then(Digest::parse),
            config_map: config.and_then(|volume| Some(volume.config_map.as_ref()?.name.clone())).unwrap_or_default(),
        }
    }

    fn image(&self, component: Component) -> String {
        let server = self.containers.iter().find(|container| container.name == component.key());
        server.map(|server| server.image.clone()).unwrap_or_default()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadStatus {
    observed_generation: i64,
    update_revision: Option<String>,
}

fn workload(object: &Object, component: Component, kind: WorkloadKind) -> Result<Workload, String> {
    let (spec, status): (Value, WorkloadStatus) = (part(&object.spec)?, part(&object.status)?);
    // The Advanced StatefulSet's CRD checks little.
    let pod = Option::<PodSpec>::deserialize(&spec["template"]["spec"]).map_err(|_| "has a malformed pod template")?;
    let pod = pod.unwrap_or_default();
    let replicas = spec["replicas"].as_u64().map_or(1, |count| count.try_into().unwrap_or(u32::MAX));
    let slots = object.annotation(marks::SLOTS).filter(|_| kind == WorkloadKind::Advanced);
    let generation = object.metadata.generation.unwrap_or_default();
    let claims = spec["volumeClaimTemplates"].as_array().into_iter().flatten();
    Ok(Workload {
        handle: handle(object),
        component,
        kind,
        owner: object.controller().map(str::to_owned),
        deleting: object.is_deleting(),
        ordinals: Ordinals::desired(replicas, &slots.and_then(|text| parse_slots(text).ok()).unwrap_or_default()),
        revision: pod.revision(object),
        image: pod.image(component),
        layout: object.annotation(marks::LAYOUT).and_then(Digest::parse),
        claim_templates: claims.filter_map(|claim| Some(claim["metadata"]["name"].as_str()?.to_owned())).collect(),
        generation,
        observed_generation: status.observed_generation,
        template_hash: status.update_revision.filter(|hash| !hash.is_empty()),
        tampered: object.annotation(marks::GENERATION).and_then(|text| text.parse().ok()) < Some(generation),
    })
}

fn probe(object: &Object) -> Result<AstsProbe, String> {
    let answered = part::<WorkloadStatus>(&object.status)?.observed_generation > 0;
    Ok(AstsProbe { handle: handle(object), answered })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    conditions: Vec<ConditionOrState>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

/// A pod's condition, or a container's state.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ConditionOrState {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    last_transition_time: Option<Timestamp>,
    started_at: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    ready: bool,
    restart_count: u32,
    state: BTreeMap<String, ConditionOrState>,
}

impl PodStatus {
    fn condition(&self, kind: &str, status: &str) -> Option<&ConditionOrState> {
        self.conditions.iter().find(|condition| condition.r#type == kind && condition.status == status)
    }

    /// One wording for each cause, though the kubelet alternates between several, so that status does not churn.
    fn trouble(&self) -> Option<String> {
        if let Some(unscheduled) = self.condition("PodScheduled", "False") {
            return Some(format!("unschedulable: {}", shorten(&unscheduled.message, 160)));
        }
        self.init_container_statuses.iter().chain(&self.container_statuses).find_map(|container| {
            let waiting = container.state.get("waiting").map_or("", |waiting| &waiting.reason);
            let what = match waiting {
                "ErrImagePull" | "ImagePullBackOff" => "its image cannot be pulled",
                "CrashLoopBackOff" => "it keeps crashing",
                "" if !container.ready && container.restart_count > 1 => "it keeps crashing",
                "" | "ContainerCreating" | "PodInitializing" => return None,
                other => other,
            };
            Some(format!("container {}: {what}", container.name))
        })
    }
}

fn pod(object: &Object, component: Component) -> Result<Pod, String> {
    let (spec, status): (PodSpec, PodStatus) = (part(&object.spec)?, part(&object.status)?);
    let claims = spec.volumes.iter().filter_map(|volume| {
        let claim = &volume.persistent_volume_claim.as_ref()?.claim_name;
        (claim.strip_prefix(&volume.name)?.strip_prefix('-')? == object.name()).then(|| claim.clone())
    });
    let ready = status.condition("Ready", "True");
    let server = status.container_statuses.iter().find(|container| container.name == component.key());
    let server_state = server.and_then(|server| server.state.get("running"));
    let out_of_touch = ready.is_none() && server.is_some() && status.container_statuses.iter().all(|one| one.ready);
    // A sidecar that crashes or cannot be pulled makes the pod unready, or Pending, around a server that serves.
    let serves = component != Component::Tidb && !out_of_touch && server.is_some_and(|server| server.ready);
    let ready_since = match ready {
        Some(ready) => Some(ready.last_transition_time.unwrap_or_default()),
        None => serves.then(|| server_state.and_then(|state| state.started_at).unwrap_or_default()),
    };
    Ok(Pod {
        handle: handle(object),
        component,
        owned: object.controller().is_some(),
        deleting: object.is_deleting(),
        running: server_state.is_some(),
        debugged: object.annotation("runmode") == Some("debug"),
        ready_since,
        all_ready: ready.is_some(),
        out_of_touch,
        trouble: status.trouble().filter(|_| ready.is_none()),
        revision: spec.revision(object),
        template_hash: object.label("controller-revision-hash").map(str::to_owned),
        request: request(object, component),
        image: spec.image(component),
        claims: claims.collect(),
        grant: object.annotation(marks::PD_START).and_then(|grant| grant.parse().ok()),
        ids: ids(object),
        node: spec.node_name.filter(|name| !name.is_empty()),
    })
}

fn request(pod: &Object, component: Component) -> Option<PodRequest> {
    if pod.annotation(keys::REPLACE_VOLUME) == Some("true") {
        let why = "is not supported: volumes are grown in place, never replaced";
        return Some(PodRequest { key: keys::REPLACE_VOLUME, wish: Err(why), until: None });
    }
    let key = component.row().request_key?;
    let value = pod.annotation(key)?;
    let until = component.row().expiry_key.and_then(|key| pod.annotation(key)).map(str::parse).transpose();
    let wish = match value {
        _ if until.is_err() => Err("has an expiration time that is not in RFC 3339"),
        "none" => Ok(Wish::ShedLeaders),
        "delete-pod" => Ok(Wish::Restart),
        _ => Err("is neither none nor delete-pod"),
    };
    Some(PodRequest { key, wish, until: until.ok().flatten() })
}

pub fn claim(object: &Object, component: Component, labelled: bool) -> Result<Claim, String> {
    let (spec, status): (Value, Value) = (part(&object.spec)?, part(&object.status)?);
    let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    // A claim that is restored from a backup brings its annotations to a new volume.
    let policy = object.annotation(marks::RECLAIM_POLICY).and_then(|mark| mark.split_once('/'));
    let policy = policy.filter(|(_, volume)| spec["volumeName"] == *volume);
    let proven = object.annotation(marks::PROOF).is_some();
    Ok(Claim {
        handle: handle(object),
        component,
        created: created(object),
        deleting: object.is_deleting(),
        labelled,
        ids: ids(object),
        grant: object.annotation(marks::PD_START).and_then(|grant| grant.parse().ok()),
        retired: proven || object.annotation(keys::RETIRED_CLAIM).is_some(),
        proven,
        volume: text(&spec["volumeName"]).filter(|_| status["phase"] == "Bound"),
        reclaim_policy: policy.map(|(policy, _)| policy.to_owned()),
        class: text(&spec["storageClassName"]),
        requested: Quantity::deserialize(&spec["resources"]["requests"]["storage"]).ok(),
        capacity: Quantity::deserialize(&status["capacity"]["storage"]).ok(),
    })
}

fn owned(object: &Object, component: Component, kind: ObjectKind) -> Result<OwnedObject, String> {
    let content = if kind == ObjectKind::ConfigMap {
        let files: Files = part(&object.data)?;
        Digests { whole: files.digest(), core: files.script_digest() }
    } else {
        let whole = object.annotation(marks::APPLIED).and_then(Digest::parse).filter(|_| object.controller().is_some());
        Digests { whole: whole.unwrap_or_default(), core: AppliedObject::core_digest(&part(&object.spec)?) }
    };
    let Handle { name, uid, .. } = handle(object);
    Ok(OwnedObject { kind, component, name, uid, owner: object.controller().map(str::to_owned), content })
}

fn state(object: &Object) -> Result<StoredState, String> {
    let files: Files = part(&object.data)?;
    let text = files.0.get(marks::STATE_KEY).map_or("{}", String::as_str);
    let read = cost::STATUS.check(text).and_then(|()| serde_json::from_str(text).map_err(|error| error.to_string()));
    let state: State =
        read.map_err(|why| format!("has a {} that cannot be read: {}", marks::STATE_KEY, shorten(&why, 160)))?;
    if state.version.0 > STATE_VERSION {
        return Err(format!("has a {} of version {}, from a later tidb-guard", marks::STATE_KEY, state.version.0));
    }
    Ok(StoredState { handle: handle(object), owner: object.controller().map(str::to_owned), state })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(value: Value) -> Object {
        serde_json::from_str(&value.to_string()).unwrap()
    }

    /// Whether an unready TiKV pod's server runs and serves, and whether its node is out of touch.
    fn unready(phase: &str, server_is_ready: bool, sidecar_is_ready: bool) -> (bool, bool, bool) {
        let running = json!({"running": {"startedAt": "2026-01-01T00:00:00Z"}});
        let containers = json!([
            {"name": "agent", "ready": sidecar_is_ready},
            {"name": "tikv", "ready": server_is_ready, "state": running},
        ]);
        let pod = pod(&object(json!({"status": {"phase": phase, "containerStatuses": containers}})), Component::Tikv)
            .unwrap();
        assert!(!pod.all_ready);
        (pod.running, pod.is_ready(), pod.out_of_touch)
    }

    #[test]
    fn a_server_is_judged_by_its_own_container() {
        assert_eq!(unready("Running", true, false), (true, true, false), "a sidecar crashes");
        assert_eq!(unready("Pending", true, false), (true, true, false), "a sidecar cannot be pulled");
        assert_eq!(unready("Running", false, true), (true, false, false), "the server does not listen");
        assert_eq!(unready("Running", true, true), (true, false, true), "the node is lost");
    }

    #[test]
    fn the_reclaim_mark_holds_only_for_the_volume_that_it_names() {
        let policy = |volume: &str| {
            let metadata = json!({"annotations": {marks::RECLAIM_POLICY: "Retain/old"}});
            claim(&object(json!({"metadata": metadata, "spec": {"volumeName": volume}})), Component::Pd, true)
                .unwrap()
                .reclaim_policy
        };
        assert_eq!((policy("old").as_deref(), policy("new")), (Some("Retain"), None));
    }
}
