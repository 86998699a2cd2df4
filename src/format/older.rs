//! Supports snapshots from gpuq 0.2.0 and earlier. They explain a missing value only with a message, without a
//! [`MissingKind`], and do not record which keys were requested.
//!
//! The strings in this file match what those releases wrote. Do not change them when gpuq's current messages change.

use std::sync::Arc;

use crate::diagnosis::Assessment;
use crate::model::{Cause, Convert, DeviceReport, Facts, Health, KeyInfo, Missing, MissingKind, Snapshot, keys};

/// Converts a saved message to a [`Missing`], inferring its kind and error code from the wording.
pub fn reason(message: &str) -> Missing {
    let is_backend_name = |word: &str| word.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    let (call, code) = failed_call(message).unzip();
    let kind = match message {
        "no backend reports it" | "no backend reports it on Windows" => MissingKind::NotReported,
        "the GPU is suspended, and asking would wake it" => MissingKind::Asleep,
        "needs --active" | "needs two samples: name the key, or run gpuq status" => MissingKind::NotAsked,
        _ if message.ends_with(" was not asked") => MissingKind::NotAsked,
        _ if message.ends_with(" needs privileges") => MissingKind::Denied,
        _ if message.starts_with("the library lacks ") || message.starts_with("the driver lacks ") => {
            MissingKind::Unsupported
        }
        _ if code.is_some() => MissingKind::CallFailed,
        _ if message.split_once(": ").is_some_and(|(start, _)| is_backend_name(start)) => MissingKind::Interrupted,
        _ => MissingKind::Other,
    };
    Missing::inferred(Cause { kind, call, code }, message)
}

/// Extracts the function name and error code from a message such as `cuInit returned 100 (no device)`. The message may
/// start with a backend's name.
fn failed_call(message: &str) -> Option<(String, i64)> {
    let (start, rest) = message.split_once(" returned ")?;
    let (call, code) = (start.rsplit(": ").next().filter(|call| !call.contains(' '))?, rest.split(' ').next()?);
    Some((call.into(), code.strip_prefix("0x").map_or(code.parse(), |hex| i64::from_str_radix(hex, 16)).ok()?))
}

/// Returns the keys that the survey requested for a device, or `None` if it requested all keys.
pub fn asked_keys(facts: &Facts) -> Option<Arc<[&'static KeyInfo]>> {
    let is_unasked = |reason: &Missing| {
        reason.is_inferred() && reason.kind() == MissingKind::NotAsked && reason.to_string() == "it was not asked"
    };
    let asked = facts.known().filter(|(_, fact)| !fact.as_ref().is_err_and(is_unasked)).map(|(key, _)| key);
    facts.known().any(|(_, fact)| fact.as_ref().is_err_and(is_unasked)).then(|| asked.collect())
}

/// Derives `health_checked` for each GPU that was saved with `health` but without `health_checked`.
///
/// Older releases could report `health` as `ok` without any reading to show it. If the saved readings do not support a
/// saved `ok`, it is replaced by the result of the current health checks.
pub fn add_health_checks(snapshot: &mut Snapshot) {
    let assess = |gpu: &DeviceReport| {
        let saved = gpu.facts.get(keys::HEALTH).filter(|_| gpu.facts.fact(&keys::HEALTH_CHECKED).is_none())?;
        let assessment = Assessment::of(snapshot, gpu);
        let (checked, verdict) = (assessment.checked(), assessment.verdict());
        let has_readings = gpu.facts.values().any(|(key, _)| key.backend().is_some());
        let is_unsupported = verdict.as_ref().map_or(has_readings && checked.is_empty(), |own| *own != Health::Ok);
        Some((checked.into_value(), (saved == Health::Ok && is_unsupported).then(|| (verdict, assessment.summary()))))
    };
    let assessed: Vec<_> = snapshot.cards().map(assess).collect();
    for (gpu, assessed) in snapshot.all_gpus_mut().zip(assessed) {
        let Some((checked, correction)) = assessed else { continue };
        gpu.update_all(|device| {
            device.facts.insert_derived(keys::HEALTH_CHECKED.info(), checked.clone());
            if let Some((verdict, summary)) = correction.clone() {
                device.facts.insert(keys::HEALTH.info(), verdict.map(Health::into_value));
                summary.into_iter().for_each(|summary| device.facts.set(keys::HEALTH_REASON, summary));
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_wording_of_the_older_releases_has_its_kind() {
        for (message, kind, call) in [
            ("no backend reports it", MissingKind::NotReported, None),
            ("HIP was not asked", MissingKind::NotAsked, None),
            ("/dev/kmsg needs privileges", MissingKind::Denied, None),
            ("the library lacks zesInit", MissingKind::Unsupported, None),
            (
                "zesInit returned 0x78000003 (unsupported feature)",
                MissingKind::CallFailed,
                Some(("zesInit", 0x7800_0003)),
            ),
            ("cuda: cuInit returned 100 (no device)", MissingKind::CallFailed, Some(("cuInit", 100))),
            ("level-zero: died of SIGSEGV in zeInit", MissingKind::Interrupted, None),
            ("the file returned 3 lines", MissingKind::Other, None),
        ] {
            let reason = reason(message);
            assert_eq!((reason.kind(), reason.failed_call()), (kind, call), "{message}");
        }
    }
}
