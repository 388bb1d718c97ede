//! TiKV's pod.

use super::RenderError;
use super::config_file::ConfigFile;
use super::pod::{Files, PodBuilder};

pub fn build(pod: &mut PodBuilder<'_>) -> Result<Files, RenderError> {
    let own = pod.spec.own;
    if let Some(ports) = pod.server["ports"].as_array_mut().filter(|_| !own.enable_named_status_port) {
        ports.retain(|port| port["name"] != "status");
    }
    if own.separate_rocksdb_log {
        tail(pod, "rocksdblog", "rocksdb.info", "rocksDBLogVolumeName", &own.rocksdb_log_volume_name)?;
    }
    if own.separate_raft_log {
        tail(pod, "raftlog", "raftdb.info", "raftLogVolumeName", &own.raft_log_volume_name)?;
    }
    let mut config = ConfigFile::new(pod.spec.config())?;
    if let Some(directory) = pod.mount_cluster_tls() {
        config.set_certificates(["security.ca-path", "security.cert-path", "security.key-path"], &directory);
    }
    Ok(pod.mount_files(script(pod), vec![("config-file", "tikv.toml", config.finish()?)]))
}

fn tail(
    pod: &mut PodBuilder<'_>,
    sidecar: &str,
    file: &str,
    field: &str,
    volume_name: &str,
) -> Result<(), RenderError> {
    let (volume, path) = match volume_name {
        "" => ("tikv".into(), "/var/lib/tikv".into()),
        name => pod.log_volume(field, name)?,
    };
    let directory = if volume_name.is_empty() { pod.data_dir() } else { path.clone() };
    pod.tail(sidecar, pod.spec.own.log_tailer.as_deref(), (&volume, &path), &format!("{directory}/{file}"));
    Ok(())
}

/// `limits.storage` as TiKV spells it, where `MB` is 2^20 bytes and 0 is the whole disk.
fn capacity(pod: &PodBuilder<'_>) -> String {
    match pod.spec.own.limits.get("storage").map_or(0, |limit| limit.units() >> 20) {
        ..=0 => "0".into(),
        mebibytes if mebibytes % 1024 == 0 => format!("{}GB", mebibytes / 1024),
        mebibytes => format!("{mebibytes}MB"),
    }
}

fn script(pod: &PodBuilder<'_>) -> String {
    let listen = pod.listen_host();
    let mut script = pod.script();
    script
        .code("set --\nif [ -n \"${STORE_LABELS:-}\" ]; then set -- \"--labels=$STORE_LABELS\"; fi")
        .argument(&format!("--pd={}://{}", pod.scheme(), pod.pd_address()))
        .argument(&format!("--addr={listen}:20160"))
        .expanded("--advertise-addr=$host:20160")
        .argument(&format!("--status-addr={listen}:20180"));
    if pod.spec.cluster.spec.enable_dynamic_configuration {
        script.expanded("--advertise-status-addr=$host:20180");
    }
    script
        .argument(&format!("--data-dir={}", pod.data_dir()))
        .argument(&format!("--capacity={}", capacity(pod)))
        .argument("--config=/etc/tikv/tikv.toml")
        .expanded("$@")
        .exec("/tikv-server")
}
