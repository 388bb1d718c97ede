//! The types of settings, each read as its server reads it.

use serde::Deserialize;
use toml::Value;

use crate::values::duration;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decoder {
    /// It finds keys in any case of letters.
    Go,
    Strict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum ValueKind {
    #[default]
    #[strum(to_string = "anything")]
    Any,
    #[strum(to_string = "true or false, without quotes")]
    Bool,
    /// TiDB's, which may be quoted.
    #[strum(to_string = "true or false")]
    Flag,
    #[strum(to_string = "a string")]
    String,
    #[strum(to_string = "a whole number from 0 to 255, without quotes")]
    U8,
    #[strum(to_string = "a whole number from 0 to 65535, without quotes")]
    U16,
    #[strum(to_string = "a whole number from 0 to 4294967295, without quotes")]
    U32,
    #[strum(to_string = "a whole number, 0 or more, without quotes")]
    U64,
    #[strum(to_string = "a whole number of 32 bits, without quotes")]
    I32,
    #[strum(to_string = "a whole number, without quotes")]
    I64,
    #[strum(to_string = "a number with a decimal point, such as 1.0")]
    Float,
    #[strum(to_string = "a number, without quotes")]
    Number,
    /// TiKV's `ReadableSize`.
    #[strum(to_string = "a size such as \"512MiB\" or \"6GB\", in capitals")]
    Size,
    /// TiKV's `ReadableDuration`.
    #[strum(to_string = "a duration such as \"30s\" or \"1d2h\", with its largest unit first")]
    Duration,
    /// PD's `ByteSize`.
    #[strum(to_string = "a size such as \"8GiB\"")]
    GoSize,
    #[strum(to_string = "a duration such as \"30m\" (the largest unit is h)")]
    GoDuration,
    /// TiDB's, in which a bare number means seconds.
    #[strum(to_string = "a duration in quotes, such as \"45s\"")]
    Lease,
    #[strum(to_string = "a table of strings")]
    StringMap,
    #[strum(to_string = "a table")]
    Table,
}

impl ValueKind {
    pub(super) fn takes(self, value: &Value, decoder: Decoder) -> bool {
        let is_within = |low: i64, high: i64| value.as_integer().is_some_and(|number| (low..=high).contains(&number));
        match self {
            Self::Any => true,
            Self::Bool => value.is_bool(),
            Self::Flag => {
                value.is_bool() || value.as_str().is_some_and(|text| ["true", "false", "null", ""].contains(&text))
            }
            Self::String => value.is_str(),
            Self::U8 => is_within(0, u8::MAX.into()),
            Self::U16 => is_within(0, u16::MAX.into()),
            Self::U32 => is_within(0, u32::MAX.into()),
            Self::U64 => is_within(0, i64::MAX),
            Self::I32 => is_within(i32::MIN.into(), i32::MAX.into()),
            Self::I64 => value.is_integer(),
            Self::Float => value.is_float(),
            Self::Number | Self::Size | Self::Duration | Self::GoSize | Self::GoDuration | Self::Lease => {
                self.amount(value).is_some()
            }
            // Go's decoder passes over a plain value where it expects a map.
            Self::StringMap => value.as_table().map_or(decoder == Decoder::Go, |map| map.values().all(Value::is_str)),
            Self::Table => value.is_table(),
        }
    }

    /// As a number, in bytes or in seconds.
    pub(super) fn amount(self, value: &Value) -> Option<f64> {
        let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
        let go_duration = |text: &str| duration::parse(text).map(|length| length.as_secs_f64());
        match (self, value.as_str()) {
            (Self::Size, Some(text)) => readable_size(text),
            (Self::Size, None) => number.filter(|bytes| value.is_integer() && *bytes >= 0.0),
            (Self::Duration, text) => readable_duration(text?),
            (Self::GoSize, Some(text)) => byte_size(text),
            (Self::GoSize, None) => number.filter(|bytes| *bytes >= 0.0),
            (Self::GoDuration, Some(text)) => go_duration(text),
            (Self::GoDuration, None) => (value.as_integer() == Some(0)).then_some(0.0),
            (Self::Lease, text) => go_duration(text?).or(go_duration(&format!("{}s", text?))),
            _ => number,
        }
    }
}

/// How many bytes `K`, `M` and so on stand for.
fn binary_unit(letter: char) -> Option<f64> {
    "KMGTP".find(letter).map(|steps| 1024_f64.powi(steps as i32 + 1))
}

fn readable_size(text: &str) -> Option<f64> {
    let text = Some(text.trim()).filter(|text| text.is_ascii())?;
    let in_number = |c: char| c.is_ascii_digit() || ".eE+-".contains(c);
    let (number, unit) = text.split_at(text.find(|c| !in_number(c)).unwrap_or(text.len()));
    let scale = match unit.trim().as_bytes() {
        [] | b"B" => 1.0,
        [letter] | [letter, b'B'] | [letter, b'i', b'B'] => binary_unit(char::from(*letter))?,
        _ => return None,
    };
    Some((number.parse::<f64>().ok()? * scale).max(0.0))
}

fn readable_duration(text: &str) -> Option<f64> {
    let mut units = [("d", 86_400.0), ("h", 3_600.0), ("m", 60.0), ("s", 1.0), ("ms", 1e-3), ("us", 1e-6)].into_iter();
    let (mut rest, mut seconds) = (Some(text.trim()).filter(|text| text.is_ascii())?, 0.0);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(['d', 'h', 'm', 's', 'u'])?);
        let (unit, after) = after.split_at(if after.starts_with("ms") || after.starts_with("us") { 2 } else { 1 });
        // Each unit is smaller than the one before.
        seconds += number.trim().parse::<f64>().ok()? * units.find(|(name, _)| *name == unit)?.1;
        rest = after;
    }
    Some(seconds).filter(|seconds| *seconds >= 0.0)
}

fn byte_size(text: &str) -> Option<f64> {
    let text = text.to_ascii_uppercase();
    let rest = text.strip_suffix('B').unwrap_or(&text);
    let rest = rest.strip_suffix('I').unwrap_or(rest);
    let scale = rest.chars().next_back().and_then(binary_unit);
    let number = &rest[..rest.len() - usize::from(scale.is_some())];
    let number = number.strip_suffix(' ').unwrap_or(number);
    let is_plain =
        number.split('.').all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()));
    Some(number.parse::<f64>().ok().filter(|_| is_plain)? * scale.unwrap_or(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_server_has_its_own_sizes_and_durations() {
        let grammars = [
            (ValueKind::Size, "0|1 GB|.5G|1e3KB|+1K|1.5|-1GB|6GiB|7B", "|GB|1Gi|1gb|1EB|1 G B|1é"),
            (ValueKind::Duration, "|1d2h|0.5s|1h 30m|1e3ms|1h-30m|5us", "0|10|1ns|1S|1s1m|-1s|1m1m|s|1u"),
            (ValueKind::GoSize, "1|8GiB|8gb|8Gi|1.5 m", "|-1|1e9|.5G|8  GB|8EB|é"),
            (ValueKind::Lease, "0|45|45s|1h", "|1d|s"),
        ];
        for (kind, good, bad) in grammars {
            for (texts, is_good) in [(good, true), (bad, false)] {
                for text in texts.split('|') {
                    assert_eq!(kind.takes(&text.into(), Decoder::Strict), is_good, "{kind:?} {text:?}");
                }
            }
        }
        assert_eq!(ValueKind::Size.amount(&"1.5KB".into()), Some(1536.0));
        assert_eq!(ValueKind::Duration.amount(&"1d2h".into()), Some(93_600.0));
    }
}
