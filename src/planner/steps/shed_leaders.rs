//! Keeps leaders off the PD and TiKV pods whose annotation asks for that, as before work on their node.
//!
//! Guarantees: leaders move only to members that could carry on without this one, and no pod restarts. An annotation
//! that cannot be honoured is reported. `restart` grants `delete-pod`, and `end_evictions` lets the leaders back.

use crate::cluster::Drain;
use crate::planner::action::PdCommand;
use crate::planner::observed::Wish;
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, Replica, ReplicaGroup};
use crate::safety::Disruption;
use crate::values::text::count;

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    for group in view.groups.iter().filter(|group| group.is_active()) {
        for replica in &group.replicas {
            let Some(request) = replica.live_pod().and_then(|pod| pod.request.as_ref()) else { continue };
            match (request.wish, replica.wish, group.component.row().drain) {
                (Err(why), ..) => plan.hold("RequestIgnored", format!("{} on {} {why}", request.key, replica.name)),
                (_, Some(Wish::ShedLeaders), Drain::PdLeader) => move_pds_leader(view, replica, plan),
                (_, Some(Wish::ShedLeaders), Drain::RegionLeaders) => evict(view, group, replica, plan),
                _ => {}
            }
        }
    }
}

fn move_pds_leader(view: &ClusterView, replica: &Replica, plan: &mut Plan) {
    let has_a_willing_heir = view.next_leader_after(replica).is_some_and(|(heir, _)| heir.wish.is_none());
    if view.leads(replica) && !has_a_willing_heir {
        plan.hold("RequestIgnored", format!("{} still leads PD: no other healthy member may lead", replica.name));
    } else if !plan.disturbs_pd() && plan.state.joining.is_none() {
        plan.try_hand_over_the_lead(view, replica);
    }
}

fn evict(view: &ClusterView, group: &ReplicaGroup, replica: &Replica, plan: &mut Plan) {
    let Some((store, evicting)) = replica.store.zip(view.pd.and_then(|pd| pd.evicting.as_ref())) else { return };
    let (id, name, leaders) = (store.meta.id, &replica.name, store.usage.leader_count);
    if !evicting.contains(&id) {
        let gate = view.gate(group);
        if let Err(why) = gate.clears(replica, Disruption::Restart) {
            return plan
                .hold("RequestIgnored", format!("store {id} ({name}) keeps its leaders: {}", gate.explain(&why)));
        }
        plan.state.evictions.insert(id);
        plan.tell_pd(PdCommand::BeginEviction(id));
    }
    if leaders > 0 {
        plan.wait("EvictingLeaders", format!("store {id} ({name}) has {} to move", count(leaders, "leader")));
    }
}
