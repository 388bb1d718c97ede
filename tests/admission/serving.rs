//! Certificate rotation, shutdown, and reviews that no API server would send.

use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use testbed::{Identity, eventually};

use crate::support::cluster::Edited;
use crate::support::stack::Stack;
use crate::support::webhook::Webhook;
use crate::support::{cluster, tidb_guard};

/// As the kubelet updates a Secret volume: a new folder, and a symlink renamed over `..data`.
fn swap_in(volume: &Path, generation: &str, certificate: &str, key: &str) {
    std::fs::create_dir_all(volume.join(generation)).unwrap();
    std::fs::write(volume.join(generation).join("tls.crt"), certificate).unwrap();
    std::fs::write(volume.join(generation).join("tls.key"), key).unwrap();
    std::os::unix::fs::symlink(generation, volume.join("..data_tmp")).unwrap();
    std::fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
}

async fn until_serving(webhook: &Webhook<'_>, identity: &Identity) {
    let wanted = CertificateDer::from_pem_slice(identity.cert_pem.as_bytes()).unwrap();
    let probe = || async {
        anyhow::ensure!(webhook.connect().await?.leaf == *wanted, "another certificate");
        Ok(())
    };
    eventually("the certificate", probe).await.unwrap();
}

async fn until_logged(webhook: &Webhook<'_>, text: &str) {
    eventually(text, || async { webhook.process.log().find(text).ok_or(anyhow::anyhow!("not logged")) }).await.unwrap();
}

#[tokio::test]
async fn follows_a_secret_volume_and_keeps_the_last_good_pair() {
    let (stack, volume) = (Stack::shared().await, tempfile::tempdir().unwrap());
    let [first, second] = [(); 2].map(|()| stack.authority.issue(&["127.0.0.1"]).unwrap());
    swap_in(volume.path(), "1", &first.cert_pem, &first.key_pem);
    let [cert, key] = ["tls.crt", "tls.key"].map(|name| volume.path().join("..data").join(name).display().to_string());
    let webhook = Webhook::start(stack, "rotation", &["--tls-cert", &cert, "--tls-key", &key]).await;
    let review = cluster::review(None, &cluster::manifest("rotation")).to_string();
    let mut opened_before = webhook.connect().await.unwrap();
    assert_eq!(opened_before.post("/mutate", review.clone()).await.unwrap().0, 200);

    swap_in(volume.path(), "2", &second.cert_pem[..200], &second.key_pem);
    until_logged(&webhook, "is not a whole PEM certificate").await;
    swap_in(volume.path(), "3", &second.cert_pem, &first.key_pem);
    until_logged(&webhook, "is not the key of").await;
    until_serving(&webhook, &first).await;

    swap_in(volume.path(), "4", &second.cert_pem, &second.key_pem);
    until_serving(&webhook, &second).await;
    assert_eq!(opened_before.post("/mutate", review.clone()).await.unwrap().0, 200);

    let metrics = webhook.until_ops("/metrics", "# EOF").await;
    let value = |name: &str| {
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(name)?.rsplit(' ').next()?.parse::<i64>().ok())
            .expect(&metrics)
    };
    assert!(value("tidb_guard_certificate_expiry_timestamp_seconds") > jiff::Timestamp::now().as_second());
    assert!(value("tidb_guard_certificate_reload_failures_total") >= 2);
}

#[tokio::test]
async fn goes_unready_keeps_serving_and_finishes_what_is_in_flight() {
    let stack = Stack::shared().await;
    let mut webhook = Webhook::start(stack, "drain", &["--drain-delay", "4s"]).await;
    let shop = cluster::manifest("drain").running();
    stack.pd.set_fault("drain", "shop", Some(testbed::pd::Fault::Hang));
    let slow =
        stack.with_uid(&cluster::review(Some(&shop), &shop.with(json!({"spec.tikv.replicas": 1})))).await.to_string();

    webhook.process.signal("TERM").unwrap();
    webhook.until_ops("/readyz", "shutting down").await;
    // Each review outlasts a good part of the delay, so one is in flight when it ends.
    let mut answered = 0;
    while let Ok(mut connection) = webhook.connect().await {
        let (status, body) = connection.post("/validate", slow.clone()).await.unwrap();
        assert!(status == 200 && body.contains("tikv-quorum-loss"), "{body}");
        assert!(!connection.is_kept().await, "a leaving replica must send its clients elsewhere");
        answered += 1;
    }
    assert!(answered > 0);
    assert!(webhook.process.wait().await.unwrap().success());
}

#[tokio::test]
async fn refuses_an_object_that_it_cannot_understand_under_the_reviews_uid() {
    let webhook = Webhook::start(Stack::shared().await, "garbled", &[]).await;
    let shop = cluster::manifest("garbled").running();
    let garbled = [
        (shop.with(json!({"spec.pd.replicas": "three"})), "spec.pd.replicas"),
        (shop.with(json!({"spec.pd.replicas": -1})), "spec.pd.replicas"),
        (shop.with(json!({"spec.tikv": []})), "spec.tikv"),
        (shop.with(json!({"spec": "none"})), "spec"),
        (shop.with(json!({"#team": 7})), "metadata.labels.team"),
        (shop.with(json!({"spec": null})), "spec"),
    ];
    for (object, field) in garbled {
        let refused = webhook.ask("/validate", &cluster::review(Some(&shop), &object)).await;
        assert_eq!([&refused["uid"], &refused["status"]["code"]], [&json!("the-uid"), &json!(403)], "{object}");
        let causes = refused["status"]["details"]["causes"].as_array().unwrap();
        assert_eq!(
            causes.iter().map(|one| (&one["reason"], &one["field"])).collect::<Vec<_>>(),
            [(&json!("spec-invalid"), &json!(field))]
        );

        assert_eq!(
            webhook.ask("/validate", &cluster::review(Some(&object), &shop)).await["allowed"],
            true,
            "repairing {object}"
        );
        assert_eq!(
            webhook.ask("/mutate", &cluster::review(None, &object)).await,
            json!({"uid": "the-uid", "allowed": true})
        );
    }
    for no_object in [json!(7), Value::Null] {
        let review = cluster::review(None, &no_object).to_string();
        assert_eq!(webhook.connect().await.unwrap().post("/validate", review).await.unwrap().0, 400);
    }
    let bad_status = shop.with(json!({"status": [1]}));
    assert_eq!(
        webhook.ask("/validate", &cluster::review(Some(&bad_status), &shop.with(json!({"spec.pd.replicas": 5})))).await
            ["allowed"],
        true
    );
}

#[test]
fn does_not_start_without_a_certificate() {
    let dir = tempfile::tempdir().unwrap();
    let kubeconfig = json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": format!("http://127.0.0.1:{}", testbed::free_port().unwrap())}}],
    });
    std::fs::write(dir.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    let run = tidb_guard(
        dir.path(),
        &["webhook", "--kubeconfig", "kubeconfig", "--tls-cert", "no.crt", "--tls-key", "no.key"],
        "",
    );
    let last_words: Value = serde_json::from_str(&run.stderr).unwrap();
    assert_eq!(run.code, 2);
    assert!(last_words["message"].as_str().unwrap().starts_with("cannot read no.crt"), "{last_words}");
}
