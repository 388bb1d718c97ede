//! Where an edit takes a component below a version that it has run.

use std::collections::BTreeMap;

use semver::Version;

use crate::cluster::{Component, Resolved, Role};
use crate::facts::{PdMembers, Source};
use crate::pd_model::StoreState;
use crate::rules::rollout::latest_pods_came_up;
use crate::rules::{Edit, Report};
use crate::values::text::{echo_name, list};
use crate::values::version;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Within one minor release.
    Patch(Version, Source),
    Release(Version, Source),
    /// One of the tags is no version.
    Unclear,
    /// The latest image never came up, and nothing says what ran before it.
    Unknown,
}

pub struct Fall {
    pub field: String,
    pub change: String,
    pub depth: Depth,
    pub components: String,
}

impl Fall {
    pub fn report(&self, report: &mut Report, (ran, source): (&Version, Source), why: &str, fix: &str) {
        let (has_run, or_live) = match source {
            Source::OldSpec => ("is assumed to have run", "; if it never ran, `tidb-guard check --live` can tell"),
            _ => ("has run", ""),
        };
        let (harm, fix) = (format!("v{ran} {has_run} on {}, and {why}", self.components), format!("{fix}{or_live}"));
        report.add(&self.field, &self.change, harm, fix).according_to(source);
    }
}

/// One `spec.version` serves several components, and makes one fall.
pub fn falls(edit: &Edit<'_>) -> Vec<Fall> {
    let mut found = BTreeMap::<_, Vec<Component>>::new();
    for (old, new) in Component::managed().filter_map(|component| edit.both(component)) {
        if old.tag() == new.tag() || (old.version().is_some() && new.version() >= old.version()) {
            continue;
        }
        if let Some(depth) = depth(edit, old, new).filter(|_| edit.has_served(new.component)) {
            let drops_its_own = old.own.version.is_some() && new.own.version.is_none();
            let field = if drops_its_own { old.version_field() } else { new.version_field() };
            let change = format!("{} -> {}", echo_name(old.tag()), echo_name(new.tag()));
            found.entry((field, change, depth)).or_default().push(new.component);
        }
    }
    for new in Component::stores().filter_map(|component| edit.new.component(component)) {
        if let Some(depth) = below_the_cluster(edit, new) {
            let change = format!("adds {} {}", new.component, echo_name(new.tag()));
            found.entry((new.version_field(), change, depth)).or_default().push(Component::Tikv);
        }
    }
    found
        .into_iter()
        .map(|((field, change, depth), all)| Fall { field, change, depth, components: list(all) })
        .collect()
}

/// PD turns away a new store of a lower minor release than all of its others.
fn below_the_cluster(edit: &Edit<'_>, new: Resolved<'_>) -> Option<Depth> {
    let is_added = new.replicas() > 0 && edit.old_component(new.component).is_none();
    let tikv = edit.old_component(Component::Tikv);
    let may_differ = edit.new.has_peers() || tikv.is_some_and(|tikv| tikv.tag() != new.tag());
    let wanted = (is_added && may_differ).then(|| new.version())??;
    let of_tikv = || {
        let (tag, source) = tag_that_ran(edit, tikv.filter(|_| edit.has_served(Component::Tikv))?)?;
        Some((version::parse(&tag)?, source))
    };
    let (floor, source) = lowest_store_version(edit, new).map(|floor| (floor, Source::Pd)).or_else(of_tikv)?;
    ((wanted.major, wanted.minor) < (floor.major, floor.minor)).then_some(Depth::Release(floor, source))
}

fn depth(edit: &Edit<'_>, old: Resolved<'_>, new: Resolved<'_>) -> Option<Depth> {
    let below = |(ran, source): (Version, Source), wanted: &Version| match (ran.major, ran.minor) {
        _ if *wanted >= ran => None,
        release if release == (wanted.major, wanted.minor) => Some(Depth::Patch(ran, source)),
        _ => Some(Depth::Release(ran, source)),
    };
    let ran = tag_that_ran(edit, old);
    let open = if ran.is_some() { Depth::Unclear } else { Depth::Unknown };
    let Some(wanted) = new.version() else { return Some(open) };
    match ran.and_then(|(tag, source)| Some((version::parse(&tag)?, source))) {
        Some(ran) => below(ran, &wanted),
        None => floors(edit, old).max().and_then(|floor| below(floor, &wanted)).or(Some(open)),
    }
}

/// `None` if the latest image never came up, and status does not say what ran before it.
fn tag_that_ran(edit: &Edit<'_>, old: Resolved<'_>) -> Option<(String, Source)> {
    let pods = edit.facts.pods_of(old.component);
    if let Some(reported) = reported_by_pd(edit, old) {
        return Some((reported.to_string(), Source::Pd));
    }
    let on_pods = pods.iter().filter(|pod| pod.is_ready).map(|pod| version::tag_of(&pod.image));
    if let Some(highest) = on_pods.max_by_key(|tag| version::parse(tag)) {
        return Some((highest.into(), Source::Kubernetes));
    }
    match edit.status(old.component).filter(|status| !status.image.is_empty()) {
        Some(status) => {
            latest_pods_came_up(old, status).then(|| (version::tag_of(&status.image).into(), Source::Status))
        }
        None => Some((old.tag().into(), Source::OldSpec)),
    }
}

/// What a component must have reached, where its own version is not known. Those after it in a rollout are no newer.
fn floors<'a>(edit: &'a Edit<'_>, old: Resolved<'a>) -> impl Iterator<Item = (Version, Source)> {
    let is_later = move |other: &Component| other.row().place_in_roll > old.component.row().place_in_roll;
    let later = Component::managed().filter(is_later).filter_map(|other| edit.old_component(other));
    let of_others = later.filter_map(move |other| {
        let (tag, source) = tag_that_ran(edit, other).filter(|(_, source)| *source != Source::OldSpec)?;
        let ran = version::parse(&tag)?;
        // With a version of its own, either may be a patch ahead.
        Some((if other.tag() == old.tag() { ran } else { Version::new(ran.major, ran.minor, 0) }, source))
    });
    lowest_store_version(edit, old).map(|floor| (floor, Source::Pd)).into_iter().chain(of_others)
}

/// PD's `cluster-version`, which every store has reached.
fn lowest_store_version(edit: &Edit<'_>, old: Resolved<'_>) -> Option<Version> {
    let config = (old.component.role() == Role::Store).then(|| edit.facts.pd.config.get())?;
    version::parse(config.ok()?.get("cluster-version")?.as_str()?)
}

fn reported_by_pd(edit: &Edit<'_>, old: Resolved<'_>) -> Option<Version> {
    let is_own = |address: &str| old.cluster.ordinal_at(old.component, address).is_some();
    match old.component.role() {
        Role::Quorum => {
            let Ok(PdMembers::Led(live)) = edit.facts.pd.members.get() else { return None };
            let own = live.members.iter().filter(|member| member.urls().any(is_own));
            own.filter_map(|member| version::parse(&member.binary_version)).max()
        }
        Role::Store => {
            let stores = edit.facts.pd.stores.get().ok()?.iter().map(|store| &store.meta);
            let own = stores.filter(|store| store.state != StoreState::Tombstone && is_own(&store.address));
            own.filter_map(|store| version::parse(&store.version)).max()
        }
        Role::Stateless => None,
    }
}
