//! Rules that derive an AMD GPU's architecture name, such as `gfx90a`, and the properties that depend on it.

use crate::backend::hip::{GCN_ARCH_NAME, MAJOR, MULTI_PROCESSOR_COUNT};
use crate::backend::kernel::{DEVICE, DRIVER, GPU_BUSY_PERCENT, KFD_GFX_TARGET_VERSION, KFD_NODE, VENDOR};
use crate::backend::{positive, same};
use crate::model::rule::{Derived, Rule, compute, known, restate, unknown};
use crate::model::vendor::AMD;
use crate::model::{Arch, DeviceReport, Host, Variable, Vendor, keys};

/// The variable that makes HIP report a different architecture for every GPU.
pub const OVERRIDE: Variable = Variable("HSA_OVERRIDE_GFX_VERSION");
impl Host {
    /// Returns the name and value of the variable that makes HIP report a different architecture for this GPU.
    ///
    /// `HSA_OVERRIDE_GFX_VERSION_N`, where N is the GPU's KFD node, takes precedence over `HSA_OVERRIDE_GFX_VERSION`.
    pub(crate) fn gfx_override(&self, gpu: &DeviceReport) -> Option<(&str, &str)> {
        let nodes = gpu.with_subdevices().filter_map(|device| device.facts.get(KFD_NODE));
        let names = nodes.map(|node| format!("{}_{node}", OVERRIDE.0)).chain([OVERRIDE.0.into()]);
        let mut set = names.filter_map(|name| self.variables.get_key_value(&name));
        let (name, version) = set.find(|(_, version)| !version.is_empty()).filter(|_| gpu.vendor() == Vendor::Amd)?;
        Some((name, version))
    }
}

/// The variables that override the architecture of a single GPU. The `*` stands for the GPU's KFD node number.
pub const NODE_OVERRIDES: Variable = Variable("HSA_OVERRIDE_GFX_VERSION_*");
/// If this variable is 0, HIP counts compute units (CUs) on RDNA. Otherwise HIP counts WGPs, which are pairs of CUs.
pub const WGP_MODE: Variable = Variable("GPU_ENABLE_WGP_MODE");

pub static RULES: &[&dyn Rule] = &[
    &compute(keys::ARCH, KFD_GFX_TARGET_VERSION, |version| known(gfx_name(version)?)),
    &compute(keys::ARCH, (GCN_ARCH_NAME, OVERRIDE), |(target, overridden)| hip_arch(&target, overridden)),
    &compute(keys::COMPUTE_UNITS, (GCN_ARCH_NAME, MULTI_PROCESSOR_COUNT, OVERRIDE, WGP_MODE), compute_units),
    &restate(keys::COMPUTE_UNITS, MULTI_PROCESSOR_COUNT, same).only_when_equal(),
    &compute(keys::COMPUTE_REGISTERS, KFD_GFX_TARGET_VERSION, |version| registers(&gfx_name(version)?)),
    &compute(keys::COMPUTE_REGISTERS, (GCN_ARCH_NAME, OVERRIDE), |(target, overridden)| {
        registers(&hip_arch(&target, overridden)?.ok()?)
    }),
    &compute(keys::INTEGRATED, KFD_GFX_TARGET_VERSION, is_apu),
    &compute(keys::INTEGRATED, (VENDOR, DEVICE), |ids| {
        matches!(ids, (AMD, id) if is_apu_device_id(id)).then_some(Ok(true))
    }),
    &compute(keys::UTILIZATION, (GPU_BUSY_PERCENT, DEVICE), |(_, id)| {
        matches!(id, 0x15d8 | 0x15dd).then(|| unknown("on Raven and Picasso, amdgpu reports 100% even when idle"))?
    })
    .overrules(),
    // FP16 support was introduced in GFX8.
    &compute(keys::FEATURES_FP16, KFD_GFX_TARGET_VERSION, |version| known(positive::<_, u64>(version)? >= 80000)),
    &compute(keys::FEATURES_FP16, MAJOR, |major| known(positive::<_, i32>(major)? >= 8)),
];

