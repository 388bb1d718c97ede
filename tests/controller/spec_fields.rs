//! Fields and annotations that ask for more than a pod template.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::PersistentVolume;
use kube::api::{Api, Patch};
use serde_json::{Value, json};
use testbed::eventually;

use crate::cluster::{Cluster, NAME, keys, spec, with};
use crate::process::Controller;
use crate::world::World;

#[tokio::test]
async fn are_carried_out() -> Result<()> {
    let world = World::start(None).await?;
    let controller = world.controller(&[])?;
    let scenarios = tokio::try_join!(
        pd_settings_are_synced_or_reported(&world),
        volumes_grow_and_keep_their_policy(&world),
        tiflash_gains_a_claim_and_is_removed(&world),
        a_claim_made_by_hand_is_used(&world),
        a_mistyped_class_has_a_way_out(&world),
        the_largest_replica_count_adds_a_few_pods_at_a_time(&world),
        in_place_and_paused_restart_nothing(&world, &controller),
        what_others_break_is_put_back(&world),
        users_text_reaches_the_servers_as_text(&world),
    );
    controller.explain(scenarios).map(drop)
}

async fn pd_settings_are_synced_or_reported(world: &World) -> Result<()> {
    let config = |limit: u32, replicas: u32| {
        let replication = json!({"max-replicas": replicas, "location-labels": ["zone", "host"]});
        json!({"pd": {"config": {"schedule": {"leader-schedule-limit": limit}, "replication": replication}}})
    };
    let cluster = Cluster::create(
        &world.client,
        "settings",
        with(with(spec(1, 3), config(4, 3)), json!({"tikv": {"storeLabels": ["kubernetes.io/hostname"]}})),
    )
    .await?;
    cluster.settles().await?;
    let held = async |key: &str| {
        let reply =
            world.pd.with_site("settings", NAME, |site| site.handle(&testbed::pd::Request::get("/pd/api/v1/config")));
        anyhow::Ok(serde_json::from_str::<Value>(&reply.context("no PD")?.body)?.pointer(key).cloned())
    };
    let node = cluster.object("Pod", "shop-tikv-0").await?["spec"]["nodeName"].take();
    eventually("store labels", || async {
        let labels = world.pd.with("settings", NAME, |pd| pd.store_mut("shop-tikv-0").labels.clone());
        ensure!(labels.get("kubernetes.io/hostname") == labels.get("host"));
        ensure!(json!(labels.get("host")) == node && labels.get("zone").is_some_and(|zone| zone.starts_with("zone-")));
        Ok(())
    })
    .await?;

    cluster.edit(config(8, 3)).await?;
    cluster.says(&["PDSettingsDrifted=True", "schedule.leader-schedule-limit is 4 in PD and 8 in the spec"]).await?;
    cluster.edit_annotated(json!({"tidb-guard.dev/pd-config": "sync"}), json!({})).await?;
    cluster.settles().await?;
    assert_eq!(held("/schedule/leader-schedule-limit").await?, Some(json!(8)));

    world
        .pd
        .with("settings", NAME, |pd| pd.set_config("schedule.leader-schedule-limit", 0))
        .map_err(anyhow::Error::msg)?;
    cluster.says(&["PDSettingsDrifted=True", "is 0 in PD and 8 in the spec"]).await?;
    cluster.edit(config(8, 4)).await?;
    cluster.says(&["Blocked=True ReplicationUnsafe", "only 3 TiKV stores"]).await?;
    cluster.edit(json!({"tikv": {"replicas": 4}})).await?;
    cluster.settles().await?;
    assert_eq!(held("/replication/max-replicas").await?, Some(json!(4)));
    assert_eq!(held("/schedule/leader-schedule-limit").await?, Some(json!(0)), "an emergency change was undone");
    Ok(())
}

