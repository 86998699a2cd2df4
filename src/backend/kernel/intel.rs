//! Reads the sysfs files of Intel's i915 and xe drivers, which provide the same values under different names. On a GPU
//! with several tiles, the first tile is read.

use super::files::Files;
use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Missing, Reading, Vendor};

pub(super) const DRIVERS: &[&str] = &["i915", "xe"];

/// Returns the path of a file for the GPU's driver: `i915_file` in the DRM directory, or `xe_file` in the directory of
/// the first GT (a group of engines).
fn path(files: &Files, i915_file: &str, xe_file: &str) -> Reading<String> {
    if files.is_driven_by(&["xe"]) {
        return Ok(format!("tile0/gt0/{xe_file}"));
    }
    let card = files.drm_nodes().into_iter().find(|node| node.starts_with("card"));
    Ok(format!("drm/{}/{i915_file}", card.ok_or_else(Missing::not_applicable)?))
}

fn number(files: &Files, i915_file: &str, xe_file: &str) -> Reading<u64> {
    files.live_if_present(&path(files, i915_file, xe_file)?)?.optional_number()
}

/// Reads the total time that the GPU has been powered down because it was idle, in milliseconds.
pub(super) fn idle_time(files: &Files) -> Reading<u64> {
    number(files, "power/rc6_residency_ms", "gtidle/idle_residency_ms")
}

/// Reads the idle time of the second GT (a group of engines), if there is one, in milliseconds. That GT has the media
/// engines, or belongs to a second tile.
pub(super) fn second_idle_time(files: &Files) -> Reading<u64> {
    match files.live_if_present("tile1/gt1/gtidle/idle_residency_ms") {
        Ok(file) => file.optional_number(),
        Err(_) => number(files, "gt/gt1/rc6_residency_ms", "../gt1/gtidle/idle_residency_ms"),
    }
}

/// Returns the active throttle reasons. Each GPU generation has a different set of `reason_*` files, so every such file
/// in the directory is read. If one is unreadable, an error is returned, because that reason might be active.
fn throttle_reasons(files: &Files) -> Reading<Vec<String>> {
    let directory = path(files, "gt/gt0", "freq0/throttle")?;
    let (mut reasons, mut is_any_read) = (Vec::new(), false);
    for file in files.cached(&directory)?.names() {
        let name = file.trim_start_matches("throttle_").strip_prefix("reason_").filter(|name| *name != "status");
        let Some(name) = name else { continue };
        let is_set = files.live(&format!("{directory}/{file}"))?.optional_number::<u64>()? != 0;
        reasons.extend(is_set.then(|| name.to_owned()));
        is_any_read = true;
    }
    if is_any_read { Ok(reasons) } else { Err(Missing::not_applicable()) }
}

facts! {
    static INTEL_KEYS in Table::of(BACKEND, 8).only(Vendor::Intel);
    read from files: &Files;
    group("kernel.", "Kernel", "i915's and xe's sysfs files") {
        ACT_FREQ: u64 = ("act_freq", MHz, "Actual clock").remark("0 while the GPU is idle").volatile()
            => number(files, "gt_act_freq_mhz", "freq0/act_freq")?;
        CUR_FREQ: u64 = ("cur_freq", MHz, "Requested clock").volatile()
            => number(files, "gt_cur_freq_mhz", "freq0/cur_freq")?;
        THROTTLE: Vec<String> = ("throttle_reasons", Text, "Throttle reasons").volatile() => throttle_reasons(files)?;
    }
    group("kernel.", "Kernel", "DRM_IOCTL_VERSION") {
        WEDGED: bool = ("wedged", Bool, "Wedged").remark("xe refuses every request").volatile() => files.is_wedged()?;
    }
}
