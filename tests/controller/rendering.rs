//! What specs render to.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{ControlPlane, Options};
use tidb_guard::cluster::{Component, TidbCluster, WorkloadKind};
use tidb_guard::planner::desired::Desired;
use tidb_guard::render;
use tidb_guard::values::Ordinals;

use crate::world::upstream;

fn golden_clusters() -> Result<Vec<Value>> {
    Ok(serde_saphyr::from_str(include_str!("golden/clusters.yaml"))?)
}

#[test]
fn an_upgrade_of_tidb_guard_restarts_no_pod() -> Result<()> {
    let mut rendered = BTreeMap::new();
    for cluster in golden_clusters()?.iter().map(TidbCluster::from_value) {
        assert_eq!(Desired::new(&cluster).refusal, None);
        for spec in cluster.components() {
            let (template, files) = render::server(spec)?;
            let digests =
                [files.digest(), files.script_digest(), render::layout(spec)?].map(|digest| digest.to_string());
            let parts = json!({"digests": digests, "files": files.0, "template": template.mounting("files")});
            rendered.insert(spec.component.set_name(cluster.name()), parts);
        }
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/controller/golden/rendered.yaml");
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(&path, serde_saphyr::to_string(&rendered)?)?;
    }
    let pinned: BTreeMap<String, Value> = serde_saphyr::from_str(&std::fs::read_to_string(path)?)?;
    for (name, parts) in &rendered {
        assert_eq!(Some(parts), pinned.get(name), "this change would restart every such pod; BLESS=1 accepts it");
    }
    Ok(())
}

#[test]
fn another_spelling_of_the_same_spec_restarts_no_pod() {
    let digests = |pd: Value| {
        let cluster =
            TidbCluster::from_value(&json!({"metadata": {"namespace": "db", "name": "shop"}, "spec": {"pd": pd}}));
        let design = Desired::new(&cluster).components.remove(&Component::Pd).map(|part| part.template);
        design.and_then(Result::ok).map(|design| (design.digest, design.files, design.layout))
    };
    let terse =
        json!({"replicas": 1, "requests": {"storage": "1Gi", "cpu": 1.5}, "config": {"log": {"level": "warn"}}});
    let spelled_out = json!({
        "replicas": 5, "requests": {"storage": "1024Mi", "cpu": "1500m"}, "config": "[schedule]\n[log]\n level='warn' # x",
        "baseImage": "pingcap/pd", "schedulerName": "default-scheduler", "imagePullPolicy": "IfNotPresent", "affinity": {},
    });
    assert!(digests(terse.clone()).is_some());
    assert_eq!(digests(terse), digests(spelled_out));
}

#[test]
fn a_spec_that_cannot_be_rendered_names_the_field() {
    let fault = |tidb: Value| {
        let cluster = TidbCluster::from_value(&json!({"metadata": {"name": "shop"}, "spec": {"tidb": tidb}}));
        Desired::new(&cluster)
            .components
            .remove(&Component::Tidb)
            .and_then(|part| part.template.err())
            .map(|error| error.to_string())
    };
    assert_eq!(
        fault(json!({"config": "log = 'info'"})).as_deref(),
        Some("spec.tidb.config gives log.file a plain value, and it must be a table")
    );
    assert_eq!(
        fault(json!({"slowLogVolumeName": "x"})).as_deref(),
        Some("spec.tidb.slowLogVolumeName names no mounted volume")
    );
}

#[test]
fn any_root_password_becomes_one_sql_string() -> Result<()> {
    let spec = json!({"tidb": {"initializer": {"createPassword": true}}});
    let cluster = TidbCluster::from_value(&json!({"metadata": {"name": "shop"}, "spec": spec}));
    let (_, files) = render::server(cluster.components().next().ok_or(std::fmt::Error)?)?;
    let directory = tempfile::tempdir()?;
    std::fs::write(directory.path().join("root"), r"a'b\c%s $d")?;
    let script = files.0[render::SCRIPT_KEY].replace("/var/lib/tidb-password", ".").replace("/var/lib/tidb-init", ".");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &script.replace("/tidb-server", "true")]).env("POD_NAME", "p").current_dir(&directory);
    assert!(shell.status()?.success());
    let sql = std::fs::read_to_string(directory.path().join("init.sql"))?;
    assert_eq!(sql, "ALTER USER 'root'@'%' IDENTIFIED BY 'a\\'b\\\\c%s $d';\n");
    Ok(())
}

#[tokio::test]
async fn the_api_server_accepts_every_object_and_pod() -> Result<()> {
    let mut clusters = golden_clusters()?;
    for entry in upstream("examples").map(std::fs::read_dir).transpose()?.into_iter().flatten() {
        let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(
            &std::fs::read_to_string(entry?.path())?,
            serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins },
        )?;
        clusters.extend(documents.into_iter().filter(|document| document["kind"] == "TidbCluster"));
    }
    let mut objects = Vec::new();
    for mut document in clusters {
        json_patch::merge(&mut document, &json!({"metadata": {"namespace": "default", "uid": "u"}}));
        let cluster = TidbCluster::from_value(&document);
        if let Some((_, why)) = Desired::new(&cluster).refusal {
            assert!(["spec.cluster", "spec.pdms", "spec.pd.mode"].iter().any(|field| why.contains(field)), "{why}");
            continue;
        }
        for spec in cluster.components() {
            let set = render::stateful_set(spec, WorkloadKind::Native, &Ordinals::from_iter([0]), "files")?;
            objects.extend([
                pod_of(&set),
                set,
                render::config_map(&cluster, spec.component, "files", &render::server(spec)?.1),
            ]);
            objects.extend(render::applied_objects(spec).into_iter().map(|applied| applied.object));
        }
    }
    objects.sort_by_cached_key(Value::to_string);
    objects.dedup();

    let plane = ControlPlane::start(Options { controllers: false, ..Options::default() }).await?;
    for needed in ["serviceaccount default", "serviceaccount database", "priorityclass high --value 1"] {
        plane.kubectl(&["create"].into_iter().chain(needed.split(' ')).collect::<Vec<_>>()).await?.ok()?;
    }
    let (client, params) = (plane.client()?, "dryRun=All&fieldValidation=Strict");
    for object in objects {
        let (version, kind) =
            (object["apiVersion"].as_str().unwrap_or_default(), object["kind"].as_str().unwrap_or_default());
        let root = if version == "v1" { "api" } else { "apis" };
        let url = format!("/{root}/{version}/namespaces/default/{}s?{params}", kind.to_lowercase());
        let request = hyper::Request::post(url).header("content-type", "application/json");
        client
            .request_text(request.body(object.to_string().into_bytes())?)
            .await
            .map_err(|error| anyhow::anyhow!("{error}: {object:#}"))?;
    }
    Ok(())
}

/// The API server checks a pod more closely than a template.
fn pod_of(set: &Value) -> Value {
    let mut pod = set["spec"]["template"].clone();
    json_patch::merge(&mut pod, &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}}));
    let claims = set["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
    let claims =
        claims.map(|claim| json!({"name": claim["metadata"]["name"], "persistentVolumeClaim": {"claimName": "claim"}}));
    if let Some(volumes) = pod["spec"]["volumes"].as_array_mut() {
        volumes.extend(claims);
    }
    pod
}
