//! Choosing the freest GPUs.

mod rank;
mod sets;
mod vulkan;

use std::collections::BTreeSet;
use std::fmt;

use rank::Rank;
use sets::best_connected;

pub use vulkan::VARIABLE as VULKAN_VARIABLE;

use crate::backend::{self, kernel, level_zero, nvml};
use crate::diagnosis::{self, Standing};
use crate::model::{Backend, DeviceReport, Health, KeyInfo, Snapshot, Variable, Vendor, is_plain_word, keys};
use crate::query::Selection;
use crate::vendor_spec::{self, VendorSpec};

/// The GPUs that [`pick`] chose.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pick<'a> {
    /// The chosen rows, the best first. Of a card in MIG mode, it is the slice.
    pub gpus: Vec<&'a DeviceReport>,
    /// The variables under which a program opens those GPUs and no others.
    pub variables: Vec<(&'static str, String)>,
}

impl Pick<'_> {
    /// The keys that a survey must ask for.
    pub const KEYS: &'static [&'static KeyInfo] = &[
        keys::USABLE.info(),
        keys::MEMORY_FREE.info(),
        keys::MEMORY_TOTAL.info(),
        keys::INTEGRATED.info(),
        keys::UUID.info(),
        keys::HEALTH.info(),
        keys::HEALTH_REASON.info(),
        keys::PROCESS_COUNT.info(),
        // Naming `utilization` itself would cost a wait between two samples on Intel's GPUs.
        nvml::UTILIZATION.info(),
        kernel::GPU_BUSY_PERCENT.info(),
        // These tell what links two GPUs. `Link::keys` would also try each pair, which runs work on Intel's.
        keys::NUMA_NODE.info(),
        kernel::BRIDGES.info(),
        kernel::KFD_HIVE_ID.info(),
        nvml::NVLINK_TO_GPUS.info(),
        nvml::NVLINK_TO_SWITCH.info(),
        level_zero::SYSMAN_FABRIC_IDS.info(),
        level_zero::SYSMAN_REMOTE_FABRIC_IDS.info(),
    ];
}

/// Why [`pick`] chose nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PickError {
    /// No GPU was wanted. No variable says that to every runtime.
    NoneWanted,
    /// No one vendor has enough usable GPUs.
    #[non_exhaustive]
    TooFew {
        /// How many were wanted.
        wanted: usize,
        /// The most that could go together.
        found: usize,
    },
    /// The chosen GPUs have no index or UUID that a mask could name.
    Unnamed,
    /// Several vendors have a discrete GPU, and the selection does not say which one the program needs.
    SeveralVendors,
}

impl fmt::Display for PickError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            PickError::NoneWanted => f.write_str("one GPU at least must be wanted"),
            PickError::TooFew { wanted, found } => {
                write!(f, "too few usable GPUs of one vendor: {wanted} wanted, {found} found")
            }
            PickError::SeveralVendors => {
                f.write_str("several vendors have a GPU here, and the program may need either")
            }
            PickError::Unnamed => f.write_str(
                "no index or UUID is sure to name the chosen GPUs, as when the runtime omits a GPU that its visibility \
                 variable still counts; disable that GPU, or set the variable yourself by gpuq -l",
            ),
        }
    }
}

impl std::error::Error for PickError {}

/// Chooses the least used GPUs of one vendor that are usable and have no fault, as `gpuq pick` does. It reserves
/// nothing. The snapshot comes from [`Survey::for_pick`](crate::Survey::for_pick).
pub fn pick(snapshot: &Snapshot, wanted: usize) -> Result<Pick<'_>, PickError> {
    Pick::among(snapshot, &Selection::default(), wanted)
}

