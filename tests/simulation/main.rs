//! The planner against a model of Kubernetes and PD, through thousands of seeded histories.
//!
//! Each has admitted edits, slots and migrations among them, with crashes between any two actions, stale caches, failed
//! requests, forged status, elections, dead pods and lost volumes. The invariants are checked at every step, and once
//! the faults stop, convergence and then silence.
//!
//! `HISTORIES=100000` runs more of them; `SEED=17` runs one, and prints what happens in it.

mod effects;
mod history;
mod invariants;
mod pd;
mod spec;
mod world;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use tidb_guard::pd_model::StoreState;
use tidb_guard::planner::observed::{Observation, Pd};

use crate::history::History;

/// Most histories start from one of these, to spend their time on what comes after creation.
static SETTLED: LazyLock<Vec<History>> = LazyLock::new(|| {
    let settle = |seed| {
        let mut history = History::new(seed);
        history.calm_down().expect("a cluster is created when nothing goes wrong");
        history
    };
    (0..23).map(settle).collect()
});

fn run(seed: u64, prepare: impl Fn(&mut History)) -> Result<BTreeSet<&'static str>> {
    let mut history =
        if seed.is_multiple_of(8) { History::new(seed) } else { SETTLED[seed as usize % SETTLED.len()].clone() };
    history.actions.clear();
    prepare(&mut history);
    history.go_rough(seed).and_then(|()| history.calm_down()).with_context(|| format!("SEED={seed}"))?;
    Ok(history.actions)
}

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok()?.parse().ok()
}

#[test]
fn every_history_is_safe_and_converges() -> Result<()> {
    if let Some(seed) = number("SEED") {
        return run(seed, |history| history.is_traced = true).map(drop);
    }
    let half = |first| {
        (first..number("HISTORIES").unwrap_or(2000)).step_by(2).map(|seed| run(seed, |_| ())).collect::<Vec<_>>()
    };
    let outcomes = std::thread::scope(|scope| {
        [scope.spawn(|| half(0)), scope.spawn(|| half(1))].map(|thread| thread.join().unwrap())
    });
    let (mut reached, mut failures) = (BTreeSet::new(), Vec::new());
    for outcome in outcomes.into_iter().flatten() {
        match outcome {
            Ok(actions) => reached.extend(actions),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures[..failures.len().min(20)].join("\n"));
    let steps = "GrantFounding GrantJoin TransferLeader RemoveMember RemoveStore CancelStoreRemoval BeginEviction \
        RetireVolume DeleteVolume GrowVolume ReleaseStatefulSet DeleteStatefulSet CreateProbe ConfigurePD";
    assert_eq!(steps.split_whitespace().find(|step| !reached.contains(step)), None, "no history reached this step");
    Ok(())
}

#[test]
fn a_restart_outlasts_a_suspension_that_is_called_off() -> Result<()> {
    run(7529, |_| ()).map(drop)
}

#[test]
fn slots_that_cross_a_migration_back_hold_the_cluster_until_they_are_removed() -> Result<()> {
    run(3614, |_| ()).map(drop)
}

/// Passes if some history ends in this violation.
fn is_caught(violation: &str, prepare: impl Fn(&mut History)) {
    let failures = (0..2000).filter_map(|seed| run(seed, &prepare).err()).map(|error| format!("{error:#}"));
    let is_shown = failures.inspect(|failure| eprintln!("{failure:.200}")).any(|failure| failure.contains(violation));
    assert!(is_shown, "no history showed that {violation}");
}

#[test]
fn switching_off_the_quorum_checks_is_caught() {
    is_caught("cost PD its quorum", |history| history.spec.overrides = "pd-quorum-loss");
    is_caught("cost a region its majority", |history| history.spec.overrides = "tikv-quorum-loss");
}

#[test]
fn taking_a_draining_store_for_a_tombstone_is_caught() {
    fn sabotage(seen: &mut Observation) {
        let Pd::Up(pd) = &mut seen.pd else { return };
        let draining =
            Arc::make_mut(pd).stores.iter_mut().flatten().filter(|store| store.meta.state == StoreState::Offline);
        draining.for_each(|store| store.meta.state = StoreState::Tombstone);
    }
    is_caught("live data was given up", |history| history.sabotage = Some(sabotage));
}

#[test]
fn forgetting_the_restart_under_way_is_caught() {
    fn sabotage(seen: &mut Observation) {
        seen.objects.state.iter_mut().for_each(|stored| Arc::make_mut(stored).state.restart = None);
    }
    is_caught("two disruptions at once", |history| history.sabotage = Some(sabotage));
}

#[test]
fn acting_on_a_stale_cache_is_caught() {
    is_caught("two disruptions at once", |history| history.trusts_the_cache = true);
}
