//! The reports of `check` and `audit`.

mod github;
mod json;
mod text;

use super::Printout;
use crate::manifest::Document;
use crate::verdict::Verdict;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// Annotations for GitHub Actions
    Github,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Objects to denials.
    Check,
    /// Objects to any finding.
    Audit,
}

pub struct Checked<'a> {
    pub verdict: Verdict,
    /// The manifest, if the cluster came from a file.
    pub origin: Option<&'a Document>,
}

impl Format {
    pub fn render(self, purpose: Purpose, checked: &[Checked<'_>]) -> Printout {
        let objects = checked.iter().any(|one| match purpose {
            Purpose::Check => !one.verdict.is_allowed(),
            Purpose::Audit => !one.verdict.findings.is_empty(),
        });
        let text = match self {
            Self::Text => text::render(purpose, checked),
            Self::Json => json::render(!objects, checked),
            Self::Github => github::render(checked),
        };
        Printout { text, objects }
    }
}
