use crate::api::guard_policy::Level;
use crate::api::pd::{StoreState, settings};
use crate::api::text::{count, list};
use crate::api::{Component, Ordinals, TidbCluster};
use crate::facts::{Seat, Source};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::safety::up_stores_staying;

pub static RULE: Rule = Rule {
    id: "tikv-quorum-loss",
    level: Level::Deny,
    page: Page {
        summary: "Fewer TiKV stores would stay than each region has replicas.",
        harm: "A store leaves only after its regions have moved, and a store holds one replica of a region at most. \
               With too few stores the scale-in never ends, and tidb-operator holds back every later TiKV and TiDB \
               change.",
        fires: "The edit makes a store leave, and the Up stores that stay are fewer than the replica count. That count \
                comes from PD's placement rules, else PD's `max-replicas`, else the old spec's, else it is 3. Stores \
                that an earlier edit is still removing count as leaving; added ordinals and a joined cluster's peers \
                count as staying. Label constraints and `isolation-level` are not weighed. For a joined cluster of \
                which nothing is known but its manifest, it only warns.",
        passes: "A healthy 4 to 3; 4 to 3 where the leaver is the Down one; replacing a store by a slot; undoing a \
                 scale-out that made no store; 5 to 3 after pd-ctl has lowered the count.",
        route: "Bring the Down stores back, keep more replicas, or first lower the replica count in PD.",
    },
    check: Some(check),
    audit: Audit::With(audit),
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let Some(movement) = edit.shrinkage(Component::Tikv) else { return };
    let running = movement.old.cluster;
    let (roster, (needed, needed_source)) = (edit.facts.seats(running, Component::Tikv), replica_count(edit, running));
    let (staying, source) = match &roster {
        Some(roster) if !roster.members.iter().any(|seat| movement.takes(seat.ordinal)) => return,
        Some(roster) => (up_stores_staying(&roster.members, &movement.after, &movement.added), roster.source),
        None => (movement.after.len(), Source::OldSpec),
    };
    if staying < needed {
        let seats = roster.as_ref().map_or(&[][..], |roster| &roster.members);
        let harm = format!(
            "Each region has {}, but {} would stay Up, so the scale-in would never finish",
            replicas(needed, needed_source, source),
            count(staying, "store"),
        );
        let fix = fix(edit, seats, &movement.after, needed - staying);
        // A joined cluster's peers are listed nowhere in its manifest.
        let has_unseen_peers = roster.is_none() && (running.joins().is_some() || !running.spec.pd_addresses.is_empty());
        report.add(movement.field(), movement.change(), harm, fix).according_to(source).is_only_warning =
            has_unseen_peers;
    }
}

fn audit(edit: &Edit<'_>, report: &mut Report) {
    let Some(tikv) = edit.new.component(Component::Tikv) else { return };
    let (roster, (needed, needed_source)) =
        (edit.facts.seats(edit.new, Component::Tikv), replica_count(edit, edit.new));
    let Some(roster) = roster else { return };
    let desired = edit.desired(edit.new, Component::Tikv);
    let is_leaving =
        |seat: &&Seat| seat.ordinal.is_some_and(|n| !desired.contains(n) || seat.state == StoreState::Offline);
    let leavers = list(roster.members.iter().filter(is_leaving).map(|seat| &seat.name));
    let staying = up_stores_staying(&roster.members, &desired, &Ordinals::default());
    if !leavers.is_empty() && staying < needed {
        let harm = format!(
            "Each region has {}, but only {staying} of the other stores are Up",
            replicas(needed, needed_source, roster.source)
        );
        let fix = fix(edit, &roster.members, &desired, needed - staying);
        report
            .add(tikv.field("replicas"), format!("{leavers} can never finish leaving"), harm, fix)
            .according_to(roster.source);
    }
}

fn replica_count(edit: &Edit<'_>, running: &TidbCluster) -> (u64, Source) {
    let by_rules = edit.facts.pd.placement.get().ok().copied().flatten().map(|needed| needed.tikv).filter(|n| *n > 0);
    let by_config = edit.facts.pd.config.get().ok().and_then(|config| config.max_replicas());
    let by_spec = || settings::max_replicas(&running.component(Component::Pd)?.config().table().ok()?);
    match by_rules.or(by_config) {
        Some(live) => (live, Source::Pd),
        None => by_spec().map_or((settings::DEFAULT_MAX_REPLICAS, Source::Default), |count| (count, Source::OldSpec)),
    }
}

/// The count names its own source only where that is not the finding's.
fn replicas(needed: u64, source: Source, of_finding: Source) -> String {
    let replicas = count(needed, "replica");
    if source == of_finding { replicas } else { format!("{replicas} ({source})") }
}

fn fix(edit: &Edit<'_>, seats: &[Seat], staying: &Ordinals, short_by: u64) -> String {
    let ailing =
        seats.iter().filter(|seat| seat.state != StoreState::Up && seat.ordinal.is_none_or(|n| staying.contains(n)));
    let ailing: Vec<_> = ailing.map(|seat| format!("{} ({})", seat.name, seat.state.name())).collect();
    let enough = u64::from(edit.new.replicas(Component::Tikv)) + short_by;
    if (ailing.len() as u64) < short_by {
        let pd_ctl = edit.pd_ctl();
        format!(
            "keep spec.tikv.replicas at {enough} or more, or first lower the count with `{pd_ctl} config set \
             max-replicas N`"
        )
    } else {
        format!("bring {} back Up first, or keep spec.tikv.replicas at {enough} or more", list(ailing))
    }
}
