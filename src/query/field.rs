//! Resolves the key names that users type, and reads their values from a device.

use std::collections::BTreeSet;

use serde::Serialize;
use wildmatch::WildMatch;

use super::{field_names, guess};
use crate::model::{
    Arch, Convert, DeviceReport, Error, KeyInfo, Missing, PciAddress, Snapshot, Status, Unit, Value, keys,
};
use crate::{catalogue, format};

const HOST_NAME: &str = "host.name";

type HostReader = fn(&Snapshot) -> Option<&str>;

/// The properties of the host that can be queried like a key of any device.
const HOST_FIELDS: [(&str, HostReader); 5] = [
    (HOST_NAME, |snapshot| snapshot.host.name.as_deref()),
    ("host.os", |snapshot| Some(snapshot.host.os().name())),
    ("host.cpu", |snapshot| snapshot.host.cpu.as_deref()),
    ("host.distribution", |snapshot| snapshot.host.distribution.as_deref()),
    ("host.gpuq_version", |snapshot| snapshot.host.gpuq_version.as_deref()),
];

/// The time of the snapshot. No pattern matches this field, because it would make every comparison differ.
const TIME: (&str, HostReader) = ("time", |snapshot| snapshot.time.as_deref());

/// The `nvidia-smi --query-gpu` names that gpuq accepts, each with its key and output format.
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

