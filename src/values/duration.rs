//! Durations in Go's syntax, such as `1h30m` or `0.5s`.

use jiff::SignedDuration;

const UNITS: [(&str, i128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];
/// Digits past this many cannot add up to a nanosecond.
const FRACTION_DIGITS: usize = 18;

/// Accepts what Go's `time.ParseDuration` accepts.
pub fn parse(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, after) = after.split_at(after.find(in_number).unwrap_or(after.len()));
        let (_, nanos_per_unit) = UNITS.iter().find(|(name, _)| *name == unit)?;
        total = total.checked_add(times(number, *nanos_per_unit)?)?;
        rest = after;
        if rest.is_empty() {
            let signed = if text.starts_with('-') { -total } else { total };
            return i64::try_from(signed).ok().map(SignedDuration::from_nanos);
        }
    }
}

fn times(number: &str, unit: i128) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return None;
    }
    let digits = |text: &str| if text.is_empty() { Some(0) } else { text.parse::<i128>().ok() };
    let fraction = &fraction[..fraction.len().min(FRACTION_DIGITS)];
    digits(whole)?.checked_mul(unit)?.checked_add(digits(fraction)? * unit / 10_i128.pow(fraction.len() as u32))
}

/// The shortest spelling with a single unit.
pub fn format(duration: SignedDuration) -> String {
    let nanos = duration.as_nanos();
    let fits = |(name, size): &&(&str, i128)| name.is_ascii() && nanos % size == 0;
    match UNITS.iter().rev().find(fits) {
        Some((name, size)) if nanos != 0 => format!("{}{name}", nanos / size),
        _ => "0s".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_length_are_equal() {
        for text in ["30m", "1800s", "0.5h", "30m0s", "+.25h15m", "1800000000\u{b5}s"] {
            assert_eq!(parse(text).map(format).as_deref(), Some("30m"), "{text}");
        }
        assert_eq!(parse("0"), Some(SignedDuration::ZERO));
        assert_eq!(parse("-1.5s"), Some(SignedDuration::from_millis(-1500)));
    }

    #[test]
    fn rejects_what_go_rejects() {
        for bad in ["", "1", "1d", "h", "1h30", "1 h", ".s", "1..0s", "-", "9999999h"] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}
