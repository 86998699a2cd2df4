//! Decides whether a file contains a cubin or PTX that an NVIDIA GPU can run. The rules come from "Binary
//! Compatibility" and "Feature Availability" in the CUDA C++ Programming Guide.

use crate::backend::{cuda, nvml};
use crate::code::{CodeFile, Suffix, Target, names};
use crate::model::{Arch, DeviceReport, Host, Variable, keys};
use crate::vendor_spec::verdict::{Judgement, Verdict, belongs_to_pytorch};

/// The variables that disable or force JIT compilation of PTX. In each pair, the first overrides the second.
pub const DISABLE_JIT: [Variable; 2] = [Variable("CUDA_DISABLE_PTX_JIT"), Variable("CUDA_DISABLE_JIT")];
pub const FORCE_JIT: [Variable; 2] = [Variable("CUDA_FORCE_PTX_JIT"), Variable("CUDA_FORCE_JIT")];
/// The SM versions of Tegra chips. Cubins for Tegra chips and cubins for other chips are not interchangeable.
const TEGRA: [u32; 6] = [32, 53, 62, 72, 87, 101];

/// A CUDA version, as (major, minor).
type Version = (u32, u32);

/// Takes the first variable of the pair that is set, and returns the text `NAME=1` if its value is 1.
fn enabled_assignment(host: &Host, pair: [Variable; 2]) -> Option<String> {
    let (variable, value) = pair.into_iter().find_map(|variable| Some((variable, host.variable(variable)?)))?;
    (value.trim().parse::<u32>() == Ok(1)).then(|| host.assignment(variable.0))
}

/// Returns the command that removes an assignment such as `NAME=1`.
fn unset(assignment: &str) -> String {
    format!("unset {}", assignment.split('=').next().unwrap_or_default())
}

/// Returns the CUDA version that the driver supports. libcuda's value is preferred to NVML's, because a forward
/// compatibility package changes it.
pub fn driver_cuda_version(gpu: &DeviceReport) -> Option<Version> {
    let text = gpu.facts.text(cuda::VERSION).or(gpu.facts.text(nvml::CUDA_DRIVER_VERSION))?;
    let (major, minor) = text.split_once('.')?;
    major.parse().ok().zip(minor.parse().ok())
}

/// Returns the first CUDA version that supports a PTX ISA version, according to the PTX ISA release notes.
fn min_cuda_version((major, minor): (u16, u16)) -> Version {
    match (u32::from(major), u32::from(minor)) {
        (..=5, _) => (8, 0),
        (6, minor @ ..=2) => (9, minor),
        (6, minor) => (10, minor - 3),
        (8, minor @ 6..) => (12, minor + 1),
        (major, minor) => (major + 4, minor),
    }
}

/// Returns whether two SM versions name the same chip. CUDA 13 renamed Thor from sm_101 to sm_110.
fn is_same_chip(code: u32, gpu: u32) -> bool {
    code == gpu || matches!((code, gpu), (101, 110) | (110, 101))
}

fn is_in_family(code: u32, gpu: u32, driver: Option<Version>) -> bool {
    // Since CUDA 13.2, Orin (sm_87) also runs the cubins of the non-Tegra chips of its generation.
    let is_tegra_mismatch = TEGRA.contains(&code) || (TEGRA.contains(&gpu) && !(gpu == 87 && driver >= Some((13, 2))));
    is_same_chip(code, gpu) || (code / 10 == gpu / 10 && code < gpu && !is_tegra_mismatch)
}

/// Returns whether code for the target is compatible with a GPU of this SM version. Returns `None` if the answer
/// depends on an architecture suffix, such as the `a` of `sm_90a`, that the file does not record.
fn is_compatible(target: &Target, gpu: u32, driver: Option<Version>) -> Option<bool> {
    Some(match *target {
        Target::Cubin { sm, suffix: Suffix::Architecture } | Target::Ptx { sm, suffix: Suffix::Architecture, .. } => {
            is_same_chip(sm, gpu)
        }
        Target::Cubin { sm, suffix: Suffix::Unknown } if !is_same_chip(sm, gpu) && is_in_family(sm, gpu, driver) => {
            return None;
        }
        Target::Cubin { sm, .. } | Target::Ptx { sm, suffix: Suffix::Family, .. } => is_in_family(sm, gpu, driver),
        Target::Ptx { sm, .. } => sm <= gpu,
        _ => false,
    })
}

fn ptx_isa(target: &Target) -> Option<(u16, u16)> {
    if let Target::Ptx { isa, .. } = target { Some(*isa) } else { None }
}