async fn volumes_grow_and_keep_their_policy(world: &World) -> Result<()> {
    let wal =
        |size: &str| json!({"storageVolumes": [{"name": "wal", "storageSize": size, "mountPath": "/var/lib/wal"}]});
    let spec = with(spec(1, 1), json!({"pd": {"storageClassName": "fixed"}, "tikv": wal("1Gi")}));
    let cluster = Cluster::create(&world.client, "volumes", spec).await?;
    cluster.settles().await?;
    let policy = async || {
        let volume =
            cluster.claim("tikv-wal-shop-tikv-0").await?.spec.and_then(|spec| spec.volume_name).context("unbound")?;
        let volume = Api::<PersistentVolume>::all(world.client.clone()).get(&volume).await?;
        volume.spec.and_then(|spec| spec.persistent_volume_reclaim_policy).context("no policy")
    };
    eventually("Retain", || async {
        ensure!(policy().await? == "Retain");
        Ok(())
    })
    .await?;

    let pods = cluster.pods().await?;
    let bigger = json!({"pd": {"requests": {"storage": "2Gi"}}, "tikv": wal("5Gi"), "pvReclaimPolicy": "Delete"});
    cluster.edit(bigger).await?;
    cluster.says(&["Blocked=True VolumeCannotGrow", "pd-shop-pd-0", "class fixed"]).await?;
    assert_eq!(cluster.settles().await?["tikv"]["volumes"]["tikv-wal"]["currentCapacity"], "5Gi");
    eventually("Delete", || async {
        ensure!(policy().await? == "Delete");
        Ok(())
    })
    .await?;
    assert_eq!(cluster.pods().await?, pods);
    let set = json!(cluster.api("apps", "v1", "StatefulSet").get("shop-tikv").await?);
    assert_eq!(set["spec"]["volumeClaimTemplates"][1]["spec"]["resources"]["requests"]["storage"], "5Gi");
    Ok(())
}

async fn tiflash_gains_a_claim_and_is_removed(world: &World) -> Result<()> {
    let claim = json!({"resources": {"requests": {"storage": "1Gi"}}});
    let tiflash = |claims: usize| json!({"tiflash": {"replicas": 2, "storageClaims": vec![&claim; claims]}});
    let cluster = Cluster::create(&world.client, "claims", with(spec(1, 3), tiflash(1))).await?;
    let before = cluster.settles().await?;
    cluster.edit(tiflash(2)).await?;
    let after = cluster.settles().await?;
    assert_eq!(keys(&after["tiflash"]["stores"]), keys(&before["tiflash"]["stores"]));
    assert_eq!(after["tiflash"]["volumes"]["data1"]["boundCount"], 2);

    cluster.edit(json!({"tiflash": null})).await?;
    cluster.says(&["Blocked=True ComponentRemoved"]).await?;
    cluster.edit(with(tiflash(2), json!({"tiflash": {"replicas": 0}}))).await?;
    assert_eq!(keys(&cluster.settles().await?["tiflash"]["tombstoneStores"]).len(), 2);
    cluster.edit(json!({"tiflash": null})).await?;
    eventually("TiFlash's objects to go", || async {
        ensure!(cluster.api("", "v1", "Service").get_opt("shop-tiflash-peer").await?.is_none());
        Ok(())
    })
    .await
}

async fn a_claim_made_by_hand_is_used(world: &World) -> Result<()> {
    let cluster = Cluster::in_new_namespace(&world.client, "by-hand").await?;
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"namespace": "by-hand", "name": "pd-shop-pd-0"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "7Gi"}}},
    });
    world.plane.apply(&claim.to_string()).await?;
    cluster.submit(json!({"spec": spec(1, 0)})).await?;
    assert_eq!(cluster.settles().await?["pd"]["volumes"]["pd"]["currentCapacity"], "7Gi");
    Ok(())
}

async fn a_mistyped_class_has_a_way_out(world: &World) -> Result<()> {
    let class = |name: &str| json!({"pd": {"storageClassName": name}});
    let cluster = Cluster::create(&world.client, "class", with(spec(1, 0), class("stanadrd"))).await?;
    cluster.says(&["Founding", "unschedulable"]).await?;
    cluster.edit(class("standard")).await?;
    cluster.says(&["Blocked=True VolumeUnbound", "pd-shop-pd-0"]).await?;
    eventually("the new claim template", || async {
        let set = cluster.api("apps", "v1", "StatefulSet").get("shop-pd").await?;
        ensure!(set.data["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"] == "standard");
        Ok(())
    })
    .await?;
    cluster.delete("PersistentVolumeClaim", "pd-shop-pd-0").await?;
    cluster.settles().await.map(drop)
}

async fn the_largest_replica_count_adds_a_few_pods_at_a_time(world: &World) -> Result<()> {
    let never_starts = json!({"tikv": null, "tidb": {"replicas": i32::MAX, "version": "bad"}});
    let cluster = Cluster::create(&world.client, "huge", with(spec(1, 0), never_starts)).await?;
    cluster.says(&["Blocked=True TooManyReplicas"]).await?;
    cluster.status_shows("to create TiDB", |status| status["tidb"]["statefulSet"]["replicas"] == 16).await?;
    world.passes("huge", NAME, 3).await?;
    assert_eq!(cluster.ordinals("tidb").await?.len(), 16);
    Ok(())
}

