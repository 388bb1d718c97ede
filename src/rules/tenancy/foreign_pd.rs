//! The places where a spec points a server at a PD outside its namespace.

use crate::cluster::{Component, TidbCluster, config};
use crate::values::text::is_dns_label;

/// The keys of TiFlash's two files that name PD. For the other servers the reconciler's flag wins over the file.
const TIFLASH_KEYS: [&str; 2] = ["raft.pd_addr", "pd.endpoints"];

pub struct ForeignPd {
    pub field: String,
    /// Tells one from another. It is never shown, since an address can hold a password.
    pub address: String,
}

pub fn foreign_pds(cluster: &TidbCluster) -> Vec<ForeignPd> {
    let mut found = Vec::new();
    if let Some((target, namespace)) = cluster.joins().zip(cluster.joined_namespace()) {
        let is_near = namespace == cluster.namespace() && target.is_in_domain(&cluster.spec.cluster_domain);
        // The name is pasted into an address, so one with a dot in it can lead anywhere.
        if !is_near || !is_dns_label(&target.name) {
            let address = format!("{namespace}/{}/{}", target.name, target.cluster_domain);
            found.push(ForeignPd { field: "spec.cluster".into(), address });
        }
    }
    let mut judge = |field: &str, addresses: &str| {
        let foreign = addresses.split(',').map(str::trim).filter(|address| !is_in_namespace(address, cluster));
        found.extend(foreign.map(|address| ForeignPd { field: field.into(), address: address.into() }));
    };
    cluster.spec.pd_addresses.iter().for_each(|address| judge("spec.pdAddresses", address));
    if let Some(tidb) = cluster.component(Component::Tidb) {
        path_arguments(&tidb.own.arguments).iter().for_each(|path| judge("spec.tidb.arguments", path));
    }
    for file in cluster.component(Component::Tiflash).into_iter().flat_map(|tiflash| tiflash.configs()) {
        // A file that cannot be read is refused as such.
        let Ok(table) = file.table() else { continue };
        for value in TIFLASH_KEYS.iter().filter_map(|key| config::get(&table, key)) {
            let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            listed.iter().filter_map(toml::Value::as_str).for_each(|addresses| judge(&file.field(), addresses));
        }
    }
    found
}

/// The values of `--path`. tidb-operator joins the arguments into a shell command, which splits and unquotes them.
fn path_arguments(arguments: &[String]) -> Vec<String> {
    let line = arguments.join(" ").replace(['"', '\'', '\\'], "");
    let words: Vec<_> = line.split_whitespace().flat_map(|word| word.splitn(2, '=')).collect();
    words.windows(2).filter(|pair| ["-path", "--path"].contains(&pair[0])).map(|pair| pair[1].to_owned()).collect()
}

/// Whether the address names a Service of the cluster's namespace, or a pod behind one.
fn is_in_namespace(address: &str, cluster: &TidbCluster) -> bool {
    let authority = address.split_once("://").map_or(address, |(_, rest)| rest).split(['/', '?']).next().unwrap_or("");
    let is_port = |text: &str| text.parse::<u16>().is_ok();
    let host = authority.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(authority, |(host, _)| host);
    let domain = if cluster.spec.cluster_domain.is_empty() { "cluster.local" } else { &cluster.spec.cluster_domain };
    let short = host.strip_suffix(&format!(".svc.{domain}")).or(host.strip_suffix(".svc"));
    let labels: Vec<_> = short.unwrap_or(host).split('.').collect();
    let is_near = match labels[..] {
        // A bare number is an IP address too.
        [service] => short.is_none() && service.starts_with(|first: char| first.is_ascii_lowercase()),
        [_, namespace] | [_, _, namespace] => namespace == cluster.namespace(),
        _ => false,
    };
    is_near && labels.iter().all(|label| is_dns_label(label))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_foreign(arguments: &[&str]) -> bool {
        let cluster = json!({"metadata": {"namespace": "db"}, "spec": {"tidb": {"arguments": arguments}}});
        !foreign_pds(&TidbCluster::from_value(&cluster)).is_empty()
    }

    #[test]
    fn a_path_is_foreign_unless_each_host_is_in_the_namespace() {
        let own =
            ["main-pd:2379", "a.db:2379,b.db.svc:2379", "http://a-0.a-peer.db.svc.cluster.local:2379?disableGC=true"];
        assert_eq!(own.into_iter().find(|path| is_foreign(&["--path", path])), None);
        let foreign =
            ["a.other:2379", "a:1,a.other.svc:1", "10.0.0.1:1", "167772161:1", "a.db.example.com", "$PD", "a:1@b.c"];
        assert_eq!(foreign.into_iter().find(|path| !is_foreign(&["--path", path])), None);
    }

    #[test]
    fn the_flag_is_found_in_each_spelling() {
        for arguments in [&["-path=a.b"][..], &["-L warn --path a.b"], &["'--pa'th=\"a.b\""]] {
            assert!(is_foreign(arguments), "{arguments:?}");
        }
        assert!(!is_foreign(&["--log-file=a.b", "--temp-path=a.b"]));
    }
}
