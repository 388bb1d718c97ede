//! One TidbCluster, as a user sees it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Namespace, PersistentVolumeClaim, Pod};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use testbed::eventually;

/// Every cluster in these tests has this name, in a namespace of its own.
pub const NAME: &str = "shop";

#[derive(Clone)]
pub struct Cluster {
    pub namespace: &'static str,
    client: Client,
}

/// A spec with PD and TiKV.
pub fn spec(pd: u32, tikv: u32) -> Value {
    json!({
        "version": "v8.5.1", "configUpdateStrategy": "RollingUpdate",
        "pd": {"replicas": pd, "requests": {"storage": "1Gi"}},
        "tikv": {"replicas": tikv, "requests": {"storage": "10Gi"}},
    })
}

pub fn with(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

impl Cluster {
    pub async fn create(client: &Client, namespace: &'static str, spec: Value) -> Result<Self> {
        let cluster = Self::in_new_namespace(client, namespace).await?;
        cluster.submit(json!({"spec": spec})).await?;
        Ok(cluster)
    }

    pub async fn in_new_namespace(client: &Client, namespace: &'static str) -> Result<Self> {
        let object = serde_json::from_value(json!({"metadata": {"name": namespace}}))?;
        Api::<Namespace>::all(client.clone()).create(&Default::default(), &object).await?;
        Ok(Self { namespace, client: client.clone() })
    }

    pub async fn submit(&self, parts: Value) -> Result<()> {
        let head = json!({"apiVersion": "pingcap.com/v1alpha1", "kind": "TidbCluster", "metadata": {"name": NAME}});
        self.clusters().create(&Default::default(), &serde_json::from_value(with(head, parts))?).await?;
        Ok(())
    }

    pub fn api(&self, group: &str, version: &str, kind: &str) -> Api<DynamicObject> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        Api::namespaced_with(self.client.clone(), self.namespace, &resource)
    }

    pub fn clusters(&self) -> Api<DynamicObject> {
        self.api("pingcap.com", "v1alpha1", "TidbCluster")
    }

    pub async fn get(&self) -> Result<Value> {
        Ok(json!(self.clusters().get(NAME).await?))
    }

    /// A core object.
    pub async fn object(&self, kind: &str, name: &str) -> Result<Value> {
        Ok(json!(self.api("", "v1", kind).get(name).await?))
    }

    pub async fn delete(&self, kind: &str, name: &str) -> Result<()> {
        self.api("", "v1", kind).delete(name, &Default::default()).await?;
        Ok(())
    }

    pub async fn patch(&self, patch: Value) -> Result<()> {
        self.clusters().patch(NAME, &Default::default(), &Patch::Merge(patch)).await?;
        Ok(())
    }

    /// Changes the spec. The status goes too, so that no condition from before the edit is mistaken for its outcome.
    pub async fn edit(&self, spec: Value) -> Result<()> {
        self.edit_annotated(json!({}), spec).await
    }

    pub async fn edit_annotated(&self, annotations: Value, spec: Value) -> Result<()> {
        self.patch(json!({"metadata": {"annotations": annotations}, "spec": spec, "status": null})).await
    }

    /// Waits for a condition whose `Type=Status Reason: message` holds each of `parts`.
    pub async fn says(&self, parts: &[&str]) -> Result<String> {
        eventually(&format!("{} to say {parts:?}", self.namespace), || async {
            let object = self.get().await?;
            let conditions = object["status"]["conditions"].as_array().context("no conditions")?.iter().map(|one| {
                let [kind, status, reason, message] =
                    ["type", "status", "reason", "message"].map(|key| one[key].as_str().unwrap_or(""));
                format!("{kind}={status} {reason}: {message}")
            });
            let conditions: Vec<_> = conditions.collect();
            let found = conditions.iter().find(|line| parts.iter().all(|part| line.contains(part)));
            found.cloned().with_context(|| conditions.join("\n"))
        })
        .await
    }

    /// Waits until it is Ready with nothing under way, and returns its status.
    pub async fn settles(&self) -> Result<Value> {
        self.status_shows("to settle", |status| {
            let is = |kind: &str, state: &str| {
                status["conditions"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .any(|one| one["type"] == kind && one["status"] == state)
            };
            is("Ready", "True") && is("Progressing", "False")
        })
        .await
    }

    pub async fn status_shows(&self, what: &str, test: impl Fn(&Value) -> bool) -> Result<Value> {
        eventually(&format!("{} {what}", self.namespace), || async {
            let status = self.get().await?["status"].take();
            ensure!(test(&status), "{:#}", status["conditions"]);
            Ok(status)
        })
        .await
    }

    /// The uid of each pod that is not terminating.
    pub async fn pods(&self) -> Result<BTreeMap<String, String>> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), self.namespace).list(&Default::default()).await?;
        let live = pods.into_iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
        Ok(live.map(|pod| (pod.name_any(), pod.uid().unwrap_or_default())).collect())
    }

    pub async fn ordinals(&self, component: &str) -> Result<Vec<u32>> {
        let prefix = format!("{NAME}-{component}-");
        Ok(self.pods().await?.keys().filter_map(|pod| pod.strip_prefix(&prefix)?.parse().ok()).collect())
    }

    pub async fn claim(&self, name: &str) -> Result<PersistentVolumeClaim> {
        Ok(Api::namespaced(self.client.clone(), self.namespace).get(name).await?)
    }

    /// Does to a pod what the loss of its node's disk would: its PVC goes, and it gets a new one.
    pub async fn lose_volume(&self, component: &str, ordinal: u32) -> Result<()> {
        let pod = format!("{NAME}-{component}-{ordinal}");
        self.delete("PersistentVolumeClaim", &format!("{component}-{pod}")).await?;
        self.delete("Pod", &pod).await
    }
}

/// The keys of a map in a status.
pub fn keys(map: &Value) -> Vec<&str> {
    map.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect()
}
