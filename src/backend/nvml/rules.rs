//! The rules that derive the vendor-independent keys from NVML's keys.

use std::collections::BTreeSet;

use super::facts::*;
use super::processes::PROCESSES;
use super::signals::*;
use crate::backend::convert::*;
use crate::model::rule::{Derived, Rule, compute, known, restate, unknown};
use crate::model::vendor::NVIDIA;
use crate::model::{Arch, DeviceType, Vendor, keys};

pub static RULES: &[&dyn Rule] = &[
    &restate(keys::NAME, NAME, filled),
    &compute(keys::ARCH, CUDA_COMPUTE_CAPABILITY, |dotted| {
        known(Arch::new(&format!("sm_{}", dotted.replace('.', "")))?)
    }),
    &restate(keys::COMPUTE_UNITS, MULTIPROCESSOR_COUNT, positive),
    &restate(keys::MEMORY_TOTAL, MEMORY_TOTAL, positive),
    &compute(keys::MEMORY_FREE, (MEMORY_FREE, MEMORY_TOTAL), require_total),
    &restate(keys::MEMORY_FREE, MEMORY_FREE, same).only_when_equal(),
    &compute(keys::MEMORY_USED, (MEMORY_USED, MEMORY_TOTAL), require_total),
    &restate(keys::MEMORY_USED, MEMORY_USED, same).only_when_equal(),
    &restate(keys::UTILIZATION, UTILIZATION, percent),
    &restate(keys::TEMPERATURE, TEMPERATURE, positive),
    &restate(keys::POWER_DRAW, POWER_USAGE, |milliwatts| positive(f64::from(milliwatts) / 1e3)),
    &restate(keys::COMPUTE_CLOCK_NOW, CLOCK_SM, same),
    &compute(keys::THROTTLED_BY, CLOCKS_EVENT_REASONS, throttled_by),
    &compute(keys::PROCESS_COUNT, PROCESSES, |processes| known(processes.len())),
    &restate(keys::PROCESSES, PROCESSES, same),
    &restate(keys::ECC_CORRECTED, ECC_CORRECTED, same),
    &restate(keys::ECC_UNCORRECTED, ECC_UNCORRECTED, same),
    &compute(keys::TYPE, INDEX, |_| known(DeviceType::Gpu)),
    &compute(keys::VENDOR, INDEX, |_| known(Vendor::Nvidia)),
    &compute(keys::VENDOR_ID, INDEX, |_| known(NVIDIA)),
    &compute(keys::DEVICE_ID, PCI_DEVICE_ID, |both_ids| known(positive(both_ids >> 16)?)),
    &restate(keys::UUID, UUID, with_prefix),
    &restate(keys::SERIAL, SERIAL, filled),
    &restate(keys::VBIOS, VBIOS_VERSION, upper_case),
    &restate(keys::DRIVER_VERSION, DRIVER_VERSION, filled),
    &restate(keys::COMPUTE_CLOCK, MAX_CLOCK_SM, positive),
    &restate(keys::POWER_LIMIT, POWER_MANAGEMENT_LIMIT, thousandth),
    &restate(keys::MEMORY_CLOCK, MAX_CLOCK_MEM, positive),
    &restate(keys::MEMORY_BUS_WIDTH, MEMORY_BUS_WIDTH, positive),
    &restate(keys::MEMORY_ECC, ECC_MODE, truth),
    &restate(keys::PCI_ADDRESS, BUS_ID, address),
    &restate(keys::PCI_GEN, CURR_PCIE_LINK_GENERATION, positive),
    &restate(keys::PCI_MAX_GEN, MAX_PCIE_LINK_GENERATION, positive),
    &restate(keys::PCI_WIDTH, CURR_PCIE_LINK_WIDTH, lanes),
    &restate(keys::PCI_MAX_WIDTH, MAX_PCIE_LINK_WIDTH, lanes),
];

/// Converts NVML's clock event reasons to the values of `throttled_by`. `gpu_idle` is omitted, because an idle GPU is
/// not being throttled.
fn throttled_by(reasons: Vec<String>) -> Derived<Vec<String>> {
    let common_name = |reason: &str| match reason {
        "gpu_idle" => None,
        "applications_clocks_setting" | "display_clock_setting" => Some("clock_setting".into()),
        "sw_power_cap" => Some("power_cap".into()),
        "hw_slowdown" => Some("hardware_slowdown".into()),
        "sw_thermal_slowdown" | "hw_thermal_slowdown" => Some("thermal".into()),
        "hw_power_brake_slowdown" => Some("power_brake".into()),
        other => Some(other.into()),
    };
    let words: BTreeSet<String> = reasons.iter().filter_map(|reason| common_name(reason)).collect();
    known(words.into_iter().collect())
}

fn require_total((bytes, total): (u64, u64)) -> Derived<u64> {
    if total > 0 { known(bytes) } else { unknown("NVML reports no memory on this GPU") }
}

/// Adds the `GPU-` prefix to a UUID that lacks it. NVML on a Jetson omits the prefix, but `CUDA_VISIBLE_DEVICES`
/// requires it.
fn with_prefix(text: String) -> Option<String> {
    gpu_uuid(text.clone()).or_else(|| filled(text))
}
