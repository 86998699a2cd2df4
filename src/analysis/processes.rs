//! Distinguishes the processes that compute on a GPU from those that only draw, such as a display server.

use crate::backend::{kernel, nvml};
use crate::model::{DeviceReport, Process, Reading, Record, Vendor, keys};

/// Returns the processes that have a compute context on the GPU. Only NVIDIA's and AMD's drivers report this, so on
/// other GPUs the result has every process that holds memory.
pub fn compute_processes(gpu: &DeviceReport) -> Reading<Vec<Process>> {
    if gpu.vendor() == Vendor::Nvidia {
        return gpu.get(nvml::COMPUTE_PROCESS_LIST);
    }
    let (mut processes, records) = (gpu.get(keys::PROCESSES)?, gpu.facts.items(kernel::PROCESSES));
    let uses_kfd = |record: &Record, pid| record.field("pid") == Some(pid) && record.field::<u64>("kfd") > Some(0);
    processes
        .retain(|process| gpu.vendor() != Vendor::Amd || records.iter().any(|record| uses_kfd(record, process.pid)));
    Ok(processes)
}
