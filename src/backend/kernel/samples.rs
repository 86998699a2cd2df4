//! Utilization, idle time and power for Intel's i915 and xe drivers. These drivers provide only cumulative counters, so
//! each rate is calculated from two samples. gpuq takes the first sample of every GPU, and then waits only once.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::clients::Client;
use super::fdinfo::ClientStats;
use super::files::Files;
use super::intel;
use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Missing, MissingKind, Reading, Vendor};

pub(super) const WAIT: Duration = Duration::from_millis(100);

type Counter = fn(&Files) -> Reading<u64>;

/// The first of the two samples of one GPU's counters.
pub(super) struct Sample<'a> {
    files: &'a Files<'a>,
    clients: Reading<&'a [Client]>,
    energy: Reading<(u64, Instant)>,
    idle_time: Reading<(u64, Instant)>,
    second_idle_time: Reading<(u64, Instant)>,
}

/// Reads the whole card's energy counter, in microjoules. With xe, only some boards have that counter. On the others,
/// the counter for the GPU package is read instead.
fn energy(files: &Files) -> Reading<u64> {
    match files.sensor_if_present("energy1_input") {
        Err(reason) if reason.kind() == MissingKind::NotApplicable => files.sensor_if_present("energy2_input"),
        card_energy => card_energy,
    }
}

impl<'a> Sample<'a> {
    pub fn take(files: &'a Files<'a>, clients: Reading<&'a [Client]>) -> Sample<'a> {
        let read = |counter: Counter| Ok((counter(files)?, Instant::now()));
        Sample {
            files,
            clients,
            energy: read(energy),
            idle_time: read(intel::idle_time),
            second_idle_time: read(intel::second_idle_time),
        }
    }

    /// Returns whether the first sample contains any counter, so that a second sample is worth waiting for.
    pub fn has_counters(&self) -> bool {
        self.energy.is_ok() || self.idle_time.is_ok() || self.clients.as_ref().is_ok_and(|clients| !clients.is_empty())
    }

    /// Reads the counter again, and returns its increase per second since the first sample.
    fn rate(&self, first: &Reading<(u64, Instant)>, counter: Counter) -> Reading<f64> {
        let (first, taken) = first.clone()?;
        let was_reset = || Missing::other("the counter was reset between the two samples");
        let increase = counter(self.files)?.checked_sub(first).ok_or_else(was_reset)?;
        Ok(increase as f64 / taken.elapsed().as_secs_f64())
    }

    fn power(&self) -> Reading<u64> {
        let microwatts = self.rate(&self.energy, energy)? as u64;
        if microwatts > 0 { Ok(microwatts) } else { Err(Missing::other("the energy counter is not increasing")) }
    }

    fn idle(&self) -> Reading<u32> {
        let first = self.rate(&self.idle_time, intel::idle_time)?;
        let lowest = match self.rate(&self.second_idle_time, intel::second_idle_time) {
            Err(reason) if reason.kind() == MissingKind::NotApplicable => first,
            second => first.min(second?),
        };
        Ok(percent(lowest / 1e3))
    }

    /// Returns the utilization of the busiest engine class in percent, summed over all DRM clients.
    fn busy(&self) -> Reading<u32> {
        let mut by_class: HashMap<&str, f64> = HashMap::new();
        for client in self.clients.clone()? {
            // The client may have exited since the first sample, and its file descriptor may now belong to another
            // client. The client IDs are therefore compared below.
            let current = client.fdinfo.text().map(|text| ClientStats::parse(&text)).unwrap_or_default();
            let nanoseconds = client.read_at.elapsed().as_nanos() as u64;
            if client.stats.engines.is_empty() {
                return Err(Missing::other("the driver does not report GPU time per process"));
            }
            for before in client.stats.engines.iter().filter(|_| current.client == client.stats.client) {
                let Some(after) = current.engines.iter().find(|engine| engine.class == before.class) else { continue };
                let cycles = after.total_cycles.zip(before.total_cycles);
                let elapsed = cycles.map_or(nanoseconds, |(now, then)| now.saturating_sub(then));
                if elapsed == 0 {
                    return Err(Missing::other("the driver's cycle counter is not increasing"));
                }
                let share = after.busy.saturating_sub(before.busy) as f64 / elapsed as f64 / before.count as f64;
                *by_class.entry(&before.class).or_default() += share;
            }
        }
        Ok(percent(by_class.into_values().fold(0.0, f64::max)))
    }
}

fn percent(share: f64) -> u32 {
    ((share * 100.0 + 0.5) as u32).min(100)
}

facts! {
    static SAMPLED_KEYS in Table::of(BACKEND, 9).only(Vendor::Intel);
    read from sample: &Sample;
    group("kernel.sampled.", "Kernel", "two samples of fdinfo, sysfs and hwmon") {
        SAMPLED_BUSY: u32 = ("busy", Percent, "Utilization by visible processes")
            .remark("of the busiest engine class").sampled() => sample.busy()?;
        SAMPLED_IDLE: u32 = ("idle", Percent, "Time powered down").sampled() => sample.idle()?;
        SAMPLED_POWER: u64 = ("power", Microwatts, "Sampled power").sampled() => sample.power()?;
    }
}
