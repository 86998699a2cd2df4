//! The form of a health check, and the findings and checks that all vendors share.
//!
//! One survey can judge only states that persist, so no finding depends on a rate.

use std::ops::RangeInclusive;

use crate::backend::kernel::{self, TEMP1_CRIT, TEMP1_INPUT, TEMP2_CRIT, TEMP2_INPUT, TEMP3_CRIT, TEMP3_INPUT};
use crate::model::{DeviceReport, Finding, Host, Key, KeyInfo, KeyType, Missing, Snapshot, findings, keys};

/// Drivers report 0, or an absurd figure, for a limit that they do not have.
const PLAUSIBLE_LIMITS: RangeInclusive<i64> = 40..=150;
/// A sensor that does not work reads 0, or a figure such as 511.
pub const PLAUSIBLE_TEMPERATURES: RangeInclusive<i64> = 1..=200;
/// The limit for a sensor that has none of its own. AMD's APUs and Intel's GPUs throttle at 100 °C or less.
const DEFAULT_LIMIT: i64 = 105;

findings! {
    // The keys behind these are declared by the checks that return them.
    #[cfg(test)]
    static FINDINGS;
    UNCORRECTED_ERRORS = ("uncorrected-errors", Fault, "health");
    MEMORY_WORN_OUT = ("memory-worn-out", Fault, "health");
    // A wedged GPU also explains why its runtime does not start.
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
    /// The error codes by which the vendor's library says that a GPU does not have a reading.
    pub unsupported_codes: &'static [i64],
    /// The error code by which it says that a reading needs root.
    pub denied_code: Option<i64>,
}

impl HealthChecks {
    /// The keys that a survey must ask for.
    pub fn keys(&self) -> impl Iterator<Item = &'static KeyInfo> + use<> {
        self.checks.iter().flat_map(|check| check.reads.iter().chain(check.context)).copied()
    }
}

/// What a check found. It is `None` if the check had no reading to judge, and empty if the check passed.
pub type Outcome = Option<Vec<Finding>>;

/// One item of the key `health_checked`. A check can read only the keys that it declares here.
pub struct HealthCheck {
    pub name: &'static str,
    /// The readings that it judges. If reading one fails, the GPU's health is unknown.
    pub reads: &'static [&'static KeyInfo],
    /// The keys that only help to interpret those.
    pub context: &'static [&'static KeyInfo],
    /// Whether a pass is evidence of health. A log with no error in it is not.
    pub is_evidence: bool,
    /// Whether most GPUs have what it checks, so that its absence is worth reporting.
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

    /// Only some GPUs have what it checks.
    pub const fn optional(self) -> Self {
        HealthCheck { is_expected: false, ..self }
    }

    /// It can only show that a GPU is unhealthy.
    pub const fn not_evidence(self) -> Self {
        HealthCheck { is_evidence: false, ..self }
    }

    pub fn run(&self, snapshot: &Snapshot, gpu: &DeviceReport) -> Outcome {
        (self.judge)(&Readings { snapshot, gpu, check: self })
    }
}

/// One GPU's facts, limited to the keys that a check declares. So every survey for `health` reaches the same verdict.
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

    /// The reasons why some of the check's readings are unknown.
    pub fn failures(&self) -> impl Iterator<Item = &'a Missing> + use<'a> {
        let gpu = self.gpu;
        self.check.reads.iter().filter_map(|key| gpu.facts.fact(key)?.as_ref().err())
    }

    /// A line of evidence that names the key, so that the reader can ask for it again.
    pub fn shown(&self, key: &KeyInfo) -> Option<String> {
        Some(format!("{} is {}", key.name(), self.gpu.facts.value(key)?))
    }

    /// The same readings of each accessible GPU of the same model.
    pub fn of_same_model(self) -> impl Iterator<Item = Readings<'a>> {
        let model = self.gpu.facts.get(keys::DEVICE_ID);
        let gpus = self.snapshot.gpus_of(self.gpu.vendor()).filter(move |gpu| gpu.facts.get(keys::DEVICE_ID) == model);
        gpus.map(move |gpu| Readings { gpu, ..self })
    }

    pub fn label(&self) -> String {
        self.gpu.label()
    }

    pub fn host(&self) -> &'a Host {
        &self.snapshot.host
    }
}

/// The outcome of a check that had a reading.
pub fn judged(findings: impl IntoIterator<Item = Option<Finding>>) -> Outcome {
    Some(findings.into_iter().flatten().collect())
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A counter that has wrapped below zero, or that holds a driver's placeholder, counts nothing.
pub fn is_plausible_count(count: u64) -> bool {
    count < 1 << 62 && count != u64::from(u32::MAX)
}

/// `reset` is the action that clears that vendor's counter.
pub fn uncorrected_errors(readings: &Readings, key: Key<u64>, reset: &str) -> Outcome {
    let count = readings.get(key).filter(|&count| is_plausible_count(count))?;
    judged([(count > 0).then(|| {
        UNCORRECTED_ERRORS
            .says(format!("{} since the driver loaded", counted(count, "uncorrected error")))
            .because(readings.shown(&key))
            .remedy(format!("distrust its recent results, and {reset}; replace the GPU if the errors come back"))
    })])
}

/// Judges the causes of throttling. A power cap is normal, so only the power brake and heat count.
pub fn slowed_down(by_power_brake: bool, by_heat: bool, evidence: Option<String>) -> Outcome {
    let (summary, remedy) = if by_power_brake {
        ("the system's power brake holds its clock down", "check the power supplies and the GPU's power cables")
    } else if by_heat {
        ("heat holds its clock down", "check its fans, its airflow and the room's temperature")
    } else {
        return judged([]);
    };
    judged([Some(SLOWED_DOWN.says(summary).because(evidence).remedy(remedy))])
}

/// Compares one sensor with its limit. Both figures are in degrees.
pub fn temperature(now: i64, limit: Option<i64>, evidence: impl IntoIterator<Item = String>) -> Outcome {
    let (limit, whose) = match limit.filter(|limit| PLAUSIBLE_LIMITS.contains(limit)) {
        Some(own) => (own, "its own limit"),
        None => (DEFAULT_LIMIT, "the limit for a GPU that reports none"),
    };
    let too_hot = (now >= limit).then(|| {
        TOO_HOT
            .says(format!("it is at {now} °C, and {whose} is {limit} °C"))
            .because(evidence)
            .remedy("check its fans, its airflow and the room's temperature")
    });
    PLAUSIBLE_TEMPERATURES.contains(&now).then(|| Vec::from_iter(too_hot))
}

/// Compares each hwmon sensor with its own limit, and reports the first that is too hot.
pub fn hwmon_temperatures(readings: &Readings) -> Outcome {
    let compare = |(input, critical): (Key<i64>, Key<i64>)| {
        let evidence = [input, critical].into_iter().filter_map(|key| readings.shown(&key));
        temperature(readings.get(input)? / 1000, readings.get(critical).map(|limit| limit / 1000), evidence)
    };
    let sensors = [(TEMP1_INPUT, TEMP1_CRIT), (TEMP2_INPUT, TEMP2_CRIT), (TEMP3_INPUT, TEMP3_CRIT)];
    sensors.into_iter().filter_map(compare).min_by_key(Vec::is_empty)
}
