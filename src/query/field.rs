//! A key as a user names it.

use std::collections::BTreeSet;

use serde::Serialize;
use wildmatch::WildMatch;

use super::{field_names, guess};
use crate::model::{
    Arch, Convert, DeviceReport, Error, Host, KeyInfo, Missing, PciAddress, Snapshot, Status, Unit, Value, keys,
};
use crate::{catalogue, format};

const HOST_NAME: &str = "host.name";

type HostReader = fn(&Host) -> Option<&str>;

/// What the host has to offer on every row.
const HOST_FIELDS: [(&str, HostReader); 5] = [
    (HOST_NAME, |host| host.name.as_deref()),
    ("host.os", |host| Some(host.os().name())),
    ("host.cpu", |host| host.cpu.as_deref()),
    ("host.distribution", |host| host.distribution.as_deref()),
    ("host.gpuq_version", |host| host.gpuq_version.as_deref()),
];

/// nvidia-smi's names, and the keys behind them.
const ALIASES: [(&str, &KeyInfo, View); 18] = [
    ("compute_cap", keys::ARCH.info(), View::ComputeCapability),
    ("pci.bus_id", keys::PCI_ADDRESS.info(), View::BusId),
    ("gpu_bus_id", keys::PCI_ADDRESS.info(), View::BusId),
    ("driver_version", keys::DRIVER_VERSION.info(), View::Plain),
    ("vbios_version", keys::VBIOS.info(), View::Plain),
    ("gpu_name", keys::NAME.info(), View::Plain),
    ("gpu_uuid", keys::UUID.info(), View::Plain),
    ("utilization.gpu", keys::UTILIZATION.info(), View::Plain),
    ("temperature.gpu", keys::TEMPERATURE.info(), View::Plain),
    ("pcie.link.width.current", keys::PCI_WIDTH.info(), View::Plain),
    ("pcie.link.width.max", keys::PCI_MAX_WIDTH.info(), View::Plain),
    ("pcie.link.gen.current", keys::PCI_GEN.info(), View::Plain),
    ("pcie.link.gen.gpumax", keys::PCI_MAX_GEN.info(), View::Plain),
    ("clocks.max.sm", keys::COMPUTE_CLOCK.info(), View::Plain),
    ("clocks.max.memory", keys::MEMORY_CLOCK.info(), View::Plain),
    ("clocks.sm", keys::COMPUTE_CLOCK_NOW.info(), View::Plain),
    ("ecc.errors.corrected.volatile.total", keys::ECC_CORRECTED.info(), View::Plain),
    ("ecc.errors.uncorrected.volatile.total", keys::ECC_UNCORRECTED.info(), View::Plain),
];

/// A key as `gpuq -q` takes it: in any letter case, by the vendor's field name alone, by nvidia-smi's name,
/// or with a unit, as in `memory.free:MiB`.
#[derive(Clone, Debug)]
pub struct Field {
    name: String,
    keys: Vec<KeyInfo>,
    view: View,
}

#[derive(Clone, Copy, Debug)]
enum View {
    Plain,
    Host(HostReader),
    ComputeCapability,
    BusId,
    /// In another unit, rounded down.
    Scaled {
        multiplier: i128,
        divisor: i128,
    },
}

impl From<&KeyInfo> for Field {
    fn from(key: &KeyInfo) -> Field {
        Field { name: key.name().into(), keys: vec![key.clone()], view: View::Plain }
    }
}

impl Field {
    /// Reads a field. A key that only a later gpuq knows is found if one of `snapshots` has it.
    pub fn parse(text: &str, snapshots: &[Snapshot]) -> Result<Field, Error> {
        let Some((name, suffix)) = text.split_once(':') else { return Field::named(text.trim(), snapshots) };
        let (field, suffix) = (Field::named(name.trim(), snapshots)?, suffix.trim());
        let (asked, own) = field.unit().sizes(suffix).ok_or_else(|| Error::bad_query(field.wrong_unit(suffix)))?;
        let view = View::Scaled { multiplier: own as i128, divisor: asked as i128 };
        Ok(Field { name: format!("{}:{suffix}", field.name), view, ..field })
    }

    /// As [`parse`](Self::parse), but a name with `*` or `?` gives every key that it matches, as in `compute.*`.
    pub fn matching(text: &str, snapshots: &[Snapshot]) -> Result<Vec<Field>, Error> {
        if !text.contains(['*', '?']) {
            return Ok(vec![Field::parse(text, snapshots)?]);
        }
        let (pattern, unit) = text.split_at(text.find(':').unwrap_or(text.len()));
        let devices = snapshots.iter().flat_map(Snapshot::cards).flat_map(DeviceReport::with_subdevices);
        let unrecognized: BTreeSet<&KeyInfo> = devices.flat_map(|device| device.facts.unrecognized_keys()).collect();
        let of_host = HOST_FIELDS.map(Field::of_host);
        let all = catalogue::all().map(Field::from).chain(unrecognized.into_iter().map(Field::from)).chain(of_host);
        let matcher = WildMatch::new_case_insensitive(pattern.trim());
        let mut fields: Vec<Field> = all.filter(|field| matcher.matches(field.name())).collect();
        if fields.is_empty() {
            return Err(Error::bad_query(format!("no key matches '{}'; `gpuq keys` lists them", pattern.trim())));
        }
        if !unit.is_empty() {
            fields = fields
                .iter()
                .filter_map(|field| Field::parse(&format!("{}{unit}", field.name), snapshots).ok())
                .collect();
        }
        if fields.is_empty() {
            Err(Error::bad_query(format!("no key that matches '{text}' takes that unit")))
        } else {
            Ok(fields)
        }
    }

