//! An AdmissionReview's response.

use std::collections::BTreeMap;

use base64::Engine;
use serde::Serialize;
use serde_json::{Value, json};

use crate::cluster::guard_policy::Level;
use crate::impact::Impact;
use crate::values::text::{echo, shorten};
use crate::verdict::Verdict;

/// Past these the API server cuts warnings short, and then drops them.
const WARNING_BYTES: usize = 256;
const ALL_WARNINGS_BYTES: usize = 4096;
const ANNOTATION_BYTES: usize = 1024;
/// Of unjudged rules, so that findings keep most of the room.
const MAX_NOTES: usize = 4;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct OutgoingReview<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: &'a Answer,
}

impl Answer {
    pub fn of(uid: String, verdict: &Verdict) -> Self {
        let allowed = verdict.is_allowed();
        let status = (!allowed).then(|| forbidden(verdict));
        Self {
            uid,
            allowed,
            status,
            warnings: warnings(verdict),
            audit_annotations: audit_annotations(verdict),
            ..Self::default()
        }
    }

    pub fn patching(uid: String, patch: &json_patch::Patch) -> Self {
        let encoded = (!patch.is_empty()).then(|| base64::engine::general_purpose::STANDARD.encode(patch.to_string()));
        Self {
            uid,
            allowed: true,
            patch_type: encoded.as_ref().map(|_| "JSONPatch"),
            patch: encoded,
            ..Self::default()
        }
    }

    /// The `outcome` label of the metrics.
    pub fn outcome(&self) -> &'static str {
        match (self.allowed, &self.patch) {
            (false, _) => "denied",
            (true, Some(_)) => "patched",
            (true, None) => "allowed",
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        let envelope = OutgoingReview { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response: self };
        serde_json::to_vec(&envelope).expect("strings and maps of strings always serialize")
    }
}

/// Always 403: on 409 or 422, `kubectl apply --force` deletes the cluster and creates it again.
fn forbidden(verdict: &Verdict) -> Value {
    let causes = verdict
        .at(Level::Deny)
        .map(|one| json!({"reason": one.rule, "field": one.finding.field, "message": one.message()}));
    json!({
        "status": "Failure", "code": 403, "reason": "Forbidden", "message": verdict.refusal(),
        "details": {"causes": causes.collect::<Vec<_>>()},
    })
}

/// Of an admitted edit: its impact if pods restart or leave, and the rules that might have refused it with more facts.
fn notes(verdict: &Verdict) -> Vec<String> {
    let disrupts = verdict.impact.iter().any(|one| one.restarts + one.removes > 0);
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for one in verdict.unjudged.iter().filter(|one| one.can_deny) {
        by_reason.entry(&one.why).or_default().push(one.rule);
    }
    let unjudged =
        by_reason.into_iter().take(MAX_NOTES).map(|(why, rules)| format!("not judged [{}]: {why}", rules.join(", ")));
    let impact = disrupts.then(|| format!("impact: {}", Impact::summary(&verdict.impact)));
    impact.into_iter().chain(unjudged).filter(|_| verdict.is_allowed()).collect()
}

/// The notes, one line for each finding, and then, while there is room, one for each fix.
fn warnings(verdict: &Verdict) -> Vec<String> {
    let line =
        |text: String| shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), WARNING_BYTES).into_owned();
    let warned: Vec<_> = verdict.at(Level::Warn).collect();
    let mut room = ALL_WARNINGS_BYTES - WARNING_BYTES;
    let mut if_it_fits = |text: String| room.checked_sub(text.len()).map(|left| room = left).map(|()| text);

    let mut lines: Vec<_> = notes(verdict).into_iter().map(line).filter_map(&mut if_it_fits).collect();
    let shown: Vec<_> = warned
        .iter()
        .map_while(|one| if_it_fits(line(format!("[{}] {}: {}", one.rule, one.finding.field, one.message()))))
        .collect();
    let left_out = warned.len() - shown.len();
    let with_fixes = shown.into_iter().zip(&warned).flat_map(|(finding, one)| {
        [Some(finding), if_it_fits(line(format!("[{}] fix: {}", one.rule, one.finding.fix)))]
    });
    lines.extend(with_fixes.flatten());
    lines.extend((left_out > 0).then(|| format!("{left_out} more warnings are in tidb-guard's log")));
    lines
}

/// One for each rule that fired, at any level, and one each for what was unjudged, for the impact and for the override.
fn audit_annotations(verdict: &Verdict) -> BTreeMap<&'static str, String> {
    let mut annotations = BTreeMap::<_, String>::new();
    let mut append = |key, text: String| {
        let value = annotations.entry(key).or_default();
        *value =
            shorten(&if value.is_empty() { text } else { format!("{value}; {text}") }, ANNOTATION_BYTES).into_owned();
    };
    for one in &verdict.findings {
        append(one.rule, format!("{} {} {}: {}", one.level, one.rule, one.finding.field, one.headline()));
    }
    for one in &verdict.unjudged {
        append("unjudged", format!("{}: {}", one.rule, one.why));
    }
    if !verdict.impact.is_empty() {
        append("impact", Impact::summary(&verdict.impact));
    }
    if let Some((reason, until)) = &verdict.used_override {
        let mut rules: Vec<_> = verdict.findings.iter().filter(|one| one.is_overridden).map(|one| one.rule).collect();
        rules.dedup();
        append("override", format!("{} until {until}: {}", rules.join(","), echo(reason)));
    }
    annotations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Finding;
    use crate::verdict::Judged;

    #[test]
    fn warnings_are_single_lines_within_the_api_servers_limits() {
        let finding = Finding { change: "é".repeat(400), fix: "add:\n\tthis".into(), ..Finding::default() };
        let judged = Judged { rule: "some-rule", level: Level::Warn, is_overridden: false, finding };
        let one = warnings(&Verdict { findings: vec![judged.clone()], ..Verdict::default() });
        assert_eq!(one[1], "[some-rule] fix: add: this");

        let many = warnings(&Verdict { findings: vec![judged; 40], ..Verdict::default() });
        assert!(many.iter().all(|line| line.len() <= WARNING_BYTES && !line.contains(char::is_control)));
        assert!(many.iter().map(String::len).sum::<usize>() <= ALL_WARNINGS_BYTES);
        assert_eq!(many.last().unwrap(), "25 more warnings are in tidb-guard's log");
    }
}