/// Returns the file's targets that the driver can choose from, sorted.
///
/// A program that was built with `-rdc` contains linked code and the relocatable units that it was linked from. If the
/// linked code does not suit the GPU, the driver links the units again, which works only if every unit has compatible
/// code. One compatible unit proves nothing, because the unit that NVIDIA's toolkit adds has code for every chip.
fn loadable(file: &CodeFile, is_compatible: impl Fn(&Target) -> bool) -> Vec<Target> {
    let (linked, units) = (&file.contents.linked, &file.contents.unlinked);
    let has_a_cubin = |unit: &Vec<Target>| unit.iter().any(|target| is_compatible(target) && ptx_isa(target).is_none());
    let mut targets = match units.iter().find(|unit| !unit.iter().any(&is_compatible)) {
        _ if linked.is_empty() => file.contents.targets.clone(),
        Some(lacking) => [&linked[..], lacking].concat(),
        None if units.iter().all(has_a_cubin) => file.contents.targets.clone(),
        None => units.iter().flatten().filter(|target| ptx_isa(target).is_some()).chain(linked).cloned().collect(),
    };
    targets.sort();
    targets
}

pub fn judge(host: &Host, gpu: &DeviceReport, file: &CodeFile) -> Judgement {
    let Some(sm) = gpu.facts.get(keys::ARCH).as_ref().and_then(Arch::sm_number) else {
        return Judgement::new(Verdict::Unknown, "the GPU's architecture is unknown");
    };
    let (driver, forced) = (driver_cuda_version(gpu), enabled_assignment(host, FORCE_JIT));
    let is_allowed = |target: &Target| forced.is_none() || ptx_isa(target).is_some();
    let targets = &loadable(file, |target| is_compatible(target, sm, driver) == Some(true) && is_allowed(target));
    // Put the highest target first, because the driver prefers it.
    let compatible = targets.iter().rev().filter(|target| is_compatible(target, sm, driver) == Some(true));
    let (ptx, cubins): (Vec<&Target>, Vec<&Target>) = compatible.partition(|target| ptx_isa(target).is_some());

    let on_any_driver = match (cubins.first(), &forced) {
        (Some(cubin), None) => Judgement::new(Verdict::Yes, format!("has {cubin}")),
        _ if !ptx.is_empty() => judge_ptx(host, &ptx, driver, sm, file),
        (Some(cubin), Some(forced)) => {
            let reason = format!("has {cubin}, but {forced} allows only PTX, and it has none for sm_{sm}");
            return Judgement::no(reason, unset(forced));
        }
        (None, _) if targets.iter().any(|target| is_compatible(target, sm, driver).is_none()) => {
            let reason = "is a cubin for an earlier chip, and does not record whether it runs only on that chip";
            return Judgement::new(Verdict::Unknown, reason);
        }
        (None, _) => return Judgement::no(describe_targets(targets), build_hint(sm, file)),
    };
    // From CUDA 11, a program runs on any driver of the same major version.
    let linked = file.contents.linked_cuda.map(|(major, minor)| (major, if major < 11 { minor } else { 0 }));
    let needed = linked.or(file.contents.built_by_cuda.map(|major| (major, 0)));
    let name = |(major, minor): Version| if minor == 0 { major.to_string() } else { format!("{major}.{minor}") };
    // The driver unpacks only the entry that it loads.
    let loaded = cubins.first().filter(|_| forced.is_none()).or(ptx.first());
    let is_zstd = loaded.is_some_and(|target| file.contents.zstd_targets.contains(target));
    match (needed, driver) {
        _ if !on_any_driver.verdict.runs() => on_any_driver,
        (Some(needed), Some(driver)) if driver < needed => Judgement::no(
            format!("is built with CUDA {}, and the driver has only CUDA {}.{}", name(needed), driver.0, driver.1),
            format!("{}, or get a build for CUDA {}", upgrade_advice(needed), driver.0),
        ),
        (_, Some((major, minor))) if is_zstd && (major, minor) < (12, 4) => Judgement::no(
            format!("is compressed with zstd, which the driver's CUDA {major}.{minor} cannot unpack"),
            format!("{}, or build with --compress-mode=speed", upgrade_advice((12, 4))),
        ),
        (Some(needed), None) => Judgement::new(
            Verdict::Unknown,
            format!("{}, but needs CUDA {}, and the driver's version is unknown", on_any_driver.reason, name(needed)),
        ),
        _ => missing_kernels(file, sm, driver).unwrap_or(on_any_driver),
    }
}

