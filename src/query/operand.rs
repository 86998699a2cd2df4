//! Parses the right-hand side of a condition.
//!
//! A value that cannot be parsed completely is rejected, because using only a part of it could pass a condition that
//! should fail.

use super::field::Field;
use crate::model::{Arch, Error, PciAddress, Shape, Unit, keys};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Contains,
    NotContains,
}

impl Operator {
    fn is_ordered(self) -> bool {
        matches!(self, Operator::Less | Operator::AtMost | Operator::Greater | Operator::AtLeast)
    }

    /// Returns whether the operator is `~` or `!~`.
    pub fn is_search(self) -> bool {
        matches!(self, Operator::Contains | Operator::NotContains)
    }

    /// Returns whether the operator is `!=` or `!~`. With these, a typo in the value makes the condition true.
    pub fn is_negative(self) -> bool {
        matches!(self, Operator::NotEqual | Operator::NotContains)
    }
}

#[derive(Clone, Debug)]
pub enum Operand {
    Bool(bool),
    /// An integer. It is not stored as `f64`, so that it stays exact above 2^53.
    Integer(i128),
    Fraction(f64),
    /// A comma-separated list of numbers.
    Numbers(Vec<Operand>),
    Version(Vec<u64>),
    Sm(u32),
    Address(PciAddress),
    /// Text, converted to lowercase.
    Text(String),
    /// Another field of the same device.
    Field(Field),
}

pub fn parse(field: &Field, operator: Operator, value: &str) -> Result<Operand, String> {
    let (name, unit, lower) = (field.name(), field.unit(), value.to_lowercase());
    let (is_list, has_records) = (field.is_list(), field.keys().iter().any(|key| matches!(key.shape, Shape::Record)));
    let unordered = || Err(format!("{name} has no order; use =, !=, ~ or !~"));
    if operator.is_search() {
        return match operator {
            // In a list of numbers, `~` matches a whole item: `peers~1` must not match 10.
            _ if is_list && !unit.is_text() && !has_records => number(field, value),
            Operator::NotContains => one_text(operator, &lower),
            _ => Ok(Operand::Text(lower)),
        };
    }
    match unit {
        _ if has_records => Err(format!("{name} is a list of records; use ~ or !~ to look for a value in any field")),
        Unit::Text | Unit::FpFlags | Unit::Bool | Unit::Flag if operator.is_ordered() => unordered(),
        _ if is_list && operator.is_ordered() => unordered(),
        _ if is_list && unit.is_text() => plain_text(&lower.replace(", ", ",")),
        _ if is_list => {
            value.split(',').map(|item| number(field, item.trim())).collect::<Result<_, _>>().map(Operand::Numbers)
        }
        Unit::Arch => architecture(operator, &lower),
        Unit::Version => version(field, operator, &lower),
        Unit::Text if field.keys() == [keys::PCI_ADDRESS.info()] => {
            PciAddress::parse(value).map(Operand::Address).ok_or_else(|| format!("'{value}' is not a PCI address"))
        }
        Unit::Text | Unit::FpFlags => one_text(operator, &lower),
        Unit::Bool | Unit::Flag => match lower.as_str() {
            "true" | "yes" | "on" | "1" => Ok(Operand::Bool(true)),
            "false" | "no" | "off" | "0" => Ok(Operand::Bool(false)),
            _ => Err(format!("{name} is true or false, not '{value}'")),
        },
        Unit::Unknown if !operator.is_ordered() => plain_text(&lower),
        _ => number(field, value),
    }
}

/// Returns the field that `value` names, if any, as in `pci.width=pci.max_width`. Fails unless both fields are numbers
/// in compatible units.
pub fn other_field(
    field: &Field,
    value: &str,
    parse: impl Fn(&str) -> Result<Field, Error>,
) -> Result<Option<Field>, String> {
    if !value.starts_with(char::is_alphabetic) {
        return Ok(None);
    }
    if !field.is_one_number() {
        // Comparing with the key's name as literal text would make `!=` always true.
        let is_a_key = value.contains('.') && parse(value).is_ok();
        return if is_a_key { Err("only numbers can be compared with another key".into()) } else { Ok(None) };
    }
    let other = match parse(value) {
        Ok(other) => other,
        Err(error) if value.contains('.') && field.unit() != Unit::Unknown => return Err(error.to_string()),
        Err(_) => return Ok(None),
    };
    let [ours, theirs] = [field, &other].map(Field::unit_name);
    let last_suffix = |field: &Field| Some(field.keys().first()?.unit().suffixes().last()?.0);
    let is_convertible = last_suffix(field).is_some() && last_suffix(field) == last_suffix(&other);
    match other.is_one_number() {
        true if is_convertible || ours.eq_ignore_ascii_case(&theirs) => Ok(Some(other)),
        true => Err(format!("the units differ: {} has {ours}, and {} has {theirs}", field.name(), other.name())),
        false if field.unit() == Unit::Unknown => Ok(None),
        false => Err(format!("{} is not a number", other.name())),
    }
}

