use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, config};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "config-breaks-probes",
    level: Level::Deny,
    page: Page {
        summary: "TiDB would stop answering where it is probed.",
        harm: "The readiness probe, the Service and the reconciler's health check use ports 4000 and 10080 whatever \
               the config says. The first pod to restart would never count as healthy.",
        fires: "TiDB's `port` or `status.status-port` leaves its default, or `status.report-status` turns false.",
        passes: "The defaults spelled out; going back to them.",
        route: "Leave these keys out. For clients to use another port, set `spec.tidb.service.port`.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let Some(file) = edit.new.component(Component::Tidb).map(|tidb| tidb.config()) else { return };
    let old_file = edit.old_component(Component::Tidb).map(|tidb| tidb.config());
    if old_file.is_some_and(|old| old.value == file.value) {
        return;
    }
    let (table, old_table) =
        (edit.settings(file).unwrap_or_default(), old_file.and_then(|old| edit.settings(old)).unwrap_or_default());
    let probed: [(&str, toml::Value); 3] =
        [("port", 4000.into()), ("status.status-port", 10080.into()), ("status.report-status", true.into())];
    for (key, default) in probed {
        let value = config::get_any_case(&table, key);
        if value.is_some_and(|value| *value != default) && value != config::get_any_case(&old_table, key) {
            let harm = "TiDB is probed at the default, so its pods would never count as healthy";
            let fix = format!("remove {key}; for clients to use another port, set spec.tidb.service.port");
            report.add(file.field(), format!("{key} is not {default}"), harm, fix).at_key(&file, key);
        }
    }
}
