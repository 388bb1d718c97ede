//! Breaking the links between pods, on any cluster: from a short-lived container in one pod's network.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::site::{Site, eventually, setting, text};

/// While it stands, nothing that one pod sends to some addresses arrives, so their calls to it hang.
pub struct Cut {
    path: String,
    addresses: Vec<String>,
}

pub fn addresses(pods: &[Value]) -> Vec<String> {
    pods.iter().map(|pod| text(&pod["status"]["podIP"]).into()).collect()
}

impl Cut {
    pub async fn make(site: &Site, pod: &Value, addresses: &[String]) -> Result<Self> {
        let [namespace, name] = ["namespace", "name"].map(|key| text(&pod["metadata"][key]));
        let cut = Self { path: format!("/api/v1/namespaces/{namespace}/pods/{name}"), addresses: addresses.into() };
        cut.route(site, "add").await.map(|()| cut)
    }

    pub async fn mend(self, site: &Site) -> Result<()> {
        self.route(site, "del").await
    }

    async fn route(&self, site: &Site, verb: &str) -> Result<()> {
        let script = format!("for address; do ip route {verb} blackhole $address || exit; done");
        let mut containers =
            site.get(&self.path).await?["spec"]["ephemeralContainers"].as_array().cloned().unwrap_or_default();
        let name = format!("route-{}", containers.len());
        containers.push(json!({
            "name": name, "image": setting("SHELL_IMAGE").unwrap_or("busybox:1.26.2".into()),
            "command": ["sh", "-c", script, "sh"], "args": self.addresses,
            "securityContext": {"runAsUser": 0, "runAsNonRoot": false, "capabilities": {"add": ["NET_ADMIN"]}},
        }));
        let patch = json!({"spec": {"ephemeralContainers": containers}}).to_string();
        let (status, said) = site.request("PATCH", &format!("{}/ephemeralcontainers", self.path), &patch).await?;
        ensure!(status == 200, "{said}");
        let ended = eventually("the route to be set", || async {
            let pod = site.get(&self.path).await?;
            let mut all = pod["status"]["ephemeralContainerStatuses"].as_array().into_iter().flatten();
            let ended = all.find(|one| one["name"] == name).map(|one| one["state"]["terminated"].clone());
            ended.filter(Value::is_object).ok_or(anyhow::anyhow!("{}", pod["status"]["ephemeralContainerStatuses"]))
        });
        let ended = ended.await?;
        ensure!(ended["exitCode"] == 0, "{ended}");
        Ok(())
    }
}