async fn in_place_and_paused_restart_nothing(world: &World, controller: &Controller) -> Result<()> {
    let cluster =
        Cluster::create(&world.client, "quiet", with(spec(1, 1), json!({"configUpdateStrategy": null}))).await?;
    cluster.settles().await?;
    let pods = cluster.pods().await?;
    cluster.edit(json!({"tikv": {"config": "[log]\nlevel = 'warn'"}})).await?;
    cluster.settles().await?;
    let volumes = cluster.object("Pod", "shop-tikv-0").await?["spec"]["volumes"].take();
    let mounted = volumes.as_array().into_iter().flatten().find_map(|volume| volume["configMap"]["name"].as_str());
    assert_eq!(
        cluster.object("ConfigMap", mounted.context("no config")?).await?["data"]["config-file"],
        "[log]\nlevel = \"warn\"\n"
    );

    cluster
        .edit(json!({"configUpdateStrategy": "RollingUpdate", "tikv": {"config": {"log": {"level": "warn"}}}}))
        .await?;
    cluster.settles().await?;
    let done = controller.actions("quiet").len();
    cluster.edit(json!({"paused": true, "version": "v8.5.2", "tikv": {"replicas": 2}})).await?;
    cluster.says(&["Blocked=True Paused"]).await?;
    world.passes("quiet", NAME, 2).await?;
    assert_eq!((cluster.pods().await?, controller.actions("quiet").len()), (pods, done));

    cluster.edit(json!({"paused": false})).await?;
    assert_eq!(cluster.settles().await?["tikv"]["statefulSet"]["updatedReplicas"], 2);
    let maps = cluster
        .api("", "v1", "ConfigMap")
        .list(&kube::api::ListParams::default().labels("app.kubernetes.io/component=tikv"))
        .await?;
    assert_eq!(maps.items.len(), 1);
    Ok(())
}

async fn what_others_break_is_put_back(world: &World) -> Result<()> {
    let cluster = Cluster::create(&world.client, "drift", spec(1, 0)).await?;
    cluster.settles().await?;
    let (pods, sets, services) =
        (cluster.pods().await?, cluster.api("apps", "v1", "StatefulSet"), cluster.api("", "v1", "Service"));
    let tampering = json!({"spec": {"template": {"spec": {"priorityClassName": "other"}}}});
    sets.patch("shop-pd", &Default::default(), &Patch::Merge(tampering)).await?;
    services.patch("shop-pd", &Default::default(), &Patch::Merge(json!({"spec": {"selector": {"a": "b"}}}))).await?;
    cluster.delete("Service", "shop-pd-peer").await?;
    eventually("all to be put back", || async {
        ensure!(sets.get("shop-pd").await?.data["spec"]["template"]["spec"]["priorityClassName"].is_null());
        ensure!(services.get("shop-pd").await?.data["spec"]["selector"]["a"].is_null());
        Ok(services.get("shop-pd-peer").await.map(drop)?)
    })
    .await?;

    // Neither slots that a native StatefulSet cannot have, nor a new template under OnDelete, touch a pod.
    let by_hand = json!({"statefulSetUpdateStrategy": "OnDelete", "version": "v8.5.2"});
    cluster.edit_annotated(json!({"pd.tidb.pingcap.com/delete-slots": "[0]"}), by_hand).await?;
    cluster.says(&["Blocked=True DeleteSlotsWithoutASTS", "PD is OnDelete, and has 1 pod to delete"]).await?;
    assert_eq!(cluster.pods().await?, pods);
    Ok(())
}

async fn users_text_reaches_the_servers_as_text(world: &World) -> Result<()> {
    let (argument, directory) = ("--note=it's $(exit 3) `exit 4` \"$HOME\"", "my data; $x");
    let tidb = json!({"replicas": 1, "arguments": [argument], "initializer": {"createPassword": true}});
    let spec =
        with(spec(1, 1), json!({"clusterDomain": "cluster.local", "pd": {"dataSubDir": directory}, "tidb": tidb}));
    let cluster = Cluster::create(&world.client, "text", spec).await?;
    let status = cluster.settles().await?;
    assert_eq!(status["pd"]["leader"]["name"], "shop-pd-0.shop-pd-peer.text.svc.cluster.local");
    assert!(world.nodes.argv("text", "shop-pd-0").contains(&format!("--data-dir=/var/lib/pd/{directory}")));
    assert_eq!(world.nodes.argv("text", "shop-tidb-0").last().map(String::as_str), Some(argument));
    assert!(
        cluster.object("Secret", "shop-init").await?["data"]["root"]
            .as_str()
            .is_some_and(|password| password.len() >= 32)
    );
    Ok(())
}
