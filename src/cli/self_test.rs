//! Runs `gpuq test` on this machine: reserves the GPUs, and shows the progress.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cli::desk::{Desk, LOCK_TIMEOUT};
use crate::cli::progress::Watcher;
use crate::survey::reservations;
use crate::survey::self_test::{BUSY, MemorySize, SelfTest, subjects};
use crate::{DeviceReport, Selection, Snapshot, Survey, keys, os};

const PROGRESS_DELAY: Duration = Duration::from_secs(1);

/// A driver's utilization describes up to this much of the past.
const SAMPLE_PERIOD: Duration = Duration::from_millis(1100);

/// If a GPU is busy but has no process, its last program may have just ended. This function then waits for a new sample,
/// and returns `true` to request another survey.
pub fn wait_for_fresh_load(snapshot: &Snapshot, selection: &Selection) -> bool {
    let is_stale = |gpu: &&DeviceReport| {
        !gpu.is_hidden()
            && gpu.facts.get(keys::UTILIZATION) >= Some(BUSY)
            && gpu.facts.get(keys::PROCESS_COUNT) == Some(0)
    };
    let is_worthwhile = selection.devices.is_empty() && subjects(snapshot, selection).iter().any(is_stale);
    if is_worthwhile {
        std::thread::sleep(SAMPLE_PERIOD);
    }
    is_worthwhile
}

/// Adds the results of a test to the snapshot.
pub fn run(snapshot: &mut Snapshot, selection: &Selection, survey: &Survey, size: MemorySize) -> Result<()> {
    // A mistaken condition must be refused before it selects the wrong GPUs.
    selection.conditions.iter().try_for_each(|condition| condition.validate(std::slice::from_ref(snapshot)))?;
    // The default test is short and small, so it does not make a `pick` that starts meanwhile fail.
    let desk = Desk::open(size != MemorySize::Default, false, LOCK_TIMEOUT)?;
    let claims = os::claims();
    reservations::mark(snapshot, &claims, |_| None);
    let test = SelfTest::plan(snapshot, selection, size);
    let _held = desk.reserve(&test.gpus(snapshot))?;
    reservations::mark(snapshot, &claims, os::user_name);

    let (mut watcher, start) = (Watcher::new(false, false), Instant::now());
    test.run(snapshot, survey, &mut |work| {
        if start.elapsed() >= PROGRESS_DELAY && !work.is_empty() {
            watcher.show(format!("gpuq: testing {work}"));
        }
    });
    watcher.show(String::new());
    Ok(())
}
