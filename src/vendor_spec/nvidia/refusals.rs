//! Findings that explain why a program cannot run on an NVIDIA GPU, even if CUDA lists the GPU: the GPU is lost, its
//! compute mode forbids the program, or creating a context fails.

use super::findings::{
    GPU_IS_LOST, RESET_REQUIRED, UNKNOWN_ERROR, confidential_not_ready, device_failed, has_lost_a_gpu,
};
use super::{mig, modules, nvidia_smi, reset_advice};
use crate::backend::{cuda, nvml};
use crate::model::{DeviceReport, Finding, Host, Missing, Snapshot, findings};
use crate::vendor_spec::commands::gpu_argument;

// CUDA and NVML use the same numbers for the compute modes.
const EXCLUSIVE_THREAD: u32 = 1;
const PROHIBITED: u32 = 2;
const EXCLUSIVE_PROCESS: u32 = 3;

const CUDA_DEVICE_UNAVAILABLE: i64 = 46;
const CUDA_OUT_OF_MEMORY: i64 = 2;
/// NVML's virtualization mode for a vGPU inside a virtual machine.
const VGPU: u32 = 2;

findings! {
    static CAUSES;
    // NVML answers some calls from a cache. Reading the temperature needs the hardware, so it reveals a lost GPU.
    DEVICE_LOST = ("device-lost", Fault, "init") reads [nvml::TEMPERATURE];
    COMPUTE_PROHIBITED = ("compute-prohibited", Fault, "init") reads [cuda::COMPUTE_MODE, nvml::COMPUTE_MODE];
    EXCLUSIVE_IN_USE = ("exclusive-in-use", Note, "init")
        reads [nvml::COMPUTE_PROCESSES, nvml::HAS_MPS_SERVER, cuda::MPS_ENABLED];
    CONTEXT_REFUSED = ("context-refused", Fault, "init") reads [cuda::MEM_INFO_TOTAL, nvml::VIRTUALIZATION_MODE];
}

pub fn find_refusal(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    // A MIG slice is lost if its parent GPU is lost.
    let gpu = snapshot.parent_gpu(device);
    lost(snapshot, gpu).or_else(|| if device.is_hidden() { None } else { context_problem(&snapshot.host, gpu, device) })
}

pub fn lost(snapshot: &Snapshot, gpu: &DeviceReport) -> Option<Finding> {
    if let Some(report) = snapshot.report(nvml::BACKEND)
        && has_lost_a_gpu(report)
        && !gpu.is_seen_by(nvml::BACKEND)
        && modules::wrong_module(gpu).is_none()
    {
        return Some(device_failed(&snapshot.host, gpu).because(&report.message));
    }
    // One call can return NVML's "unknown error" for an unrelated reason. Treat that error as a lost GPU only if both
    // the temperature query and the memory query return it.
    let is_unknown_error =
        |key| matches!(gpu.facts.fact(key), Some(Err(reason)) if reason.code() == Some(UNKNOWN_ERROR));
    let is_silent = is_unknown_error(nvml::TEMPERATURE.info()) && is_unknown_error(nvml::MEMORY_TOTAL.info());
    let nvml_facts = gpu.facts.iter().filter(|(key, _)| key.backend() == Some(nvml::BACKEND));
    let (reason, summary) =
        nvml_facts.filter_map(|(_, fact)| fact.as_ref().err()).find_map(|reason| match reason.failed_call()? {
            (_, GPU_IS_LOST) => Some((reason, "the driver has lost the GPU")),
            (_, RESET_REQUIRED) => Some((reason, "the driver reports that the GPU needs a reset")),
            (_, UNKNOWN_ERROR) if is_silent => Some((reason, "the GPU does not respond to the driver")),
            _ => None,
        })?;
    let found = DEVICE_LOST.says(summary).because([reason.to_string()]).remedy("reset the GPU, or reboot");
    let reset = reset_advice(&snapshot.host, &gpu_argument(gpu));
    Some(found.remedy_on_linux(&snapshot.host, format!("run sudo dmesg | grep Xid to see why; then {reset}")))
}

/// Returns the reason why a CUDA context cannot be created on the device. Uses the result of gpuq's own attempt to
/// create one, if there was an attempt, and otherwise the compute mode.
fn context_problem(host: &Host, gpu: &DeviceReport, device: &DeviceReport) -> Option<Finding> {
    let reason = match device.facts.reading(cuda::MEM_INFO_TOTAL) {
        Some(Ok(_)) => return None,
        context => context.and_then(Result::err),
    };
    let call = reason.as_ref().and_then(Missing::failed_call);
    let code = call.filter(|(call, _)| *call == cuda::OPEN_CONTEXT).map(|(_, code)| code);
    let evidence = reason.as_ref().filter(|_| code.is_some()).map(Missing::to_string);

    let cuda_mode = device.facts.get(cuda::COMPUTE_MODE).and_then(|mode| mode.try_into().ok());
    let found = match cuda_mode.or(gpu.facts.get(nvml::COMPUTE_MODE)) {
        Some(PROHIBITED) => COMPUTE_PROHIBITED
            .says("its compute mode is prohibited, so no program can use it")
            .remedy(format!("set the compute mode with {}", nvidia_smi(host, "-c DEFAULT", &gpu_argument(gpu)))),
        Some(EXCLUSIVE_THREAD | EXCLUSIVE_PROCESS) if is_held(device) || code == Some(CUDA_DEVICE_UNAVAILABLE) => {
            EXCLUSIVE_IN_USE.says("its compute mode is exclusive, and another process holds it")
        }
        _ => confidential_not_ready(host, gpu).or_else(|| Some(context_refused(gpu, code?)))?,
    };
    Some(found.because(evidence))
}

/// Returns whether another process occupies a GPU that is in an exclusive compute mode.
///
/// An MPS server does not count, because its clients share the GPU. Since CUDA 12.3, the driver reports whether this
/// process would be an MPS client. In MIG mode the result is false, because the process count does not show which slice
/// is in use.
fn is_held(device: &DeviceReport) -> bool {
    let is_a_client = device.facts.get(cuda::MPS_ENABLED).map(|flag| flag != 0);
    let is_shared = is_a_client.or(device.facts.get(nvml::HAS_MPS_SERVER)) == Some(true);
    device.facts.get(nvml::COMPUTE_PROCESSES) > Some(0) && !is_shared && !mig::is_on(device)
}

fn context_refused(device: &DeviceReport, code: i64) -> Finding {
    let remedy = match device.facts.get(nvml::VIRTUALIZATION_MODE) {
        _ if code == CUDA_OUT_OF_MEMORY => "free some GPU memory; gpuq status shows the processes that use it",
        Some(VGPU) => "a vGPU needs a license, and a profile that allows CUDA: see nvidia-smi -q",
        _ => "nvidia-smi -q shows the GPU's state, and a vGPU's license",
    };
    CONTEXT_REFUSED.says("CUDA lists it, but cannot create a context on it").remedy(remedy)
}
