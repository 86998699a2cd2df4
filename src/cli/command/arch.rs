//! `gpuq arch`: what to build for.

use super::answer::{Answer, Context};
use crate::cli::args::{Format, Tool};
use crate::cli::choice::Chosen;
use crate::cli::exit::Reply;
use crate::cli::notes::Note;
use crate::{Arch, DeviceReport, Snapshot, Standing, Vendor, keys};

/// The vendors that the tool builds for, in order of preference. With no tool, every vendor counts.
pub fn vendors(tool: Option<Tool>) -> &'static [Vendor] {
    match tool {
        None => &[],
        Some(Tool::CmakeCuda | Tool::Nvcc) => &[Vendor::Nvidia],
        Some(Tool::CmakeHip | Tool::Hipcc) => &[Vendor::Amd],
        Some(Tool::Ocloc | Tool::Icpx) => &[Vendor::Intel],
        Some(Tool::Torch) => &[Vendor::Nvidia, Vendor::Amd, Vendor::Intel],
    }
}

fn spell(arch: &Arch, tool: Option<Tool>) -> Option<String> {
    let amd = || arch.as_str().starts_with("gfx").then(|| arch.to_string());
    match tool {
        None => Some(arch.to_string()),
        Some(Tool::CmakeCuda) => arch.sm_number().map(|number| number.to_string()),
        Some(Tool::Nvcc) => arch.sm_number().map(|number| format!("-gencode=arch=compute_{number},code=sm_{number}")),
        Some(Tool::Torch) => arch.compute_capability().or_else(amd).or_else(|| xpu_target(arch)),
        Some(Tool::CmakeHip) => amd(),
        Some(Tool::Hipcc) => amd().map(|arch| format!("--offload-arch={arch}")),
        Some(Tool::Ocloc) => is_intels(arch).then(|| arch.to_string()),
        Some(Tool::Icpx) => sycl_target(arch),
    }
}

/// Intel's compilers know only some steppings by their numbers, and every chip by its name.
fn intel_name(arch: &Arch) -> Option<&'static str> {
    const NAMES: &str = "9.0=skl 9.1=kbl 9.2=cfl 9.3=apl 9.4=glk 9.5=whl 9.6=aml 9.7=cml 11.0=icllp 11.2=ehl 12.0=tgllp \
        12.1=rkl 12.2=adl_s 12.3=adl_p 12.4=adl_n 12.10=dg1 12.55=acm_g10 12.56=acm_g11 12.57=acm_g12 12.60=pvc \
        12.61=pvc_vg 12.70=mtl_u 12.71=mtl_h 12.74=arl_h 20.1=bmg_g21 20.2=bmg_g31 20.4=lnl_m 30.0=ptl_h 30.1=ptl_u \
        30.3=wcl 30.4=nvl_s 30.5=nvl_u 35.10=nvl_p 35.11=cri";
    let (release, _) = arch.as_str().rsplit_once('.')?;
    NAMES.split(' ').find_map(|entry| entry.strip_prefix(release)?.strip_prefix('='))
}

fn is_intels(arch: &Arch) -> bool {
    arch.as_str().starts_with(char::is_numeric)
}

fn sycl_target(arch: &Arch) -> Option<String> {
    let name = intel_name(arch).map_or_else(|| arch.as_str().replace('.', "_"), Into::into);
    is_intels(arch).then(|| format!("intel_gpu_{name}"))
}

