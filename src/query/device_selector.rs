//! Parses the arguments of `--device` and matches them against devices.

use std::fmt;
use std::ops::RangeInclusive;

use crate::model::{Backend, DeviceReport, Error, KeyInfo, PciAddress, RuntimeIndex, Snapshot, keys, parse_index};
use crate::vendor_spec;

/// The maximum number of digits at each end of a range such as `2-5`. Text with longer numbers, such as
/// `12345678-1234`, is parsed as a UUID prefix.
const MAX_RANGE_DIGITS: usize = 3;

/// An argument of `--device`: an index (`1`, `1.0`), a range of indices (`2-5`), a runtime's index (`hip:1`), a PCI
/// address or a UUID prefix.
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
    /// A UUID prefix, in lowercase and without dashes.
    UuidPrefix(String),
}

impl DeviceSelector {
    /// Parses a selector. A backend that this version of gpuq does not define is accepted if one of `snapshots` has it.
    pub fn parse(text: &str, snapshots: &[Snapshot]) -> Result<DeviceSelector, Error> {
        let (text, prefix) = (text.trim(), normalized(text.trim()));
        let range = range(text);
        if let Some((first, last)) = range.clone().filter(RangeInclusive::is_empty).map(RangeInclusive::into_inner) {
            return Err(Error::bad_query(format!("the range '{text}' is reversed; write {last}-{first}")));
        }
        let is_hex = !digits(&prefix).is_empty() && digits(&prefix).chars().all(|c| c.is_ascii_hexdigit());
        // Text that has only decimal digits is never a UUID prefix, even if it is too long to be an index.
        let is_uuid = is_hex && !text.starts_with('-') && !text.chars().all(|c| c.is_ascii_digit());
        let selector = parse_index(text)
            .map(|(index, subindex)| Selector::Index(index, subindex))
            .or(range.map(Selector::Range))
            .or_else(|| runtime_index(text, snapshots).map(Selector::Runtime))
            .or_else(|| PciAddress::parse(text).map(Selector::Address))
            .or_else(|| is_uuid.then_some(Selector::UuidPrefix(prefix)));
        selector.map(|selector| DeviceSelector { selector, text: text.into() }).ok_or_else(|| {
            let forms = "an index (1, 1.0), a range (2-5), a runtime's index (hip:1), a PCI address or a UUID prefix";
            Error::bad_query(format!("'{text}' is not a valid device; give {forms}"))
        })
    }

    /// Returns whether the selector is a UUID prefix.
    pub(crate) fn is_by_uuid(&self) -> bool {
        matches!(self.selector, Selector::UuidPrefix(_))
    }

    /// Returns the key that a survey must request for this selector to be matched, if any.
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

    /// Returns whether `devices` contains every index of a range, or at least one match for any other kind of selector.
    pub(super) fn is_satisfied_by(&self, devices: &[&DeviceReport]) -> bool {
        match &self.selector {
            Selector::Range(range) => range.clone().all(|index| devices.iter().any(|device| device.index() == index)),
            _ => devices.iter().any(|device| self.matches(device)),
        }
    }

    pub(super) fn matches(&self, device: &DeviceReport) -> bool {
        match &self.selector {
            Selector::Range(range) => range.contains(&device.index()),
            Selector::Index(index, subindex) => {
                device.index() == *index && (subindex.is_none() || device.subindex() == *subindex)
            }
            // A partitioned GPU also lists the runtime indices of its subdevices. Such an index selects the subdevice
            // and not the whole GPU.
            Selector::Runtime(index) => {
                let has_index = |device: &DeviceReport| device.seen_by().contains(index);
                has_index(device) && !device.subdevices.iter().any(has_index)
            }
            Selector::Address(address) => {
                let as_subdevice = vendor_spec::subdevices(device.vendor()).and_then(|spec| (spec.own_address)(device));
                device.address() == Some(*address) || as_subdevice == Some(*address)
            }
            Selector::UuidPrefix(prefix) => {
                let uuid = device.facts.text(keys::UUID).map(normalized);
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

fn normalized(uuid: &str) -> String {
    uuid.to_lowercase().replace('-', "")
}

fn digits(normalized: &str) -> &str {
    normalized.trim_start_matches("gpu").trim_start_matches("mig")
}

/// Parses a runtime's index such as `hip:1`. An unrecognized backend is accepted if one of the snapshots has it.
fn runtime_index(text: &str, snapshots: &[Snapshot]) -> Option<RuntimeIndex> {
    let index = RuntimeIndex::parse(text)?;
    if let Some(backend) = Backend::named(&index.backend) {
        return Some(RuntimeIndex { backend: backend.name().into(), ..index });
    }
    let mut reports = snapshots.iter().flat_map(|snapshot| &snapshot.backends);
    reports.any(|report| report.name == index.backend).then_some(index)
}

/// Formats the selector as the user typed it.
impl fmt::Display for DeviceSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(f)
    }
}
