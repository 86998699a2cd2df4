//! The health checks for NVIDIA GPUs, which use NVML and the kernel log. The numeric codes are from `nvml.h`.

use super::findings::FABRIC_NOT_READY;
use super::{reset_advice, xids};
use crate::backend::kernel::NVIDIA_XIDS;
use crate::backend::nvml::{self, *};
use crate::model::{Finding, Key};
use crate::vendor_spec::health::{
    self, ALL_NVLINKS_DOWN, FABRIC_DEGRADED, HealthCheck, HealthChecks, INFOROM_CORRUPT, MEMORY_WORN_OUT, Outcome,
    RECOVERY_ADVISED, RESET_NEEDED, Readings, SOME_NVLINKS_DOWN, counted, judged,
};

const NOT_SUPPORTED: u32 = 3;
const NO_PERMISSION: i64 = 4;
const FUNCTION_NOT_FOUND: i64 = 13;
const ARGUMENT_VERSION_MISMATCH: i64 = 25;
/// The count at which a GPU's table of retired pages is treated as full. The table holds at most 64 entries.
const MAX_RETIRED_PAGES: u32 = 63;

pub static CHECKS: HealthChecks = HealthChecks {
    checks: &[
        HealthCheck::new("ecc", &[ECC_UNCORRECTED.info()], |readings| {
            health::uncorrected_errors(readings, ECC_UNCORRECTED, &reset(readings))
        }),
        HealthCheck::new(
            "bad_pages",
            &[
                REMAP_FAILED.info(),
                REMAP_PENDING.info(),
                RETIRED_PAGES.info(),
                RETIREMENT_PENDING.info(),
                nvml::REPAIR_PENDING.info(),
                UNREPAIRABLE_MEMORY.info(),
            ],
            bad_pages,
        )
        .optional(),
        HealthCheck::new("sram", &[SRAM_THRESHOLD_EXCEEDED.info()], sram).optional(),
        HealthCheck::new("recovery", &[RECOVERY_ACTION.info()], recovery).optional(),
        HealthCheck::new("fabric", &[FABRIC_STATE.info(), FABRIC_STATUS.info(), FABRIC_HEALTH.info()], fabric)
            .optional(),
        HealthCheck::new("nvlink", &[NVLINK_ACTIVE.info(), NVLINK_INACTIVE.info(), NVLINK_TO_SWITCH.info()], nvlinks)
            .with_context(&[MIG_MODE.info(), FABRIC_STATE.info()])
            .optional(),
        HealthCheck::new("inforom", &[INFOROM_IS_CORRUPT.info()], inforom).optional(),
        HealthCheck::new("throttling", &[CLOCKS_EVENT_REASONS.info()], throttling),
        HealthCheck::new("temperature", &[TEMPERATURE.info()], temperature)
            .with_context(&[SLOWDOWN_TEMPERATURE.info()]),
        HealthCheck::new("xid", &[NVIDIA_XIDS.info()], xids::judge)
            .with_context(&[RECOVERY_ACTION.info()])
            .not_evidence(),
    ],
    unsupported_codes: &[NOT_SUPPORTED as i64, FUNCTION_NOT_FOUND, ARGUMENT_VERSION_MISMATCH],
    denied_code: Some(NO_PERMISSION),
};

const REPLACE: &str = "take the GPU out of service, and run the vendor's field diagnostic to have it replaced";

fn reset(readings: &Readings) -> String {
    reset_advice(readings.host(), &readings.gpu_argument())
}

/// Returns the key and the message of the first flag that is set.
fn first_set(readings: &Readings, flags: &[(Key<u32>, &str)]) -> Option<(Key<u32>, String)> {
    flags.iter().find(|(key, _)| readings.get(*key) > Some(0)).map(|&(key, meaning)| (key, meaning.into()))
}

