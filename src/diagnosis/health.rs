//! Decides whether a GPU is healthy by running its vendor's health checks.
//!
//! A GPU's health is `ok` only if at least one check had a value to examine and passed. If reading a value fails, the
//! health is unknown, unless another check finds a fault.

use super::access::off_the_bus;
use super::standing::{is_withheld_on_purpose, loss};
use crate::backend::kernel;
use crate::model::{
    DeviceReport, Finding, Health, KeyInfo, Missing, MissingKind, Reading, Role, Severity, Snapshot, Status, keys,
};
use crate::vendor_spec;
use crate::vendor_spec::health::{HEALTH_UNKNOWN, HealthCheck, HealthChecks, Outcome};

/// The outcome of each health check on one GPU. A subdevice has the same health as its parent GPU.
pub struct Assessment<'a> {
    snapshot: &'a Snapshot,
    gpu: &'a DeviceReport,
    /// The vendor's checks. `None` if gpuq has no checks for the vendor, or if the GPU is inaccessible by design, for
    /// example because it is assigned to another container or job.
    checks: Option<&'static HealthChecks>,
    outcomes: Vec<(&'static HealthCheck, Outcome)>,
}

impl<'a> Assessment<'a> {
    pub fn of(snapshot: &'a Snapshot, device: &'a DeviceReport) -> Assessment<'a> {
        let gpu = snapshot.parent_gpu(device);
        let vendor = vendor_spec::of(gpu.vendor()).filter(|_| !is_withheld_on_purpose(snapshot, gpu));
        let checks = vendor.map(|vendor| vendor.health);
        let outcomes =
            checks.iter().flat_map(|all| all.checks).map(|check| (check, check.run(snapshot, gpu))).collect();
        Assessment { snapshot, gpu, checks, outcomes }
    }

    /// Returns the GPU's health problems, the most severe first.
    pub fn findings(&self) -> Vec<Finding> {
        let from_checks = self.outcomes.iter().filter_map(|(_, outcome)| outcome.clone()).flatten();
        let mut findings: Vec<_> = self.loss().into_iter().chain(from_checks).collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity()));
        findings
    }

    /// Returns the summaries of the health problems in one line, or `None` if there are none.
    pub fn summary(&self) -> Option<String> {
        self.findings().into_iter().map(|finding| finding.summary).reduce(|all, next| format!("{all}; {next}"))
    }

    /// Returns the names of the checks that could run, because their readings were available.
    pub fn checked(&self) -> Vec<String> {
        if self.lacks_parent() {
            return self.gpu.facts.get(keys::HEALTH_CHECKED).unwrap_or_default();
        }
        self.outcomes.iter().filter(|(_, outcome)| outcome.is_some()).map(|(check, _)| check.name.into()).collect()
    }

    /// Returns the name of each check that could not run, with the reason. A check for an uncommon feature is omitted
    /// if the GPU does not have that feature.
    pub fn unchecked(&self) -> Vec<(&'static str, String)> {
        // Every call fails on a lost GPU, and a separate finding already reports the loss.
        if self.lacks_parent() || self.loss().is_some() || !self.gpu.is_reachable() || !self.gpu.is_gpu() {
            return Vec::new();
        }
        let Some(checks) = self.checks else { return vec![("health", "gpuq has no checks for this vendor".into())] };
        let why = |check: &'static HealthCheck| {
            let mut reasons = self.reasons(check.reads.iter().copied());
            let denial = reasons.clone().find(|reason| is_denial(checks, reason));
            let why = match (denial, reasons.find(|reason| !is_unsupported(checks, reason))) {
                (Some(reason), _) if reason.code().is_some() => "the driver needs root".into(),
                (Some(reason), _) | (_, Some(reason)) => reason.brief().into(),
                _ if !check.is_expected => return None,
                _ if check.reads.iter().any(|key| self.gpu.facts.has(key)) => "the reading is impossible".into(),
                _ => self
                    .silent_backend(check.reads.iter().copied())
                    .or_else(|| self.absent_library(check.reads.iter().copied()))
                    .or_else(|| self.reasons(check.reads.iter().copied()).find(|_| !check.is_evidence).cloned())
                    .map_or("the driver does not report it".into(), |reason| reason.to_string()),
            };
            Some((check.name, why))
        };
        self.outcomes.iter().filter(|(_, outcome)| outcome.is_none()).filter_map(|(check, _)| why(check)).collect()
    }

    pub fn verdict(&self) -> Reading<Health> {
        let worst = self.findings().first().map(Finding::severity);
        if worst == Some(Severity::Fault) {
            return Ok(Health::Fault);
        }
        let no_data = || Missing::other("this driver reports no health data");
        if is_withheld_on_purpose(self.snapshot, self.gpu) {
            return Err(Missing::other("it is inaccessible"));
        }
        if let Some(reason) = self.failed_reading().cloned().or_else(|| self.silent_backend(self.reads())) {
            return Err(reason);
        }
        let has_evidence = self.outcomes.iter().any(|(check, outcome)| check.is_evidence && outcome.is_some());
        match worst {
            Some(_) => Ok(Health::Warning),
            None if has_evidence => Ok(Health::Ok),
            None => Err(self.absent_library(self.reads()).unwrap_or_else(no_data)),
        }
    }

    /// Returns a note if the health of an accessible GPU is unknown because a call for a health reading failed. Other
    /// findings cover the other reasons for unknown health.
    pub fn doubt(&self) -> Option<Finding> {
        let is_call_error = |reason: &&Missing| matches!(reason.kind(), MissingKind::CallFailed | MissingKind::Other);
        let reason = self.failed_reading().filter(is_call_error)?;
        (self.verdict().is_err() && self.gpu.is_reachable()).then(|| {
            HEALTH_UNKNOWN
                .says("its health is unknown, since a reading failed")
                .because([reason.to_string()])
                .remedy("check again")
                .remedy_on_linux(&self.snapshot.host, "check again; if it still fails, dmesg may say why")
        })
    }

    /// Whether the device is a subdevice whose parent GPU is not in the snapshot, as in a snapshot saved with `-s`. The
    /// checks cannot run again in that case, because the health readings belong to the parent.
    fn lacks_parent(&self) -> bool {
        self.gpu.subindex().is_some() && self.gpu.facts.has(keys::HEALTH_CHECKED.info())
    }

    fn loss(&self) -> Option<Finding> {
        match self.gpu.is_reachable() {
            _ if self.checks.is_none() => None,
            true => loss(self.snapshot, self.gpu),
            false => off_the_bus(self.gpu).filter(|_| self.gpu.facts.has(&kernel::DRIVER)),
        }
    }

    fn reads(&self) -> impl Iterator<Item = &'static KeyInfo> + Clone {
        self.outcomes.iter().flat_map(|(check, _)| check.reads).copied()
    }

    fn reasons(
        &self,
        keys: impl Iterator<Item = &'static KeyInfo> + Clone,
    ) -> impl Iterator<Item = &'a Missing> + Clone {
        let gpu = self.gpu;
        keys.filter_map(move |key| gpu.facts.fact(key)?.as_ref().err())
    }

    /// Returns the error of the first health reading that failed. A reading that is unsupported or needs root does not
    /// count as failed.
    fn failed_reading(&self) -> Option<&'a Missing> {
        let checks = self.checks?;
        self.reasons(self.reads()).find(|reason| !is_unsupported(checks, reason) && !is_denial(checks, reason))
    }

    /// Returns why a backend that should provide one of these keys reported nothing about the GPU, for example "NVML
    /// does not list it". A backend that is not installed is ignored here, and is handled by `absent_library`.
    fn silent_backend(&self, keys: impl Iterator<Item = &'static KeyInfo>) -> Option<Missing> {
        keys.filter_map(KeyInfo::backend).find_map(|backend| {
            let report = self.snapshot.report(backend)?;
            match report.status {
                _ if backend.role() == Role::Inventory => {
                    report.status.is_partial().then(|| Missing::other(report.summary()))
                }
                _ if self.gpu.is_seen_by(backend) || self.gpu.facts.has_any_from(backend) => None,
                Status::NotInstalled => None,
                Status::Skipped if self.gpu.is_asleep() => Some(Missing::asleep()),
                Status::Skipped => Some(Missing::not_asked(backend.title())),
                _ => Some(Missing::other(format!("{} does not list it", backend.title()))),
            }
        })
    }

    fn absent_library(&self, keys: impl Iterator<Item = &'static KeyInfo>) -> Option<Missing> {
        let mut backends = keys.filter_map(KeyInfo::backend);
        let absent = backends.find(|&backend| *self.snapshot.status(backend) == Status::NotInstalled)?;
        Some(Missing::other(format!("{} is not installed", absent.title())))
    }
}

fn is_denial(checks: &HealthChecks, reason: &Missing) -> bool {
    reason.kind() == MissingKind::Denied || (reason.code().is_some() && reason.code() == checks.denied_code)
}

fn is_unsupported(checks: &HealthChecks, reason: &Missing) -> bool {
    matches!(reason.kind(), MissingKind::NotApplicable | MissingKind::Unsupported)
        || reason.code().is_some_and(|code| checks.unsupported_codes.contains(&code))
}
