use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved, config};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "config-not-rolled",
    level: Level::Warn,
    page: Page {
        summary: "A config change would restart nothing, and so not take effect.",
        harm: "Under `InPlace`, the default, only the ConfigMap changes. Each pod picks the change up at whatever \
               restart comes next, perhaps months later and in the middle of an incident.",
        fires: "A running component's config changes in meaning while its `configUpdateStrategy` is not \
                `RollingUpdate`.",
        passes: "Reformatting; an edit that restarts the pods anyway; PD settings that live in etcd; TiProxy, which reloads its config.",
        route: "Set `spec.configUpdateStrategy: RollingUpdate`.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for (old, new) in edit.kept().filter(|(_, new)| !new.rolls_config() && new.replicas() > 0 && !new.is_suspended()) {
        if needs_restart(edit, old, new)
            && !old.is_suspended()
            && (edit.template_changes.causes(new.component).is_empty() || new.update_strategy() == "OnDelete")
            && edit.has_run(new.component)
        {
            let harm = format!("No {} pod restarts, so each takes it up only at its next restart", new.component);
            let strategy = if new.own.config_update_strategy.is_some() { new.block() } else { "spec".into() };
            report.add(
                new.field("config"),
                "changes under InPlace",
                harm,
                format!("set {strategy}.configUpdateStrategy: RollingUpdate"),
            );
        }
    }
}

fn needs_restart(edit: &Edit<'_>, old: Resolved<'_>, new: Resolved<'_>) -> bool {
    config::differs(old, new, edit.install.reconciler)
        && new.component != Component::Tiproxy
        && (new.component != Component::Pd || edit.changes_pds_start(old, new))
}
