//! Whether the stores that stay have the labels that the leavers' regions need.

use std::collections::BTreeSet;
use std::fmt;

use crate::pd_model::Store;
use crate::pd_model::demand::Demand;

/// A leaver whose regions no store may take.
#[derive(Debug)]
pub struct Stranded<'a> {
    pub store: &'a Store,
    demand: &'a Demand,
    room: u64,
}

/// `staying` are the Up stores that stay. The labels of the `added` ones are not known yet, so each is taken to fit.
///
/// A demand that is unmet already strands nothing unless a leaver holds one of the replicas that it does have.
pub fn stranded<'a>(
    demands: &'a [Demand],
    staying: &[&Store],
    leaving: &[&'a Store],
    added: u64,
) -> Option<Stranded<'a>> {
    demands.iter().find_map(|demand| {
        let kept: BTreeSet<_> = staying.iter().filter_map(|store| demand.place_of(store)).collect();
        let room = kept.len() as u64 + added;
        let (mut lost, mut last) = (BTreeSet::new(), None);
        for &store in leaving.iter().filter(|store| store.usage.region_count > 0) {
            if demand.place_of(store).is_some_and(|place| !kept.contains(&place) && lost.insert(place)) {
                last = Some(store);
            }
        }
        let held = demand.replicas.min((kept.len() + lost.len()) as u64);
        last.filter(|_| room < held).map(|store| Stranded { store, demand, room })
    })
}

impl fmt::Display for Stranded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PD must place {}, but the Up stores that stay can take only {}", self.demand, self.room)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// `zone=a,disk=ssd zone=b` is two stores.
    fn stores(text: &str, first_id: u64) -> Vec<Store> {
        let store = |(labels, id): (&str, u64)| {
            let labels = labels.split(',').filter_map(|label| label.split_once('='));
            let labels: Value = labels.map(|(key, value)| json!({"key": key, "value": value})).collect();
            serde_json::from_value(json!({"store": {"id": id, "labels": labels}, "status": {"region_count": 9}}))
        };
        text.split_whitespace().zip(first_id..).map(store).collect::<Result<_, _>>().unwrap()
    }

    fn strands(demand: &Demand, staying: &[Store], leaving: &[Store], added: u64) -> bool {
        let (staying, leaving) = (Vec::from_iter(staying), Vec::from_iter(leaving));
        stranded(std::slice::from_ref(demand), &staying, &leaving, added).is_some()
    }

    #[test]
    fn isolation_needs_as_many_locations_as_replicas() {
        let cases = [
            ("zone", "zone=a zone=a zone=b", "zone=c", 0, true),
            ("zone", "zone=a zone=a zone=b", "zone=c", 1, false),
            ("zone", "zone=a zone=b ZONE=c", "zone=a", 0, false),
            ("zone", "zone=a zone=b zone=c", "zone=d", 0, false),
            ("zone", "zone=a zone=a zone=b", "zone=b", 0, false),
            ("zone", "zone=a zone=a zone=a", "zone=b zone=c", 1, true),
            ("zone", "- - -", "-", 0, false),
            ("host", "zone=a,host=1 zone=a,host=2 zone=b,host=1", "zone=c,host=1", 0, false),
            ("", "zone=a zone=a zone=b", "zone=c", 0, false),
        ];
        for (level, staying, leaving, added, expected) in cases {
            let demand = Demand::new(3, &[], &["zone", "host"], level).unwrap();
            let found = strands(&demand, &stores(staying, 1), &stores(leaving, 10), added);
            assert_eq!(found, expected, "{level}: {leaving} leaves {staying}");
        }
    }

    #[test]
    fn constraints_choose_the_stores() {
        let cases = [
            ("in", "disk=hdd -", "disk=ssd", true),
            ("in", "disk=ssd -", "disk=ssd", false),
            ("in", "disk=hdd -", "disk=hdd", false),
            ("in", "disk=ssd,$tenant=x", "disk=ssd", true),
            ("notIn", "disk=ssd -", "disk=hdd", false),
            ("notIn", "disk=ssd", "-", true),
            ("exists", "disk=", "disk=hdd", true),
            ("notExists", "disk=hdd", "-", true),
        ];
        for (op, staying, leaving, expected) in cases {
            let constraint = serde_json::from_value(json!({"key": "disk", "op": op, "values": ["ssd"]})).unwrap();
            let demand = Demand::new(1, &[constraint], &["zone"], "").unwrap();
            let found = strands(&demand, &stores(staying, 1), &stores(leaving, 10), 0);
            assert_eq!(found, expected, "{op}: {leaving} leaves {staying}");
        }
    }

    #[test]
    fn an_empty_store_strands_nothing() {
        let (demand, mut leaving) = (Demand::new(2, &[], &["zone"], "zone").unwrap(), stores("zone=b", 10));
        assert!(strands(&demand, &stores("zone=a zone=a", 1), &leaving, 0));
        leaving[0].usage.region_count = 0;
        assert!(!strands(&demand, &stores("zone=a zone=a", 1), &leaving, 0));
    }
}
