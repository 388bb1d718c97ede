//! Who a component's members are and how they do, from PD if it answers and otherwise from status.

use super::{Facts, PdMembers, Source};
use crate::cluster::status::{ComponentStatus, MemberStatus, StoreStatus};
use crate::cluster::{Component, Role, TidbCluster};
use crate::pd_model::{MemberList, PdMember, StoreState, pod_of};
use crate::values::Ordinals;

/// A member of PD's quorum, or a store that is not a tombstone.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub name: String,
    /// `None` for a peer, which another TidbCluster runs.
    pub ordinal: Option<u32>,
    /// A PD member is either Up or Down.
    pub state: StoreState,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Membership {
    pub members: Vec<Member>,
    pub source: Source,
    /// If not, every member is listed as healthy.
    pub knows_health: bool,
}

impl Member {
    pub fn new(name: &str, ordinal: Option<u32>, is_healthy: bool) -> Self {
        Self { name: name.to_owned(), ordinal, state: if is_healthy { StoreState::Up } else { StoreState::Down } }
    }

    pub fn is_healthy(&self) -> bool {
        self.state == StoreState::Up
    }
}

impl Membership {
    /// The ordinals of the cluster's own members.
    pub fn ordinals(&self) -> impl Iterator<Item = u32> {
        self.members.iter().filter_map(|member| member.ordinal)
    }

    pub fn has_any_of(&self, ordinals: &Ordinals) -> bool {
        self.ordinals().any(|ordinal| ordinals.contains(ordinal))
    }
}

impl Facts {
    /// `None`: assume that the component runs as its spec says. PD lists no stateless server.
    pub fn members(&self, running: &TidbCluster, component: Component) -> Option<Membership> {
        match component.role() {
            Role::Quorum => self.pd_members(running),
            Role::Store => self.stores(running, component).or_else(|| recorded_stores(running, component)),
            Role::Stateless => None,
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

    fn pd_members(&self, running: &TidbCluster) -> Option<Membership> {
        let status = running.status().map(|status| &status.pd).filter(|pd| !pd.members.is_empty());
        let recorded = |trusts_health: bool| status.map(|pd| recorded_pd(running, pd, trusts_health && pd.is_synced()));
        match self.pd.members.get() {
            Ok(PdMembers::Led(live)) => Some(live_pd(running, live, recorded(true))),
            Ok(PdMembers::NoLeader) => recorded(false),
            Err(_) => recorded(true),
        }
    }

    fn stores(&self, running: &TidbCluster, component: Component) -> Option<Membership> {
        let stores = self.pd.stores.get().ok()?.iter().filter(|store| store.is_live(component));
        let members = stores.map(|store| Member {
            name: pod_of(&store.meta.address).to_owned(),
            ordinal: running.ordinal_at(component, &store.meta.address),
            state: store.meta.state,
        });
        Some(Membership { members: members.collect(), source: Source::Pd, knows_health: true })
    }
}

/// PD's own list. Status speaks for a member that could not be probed; failing that, it counts as healthy.
fn live_pd(cluster: &TidbCluster, live: &MemberList, recorded: Option<Membership>) -> Membership {
    let recorded = recorded.filter(|recorded| recorded.knows_health).map_or(Vec::new(), |recorded| recorded.members);
    let mut knows_health = true;
    let member = |listed: &PdMember| {
        let name = listed.host().map_or(listed.name.as_str(), |host| host.pod);
        let ordinal = listed.urls().find_map(|url| cluster.ordinal_at(Component::Pd, url));
        let in_status = recorded.iter().find(|other| other.name == name && other.ordinal == ordinal);
        let answers = if listed.name.is_empty() { Some(false) } else { listed.alive };
        let is_healthy = answers.or(in_status.map(Member::is_healthy));
        knows_health &= is_healthy.is_some();
        Member::new(name, ordinal, is_healthy.unwrap_or(true))
    };
    let members = live.members.iter().map(member).collect();
    Membership { members, source: Source::Pd, knows_health }
}

fn recorded_pd(cluster: &TidbCluster, status: &ComponentStatus, knows_health: bool) -> Membership {
    let member = |(name, member): (&String, &MemberStatus), is_own: bool| {
        let ordinal = Component::Pd.ordinal_of(cluster.name(), pod_of(name)).filter(|_| is_own);
        Member::new(pod_of(name), ordinal, member.health || !knows_health)
    };
    let own = status.members.iter().map(|entry| member(entry, true));
    let members = own.chain(status.peer_members.iter().map(|entry| member(entry, false))).collect();
    Membership { members, source: Source::Status, knows_health }
}

fn recorded_stores(cluster: &TidbCluster, component: Component) -> Option<Membership> {
    let status = cluster.status()?.of(component)?;
    let member = |store: &StoreStatus, is_own: bool| Member {
        name: store.pod_name.clone(),
        ordinal: component.ordinal_of(cluster.name(), &store.pod_name).filter(|_| is_own),
        state: match store.state.parse().unwrap_or_default() {
            // Removal is a decision and not a state of health, so even a stale status shows it truly.
            state @ (StoreState::Offline | StoreState::Tombstone) => state,
            state if status.is_synced() => state,
            _ => StoreState::Up,
        },
    };
    let own = status.stores.values().map(|store| member(store, true));
    let all = own.chain(status.peer_stores.values().map(|store| member(store, false)));
    let members: Vec<_> = all.filter(|member| member.state != StoreState::Tombstone).collect();
    // Suspension clears the list, and a bootstrapped TiKV with no store at all has had its status blanked.
    let was_cleared = status.phase == "Suspend" || (status.boot_strapped && status.tombstone_stores.is_empty());
    let is_truly_empty = status.is_synced() && status.stateful_set.is_some() && !was_cleared;
    let is_known = !members.is_empty() || is_truly_empty;
    is_known.then(|| Membership { members, source: Source::Status, knows_health: status.is_synced() })
}
