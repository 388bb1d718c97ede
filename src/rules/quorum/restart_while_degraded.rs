use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved};
use crate::facts::{Health, Member, Membership, Source};
use crate::rules::restart::{Direction, Restarts, operator_checks, rolls_by_itself};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::safety::first_refused;
use crate::values::Ordinals;
use crate::values::text::{list, operands, shell_word};

pub static RULE: Rule = Rule {
    id: "restart-while-degraded",
    level: Level::Deny,
    page: Page {
        summary: "PD or TiKV would be restarted while one of its members is down.",
        harm: "tidb-operator restarts pods from the highest ordinal down, and looks only at those that it has already \
               restarted. So it takes a second member down beside the sick one, and PD or some regions lose their \
               majority. If the new pod does not come up, they stay without it.",
        fires: "Under tidb-operator, the edit restarts PD or TiKV, and in that order a serving member would go while PD \
                has no healthy majority without it, or while another store is down. Ending a pause or removing the \
                operator's check counts for what they held back. A member is down if PD or a synced status says so, or \
                if its pod is not running. It only warns when health is unknown, when the operator's check will hold \
                the edit, when regions have replicas to spare, and when the pods cannot show whether an edit is a \
                revert, or what a pause has held. It also warns when a pod that is down must be deleted by hand.",
        passes: "A restart that takes the sick member first; five PD members with one down; a revert that restarts only \
                 the pod at which a rollout is stuck; a store that PD has emptied; `OnDelete`; a config under \
                 `InPlace`; a paused cluster; a managed one, whose controller waits by itself.",
        route: "Heal the member first. If the edit is the repair, set the component's `statefulSetUpdateStrategy: \
                OnDelete` with it, delete the sick pod, and then the others one at a time. Afterwards, take the field \
                out and patch the StatefulSet back to `RollingUpdate`, or tidb-operator holds the later components \
                for good. Or add the annotation \
                `tidb.pingcap.com/pd-check-quorum-before-upgrade` or \
                `tidb.pingcap.com/tikv-check-all-stores-up-before-upgrade` with the value `\"true\"`, and \
                tidb-operator holds the edit until the member is back. PD's check never lets fewer than three members \
                restart.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for (_, new) in edit.kept().filter(|(_, new)| new.component.row().is_vital && !edit.is_managed()) {
        match edit.restart(new.component) {
            Some(restart) if edit.has_served(new.component) => judge(edit, new, &restart, report),
            None if edit.resumes() && rolls_by_itself(new) => judge_hidden(edit, new, report),
            _ => {}
        }
    }
}

fn judge(edit: &Edit<'_>, new: Resolved<'_>, restart: &Restarts, report: &mut Report) {
    let component = new.component;
    let (field, change) = (restart.causes.first().cloned().unwrap_or_default(), format!("restarts {component}"));
    let listed = members_at_restart(edit, new);
    // There is no quorum left to lose, and the edit may be what brings it back.
    if component == Component::Pd && edit.facts.pd_is_down(edit.old.unwrap_or(edit.new)).is_some() {
        return;
    }
    let down = Down::of(edit, new, &listed);
    if let Some(victim) = first_refused(&down.members, &restart.ordinals) {
        let (sick, check_key) = (down.names(), component.row().check_key.unwrap_or_default());
        let change = format!("{change} while {sick} is down");
        if operator_checks(new) {
            let harm = format!("The restart waits until {sick} is back, because of {check_key}");
            report.add(field, change, harm, format!("heal {sick}")).according_to(down.members.source).only_warn();
            return;
        }
        let has_spare_replicas = component == Component::Tikv && survives(edit, down.count() + 1);
        let loss = match component == Component::Pd {
            true => "PD would have no majority",
            false if has_spare_replicas => "regions on those stores would have no replica to spare",
            false => "regions on those stores would have no majority",
        };
        let doubt = if restart.direction == Direction::PerhapsBack { "Unless this is a revert, " } else { "" };
        let harm = format!("{doubt}tidb-operator would take {victim} down too, and {loss}");
        let fix = format!(
            "heal {sick}, then apply again\nor, if this edit is the repair, {}\nor add the annotation {check_key}: \
             \"true\", and tidb-operator holds the edit until then",
            by_hand(new, &sick),
        );
        report.add(&field, change, harm, fix).according_to(down.members.source).is_only_warning =
            has_spare_replicas || restart.direction == Direction::PerhapsBack;
    } else if is_in_doubt(&listed, restart) && !operator_checks(new) {
        let harm = "The members' health is unknown, and this is safe only while the others serve";
        let fix =
            format!("check with `{} {}`", edit.pd_ctl(), if component == Component::Pd { "health" } else { "store" });
        report.add(&field, change, harm, fix).according_to(listed.source).only_warn();
    }
    warn_of_a_stall(edit, new, restart, &down, report);
}

