//! Whether some files have code for a GPU, taken together.

mod alternatives;

use std::collections::{HashMap, HashSet};

use crate::backend::{cuda, hip, nvml};
use crate::code::{CodeFile, GpuCode};
use crate::model::{DeviceReport, KeyInfo, Snapshot, Vendor, keys};
use crate::vendor_spec::{self, Judgement, Verdict};

/// What [`can_run`] found for one GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CanRun<'a> {
    /// Of all the files that count. With no file it is [`Verdict::No`].
    pub verdict: Verdict,
    /// Code for another vendor is left out where there is some for this one.
    pub files: Vec<FileVerdict<'a>>,
    /// Those left out that have no code for this vendor beside them, as when PyTorch is the build for another.
    pub passed_over: Vec<&'a CodeFile>,
}

/// Whether one file has code for one GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileVerdict<'a> {
    /// The file.
    pub file: &'a CodeFile,
    /// The answer.
    pub verdict: Verdict,
    /// Why, in words that follow the file's name.
    pub reason: String,
    /// What to do, where it does not run.
    pub remedy: Option<String>,
    /// False where an alternative to it is taken, such as its build for another version of CUDA.
    pub counts: bool,
}

impl CanRun<'_> {
    /// The keys that a survey must ask for.
    pub const KEYS: &'static [&'static KeyInfo] =
        &[keys::ARCH.info(), cuda::VERSION.info(), nvml::CUDA_DRIVER_VERSION.info(), hip::GCN_ARCH_NAME.info()];
}

/// Whether the files have code that one of the snapshot's GPUs runs, as `gpuq can-run` has it.
///
/// It does not ask whether the GPU can be opened; [`diagnose`](crate::diagnose) does.
pub fn can_run<'a>(snapshot: &Snapshot, gpu: &DeviceReport, code: &'a GpuCode) -> CanRun<'a> {
    let has_own_code = code.files.iter().any(|file| vendors_of(file).any(|vendor| vendor == gpu.vendor()));
    let judged = code.files.iter().filter_map(|file| {
        let Judgement { verdict, reason, remedy } =
            judge(snapshot, gpu, file).or_else(|| (!has_own_code).then(|| foreign(gpu, file)))?;
        Some(FileVerdict { file, verdict, reason, remedy, counts: true })
    });
    let mut files: Vec<FileVerdict> = judged.collect();
    choose_among_alternatives(&mut files);

    let any = |is: fn(Verdict) -> bool| files.iter().any(|file| file.counts && is(file.verdict));
    let verdict =
        match (any(Verdict::runs), any(|verdict| verdict == Verdict::No), any(|verdict| verdict == Verdict::Unknown)) {
            (true, true, _) => Verdict::Partial,
            (_, _, true) => Verdict::Unknown,
            (false, false, false) if !code.problems.is_empty() => Verdict::Unknown,
            (false, _, false) => Verdict::No,
            (true, false, false) if any(|verdict| verdict == Verdict::Jit) => Verdict::Jit,
            (true, false, false) => Verdict::Yes,
        };
    let served: HashSet<&str> = files.iter().map(|judged| alternatives::split(judged.file).0).collect();
    let passed_over = code.files.iter().filter(|file| !served.contains(alternatives::split(file).0)).collect();
    CanRun { verdict, files, passed_over }
}

fn vendors_of(file: &CodeFile) -> impl Iterator<Item = Vendor> {
    let unread = file.contents.unread.iter().filter_map(|(vendor, _)| *vendor);
    file.contents.targets.iter().map(|target| target.vendor()).chain(unread)
}

/// `None` for a file whose code is all another vendor's.
fn judge(snapshot: &Snapshot, gpu: &DeviceReport, file: &CodeFile) -> Option<Judgement> {
    let (contents, own) = (&file.contents, gpu.vendor());
    if let Some(damage) = &contents.damage {
        return Some(Judgement::new(Verdict::Unknown, damage));
    }
    let spec = vendor_spec::of(own).filter(|_| contents.targets.iter().any(|target| target.vendor() == own));
    let of_known = spec.map(|spec| (spec.check_code)(&snapshot.host, gpu, file));
    let unread = contents.unread.iter().find(|(vendor, _)| vendor.is_none_or(|vendor| vendor == own));
    match (of_known, unread) {
        (Some(judgement), _) if judgement.verdict.runs() => Some(judgement),
        (_, Some((_, what))) => Some(Judgement::new(Verdict::Unknown, *what)),
        (of_known, None) => of_known,
    }
}

fn foreign(gpu: &DeviceReport, file: &CodeFile) -> Judgement {
    let whose = vendors_of(file).next().map_or("other".into(), Vendor::title);
    Judgement::no(format!("has code only for {whose} GPUs"), format!("get a build for {} GPUs", gpu.vendor_title()))
}

/// Of each set the best counts. Where no build runs, the user wants the reason for each.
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
