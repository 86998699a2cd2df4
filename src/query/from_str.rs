//! `FromStr` implementations for the query types. Unlike the `parse` functions, they take no snapshots, so they accept
//! only the keys that this version of gpuq defines.

use std::str::FromStr;

use super::{Condition, DeviceSelector, Field};
use crate::model::{Backend, Error, PciAddress, Vendor};

/// Implements `FromStr` for each type by calling the given parsing function.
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
    value.ok_or_else(|| Error::bad_query(format!("'{text}' is not {kind}")))
}
