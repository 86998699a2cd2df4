//! The [`VendorSpec`] for NVIDIA. A GPU in MIG mode is split into subdevices, which gpuq calls slices.

pub mod code;
mod containers;
mod findings;
mod health;
mod mig;
mod modules;
mod naming;
mod refusals;
mod visibility;
mod xids;

use super::commands::as_admin;
use super::packages;
use super::spec::{
    Checks, Fabric, Interconnect, KernelDriver, NodeAdvice, Runtime, Subdevices, VendorSpec, Visibility,
};
use crate::backend::{cuda, kernel, nvml};
use crate::model::{
    Access, BackendReport, DeviceNode, DeviceReport, Host, Missing, NO_DEVICE, PciAddress, Snapshot, Variable, Vendor,
    hardware,
};

/// NVML's virtualization mode for a GPU that is split into vGPUs.
const VGPU_HOST: u32 = 3;

const VARIABLES: &[Variable] = &[
    visibility::VISIBILITY_VARIABLE,
    visibility::ORDER,
    Variable("NVIDIA_DRIVER_CAPABILITIES"),
    Variable("NVIDIA_VISIBLE_DEVICES"),
    code::DISABLE_JIT[0],
    code::DISABLE_JIT[1],
    code::FORCE_JIT[0],
    code::FORCE_JIT[1],
];

pub static SPEC: VendorSpec = VendorSpec {
    vendor: Vendor::Nvidia,
    keys: &[],
    rules: &[],
    after_join: &[],
    infer_address: |_, _, _| None,
    driver: KernelDriver {
        names: |device| if is_jetson(device) { &["gk20a"] } else { hardware::NVIDIA.gpu_drivers },
        shows_a_gpu: |host| host.access(DeviceNode::NVIDIA_CONTROL) == Some(&Access::Ok),
        // A sandbox can hide a Jetson's GPU from sysfs. A missing /dev/nvidiactl does not rule out a GPU either,
        // because NVIDIA's libraries create the device nodes when they first start.
        may_omit_a_gpu: |host| host.tegra || host.access(DeviceNode::NVIDIA_CONTROL) == Some(&Access::Missing),
        is_left_for_display,
        is_shared_with_guests,
        node_advice,
        install_instructions: |host, device| (!is_jetson(device)).then(|| modules::install_instructions(host, device)),
    },
    runtime: Runtime {
        backend: cuda::BACKEND,
        is_part_of_driver: true,
        install_advice,
        wsl_advice: "install or update NVIDIA's driver in Windows, and no Linux driver inside WSL",
        unsupported_family: |_| None,
        may_omit,
        opens_when_named: mig::opens_when_named,
        opens_when_bundled: |_, _| false,
        candidates: |_, devices, wanted| mig::candidates(devices, wanted),
    },
    visibility: Visibility {
        variables: |_| VARIABLES,
        hiding: &[visibility::VISIBILITY_VARIABLE],
        numbering: |snapshot| snapshot.gpus.iter().filter_map(|gpu| Some((gpu.facts.get(nvml::INDEX)?, gpu))).collect(),
        numbering_keys: &[],
        hidden_by: |snapshot, gpu, leaf| visibility::hides(snapshot, gpu, leaf).then_some(VARIABLES[0]),
        assignments_for: naming::assignments_for,
    },
    subdevices: Some(Subdevices {
        listed_by: nvml::BACKEND,
        replace_gpu_in: Some(cuda::BACKEND),
        parse_uuid: |_| None,
        gpu_uuid: |_| None,
        gpu_address: |address| address,
        own_address: |_| None,
        numbers: |listing| vec![None; listing.addresses.len()],
        check_complete: |_, _| Err(Missing::other("MIG slices may not cover the whole GPU")),
        check_whole: |_, _| Ok(()),
    }),
    interconnect: Some(Interconnect {
        keys: &[nvml::NVLINK_TO_GPUS.info(), nvml::NVLINK_TO_SWITCH.info()],
        between: nvlinks,
    }),
    check_code: code::judge,
    health: &health::CHECKS,
    checks: Checks {
        causes: &[containers::CAUSES, findings::CAUSES, mig::CAUSES, modules::CAUSES, refusals::CAUSES],
        exclusion: &[findings::excluded],
        module: &[modules::wrong_module],
        hardware: &[],
        loss: &[refusals::lost],
        runtime: &[findings::cuda_error, mig::why_unlisted],
        management: &[findings::nvml_error],
        refusal: &[refusals::find_refusal],
        remarks: &[containers::cdi_stale, containers::toolkit_missing],
    },
};

