//! Derives an Intel GPU's architecture from its IP version, and identifies the models that have tiles.

use crate::backend::intel_quirks::dotted;
use crate::backend::{level_zero, opencl};
use crate::model::rule::{Derived, Maybe, Rule, compute, known, unknown};
use crate::model::{Arch, DeviceReport, keys};

pub static RULES: &[&dyn Rule] = &[
    &compute(keys::ARCH, (level_zero::IP_VERSION, Maybe(level_zero::TYPE)), level_zero_arch),
    &compute(keys::ARCH, opencl::IP_VERSION_INTEL, arch),
];

/// The device IDs of the Max 1350, 1450 and 1550, which are the only GPUs with two tiles.
const TWO_TILES: [u32; 7] = [0x0b69, 0x0bd0, 0x0bd4, 0x0bd5, 0x0bd6, 0x0bd7, 0x0bd8];
/// The device IDs of the Max 1100, which is the Max series chip with one tile.
const MAX_1100: [u32; 4] = [0x0b6e, 0x0bd9, 0x0bda, 0x0bdb];

pub fn has_two_tiles(gpu: &DeviceReport) -> bool {
    gpu.facts.get(keys::DEVICE_ID).is_some_and(|id| TWO_TILES.contains(&id))
}

pub fn is_max_series(gpu: &DeviceReport) -> bool {
    has_two_tiles(gpu) || gpu.facts.get(keys::DEVICE_ID).is_some_and(|id| MAX_1100.contains(&id))
}

/// Returns the architecture from Level Zero's IP version. An NPU has none: its driver puts a platform type there.
fn level_zero_arch((ip_version, kind): (u32, Option<String>)) -> Derived<Arch> {
    if kind.as_deref() == Some("vpu") { unknown("an NPU has no IP version") } else { arch(ip_version.into()) }
}

/// Converts an IP version to an architecture such as `12.60.7`. Old OpenCL drivers use a different encoding, in which
/// the top bits are 0, and the architecture is then unknown.
fn arch(ip_version: u64) -> Derived<Arch> {
    if ip_version >> 22 > 0 {
        known(Arch::new(&dotted(ip_version))?)
    } else {
        unknown("the driver reports no IP version")
    }
}
