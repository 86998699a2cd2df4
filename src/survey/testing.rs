//! Probes' reports, for the tests of the plan and the join.

use serde_json::{Value as Json, json};

use super::job::{Job, ProbeReport};
use crate::backend::kernel;
use crate::backend::protocol::{DeviceId, FailureKind};
use crate::backend::spec::BackendSpec;
use crate::model::{Driver, Status};
use crate::testing::facts;

/// A probe that ended well. A device's `parts` are its subdevices.
pub fn answered(spec: &'static BackendSpec, devices: impl IntoIterator<Item = Json>) -> ProbeReport {
    let mut report = ProbeReport::new(Job::new(spec));
    let mut driver = Driver::default();
    for (index, mut device) in (0..).zip(devices) {
        let parts = device.as_object_mut().unwrap().remove("parts").unwrap_or(json!([]));
        for (subindex, part) in (0..).zip(parts.as_array().unwrap()) {
            report.devices.insert(DeviceId(index, Some(subindex)), facts(part.clone()));
        }
        report.devices.insert(DeviceId(index, None), facts(device));
        driver.devices.push(index);
    }
    report.outcome.status = Status::Ok;
    report.outcome.library = Some("lib.so".into());
    report.outcome.drivers = vec![driver];
    report
}

/// The same probe, ended by a call's error.
pub fn failing(mut report: ProbeReport, code: i64) -> ProbeReport {
    report.outcome.status = Status::Failed;
    report.outcome.message = Some(format!("init returned {code}"));
    report.outcome.call = Some("init".into());
    report.outcome.code = Some(code);
    report.failure = Some(FailureKind::Error);
    report
}

pub fn address(bus: u32) -> String {
    format!("0000:{bus:02x}:00.0")
}

/// The kernel's word on a card with its right driver.
pub fn card(driver: &str, bus: u32) -> Json {
    let vendor = match driver {
        "nvidia" => 0x10de,
        "amdgpu" => 0x1002,
        "xe" | "intel_vpu" => 0x8086,
        _ => 0x13b5,
    };
    json!({"kernel.address": address(bus), "kernel.vendor": vendor, "kernel.driver": driver})
}

/// The kernel's probe, with a card on each of the buses from 1.
pub fn inventory(drivers: &[&str]) -> ProbeReport {
    answered(&kernel::SPEC, drivers.iter().zip(1..).map(|(driver, bus)| card(driver, bus)))
}

/// The first object, with the second's entries added.
pub fn with(mut device: Json, more: Json) -> Json {
    device.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    device
}
