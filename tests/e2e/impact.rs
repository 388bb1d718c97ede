//! Our prediction of what an edit restarts, against the pod templates that tidb-operator writes.
//!
//! The edited clusters have no pods. Their Services lead to one real PD, which is all that the operator waits for.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tidb_guard::cluster::Component;

use crate::cluster::Edited;
use crate::shop::Shop;
use crate::site::{Site, in_repo, text};
use crate::trials::{Setting, Trials, line};

const NAMESPACE: &str = "e2e-blog";
const CLUSTERS: &str = "/apis/pingcap.com/v1alpha1/namespaces/e2e-blog/tidbclusters";
const SETS: &str = "/apis/apps/v1/namespaces/e2e-blog/statefulsets";
const FIELDS_PER_CLUSTER: usize = 40;
const AT_ONCE: usize = 5;
const POKE: &str = "example.com/poke";
const DEADLINE: Duration = Duration::from_secs(60);

type Templates = BTreeMap<Component, Value>;

pub async fn is_predicted_for_every_field(shop: &Shop<'_>) -> Result<()> {
    let (site, trials) = (shop.site, Trials::read());
    let crd = site.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/tidbclusters.pingcap.com").await?;
    let pd = shop.pods("pd").await?.first().context("there is no PD")?["status"]["podIP"].clone();
    site.run(&format!("create namespace {NAMESPACE}")).await?;
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "e2e"}, "provisioner": "example.com/none"});
    site.kubectl(&["apply", "-f", "-"], &class.to_string()).await?.ok()?;
    site.run(&format!("create quota no-pods --hard=pods=0 -n {NAMESPACE}")).await?;

    let fields: Vec<_> = trials.settings.iter().rev().map(|setting| (setting, trials.fields(setting, &crd))).collect();
    let shares =
        fields.iter().flat_map(|(setting, fields)| fields.chunks(FIELDS_PER_CLUSTER).map(|some| (*setting, some)));
    let observe = async |(number, (setting, fields))| {
        let subject = Subject { site, name: format!("trial{number}"), setting };
        subject.create(&trials.cluster(setting), &pd).await?;
        subject.observe(&trials, fields).await
    };
    let observed: Vec<_> =
        futures::stream::iter(shares.enumerate()).map(observe).buffer_unordered(AT_ONCE).try_concat().await?;
    site.run("delete storageclass e2e").await?;
    let (mut observed, predicted): (Vec<_>, Vec<_>) = observed.into_iter().unzip();
    let wrong: Vec<_> =
        observed.iter().zip(&predicted).filter(|(is, said)| is != said).map(|pair| format!("{pair:?}")).collect();
    observed.sort();
    expect_test::expect_file![in_repo("tests/impact/observed.txt")].assert_eq(&(observed.join("\n") + "\n"));
    ensure!(wrong.is_empty(), "observed and predicted:\n{}", wrong.join("\n"));
    shop.passed(&format!("each of {} edits restarts what was predicted", observed.len())).await
}

struct Subject<'a> {
    site: &'a Site,
    name: String,
    setting: &'a Setting,
}

