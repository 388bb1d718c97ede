//! A fleet of copies of one cluster.
//!
//! The controller brings the original up on the whole testbed. Each copy has all of its objects,
//! and a simulated PD of its own. Nothing runs the copies' pods, which is what lets a thousand fit on two cores.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::{ControlPlane, Nodes, Options, pd};

use crate::api::{Api, as_new, collection, text};
use crate::product::Product;

pub const NAME: &str = "shop";
const ORIGINAL: &str = "tenant-original";

/// Owners come before what they own.
const NAMESPACED: [(&str, &str); 7] = [
    ("pingcap.com/v1alpha1", "TidbCluster"),
    ("v1", "ConfigMap"),
    ("v1", "Service"),
    ("policy/v1", "PodDisruptionBudget"),
    ("apps/v1", "StatefulSet"),
    ("v1", "PersistentVolumeClaim"),
    ("v1", "Pod"),
];
const SHARED: [(&str, &str); 2] = [("v1", "Node"), ("storage.k8s.io/v1", "StorageClass")];

pub fn namespace(index: usize) -> String {
    format!("tenant-{index:04}")
}

pub struct Original {
    pub objects: Vec<Value>,
    shared: Vec<Value>,
    pd: pd::Cluster,
}

impl Original {
    pub async fn bring_up(binary: &Path) -> Result<Self> {
        let plane = ControlPlane::start(Options::default()).await?;
        let (api, pd) = (Api::prepare(&plane).await?, pd::Simulator::start()?);
        let _nodes = Nodes::start(&plane, &pd).await?;
        let controller = Product::start(binary, "controller", &[], &plane, &pd).await?;
        api.create_namespace(ORIGINAL, json!({})).await?;
        plane.apply(include_str!("../../data/cluster.yaml")).await?;
        super::settle(&controller, 1).await?;
        Ok(Self {
            objects: list(&api, &NAMESPACED, Some(ORIGINAL)).await?,
            shared: list(&api, &SHARED, None).await?,
            pd: pd.with(ORIGINAL, NAME, |cluster| cluster.clone()),
        })
    }

    pub async fn copy_shared(&self, api: &Api) -> Result<()> {
        for object in &self.shared {
            api.create(as_new(object.clone())).await?;
        }
        Ok(())
    }

    pub async fn copy_to(&self, namespace: String, api: &Api, pd: &pd::Simulator) -> Result<()> {
        let ids = self.seed(pd, &namespace)?;
        api.create_namespace(&namespace, json!({})).await?;
        let mut renames = vec![(ORIGINAL.to_owned(), namespace)];
        for object in &self.objects {
            let json = ready_to_copy(object, &ids).to_string();
            let json = renames.iter().fold(json, |json, (old, new)| json.replace(old, new));
            let uid = api.create(serde_json::from_str(&json)?).await?;
            if ["TidbCluster", "StatefulSet"].contains(&text(&object["kind"])) {
                renames.push((text(&object["metadata"]["uid"]).into(), uid));
            }
        }
        Ok(())
    }

    /// Starts a PD like the original's, and returns its id for each of the original's members and stores.
    fn seed(&self, pd: &pd::Simulator, namespace: &str) -> Result<HashMap<String, u64>> {
        let seed = pd::Seed {
            pd: self.pd.members.len(),
            tikv: self.pd.stores.len(),
            config: text(&self.objects[0]["spec"]["pd"]["config"]).into(),
            cluster_id: Some(self.pd.id),
            ..pd::Seed::default()
        };
        pd.seed(namespace, NAME, &seed)?;
        pd.with(namespace, NAME, |copy| {
            let mut ids = HashMap::new();
            for member in &self.pd.members {
                ids.insert(member.id.to_string(), copy.member(&member.name).context("the copy lacks a member")?.id);
            }
            for store in self.pd.stores.values() {
                let twin = copy.store_mut(store.pod());
                twin.labels.clone_from(&store.labels);
                ids.insert(store.id.to_string(), twin.id);
            }
            Ok(ids)
        })
    }
}

async fn list(api: &Api, kinds: &[(&str, &str)], namespace: Option<&str>) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for (api_version, kind) in kinds {
        let listed = api.get(&collection(api_version, kind, namespace)).await?["items"].take();
        for mut object in serde_json::from_value::<Vec<Value>>(listed)? {
            (object["apiVersion"], object["kind"]) = (json!(api_version), json!(kind));
            objects.push(object);
        }
    }
    objects.retain(|object| object["metadata"]["name"] != "kube-root-ca.crt");
    Ok(objects)
}

fn ready_to_copy(object: &Value, ids: &HashMap<String, u64>) -> Value {
    let mut copy = as_new(object.clone());
    for label in ["tidb.pingcap.com/member-id", "tidb.pingcap.com/store-id"] {
        if let Some(id) = ids.get(text(&object["metadata"]["labels"][label])) {
            copy["metadata"]["labels"][label] = id.to_string().into();
        }
    }
    if object["kind"] == "Service" && object["spec"]["clusterIP"] != "None" {
        (copy["spec"]["clusterIP"], copy["spec"]["clusterIPs"]) = (Value::Null, Value::Null);
    }
    match text(&object["kind"]) {
        "StatefulSet" => copy["status"]["observedGeneration"] = json!(1),
        // The controller writes the first itself and reads neither of the others, and each would cost a write.
        "TidbCluster" | "Service" | "PodDisruptionBudget" => copy["status"] = Value::Null,
        _ => {}
    }
    copy
}