/// A key, named in any of the forms that `gpuq -q` accepts.
///
/// Names are case-insensitive. A name can be a full key name, a vendor's field name alone (`warpSize`) or an nvidia-smi
/// name (`compute_cap`), and it can end with a unit, as in `memory.free:MiB`.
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
    /// The value converted to another unit and rounded down.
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
    /// Parses a field. A key that this version of gpuq does not define is accepted if one of `snapshots` has it.
    pub fn parse(text: &str, snapshots: &[Snapshot]) -> Result<Field, Error> {
        let Some((name, suffix)) = text.split_once(':') else { return Field::named(text.trim(), snapshots) };
        let (field, suffix) = (Field::named(name.trim(), snapshots)?, suffix.trim());
        let (asked, own) = field.unit().sizes(suffix).ok_or_else(|| Error::bad_query(field.wrong_unit(suffix)))?;
        let view = View::Scaled { multiplier: own as i128, divisor: asked as i128 };
        Ok(Field { name: format!("{}:{suffix}", field.name), view, ..field })
    }

    /// Returns a field for every key that matches a pattern with `*` or `?`, such as `compute.*`. Text without a
    /// wildcard is parsed by [`parse`](Self::parse).
    pub fn matching(text: &str, snapshots: &[Snapshot]) -> Result<Vec<Field>, Error> {
        if !text.contains(['*', '?']) {
            return Ok(vec![Field::parse(text, snapshots)?]);
        }
        let (pattern, unit) = text.split_at(text.find(':').unwrap_or(text.len()));
        let unrecognized: BTreeSet<&KeyInfo> = unrecognized_keys(snapshots).collect();
        let host_fields = HOST_FIELDS.map(Field::of_host);
        let all = catalogue::all().map(Field::from).chain(unrecognized.into_iter().map(Field::from)).chain(host_fields);
        let matcher = WildMatch::new_case_insensitive(pattern.trim());
        let mut fields: Vec<Field> = all.filter(|field| matcher.matches(field.name())).collect();
        if fields.is_empty() {
            return Err(Error::bad_query(format!("no key matches '{}'; `gpuq keys` lists them", pattern.trim())));
        }
        if !unit.is_empty() {
            let with_unit = |field: &Field| Field::parse(&format!("{}{unit}", field.name), snapshots).ok();
            fields = fields.iter().filter_map(with_unit).collect();
        }
        if fields.is_empty() {
            return Err(Error::bad_query(format!("no key that matches '{text}' takes that unit")));
        }
        Ok(fields)
    }

    /// Returns the field `host.name`, which can be read on any device.
    pub(crate) fn host_name() -> Field {
        Field::of_host(HOST_FIELDS[0])
    }

    /// Returns the names to offer in shell completions and in suggestions for a misspelled key.
    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        catalogue::all().map(KeyInfo::name).chain([HOST_NAME, TIME.0]).chain(ALIASES.map(|(alias, ..)| alias))
    }

    /// Returns the vendor's field name, such as `warpSize`, if that name alone selects the key. Otherwise returns the
    /// key's full name.
    pub(crate) fn short_name(key: &KeyInfo) -> &str {
        let is_an_alias = ALIASES.iter().any(|(alias, ..)| *alias == key.field());
        if !is_an_alias && field_names::is_selected_by_field(key) { key.field() } else { key.name() }
    }

    /// Returns the field's name, which is used as its column heading.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the keys that the field reads. On each device, the first of them that is present supplies the value.
    pub fn keys(&self) -> Vec<&KeyInfo> {
        self.keys.iter().collect()
    }

    /// Returns the unit of the field's value. A field that has a unit suffix is a plain [`Unit::Count`].
    pub fn unit(&self) -> Unit {
        match self.view {
            View::Plain => self.keys[0].unit(),
            View::Host(_) | View::BusId => Unit::Text,
            View::ComputeCapability => Unit::Version,
            View::Scaled { .. } => Unit::Count,
        }
    }

    /// Returns the field's value on a device of the snapshot, or the reason why the value is missing.
    pub fn get(&self, snapshot: &Snapshot, device: &DeviceReport) -> Result<Value, Missing> {
        self.at_path(snapshot, device).1
    }

    /// Returns the field's JSON path, together with its value or the reason why the value is missing.
    fn at_path(&self, snapshot: &Snapshot, device: &DeviceReport) -> (&str, Result<Value, Missing>) {
        self.read(snapshot, device).unwrap_or_else(|| match &self.keys[..] {
            [key] if device.facts.fact(key).is_none() => (&self.name, Err(device.why_absent(key))),
            _ => (&self.name, Err(Missing::not_applicable())),
        })
    }

    /// Returns the fields of one device as a JSON object, nested as in a snapshot. If any value is missing, the member
    /// `missing` holds the reasons.
    pub(crate) fn nested(fields: &[Field], snapshot: &Snapshot, device: &DeviceReport) -> impl Serialize + use<> {
        let facts: Vec<_> = fields.iter().map(|field| field.at_path(snapshot, device)).collect();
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

    /// Returns the name of the unit that the user requested, or else the name of the key's own unit.
    pub(crate) fn unit_name(&self) -> String {
        match (self.name.split_once(':'), self.unit()) {
            (Some((_, "B")), _) => Unit::Bytes.name().into(),
            (Some((_, suffix)), _) => suffix.into(),
            (None, Unit::Count) => "none".into(),
            (None, unit) => unit.name().into(),
        }
    }

    /// Returns the size of the field's unit in the base unit, such as 1048576 for `memory.free:MiB`. This is used to
    /// compare two fields that have different units.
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
            format!("'{suffix}' is not a unit of {}; use one of {}", self.name, known.join(", "))
        }
    }

    fn of_host((name, reader): (&str, HostReader)) -> Field {
        Field { name: name.into(), keys: Vec::new(), view: View::Host(reader) }
    }

    fn named(name: &str, snapshots: &[Snapshot]) -> Result<Field, Error> {
        let is_named = |known: &str| known.eq_ignore_ascii_case(name);
        if let Some(entry) = HOST_FIELDS.into_iter().chain([TIME]).find(|(known, _)| is_named(known)) {
            return Ok(Field::of_host(entry));
        }
        if let Some((alias, key, view)) = ALIASES.into_iter().find(|(alias, ..)| is_named(alias)) {
            return Ok(Field { name: alias.into(), keys: vec![key.clone()], view });
        }
        if let Some(key) = catalogue::all().find(|key| is_named(key.name())) {
            return Ok(key.into());
        }
        if let Some(key) = unrecognized_keys(snapshots).find(|key| is_named(key.name())) {
            return Ok(key.into());
        }
        if name.is_empty() {
            return Err(Error::bad_query("a key name is empty; `gpuq keys` lists the keys"));
        }
        let matches = field_names::keys_with(name);
        let Some((_, spelling)) = matches.first() else {
            let names = guess::suggestions(name, &Field::names().collect::<Vec<_>>()).join("' or '");
            let hint = if names.is_empty() { String::new() } else { format!(" did you mean '{names}'?") };
            return Err(Error::bad_query(format!("unknown key '{name}';{hint} `gpuq keys` lists the keys")));
        };
        let keys = matches.iter().map(|&(key, _)| key.clone()).collect();
        Ok(Field { name: (*spelling).into(), keys, view: View::Plain })
    }

    /// Returns the field's JSON path, with its value or the reason why the value is missing. Returns `None` if the
    /// device has neither, and the backend's status gives no reason either.
    fn read<'a>(&'a self, snapshot: &Snapshot, device: &DeviceReport) -> Option<(&'a str, Result<Value, Missing>)> {
        if let View::Host(reader) = self.view {
            let absent = || match self.name.as_str() {
                HOST_NAME => Missing::other("the snapshot has no host name"),
                _ => Missing::other("the snapshot does not record it"),
            };
            return Some((&self.name, reader(snapshot).map(|text| Value::Text(text.into())).ok_or_else(absent)));
        }
        let path = |key: &'a KeyInfo| if matches!(self.view, View::Plain) { key.name() } else { self.name.as_str() };
        let Some((key, fact)) = self.keys.iter().find_map(|key| Some((key, device.facts.fact(key)?))) else {
            return self.keys.iter().find_map(|key| Some((path(key), Err(why_unreported(snapshot, device, key)?))));
        };
        match fact {
            Ok(value) => Some((path(key), Ok(self.convert(value)?))),
            Err(reason) => Some((path(key), Err(reason.clone()))),
        }
    }

    fn convert(&self, value: &Value) -> Option<Value> {
        match (self.view, value) {
            (View::Plain | View::Host(_), _) => Some(value.clone()),
            (View::ComputeCapability, _) => Arch::from_value(value)?.compute_capability().map(Value::Text),
            (View::BusId, _) => Some(Value::Text(PciAddress::from_value(value)?.to_nvidia_smi_format())),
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

/// Returns the keys in the snapshots that this version of gpuq does not define.
fn unrecognized_keys(snapshots: &[Snapshot]) -> impl Iterator<Item = &KeyInfo> {
    let devices = snapshots.iter().flat_map(Snapshot::cards).flat_map(DeviceReport::with_subdevices);
    devices.flat_map(|device| device.facts.unrecognized_keys())
}

/// Returns why the key's backend reported nothing at all about a GPU of its own vendor. Returns `None` if the backend
/// is not specific to that vendor, or if it did report on the GPU.
fn why_unreported(snapshot: &Snapshot, device: &DeviceReport, key: &KeyInfo) -> Option<Missing> {
    let backend = key.backend().filter(|backend| backend.vendor() == Some(device.vendor()))?;
    if snapshot.parent_gpu(device).with_subdevices().any(|member| member.facts.has_any_from(backend)) {
        return None;
    }
    let title = backend.title();
    Some(match snapshot.report(backend).filter(|report| report.status != Status::Skipped) {
        _ if !device.is_reachable() => Missing::other("the GPU is inaccessible"),
        None => Missing::not_asked(title),
        Some(report) if report.status.is_partial() => report.as_reason(),
        Some(report) if report.status == Status::NotInstalled => Missing::other(format!("{title} is not installed")),
        Some(_) => Missing::other(format!("{title} does not list it")),
    })
}
