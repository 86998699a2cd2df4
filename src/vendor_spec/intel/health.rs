//! The health checks of Intel's GPUs, from Sysman and the kernel driver. The codes are those of `ze_api.h`.

use crate::backend::kernel::{
    self, TEMP1_CRIT, TEMP1_INPUT, TEMP2_CRIT, TEMP2_INPUT, TEMP3_CRIT, TEMP3_INPUT, THROTTLE, WEDGED,
};
use crate::backend::level_zero::{SYSMAN_RESET, SYSMAN_TEMPERATURE, SYSMAN_UNCORRECTABLE};
use crate::model::Finding;
use crate::vendor_spec::health::{self, HealthCheck, HealthChecks, Outcome, RESET_NEEDED, Readings, judged};

const DEVICE_LOST: i64 = 0x7000_0001;
const DEVICE_REQUIRES_RESET: i64 = 0x7000_0006;
const INSUFFICIENT_PERMISSIONS: i64 = 0x7001_0000;
const DEPENDENCY_UNAVAILABLE: i64 = 0x7002_0000;
/// An old driver answers so when Sysman is started apart from the core API.
const UNINITIALIZED: i64 = 0x7800_0001;
const UNSUPPORTED_FEATURE: i64 = 0x7800_0003;

pub static CHECKS: HealthChecks = HealthChecks {
    checks: &[
        HealthCheck::new("ecc", &[SYSMAN_UNCORRECTABLE.info()], |readings| {
            health::uncorrected_errors(readings, SYSMAN_UNCORRECTABLE, RESET)
        }),
        HealthCheck::new("recovery", &[SYSMAN_RESET.info(), SYSMAN_UNCORRECTABLE.info()], recovery)
            .with_context(&[WEDGED.info()]),
        HealthCheck::new("wedged", &[WEDGED.info()], |readings| judged([readings.get(WEDGED)?.then(wedged)]))
            .optional()
            .not_evidence(),
        HealthCheck::new("throttling", &[THROTTLE.info()], throttling).optional().not_evidence(),
        HealthCheck::new("temperature", &[TEMP1_INPUT.info(), TEMP2_INPUT.info(), TEMP3_INPUT.info()], temperature)
            .with_context(&[TEMP1_CRIT.info(), TEMP2_CRIT.info(), TEMP3_CRIT.info(), SYSMAN_TEMPERATURE.info()]),
    ],
    unsupported_codes: &[DEPENDENCY_UNAVAILABLE, UNINITIALIZED, UNSUPPORTED_FEATURE],
    denied_code: Some(INSUFFICIENT_PERMISSIONS),
};

const RESET: &str = "reset it (xpu-smi config --reset) or reboot";

/// xpu-smi cannot open a GPU that xe has declared wedged.
pub fn wedged() -> Finding {
    RESET_NEEDED
        .says("the GPU is wedged: the xe driver refuses every request")
        .because(["its render node returns ECANCELED"])
        .remedy("end its programs, and unbind and rebind the xe driver, or reboot")
}

fn recovery(readings: &Readings) -> Outcome {
    let (reasons, is_wedged) = (readings.get(SYSMAN_RESET), readings.get(WEDGED));
    let loss = readings.failures().find(|reason| matches!(reason.code(), Some(DEVICE_LOST | DEVICE_REQUIRES_RESET)));
    let found = match (reasons.as_deref(), loss) {
        // The kernel's own finding has the remedy that works.
        _ if is_wedged == Some(true) => return None,
        (Some(reasons @ [_, ..]), _) => {
            let is_wedged = reasons.iter().any(|reason| reason == "wedged");
            let summary = if is_wedged { "the GPU is wedged" } else { "the driver asks for a reset" };
            RESET_NEEDED.says(summary).because(readings.shown(&SYSMAN_RESET))
        }
        (_, Some(loss)) => {
            RESET_NEEDED.says("the driver has lost the GPU, or must reset it").because([loss.to_string()])
        }
        _ => return reasons.is_some().then(Vec::new),
    };
    judged([Some(found.remedy(format!("end its programs, and {RESET}")))])
}

fn throttling(readings: &Readings) -> Outcome {
    let causes = kernel::throttled_by(readings.get(THROTTLE)?)?;
    let has = |cause: &str| causes.iter().any(|own| own == cause);
    health::slowed_down(has("power_brake"), has("thermal"), readings.shown(&THROTTLE))
}

/// Sysman has the only sensor on Windows, and on older kernels.
fn temperature(readings: &Readings) -> Outcome {
    health::hwmon_temperatures(readings).or_else(|| {
        health::temperature(readings.get(SYSMAN_TEMPERATURE)? as i64, None, readings.shown(&SYSMAN_TEMPERATURE))
    })
}
