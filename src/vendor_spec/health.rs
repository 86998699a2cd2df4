//! The types that define a GPU health check, and the findings and checks that all vendors share.
//!
//! gpuq reads each value only once, so a check can test a state or a count, but not how fast a count grows.

use std::ops::RangeInclusive;

use super::commands::gpu_argument;
use crate::backend::kernel::{self, TEMP1_CRIT, TEMP1_INPUT, TEMP2_CRIT, TEMP2_INPUT, TEMP3_CRIT, TEMP3_INPUT};
use crate::model::{DeviceReport, Finding, Host, Key, KeyInfo, KeyType, Missing, Snapshot, findings, keys};

/// The believable temperature limits, in °C. A driver that has no limit reports 0 or an absurd value.
const PLAUSIBLE_LIMITS: RangeInclusive<i64> = 40..=150;
/// The believable temperatures, in °C. A broken sensor reads 0, or a value such as 511.
pub const PLAUSIBLE_TEMPERATURES: RangeInclusive<i64> = 1..=200;
/// The temperature limit in °C for a sensor that reports none. AMD APUs and Intel GPUs throttle at 100 °C or less.
const DEFAULT_LIMIT: i64 = 105;
const CHECK_COOLING: &str = "check the GPU's fans, the airflow and the room temperature";

findings! {
    // The keys that these findings depend on are declared by the health checks that return the findings.
    #[cfg(test)]
    static FINDINGS;
    UNCORRECTED_ERRORS = ("uncorrected-errors", Fault, "health");
    MEMORY_WORN_OUT = ("memory-worn-out", Fault, "health");
    // Unlike the other findings here, this one declares its key (`reads`), because it also explains why a GPU is not
    // usable: the runtime cannot start on a GPU that the driver has declared wedged (hung).
    RESET_NEEDED = ("reset-needed", Fault, "health") reads [kernel::WEDGED];
    REPAIR_PENDING = ("repair-pending", Warning, "health");
    RECOVERY_ADVISED = ("recovery-advised", Warning, "health");
    FABRIC_DEGRADED = ("fabric-degraded", Warning, "health");
    SOME_NVLINKS_DOWN = ("nvlinks-down", Warning, "health");
    ALL_NVLINKS_DOWN = ("nvlinks-down", Fault, "health");
    XGMI_LINKS_DOWN = ("xgmi-links-down", Warning, "health");
    INFOROM_CORRUPT = ("inforom-corrupt", Warning, "health");
    SLOWED_DOWN = ("slowed-down", Warning, "health");
    TOO_HOT = ("too-hot", Warning, "health");
    XID_WARNING = ("xid", Warning, "health");
    XID_FAULT = ("xid", Fault, "health");
    HEALTH_UNKNOWN = ("health-unknown", Note, "health");
}

/// All the checks of one vendor's GPUs.
pub struct HealthChecks {
    pub checks: &'static [HealthCheck],
    /// The error codes that the vendor's library returns if a GPU does not support a reading.
    pub unsupported_codes: &'static [i64],
    /// The error code that the vendor's library returns if a reading needs root.
    pub denied_code: Option<i64>,
}

impl HealthChecks {
    /// Returns the keys that a survey must read in order to run these checks.
    pub fn keys(&self) -> impl Iterator<Item = &'static KeyInfo> + use<> {
        self.checks.iter().flat_map(|check| check.reads.iter().chain(check.context)).copied()
    }
}

/// The findings of one health check: `None` if the values that it needs are unavailable, and empty if the check passed.
pub type Outcome = Option<Vec<Finding>>;

/// One health check. The key `health_checked` lists the names of the checks that ran. A check can read only the keys
/// that it declares in `reads` and `context`.
pub struct HealthCheck {
    pub name: &'static str,
    /// The keys whose values the check tests. If reading one of them fails, the GPU's health is unknown, unless a check
    /// finds a fault. A key that is unsupported or needs root does not count as failed.
    pub reads: &'static [&'static KeyInfo],
    /// Additional keys that only help to interpret the keys in `reads`.
    pub context: &'static [&'static KeyInfo],
    /// Whether passing this check is enough to report the health as `ok`. For example, a kernel log that contains no
    /// errors is not enough.
    pub is_evidence: bool,
    /// Whether most GPUs support this check. If so, gpuq reports when the check cannot run.
    pub is_expected: bool,
    judge: fn(&Readings) -> Outcome,
}

impl HealthCheck {
    pub const fn new(name: &'static str, reads: &'static [&'static KeyInfo], judge: fn(&Readings) -> Outcome) -> Self {
        HealthCheck { name, reads, context: &[], is_evidence: true, is_expected: true, judge }
    }

    pub const fn with_context(self, context: &'static [&'static KeyInfo]) -> Self {
        HealthCheck { context, ..self }
    }

    /// Marks a check that only some GPUs support, so that gpuq does not report it as unchecked on the others.
    pub const fn optional(self) -> Self {
        HealthCheck { is_expected: false, ..self }
    }

    /// Marks a check that can show that a GPU is unhealthy, but not that it is healthy.
    pub const fn not_evidence(self) -> Self {
        HealthCheck { is_evidence: false, ..self }
    }

    pub fn run(&self, snapshot: &Snapshot, gpu: &DeviceReport) -> Outcome {
        (self.judge)(&Readings { snapshot, gpu, check: self })
    }
}

