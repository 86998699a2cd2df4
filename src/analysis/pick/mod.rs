//! Chooses the least used GPUs and the environment variables that select them, for `gpuq pick`.

mod prospects;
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
use crate::model::{Backend, DeviceReport, Health, KeyInfo, Snapshot, Variable, Vendor, is_shell_safe, keys};
use crate::query::Selection;
use crate::vendor_spec::{self, VendorSpec};

/// The GPUs that [`pick`] chose.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pick<'a> {
    /// The chosen devices, best first. For a GPU in MIG mode, the device is a MIG slice.
    pub gpus: Vec<&'a DeviceReport>,
    /// The environment variables, such as `CUDA_VISIBLE_DEVICES`, that restrict a program to the chosen GPUs.
    pub variables: Vec<(&'static str, String)>,
}

impl Pick<'_> {
    /// The keys that a survey must request for [`pick`].
    pub const KEYS: &'static [&'static KeyInfo] = &[
        keys::USABLE.info(),
        keys::MEMORY_FREE.info(),
        keys::MEMORY_TOTAL.info(),
        keys::INTEGRATED.info(),
        keys::UUID.info(),
        keys::HEALTH.info(),
        keys::HEALTH_REASON.info(),
        keys::PROCESS_COUNT.info(),
        keys::RESERVATIONS.info(),
        // These two keys are requested instead of `utilization`, which on Intel GPUs would wait between two samples.
        nvml::UTILIZATION.info(),
        kernel::GPU_BUSY_PERCENT.info(),
        // The remaining keys describe the links between GPUs. `Link::keys` is not used because it also tests peer
        // access for each pair, which runs work on Intel GPUs.
        keys::NUMA_NODE.info(),
        kernel::BRIDGES.info(),
        kernel::KFD_HIVE_ID.info(),
        nvml::NVLINK_TO_GPUS.info(),
        nvml::NVLINK_TO_SWITCH.info(),
        level_zero::SYSMAN_FABRIC_IDS.info(),
        level_zero::SYSMAN_REMOTE_FABRIC_IDS.info(),
    ];
}

/// The reason why [`pick`] could not choose any GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PickError {
    /// Zero GPUs were requested. No environment variable can express that for every runtime.
    NoneWanted,
    /// No single vendor has enough suitable GPUs.
    #[non_exhaustive]
    TooFew {
        /// The number of GPUs that were requested.
        wanted: usize,
        /// The largest number of suitable GPUs that could be used together.
        found: usize,
    },
    /// The chosen GPUs have no index or UUID that reliably selects them in a visibility variable.
    Unnamed,
    /// Several vendors have a discrete GPU, and the selection does not specify which vendor the program needs.
    SeveralVendors,
}

impl fmt::Display for PickError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            PickError::NoneWanted => f.write_str("at least one GPU must be requested"),
            PickError::TooFew { wanted, found } => {
                let verb = if *wanted == 1 { "was" } else { "were" };
                match found {
                    0 => f.write_str("no suitable GPU was found"),
                    1 => f.write_str("only 1 suitable GPU of one vendor was found"),
                    _ => write!(f, "only {found} suitable GPUs of one vendor were found"),
                }?;
                write!(f, ", and {wanted} {verb} requested")
            }
            PickError::SeveralVendors => {
                f.write_str("several vendors have a GPU here, and the program may need either")
            }
            PickError::Unnamed => f.write_str(
                "no index or UUID reliably selects the chosen GPUs, as when the runtime omits a GPU that its \
                 visibility variable still counts; disable that GPU, or set the variable yourself (see gpuq -l)",
            ),
        }
    }
}

impl std::error::Error for PickError {}

/// Chooses the `wanted` least used GPUs of one vendor that are usable and have no fault, as `gpuq pick` does. It prefers
/// GPUs that are not reserved, but does not reserve them.
///
/// The snapshot should come from [`Survey::for_pick`](crate::Survey::for_pick).
pub fn pick(snapshot: &Snapshot, wanted: usize) -> Result<Pick<'_>, PickError> {
    Pick::among(snapshot, &Selection::default(), wanted)
}

