use super::idle_settings::idle_settings;
use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved, config, keys};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "setting-ignored",
    level: Level::Warn,
    page: Page {
        summary: "The edit sets something that would have no effect.",
        harm: "The reconciler or the server passes over it without a word, so what it was meant to do does not happen.",
        fires: "The edit adds or changes one of these: a component's `image` beside its `baseImage`, which the CRD \
                fills in; a config key that a start flag overrides, that has become a system variable, or that stands \
                outside its section; a `timezone` that is no IANA name; an unknown `podManagementPolicy` or \
                `statefulSetUpdateStrategy`; an unknown annotation under `tidb-guard.dev/`; a `min-ready-seconds` \
                annotation that is no whole number; or, on a managed cluster, a pod annotation that is meant for a \
                single pod. It also fires on a change to what is read only once: `podManagementPolicy`, \
                `new_collations_enabled_on_first_bootstrap`, and under tidb-operator a Service's `clusterIP`. Under \
                tidb-operator, it fires on a change to the pods of a PD that is down, which rolls only under \
                `tidb.pingcap.com/force-upgrade`.",
        passes: "A value that was already there; a config key that no table knows; a key that has only moved to \
                 `[instance]`.",
        route: "Set it as the warning says.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::Usual,
};

const COLLATIONS: &str = "new_collations_enabled_on_first_bootstrap";

fn check(edit: &Edit<'_>, report: &mut Report) {
    if edit.only_scales {
        return;
    }
    let idle = edit.brings(
        |cluster| idle_settings(cluster, edit.install.reconciler),
        |(one, value)| (one.field.clone(), one.change.clone(), value.clone()),
    );
    report.findings.extend(idle.into_iter().map(|(finding, _)| finding));
    for (old, new) in edit.kept() {
        let is_ordered = |spec: Resolved<'_>| spec.pod_management_policy() == "OrderedReady";
        if !edit.is_managed()
            && is_ordered(old) != is_ordered(new)
            && !old.is_suspended()
            && edit.has_run(new.component)
        {
            let has_own = [old, new].iter().any(|spec| !spec.own.pod_management_policy.is_empty());
            let harm = "A StatefulSet keeps the policy that it was made with";
            let fix = "delete the StatefulSet with --cascade=orphan, and tidb-operator makes it anew";
            report.add(new.field_if(has_own, "podManagementPolicy"), "changes", harm, fix);
        }
        let [was, is] =
            [old, new].map(|spec| Some(spec.own.service.as_ref()?.cluster_ip.as_deref().unwrap_or_default()));
        let changes_address = was.zip(is).is_some_and(|(was, is)| was != is && !is.is_empty());
        if !edit.is_managed() && changes_address && edit.has_run(new.component) {
            let fix = "delete the Service, which cuts its clients off until tidb-operator has made it anew";
            report.add(new.field("service.clusterIP"), "changes", "A Service keeps the address that it has", fix);
        }
    }
    judge_collations(edit, report);
    judge_stopped_pd(edit, report);
}

fn judge_collations(edit: &Edit<'_>, report: &mut Report) {
    let Some((old, new)) = edit.both(Component::Tidb).filter(|(old, new)| old.own.config != new.own.config) else {
        return;
    };
    let [was, is] = [old, new].map(|tidb| config::get_any_case(&edit.settings(tidb.config())?, COLLATIONS)?.as_bool());
    let by_default = old.version().is_none_or(|version| version.major >= 6);
    if is.is_some_and(|is| is != was.unwrap_or(by_default)) && edit.has_served(Component::Tidb) {
        let (harm, fix) =
            ("TiDB reads it only when it makes the database", "load a dump into a new cluster that has it");
        report.add(new.field("config"), format!("{COLLATIONS} changes"), harm, fix).at_key(&new.config(), COLLATIONS);
    }
}

fn judge_stopped_pd(edit: &Edit<'_>, report: &mut Report) {
    let Some(old) = edit.old_component(Component::Pd).filter(|old| !edit.is_managed() && !old.is_suspended()) else {
        return;
    };
    let Some(cause) = edit.template_changes.causes(Component::Pd).first() else { return };
    // tidb-operator forces the restart of a single member by itself.
    let is_forced = edit.new.metadata.annotation(keys::FORCE_UPGRADE) == Some("true")
        || (old.replicas() < 2 && !old.cluster.has_peers());
    // A flip of TLS is itself why the operator gets no answer, and undoing it needs no restart.
    let flips_tls = old.cluster.spec.tls_cluster.enabled != edit.new.spec.tls_cluster.enabled;
    let is_waiting = !is_forced && !flips_tls && !edit.new.spec.paused;
    if let Some(source) = is_waiting.then(|| edit.facts.pd_is_down(old.cluster)).flatten() {
        let harm = "tidb-operator changes no pod of a PD that does not answer";
        let fix = format!(
            "if this edit is the repair, add the annotation {}: \"true\" until PD is back",
            keys::FORCE_UPGRADE
        );
        report.add(cause, "changes PD's pods while it is down", harm, fix).according_to(source);
    }
}
