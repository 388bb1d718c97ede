//! The controller's real pass against a model of Kubernetes and PD, through seeded histories.
//!
//! Every edit goes through admission. Caches lag and go back in time, witnesses lie, links break one way, stores fall
//! behind, clocks differ, requests are slow or lost, the controller dies between any two writes, and two controllers
//! lead at once. Each action is judged on what is really so. Once the faults stop, the cluster must converge and then
//! cost no writes.
//!
//! `HISTORIES=100000` runs more of them. A failure prints its shortest form, and the `SEED` and `STEPS` that replay it.

mod admission;
mod answers;
mod effects;
mod faults;
mod history;
mod invariants;
mod pd;
mod process;
mod sabotage;
mod scene;
mod spec;
mod world;

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use tidb_guard::cluster::Component;

use crate::history::{History, STEPS};
use crate::sabotage::Sabotage;
use crate::scene::Scene;

const PASSES: &str = "it passes";

/// Most histories start from one of these, to spend their time on what comes after creation.
static SETTLED: LazyLock<Vec<Scene>> = LazyLock::new(|| {
    let settle = |seed| {
        let mut history = History::new(Scene::new(seed));
        history.calm_down(seed).expect("a cluster is created when nothing goes wrong");
        history.into_scene()
    };
    (0..23).map(settle).collect()
});

fn start(seed: u64) -> Scene {
    let scene = if seed.is_multiple_of(8) { Scene::new(seed) } else { SETTLED[seed as usize % SETTLED.len()].clone() };
    Scene { actions: BTreeSet::new(), ..scene }
}

fn run(scene: Scene, seed: u64, steps: &[u64]) -> (Result<()>, Scene) {
    let mut history = History::new(scene);
    let outcome = history.go_rough(seed, steps).and_then(|()| history.calm_down(seed));
    (outcome, history.into_scene())
}

fn all_steps() -> Vec<u64> {
    (0..STEPS).collect()
}

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok()?.parse().ok()
}

/// The history of a seed that fails, without the steps that it does not need to fail in the same way.
fn shortest(scene: &Scene, seed: u64) -> String {
    let cause = |steps: &[u64]| {
        let failure = run(scene.clone(), seed, steps).0.err()?;
        Some(failure.root_cause().to_string().split(':').next()?.to_owned())
    };
    let mut steps = all_steps();
    let first = cause(&steps);
    for step in all_steps().into_iter().rev().cycle().take(2 * STEPS as usize) {
        let fewer: Vec<_> = steps.iter().copied().filter(|other| *other != step).collect();
        if fewer.len() < steps.len() && cause(&fewer) == first {
            steps = fewer;
        }
    }
    told(scene, seed, &steps)
}

fn told(scene: &Scene, seed: u64, steps: &[u64]) -> String {
    let (outcome, scene) = run(Scene { trace: Some(Vec::new()), ..scene.clone() }, seed, steps);
    let steps: Vec<_> = steps.iter().map(u64::to_string).collect();
    let ending = outcome.map_or_else(|failure| format!("{failure:#}"), |()| PASSES.into());
    // One that does not converge may go round in a circle.
    let lines = Vec::from_iter(scene.trace.into_iter().flatten().take(150));
    format!("SEED={seed} STEPS={}\n{}\n{ending}", steps.join(","), lines.join("\n"))
}