impl<'a> Pick<'a> {
    /// Chooses GPUs as [`pick`] does, but only among the selected devices.
    ///
    /// The snapshot must contain every GPU, because a GPU's index in a visibility variable depends on the other GPUs.
    pub fn among(snapshot: &'a Snapshot, selection: &Selection, wanted: usize) -> Result<Pick<'a>, PickError> {
        if wanted == 0 {
            return Err(PickError::NoneWanted);
        }
        if Pick::runtimes(snapshot, selection).len() > 1 {
            return Err(PickError::SeveralVendors);
        }
        let mut devices = as_programs_see(selection).judged(snapshot);
        devices.retain(|gpu| {
            gpu.is_gpu() && why_unsuitable(snapshot, selection, gpu).is_none() && !is_taken(selection, gpu)
        });
        choose(snapshot, &devices, wanted)
    }

    /// Returns the runtime, such as CUDA or HIP, of each vendor that has a visible discrete GPU that the selection does
    /// not exclude. If there are several, `pick` cannot determine which one the program uses.
    ///
    /// A GPU's load and health, and conditions on them, are ignored here. For example, if `pick` chose an AMD GPU
    /// because the NVIDIA GPU is busy, a CUDA program would still open the NVIDIA GPU.
    pub(crate) fn runtimes(snapshot: &Snapshot, selection: &Selection) -> Vec<Backend> {
        let is_visible = |gpu: &&DeviceReport| {
            gpu.is_gpu() && gpu.is_reachable() && !gpu.is_hidden() && !diagnosis::is_integrated(snapshot, gpu)
        };
        let is_supported = |gpu: &&DeviceReport| {
            vendor_spec::of(gpu.vendor()).is_some_and(|own| (own.runtime.unsupported_family)(gpu).is_none())
        };
        let devices = selection.eligible(snapshot).into_iter().filter(is_visible).filter(is_supported);
        let vendors: BTreeSet<Vendor> =
            devices.filter(|gpu| !selection.rules_out(snapshot, gpu)).map(DeviceReport::vendor).collect();
        vendors.into_iter().filter_map(backend::native_runtime).collect()
    }

    /// Returns the visible GPUs that match the selection, but that another command's reservation rules out.
    pub(crate) fn taken(snapshot: &'a Snapshot, selection: &Selection) -> Vec<&'a DeviceReport> {
        let devices = as_programs_see(selection).judged(snapshot).into_iter();
        devices.filter(|gpu| !gpu.is_hidden() && is_taken(selection, gpu)).collect()
    }

    /// Returns the snapshot and the selection that describe the best case for a request that waits: no GPU is in use or
    /// reserved, and each condition on a changing value holds if it can.
    pub(crate) fn best_case(snapshot: &Snapshot, selection: &Selection) -> (Snapshot, Selection) {
        let mut selection = selection.clone();
        selection.is_optimistic = true;
        (prospects::when_idle(snapshot), selection)
    }

    /// Returns the visible GPUs that match the selection but are not suitable, each with the reason.
    pub(crate) fn skipped(snapshot: &'a Snapshot, selection: &Selection) -> Vec<(&'a DeviceReport, String)> {
        let devices = as_programs_see(selection).judged(snapshot).into_iter().filter(|gpu| !gpu.is_hidden());
        devices.filter_map(|gpu| Some((gpu, why_unsuitable(snapshot, selection, gpu)?))).collect()
    }
}

fn as_programs_see(selection: &Selection) -> Selection {
    let mut selection = selection.clone();
    (selection.slices, selection.all) = (true, false);
    selection
}

fn is_taken(selection: &Selection, gpu: &DeviceReport) -> bool {
    gpu.foreign_reservations().iter().any(|reservation| reservation.exclusive || selection.unreserved)
}

fn why_unsuitable(snapshot: &Snapshot, selection: &Selection, gpu: &DeviceReport) -> Option<String> {
    /// A program can barely create its context if free memory is below both this size and a tenth of the total.
    const MIN_FREE: u64 = 1 << 30;
    let is_full =
        |&free: &u64| free < MIN_FREE && gpu.facts.get(keys::MEMORY_TOTAL).is_some_and(|total| free < total / 10);
    let free = gpu.facts.get(keys::MEMORY_FREE).filter(|_| !selection.has_condition_on(&keys::MEMORY_FREE));
    if let Some(cause) = Standing::why_unavailable(snapshot, gpu) {
        Some(cause)
    } else if gpu.facts.get(keys::HEALTH) == Some(Health::Fault) {
        Some(gpu.facts.get(keys::HEALTH_REASON).unwrap_or_else(|| "the GPU has a health fault".into()))
    } else if let Some(mib) = free.filter(is_full).map(|free| free >> 20) {
        Some(format!("only {mib} MiB of its memory is free; add -w 'memory.free>={mib}MiB' to allow it"))
    } else if !vulkan::allows(snapshot, gpu) {
        Some(format!("{} excludes it", snapshot.host.assignment(VULKAN_VARIABLE.0)))
    } else {
        let opens_anyway =
            vendor_spec::of(gpu.vendor()).is_some_and(|vendor| (vendor.runtime.opens_when_bundled)(snapshot, gpu));
        gpu.facts.get(keys::REASON).filter(|_| !opens_anyway)
    }
}

fn choose<'a>(snapshot: &'a Snapshot, devices: &[&'a DeviceReport], wanted: usize) -> Result<Pick<'a>, PickError> {
    let (mut choices, mut max_found) = (Vec::new(), 0);
    for vendor in vendor_spec::all() {
        let (devices, runtime) = (candidates(snapshot, devices, vendor, wanted), vendor.runtime.backend);
        let mut ranked: Vec<_> = devices.into_iter().map(|gpu| (Rank::of(snapshot, gpu, runtime), gpu)).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        // Integrated and discrete GPUs are never chosen together, because the integrated one would slow the job down.
        for group in ranked.chunk_by(|(a, _), (b, _)| a.is_integrated() == b.is_integrated()) {
            max_found = max_found.max(group.len());
            // A set of GPUs is ranked by its worst member.
            if let Some(&(worst, _)) = group.get(wanted - 1) {
                choices.push((worst, vendor, best_connected(group, wanted)));
            }
        }
    }
    let best = choices.into_iter().min_by_key(|&(worst, ..)| worst);
    let (_, vendor, gpus) = best.ok_or(PickError::TooFew { wanted, found: max_found })?;

    let mut assignments = (vendor.visibility.assignments_for)(snapshot, &gpus).ok_or(PickError::Unnamed)?;
    // The first variable selects the chosen GPUs, so it must have a value. Any other variable may be empty, which hides
    // all GPUs from its runtime.
    let selects_nothing = assignments.first().is_none_or(|(_, value)| value.is_empty());
    assignments.extend(vulkan::assignment(snapshot, &gpus));
    if selects_nothing || !assignments.iter().all(|(_, value)| value.is_empty() || is_shell_safe(value)) {
        return Err(PickError::Unnamed);
    }
    Ok(Pick { gpus, variables: assignments.into_iter().map(|(Variable(name), value)| (name, value)).collect() })
}

fn candidates<'a>(
    snapshot: &Snapshot,
    devices: &[&'a DeviceReport],
    vendor: &VendorSpec,
    wanted: usize,
) -> Vec<&'a DeviceReport> {
    let is_same_vendor = |gpu: &&DeviceReport| gpu.vendor() == vendor.vendor || gpu.is_seen_by(vendor.runtime.backend);
    let devices = devices.iter().copied().filter(is_same_vendor);
    let mut candidates =
        (vendor.runtime.candidates)(snapshot, devices.clone().filter(|gpu| gpu.is_usable()).collect(), wanted);
    candidates.extend(devices.filter(|gpu| (vendor.runtime.opens_when_bundled)(snapshot, gpu)));
    candidates
}
