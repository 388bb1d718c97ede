use super::Checked;
use crate::cluster::guard_policy::Level;
use crate::impact::Impact;
use crate::values::text::printable;

pub fn render(checked: &[Checked<'_>]) -> String {
    let mut lines = String::new();
    for Checked { verdict, origin } in checked {
        for one in &verdict.findings {
            let command = match one.level {
                Level::Deny => "error",
                Level::Warn => "warning",
                Level::Audit | Level::Off => "notice",
            };
            let place = origin.map(|object| {
                let at = object.locate(&one.finding);
                format!("file={},line={},col={},", property(&object.file.name), at.line, at.column)
            });
            let message =
                format!("{} {}: {}\nfix: {}", verdict.subject, one.finding.field, one.message(), one.finding.fix);
            lines += &format!("::{command} {}title={}::{}\n", place.unwrap_or_default(), one.rule, data(&message));
        }
        if !verdict.impact.is_empty() {
            let command = if verdict.impact.iter().any(|one| one.unavailable.is_some()) { "warning" } else { "notice" };
            let file = origin.map(|object| format!("file={},", property(&object.file.name))).unwrap_or_default();
            let message = format!("{}: {}", verdict.subject, Impact::summary(&verdict.impact));
            lines += &format!("::{command} {file}title=impact::{}\n", data(&message));
        }
        for one in &verdict.unjudged {
            lines += &format!(
                "::notice title={} was not judged::{}\n",
                one.rule,
                data(&format!("{}: {}", verdict.subject, one.why))
            );
        }
    }
    lines
}

/// Users' text must not start a workflow command of its own.
fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&printable(text)).replace(':', "%3A").replace(',', "%2C")
}