/// The facts of one GPU, limited to the keys that a health check declares. The limit ensures that the check's result
/// does not depend on which other keys the command happened to read.
#[derive(Clone, Copy)]
pub struct Readings<'a> {
    snapshot: &'a Snapshot,
    gpu: &'a DeviceReport,
    check: &'a HealthCheck,
}

impl<'a> Readings<'a> {
    pub fn get<T: KeyType>(&self, key: Key<T>) -> Option<T> {
        let is_declared = self.check.reads.iter().chain(self.check.context).any(|own| *own == key.info());
        debug_assert!(is_declared, "the check {} does not declare {key:?}", self.check.name);
        self.gpu.facts.get(key).filter(|_| is_declared)
    }

    /// Returns the reason for each of the check's readings that is missing.
    pub fn failures(&self) -> impl Iterator<Item = &'a Missing> + use<'a> {
        let gpu = self.gpu;
        self.check.reads.iter().filter_map(|key| gpu.facts.fact(key)?.as_ref().err())
    }

    /// Returns a line of evidence of the form "KEY is VALUE". The key's name lets the user query the value again.
    pub fn evidence(&self, key: &KeyInfo) -> Option<String> {
        Some(format!("{} is {}", key.name(), self.gpu.facts.value(key)?))
    }

    /// Returns this check's readings for each accessible GPU of the same model, including this GPU.
    pub fn same_model_gpus(self) -> impl Iterator<Item = Readings<'a>> {
        let model = self.gpu.facts.get(keys::DEVICE_ID);
        let gpus = self.snapshot.gpus_of(self.gpu.vendor()).filter(move |gpu| gpu.facts.get(keys::DEVICE_ID) == model);
        gpus.map(move |gpu| Readings { gpu, ..self })
    }

    pub fn label(&self) -> String {
        self.gpu.label()
    }

    /// Returns the GPU's PCI address as an argument for a suggested command.
    pub fn gpu_argument(&self) -> String {
        gpu_argument(self.gpu)
    }

    pub fn host(&self) -> &'a Host {
        &self.snapshot.host
    }
}

/// Returns the outcome of a check that was able to run. The check passes if every item of `findings` is `None`.
pub fn judged(findings: impl IntoIterator<Item = Option<Finding>>) -> Outcome {
    Some(findings.into_iter().flatten().collect())
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Returns whether an error count is believable. A huge count is a negative number that wrapped around, and `u32::MAX`
/// is a driver's placeholder for "unknown".
pub fn is_plausible_count(count: u64) -> bool {
    count < 1 << 62 && count != u64::from(u32::MAX)
}

/// Reports a fault if the counter of uncorrected errors is above 0. `reset` is the advice that clears the counter.
pub fn uncorrected_errors(readings: &Readings, key: Key<u64>, reset: &str) -> Outcome {
    let count = readings.get(key).filter(|&count| is_plausible_count(count))?;
    judged([(count > 0).then(|| {
        UNCORRECTED_ERRORS
            .says(format!("{} since the driver loaded", counted(count, "uncorrected error")))
            .because(readings.evidence(&key))
            .remedy(format!("do not trust recent results; {reset}; replace the GPU if the errors come back"))
    })])
}

/// Reports a warning if the power brake or heat throttles the GPU. Throttling by a power cap is normal and is ignored.
pub fn slowed_down(by_power_brake: bool, by_heat: bool, evidence: Option<String>) -> Outcome {
    let (summary, remedy) = if by_power_brake {
        ("it is throttled by the system's power brake", "check the power supplies and the GPU's power cables")
    } else if by_heat {
        ("it is throttled because of heat", CHECK_COOLING)
    } else {
        return judged([]);
    };
    judged([Some(SLOWED_DOWN.says(summary).because(evidence).remedy(remedy))])
}

/// Reports a warning if a temperature has reached its limit. Both values are in °C.
pub fn temperature(now: i64, limit: Option<i64>, evidence: impl IntoIterator<Item = String>) -> Outcome {
    let (limit, limit_name) = match limit.filter(|limit| PLAUSIBLE_LIMITS.contains(limit)) {
        Some(own) => (own, "its own limit"),
        None => (DEFAULT_LIMIT, "gpuq's default limit"),
    };
    let too_hot = (now >= limit).then(|| {
        TOO_HOT
            .says(format!("it is at {now} °C, and {limit_name} is {limit} °C"))
            .because(evidence)
            .remedy(CHECK_COOLING)
    });
    PLAUSIBLE_TEMPERATURES.contains(&now).then(|| Vec::from_iter(too_hot))
}

/// Compares each hwmon sensor with its own limit, and reports the first that is too hot.
pub fn hwmon_temperatures(readings: &Readings) -> Outcome {
    let compare = |(input, critical): (Key<i64>, Key<i64>)| {
        let evidence = [input, critical].into_iter().filter_map(|key| readings.evidence(&key));
        temperature(readings.get(input)? / 1000, readings.get(critical).map(|limit| limit / 1000), evidence)
    };
    let sensors = [(TEMP1_INPUT, TEMP1_CRIT), (TEMP2_INPUT, TEMP2_CRIT), (TEMP3_INPUT, TEMP3_CRIT)];
    sensors.into_iter().filter_map(compare).min_by_key(Vec::is_empty)
}
