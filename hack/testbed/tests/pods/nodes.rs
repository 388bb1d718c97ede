use anyhow::Result;
use serde_json::json;
use testbed::pd::StoreState;

use crate::{until, world};

#[tokio::test]
async fn scripts_found_join_and_fail_by_pds_rules() -> Result<()> {
    let world = world().await?;
    let (pd, nodes) = (&world.pd, &world.nodes);
    world.plane.apply(include_str!("shop.yaml")).await?;
    world.expect("pods -l app=pd", ".items[*].status.phase", "Running Running Running").await?;
    assert!(pd.with_site("default", "shop", |site| site.foundings.is_empty()));

    world.kubectl("annotate pods -l app=pd start=yes").await?;
    world.expect("sts shop-pd shop-tikv", ".items[*].status.readyReplicas", "3 2").await?;
    pd.with("default", "shop", |cluster| {
        assert_eq!((cluster.members.len(), cluster.stores.len()), (3, 2));
        assert_eq!(cluster.config().get("replication.max-replicas"), 2);
        assert_eq!(cluster.store("shop-tikv-0").map(|s| (s.version.as_str(), s.capacity)), Some(("8.5.1", 1 << 30)));
    });
    assert_eq!(nodes.argv("default", "shop-pd-1")[..3], ["/pd-server", "--name=shop-pd-1", "--data-dir=/var/lib/pd"]);
    let log = nodes.log("default", "shop-tikv-0");
    assert!(log.contains("uid=") && !log.contains("uid=0\n"), "{log}");

    let store_is =
        |state| pd.with("default", "shop", |c| c.store("shop-tikv-1").is_some_and(|s| c.state_of(s) == state));
    nodes.kill("default", "shop-tikv-1");
    // kubectl can miss the moment in which no pod has this name, and would then wait for ever.
    world.kubectl("delete pod shop-tikv-1 --wait=false").await?;
    until("the store to go Down", || store_is(StoreState::Down)).await?;
    nodes.revive("default", "shop-tikv-1");
    until("the store to come back", || store_is(StoreState::Up)).await?;
    assert_eq!(nodes.starts("default", "shop-tikv-1"), 2);
    assert_eq!(pd.with("default", "shop", |cluster| cluster.stores.len()), 2);

    let logs = |pod, text: &'static str| until(text, move || nodes.log("default", pod).contains(text));
    nodes.corrupt_volumes("default", "shop-tikv-1")?;
    logs("shop-tikv-1", "input/output error").await?;
    nodes.wipe_volumes("default", "shop-tikv-1")?;
    logs("shop-tikv-1", "duplicated store address").await?;
    nodes.wipe_volumes("default", "shop-pd-2")?;
    logs("shop-pd-2", "missing data or join a duplicated pd").await?;
    assert_eq!(pd.with_site("default", "shop", |site| site.foundings.len()), 1);
    nodes.wipe_volumes("default", "shop-pd-0")?;
    until("the brain to split", || pd.with_site("default", "shop", |site| site.is_split())).await
}

#[tokio::test]
async fn a_pod_waits_for_its_image_its_config_and_a_fix() -> Result<()> {
    let world = world().await?;
    world.pd.seed("default", "solo", &Default::default())?;
    let pod = "
apiVersion: v1
kind: Pod
metadata: {name: solo-tidb-0}
spec:
  volumes: [{name: config, configMap: {name: solo}}]
  containers:
  - name: tidb
    image: pingcap/tidb:missing
    command: [/tidb-server, --path=solo-pd:2379, --config=/etc/tidb/file]
    readinessProbe: {tcpSocket: {port: 4000}}
    volumeMounts: [{name: config, mountPath: /etc/tidb}]";
    let waits = |reason| world.expect("pod solo-tidb-0", ".status.containerStatuses[0].state.waiting.reason", reason);
    world.plane.apply(pod).await?;
    waits("ImagePullBackOff").await?;
    world.kubectl("set image pod/solo-tidb-0 tidb=pingcap/tidb:v8.5.1").await?;
    waits("ContainerCreating").await?;
    world.kubectl("create configmap solo --from-literal=file=simulate-crash=true").await?;
    waits("CrashLoopBackOff").await?;
    world.kubectl(r#"patch configmap solo -p {"data":{"file":""}}"#).await?;
    world.expect("pod solo-tidb-0", ".status.containerStatuses[0].ready", "true").await
}

#[tokio::test]
async fn tiflash_registers_by_the_files_that_its_script_writes() -> Result<()> {
    let world = world().await?;
    world.pd.seed("default", "olap", &Default::default())?;
    world.plane.apply(include_str!("tiflash.yaml")).await?;
    world.expect("pod olap-tiflash-7", ".status.containerStatuses[0].ready", "true").await?;
    let store = world.pd.with("default", "olap", |cluster| cluster.store("olap-tiflash-7").cloned());
    assert!(store.is_some_and(|store| store.is_tiflash()));
    Ok(())
}

#[tokio::test]
async fn volumes_grow_and_are_reclaimed() -> Result<()> {
    let world = world().await?;
    let claim = |name: &str, class: &str, size: &str| {
        let spec = json!({
            "storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}},
        });
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
            .to_string()
    };
    world.plane.apply(&claim("grown", "standard", "1Gi")).await?;
    world.plane.apply(&claim("kept", "fixed", "1Gi")).await?;
    world.expect("pvc grown kept", ".items[*].status.phase", "Bound Bound").await?;
    assert!(world.plane.apply(&claim("kept", "fixed", "2Gi")).await.is_err());
    world.plane.apply(&claim("grown", "standard", "2Gi")).await?;
    world.expect("pvc grown", ".status.capacity.storage", "2Gi").await?;

    let grown = world.get("pvc grown", ".spec.volumeName").await?;
    let kept = world.get("pvc kept", ".spec.volumeName").await?;
    world.kubectl(&format!(r#"patch pv {kept} -p {{"spec":{{"persistentVolumeReclaimPolicy":"Retain"}}}}"#)).await?;
    world.kubectl("delete pvc kept grown").await?;
    world.expect(&format!("pv {grown} --ignore-not-found"), ".metadata.name", "").await?;
    world.expect(&format!("pv {kept}"), ".status.phase", "Released").await
}
