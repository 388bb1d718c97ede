//! Bounds on what JSON may cost to decode. Bytes alone say little: `{}` takes two, and kilobytes once it is a volume.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

/// The deepest fields of a pod stand at 12.
pub const MAX_DEPTH: usize = 32;
/// Of all the keys that lead to a value, since rules spell out the path of each.
pub const MAX_PATH_BYTES: usize = 1024;
/// serde_json takes the string under this key for more JSON, which would be neither counted nor what others read.
const RAW_VALUE_KEY: &str = "$serde_json::private::RawValue";

/// serde_json fails on a whole list for that key in one object of it. Renamed, the key fails only that object's check.
pub fn skippable(json: &str) -> Cow<'_, str> {
    match json.contains(RAW_VALUE_KEY) {
        true => json.replace(&format!("{RAW_VALUE_KEY}\":"), &format!("{RAW_VALUE_KEY}!\":")).into(),
        false => json.into(),
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CostLimit {
    pub maps: usize,
    pub values: usize,
}

/// The largest real specs have a few hundred maps.
pub const SPEC: CostLimit = CostLimit { maps: 1_500, values: 10_000 };
/// For a status, which has a map for each store, and for the objects that are made from a spec.
pub const STATUS: CostLimit = CostLimit { maps: 5_000, values: 50_000 };
/// For labels, and for annotations.
pub const METADATA: CostLimit = CostLimit { maps: 100, values: 2_000 };

impl CostLimit {
    /// Reads `json` without keeping any of it. The error completes a sentence that starts with its name.
    pub fn check(self, json: &str) -> Result<(), String> {
        let mut meter = Meter { budget: self, maps: 0, values: 0, excess: None };
        let read = Nesting { meter: &mut meter, depth: 0, path_bytes: 0 }
            .deserialize(&mut serde_json::Deserializer::from_str(json));
        read.map_err(|error| meter.excess.unwrap_or_else(|| format!("cannot be read: {error}")))
    }
}

struct Meter {
    budget: CostLimit,
    maps: usize,
    values: usize,
    excess: Option<String>,
}

impl Meter {
    #[cold]
    fn exceed<E: de::Error>(&mut self, most: usize, unit: &str) -> E {
        E::custom(self.excess.insert(format!("has more than {most} {unit}")))
    }
}

/// Where a value stands in its document.
struct Nesting<'a> {
    meter: &'a mut Meter,
    depth: usize,
    path_bytes: usize,
}

impl Nesting<'_> {
    fn below(&mut self, key_bytes: usize) -> Nesting<'_> {
        Nesting { meter: self.meter, depth: self.depth + 1, path_bytes: self.path_bytes + key_bytes }
    }

    #[inline]
    fn stay_within_bounds<E: de::Error>(&mut self) -> Result<(), E> {
        let Meter { budget, maps, values, .. } = *self.meter;
        let mut hold = |found, most, unit| if found > most { Err(self.meter.exceed(most, unit)) } else { Ok(()) };
        hold(maps, budget.maps, "maps")?;
        hold(values, budget.values, "values")?;
        hold(self.depth, MAX_DEPTH, "levels")?;
        hold(self.path_bytes, MAX_PATH_BYTES, "bytes in the keys that lead to one value")
    }
}

impl<'de> DeserializeSeed<'de> for Nesting<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<(), D::Error> {
        self.meter.values += 1;
        self.stay_within_bounds()?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars_cost_nothing_more {
    ($($visit:ident($($scalar:ty)?)),+) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<(), E> { Ok(()) })+
    };
}

impl<'de> Visitor<'de> for Nesting<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars_cost_nothing_more!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
    scalars_cost_nothing_more!(visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self.below(0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        self.meter.maps += 1;
        self.stay_within_bounds()?;
        while let Some(MapKey(key)) = entries.next_key()? {
            if key.contains(RAW_VALUE_KEY) {
                return Err(de::Error::custom(format!("the key {RAW_VALUE_KEY} is reserved")));
            }
            entries.next_value_seed(self.below(key.len()))?;
        }
        Ok(())
    }
}

#[derive(serde::Deserialize)]
struct MapKey<'a>(#[serde(borrow)] Cow<'a, str>);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bound_is_exact() {
        let list = |item: &str, count: usize| format!("[{}]", vec![item; count].join(","));
        let nested = |levels: usize| format!("{}0{}", "[".repeat(levels), "]".repeat(levels));
        let keyed = |bytes: usize| format!(r#"{{"a":{{"{}":0}}}}"#, "b".repeat(bytes - 1));
        let pairs = [
            (list("{}", 1_500), list("{}", 1_501), "1500 maps"),
            (list("0", 9_999), list("0", 10_000), "10000 values"),
            (nested(32), nested(33), "32 levels"),
            (keyed(1024), keyed(1025), "1024 bytes in the keys that lead to one value"),
        ];
        for (inside, past, bound) in pairs {
            assert_eq!(SPEC.check(&inside), Ok(()));
            assert_eq!(SPEC.check(&past), Err(format!("has more than {bound}")));
        }
    }

    #[test]
    fn the_reserved_key_fails_only_its_own_object() {
        let list = skippable(r#"[{"$serde_json::private::RawValue":"1"},{"a":"$serde_json::private::RawValue"}]"#);
        let items: Vec<&serde_json::value::RawValue> = serde_json::from_str(&list).unwrap();
        assert!(SPEC.check(items[0].get()).is_err_and(|why| why.contains("is reserved")));
        assert_eq!(items[1].get(), r#"{"a":"$serde_json::private::RawValue"}"#);
    }

    #[test]
    fn refuses_what_a_full_decoding_would_fail_on_or_misread() {
        for json in ["1e999", r#""\ud800""#, r#"{"$serde_json::private::RawValue":"[0]"}"#] {
            assert!(SPEC.check(json).is_err_and(|why| why.starts_with("cannot be read")), "{json}");
        }
    }
}
