//! Chosen keys, one row a GPU, in each of the formats for scripts.

use super::output::Output;
use super::printable::printable;
use super::{grid, human};
use crate::{DeviceReport, Field, KeyInfo, Snapshot, keys};

/// What `-f table` and `-f csv` show when no key is named. With `index`, eight cards fit 100 columns.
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
    snapshots.iter().flat_map(|snapshot| snapshot.gpus.iter().map(move |row| (snapshot, row)))
}

/// What tells one host's lines from another's.
pub fn host_prefix(snapshots: &[Snapshot], snapshot: &Snapshot) -> String {
    if snapshots.len() > 1 { format!("{}:", snapshot.title) } else { String::new() }
}

/// Empty for an unknown value.
fn bare(field: &Field, snapshot: &Snapshot, row: &DeviceReport) -> String {
    field.get(snapshot, row).map_or(String::new(), |value| field.unit().bare(&value))
}

pub fn tab_separated(snapshots: &[Snapshot], fields: &[Field]) -> String {
    let line = |(snapshot, row)| {
        fields.iter().map(|field| printable(&bare(field, snapshot, row)).into_owned()).collect::<Vec<_>>().join("\t")
            + "\n"
    };
    all(snapshots).map(line).collect()
}

/// Of the fields, or with none of every key that is known.
pub fn flat(snapshots: &[Snapshot], fields: &[Field]) -> String {
    let mut text = String::new();
    for (snapshot, row) in all(snapshots) {
        let label = format!("{}{}", host_prefix(snapshots, snapshot), row.label());
        let mut line = |name: &str, value: &str| {
            text += &format!("{}\t{}\t{}\n", printable(&label), printable(name), printable(value))
        };
        for field in fields {
            line(field.name(), &bare(field, snapshot, row));
        }
        if fields.is_empty() {
            for (key, fact) in row.facts() {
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

/// Among several snapshots, the host's column has what starts a line of `flat`, since names may repeat.
fn host_cell(field: &Field, snapshots: &[Snapshot], snapshot: &Snapshot) -> Option<String> {
    (snapshots.len() > 1 && field.name() == Field::host_name().name()).then(|| snapshot.title.clone())
}

pub fn csv(snapshots: &[Snapshot], fields: &[Field]) -> String {
    let header: Vec<String> = fields.iter().map(|field| field.name().into()).collect();
    let cells = |(snapshot, row)| {
        fields
            .iter()
            .map(|field| host_cell(field, snapshots, snapshot).unwrap_or_else(|| bare(field, snapshot, row)))
            .collect()
    };
    grid::csv([header].into_iter().chain(all(snapshots).map(cells)))
}

pub fn table(snapshots: &[Snapshot], fields: &[Field], output: Output) -> String {
    let header: Vec<String> = fields.iter().map(|field| field.name().into()).collect();
    let cells = |(snapshot, row)| {
        fields
            .iter()
            .map(|field| host_cell(field, snapshots, snapshot).unwrap_or_else(|| cell(field, snapshot, row)))
            .collect()
    };
    all(snapshots)
        .next()
        .map_or(String::new(), |_| grid::table([header].into_iter().chain(all(snapshots).map(cells)), output))
}

fn cell(field: &Field, snapshot: &Snapshot, row: &DeviceReport) -> String {
    let is = |key: &KeyInfo| field.name() == key.name();
    match field.get(snapshot, row) {
        Err(_) if is(&keys::NAME) => format!("({})", row.title()),
        Err(_) => "-".into(),
        Ok(_) if is(&keys::INDEX) => row.label(),
        Ok(value) if is(&keys::COMPUTE_UNITS) => human::compute_units(row).unwrap_or_else(|| value.to_string()),
        Ok(value) => human::brief(field.unit(), &value),
    }
}

/// One array for each snapshot, of rows nested as in `gpus`.
pub fn json(snapshots: &[Snapshot], fields: &[Field], output: Output) -> String {
    let document = |snapshot: &Snapshot| {
        output.json(&snapshot.gpus.iter().map(|row| Field::nested(fields, snapshot, row)).collect::<Vec<_>>())
    };
    snapshots.iter().map(document).collect()
}

/// The overview's columns, with those that tell these rows apart.
pub fn overview(snapshots: &[Snapshot], with_subindex: bool) -> Vec<Field> {
    let mut fields = if snapshots.len() > 1 { vec![Field::host_name()] } else { Vec::new() };
    fields.push(keys::INDEX.info().into());
    if with_subindex && all(snapshots).any(|(_, row)| row.get(keys::SUBINDEX).is_ok()) {
        fields.push(keys::SUBINDEX.info().into());
    }
    fields.extend(OVERVIEW.map(Field::from));
    fields
}
