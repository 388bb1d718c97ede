//! Whether a rolling restart that asks no gate would happen to pass it.

use super::gate::{Disruption, may_disrupt};
use crate::facts::{Health, Member, Membership};
use crate::values::Ordinals;

/// The first member that the gate would hold, from the highest ordinal down. Each serves again before the next goes.
pub fn first_refused(all: &Membership, restarting: &Ordinals) -> Option<String> {
    let mut all = all.clone();
    all.members.sort_by_key(|member| std::cmp::Reverse(member.ordinal));
    for index in 0..all.members.len() {
        if all.members.iter().all(Member::is_serving) {
            break;
        }
        if all.members[index].ordinal.is_some_and(|ordinal| restarting.contains(ordinal)) {
            if may_disrupt(&all, Some(index), Disruption::Restart).is_err() {
                return Some(all.members[index].name.clone());
            }
            all.members[index].health = Health::Serving;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Role;
    use crate::facts::Source;

    /// Plays the restart out, and counts who is left at each step. Bit `n` is ordinal `n`.
    fn first_harm(role: Role, size: u32, mut up: u32, restarting: u32) -> Option<u32> {
        let needed = if role == Role::Quorum { size / 2 + 1 } else { size - 1 };
        (0..size).rev().filter(|n| restarting >> n & 1 == 1).find(|n| {
            let is_harm = up >> n & 1 == 1 && up.count_ones() - 1 < needed;
            up |= 1 << n;
            is_harm
        })
    }

    #[test]
    fn agrees_with_playing_it_out() {
        for (role, size) in
            [Role::Quorum, Role::Store].into_iter().flat_map(|role| (3..=6).map(move |size| (role, size)))
        {
            for (up, restarting) in (0..1 << size).flat_map(|up| (0..1 << size).map(move |some| (up, some))) {
                let member = |n: u32| Member::new(&n.to_string(), Some(n), Health::of(None, Some(up >> n & 1 == 1)));
                let all = Membership::new(role, (0..size).map(member).collect(), Source::Pd);
                let refused = first_refused(&all, &(0..size).filter(|n| restarting >> n & 1 == 1).collect());
                assert_eq!(
                    refused,
                    first_harm(role, size, up, restarting).map(|n| n.to_string()),
                    "{up:b} {restarting:b}"
                );
            }
        }
    }
}
