//! The [`VendorSpec`] for AMD. An AMD GPU can be split into partitions, which the runtimes list as separate devices.

mod chips;
mod code;
mod completeness;
mod domains;
mod findings;
mod health;
mod memory;
mod partitions;
mod visibility;

use super::packages;
use super::spec::{
    Checks, Fabric, Interconnect, KernelDriver, NodeAdvice, Runtime, Subdevices, VendorSpec, Visibility,
};
use crate::backend::{hip, kernel};
use crate::model::{BackendReport, DeviceReport, Host, PciAddress, Variable, Vendor, hardware};

/// The variables that affect HIP on Windows. Windows has no ROCr, so ROCr's variables are omitted.
const WINDOWS_VARIABLES: &[Variable] = &[visibility::HIP, visibility::CUDA, visibility::ORDINAL, chips::WGP_MODE];
const LINUX_VARIABLES: &[Variable] = &[
    visibility::ROCR,
    visibility::HIP,
    visibility::CUDA,
    visibility::ORDINAL,
    chips::OVERRIDE,
    chips::NODE_OVERRIDES,
    chips::WGP_MODE,
    Variable("HSA_ENABLE_DXG_DETECTION"),
];

fn install_advice(host: &Host) -> String {
    format!(
        "install ROCm's HIP runtime, libamdhip64 ({}), or set ROCM_PATH to its directory; PyTorch's ROCm wheels \
         include HIP, and gpuq pick works without it",
        packages::HIP.instructions(host)
    )
}

pub static SPEC: VendorSpec = VendorSpec {
    vendor: Vendor::Amd,
    keys: &[],
    rules: &[chips::RULES, memory::RULES],
    after_join: &[],
    infer_address: domains::infer_address,
    driver: KernelDriver {
        names: |_| hardware::AMD.gpu_drivers,
        shows_a_gpu: |_| false,
        may_omit_a_gpu: |_| false,
        is_left_for_display: |_, _| false,
        is_shared_with_guests: |device| device.facts.has(&kernel::VIRTUAL_FUNCTIONS),
        node_advice: |_| NodeAdvice {
            container_flags: "--device /dev/kfd --device /dev/dri",
            host_remedy: "run sudo dmesg to see why amdgpu or kfd created no device node",
        },
        install_instructions: |_, _| None,
    },
    runtime: Runtime {
        backend: hip::BACKEND,
        is_part_of_driver: false,
        install_advice,
        wsl_advice: "install ROCm and librocdxg inside WSL, and before ROCm 7.13 set HSA_ENABLE_DXG_DETECTION=1",
        unsupported_family: chips::unsupported_family,
        may_omit: |_, _, _| false,
        opens_when_named: |_, _| false,
        opens_when_bundled: |snapshot, device| {
            chips::unsupported_family(device).is_none() && !visibility::open_without_hip(snapshot, device).is_empty()
        },
        candidates: |_, devices, _| devices.into_iter().filter(|device| device.is_seen_by(hip::BACKEND)).collect(),
    },
    visibility: Visibility {
        variables: |host| if host.is_windows() { WINDOWS_VARIABLES } else { LINUX_VARIABLES },
        hiding: &[visibility::ROCR, visibility::HIP, visibility::CUDA, visibility::ORDINAL],
        numbering: visibility::numbering,
        numbering_keys: &[kernel::KFD_GPU_INDEX.info(), hip::INDEX.info()],
        hidden_by: |snapshot, _, leaf| visibility::hidden_by(snapshot, leaf),
        assignments_for: visibility::assignments_for,
    },
    subdevices: Some(Subdevices {
        listed_by: kernel::BACKEND,
        replace_gpu_in: None,
        parse_uuid: |_| None,
        gpu_uuid: |_| None,
        // The runtimes put a partition's number in the function bits of the address.
        gpu_address: PciAddress::first_function,
        own_address: |partition| PciAddress::parse(partition.facts.text(hip::BUS_ID)?),
        numbers: partitions::numbers,
        check_complete: |gpu, _| completeness::check_complete(gpu),
        check_whole: |_, _| Ok(()),
    }),
    interconnect: Some(Interconnect { keys: &[kernel::KFD_HIVE_ID.info()], between: xgmi }),
    check_code: code::judge,
    health: &health::CHECKS,
    checks: Checks {
        causes: &[findings::CAUSES, completeness::CAUSES],
        exclusion: &[],
        module: &[],
        hardware: &[],
        loss: &[],
        runtime: &[findings::why_unlisted],
        management: &[],
        refusal: &[],
        remarks: &[findings::arch_overridden, completeness::partition_missing],
    },
};

/// Returns HIP's version: the one that the runtime reports, or else the version of its library.
fn hip_version(hip: &BackendReport) -> Option<&str> {
    hip.drivers.first().and_then(|driver| driver.version.as_deref()).or(hip.library_version.as_deref())
}

/// Parses the first two numbers of a version such as `6.2.41133`.
fn major_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

/// Returns an xGMI link if both GPUs are in the same hive, which is AMD's term for a group of GPUs that xGMI connects.
/// A hive ID of all zeros means that the GPU is in no hive.
fn xgmi(from: &DeviceReport, to: &DeviceReport) -> Option<Fabric> {
    let hive = from.facts.text(kernel::KFD_HIVE_ID).filter(|id| !id.trim_matches('0').is_empty())?;
    (to.facts.text(kernel::KFD_HIVE_ID) == Some(hive)).then_some(Fabric::Xgmi)
}
