//! TiFlash's pod. Its two config files are templates in which the start script replaces `POD_NUM` with the ordinal.

use super::RenderError;
use super::config_file::ConfigFile;
use super::pod::{Files, PodBuilder};
use crate::cluster::Component;

const LOGS: [(&str, &str, &str); 3] = [
    ("serverlog", "logger.log", "/data0/logs/server.log"),
    ("errorlog", "logger.errorlog", "/data0/logs/error.log"),
    ("clusterlog", "flash.flash_cluster.log", "/data0/logs/flash_cluster_manager.log"),
];

pub fn build(pod: &mut PodBuilder<'_>) -> Result<Files, RenderError> {
    let files: Vec<_> = pod.spec.configs().map(ConfigFile::new).collect::<Result<_, _>>()?;
    let (Ok([mut main, mut proxy]), false) = (<[_; 2]>::try_from(files), pod.spec.own.storage_claims.is_empty()) else {
        return Err(RenderError { field: pod.spec.field("storageClaims"), why: "needs at least one claim".into() });
    };
    pod.annotations.insert("tiflash.proxy.prometheus.io/port".into(), "20292".into());
    place_data(pod, &mut main);
    connect(pod, &mut main, &mut proxy);
    tail_logs(pod, &mut main);
    if is_before(pod, 5, 4) {
        fill_what_old_releases_need(&mut main);
    }
    secure(pod, &mut main, &mut proxy);

    let script = pod
        .script()
        .code(r#"sed "s/POD_NUM/${POD_NAME##*-}/g" /etc/tiflash/config_templ.toml >/data0/config.toml"#)
        .code(r#"sed "s/POD_NUM/${POD_NAME##*-}/g" /etc/tiflash/proxy_templ.toml >/data0/proxy.toml"#)
        .argument("server")
        .argument("--config-file")
        .argument("/data0/config.toml")
        .exec("/tiflash/tiflash");
    let (main_name, proxy_name) = ("config_templ.toml", "proxy_templ.toml");
    Ok(pod.mount_files(script, vec![(main_name, main_name, main.finish()?), (proxy_name, proxy_name, proxy.finish()?)]))
}

/// A tag that names no version counts as the newest.
fn is_before(pod: &PodBuilder<'_>, major: u64, minor: u64) -> bool {
    pod.spec.version().is_some_and(|version| (version.major, version.minor) < (major, minor))
}

fn place_data(pod: &PodBuilder<'_>, main: &mut ConfigFile) {
    if main.get("path").is_none() {
        let directories = pod.spec.volumes().into_iter().map(|volume| format!("{}/db", volume.mount_path));
        main.fill("storage.main.dir", directories.collect::<Vec<_>>());
    }
    if main.get("raft.kvstore_path").is_none() {
        main.fill("storage.raft.dir", vec!["/data0/kvstore"]);
    }
    main.fill("tmp_path", "/data0/tmp");
    main.fill("flash.proxy.data-dir", "/data0/proxy");
    main.fill("flash.proxy.config", "/data0/proxy.toml");
}

fn connect(pod: &PodBuilder<'_>, main: &mut ConfigFile, proxy: &mut ConfigFile) {
    let (cluster, listen) = (pod.spec.cluster, pod.listen_host());
    let host = format!("{}-POD_NUM.{}", Component::Tiflash.set_name(pod.name()), pod.domain());
    let service = |component: Component| format!("{}.{}.svc", component.set_name(pod.name()), cluster.namespace());
    main.fill("flash.service_addr", format!("{listen}:3930"));
    main.fill("flash.proxy.addr", format!("{listen}:20170"));
    main.fill("flash.proxy.advertise-addr", format!("{host}:20170"));
    main.fill("flash.tidb_status_addr", format!("{}:10080", service(Component::Tidb)));
    main.fill("raft.pd_addr", format!("{}:2379", service(Component::Pd)));
    if cluster.spec.prefer_ipv6 {
        main.fill("listen_host", "::");
        main.fill("status.metrics_port", 8234);
    }
    proxy.fill("log-level", "info");
    proxy.fill("server.engine-addr", format!("{host}:3930"));
    proxy.fill("server.status-addr", format!("{listen}:20292"));
    proxy.fill("server.advertise-status-addr", format!("{host}:20292"));
}

fn tail_logs(pod: &mut PodBuilder<'_>, main: &mut ConfigFile) {
    let volumes = pod.spec.volumes();
    for (sidecar, key, default) in LOGS {
        main.fill(key, default);
        let file = main.get(key).and_then(toml::Value::as_str).unwrap_or(default);
        // A log that is on no claim cannot be seen from a sidecar.
        if let Some(volume) = volumes.iter().find(|volume| file.starts_with(&format!("{}/", volume.mount_path))) {
            pod.tail(sidecar, pod.spec.own.log_tailer.as_deref(), (&volume.template, &volume.mount_path), file);
        }
    }
}

/// Releases before 5.4 have no built-in value for these.
fn fill_what_old_releases_need(main: &mut ConfigFile) {
    main.fill("listen_host", "0.0.0.0");
    main.fill("default_profile", "default");
    main.fill("mark_cache_size", 5_i64 << 30);
    main.fill("status.metrics_port", 8234);
    main.fill("flash.flash_cluster.cluster_manager_path", "/tiflash/flash_cluster_manager");
    main.fill("flash.flash_cluster.refresh_interval", 20);
    main.fill("flash.flash_cluster.update_rule_interval", 10);
    main.fill("flash.flash_cluster.master_ttl", 60);
    main.fill("profiles.default.max_memory_usage", 10_000_000_000_i64);
    main.fill("quotas.default.interval.duration", 3600);
    for (key, value) in [("password", ""), ("profile", "default"), ("quota", "default"), ("networks.ip", "::/0")] {
        main.fill(&format!("users.default.{key}"), value);
    }
}

fn secure(pod: &mut PodBuilder<'_>, main: &mut ConfigFile, proxy: &mut ConfigFile) {
    if is_before(pod, 7, 1) {
        let (native, web) = if pod.has_tls() { ("tcp_port_secure", "https_port") } else { ("tcp_port", "http_port") };
        main.fill(native, 9000);
        main.fill(web, 8123);
    }
    let Some(directory) = pod.mount_cluster_tls() else { return };
    main.remove("tcp_port");
    main.remove("http_port");
    main.set_certificates(["security.ca_path", "security.cert_path", "security.key_path"], &directory);
    proxy.set_certificates(["security.ca-path", "security.cert-path", "security.key-path"], &directory);
    if let Some(names) = main.get("security.cert_allowed_cn") {
        proxy.fill("security.cert-allowed-cn", names.clone());
    }
}
