//! Kubernetes quantities, compared by the amount that they mean.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};

const NANOS_PER_UNIT: i128 = 1_000_000_000;
/// Keeps the mantissa, times the largest binary suffix, inside an `i128`.
const SIGNIFICANT_DIGITS: usize = 20;
/// Go's parser works the number out, so `1e-2000000000` would hang tidb-operator.
const LARGEST_EXPONENT: u32 = 999;
const LONGEST_NUMBER: usize = 999;

#[derive(Clone, Debug)]
pub struct Quantity {
    text: String,
    nanos: i128,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("is not a quantity such as 500m, 2 or 10Gi")]
pub struct QuantityError;

impl Quantity {
    pub fn zero() -> Self {
        Self { text: "0".into(), nanos: 0 }
    }

    /// The amount in whole units, such as bytes, rounded up.
    pub fn units(&self) -> i128 {
        self.nanos / NANOS_PER_UNIT + i128::from(self.nanos % NANOS_PER_UNIT > 0)
    }

    /// The amount in thousandths, if that is exact.
    pub fn millis(&self) -> Option<i128> {
        (self.nanos % 1_000_000 == 0).then_some(self.nanos / 1_000_000)
    }

    pub fn as_f64(&self) -> f64 {
        self.nanos as f64 / NANOS_PER_UNIT as f64
    }

    pub fn is_whole(&self) -> bool {
        self.nanos % NANOS_PER_UNIT == 0
    }

    pub fn is_negative(&self) -> bool {
        self.nanos < 0
    }
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i64)> {
    const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some(step) = BINARY.iter().position(|known| *known == suffix) {
        return Some((10 * step as u32, 0));
    }
    if let Some(step) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((0, 3 * step as i64 - 9));
    }
    let exponent = suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?;
    (exponent.unsigned_abs() <= LARGEST_EXPONENT).then_some((0, exponent.into()))
}

/// Rounds away from zero and saturates, as Kubernetes does.
fn nanos(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || !(1..=LONGEST_NUMBER).contains(&(whole.len() + fraction.len())) {
        return None;
    }
    let (twos, tens) = scale(suffix)?;
    let mut digits = whole.bytes().chain(fraction.bytes()).skip_while(|digit| *digit == b'0');
    let mantissa = digits.by_ref().take(SIGNIFICANT_DIGITS).fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0'));
    let exponent = tens + 9 + digits.count() as i64 - fraction.len() as i64;
    let power = 10_u128.saturating_pow(u32::try_from(exponent.unsigned_abs()).unwrap_or(u32::MAX));
    let scaled = mantissa << twos;
    let amount = if exponent < 0 { scaled.div_ceil(power) } else { scaled.saturating_mul(power) };
    let amount = i128::try_from(amount).unwrap_or(i128::MAX);
    Some(if text.starts_with('-') { -amount } else { amount })
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let nanos = nanos(text).ok_or(QuantityError)?;
        Ok(Self { text: text.to_owned(), nanos })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl serde::Serialize for Quantity {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberOrText)
    }
}

struct NumberOrText;

impl Visitor<'_> for NumberOrText {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 500m, 2 or 10Gi")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.trim().parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }
}

impl schemars::JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "x-kubernetes-int-or-string": true,
            "pattern": r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quantity(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_amount_are_equal() {
        let pairs = [("200Gi", "204800Mi"), ("1.5", "1500m"), ("1e3", "1k"), (".5Ki", "512"), ("1E", "1e18")];
        for (a, b) in pairs.into_iter().chain([("0.1n", "1n"), ("+007", "7."), ("0e999", "0")]) {
            assert_eq!(quantity(a), quantity(b), "{a} and {b}");
        }
        assert!(quantity("200G") < quantity("200Gi"));
        assert_eq!(quantity("1500m").units(), 2);
    }

    #[test]
    fn absurd_amounts_saturate() {
        assert!(quantity("1e999") > quantity("8Ei"));
        assert!(quantity(&format!("{}Ei", "9".repeat(400))) > quantity("8Ei"));
        assert_eq!(quantity("1e-999"), quantity("1n"));
    }

    #[test]
    fn rejects_what_kubernetes_rejects() {
        for bad in ["", "Gi", "10GB", "1K", "1.2.3", "1 Gi", "1e", "--1", "1e1.5", "1e-1000", "1e1000"] {
            assert!(bad.parse::<Quantity>().is_err(), "{bad}");
        }
    }
}
