//! Reads the caches, adopts orphans, and carries out the plan.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions};
use kube::runtime::reflector::Store;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::plan::{self, Pods, Step};
use super::revisions::{MARKER, new_revision};
use super::set::{Set, controller_of, resource};
use crate::cache::{Watches, report};

pub(super) async fn run(watches: Watches) {
    let sets = watches.cache::<DynamicObject>(resource()).await;
    let (pods, revisions) = (watches.cache(()).await, watches.cache(()).await);
    loop {
        for object in sets.state_filter(|set| set.metadata.deletion_timestamp.is_none()) {
            let outcome = match Set::read(&object) {
                Ok(set) if set.annotation("paused-reconcile") == Some("true") => Ok(()),
                Ok(set) => Pass { client: &watches.client, set }.sync(&object, &pods, &revisions).await,
                Err(error) => Err(error),
            };
            report(&format!("Advanced StatefulSet {}", object.name_any()), outcome);
        }
        watches.changed(Duration::from_secs(2)).await;
    }
}

/// One pass over one set.
struct Pass<'a> {
    client: &'a Client,
    set: Set,
}

impl Pass<'_> {
    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.set.namespace)
    }

    fn sets(&self) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.set.namespace, &resource())
    }

    async fn sync(
        &self,
        object: &DynamicObject,
        pods: &Store<Pod>,
        revisions: &Store<ControllerRevision>,
    ) -> Result<()> {
        let set = &self.set;
        let is_marked = |revision: &ControllerRevision| revision.labels().get(MARKER) == Some(&set.name);
        let mut revisions = revisions.state_filter(|r| set.may_claim(r) && (set.selects(r) || is_marked(r)));
        revisions.sort_by_key(|revision| revision.revision);
        let pods = pods.state_filter(|pod| set.may_claim(pod) && set.selects(pod));
        let pods =
            pods.into_iter().filter(|pod| controller_of(&**pod).is_some() || pod.meta().deletion_timestamp.is_none());
        let pods: Pods = pods.filter_map(|pod| Some((set.ordinal_of(&pod)?, pod))).collect();

        let template_labels = json!(set.spec.template.metadata.as_ref().map(|metadata| &metadata.labels));
        for revision in &revisions {
            self.adopt(&**revision, if is_marked(revision) { template_labels.clone() } else { json!({}) }).await?;
        }
        for pod in pods.values() {
            self.adopt(&**pod, json!({})).await?;
        }

        let newest = revisions.last().map_or(0, |revision| revision.revision);
        let wanted = new_revision(set, newest + 1);
        let update = match revisions.iter().rev().find(|revision| revision.data == wanted.data) {
            Some(same) if same.revision == newest => (**same).clone(),
            Some(same) => self.patch(&**same, json!({"metadata": {}, "revision": wanted.revision})).await?,
            None => self.create_revision(&wanted).await?,
        };
        let current = revisions.iter().find(|revision| set.status["currentRevision"] == revision.name_any());
        let current = current.map_or(&update, |revision| revision);

        for step in plan::steps(set, &pods, &update.name_any()) {
            let outcome = match step {
                Step::Create { ordinal, updated } => {
                    self.create(ordinal, if updated { &update } else { current }).await
                }
                Step::Delete(pod) => self.delete(&pod).await,
            };
            report(&format!("a pod of Advanced StatefulSet {}", set.name), outcome);
        }
        let status = plan::status(set, &pods, &current.name_any(), &update.name_any());
        if status != set.status {
            let mut object = object.clone();
            object.data["status"] = status;
            self.sets().replace_status(&set.name, &PostParams::default(), &object).await?;
        }
        Ok(())
    }

    /// Escapes as Go does. The API server encodes `data` again on every patch, and refuses the patch if the bytes differ,
    /// so the garbage collector could never orphan a revision that was spelled otherwise.
    async fn create_revision(&self, revision: &ControllerRevision) -> Result<ControllerRevision> {
        let body = json!(revision).to_string().replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
        let requests = kube::core::Request::new(ControllerRevision::url_path(&(), Some(&self.set.namespace)));
        Ok(self.client.request(requests.create(&PostParams::default(), body.into_bytes())?).await?)
    }

    /// Patches an object, unless it has changed since it was cached.
    async fn patch<K>(&self, object: &K, mut patch: Value) -> Result<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        patch["metadata"]["resourceVersion"] = json!(object.resource_version());
        Ok(self.api().patch(&object.name_any(), &PatchParams::default(), &Patch::Strategic(patch)).await?)
    }

    async fn adopt<K>(&self, object: &K, labels: Value) -> Result<()>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        if controller_of(object).is_some() {
            return Ok(());
        }
        // The cache may not show yet that the set is being deleted, and has orphaned this object on purpose.
        let fresh = self.sets().get(&self.set.name).await?.metadata;
        if fresh.uid == self.set.metadata.uid && fresh.deletion_timestamp.is_none() {
            self.patch(object, json!({"metadata": {"ownerReferences": [self.set.owner], "labels": labels}})).await?;
        }
        Ok(())
    }

    async fn create(&self, ordinal: i32, revision: &ControllerRevision) -> Result<()> {
        let claims = self.api::<PersistentVolumeClaim>();
        for (_, claim) in self.set.claims(ordinal).collect::<Vec<_>>() {
            // As in the real controller, a claim that is being deleted counts as present, and strands the pod.
            if claims.get_opt(&claim.name_any()).await?.is_none() {
                claims.create(&PostParams::default(), &claim).await?;
            }
        }
        self.api().create(&PostParams::default(), &self.set.pod(ordinal, revision)?).await?;
        Ok(())
    }

    async fn delete(&self, pod: &Pod) -> Result<()> {
        let same_pod = Preconditions { uid: pod.uid(), resource_version: None };
        self.api::<Pod>().delete(&pod.name_any(), &DeleteParams::default().preconditions(same_pod)).await?;
        Ok(())
    }
}
