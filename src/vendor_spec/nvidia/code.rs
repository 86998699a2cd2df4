//! Which of NVIDIA's code a GPU runs, by the CUDA C++ Programming Guide's "Binary Compatibility" and "Feature Availability".

use crate::backend::{cuda, nvml};
use crate::code::{CodeFile, Suffix, Target};
use crate::model::{Arch, DeviceReport, Host, Variable, keys};
use crate::vendor_spec::verdict::{Judgement, Verdict, belongs_to_pytorch};

/// In each pair, the first overrules the second.
pub const DISABLE_JIT: [Variable; 2] = [Variable("CUDA_DISABLE_PTX_JIT"), Variable("CUDA_DISABLE_JIT")];
pub const FORCE_JIT: [Variable; 2] = [Variable("CUDA_FORCE_PTX_JIT"), Variable("CUDA_FORCE_JIT")];
/// Their cubins and the other chips' do not suit each other.
const TEGRA: [u32; 6] = [32, 53, 62, 72, 87, 101];

/// A major and a minor.
type Version = (u32, u32);

/// `NAME=1`, if one of the pair is on.
fn turned_on(host: &Host, pair: [Variable; 2]) -> Option<String> {
    let (variable, value) = pair.into_iter().find_map(|variable| Some((variable, host.variable(variable)?)))?;
    (value.trim().parse::<u32>() == Ok(1)).then(|| host.assignment(variable.0))
}

/// libcuda's own comes first, since a forward-compatibility package changes it.
fn driver_of(gpu: &DeviceReport) -> Option<Version> {
    let text = gpu.facts.text(cuda::VERSION).or(gpu.facts.text(nvml::CUDA_DRIVER_VERSION))?;
    let (major, minor) = text.split_once('.')?;
    major.parse().ok().zip(minor.parse().ok())
}

/// The first CUDA that knows this version of PTX. The PTX ISA's release notes list them.
fn cuda_for((major, minor): (u16, u16)) -> Version {
    match (u32::from(major), u32::from(minor)) {
        (..=5, _) => (8, 0),
        (6, minor @ ..=2) => (9, minor),
        (6, minor) => (10, minor - 3),
        (8, minor @ 6..) => (12, minor + 1),
        (major, minor) => (major + 4, minor),
    }
}

/// Thor was sm_101 until CUDA 13 called it sm_110.
fn is_same_chip(code: u32, gpu: u32) -> bool {
    code == gpu || matches!((code, gpu), (101, 110) | (110, 101))
}

fn is_in_family(code: u32, gpu: u32, driver: Option<Version>) -> bool {
    // From CUDA 13.2, Orin runs what the other chips of its generation do.
    let is_apart = TEGRA.contains(&code) || (TEGRA.contains(&gpu) && !(gpu == 87 && driver >= Some((13, 2))));
    is_same_chip(code, gpu) || (code / 10 == gpu / 10 && code < gpu && !is_apart)
}

/// `None` where that rests on a suffix that the file does not tell.
fn suits(target: &Target, gpu: u32, driver: Option<Version>) -> Option<bool> {
    Some(match *target {
        Target::Cubin { sm, suffix: Suffix::Architecture } | Target::Ptx { sm, suffix: Suffix::Architecture, .. } => {
            is_same_chip(sm, gpu)
        }
        Target::Cubin { sm, suffix: Suffix::Untold } if !is_same_chip(sm, gpu) && is_in_family(sm, gpu, driver) => {
            return None;
        }
        Target::Cubin { sm, .. } | Target::Ptx { sm, suffix: Suffix::Family, .. } => is_in_family(sm, gpu, driver),
        Target::Ptx { sm, .. } => sm <= gpu,
        _ => false,
    })
}

fn isa_of(target: &Target) -> Option<(u16, u16)> {
    if let Target::Ptx { isa, .. } = target { Some(*isa) } else { None }
}

/// The targets that count, sorted. Where a program that was built with `-rdc` has no linked code for the GPU, the driver
/// links its parts anew, and so needs code in each. NVIDIA's own part has every chip.
fn loadable(file: &CodeFile, suits: impl Fn(&Target) -> bool) -> Vec<Target> {
    let (linked, parts) = (&file.contents.linked, &file.contents.unlinked);
    let has_a_cubin = |part: &Vec<Target>| part.iter().any(|target| suits(target) && isa_of(target).is_none());
    let mut targets = match parts.iter().find(|part| !part.iter().any(&suits)) {
        _ if linked.is_empty() => file.contents.targets.clone(),
        Some(lacking) => [&linked[..], lacking].concat(),
        None if parts.iter().all(has_a_cubin) => file.contents.targets.clone(),
        None => parts.iter().flatten().filter(|target| isa_of(target).is_some()).chain(linked).cloned().collect(),
    };
    targets.sort();
    targets
}

