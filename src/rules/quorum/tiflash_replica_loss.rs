use crate::cluster::Component;
use crate::cluster::guard_policy::Level;
use crate::facts::{Member, Source};
use crate::rules::movement::Movement;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::safety::stores_staying;
use crate::values::Ordinals;
use crate::values::text::{count, list};

pub static RULE: Rule = Rule {
    id: "tiflash-replica-loss",
    level: Level::Deny,
    page: Page {
        summary: "Fewer TiFlash stores would stay than a table has TiFlash replicas.",
        harm: "The leaving store would stay Offline for good, since its replicas have nowhere to go.",
        fires: "A store leaves, and fewer stay than one of PD's placement rules needs. When PD cannot be read, it \
                warns and gives the SQL to check with. If PD only timed out, the edit is refused, to be tried again.",
        passes: "Any scale-in, to 0 too, once no table needs the stores; undoing a scale-out that made no store.",
        route: "Run `ALTER TABLE ... SET TIFLASH REPLICA n` on each such table, then apply again.",
    },
    check: Some(check),
    audit: Audit::With(audit),
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let Some(movement) = edit.shrinkage(Component::Tiflash) else { return };
    judge(edit, &movement, report);
    edit.insist_on_pd(&movement, report);
}

fn judge(edit: &Edit<'_>, movement: &Movement<'_>, report: &mut Report) {
    let placement = edit.facts.pd.placement.get();
    let staying = match edit.members(Component::Tiflash) {
        Some(listed) if listed.all_stay_in(&movement.after) => return,
        Some(listed) => stores_staying(&listed.members, &movement.after, &movement.added),
        None => movement.after.len(),
    };
    let (field, change) = (movement.field(), movement.change());
    match placement {
        Ok(Some(needed)) if staying < needed.tiflash => {
            report.add(field, change, harm(needed.tiflash, staying), fix(staying)).according_to(Source::Pd);
        }
        Ok(_) => {}
        Err(why) => {
            let harm = format!(
                "If a table has more than {}, this never finishes; PD could not tell: {why}",
                count(staying, "TiFlash replica")
            );
            report.add(field, change, harm, fix(staying)).only_warn();
        }
    }
}

fn audit(edit: &Edit<'_>, report: &mut Report) {
    let Some(tiflash) = edit.new.component(Component::Tiflash) else { return };
    let (placement, desired) = (edit.facts.pd.placement.get(), edit.desired(edit.new, Component::Tiflash));
    let stores = edit.members(Component::Tiflash).map(|listed| listed.members).unwrap_or_default();
    let is_leaving = |store: &&Member| store.ordinal.is_some_and(|n| !desired.contains(n) || store.is_draining());
    let leavers = list(stores.iter().filter(is_leaving).map(|store| &store.name));
    let staying = stores_staying(&stores, &desired, &Ordinals::default());
    match placement {
        _ if leavers.is_empty() => {}
        Ok(Some(needed)) if staying < needed.tiflash => {
            let change = format!("{leavers} can never finish leaving");
            report
                .add(tiflash.field("replicas"), change, harm(needed.tiflash, staying), fix(staying))
                .according_to(Source::Pd);
        }
        Ok(_) => {}
        Err(why) => report.lacks("PD's placement rules", why),
    }
}

fn harm(needed: u64, staying: u64) -> String {
    format!(
        "A table has {}, but {} would stay, so the scale-in would never finish",
        count(needed, "TiFlash replica"),
        count(staying, "store")
    )
}

fn fix(staying: u64) -> String {
    format!(
        "run `SELECT table_schema, table_name FROM information_schema.tiflash_replica WHERE replica_count > \
         {staying}`, and `ALTER TABLE ... SET TIFLASH REPLICA {staying}` on each"
    )
}