/// tidb-operator waits for a store's pod to say that its leaders have left. Under `OrderedReady`, Kubernetes waits too.
/// And the check of PD asks for more than a majority, whichever member is next.
fn warn_of_a_stall(edit: &Edit<'_>, new: Resolved<'_>, restart: &Restarts, down: &Down, report: &mut Report) {
    let size = down.members.members.len() as u64;
    let fails_the_check = operator_checks(new) && size - down.count() <= size / 2 + 1;
    let stalls = new.component == Component::Tikv || new.pod_management_policy() == "OrderedReady" || fails_the_check;
    let first = down
        .members
        .members
        .iter()
        .find(|member| member.ordinal.is_some() && member.ordinal == restart.ordinals.highest());
    let Some(Member { name, .. }) = first.filter(|first| stalls && first.health == Health::Down) else { return };
    let fix = match restart.direction {
        Direction::Forward => format!("if this edit is the repair, {}", by_hand(new, name)),
        Direction::Back | Direction::PerhapsBack => format!(
            "once the StatefulSet has the new template, run `kubectl delete pod -n {} {}`",
            shell_word(edit.new.namespace()),
            operands([name.as_str()]),
        ),
    };
    let harm = "The rollout would wait for that pod instead of replacing it";
    let field = restart.causes.first().cloned().unwrap_or_default();
    report
        .add(field, format!("must restart {name}, which is down"), harm, fix)
        .according_to(down.members.source)
        .only_warn();
}

/// A pause may have held a change that no pod shows, such as one to a config.
fn judge_hidden(edit: &Edit<'_>, new: Resolved<'_>, report: &mut Report) {
    let down = Down::of(edit, new, &members_at_restart(edit, new));
    if first_refused(&down.members, &edit.desired(edit.new, new.component)).is_some() && !operator_checks(new) {
        let (sick, check_key) = (down.names(), new.component.row().check_key.unwrap_or_default());
        let harm =
            format!("If the pause has held a change to {}'s config or pods, a second member goes down", new.component);
        let fix = format!("heal {sick} first, or add the annotation {check_key}: \"true\"");
        report
            .add("spec.paused", format!("resumes while {sick} is down"), harm, fix)
            .according_to(down.members.source)
            .only_warn();
    }
}

/// Under `OnDelete` a rollout never counts as over, and tidb-operator does not take that strategy off until it is.
fn by_hand(new: Resolved<'_>, sick: &str) -> String {
    let (namespace, set) = (shell_word(new.cluster.namespace()), new.component.set_name(new.cluster.name()));
    format!(
        "add {}: OnDelete, and delete the pod {sick} and then the others, one at a time; then take it out again, and \
         run `kubectl patch -n {namespace} {} -p '{{\"spec\":{{\"updateStrategy\":{{\"type\":\"RollingUpdate\"}}}}}}'`",
        new.field("statefulSetUpdateStrategy"),
        shell_word(&format!("sts/{set}")),
    )
}

/// Scaling goes first, so those that are leaving have left by then.
fn members_at_restart(edit: &Edit<'_>, new: Resolved<'_>) -> Membership {
    let staying = edit.desired(edit.new, new.component);
    let mut listed = edit.members(new.component).unwrap_or_else(|| {
        // Enough of them to stand for any number.
        let ordinals = staying.iter().take(1000);
        let assumed =
            ordinals.map(|n| Member::new(&new.component.pod_name(edit.new.name(), n), Some(n), Health::Serving));
        Membership { knows_health: false, ..Membership::new(new.component.role(), assumed.collect(), Source::OldSpec) }
    });
    listed.members.retain(|member| member.ordinal.is_none_or(|ordinal| staying.contains(ordinal)));
    let with_pods: Ordinals = edit.facts.pods_of(new.component).iter().map(|pod| pod.ordinal).collect();
    let lacks_a_pod = |ordinal| !with_pods.is_empty() && !with_pods.contains(ordinal);
    for member in
        listed.members.iter_mut().filter(|member| member.is_serving() && member.ordinal.is_some_and(lacks_a_pod))
    {
        member.health = Health::Unknown;
    }
    listed
}

/// The members, with all but those that are known to be down taken to serve.
struct Down {
    members: Membership,
}

impl Down {
    fn of(edit: &Edit<'_>, new: Resolved<'_>, listed: &Membership) -> Self {
        let pods = edit.facts.pods_of(new.component);
        let stopped: Ordinals = pods.iter().filter(|pod| !pod.is_running).map(|pod| pod.ordinal).collect();
        let mut members = listed.clone();
        for member in &mut members.members {
            let is_stopped = member.ordinal.is_some_and(|ordinal| stopped.contains(ordinal));
            let is_down = is_stopped || (listed.knows_health && member.health == Health::Down);
            member.health = if is_down { Health::Down } else { Health::Serving };
        }
        Self { members }
    }

    fn sick(&self) -> impl Iterator<Item = &Member> {
        self.members.members.iter().filter(|member| member.health == Health::Down && !member.is_emptied)
    }

    fn names(&self) -> String {
        list(self.sick().map(|member| &member.name))
    }

    fn count(&self) -> u64 {
        self.sick().count() as u64
    }
}

fn is_in_doubt(listed: &Membership, restart: &Restarts) -> bool {
    let has_others = listed.members.len() > 1;
    has_others && (!listed.knows_health || first_refused(listed, &restart.ordinals).is_some())
}

/// Whether a region keeps its majority with so many of its stores down.
fn survives(edit: &Edit<'_>, stores_down: u64) -> bool {
    let replicas = edit.facts.pd.config.get().ok().and_then(|config| config.max_replicas());
    replicas.is_some_and(|replicas| 2 * stores_down < replicas)
}
