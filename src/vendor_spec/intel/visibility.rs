//! `ZE_AFFINITY_MASK`, as Intel's GPU driver reads it in its `execution_environment.cpp`. The NPU's driver ignores it.
//!
//! Under the COMPOSITE hierarchy an entry is a card's index, with an optional tile, as in `0,1.1`. Under FLAT and
//! COMBINED an index counts the tiles of all cards, and an entry with a dot is passed over.

use super::{chips, selector};
use crate::backend::level_zero::{self, BACKEND as LEVEL_ZERO};
use crate::model::{DeviceReport, Driver, Host, RuntimeIndex, Snapshot, Variable, Vendor, keys};
use crate::vendor_spec::c_number;
use crate::vendor_spec::spec::{Assignments, joined};

pub const VISIBILITY_VARIABLE: Variable = Variable("ZE_AFFINITY_MASK");
pub const HIERARCHY: Variable = Variable("ZE_FLAT_DEVICE_HIERARCHY");
pub const PCI_ORDER: Variable = Variable("ZE_ENABLE_PCI_ID_DEVICE_ORDER");

/// Release 23.30. Earlier ones are always COMPOSITE.
const FIRST_BUILD_WITH_HIERARCHIES: u32 = 26918;
/// Release 23.43, from which the Max series is FLAT by default. Every other chip stays COMPOSITE.
const FIRST_BUILD_FLAT_BY_DEFAULT: u32 = 27642;

/// A device's index, and a tile's.
type Entry = (u32, Option<u32>);

fn mask(host: &Host) -> Option<&str> {
    host.variable(VISIBILITY_VARIABLE).filter(|mask| !["", "default"].contains(mask))
}

fn gpus(snapshot: &Snapshot) -> impl Iterator<Item = &DeviceReport> {
    snapshot.gpus_of(Vendor::Intel).filter(|card| card.is_gpu())
}

/// The drivers that list a GPU.
fn gpu_drivers(snapshot: &Snapshot) -> impl Iterator<Item = &Driver> {
    let seen = gpus(snapshot).flat_map(DeviceReport::seen_by).filter(|seen| seen.is_of(LEVEL_ZERO));
    let indices: Vec<u32> = seen.map(|seen| seen.index).collect();
    let drivers = snapshot.reports(LEVEL_ZERO).flat_map(|report| &report.drivers);
    drivers.filter(move |driver| driver.devices.iter().any(|index| indices.contains(index)))
}

/// How one driver counts.
struct Numbering {
    counts_tiles: bool,
    tiles_per_card: u32,
    /// Whether to count an entry for a tile that gpuq does not know of, or for an engine of a tile, as in `0.1.0`.
    takes_any_part: bool,
}

impl Numbering {
    /// A driver of unknown version is taken for a recent one.
    fn of(snapshot: &Snapshot, driver: Option<&Driver>) -> Numbering {
        let build = driver.and_then(|driver| level_zero::build_number(driver.version.as_ref()?)).unwrap_or(u32::MAX);
        let counts_tiles = match snapshot.host.variable(HIERARCHY) {
            Some("COMPOSITE") => false,
            Some("FLAT" | "COMBINED") => build >= FIRST_BUILD_WITH_HIERARCHIES,
            _ => build >= FIRST_BUILD_FLAT_BY_DEFAULT && gpus(snapshot).any(chips::is_max_series),
        };
        let tiles = |card: &DeviceReport| (card.subdevices.len() as u32).max(1 + u32::from(chips::has_two_tiles(card)));
        Numbering { counts_tiles, tiles_per_card: gpus(snapshot).map(tiles).max().unwrap_or(1), takes_any_part: false }
    }

    /// Those that count, in ascending order, which is how the driver numbers what they leave. An entry that does not
    /// start with a number makes the driver abort, and so leaves nothing.
    fn entries(&self, mask: &str) -> Vec<Entry> {
        // The driver ignores what follows a number, and keeps only its low 32 bits.
        let number = |text: &str| Some(c_number::leading(text)?.0 as u32);
        let mut entries = Vec::new();
        for entry in mask.split_terminator(',') {
            let mut parts = entry.split_terminator('.');
            let Some(index) = parts.next().and_then(number) else { return Vec::new() };
            let (tile, engine) = (parts.next().map(number), parts.next());
            let exists = |tile| self.takes_any_part || (tile < self.tiles_per_card && engine.is_none());
            match tile {
                None => entries.push((index, None)),
                Some(Some(tile)) if !self.counts_tiles && exists(tile) => entries.push((index, Some(tile))),
                Some(_) => {}
            }
        }
        entries.sort_unstable();
        entries.dedup();
        entries
    }
}