/// Converts KFD's `gfx_target_version` to an architecture name, such as 90010 to gfx90a. The name has the major version
/// in decimal, then the minor version and the stepping as one hex digit each.
fn gfx_name(version: u64) -> Option<Arch> {
    let (major, minor, stepping) = (version / 10000, version / 100 % 100, version % 100);
    if major > 0 && minor < 16 && stepping < 16 { Arch::new(&format!("gfx{major}{minor:x}{stepping:x}")) } else { None }
}

/// Returns the number of vector registers in the four SIMDs that one thread block can use. Most HIP releases report
/// 65536 for every chip, so HIP's value is not used.
fn registers(arch: &Arch) -> Derived<u64> {
    let per_simd = match arch.as_str().strip_prefix("gfx")? {
        "90a" | "940" | "941" | "942" | "950" => 512 * 64,
        "1100" | "1101" | "1151" | "1200" | "1201" => 1536 * 32,
        "1102" | "1103" | "1150" | "1152" | "1153" => 1024 * 32,
        chip if chip.len() == 4 && chip.starts_with("10") => 1024 * 32,
        chip if chip.len() == 3 && chip < "910" => 256 * 64,
        _ => return unknown(format!("gpuq's chip table has no value for {arch}")),
    };
    known(4 * per_simd)
}

/// Returns whether the PCI device ID belongs to an APU. This test works even if no driver is loaded. The three patterns
/// cover Kaveri and the Zen APUs, the older APUs, and the MI300A.
fn is_apu_device_id(device_id: u32) -> bool {
    matches!(device_id, 0x1100..=0x19ff | 0x9610..=0x99ff | 0x74a0)
}

/// Returns whether a KFD target version belongs to an APU, or `None` if the version is unknown or ambiguous. For
/// example, gfx942 is both the MI300A (an APU) and the MI300X.
pub fn is_apu(version: u64) -> Derived<bool> {
    match version {
        70000 | 80001 | 90002 | 90009 | 90012 => known(true),
        100103 | 100303 | 100305..=100307 | 110003 | 110500..=110504 | 110700..=110702 => known(true),
        80002 | 80003 | 90000 | 90004 | 90006 | 90008 | 90010 => known(false),
        100100..=100102 | 100300..=100302 | 100304 | 110000..=110002 | 120000 | 120001 => known(false),
        _ => None,
    }
}

/// Returns a description of the chip's family if it is older than gfx803, the oldest chip that HIP 5 supports.
pub fn unsupported_family(device: &DeviceReport) -> Option<&'static str> {
    // KFD does not support GCN 1 and may not support GCN 2, so those chips are recognized by their device IDs.
    let is_too_old = matches!(device.facts.get(KFD_GFX_TARGET_VERSION), Some(1..80003))
        || matches!(
            device.facts.get(DEVICE),
            Some(0x1304..=0x131d | 0x6600..=0x666f | 0x6780..=0x67be | 0x6800..=0x683f | 0x9830..=0x985f)
        );
    (is_too_old || device.facts.text(DRIVER) == Some("radeon")).then_some("AMD's chips before gfx803")
}

/// Removes the feature suffixes from a target name, so that `gfx90a:sramecc+:xnack-` becomes `gfx90a`.
pub fn without_features(target: &str) -> &str {
    target.split_once(':').map_or(target, |(arch, _)| arch)
}

fn hip_arch(target: &str, overridden: Option<String>) -> Derived<Arch> {
    match overridden {
        Some(_) => unknown("HSA_OVERRIDE_GFX_VERSION changes what HIP reports, and the kernel does not report it"),
        None => known(Arch::new(without_features(target))?),
    }
}

fn compute_units((target, count, overridden, wgp_mode): (String, i32, Option<String>, Option<String>)) -> Derived<u64> {
    let count: u64 = positive(count)?;
    let arch = match hip_arch(&target, overridden)? {
        Ok(arch) => arch.to_string(),
        Err(reason) => return Some(Err(reason)),
    };
    let is_before_rdna = arch.len() == "gfx90a".len();
    let is_rdna =
        arch.len() == "gfx1030".len() && ["gfx10", "gfx11", "gfx120"].iter().any(|family| arch.starts_with(family));
    match wgp_mode.as_deref() {
        _ if is_before_rdna => known(count),
        Some("0") if is_rdna => known(count),
        None | Some("1") if is_rdna => known(count * 2),
        _ => unknown(format!("HIP may count pairs of CUs on {arch}")),
    }
}
