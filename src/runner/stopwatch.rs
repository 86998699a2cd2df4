//! The time that counts against a survey's timeout.

use std::time::{Duration, Instant};

/// The longest time between two readings while the program is running.
pub const TICK: Duration = Duration::from_millis(50);

/// Measures time, but not the time for which the program was suspended, as by Ctrl-Z.
pub struct Stopwatch {
    counted: Duration,
    last_tick: Instant,
}

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch { counted: Duration::ZERO, last_tick: Instant::now() }
    }

    /// Counts the time since the last call. A gap of many ticks means that the program was not running.
    pub fn tick(&mut self) {
        let now = Instant::now();
        let gap = now - std::mem::replace(&mut self.last_tick, now);
        self.counted += if gap > 4 * TICK { TICK } else { gap };
    }

    /// Returns the time that was counted up to the last tick.
    pub fn elapsed(&self) -> Duration {
        self.counted
    }
}
