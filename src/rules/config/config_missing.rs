use crate::cluster::guard_policy::Level;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "config-missing",
    level: Level::Deny,
    page: Page {
        summary: "PD, TiKV or TiDB would have no `config`.",
        harm: "tidb-operator then makes no ConfigMap, though the pods mount one, so they never start.",
        fires: "The component loses its `config`, or is created without one and mutation did not fill it in.",
        passes: "`{}` and `\"\"`; a component that had none before.",
        route: "Write `config: \"\"` for the defaults.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    // Mutation leaves a spec with a fault alone, and fills the config in once that is mended.
    if edit.old.is_none() && edit.new.faults.iter().any(|fault| fault.field.starts_with("spec")) {
        return;
    }
    for new in edit.new.components().filter(|new| new.component.row().needs_config) {
        if new.own.config.is_none() && edit.old_component(new.component).is_none_or(|old| old.own.config.is_some()) {
            let harm = match edit.is_managed() {
                true => format!("{} would lose all its settings at once", new.component),
                false => format!("No ConfigMap would be made for {}, and its pods could not start", new.component),
            };
            report.add(new.field("config"), "is missing", harm, format!("add `config: \"\"` under {}", new.block()));
        }
    }
}
