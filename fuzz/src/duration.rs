//! Durations, one to a line: they survive formatting, take a sign, and add up when joined.

use tidb_guard::values::duration::{format, parse};

pub fn check(text: &str) {
    let mut unsigned = Vec::new();
    for line in text.lines().take(4) {
        let Some(length) = parse(line) else { continue };
        assert_eq!(parse(&format(length)), Some(length), "{line} does not survive formatting");
        assert_eq!(parse(&format!("{line}1")), None, "a number needs a unit");
        if let Some(seconds) = line.strip_suffix('s').and_then(|number| number.parse::<f64>().ok()) {
            assert!((length.as_secs_f64() - seconds).abs() <= 1.1e-9 + seconds.abs() * 1e-12, "{line} is not {length}");
        }
        if !line.starts_with(['+', '-']) && line != "0" {
            assert_eq!(parse(&format!("-{line}")), Some(-length));
            unsigned.push((line, length));
        }
    }
    if let [(a, a_length), (b, b_length), ..] = unsigned[..] {
        let sum = Some(a_length + b_length).filter(|sum| i64::try_from(sum.as_nanos()).is_ok());
        assert_eq!(parse(&format!("{a}{b}")), sum, "{a} and {b} do not add up");
    }
}
