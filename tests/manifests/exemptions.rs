//! Which writes the matchConditions let past. No webhook pod runs here, so every other write fails.

use anyhow::{Result, ensure};
use testbed::{ControlPlane, eventually};

use crate::support::{MOVED_STANDALONE, Rendered, control_plane, read};

const SPEC_EDIT: &str = r#"patch tc shop --type=merge -p {"spec":{"timezone":"Asia/Tokyo"}}"#;
const OPERATOR: &str = "system:serviceaccount:tidb-admin:tidb-controller-manager";

/// Whether a dry run of the command needs the webhook. The user may do anything, so only the name matters.
async fn is_reviewed(plane: &ControlPlane, user: &str, command: &str) -> Result<bool> {
    let mut args = vec!["-n", "db", "--as", user, "--as-group", "system:masters"];
    args.extend(command.split(' ').chain(["--dry-run=server"]));
    let output = plane.kubectl(&args).await?;
    let was_called = output.stderr.contains("failed calling webhook");
    ensure!(was_called || output.success(), "{command}: {}", output.stderr);
    Ok(was_called)
}

async fn install(plane: &ControlPlane, install: Rendered, reconciler: &str, stranger: &str) -> Result<()> {
    install.apply(plane).await?;
    eventually(reconciler, || async {
        ensure!(is_reviewed(plane, stranger, SPEC_EDIT).await?, "{stranger} is exempt");
        ensure!(!is_reviewed(plane, reconciler, SPEC_EDIT).await?, "{reconciler} is not exempt");
        Ok(())
    })
    .await
}

async fn plane_with_a_cluster() -> Result<ControlPlane> {
    let plane = control_plane().await?;
    // Created, not applied, so that they have no annotations.
    for example in ["cluster", "policy"] {
        let manifest = read(&format!("manifests/examples/{example}.yaml"))?;
        plane.kubectl_with_input(&["create", "-f", "-"], &manifest).await?.ok()?;
    }
    Ok(plane)
}

#[tokio::test]
async fn only_status_finalizers_and_the_emptying_of_a_namespace_go_unreviewed() -> Result<()> {
    let plane = plane_with_a_cluster().await?;
    install(&plane, Rendered::folder("manifests/beside-operator")?, OPERATOR, "tenant").await?;
    let namespaces = "system:serviceaccount:kube-system:namespace-controller";
    let policy_edit = r#"patch gp production --type=merge -p {"spec":{"defaultLevel":"audit"}}"#;
    for (user, command, expected) in [
        ("tenant", r#"patch tc shop --type=merge -p {"status":{"clusterID":"1"}}"#, false),
        ("tenant", r#"patch tc shop --type=merge -p {"metadata":{"finalizers":["example.com/a"]}}"#, false),
        ("tenant", r#"patch tc shop --type=merge -p {"status":{"clusterID":"1"},"spec":{"paused":true}}"#, true),
        ("tenant", "label tc shop a=b", true),
        ("tenant", "annotate tc shop a=b", true),
        ("tenant", "delete tc shop", true),
        (namespaces, "delete tc shop", false),
        (namespaces, SPEC_EDIT, true),
        ("system:serviceaccount:kube-system:generic-garbage-collector", "delete tc shop", true),
        ("system:serviceaccount:db:namespace-controller", "delete tc shop", true),
        ("system:serviceaccount:db:tidb-controller-manager", SPEC_EDIT, true),
        (OPERATOR, policy_edit, true),
        ("admin", "label gp production a=b", false),
        ("admin", "delete gp production", false),
    ] {
        assert_eq!(is_reviewed(&plane, user, command).await?, expected, "{user}: {command}");
    }
    let another = read("manifests/examples/cluster.yaml")?.replace("shop", "another");
    let created = plane.kubectl_with_input(&["create", "-f", "-"], &another).await?;
    assert!(created.stderr.contains("failed calling webhook \"validate."), "{created:?}");
    Ok(())
}

#[tokio::test]
async fn each_install_exempts_its_own_reconciler_and_not_the_one_before() -> Result<()> {
    let plane = plane_with_a_cluster().await?;
    let mut before = OPERATOR.to_owned();
    for (rendered, account) in [
        (Rendered::folder("manifests/standalone")?, "tidb-guard:tidb-guard-controller"),
        (Rendered::overlay(MOVED_STANDALONE)?, "moved:tidb-guard-controller"),
        (Rendered::folder("manifests/examples/overlay")?, "operators:tidb-operator"),
    ] {
        let conditions =
            |kind| rendered.all(kind)[0]["webhooks"][0]["matchConditions"].as_array().unwrap()[..2].to_vec();
        assert_eq!(conditions("MutatingWebhookConfiguration"), conditions("ValidatingWebhookConfiguration"));
        let reconciler = format!("system:serviceaccount:{account}");
        install(&plane, rendered, &reconciler, &before).await?;
        before = reconciler;
    }
    Ok(())
}
