//! Decodes the two specs of an update. An edit leaves most components as they were, and those are decoded once.

use std::ops::Range;
use std::sync::Arc;

use super::slim::{end_of_value, walk};
use crate::api::spec::{ComponentSpec, Spec};

type Block = Option<Arc<ComponentSpec>>;

const KEYS: [&str; 4] = ["pd", "tikv", "tidb", "tiflash"];

fn blocks(spec: &mut Spec) -> [&mut Block; 4] {
    [&mut spec.pd, &mut spec.tikv, &mut spec.tidb, &mut spec.tiflash]
}

/// Where each of `KEYS` that a spec has stands in it, in the order of the text.
fn places(json: &str) -> Vec<(usize, Range<usize>)> {
    let mut found = Vec::new();
    let whole = walk(json.as_bytes(), 0, |key, at| {
        let end = end_of_value(json.as_bytes(), at)?;
        found.extend(KEYS.iter().position(|known| known.as_bytes() == key).map(|index| (index, at..end)));
        Some(end)
    });
    if whole.is_some() { found } else { Vec::new() }
}

/// The components of the new spec, each with the text that it was read from.
#[derive(Default)]
pub struct Twins<'a>([Option<(&'a str, Block)>; 4]);

impl<'a> Twins<'a> {
    pub fn remember(&mut self, json: &'a str, spec: &mut Spec) {
        let blocks = blocks(spec);
        for (index, place) in places(json) {
            self.0[index] = json.get(place).map(|text| (text, blocks[index].clone()));
        }
    }

    pub fn decode(mut self, json: &str) -> Option<Spec> {
        let (mut rest, mut copied, mut shared) = (String::with_capacity(json.len()), 0, [const { None }; 4]);
        for (index, place) in places(json) {
            if let Some((_, block)) = self.0[index].take_if(|(text, _)| json.get(place.clone()) == Some(text)) {
                rest.extend([json.get(copied..place.start)?, "null"]);
                (copied, shared[index]) = (place.end, block);
            }
        }
        let mut spec = serde_json::from_str(&(rest + json.get(copied..)?)).ok()?;
        for (block, twin) in blocks(&mut spec).into_iter().zip(shared).filter(|(_, twin)| twin.is_some()) {
            *block = twin;
        }
        Some(spec)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_only_what_is_the_same_text() {
        let new = r#"{"pd":{"replicas":3},"tidb":{"replicas":2},"tikv":{"replicas":4},"version":"b"}"#;
        let old = r#"{"tidb":{"replicas":4},"pd":{"replicas":3},"tiflash":{"replicas":2},"version":"a"}"#;
        let (mut twins, mut newer) = (Twins::default(), serde_json::from_str(new).unwrap());
        twins.remember(new, &mut newer);
        let older = twins.decode(old).unwrap();
        assert_eq!(older, serde_json::from_str(old).unwrap());
        assert!(Arc::ptr_eq(&older.pd.unwrap(), &newer.pd.unwrap()));
    }
}
