use std::collections::BTreeMap;

use crate::api::config::{self, Config};
use crate::api::guard_policy::Level;
use crate::api::pd::setting_value::SettingValue;
use crate::api::pd::settings::{self, Setting, Wanted};
use crate::api::pd::startup;
use crate::api::text::shell_word;
use crate::api::{Component, Resolved, keys};
use crate::facts::Source;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "pd-config-persisted",
    level: Level::Deny,
    page: Page {
        summary: "A PD setting would change in the file while PD goes on using the value in etcd.",
        harm: "From its first leader on, PD keeps `schedule`, `replication`, `pd-server`, `replication-mode`, \
               `label-property` and, in later versions, `keyspace`, `micro-service` and `controller` in etcd, and ignores \
               them in its file. The edit would restart PD and change nothing.",
        fires: "A key that this PD version persists gets a value that PD does not hold. When PD cannot be read, the value \
                is compared with the old spec's, else the default; the annotation \
                `tidb-guard.dev/pd-applied: \"replication.max-replicas=5\"` (pairs separated by `;`) then vouches that PD \
                holds it, and makes this a warning. Removing such a key warns, since PD keeps the value.",
        passes: "The value that PD already holds; the same value spelled otherwise; a map rewritten as TOML; `log`, \
                 `labels` and `dashboard`; replacing a value that stops PD from starting; a new cluster; a managed cluster \
                 with `tidb-guard.dev/pd-config: sync`, for every key but `schedule.schedulers`.",
        route: "Run the pd-ctl command that the refusal gives, then apply again. pd-ctl exits with 0 even when PD refuses, \
                so read what it prints. PD refuses `max-replicas` and `location-labels` while the placement rule \
                `pd/default` differs from them; change that rule instead.",
    },
    check: Some(check),
    audit: Audit::With(audit),
    easing: Easing::Usual,
};

type Settings = BTreeMap<&'static str, Wanted>;

fn check(edit: &Edit<'_>, report: &mut Report) {
    let Some((old, new)) = edit.both(Component::Pd).filter(|(old, new)| old.own.config != new.own.config) else {
        return;
    };
    let (file, version) = (new.config(), new.version());
    let Ok(new_table) = file.table() else { return };
    // PD never ran on a value that it cannot start with, so replacing one is a repair.
    let Ok(old_table) = old.config().table() else { return };
    let broken: Vec<_> = startup::problems(&old_table, old.version().as_ref()).into_iter().map(|one| one.key).collect();
    let is_repair = |key: &str| broken.iter().any(|at| key == at || key.starts_with(&format!("{at}.")));

    let (before, after) =
        (settings::in_file(&old_table, version.as_ref()), settings::in_file(&new_table, version.as_ref()));
    let is_changed = |key: &str, wanted: &Wanted| before.get(key).is_none_or(|old| old.value != wanted.value);
    let syncs = edit.new.syncs_pd_config(edit.install.reconciler);
    let changed = after.iter().filter(|(key, wanted)| is_changed(key, wanted) && !is_repair(key));
    for (_, wanted) in changed.filter(|(_, wanted)| !(syncs && wanted.setting.can_sync())) {
        if edit.has_started(Component::Pd) {
            judge(edit, report, (old, &before), (&file, &after), wanted);
        }
    }
    for (key, was) in before.iter().filter(|(key, _)| config::get_any_case(&new_table, key).is_none()) {
        if !after.contains_key(key) && !is_repair(key) && edit.has_started(Component::Pd) {
            let default = was.setting.default(version.as_ref());
            let reset = default.map(|value| commands(edit, was.setting, &value, Some(&was.value)));
            let fix = reset
                .filter(|text| !text.is_empty())
                .map_or("keep the key".into(), |run| format!("to go back to the default, run {run}"));
            let harm = "PD keeps this setting in etcd, so removing it does not reset it";
            report.add(file.field(), format!("{key} is removed"), harm, fix).only_warn();
        }
    }
}

