//! Chooses how much of a GPU's memory `gpuq test` verifies.

use crate::model::{DeviceReport, Snapshot, keys};
use crate::{diagnosis, os};

pub const MIB: u64 = 1 << 20;
const DEFAULT: u64 = 1 << 30;
/// The share of the free memory, in percent, that may be tested. The rest is for the context and the display.
const USABLE_PERCENT: u64 = 97;

/// The value of `--memory`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemorySize {
    Default,
    Bytes(u64),
    All,
}

pub fn uses_system_memory(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    !device.is_gpu() || diagnosis::is_integrated(snapshot, device)
}

impl MemorySize {
    /// Returns the number of bytes to test on a device, or why the request cannot be met. `sharers` is the number of
    /// tested devices that use the system's memory.
    ///
    /// The limit is applied here, because several drivers accept a larger allocation and place it in the system's memory.
    pub fn on(self, snapshot: &Snapshot, device: &DeviceReport, sharers: usize) -> Result<u64, String> {
        let (free, total) = (device.facts.get(keys::MEMORY_FREE), device.facts.get(keys::MEMORY_TOTAL));
        let own = free
            .map(|free| free.min(total.unwrap_or(free)) / 100 * USABLE_PERCENT)
            .or(total.map(|total| total / 4 * 3));
        let limit = if uses_system_memory(snapshot, device) {
            let share = os::available_memory().map(|available| available / 2).or(total.map(|total| total / 4));
            share.map(|share| (share / sharers.max(1) as u64).min(own.unwrap_or(share)))
        } else {
            own
        };
        let bytes = match (self, limit) {
            (MemorySize::Bytes(bytes), Some(limit)) if bytes > limit => {
                return Err(format!(
                    "only {} MiB of its memory can be tested now; use a smaller --memory",
                    limit / MIB
                ));
            }
            (MemorySize::Bytes(bytes), _) => bytes,
            (MemorySize::All, Some(limit)) => limit,
            (MemorySize::All, None) => return Err("the size of its memory is unknown; give --memory a size".into()),
            (MemorySize::Default, limit) => limit.map_or(DEFAULT / 4, |limit| DEFAULT.min(limit / 2)),
        };
        Some(bytes / MIB * MIB).filter(|&bytes| bytes > 0).ok_or("it has no free memory".into())
    }
}
