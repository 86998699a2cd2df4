//! Conversions that the backends' rules use to turn a raw value into the value of a vendor-independent key. Each
//! returns `None` for a value that a driver uses to mean "unknown".

use crate::model::PciAddress;
use crate::model::rule::{Derived, known};

/// Returns the value unchanged, if it fits the target type.
pub fn same<A: TryInto<T>, T>(value: A) -> Option<T> {
    value.try_into().ok()
}

pub fn positive<A: TryInto<T>, T: Default + PartialOrd>(number: A) -> Option<T> {
    same(number).filter(|number| *number > T::default())
}

pub fn thousandth(number: impl TryInto<u64>) -> Option<u64> {
    positive(number.try_into().ok()? / 1000)
}

/// Returns the number if it is a valid percentage. A driver that has no reading reports a value such as 65535.
pub fn percent(number: u32) -> Option<u32> {
    (number <= 100).then_some(number)
}

pub fn truth<A: Default + PartialEq>(flag: A) -> Option<bool> {
    Some(flag != A::default())
}

pub fn filled(text: String) -> Option<String> {
    (!text.trim().is_empty() && !text.eq_ignore_ascii_case("unknown")).then_some(text)
}

pub fn upper_case(text: String) -> Option<String> {
    filled(text.to_uppercase())
}

/// Returns the list unchanged, if every item fits in a `u64`.
pub fn each<A: TryInto<u64>>(items: Vec<A>) -> Option<Vec<u64>> {
    items.into_iter().map(same).collect()
}

pub fn each_if_any<A: TryInto<u64>>(items: Vec<A>) -> Option<Vec<u64>> {
    each(items).filter(|items| !items.is_empty())
}

/// Returns a list that contains only this number, if the number is positive.
pub fn alone(number: impl TryInto<u64>) -> Option<Vec<u64>> {
    Some(vec![positive(number)?])
}

pub fn only_item<A: TryInto<u64>>(items: Vec<A>) -> Option<u64> {
    let [item] = <[A; 1]>::try_from(items).ok()?;
    positive(item)
}

/// Parses a PCI address. The all-zero address is rejected: it belongs to the host bridge, and runtimes report it for a
/// GPU that is not on a PCI bus.
pub fn address(text: String) -> Option<PciAddress> {
    PciAddress::parse(&text).filter(|address| *address != PciAddress::default())
}

/// Returns the UUID, unless it is a placeholder: all zeros, or HIP's `XX`.
pub fn uuid(text: String) -> Option<String> {
    let is_hex = text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    (is_hex && text.chars().any(|c| c != '0' && c != '-')).then_some(text)
}

/// Returns the UUID with the `GPU-` prefix, as nvidia-smi, rocminfo, `CUDA_VISIBLE_DEVICES` and `ROCR_VISIBLE_DEVICES`
/// write it.
pub fn gpu_uuid(text: String) -> Option<String> {
    Some(format!("GPU-{}", uuid(text)?))
}

/// Returns the PCIe link width if it is valid. A device with no PCIe link of its own reports 0, 63 or 255.
pub fn lanes(width: u32) -> Option<u64> {
    (1..=32).contains(&width).then_some(width.into())
}

pub fn has(items: &[String], wanted: &str) -> Derived<bool> {
    known(items.iter().any(|item| item == wanted))
}

/// Returns `total - used`, or `None` if the total is 0 (unknown) or less than `used`.
pub fn difference((total, used): (u64, u64)) -> Derived<u64> {
    known(total.checked_sub(used).filter(|_| total > 0)?)
}
