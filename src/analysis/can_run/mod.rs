//! Decides whether a set of files, such as a Python package, contains code that a GPU can run.

mod alternatives;

use std::collections::{HashMap, HashSet};

use crate::backend::{cuda, hip, nvml};
use crate::code::{CodeFile, GpuCode};
use crate::model::{DeviceReport, KeyInfo, Snapshot, Vendor, keys};
use crate::vendor_spec::{self, Judgement, Verdict};

/// The result of [`can_run`] for one GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CanRun<'a> {
    /// The overall result for the GPU, from the files whose [`counts`](FileVerdict::counts) is `true`. With no files it
    /// is [`Verdict::No`], or [`Verdict::Unknown`] if some input could not be read.
    pub verdict: Verdict,
    /// The verdict for each file. Files that have code only for other vendors are omitted if any file has code for this
    /// GPU's vendor.
    pub files: Vec<FileVerdict<'a>>,
    /// The files that are omitted from `files` and whose directory has no code for this GPU's vendor, as when PyTorch
    /// was built for another vendor.
    pub passed_over: Vec<&'a CodeFile>,
}

/// The verdict for one file on one GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileVerdict<'a> {
    /// The file that was checked.
    pub file: &'a CodeFile,
    /// Whether the GPU can run the file's code.
    pub verdict: Verdict,
    /// The reason for the verdict, worded to follow the file's name, such as "has code only for AMD GPUs".
    pub reason: String,
    /// The suggested fix, if the code does not run.
    pub remedy: Option<String>,
    /// Whether the file affects [`CanRun::verdict`]. This is `false` if an alternative file is used instead, such as a
    /// build of the same library for another CUDA version.
    pub counts: bool,
}

impl CanRun<'_> {
    /// The keys that a survey must request for [`can_run`].
    pub const KEYS: &'static [&'static KeyInfo] =
        &[keys::ARCH.info(), cuda::VERSION.info(), nvml::CUDA_DRIVER_VERSION.info(), hip::GCN_ARCH_NAME.info()];
}

/// Checks whether the files contain code that `gpu` can run, as `gpuq can-run` does.
///
/// This does not check whether the GPU can be opened. Use [`diagnose`](crate::diagnose) for that.
pub fn can_run<'a>(snapshot: &Snapshot, gpu: &DeviceReport, code: &'a GpuCode) -> CanRun<'a> {
    let has_own_code = code.files.iter().any(|file| vendors_of(file).any(|vendor| vendor == gpu.vendor()));
    let judged = code.files.iter().filter_map(|file| {
        let Judgement { verdict, reason, remedy } =
            judge(snapshot, gpu, file).or_else(|| (!has_own_code).then(|| foreign(gpu, file)))?;
        Some(FileVerdict { file, verdict, reason, remedy, counts: true })
    });
    let mut files: Vec<FileVerdict> = judged.collect();
    choose_among_alternatives(&mut files);

    let any = |verdict| files.iter().any(|file| file.counts && file.verdict == verdict);
    let some_run = files.iter().any(|file| file.counts && file.verdict.runs());
    let verdict = match (some_run, any(Verdict::No)) {
        (true, true) => Verdict::Partial,
        _ if any(Verdict::Unknown) => Verdict::Unknown,
        (false, false) if !code.problems.is_empty() => Verdict::Unknown,
        (false, _) => Verdict::No,
        (true, false) if any(Verdict::Jit) => Verdict::Jit,
        (true, false) => Verdict::Yes,
    };
    let served: HashSet<&str> = files.iter().map(|judged| alternatives::split(judged.file).0).collect();
    let passed_over = code.files.iter().filter(|file| !served.contains(alternatives::split(file).0)).collect();
    CanRun { verdict, files, passed_over }
}

fn vendors_of(file: &CodeFile) -> impl Iterator<Item = Vendor> {
    let unread = file.contents.unread.iter().filter_map(|(vendor, _)| *vendor);
    file.contents.targets.iter().map(|target| target.vendor()).chain(unread)
}

/// Checks one file against the GPU. Returns `None` if all of the file's code is for other vendors.
fn judge(snapshot: &Snapshot, gpu: &DeviceReport, file: &CodeFile) -> Option<Judgement> {
    let (contents, own) = (&file.contents, gpu.vendor());
    if let Some(damage) = &contents.damage {
        return Some(Judgement::new(Verdict::Unknown, damage));
    }
    let spec = vendor_spec::of(own).filter(|_| contents.targets.iter().any(|target| target.vendor() == own));
    let known = spec.map(|spec| (spec.check_code)(&snapshot.host, gpu, file));
    let unread = contents.unread.iter().find(|(vendor, _)| vendor.is_none_or(|vendor| vendor == own));
    match (known, unread) {
        (Some(judgement), _) if judgement.verdict.runs() => Some(judgement),
        (_, Some((_, what))) => Some(Judgement::new(Verdict::Unknown, *what)),
        (known, None) => known,
    }
}

fn foreign(gpu: &DeviceReport, file: &CodeFile) -> Judgement {
    let vendor = vendors_of(file).next().map_or("other".into(), Vendor::title);
    Judgement::no(format!("has code only for {vendor} GPUs"), format!("get a build for {} GPUs", gpu.vendor_title()))
}

/// In each set of alternative files, clears `counts` on all but the file with the best result. If the files are builds
/// for different toolkit versions and every result is `No`, all keep `counts`, so that the user sees each reason.
fn choose_among_alternatives(files: &mut [FileVerdict]) {
    let mut sets: HashMap<alternatives::Set, Vec<usize>> = HashMap::new();
    for (position, judged) in files.iter().enumerate() {
        sets.entry(alternatives::set_of(judged.file)).or_default().push(position);
    }
    let rank =
        |verdict| [Verdict::Yes, Verdict::Jit, Verdict::Unknown, Verdict::No].iter().position(|&own| own == verdict);
    for (set, members) in sets {
        let Some(&best) = members.iter().min_by_key(|&&member| rank(files[member].verdict)) else { continue };
        if files[best].verdict != Verdict::No || matches!(set, alternatives::Set::Chips(_)) {
            members.iter().for_each(|&member| files[member].counts = member == best);
        }
    }
}
