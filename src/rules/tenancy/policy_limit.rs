use std::collections::BTreeMap;

use super::breaches::breaches;
use crate::api::guard_policy::Level;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: crate::rules::POLICY_LIMIT,
    level: Level::Deny,
    page: Page {
        summary: "The edit breaks one of a GuardPolicy's `limits`.",
        harm: "The platform team has set bounds for this namespace.",
        fires: "The edit breaks a limit, or goes further past one. Limits are judged on the merged pod, with its \
                sidecars, helper and init containers. An absent value fails a limit that is set: no storage class, a \
                tag that is no version, the default helper image, or no block for a component with a minimum.",
        passes: "Moving toward the limit; other edits to a cluster that was already past it.",
        route: "Stay within the limit, or ask the policy's owner to change it or to apply an override.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::PolicyOwner,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for policy in edit.policies.iter() {
        let found = breaches(&policy.spec.limits, edit.new);
        if found.is_empty() {
            continue;
        }
        let before = edit.old.map(|old| breaches(&policy.spec.limits, old)).unwrap_or_default();
        let tolerated: BTreeMap<_, _> =
            before.iter().map(|breach| ((breach.limit, &breach.subject), breach.excess)).collect();
        for breach in &found {
            if tolerated.get(&(breach.limit, &breach.subject)).is_some_and(|excess| breach.excess <= *excess) {
                continue;
            }
            let (name, limit) = (&policy.name, format!("spec.limits.{}", breach.limit));
            if policy
                .problems
                .iter()
                .any(|problem| problem.field.starts_with(&limit) || limit.starts_with(&problem.field))
            {
                let harm = format!("GuardPolicy {name} has a {limit} that cannot be read, so it allows nothing new");
                report.add(
                    &breach.field,
                    &breach.found,
                    harm,
                    format!("have the owner of GuardPolicy {name} repair it"),
                );
            } else {
                let harm = format!("GuardPolicy {name} does not allow this (limits.{})", breach.limit);
                report.add(&breach.field, &breach.found, harm, &breach.fix);
            }
        }
    }
}
