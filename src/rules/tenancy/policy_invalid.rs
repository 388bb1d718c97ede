use crate::cluster::guard_policy::{GuardPolicy, Level};
use crate::policy::problems;
use crate::rules;
use crate::rules::finding::beyond;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "policy-invalid",
    level: Level::Deny,
    page: Page {
        summary: "A GuardPolicy cannot be read as its author meant it.",
        harm: "A mistyped rule id, range or selector would leave tenants unguarded without anyone noticing.",
        fires: "A GuardPolicy is written with an unknown rule, component or field, a bad range, size or selector, a \
                minimum above its maximum, or a default that its own limits refuse. If such a policy is stored all the \
                same, each unreadable part gets its strictest meaning, and every edit under it carries a warning.",
        passes: "Deleting the policy; an edit that mends some of its faults.",
        route: "Correct the field that the refusal names.",
    },
    check: Some(warn_of_stored_faults),
    audit: Audit::With(warn_of_stored_faults),
    easing: Easing::Never,
};

/// Judges a write to a GuardPolicy itself.
pub fn check_policy(old: Option<&GuardPolicy>, new: &GuardPolicy, report: &mut Report) {
    let ids = rules::ids();
    let known = old.into_iter().flat_map(|old| problems(old, &ids));
    for problem in beyond(known, problems(new, &ids), |problem| (problem.field.clone(), problem.why.clone())) {
        report.add(problem.field, problem.why, "The policy would not do what it says", "correct or remove the field");
    }
}

fn warn_of_stored_faults(edit: &Edit<'_>, report: &mut Report) {
    for (policy, problem) in edit.policies.iter().filter_map(|policy| Some((policy, policy.problems.first()?))) {
        let change = format!("GuardPolicy {} cannot be read in full", policy.name);
        let harm = format!("Its {} ({}) is given its strictest meaning", problem.field, problem.why);
        report
            .add("metadata.namespace", change, harm, format!("have its owner repair GuardPolicy {}", policy.name))
            .only_warn();
    }
}
