//! The part of `config-invalid` that spans two files: under `strictly-match-label`, PD takes only stores whose label
//! keys are its `location-labels`. A reconciler labels only the stores that PD has, so the first ones must bring theirs.

use std::collections::BTreeSet;

use toml::Value;

use crate::cluster::{Component, Resolved, TidbCluster, config};
use crate::rules::{Edit, Report};
use crate::values::text::{echo_name, list};

const STRICT: &str = "replication.strictly-match-label";

pub fn check(edit: &Edit<'_>, report: &mut Report) {
    let keys = edit.brings(|cluster| mismatched_keys(edit, cluster).unwrap_or_default(), String::clone);
    // PD reads this setting from its file only once, and remembers the labels of the stores that it has had.
    let has_stores = || match edit.old {
        Some(_) => edit.has_served(Component::Pd),
        None => edit.facts.ordinals_with_data(edit.new, Component::Tikv).is_ok_and(|retained| !retained.is_empty()),
    };
    if let Some(pd) = edit.new.component(Component::Pd).filter(|_| !keys.is_empty() && !has_stores()) {
        let keys = list(keys.iter().map(|key| echo_name(key)));
        let harm = format!("PD would turn every TiKV away, since their labels and location-labels differ in {keys}");
        let fix = "leave it out, and set it with pd-ctl once the stores have their labels; or give TiKV server.labels";
        report.add(pd.config().field(), STRICT, harm, fix).at_key(&pd.config(), STRICT);
    }
}

fn mismatched_keys(edit: &Edit<'_>, cluster: &TidbCluster) -> Option<Vec<String>> {
    let settings = edit.settings(cluster.component(Component::Pd).filter(|_| !cluster.has_peers())?.config())?;
    config::get_any_case(&settings, STRICT).filter(|strict| strict.as_bool() == Some(true))?;
    let wanted = config::get_any_case(&settings, "replication.location-labels").and_then(Value::as_array);
    let wanted: BTreeSet<_> = wanted.into_iter().flatten().filter_map(Value::as_str).map(str::to_lowercase).collect();
    let own = label_keys(edit, cluster.component(Component::Tikv)?)?;
    Some(wanted.symmetric_difference(&own).filter(|key| *key != "engine").cloned().collect())
}

/// `None` if they may come from somewhere that the spec does not show.
fn label_keys(edit: &Edit<'_>, tikv: Resolved<'_>) -> Option<BTreeSet<String>> {
    if !tikv.own.env_from.is_empty() || tikv.own.additional_containers.iter().any(|one| one.name == "tikv") {
        return None;
    }
    if let Some(variable) = tikv.own.env.iter().rfind(|variable| variable.name == "STORE_LABELS") {
        let pairs = variable.value.as_deref()?.split(',').map(|pair| pair.split_once('='));
        return pairs.map(|pair| Some(pair?.0.to_lowercase())).collect();
    }
    let settings = edit.settings(tikv.config())?;
    let labels = config::get(&settings, "server.labels").and_then(Value::as_table);
    Some(labels.into_iter().flatten().map(|(key, _)| key.to_lowercase()).collect())
}
