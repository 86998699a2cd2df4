//! `FromStr` for the types that users type. Unlike `parse`, these accept only the keys of this version of gpuq.

use std::str::FromStr;

use super::{Condition, DeviceSelector, Field};
use crate::model::{Backend, Error, ErrorKind, PciAddress, Vendor};

/// Implements `FromStr` with a function that takes the text.
macro_rules! from_str {
    ($($type:ty => $parse:expr;)*) => {$(
        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<$type, Error> {
                $parse(text)
            }
        }
    )*};
}

from_str! {
    Condition => |text| Condition::parse(text, &[]);
    DeviceSelector => |text| DeviceSelector::parse(text, &[]);
    Field => |text| Field::parse(text, &[]);
    Backend => |text| found(Backend::named(text), text, "a backend");
    PciAddress => |text| found(PciAddress::parse(text), text, "a PCI address");
    Vendor => |text| found(Vendor::all().find(|own| own.name().eq_ignore_ascii_case(text)), text, "a vendor");
}

fn found<T>(value: Option<T>, text: &str, kind: &str) -> Result<T, Error> {
    value.ok_or_else(|| Error::new(ErrorKind::BadQuery, format!("'{text}' is not {kind}")))
}
