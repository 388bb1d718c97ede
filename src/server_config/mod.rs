//! What a server makes of its config file: the values on which it does not start, and the keys that do nothing.
//!
//! The facts are in one data file for each server, whose format `table` describes. `pd` and `tikv` add what fits no
//! table. A key that is not known always passes.

mod idle;
mod kinds;
mod pd;
mod settings;
mod table;
mod tikv;

use std::sync::LazyLock;

use semver::Version;
use toml::Table;

pub use self::idle::IdleKey;
pub use self::kinds::ValueKind;
pub use self::settings::FatalValue;
use self::settings::ServerFile;
pub use self::table::{KeyTable, KnownKey};
use crate::cluster::config::Config;
use crate::cluster::{Component, Reconciler, Resolved, config};

static PD: LazyLock<KeyTable> = LazyLock::new(|| KeyTable::read(include_str!("pd.toml")).with(pd::persisted_keys()));
static TIKV: LazyLock<KeyTable> = LazyLock::new(|| KeyTable::read(include_str!("tikv.toml")));
static TIDB: LazyLock<KeyTable> = LazyLock::new(|| KeyTable::read(include_str!("tidb.toml")));
static TIFLASH: LazyLock<KeyTable> = LazyLock::new(|| KeyTable::read(include_str!("tiflash.toml")));

/// The table of a server's own file.
pub fn keys_of(component: Component) -> Option<&'static KeyTable> {
    let tables =
        [(Component::Pd, &PD), (Component::Tikv, &TIKV), (Component::Tidb, &TIDB), (Component::Tiflash, &TIFLASH)];
    tables.into_iter().find(|(owner, _)| *owner == component).map(|(_, table)| &**table)
}

fn is_proxys(file: Config<'_>) -> bool {
    file.key == "config.proxy"
}

/// `settings` are those of `file` that reach the server.
pub fn fatal_values(file: Config<'_>, settings: &Table, reconciler: Reconciler) -> Vec<FatalValue> {
    let (owner, release) = (file.owner, file.owner.version());
    if settings.is_empty() {
        return Vec::new();
    }
    if is_proxys(file) {
        return of_proxy(settings, release.as_ref());
    }
    let Some(keys) = keys_of(owner.component) else { return Vec::new() };
    let mut server = ServerFile::new(owner.component, keys, settings, release);
    server.judge_by_table();
    if owner.component == Component::Pd {
        pd::judge(&mut server, owner);
    } else if owner.component == Component::Tikv && server.is_covered() {
        tikv::judge(&mut server, owner, reconciler);
    } else if owner.component == Component::Tiflash {
        judge_shared_names(&mut server, owner);
    }
    server.fatal
}

/// Under TLS, both reconcilers copy the allowed names into the proxy's file, where one name alone is not enough.
fn judge_shared_names(server: &mut ServerFile<'_>, tiflash: Resolved<'_>) {
    const NAMES: &str = "security.cert_allowed_cn";
    let proxys = || tiflash.configs().filter(|file| is_proxys(*file)).flat_map(|file| file.table());
    let is_copied = || proxys().all(|proxy| config::get(&proxy, "security.cert-allowed-cn").is_none());
    if tiflash.cluster.spec.tls_cluster.enabled && server.text(NAMES).is_some() && is_copied() {
        server.must_be(NAMES, "an array, since the proxy gets it too");
    }
}

/// TiFlash's proxy is a fork of TiKV that lags behind it, so only the types of keys that are a major release old count.
fn of_proxy(settings: &Table, release: Option<&Version>) -> Vec<FatalValue> {
    let release = release.unwrap_or(&TIKV.release);
    let lagging = Version::new(release.major.saturating_sub(1), release.minor, 0).max(TIKV.oldest.clone());
    let [now, earlier] = [release.clone(), lagging].map(|release| {
        let mut server = ServerFile::new(Component::Tiflash, &TIKV, settings, Some(release));
        server.judge_types();
        server.fatal
    });
    now.into_iter().filter(|fatal| earlier.iter().any(|other| other.key == fatal.key)).collect()
}

pub fn idle_keys(file: Config<'_>, settings: &Table) -> Vec<IdleKey> {
    let keys = (!is_proxys(file) && !settings.is_empty()).then(|| keys_of(file.owner.component)).flatten();
    keys.map_or(Vec::new(), |keys| {
        idle::keys(&ServerFile::new(file.owner.component, keys, settings, file.owner.version()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::TidbCluster;

    fn keys_at_fault(file: &str, tag: &str) -> Vec<String> {
        let cluster = TidbCluster::from_value(&json!({"spec": {"version": tag, "pd": {}}}));
        let found = fatal_values(
            cluster.component(Component::Pd).unwrap().config(),
            &file.parse().unwrap(),
            Reconciler::TidbGuard,
        );
        found.into_iter().map(|fatal| fatal.key).collect()
    }

    #[test]
    fn names_the_key_that_stops_pd() {
        let files = [
            ("[schedule]\nlow-space-ratio = 1", "schedule.low-space-ratio"),
            ("[schedule]\nlow-space-ratio = 0.6", "schedule.low-space-ratio"),
            ("[schedule]\nhigh-space-ratio = 0.9", "schedule.high-space-ratio"),
            ("[schedule]\nmax-store-down-time = '1d'", "schedule.max-store-down-time"),
            (
                "[schedule]\nenable-make-up-replica = true\ndisable-make-up-replica = true",
                "schedule.disable-make-up-replica",
            ),
            ("[schedule.store-limit.1]\nadd-peer = 15.0", "schedule.store-limit"),
            ("[replication]\nmax-replicas = '3'", "replication.max-replicas"),
            ("[replication]\nlocation-labels = 'zone,host'", "replication.location-labels"),
            ("[replication]\nenable-placement-rules = 'true'", "replication.enable-placement-rules"),
            ("[replication]\nisolation-level = 'zone'", "replication.isolation-level"),
            ("[pd-server]\ntrace-region-flow = true", "pd-server.trace-region-flow"),
            ("replication = 3", "replication"),
            ("lease = '3'", "lease"),
            ("cluster-version = '8.5.2'", "cluster-version"),
            ("join = 'http://other:2379'", "join"),
            ("forcenewcluster = true", "ForceNewCluster"),
        ];
        for (file, key) in files {
            assert_eq!(keys_at_fault(file, "v8.5.2"), [key], "{file}");
        }
    }

    #[test]
    fn passes_what_pd_starts_with() {
        let file = "quota-backend-bytes = 8589934592\nnew-key = 1\n[pd-server]\ntrace-region-flow = true\n\
                    [replication]\nlocation-labels = ['topology.kubernetes.io/zone']\n\
                    isolation-level = 'topology.kubernetes.io/zone'\n[schedule]\nlow-space-ratio = 0.0";
        assert_eq!(keys_at_fault(file, "v8.5.0"), [""; 0]);
    }
}
