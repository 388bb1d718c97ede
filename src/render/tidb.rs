//! TiDB's pod.

use serde_json::{Value, json};

use super::config_file::ConfigFile;
use super::pod::{Files, PodBuilder};
use super::script::Script;
use super::{RenderError, non_empty};
use crate::cluster::{Component, TidbCluster};

const BOOTSTRAP_SQL: &str = "/etc/tidb-bootstrap/bootstrap.sql";

pub fn build(pod: &mut PodBuilder<'_>) -> Result<Files, RenderError> {
    let own = pod.spec.own;
    let mut config = ConfigFile::new(pod.spec.config())?;
    config.fill("log.file.max-backups", 3);
    let certificates = pod.mount_cluster_tls();
    if let Some(directory) = &certificates {
        let keys = ["security.cluster-ssl-ca", "security.cluster-ssl-cert", "security.cluster-ssl-key"];
        config.set_certificates(keys, directory);
    }
    if own.readiness_probe.as_ref().is_some_and(|probe| probe.r#type.as_deref() == Some("command")) {
        probe_status_page(pod, certificates.as_deref());
    }
    authenticate_clients(pod, &mut config);

    let mut script = pod.script();
    script
        .argument("--store=tikv")
        .argument(&format!("--path={}", pod.pd_address()))
        .argument("--host=0.0.0.0")
        .expanded("--advertise-address=$host")
        .argument("--config=/etc/tidb/tidb.toml");
    if pod.spec.separate_slow_log() {
        script.argument(&format!("--log-slow-query={}", tail_slow_log(pod)?));
    }
    if !own.plugins.is_empty() {
        script.argument("--plugin-dir=/plugins").argument(&format!("--plugin-load={}", own.plugins.join(",")));
    }
    initialise(pod, &mut script, &mut config);
    for argument in &own.arguments {
        script.argument(argument);
    }
    Ok(pod.mount_files(script.exec("/tidb-server"), vec![("config-file", "tidb.toml", config.finish()?)]))
}

fn probe_status_page(pod: &mut PodBuilder<'_>, certificates: Option<&str>) {
    let mut command = vec!["curl".into(), format!("{}://127.0.0.1:10080/status", pod.scheme())];
    command.extend(["--fail".into(), "--location".into()]);
    if let Some(directory) = certificates {
        for (flag, file) in [("--cacert", "ca.crt"), ("--cert", "tls.crt"), ("--key", "tls.key")] {
            command.extend([flag.into(), format!("{directory}/{file}")]);
        }
    }
    pod.server["readinessProbe"]["tcpSocket"] = Value::Null;
    pod.server["readinessProbe"]["exec"] = json!({"command": command});
}

fn authenticate_clients(pod: &mut PodBuilder<'_>, config: &mut ConfigFile) {
    let own = pod.spec.own;
    if own.tls_client.enabled {
        let directory = pod.mount_secret("tidb-server-tls", &format!("{}-tidb-server-secret", pod.name()));
        if !own.tls_client.disable_client_authn {
            config.set("security.ssl-ca", format!("{directory}/ca.crt"));
        }
        config.set("security.ssl-cert", format!("{directory}/tls.crt"));
        config.set("security.ssl-key", format!("{directory}/tls.key"));
    }
    if own.token_based_auth_enabled {
        let directory = pod.mount_secret("tidb-auth-token", &format!("{}-tidb-auth-token-jwks-secret", pod.name()));
        config.set("security.auth-token-jwks", format!("{directory}/tidb_auth_token_jwks.json"));
    }
}

/// Adds the slow log's sidecar, and returns the log's path.
fn tail_slow_log(pod: &mut PodBuilder<'_>) -> Result<String, RenderError> {
    let own = pod.spec.own;
    let (volume, path) = match own.slow_log_volume_name.as_str() {
        "" => {
            pod.mount("slowlog", "/var/log/tidb", json!({"emptyDir": {}}));
            ("slowlog".into(), "/var/log/tidb".into())
        }
        name => pod.log_volume("slowLogVolumeName", name)?,
    };
    let file = format!("{path}/{}", non_empty(&own.slow_log_volume_name).unwrap_or("slowlog"));
    pod.tail("slowlog", own.slow_log_tailer.as_deref(), (&volume, &path), &file);
    Ok(file)
}

/// Hands TiDB the SQL that it runs once, when it first bootstraps the database.
fn initialise(pod: &mut PodBuilder<'_>, script: &mut Script, config: &mut ConfigFile) {
    let source = pod.spec.own.bootstrap_sql_config_map_name.as_deref().and_then(non_empty);
    if let Some(name) = source {
        let items = json!([{"key": "bootstrap-sql", "path": "bootstrap.sql"}]);
        pod.mount("tidb-bootstrap-sql", "/etc/tidb-bootstrap", json!({"configMap": {"name": name, "items": items}}));
        config.set("initialize-sql-file", BOOTSTRAP_SQL);
    }
    if !wants_password(pod.spec.cluster) {
        return;
    }
    let secret = pod.mount_secret("tidb-password", &format!("{}-init", pod.name()));
    pod.mount("tidb-init", "/var/lib/tidb-init", json!({"emptyDir": {"medium": "Memory"}}));
    script.code(&format!(
        r#"password=$(sed "s/[\\\\']/\\\\&/g" {secret}/root)
printf "ALTER USER 'root'@'%%' IDENTIFIED BY '%s';\n" "$password" >/var/lib/tidb-init/init.sql"#
    ));
    if source.is_some() {
        script.code(&format!("cat {BOOTSTRAP_SQL} >>/var/lib/tidb-init/init.sql"));
    }
    // As a flag, so that a TiDB too old for it fails to start rather than running with no password.
    script.argument("--initialize-sql-file=/var/lib/tidb-init/init.sql");
}

pub fn wants_password(cluster: &TidbCluster) -> bool {
    cluster.spec.tidb.as_ref().and_then(|tidb| tidb.initializer.as_ref()).is_some_and(|init| init.create_password)
}

/// The Secret for `initializer.createPassword`. Like the volumes it has no owner, so that a restore finds it.
pub fn password_secret(cluster: &TidbCluster, password: &str) -> Value {
    let name = format!("{}-init", cluster.name());
    let metadata = json!({"name": name, "labels": cluster.selector_labels(Component::Tidb)});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"root": password}})
}
