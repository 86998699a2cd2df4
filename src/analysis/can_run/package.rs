//! Judges one package on one GPU, from its metadata and from the verdicts of its files.

use std::collections::BTreeSet;

use super::verdicts::FileVerdict;
use super::{file, verdicts};
use crate::code::{CodeFile, Target, names};
use crate::environment::known::Build;
use crate::environment::{GpuCode, Package};
use crate::model::{DeviceReport, Host, Vendor, keys};
use crate::vendor_spec::nvidia::code::{driver_cuda_version, upgrade_advice};
use crate::vendor_spec::{Judgement, Verdict};

/// How a package's failure affects the verdict for a GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weight {
    /// A framework's GPU build, a package that the user named, or one that the user installed directly.
    Required,
    /// A CPU-only framework, which fails only if no other framework works.
    CpuFramework,
    /// A dependency, a build for another vendor, or a vendor's library. It fails only if nothing else has GPU code.
    Incidental,
}

#[derive(Clone, Debug)]
pub struct PackageVerdict<'a> {
    pub package: &'a Package,
    pub judgement: Judgement,
    pub weight: Weight,
    /// Whether it contains only a vendor's libraries, such as cuDNN.
    pub is_vendor_library: bool,
    /// Whether it affects the GPU's verdict.
    pub counts: bool,
    pub notes: Vec<String>,
}

pub fn toolkit_name(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Nvidia => "CUDA",
        Vendor::Amd => "ROCm",
        Vendor::Intel => "oneAPI",
        _ => "its vendor's",
    }
}

/// Returns the major version of CUDA whose JAX plugin suits the GPU, if this release of JAX has such a plugin.
fn jax_plugin(gpu: &DeviceReport, package: &Package) -> Option<u32> {
    let (driver, _) = driver_cuda_version(gpu).filter(|_| package.name == "jax")?;
    let version = package.release();
    let sm = gpu.facts.get(keys::ARCH).and_then(|arch| arch.sm_number());
    let plugins = [(13, [0, 7, 1], 75), (12, [0, 4, 30], 52)].into_iter();
    let mut suitable =
        plugins.filter(|(cuda, since, oldest)| driver >= *cuda && version[..] >= since[..] && sm >= Some(*oldest));
    suitable.next().map(|(cuda, ..)| cuda)
}

/// Returns how to replace a known package with a build for this GPU.
fn right_build(gpu: &DeviceReport, code: &GpuCode, package: &Package) -> Option<String> {
    let (known, cuda) = (package.known()?, driver_cuda_version(gpu).map(|(major, _)| major));
    let environment =
        package.environment.map(|position| &code.environments[position]).filter(|_| !package.is_from_conda);
    Some(match (environment, &package.version, jax_plugin(gpu, package)) {
        (Some(environment), Some(own), Some(major)) => {
            format!("install its plugin: {}", environment.pip(&["install", &format!("jax[cuda{major}]=={own}")]))
        }
        _ => {
            let version = cuda.map_or(String::new(), |major| format!(" {major}"));
            format!("reinstall it with {}{version} support: {}", toolkit_name(gpu.vendor()), known.page)
        }
    })
}

/// Returns a failure that the package's metadata shows, without reading its binary files.
pub fn judge_build(gpu: &DeviceReport, code: &GpuCode, package: &Package) -> Option<Judgement> {
    let mut remedy = right_build(gpu, code, package)?;
    let reason = match (package.build, driver_cuda_version(gpu)) {
        (Build::CpuOnly, _) if package.name == "jax" => match jax_plugin(gpu, package) {
            Some(major) => format!("has no GPU plugin: jax-cuda{major}-plugin is not installed"),
            None => format!("has no {} plugin", toolkit_name(gpu.vendor())),
        },
        (Build::CpuOnly, _) => "is a CPU-only build".into(),
        (Build::For(vendor, _), _) if vendor != gpu.vendor() => format!("is built for {}", toolkit_name(vendor)),
        (Build::For(Vendor::Nvidia, Some((needed, _))), Some((major, minor))) if major < needed => {
            remedy = format!("{}, or {remedy}", upgrade_advice((needed, 0)));
            format!("is built with CUDA {needed}, and the driver has only CUDA {major}.{minor}")
        }
        _ => return None,
    };
    Some(Judgement::no(reason, remedy))
}

