//! What a PD or store process does with its flags and its data directory.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::cluster::hashed_id;
use super::{Cluster, Config, Member, Site};

/// The flags of a `pd-server`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemberLaunch {
    /// `--name`
    pub name: String,
    /// `--advertise-peer-urls`
    pub peer_url: String,
    /// `--advertise-client-urls`
    pub client_url: String,
    /// `--initial-cluster`
    pub initial_cluster: Option<String>,
    /// `--join`
    pub join: Option<String>,
    /// `--force-new-cluster`
    pub force_new_cluster: bool,
    /// The text of the `--config` file.
    pub config: String,
    /// As in `v8.5.7`.
    pub version: String,
}

/// A PD data directory. The default is an empty one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemberDisk {
    /// What `member/` holds.
    pub member: Option<MemberData>,
    /// The `join` file.
    pub join: Option<String>,
}

/// Whose write-ahead log a data directory holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberData {
    /// An index into [`Site::foundings`].
    pub founding: usize,
    /// The member's id.
    pub id: u64,
}

/// The settings of a TiKV or TiFlash process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoreLaunch {
    /// PD's addresses, separated by commas.
    pub pd: String,
    /// The advertised address.
    pub address: String,
    /// As in `v8.5.7`.
    pub version: String,
    /// Its own labels; TiFlash has `engine=tiflash`.
    pub labels: BTreeMap<String, String>,
    /// The size of its disk in bytes.
    pub capacity: u64,
}

/// Whose data a store's directory holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoreIdent {
    /// The PD cluster's id.
    pub cluster_id: u64,
    /// The store's id.
    pub store_id: u64,
}

/// Why a process is not serving.
#[derive(Clone, Debug, PartialEq)]
pub enum StartError {
    /// It stays up and tries again.
    Waiting(String),
    /// It exits.
    Fatal(String),
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Waiting(why) | Self::Fatal(why)) = self;
        f.write_str(why)
    }
}

impl std::error::Error for StartError {}

impl From<String> for StartError {
    fn from(why: String) -> Self {
        Self::Fatal(why)
    }
}

/// The pairs of `name=peerURL,...`.
fn pairs(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.split(',').filter_map(|pair| pair.split_once('='))
}

impl Site {
    /// The flags of the PD in `pod`, with neither `--initial-cluster` nor `--join`.
    pub fn member_launch(&self, pod: &str, version: &str) -> MemberLaunch {
        let host = format!("{pod}.{}-pd-peer.{}.svc", self.name, self.namespace);
        MemberLaunch {
            name: pod.into(),
            peer_url: format!("http://{host}:2380"),
            client_url: format!("http://{host}:2379"),
            version: version.into(),
            ..MemberLaunch::default()
        }
    }

    /// The settings of the store in `pod`, whose `component` is `tikv` or `tiflash`, with 100 GiB of disk.
    pub fn store_launch(&self, component: &str, pod: &str, version: &str) -> StoreLaunch {
        let tiflash = component == "tiflash";
        let port = if tiflash { 3930 } else { 20160 };
        StoreLaunch {
            pd: format!("{}-pd:2379", self.name),
            address: format!("{pod}.{}-{component}-peer.{}.svc:{port}", self.name, self.namespace),
            version: version.into(),
            labels: tiflash.then(|| ("engine".into(), "tiflash".into())).into_iter().collect(),
            capacity: 100 << 30,
        }
    }

    /// Starts a PD process, which restarts from its data, joins, or founds a new cluster. An error ends the process.
    pub fn start_member(&mut self, launch: &MemberLaunch, disk: &mut MemberDisk) -> Result<(), String> {
        let file = Config::parse(&launch.config)?;
        let setting = |flag: &Option<String>, key| flag.clone().or(Some(file.text(key))).filter(|s| !s.is_empty());
        let (join, initial) = (setting(&launch.join, "join"), setting(&launch.initial_cluster, "initial-cluster"));
        if join.is_some() && initial.is_some() {
            return Err("-initial-cluster and -join can not be provided at the same time".into());
        }
        if join.as_ref() == Some(&launch.client_url) {
            return Err("join self is forbidden".into());
        }
        let data = match (disk.member, join, disk.join.clone()) {
            (Some(data), ..) => data,
            (None, Some(_), Some(list)) => self.resume_join(launch, &list)?,
            (None, Some(addresses), None) => self.join(launch, &addresses, disk)?,
            (None, None, _) => {
                self.found(launch, &initial.unwrap_or(format!("{}={}", launch.name, launch.peer_url)))?
            }
        };
        disk.member = Some(data);

        let cluster = self.foundings.get_mut(data.founding).ok_or("the data directory is another site's")?;
        let member = cluster.members.iter_mut().find(|member| member.id == data.id);
        let member = member.ok_or("the member has been permanently removed from the cluster")?;
        member.name.clone_from(&launch.name);
        member.client_url.clone_from(&launch.client_url);
        member.version.clone_from(&launch.version);
        member.file = file;
        if launch.force_new_cluster {
            cluster.members.retain(|member| member.id == data.id);
        }
        cluster.set_running(data.id, true);
        Ok(())
    }

