//! Builds probe reports for the unit tests of the `plan` and `join` modules.

use serde_json::{Value as Json, json};

use super::job::{Job, ProbeReport};
use crate::backend::kernel;
use crate::backend::protocol::{DeviceId, FailureKind};
use crate::backend::spec::BackendSpec;
use crate::model::{Driver, Status};
use crate::testing::facts;

/// Returns the report of a successful probe with these devices. A device can have a `subdevices` array.
pub fn answered(spec: &'static BackendSpec, devices: impl IntoIterator<Item = Json>) -> ProbeReport {
    let mut report = ProbeReport::new(Job::new(spec));
    let mut driver = Driver::default();
    for (index, mut device) in (0..).zip(devices) {
        let subdevices = device.as_object_mut().unwrap().remove("subdevices").unwrap_or(json!([]));
        for (subindex, subdevice) in (0..).zip(subdevices.as_array().unwrap()) {
            report.devices.insert(DeviceId(index, Some(subindex)), facts(subdevice.clone()));
        }
        report.devices.insert(DeviceId(index, None), facts(device));
        driver.devices.push(index);
    }
    report.outcome.status = Status::Ok;
    report.outcome.library = Some("lib.so".into());
    report.outcome.drivers = vec![driver];
    report
}

/// Changes a report so that the probe failed with this error code.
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

/// Returns the kernel's facts for a GPU that is bound to this driver. The vendor is chosen to match the driver.
pub fn kernel_gpu(driver: &str, bus: u32) -> Json {
    let vendor = match driver {
        "nvidia" => 0x10de,
        "amdgpu" => 0x1002,
        "xe" | "intel_vpu" => 0x8086,
        _ => 0x13b5,
    };
    json!({"kernel.address": address(bus), "kernel.vendor": vendor, "kernel.driver": driver})
}

/// Returns the kernel's report with one GPU for each driver, on PCI buses 1, 2 and so on.
pub fn inventory(drivers: &[&str]) -> ProbeReport {
    answered(&kernel::SPEC, drivers.iter().zip(1..).map(|(driver, bus)| kernel_gpu(driver, bus)))
}

/// Returns the JSON object `device` with the entries of `more` added.
pub fn with(mut device: Json, more: Json) -> Json {
    device.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    device
}
