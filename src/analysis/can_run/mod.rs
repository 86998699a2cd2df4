//! Decides whether programs, files and Python packages can run on a GPU.
//!
//! `file` judges each file, `package` judges each package from its files, and [`can_run`] decides which of those
//! verdicts count.

mod alternatives;
mod file;
mod package;
mod verdicts;

use std::collections::{BTreeMap, HashSet};

use package::Weight;
pub use package::{PackageVerdict, judge_build, toolkit_name};
pub use verdicts::FileVerdict;

use crate::backend::{cuda, hip, nvml};
use crate::code::{CodeFile, names};
use crate::environment::GpuCode;
use crate::model::{DeviceReport, Finding, KeyInfo, Snapshot, keys};
use crate::vendor_spec::Verdict;
use crate::{diagnosis, vendor_spec};

/// The result of [`can_run`] for one GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CanRun<'a> {
    /// The overall result for the GPU. With no GPU code it is [`Verdict::No`], or [`Verdict::Unknown`] if some input
    /// could not be read.
    pub verdict: Verdict,
    /// The verdict for each file. Files that have code only for other vendors are omitted if another file of the same
    /// package, or any file outside a package, has code for this GPU's vendor.
    pub files: Vec<FileVerdict<'a>>,
    /// The files that are omitted from `files` and whose directory has no code for this GPU's vendor.
    pub passed_over: Vec<&'a CodeFile>,
    /// The packages that have GPU code, the frameworks, and the packages that the user named.
    pub(crate) packages: Vec<PackageVerdict<'a>>,
    /// The reason why the software cannot open the GPU, whatever code it has.
    pub(crate) obstacle: Option<Finding>,
}

impl CanRun<'_> {
    /// The keys that a survey must request for [`can_run`].
    pub const KEYS: &'static [&'static KeyInfo] =
        &[keys::ARCH.info(), cuda::VERSION.info(), nvml::CUDA_DRIVER_VERSION.info(), hip::GCN_ARCH_NAME.info()];
}

/// Checks whether the files and packages can run on `gpu`, as `gpuq can-run --from` does.
///
/// This does not check whether the GPU can be opened. Use [`diagnose`](crate::diagnose) for that.
pub fn can_run<'a>(snapshot: &Snapshot, gpu: &DeviceReport, code: &'a GpuCode) -> CanRun<'a> {
    let host = &snapshot.host;
    let native: HashSet<_> =
        code.files.iter().filter(|own| file::is_native(host, gpu, own)).map(|own| own.package).collect();
    let mut by_package: BTreeMap<Option<usize>, Vec<FileVerdict>> = BTreeMap::new();
    for own in &code.files {
        let is_skipped = native.contains(&own.package) || (own.package.is_none() && !native.is_empty());
        let judged =
            file::judge(snapshot, gpu, own, code.is_local).map(|judgement| FileVerdict::new(own, judgement, false));
        let foreign = || (!is_skipped).then(|| FileVerdict::new(own, file::foreign(host, gpu, own), true));
        by_package.entry(own.package).or_default().extend(judged.or_else(foreign));
    }
    let fails = |judged: &&FileVerdict| names::is_vendor_library(judged.file.name()) && judged.verdict == Verdict::No;
    let libraries: Vec<FileVerdict> = by_package.values().flatten().filter(fails).cloned().collect();

    let (mut loose, mut packages, mut owned) = (by_package.remove(&None).unwrap_or_default(), Vec::new(), Vec::new());
    for (position, package) in code.packages.iter().enumerate().filter(|(_, package)| !package.is_skipped) {
        let mut files = by_package.remove(&Some(position)).unwrap_or_default();
        if let Some(judged) = package::judge((host, gpu, code), package, &mut files, &libraries) {
            packages.push(judged);
            owned.push(files);
        }
    }
    verdicts::choose_among_alternatives(&mut loose);
    decide_what_counts(&mut packages, &mut loose);

    let counted = || packages.iter().filter(|judged| judged.counts);
    let frameworks = verdicts::combine(
        counted().filter(|judged| judged.package.is_framework()).map(|judged| judged.judgement.verdict),
    );
    let cannot_start = |judged: &FileVerdict| {
        let problem = judged.file.load.as_ref().and_then(|load| load.problem.as_ref());
        judged.file.is_required && problem.is_some_and(|problem| problem.is_certain)
    };
    let of_files = loose.iter().filter(|judged| judged.counts).map(|judged| judged.verdict);
    let verdict = match verdicts::combine(counted().map(|judged| judged.judgement.verdict).chain(of_files)) {
        _ if frameworks == Some(Verdict::No) || loose.iter().any(cannot_start) => Verdict::No,
        Some(verdict) => verdict,
        None if code.problems.is_empty() => Verdict::No,
        None => Verdict::Unknown,
    };
    let mut files = loose;
    for (package, own) in packages.iter().zip(owned) {
        files.extend(own.into_iter().map(|judged| FileVerdict { counts: judged.counts && package.counts, ..judged }));
    }
    files.sort_by_key(|judged| &judged.file.path);
    packages.sort_by_key(|judged| {
        (!judged.package.is_framework(), judged.judgement.verdict.runs(), !judged.counts, &judged.package.name)
    });

    let has_run = |judged: &PackageVerdict| {
        judged.package.trials.iter().any(|(label, problem)| *label == gpu.label() && problem.is_none())
    };
    let obstacle = obstacle(snapshot, gpu, code, &files).filter(|_| !packages.iter().any(has_run));
    let served: HashSet<&str> = files.iter().map(|judged| alternatives::split(judged.file).0).collect();
    let is_passed_over = |own: &&CodeFile| own.package.is_none() && !served.contains(alternatives::split(own).0);
    let passed_over = code.files.iter().filter(is_passed_over).collect();
    CanRun { verdict: if obstacle.is_some() { Verdict::No } else { verdict }, files, passed_over, packages, obstacle }
}

