use crate::cluster::TidbCluster;
use crate::cluster::config::Config;
use crate::cluster::guard_policy::Level;
use crate::rules::finding::beyond;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::{echo_name, list};

pub static RULE: Rule = Rule {
    id: "config-key-dropped",
    level: Level::Warn,
    page: Page {
        summary: "tidb-operator would silently drop a key of a map-form config.",
        harm: "It decodes a map into a frozen list of old keys and forgets the rest, so the setting never reaches the \
               server.",
        fires: "A config written as a map gains a key that is not on that list, in any case of letters; or \
                `spec.tiflash.config` gains one beside `config` and `proxy`. A key under `security` is denied, unless a \
                policy gives this rule a level.",
        passes: "A config written as TOML text; managed clusters, where every key is kept.",
        route: "Write the config as TOML text.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    if edit.is_managed() {
        return;
    }
    for file in edit.new.components().flat_map(|new| new.configs()) {
        let old =
            edit.old_component(file.owner.component).and_then(|old| old.configs().find(|old| old.key == file.key));
        if old.is_some_and(|old| old.value == file.value) {
            continue;
        }
        let gained = beyond(old.iter().flat_map(dropped), dropped(&file), String::clone);
        let is_security = |key: &&String| key.split('.').next().is_some_and(|top| top.eq_ignore_ascii_case("security"));
        let (grave, others): (Vec<_>, Vec<_>) = gained.iter().partition(is_security);
        for (keys, is_grave) in [(grave, true), (others, false)] {
            let Some(first) = keys.first() else { continue };
            let harm = "tidb-operator does not know this in a map, and would drop it without a word";
            let finding = report.add(file.field(), list(&keys), harm, "write the config as TOML text (`config: |`)");
            finding.at_key(&file, first).is_grave = is_grave;
        }
    }
    let strays = |cluster| stray_tiflash_keys(cluster).collect::<Vec<_>>();
    let gained = beyond(edit.old.into_iter().flat_map(strays), strays(edit.new), |key| *key);
    if !gained.is_empty() {
        let harm = "tidb-operator reads only `config` and `proxy` here, and would drop this without a word";
        let keys = list(gained.into_iter().map(|key| echo_name(key)));
        report.add("spec.tiflash.config", keys, harm, "move it into spec.tiflash.config.config");
    }
}

fn stray_tiflash_keys(cluster: &TidbCluster) -> impl Iterator<Item = &String> {
    let both = cluster.spec.tiflash.as_ref().and_then(|tiflash| tiflash.config.as_ref()?.as_object());
    both.into_iter().flat_map(|both| both.keys()).filter(|key| !["config", "proxy"].contains(&key.as_str()))
}

fn dropped(file: &Config<'_>) -> Vec<String> {
    let map = file.value.and_then(|value| value.as_object());
    map.and_then(|map| Some(file.map_keys()?.read(map).dropped)).unwrap_or_default()
}
