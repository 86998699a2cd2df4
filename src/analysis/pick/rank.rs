//! Ranks a GPU for `pick` by its type, reservations, load and free memory.

use std::cmp::Reverse;

use crate::catalogue;
use crate::model::{Backend, DeviceReport, Snapshot, Status, keys};

/// A GPU is nearly full if its free memory is below this size or below a twentieth of the total. A program can then
/// barely start, even if the GPU is idle.
const MIN_FREE_BYTES: u64 = 1 << 30;
/// Two amounts of free memory are treated as equal if they differ by at most 1/20 (5%) of the larger one.
const TOLERANCE_DIVISOR: u64 = 20;

/// A GPU's sort key, where lower is better. The fields are compared in declaration order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    class: Class,
    free: Reverse<Option<u64>>,
    total: Reverse<Option<u64>>,
}

/// The ranking criteria that take precedence over the amount of free memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    is_integrated: bool,
    lacks_runtime: bool,
    reservations: usize,
    is_nearly_full: bool,
    load: Load,
}

/// A coarse level of utilization. The exact value is not used, because it fluctuates and a desktop adds a few percent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Load {
    Idle,
    InUse,
    Busy,
}

impl Rank {
    pub fn of(snapshot: &Snapshot, device: &DeviceReport, runtime: Backend) -> Rank {
        let total = device.facts.get(keys::MEMORY_TOTAL);
        // A GPU is suspended only while nothing uses it, so all of its memory counts as free.
        let free = device.facts.get(keys::MEMORY_FREE).or(total.filter(|_| device.is_asleep()));
        let class = Class {
            is_integrated: device.facts.get(keys::INTEGRATED) == Some(true),
            lacks_runtime: *snapshot.status(runtime) == Status::NotInstalled,
            reservations: device.foreign_reservations().len(),
            is_nearly_full: free.is_some_and(|free| free < MIN_FREE_BYTES.max(total.unwrap_or(0) / 20)),
            load: load(snapshot, device),
        };
        Rank { class, free: Reverse(free), total: Reverse(total) }
    }

    pub fn is_integrated(&self) -> bool {
        self.class.is_integrated
    }

    pub fn is_near(&self, other: &Rank) -> bool {
        let has_similar_memory = match (self.free.0.or(self.total.0), other.free.0.or(other.total.0)) {
            (Some(ours), Some(theirs)) => ours.abs_diff(theirs) <= ours.max(theirs) / TOLERANCE_DIVISOR,
            (ours, theirs) => ours == theirs,
        };
        self.class == other.class && self.free.0.is_some() == other.free.0.is_some() && has_similar_memory
    }
}

/// Returns the device's load level. A MIG slice, a partition or an Intel GPU may not report its utilization, and then
/// the process count is used instead.
fn load(snapshot: &Snapshot, device: &DeviceReport) -> Load {
    let derived = || catalogue::derive(keys::UTILIZATION, &device.facts, &snapshot.host);
    match device.facts.get(keys::UTILIZATION).or_else(derived) {
        Some(..10) => Load::Idle,
        Some(10..60) => Load::InUse,
        Some(60..) => Load::Busy,
        None if device.facts.get(keys::PROCESS_COUNT) > Some(0) => Load::InUse,
        None => Load::Idle,
    }
}