fn bad_pages(readings: &Readings) -> Outcome {
    let failures =
        [(REMAP_FAILED, "remapping a row of its memory failed"), (UNREPAIRABLE_MEMORY, "its memory is beyond repair")];
    let repairs = [
        (REMAP_PENDING, "a row of its memory is waiting to be remapped"),
        (RETIREMENT_PENDING, "a page of its memory is waiting to be retired"),
        (nvml::REPAIR_PENDING, "a memory channel or a TPC is waiting to be repaired"),
    ];
    let retired = readings.get(RETIRED_PAGES);
    failures.iter().chain(&repairs).find_map(|(key, _)| readings.get(*key)).or(retired)?;
    let is_full = retired
        .filter(|&count| count >= MAX_RETIRED_PAGES)
        .map(|count| (RETIRED_PAGES, format!("it has retired {count} pages of memory, and has no room for more")));
    let worn_out = first_set(readings, &failures)
        .or(is_full)
        .map(|(key, summary)| MEMORY_WORN_OUT.says(summary).because(readings.evidence(&key)).remedy(REPLACE));
    let pending = first_set(readings, &repairs).map(|(key, summary)| {
        let remedy = format!("when the GPU is idle, {}", reset(readings));
        health::REPAIR_PENDING.says(summary).because(readings.evidence(&key)).remedy(remedy)
    });
    judged([worn_out, pending])
}

fn flag(readings: &Readings, key: Key<u32>, finding: Finding) -> Outcome {
    judged([(readings.get(key)? > 0).then(|| finding.because(readings.evidence(&key)))])
}

fn sram(readings: &Readings) -> Outcome {
    let found = MEMORY_WORN_OUT.says("its SRAM has had more uncorrectable errors than the threshold allows");
    flag(readings, SRAM_THRESHOLD_EXCEEDED, found.remedy(REPLACE))
}

fn inforom(readings: &Readings) -> Outcome {
    let found = INFOROM_CORRUPT.says("its InfoROM is corrupt, so its record of errors and repairs cannot be trusted");
    flag(readings, INFOROM_IS_CORRUPT, found.remedy("ask the GPU's supplier to rewrite the InfoROM"))
}

fn recovery(readings: &Readings) -> Outcome {
    let number = readings.get(RECOVERY_ACTION)?;
    judged([xids::recovery_action(number).map(|(is_a_reset, name)| {
        let remedy = match number {
            1 | 6 => format!("stop the GPU's programs, then {}", reset(readings)),
            2 | 7 => "drain the node, and reboot it".into(),
            3 => "stop the programs that use the GPU's links, and check again".into(),
            4 => format!("let the GPU's programs finish, then {}", reset(readings)),
            _ => "nvidia-smi -q shows the recovery action".into(),
        };
        let found =
            if is_a_reset { RESET_NEEDED } else { RECOVERY_ADVISED }.says(format!("the driver requests {name}"));
        found.because(readings.evidence(&RECOVERY_ACTION)).remedy(remedy)
    })])
}

/// Checks that the GPU has joined its NVSwitch fabric and that the fabric is healthy. The check is skipped in state 0,
/// which means that the GPU is not connected to a switch.
fn fabric(readings: &Readings) -> Outcome {
    let state = readings.get(FABRIC_STATE).filter(|&state| state != 0)?;
    let (kind, summary, key) = match (state, readings.get(FABRIC_STATUS), readings.get(FABRIC_HEALTH)) {
        (1, ..) => (FABRIC_NOT_READY, "it has not started to join the NVSwitch fabric", FABRIC_STATE),
        (2, ..) => (FABRIC_NOT_READY, "it has not finished joining the NVSwitch fabric", FABRIC_STATE),
        (3, Some(NOT_SUPPORTED), _) => (FABRIC_DEGRADED, "it runs without its NVSwitch fabric", FABRIC_STATUS),
        (3, Some(1..), _) => (FABRIC_NOT_READY, "it failed to join the NVSwitch fabric", FABRIC_STATUS),
        (.., Some(2)) => (FABRIC_NOT_READY, "its NVSwitch fabric is unhealthy", FABRIC_HEALTH),
        (.., Some(3)) => (FABRIC_DEGRADED, "its NVSwitch fabric has limited capacity", FABRIC_HEALTH),
        (3, Some(0), _) => return judged([]),
        _ => return None,
    };
    let found = kind.says(summary).because(readings.evidence(&key)).remedy("start or restart the fabric manager");
    let on_linux =
        "run sudo systemctl restart nvidia-fabricmanager; the fabric manager's version must match the driver's";
    judged([Some(found.remedy_on_linux(readings.host(), on_linux))])
}

