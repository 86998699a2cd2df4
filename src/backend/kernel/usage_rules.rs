//! How the kernel's keys give the common ones about a card's use.

use std::collections::BTreeSet;

use crate::model::rule::{Derived, known, unknown};
use crate::model::{Process, Record};

/// Two samples are this many hundredths apart by chance.
const SLACK: u32 = 5;

/// ROCm opens every card, and the driver then counts a few page tables of each as the process's.
const COST_OF_OPENING: u64 = 4 << 20;

const UNSEEN: &str = "other users' processes and those outside a container cannot be seen";

/// The clients, whether all are in sight, and the card's driver.
type Listed = (Vec<Record>, bool, Option<String>);

/// To the nearest degree. A sensor that does not work reads 0.
pub fn degrees(thousandths: i64) -> Option<u32> {
    u32::try_from(thousandths.saturating_add(500) / 1000).ok().filter(|&degrees| degrees > 0)
}

/// To a thousandth. A sensor that does not work reads 0.
pub fn watts(microwatts: u64) -> Option<f64> {
    Some((microwatts / 1000) as f64 / 1e3).filter(|&watts| watts > 0.0)
}

/// The clients in sight are the whole story if there is no other, or if the GPU was powered down for the rest.
///
/// xe before Linux 6.15, and i915 with GuC, count a job's time only when its context is switched out. So a long job looks
/// idle, and only the time for which the GPU was powered down shows otherwise.
pub fn utilization((busy, sees_all, idle, clients): (u32, bool, Option<u32>, Option<Vec<Record>>)) -> Derived<u32> {
    let has_clients = clients.is_none_or(|clients| !clients.is_empty());
    if sees_all && has_clients && busy < 2 * SLACK && idle.is_none_or(|idle| idle < SLACK) {
        return unknown(
            "the GPU was not seen to idle, and the driver may not yet have counted the time of the running job",
        );
    }
    match sees_all || idle.is_some_and(|idle| busy + idle + SLACK >= 100) {
        true => known(busy),
        false => unknown(format!("at least {busy}%; {UNSEEN}")),
    }
}

pub fn throttled_by(reasons: Vec<String>) -> Option<Vec<String>> {
    let common_word = |reason: &String| match reason.as_str() {
        // The GPU is at its highest clock.
        "p0_freq" => None,
        "pwrbrk" => Some("power_brake"),
        other if other.contains("thermal") || ["prochot", "ratl"].contains(&other) => Some("thermal"),
        _ => Some("power_cap"),
    };
    Some(BTreeSet::from_iter(reasons.iter().filter_map(common_word)).into_iter().map(Into::into).collect())
}

/// The processes that hold some of the GPU's memory. That is the VRAM, or the system's where the GPU has no other. An
/// integrated GPU's is both.
///
/// The DRM driver's figure has KFD's in it, but an old one leaves that out.
pub fn holders(records: &[Record], is_integrated: bool) -> Vec<Process> {
    let process = |record: &Record| {
        // KFD's counter can wrap below zero.
        let size = |name| record.field::<u64>(name).filter(|&bytes| bytes < 1 << 62);
        let own = [size("vram"), size("gtt").filter(|_| is_integrated)].into_iter().flatten().reduce(|a, b| a + b);
        let memory = own.max(size("kfd")).or(size("gtt"));
        let has_only_opened_it = record.field::<u64>("kfd") == Some(0) && memory <= Some(COST_OF_OPENING);
        let (user, name) = (record.field("user"), record.field("name"));
        Some(Process { pid: record.field("pid")?, user, name, memory })
            .filter(|_| memory != Some(0) && !has_only_opened_it)
    };
    records.iter().filter_map(process).collect()
}

/// KFD tells of every user's compute programs.
fn has_kfd(driver: Option<String>) -> bool {
    // A partition has no driver of its own, and only AMD's are listed here.
    driver.is_none_or(|driver| driver == "amdgpu")
}

/// Without KFD, an empty list may only mean that none is in sight.
pub fn processes((records, sees_all, driver): Listed) -> Derived<Vec<Process>> {
    let processes = holders(&records, false);
    if processes.is_empty() && !sees_all && !has_kfd(driver) { unknown(UNSEEN) } else { known(processes) }
}

pub fn process_count((records, sees_all, driver): Listed) -> Derived<usize> {
    let count = holders(&records, false).len();
    if sees_all || has_kfd(driver) { known(count) } else { unknown(format!("at least {count}; {UNSEEN}")) }
}
