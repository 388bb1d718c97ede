//! Sets of pod ordinals, held as ranges so that no work grows with `replicas`.

use std::collections::BTreeSet;
use std::ops::Range;

/// More slots than any real cluster has had pods.
pub const MAX_SLOTS: usize = 10_000;

pub type Slots = BTreeSet<u32>;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SlotsError {
    #[error("is not a JSON array of whole numbers from 0 to 2147483647")]
    Malformed,
    #[error("lists more than {MAX_SLOTS} slots")]
    TooMany,
}

/// Reads a delete-slots annotation.
pub fn parse_slots(text: &str) -> Result<Slots, SlotsError> {
    let numbers: Vec<i32> = serde_json::from_str(text).map_err(|_| SlotsError::Malformed)?;
    if numbers.len() > MAX_SLOTS {
        return Err(SlotsError::TooMany);
    }
    numbers.into_iter().map(|number| u32::try_from(number).map_err(|_| SlotsError::Malformed)).collect()
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ordinals {
    /// Ascending, non-empty, and neither overlapping nor touching.
    ranges: Vec<Range<u32>>,
}

impl Ordinals {
    /// The first `replicas` ordinals that are not slots.
    pub fn desired(replicas: u32, slots: &Slots) -> Self {
        let (mut set, mut start, mut left) = (Self::default(), 0, replicas);
        for &slot in slots {
            let taken = left.min(slot - start);
            set.push(start..start + taken);
            left -= taken;
            start = slot.saturating_add(1);
        }
        set.push(start..start.saturating_add(left));
        set
    }

    pub fn below(bound: u32) -> Self {
        Self::desired(bound, &Slots::new())
    }

    fn push(&mut self, range: Range<u32>) {
        match self.ranges.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.ranges.push(range),
        }
    }

    pub fn len(&self) -> u64 {
        self.ranges.iter().map(|range| u64::from(range.end - range.start)).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn contains(&self, ordinal: u32) -> bool {
        let index = self.ranges.partition_point(|range| range.end <= ordinal);
        self.ranges.get(index).is_some_and(|range| range.contains(&ordinal))
    }

    pub fn highest(&self) -> Option<u32> {
        self.ranges.last().map(|range| range.end - 1)
    }

    /// Ascending and lazy. There may be billions, so take only what is needed.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u32> + '_ {
        self.ranges.iter().cloned().flatten()
    }

    /// The ordinals in `self` that are not in `other`.
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = Self::default();
        for range in &self.ranges {
            let first = other.ranges.partition_point(|cut| cut.end <= range.start);
            let mut start = range.start;
            for cut in other.ranges[first..].iter().take_while(|cut| cut.start < range.end) {
                rest.push(start..cut.start);
                start = cut.end;
            }
            rest.push(start..range.end);
        }
        rest
    }

    pub fn shared_with(&self, other: &Self) -> Self {
        self.without(&self.without(other))
    }

    pub fn joined_with(&self, other: &Self) -> Self {
        let all = Self::below(u32::MAX);
        all.without(&all.without(self).without(other))
    }

    /// The missing ordinals below the highest one, which a native StatefulSet cannot leave out.
    pub fn holes(&self) -> Self {
        Self::below(self.highest().unwrap_or(0)).without(self)
    }
}

impl FromIterator<u32> for Ordinals {
    fn from_iter<T: IntoIterator<Item = u32>>(ordinals: T) -> Self {
        let mut set = Self::default();
        for ordinal in ordinals.into_iter().collect::<BTreeSet<_>>() {
            set.push(ordinal..ordinal.saturating_add(1));
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_set;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn brute_force(replicas: u32, slots: &Slots) -> BTreeSet<u32> {
        (0..).filter(|ordinal| !slots.contains(ordinal)).take(replicas as usize).collect()
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn arithmetic_matches_plain_sets(
            (a, a_slots) in (0..12_u32, btree_set(0..16_u32, 0..8)),
            (b, b_slots) in (0..12_u32, btree_set(0..16_u32, 0..8)),
        ) {
            let (left, right) = (Ordinals::desired(a, &a_slots), Ordinals::desired(b, &b_slots));
            let (plain_left, plain_right) = (brute_force(a, &a_slots), brute_force(b, &b_slots));
            prop_assert_eq!(left.iter().collect::<BTreeSet<_>>(), plain_left.clone());
            prop_assert_eq!(left.len(), u64::from(a));
            prop_assert_eq!(left.without(&right), plain_left.difference(&plain_right).copied().collect());
            for ordinal in 0..30 {
                prop_assert_eq!(left.contains(ordinal), plain_left.contains(&ordinal));
                let is_hole = !plain_left.contains(&ordinal) && plain_left.last().is_some_and(|last| ordinal < *last);
                prop_assert_eq!(left.holes().contains(ordinal), is_hole);
            }
        }
    }

    #[test]
    fn the_largest_set_is_three_ranges() {
        let most = i32::MAX.unsigned_abs();
        let set = Ordinals::desired(most, &Slots::from([1, most]));
        assert_eq!(set.ranges, [0..1, 2..most, most + 1..most + 2]);
    }

    #[test]
    fn slots_are_arrays_of_non_negative_int32() {
        assert_eq!(parse_slots(" [3, 1,1]\n"), Ok(Slots::from([1, 3])));
        for bad in ["", "null", "1", "[1", "[1.0]", "[null]", "[-1]", "[\"1\"]", "[2147483648]", "[1,]"] {
            assert_eq!(parse_slots(bad), Err(SlotsError::Malformed), "{bad}");
        }
        assert_eq!(parse_slots(&format!("{:?}", vec![0; MAX_SLOTS + 1])), Err(SlotsError::TooMany));
    }
}
