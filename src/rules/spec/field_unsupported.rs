use crate::cluster::guard_policy::Level;
use crate::cluster::support::{Cause, unsupported};
use crate::rules::finding::{beyond, without_indices};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "field-unsupported",
    level: Level::Deny,
    page: Page {
        summary: "A managed cluster would use a field that our controller does not honour.",
        harm: "The field would do nothing, so the controller leaves such a cluster alone rather than run it half as \
               asked.",
        fires: "A managed cluster gains a field that `docs/fields.md` lists as refused, or one that does not exist.",
        passes: "Clusters that tidb-operator reconciles; the field's zero value or default, but not `false` or `0` \
                 under a misspelt name.",
        route: "Remove the field, or run the cluster under tidb-operator.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::Never,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    if !edit.is_managed() {
        return;
    }
    let found = match edit.new.spec_value() {
        Ok(spec) => unsupported(&spec),
        Err(error) => return report.lacks("the spec", &error.to_string()),
    };
    let known = edit.old.iter().flat_map(|old| old.spec_value()).flat_map(|spec| unsupported(&spec));
    for one in beyond(known, found, |one| without_indices(&one.field)) {
        let (change, fix) = match one.cause {
            Cause::Refused(why) => {
                (format!("is not supported: {why}"), "remove it, or use tidb-operator for this cluster".into())
            }
            Cause::Unknown { did_you_mean: Some(name) } => {
                (format!("is unknown; did you mean {name}?"), format!("rename it to {name}"))
            }
            Cause::Unknown { did_you_mean: None } => ("is unknown".into(), "remove it".to_owned()),
        };
        report.add(one.field, change, "The controller would stop acting on this cluster", fix);
    }
}