    /// `host.name`, which every row offers.
    pub(crate) fn host_name() -> Field {
        Field::of_host(HOST_FIELDS[0])
    }

    /// Every name that is worth offering to someone who is typing one.
    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        catalogue::all().map(KeyInfo::name).chain([HOST_NAME]).chain(ALIASES.map(|(alias, ..)| alias))
    }

    /// Returns the vendor's own name for the key if that selects the key, and otherwise the key's full name.
    pub(crate) fn short_name(key: &KeyInfo) -> &str {
        let is_an_alias = ALIASES.iter().any(|(alias, ..)| *alias == key.field());
        if !is_an_alias && field_names::is_selected_by_field(key) { key.field() } else { key.name() }
    }

    /// The heading of its column.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The keys behind it. The first that a row has gives its value.
    pub fn keys(&self) -> Vec<&KeyInfo> {
        self.keys.iter().collect()
    }

    /// What its value measures.
    pub fn unit(&self) -> Unit {
        match self.view {
            View::Plain => self.keys[0].unit(),
            View::Host(_) | View::BusId => Unit::Text,
            View::ComputeCapability => Unit::Version,
            View::Scaled { .. } => Unit::Count,
        }
    }

    /// Its value on one of the snapshot's rows, or the reason for its absence.
    pub fn get(&self, snapshot: &Snapshot, row: &DeviceReport) -> Result<Value, Missing> {
        self.at_path(snapshot, row).1
    }

    /// Returns its JSON path, and its value or the reason for its absence.
    fn at_path(&self, snapshot: &Snapshot, row: &DeviceReport) -> (&str, Result<Value, Missing>) {
        self.read(snapshot, row).unwrap_or_else(|| match &self.keys[..] {
            [key] if row.facts.fact(key).is_none() => (&self.name, Err(row.why_absent(key))),
            _ => (&self.name, Err(Missing::not_applicable())),
        })
    }

    /// These fields of one row, nested as in a snapshot. `missing` has the reasons, if there are any.
    pub(crate) fn nested(fields: &[Field], snapshot: &Snapshot, row: &DeviceReport) -> impl Serialize + use<> {
        let facts: Vec<_> = fields.iter().map(|field| field.at_path(snapshot, row)).collect();
        let (mut object, missing) = format::nest(facts.iter().map(|(path, fact)| (*path, fact)));
        if !missing.is_empty() {
            object.insert("missing".into(), missing.into());
        }
        object
    }

    pub(crate) fn is_list(&self) -> bool {
        self.keys.iter().any(KeyInfo::is_list)
    }

    pub(crate) fn is_one_number(&self) -> bool {
        let unit = self.unit();
        !unit.is_text() && !matches!(unit, Unit::Bool | Unit::Flag) && self.keys.iter().all(|key| !key.is_list())
    }

    /// The unit that was asked for, or else the key's own.
    pub(crate) fn unit_name(&self) -> String {
        match (self.name.split_once(':'), self.unit()) {
            (Some((_, "B")), _) => Unit::Bytes.name().into(),
            (Some((_, suffix)), _) => suffix.into(),
            (None, Unit::Count) => "none".into(),
            (None, unit) => unit.name().into(),
        }
    }

    /// The size of this field's unit, on the scale that all units of its kind share.
    pub(crate) fn unit_size(&self) -> Option<f64> {
        let (key_unit, suffix) = (self.keys.first()?.unit(), self.name.split_once(':').map(|(_, suffix)| suffix));
        let (asked, own) = key_unit.sizes(suffix.or(key_unit.suffixes().first().map(|(name, _)| *name))?)?;
        Some(if suffix.is_some() { asked } else { own })
    }

    pub(crate) fn renamed(self, name: &str) -> Field {
        Field { name: name.into(), ..self }
    }

    pub(crate) fn wrong_unit(&self, suffix: &str) -> String {
        let known: Vec<_> = self.unit().suffixes().iter().map(|(name, _)| *name).collect();
        if known.is_empty() {
            format!("{} takes no unit, but was given '{suffix}'", self.name)
        } else {
            format!("'{suffix}' is no unit of {}; use one of {}", self.name, known.join(", "))
        }
    }

    fn of_host((name, reader): (&str, HostReader)) -> Field {
        Field { name: name.into(), keys: Vec::new(), view: View::Host(reader) }
    }

    fn named(name: &str, snapshots: &[Snapshot]) -> Result<Field, Error> {
        let is_named = |known: &str| known.eq_ignore_ascii_case(name);
        if let Some(of_host) = HOST_FIELDS.into_iter().find(|(known, _)| is_named(known)) {
            return Ok(Field::of_host(of_host));
        }
        if let Some((alias, key, view)) = ALIASES.into_iter().find(|(alias, ..)| is_named(alias)) {
            return Ok(Field { name: alias.into(), keys: vec![key.clone()], view });
        }
        if let Some(key) = catalogue::all().find(|key| is_named(key.name())) {
            return Ok(key.into());
        }
        let devices = snapshots.iter().flat_map(Snapshot::cards).flat_map(DeviceReport::with_subdevices);
        if let Some(key) = devices.flat_map(|device| device.facts.unrecognized_keys()).find(|key| is_named(key.name()))
        {
            return Ok(key.into());
        }
        if name.is_empty() {
            return Err(Error::bad_query("a key is empty; `gpuq keys` lists them"));
        }
        let keys = field_names::keys_with(name);
        let Some((_, spelling)) = keys.first() else {
            let offers: Vec<_> =
                guess::meant(name, &Field::names().collect::<Vec<_>>()).iter().map(|key| format!("'{key}'")).collect();
            let offer =
                if offers.is_empty() { String::new() } else { format!(" did you mean {}?", offers.join(" or ")) };
            return Err(Error::bad_query(format!("unknown key '{name}';{offer} `gpuq keys` lists the keys")));
        };
        Ok(Field {
            name: (*spelling).into(),
            keys: keys.iter().map(|&(key, _)| key.clone()).collect(),
            view: View::Plain,
        })
    }

    /// The JSON path and the fact, or `None` where the field does not apply.
    fn read(&self, snapshot: &Snapshot, row: &DeviceReport) -> Option<(&str, Result<Value, Missing>)> {
        if let View::Host(reader) = self.view {
            let absent = || match self.name.as_str() {
                HOST_NAME => Missing::other("the snapshot names no host"),
                _ => Missing::other("the snapshot does not say"),
            };
            return Some((&self.name, reader(&snapshot.host).map(|text| Value::Text(text.into())).ok_or_else(absent)));
        }
        let path = |key: &'_ KeyInfo| {
            self.keys
                .iter()
                .find(|own| *own == key && matches!(self.view, View::Plain))
                .map_or(&*self.name, KeyInfo::name)
        };
        let Some((key, fact)) = self.keys.iter().find_map(|key| Some((key, row.facts.fact(key)?))) else {
            return self.keys.iter().find_map(|key| Some((path(key), Err(why_unreported(snapshot, row, key)?))));
        };
        let path = path(key);
        match fact {
            Ok(value) => Some((path, Ok(self.convert(value)?))),
            Err(reason) => Some((path, Err(reason.clone()))),
        }
    }

    fn convert(&self, value: &Value) -> Option<Value> {
        match (self.view, value) {
            (View::Plain | View::Host(_), _) => Some(value.clone()),
            (View::ComputeCapability, _) => Arch::from_value(value)?.compute_capability().map(Value::Text),
            (View::BusId, _) => Some(Value::Text(PciAddress::from_value(value)?.as_nvidia_smi_prints())),
            (View::Scaled { .. }, Value::List(items)) => {
                items.iter().map(|item| self.convert(item)).collect::<Option<_>>().map(Value::List)
            }
            (View::Scaled { multiplier, divisor }, Value::Fraction(number)) => {
                Some(Value::Int((number * multiplier as f64 / divisor as f64) as i128))
            }
            (View::Scaled { multiplier, divisor }, _) => {
                Some(Value::Int(value.as_int()?.checked_mul(multiplier)? / divisor))
            }
        }
    }
}

/// Returns why a vendor's library has reported nothing about one of that vendor's GPUs. With `None`, the key does not
/// apply to the device.
fn why_unreported(snapshot: &Snapshot, row: &DeviceReport, key: &KeyInfo) -> Option<Missing> {
    let backend = key.backend().filter(|backend| backend.vendor() == Some(row.vendor()))?;
    if snapshot.parent_gpu(row).with_subdevices().any(|device| device.facts.has_any_from(backend)) {
        return None;
    }
    let title = backend.title();
    Some(match snapshot.report(backend).filter(|report| report.status != Status::Skipped) {
        _ if !row.is_reachable() => Missing::other("the GPU is inaccessible"),
        None => Missing::not_asked(title),
        Some(report) if report.status.is_partial() => report.as_reason(),
        Some(report) if report.status == Status::NotInstalled => Missing::other(format!("{title} is not installed")),
        Some(_) => Missing::other(format!("{title} does not list it")),
    })
}
