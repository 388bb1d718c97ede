//! What each server would make of its command line, config file and data directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::flags::{Flags, tikv_size};
use super::sandbox::{Host, Sandbox};
use crate::pd::{MemberDisk, MemberLaunch, Simulator, Site, StartError, StoreLaunch, StoreState, first_label};

/// A file that makes a volume unusable.
pub(super) const CORRUPT: &str = ".corrupt";
const MEMBER_FILE: &str = "member/wal/0.wal";
const STORE_FILE: &str = "store-ident";
/// What a tag such as `latest` or `nightly` stands for.
const LATEST: &str = "v8.5.7";

/// A server process in a pod. Dropping it ends the process.
pub(super) struct Server {
    pd: Simulator,
    namespace: String,
    cluster: String,
    role: Role,
    /// The pod that it advertises itself as, once PD knows it.
    known_as: Option<String>,
}

enum Role {
    Pd { launch: MemberLaunch, data: PathBuf },
    Store { launch: StoreLaunch, data: PathBuf },
    Tidb { pd: String },
}

/// What a server is started with.
pub(super) struct Invocation<'a> {
    pub host: &'a Host,
    pub sandbox: &'a Sandbox,
    pub argv: &'a [String],
    pub image: &'a str,
}

pub(super) fn image_tag(image: &str) -> &str {
    let name = image.split('@').next().unwrap_or(image).rsplit('/').next().unwrap_or(image);
    name.split_once(':').map_or("latest", |(_, tag)| tag)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn write_json(host: &Host, path: &Path, value: Option<impl Serialize>) -> Result<(), String> {
    let Some(value) = value else { return Ok(()) };
    let bytes = serde_json::to_vec(&value).map_err(|error| error.to_string())?;
    host.write(path, &bytes).map_err(|error| error.to_string())
}

impl Server {
    /// An error is why the process would exit at once.
    pub fn new(pd: &Simulator, pod: &Pod, invocation: &Invocation<'_>) -> Result<Self, String> {
        if invocation.sandbox.claimed.iter().any(|(volume, _)| volume.join(CORRUPT).exists()) {
            return Err("input/output error on the data volume".into());
        }
        let (component, role) = match invocation.argv.first().and_then(|program| program.rsplit('/').next()) {
            Some("pd-server") => ("pd", invocation.pd()?),
            Some("tikv-server") => ("tikv", invocation.tikv()?),
            Some("tiflash") => ("tiflash", invocation.tiflash()?),
            _ => ("tidb", invocation.tidb()?),
        };
        let name = pod.name_any();
        let cluster = name.rsplit_once(&format!("-{component}-")).map_or(&*name, |(cluster, _)| cluster).into();
        Ok(Self { pd: pd.clone(), namespace: pod.namespace().unwrap_or_default(), cluster, role, known_as: None })
    }

    fn site<T>(&self, action: impl FnOnce(&mut Site) -> T) -> T {
        self.pd.with_site(&self.namespace, &self.cluster, action)
    }

    /// Carries on starting. `Ok` means that its port is open.
    pub fn poll(&mut self, host: &Host) -> Result<(), StartError> {
        match (&self.role, &self.known_as) {
            (Role::Pd { .. }, Some(pod)) if !self.site(|site| site.serves(pod)) => {
                return Err(StartError::Waiting("etcd has stopped: the member was removed or killed".into()));
            }
            (_, Some(_)) => {}
            (Role::Pd { launch, data }, None) => {
                let (member_file, join_file) = (data.join(MEMBER_FILE), data.join("join"));
                let mut disk =
                    MemberDisk { member: read_json(&member_file), join: fs::read_to_string(&join_file).ok() };
                self.site(|site| site.start_member(launch, &mut disk))?;
                self.known_as = Some(first_label(&launch.peer_url).into());
                write_json(host, &member_file, disk.member)?;
                disk.join.map_or(Ok(()), |list| host.write(&join_file, list.as_bytes())).map_err(|e| e.to_string())?;
            }
            (Role::Store { launch, data }, None) => {
                let mut ident = read_json(&data.join(STORE_FILE));
                let outcome = self.site(|site| site.start_store(launch, &mut ident));
                write_json(host, &data.join(STORE_FILE), ident)?;
                outcome?;
                self.known_as = Some(first_label(&launch.address).into());
            }
            (Role::Tidb { pd }, None) => {
                if !self.site(|site| has_storage(site, pd)) {
                    return Err(StartError::Waiting(format!("no PD leader with a TiKV that is Up at {pd}")));
                }
                self.known_as = Some(String::new());
            }
        }
        Ok(())
    }
}

fn has_storage(site: &mut Site, pd: &str) -> bool {
    site.reach(pd).is_some_and(|founding| {
        let cluster = &site.foundings[founding];
        cluster.stores.values().any(|store| !store.is_tiflash() && cluster.state_of(store) == StoreState::Up)
    })
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(pod) = &self.known_as {
            self.site(|site| site.stop(pod));
        }
    }
}

