use super::problems::problems;
use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, TidbCluster, keys};
use crate::json::decode::Fault;
use crate::render::wants_password;
use crate::rules::finding::{beyond, new_faults, without_indices};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "spec-invalid",
    level: Level::Deny,
    page: Page {
        summary: "The spec would hold a value that the reconciler cannot act on.",
        harm: "On a failed validation tidb-operator skips the cluster on every pass, with no failover, and leaves it \
               shown as Ready. With a request above its limit, the first pod to restart cannot be created again.",
        fires: "The edit adds a value of the wrong type or `{{` in TiDB's `arguments`, or takes the spec past the \
                limits on its size, none of which an override or policy level eases; a request above its limit; or an error in `replicas`, `env`, a sidecar's image or resources, storage requests, `dataSubDir`, \
                `createPassword`, log volume \
                names, `evictLeaderTimeout`, `scalePolicy`, source ranges, `pdAddresses`, start script flags, \
                `configUpdateStrategy`, TiFlash's log paths, or the value of one of our annotations. On a managed \
                cluster, it also fires when `createPassword` is set after TiDB has run.",
        passes: "Edits that only reduce such errors, or leave them alone. An entry of `additionalContainers` that \
                 patches a built-in container may have no image, as in upstream's example; under tidb-operator, whose \
                 validation asks for one all the same, that warns.",
        route: "Correct the field that the refusal names.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::UnlessFirm,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for fault in new_faults(edit.old.into_iter().flat_map(faults), faults(edit.new)) {
        let (harm, fix) = match fault.why.starts_with("has more than") {
            true => ("tidb-guard cannot judge so large an object", "make it smaller"),
            false => {
                ("The reconciler could not decode this cluster", "give the field a value of that type, or remove it")
            }
        };
        report.add(fault.field, fault.why, harm, fix).firm();
    }
    if !edit.is_managed() && has_template_in_arguments(edit.new) && !edit.old.is_some_and(has_template_in_arguments) {
        let harm = "tidb-operator runs them through Go's templates, and can crash on that for every tenant";
        report.add("spec.tidb.arguments", "has {{", harm, "remove the braces").firm();
    }
    let gains_password = wants_password(edit.new) && !edit.old.is_some_and(wants_password);
    if edit.is_managed() && gains_password && edit.has_run(Component::Tidb) {
        let harm =
            "TiDB sets the password only when it makes the database, so root would keep the one that it has, or none";
        report.add(
            "spec.tidb.initializer.createPassword",
            "is set on a database that exists",
            harm,
            "leave it out, and run ALTER USER",
        );
    }
    let problems_in = |cluster| problems(cluster, edit.is_managed());
    // A value that could not be decoded would also show as missing.
    let mut found = problems_in(edit.new);
    found.retain(|problem| !edit.new.faults.iter().any(|fault| problem.field.starts_with(&fault.field)));
    let known = std::iter::once(edit.old).flatten().flat_map(problems_in);
    for problem in beyond(known, found, |problem| (without_indices(&problem.field), problem.identity.clone())) {
        report
            .add(problem.field, problem.wrong, "The reconciler could not act on this cluster", problem.fix)
            .is_only_warning = problem.is_only_warning;
    }
}

fn has_template_in_arguments(cluster: &TidbCluster) -> bool {
    cluster.spec.tidb.iter().flat_map(|tidb| &tidb.arguments).any(|argument| argument.contains("{{"))
}

/// Slots have a rule of their own.
fn faults(cluster: &TidbCluster) -> Vec<Fault> {
    let is_slots = |field: &str| Component::with_slots().any(|(_, key)| field == keys::annotation_field(key));
    cluster.faults.iter().filter(|fault| !is_slots(&fault.field)).cloned().chain(cluster.go_faults()).collect()
}
