//! The real control plane, and the promise that it stops.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::{ControlPlane, Options, Process, ScratchDir, eventually};

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.pingcap.com}
spec:
  group: pingcap.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

#[tokio::test]
async fn serves_with_rbac_and_survives_a_restart() -> Result<()> {
    let plane = ControlPlane::start(Options { controllers: false, audit_log: true }).await?;
    plane.install_crds_from(CRD).await?;
    let tenant = plane.kubectl_as(&plane.kubeconfig_for("default", "tenant").await?);
    let refused = tenant.run(&["get", "widgets"], None).await?;
    assert!(refused.stderr.contains(r#"User "system:serviceaccount:default:tenant" cannot list"#), "{refused:?}");

    let create = |name| ["create", "configmap", name, "-o", "jsonpath={.metadata.resourceVersion}"];
    let old_version = plane.kubectl(&create("first")).await?.ok()?;
    plane.kubectl(&create("second")).await?.ok()?;
    plane.compact().await?;
    plane.restart_api_server().await?;

    plane.kubectl(&["get", "configmap", "first"]).await?.ok()?;
    let watch = format!("/api/v1/configmaps?watch=1&timeoutSeconds=5&resourceVersion={old_version}");
    eventually("the watch to expire", || async {
        let events = plane.kubectl(&["get", "--raw", &watch]).await?.ok()?;
        ensure!(events.contains("Expired"), "{events}");
        Ok(())
    })
    .await?;
    let events = plane.audit_events()?;
    assert!(events.iter().any(|event| event["verb"] == "list" && event["objectRef"]["resource"] == "widgets"));
    assert!(events.iter().any(|event| event["verb"] == "create" && event["objectRef"]["name"] == "first"));

    let dir = plane.dir().to_owned();
    drop(plane);
    assert!(!dir.exists());
    Ok(())
}

/// How many processes have their working directory below `dir`.
fn processes_in(dir: &Path) -> Result<usize> {
    let working_dirs = std::fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.path().join("cwd").read_link().ok());
    Ok(working_dirs.filter(|cwd| cwd.starts_with(dir)).count())
}

#[tokio::test]
async fn nothing_outlives_a_killed_owner() -> Result<()> {
    let scratch = ScratchDir::new()?;
    let parent = scratch.path().canonicalize()?.join("planes");
    let mut command = Command::new(env!("CARGO_BIN_EXE_testbed"));
    command.args(["run", "--no-controllers", "--dir"]).arg(&parent);
    command.args(["--", "sh", "-c", "kubectl get namespace default -o name && exec sleep 600"]);
    let mut owner = Process::spawn(&mut command, scratch.path().join("log"))?;
    eventually("the command to run", || async { owner.log().find("namespace/default").context(owner.log()) }).await?;
    assert_eq!(processes_in(&parent)?, 2);

    owner.signal("KILL")?;
    eventually("everything to go", || async {
        ensure!(processes_in(&parent)? == 0 && parent.read_dir()?.next().is_none());
        Ok(())
    })
    .await
}
