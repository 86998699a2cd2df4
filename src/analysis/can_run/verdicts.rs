//! `FileVerdict`, and the rules that combine several verdicts into one.

use std::collections::HashMap;

use super::alternatives::{self, Set};
use crate::code::CodeFile;
use crate::vendor_spec::{Judgement, Verdict};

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
    /// Whether the file affects [`CanRun::verdict`](crate::CanRun::verdict). This is `false` if the file is optional, or
    /// if an alternative file is used instead, such as a build of the same library for another CUDA version.
    pub counts: bool,
    /// Whether the file is for another vendor or platform.
    pub(crate) is_foreign: bool,
    /// Whether an alternative file is used instead.
    pub(crate) is_alternative: bool,
}

impl<'a> FileVerdict<'a> {
    pub(super) fn new(file: &'a CodeFile, Judgement { verdict, reason, remedy }: Judgement, is_foreign: bool) -> Self {
        FileVerdict { file, verdict, reason, remedy, counts: true, is_foreign, is_alternative: false }
    }

    pub(super) fn judgement(&self) -> Judgement {
        Judgement { verdict: self.verdict, reason: self.reason.clone(), remedy: self.remedy.clone() }
    }
}

/// Returns the verdict for things that must all run, or `None` if there are none.
pub fn combine(verdicts: impl Iterator<Item = Verdict>) -> Option<Verdict> {
    let all: Vec<Verdict> = verdicts.collect();
    let some_run = all.iter().any(|verdict| verdict.runs());
    if all.contains(&Verdict::Partial) || (some_run && all.contains(&Verdict::No)) {
        return Some(Verdict::Partial);
    }
    [Verdict::Unknown, Verdict::No, Verdict::Jit, Verdict::Yes].into_iter().find(|verdict| all.contains(verdict))
}

/// In each set of alternative files, clears `counts` on all but the file with the best result. If the files are builds
/// for different toolkits and every result is `No`, all keep `counts`, so that the user sees each reason.
pub fn choose_among_alternatives(files: &mut [FileVerdict]) {
    let mut sets: HashMap<Set, Vec<usize>> = HashMap::new();
    for (position, judged) in files.iter().enumerate() {
        sets.entry(alternatives::set_of(judged.file)).or_default().push(position);
    }
    let order = [Verdict::Yes, Verdict::Jit, Verdict::Unknown, Verdict::Partial, Verdict::No];
    let rank = |verdict| order.iter().position(|&own| own == verdict);
    for (set, members) in sets {
        let counted = members.iter().copied().filter(|&member| files[member].counts);
        let Some(best) = counted.min_by_key(|&member| rank(files[member].verdict)) else { continue };
        if files[best].verdict != Verdict::No || matches!(set, Set::Chips(_)) {
            members.iter().for_each(|&member| {
                (files[member].counts, files[member].is_alternative) = (member == best, member != best)
            });
        }
    }
}
