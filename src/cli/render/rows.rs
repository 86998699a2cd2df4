//! Renders selected keys with one row per GPU, as tab-separated text, flat text, CSV, a table or JSON.

use super::output::Output;
use super::printable::printable;
use super::{grid, human};
use crate::{DeviceReport, Field, KeyInfo, Snapshot, keys};

/// The keys that `-f table` and `-f csv` show without `-q`. Together with `index`, they fit in 100 columns.
pub const OVERVIEW: [&KeyInfo; 7] = [
    keys::NAME.info(),
    keys::ARCH.info(),
    keys::COMPUTE_UNITS.info(),
    keys::MEMORY_TOTAL.info(),
    keys::MEMORY_FREE.info(),
    keys::PCI_ADDRESS.info(),
    keys::USABLE.info(),
];

pub fn all(snapshots: &[Snapshot]) -> impl Iterator<Item = (&Snapshot, &DeviceReport)> + Clone {
    snapshots.iter().flat_map(|snapshot| snapshot.gpus.iter().map(move |device| (snapshot, device)))
}

/// Returns `HOST:` if there are several snapshots, and otherwise an empty string.
pub fn host_prefix(snapshots: &[Snapshot], snapshot: &Snapshot) -> String {
    if snapshots.len() > 1 { format!("{}:", snapshot.title) } else { String::new() }
}

/// Returns the field's value without a unit, or an empty string if the value is unknown.
fn bare(field: &Field, snapshot: &Snapshot, device: &DeviceReport) -> String {
    field.get(snapshot, device).map_or(String::new(), |value| field.unit().bare(&value))
}

pub fn tab_separated(snapshots: &[Snapshot], fields: &[Field]) -> String {
    let line = |(snapshot, device)| {
        fields.iter().map(|field| printable(&bare(field, snapshot, device)).into_owned()).collect::<Vec<_>>().join("\t")
            + "\n"
    };
    all(snapshots).map(line).collect()
}

/// Renders a line of device, key and value for each field. If `fields` is empty, renders every key that has a value.
pub fn flat(snapshots: &[Snapshot], fields: &[Field]) -> String {
    let mut text = String::new();
    for (snapshot, device) in all(snapshots) {
        let label = format!("{}{}", host_prefix(snapshots, snapshot), device.label());
        let mut line = |name: &str, value: &str| {
            text += &format!("{}\t{}\t{}\n", printable(&label), printable(name), printable(value))
        };
        for field in fields {
            line(field.name(), &bare(field, snapshot, device));
        }
        if fields.is_empty() {
            for (key, fact) in device.facts() {
                if let Ok(value) = fact {
                    line(key.name(), &key.unit().bare(value));
                }
            }
            if let Some(name) = &snapshot.host.name {
                line(Field::host_name().name(), name);
            }
        }
    }
    text
}

/// Returns a header and a row for each device. With several snapshots, the host column shows `Snapshot::title`, which
/// is the host name unless that name is missing or repeated, and is always unique.
fn header_and_rows(
    snapshots: &[Snapshot],
    fields: &[Field],
    format: fn(&Field, &Snapshot, &DeviceReport) -> String,
) -> impl Iterator<Item = Vec<String>> {
    let cell = move |field: &Field, snapshot: &Snapshot, device: &DeviceReport| {
        let shows_title = snapshots.len() > 1 && field.name() == Field::host_name().name();
        if shows_title { snapshot.title.clone() } else { format(field, snapshot, device) }
    };
    let cells = move |(snapshot, device)| fields.iter().map(|field| cell(field, snapshot, device)).collect();
    [fields.iter().map(|field| field.name().into()).collect()].into_iter().chain(all(snapshots).map(cells))
}

pub fn csv(snapshots: &[Snapshot], fields: &[Field]) -> String {
    grid::csv(header_and_rows(snapshots, fields, bare))
}

pub fn table(snapshots: &[Snapshot], fields: &[Field], output: Output) -> String {
    all(snapshots).next().map_or(String::new(), |_| grid::table(header_and_rows(snapshots, fields, cell), output))
}

fn cell(field: &Field, snapshot: &Snapshot, device: &DeviceReport) -> String {
    let is = |key: &KeyInfo| field.name() == key.name();
    match field.get(snapshot, device) {
        Err(_) if is(&keys::NAME) => format!("({})", device.title()),
        Err(_) => "-".into(),
        Ok(_) if is(&keys::INDEX) => device.label(),
        Ok(value) if is(&keys::COMPUTE_UNITS) => human::compute_units(device).unwrap_or_else(|| value.to_string()),
        Ok(value) => human::brief(field.unit(), &value),
    }
}

/// Renders one JSON array per snapshot, with an object per device. The keys are nested as in a snapshot's `gpus`.
pub fn json(snapshots: &[Snapshot], fields: &[Field], output: Output) -> String {
    let document = |snapshot: &Snapshot| {
        output.json(&snapshot.gpus.iter().map(|device| Field::nested(fields, snapshot, device)).collect::<Vec<_>>())
    };
    snapshots.iter().map(document).collect()
}

/// Returns the default columns of `-f table` and `-f csv`, preceded by the columns that identify each device.
pub fn overview(snapshots: &[Snapshot], with_subindex: bool) -> Vec<Field> {
    let mut fields = if snapshots.len() > 1 { vec![Field::host_name()] } else { Vec::new() };
    fields.push(keys::INDEX.info().into());
    if with_subindex && all(snapshots).any(|(_, device)| device.get(keys::SUBINDEX).is_ok()) {
        fields.push(keys::SUBINDEX.info().into());
    }
    fields.extend(OVERVIEW.map(Field::from));
    fields
}