fn judge(
    edit: &Edit<'_>,
    report: &mut Report,
    (old, before): (Resolved<'_>, &Settings),
    (file, after): (&Config<'_>, &Settings),
    Wanted { setting, value }: &Wanted,
) {
    let (key, live) = (setting.key.as_str(), edit.facts.pd.config.get().ok());
    let (held, source) = match (live.and_then(|config| setting.live(config)), before.get(key)) {
        (Some(held), _) => (Some(held), Source::Pd),
        (None, Some(old)) => (Some(old.value.clone()), Source::OldSpec),
        (None, None) => (setting.default(old.version().as_ref()), Source::Default),
    };
    if held.as_ref().is_some_and(|held| setting.is_met(value, held, live)) {
        return;
    }
    let held_text = held.as_ref().map_or("unset".into(), ToString::to_string);
    let change = format!("{key} {held_text} -> {value}");
    if source != Source::Pd && is_vouched_for(edit, setting, value) {
        let harm = format!("PD could not be read, so {} is taken at its word that PD holds this", keys::PD_APPLIED);
        report
            .add(file.field(), change, harm, format!("confirm it with `{} config show all`", edit.pd_ctl()))
            .only_warn();
        return;
    }
    let run =
        topology_command(edit, key, before, after).unwrap_or_else(|| commands(edit, setting, value, held.as_ref()));
    let mut fix = match setting.persisted_by(old.version().as_ref()) {
        true => format!("run {run}, then apply again"),
        false => format!("upgrade without this key, run {run}, then add it"),
    };
    if source != Source::Pd {
        let pair = format!("{key}={}", value.to_text());
        fix += &format!(
            "; PD could not be read, so add the annotation {}: {pair:?} to say that it is done",
            keys::PD_APPLIED
        );
    }
    if edit.is_managed() && setting.can_sync() {
        fix += &format!("; or add the annotation {}: sync to have it applied for you", keys::PD_CONFIG);
    }
    let harm = format!("PD keeps this setting in etcd and ignores the file, so it would stay at {held_text}");
    report.add(file.field(), change, harm, fix).according_to(source).at_key(file, key);
}

fn audit(edit: &Edit<'_>, report: &mut Report) {
    let Some(pd) = edit.new.component(Component::Pd).filter(|pd| pd.replicas() > 0 && !pd.is_suspended()) else {
        return;
    };
    let wanted = settings::in_file(&pd.config().table().unwrap_or_default(), pd.version().as_ref());
    for (key, Wanted { setting, value }) in wanted {
        let live = match edit.facts.pd.config.get() {
            Ok(live) => live,
            Err(why) => return report.lacks("PD's config", why),
        };
        if let Some(held) = setting.live(live).filter(|held| !setting.is_met(&value, held, Some(live))) {
            let fix = format!("run {}, or put {held} in the spec", commands(edit, setting, &value, Some(&held)));
            let harm = "PD keeps this setting in etcd and ignores the file";
            report
                .add(pd.config().field(), format!("{key} is {value}, but PD holds {held}"), harm, fix)
                .according_to(Source::Pd);
        }
    }
}

fn commands(edit: &Edit<'_>, setting: &Setting, value: &SettingValue, held: Option<&SettingValue>) -> String {
    let commands = setting.commands(&edit.pd_ctl(), &edit.pd_url(), value, held);
    commands.iter().map(|command| format!("`{command}`")).collect::<Vec<_>>().join(" and ")
}

/// PD checks the isolation level against the labels at each step, so a change to both has to be made in one call.
fn topology_command(edit: &Edit<'_>, key: &str, before: &Settings, after: &Settings) -> Option<String> {
    let pair = ["replication.location-labels", "replication.isolation-level"];
    let [labels, level] = pair.map(|key| {
        let new = after.get(key)?;
        before.get(key).is_none_or(|old| old.value != new.value).then(|| new.value.to_text())
    });
    let had_level = before.get(pair[1]).is_some_and(|old| !old.value.to_text().is_empty());
    let body = serde_json::json!({"location-labels": labels?, "isolation-level": level?}).to_string();
    (had_level && pair.contains(&key))
        .then(|| format!("`curl -d {} {}/pd/api/v1/config/replicate`", shell_word(&body), edit.pd_url()))
}

fn is_vouched_for(edit: &Edit<'_>, setting: &Setting, value: &SettingValue) -> bool {
    let pairs = edit.new.metadata.annotation(keys::PD_APPLIED).unwrap_or_default().split(';');
    pairs.filter_map(|pair| pair.split_once('=')).any(|(key, text)| {
        let text = text.trim();
        let is_same = text == value.to_text() || SettingValue::from_text(setting.kind, text).as_ref() == Some(value);
        key.trim().eq_ignore_ascii_case(&setting.key) && is_same
    })
}