/// Checks each container, which holds the kernels of one source file. Returns `None` if enough of them run.
///
/// In a small program, every container must run. A large library has kernels for particular architectures and chooses
/// among them, so it fails only if it has fewer than half as many for this GPU as for its best-covered architecture.
/// NVIDIA's own libraries have a separate container for each architecture.
fn missing_kernels(file: &CodeFile, sm: u32, driver: Option<Version>) -> Option<Judgement> {
    const MAX_TARGET_LISTS_OF_A_PROGRAM: usize = 3;
    let containers = &file.contents.containers;
    if names::is_vendor_library(file.name()) || !file.contents.unlinked.is_empty() || file.contents.is_standalone {
        return None;
    }
    let runs = |targets: &[Target], sm| targets.iter().any(|target| is_compatible(target, sm, driver) != Some(false));
    let count = |sm| containers.iter().filter(|(targets, _)| runs(targets, sm)).map(|(_, count)| count).sum::<usize>();
    let built_for = file.contents.linked.iter().filter_map(|target| match target {
        Target::Cubin { sm, .. } => Some(count(*sm)),
        _ => None,
    });
    let (own, total) = (count(sm), containers.iter().map(|(_, count)| count).sum::<usize>());
    let is_general = |targets: &[Target]| !targets.iter().all(Target::is_specialized);
    let lacking = containers.iter().find(|(targets, _)| !runs(targets, sm) && is_general(targets));
    let reason = format!("has code for sm_{sm} from only {own} of its {total} source files");
    match lacking {
        Some((targets, _)) if file.package.is_none() && containers.len() <= MAX_TARGET_LISTS_OF_A_PROGRAM => {
            let reason = format!("{reason}; another {}", describe_targets(targets));
            Some(Judgement { verdict: Verdict::Partial, ..Judgement::no(reason, build_hint(sm, file)) })
        }
        _ => (2 * own < built_for.max()? && lacking.is_some()).then(|| Judgement::no(reason, build_hint(sm, file))),
    }
}

/// Decides whether the driver can JIT-compile one of the `ptx` targets. The list must not be empty, and all of its
/// targets must be compatible with the GPU.
fn judge_ptx(host: &Host, ptx: &[&Target], driver: Option<Version>, sm: u32, file: &CodeFile) -> Judgement {
    let needs = |target: &Target| ptx_isa(target).map(min_cuda_version).unwrap_or_default();
    let oldest = ptx.iter().copied().min_by_key(|target| needs(target)).unwrap_or(ptx[0]);
    let (major, minor) = needs(oldest);
    match (enabled_assignment(host, DISABLE_JIT), driver) {
        (Some(disabled), _) => Judgement::no(
            format!("needs its PTX ({oldest}) compiled, which {disabled} forbids"),
            format!("{}, or {}", unset(&disabled), build_hint(sm, file)),
        ),
        (None, None) => Judgement::new(
            Verdict::Unknown,
            format!("has PTX ({oldest}) from CUDA {major}.{minor}, and the driver's version is unknown"),
        ),
        (None, Some(driver)) if driver < (major, minor) => Judgement::no(
            format!(
                "needs its PTX ({oldest}), which is from CUDA {major}.{minor} and newer than the driver's {}.{}",
                driver.0, driver.1
            ),
            format!("{}, or {}", upgrade_advice((major, minor)), build_hint(sm, file)),
        ),
        (None, Some(_)) => {
            Judgement::new(Verdict::Jit, format!("has PTX ({oldest}), which the driver compiles on the first run"))
        }
    }
}

fn describe_targets(targets: &[Target]) -> String {
    let mut names: Vec<String> = targets.iter().map(Target::to_string).collect();
    names.dedup();
    let prefixed = |prefix| names.iter().filter(|name| name.starts_with(prefix)).cloned().collect::<Vec<_>>().join(" ");
    match (prefixed("sm_").as_str(), prefixed("compute_").as_str()) {
        (cubins, "") => format!("has {cubins}, and no PTX"),
        ("", ptx) => format!("has only PTX for other chips: {ptx}"),
        (cubins, ptx) => format!("has {cubins}, and PTX only for other chips: {ptx}"),
    }
}

fn build_hint(sm: u32, file: &CodeFile) -> String {
    let list = format!("TORCH_CUDA_ARCH_LIST={}.{}", sm / 10, sm % 10);
    let how = if belongs_to_pytorch(file) { list } else { format!("-arch=sm_{sm} (for PyTorch, {list})") };
    format!("get a build that has sm_{sm}, or build with {how}")
}

pub fn upgrade_advice(cuda: Version) -> String {
    let release = match cuda {
        (11, 0) => " (450 or later)",
        (12, 0) => " (525 or later)",
        (12, 4) => " (550 or later)",
        (13, 0) => " (580 or later)",
        _ => "",
    };
    format!("upgrade to a driver for CUDA {}.{}{release}", cuda.0, cuda.1)
}