impl Subject<'_> {
    async fn create(&self, cluster: &Value, pd: &Value) -> Result<()> {
        let name = &self.name;
        let keys = testbed::Authority::new()?.issue(&["tidb"])?;
        let objects = [
            json!({
                "apiVersion": "v1", "kind": "Secret", "metadata": {"name": format!("{name}-tidb-server-secret")},
                "stringData": {"ca.crt": keys.ca_pem, "tls.crt": keys.cert_pem, "tls.key": keys.key_pem},
            }),
            json!({
                "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
                "metadata": {"name": name, "labels": {"kubernetes.io/service-name": format!("{name}-pd")}},
                "endpoints": [{"addresses": [pd]}], "ports": [{"name": "client", "port": 2379}],
            }),
            cluster.with(json!({"apiVersion": "pingcap.com/v1alpha1", "kind": "TidbCluster", "metadata.name": name})),
        ];
        self.site
            .kubectl(&["create", "-n", NAMESPACE, "-f", "-"], &crate::cluster::list(&objects))
            .await?
            .ok()
            .map(drop)
    }

    /// For each field, its line as observed and as predicted.
    async fn observe(&self, trials: &Trials, fields: &[String]) -> Result<Vec<(String, String)>> {
        let (setting, cluster, mut lines) = (self.setting, trials.cluster(self.setting), Vec::new());
        let before = self.templates_of(&cluster).await.context(setting.name.clone())?;
        self.stop_tracking_fields().await?;
        for field in fields.iter().filter(|field| !trials.is_untried(field)) {
            // Each edit takes the last one back. But under `InPlace` or `OnDelete`, some of it would stay.
            if field.ends_with("UpdateStrategy") {
                self.templates_of(&cluster).await?;
            }
            let observed = match self.templates_of(&trials.edited(setting, field)).await {
                Ok(after) => line(
                    setting,
                    field,
                    &Vec::from_iter(setting.reaches.iter().copied().filter(|one| before[one] != after[one])),
                ),
                Err(error) => format!("{} | {field} | {error:#}", setting.name),
            };
            lines.push((observed, line(setting, field, &trials.predicted(setting, field))));
        }
        self.site.request("DELETE", &format!("{CLUSTERS}/{}", self.name), "").await?;
        Ok(lines)
    }

    /// `managedFields` are most of what each write costs the API server.
    async fn stop_tracking_fields(&self) -> Result<()> {
        let sets = self.setting.reaches.iter().map(|component| format!("{SETS}/{}", component.set_name(&self.name)));
        for path in sets.chain([format!("{CLUSTERS}/{}", self.name)]) {
            self.site.request("PATCH", &path, r#"{"metadata": {"managedFields": [{}]}}"#).await?;
        }
        Ok(())
    }

    /// Stores the cluster, and waits for two whole passes of the operator that change no template.
    async fn templates_of(&self, cluster: &Value) -> Result<Templates> {
        let whole = |path: &str, value: &Value| json!({"op": "add", "path": path, "value": value});
        let map = |key: &str| cluster["metadata"].get(key).cloned().unwrap_or(json!({}));
        let patch = json!([
            whole("/spec", &cluster["spec"]),
            whole("/metadata/labels", &map("labels")),
            whole("/metadata/annotations", &map("annotations")),
        ]);
        let (status, stored) =
            self.site.request("PATCH", &format!("{CLUSTERS}/{}", self.name), &patch.to_string()).await?;
        ensure!(status == 200, "{stored}");
        let generation = serde_json::from_str::<Value>(&stored)?["metadata"]["generation"].as_u64();

        let (mut last, mut quiet_passes) = (self.settled().await?, 0);
        while quiet_passes < 2 {
            let has_seen_it = self.one_pass().await? >= generation;
            let now = self.settled().await?;
            quiet_passes = if has_seen_it && now == last { quiet_passes + 1 } else { 0 };
            last = now;
        }
        Ok(last)
    }

    /// The operator wipes a foreign annotation off the last StatefulSet, and notes the generation that it acted on.
    async fn one_pass(&self) -> Result<Option<u64>> {
        let last = self.setting.reaches.last().context("the setting reaches nothing")?;
        let path = format!("{SETS}/{}", last.set_name(&self.name));
        self.site.request("PATCH", &path, &json!({"metadata": {"annotations": {POKE: ""}}}).to_string()).await?;
        soon("a pass", async || {
            let annotations = self.site.get(&path).await?["metadata"]["annotations"].take();
            if annotations.get(POKE).is_some() {
                self.end_tikvs_upgrade().await?;
                bail!("the operator does not get as far as {last}");
            }
            Ok(text(&annotations["tidb.pingcap.com/owner-generation"]).parse().ok())
        })
        .await
    }

    /// The operator cannot end it for a TiKV with no pod, since it looks for the one that it restarted last.
    async fn end_tikvs_upgrade(&self) -> Result<()> {
        let path = format!("{CLUSTERS}/{}", self.name);
        if self.site.get(&path).await?["status"]["tikv"]["phase"] == "Upgrade" {
            self.site.request("PATCH", &path, &json!({"status": {"tikv": {"phase": "Normal"}}}).to_string()).await?;
        }
        Ok(())
    }

    /// The templates, once Kubernetes has taken each up.
    async fn settled(&self) -> Result<Templates> {
        soon("the StatefulSets", async || {
            let listed =
                self.site.get(&format!("{SETS}?labelSelector=app.kubernetes.io/instance={}", self.name)).await?;
            let template = |component: &Component| {
                let mut sets = listed["items"].as_array().into_iter().flatten();
                let set = sets.find(|set| set["metadata"]["name"] == component.set_name(&self.name));
                let set = set.with_context(|| format!("{component} has none"))?;
                ensure!(set["status"]["observedGeneration"] == set["metadata"]["generation"], "{component}'s is new");
                Ok((*component, set["spec"]["template"].clone()))
            };
            self.setting.reaches.iter().map(template).collect()
        })
        .await
    }
}

/// There are thousands of these waits, so they look more often than others.
async fn soon<T>(what: &str, probe: impl AsyncFn() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match probe().await {
            Err(_) if started.elapsed() < DEADLINE => tokio::time::sleep(Duration::from_millis(250)).await,
            outcome => return outcome.with_context(|| format!("waiting for {what}")),
        }
    }
}
