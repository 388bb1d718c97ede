use crate::cluster::guard_policy::Level;
use crate::cluster::{guard_policy, keys};
use crate::facts::Permission;
use crate::policy::{MAX_OVERRIDE_DAYS, Override};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::{closest, echo, list};
use crate::{cluster, rules};

pub static RULE: Rule = Rule {
    id: crate::rules::OVERRIDE_INVALID,
    level: Level::Deny,
    page: Page {
        summary: "An override is incomplete, or its author may not set it.",
        harm: "A stored override is honoured by later edits and by the controller, so it is checked when it is \
               written. For the same reason, no policy level eases this rule.",
        fires: "`tidb-guard.dev/override`, `override-reason` or `override-until` is added or changed without a reason, \
                known rule ids, an end within 7 days, or the RBAC verb `override`. That verb is needed on the \
                TidbCluster, or on `guardpolicies` for a rule that a policy imposes or raises.",
        passes: "Removing the override; one that has expired, which is inert.",
        route: "Complete the three annotations, or have someone with the permission apply the edit.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Never,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let written = &edit.new.metadata;
    if Override::KEYS.iter().all(|key| written.annotation(key) == edit.old.and_then(|old| old.metadata.annotation(key)))
    {
        return;
    }
    let (field, harm) = (keys::annotation_field(keys::OVERRIDE), "The override is not honoured");
    let wanted = match Override::read(written, edit.now) {
        Ok(Some(wanted)) => wanted,
        Ok(None) => return,
        Err(error) => {
            let fix = format!(
                "set {} to rule ids, {} to why, and {} to an RFC 3339 time at most {MAX_OVERRIDE_DAYS} days ahead",
                keys::OVERRIDE,
                keys::OVERRIDE_REASON,
                keys::OVERRIDE_UNTIL,
            );
            report.add(keys::annotation_field(error.key()), format!("the override {error}"), harm, fix);
            return;
        }
    };
    if let Some(unknown) = wanted.rules.iter().find(|id| rules::find(id).is_none()) {
        let fix = closest(unknown, rules::ids())
            .map_or("see `tidb-guard explain` for the ids".into(), |id| format!("did you mean {id}?"));
        report.add(field, format!("{} is not a rule", echo(unknown)), harm, fix);
        return;
    }
    let (on_cluster, on_policies) = match edit.facts.permission.get() {
        Ok(Permission::Checked { on_cluster, on_policies }) => (*on_cluster, *on_policies),
        Ok(Permission::Unchecked) => {
            report.unjudged = Some("permission to override was not checked, as there is no cluster to ask".into());
            return;
        }
        Err(why) => {
            report.add(field, "permission could not be checked", format!("{harm}: {why}"), "apply again");
            return;
        }
    };
    let named = rules::catalogue().filter(|rule| wanted.rules.contains(&rule.id));
    let (of_policies, of_cluster): (Vec<_>, Vec<_>) = named
        .partition(|rule| rule.easing == Easing::PolicyOwner || edit.policies.level(rule.id, rule.level) > rule.level);
    let needs = [
        (of_cluster, on_cluster, format!("{}.{} {}", cluster::PLURAL, cluster::GROUP, edit.new.id())),
        (of_policies, on_policies, format!("{}.{}", guard_policy::PLURAL, guard_policy::GROUP)),
    ];
    for (rules, _, resource) in needs.into_iter().filter(|(rules, is_allowed, _)| !rules.is_empty() && !is_allowed) {
        let change = format!("you may not override {}", list(rules.iter().map(|rule| rule.id)));
        report.add(
            &field,
            change,
            harm,
            format!("have it applied by someone with the RBAC verb `override` on {resource}"),
        );
    }
}
