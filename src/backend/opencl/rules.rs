//! The rules that derive the vendor-independent keys from OpenCL's keys.

use super::device::{AMD_QUERY, PCI_QUERY};
use super::facts::*;
use crate::backend::convert::*;
use crate::backend::intel_quirks;
use crate::model::rule::{Derived, Maybe, Rule, compute, known, restate, unknown};
use crate::model::{DeviceType, Facts, PciAddress, Vendor, keys};

#[rustfmt::skip]
pub static RULES: &[&dyn Rule] = &[
    &restate(keys::NAME, BOARD_NAME_AMD, filled),
    &restate(keys::NAME, NAME, filled),
    &compute(keys::COMPUTE_UNITS, (MAX_COMPUTE_UNITS, Maybe(NUM_EUS_PER_SUB_SLICE_INTEL), VENDOR_ID, Maybe(TYPE)),
        compute_units),
    &compute(keys::MEMORY_TOTAL, (GLOBAL_MEM_SIZE, Maybe(VENDOR_ID), Maybe(TYPE), Maybe(HOST_UNIFIED_MEMORY)),
        memory_total),
    &restate(keys::MEMORY_TOTAL, GLOBAL_MEM_SIZE, positive).only_when_equal(),
    &compute(keys::TYPE, TYPE, |types| known(DeviceType::named(types.last()?))),
    &compute(keys::VENDOR, (VENDOR_ID, Maybe(TYPE), Maybe(VENDOR)), vendor),
    &restate(keys::VENDOR_ID, VENDOR_ID, positive),
    &restate(keys::DEVICE_ID, ID_INTEL, positive),
    &restate(keys::UUID, UUID_KHR, uuid),
    &restate(keys::INTEGRATED, HOST_UNIFIED_MEMORY, truth),
    &restate(keys::COMPUTE_CLOCK, MAX_CLOCK_FREQUENCY, positive),
    &restate(keys::COMPUTE_SUBGROUP_SIZES, SUB_GROUP_SIZES_INTEL, each_if_any),
    &restate(keys::COMPUTE_SUBGROUP_SIZES, WARP_SIZE_NV, alone),
    &restate(keys::COMPUTE_SUBGROUP_SIZES, WAVEFRONT_WIDTH_AMD, alone),
    // For the standard query, AMD's driver returns its preferred work-group size instead of the maximum. AMD's own
    // query returns the maximum, so its rule comes first.
    &restate(keys::COMPUTE_MAX_GROUP_SIZE, MAX_WORK_GROUP_SIZE_AMD, positive),
    &restate(keys::COMPUTE_MAX_GROUP_SIZE, MAX_WORK_GROUP_SIZE, positive),
    &restate(keys::COMPUTE_MAX_GROUP_DIMS, MAX_WORK_ITEM_SIZES, each),
    &compute(keys::FEATURES_FP16, EXTENSIONS, |extensions| has(&extensions, "cl_khr_fp16")),
    &compute(keys::FEATURES_FP64, EXTENSIONS, |extensions| has(&extensions, "cl_khr_fp64")),
    &restate(keys::MEMORY_LOCAL, LOCAL_MEM_SIZE, positive),
    &restate(keys::MEMORY_MAX_ALLOC, MAX_MEM_ALLOC_SIZE, positive),
    &compute(keys::MEMORY_CACHE, (GLOBAL_MEM_CACHE_SIZE, Maybe(VENDOR_ID), Maybe(TYPE)), cache),
    &restate(keys::MEMORY_CACHE, GLOBAL_MEM_CACHE_SIZE, positive).only_when_equal(),
    &compute(keys::PCI_ADDRESS, (PCI_BUS_INFO_KHR, Maybe(EXTENSIONS)), pci_address),
    &restate(keys::PCI_ADDRESS, PCI_BUS_INFO_KHR, address).only_when_equal(),
];

pub fn is_cpu(types: Option<Vec<String>>) -> bool {
    types.iter().flatten().any(|name| name == "cpu")
}

fn vendor_with_id(id: u64) -> Vendor {
    same(id).map_or(Vendor::Other, Vendor::with_id)
}

/// Returns the device's vendor. A CPU is identified by its vendor string, because PoCL reports Intel's vendor ID for
/// AMD CPUs.
fn vendor((id, types, name): (u64, Option<Vec<String>>, Option<String>)) -> Derived<Vendor> {
    if !is_cpu(types) {
        return known(vendor_with_id(id));
    }
    let name = name?.to_lowercase();
    let cpu_vendors = [Vendor::Amd, Vendor::Intel, Vendor::Arm];
    known(cpu_vendors.into_iter().find(|vendor| name.contains(vendor.name())).unwrap_or(Vendor::Other))
}

/// Converts OpenCL's compute unit count to the vendor's own unit. Intel's GPU driver counts execution units (EUs),
/// which are converted to cores. For an AMD GPU the result is unknown, because on RDNA the driver counts workgroup
/// processors (pairs of CUs). Other counts are used unchanged.
fn compute_units((count, eus_per_core, id, types): (u64, Option<u64>, u64, Option<Vec<String>>)) -> Derived<u64> {
    match gpu_vendor(Some(id), types) {
        Some(Vendor::Intel) => intel_quirks::cores(count, eus_per_core?),
        Some(Vendor::Amd) => unknown("OpenCL may count pairs of CUs"),
        _ => known(count),
    }
}

/// Returns the vendor of a GPU, or `None` for a CPU, because CPU drivers do not need the vendor's GPU workarounds.
fn gpu_vendor(id: Option<u64>, types: Option<Vec<String>>) -> Option<Vendor> {
    id.filter(|_| !is_cpu(types)).map(vendor_with_id)
}

/// Returns the total memory. For a discrete Intel GPU the total is unknown, because the driver reports only the usable
/// part. For an integrated GPU, the amount that a program may allocate is used as the total.
fn memory_total((size, id, types, unified): (u64, Option<u64>, Option<Vec<String>>, Option<u64>)) -> Derived<u64> {
    let size = positive(size)?;
    match (gpu_vendor(id, types), unified) {
        (Some(Vendor::Intel), Some(0) | None) => intel_quirks::usable_memory_only(size),
        _ => known(size),
    }
}

fn cache((size, id, types): (u64, Option<u64>, Option<Vec<String>>)) -> Derived<u64> {
    let size = positive(size)?;
    match gpu_vendor(id, types) {
        Some(Vendor::Intel) => intel_quirks::cache(size),
        Some(Vendor::Amd) => unknown("OpenCL reports the L1 cache of one CU"),
        _ => known(size),
    }
}

/// Returns whether the PCI address comes from AMD's own query, which does not report the PCI domain.
fn lacks_domain(extensions: &[String]) -> bool {
    let has = |extension| extensions.iter().any(|listed| listed == extension);
    has(AMD_QUERY) && !has(PCI_QUERY)
}

fn pci_address((text, extensions): (String, Option<Vec<String>>)) -> Derived<PciAddress> {
    match lacks_domain(&extensions.unwrap_or_default()) {
        true => unknown("AMD's OpenCL driver reports no PCI domain"),
        false => known(address(text)?),
    }
}

/// Returns the device's PCI address with domain 0, if the driver reports the address without a domain.
pub fn address_without_domain(facts: &Facts) -> Option<PciAddress> {
    PciAddress::parse(facts.text(PCI_BUS_INFO_KHR).filter(|_| lacks_domain(&facts.items(EXTENSIONS)))?)
}