pub fn judge(host: &Host, gpu: &DeviceReport, file: &CodeFile) -> Judgement {
    let Some(sm) = gpu.facts.get(keys::ARCH).as_ref().and_then(Arch::sm_number) else {
        return Judgement::new(Verdict::Unknown, "the GPU's architecture is unknown");
    };
    let (driver, forced) = (driver_of(gpu), turned_on(host, FORCE_JIT));
    let is_allowed = |target: &Target| forced.is_none() || isa_of(target).is_some();
    let targets = &loadable(file, |target| suits(target, sm, driver) == Some(true) && is_allowed(target));
    // The highest comes first, as the driver prefers it.
    let suitable = targets.iter().rev().filter(|target| suits(target, sm, driver) == Some(true));
    let (ptx, cubins): (Vec<&Target>, Vec<&Target>) = suitable.partition(|target| isa_of(target).is_some());

    let on_any_driver = match (cubins.first(), forced) {
        (Some(cubin), None) => Judgement::new(Verdict::Yes, format!("has {cubin}")),
        _ if !ptx.is_empty() => judge_ptx(host, &ptx, driver, sm, file),
        (Some(cubin), Some(forced)) => {
            return Judgement::no(
                format!("has {cubin}, but {forced} allows only PTX, and it has none for sm_{sm}"),
                "unset that variable",
            );
        }
        (None, _) if targets.iter().any(|target| suits(target, sm, driver).is_none()) => {
            return Judgement::new(
                Verdict::Unknown,
                "is a cubin of an earlier chip, and does not tell whether it is for that chip alone",
            );
        }
        (None, _) => return Judgement::no(what_it_has(targets), another_build(sm, file)),
    };
    match (file.contents.linked_cuda.or(file.contents.built_by_cuda), driver) {
        _ if !on_any_driver.verdict.runs() => on_any_driver,
        (Some(needed), Some((major, minor))) if major < needed => Judgement::no(
            format!("is built with CUDA {needed}, and the driver has only CUDA {major}.{minor}"),
            format!("{}, or get a build for CUDA {major}", newer_driver((needed, 0))),
        ),
        (_, Some((major, minor))) if file.contents.has_zstd && (major, minor) < (12, 4) => Judgement::no(
            format!("is compressed with zstd, which the driver's CUDA {major}.{minor} cannot unpack"),
            format!("{}, or build with --compress-mode=speed", newer_driver((12, 4))),
        ),
        (Some(needed), None) => Judgement::new(
            Verdict::Unknown,
            format!("{}, but needs CUDA {needed}, and the driver's version is unknown", on_any_driver.reason),
        ),
        _ => on_any_driver,
    }
}

/// `ptx` suits the GPU, and is not empty.
fn judge_ptx(host: &Host, ptx: &[&Target], driver: Option<Version>, sm: u32, file: &CodeFile) -> Judgement {
    let needs = |target: &Target| isa_of(target).map(cuda_for).unwrap_or_default();
    let oldest = ptx.iter().copied().min_by_key(|target| needs(target)).unwrap_or(ptx[0]);
    let (major, minor) = needs(oldest);
    match (turned_on(host, DISABLE_JIT), driver) {
        (Some(disabled), _) => Judgement::no(
            format!("needs its PTX ({oldest}) compiled, which {disabled} forbids"),
            format!("unset that variable, or {}", another_build(sm, file)),
        ),
        (None, None) => Judgement::new(
            Verdict::Unknown,
            format!("has PTX ({oldest}) of CUDA {major}.{minor}, and the driver's version is unknown"),
        ),
        (None, Some(driver)) if driver < (major, minor) => Judgement::no(
            format!(
                "needs its PTX ({oldest}), which is of CUDA {major}.{minor} and newer than the driver's {}.{}",
                driver.0, driver.1
            ),
            format!("{}, or {}", newer_driver((major, minor)), another_build(sm, file)),
        ),
        (None, Some(_)) => {
            Judgement::new(Verdict::Jit, format!("has PTX ({oldest}), which the driver compiles at the first start"))
        }
    }
}

fn what_it_has(targets: &[Target]) -> String {
    let mut names: Vec<String> = targets.iter().map(Target::to_string).collect();
    names.dedup();
    let those = |prefix| names.iter().filter(|name| name.starts_with(prefix)).cloned().collect::<Vec<_>>().join(" ");
    match (those("sm_").as_str(), those("compute_").as_str()) {
        (cubins, "") => format!("has {cubins}, and no PTX"),
        ("", ptx) => format!("has only PTX for other chips: {ptx}"),
        (cubins, ptx) => format!("has {cubins}, and PTX only for other chips: {ptx}"),
    }
}

fn another_build(sm: u32, file: &CodeFile) -> String {
    let list = format!("TORCH_CUDA_ARCH_LIST={}.{}", sm / 10, sm % 10);
    let how = if belongs_to_pytorch(file) { list } else { format!("-arch=sm_{sm} (for PyTorch, {list})") };
    format!("get a build that has sm_{sm}, or build with {how}")
}

fn newer_driver(cuda: Version) -> String {
    let release = match cuda {
        (11, 0) => " (450 or later)",
        (12, 0) => " (525 or later)",
        (12, 4) => " (550 or later)",
        (13, 0) => " (580 or later)",
        _ => "",
    };
    format!("upgrade to a driver for CUDA {}.{}{release}", cuda.0, cuda.1)
}