#[test]
fn every_history_is_safe_and_converges() {
    if let Some(seed) = number("SEED") {
        let given = std::env::var("STEPS").map(|list| Vec::from_iter(list.split(',').flat_map(str::parse)));
        let story = given.map_or_else(|_| shortest(&start(seed), seed), |steps| told(&start(seed), seed, &steps));
        return assert!(story.ends_with(PASSES), "{story}");
    }
    let (next, histories) = (AtomicU64::new(1), number("HISTORIES").unwrap_or(600));
    // Highest first, so that a longer run begins with the seeds that a shorter one has not met.
    let next_seed = || histories.checked_sub(next.fetch_add(1, Ordering::Relaxed));
    let work = || {
        let (mut reached, mut failures) = (BTreeSet::new(), Vec::new());
        while let Some(seed) = next_seed() {
            let (outcome, scene) = run(start(seed), seed, &all_steps());
            reached.extend(scene.actions);
            failures.extend(
                outcome
                    .err()
                    .inspect(|failure| eprintln!("SEED={seed}: {:.300}", format!("{failure:#}")))
                    .map(|_| seed),
            );
        }
        (reached, failures)
    };
    let (reached, failures): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..std::thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).unzip()
    });
    if let Some(&seed) = failures.concat().iter().min() {
        panic!(
            "{} of {histories} failed, and the first is:\n{}",
            failures.concat().len(),
            shortest(&start(seed), seed)
        );
    }
    let steps = "GrantFounding GrantJoin TransferLeader RemoveMember RemoveStore CancelStoreRemoval BeginEviction \
        RetireVolume DeleteVolume GrowVolume ReleaseStatefulSet DeleteStatefulSet CreateProbe ConfigurePD PauseDDL";
    let is_unreached = |step: &&str| reached.iter().all(|actions| !actions.contains(step));
    assert_eq!(steps.split_whitespace().find(is_unreached), None, "no history reached this step");
}

#[test]
fn a_scale_in_at_any_moment_of_a_join_converges() -> Result<()> {
    let three_members = SETTLED.iter().filter(|scene| scene.spec.replicas[&Component::Pd] == 3);
    for (seed, scene) in (0..number("HISTORIES").map_or(120, |histories| histories / 20)).zip(three_members.cycle()) {
        let mut history = History::new(scene.clone());
        history
            .grow_pd_and_go_back(seed)
            .and_then(|()| history.calm_down(seed))
            .map_err(|error| error.context(seed))?;
    }
    Ok(())
}

#[test]
fn slow_reads_still_let_an_edit_take_effect() -> Result<()> {
    let mut history = History::new(Scene { reads_take: 11, ..SETTLED[1].clone() });
    history.edit(|spec| *spec.replicas.entry(Component::Tikv).or_default() += 1)?;
    history.calm_down(0)
}

/// Passes if some history ends in this violation.
fn is_caught(violation: &str, sabotage: Sabotage) {
    let scene = |seed| Scene { sabotage: Some(sabotage), ..start(seed) };
    let shows_it = |seed: &u64| {
        run(scene(*seed), *seed, &all_steps()).0.is_err_and(|failure| format!("{failure:#}").contains(violation))
    };
    let seed = (0..5000).find(shows_it).unwrap_or_else(|| panic!("no history showed that {violation}"));
    println!("{sabotage:?} is caught by seed {seed}");
}

#[test]
fn taking_a_silent_member_in_a_ready_pod_for_down_is_caught() {
    is_caught("a restart cost", Sabotage::SilenceMeansDown);
}

#[test]
fn taking_our_own_silence_for_a_members_death_is_caught() {
    is_caught("a healthy member was replaced", Sabotage::OurSilenceIsAWitness);
}

#[test]
fn acting_on_the_cached_spec_is_caught() {
    is_caught("a spec that is no longer stored", Sabotage::CachedSpec);
}

#[test]
fn overlooking_a_stores_backlog_is_caught() {
    is_caught("cost a region its majority", Sabotage::NoBacklog);
}

#[test]
fn taking_a_draining_store_for_a_tombstone_is_caught() {
    is_caught("live data was given up", Sabotage::DrainingIsGone);
}

#[test]
fn forgetting_the_restart_under_way_is_caught() {
    is_caught("two disruptions at once", Sabotage::NoRestartEntry);
}

#[test]
fn a_failure_is_cut_down_to_a_short_history_that_replays() {
    let scene = |seed| Scene { sabotage: Some(Sabotage::CachedSpec), ..start(seed) };
    let seed = (0..).find(|seed| run(scene(*seed), *seed, &all_steps()).0.is_err()).unwrap();
    let story = shortest(&scene(seed), seed);
    let steps: Vec<u64> = story.lines().next().unwrap().split(['=', ',']).skip(2).flat_map(str::parse).collect();
    assert!(steps.len() < 8 && story.contains("a spec that is no longer stored"), "{story}");
    assert_eq!(told(&scene(seed), seed, &steps), story);
}
