//! The key that lists the processes running on a GPU or on a MIG slice.

use std::collections::BTreeMap;

use super::device::{Device, NOT_SUPPORTED};
use super::facts::BACKEND;
use crate::backend::call::Outcome;
use crate::backend::owners::Owners;
use crate::backend::reporter::facts;
use crate::model::Process;
use crate::model::key::Table;

pub(super) struct ProcessQuery<'a> {
    /// The devices to query: a single GPU or MIG slice, or all the slices of a GPU in MIG mode.
    pub devices: Vec<&'a Device<'a>>,
    pub owners: &'a Owners<'a>,
}

/// Returns the memory that each process uses on one device, by process ID. A process that does both compute and
/// graphics work is in two NVML lists, each with its full memory, so the larger value is used and not the sum.
fn memory_by_process(device: &Device) -> Outcome<BTreeMap<u32, Option<u64>>> {
    let (api, is_long) = (device.api, device.has_long_process_struct());
    let mut entries = device.processes()?.clone();
    for outcome in [api.graphics_processes(device.handle, is_long), api.mps_processes(device.handle, is_long)] {
        match outcome {
            Err(error) if error.is_missing_symbol() || error.code() == Some(NOT_SUPPORTED) => {}
            outcome => entries.extend(outcome?),
        }
    }
    let mut memory_by_pid: BTreeMap<u32, Option<u64>> = BTreeMap::new();
    for (pid, memory) in entries {
        let known = memory_by_pid.entry(pid).or_default();
        *known = memory.max(*known);
    }
    Ok(memory_by_pid)
}

impl ProcessQuery<'_> {
    fn compute_processes(&self) -> Outcome<Vec<Process>> {
        let lists = self.devices.iter().map(|device| device.processes()).collect::<Outcome<Vec<_>>>()?;
        Ok(lists.into_iter().flatten().map(|&(pid, memory)| Process { pid, memory, ..Process::default() }).collect())
    }

    fn processes(&self) -> Outcome<Vec<Process>> {
        let mut memory_by_pid: BTreeMap<u32, Option<u64>> = BTreeMap::new();
        for device in &self.devices {
            for (pid, memory) in memory_by_process(device)? {
                let sum = memory_by_pid.entry(pid).or_insert(Some(0));
                *sum = sum.zip(memory).map(|(sum, more)| sum.saturating_add(more));
            }
        }
        let holders = memory_by_pid.into_iter().filter(|(_, memory)| *memory != Some(0));
        Ok(holders.filter_map(|(pid, memory)| Some(Process { memory, ..self.owners.for_driver_pid(pid)? })).collect())
    }
}

facts! {
    static PROCESS_KEYS in Table::of(BACKEND, 2);
    read from query: &ProcessQuery;
    group("nvml.", "NVML", "nvmlDeviceGet*RunningProcesses, /proc") {
        PROCESSES: Vec<Process> = ("runningProcesses", Count, "Running process")
            .remark("compute, graphics and MPS processes").processes() => query.processes()?;
        COMPUTE_PROCESS_LIST: Vec<Process> = ("computeProcesses", Count, "Compute process")
            .remark("only the pid and memory, in NVML's order; read only when requested by name").processes().slow()
            => query.compute_processes()?;
    }
}
