//! `gpuq arch`: prints the GPU architectures to compile for, optionally in the syntax of a build tool.

use super::answer::{Answer, Context};
use crate::cli::args::{Format, Tool};
use crate::cli::choice::Chosen;
use crate::cli::exit::Reply;
use crate::cli::notes::Note;
use crate::cli::render::hosts;
use crate::{Arch, DeviceReport, Snapshot, Standing, Vendor, keys};

/// Returns the vendors that the tool builds for, in order of preference. An empty list means all vendors.
pub fn vendors(tool: Option<Tool>) -> &'static [Vendor] {
    match tool {
        None => &[],
        Some(Tool::CmakeCuda | Tool::Nvcc) => &[Vendor::Nvidia],
        Some(Tool::CmakeHip | Tool::Hipcc) => &[Vendor::Amd],
        Some(Tool::Ocloc | Tool::Icpx) => &[Vendor::Intel],
        Some(Tool::Torch) => &[Vendor::Nvidia, Vendor::Amd, Vendor::Intel],
    }
}

fn format_target(arch: &Arch, tool: Option<Tool>) -> Option<String> {
    let amd = || arch.as_str().starts_with("gfx").then(|| arch.to_string());
    match tool {
        None => Some(arch.to_string()),
        Some(Tool::CmakeCuda) => arch.sm_number().map(|number| number.to_string()),
        Some(Tool::Nvcc) => arch.sm_number().map(|number| format!("-gencode=arch=compute_{number},code=sm_{number}")),
        Some(Tool::Torch) => arch.compute_capability().or_else(amd).or_else(|| xpu_target(arch)),
        Some(Tool::CmakeHip) => amd(),
        Some(Tool::Hipcc) => amd().map(|arch| format!("--offload-arch={arch}")),
        Some(Tool::Ocloc) => is_intel(arch).then(|| arch.to_string()),
        Some(Tool::Icpx) => sycl_target(arch),
    }
}

/// Returns the chip name for an Intel IP version, such as `pvc` for 12.60.7. Intel's compilers accept every chip by
/// name, but only some steppings by version number.
fn intel_name(arch: &Arch) -> Option<&'static str> {
    const NAMES: &str = "9.0=skl 9.1=kbl 9.2=cfl 9.3=apl 9.4=glk 9.5=whl 9.6=aml 9.7=cml 11.0=icllp 11.2=ehl \
        12.0=tgllp 12.1=rkl 12.2=adl_s 12.3=adl_p 12.4=adl_n 12.10=dg1 12.55=acm_g10 12.56=acm_g11 12.57=acm_g12 \
        12.60=pvc 12.61=pvc_vg 12.70=mtl_u 12.71=mtl_h 12.74=arl_h 20.1=bmg_g21 20.2=bmg_g31 20.4=lnl_m 30.0=ptl_h \
        30.1=ptl_u 30.3=wcl 30.4=nvl_s 30.5=nvl_u 35.10=nvl_p 35.11=cri";
    let (release, _) = arch.as_str().rsplit_once('.')?;
    NAMES.split(' ').find_map(|entry| entry.strip_prefix(release)?.strip_prefix('='))
}

fn is_intel(arch: &Arch) -> bool {
    arch.as_str().starts_with(char::is_numeric)
}

fn sycl_target(arch: &Arch) -> Option<String> {
    let name = intel_name(arch).map_or_else(|| arch.as_str().replace('.', "_"), Into::into);
    is_intel(arch).then(|| format!("intel_gpu_{name}"))
}

/// Returns an entry for `TORCH_XPU_ARCH_LIST`, which PyTorch passes to ocloc. `acm` is written as `dg2`, because
/// PyTorch emulates fp64 conversions only if the name contains `dg2`.
fn xpu_target(arch: &Arch) -> Option<String> {
    let name = intel_name(arch).map(|name| name.replace("acm", "dg2").replace('_', "-"));
    is_intel(arch).then(|| name.unwrap_or_else(|| arch.to_string()))
}

/// Returns the architecture whose code the GPU's runtime will load, or why that is unknown.
fn target(snapshot: &Snapshot, gpu: &DeviceReport) -> Result<Arch, String> {
    match snapshot.host.gfx_override(gpu) {
        Some((variable, version)) => Arch::from_gfx_version(version)
            .ok_or_else(|| format!("{} is not of the form 10.3.0", snapshot.host.assignment(variable))),
        None => gpu
            .get(keys::ARCH)
            .map_err(|reason| Standing::why_unavailable(snapshot, gpu).unwrap_or_else(|| reason.to_string())),
    }
}

