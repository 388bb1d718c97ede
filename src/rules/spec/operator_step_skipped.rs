use semver::Version;

use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved, TidbCluster, keys};
use crate::render;
use crate::rules::finding::beyond;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "operator-step-skipped",
    level: Level::Warn,
    page: Page {
        summary: "A managed cluster would rely on a step that tidb-operator takes and our controller does not.",
        harm: "The controller speaks neither SQL nor gRPC, and passes a spec's text to the servers as it is. So a \
               password may stay unset, a log backup may fall behind, or a server may get other flags than were meant.",
        fires: "A managed cluster gains `tidb.initializer.createPassword`, an item of `tidb.arguments` with white \
                space or `$` in it, or an `env` value that refers to a variable which only tidb-operator sets. It also \
                fires when an edit restarts a TiKV that has log backup, which is 6.2 and later.",
        passes: "Clusters that tidb-operator reconciles; a variable that the same `env` defines; a restart under the \
                 annotation `tidb.pingcap.com/tikv-restart-without-flush-log-backup`.",
        route: "Take the step that the warning gives.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

const OPERATORS_VARIABLES: [&str; 7] = [
    "BINLOG_ENABLED",
    "CAPACITY",
    "HEADLESS_SERVICE_NAME",
    "PEER_SERVICE_NAME",
    "SERVICE_NAME",
    "SET_NAME",
    "SLOW_LOG_FILE",
];
const HAS_LOG_BACKUP: Version = Version::new(6, 2, 0);

fn check(edit: &Edit<'_>, report: &mut Report) {
    if !edit.is_managed() {
        return;
    }
    if render::wants_password(edit.new)
        && !edit.old.is_some_and(render::wants_password)
        && !edit.has_run(Component::Tidb)
    {
        let harm = "TiDB tries once to set root's password, and only logs a failure; the controller cannot check it";
        let fix = format!("once TiDB is up, log in as root with the password in Secret {}-init", edit.new.name());
        report.add("spec.tidb.initializer.createPassword", "is set", harm, fix);
    }
    for (field, _) in beyond(edit.old.into_iter().flat_map(shell_words), shell_words(edit.new), |(_, text)| *text) {
        let harm =
            "TiDB gets it as one argument, exactly as written, where tidb-operator's shell would split and expand it";
        report.add(field, "has white space or a $", harm, "give each argument an item of its own, with no variables");
    }
    for (field, name) in beyond(edit.old.into_iter().flat_map(unset_variables), unset_variables(edit.new), Clone::clone)
    {
        let harm = "Only tidb-operator sets that variable, so the server would get the reference as text";
        report.add(field, format!("refers to $({name})"), harm, format!("define {name} earlier in the same list"));
    }
    if restarts_tikv_unflushed(edit) {
        let harm = "If a log backup runs, its checkpoint can fall some minutes behind at each store, since none is flushed first";
        let fix = format!("if none runs, or that is acceptable, add the annotation {}: \"true\"", keys::SKIP_FLUSH);
        report.add("spec.tikv", "restarts TiKV", harm, fix);
    }
}

fn shell_words(cluster: &TidbCluster) -> Vec<(String, &str)> {
    let arguments = cluster.spec.tidb.iter().flat_map(|tidb| &tidb.arguments).enumerate();
    let special = arguments.filter(|(_, text)| text.contains(|c: char| c.is_whitespace() || c == '$'));
    special.map(|(index, text)| (format!("spec.tidb.arguments[{index}]"), text.as_str())).collect()
}

fn unset_variables(cluster: &TidbCluster) -> Vec<(String, &'static str)> {
    let mut found = Vec::new();
    for spec in cluster.components().filter(|spec| !spec.own.env.is_empty()) {
        let (env, values) = (&spec.own.env, spec.own.env.iter().filter_map(|variable| variable.value.as_deref()));
        let is_used = |name: &&str| values.clone().any(|value| value.contains(&format!("$({name})")));
        let unset = OPERATORS_VARIABLES.into_iter().filter(|name| env.iter().all(|variable| variable.name != *name));
        found.extend(unset.filter(is_used).map(|name| (spec.field("env"), name)));
    }
    found
}

fn restarts_tikv_unflushed(edit: &Edit<'_>) -> bool {
    let has_log_backup = |old: Resolved<'_>| old.version().is_none_or(|version| version >= HAS_LOG_BACKUP);
    edit.new.metadata.annotation(keys::SKIP_FLUSH).is_none()
        && edit.old_component(Component::Tikv).is_some_and(has_log_backup)
        && edit.restart(Component::Tikv).is_some()
}
