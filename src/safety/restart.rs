//! Whether a member that serves may be taken away for a moment.

use crate::facts::Member;
use crate::pd_model::{Store, StoreState};

/// Whether the others keep a healthy majority meanwhile. One or two members never do, so they need only all be healthy.
pub fn pd_may_restart(others: &[Member], members: usize) -> bool {
    let healthy = others.iter().filter(|other| other.is_healthy()).count();
    if members <= 2 { healthy == others.len() } else { healthy > members / 2 }
}

/// Whether a store may restart, given the others of its kind and their health. If not, the one that forbids it.
///
/// We do not know which stores share a region, so any unhealthy one may hold the replica that makes the majority,
/// unless PD has given up on it and moved everything away.
pub fn stores_allow_restart<'a>(others: impl IntoIterator<Item = (&'a Store, bool)>) -> Result<(), &'a Store> {
    let is_empty = |store: &Store| {
        store.usage.region_count == 0 && matches!(store.meta.state, StoreState::Down | StoreState::Offline)
    };
    others.into_iter().find(|(store, healthy)| !healthy && !is_empty(store)).map_or(Ok(()), |(store, _)| Err(store))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_may_restart(health: &[bool]) -> bool {
        let others: Vec<_> = health[1..].iter().map(|is_healthy| Member::new("", None, *is_healthy)).collect();
        pd_may_restart(&others, health.len())
    }

    #[test]
    fn a_member_restarts_while_the_others_are_a_majority_or_all_there_is() {
        assert!(first_may_restart(&[true]));
        assert!(first_may_restart(&[true, true]));
        assert!(!first_may_restart(&[true, false]));
        assert!(first_may_restart(&[true, true, true]));
        assert!(!first_may_restart(&[true, true, false]));
        assert!(!first_may_restart(&[true, true, true, false]));
        assert!(first_may_restart(&[true, true, true, true, false]));
    }

    #[test]
    fn a_dead_store_forbids_restarts_until_it_is_empty() {
        let mut dead = Store::default();
        (dead.meta.state, dead.usage.region_count) = (StoreState::Down, 1);
        assert!(stores_allow_restart([(&dead, false)]).is_err());
        dead.usage.region_count = 0;
        assert!(stores_allow_restart([(&dead, false)]).is_ok());
        // A store that has only just gone silent may get regions that PD has already sent its way.
        dead.meta.state = StoreState::Disconnected;
        assert!(stores_allow_restart([(&dead, false)]).is_err());
    }
}
