//! The health checks for Intel GPUs, which use Level Zero Sysman and the kernel driver. The error codes are from
//! `ze_api.h`.

use crate::backend::kernel::{
    self, TEMP1_CRIT, TEMP1_INPUT, TEMP2_CRIT, TEMP2_INPUT, TEMP3_CRIT, TEMP3_INPUT, THROTTLE, WEDGED,
};
use crate::backend::level_zero::{SYSMAN_RESET, SYSMAN_TEMPERATURE, SYSMAN_UNCORRECTABLE};
use crate::model::Finding;
use crate::vendor_spec::commands::as_admin;
use crate::vendor_spec::health::{self, HealthCheck, HealthChecks, Outcome, RESET_NEEDED, Readings, judged};

const DEVICE_LOST: i64 = 0x7000_0001;
const DEVICE_REQUIRES_RESET: i64 = 0x7000_0006;
const INSUFFICIENT_PERMISSIONS: i64 = 0x7001_0000;
const DEPENDENCY_UNAVAILABLE: i64 = 0x7002_0000;
/// The error that an old driver returns if Sysman is initialized separately from the core API.
const UNINITIALIZED: i64 = 0x7800_0001;
const UNSUPPORTED_FEATURE: i64 = 0x7800_0003;

pub static CHECKS: HealthChecks = HealthChecks {
    checks: &[
        HealthCheck::new("ecc", &[SYSMAN_UNCORRECTABLE.info()], |readings| {
            health::uncorrected_errors(readings, SYSMAN_UNCORRECTABLE, &reset_advice(readings))
        }),
        HealthCheck::new("recovery", &[SYSMAN_RESET.info(), SYSMAN_UNCORRECTABLE.info()], recovery)
            .with_context(&[WEDGED.info()]),
        HealthCheck::new("wedged", &[WEDGED.info()], check_wedged).optional().not_evidence(),
        HealthCheck::new("throttling", &[THROTTLE.info()], throttling).optional().not_evidence(),
        HealthCheck::new("temperature", &[TEMP1_INPUT.info(), TEMP2_INPUT.info(), TEMP3_INPUT.info()], temperature)
            .with_context(&[TEMP1_CRIT.info(), TEMP2_CRIT.info(), TEMP3_CRIT.info(), SYSMAN_TEMPERATURE.info()]),
    ],
    unsupported_codes: &[DEPENDENCY_UNAVAILABLE, UNINITIALIZED, UNSUPPORTED_FEATURE],
    denied_code: Some(INSUFFICIENT_PERMISSIONS),
};

fn reset_advice(readings: &Readings) -> String {
    let command = format!("xpu-smi config -d {} --reset", readings.gpu_argument());
    format!("reset the GPU with {}, or reboot", as_admin(readings.host(), &command))
}

fn check_wedged(readings: &Readings) -> Outcome {
    judged([readings.get(WEDGED)?.then(|| wedged(&readings.gpu_argument()))])
}

/// Returns the finding for a GPU that the xe driver has declared wedged. The remedy does not use xpu-smi, which cannot
/// open such a GPU.
pub fn wedged(address: &str) -> Finding {
    let command = format!("sudo tee /sys/bus/pci/drivers/xe/{{unbind,bind}} <<< {address}");
    RESET_NEEDED
        .says("the GPU is wedged: the xe driver refuses every request")
        .because(["its render node returns ECANCELED"])
        .remedy(format!("stop the GPU's programs, then rebind the xe driver with {command}, or reboot"))
}

fn recovery(readings: &Readings) -> Outcome {
    let (reasons, is_wedged) = (readings.get(SYSMAN_RESET), readings.get(WEDGED));
    let loss = readings.failures().find(|reason| matches!(reason.code(), Some(DEVICE_LOST | DEVICE_REQUIRES_RESET)));
    let found = match (reasons.as_deref(), loss) {
        // The separate `wedged` check reports this case, with a remedy that works for a wedged GPU.
        _ if is_wedged == Some(true) => return None,
        (Some(reasons @ [_, ..]), _) => {
            let is_wedged = reasons.iter().any(|reason| reason == "wedged");
            let summary = if is_wedged { "the GPU is wedged" } else { "the driver requests a reset" };
            RESET_NEEDED.says(summary).because(readings.evidence(&SYSMAN_RESET))
        }
        (_, Some(loss)) => {
            RESET_NEEDED.says("the driver has lost the GPU, or must reset it").because([loss.to_string()])
        }
        _ => return reasons.is_some().then(Vec::new),
    };
    judged([Some(found.remedy(format!("stop the GPU's programs, then {}", reset_advice(readings))))])
}

fn throttling(readings: &Readings) -> Outcome {
    let causes = kernel::throttled_by(readings.get(THROTTLE)?)?;
    let has = |cause: &str| causes.iter().any(|own| own == cause);
    health::slowed_down(has("power_brake"), has("thermal"), readings.evidence(&THROTTLE))
}

/// Checks the hwmon sensors, or else Sysman's sensor, which is the only one on Windows and on older kernels.
fn temperature(readings: &Readings) -> Outcome {
    health::hwmon_temperatures(readings).or_else(|| {
        health::temperature(readings.get(SYSMAN_TEMPERATURE)? as i64, None, readings.evidence(&SYSMAN_TEMPERATURE))
    })
}
