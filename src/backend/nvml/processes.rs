//! The processes on a card, or on one of its MIG slices.

use std::collections::BTreeMap;

use super::api::Running;
use super::device::{Device, NOT_SUPPORTED};
use super::facts::BACKEND;
use crate::backend::call::Outcome;
use crate::backend::owners::Owners;
use crate::backend::reporter::facts;
use crate::model::Process;
use crate::model::key::Table;

pub(super) struct Used<'a> {
    /// One card or slice, or every slice of a card in MIG mode.
    pub devices: Vec<&'a Device<'a>>,
    pub owners: &'a Owners<'a>,
}

/// A process that both computes and draws is in two lists, with all its memory in each.
fn of_device(device: &Device) -> Outcome<BTreeMap<u32, Option<u64>>> {
    let (api, is_long) = (device.api, device.has_long_process_struct());
    let mut lists: Vec<Vec<Running>> = vec![device.processes()?.clone()];
    for outcome in [api.graphics_processes(device.handle, is_long), api.mps_processes(device.handle, is_long)] {
        match outcome {
            Err(error) if error.is_missing_symbol() || error.code() == Some(NOT_SUPPORTED) => {}
            outcome => lists.push(outcome?),
        }
    }
    let mut memory_by_pid: BTreeMap<u32, Option<u64>> = BTreeMap::new();
    for (pid, memory) in lists.into_iter().flatten() {
        let known = memory_by_pid.entry(pid).or_default();
        *known = memory.max(*known);
    }
    Ok(memory_by_pid)
}

impl Used<'_> {
    fn processes(&self) -> Outcome<Vec<Process>> {
        let mut memory_by_pid: BTreeMap<u32, Option<u64>> = BTreeMap::new();
        for device in &self.devices {
            for (pid, memory) in of_device(device)? {
                let sum = memory_by_pid.entry(pid).or_insert(Some(0));
                *sum = sum.zip(memory).map(|(sum, more)| sum.saturating_add(more));
            }
        }
        let holders = memory_by_pid.into_iter().filter(|(_, memory)| *memory != Some(0));
        Ok(holders.filter_map(|(pid, memory)| Some(Process { memory, ..self.owners.of_drivers_id(pid)? })).collect())
    }
}

facts! {
    static PROCESS_KEYS in Table::of(BACKEND, 2);
    read from used: &Used;
    group("nvml.", "NVML", "nvmlDeviceGet*RunningProcesses, /proc") {
        PROCESSES: Vec<Process> = ("runningProcesses", Count, "Running process")
            .remark("those that compute, draw or use MPS").processes() => used.processes()?;
    }
}
