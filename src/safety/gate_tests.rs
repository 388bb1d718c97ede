//! The gate against a brute-force model, for up to seven members.
//!
//! The model knows nothing of the gate's arithmetic. It lists every world that what was witnessed allows, and counts
//! who is really up in each.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Disruption, Objection, may_disrupt};
use crate::cluster::{Component, Role, TidbCluster};
use crate::facts::{Health, Member, Membership, Source};
use crate::pd_model::StoreState;

const MOST: usize = 7;
const REPLICAS: usize = 3;

/// One letter for each member: `s` serves, `d` is down, `?` is unknown, `l` serves and lags, `o` serves and is being
/// drained, `e` is down and emptied, and `a` is unknown since we restarted it.
fn members(role: Role, letters: &str) -> Membership {
    let member = |(letter, ordinal): (char, u32)| {
        let health = match letter {
            's' | 'l' | 'o' => Health::Serving,
            'd' | 'e' => Health::Down,
            _ => Health::Unknown,
        };
        Member {
            state: (letter == 'o').then_some(StoreState::Offline),
            is_emptied: letter == 'e',
            lag: (letter == 'l').then(|| "lags".into()),
            is_away: letter == 'a',
            ..Member::new(&format!("m{ordinal}"), Some(ordinal), health)
        }
    };
    Membership::new(role, letters.chars().zip(0..).map(member).collect(), Source::Pd)
}

/// Every word of these letters with a length in the range.
fn words(letters: &str, lengths: std::ops::RangeInclusive<usize>) -> Vec<String> {
    let longer = |words: &Vec<String>| {
        Some(words.iter().flat_map(|word| letters.chars().map(move |letter| format!("{word}{letter}"))).collect())
    };
    std::iter::successors(Some(vec![String::new()]), longer)
        .take(lengths.end() + 1)
        .skip(*lengths.start())
        .flatten()
        .collect()
}

/// Each set of members, as bits, that may be the one that is really up and has caught up.
fn worlds(letters: &str) -> impl Iterator<Item = u32> {
    let bits =
        |wanted: &str| letters.chars().zip(0..).filter(|(one, _)| wanted.contains(*one)).map(|(_, n)| 1 << n).sum();
    let (surely, perhaps): (u32, u32) = (bits("so"), bits("?"));
    (0..=perhaps).filter(move |chosen| chosen & !perhaps == 0).map(move |chosen| surely | chosen)
}

fn is_majority(up: u32, of: u32) -> bool {
    (up & of).count_ones() > (!up & of).count_ones()
}

fn clears(role: Role, letters: &str, member: usize, disruption: Disruption) -> bool {
    may_disrupt(&members(role, letters), Some(member), disruption).is_ok()
}

#[test]
fn a_pd_member_restarts_exactly_when_it_is_down_or_a_quorum_is_certain_without_it() {
    for letters in words("sd?", 3..=MOST) {
        for member in 0..letters.len() {
            let (everyone, it) = ((1 << letters.len()) - 1, 1 << member);
            let is_surely_down = worlds(&letters).all(|up| up & it == 0);
            let quorum_is_certain = worlds(&letters).all(|up| is_majority(up & !it, everyone));
            let cleared = clears(Role::Quorum, &letters, member, Disruption::Restart);
            assert_eq!(cleared, is_surely_down || quorum_is_certain, "member {member} of {letters}");
        }
    }
}

#[test]
fn a_pd_member_loses_its_data_exactly_when_the_rest_are_certain_of_a_quorum() {
    for letters in words("sd?", 1..=MOST) {
        for member in 0..letters.len() {
            let the_rest = ((1 << letters.len()) - 1) & !(1 << member);
            let quorum_is_certain = worlds(&letters).all(|up| is_majority(up, the_rest));
            let cleared = clears(Role::Quorum, &letters, member, Disruption::DataLoss);
            assert_eq!(cleared, quorum_is_certain, "member {member} of {letters}");
        }
    }
}

#[test]
fn a_store_restarts_exactly_when_it_is_down_or_every_region_that_it_could_hold_keeps_a_majority() {
    for letters in words("sd?le", REPLICAS..=MOST).into_iter().filter(|letters| !letters.starts_with('e')) {
        let holders: u32 = letters.chars().zip(0..).filter(|(one, _)| *one != 'e').map(|(_, n)| 1 << n).sum();
        if holders.count_ones() < REPLICAS as u32 {
            continue;
        }
        let is_its_region =
            |stores: &u32| stores & 1 == 1 && stores & !holders == 0 && stores.count_ones() == REPLICAS as u32;
        let all_keep_a_majority =
            worlds(&letters).all(|up| (0..=holders).filter(is_its_region).all(|region| is_majority(up & !1, region)));
        let cleared = clears(Role::Store, &letters, 0, Disruption::Restart);
        assert_eq!(cleared, letters.starts_with('d') || all_keep_a_majority, "the first of {letters}");
    }
}

#[test]
fn a_store_is_drained_exactly_when_its_regions_are_certain_of_somewhere_to_go() {
    for letters in words("sd?o", 1..=MOST) {
        let staying: u32 = letters.chars().zip(0..).skip(1).filter(|(one, _)| *one != 'o').map(|(_, n)| 1 << n).sum();
        let has_room = worlds(&letters).all(|up| (up & staying).count_ones() >= REPLICAS as u32);
        let drain = Disruption::Drain { replicas: REPLICAS as u64 };
        assert_eq!(clears(Role::Store, &letters, 0, drain), has_room, "the first of {letters}");
    }
}