    fn found(&mut self, launch: &MemberLaunch, list: &str) -> Result<MemberData, String> {
        if !pairs(list).any(|pair| pair == (&launch.name, &launch.peer_url)) {
            return Err(format!("couldn't find {}={} in the initial cluster {list}", launch.name, launch.peer_url));
        }
        let id = hashed_id(&launch.peer_url);
        let is_listed_peer = |m: &Member| m.is_alive() && pairs(list).any(|(_, url)| url == m.peer_url);
        if let Some(founding) = self.foundings.iter().position(|cluster| cluster.members.iter().any(is_listed_peer)) {
            return match self.foundings[founding].members.iter().find(|member| member.id == id) {
                Some(member) if member.has_run() => Err(format!("member {id:x} has already been bootstrapped")),
                Some(_) => Ok(MemberData { founding, id }),
                None => Err("Etcd cluster ID mismatch".into()),
            };
        }
        let founding = self.foundings.len();
        let random = hashed_id((&self.namespace, &self.name, founding)) & 0xffff_ffff;
        let mut cluster = Cluster::new((self.now.as_secs() << 32) + random, &launch.name, self.timing, self.now);
        let founder =
            |(name, url): (&str, &str)| Member { name: name.into(), ..Member::unstarted(hashed_id(url), url) };
        cluster.members = pairs(list).map(founder).collect();
        self.foundings.push(cluster);
        Ok(MemberData { founding, id })
    }

    fn join(&mut self, launch: &MemberLaunch, addresses: &str, disk: &mut MemberDisk) -> Result<MemberData, String> {
        let founding = self.reach(addresses).ok_or("context deadline exceeded")?;
        let cluster = &mut self.foundings[founding];
        if let Some(nameless) = cluster.members.iter().find(|member| member.name.is_empty()) {
            return Err(format!("there is a member {} that has not joined successfully", nameless.id));
        }
        if cluster.members.iter().any(|member| member.name == launch.name) {
            return Err("missing data or join a duplicated pd".into());
        }
        let id = cluster.add_member(&launch.peer_url)?;
        let pair = |m: &Member| format!("{}={}", if m.id == id { &launch.name } else { &m.name }, m.peer_url);
        disk.join = Some(cluster.members.iter().map(pair).collect::<Vec<_>>().join(","));
        Ok(MemberData { founding, id })
    }

    /// A join file without data works only for a member that never ran, while the membership is unchanged.
    fn resume_join(&self, launch: &MemberLaunch, list: &str) -> Result<MemberData, String> {
        let listed: BTreeSet<_> = pairs(list).map(|(_, url)| url).collect();
        let answers = |member: &Member| member.is_alive() && listed.contains(member.peer_url.as_str());
        let founding = self.foundings.iter().position(|cluster| cluster.members.iter().any(answers));
        let founding = founding.ok_or("cannot fetch cluster info from peer urls")?;
        let members = &self.foundings[founding].members;
        let unchanged = members.iter().map(|member| member.peer_url.as_str()).collect::<BTreeSet<_>>() == listed;
        match members.iter().find(|member| unchanged && member.peer_url == launch.peer_url) {
            None => Err("error validating peerURLs: member count is unequal".into()),
            Some(member) if member.has_run() => Err("tocommit is out of range. Was the raft log lost?".into()),
            Some(member) => Ok(MemberData { founding, id: member.id }),
        }
    }

    /// Starts a store process and returns its id. An empty `disk` gets a new id, even if PD then refuses the store.
    pub fn start_store(&mut self, launch: &StoreLaunch, disk: &mut Option<StoreIdent>) -> Result<u64, StartError> {
        let founding = self.reach(&launch.pd).ok_or(StartError::Waiting(format!("no PD leader at {}", launch.pd)))?;
        let cluster = &mut self.foundings[founding];
        if launch.labels.contains_key("engine") && !cluster.is_bootstrapped() {
            return Err(StartError::Waiting("no TiKV has bootstrapped the cluster".into()));
        }
        let ident = *disk.get_or_insert_with(|| StoreIdent { cluster_id: cluster.id, store_id: cluster.allocate_id() });
        if ident.cluster_id != cluster.id {
            return Err(format!("cluster ID mismatch, local {} != remote {}", ident.cluster_id, cluster.id).into());
        }
        cluster.register_store(ident.store_id, launch)?;
        Ok(ident.store_id)
    }
}