/// Checks a wheel's platform tag, such as `manylinux_2_28_x86_64` or `win_amd64`.
fn judge_platform_tag(host: &Host, tag: &str) -> Option<Judgement> {
    let (_, os) = [("linux", "linux"), ("win", "windows"), ("macosx", "macos")]
        .into_iter()
        .find(|(word, _)| tag.contains(word))?;
    let cpus = [
        ("x86_64", "x86_64"),
        ("amd64", "x86_64"),
        ("aarch64", "aarch64"),
        ("arm64", "aarch64"),
        ("ppc64le", "powerpc64"),
    ];
    file::other_platform(host, os, cpus.into_iter().find(|(ending, _)| tag.ends_with(ending)).map(|(_, cpu)| cpu), tag)
}

/// Returns the generations of GPUs that a file was built for, such as 9 for `sm_90` and `gfx11` for `gfx1100`.
fn generations(file: &CodeFile) -> usize {
    let generation = |target: &Target| match target {
        Target::Cubin { sm, .. } | Target::Ptx { sm, .. } => (sm / 10).to_string(),
        other => {
            other.to_string().split(':').next().map(|chip| chip.chars().rev().skip(2).collect()).unwrap_or_default()
        }
    };
    file.contents.targets.iter().map(generation).collect::<BTreeSet<String>>().len()
}

/// Clears `counts` on the files that the package can work without.
fn mark_optional_files(package: &Package, files: &mut [FileVerdict]) {
    let keep_only = |files: &mut [FileVerdict], is_kept: &dyn Fn(&FileVerdict) -> bool| {
        if files.iter().any(|judged| judged.counts && is_kept(judged)) {
            files.iter_mut().for_each(|judged| judged.counts = judged.counts && is_kept(judged));
        }
    };
    keep_only(files, &|judged| package.selected_file.as_deref() == Some(judged.file.name()));
    keep_only(files, &|judged| package.known().is_some_and(|known| known.is_main_file(judged.file.name())));
    keep_only(files, &|judged| !names::is_vendor_library(judged.file.name()));
    keep_only(files, &|judged| judged.file.contents.unexamined.is_none());
    verdicts::choose_among_alternatives(files);
    // A package imports an extension for a few architectures only on those GPUs. It may also import an extension only
    // for an optional feature, so only the extension with the most kernels must be able to load its libraries.
    let counted = || files.iter().filter(|judged| judged.counts).map(|judged| judged.file);
    let size =
        |file: &CodeFile| (generations(file), file.contents.containers.iter().map(|(_, count)| count).sum::<usize>());
    let (widest, most_kernels) = counted().map(size).max().unwrap_or_default();
    keep_only(files, &|judged| {
        let (contents, (own, kernels)) = (&judged.file.contents, size(judged.file));
        let is_narrow = own < widest && (own <= 2 || 2 * own <= widest);
        let is_for_some_gpus =
            is_narrow || contents.is_standalone || contents.targets.iter().all(Target::is_specialized);
        let cannot_load = judged.file.load.as_ref().is_some_and(|load| load.problem.is_some());
        let is_optional = is_for_some_gpus || (cannot_load && (own, kernels) < (widest, most_kernels));
        let is_main = package.known().is_some_and(|known| known.is_main_file(judged.file.name()));
        judged.verdict.runs() || contents.damage.is_some() || !is_optional || (is_main && cannot_load)
    });
}

/// Summarizes the files that count, with the one that decides the verdict as the evidence.
fn judge_files(files: &[FileVerdict]) -> Option<Judgement> {
    let counted = || files.iter().filter(|judged| judged.counts);
    let verdict = verdicts::combine(counted().map(|judged| judged.verdict))?;
    let kernels = |judged: &FileVerdict| judged.file.contents.containers.iter().map(|(_, count)| count).sum::<usize>();
    let deciding: Vec<_> = counted().filter(|judged| verdict.runs() || !judged.verdict.runs()).collect();
    let first = deciding.iter().rev().max_by_key(|judged| (judged.verdict == verdict, kernels(judged)))?;
    let others = match deciding.len() - 1 {
        0 => String::new(),
        1 => " (and 1 more file)".into(),
        count => format!(" (and {count} more files)"),
    };
    Some(Judgement {
        verdict,
        reason: format!("{} {}{others}", first.file.name(), first.reason),
        remedy: first.remedy.clone(),
    })
}