/// Checks for NVLinks that are down, by comparing the GPU with others of the same model.
///
/// The check is skipped in MIG mode, which turns the links off. Having no active link is a fault only on a system with
/// NVSwitches, because elsewhere the GPU may simply have no NVLink bridge.
fn nvlinks(readings: &Readings) -> Outcome {
    let own = readings.get(NVLINK_ACTIVE).filter(|_| readings.get(MIG_MODE) != Some(1))?;
    let remedy =
        format!("nvidia-smi nvlink -s shows the links; {}; then reseat the GPU or its bridges", reset(readings));
    if own == 0 {
        let peer = readings.same_model_gpus().find(|peer| peer.get(NVLINK_TO_SWITCH) > Some(0));
        let is_in_a_fabric = readings.get(FABRIC_STATE) > Some(0) && readings.get(NVLINK_INACTIVE) > Some(0);
        let evidence = peer.map(|peer| format!("GPU {} is of the same model, and has links to a switch", peer.label()));
        let evidence = evidence.or_else(|| readings.evidence(&FABRIC_STATE).filter(|_| is_in_a_fabric))?;
        let found = ALL_NVLINKS_DOWN.says("none of its NVLinks is up, on a system with NVSwitches");
        return judged([Some(found.because([evidence]).remedy(remedy))]);
    }
    // Some models never use all of their links, so an inactive link shows a problem only if another GPU of the same
    // model has more links up. Skip the check if there is no other such GPU.
    if readings.get(NVLINK_INACTIVE) > Some(0) && readings.same_model_gpus().count() == 1 {
        return None;
    }
    let peers = readings.same_model_gpus().filter_map(|peer| Some((peer.get(NVLINK_ACTIVE)?, peer)));
    let best = peers.min_by_key(|&(links, _)| std::cmp::Reverse(links)).filter(|&(max, _)| own < max);
    judged([best.map(|(max, peer)| {
        let evidence = format!("GPU {} is of the same model, and has {} up", peer.label(), counted(max.into(), "link"));
        let found = SOME_NVLINKS_DOWN.says(format!("only {own} of its NVLinks are up, where its peers have {max}"));
        found.because([evidence]).remedy(remedy)
    })])
}

/// Checks for throttling by heat or by the power brake. The idle and power cap reasons are normal. `hw_slowdown` alone
/// is also ignored, because a clock change can set it.
fn throttling(readings: &Readings) -> Outcome {
    let reasons = readings.get(CLOCKS_EVENT_REASONS)?;
    let has = |reason: &str| reasons.iter().any(|own| own == reason);
    let by_heat = has("hw_thermal_slowdown") || has("sw_thermal_slowdown");
    health::slowed_down(has("hw_power_brake_slowdown"), by_heat, readings.evidence(&CLOCKS_EVENT_REASONS))
}

fn temperature(readings: &Readings) -> Outcome {
    let evidence = [TEMPERATURE, SLOWDOWN_TEMPERATURE].into_iter().filter_map(|key| readings.evidence(&key));
    health::temperature(readings.get(TEMPERATURE)?.into(), readings.get(SLOWDOWN_TEMPERATURE).map(Into::into), evidence)
}
