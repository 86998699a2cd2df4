//! Compares a key's value with the right-hand side of a condition.

use std::cmp::Ordering;

use super::field::Field;
use super::operand::{self, Operand};
use crate::model::{Arch, Convert, PciAddress, Value};

pub fn compare_fields(left: &Field, left_value: &Value, right: &Field, right_value: &Value) -> Option<Ordering> {
    if let Some((left_size, right_size)) = left.unit_size().zip(right.unit_size()).filter(|(a, b)| a != b) {
        let difference = left_value.as_f64()? * left_size - right_value.as_f64()? * right_size;
        // The value in the larger unit was rounded, so a difference of less than that unit counts as equal.
        let is_equal = difference.abs() < left_size.max(right_size);
        return if is_equal { Some(Ordering::Equal) } else { difference.partial_cmp(&0.0) };
    }
    let exact = left_value.as_int().zip(right_value.as_int()).map(|(a, b)| a.cmp(&b));
    exact.or_else(|| left_value.as_f64()?.partial_cmp(&right_value.as_f64()?))
}

pub fn compare(value: &Value, operand: &Operand) -> Option<Ordering> {
    match operand {
        Operand::Bool(expected) => Some(value.as_bool()?.cmp(expected)),
        Operand::Integer(number) if value.as_int().is_some() => Some(value.as_int()?.cmp(number)),
        Operand::Integer(number) => value.to_string().parse::<f64>().ok()?.partial_cmp(&(*number as f64)),
        Operand::Fraction(number) => value.to_string().parse::<f64>().ok()?.partial_cmp(number),
        // Lists are only tested for equality, so `Less` stands for "not equal".
        Operand::Numbers(numbers) => {
            let mut pairs = value.items().iter().zip(numbers);
            let is_alike = pairs.all(|(item, number)| compare(item, number) == Some(Ordering::Equal));
            Some(if is_alike { value.items().len().cmp(&numbers.len()) } else { Ordering::Less })
        }
        Operand::Version(parts) => Some(operand::version_parts(value.as_str()?)?.cmp(parts)),
        Operand::Field(_) => None,
        Operand::Sm(number) => Some(Arch::from_value(value)?.sm_number()?.cmp(number)),
        Operand::Address(address) => Some(PciAddress::parse(value.as_str()?)?.cmp(address)),
        // An unrecognized key has no declared type, so it is compared as a number if both sides are numbers.
        Operand::Text(text) if value.as_f64().is_some() && text.parse::<f64>().is_ok() => {
            value.as_f64()?.partial_cmp(&text.parse().ok()?)
        }
        Operand::Text(text) => Some(value.to_string().to_lowercase().cmp(text)),
    }
}
