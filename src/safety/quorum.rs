//! Whether PD keeps a healthy majority while members leave.

use std::cmp::Reverse;

use crate::facts::Member;
use crate::values::Ordinals;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum QuorumRisk {
    /// More than half of the members leave in one edit.
    RemovesMajority { leaving: u64, members: u64 },
    /// Once this member has left, too few of the rest are healthy.
    NoHealthyMajority { after: String, healthy: u64, members: u64 },
}

fn is_majority(some: u64, all: u64) -> bool {
    some > all / 2
}

/// Whether a member can leave now: the others must have a healthy majority among themselves.
pub fn pd_may_leave(others: &[Member]) -> bool {
    is_majority(others.iter().filter(|other| other.is_healthy()).count() as u64, others.len() as u64)
}

/// The test that needs no knowledge of health.
pub fn removes_majority(leaving: u64, members: u64) -> Result<(), QuorumRisk> {
    if is_majority(leaving, members) { Err(QuorumRisk::RemovesMajority { leaving, members }) } else { Ok(()) }
}

/// Whether the own members outside `staying` can leave one by one, highest ordinal first, after the ordinals in
/// `added` have joined.
pub fn pd_scale_in(voters: &[Member], staying: &Ordinals, added: &Ordinals) -> Result<(), QuorumRisk> {
    let joining = added.without(&voters.iter().filter_map(|voter| voter.ordinal).collect()).len();
    let mut leavers: Vec<_> =
        voters.iter().filter(|voter| voter.ordinal.is_some_and(|n| !staying.contains(n))).collect();
    leavers.sort_by_key(|voter| Reverse(voter.ordinal));
    removes_majority(leavers.len() as u64, voters.len() as u64 + joining)?;
    let mut members = voters.len() as u64 + joining;
    let mut healthy = voters.iter().filter(|voter| voter.is_healthy()).count() as u64 + joining;
    for leaver in leavers {
        members -= 1;
        healthy -= u64::from(leaver.is_healthy());
        if !is_majority(healthy, members) {
            return Err(QuorumRisk::NoHealthyMajority { after: leaver.name.clone(), healthy, members });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::collection::{btree_map, btree_set, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// Plays the scale-in out on a plain list of members.
    fn survives(own: &BTreeMap<u32, bool>, peers: &[bool], staying: &BTreeSet<u32>, added: &BTreeSet<u32>) -> bool {
        let mut own = own.clone();
        for ordinal in added {
            own.entry(*ordinal).or_insert(true);
        }
        let at_first = own.len() + peers.len();
        while let Some(leaver) = own.keys().rev().copied().find(|ordinal| !staying.contains(ordinal)) {
            own.remove(&leaver);
            let (healthy, sick): (Vec<bool>, Vec<bool>) = own.values().chain(peers).partition(|healthy| **healthy);
            if healthy.len() <= sick.len() {
                return false;
            }
        }
        2 * (own.len() + peers.len()) >= at_first
    }

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn agrees_with_playing_it_out(
            own in btree_map(0..9_u32, prop::bool::weighted(0.75), 1..8),
            peers in vec(prop::bool::weighted(0.75), 0..3),
            kept in btree_set(0..9_u32, 0..8),
            added in btree_set(0..11_u32, 0..3),
        ) {
            let staying = &kept | &added;
            let voter = |ordinal, healthy| Member::new("", ordinal, healthy);
            let voters: Vec<_> = own.iter().map(|(n, healthy)| voter(Some(*n), *healthy))
                .chain(peers.iter().map(|healthy| voter(None, *healthy)))
                .collect();
            let verdict = pd_scale_in(&voters, &staying.iter().copied().collect(), &added.iter().copied().collect());
            prop_assert_eq!(verdict.is_ok(), survives(&own, &peers, &staying, &added));
        }
    }
}
