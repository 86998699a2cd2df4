//! Decides whether a file contains code that HIP can load on an AMD GPU. HIP prefers code for the exact target, then
//! code for the chip's generic target, then SPIR-V.

use super::chips::{self, OVERRIDE};
use crate::backend::hip::GCN_ARCH_NAME;
use crate::code::{CodeFile, Target};
use crate::model::{Arch, DeviceReport, Host, keys};
use crate::vendor_spec::verdict::{Judgement, Verdict, belongs_to_pytorch};

/// Each generic target with the chips that it covers, from "Generic Processors" in LLVM's "User Guide for AMDGPU
/// Backend".
const GENERIC: [(&str, &[&str]); 9] = [
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    ("gfx10-3-generic", &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    (
        "gfx11-generic",
        &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153", "gfx1154"],
    ),
    ("gfx11-7-generic", &["gfx1170", "gfx1171", "gfx1172"]),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
    ("gfx12-5-generic", &["gfx1250", "gfx1251"]),
    ("gfx13-generic", &["gfx1310"]),
];
/// The chips that are known to belong to no generic target.
const NO_GENERIC: [&str; 4] = ["gfx908", "gfx90a", "gfx940", "gfx941"];
const FEATURES: [&str; 2] = ["sramecc", "xnack"];

/// Returns whether a target such as `gfx90a:xnack-` has the feature on or off, or `None` if it does not name it.
fn mode(target: &str, feature: &str) -> Option<bool> {
    target.split(':').find_map(|part| part.strip_prefix(feature)).map(|sign| sign == "+")
}

/// Returns the major version of a target, such as `11` for both `gfx1100` and `gfx11-generic`.
fn major(chip: &str) -> &str {
    let digits = chip.trim_start_matches("gfx");
    digits.split_once('-').map_or(digits.get(..digits.len().saturating_sub(2)).unwrap_or_default(), |(major, _)| major)
}

pub fn judge(host: &Host, gpu: &DeviceReport, file: &CodeFile) -> Judgement {
    let arch = gpu.facts.get(keys::ARCH);
    let (variable, version) = host.gfx_override(gpu).unzip();
    let variable = variable.unwrap_or(OVERRIDE.0);
    // All partitions of a GPU have the same sramecc and xnack modes, so any partition's target name can be used.
    let hip_target = gpu.with_subdevices().find_map(|device| device.facts.text(GCN_ARCH_NAME)).unwrap_or_default();
    let listed = Arch::new(chips::without_features(hip_target));
    let wanted = match version {
        Some(version) => Arch::from_gfx_version(version),
        None => listed.clone().or(arch.clone()),
    };
    let Some(wanted) = wanted else {
        let why = version.map_or("the GPU's architecture is unknown".into(), |_| {
            format!("{} is not of the form 10.3.0", host.assignment(variable))
        });
        return Judgement::new(Verdict::Unknown, why);
    };
    let modes = if listed.as_ref() == Some(&wanted) { hip_target } else { "" };
    let mut judgement = judge_as(host, wanted.as_str(), modes, file);
    if version.is_some() && arch.as_ref() != Some(&wanted) {
        judgement.reason += &format!("; HIP looks for {wanted}, under {}", host.assignment(variable));
        if arch.is_some_and(|arch| judge_as(host, arch.as_str(), hip_target, file).verdict.runs())
            && !judgement.verdict.runs()
        {
            judgement.remedy = Some(format!("unset {variable}"));
        }
    }
    judgement
}

/// Decides whether the file runs on a GPU whose architecture is `chip`. `modes` is HIP's full target name for the GPU,
/// such as `gfx90a:sramecc+:xnack-`, or is empty if the modes are unknown.
fn judge_as(host: &Host, chip: &str, modes: &str, file: &CodeFile) -> Judgement {
    let targets = &file.contents.targets;
    let all: Vec<&str> =
        targets.iter().filter_map(|target| if let Target::Gfx(name) = target { Some(&**name) } else { None }).collect();
    let generic = GENERIC.iter().find(|(_, members)| members.contains(&chip)).map(|(name, _)| *name);
    let built_for = |name| all.iter().copied().filter(move |target| Some(chips::without_features(target)) == name);
    let candidates: Vec<&str> = built_for(Some(chip)).chain(built_for(generic)).collect();

    // If the GPU's sramecc or xnack mode is unknown, try it both on and off. The answer is "yes" only if the file has
    // compatible code for every setting.
    let [sramecc, xnack] = FEATURES.map(|feature| mode(modes, feature).map_or(vec![false, true], |known| vec![known]));
    let selected = |settings: [bool; 2]| {
        let is_compatible = |target: &&str| {
            FEATURES.iter().zip(settings).all(|(feature, on)| mode(target, feature).is_none_or(|own| own == on))
        };
        candidates.iter().copied().find(is_compatible)
    };
    let outcomes: Vec<Option<&str>> =
        sramecc.iter().flat_map(|&ecc| xnack.iter().map(move |&xnack| selected([ecc, xnack]))).collect();
    let may_cover_chip = |target: &&str| {
        target.contains("-generic") && major(target) == major(chip) && generic.is_none() && !NO_GENERIC.contains(&chip)
    };
    let has = format!("has {}", all.join(" "));
    if let Some(problem) = archive_problem(chip, modes, file, !candidates.is_empty()) {
        return problem;
    }
    match outcomes.iter().flatten().next() {
        Some(target) if !outcomes.contains(&None) => Judgement::new(Verdict::Yes, format!("has {target}")),
        _ if targets.contains(&Target::AmdSpirv) => {
            Judgement::new(Verdict::Jit, "has amdgcnspirv, which HIP compiles on the first run")
        }
        Some(target) => Judgement::new(Verdict::Unknown, format!("has {target}, but only HIP reports the GPU's modes")),
        None if all.iter().any(may_cover_chip) => {
            Judgement::new(Verdict::Unknown, format!("{has}, and gpuq does not know the generic target of {chip}"))
        }
        None if candidates.is_empty() => Judgement::no(has, build_hint(chip, file) + &override_hint(host, chip, &all)),
        None => {
            let runs_with = |xnack: &bool| sramecc.iter().all(|&ecc| selected([ecc, *xnack]).is_some());
            let other_xnack = mode(modes, "xnack").map(|on| !on).filter(runs_with);
            let advice = other_xnack.map_or(String::new(), |on| format!("try HSA_XNACK={}, or ", u8::from(on)));
            let reason = format!("has {}, and the GPU is {modes}", candidates.join(" "));
            Judgement::no(reason, advice + &build_hint(chip, file))
        }
    }
}

/// Explains why the `.kpack` archives that hold a file's kernels have none for the GPU. `has_kernels` says whether some
/// archive has the file's kernels for this chip.
fn archive_problem(chip: &str, modes: &str, file: &CodeFile, has_kernels: bool) -> Option<Judgement> {
    const PAGE: &str = "https://github.com/ROCm/TheRock/blob/main/RELEASES.md";
    let contents = &file.contents;
    let is_for_gpu = |target: &&String| {
        let has_mode = |feature: &&str| mode(target, feature).is_none_or(|own| mode(modes, feature) == Some(own));
        chips::without_features(target) == chip && FEATURES.iter().all(has_mode)
    };
    // HIP 7.14.0 opens only the archive with the most specific name. Newer releases also search the others.
    let empty = contents.empty_archives.as_ref()?.iter().filter(is_for_gpu).max_by_key(|target| target.len());
    let filled: Vec<String> = contents.targets.iter().map(Target::to_string).collect();
    let best = filled.iter().filter(is_for_gpu).map(String::len).max();
    let is_named_for_chip = |(name, _): &&(String, String)| name.contains(chip);
    let extra = format!("{}[device-{chip}]", if belongs_to_pytorch(file) { "torch" } else { "rocm" });
    let remedy = format!("install '{extra}' from AMD's package index: {PAGE}");
    let broken = &contents.broken_archives;
    if let Some((name, error)) = broken.iter().find(is_named_for_chip).or(broken.first().filter(|_| !has_kernels)) {
        let reason = format!("has its kernels in {name}, which cannot be read: {error}");
        return Some(Judgement { verdict: Verdict::Unknown, ..Judgement::no(reason, format!("re{remedy}")) });
    }
    match empty {
        Some(target) if best.is_none() => {
            Some(Judgement::no(format!("has no kernels in the .kpack archive for {target}"), remedy))
        }
        Some(target) if best < Some(target.len()) => {
            let reason =
                format!("lacks kernels in the .kpack archive for {target}, the only one that HIP 7.14.0 opens");
            let remedy = "test it with gpuq can-run --run; if that fails, upgrade ROCm or remove that archive";
            Some(Judgement { verdict: Verdict::Unknown, ..Judgement::no(reason, remedy) })
        }
        _ if has_kernels || contents.targets.contains(&Target::AmdSpirv) => None,
        _ => {
            Some(Judgement::no(format!("has its kernels in .kpack archives, and none is installed for {chip}"), remedy))
        }
    }
}

fn build_hint(chip: &str, file: &CodeFile) -> String {
    let how = if belongs_to_pytorch(file) { "PYTORCH_ROCM_ARCH" } else { "--offload-arch" };
    format!("get a build that has {chip}, or build with {how}={chip}")
}

/// Returns the advice to set `HSA_OVERRIDE_GFX_VERSION` if that would help, or an empty string. All RDNA 2 chips have
/// the same instruction set, so they can safely run gfx1030 code.
fn override_hint(host: &Host, chip: &str, targets: &[&str]) -> String {
    let helps = host.is_linux() && chip.starts_with("gfx103") && targets.contains(&"gfx1030");
    if helps { format!(", or set {}=10.3.0", OVERRIDE.0) } else { String::new() }
}