/// Judges a package. `files` are the verdicts for its own files, and `libraries` are the vendors' libraries that do not
/// run on the GPU. Returns `None` if the package has nothing to do with GPUs.
pub fn judge<'a>(
    (host, gpu, code): (&Host, &DeviceReport, &GpuCode),
    package: &'a Package,
    files: &mut [FileVerdict],
    libraries: &[FileVerdict],
) -> Option<PackageVerdict<'a>> {
    let is_native = files.iter().any(|judged| !judged.is_foreign);
    let has_code = !files.is_empty();
    let is_vendor_library = has_code
        && package.known().is_none()
        && files.iter().all(|judged| names::is_vendor_library(judged.file.name()));
    mark_optional_files(package, files);
    let mut notes = package.notes.clone();
    let is_loaded = |library: &&FileVerdict| {
        let loads = files.iter().filter(|judged| judged.counts).flat_map(|judged| &judged.file.load);
        loads.flat_map(|load| &load.libraries).any(|path| library.file.real_path.as_ref() == Some(path))
    };
    let essential = libraries.iter().filter(is_loaded).find(|library| names::is_essential_library(library.file.name()));
    let of_files = judge_files(files).map(|own| match essential.filter(|_| own.verdict.runs()) {
        Some(library) => Judgement {
            reason: format!("needs {}, which {}", library.file.name(), library.reason),
            ..library.judgement()
        },
        None => own,
    });
    let on_platform = package
        .platform_tag
        .as_ref()
        .filter(|_| has_code || package.known().is_some())
        .and_then(|tag| judge_platform_tag(host, tag));
    let by_metadata =
        || judge_build(gpu, code, package).filter(|_| !files.iter().any(|judged| judged.file.contents.has_vulkan));
    let mut is_cpu_only = package.build == Build::CpuOnly;
    let problem = package.problem.as_ref().map(Judgement::from);
    let is_doubt = |problem: &Judgement| {
        problem.verdict == Verdict::Unknown && of_files.as_ref().is_some_and(|own| !own.verdict.runs())
    };
    let mut judgement =
        match on_platform.or_else(by_metadata).or(problem.filter(|problem| !is_doubt(problem))).or(of_files) {
            Some(judgement) => judgement,
            None if package.known().is_some()
                && package.build == Build::Unknown
                && package.platform_tag.is_some() | !package.binaries.is_empty() =>
            {
                is_cpu_only = true;
                Judgement::no("is a CPU-only build", right_build(gpu, code, package)?)
            }
            None if package.known().is_some() => {
                let remedy = Some("test it with gpuq can-run --run".into());
                Judgement { remedy, ..Judgement::new(Verdict::Unknown, "has no GPU code that gpuq can find") }
            }
            None if package.is_named && package.environment.is_some() => {
                let requires = |other: &Package| other.is_framework() && package.requires.contains(&other.name);
                let reason = "has no GPU code of its own; it may use another package's, or compile kernels at run time";
                let remedy = Some("check the whole environment with gpuq can-run".into());
                (!code.packages.iter().any(requires))
                    .then(|| Judgement { remedy, ..Judgement::new(Verdict::Unknown, reason) })?
            }
            None => return None,
        };
    if judgement.verdict.runs() {
        let optional = files.iter().filter(|judged| !judged.counts && !judged.verdict.runs() && !judged.is_alternative);
        let unusable: BTreeSet<&str> = optional
            .chain(libraries.iter().filter(is_loaded).filter(|_| package.is_framework()))
            .map(|judged| judged.file.name())
            .collect();
        let names = Vec::from_iter(unusable.iter().copied().take(3)).join(", ");
        let more = if unusable.len() > 3 { format!(" and {} more", unusable.len() - 3) } else { String::new() };
        notes.extend(
            (!unusable.is_empty()).then(|| format!("optional code that does not run on this GPU: {names}{more}")),
        );
    } else if let Some(known) = package.known()
        && judgement.remedy.as_ref().is_some_and(|remedy| remedy.starts_with("get a build"))
    {
        judgement.remedy = judgement
            .remedy
            .map(|remedy| format!("{}: {}", remedy.split(", or build").next().unwrap_or_default(), known.page));
    }
    match package.trials.iter().find(|(label, _)| *label == gpu.label()).map(|(_, problem)| problem) {
        Some(None) => {
            notes.extend(
                (!judgement.verdict.runs()).then(|| format!("its files suggest a problem: {}", judgement.reason)),
            );
            judgement = Judgement::new(Verdict::Yes, "ran an operation on the GPU");
        }
        Some(Some(problem)) if judgement.verdict == Verdict::No => notes.push(format!("it {}", problem.reason)),
        Some(Some(problem)) => judgement = problem.into(),
        None => {}
    }
    let weight = match package.is_framework() {
        _ if package.is_named && (package.environment.is_some() || !is_vendor_library) => Weight::Required,
        true if is_cpu_only => Weight::CpuFramework,
        true => Weight::Required,
        false
            if is_native
                && !is_vendor_library
                && !package.is_dependency
                && files.iter().any(|judged| judged.file.contents.unexamined.is_none()) =>
        {
            Weight::Required
        }
        false => Weight::Incidental,
    };
    Some(PackageVerdict { package, judgement, weight, is_vendor_library, counts: false, notes })
}
