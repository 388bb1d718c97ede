//! Whether enough stores stay to take over the regions of those that leave.

use crate::facts::Member;
use crate::values::Ordinals;

/// The Up stores that remain once only `staying` is left: own ones, peers, and those that `added` will bring.
pub fn up_stores_staying(stores: &[Member], staying: &Ordinals, added: &Ordinals) -> u64 {
    count(stores, staying, added, Member::takes_regions)
}

/// The same, also counting the stores that are down for now.
pub fn stores_staying(stores: &[Member], staying: &Ordinals, added: &Ordinals) -> u64 {
    count(stores, staying, added, |store| !store.is_draining())
}

fn count(stores: &[Member], staying: &Ordinals, added: &Ordinals, counts: fn(&Member) -> bool) -> u64 {
    let stays =
        |store: &&Member| store.ordinal.is_none_or(|ordinal| staying.contains(ordinal) && !added.contains(ordinal));
    stores.iter().filter(|store| counts(store)).filter(stays).count() as u64 + added.len()
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, btree_set};
    use proptest::prelude::*;

    use super::*;
    use crate::pd_model::StoreState;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn agrees_with_playing_it_out(
            own in btree_map(0..9_u32, any::<bool>(), 0..8),
            up_peers in 0..3_usize,
            kept in btree_set(0..9_u32, 0..8),
            added in btree_set(0..11_u32, 0..3),
        ) {
            let state = |up| if up { StoreState::Up } else { StoreState::Down };
            let store = |ordinal, up| Member::store("", ordinal, state(up));
            let mut stores = vec![store(None, true); up_peers];
            stores.extend(own.iter().map(|(ordinal, up)| store(Some(*ordinal), *up)));
            let staying = &kept | &added;

            let mut afterwards = own.clone();
            afterwards.extend(added.iter().map(|ordinal| (*ordinal, true)));
            afterwards.retain(|ordinal, up| *up && staying.contains(ordinal));
            let counted = up_stores_staying(&stores, &staying.into_iter().collect(), &added.into_iter().collect());
            prop_assert_eq!(counted, (afterwards.len() + up_peers) as u64);
        }
    }
}
