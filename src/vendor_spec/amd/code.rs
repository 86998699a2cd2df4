//! Which of AMD's code HIP takes for a GPU: the exact target, then the generic one, then SPIR-V.

use super::chips::{self, OVERRIDE};
use crate::backend::hip::GCN_ARCH_NAME;
use crate::code::{CodeFile, Target};
use crate::model::{Arch, DeviceReport, Host, keys};
use crate::vendor_spec::verdict::{Judgement, Verdict, belongs_to_pytorch};

/// The table "Generic Processors" of LLVM's "User Guide for AMDGPU Backend".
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
/// These are known to belong to no generic target.
const APART: [&str; 4] = ["gfx908", "gfx90a", "gfx940", "gfx941"];
const FEATURES: [&str; 2] = ["sramecc", "xnack"];

/// Whether `gfx90a:xnack-` has this feature on or off, if it says.
fn mode(target: &str, feature: &str) -> Option<bool> {
    target.split(':').find_map(|part| part.strip_prefix(feature)).map(|sign| sign == "+")
}

/// `11` for `gfx1100` and for `gfx11-generic`.
fn major(chip: &str) -> &str {
    let digits = chip.trim_start_matches("gfx");
    digits.split_once('-').map_or(digits.get(..digits.len().saturating_sub(2)).unwrap_or_default(), |(major, _)| major)
}

pub fn judge(host: &Host, gpu: &DeviceReport, file: &CodeFile) -> Judgement {
    let arch = gpu.facts.get(keys::ARCH);
    let arch = arch.as_ref();
    let (variable, version) = host.gfx_override(gpu).unzip();
    let variable = variable.unwrap_or(OVERRIDE.0);
    // A partitioned card's partitions all have its modes.
    let of_hip = gpu.with_subdevices().find_map(|device| device.facts.text(GCN_ARCH_NAME)).unwrap_or_default();
    let listed = Arch::new(chips::without_features(of_hip));
    let sought = match version {
        Some(version) => Arch::from_gfx_version(version),
        None => listed.clone().or(arch.cloned()),
    };
    let Some(sought) = sought else {
        let why = version.map_or("the GPU's architecture is unknown".into(), |_| {
            format!("{} is not of the form 10.3.0", host.assignment(variable))
        });
        return Judgement::new(Verdict::Unknown, why);
    };
    let modes = if listed.as_ref() == Some(&sought) { of_hip } else { "" };
    let mut judgement = judge_as(host, sought.as_str(), modes, file);
    if version.is_some() && arch != Some(&sought) {
        judgement.reason += &format!("; HIP looks for {sought}, under {}", host.assignment(variable));
        if arch.is_some_and(|arch| judge_as(host, arch.as_str(), of_hip, file).verdict.runs())
            && !judgement.verdict.runs()
        {
            judgement.remedy = Some(format!("unset {variable}"));
        }
    }
    judgement
}

/// `modes` is HIP's name for the GPU, as `gfx90a:sramecc+:xnack-`, or is empty.
fn judge_as(host: &Host, chip: &str, modes: &str, file: &CodeFile) -> Judgement {
    let gfx = file
        .contents
        .targets
        .iter()
        .filter_map(|target| if let Target::Gfx(name) = target { Some(name.as_str()) } else { None });
    let all: Vec<&str> = gfx.collect();
    let generic = GENERIC.iter().find(|(_, members)| members.contains(&chip)).map(|(name, _)| *name);
    let built_for = |name| all.iter().copied().filter(move |target| Some(chips::without_features(target)) == name);
    let candidates: Vec<&str> = built_for(Some(chip)).chain(built_for(generic)).collect();

    // Where a mode is unknown, the answer stands only if it is the same either way.
    let [sramecc, xnack] = FEATURES.map(|feature| mode(modes, feature).map_or(vec![false, true], |known| vec![known]));
    let taken = |card: [bool; 2]| {
        let suits = |target: &&str| {
            FEATURES.iter().zip(card).all(|(feature, on)| mode(target, feature).is_none_or(|own| own == on))
        };
        candidates.iter().copied().find(suits)
    };
    let outcomes: Vec<Option<&str>> =
        sramecc.iter().flat_map(|&ecc| xnack.iter().map(move |&xnack| taken([ecc, xnack]))).collect();
    let may_cover_it = |target: &&str| {
        target.contains("-generic") && major(target) == major(chip) && generic.is_none() && !APART.contains(&chip)
    };
    let has = format!("has {}", all.join(" "));
    match outcomes.iter().flatten().next() {
        Some(target) if !outcomes.contains(&None) => Judgement::new(Verdict::Yes, format!("has {target}")),
        _ if file.contents.targets.contains(&Target::AmdSpirv) => {
            Judgement::new(Verdict::Jit, "has amdgcnspirv, which HIP compiles at the first start")
        }
        Some(target) => {
            Judgement::new(Verdict::Unknown, format!("has {target}, and only HIP can tell the GPU's modes"))
        }
        None if all.iter().any(may_cover_it) => {
            Judgement::new(Verdict::Unknown, format!("{has}, and gpuq does not know the generic target of {chip}"))
        }
        None if candidates.is_empty() => Judgement::no(has, another_build(chip, file) + &by_override(host, chip, &all)),
        None => {
            let other_xnack =
                mode(modes, "xnack").map(|on| (u8::from(!on), sramecc.iter().all(|&ecc| taken([ecc, !on]).is_some())));
            let by_variable = if let Some((value, true)) = other_xnack {
                format!("try HSA_XNACK={value}, or ")
            } else {
                String::new()
            };
            Judgement::no(
                format!("has {}, and the GPU is {modes}", candidates.join(" ")),
                by_variable + &another_build(chip, file),
            )
        }
    }
}

fn another_build(chip: &str, file: &CodeFile) -> String {
    let how = if belongs_to_pytorch(file) { "PYTORCH_ROCM_ARCH" } else { "--offload-arch" };
    format!("get a build that has {chip}, or build with {how}={chip}")
}

/// The chips of RDNA 2 have one set of instructions, so the well-known override is sound there.
fn by_override(host: &Host, chip: &str, targets: &[&str]) -> String {
    let helps = host.is_linux() && chip.starts_with("gfx103") && targets.contains(&"gfx1030");
    if helps { format!(", or set {}=10.3.0", OVERRIDE.0) } else { String::new() }
}
