use serde::Serialize;

use super::Checked;
use crate::api::guard_policy::Level;

#[derive(Serialize)]
struct Report<'a> {
    allowed: bool,
    findings: Vec<Finding<'a>>,
    unjudged: Vec<Unjudged<'a>>,
}

#[derive(Serialize)]
struct Finding<'a> {
    rule: &'a str,
    level: Level,
    cluster: &'a str,
    field: &'a str,
    message: String,
    fix: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

#[derive(Serialize)]
struct Unjudged<'a> {
    rule: &'a str,
    cluster: &'a str,
    why: &'a str,
}

pub fn render(allowed: bool, checked: &[Checked<'_>]) -> String {
    let mut report = Report { allowed, findings: Vec::new(), unjudged: Vec::new() };
    for Checked { verdict, origin } in checked {
        let cluster = verdict.subject.as_str();
        report.findings.extend(verdict.findings.iter().map(|one| Finding {
            rule: one.rule,
            level: one.level,
            cluster,
            field: &one.finding.field,
            message: one.message(),
            fix: &one.finding.fix,
            file: origin.map(|object| object.file.name.as_str()),
            line: origin.map(|object| object.locate(&one.finding).line),
        }));
        report.unjudged.extend(verdict.unjudged.iter().map(|one| Unjudged { rule: one.rule, cluster, why: &one.why }));
    }
    serde_json::to_string_pretty(&report).expect("strings and numbers always serialize") + "\n"
}
