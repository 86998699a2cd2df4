//! Parses and builds `ZE_AFFINITY_MASK`, the affinity mask, following `execution_environment.cpp` in Intel's GPU
//! driver. The NPU driver ignores this variable.
//!
//! In the COMPOSITE device hierarchy, an entry is a GPU index with an optional tile, as in `0,1.1`. In the FLAT and
//! COMBINED hierarchies, an index counts the tiles of all GPUs, and an entry with a dot is skipped.

use super::{chips, selector};
use crate::backend::level_zero::{self, BACKEND as LEVEL_ZERO};
use crate::model::{DeviceReport, Driver, Host, RuntimeIndex, Snapshot, Variable, Vendor, keys};
use crate::vendor_spec::c_number;
use crate::vendor_spec::spec::{Assignments, joined};

pub const VISIBILITY_VARIABLE: Variable = Variable("ZE_AFFINITY_MASK");
pub const HIERARCHY: Variable = Variable("ZE_FLAT_DEVICE_HIERARCHY");
pub const PCI_ORDER: Variable = Variable("ZE_ENABLE_PCI_ID_DEVICE_ORDER");

/// The build number of driver 23.30, which added the device hierarchies. Earlier drivers always use COMPOSITE.
const FIRST_BUILD_WITH_HIERARCHIES: u32 = 26918;
/// The build number of driver 23.43, which made FLAT the default for the Max series. Other chips default to COMPOSITE.
const FIRST_BUILD_FLAT_BY_DEFAULT: u32 = 27642;

/// One entry of the affinity mask: a device index and an optional tile index.
type Entry = (u32, Option<u32>);

fn affinity_mask(host: &Host) -> Option<&str> {
    host.variable(VISIBILITY_VARIABLE).filter(|value| !["", "default"].contains(value))
}

fn gpus(snapshot: &Snapshot) -> impl Iterator<Item = &DeviceReport> {
    snapshot.gpus_of(Vendor::Intel).filter(|gpu| gpu.is_gpu())
}

/// Returns the Level Zero drivers that list at least one GPU.
fn gpu_drivers(snapshot: &Snapshot) -> impl Iterator<Item = &Driver> {
    let seen = gpus(snapshot).flat_map(DeviceReport::seen_by).filter(|seen| seen.is_of(LEVEL_ZERO));
    let indices: Vec<u32> = seen.map(|seen| seen.index).collect();
    let drivers = snapshot.reports(LEVEL_ZERO).flat_map(|report| &report.drivers);
    drivers.filter(move |driver| driver.devices.iter().any(|index| indices.contains(index)))
}

/// How one Level Zero driver interprets the indices in the affinity mask.
struct Numbering {
    counts_tiles: bool,
    tiles_per_gpu: u32,
    /// Whether to accept an entry for a tile that gpuq has not detected, or for an engine of a tile, as in `0.1.0`.
    accepts_any_tile: bool,
}

impl Numbering {
    /// Returns the numbering that the driver uses. A driver of unknown version is assumed to be recent.
    fn of(snapshot: &Snapshot, driver: Option<&Driver>) -> Numbering {
        let build = driver.and_then(|driver| level_zero::build_number(driver.version.as_ref()?)).unwrap_or(u32::MAX);
        let counts_tiles = match snapshot.host.variable(HIERARCHY) {
            Some("COMPOSITE") => false,
            Some("FLAT" | "COMBINED") => build >= FIRST_BUILD_WITH_HIERARCHIES,
            _ => build >= FIRST_BUILD_FLAT_BY_DEFAULT && gpus(snapshot).any(chips::is_max_series),
        };
        let tiles = |gpu: &DeviceReport| (gpu.subdevices.len() as u32).max(1 + u32::from(chips::has_two_tiles(gpu)));
        Numbering { counts_tiles, tiles_per_gpu: gpus(snapshot).map(tiles).max().unwrap_or(1), accepts_any_tile: false }
    }

