//! Times and sizes as people write them: `1.5s`, `10MB`.

use crate::proto::syntax::decimal;

/// Few enough that ten to this power fits in 64 bits.
const MAX_DECIMALS: usize = 18;

/// A time in milliseconds, which is also what a number with no unit is.
pub(super) fn milliseconds(text: &str) -> Option<u64> {
    quantity(text, |unit| match unit {
        "ms" => Some(1),
        "s" | "sec" => Some(1000),
        "m" | "min" => Some(60 * 1000),
        "h" => Some(60 * 60 * 1000),
        _ => None,
    })
}

/// A size in bytes. `k`, `kB` and `KiB` all mean 1,024.
pub(super) fn bytes(text: &str) -> Option<u64> {
    quantity(text, |unit| match unit {
        "b" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        "t" | "tb" | "tib" => Some(1 << 40),
        _ => None,
    })
}

/// A fraction needs a unit, as whoever writes a bare `1.5` does not mean milliseconds.
fn quantity(text: &str, size_of_unit: fn(&str) -> Option<u64>) -> Option<u64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let Some(unit_at) = text.find(|it: char| it.is_ascii_alphabetic()) else {
        return decimal(text.as_bytes());
    };
    let (number, unit) = text.split_at(unit_at);
    multiply(number.trim_end(), size_of_unit(&unit.to_ascii_lowercase())?)
}

/// In whole numbers, as floating point would make `1.1s` a little over 1,100 ms. It rounds up, so
/// that a tiny timeout does not become 0, which is off.
fn multiply(number: &str, unit: u64) -> Option<u64> {
    let Some((whole, decimals)) = number.split_once('.') else {
        return Some(decimal(number.as_bytes())?.saturating_mul(unit));
    };
    let whole = if whole.is_empty() { 0 } else { decimal(whole.as_bytes())? };
    let numerator = decimal(decimals.as_bytes()).filter(|_| decimals.len() <= MAX_DECIMALS)?;
    let denominator = 10_u128.pow(decimals.len() as u32);
    let fraction = (u128::from(numerator) * u128::from(unit)).div_ceil(denominator);
    Some(whole.saturating_mul(unit).saturating_add(fraction as u64))
}
