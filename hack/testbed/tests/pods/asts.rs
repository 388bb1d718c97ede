//! One story, which the real controller must tell too when `TESTBED_ASTS_CONTROLLER` names its program.

use std::any::Any;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{AstsController, Process};

use crate::{World, world};

const PODS: &str = "pods -l app=web";

async fn start_controller(world: &World) -> Result<Box<dyn Any>> {
    let Some(program) = std::env::var_os("TESTBED_ASTS_CONTROLLER") else {
        return Ok(Box::new(AstsController::start(&world.plane).await?));
    };
    world.plane.install_crds_from(AstsController::CRD).await?;
    let mut command = Command::new(program);
    command.arg("--leader-elect=false").arg("--kubeconfig").arg(world.plane.kubeconfig());
    Ok(Box::new(Process::spawn(&mut command, world.plane.dir().join("asts.log"))?))
}

#[tokio::test]
async fn adopts_pods_honours_slots_and_rolls_above_the_partition() -> Result<()> {
    let world = world().await?;
    let native = json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "web"},
        "spec": {
            "replicas": 3, "serviceName": "web", "podManagementPolicy": "Parallel", "updateStrategy": {"type": "OnDelete"},
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}},
            "volumeClaimTemplates": [{
                "metadata": {"name": "data"},
                "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
            }],
        },
    });
    world.plane.apply(&native.to_string()).await?;
    world.expect("sts web", ".status.readyReplicas", "3").await?;
    let uids = world.get(PODS, ".items[*].metadata.uid").await?;
    let revision = world.get("sts web", ".status.updateRevision").await?;

    // As tidb-operator migrates: mark the revisions, copy the defaulted spec, orphan the pods.
    let mut advanced = native.clone();
    advanced["apiVersion"] = json!("apps.pingcap.com/v1");
    advanced["spec"]["template"] = serde_json::from_str::<Value>(&world.get("sts web", ".spec.template").await?)?;
    let controller = start_controller(world).await?;
    world.kubectl("delete sts web --cascade=orphan").await?;
    world.kubectl(&format!("label controllerrevision {revision} app- apps.pingcap.com/upgrade-to-asts=web")).await?;
    world.plane.apply(&advanced.to_string()).await?;
    world.expect("asts web", ".status.readyReplicas", "3").await?;
    world.expect("pod web-0", ".metadata.ownerReferences[*].apiVersion", "apps.pingcap.com/v1").await?;
    world.expect(&format!("controllerrevision {revision}"), ".metadata.labels.app", "web").await?;
    assert_eq!(world.get(PODS, ".items[*].metadata.uid").await?, uids);
    // The revisions match only if Kubernetes wrote the null timestamp that the controller writes.
    let encoded = world.get(&format!("controllerrevision {revision}"), ".data").await?;
    let matched = world.get("asts web", ".status.updateRevision").await? == revision;
    assert_eq!(matched, encoded.contains("creationTimestamp"), "{encoded}");

    drop(controller);
    world.kubectl("annotate asts web delete-slots=[1]").await?;
    assert_eq!(world.get(PODS, ".items[*].metadata.uid").await?, uids);
    let _controller = start_controller(world).await?;
    world.expect(PODS, ".items[*].metadata.name", "web-0 web-2 web-3").await?;
    world.expect("pvc data-web-3", ".status.phase", "Bound").await?;

    advanced["spec"]["template"]["spec"]["containers"][0]["image"] = json!("web:2");
    advanced["spec"]["updateStrategy"] = json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 2}});
    world.plane.apply(&advanced.to_string()).await?;
    world.expect(PODS, ".items[*].spec.containers[0].image", "web:1 web:2 web:2").await?;
    world.expect("asts web", ".status['replicas','readyReplicas','updatedReplicas']", "3 3 2").await
}
