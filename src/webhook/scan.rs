//! Finds where a JSON string, list or map ends, 64 bytes at a time. Bit `n` of a mask stands for byte `n` of a block.

use wide::u8x16;

const BLOCK: usize = 64;

struct Block([u8x16; 4]);

impl Block {
    /// The last one is padded with zeros.
    #[inline]
    fn at(json: &[u8], start: usize) -> Option<Self> {
        let rest = json.get(start..).filter(|rest| !rest.is_empty())?;
        let bytes = rest.first_chunk::<BLOCK>().copied().unwrap_or_else(|| {
            let mut padded = [0; BLOCK];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        let (lanes, _) = bytes.as_chunks::<16>();
        Some(Self([0, 1, 2, 3].map(|lane| u8x16::from_array(lanes[lane]))))
    }

    #[inline]
    fn mask_of(&self, byte: u8) -> u64 {
        let of_lane = |lane: &u8x16| u64::from(lane.simd_eq(u8x16::splat(byte)).to_bitmask());
        self.0.iter().rev().fold(0, |mask, lane| mask << 16 | of_lane(lane))
    }

    /// The quotes that no backslash escapes. `in_escape` carries a backslash at the end of one block to the next.
    #[inline]
    fn quotes(&self, in_escape: &mut bool) -> u64 {
        let mut escaped = u64::from(*in_escape);
        let mut escapes = self.mask_of(b'\\') & !escaped;
        // In a run of backslashes every other one is itself escaped. Runs are rare, so they are mended one by one.
        while let pairs @ 1.. = escapes & (escapes << 1) {
            escapes ^= 1 << pairs.trailing_zeros();
        }
        escaped |= escapes << 1;
        *in_escape = escapes >> 63 == 1;
        self.mask_of(b'"') & !escaped
    }
}

/// The index after the quote that closes the one at `start`.
pub fn end_of_string(json: &[u8], start: usize) -> Option<usize> {
    let (mut at, mut in_escape) = (start + 1, false);
    loop {
        match Block::at(json, at)?.quotes(&mut in_escape) {
            0 => at += BLOCK,
            quotes => return Some(at + quotes.trailing_zeros() as usize + 1),
        }
    }
}

/// The index after the bracket that closes the one at `start`.
pub fn end_of_brackets(json: &[u8], start: usize, [open, close]: [u8; 2]) -> Option<usize> {
    let (mut at, mut depth, mut in_escape, mut strings) = (start + 1, 1_usize, false, 0);
    loop {
        let block = Block::at(json, at)?;
        let was_in_string = if strings >> 63 == 1 { u64::MAX } else { 0 };
        strings = running_parity(block.quotes(&mut in_escape)) ^ was_in_string;
        let opens = block.mask_of(open);
        let mut brackets = (opens | block.mask_of(close)) & !strings;
        while brackets != 0 {
            let index = brackets.trailing_zeros();
            depth = if opens >> index & 1 == 1 { depth + 1 } else { depth - 1 };
            if depth == 0 {
                return Some(at + index as usize + 1);
            }
            brackets &= brackets - 1;
        }
        at += BLOCK;
    }
}

/// Sets each bit up to which, itself included, an odd number are set.
fn running_parity(mask: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(mask, |parity, shift| parity ^ (parity << shift))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn finds_the_end_wherever_blocks_cut_the_escapes(first in r#"[\\"\]\[a]{0,150}"#, second in r#"[\\"\]]{0,70}"#) {
            let (string, list) = (json!(first).to_string(), json!([first, [[], second]]).to_string());
            let followed = |value: &str| format!(r#"{value},"]"]"#).into_bytes();
            prop_assert_eq!(end_of_string(&followed(&string), 0), Some(string.len()));
            prop_assert_eq!(end_of_brackets(&followed(&list), 0, *b"[]"), Some(list.len()));
            prop_assert_eq!(end_of_brackets(&list.as_bytes()[..list.len() - 1], 0, *b"[]"), None);
        }
    }
}
