//! The Kubernetes API as the controller uses it: one untyped object for every kind.
//!
//! `spec` and `status` stay undecoded text here, so no object, however malformed, can fail a list or a watch.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use kube::api::{Api, ApiResource, DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::core::{DynamicResourceScope, Request, Resource};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::Semaphore;

const FIELD_MANAGER: &str = "tidb-guard";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// Each request in flight takes a connection, so work on the whole fleet would otherwise open one for each cluster.
static TURNS: Semaphore = Semaphore::const_new(64);

/// Every kind that the controller reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Cluster,
    NativeSet,
    AdvancedSet,
    Pod,
    Claim,
    Volume,
    Service,
    ConfigMap,
    Secret,
    Budget,
    Node,
    StorageClass,
    Event,
    Lease,
}

impl Kind {
    /// Group, version, kind and plural.
    fn names(self) -> [&'static str; 4] {
        match self {
            Self::Cluster => ["pingcap.com", "v1alpha1", "TidbCluster", "tidbclusters"],
            Self::NativeSet => ["apps", "v1", "StatefulSet", "statefulsets"],
            Self::AdvancedSet => ["apps.pingcap.com", "v1", "StatefulSet", "statefulsets"],
            Self::Pod => ["", "v1", "Pod", "pods"],
            Self::Claim => ["", "v1", "PersistentVolumeClaim", "persistentvolumeclaims"],
            Self::Volume => ["", "v1", "PersistentVolume", "persistentvolumes"],
            Self::Service => ["", "v1", "Service", "services"],
            Self::ConfigMap => ["", "v1", "ConfigMap", "configmaps"],
            Self::Secret => ["", "v1", "Secret", "secrets"],
            Self::Budget => ["policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets"],
            Self::Node => ["", "v1", "Node", "nodes"],
            Self::StorageClass => ["storage.k8s.io", "v1", "StorageClass", "storageclasses"],
            Self::Event => ["", "v1", "Event", "events"],
            Self::Lease => ["coordination.k8s.io", "v1", "Lease", "leases"],
        }
    }

    /// As kubectl would take it.
    pub fn plural(self) -> &'static str {
        if self == Self::AdvancedSet { "statefulsets.apps.pingcap.com" } else { self.names()[3] }
    }

    fn resource(self) -> ApiResource {
        let [group, version, kind, plural] = self.names();
        ApiResource::from_gvk_with_plural(&kube::core::GroupVersionKind::gvk(group, version, kind), plural)
    }
}

/// Any object, less its `managedFields`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    #[serde(deserialize_with = "trimmed_metadata")]
    pub metadata: ObjectMeta,
    pub spec: Option<Box<RawValue>>,
    pub status: Option<Box<RawValue>>,
    /// Of a ConfigMap.
    pub data: Option<Box<RawValue>>,
    /// Of a StorageClass.
    pub allow_volume_expansion: Option<Box<RawValue>>,
}

/// Decodes one part of an object; what is absent or malformed reads as the default.
pub fn part<T: DeserializeOwned + Default>(raw: &Option<Box<RawValue>>) -> T {
    raw.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

fn trimmed_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Trimmed {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
        owner_references: Option<Vec<OwnerReference>>,
    }
    let mut meta = Trimmed::deserialize(deserializer)?;
    if let Some(annotations) = &mut meta.annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    Ok(ObjectMeta {
        name: meta.name,
        namespace: meta.namespace,
        uid: meta.uid,
        resource_version: meta.resource_version,
        generation: meta.generation,
        creation_timestamp: meta.creation_timestamp,
        deletion_timestamp: meta.deletion_timestamp,
        labels: meta.labels,
        annotations: meta.annotations,
        owner_references: meta.owner_references,
        ..ObjectMeta::default()
    })
}

impl Object {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.as_ref()?.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// The uid of the object that controls this one.
    pub fn controller(&self) -> Option<&str> {
        let mut owners = self.metadata.owner_references.iter().flatten();
        owners.find(|owner| owner.controller == Some(true)).map(|owner| owner.uid.as_str())
    }
}

impl Resource for Object {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("{0}")]
    Unanswered(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            Self::Unanswered(_) => None,
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused { code: status.code, message: status.message },
            other => Self::Unanswered(other.to_string()),
        }
    }
}

