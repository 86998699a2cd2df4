//! The clock that measures time against the workers' deadlines.

use std::time::{Duration, Instant};

/// The longest expected interval between two calls to [`Stopwatch::tick`] while the program is running.
pub const TICK: Duration = Duration::from_millis(50);

/// Measures elapsed time, excluding any time during which the program was suspended, for example by Ctrl-Z.
pub struct Stopwatch {
    counted: Duration,
    last_tick: Instant,
}

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch { counted: Duration::ZERO, last_tick: Instant::now() }
    }

    /// Adds the time since the previous call. If that time exceeds four times `TICK`, the program is assumed to have
    /// been suspended, and only one `TICK` is added.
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
