//! The ways in which `--device` names a device.

use std::fmt;
use std::ops::RangeInclusive;

use crate::model::{Backend, DeviceReport, Error, KeyInfo, PciAddress, RuntimeIndex, Snapshot, keys, parse_index};
use crate::vendor_spec;

/// A longer number beside a dash is the start of a UUID.
const MAX_RANGE_DIGITS: usize = 3;

/// One way to name devices: an index (`1`, `1.0`), a range of indices (`2-5`), a runtime's index (`hip:1`), a PCI
/// address or the start of a UUID.
#[derive(Clone, Debug)]
pub struct DeviceSelector {
    selector: Selector,
    text: String,
}

#[derive(Clone, Debug)]
enum Selector {
    Index(u32, Option<u32>),
    Range(RangeInclusive<u32>),
    Runtime(RuntimeIndex),
    Address(PciAddress),
    /// In lower case, without dashes.
    UuidPrefix(String),
}

impl DeviceSelector {
    /// Reads a selector. A backend that only a newer gpuq knows is found if one of `snapshots` has it.
    pub fn parse(text: &str, snapshots: &[Snapshot]) -> Result<DeviceSelector, Error> {
        let (text, prefix) = (text.trim(), squeezed(text.trim()));
        let range = range(text);
        if let Some((first, last)) = range.clone().filter(RangeInclusive::is_empty).map(RangeInclusive::into_inner) {
            return Err(Error::bad_query(format!("the range '{text}' runs backwards; write {last}-{first}")));
        }
        let is_hex = !digits(&prefix).is_empty() && digits(&prefix).chars().all(|c| c.is_ascii_hexdigit());
        // Digits alone are an index, however many there are.
        let is_uuid = is_hex && !text.starts_with('-') && !text.chars().all(|c| c.is_ascii_digit());
        let selector = parse_index(text)
            .map(|(index, subindex)| Selector::Index(index, subindex))
            .or(range.map(Selector::Range))
            .or_else(|| runtime_index(text, snapshots).map(Selector::Runtime))
            .or_else(|| PciAddress::parse(text).map(Selector::Address))
            .or_else(|| is_uuid.then_some(Selector::UuidPrefix(prefix)));
        selector.map(|selector| DeviceSelector { selector, text: text.into() }).ok_or_else(|| {
            let ways =
                "an index (1, 1.0), a range (2-5), a runtime's index (hip:1), a PCI address or the start of a UUID";
            Error::bad_query(format!("'{text}' names no device; give {ways}"))
        })
    }

    /// Whether it names its device by the start of a UUID.
    pub(crate) fn is_by_uuid(&self) -> bool {
        matches!(self.selector, Selector::UuidPrefix(_))
    }

    /// The key that a survey must ask for, if the selector needs one.
    pub(super) fn key(&self) -> Option<&'static KeyInfo> {
        match self.selector {
            Selector::Runtime(_) => Some(keys::SEEN_BY.info()),
            Selector::UuidPrefix(_) => Some(keys::UUID.info()),
            Selector::Index(..) | Selector::Range(_) | Selector::Address(_) => None,
        }
    }

    pub(super) fn may_name_a_subdevice(&self) -> bool {
        match &self.selector {
            Selector::Index(_, subindex) => subindex.is_some(),
            Selector::UuidPrefix(prefix) => !prefix.starts_with("gpu"),
            Selector::Range(_) | Selector::Runtime(_) | Selector::Address(_) => false,
        }
    }

    /// Whether `devices` has all that the selector names: every index of a range, or else one device.
    pub(super) fn is_met_by(&self, devices: &[&DeviceReport]) -> bool {
        match &self.selector {
            Selector::Range(range) => range.clone().all(|index| devices.iter().any(|device| device.index() == index)),
            _ => devices.iter().any(|device| self.names(device)),
        }
    }

    pub(super) fn names(&self, device: &DeviceReport) -> bool {
        match &self.selector {
            Selector::Range(range) => range.contains(&device.index()),
            Selector::Index(index, subindex) => {
                device.index() == *index && (subindex.is_none() || device.subindex() == *subindex)
            }
            // A split card is also seen by its subdevices' indices, and those name the subdevice.
            Selector::Runtime(index) => {
                let has_it = |device: &DeviceReport| device.seen_by().contains(index);
                has_it(device) && !device.subdevices.iter().any(has_it)
            }
            Selector::Address(address) => {
                let as_a_part = vendor_spec::subdevices(device.vendor()).and_then(|spec| (spec.own_address)(device));
                device.address() == Some(*address) || as_a_part == Some(*address)
            }
            Selector::UuidPrefix(prefix) => {
                let uuid = device.facts.text(keys::UUID).map(squeezed);
                uuid.is_some_and(|uuid| uuid.starts_with(prefix) || digits(&uuid).starts_with(prefix))
            }
        }
    }
}

fn range(text: &str) -> Option<RangeInclusive<u32>> {
    let end = |digits: &str| {
        let is_short = digits.len() <= MAX_RANGE_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse().ok().filter(|_| is_short)
    };
    let (first, last) = text.split_once('-')?;
    Some(end(first)?..=end(last)?)
}

fn squeezed(uuid: &str) -> String {
    uuid.to_lowercase().replace('-', "")
}

fn digits(squeezed: &str) -> &str {
    squeezed.trim_start_matches("gpu").trim_start_matches("mig")
}

/// A backend of a newer gpuq can be named too, if one of the snapshots has it.
fn runtime_index(text: &str, snapshots: &[Snapshot]) -> Option<RuntimeIndex> {
    let index = RuntimeIndex::parse(text)?;
    match Backend::named(&index.backend) {
        Some(backend) => Some(RuntimeIndex { backend: backend.name().into(), ..index }),
        None => {
            let mut reports = snapshots.iter().flat_map(|snapshot| &snapshot.backends);
            reports.any(|report| report.name == index.backend).then_some(index)
        }
    }
}

/// As it was typed.
impl fmt::Display for DeviceSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(f)
    }
}