impl<'a> Pick<'a> {
    /// As [`pick`], among the devices that `selection` chooses. The snapshot must be whole, because a GPU's index in a
    /// visibility variable depends on the other GPUs.
    pub fn among(snapshot: &'a Snapshot, selection: &Selection, wanted: usize) -> Result<Pick<'a>, PickError> {
        if wanted == 0 {
            return Err(PickError::NoneWanted);
        }
        if Pick::runtimes(snapshot, selection).len() > 1 {
            return Err(PickError::SeveralVendors);
        }
        let mut rows = as_programs_see(selection).judged(snapshot);
        rows.retain(|row| row.is_gpu() && why_unfit(snapshot, selection, row).is_none());
        choose(snapshot, &rows, wanted)
    }

    /// The runtimes that have a visible discrete GPU which the selection does not rule out.
    ///
    /// A program would open such a GPU whatever is chosen from another vendor. So a GPU's load or health does not rule
    /// it out, and a condition on them does not either.
    pub(crate) fn runtimes(snapshot: &Snapshot, selection: &Selection) -> Vec<Backend> {
        let is_ruled_out = |row| selection.conditions.iter().any(|one| one.is_stable() && one.rules_out(snapshot, row));
        let is_visible = |row: &&DeviceReport| {
            row.is_gpu() && row.is_reachable() && !row.is_hidden() && !diagnosis::is_integrated(snapshot, row)
        };
        let is_supported = |row: &&DeviceReport| {
            vendor_spec::of(row.vendor()).is_some_and(|own| (own.runtime.unsupported_family)(row).is_none())
        };
        let rows = selection.eligible(snapshot).into_iter().filter(is_visible).filter(is_supported);
        let vendors: BTreeSet<Vendor> = rows.filter(|row| !is_ruled_out(row)).map(DeviceReport::vendor).collect();
        vendors.into_iter().filter_map(backend::native_runtime).collect()
    }

    /// The visible GPUs that match the selection and are skipped all the same, each with the reason.
    pub(crate) fn skipped(snapshot: &'a Snapshot, selection: &Selection) -> Vec<(&'a DeviceReport, String)> {
        let rows = as_programs_see(selection).judged(snapshot).into_iter().filter(|row| !row.is_hidden());
        rows.filter_map(|row| Some((row, why_unfit(snapshot, selection, row)?))).collect()
    }
}

fn as_programs_see(selection: &Selection) -> Selection {
    let mut selection = selection.clone();
    (selection.slices, selection.all) = (true, false);
    selection
}

fn why_unfit(snapshot: &Snapshot, selection: &Selection, row: &DeviceReport) -> Option<String> {
    /// With less than this free, and less than a tenth, a program can hardly create its context.
    const MIN_FREE: u64 = 1 << 30;
    let is_full =
        |&free: &u64| free < MIN_FREE && row.facts.get(keys::MEMORY_TOTAL).is_some_and(|total| free < total / 10);
    let free = row.facts.get(keys::MEMORY_FREE).filter(|_| !selection.has_condition_on(&keys::MEMORY_FREE));
    if let Some(cause) = Standing::why_unavailable(snapshot, row) {
        Some(cause)
    } else if row.facts.get(keys::HEALTH) == Some(Health::Fault) {
        Some(row.facts.get(keys::HEALTH_REASON).unwrap_or_else(|| "its health is a fault".into()))
    } else if let Some(mib) = free.filter(is_full).map(|free| free >> 20) {
        Some(format!("only {mib} MiB of its memory is free; -w 'memory.free>={mib}MiB' accepts that"))
    } else if !vulkan::allows(snapshot, row) {
        Some(format!("{} excludes it", snapshot.host.assignment(VULKAN_VARIABLE.0)))
    } else {
        let opens_anyway =
            vendor_spec::of(row.vendor()).is_some_and(|vendor| (vendor.runtime.opens_when_bundled)(snapshot, row));
        row.facts.get(keys::REASON).filter(|_| !opens_anyway)
    }
}

fn choose<'a>(snapshot: &'a Snapshot, rows: &[&'a DeviceReport], wanted: usize) -> Result<Pick<'a>, PickError> {
    let (mut choices, mut most) = (Vec::new(), 0);
    for vendor in vendor_spec::all() {
        let (rows, runtime) = (candidates(snapshot, rows, vendor, wanted), vendor.runtime.backend);
        let mut ranked: Vec<_> = rows.into_iter().map(|row| (Rank::of(snapshot, row, runtime), row)).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        // An integrated GPU would hold a discrete card back, so the two never go together.
        for alike in ranked.chunk_by(|(a, _), (b, _)| a.is_integrated() == b.is_integrated()) {
            most = most.max(alike.len());
            // A job is as good as the worst of its GPUs.
            if let Some(&(worst, _)) = alike.get(wanted - 1) {
                choices.push((worst, vendor, best_connected(alike, wanted)));
            }
        }
    }
    let best = choices.into_iter().min_by_key(|&(worst, ..)| worst);
    let (_, vendor, gpus) = best.ok_or(PickError::TooFew { wanted, found: most })?;

    let mut assignments = (vendor.visibility.assignments_for)(snapshot, &gpus).ok_or(PickError::Unnamed)?;
    // The first variable names the GPUs. Another may be empty, to hide all of its own.
    if assignments.first().is_none_or(|(_, value)| value.is_empty()) {
        return Err(PickError::Unnamed);
    }
    assignments.extend(vulkan::assignment(snapshot, &gpus));
    if !assignments.iter().all(|(_, value)| value.is_empty() || is_plain_word(value)) {
        return Err(PickError::Unnamed);
    }
    Ok(Pick { gpus, variables: assignments.into_iter().map(|(Variable(name), value)| (name, value)).collect() })
}

fn candidates<'a>(
    snapshot: &Snapshot,
    rows: &[&'a DeviceReport],
    vendor: &VendorSpec,
    wanted: usize,
) -> Vec<&'a DeviceReport> {
    let is_its_own = |row: &&DeviceReport| row.vendor() == vendor.vendor || row.is_seen_by(vendor.runtime.backend);
    let rows = rows.iter().copied().filter(is_its_own);
    let mut candidates =
        (vendor.runtime.candidates)(snapshot, rows.clone().filter(|row| row.is_usable()).collect(), wanted);
    candidates.extend(rows.filter(|row| (vendor.runtime.opens_when_bundled)(snapshot, row)));
    candidates
}
