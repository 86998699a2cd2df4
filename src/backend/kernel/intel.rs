//! The files of i915 and xe, which hold the same things under different names. Of several tiles, the first is read.

use super::files::Files;
use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Missing, Reading, Vendor};

pub(super) const DRIVERS: &[&str] = &["i915", "xe"];

/// The path of i915's file under the GPU's DRM directory, or of xe's under its first GT.
fn path(files: &Files, of_i915: &str, of_xe: &str) -> Reading<String> {
    if files.is_driven_by(&["xe"]) {
        return Ok(format!("tile0/gt0/{of_xe}"));
    }
    let card = files.drm_nodes().into_iter().find(|node| node.starts_with("card"));
    Ok(format!("drm/{}/{of_i915}", card.ok_or_else(Missing::not_applicable)?))
}

fn number(files: &Files, of_i915: &str, of_xe: &str) -> Reading<u64> {
    files.live_if_present(&path(files, of_i915, of_xe)?)?.optional_number()
}

/// How long the GPU has been powered down for want of work, in milliseconds.
pub(super) fn idle_time(files: &Files) -> Reading<u64> {
    number(files, "power/rc6_residency_ms", "gtidle/idle_residency_ms")
}

/// The same for the second GT, where there is one. It has the media engines, or is another tile's.
pub(super) fn second_idle_time(files: &Files) -> Reading<u64> {
    let of_second_tile = files.live_if_present("tile1/gt1/gtidle/idle_residency_ms");
    of_second_tile.map_or_else(
        |_| number(files, "gt/gt1/rc6_residency_ms", "../gt1/gtidle/idle_residency_ms"),
        |file| file.optional_number(),
    )
}

/// Each generation has its own set of files. An empty list needs all of them to be read.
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
        ACT_FREQ: u64 = ("act_freq", MHz, "Actual clock").remark("0 while it is idle").volatile()
            => number(files, "gt_act_freq_mhz", "freq0/act_freq")?;
        CUR_FREQ: u64 = ("cur_freq", MHz, "Requested clock").volatile()
            => number(files, "gt_cur_freq_mhz", "freq0/cur_freq")?;
        THROTTLE: Vec<String> = ("throttle_reasons", Text, "Throttle reasons").volatile() => throttle_reasons(files)?;
    }
    group("kernel.", "Kernel", "DRM_IOCTL_VERSION") {
        WEDGED: bool = ("wedged", Bool, "Wedged").remark("xe refuses every request").volatile() => files.is_wedged()?;
    }
}
