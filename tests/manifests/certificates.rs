//! The chain of names from the webhook configurations to the key that the pods serve.

use std::process::Command;

use anyhow::Result;
use serde_json::json;
use testbed::{ControlPlane, Options};

use crate::support::{MOVED_STANDALONE, Rendered, list, path, text};

fn assert_names_agree(install: &Rendered, namespace: &str) {
    let configurations = install.all("WebhookConfiguration");
    assert_eq!(configurations.len(), 2);
    for configuration in configurations {
        let source = text(&configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]);
        let name = source.strip_prefix(&format!("{namespace}/")).unwrap_or_else(|| panic!("{source} is elsewhere"));
        let serving = install.named("Certificate", &json!(name));
        let issuer = install.named("Issuer", &serving["spec"]["issuerRef"]["name"]);
        let authority = install.named("Certificate", &json!("tidb-guard-ca"));
        assert_eq!(authority["spec"]["secretName"], issuer["spec"]["ca"]["secretName"]);
        assert_eq!(authority["spec"]["isCA"], true);
        let root = install.named("Issuer", &authority["spec"]["issuerRef"]["name"]);
        assert_eq!(root["spec"], json!({"selfSigned": {}}));

        for webhook in list(&configuration["webhooks"]) {
            let target = &webhook["clientConfig"]["service"];
            assert_eq!(target["namespace"], namespace);
            assert_eq!(serving["spec"]["dnsNames"], json!([format!("{}.{namespace}.svc", text(&target["name"]))]));
            let (service, deployment) =
                (install.named("Service", &target["name"]), install.named("Deployment", &target["name"]));
            let pod = &deployment["spec"]["template"];
            assert_eq!(service["spec"]["selector"], pod["metadata"]["labels"]);
            assert_eq!(pod["spec"]["volumes"][0]["secret"]["secretName"], serving["spec"]["secretName"]);
            for object in [serving, issuer, authority, root, service, deployment] {
                assert_eq!(object["metadata"]["namespace"], namespace);
            }
        }
    }
}

#[test]
fn names_agree_in_any_namespace() -> Result<()> {
    assert_names_agree(&Rendered::folder("manifests/beside-operator")?, "tidb-guard");
    assert_names_agree(&Rendered::folder("manifests/standalone")?, "tidb-guard");
    assert_names_agree(&Rendered::folder("manifests/examples/overlay")?, "database-guard");
    assert_names_agree(&Rendered::overlay(MOVED_STANDALONE)?, "moved");
    Ok(())
}

#[test]
fn the_component_takes_cert_manager_out_and_nothing_else() -> Result<()> {
    let with = Rendered::folder("manifests/standalone")?;
    let without = Rendered::overlay(
        "{resources: [ROOT/manifests/standalone], components: [ROOT/webhook-certs/without-cert-manager],
          transformers: [ROOT/manifests/wiring]}",
    )?;
    assert!(!without.yaml.contains("cert-manager"));
    assert_eq!(without.objects.len() + Rendered::folder("webhook-certs")?.objects.len(), with.objects.len());
    Ok(())
}

#[tokio::test]
async fn the_objects_fit_cert_managers_schema() -> Result<()> {
    let crds = path("../shared/upstream/cert-manager.crds.yaml");
    if !crds.exists() {
        eprintln!("skipped: {} is not there", crds.display());
        return Ok(());
    }
    let plane = ControlPlane::start(Options { controllers: false, ..Options::default() }).await?;
    plane.install_crds(crds).await?;
    plane.kubectl(&["create", "namespace", "tidb-guard"]).await?.ok()?;
    let mut objects = Rendered::folder("webhook-certs")?;
    objects.apply(&plane).await?;

    objects.yaml = objects.yaml.replace("renewBefore", "renewAfter");
    assert!(objects.apply(&plane).await.is_err_and(|error| error.to_string().contains("renewAfter")));
    Ok(())
}

#[test]
fn no_private_key_is_committed() -> Result<()> {
    assert!(Rendered::folder("manifests/standalone")?.all("Secret").is_empty());
    if !path(".git").exists() {
        eprintln!("skipped: this is not a git checkout");
        return Ok(());
    }
    let search = ["grep", "--files-with-matches", "-E", "-e", "^ *-----BEGIN [A-Z ]*PRIVATE KEY-----"];
    let found = Command::new("git").args(search).current_dir(path("")).output()?;
    assert_eq!(found.status.code(), Some(1), "{found:?}");
    Ok(())
}
