//! The rules that derive the vendor-independent keys from the kernel backend's keys. Rules that depend on AMD's chip
//! models are in `vendor_spec::amd`.

use super::amdgpu::*;
use super::intel::*;
use super::kfd::*;
use super::nvidia::*;
use super::pci::*;
use super::processes::*;
use super::ras::*;
use super::samples::*;
use super::sensors::*;
use super::usage_rules as usage;
use super::windows::{self, *};
use crate::backend::convert::*;
use crate::model::rule::{Derived, Maybe, Rule, compute, known, restate, unknown};
use crate::model::{DeviceType, Vendor, keys};

/// The rate of each PCIe generation, in GT/s.
const PCIE_RATES: [f64; 7] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0];

#[rustfmt::skip]
pub static RULES: &[&dyn Rule] = &[
    &restate(keys::NAME, NVIDIA_MODEL, filled),
    // These names are used only if no other backend reports a name, because users are more familiar with the name that
    // the runtime reports.
    &restate(keys::NAME, PRODUCT_NAME, same).fallback_rule(),
    &restate(keys::NAME, PLATFORM_COMPATIBLE, same).fallback_rule(),
    &restate(keys::NAME, WINDOWS_DESCRIPTION, windows::name).fallback_rule(),
    &compute(keys::COMPUTE_UNITS, (KFD_SIMD_COUNT, KFD_SIMD_PER_CU), compute_units),
    &restate(keys::MEMORY_TOTAL, MEM_INFO_VRAM_TOTAL, positive),
    &restate(keys::MEMORY_TOTAL, KFD_SIZE_IN_BYTES, positive),
    &compute(keys::MEMORY_FREE, (MEM_INFO_VRAM_TOTAL, MEM_INFO_VRAM_USED), difference),
    &restate(keys::MEMORY_FREE, AVAILABLE_MEMORY, same).only_when_equal(),
    &restate(keys::MEMORY_USED, MEM_INFO_VRAM_USED, same),
    &restate(keys::UTILIZATION, GPU_BUSY_PERCENT, percent),
    &compute(keys::UTILIZATION, (SAMPLED_BUSY, SEES_ALL_PROCESSES, Maybe(SAMPLED_IDLE), Maybe(PROCESSES)),
        usage::utilization),
    &restate(keys::TEMPERATURE, TEMP1_INPUT, usage::degrees),
    &restate(keys::TEMPERATURE, TEMP2_INPUT, usage::degrees),
    &restate(keys::POWER_DRAW, POWER1_AVERAGE, usage::watts),
    &restate(keys::POWER_DRAW, POWER1_INPUT, usage::watts),
    &restate(keys::POWER_DRAW, SAMPLED_POWER, usage::watts),
    &restate(keys::COMPUTE_CLOCK_NOW, FREQ1_INPUT, |hertz| Some(hertz / 1_000_000)),
    &restate(keys::COMPUTE_CLOCK_NOW, ACT_FREQ, same),
    &restate(keys::COMPUTE_CLOCK_NOW, CUR_FREQ, same),
    &restate(keys::THROTTLED_BY, THROTTLE, usage::throttled_by),
    &compute(keys::PROCESS_COUNT, (PROCESSES, SEES_ALL_PROCESSES, Maybe(DRIVER)), usage::process_count),
    &compute(keys::PROCESSES, (PROCESSES, SEES_ALL_PROCESSES, Maybe(DRIVER)), usage::processes),
    &restate(keys::ECC_CORRECTED, RAS_CE, same),
    &restate(keys::ECC_UNCORRECTED, RAS_UE, same),
    &compute(keys::TYPE, (ADDRESS, Maybe(DRIVER)), |(_, driver)| device_type(driver)),
    &compute(keys::TYPE, PLATFORM_DEVICE, |_| known(DeviceType::Gpu)),
    &compute(keys::TYPE, (WINDOWS_INSTANCE, Maybe(DRIVER)), |(_, driver)| device_type(driver)),
    &compute(keys::INTEGRATED, PLATFORM_DEVICE, |_| known(true)),
    &compute(keys::VENDOR, VENDOR, |id| known(Vendor::with_id(id))),
    &restate(keys::VENDOR_ID, VENDOR, same),
    &restate(keys::DEVICE_ID, DEVICE, same),
    &restate(keys::UUID, NVIDIA_UUID, same),
    &restate(keys::UUID, KFD_UNIQUE_ID, gpu_uuid),
    &restate(keys::SERIAL, SERIAL_NUMBER, filled),
    &restate(keys::VBIOS, VBIOS_VERSION, filled),
    &restate(keys::VBIOS, NVIDIA_VIDEO_BIOS, upper_case),
    &restate(keys::DRIVER_NAME, DRIVER, same),
    &restate(keys::DRIVER_VERSION, DRIVER_VERSION, same),
    &compute(keys::COMPUTE_CLOCK, KFD_MAX_ENGINE_CLK_FCOMPUTE, reject_placeholder_clock).overrules(),
    &restate(keys::COMPUTE_CLOCK, KFD_MAX_ENGINE_CLK_FCOMPUTE, positive),
    &restate(keys::COMPUTE_SUBGROUP_SIZES, KFD_WAVE_FRONT_SIZE, alone),
    &restate(keys::POWER_LIMIT, POWER1_MAX, whole_watts),
    &restate(keys::POWER_LIMIT, POWER2_MAX, whole_watts),
    &restate(keys::POWER_LIMIT, POWER1_CAP, whole_watts),
    &restate(keys::POWER_LIMIT, POWER2_CAP, whole_watts),
    &restate(keys::MEMORY_SHARED, MEM_INFO_GTT_TOTAL, positive),
    &restate(keys::MEMORY_LOCAL, KFD_LDS_SIZE_IN_KB, |kib| positive(kib.checked_mul(1024)?)),
    &compute(keys::MEMORY_LOCAL_MAX, KFD_LDS_SIZE_IN_KB, |kib| known(positive(kib.checked_mul(1024)?)?)),
    &compute(keys::MEMORY_CLOCK, KFD_MEM_CLK_MAX, reject_placeholder_clock).overrules(),
    &restate(keys::MEMORY_CLOCK, KFD_MEM_CLK_MAX, positive),
    &restate(keys::MEMORY_BUS_WIDTH, KFD_WIDTH, positive),
    &restate(keys::PCI_ADDRESS, ADDRESS, address),
    &compute(keys::PCI_ADDRESS, PLATFORM_DEVICE, |_| unknown("the GPU is not on a PCI bus")).overrules(),
    &restate(keys::PCI_GEN, CURRENT_LINK_SPEED, pcie_generation),
    &restate(keys::PCI_MAX_GEN, MAX_LINK_SPEED, pcie_generation),
    &restate(keys::PCI_WIDTH, CURRENT_LINK_WIDTH, lanes),
    &restate(keys::PCI_MAX_WIDTH, MAX_LINK_WIDTH, lanes),
    // The kernel reports -1 for an unknown NUMA node. The conversion to an unsigned type rejects that value.
    &restate(keys::NUMA_NODE, NUMA_NODE, same),
    &restate(keys::NUMA_NODE, KFD_CPU_NODE, same),
    // If the list of online NUMA nodes is a single number, the GPU must be on that node.
    &compute(keys::NUMA_NODE, ONLINE_NUMA_NODES, |list| known(list.parse().ok()?)),
    &restate(keys::NUMA_CPUS, LOCAL_CPULIST, filled),
    &restate(keys::NUMA_NODE, WINDOWS_NUMA_NODE, same),
    &compute(keys::DRIVER_VERSION, (WINDOWS_DRIVER_VERSION, DRIVER), windows::driver_version),
    &compute(keys::PCI_GEN, (WINDOWS_LINK_SPEED, VENDOR), windows::slot_link),
    &compute(keys::PCI_MAX_GEN, (WINDOWS_MAX_LINK_SPEED, VENDOR), windows::slot_link),
    &compute(keys::PCI_WIDTH, (WINDOWS_LINK_WIDTH, VENDOR), windows::slot_link),
    &compute(keys::PCI_MAX_WIDTH, (WINDOWS_MAX_LINK_WIDTH, VENDOR), windows::slot_link),
];

fn whole_watts(microwatts: u64) -> Option<u64> {
    positive(microwatts / 1_000_000)
}

fn compute_units((simds, simds_per_cu): (u64, u64)) -> Derived<u64> {
    known(positive(simds.checked_div(simds_per_cu)?)?)
}

/// Marks a clock of exactly 100 MHz as unknown. When its power management is disabled, amdgpu reports this placeholder
/// through KFD, and HIP repeats it. Returns `None` for any other clock, so that the next rule applies.
fn reject_placeholder_clock(megahertz: u64) -> Derived<u64> {
    if megahertz == 100 { unknown("amdgpu reports a placeholder of 100 MHz") } else { None }
}

fn device_type(driver: Option<String>) -> Derived<DeviceType> {
    known(if matches!(driver.as_deref(), Some("intel_vpu" | "npu")) { DeviceType::Npu } else { DeviceType::Gpu })
}

pub fn pcie_generation(speed: String) -> Option<u64> {
    let rate: f64 = speed.split_whitespace().next()?.parse().ok()?;
    PCIE_RATES.iter().position(|&known| known == rate).map(|index| index as u64 + 1)
}