/// The objects of one kind in one namespace, or across the cluster.
pub struct Collection {
    client: kube::Client,
    kind: Kind,
    resource: ApiResource,
    namespace: Option<String>,
}

impl Collection {
    pub fn new(client: &kube::Client, kind: Kind, namespace: Option<&str>) -> Self {
        Self { client: client.clone(), kind, resource: kind.resource(), namespace: namespace.map(str::to_owned) }
    }

    pub fn api(&self) -> Api<Object> {
        match &self.namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &self.resource),
            None => Api::all_with(self.client.clone(), &self.resource),
        }
    }

    pub async fn get(&self, name: &str) -> Result<Option<Object>, ApiError> {
        match self.send(self.requests().get(name, &Default::default())).await {
            Err(ApiError::Refused { code: 404, .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    /// A consistent read: it shows every write that has been acknowledged.
    pub async fn list(&self, selector: &str) -> Result<Vec<Object>, ApiError> {
        Ok(self.bounded(self.api().list(&ListParams::default().labels(selector))).await?.items)
    }

    pub async fn create(&self, object: &Value, dry_run: bool) -> Result<Object, ApiError> {
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        self.send(self.requests().create(&params, object.to_string().into_bytes())).await
    }

    /// Fails with 409 unless the object's `resourceVersion` is still current.
    pub async fn replace(&self, name: &str, object: &Value) -> Result<Object, ApiError> {
        let params = PostParams { dry_run: false, field_manager: Some(FIELD_MANAGER.into()) };
        self.send(self.requests().replace(name, &params, object.to_string().into_bytes())).await
    }

    /// Server-side apply.
    pub async fn apply(&self, name: &str, object: &Value) -> Result<Object, ApiError> {
        let params = PatchParams::apply(FIELD_MANAGER).force();
        self.send(self.requests().patch(name, &params, &Patch::Apply(object))).await
    }

    pub async fn merge_patch(&self, name: &str, patch: &Value) -> Result<Object, ApiError> {
        self.patch(name, Patch::Merge(patch)).await
    }

    pub async fn json_patch(&self, name: &str, operations: Value) -> Result<Object, ApiError> {
        let patch = serde_json::from_value(operations).map_err(|error| ApiError::Unanswered(error.to_string()))?;
        self.patch(name, Patch::Json(patch)).await
    }

    pub async fn delete(&self, name: &str, params: &DeleteParams) -> Result<(), ApiError> {
        let request = self.requests().delete(name, params).map_err(kube::Error::BuildRequest)?;
        self.bounded(self.client.request_text(request)).await.map(drop)
    }

    async fn patch(&self, name: &str, patch: Patch<&Value>) -> Result<Object, ApiError> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        self.send(self.requests().patch(name, &params, &patch)).await
    }

    fn requests(&self) -> Request {
        Request::new(Object::url_path(&self.resource, self.namespace.as_deref()))
    }

    async fn send(
        &self,
        request: Result<hyper::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Object, ApiError> {
        self.bounded(self.client.request(request.map_err(kube::Error::BuildRequest)?)).await
    }

    async fn bounded<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        let in_turn = async {
            // A backlog must not cost us the Lease.
            let _turn = if self.kind == Kind::Lease { None } else { Some(TURNS.acquire().await) };
            request.await
        };
        match tokio::time::timeout(REQUEST_TIMEOUT, in_turn).await {
            Ok(reply) => Ok(reply?),
            Err(_) => Err(ApiError::Unanswered(format!("the API server gave no answer in {REQUEST_TIMEOUT:?}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::core::WatchEvent;

    use super::*;

    #[test]
    fn an_object_nested_too_deeply_to_decode_still_passes_through_a_watch() {
        let deep = format!("{}1{}", r#"{"a":"#.repeat(1000), "}".repeat(1000));
        let line = format!(
            r#"{{"type":"ADDED","object":{{"metadata":{{"name":"x","managedFields":[{deep}]}},"spec":{deep}}}}}"#
        );
        let Ok(WatchEvent::Added(object)) = serde_json::from_str::<WatchEvent<Object>>(&line) else {
            panic!("the event was not read");
        };
        assert_eq!(object.name(), "x");
        assert_eq!(part::<Value>(&object.spec), Value::Null);
    }
}
