//! The controller under a real kubelet, with a real `pd-server` and the real Advanced StatefulSet controller.
//!
//! `hack/lab-test` runs these inside `hack/lab`, where PD is reached by its cluster DNS names, as in production.

#[expect(dead_code, reason = "the testbed's tests use the rest")]
#[path = "../controller/cluster.rs"]
mod cluster;
#[path = "../controller/kills.rs"]
mod kills;
#[expect(dead_code, reason = "the testbed's tests use the rest")]
#[path = "../controller/process.rs"]
mod process;

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{AstsController, Process, ScratchDir, eventually};
use tidb_guard::api::TidbCluster;
use tidb_guard::pd::{PdClient, PdName, PdUrls};

use crate::cluster::{Cluster, keys, with};
use crate::kills::migrate_with_kills;
use crate::process::Controller;

const THREE: [&str; 3] = ["shop-pd-0", "shop-pd-1", "shop-pd-2"];

struct Lab {
    logs: ScratchDir,
    cluster: Cluster,
}

fn kubectl_apply(directory: &ScratchDir, manifest: &str) -> Result<()> {
    let file = directory.path().join("manifest.yaml");
    std::fs::write(&file, manifest)?;
    for arguments in [&["apply", "--server-side"][..], &["wait", "--for", "condition=Established"]] {
        // A CRD has no conditions at all for its first moment, which `kubectl wait` takes for an error.
        let succeeds = |_| {
            Command::new("kubectl").args(arguments).arg("-f").arg(&file).status().is_ok_and(|status| status.success())
        };
        ensure!((0..5).any(succeeds), "kubectl {arguments:?} failed");
    }
    Ok(())
}

impl Lab {
    /// Submits a cluster of three PD members.
    async fn start(namespace: &'static str) -> Result<Self> {
        let logs = ScratchDir::new()?;
        kubectl_apply(&logs, &tidb_guard::api::crd::tidb_cluster().to_string())?;
        let version = std::env::var("PD_VERSION").context("run this through hack/lab-test")?;
        // Go escapes these characters, and a ControllerRevision can be orphaned only if its bytes survive that.
        let pd = json!({"baseImage": "lab.local/pd", "readinessProbe": {"periodSeconds": 1}, "annotations": {"note": "<&>"}});
        let spec = with(
            cluster::spec(3, 0),
            json!({"version": version, "configUpdateStrategy": "RollingUpdate", "pd": pd, "tikv": null}),
        );
        let cluster = Cluster::create(&kube::Client::try_default().await?, namespace, spec).await?;
        Ok(Self { logs, cluster })
    }

    fn controller(&self) -> Result<Controller> {
        Controller::start(self.logs.path(), &[("failover-period", "30s"), ("resync-period", "5s")])
    }

    /// Asks PD itself.
    async fn pd(&self, path: &str) -> Result<Value> {
        let name = PdName::of(&TidbCluster::from_value(&self.cluster.get().await?))?;
        let client = PdClient::new(&PdUrls::default(), name, None, std::time::Duration::from_secs(5));
        eventually(path, || async { Ok(client.get(&format!("/pd/api/v1/{path}")).await?) }).await
    }

    /// Waits for it to settle, and returns PD's own list of member ids by name.
    async fn members(&self) -> Result<BTreeMap<String, u64>> {
        let status = self.cluster.settles().await?;
        let listed = self.pd("members").await?;
        ensure!(status["clusterID"] == listed["header"]["cluster_id"].to_string());
        let members = listed["members"].as_array().into_iter().flatten();
        let members: BTreeMap<_, _> =
            members.filter_map(|one| Some((one["name"].as_str()?.to_owned(), one["member_id"].as_u64()?))).collect();
        ensure!(members.keys().eq(keys(&status["pd"]["members"])));
        Ok(members)
    }

    /// Each pod's uid, and how often its container has restarted.
    async fn lives(&self) -> Result<BTreeMap<String, (String, Value)>> {
        let mut lives = BTreeMap::new();
        for (pod, uid) in self.cluster.pods().await? {
            let restarts =
                self.cluster.object("Pod", &pod).await?["status"]["containerStatuses"][0]["restartCount"].take();
            lives.insert(pod, (uid, restarts));
        }
        Ok(lives)
    }

    async fn finish(self) -> Result<()> {
        self.cluster.clusters().delete(cluster::NAME, &Default::default()).await?;
        Ok(())
    }
}

