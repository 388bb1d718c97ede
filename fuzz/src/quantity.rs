//! Quantities, one to a line, against a plain reading in floating point.

use tidb_guard::values::Quantity;

pub fn check(text: &str) {
    let read: Vec<_> = text.lines().take(4).filter(|line| line.len() < 900).filter_map(check_one).collect();
    for ((a, a_amount), (b, b_amount)) in read.iter().zip(read.iter().skip(1)) {
        if (a_amount - b_amount).abs() > slack(*a_amount) + slack(*b_amount) {
            assert_eq!(a < b, a_amount < b_amount, "{a} and {b} are in the wrong order");
        }
    }
}

/// Returns the quantity and its amount, unless that is so large that it saturates.
fn check_one(text: &str) -> Option<(Quantity, f64)> {
    let (parsed, amount) = (text.parse::<Quantity>(), amount(text));
    assert_eq!(parsed.is_ok(), amount.is_some(), "{text:?} against Kubernetes' grammar");
    let (quantity, amount) = parsed.ok().zip(amount)?;

    let json = serde_json::to_string(&quantity).unwrap();
    assert_eq!(serde_json::from_str::<Quantity>(&json).unwrap(), quantity, "{text} does not survive JSON");
    if !text.starts_with(['+', '-']) {
        assert_eq!(format!("+00{text}").parse().as_ref(), Ok(&quantity), "leading zeros change {text}");
        assert!(format!("-{text}").parse::<Quantity>().unwrap() <= Quantity::zero());
    }
    (amount.abs() < 1e28).then(|| {
        assert!((quantity.units() as f64 - amount).abs() <= 1.0 + slack(amount), "{text} is not {}", quantity.units());
        (quantity, amount)
    })
}

/// A nano for Kubernetes' rounding, and a little for floating point's.
fn slack(amount: f64) -> f64 {
    1.1e-9 + amount.abs() * 1e-12
}

fn amount(text: &str) -> Option<f64> {
    let end = text.char_indices().find(|&(at, c)| !(c.is_ascii_digit() || c == '.' || at == 0 && "+-".contains(c)));
    let (number, suffix) = text.split_at(end.map_or(text.len(), |(at, _)| at));
    let plain = number.parse::<f64>().ok()?;
    let step = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|at| at as i32);
    if let Some(step) = step(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        return Some(plain * 1024_f64.powi(step));
    }
    let exponent = match step(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        Some(step) => 3 * step - 9,
        None => suffix.strip_prefix(['e', 'E'])?.parse().ok().filter(|power| (-999..=999).contains(power))?,
    };
    format!("{number}e{exponent}").parse().ok()
}
