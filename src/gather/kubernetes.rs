//! One-off reads from the API server. Each error is a short reason, fit for a finding.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::authorization::v1 as authorization;
use k8s_openapi::api::{coordination, core, storage};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta, PostParams};
use kube::{Client, ResourceExt};
use serde::Deserialize;
use serde_json::json;

use crate::api::guard_policy::{self, GuardPolicy};
use crate::api::text::{is_dns_label, shorten};
use crate::api::{TidbCluster, WorkloadKind, cluster};
use crate::facts::{Claim, Lease, Leases, Namespace, Permission, StorageClass, Workloads};
use crate::policy::Policy;
use crate::rules;

/// Every node renews one of these every ten seconds, and none is a scheduler's.
pub(super) const NOT_NODE_LEASES: &str = "metadata.namespace!=kube-node-lease";

pub fn reason(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => shorten(&status.message, 300).into_owned(),
        other => format!("{:#}", anyhow::Error::from(other)),
    }
}

pub fn is_not_found(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 404)
}

fn resource(group: &str, version: &str, kind: &str, plural: &str) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural)
}

pub fn cluster_resource() -> ApiResource {
    resource(cluster::GROUP, cluster::VERSION, cluster::KIND, cluster::PLURAL)
}

pub(super) fn policy_api(client: &Client) -> Api<DynamicObject> {
    Api::all_with(
        client.clone(),
        &resource(guard_policy::GROUP, guard_policy::VERSION, guard_policy::KIND, guard_policy::PLURAL),
    )
}

pub(super) fn policy_from(object: &DynamicObject) -> Arc<Policy> {
    let document = json!({"metadata": {"name": object.name_any()}, "spec": object.data.get("spec")});
    Arc::new(Policy::new(GuardPolicy::from_value(&document), &rules::ids()))
}

/// The namespace goes into a URL path.
fn checked(namespace: &str) -> Result<&str, String> {
    if is_dns_label(namespace) { Ok(namespace) } else { Err("the namespace's name is not valid".into()) }
}

/// Without the CRD there are none.
pub async fn policies(client: &Client) -> Result<Vec<Arc<Policy>>, String> {
    match policy_api(client).list(&ListParams::default()).await {
        Ok(list) => Ok(list.iter().map(policy_from).collect()),
        Err(error) if is_not_found(&error) => Ok(Vec::new()),
        Err(error) => Err(reason(error)),
    }
}

pub async fn namespace(client: &Client, name: &str) -> Result<Namespace, String> {
    let found =
        Api::<core::v1::Namespace>::all(client.clone()).get_metadata_opt(checked(name)?).await.map_err(reason)?;
    Ok(Namespace::new(name, &found.map(|namespace| namespace.metadata).unwrap_or_default()))
}

pub async fn leases(client: &Client) -> Result<Leases, String> {
    let api = Api::<coordination::v1::Lease>::all(client.clone());
    let list = api.list(&ListParams::default().fields(NOT_NODE_LEASES)).await.map_err(reason)?;
    Ok(Lease::index(list.iter().map(Lease::from)))
}

pub(super) async fn workloads(client: &Client, owner: &TidbCluster) -> Result<Workloads, String> {
    let namespace = checked(owner.namespace())?;
    let list = async |kind: WorkloadKind| -> Result<Vec<ObjectMeta>, String> {
        let sets = resource(kind.group(), "v1", "StatefulSet", "statefulsets");
        match Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &sets)
            .list_metadata(&ListParams::default())
            .await
        {
            Ok(list) => Ok(list.into_iter().map(|set| set.metadata).collect()),
            // The Advanced StatefulSet CRD is not installed.
            Err(error) if is_not_found(&error) => Ok(Vec::new()),
            Err(error) => Err(reason(error)),
        }
    };
    let (native, advanced) = tokio::try_join!(list(WorkloadKind::Native), list(WorkloadKind::Advanced))?;
    let native = native.iter().map(|set| (WorkloadKind::Native, set));
    Ok(Workloads::of(owner, native.chain(advanced.iter().map(|set| (WorkloadKind::Advanced, set)))))
}

pub(super) async fn claims(client: &Client, namespace: &str) -> Result<Vec<Claim>, String> {
    let api = Api::<core::v1::PersistentVolumeClaim>::namespaced(client.clone(), checked(namespace)?);
    let list = api.list_metadata(&ListParams::default()).await.map_err(reason)?;
    Ok(list.iter().map(|claim| Claim::from(&claim.metadata)).collect())
}

pub(super) async fn storage_classes(client: &Client) -> Result<Vec<StorageClass>, String> {
    let list =
        Api::<storage::v1::StorageClass>::all(client.clone()).list(&ListParams::default()).await.map_err(reason)?;
    Ok(list.iter().map(StorageClass::from).collect())
}

/// The author of a request, as the API server authenticated them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct UserInfo {
    pub username: String,
    uid: Option<String>,
    groups: Option<Vec<String>>,
    extra: Option<BTreeMap<String, Vec<String>>>,
}

/// Whose permission to override counts.
#[derive(Clone, Copy, Debug)]
pub enum Asker<'a> {
    User(&'a UserInfo),
    /// Whoever the kubeconfig says we are.
    Ourselves,
}

pub(super) async fn permission(client: &Client, asker: Asker<'_>, cluster: &TidbCluster) -> Result<Permission, String> {
    let may_override = |group: &str, plural: &str| authorization::ResourceAttributes {
        verb: Some("override".into()),
        group: Some(group.into()),
        resource: Some(plural.into()),
        ..Default::default()
    };
    let this_cluster = authorization::ResourceAttributes {
        namespace: Some(cluster.namespace().into()),
        name: Some(cluster.name().into()),
        ..may_override(cluster::GROUP, cluster::PLURAL)
    };
    let policies = may_override(guard_policy::GROUP, guard_policy::PLURAL);
    let (on_cluster, on_policies) =
        tokio::try_join!(is_allowed(client, asker, this_cluster), is_allowed(client, asker, policies))
            .map_err(reason)?;
    Ok(Permission::Checked { on_cluster, on_policies })
}

async fn is_allowed(
    client: &Client,
    asker: Asker<'_>,
    action: authorization::ResourceAttributes,
) -> kube::Result<bool> {
    let (resource_attributes, post) = (Some(action), PostParams::default());
    let status = match asker {
        Asker::User(user) => {
            let UserInfo { username, uid, groups, extra } = user.clone();
            let spec = authorization::SubjectAccessReviewSpec {
                user: Some(username),
                uid,
                groups,
                extra,
                resource_attributes,
                ..Default::default()
            };
            let review = authorization::SubjectAccessReview { spec, ..Default::default() };
            Api::all(client.clone()).create(&post, &review).await?.status
        }
        Asker::Ourselves => {
            let spec = authorization::SelfSubjectAccessReviewSpec { resource_attributes, ..Default::default() };
            let review = authorization::SelfSubjectAccessReview { spec, ..Default::default() };
            Api::all(client.clone()).create(&post, &review).await?.status
        }
    };
    Ok(status.is_some_and(|status| status.allowed))
}