#[tokio::test]
#[ignore = "needs root and a real pd-server: run hack/lab-test"]
async fn a_real_pd_is_founded_scaled_repaired_and_configured() -> Result<()> {
    let lab = Lab::start("real-pd").await?;
    let (cluster, controller) = (&lab.cluster, lab.controller()?);
    assert!(controller.explain(lab.members().await)?.keys().eq(THREE));
    let (id, founders) = (lab.pd("cluster").await?["id"].take(), lab.lives().await?);

    cluster.edit(json!({"pd": {"replicas": 5}})).await?;
    assert_eq!(controller.explain(lab.members().await)?.len(), 5);
    let grown = lab.lives().await?;
    assert!(founders.iter().all(|(pod, life)| grown.get(pod) == Some(life)), "growing restarted a member");

    cluster.edit(json!({"pd": {"replicas": 3}})).await?;
    controller.explain(controller.has_done(cluster.namespace, Some("RemoveMember")).await)?;
    drop(controller);
    assert_eq!(lab.pd("members").await?["members"].as_array().map(Vec::len), Some(4), "the kill came too late");
    let controller = lab.controller()?;
    let before = controller.explain(lab.members().await)?;
    assert!(before.keys().eq(THREE));
    assert_eq!(lab.lives().await?, founders);

    // The first write makes PD keep its settings in etcd, where only the API can change them. Each edit also rolls
    // the members, the founder among them.
    for limit in [7, 9] {
        let config = json!({"pd": {"config": {"schedule": {"leader-schedule-limit": limit}}}});
        cluster.edit_annotated(json!({"tidb-guard.dev/pd-config": "sync"}), config).await?;
        assert_eq!(controller.explain(lab.members().await)?, before);
        assert_eq!(lab.pd("config").await?["schedule"]["leader-schedule-limit"], limit);
    }
    assert_eq!(controller.steps(cluster.namespace, &["DeletePod"]).len(), 6);

    cluster.lose_volume("pd", 0).await?;
    controller.explain(controller.has_done(cluster.namespace, Some("GrantJoin")).await)?;
    let after = controller.explain(lab.members().await)?;
    assert!(after.keys().eq(THREE) && after["shop-pd-0"] != before["shop-pd-0"]);
    assert_eq!(lab.pd("cluster").await?["id"], id);
    lab.finish().await
}

#[tokio::test]
#[ignore = "needs root, a real pd-server and the real Advanced StatefulSet controller: run hack/lab-test"]
async fn the_real_advanced_controller_takes_the_pods_over_and_gives_them_back() -> Result<()> {
    let Some(program) = std::env::var_os("ASTS_CONTROLLER") else {
        eprintln!("skipped: ASTS_CONTROLLER is not set");
        return Ok(());
    };
    let lab = Lab::start("real-asts").await?;
    let crd = std::env::var_os("ASTS_CRD").map(std::fs::read_to_string).transpose()?;
    kubectl_apply(&lab.logs, crd.as_deref().unwrap_or(AstsController::CRD))?;
    let mut command = Command::new(program);
    command.arg("--kubeconfig").arg(std::env::var("KUBECONFIG")?).arg("--leader-elect=false");
    let _asts = Process::spawn(&mut command, lab.logs.path().join("asts.log"))?;
    let (cluster, controller) = (&lab.cluster, lab.controller()?);
    controller.explain(lab.members().await)?;
    drop(controller);

    let migrate = async |kind: &str, group: &str| {
        let lives = lab.lives().await?;
        cluster.edit_annotated(json!({"tidb-guard.dev/workload": kind}), json!({})).await?;
        let killed_after = migrate_with_kills(cluster, group, &["shop-pd"], || lab.controller()).await?;
        ensure!(killed_after.contains("ReleaseStatefulSet") && lab.lives().await? == lives, "{killed_after:?}");
        anyhow::Ok(())
    };
    migrate("advanced", "apps.pingcap.com").await?;

    let (controller, lives) = (lab.controller()?, lab.lives().await?);
    let slots = |slots: Value| json!({"pd.tidb.pingcap.com/delete-slots": slots});
    cluster.edit_annotated(slots("[1]".into()), json!({"pd": {"replicas": 2}})).await?;
    assert!(controller.explain(lab.members().await)?.keys().eq(["shop-pd-0", "shop-pd-2"]));
    assert!(lab.lives().await?.iter().eq(lives.iter().filter(|(pod, _)| *pod != "shop-pd-1")));
    cluster.edit_annotated(slots(Value::Null), json!({"pd": {"replicas": 3}})).await?;
    assert!(controller.explain(lab.members().await)?.keys().eq(THREE));
    drop(controller);

    migrate("native", "apps").await?;
    lab.finish().await
}
