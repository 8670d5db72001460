//! Kubernetes quantities, such as `16Mi`, `1.5G` and `12e6`.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::invalid;
use crate::Unresolved;
use crate::manifests::names::quoted;
use crate::manifests::prelude::*;

/// Where Kubernetes caps a quantity.
pub(super) const MAX_BYTES: u64 = i64::MAX as u64;

/// The bytes that `quantity`, the value of `field`, stands for: rounded up, and capped.
pub(super) fn bytes(field: &str, Quantity(text): &Quantity) -> Result<u64, Unresolved> {
    parse(text.trim(), 0).ok_or_else(|| {
        invalid(format!("{field} {} is not a size such as 64Mi or 1G", quoted(text)))
    })
}

/// The thousandths that `quantity` stands for, likewise.
pub(super) fn millis(field: &str, Quantity(text): &Quantity) -> Result<u64, Unresolved> {
    parse(text.trim(), 3).ok_or_else(|| {
        invalid(format!("{field} {} is not an amount such as 250m or 2", quoted(text)))
    })
}

fn parse(text: &str, decimals: i64) -> Option<u64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let (twos, tens) = scale(suffix)?;
    let digits = times_power_of_two(whole.bytes().chain(fraction.bytes()), twos);
    let value = round_up(&digits, i64::from(tens) + decimals - i64::try_from(fraction.len()).ok()?);
    (value == 0 || !text.starts_with('-')).then_some(value)
}

/// The powers of two and of ten that `suffix` multiplies by.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let binary = binary.map(|(name, step)| (name, (10 * step, 0)));
    let decimal = decimal.map(|(name, step)| (name, (0, 3 * step)));
    match binary.chain(decimal).find(|(name, _)| *name == suffix) {
        Some((_, scale)) => Some(scale),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

/// Long multiplication, so that any number of digits stays exact. The lowest digit comes first.
fn times_power_of_two(ascii: impl DoubleEndedIterator<Item = u8>, twos: u32) -> Vec<u8> {
    let (mut digits, mut carry) = (Vec::new(), 0_u128);
    let mut ascii = ascii.rev().peekable();
    while carry > 0 || ascii.peek().is_some() {
        carry += ascii.next().map_or(0, |digit| u128::from(digit - b'0') << twos);
        digits.push((carry % 10) as u8);
        carry /= 10;
    }
    digits
}

/// `digits`, lowest first, times ten to the power of `tens`.
fn round_up(digits: &[u8], tens: i64) -> u64 {
    let point = usize::try_from(-tens).unwrap_or(0).min(digits.len());
    let (fraction, whole) = digits.split_at(point);
    let shift = |value: u64, digit: &u8| value.saturating_mul(10).saturating_add((*digit).into());
    let whole = whole.iter().rev().fold(0, shift);
    let scaled = whole.saturating_mul(10_u64.saturating_pow(tens.clamp(0, 20) as u32));
    scaled.saturating_add(fraction.iter().any(|&digit| digit != 0).into()).min(MAX_BYTES)
}
