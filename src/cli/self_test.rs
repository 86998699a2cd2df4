//! Runs `gpuq test` on this machine: reserves the GPUs, and shows the progress.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cli::desk::{Desk, LOCK_TIMEOUT, refresh};
use crate::cli::progress::Watcher;
use crate::survey::reservations;
use crate::survey::self_test::{MemorySize, SelfTest};
use crate::{Selection, Snapshot, Survey, os};

const PROGRESS_DELAY: Duration = Duration::from_secs(1);

/// Adds the results of a test to the snapshot.
pub fn run(snapshot: &mut Snapshot, selection: &Selection, survey: &Survey, size: MemorySize) -> Result<()> {
    // A mistaken condition must be refused before it selects the wrong GPUs.
    selection.conditions.iter().try_for_each(|condition| condition.validate(std::slice::from_ref(snapshot)))?;
    // The default test is short and small, so it does not make a `pick` that starts meanwhile fail.
    let desk = Desk::open(size != MemorySize::Default, false, LOCK_TIMEOUT)?;
    let claims = os::claims();
    refresh(snapshot);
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
