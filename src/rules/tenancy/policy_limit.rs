use std::collections::BTreeMap;

use super::breaches::{Asked, Breach, breaches};
use super::spares::{spares_after, spares_before};
use crate::cluster::Component;
use crate::cluster::guard_policy::{Level, Limits};
use crate::facts::KnownClaim;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::Ordinals;

pub static RULE: Rule = Rule {
    id: crate::rules::POLICY_LIMIT,
    level: Level::Deny,
    page: Page {
        summary: "The edit breaks one of a GuardPolicy's `limits`.",
        harm: "The platform team has set bounds for this namespace.",
        fires: "The edit breaks a limit, or goes further past one. Limits are judged on the merged pod, with its \
                sidecars, helper and init containers. An absent value fails a limit that is set: no storage class, a \
                tag that is no version, the default helper image, or no block for a component with a minimum. A \
                maximum of replicas also counts the spares that failure records in `status` and \
                `spareVolReplaceReplicas` add. Any policy with `limits` refuses host access and a PD outside the \
                namespace, unless it allows them. Our controller makes a managed cluster's pods, so there host access \
                is refused with no policy too.",
        passes: "Moving toward the limit; other edits to a cluster that was already past it, as after a failover; \
                 restoring a cluster with its failure records onto the spares' volumes; a restore or a revert to \
                 the replicas, size and class that the claims show, or to the image that the pods run. Only a \
                 restore may go back past a maximum of replicas.",
        route: "Stay within the limit, or ask the policy's owner to change it or to apply an override.",
    },
    check: Some(check),
    audit: Audit::With(audit),
    easing: Easing::PolicyOwner,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    judge(edit, report, |breach| !breach.asks_for.as_ref().is_some_and(|asked| is_so_already(edit, asked)));
}

fn audit(edit: &Edit<'_>, report: &mut Report) {
    judge(&Edit { old: None, ..*edit }, report, |_| true);
}

fn judge(edit: &Edit<'_>, report: &mut Report, counts: impl Fn(&Breach) -> bool) {
    for policy in edit.policies.iter() {
        for breach in new_breaches(edit, &policy.spec.limits).into_iter().filter(&counts) {
            let (name, limit) = (&policy.name, format!("spec.limits.{}", breach.limit));
            let is_unreadable = policy
                .problems
                .iter()
                .any(|problem| problem.field.starts_with(&limit) || limit.starts_with(&problem.field));
            let (harm, fix) = match is_unreadable {
                true => (
                    format!("GuardPolicy {name} has a {limit} that cannot be read, so it allows nothing new"),
                    format!("have the owner of GuardPolicy {name} repair it"),
                ),
                false => (format!("GuardPolicy {name} does not allow this (limits.{})", breach.limit), breach.fix),
            };
            report.add(breach.field, breach.found, harm, fix);
        }
    }
    let is_decided = edit.policies.iter().any(|policy| policy.spec.limits.allow_host_access.is_some());
    if edit.is_managed() && !is_decided {
        for breach in new_breaches(edit, &Limits { allow_host_access: Some(false), ..Limits::default() }) {
            let harm = "The controller makes these pods with its own rights, and no GuardPolicy allows host access";
            let fix = "remove it, or have a GuardPolicy for this namespace set limits.allowHostAccess: true";
            report.add(breach.field, breach.found, harm, fix);
        }
    }
}

fn new_breaches(edit: &Edit<'_>, limits: &Limits) -> Vec<Breach> {
    let mut found = breaches(limits, edit.new, |one| spares_after(edit, one));
    if let Some(old) = edit.old.filter(|_| !found.is_empty()) {
        let before = breaches(limits, old, |one| spares_before(edit, one));
        let tolerated: BTreeMap<_, _> =
            before.iter().map(|breach| ((breach.limit, &breach.subject), breach.excess)).collect();
        found.retain(|breach| tolerated.get(&(breach.limit, &breach.subject)).is_none_or(|was| breach.excess > *was));
    }
    found
}

/// Whether the claims or the pods show it, so that the edit only restores the cluster, or takes another edit back.
fn is_so_already(edit: &Edit<'_>, asked: &Asked) -> bool {
    let has_its_volumes = |component: Component| {
        let Some((template, _)) = component.row().data_volume else { return false };
        let bound = edit.facts.claims_of(edit.new, component, template).into_iter().filter(|claim| !claim.is_pending);
        let had: Ordinals = bound.filter_map(|claim| claim.ordinal(edit.new.name(), component)).collect();
        !had.is_empty() && had == Ordinals::desired(edit.new.replicas(component), &edit.new.slots(component))
    };
    let every_pod_has = |component: Component, template: &str, fits: &dyn Fn(&KnownClaim) -> bool| {
        let claims = edit.facts.claims_of(edit.new, component, template);
        let fitting = claims.into_iter().filter(|claim| !claim.is_pending && fits(claim));
        let had: Ordinals =
            fitting.filter_map(|claim| Some(component.claim_parts(edit.new.name(), &claim.name)?.1)).collect();
        !had.is_empty()
            && Ordinals::desired(edit.new.replicas(component), &edit.new.slots(component)).without(&had).is_empty()
    };
    match asked {
        Asked::FewReplicas(component) => has_its_volumes(*component),
        // In a running cluster, nothing tells a replica's volume from that of a spare whose record was erased.
        Asked::ManyReplicas(component) => edit.old.is_none() && has_its_volumes(*component),
        Asked::Size(component, template, size) => {
            every_pod_has(*component, template, &|claim| claim.request.as_ref() == Some(size))
        }
        Asked::Class(component, template, class) => {
            every_pod_has(*component, template, &|claim| claim.class.as_ref() == Some(class))
        }
        Asked::Image(component, image) => {
            let ready: Vec<_> = edit.facts.pods_of(*component).into_iter().filter(|pod| pod.is_ready).collect();
            !ready.is_empty() && ready.iter().all(|pod| pod.image == *image)
        }
    }
}
