//! The health checks for AMD GPUs, which use amdgpu's error counters, sensors and metrics.

use super::major_minor;
use crate::backend::kernel::*;
use crate::model::Finding;
use crate::vendor_spec::health::{
    self, HealthCheck, HealthChecks, MEMORY_WORN_OUT, Outcome, REPAIR_PENDING, Readings, XGMI_LINKS_DOWN, counted,
    judged,
};

pub static CHECKS: HealthChecks = HealthChecks {
    checks: &[
        HealthCheck::new("ecc", &[RAS_UE.info(), RAS_UE_BLOCKS.info()], uncorrected_errors),
        HealthCheck::new(
            "bad_pages",
            &[RAS_FAILED_PAGES.info(), RAS_PENDING_PAGES.info(), RAS_RETIRED_PAGES.info()],
            bad_pages,
        )
        .with_context(&[
            RAS_THRESHOLD_SETTING.info(),
            RAS_THRESHOLD_LOGGED.info(),
            MEM_INFO_VRAM_TOTAL.info(),
            DRIVER_VERSION.info(),
            DEVICE.info(),
        ])
        .optional(),
        HealthCheck::new("xgmi", &[XGMI_LINK_STATUS.info()], xgmi_links).optional(),
        HealthCheck::new(
            "temperature",
            &[TEMP1_INPUT.info(), TEMP2_INPUT.info(), TEMP3_INPUT.info()],
            health::hwmon_temperatures,
        )
        .with_context(&[TEMP1_CRIT.info(), TEMP2_CRIT.info(), TEMP3_CRIT.info()]),
    ],
    unsupported_codes: &[],
    denied_code: None,
};

/// The remedy that gpuq suggests instead of a GPU reset. A reset does not clear amdgpu's error counters, and it also
/// affects every GPU that is linked to this one by xGMI.
const RELOAD: &str = "reboot, or reload amdgpu";

fn uncorrected_errors(readings: &Readings) -> Outcome {
    let findings = health::uncorrected_errors(readings, RAS_UE, RELOAD)?;
    Some(findings.into_iter().map(|found| found.because(readings.evidence(&RAS_UE_BLOCKS))).collect())
}

fn bad_pages(readings: &Readings) -> Outcome {
    let [failed, pending, retired] =
        [RAS_FAILED_PAGES, RAS_PENDING_PAGES, RAS_RETIRED_PAGES].map(|key| readings.get(key).map(|count| count as u64));
    let (failed, pending, retired) = (failed?, pending.unwrap_or(0), retired.unwrap_or(0));
    // If page retirement is turned off, amdgpu does not load the saved bad pages, so counts of 0 prove nothing.
    if readings.get(RAS_THRESHOLD_SETTING) == Some(0) && [failed, pending, retired] == [0; 3] {
        return None;
    }
    let not_retired = (failed > 0).then(|| {
        let pages = counted(failed, "bad page");
        let found = if pending == 0 && retired == 0 && may_misreport_retired_pages(readings) {
            REPAIR_PENDING
                .says(format!("it has {pages}, and this driver cannot report whether they were retired"))
                .remedy("check again with the amdgpu driver from Linux 6.10 or later")
        } else {
            MEMORY_WORN_OUT
                .says(format!("{pages} of its memory cannot be retired"))
                .remedy("reboot; replace the GPU if that does not retire them")
        };
        found.because(readings.evidence(&RAS_FAILED_PAGES))
    });
    let waiting = (pending > 0).then(|| {
        REPAIR_PENDING
            .says(format!("it has {} waiting to be retired", counted(pending, "bad page")))
            .because(readings.evidence(&RAS_PENDING_PAGES))
            .remedy(format!("when the GPU is idle, {RELOAD}"))
    });
    judged([past_threshold(readings, failed.saturating_add(pending).saturating_add(retired)), not_retired, waiting])
}

fn past_threshold(readings: &Readings, pages: u64) -> Option<Finding> {
    let evidence = match threshold(readings).filter(|&threshold| pages > threshold) {
        Some(threshold) => format!("the threshold is at most {threshold}"),
        None if readings.get(RAS_THRESHOLD_LOGGED)? => "the kernel log reports that the threshold was exceeded".into(),
        None => return None,
    };
    let found =
        MEMORY_WORN_OUT.says(format!("it has {}, which exceeds amdgpu's threshold", counted(pages, "bad page")));
    Some(found.because([evidence]).remedy("take the GPU out of service, and have it replaced"))
}

/// Returns amdgpu's limit on the number of bad pages. sysfs does not report the limit, so this function repeats
/// amdgpu's calculation. Since Linux 6.15 the default depends on the chip, and the highest default is used for unknown
/// chips.
fn threshold(readings: &Readings) -> Option<u64> {
    const VRAM_BYTES_PER_BAD_PAGE: u64 = 100 << 20;
    const MI200_AND_MI300X: [u32; 4] = [0x7408, 0x740c, 0x740f, 0x74a1];
    match readings.get(RAS_THRESHOLD_SETTING) {
        Some(0) => None,
        Some(chosen @ 1..) => chosen.try_into().ok(),
        Some(-1) if readings.get(DRIVER_VERSION).and_then(|version| major_minor(&version)) >= Some((6, 15)) => {
            Some(if readings.get(DEVICE).is_some_and(|id| MI200_AND_MI300X.contains(&id)) { 128 } else { 256 })
        }
        _ => readings.get(MEM_INFO_VRAM_TOTAL).map(|bytes| bytes / VRAM_BYTES_PER_BAD_PAGE).filter(|&pages| pages > 0),
    }
}

/// Returns whether this amdgpu version may have a bug that reports every bad page as impossible to retire. The affected
/// versions look up pages by the wrong address.
///
/// RHEL 8 and 9 backport amdgpu from newer kernels, so they may have the bug whatever their kernel version is.
fn may_misreport_retired_pages(readings: &Readings) -> bool {
    let version = readings.get(DRIVER_VERSION).unwrap_or_default();
    let is_backported = version.contains(".el8") || version.contains(".el9");
    is_backported || major_minor(&version).is_some_and(|release| ((5, 19)..(6, 10)).contains(&release))
}

/// Reports a warning if any xGMI link is down. A link's state is 0 for down and 1 for up, and other values mark ports
/// that are not connected.
///
/// An SR-IOV function can report every link as down, so the check runs only if some GPU of this model has a link up.
fn xgmi_links(readings: &Readings) -> Outcome {
    let has_link_up = |gpu: Readings| gpu.get(XGMI_LINK_STATUS).is_some_and(|states| states.contains(&1));
    let states = readings.get(XGMI_LINK_STATUS).filter(|states| states.iter().any(|&state| state <= 1))?;
    if !readings.same_model_gpus().any(has_link_up) {
        return None;
    }
    let count = |wanted| states.iter().filter(|&&state| state == wanted).count();
    judged([(count(0) > 0).then(|| {
        XGMI_LINKS_DOWN
            .says(format!("only {} of its {} xGMI links are up", count(1), count(0) + count(1)))
            .because(readings.evidence(&XGMI_LINK_STATUS))
            .remedy("amd-smi xgmi -l shows the links; reboot, and have the board serviced if a link stays down")
    })])
}
