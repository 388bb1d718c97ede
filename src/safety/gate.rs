//! The gate: may this member go down now?
//!
//! 1. A member that is not known to serve counts for nothing, and one that is not known to be down is protected.
//! 2. Restarting a member that is down is free, so repairs and reverts go first. Restarting any other takes a PD
//!    majority without it, or else that every other server of its kind serves and has caught up. Sizes that tolerate
//!    no failure go ahead once the others serve.
//! 3. Losing data is never free, since a down member's volume may be what brings the quorum back. A PD member's takes
//!    a serving majority without it, and a store's takes its tombstone.
//!
//! Only this file can make a [`Clearance`], and every action that takes a member down holds one.

use jiff::Timestamp;

use crate::cluster::{Component, Role, TidbCluster};
use crate::facts::{Health, Member, Membership, Source};
use crate::policy::Override;
use crate::values::text::{count, list};

/// What would happen to a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disruption {
    /// Its server stops, and comes back with its data.
    Restart,
    /// Its server stops for good, and its data stays on the volume.
    Stop,
    /// PD moves a store's regions to the others. Each region has so many replicas.
    Drain { replicas: u64 },
    /// PD forgets the member, or its volume is deleted.
    DataLoss,
}

/// The gate's leave for one disruption. It cannot be copied.
#[derive(Debug, PartialEq, Eq)]
pub struct Clearance(());

/// Why not, to end a message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Objection {
    #[error("PD has not said who its members are")]
    MembersUnknown,
    #[error("it is PD's last member")]
    LastMember,
    #[error("PD would have no healthy majority, with {} not known to be healthy", list(.unwell))]
    NoMajority { unwell: Vec<String> },
    #[error("{other} is not known to be healthy")]
    Unwell { other: String },
    #[error("{other} {lag}")]
    Behind { other: String, lag: String },
    #[error("its regions need {needed} replicas, and PD has {} to put them on", count(*.stores, "other healthy store"))]
    TooFewStores { needed: u64, stores: u64 },
    #[error("PD still lists it")]
    StillListed,
}

/// `member` is an index into `all.members`, or `None` for a pod or a volume that holds none of them.
pub fn may_disrupt(all: &Membership, member: Option<usize>, disruption: Disruption) -> Result<Clearance, Objection> {
    let others = || -> Vec<_> {
        all.members.iter().enumerate().filter_map(|(index, other)| (Some(index) != member).then_some(other)).collect()
    };
    let is_listed_by_pd = all.source != Source::Kubernetes;
    let verdict = match (disruption, all.role, member.and_then(|index| all.members.get(index))) {
        (Disruption::Restart | Disruption::Stop, _, None) => Ok(()),
        (Disruption::Restart, _, Some(member)) if member.health == Health::Down => Ok(()),
        (Disruption::Restart, Role::Quorum, Some(member)) => quorum_survives_restart(member, &others()),
        // Or servers that all fail to get ready would wait for each other, and no edit could mend them.
        (Disruption::Restart, Role::Stateless, Some(member)) if member.lag.is_some() => all_serve(&others()),
        (Disruption::Restart, Role::Stateless, Some(_)) => all_have_caught_up(&others()),
        (Disruption::Stop, Role::Stateless, Some(_)) => Ok(()),
        // The first step of pd-recover. There is no quorum left to lose.
        (Disruption::Stop, Role::Quorum, Some(_)) if all.has_no_leader => Ok(()),
        _ if !is_listed_by_pd => Err(Objection::MembersUnknown),
        (Disruption::Drain { .. } | Disruption::DataLoss, _, None) => Ok(()),
        (Disruption::Restart, Role::Store, Some(_)) => all_have_caught_up(&others()),
        (Disruption::Drain { replicas }, Role::Store, Some(_)) => regions_have_room(replicas, &others()),
        (Disruption::DataLoss, Role::Quorum, Some(_)) => majority_serves(&others(), all.members.len() - 1),
        (Disruption::Stop | Disruption::Drain { .. } | Disruption::DataLoss, _, Some(_)) => Err(Objection::StillListed),
    };
    verdict.map(Clearance)
}

impl Objection {
    /// The owner's word outweighs the gate's: a valid override of the component's own rule, or its suspension.
    pub fn unless_ordered(
        self,
        cluster: &TidbCluster,
        component: Component,
        now: Timestamp,
    ) -> Result<Clearance, Self> {
        let is_overridden =
            component.row().override_rule.is_some_and(|rule| Override::is_active(&cluster.metadata, rule, now));
        let is_suspended = cluster.component(component).is_some_and(|spec| spec.is_suspended());
        if is_overridden || is_suspended { Ok(Clearance(())) } else { Err(self) }
    }
}

fn quorum_survives_restart(member: &Member, others: &[&Member]) -> Result<(), Objection> {
    let tolerates_a_failure = others.len() >= 2;
    match tolerates_a_failure {
        true => majority_serves(others, others.len() + 1),
        // If the member that we restarted does not come back, the other can never show that it is well.
        false if member.is_away || others.is_empty() => Ok(()),
        false => majority_serves(others, others.len()),
    }
}

/// Whether those of `others` that serve are a majority of so many voters.
fn majority_serves(others: &[&Member], voters: usize) -> Result<(), Objection> {
    let unwell: Vec<_> = others.iter().filter(|other| !other.is_serving()).map(|other| other.name.clone()).collect();
    match others.len() - unwell.len() > voters / 2 {
        true => Ok(()),
        false if others.is_empty() => Err(Objection::LastMember),
        false => Err(Objection::NoMajority { unwell }),
    }
}

fn all_serve(others: &[&Member]) -> Result<(), Objection> {
    let unwell = others.iter().find(|other| !other.is_serving() && !other.is_emptied);
    unwell.map_or(Ok(()), |other| Err(Objection::Unwell { other: other.name.clone() }))
}

/// We do not know which stores share a region, so any of them may hold the replica that makes a majority.
fn all_have_caught_up(others: &[&Member]) -> Result<(), Objection> {
    all_serve(others)?;
    let mut needed = others.iter().filter(|other| !other.is_emptied);
    let behind = needed.find_map(|other| Some((other.name.clone(), other.lag.clone()?)));
    behind.map_or(Ok(()), |(other, lag)| Err(Objection::Behind { other, lag }))
}

/// PD's own check counts dead stores, and TiFlash's.
fn regions_have_room(needed: u64, others: &[&Member]) -> Result<(), Objection> {
    let stores = others.iter().filter(|other| other.takes_regions()).count() as u64;
    if stores >= needed { Ok(()) } else { Err(Objection::TooFewStores { needed, stores }) }
}