/// An entry of `TORCH_XPU_ARCH_LIST`, which goes to ocloc. PyTorch emulates fp64 conversions only for a name with `dg2`.
fn xpu_target(arch: &Arch) -> Option<String> {
    let name = intel_name(arch).map(|name| name.replace("acm", "dg2").replace('_', "-"));
    is_intels(arch).then(|| name.unwrap_or_else(|| arch.to_string()))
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

/// Says that HIP will not load code for the GPU's own architecture, if that is so.
pub fn override_note(snapshot: &Snapshot, gpu: &DeviceReport) -> Option<String> {
    let (own, (variable, _)) = (gpu.get(keys::ARCH).ok()?, snapshot.host.gfx_override(gpu)?);
    match target(snapshot, gpu) {
        Ok(sought) if sought == own => None,
        Ok(sought) => {
            Some(format!("under {}, HIP will look for {sought} and not for {own}", snapshot.host.assignment(variable)))
        }
        Err(cause) => Some(format!("{cause}, so HIP may not take code for {own}")),
    }
}

/// Returns each target once, and a line for each GPU that counts and has no known target.
fn targets(context: Context, tool: Option<Tool>) -> (Vec<String>, Vec<String>) {
    // A secondary GPU adds its target where that is known, and does not count otherwise.
    let mut gpus: Vec<(&Snapshot, &DeviceReport, bool)> = Vec::new();
    for snapshot in context.snapshots {
        let judged = context.selection.judged(snapshot);
        let is_judged = |gpu: &DeviceReport| judged.iter().any(|other| std::ptr::eq(*other, gpu));
        gpus.extend(context.selection.rows(snapshot).into_iter().map(|gpu| (snapshot, gpu, is_judged(gpu))));
        gpus.extend(
            judged.iter().filter(|gpu| !gpu.is_reachable() && !context.selection.all).map(|&gpu| (snapshot, gpu, true)),
        );
    }
    gpus.retain(|(_, gpu, _)| gpu.is_gpu());
    // One build of PyTorch serves one vendor. A secondary GPU decides that only for a tool that has no other vendor.
    let has_vendor = |vendor: &&Vendor| {
        gpus.iter().any(|(_, gpu, counts)| gpu.vendor() == **vendor && (*counts || vendors(tool).len() == 1))
    };
    let vendor = vendors(tool).iter().find(has_vendor);
    gpus.retain(|(_, gpu, _)| tool.is_none() || vendor == Some(&gpu.vendor()));

    let spelt = |snapshot, gpu| {
        target(snapshot, gpu)
            .and_then(|arch| spell(&arch, tool).ok_or_else(|| format!("the tool does not know {arch}")))
    };
    let mut unknowns = Vec::new();
    for &(snapshot, gpu, _) in gpus.iter().filter(|(.., counts)| *counts) {
        let host = if context.snapshots.len() > 1 { format!("{}: ", snapshot.title) } else { String::new() };
        let line = |why| format!("{host}the architecture of GPU {}, {}, is unknown: {why}", gpu.label(), gpu.title());
        unknowns.extend(spelt(snapshot, gpu).err().map(line));
    }
    let mut words = Vec::new();
    // A secondary GPU never takes the place of one that counts.
    for &(snapshot, gpu, _) in gpus.iter().filter(|(.., counts)| *counts || unknowns.is_empty()) {
        words.extend(spelt(snapshot, gpu).ok().filter(|word| !words.contains(word)));
    }
    if tool == Some(Tool::Torch)
        && vendor == Some(&Vendor::Intel)
        && context.output.format != Format::Json
        && !words.is_empty()
    {
        words = vec![words.join(",")];
    }
    (words, unknowns)
}

pub fn answer(context: Context, tool: Option<Tool>, fallback: Option<&str>) -> Answer {
    let (mut words, mut notes) = targets(context, tool);
    let uses_fallback = words.is_empty() && fallback.is_some();
    let reply = if notes.is_empty() || uses_fallback {
        Reply::found(!words.is_empty() || uses_fallback)
    } else {
        Reply::Unknown
    };
    // These two take one option, with a list.
    match tool.filter(|_| !words.is_empty()) {
        Some(Tool::Ocloc) => words = vec!["-device".into(), words.join(",")],
        Some(Tool::Icpx) => words = vec![format!("-fsycl-targets={}", words.join(","))],
        _ => {}
    }
    if words.is_empty() {
        words.extend(fallback.map(String::from));
    }
    if reply == Reply::No && context.chosen.iter().any(|one| one.why_empty.is_none()) {
        notes.push("no GPU here suits that tool; --fallback gives an answer for this case".into());
    }
    let separator = match tool {
        None => "\n",
        Some(Tool::CmakeCuda | Tool::CmakeHip | Tool::Torch) => ";",
        Some(Tool::Nvcc | Tool::Hipcc | Tool::Ocloc | Tool::Icpx) => " ",
    };
    let stdout = match context.output.format {
        Format::Json => context.output.json(&words),
        _ if words.is_empty() => String::new(),
        _ => words.join(separator) + "\n",
    };
    let answer = Answer::with_reply(stdout, reply).with_notes(notes);
    if !uses_fallback {
        return context.complete(answer);
    }
    // The fallback is the user's own answer for a machine with no such GPU.
    let mut answer = context.complete_with(answer, |one: &Chosen| one.causes().map(Note::from).collect());
    answer.gaps.has_absent_device = false;
    answer
}
