//! A delete-slots annotation, and the ordinals that it leaves, against plain sets.

use serde_json::Value;
use tidb_guard::values::{MAX_SLOTS, Ordinals, Slots, parse_slots};

pub fn check(text: &str) {
    let slots = parse_slots(text).ok();
    assert_eq!(slots, plain_reading(text), "{text:?}");
    let Some(slots) = slots else { return };
    for replicas in [0, 1, 3, 40] {
        let plain: Vec<_> = (0..).filter(|ordinal| !slots.contains(ordinal)).take(replicas as usize).collect();
        let ordinals = Ordinals::desired(replicas, &slots);
        assert_eq!(ordinals.iter().collect::<Vec<_>>(), plain);
        assert!(ordinals.holes().iter().eq(slots.range(..plain.last().unwrap_or(&0)).copied()));
    }
    let most = i32::MAX.unsigned_abs();
    let largest = Ordinals::desired(most, &slots);
    assert_eq!(largest.len(), u64::from(most));
    assert!(!slots.iter().any(|slot| largest.contains(*slot)));
}

fn plain_reading(text: &str) -> Option<Slots> {
    let items = serde_json::from_str::<Vec<Value>>(text).ok().filter(|items| items.len() <= MAX_SLOTS)?;
    items.iter().map(|item| item.as_u64().filter(|slot| *slot < 1 << 31).map(|slot| slot as u32)).collect()
}