/// Returns a warning if `HSA_OVERRIDE_GFX_VERSION` may prevent HIP from loading code for the GPU's real architecture.
pub fn override_note(snapshot: &Snapshot, gpu: &DeviceReport) -> Option<String> {
    let (own, (variable, _)) = (gpu.get(keys::ARCH).ok()?, snapshot.host.gfx_override(gpu)?);
    match target(snapshot, gpu) {
        Ok(requested) if requested == own => None,
        Ok(requested) => Some(format!(
            "with {}, HIP will look for {requested} code instead of {own}",
            snapshot.host.assignment(variable)
        )),
        Err(cause) => Some(format!("{cause}, so HIP may not load code for {own}")),
    }
}

/// Returns the distinct targets in the tool's syntax, and a message for each required GPU whose target is unknown.
fn targets(context: Context, tool: Option<Tool>) -> (Vec<String>, Vec<String>) {
    // The flag says whether the GPU's target is required. An integrated GPU beside a discrete one is normally optional:
    // its target is added if it is known, and an unknown target is not an error.
    let mut gpus: Vec<(&Snapshot, &DeviceReport, bool)> = Vec::new();
    for snapshot in context.snapshots {
        gpus.extend(context.gpus(snapshot).into_iter().map(|(gpu, counts)| (snapshot, gpu, counts)));
    }
    // A PyTorch build supports one vendor, so choose the tool's first vendor that has a required GPU here. For a tool
    // with only one vendor, such as hipcc, an optional (integrated) GPU is also sufficient.
    let has_vendor = |vendor: &&Vendor| {
        gpus.iter().any(|(_, gpu, counts)| gpu.vendor() == **vendor && (*counts || vendors(tool).len() == 1))
    };
    let vendor = vendors(tool).iter().find(has_vendor);
    gpus.retain(|(_, gpu, _)| tool.is_none() || vendor == Some(&gpu.vendor()));

    let formatted = |snapshot, gpu| {
        target(snapshot, gpu)
            .and_then(|arch| format_target(&arch, tool).ok_or_else(|| format!("the tool does not support {arch}")))
    };
    let mut unknowns = Vec::new();
    for &(snapshot, gpu, _) in gpus.iter().filter(|(.., counts)| *counts) {
        let host = hosts::prefix(context.snapshots, snapshot);
        let line = |why| format!("{host}the architecture of GPU {}, {}, is unknown: {why}", gpu.label(), gpu.title());
        unknowns.extend(formatted(snapshot, gpu).err().map(line));
    }
    let mut entries = Vec::new();
    // If a required GPU's target is unknown, omit the optional GPUs too. Otherwise the user might build only for an
    // integrated GPU, and not notice that the discrete GPU is missing.
    for &(snapshot, gpu, _) in gpus.iter().filter(|(.., counts)| *counts || unknowns.is_empty()) {
        entries.extend(formatted(snapshot, gpu).ok().filter(|entry| !entries.contains(entry)));
    }
    let is_xpu_list = tool == Some(Tool::Torch) && vendor == Some(&Vendor::Intel);
    if is_xpu_list && context.output.format != Format::Json && !entries.is_empty() {
        entries = vec![entries.join(",")];
    }
    (entries, unknowns)
}

pub fn answer(context: Context, tool: Option<Tool>, fallback: Option<&str>) -> Answer {
    let (mut entries, mut notes) = targets(context, tool);
    let uses_fallback = entries.is_empty() && fallback.is_some();
    let is_known = notes.is_empty() || uses_fallback;
    let reply = if is_known { Reply::found(!entries.is_empty() || uses_fallback) } else { Reply::Unknown };
    // ocloc and icpx take a single option with a comma-separated list of targets.
    match tool.filter(|_| !entries.is_empty()) {
        Some(Tool::Ocloc) => entries = vec!["-device".into(), entries.join(",")],
        Some(Tool::Icpx) => entries = vec![format!("-fsycl-targets={}", entries.join(","))],
        _ => {}
    }
    if entries.is_empty() {
        entries.extend(fallback.map(String::from));
    }
    if reply == Reply::No && context.chosen.iter().any(|one| one.why_empty.is_none()) {
        notes.push("no GPU here suits that tool; use --fallback TEXT to print a default".into());
    }
    let separator = match tool {
        None => "\n",
        Some(Tool::CmakeCuda | Tool::CmakeHip | Tool::Torch) => ";",
        Some(Tool::Nvcc | Tool::Hipcc | Tool::Ocloc | Tool::Icpx) => " ",
    };
    let stdout = match context.output.format {
        Format::Json => context.output.json(&entries),
        _ if entries.is_empty() => String::new(),
        _ => entries.join(separator) + "\n",
    };
    let answer = Answer::with_reply(stdout, reply).with_notes(notes);
    if !uses_fallback {
        return context.complete(answer);
    }
    // The user supplied the fallback for machines without a suitable GPU, so a missing GPU is not an error.
    let mut answer = context.complete_with(answer, |one: &Chosen| one.causes().map(Note::from).collect());
    answer.gaps.has_absent_device = false;
    answer
}
