//! Who the PD members and stores are, from PD if it answers and otherwise from status.

use super::{Facts, PdMembers, Source};
use crate::cluster::status::ComponentStatus;
use crate::cluster::{Component, TidbCluster};
use crate::pd_model::{MemberList, Store, StoreState};

/// A member of PD's quorum.
#[derive(Clone, Debug, PartialEq)]
pub struct Voter {
    pub name: String,
    /// `None` for a peer: a member that another TidbCluster runs.
    pub ordinal: Option<u32>,
    pub healthy: bool,
}

/// A store that is not a tombstone.
#[derive(Clone, Debug, PartialEq)]
pub struct Seat {
    pub name: String,
    /// `None` for a peer: a store that another TidbCluster runs.
    pub ordinal: Option<u32>,
    pub state: StoreState,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Membership<T> {
    pub members: Vec<T>,
    pub source: Source,
    /// If not, every member is listed as healthy.
    pub knows_health: bool,
}

fn pod_of(host: &str) -> &str {
    host.split(['.', ':']).next().unwrap_or(host)
}

impl Voter {
    /// PD's own list. A member that has not been probed counts as healthy, unless it never started.
    pub fn all_of(cluster: &TidbCluster, live: &MemberList) -> Vec<Self> {
        let voters = live.members.iter().map(|member| Self {
            name: member.host().map_or(member.name.as_str(), |host| host.pod).to_owned(),
            ordinal: member.urls().find_map(|url| cluster.ordinal_at(Component::Pd, url)),
            healthy: !member.name.is_empty() && member.alive != Some(false),
        });
        voters.collect()
    }

    fn all_in(cluster: &TidbCluster, status: &ComponentStatus) -> Vec<Self> {
        let own = status.members.iter().map(|entry| (entry, true));
        let voters =
            own.chain(status.peer_members.iter().map(|entry| (entry, false))).map(|((name, member), is_own)| Self {
                name: pod_of(name).to_owned(),
                ordinal: Component::Pd.ordinal_of(cluster.name(), pod_of(name)).filter(|_| is_own),
                healthy: member.health || !status.is_synced(),
            });
        voters.collect()
    }
}

impl Seat {
    /// PD's own list, for TiKV or TiFlash.
    pub fn all_of(cluster: &TidbCluster, component: Component, live: &[Store]) -> Vec<Self> {
        let stores = live.iter().filter(|store| store.component() == Some(component));
        let seats = stores.filter(|store| store.meta.state != StoreState::Tombstone).map(|store| Self {
            name: pod_of(&store.meta.address).to_owned(),
            ordinal: cluster.ordinal_at(component, &store.meta.address),
            state: store.meta.state,
        });
        seats.collect()
    }

    fn all_in(cluster: &TidbCluster, component: Component, status: &ComponentStatus) -> Vec<Self> {
        let own = status.stores.values().map(|store| (store, true));
        let seats = own.chain(status.peer_stores.values().map(|store| (store, false))).map(|(store, is_own)| Self {
            name: store.pod_name.clone(),
            ordinal: component.ordinal_of(cluster.name(), &store.pod_name).filter(|_| is_own),
            state: match StoreState::from_name(&store.state) {
                // Removal is a decision and not a state of health, so even a stale status shows it truly.
                state @ (StoreState::Offline | StoreState::Tombstone) => state,
                state if status.is_synced() => state,
                _ => StoreState::Up,
            },
        });
        seats.filter(|seat| seat.state != StoreState::Tombstone).collect()
    }
}

impl Facts {
    /// The members of the PD that `running` belongs to. `None`: assume that it runs as its spec says.
    pub fn voters(&self, running: &TidbCluster) -> Option<Membership<Voter>> {
        let status = running.status().map(|status| &status.pd).filter(|pd| !pd.members.is_empty());
        let recorded = status.map(|pd| Membership {
            members: Voter::all_in(running, pd),
            source: Source::Status,
            knows_health: pd.is_synced(),
        });
        match self.pd.members.get() {
            Ok(PdMembers::Led(live)) => {
                let mut members = Voter::all_of(running, live);
                let mut knows_health = true;
                for (voter, _) in members.iter_mut().zip(&live.members).filter(|(_, member)| member.alive.is_none()) {
                    let recorded =
                        recorded.iter().filter(|roster| roster.knows_health).flat_map(|roster| &roster.members);
                    match recorded.into_iter().find(|other| other.name == voter.name && other.ordinal == voter.ordinal)
                    {
                        Some(other) => voter.healthy &= other.healthy,
                        None => knows_health &= !voter.healthy,
                    }
                }
                Some(Membership { members, source: Source::Pd, knows_health })
            }
            Ok(PdMembers::NoLeader) => recorded.map(|roster| Membership {
                members: roster.members.into_iter().map(|voter| Voter { healthy: true, ..voter }).collect(),
                knows_health: false,
                ..roster
            }),
            Err(_) => recorded,
        }
    }

    /// Whether PD is known to have no leader. A timeout of ours proves nothing.
    pub fn pd_is_down(&self, running: &TidbCluster) -> Option<Source> {
        match self.pd.members.get() {
            Ok(PdMembers::Led(_)) => None,
            Ok(PdMembers::NoLeader) => Some(Source::Pd),
            Err(_) => running.status().filter(|status| status.pd.synced == Some(false)).map(|_| Source::Status),
        }
    }

    /// The TiKV or TiFlash stores. `None`: assume that they run as the spec says.
    pub fn seats(&self, running: &TidbCluster, component: Component) -> Option<Membership<Seat>> {
        if let Ok(live) = self.pd.stores.get() {
            return Some(Membership {
                members: Seat::all_of(running, component, live),
                source: Source::Pd,
                knows_health: true,
            });
        }
        let status = running.status()?.of(component)?;
        let members = Seat::all_in(running, component, status);
        // Suspension clears the list, and a bootstrapped TiKV with no store at all has had its status blanked.
        let was_cleared = status.phase == "Suspend" || (status.boot_strapped && status.tombstone_stores.is_empty());
        let is_truly_empty = status.is_synced() && status.stateful_set.is_some() && !was_cleared;
        (!members.is_empty() || is_truly_empty).then(|| Membership {
            members,
            source: Source::Status,
            knows_health: status.is_synced(),
        })
    }
}
