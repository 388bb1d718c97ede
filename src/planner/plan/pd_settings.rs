//! Makes the settings that PD keeps in etcd follow the spec, or reports that they do not.
//!
//! The state remembers each setting's value in the spec when PD last held it. Under `tidb-guard.dev/pd-config: sync`,
//! a value that differs from that is an edit, and is sent to PD. If the spec is unchanged and PD differs, someone used
//! pd-ctl, perhaps in an emergency: that is reported and never undone.

use serde_json::json;

use super::{ClusterView, Note, NoteKind, Plan};
use crate::cluster::{Component, Reconciler};
use crate::pd_model::setting_value::SettingValue;
use crate::pd_model::settings::{MAX_REPLICAS, SettingRequest, Wanted};
use crate::pd_model::{PdConfig, StoreState};
use crate::planner::action::PdCommand;

const PLACEMENT_RULES: &str = "replication.enable-placement-rules";

pub fn plan(view: &ClusterView<'_>, plan: &mut Plan) {
    let Some(config) = view.pd.and_then(|pd| pd.config.as_ref()) else { return };
    if super::template::design(view, view.group(Component::Pd)).is_none() {
        return;
    }
    let all = &view.seen.desired.pd_settings;
    plan.state.pd_settings.retain(|key, _| all.iter().any(|wanted| wanted.setting.key == *key));
    // With the state lost there is no telling an edit from a change by hand, so the spec becomes the baseline.
    let is_restored = view.cluster_id.is_some() && view.state.cluster_id.is_none();
    let mut requests = Vec::new();
    for Wanted { setting, value } in all {
        let Some(held) = setting.live(config) else { continue };
        let (key, text) = (&setting.key, value.to_text());
        let is_edited = view.state.pd_settings.get(key) != Some(&text);
        if is_restored || setting.is_met(value, &held, Some(config)) {
            plan.state.pd_settings.insert(key.clone(), text);
        } else if !is_edited || !setting.can_sync() || !view.seen.cluster.syncs_pd_config(Reconciler::TidbGuard) {
            let message = format!("{key} is {held} in PD and {value} in the spec");
            plan.notes.push(Note { kind: NoteKind::Drift, reason: "SettingsDiffer", message });
        } else if let Some(why) = hazard(view, key, value, &held) {
            plan.block("ReplicationUnsafe", format!("{key} is not set to {value}: {why}"));
        } else {
            // PD may hold either value from here on, so a revert must count as an edit too.
            plan.state.pd_settings.remove(key);
            plan.wait("ConfiguringPD", format!("{key} is being set to {value}"));
            setting.requests(value, Some(&held)).into_iter().for_each(|request| add(&mut requests, request));
        }
    }
    if tiflash_lacks_placement_rules(view, config) {
        add(
            &mut requests,
            SettingRequest { path: "/pd/api/v1/config/replicate", body: json!({"enable-placement-rules": "true"}) },
        );
    }
    requests.into_iter().for_each(|request| plan.tell_pd(PdCommand::Configure(request)));
}

/// Keys of one section go together, since PD checks some against each other, such as the two space ratios.
fn add(requests: &mut Vec<SettingRequest>, request: SettingRequest) {
    let is_section = request.path.ends_with("/replicate") || request.path.ends_with("/schedule");
    match requests.iter_mut().find(|known| is_section && known.path == request.path) {
        Some(known) => json_patch::merge(&mut known.body, &request.body),
        None => requests.push(request),
    }
}

fn hazard(view: &ClusterView<'_>, key: &str, wanted: &SettingValue, held: &SettingValue) -> Option<String> {
    let (MAX_REPLICAS, &SettingValue::Int(wanted), &SettingValue::Int(held)) = (key, wanted, held) else { return None };
    let stays = |replica: &&super::Replica<'_>| {
        replica.desired && replica.store.is_some_and(|store| store.meta.state == StoreState::Up)
    };
    let stores = view.group(Component::Tikv).replicas.iter().filter(stays).count() as u64;
    let why = match wanted > held {
        true => (wanted > stores).then(|| format!("only {stores} TiKV stores are Up and stay")),
        false => (wanted < 3).then(|| "a region would survive the loss of no store".into()),
    };
    why.filter(|_| !view.overrides("pd-replication-unsafe"))
}

/// PD refuses to register a TiFlash store without them, and to turn them on before it has a TiKV store.
fn tiflash_lacks_placement_rules(view: &ClusterView<'_>, config: &PdConfig) -> bool {
    !view.group(Component::Tiflash).desired.is_empty()
        && view.stores().is_some_and(|stores| !stores.is_empty())
        && config.get(PLACEMENT_RULES).is_some_and(|enabled| enabled == "false")
}