/// Only under COMPOSITE does an entry with no dot surely name a whole card.
pub fn may_name_a_tile(host: &Host) -> bool {
    mask(host).is_some_and(|mask| mask.contains('.') || host.variable(HIERARCHY) != Some("COMPOSITE"))
}

/// Whether the mask explains why the driver leaves out a GPU.
pub fn hides_unlisted_gpus(snapshot: &Snapshot) -> bool {
    let Some(mask) = mask(&snapshot.host) else { return false };
    let driver = gpu_drivers(snapshot).next();
    let numbering = Numbering::of(snapshot, driver);
    let entries = numbering.entries(mask);
    if driver.is_none() {
        // With nothing listed, the mask is the cause only if none of its entries could be a device.
        let per_card = if numbering.counts_tiles { numbering.tiles_per_card } else { 1 };
        return entries.iter().all(|&(index, _)| index >= gpus(snapshot).count() as u32 * per_card);
    }
    // A mask that names every index up to one past the last device has taken none away.
    let listed: usize = gpu_drivers(snapshot).map(|driver| driver.devices.len()).sum();
    let takes_none = (0..=listed as u32).all(|index| entries.iter().any(|entry| entry.0 == index));
    !takes_none && !snapshot.lists_gpu_without_address(LEVEL_ZERO)
}

pub fn assignments_for(snapshot: &Snapshot, rows: &[&DeviceReport]) -> Option<Assignments> {
    let listed = rows.iter().flat_map(|row| selector::allowed_devices(snapshot, row));
    let mut assignments = vec![(VISIBILITY_VARIABLE, joined(listed.map(|seen| entry_for(snapshot, &seen)))?)];
    // The selector's numbers would count within what the mask leaves.
    if selector::has_numbers(&snapshot.host) {
        assignments.push((selector::VARIABLE, "level_zero:gpu".into()));
    }
    Some(assignments)
}

/// Returns Level Zero's indices of its GPUs, in the order in which the mask counts them.
///
/// The driver applies the mask before it makes one driver handle for each family of GPUs. It puts discrete GPUs first,
/// unless `ZE_ENABLE_PCI_ID_DEVICE_ORDER` is set, and then sorts by PCI address. One handle keeps that order.
fn mask_order(snapshot: &Snapshot) -> Option<Vec<u32>> {
    let card = |index: u32| {
        let is_it = |seen: &RuntimeIndex| seen.is_of(LEVEL_ZERO) && seen.index == index;
        snapshot.gpus.iter().find(|card| card.seen_by().iter().any(is_it))
    };
    let may_be_gpu = |index: &u32| card(*index).is_none_or(DeviceReport::is_gpu);
    let drivers = snapshot.report(LEVEL_ZERO)?.drivers.iter().filter(|driver| driver.devices.iter().any(may_be_gpu));
    let mut indices: Vec<u32> = drivers.clone().flat_map(|driver| driver.devices.iter().copied()).collect();
    if drivers.count() > 1 {
        let by_address_alone =
            snapshot.host.variable(PCI_ORDER).and_then(c_number::leading).is_some_and(|(number, _)| number != 0);
        let place = |index: u32| {
            let card = card(index)?;
            Some((!by_address_alone && card.facts.get(keys::INTEGRATED) == Some(true), card.address()?, index))
        };
        let mut places = indices.into_iter().map(place).collect::<Option<Vec<_>>>()?;
        places.sort_unstable();
        indices = places.into_iter().map(|(.., index)| index).collect();
    }
    Some(indices)
}

/// The mask takes only indices, as they are with no mask set.
fn entry_for(snapshot: &Snapshot, seen: &RuntimeIndex) -> Option<String> {
    let order = mask_order(snapshot)?;
    let position = order.iter().position(|&index| index == seen.index)?;
    let driver = snapshot.report(LEVEL_ZERO)?.drivers.iter().find(|driver| driver.devices.contains(&seen.index))?;
    let spell = |&(card, tile): &Entry| Some(tile.map_or(card.to_string(), |tile| format!("{card}.{tile}")));
    let Some(mask) = mask(&snapshot.host) else { return spell(&(position as u32, seen.subindex)) };
    let numbering = Numbering::of(snapshot, Some(driver));
    let same_device = |a: &Entry, b: &Entry| a.0 == b.0;
    let mut entries = numbering.entries(mask);
    // If the driver lists more than these entries name, it took some that gpuq passed over.
    if entries.chunk_by(same_device).count() < order.len() {
        entries = Numbering { takes_any_part: true, ..numbering }.entries(mask);
    }
    match (entries.chunk_by(same_device).nth(position)?, seen.subindex) {
        ([(card, None), ..], tile) => spell(&(*card, tile)),
        (tiles, Some(tile)) => spell(tiles.get(tile as usize)?),
        (tiles, None) => joined(tiles.iter().map(spell)),
    }
}