/// Accepts literal text. Wildcards, regular expressions and quotes are rejected, because they would match nothing and
/// make `!=` always true.
fn plain_text(value: &str) -> Result<Operand, String> {
    if value.contains(['*', '?']) || value.starts_with(['~', '^']) || value.ends_with('$') {
        Err("patterns are not supported; use ~ to match a substring".into())
    } else if value.starts_with(['"', '\'']) {
        Err("the quotes would be part of the value; remove them".into())
    } else {
        Ok(Operand::Text(value.into()))
    }
}

fn one_text(operator: Operator, value: &str) -> Result<Operand, String> {
    // A comma does not separate values in a CPU list (`0-3,8-11`), or in text with parentheses, such as some driver
    // names.
    let is_cpu_list = value.chars().all(|c| c.is_ascii_digit() || ",-".contains(c));
    let has_commas = value.contains(',') && !is_cpu_list && !value.contains('(');
    let has_several = has_commas || ["|", "&&", ";", " or ", " and "].iter().any(|sign| value.contains(sign));
    if operator.is_negative() && has_several {
        return Err("!= and !~ take one value; give a separate condition for each value".into());
    }
    plain_text(value)
}

fn architecture(operator: Operator, value: &str) -> Result<Operand, String> {
    if !operator.is_ordered() {
        return Ok(Operand::Text(value.into()));
    }
    let sm_number = Arch::new(value).and_then(|arch| arch.sm_number());
    sm_number.map(Operand::Sm).ok_or_else(|| "only NVIDIA's architectures, such as sm_80, have an order".into())
}

fn version(field: &Field, operator: Operator, value: &str) -> Result<Operand, String> {
    let is_dotted = |text: &str| text.split('.').all(|part| part.parse::<u64>().is_ok() && !part.starts_with('+'));
    if let Some(parts) = version_parts(value).filter(|_| is_dotted(value)) {
        return Ok(Operand::Version(parts));
    }
    if operator.is_ordered() {
        return Err(format!("'{value}' cannot be compared with < or >; give a version of only numbers and dots"));
    }
    // A version with a suffix is compared as text: `6.8.0-45-generic`, or OpenCL's `3602.0 (HSA1.1,LC)`.
    let (numbers, suffix) = split_number(value);
    let is_one_suffix = !suffix.contains([',', ' ', '|', ';', '/']) || suffix.contains('(');
    let is_a_range = suffix.strip_prefix('-').is_some_and(|end| end.contains('.') && is_dotted(end));
    let has_suffix = numbers.contains('.') && is_dotted(numbers) && is_one_suffix && !is_a_range;
    // A mistyped version equals no real version, so `!=` would always be true. After the version number, `!=` therefore
    // accepts only two styles of suffix: OpenCL's, as in
    // `3602.0 (HSA1.1,LC)`, and a kernel release's, as in `6.8.0-45-generic`.
    let is_opencl_suffix = field.keys().iter().any(|key| !key.is_common()) && suffix.starts_with(" (");
    let has_suffix =
        has_suffix && (operator != Operator::NotEqual || is_opencl_suffix || is_kernel_release(numbers, suffix));
    let is_in_words = operator == Operator::Equal && numbers.is_empty() && value.contains(' ');
    if has_suffix || is_in_words {
        plain_text(value)
    } else {
        Err(format!("'{value}' is not one version; for a range, give two conditions, with >= and <"))
    }
}

/// Returns whether a version looks like a kernel release, such as `6.8.0-45-generic`. Two components followed by a
/// plain number, as in `570.86-580`, are a range and do not qualify.
fn is_kernel_release(numbers: &str, suffix: &str) -> bool {
    let Some(rest) = suffix.strip_prefix(['-', '+', '_']).filter(|rest| !rest.is_empty()) else { return false };
    let ends_a_range = rest.parse::<u64>().is_ok() && numbers.matches('.').count() < 2;
    !ends_a_range && rest.chars().all(|c| c.is_ascii_alphanumeric() || ".-_+~".contains(c))
}

/// Returns the leading numeric components of a version. Trailing zeros are removed, so that 12.0 equals 12.
pub fn version_parts(text: &str) -> Option<Vec<u64>> {
    let dotted = split_number(text).0.trim_end_matches('.');
    let mut parts = dotted.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>()?;
    while parts.last() == Some(&0) {
        parts.pop();
    }
    Some(parts)
}

fn number(field: &Field, value: &str) -> Result<Operand, String> {
    let not_a_number = || format!("'{value}' is not a number");
    if let Some(hex) = value.strip_prefix("0x").or(value.strip_prefix("0X")) {
        let number = i128::from_str_radix(hex, 16).ok().filter(|_| !hex.starts_with(['+', '-']));
        return number.map(Operand::Integer).ok_or_else(not_a_number);
    }
    if let Ok(integer) = value.parse() {
        return Ok(Operand::Integer(integer));
    }
    let (digits, suffix) = split_number(value);
    let number: f64 = digits.parse().map_err(|_| not_a_number())?;
    if suffix.is_empty() {
        return Ok(Operand::Fraction(number));
    }
    let (given, own) = field.unit().sizes(suffix.trim()).ok_or_else(|| field.wrong_unit(suffix.trim()))?;
    // Rounding before the division makes 1.7 GHz exactly 1700 MHz.
    Ok(Operand::Fraction((number * given).round() / own))
}

/// Splits `text` after its leading digits and dots.
pub fn split_number(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()))
}
