use crate::cluster::Component;
use crate::cluster::guard_policy::Level;
use crate::facts::Source;
use crate::pd_model::{Store, StoreState, bytes};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "tikv-capacity",
    level: Level::Deny,
    page: Page {
        summary: "The TiKV stores that stay would run short of disk.",
        harm: "PD moves no region onto a store that is fuller than `low-space-ratio`, so the scale-in would stall.",
        fires: "PD's figures show that the data of the leaving stores would take those that stay past \
                `low-space-ratio`, on average. An added store counts as empty and of average size.",
        passes: "A scale-in with room to spare. Without live figures the rule is reported as unjudged.",
        route: "Grow the volumes first, or keep more stores.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

const DEFAULT_LOW_SPACE_RATIO: f64 = 0.8;

fn check(edit: &Edit<'_>, report: &mut Report) {
    let Some(movement) = edit.shrinkage(Component::Tikv) else { return };
    let live_ratio =
        edit.facts.pd.config.get().ok().and_then(|config| config.get("schedule.low-space-ratio")?.as_f64());
    let stores = match edit.facts.pd.stores.get() {
        Ok(stores) => stores.iter().filter(|store| store.is_live(Component::Tikv)),
        Err(why) => return report.lacks("the stores' disk usage", why),
    };
    let ordinal = |store: &Store| movement.old.cluster.ordinal_at(Component::Tikv, &store.meta.address);
    let (staying, leaving): (Vec<_>, Vec<_>) =
        stores.partition(|store| movement.keeps(ordinal(store)) && store.meta.state == StoreState::Up);
    if staying.is_empty() || !leaving.iter().any(|store| movement.takes(ordinal(store))) {
        return;
    }
    let size = |text: &str| bytes(text).unwrap_or(0.0);
    if staying.iter().any(|store| size(&store.usage.capacity) == 0.0) {
        return report.lacks("the stores' disk usage", "PD has not heard from every store since its leader changed");
    }
    let capacity: f64 = staying.iter().map(|store| size(&store.usage.capacity)).sum();
    let free: f64 = staying.iter().map(|store| size(&store.usage.available)).sum();
    let moving: f64 = leaving.iter().map(|store| size(&store.usage.used_size)).sum();
    let grown = capacity * (1.0 + movement.added.len() as f64 / staying.len() as f64);
    let (fullness, limit) = ((capacity - free + moving) / grown, live_ratio.unwrap_or(DEFAULT_LOW_SPACE_RATIO));
    if fullness > limit {
        let harm = format!(
            "The stores that stay would be {:.0}% full, and PD stops moving regions to a store at {:.0}%",
            fullness * 100.0,
            limit * 100.0,
        );
        let fix = "grow spec.tikv.requests.storage first, or keep more stores";
        report.add(movement.field(), movement.change(), harm, fix).according_to(Source::Pd);
    }
}
