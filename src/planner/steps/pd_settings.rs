//! Makes the settings that PD keeps in etcd follow the spec, or reports that they do not.
//!
//! Guarantees: only an edit to the spec is sent to PD, only under `tidb-guard.dev/pd-config: sync`, and an unsafe
//! replica count only under an override. The state remembers each setting's value in the spec when PD last held it. If
//! the spec is unchanged and PD differs, someone used pd-ctl: that is reported and not undone. The one exception is
//! that placement rules are always turned on while TiFlash is asked for.

use serde_json::json;

use crate::cluster::{Component, Reconciler};
use crate::pd_model::setting_value::SettingValue;
use crate::pd_model::settings::{MAX_REPLICAS, SettingRequest, Wanted};
use crate::pd_model::{PdConfig, StoreState};
use crate::planner::action::PdCommand;
use crate::planner::plan::{Note, NoteKind, Plan};
use crate::planner::view::ClusterView;

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let has_usable_config = view.group(Component::Pd).template().is_some();
    let Some(config) = view.pd.and_then(|pd| pd.config.as_ref()).filter(|_| has_usable_config) else { return };
    let all = &view.seen.desired.pd_settings;
    plan.state.pd_settings.retain(|key, _| all.iter().any(|wanted| wanted.setting.key == *key));
    // With the state lost there is no telling an edit from a change by hand, so the spec becomes the baseline.
    let is_restored = view.cluster_id.is_some() && view.state.cluster_id.is_none();
    let mut requests = Vec::new();
    for Wanted { setting, value } in all {
        let Some(held) = setting.live(config) else { continue };
        let (key, text) = (&setting.key, value.to_text());
        let is_edited = view.state.pd_settings.get(key) != Some(&text);
        let is_ours_to_send =
            is_edited && setting.can_sync() && view.seen.cluster.syncs_pd_config(Reconciler::TidbGuard);
        if is_restored || setting.is_met(value, &held, Some(config)) {
            plan.state.pd_settings.insert(key.clone(), text);
        } else if !is_ours_to_send {
            let message = format!("{key} is {held} in PD and {value} in the spec");
            plan.notes.push(Note { kind: NoteKind::Drift, reason: "SettingsDiffer", message });
        } else if let Some(why) = hazard(view, key, value, &held) {
            plan.hold("ReplicationUnsafe", format!("{key} is not set to {value}: {why}"));
        } else {
            // PD may hold either value from here on, so a revert must count as an edit too.
            plan.state.pd_settings.remove(key);
            plan.wait("ConfiguringPD", format!("{key} is being set to {value}"));
            setting.requests(value, Some(&held)).into_iter().for_each(|request| add(&mut requests, request));
        }
    }
    if tiflash_lacks_placement_rules(view, config) {
        let body = json!({"enable-placement-rules": "true"});
        add(&mut requests, SettingRequest { path: "/pd/api/v1/config/replicate", body });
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

fn hazard(view: &ClusterView, key: &str, wanted: &SettingValue, held: &SettingValue) -> Option<String> {
    let (MAX_REPLICAS, &SettingValue::Int(wanted), &SettingValue::Int(held)) = (key, wanted, held) else { return None };
    let tikv = view.group(Component::Tikv).replicas.iter();
    let stores = tikv.filter(|replica| replica.desired && replica.has_store_in(StoreState::Up)).count() as u64;
    let why = match wanted > held {
        true => (wanted > stores).then(|| format!("only {stores} TiKV stores are Up and stay")),
        false => (wanted < 3).then(|| "a region would survive the loss of no store".into()),
    };
    why.filter(|_| !view.seen.overrides("pd-replication-unsafe"))
}

/// PD refuses to register a TiFlash store without them, and to turn them on before it has a TiKV store.
fn tiflash_lacks_placement_rules(view: &ClusterView, config: &PdConfig) -> bool {
    let are_off = config.get("replication.enable-placement-rules").is_some_and(|enabled| enabled == "false");
    let has_a_store = view.stores().is_some_and(|stores| !stores.is_empty());
    are_off && has_a_store && !view.group(Component::Tiflash).desired.is_empty()
}