fn install_advice(host: &Host) -> String {
    if host.container {
        return "start the container with --gpus all and the compute capability, which mounts the host's libcuda"
            .into();
    }
    let names = "the package is libcuda1, libnvidia-compute or nvidia-driver-cuda-libs";
    format!(
        "install the driver's libraries from the same source as its kernel module ({}; see {}); the toolkit is not \
         needed",
        packages::LIBCUDA.command(host).unwrap_or(names),
        packages::LIBCUDA.page
    )
}

/// Returns an `nvidia-smi` command that changes one GPU, which needs administrator rights.
fn nvidia_smi(host: &Host, arguments: &str, gpu: &str) -> String {
    as_admin(host, &format!("nvidia-smi {arguments} -i {gpu}"))
}

fn reset_advice(host: &Host, gpu: &str) -> String {
    format!("reset the GPU with {}, or reboot", nvidia_smi(host, "-r", gpu))
}

/// Returns whether CUDA started, and omits the GPU only because of MIG or because the GPU hosts vGPUs.
fn may_omit(snapshot: &Snapshot, gpu: &DeviceReport, cuda: &BackendReport) -> bool {
    let has_nothing_to_open = mig::is_on(gpu) || is_shared_with_guests(gpu);
    let has_started = cuda.library.is_some() && cuda.code.is_none_or(|code| code == NO_DEVICE);
    has_started && (has_nothing_to_open || mig::is_displaced_by_slice(snapshot, gpu))
}

/// Counts the direct NVLinks between two GPUs, or the links that both have to the NVSwitches if that is more.
fn nvlinks(from: &DeviceReport, to: &DeviceReport) -> Option<Fabric> {
    let is_peer = |far_end: &&String| to.address().is_some() && PciAddress::parse(far_end) == to.address();
    let direct = from.facts.items(nvml::NVLINK_TO_GPUS).iter().filter(is_peer).count();
    let [ours, theirs] = [from, to].map(|gpu| gpu.facts.get(nvml::NVLINK_TO_SWITCH).unwrap_or(0) as usize);
    let links = direct.max(ours.min(theirs));
    (links > 0).then_some(Fabric::NvLinks(links))
}

fn is_left_for_display(device: &DeviceReport, working: &DeviceReport) -> bool {
    let is_driven_by = |gpu: &DeviceReport, driver| gpu.facts.text(kernel::DRIVER) == Some(driver);
    is_driven_by(device, "nouveau") && is_driven_by(working, "nvidia") && modules::is_older(device, working)
}

fn is_shared_with_guests(device: &DeviceReport) -> bool {
    let mode = device.facts.get(nvml::VIRTUALIZATION_MODE);
    mode.map_or(device.facts.has(&kernel::VIRTUAL_FUNCTIONS), |mode| mode == VGPU_HOST)
}

fn node_advice(device: &DeviceReport) -> NodeAdvice {
    let (container_flags, host_remedy) = match is_jetson(device) {
        true => ("--runtime nvidia", "run sudo dmesg to see why nvgpu created no device node"),
        false => ("--gpus all", "create the nodes with sudo nvidia-modprobe -u -c 0, or run nvidia-smi once"),
    };
    NodeAdvice { container_flags, host_remedy }
}

/// Returns whether the GPU is a Jetson GPU that is not on the PCI bus. Starting with Thor, a Jetson's GPU is a PCI
/// device and is treated like any other GPU.
fn is_jetson(device: &DeviceReport) -> bool {
    device.facts.has(&kernel::PLATFORM_DEVICE)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::facts;

    #[test]
    fn links_through_switches_are_the_minimum_of_both_gpus() {
        let gpu = |links: u32| DeviceReport {
            facts: facts(json!({nvml::NVLINK_TO_SWITCH.name(): links})),
            subdevices: Vec::new(),
        };
        assert_eq!(nvlinks(&gpu(18), &gpu(12)), Some(Fabric::NvLinks(12)));
        assert_eq!(nvlinks(&gpu(0), &gpu(18)), None);
    }
}