/// Sets `counts` on the packages, and clears it on the files outside packages that are only incidental.
fn decide_what_counts(packages: &mut [PackageVerdict], loose: &mut [FileVerdict]) {
    let is_incidental = |file: &CodeFile| {
        !file.is_required && (file.contents.unexamined.is_some() || names::is_vendor_library(file.name()))
    };
    let a_framework_runs =
        packages.iter().any(|judged| judged.package.is_framework() && judged.judgement.verdict.runs());
    for judged in packages.iter_mut() {
        judged.counts = match judged.weight {
            Weight::Required => true,
            Weight::CpuFramework => !a_framework_runs,
            Weight::Incidental => judged.judgement.verdict.runs() && !judged.is_vendor_library,
        };
    }
    if packages.iter().any(|judged| judged.counts) || loose.iter().any(|judged| !is_incidental(judged.file)) {
        loose.iter_mut().for_each(|judged| judged.counts &= !is_incidental(judged.file));
        return;
    }
    // Nothing else has GPU code. A package that does not run must not pass because of the libraries that it depends on.
    let has_own_code = packages.iter().any(|judged| !judged.is_vendor_library);
    packages.iter_mut().for_each(|judged| judged.counts = judged.is_vendor_library != has_own_code);
    if loose.iter().any(|judged| judged.file.contents.unexamined.is_none()) {
        loose.iter_mut().for_each(|judged| judged.counts &= judged.file.contents.unexamined.is_none());
    }
}

/// Returns why a program or an installed package on this machine cannot open the GPU.
fn obstacle(snapshot: &Snapshot, gpu: &DeviceReport, code: &GpuCode, files: &[FileVerdict]) -> Option<Finding> {
    let is_installed = !code.environments.is_empty() || code.files.iter().any(|file| file.load.is_some());
    if !code.is_local || !is_installed || gpu.is_hidden() || gpu.facts.get(keys::USABLE) != Some(false) {
        return None;
    }
    let finding = diagnosis::of_device(snapshot, gpu).into_iter().next()?;
    let mut running =
        files.iter().filter(|judged| judged.counts && judged.verdict.runs()).map(|judged| judged.file).peekable();
    let runtime = &vendor_spec::of(gpu.vendor()).map(|spec| &spec.runtime);
    // gpuq's own failure to start the runtime says nothing about a program that loads another copy, or uses Vulkan.
    let loads_another = |own: &CodeFile| {
        let is_unlisted = ["library-not-in-path", "library-missing"].contains(&finding.id());
        let is_other = |path: &std::path::Path| {
            let is_in_package =
                path.ancestors().any(|above| above.ends_with("site-packages") || above.ends_with("ollama"));
            is_in_package && runtime.is_some_and(|runtime| !runtime.is_part_of_driver)
        };
        own.contents.has_vulkan || file::loaded_runtime(gpu, own).is_some_and(|path| is_unlisted || is_other(path))
    };
    let is_exempt = gpu.is_reachable()
        && ["library", "init"].contains(&finding.step())
        && running.peek().is_some()
        && running.all(loads_another);
    let is_bundled = runtime.is_some_and(|runtime| (runtime.opens_when_bundled)(snapshot, gpu));
    (!is_exempt && !is_bundled).then_some(finding)
}