/// A config file that its server would accept as TOML.
#[derive(Default)]
struct ConfigFile {
    text: String,
    table: toml::Table,
}

impl ConfigFile {
    fn get(&self, key: &str) -> Option<&toml::Value> {
        let mut names = key.split('.');
        let first = self.table.get(names.next()?)?;
        names.try_fold(first, |value, name| value.get(name))
    }

    /// A string, or the first of a list.
    fn text(&self, key: &str) -> Option<String> {
        self.get(key).and_then(|value| value.get(0).unwrap_or(value).as_str()).map(String::from)
    }

    fn labels(&self) -> BTreeMap<String, String> {
        let labels = self.get("server.labels").and_then(toml::Value::as_table).into_iter().flatten();
        labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect()
    }
}

fn asks_to_crash(table: &toml::Table) -> bool {
    table.get("simulate-crash").and_then(toml::Value::as_bool) == Some(true)
        || table.values().filter_map(toml::Value::as_table).any(asks_to_crash)
}

impl Invocation<'_> {
    fn flags(&self) -> Flags<'_> {
        Flags(self.argv.get(1..).unwrap_or_default())
    }

    fn version(&self) -> String {
        let tag = image_tag(self.image);
        let numbers = tag.trim_start_matches('v').split('-').next().unwrap_or_default();
        let is_version = numbers.split('.').map(|part| part.parse::<u32>().is_ok()).eq([true; 3]);
        if is_version { format!("v{numbers}") } else { LATEST.into() }
    }

    fn config(&self, path: Option<String>) -> Result<ConfigFile, String> {
        let Some(path) = path else { return Ok(ConfigFile::default()) };
        let shown = self.sandbox.paths.to_container(&path);
        let text = fs::read_to_string(self.sandbox.locate(self.host, &path)).map_err(|e| format!("{shown}: {e}"))?;
        let table = text.parse().map_err(|error| format!("{shown}: {error}"))?;
        if asks_to_crash(&table) {
            return Err(format!("{shown} says simulate-crash"));
        }
        Ok(ConfigFile { text, table })
    }

    fn data_dir(&self, path: Option<String>) -> PathBuf {
        self.sandbox.locate(self.host, path.as_deref().unwrap_or("data"))
    }

    fn disk_size(&self, data: &Path) -> u64 {
        self.sandbox.claimed.iter().find(|(volume, _)| data.starts_with(volume)).map_or(100 << 30, |(_, size)| *size)
    }

    fn pd(&self) -> Result<Role, String> {
        let flags = self.flags();
        let launch = MemberLaunch {
            name: flags.require("name")?,
            peer_url: flags.require("advertise-peer-urls")?,
            client_url: flags.require("advertise-client-urls")?,
            initial_cluster: flags.get("initial-cluster"),
            join: flags.get("join"),
            force_new_cluster: flags.is_set("force-new-cluster"),
            config: self.config(flags.get("config"))?.text,
            version: self.version(),
        };
        Ok(Role::Pd { launch, data: self.data_dir(flags.get("data-dir")) })
    }

    fn tikv(&self) -> Result<Role, String> {
        let flags = self.flags();
        let config = self.config(flags.get("config"))?;
        let data = self.data_dir(flags.get("data-dir").or(config.text("storage.data-dir")));
        let mut labels = config.labels();
        let given = flags.get("labels").unwrap_or_default();
        labels.extend(given.split(',').filter_map(|pair| pair.split_once('=')).map(|(k, v)| (k.into(), v.into())));
        let limit = flags.get("capacity").map(|size| tikv_size(&size).ok_or(format!("invalid capacity {size}")));
        let launch = StoreLaunch {
            pd: flags.get("pd-endpoints").map_or_else(|| flags.require("pd"), Ok)?,
            address: flags.require("advertise-addr")?,
            version: self.version(),
            labels,
            capacity: limit.transpose()?.filter(|&bytes| bytes > 0).unwrap_or(self.disk_size(&data)),
        };
        Ok(Role::Store { launch, data })
    }

    fn tiflash(&self) -> Result<Role, String> {
        let main = self.config(Some(self.flags().require("config-file")?))?;
        let proxy = self.config(main.text("flash.proxy.config"))?;
        let data = self.data_dir(main.text("flash.proxy.data-dir").or(main.text("storage.main.dir")));
        let mut labels = proxy.labels();
        labels.insert("engine".into(), "tiflash".into());
        let address = proxy.text("server.engine-addr").or(main.text("flash.service_addr"));
        let launch = StoreLaunch {
            pd: main.text("raft.pd_addr").ok_or("raft.pd_addr is not set")?,
            address: address.ok_or("neither server.engine-addr nor flash.service_addr is set")?,
            version: self.version(),
            labels,
            capacity: self.disk_size(&data),
        };
        Ok(Role::Store { launch, data })
    }

    fn tidb(&self) -> Result<Role, String> {
        self.config(self.flags().get("config"))?;
        Ok(Role::Tidb { pd: self.flags().require("path")? })
    }
}
