//! PD's pod. Its script never decides to found a cluster: on an empty volume it waits for the controller's grant.

use super::config_file::ConfigFile;
use super::marks::PD_START;
use super::pod::{Files, PodBuilder};
use super::script::quote;
use super::{RenderError, non_empty};
use crate::cluster::Component;

const SKIP_TIDB_TLS: &str = "tidb.tidb.pingcap.com/skip-tls-when-connect-tidb";

pub fn build(pod: &mut PodBuilder<'_>) -> Result<Files, RenderError> {
    let mut config = ConfigFile::new(pod.spec.config())?;
    if let Some(directory) = pod.mount_cluster_tls() {
        config.set_certificates(["security.cacert-path", "security.cert-path", "security.key-path"], &directory);
    }
    connect_dashboard(pod, &mut config);
    Ok(pod.mount_files(script(pod), vec![("config-file", "pd.toml", config.finish()?)]))
}

/// The dashboard inside PD is a MySQL client of TiDB.
fn connect_dashboard(pod: &mut PodBuilder<'_>, config: &mut ConfigFile) {
    let (cluster, own) = (pod.spec.cluster, pod.spec.own);
    if let Some(enabled) = own.enable_dashboard_internal_proxy {
        config.set("dashboard.internal-proxy", enabled);
    }
    let Some(tls) = cluster.component(Component::Tidb).map(|tidb| &tidb.own.tls_client) else { return };
    let has_dashboard = pod.spec.version().is_none_or(|version| version.major >= 4);
    if !tls.enabled || !has_dashboard || cluster.metadata.annotation(SKIP_TIDB_TLS).is_some() {
        return;
    }
    let default = format!("{}-tidb-client-secret", cluster.name());
    let secret = own.tls_client_secret_name.as_deref().and_then(non_empty).unwrap_or(&default);
    let directory = pod.mount_secret("tidb-client-tls", secret);
    if !tls.skip_internal_client_ca {
        config.set("dashboard.tidb-cacert-path", format!("{directory}/ca.crt"));
    }
    config.set("dashboard.tidb-cert-path", format!("{directory}/tls.crt"));
    config.set("dashboard.tidb-key-path", format!("{directory}/tls.key"));
}

fn script(pod: &PodBuilder<'_>) -> String {
    let (scheme, listen) = (pod.scheme(), pod.listen_host());
    let name = if pod.spec.cluster.spec.cluster_domain.is_empty() { "$POD_NAME" } else { "$host" };
    let mut script = pod.script();
    if let Some(seconds) = pod.spec.own.init_wait_time.filter(|seconds| *seconds > 0) {
        script.code(&format!("sleep {seconds}"));
    }
    script.code(&format!(
        r#"data={data}
if [ ! -d "$data/member/wal" ] && [ ! -f "$data/join" ]; then
  echo "the volume holds no PD data: waiting for tidb-guard to grant founding or joining"
  until annotated {PD_START} found || annotated {PD_START} join; do sleep 1; done
fi
# With data PD ignores both flags. Without, --join can never start a second cluster.
membership={join}
if annotated {PD_START} found && [ ! -f "$data/join" ]; then
  membership="--initial-cluster={name}={scheme}://$host:2380"
fi"#,
        data = quote(&pod.data_dir()),
        join = quote(&format!("--join={scheme}://{}", pod.pd_address())),
    ));
    script
        .expanded("--data-dir=$data")
        .expanded(&format!("--name={name}"))
        .argument(&format!("--peer-urls={scheme}://{listen}:2380"))
        .expanded(&format!("--advertise-peer-urls={scheme}://$host:2380"))
        .argument(&format!("--client-urls={scheme}://{listen}:2379"))
        .expanded(&format!("--advertise-client-urls={scheme}://$host:2379"))
        .argument("--config=/etc/pd/pd.toml")
        .expanded("$membership")
        .exec("/pd-server")
}
