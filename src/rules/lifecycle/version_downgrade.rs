use semver::Version;

use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved, Role};
use crate::facts::{PdMembers, Source};
use crate::pd_model::StoreState;
use crate::rules::rollout::latest_pods_came_up;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::{echo_name, list};
use crate::values::version;

pub static RULE: Rule = Rule {
    id: "version-downgrade",
    level: Level::Deny,
    page: Page {
        summary: "A component would go back to a version below one that has run.",
        harm: "TiDB does not support downgrades. PD refuses stores of a lower minor version, PD 8.4 and later cannot \
               go back to 8.3, and an older server may not read the newer one's data.",
        fires: "The effective version of PD, TiKV, TiFlash or TiDB falls below one that has run, in the patch level \
                too, and also by dropping a component's own `version`. What has run is the highest version that PD \
                reports; else the image in status, unless no updated member is healthy; else the old spec's. Where \
                that leaves it open, PD's `cluster-version` is the floor for stores. A tag that is no version, such as \
                `nightly`, only warns.",
        passes: "Undoing a tag that never ran; another registry; another build of the same release, such as `-fips`.",
        route: "Upgrade to a release with the fix, or restore a backup into a new cluster of the older version.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    // One `spec.version` serves several components, and earns one finding.
    let mut found = std::collections::BTreeMap::<_, Vec<Component>>::new();
    for (old, new) in Component::managed().filter_map(|component| edit.both(component)) {
        if old.tag() == new.tag() || (old.version().is_some() && new.version() >= old.version()) {
            continue;
        }
        let ran = match (version_that_ran(edit, old), new.version()) {
            (Ran::Nothing | Ran::UnknownVersion, Some(wanted))
                if let Some(floor) = lowest_store_version(edit, old).filter(|floor| wanted < *floor) =>
            {
                Some((floor, Source::Pd))
            }
            (Ran::Nothing, _) => {
                report.lacks("the version that has run", "PD does not report it, and the latest image is not up");
                continue;
            }
            (Ran::Version(ran, _), Some(wanted)) if wanted >= ran => continue,
            (Ran::Version(ran, source), Some(_)) => Some((ran, source)),
            (Ran::UnknownVersion, _) | (_, None) => None,
        };
        if edit.has_run(new.component) {
            let field = if old.own.version.is_some() && new.own.version.is_none() {
                old.version_field()
            } else {
                new.version_field()
            };
            let change = format!("{} -> {}", echo_name(old.tag()), echo_name(new.tag()));
            found.entry((field, change, ran)).or_default().push(new.component);
        }
    }
    for ((field, change, ran), components) in found {
        let components = list(components);
        match ran {
            Some((ran, source)) => {
                let harm = format!("v{ran} has run on {components}, and going back from it is not supported");
                let fix = format!("use v{ran} or later, or restore a backup into a new cluster");
                report.add(field, change, harm, fix).according_to(source);
            }
            None => {
                let harm = format!("One of the tags is no version, so this may downgrade {components}");
                report.add(field, change, harm, "use a release tag, such as v8.5.2").only_warn();
            }
        }
    }
}

enum Ran {
    Version(Version, Source),
    UnknownVersion,
    /// The latest image never came up, and status does not say what ran before it.
    Nothing,
}

fn version_that_ran(edit: &Edit<'_>, old: Resolved<'_>) -> Ran {
    if let Some(reported) = reported_by_pd(edit, old) {
        return Ran::Version(reported, Source::Pd);
    }
    let (tag, source) = match edit.status(old.component).filter(|status| !status.image.is_empty()) {
        Some(status) if !latest_pods_came_up(old, status) => return Ran::Nothing,
        Some(status) => (version::tag_of(&status.image), Source::Status),
        None => (old.tag(), Source::OldSpec),
    };
    version::parse(tag).map_or(Ran::UnknownVersion, |version| Ran::Version(version, source))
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
