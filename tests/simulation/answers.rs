//! What the servers tell the controller, which is not always what is so.

use std::collections::BTreeSet;

use serde_json::json;
use tidb_guard::cluster::Component;
use tidb_guard::pd_model::placement::StoresNeeded;
use tidb_guard::pd_model::{PdConfig, PdMember, Ping, Store, StoreLabel};
use tidb_guard::planner::observed::{Pd, PdCluster, Pod, Probes};
use tidb_guard::planner::questions::Questions;

use crate::pd::{LagSign, REPLICAS};
use crate::world::{NAME, World};

const CLUSTER_ID: u64 = 7_000_000_000_000_000_001;

fn address(component: Component, pod: &str) -> String {
    [pod, ".", NAME, "-", component.key(), "-peer.db.svc"].concat()
}

fn ping(world: &World, pod: &str) -> Ping {
    let member = world.pd.members.values().find(|member| member.pod == pod);
    match member.filter(|_| !world.unreachable.contains(pod)) {
        Some(member) if member.alive && world.pd.leader.is_some() => Ping::ReachedTheLeader,
        Some(member) if member.alive || world.isolated.contains(pod) => Ping::KnowsNoLeader,
        _ => Ping::NoAnswer,
    }
}

pub fn members(world: &World, takes_silence_for_death: bool) -> Vec<PdMember> {
    let listed = world.pd.members.iter().map(|(id, member)| {
        // `/health` fails a member that the leader cannot call, though it may be in the quorum.
        let by_health = member.alive && !world.unheard.contains(&member.pod);
        PdMember {
            name: if member.has_started { member.pod.clone() } else { String::new() },
            member_id: *id,
            peer_urls: vec![address(Component::Pd, &member.pod)],
            alive: ping(world, &member.pod).is_alive(Some(by_health && !takes_silence_for_death)),
            ..PdMember::default()
        }
    });
    listed.collect()
}

pub fn stores(world: &World) -> Vec<Store> {
    let pd = &world.pd;
    let listed = pd.stores.iter().map(|(id, store)| {
        let mut shown = Store::default();
        (shown.meta.id, shown.meta.address) = (*id, address(store.component, &store.pod));
        shown.meta.state = store.state(world.now);
        shown.meta.last_heartbeat = (store.heard + world.pd_clock).as_millisecond() * 1_000_000;
        shown.usage.region_count = pd.regions_on(*id) as u64;
        shown.usage.leader_count = pd.regions.iter().filter(|region| region[0] == *id).count() as u64;
        if let Some(lag) = store.reported {
            (shown.usage.capacity, shown.usage.available) = ("1GiB".into(), "900MiB".into());
            shown.usage.is_busy = lag == Some(LagSign::Busy);
            shown.usage.pending_peer_count = u64::from(lag == Some(LagSign::Pending));
        }
        if store.component == Component::Tiflash {
            shown.meta.labels.push(StoreLabel { key: "engine".into(), value: "tiflash".into() });
        }
        shown
    });
    listed.collect()
}

pub fn config(world: &World) -> PdConfig {
    let schedule = json!({"leader-schedule-limit": world.pd.schedule_limit});
    PdConfig(
        [("schedule".into(), schedule), ("replication".into(), json!({"max-replicas": REPLICAS}))]
            .into_iter()
            .collect(),
    )
}

pub fn pd(world: &World, questions: &Questions, takes_silence_for_death: bool) -> Result<PdCluster, Pd> {
    let (pd, pings) = (&world.pd, || questions.pd_pods.iter().map(|pod| ping(world, pod)));
    let Some(leader) = pd.leader.filter(|_| pings().any(|ping| ping == Ping::ReachedTheLeader)) else {
        let all_say_so = pings().count() > 0 && pings().all(|ping| ping == Ping::KnowsNoLeader);
        return Err(if all_say_so { Pd::Leaderless } else { Pd::Unknown("timed out".into()) });
    };
    Ok(PdCluster {
        cluster_id: CLUSTER_ID,
        members: members(world, takes_silence_for_death),
        leader,
        loading: BTreeSet::from_iter(pd.loading.filter(|_| questions.loading)),
        counts_pending_peers: questions.pending_peers,
        stores: Some(stores(world)),
        config: Some(config(world)),
        needed: questions.placement.then(|| Ok(StoresNeeded { tikv: REPLICAS as u64, ..StoresNeeded::default() })),
        evicting: (questions.evictions && !pd.is_new_leader).then(|| pd.evicting.clone()),
    })
}

pub fn probes(world: &World, questions: &Questions) -> Probes {
    let answers = |pod: &Pod| match pod.component {
        Component::Tidb => world.tidb_answers(&pod.handle.name),
        _ => true,
    };
    let outcome = |pod: &Pod| if answers(pod) { Ok(()) } else { Err("does not answer".into()) };
    questions.probed.iter().map(|pod| (pod.handle.uid.clone(), outcome(pod))).collect()
}
