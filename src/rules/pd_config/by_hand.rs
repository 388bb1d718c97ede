//! The commands that change persisted settings in a running PD.

use crate::pd_model::setting_value::SettingValue;
use crate::pd_model::settings::{Setting, SettingRequest, Wanted};
use crate::rules::Edit;

/// PD checks each of these against its partner at every step, so pd-ctl can fail on either order.
pub const CHECKED_TOGETHER: [[&str; 2]; 2] = [
    ["replication.location-labels", "replication.isolation-level"],
    ["schedule.low-space-ratio", "schedule.high-space-ratio"],
];

/// Each in backticks.
pub fn commands(edit: &Edit<'_>, setting: &Setting, value: &SettingValue, held: Option<&SettingValue>) -> String {
    let commands = setting.commands(&edit.pd_shell(), &value.redacted(), held);
    commands.iter().map(|command| format!("`{command}`")).collect::<Vec<_>>().join(" and ")
}

/// One call for `key` and its partner, if both are among the settings to change.
pub fn joint_command(edit: &Edit<'_>, key: &str, to_change: &[&Wanted]) -> Option<String> {
    let [first, second] = CHECKED_TOGETHER.iter().find(|pair| pair.contains(&key))?.map(|key| {
        let Wanted { setting, value } = to_change.iter().find(|wanted| wanted.setting.key == key)?;
        setting.requests(value, None).pop()
    });
    let (SettingRequest { path, mut body }, second) = (first?, second?);
    json_patch::merge(&mut body, &second.body);
    Some(format!("`{}`", edit.pd_shell().curl(&SettingRequest { path, body })))
}
