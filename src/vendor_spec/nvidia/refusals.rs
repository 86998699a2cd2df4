//! Why a program cannot run on a card, even one that CUDA lists.

use super::findings::{
    GPU_IS_LOST, RESET_REQUIRED, UNKNOWN_ERROR, confidential_not_ready, device_failed, has_lost_a_gpu,
};
use super::{mig, modules};
use crate::backend::{cuda, nvml};
use crate::model::{DeviceReport, Finding, Missing, Snapshot, findings};

// CUDA and NVML number the compute modes alike.
const EXCLUSIVE_THREAD: u32 = 1;
const PROHIBITED: u32 = 2;
const EXCLUSIVE_PROCESS: u32 = 3;

const CUDA_DEVICE_UNAVAILABLE: i64 = 46;
const CUDA_OUT_OF_MEMORY: i64 = 2;
/// The virtualisation mode of a guest's share of a card.
const VGPU: u32 = 2;

findings! {
    static CAUSES;
    // NVML answers some calls from what it remembers. The temperature has to come from the card.
    DEVICE_LOST = ("device-lost", Fault, "init") reads [nvml::TEMPERATURE];
    COMPUTE_PROHIBITED = ("compute-prohibited", Fault, "init") reads [cuda::COMPUTE_MODE, nvml::COMPUTE_MODE];
    EXCLUSIVE_IN_USE = ("exclusive-in-use", Note, "init")
        reads [nvml::COMPUTE_PROCESSES, nvml::HAS_MPS_SERVER, cuda::MPS_ENABLED];
    CONTEXT_REFUSED = ("context-refused", Fault, "init") reads [cuda::MEM_INFO_TOTAL, nvml::VIRTUALIZATION_MODE];
}

pub fn of(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    // A slice is lost with its card.
    let card = snapshot.parent_gpu(device);
    lost(snapshot, card).or_else(|| if device.is_hidden() { None } else { closed(card, device) })
}

pub fn lost(snapshot: &Snapshot, card: &DeviceReport) -> Option<Finding> {
    if let Some(report) = snapshot.report(nvml::BACKEND)
        && has_lost_a_gpu(report)
        && !card.is_seen_by(nvml::BACKEND)
        && modules::wrong_module(card).is_none()
    {
        return Some(device_failed(&snapshot.host, card).because(&report.message));
    }
    // One call can give an unknown error for a reason of its own.
    let is_unknown_error =
        |key| matches!(card.facts.fact(key), Some(Err(reason)) if reason.code() == Some(UNKNOWN_ERROR));
    let is_silent = is_unknown_error(nvml::TEMPERATURE.info()) && is_unknown_error(nvml::MEMORY_TOTAL.info());
    let of_nvml = card.facts.iter().filter(|(key, _)| key.backend() == Some(nvml::BACKEND));
    let (reason, summary) =
        of_nvml.filter_map(|(_, fact)| fact.as_ref().err()).find_map(|reason| match reason.failed_call()? {
            (_, GPU_IS_LOST) => Some((reason, "the driver has lost the card")),
            (_, RESET_REQUIRED) => Some((reason, "the driver says that the card needs a reset")),
            (_, UNKNOWN_ERROR) if is_silent => Some((reason, "the card does not answer the driver")),
            _ => None,
        })?;
    let found = DEVICE_LOST.says(summary).because([reason.to_string()]).remedy("reset the card, or reboot");
    Some(found.remedy_on_linux(&snapshot.host, "look for an Xid message in dmesg; then nvidia-smi -r, or a reboot"))
}

/// By the attempt to make a context if there was one, and otherwise by the compute mode.
fn closed(card: &DeviceReport, device: &DeviceReport) -> Option<Finding> {
    let context = device.facts.reading(cuda::MEM_INFO_TOTAL);
    if let Some(Ok(_)) = context {
        return None;
    }
    let reason = context.and_then(Result::err);
    let code = reason.as_ref().and_then(Missing::failed_call).filter(|(call, _)| *call == cuda::OPEN_CONTEXT);
    let code = code.map(|(_, code)| code);
    let evidence = reason.as_ref().filter(|_| code.is_some()).map(Missing::to_string);

    let of_cuda = device.facts.get(cuda::COMPUTE_MODE).and_then(|mode| mode.try_into().ok());
    let found = match of_cuda.or(card.facts.get(nvml::COMPUTE_MODE)) {
        Some(PROHIBITED) => COMPUTE_PROHIBITED
            .says("its compute mode is prohibited, in which no program can use it")
            .remedy("set the compute mode as an administrator: nvidia-smi -c DEFAULT"),
        Some(EXCLUSIVE_THREAD | EXCLUSIVE_PROCESS) if is_held(device) || code == Some(CUDA_DEVICE_UNAVAILABLE) => {
            EXCLUSIVE_IN_USE.says("its compute mode is exclusive, and another process holds it")
        }
        _ => confidential_not_ready(card).or_else(|| Some(context_refused(card, code?)))?,
    };
    Some(found.because(evidence))
}

/// An MPS server holds the card so that its clients can share it. From CUDA 12.3 the driver says whether this process
/// would be one. A MIG card's count does not say which slice is held.
fn is_held(device: &DeviceReport) -> bool {
    let is_a_client = device.facts.get(cuda::MPS_ENABLED).map(|flag| flag != 0);
    let is_shared = is_a_client.or(device.facts.get(nvml::HAS_MPS_SERVER)) == Some(true);
    device.facts.get(nvml::COMPUTE_PROCESSES) > Some(0) && !is_shared && !mig::is_on(device)
}

fn context_refused(device: &DeviceReport, code: i64) -> Finding {
    let remedy = match device.facts.get(nvml::VIRTUALIZATION_MODE) {
        _ if code == CUDA_OUT_OF_MEMORY => "free some of its memory; gpuq status shows who has it",
        Some(VGPU) => "a vGPU needs a licence, and a profile that allows CUDA: see nvidia-smi -q",
        _ => "nvidia-smi -q shows the card's state, and a vGPU's licence",
    };
    CONTEXT_REFUSED.says("CUDA lists it, but refuses a context on it").remedy(remedy)
}