    /// Returns the valid entries of the affinity mask in ascending order, which is the order in which the driver
    /// numbers the visible devices. If any entry does not start with a number, the driver aborts, so the result is
    /// empty.
    fn entries(&self, value: &str) -> Vec<Entry> {
        // The driver ignores any text after a number, and keeps only the number's low 32 bits.
        let number = |text: &str| Some(c_number::leading(text)?.0 as u32);
        let mut entries = Vec::new();
        for entry in value.split_terminator(',') {
            let mut parts = entry.split_terminator('.');
            let Some(index) = parts.next().and_then(number) else { return Vec::new() };
            let (tile, engine) = (parts.next().map(number), parts.next());
            let exists = |tile| self.accepts_any_tile || (tile < self.tiles_per_gpu && engine.is_none());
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

/// Returns whether the affinity mask may select a single tile. An entry is certain to name a whole GPU only if it has
/// no dot and the hierarchy is COMPOSITE.
pub fn may_name_a_tile(host: &Host) -> bool {
    affinity_mask(host).is_some_and(|value| value.contains('.') || host.variable(HIERARCHY) != Some("COMPOSITE"))
}

/// Returns whether the affinity mask explains why the driver does not list a GPU.
pub fn hides_unlisted_gpus(snapshot: &Snapshot) -> bool {
    let Some(value) = affinity_mask(&snapshot.host) else { return false };
    let driver = gpu_drivers(snapshot).next();
    let numbering = Numbering::of(snapshot, driver);
    let entries = numbering.entries(value);
    if driver.is_none() {
        // If no GPU is listed, the affinity mask is the cause only if all of its indices are out of range.
        let per_gpu = if numbering.counts_tiles { numbering.tiles_per_gpu } else { 1 };
        return entries.iter().all(|&(index, _)| index >= gpus(snapshot).count() as u32 * per_gpu);
    }
    // If the driver lists N devices although the mask allows the indices 0 to N, the mask had room for one more device.
    // The mask is then not the reason why a GPU is missing.
    let listed: usize = gpu_drivers(snapshot).map(|driver| driver.devices.len()).sum();
    let hides_none = (0..=listed as u32).all(|index| entries.iter().any(|entry| entry.0 == index));
    !hides_none && !snapshot.lists_gpu_without_address(LEVEL_ZERO)
}

pub fn assignments_for(snapshot: &Snapshot, gpus: &[&DeviceReport]) -> Option<Assignments> {
    let listed = gpus.iter().flat_map(|gpu| selector::allowed_devices(snapshot, gpu));
    let mut assignments = vec![(VISIBILITY_VARIABLE, joined(listed.map(|seen| entry_for(snapshot, &seen)))?)];
    // Replace `ONEAPI_DEVICE_SELECTOR`, because its numbers would refer to other devices under the new affinity mask.
    if selector::has_numbers(&snapshot.host) {
        assignments.push((selector::VARIABLE, "level_zero:gpu".into()));
    }
    Some(assignments)
}

/// Returns the Level Zero indices of the GPUs, in the order in which `ZE_AFFINITY_MASK` counts them.
///
/// The mask counts the discrete GPUs first and then the integrated ones, each sorted by PCI address. With
/// `ZE_ENABLE_PCI_ID_DEVICE_ORDER`, it counts by PCI address alone. Level Zero then groups the GPUs into one driver
/// handle for each GPU family, which can change their order. The indices therefore need sorting only if there are
/// several handles.
fn mask_order(snapshot: &Snapshot) -> Option<Vec<u32>> {
    let gpu = |index: u32| {
        let has_index = |seen: &RuntimeIndex| seen.is_of(LEVEL_ZERO) && seen.index == index;
        snapshot.gpus.iter().find(|gpu| gpu.seen_by().iter().any(has_index))
    };
    let may_be_gpu = |index: &u32| gpu(*index).is_none_or(DeviceReport::is_gpu);
    let drivers = snapshot.report(LEVEL_ZERO)?.drivers.iter().filter(|driver| driver.devices.iter().any(may_be_gpu));
    let mut indices: Vec<u32> = drivers.clone().flat_map(|driver| driver.devices.iter().copied()).collect();
    if drivers.count() > 1 {
        let by_address_alone =
            snapshot.host.variable(PCI_ORDER).and_then(c_number::leading).is_some_and(|(number, _)| number != 0);
        let sort_key = |index: u32| {
            let gpu = gpu(index)?;
            Some((!by_address_alone && gpu.facts.get(keys::INTEGRATED) == Some(true), gpu.address()?, index))
        };
        let mut sort_keys = indices.into_iter().map(sort_key).collect::<Option<Vec<_>>>()?;
        sort_keys.sort_unstable();
        indices = sort_keys.into_iter().map(|(.., index)| index).collect();
    }
    Some(indices)
}

/// Returns each device that Level Zero lists, which is a GPU or a tile, with its index in the affinity mask.
pub fn numbering(snapshot: &Snapshot) -> Vec<(u32, &DeviceReport)> {
    let device = |index: u32| {
        let is_it = |seen: &RuntimeIndex| seen.is_of(LEVEL_ZERO) && seen.index == index && seen.subindex.is_none();
        // A GPU also has the indices of its tiles, so the tiles are tried first.
        gpus(snapshot)
            .flat_map(|gpu| gpu.subdevices.iter().chain([gpu]))
            .find(|device| device.seen_by().iter().any(is_it))
    };
    let order = mask_order(snapshot).unwrap_or_default();
    (0..).zip(order).filter_map(|(position, index)| Some((position, device(index)?))).collect()
}

/// Returns the affinity mask entry that selects a device which Level Zero lists. An entry must use the index that the
/// device has with no mask set. For example, under `ZE_AFFINITY_MASK=2,3`, Level Zero's device 0 needs the entry `2`.
fn entry_for(snapshot: &Snapshot, seen: &RuntimeIndex) -> Option<String> {
    let order = mask_order(snapshot)?;
    let position = order.iter().position(|&index| index == seen.index)?;
    let driver = snapshot.report(LEVEL_ZERO)?.drivers.iter().find(|driver| driver.devices.contains(&seen.index))?;
    let format_entry = |&(gpu, tile): &Entry| Some(tile.map_or(gpu.to_string(), |tile| format!("{gpu}.{tile}")));
    let Some(value) = affinity_mask(&snapshot.host) else {
        return format_entry(&(position as u32, seen.subindex));
    };
    let numbering = Numbering::of(snapshot, Some(driver));
    let same_device = |a: &Entry, b: &Entry| a.0 == b.0;
    let mut entries = numbering.entries(value);
    // If the driver lists more devices than these entries name, it accepted some entries that gpuq skipped.
    if entries.chunk_by(same_device).count() < order.len() {
        entries = Numbering { accepts_any_tile: true, ..numbering }.entries(value);
    }
    match (entries.chunk_by(same_device).nth(position)?, seen.subindex) {
        ([(gpu, None), ..], tile) => format_entry(&(*gpu, tile)),
        (tiles, Some(tile)) => format_entry(tiles.get(tile as usize)?),
        (tiles, None) => joined(tiles.iter().map(format_entry)),
    }
}