#[test]
fn a_listed_store_neither_stops_nor_loses_its_data_whatever_its_health() {
    for letters in words("sd?loe", 1..=4) {
        for disruption in [Disruption::Stop, Disruption::DataLoss] {
            let verdict = may_disrupt(&members(Role::Store, &letters), Some(0), disruption);
            assert_eq!(verdict, Err(Objection::StillListed), "{disruption:?} of the first of {letters}");
        }
    }
}

#[test]
fn the_order_of_the_members_makes_no_difference() {
    for (role, letters) in [Role::Quorum, Role::Store, Role::Stateless]
        .into_iter()
        .flat_map(|role| words("sd?l", 2..=4).into_iter().map(move |letters| (role, letters)))
    {
        let backwards: String = letters.chars().rev().collect();
        for disruption in [Disruption::Restart, Disruption::DataLoss, Disruption::Drain { replicas: 2 }] {
            let last = letters.len() - 1;
            assert_eq!(clears(role, &letters, 0, disruption), clears(role, &backwards, last, disruption), "{letters}");
        }
    }
}

#[test]
fn sizes_that_tolerate_no_failure_restart_once_the_others_serve() {
    let table = [
        (Role::Quorum, "s ? d ss ?s d? a? ad", "s? sd ??"),
        (Role::Store, "s ? ss ls dd", "sl s? sd ll"),
        (Role::Stateless, "s ss dd sss ll", "sl sd ld ssd"),
    ];
    for (role, cleared, held) in table {
        for letters in cleared.split(' ').chain(held.split(' ')) {
            let expected = cleared.split(' ').any(|one| one == letters);
            assert_eq!(clears(role, letters, 0, Disruption::Restart), expected, "{role:?}: the first of {letters}");
        }
    }
    assert!(!clears(Role::Quorum, "a?s", 0, Disruption::Restart), "three members have a quorum to lose");
}

#[test]
fn where_the_pods_speak_alone_only_what_is_down_restarts_and_no_data_goes() {
    let unlisted = |role, letters| Membership { source: Source::Kubernetes, ..members(role, letters) };
    for role in [Role::Quorum, Role::Store] {
        assert!(may_disrupt(&unlisted(role, "d??"), Some(0), Disruption::Restart).is_ok());
        assert!(may_disrupt(&unlisted(role, "d??"), Some(1), Disruption::Restart).is_err());
        for member in [None, Some(0)] {
            let verdict = may_disrupt(&unlisted(role, "dss"), member, Disruption::DataLoss);
            assert_eq!(verdict, Err(Objection::MembersUnknown));
        }
    }
    // Other clusters' stores may share its regions.
    assert!(may_disrupt(&unlisted(Role::Store, "?"), Some(0), Disruption::Restart).is_err());
}

#[test]
fn pd_stops_with_its_members_only_when_it_has_no_leader() {
    let mut pd = Membership { source: Source::Kubernetes, ..members(Role::Quorum, "?dd") };
    assert!(may_disrupt(&pd, Some(0), Disruption::Stop).is_err());
    pd.has_no_leader = true;
    assert!(may_disrupt(&pd, Some(0), Disruption::Stop).is_ok());
    assert!(may_disrupt(&pd, Some(0), Disruption::DataLoss).is_err());
}

#[test]
fn an_objection_names_whom_it_waits_for() {
    let words =
        |role, letters| may_disrupt(&members(role, letters), Some(0), Disruption::Restart).unwrap_err().to_string();
    assert_eq!(words(Role::Quorum, "ss?"), "PD would have no healthy majority, with m2 not known to be healthy");
    assert_eq!(words(Role::Store, "sld"), "m2 is not known to be healthy");
    assert_eq!(words(Role::Store, "sls"), "m1 lags");
}

#[test]
fn an_order_lifts_an_objection_only_for_the_component_that_it_names() {
    let now = Timestamp::constant(1_800_000_000, 0);
    let lifted = |rule: &str, until: &str, tidb: Value| {
        let annotations = json!({
            "tidb-guard.dev/override": rule, "tidb-guard.dev/override-reason": "a test", "tidb-guard.dev/override-until": until,
        });
        let spec = json!({"pd": {"replicas": 3}, "tikv": {"replicas": 3}, "tidb": tidb});
        let cluster = TidbCluster::from_value(&json!({"metadata": {"annotations": annotations}, "spec": spec}));
        let is_lifted =
            |component: &Component| Objection::StillListed.unless_ordered(&cluster, *component, now).is_ok();
        Component::managed().filter(is_lifted).collect::<Vec<_>>()
    };
    let (soon, past) = ("2027-01-16T00:00:00Z", "2027-01-01T00:00:00Z");
    assert_eq!(lifted("tikv-quorum-loss", soon, json!({})), [Component::Tikv]);
    assert_eq!(lifted("pd-quorum-loss", soon, json!({})), [Component::Pd]);
    assert_eq!(lifted("pd-quorum-loss", past, json!({})), []);
    assert_eq!(
        lifted("storage-shrink", soon, json!({"suspendAction": {"suspendStatefulSet": true}})),
        [Component::Tidb]
    );
}
