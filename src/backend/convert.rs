//! The conversions that the sources' rules share. Each declines a value that stands for "unknown".

use crate::model::PciAddress;
use crate::model::rule::{Derived, known};

/// For a value that is taken as it is.
pub fn same<A: TryInto<T>, T>(value: A) -> Option<T> {
    value.try_into().ok()
}

pub fn positive<A: TryInto<T>, T: Default + PartialOrd>(number: A) -> Option<T> {
    same(number).filter(|number| *number > T::default())
}

pub fn thousandth(number: impl TryInto<u64>) -> Option<u64> {
    positive(number.try_into().ok()? / 1000)
}

/// A driver with no figure gives 65535 or the like.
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

/// For a list that is taken as it is.
pub fn each<A: TryInto<u64>>(items: Vec<A>) -> Option<Vec<u64>> {
    items.into_iter().map(same).collect()
}

pub fn each_if_any<A: TryInto<u64>>(items: Vec<A>) -> Option<Vec<u64>> {
    each(items).filter(|items| !items.is_empty())
}

/// A list of this one number.
pub fn alone(number: impl TryInto<u64>) -> Option<Vec<u64>> {
    Some(vec![positive(number)?])
}

pub fn only_item<A: TryInto<u64>>(items: Vec<A>) -> Option<u64> {
    let [item] = <[A; 1]>::try_from(items).ok()?;
    positive(item)
}

/// All zeros is the host bridge, which is what a runtime gives for a GPU that is not on the bus.
pub fn address(text: String) -> Option<PciAddress> {
    PciAddress::parse(&text).filter(|address| *address != PciAddress::default())
}

/// Zeros, or HIP's `XX`, stand for none.
pub fn uuid(text: String) -> Option<String> {
    let is_hex = text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    (is_hex && text.chars().any(|c| c != '0' && c != '-')).then_some(text)
}

/// As nvidia-smi, rocminfo and both vendors' masks spell it.
pub fn gpu_uuid(text: String) -> Option<String> {
    Some(format!("GPU-{}", uuid(text)?))
}

/// A device with no PCIe link of its own reads 0, 63 or 255.
pub fn lanes(width: u32) -> Option<u64> {
    (1..=32).contains(&width).then_some(width.into())
}

pub fn has(items: &[String], wanted: &str) -> Derived<bool> {
    known(items.iter().any(|item| item == wanted))
}

/// What is left of a whole that is known, when the part fits into it.
pub fn difference((whole, part): (u64, u64)) -> Derived<u64> {
    known(whole.checked_sub(part).filter(|_| whole > 0)?)
}
