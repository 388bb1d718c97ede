use std::collections::BTreeSet;

use super::templates;
use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved, Role};
use crate::facts::Source;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::{echo_name, list, shell_word};

pub static RULE: Rule = Rule {
    id: "volume-layout-change",
    level: Level::Deny,
    page: Page {
        summary: "A running component would gain or lose a volume.",
        harm: "A StatefulSet's claim templates are fixed. tidb-operator fails on every pass from then on, and a volume \
               that is dropped takes its data out of the server's reach.",
        fires: "The set of `storageVolumes` names changes, or TiFlash loses a claim. It only warns where a step by hand \
                is left: for a component that never came up, and when TiFlash gains a claim under tidb-operator.",
        passes: "Reordering named volumes; growing them; undoing a change that never applied; any change to a TiFlash \
                 that has been drained to 0; another volume for a suspended component whose StatefulSet is gone; \
                 `enablePVCReplace`, for PD, TiDB, TiFlash, and a TiKV of at least three stores and a spare.",
        route: "Join a second TidbCluster with the new layout through `spec.cluster`, then scale this one in. For a \
                managed cluster, restore a backup into a new one.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for (old, new) in edit.kept() {
        let is_tiflash = new.component == Component::Tiflash;
        let changes = match is_tiflash {
            true => new.own.storage_claims.len() != old.own.storage_claims.len(),
            false => names(old) != names(new),
        };
        if !changes || edit.replaces_volumes(new.component) {
            continue;
        }
        let field = new.field(if is_tiflash { "storageClaims" } else { "storageVolumes" });
        if !edit.holds_data(new.component) {
            edit.warn_of_empty_claims(report, new.component, field, "changes".into());
            continue;
        }
        let (before, after) = (templates(old), templates(new));
        let (existing, source) = existing(edit, old).unwrap_or((before.clone(), Source::OldSpec));
        let only_adds = after.is_superset(&existing);
        if after == existing || (only_adds && (is_made_anew(edit, old) || (is_tiflash && edit.is_managed()))) {
            continue;
        }
        if only_adds && is_tiflash {
            let harm = "Nothing happens until TiFlash's StatefulSet is made anew";
            let set = shell_word(&format!("sts/{}", new.component.set_name(edit.new.name()))).into_owned();
            let fix = format!("run `kubectl delete --cascade=orphan -n {} {set}`", shell_word(edit.new.namespace()));
            report.add(field, "gains a claim", harm, fix).only_warn();
            continue;
        }
        let parts = [("adds", after.difference(&before)), ("removes", before.difference(&after))]
            .map(|(verb, templates)| (verb, list(templates.map(|template| echo_name(template)))));
        let parts: Vec<_> = parts
            .iter()
            .filter(|(_, which)| !which.is_empty())
            .map(|(verb, which)| format!("{verb} {which}"))
            .collect();
        let fix = match is_tiflash {
            true => "keep the claims, or scale TiFlash to 0, let it drain, and then change them".into(),
            false => format!("keep the volumes; for a new layout, {}", edit.way_to_rebuild()),
        };
        let harm = format!(
            "The claim templates of {}'s StatefulSet are fixed, so the change could not be applied",
            new.component
        );
        report.add(field, parts.join(" and "), harm, fix).according_to(source);
    }
}

/// A suspension that is complete has taken the StatefulSet away, and its end makes one from the spec.
fn is_made_anew(edit: &Edit<'_>, old: Resolved<'_>) -> bool {
    let by_status = || edit.status(old.component).is_some_and(|it| it.phase == "Suspend" && it.stateful_set.is_none());
    old.is_suspended()
        && edit.facts.workloads.get().map_or_else(|_| by_status(), |sets| !sets.has_component(old.component))
}

fn names<'a>(resolved: Resolved<'a>) -> BTreeSet<&'a str> {
    resolved.own.storage_volumes.iter().map(|volume| volume.name.as_str()).collect()
}

/// The claim templates that the pods really have.
fn existing(edit: &Edit<'_>, old: Resolved<'_>) -> Option<(BTreeSet<String>, Source)> {
    let claims = edit.facts.claims.get().into_iter().flatten().filter(|claim| !claim.is_retired);
    let live: BTreeSet<_> =
        claims.filter_map(|claim| claim.template(old.cluster, old.component)).map(str::to_owned).collect();
    // A component with no data volume has no PVC to show. The others' show that the list is a real one.
    let has_claims = |other| edit.facts.ordinals_with_data(old.cluster, other).is_ok_and(|some| !some.is_empty());
    let has_none =
        old.component.role() == Role::Stateless && old.replicas() > 0 && Component::stateful().any(has_claims);
    if !live.is_empty() || has_none {
        return Some((live, Source::Kubernetes));
    }
    let recorded = &edit.status(old.component)?.volumes;
    (!recorded.is_empty()).then(|| (recorded.keys().cloned().collect(), Source::Status))
}
