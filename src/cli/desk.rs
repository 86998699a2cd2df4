//! [`Desk`], through which a command reserves GPUs.

use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::Snapshot;
use crate::cli::notes;
use crate::os::{self, Held, Ledger};
use crate::survey::reservations;

/// How long a command that does not wait for GPUs waits for the lock. Another gpuq holds it for about a millisecond.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// The lock on the reservations, for a command that reserves GPUs.
pub struct Desk {
    /// `None` if GPUs cannot be reserved, and the command runs without a reservation.
    ledger: Option<Ledger>,
    is_exclusive: bool,
    /// Whether the user asked for reservations, so that a failure to make one is an error.
    is_required: bool,
}

impl Desk {
    pub fn open(is_exclusive: bool, is_required: bool, timeout: Duration) -> Result<Desk> {
        let mut desk = Desk { ledger: None, is_exclusive, is_required: is_required || Ledger::is_named() };
        if cfg!(target_os = "linux") {
            desk.ledger = desk.tolerate(Ledger::lock(is_required, timeout))?;
        }
        Ok(desk)
    }

    /// Reserves the devices, which are given by `reservations::id_of`, and releases the lock.
    pub fn reserve(self, ids: &[String]) -> Result<Vec<Held>> {
        if let Some(cause) = self.ledger.as_ref().and_then(Ledger::fallback_cause).filter(|_| !ids.is_empty()) {
            notes::print(&format!("other users will not see this reservation, because gpuq {cause}"));
        }
        let held = self.ledger.iter().flat_map(|ledger| ids.iter().map(|id| ledger.reserve(id, self.is_exclusive)));
        Ok(self.tolerate(held.collect())?.unwrap_or_default())
    }

    fn tolerate<T>(&self, outcome: Result<T, String>) -> Result<Option<T>> {
        match outcome {
            Err(problem) if self.is_required => Err(anyhow!(problem)),
            outcome => Ok(outcome.inspect_err(|problem| notes::print(problem)).ok()),
        }
    }
}

/// Replaces the snapshot's reservations with the current ones. User names are not looked up, which can be slow.
pub fn refresh(snapshot: &mut Snapshot) {
    reservations::mark(snapshot, &os::claims(), |_| None);
}
