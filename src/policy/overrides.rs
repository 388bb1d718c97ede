//! Break glass: three annotations that turn the named rules' denials into warnings for a while.

use jiff::{SignedDuration, Timestamp};

use crate::cluster::{Metadata, keys};

pub const MAX_OVERRIDE_DAYS: i64 = 7;

#[derive(Clone, Debug, PartialEq)]
pub struct Override<'a> {
    pub rules: Vec<&'a str>,
    pub reason: &'a str,
    pub until: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OverrideError {
    #[error("names no rule")]
    NoRules,
    #[error("gives no reason")]
    NoReason,
    #[error("has no end in RFC 3339 form")]
    NoEnd,
    #[error("ends more than {MAX_OVERRIDE_DAYS} days from now")]
    TooLong,
}

impl OverrideError {
    /// The annotation at fault.
    pub fn key(self) -> &'static str {
        match self {
            Self::NoRules => keys::OVERRIDE,
            Self::NoReason => keys::OVERRIDE_REASON,
            Self::NoEnd | Self::TooLong => keys::OVERRIDE_UNTIL,
        }
    }
}

impl<'a> Override<'a> {
    pub const KEYS: [&'static str; 3] = [keys::OVERRIDE, keys::OVERRIDE_REASON, keys::OVERRIDE_UNTIL];

    /// The override in force at `now`. An expired one is inert, whatever else is wrong with it.
    pub fn read(metadata: &'a Metadata, now: Timestamp) -> Result<Option<Self>, OverrideError> {
        let Some(rules) = metadata.annotation(keys::OVERRIDE) else { return Ok(None) };
        let until = metadata.annotation(keys::OVERRIDE_UNTIL).and_then(|text| text.trim().parse::<Timestamp>().ok());
        let until = until.ok_or(OverrideError::NoEnd)?;
        if until <= now {
            return Ok(None);
        }
        let rules: Vec<_> = rules.split(',').map(str::trim).filter(|rule| !rule.is_empty()).collect();
        let reason = metadata.annotation(keys::OVERRIDE_REASON).unwrap_or_default().trim();
        if rules.is_empty() {
            Err(OverrideError::NoRules)
        } else if reason.is_empty() {
            Err(OverrideError::NoReason)
        } else if until.duration_since(now) > SignedDuration::from_hours(24 * MAX_OVERRIDE_DAYS) {
            Err(OverrideError::TooLong)
        } else {
            Ok(Some(Self { rules, reason, until }))
        }
    }

    /// Whether a stored object overrides `rule` at `now`. Admission has checked its author's permission.
    pub fn is_active(metadata: &Metadata, rule: &str, now: Timestamp) -> bool {
        matches!(Override::read(metadata, now), Ok(Some(active)) if active.rules.contains(&rule))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(values: [&str; 3]) -> Result<Option<Vec<String>>, OverrideError> {
        let annotations = Override::KEYS.into_iter().zip(values).map(|(k, v)| (k.into(), v.into())).collect();
        let metadata = Metadata { annotations, ..Metadata::default() };
        let active = Override::read(&metadata, "2026-06-01T12:00:00Z".parse().unwrap())?;
        Ok(active.map(|active| active.rules.into_iter().map(Into::into).collect()))
    }

    #[test]
    fn lasts_until_its_end_and_at_most_a_week() {
        assert_eq!(read(["a, b,", "why", "2026-06-08T14:00:00+02:00"]), Ok(Some(vec!["a".into(), "b".into()])));
        assert_eq!(read(["a", "why", "2026-06-08T12:00:01Z"]), Err(OverrideError::TooLong));
        assert_eq!(read(["a", "", "2026-06-01T12:00:00Z"]), Ok(None));
    }

    #[test]
    fn needs_all_three_parts() {
        assert_eq!(read([" ", "why", "2026-06-02T00:00:00Z"]), Err(OverrideError::NoRules));
        assert_eq!(read(["a", " ", "2026-06-02T00:00:00Z"]), Err(OverrideError::NoReason));
        assert_eq!(read(["a", "why", "2026-06-02"]), Err(OverrideError::NoEnd));
    }
}
