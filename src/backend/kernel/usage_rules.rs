//! Derives the vendor-independent keys for GPU usage (utilization, temperature, power, throttling and processes) from
//! the kernel backend's keys.

use std::collections::BTreeSet;

use crate::model::rule::{Derived, known, unknown};
use crate::model::{Process, Record};

/// The sampling error to allow for, in percentage points.
const TOLERANCE: u32 = 5;

/// The maximum memory usage of a process that has opened a GPU but does not use it. A ROCm program opens every GPU, and
/// the driver then counts a few page tables on each GPU as that program's memory.
const MAX_OPEN_OVERHEAD: u64 = 4 << 20;

const NOT_VISIBLE: &str = "processes of other users or outside the container are not visible";

/// The process records, whether all processes are visible, and the name of the GPU's kernel driver.
type ProcessInputs = (Vec<Record>, bool, Option<String>);

/// Converts millidegrees to the nearest degree. Returns `None` for 0, which a non-working sensor reports.
pub fn degrees(millidegrees: i64) -> Option<u32> {
    u32::try_from(millidegrees.saturating_add(500) / 1000).ok().filter(|&degrees| degrees > 0)
}

/// Converts microwatts to watts, with three decimals. Returns `None` for 0, which a non-working sensor reports.
pub fn watts(microwatts: u64) -> Option<f64> {
    Some((microwatts / 1000) as f64 / 1e3).filter(|&watts| watts > 0.0)
}

/// Returns the GPU's utilization from `busy`, which covers only the processes that gpuq can see. `busy` is used if all
/// processes are visible, or if `busy` and the powered-down time (`idle`) add up to about 100%, which leaves no time
/// for other processes. Otherwise the utilization is unknown.
///
/// xe before Linux 6.15, and i915 with GuC, count a job's time only when its context is switched out. A long job
/// therefore appears as 0% busy, so a low value is trusted only if the GPU was also powered down for some time.
pub fn utilization((busy, sees_all, idle, clients): (u32, bool, Option<u32>, Option<Vec<Record>>)) -> Derived<u32> {
    let has_clients = clients.is_none_or(|clients| !clients.is_empty());
    if sees_all && has_clients && busy < 2 * TOLERANCE && idle.is_none_or(|idle| idle < TOLERANCE) {
        return unknown("no idle time was measured, and the driver may not have counted the running job yet");
    }
    match sees_all || idle.is_some_and(|idle| busy + idle + TOLERANCE >= 100) {
        true => known(busy),
        false => unknown(format!("at least {busy}%; {NOT_VISIBLE}")),
    }
}

pub fn throttled_by(reasons: Vec<String>) -> Option<Vec<String>> {
    let common_reason = |reason: &String| match reason.as_str() {
        // The GPU is at its maximum clock, which is not throttling.
        "p0_freq" => None,
        "pwrbrk" => Some("power_brake"),
        other if other.contains("thermal") || ["prochot", "ratl"].contains(&other) => Some("thermal"),
        _ => Some("power_cap"),
    };
    Some(BTreeSet::from_iter(reasons.iter().filter_map(common_reason)).into_iter().map(Into::into).collect())
}

/// Returns the processes that hold GPU memory. GPU memory means VRAM, or system memory (GTT) if the GPU has no VRAM. If
/// `is_integrated` is set, it means the sum of VRAM and GTT.
///
/// The DRM driver and KFD (AMD's compute driver) each report a size for a process. The larger size is used and not the
/// sum, because the DRM driver's size already includes KFD's, except in old drivers.
pub fn holders(records: &[Record], is_integrated: bool) -> Vec<Process> {
    let process = |record: &Record| {
        // Ignore a huge size, which occurs when KFD's unsigned counter underflows.
        let size = |name| record.field::<u64>(name).filter(|&bytes| bytes < 1 << 62);
        let drm = [size("vram"), size("gtt").filter(|_| is_integrated)].into_iter().flatten().reduce(|a, b| a + b);
        let memory = drm.max(size("kfd")).or(size("gtt"));
        let has_only_opened_gpu = record.field::<u64>("kfd") == Some(0) && memory <= Some(MAX_OPEN_OVERHEAD);
        Some(Process { memory, ..Process::of(record)? }).filter(|_| memory != Some(0) && !has_only_opened_gpu)
    };
    records.iter().filter_map(process).collect()
}

/// Returns whether the GPU uses KFD (AMD's compute driver), which lists the compute processes of all users.
fn has_kfd(driver: Option<String>) -> bool {
    // Only a GPU partition has no driver name here, and the kernel backend reports partitions only for AMD GPUs.
    driver.is_none_or(|driver| driver == "amdgpu")
}

/// Returns the processes that hold GPU memory. If none is found but some processes are not visible, the result is
/// unknown. AMD GPUs are an exception, because their compute driver (KFD) lists the processes of all users.
pub fn processes((records, sees_all, driver): ProcessInputs) -> Derived<Vec<Process>> {
    let processes = holders(&records, false);
    if processes.is_empty() && !sees_all && !has_kfd(driver) { unknown(NOT_VISIBLE) } else { known(processes) }
}

pub fn process_count((records, sees_all, driver): ProcessInputs) -> Derived<usize> {
    let count = holders(&records, false).len();
    if sees_all || has_kfd(driver) { known(count) } else { unknown(format!("at least {count}; {NOT_VISIBLE}")) }
}
