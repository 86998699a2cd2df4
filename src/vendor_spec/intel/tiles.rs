//! Relates the tiles of an Intel GPU to the whole GPU.
//!
//! A tile's UUID differs from its GPU's UUID only in the last byte, which is 0 for the GPU and N + 1 for tile N.

use super::chips;
use super::visibility::{self, VISIBILITY_VARIABLE};
use crate::model::{DeviceReport, Host, Missing, Reading, Snapshot, Vendor, keys};

/// The largest number of tiles that an Intel GPU can have.
const MAX_TILES: u32 = 4;

/// Returns the tile number and the GPU's UUID, if the hex digits are the UUID of a tile.
pub fn tile_in_uuid(digits: &str) -> Option<(u32, String)> {
    let (start, last_byte) = digits.split_at_checked(30)?;
    let last_byte = u32::from_str_radix(last_byte, 16).ok()?;
    (1..=MAX_TILES).contains(&last_byte).then(|| (last_byte - 1, format!("{start}00")))
}

pub fn gpu_uuid(gpu: &DeviceReport) -> Option<String> {
    let with_dashes = gpu.subdevices.first()?.facts.text(keys::UUID)?;
    Some(format!("{}00", with_dashes.get(..34)?))
}

pub fn check_complete(gpu: &DeviceReport, host: &Host) -> Reading<()> {
    if gpu.subdevices.len() == 1 {
        return Err(Missing::other(format!("only one tile is visible ({})", host.assignment(VISIBILITY_VARIABLE.0))));
    }
    Ok(())
}

/// Returns an error if the device may be a single tile. If `ZE_AFFINITY_MASK` leaves only one tile of a GPU, the driver
/// presents that tile as the whole GPU, and only some drivers show the difference in the UUID.
pub fn check_whole(gpu: &DeviceReport, host: &Host) -> Reading<()> {
    if chips::has_two_tiles(gpu) && visibility::may_name_a_tile(host) {
        let assignment = host.assignment(VISIBILITY_VARIABLE.0);
        return Err(Missing::other(format!("under {assignment} this may be one tile of the GPU")));
    }
    Ok(())
}

/// Replaces a GPU's compute units and memory with the sums over its tiles, if the driver reported only one tile's
/// values for the GPU. The driver does that under `EnableImplicitScaling=0`.
pub fn count_every_tile(snapshot: &mut Snapshot) {
    for gpu in snapshot.gpus.iter_mut().filter(|gpu| gpu.vendor() == Vendor::Intel && gpu.subdevices.len() > 1) {
        for key in [keys::COMPUTE_UNITS, keys::MEMORY_TOTAL] {
            let per_tile: Option<Vec<u64>> = gpu.subdevices.iter().map(|tile| tile.facts.get(key)).collect();
            if let Some(per_tile) = per_tile.filter(|per_tile| gpu.facts.get(key) == Some(per_tile[0])) {
                gpu.facts.set(key, per_tile.into_iter().fold(0, u64::saturating_add));
            }
        }
    }
}
