//! Go's spelling of durations.

const SECOND: u64 = 1_000_000_000;

/// `"0.5h"` becomes `"30m0s"`; `None` if Go would not parse it.
pub(super) fn canonical(text: &str) -> Option<String> {
    let (sign, rest) = text.strip_prefix('-').map_or(("", text.strip_prefix('+').unwrap_or(text)), |rest| ("-", rest));
    let nanos = parse(rest)?;
    Some(format!("{}{}", if nanos == 0 { "" } else { sign }, spell(nanos)))
}

fn parse(mut text: &str) -> Option<u64> {
    if text == "0" {
        return Some(0);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0.0;
    loop {
        let (number, rest) = text.split_at(text.find(|c| !numeric(c))?);
        let (unit, rest) = rest.split_at(rest.find(numeric).unwrap_or(rest.len()));
        let scale = match unit {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        total += number.parse::<f64>().ok()? * scale;
        if rest.is_empty() {
            return (total < i64::MAX as f64).then_some(total.round() as u64);
        }
        text = rest;
    }
}

pub(super) fn spell(nanos: u64) -> String {
    let (minutes, seconds) = (nanos / SECOND / 60, (nanos % (60 * SECOND)) as f64 / 1e9);
    match nanos {
        0 => "0s".into(),
        1..1_000 => format!("{nanos}ns"),
        1_000..1_000_000 => format!("{}µs", nanos as f64 / 1e3),
        1_000_000..SECOND => format!("{}ms", nanos as f64 / 1e6),
        _ if minutes == 0 => format!("{seconds}s"),
        _ if minutes < 60 => format!("{minutes}m{seconds}s"),
        _ => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}
