use serde_json::Value;
use toml::Table;

use crate::cluster::config::{Config, ConfigError};
use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, config};
use crate::rules::finding::beyond;
use crate::rules::{Audit, Easing, Edit, MAX_FINDINGS_PER_RULE, Page, Place, Report, Rule};
use crate::server_config::{FatalValue, fatal_values};

pub static RULE: Rule = Rule {
    id: "config-invalid",
    level: Level::Deny,
    page: Page {
        summary: "A `config` cannot be read, or would stop a server from starting.",
        harm: "One TidbCluster that tidb-operator cannot decode makes its whole list fail, so it stops reconciling \
               every tenant. Its parser, like PD's, knows only TOML 0.4. A server validates its whole file at each \
               start, so a rollout takes the first member down and stops there.",
        fires: "A new or changed `config` is neither a map nor TOML 0.4 text, or is a map with the wrong type for a \
                key that tidb-operator knows. Dotted keys, mixed arrays and hexadecimal numbers came after 0.4. It \
                fires on a config past the limits on its size, and on a plain value in place of a section that \
                tidb-operator writes into, such as `security`. No override or policy level eases these. It also fires \
                on a value on which this version of PD, TiKV, TiDB or TiFlash exits: a wrong type or unit, such as \
                `6Gi` in TiKV; a value out of range; keys that exclude each other; or more memory or threads than \
                the pod's limits allow, so an edit to `limits` or `version` alone can set it off. It fires on PD's \
                `join` and `initial-cluster`, which can split it, and on `strictly-match-label` in a new cluster \
                whose stores have other labels.",
        passes: "`[a.b]` headers; quoted keys with dots; keys that no table knows; `{}` and `\"\"`; mending one of two \
                 broken configs.",
        route: "Correct the line or key that the refusal names.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::UnlessFirm,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    if edit.only_scales {
        return;
    }
    super::strict_labels::check(edit, report);
    for new in edit.new.components() {
        let old = edit.old_component(new.component);
        let is_changed = old.is_none_or(|old| old.own.config != new.own.config);
        if let Some(both) = new
            .own
            .config
            .as_ref()
            .filter(|both| new.component == Component::Tiflash && is_changed && !both.is_object())
        {
            let change = format!("is {}, not a map", config::shape_of(both));
            report
                .add(
                    new.field("config"),
                    change,
                    undecodable(edit),
                    "put the settings under config.config and config.proxy",
                )
                .firm();
        }
        for file in new.configs() {
            judge(edit, report, old.and_then(|old| old.configs().find(|other| other.key == file.key)), file);
        }
    }
}

fn judge(edit: &Edit<'_>, report: &mut Report, old: Option<Config<'_>>, new: Config<'_>) {
    let table = match new.effective(edit.install.reconciler) {
        Ok(table) => table,
        Err(_) if old.is_some_and(|old| old.value == new.value) => return,
        Err(error @ ConfigError::TooCostly { position, .. }) => {
            let harm = "tidb-guard cannot tell whether the reconciler could decode so large a config";
            report.add(new.field(), error.to_string(), harm, "shorten the config").firm().at_position(position);
            return;
        }
        Err(error) => {
            let fix = "write the config as TOML 0.4 text, with `key = value` lines under [section] headers";
            let finding = report.add(new.field(), error.to_string(), undecodable(edit), fix).firm();
            if let ConfigError::Syntax { position, .. } = error {
                finding.at_position(position);
            }
            return;
        }
    };
    let mistyped = wrong_types(&new);
    for (key, expected) in beyond(old.iter().flat_map(wrong_types), mistyped.clone(), |(key, _)| key.clone()) {
        let fix = format!("give {key} {expected}, or write the config as TOML text");
        report.add(new.field(), format!("{key} is not {expected}"), undecodable(edit), fix).firm().at_key(&new, &key);
    }
    let stored = old.and_then(|old| Some((old, edit.settings(old)?)));
    let known = stored.iter().flat_map(|(old, table)| flattened_sections(*old, table));
    let flattened = flattened_sections(new, &table);
    for key in beyond(known, flattened.clone(), |key| *key) {
        if mistyped.iter().all(|(other, _)| other != key) {
            let harm = match edit.is_managed() {
                true => "The controller writes into this section, and could not act on this cluster",
                false => "tidb-operator writes into this section, and would crash for every tenant",
            };
            let finding =
                report.add(new.field(), format!("{key} is not a [section]"), harm, format!("correct or remove {key}"));
            finding.at_key(&new, key).is_firm = !edit.is_managed();
        }
    }
    // One bad value in place of another is new harm.
    let fatal = |file, table: &Table| -> Vec<_> {
        let with_value = |one: FatalValue| (config::get_any_case(table, &one.key).map(ToString::to_string), one);
        fatal_values(file, table, edit.install.reconciler).into_iter().map(with_value).collect()
    };
    let known = stored.iter().flat_map(|(old, table)| fatal(*old, table));
    let brought = beyond(known, fatal(new, &table), |(value, one)| (one.key.clone(), value.clone()));
    let is_told = |key: &str| mistyped.iter().any(|(other, _)| other == key) || flattened.contains(&key);
    // Finding a key's line reads the whole file again.
    for (_, FatalValue { key, why, fix }) in
        brought.into_iter().filter(|(_, one)| !is_told(&one.key)).take(MAX_FINDINGS_PER_RULE)
    {
        let finding = report.add(new.field(), &key, format!("This {why}"), fix).at_key(&new, &key);
        if let Some(Place::Text(position)) = finding.place {
            finding.change = format!("{key} at {position}");
        }
    }
}

fn wrong_types(file: &Config<'_>) -> Vec<(String, config::map_keys::KeyType)> {
    match (file.value, file.map_keys()) {
        (Some(Value::Object(map)), Some(keys)) => keys.read(map).wrong_types,
        _ => Vec::new(),
    }
}

/// The sections that the reconciler writes into, where the file has a plain value instead.
fn flattened_sections(file: Config<'_>, table: &Table) -> Vec<&'static str> {
    let written_into = match (file.owner.component, file.key) {
        (Component::Pd, _) => "dashboard security",
        (Component::Tidb, _) => "log log.file security status",
        (Component::Tiflash, "config.proxy") => "security server",
        (Component::Tiflash, _) => {
            "application flash flash.flash_cluster flash.proxy logger profiles profiles.default profiles.readonly quotas \
             quotas.default quotas.default.interval raft security status storage storage.main storage.raft users \
             users.default users.default.networks users.readonly users.readonly.networks"
        }
        (Component::Tiproxy, _) => {
            "proxy security security.cluster-tls security.server-http-tls security.server-tls security.sql-tls"
        }
        (Component::Tikv | Component::Pump | Component::Tso | Component::Scheduling, _) => "security",
        (Component::Ticdc | Component::Discovery, _) => "",
    };
    written_into
        .split_whitespace()
        .filter(|key| config::get(table, key).is_some_and(|value| !value.is_table()))
        .collect()
}

fn undecodable(edit: &Edit<'_>) -> &'static str {
    match edit.is_managed() {
        true => "The controller could not act on this cluster",
        false => "tidb-operator could not decode this cluster, and would stop reconciling all the others too",
    }
}
