//! What i915 and xe only count, so that its rate takes two samples. One wait serves every card.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::clients::Client;
use super::fdinfo::Account;
use super::files::Files;
use super::intel;
use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Missing, MissingKind, Reading, Vendor};

pub(super) const WAIT: Duration = Duration::from_millis(100);

type Counter = fn(&Files) -> Reading<u64>;

/// The first sample of one card.
pub(super) struct Sample<'a> {
    files: &'a Files<'a>,
    clients: Reading<&'a [Client]>,
    energy: Reading<(u64, Instant)>,
    idle_time: Reading<(u64, Instant)>,
    second_idle_time: Reading<(u64, Instant)>,
}

/// In microjoules. xe has the card's only on some boards, and otherwise the package's.
fn energy(files: &Files) -> Reading<u64> {
    match files.sensor_if_present("energy1_input") {
        Err(reason) if reason.kind() == MissingKind::NotApplicable => files.sensor_if_present("energy2_input"),
        of_card => of_card,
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

    /// Whether a second sample could tell anything.
    pub fn is_worth_a_wait(&self) -> bool {
        self.energy.is_ok() || self.idle_time.is_ok() || self.clients.as_ref().is_ok_and(|clients| !clients.is_empty())
    }

    /// By how much the counter has risen in a second.
    fn rate(&self, first: &Reading<(u64, Instant)>, counter: Counter) -> Reading<f64> {
        let (first, taken) = first.clone()?;
        let rise = counter(self.files)?.checked_sub(first).ok_or_else(|| Missing::other("its counter started anew"))?;
        Ok(rise as f64 / taken.elapsed().as_secs_f64())
    }

    fn power(&self) -> Reading<u64> {
        let microwatts = self.rate(&self.energy, energy)? as u64;
        if microwatts > 0 { Ok(microwatts) } else { Err(Missing::other("its energy counter stands still")) }
    }

    fn idle(&self) -> Reading<u32> {
        let first = self.rate(&self.idle_time, intel::idle_time)?;
        let least = match self.rate(&self.second_idle_time, intel::second_idle_time) {
            Err(reason) if reason.kind() == MissingKind::NotApplicable => first,
            second => first.min(second?),
        };
        Ok(percent(least / 1e3))
    }

    /// That of the busiest class of engines, over all clients.
    fn busy(&self) -> Reading<u32> {
        let mut by_class: HashMap<&str, f64> = HashMap::new();
        for client in self.clients.clone()? {
            // A client that has ended takes its account with it, and its descriptor's number may be another's by now.
            let later = client.fdinfo.text().map(|text| Account::parse(&text)).unwrap_or_default();
            let nanoseconds = client.read_at.elapsed().as_nanos() as u64;
            if client.account.engines.is_empty() {
                return Err(Missing::other("the driver does not count its clients' time"));
            }
            for before in client.account.engines.iter().filter(|_| later.client == client.account.client) {
                let Some(after) = later.engines.iter().find(|engine| engine.class == before.class) else { continue };
                let passed = after.clock.zip(before.clock).map_or(nanoseconds, |(now, then)| now.saturating_sub(then));
                if passed == 0 {
                    return Err(Missing::other("the driver's clock stands still"));
                }
                let share = after.busy.saturating_sub(before.busy) as f64 / passed as f64 / before.count as f64;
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
            .remark("of the busiest class of engines").sampled() => sample.busy()?;
        SAMPLED_IDLE: u32 = ("idle", Percent, "Time powered down").sampled() => sample.idle()?;
        SAMPLED_POWER: u64 = ("power", Microwatts, "Sampled power").sampled() => sample.power()?;
    }
}
