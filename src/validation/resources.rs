//! A container's requests and limits.

use super::shape::{Located, Violation, amount};
use super::syntax::KEY;
use crate::values::Quantity;

/// For a request above its limit.
pub const LOWER_THE_REQUEST: &str = "lower the request or raise the limit";

pub fn violations(resources: &Located<'_>) -> Vec<Violation> {
    let (requests, limits) = (resources.field("requests"), resources.field("limits"));
    let all = || requests.entries().chain(limits.entries());
    let has_compute = all().any(|(name, _)| name == "cpu" || name == "memory");
    let mut found: Vec<_> = all().filter_map(|(name, entry)| of_amount(name, &entry, has_compute)).collect();
    for (name, entry) in requests.entries() {
        let Some(request) = amount(entry.value) else { continue };
        let can_be_overcommitted = !is_extended(name) && !name.starts_with("hugepages-");
        match amount(&limits.value[name]) {
            Some(limit) if request > limit => {
                found.push(entry.violation(format!("{request} is above its limit of {limit}"), LOWER_THE_REQUEST));
            }
            limit if !can_be_overcommitted && limit.as_ref() != Some(&request) => {
                found.push(
                    entry.violation("has no limit that equals it", "give this resource the same request and limit"),
                );
            }
            _ => {}
        }
    }
    found
}

fn of_amount(name: &str, entry: &Located<'_>, has_compute: bool) -> Option<Violation> {
    // One that is no quantity is a fault already.
    let amount = amount(entry.value)?;
    let page = name.strip_prefix("hugepages-").map(|size| size.parse::<Quantity>().map_or(0, |size| size.units()));
    let is_standard = ["cpu", "memory", "ephemeral-storage"].contains(&name) || page.is_some();
    let is_qualified = name.contains('/') && !(is_extended(name) && name.starts_with("requests."));
    let faults = [
        (
            !(KEY.holds)(name) || !(is_standard || is_qualified),
            "is no resource of a container",
            "use cpu, memory, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME",
        ),
        (amount.is_negative(), "is negative", "use 0 or more"),
        (is_extended(name) && !amount.is_whole(), "is not a whole number", "ask for whole devices"),
        (
            page.is_some_and(|page| page <= 0 || amount.units() % page != 0),
            "is no multiple of its page size",
            "ask for whole pages",
        ),
        (page.is_some() && !has_compute, "comes with neither cpu nor memory", "ask for one of them too"),
    ];
    faults.into_iter().find(|(is_at_fault, ..)| *is_at_fault).map(|(_, wrong, fix)| entry.violation(wrong, fix))
}

fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}
