use std::collections::BTreeSet;

use super::problems::problems;
use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved, TidbCluster, keys};
use crate::json::decode::Fault;
use crate::render::wants_password;
use crate::rules::finding::{new_faults, without_indices};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::{MAX_SLOTS, Ordinals};

pub static RULE: Rule = Rule {
    id: "spec-invalid",
    level: Level::Deny,
    page: Page {
        summary: "The spec would hold a value that the reconciler cannot act on, or that Kubernetes would refuse.",
        harm: "On a failed validation tidb-operator skips the cluster on every pass, with no failover, and leaves it \
               shown as Ready. A StatefulSet or Service that Kubernetes refuses ends each pass too. Where it refuses \
               only the pod, the first member to restart is not made again.",
        fires: "The edit adds a value of the wrong type or `{{` in TiDB's `arguments`, or takes the spec past the \
                limits on its size, none of which an override or policy level eases. It fires on anything for which \
                Kubernetes would refuse the merged pod, a claim, the Service or the ConfigMap, such as a bad \
                toleration, a mount with no volume, or a request above its limit. It fires on memory or storage in \
                thousandths of a byte, and on an error in `replicas`, `env`, storage requests, `dataSubDir`, \
                `createPassword`, log volume names, `evictLeaderTimeout`, `scalePolicy`, `pdAddresses`, start script \
                flags, `configUpdateStrategy`, TiFlash's log paths, or the value of one of our annotations. On a \
                managed cluster, it also fires past 10,000 ordinals, and when `createPassword` is set after TiDB has \
                run. It only warns of an unusual node port, and of a change to a `loadBalancerClass` or `clusterIP`, \
                since naming the one that the Service has is a repair.",
        passes: "Edits that only reduce such errors, or leave them alone; going to ClusterIP with the traffic policy \
                 left as it was. An entry of `additionalContainers` that patches a built-in container may have no \
                 image, as in upstream's example; under tidb-operator, whose validation asks for one all the same, \
                 that warns.",
        route: "Correct the field that the refusal names.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::UnlessFirm,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for field in edit.brings(|cluster| past_the_ordinals(edit, cluster), String::clone) {
        let harm = format!("The controller gives out {MAX_SLOTS} ordinals, so it could not make that many pods");
        report.add(field, "is too high", harm, "ask for fewer replicas");
    }
    if edit.only_scales {
        return;
    }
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
    let found = edit.brings(problems_in, |problem| (without_indices(&problem.field), problem.wrong.clone()));
    // A value that could not be decoded would also show as missing.
    let undecoded: BTreeSet<_> = edit.new.faults.iter().map(|fault| fault.field.as_str()).collect();
    for problem in found.into_iter().filter(|problem| !is_within(&problem.field, &undecoded)) {
        report
            .add(problem.field, problem.wrong, "The reconciler could not act on this cluster", problem.fix)
            .is_only_warning = problem.is_only_warning;
    }
    let refused: Vec<_> = report.findings.iter().filter(|it| !it.is_only_warning).map(|it| it.field.clone()).collect();
    let told = refused.iter().map(String::as_str).chain(undecoded).collect();
    super::rejected::check(edit, |field| is_within(field, &told), report);
}

/// Whether the field is one of `others`, or lies below one.
fn is_within(field: &str, others: &BTreeSet<&str>) -> bool {
    others.contains(field) || field.match_indices(['.', '[']).any(|(end, _)| others.contains(&field[..end]))
}

fn past_the_ordinals(edit: &Edit<'_>, cluster: &TidbCluster) -> Vec<String> {
    let highest = |spec: &Resolved<'_>| Ordinals::desired(spec.replicas(), &cluster.slots(spec.component)).highest();
    let past = cluster.components().filter(|spec| edit.is_managed() && highest(spec) >= Some(MAX_SLOTS as u32));
    past.map(|spec| spec.field("replicas")).collect()
}

fn has_template_in_arguments(cluster: &TidbCluster) -> bool {
    cluster.spec.tidb.iter().flat_map(|tidb| &tidb.arguments).any(|argument| argument.contains("{{"))
}

/// Slots have a rule of their own.
fn faults(cluster: &TidbCluster) -> Vec<Fault> {
    let is_slots = |field: &str| Component::with_slots().any(|(_, key)| field == keys::annotation_field(key));
    cluster.faults.iter().filter(|fault| !is_slots(&fault.field)).cloned().chain(cluster.go_faults()).collect()
}
