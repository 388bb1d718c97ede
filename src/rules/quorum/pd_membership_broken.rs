use crate::cluster::Component;
use crate::cluster::guard_policy::Level;
use crate::facts::{Health, PdMembers, Source};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::list;

pub static RULE: Rule = Rule {
    id: "pd-membership-broken",
    level: Level::Warn,
    page: Page {
        summary: "PD has no leader, a dead member or a half-finished join.",
        harm: "etcd adds no member while one is dead or has been added and never started, so PD can neither grow nor \
               be healed by adding members, and one more failure may cost the quorum.",
        fires: "Only in `audit`: PD has no leader, a member does not answer, or a member has no name.",
        passes: "A PD that is suspended or at 0 replicas. No edit is ever refused by this rule.",
        route: "Delete the member from PD first, then its pod and volume, so that it joins as a new one.",
    },
    check: None,
    audit: Audit::With(audit),
    easing: Easing::Usual,
};

fn audit(edit: &Edit<'_>, report: &mut Report) {
    let Some(pd) = edit.new.component(Component::Pd).filter(|pd| pd.replicas() > 0 && !pd.is_suspended()) else {
        return;
    };
    let (field, pd_ctl) = (pd.block(), edit.pd_ctl());
    if let Some(source) = edit.facts.pd_is_down(edit.new) {
        let fix = "bring a majority of the PD pods back; if their volumes are lost, use pd-recover";
        report.add(field, "PD has no leader", "No transaction can start", fix).according_to(source);
        return;
    }
    let mut unstarted = Vec::new();
    match edit.facts.pd.members.get() {
        Ok(PdMembers::Led(live)) => unstarted.extend(live.members.iter().filter(|member| member.name.is_empty())),
        Ok(PdMembers::NoLeader) => {}
        Err(why) => report.lacks("PD's members", why),
    }
    for member in &unstarted {
        let id = member.member_id;
        let change = format!("member {id} was added and never started");
        let fix = format!("run `{pd_ctl} member delete id {id}`, then delete its pod");
        report.add(&field, change, "It blocks every later join, its own too", fix).according_to(Source::Pd);
    }
    let Some(listed) = edit.members(Component::Pd) else { return };
    let is_unstarted = |name: &str| unstarted.iter().any(|member| member.host().is_some_and(|host| host.pod == name));
    let dead = listed
        .members
        .iter()
        .filter(|voter| voter.ordinal.is_some() && voter.health == Health::Down && !is_unstarted(&voter.name));
    let dead = list(dead.map(|voter| &voter.name));
    if !dead.is_empty() {
        let fix = format!("revive it, or run `{pd_ctl} member delete name NAME` and then delete its pod and PVC");
        let harm = "No member can join meanwhile, and PD survives one failure fewer";
        report.add(field, format!("{dead} does not answer"), harm, fix).according_to(listed.source);
    }
}
