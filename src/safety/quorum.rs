//! Whether PD keeps a healthy majority while members leave.

use super::gate::{Disruption, may_disrupt};
use crate::facts::{Health, Member, Membership};
use crate::values::Ordinals;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum QuorumRisk {
    /// More than half of the members leave in one edit.
    RemovesMajority { leaving: u64, members: u64 },
    /// Once this member has left, too few of the rest are healthy.
    NoHealthyMajority { after: String, healthy: u64, members: u64 },
}

/// The test that needs no knowledge of health.
pub fn removes_majority(leaving: u64, members: u64) -> Result<(), QuorumRisk> {
    if leaving > members / 2 { Err(QuorumRisk::RemovesMajority { leaving, members }) } else { Ok(()) }
}

/// Whether the gate would let the own members outside `staying` go one by one, highest ordinal first, after the
/// ordinals in `added` have joined.
pub fn pd_scale_in(voters: &Membership, staying: &Ordinals, added: &Ordinals) -> Result<(), QuorumRisk> {
    let (mut voters, joining) = (voters.clone(), added.without(&voters.ordinals().collect()).len());
    let leaves = |voter: &Member| voter.ordinal.is_some_and(|ordinal| !staying.contains(ordinal));
    let (members, leaving) = (voters.members.len(), voters.members.iter().filter(|voter| leaves(voter)).count());
    removes_majority(leaving as u64, members as u64 + joining)?;
    // More newcomers than this outvote the present members whatever their health.
    let newcomers = joining.min(members as u64 + 1) as usize;
    voters.members.extend(vec![Member::new("", None, Health::Serving); newcomers]);
    voters.members.sort_by_key(|voter| (leaves(voter), voter.ordinal));
    for _ in 0..leaving {
        let verdict = may_disrupt(&voters, Some(voters.members.len() - 1), Disruption::DataLoss);
        if let Some(leaver) = voters.members.pop().filter(|_| verdict.is_err()) {
            let healthy = voters.members.iter().filter(|voter| voter.is_serving()).count() as u64;
            let members = voters.members.len() as u64;
            return Err(QuorumRisk::NoHealthyMajority { after: leaver.name, healthy, members });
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
    use crate::cluster::Role;
    use crate::facts::Source;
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
            let voter = |ordinal, healthy| Member::new("", ordinal, Health::of(None, Some(healthy)));
            let voters: Vec<_> = own.iter().map(|(n, healthy)| voter(Some(*n), *healthy))
                .chain(peers.iter().map(|healthy| voter(None, *healthy)))
                .collect();
            let voters = Membership::new(Role::Quorum, voters, Source::Pd);
            let verdict = pd_scale_in(&voters, &staying.iter().copied().collect(), &added.iter().copied().collect());
            prop_assert_eq!(verdict.is_ok(), survives(&own, &peers, &staying, &added));
        }
    }
}
