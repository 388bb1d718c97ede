use crate::cluster::Resolved;
use crate::cluster::guard_policy::Level;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "data-unreadable",
    level: Level::Warn,
    page: Page {
        summary: "A server would run as a user who may not own its data.",
        harm: "The files belong to the user who wrote them, which is root unless the spec said otherwise. Kubernetes \
               hands a volume over only for an `fsGroup`, so the server would fail to open them.",
        fires: "A component that has data gets another user than root or its present one, and its pod has no \
                `fsGroup`.",
        passes: "A new cluster; an `fsGroup`; going back to root.",
        route: "Set `podSecurityContext.fsGroup` in the same edit.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for (old, new) in edit.kept() {
        let Some(user) = user_of(new).filter(|user| *user != 0 && user_of(old) != Some(*user)) else { continue };
        let has_group = new.pod_security_context().is_some_and(|context| context.fs_group.is_some());
        if !has_group && !old.volumes().is_empty() && edit.holds_data(new.component) {
            let of_pod = new.field_if(new.own.pod_security_context.is_some(), "podSecurityContext");
            let field = if containers_user(new).is_some() { new.field("securityContext") } else { of_pod.clone() };
            let harm = "The data belongs to another user, so the server may fail to open it";
            report.add(
                format!("{field}.runAsUser"),
                format!("becomes {user}"),
                harm,
                format!("set {of_pod}.fsGroup as well"),
            );
        }
    }
}

fn containers_user(spec: Resolved<'_>) -> Option<i64> {
    spec.own.security_context.as_ref()?.run_as_user
}

fn user_of(spec: Resolved<'_>) -> Option<i64> {
    containers_user(spec).or(spec.pod_security_context().and_then(|context| context.run_as_user))
}
