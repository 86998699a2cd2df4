//! The result of checking whether the code in one file can run on one GPU, for `gpuq can-run`.

use crate::code::{CodeFile, Problem};

/// Whether a file, or a set of files, contains code that a GPU can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// The file contains machine code that the GPU runs directly.
    Yes,
    /// The file contains intermediate code, which the driver compiles when the program first starts.
    Jit,
    /// Some of the code runs, and some does not.
    Partial,
    /// The code does not run on the GPU.
    No,
    /// gpuq cannot parse the file's format, or has too little information about the GPU.
    Unknown,
}

impl Verdict {
    /// Returns the verdict's name in JSON output, such as `jit`.
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Yes => "yes",
            Verdict::Jit => "jit",
            Verdict::Partial => "partial",
            Verdict::No => "no",
            Verdict::Unknown => "unknown",
        }
    }

    /// Returns whether the verdict is [`Yes`](Self::Yes) or [`Jit`](Self::Jit).
    pub fn runs(self) -> bool {
        matches!(self, Verdict::Yes | Verdict::Jit)
    }
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    pub remedy: Option<String>,
}

impl Judgement {
    pub fn new(verdict: Verdict, reason: impl Into<String>) -> Judgement {
        Judgement { verdict, reason: reason.into(), remedy: None }
    }

    pub fn no(reason: impl Into<String>, remedy: impl Into<String>) -> Judgement {
        Judgement { remedy: Some(remedy.into()), ..Judgement::new(Verdict::No, reason) }
    }
}

impl From<&Problem> for Judgement {
    fn from(Problem { reason, remedy, is_certain }: &Problem) -> Judgement {
        let verdict = if *is_certain { Verdict::No } else { Verdict::Unknown };
        Judgement { verdict, reason: reason.clone(), remedy: remedy.clone() }
    }
}

/// Returns whether the file's path suggests that it is part of PyTorch or of a PyTorch extension. Such a file needs a
/// different remedy, because its targets are set with a variable such as `TORCH_CUDA_ARCH_LIST`, not a compiler flag.
pub fn belongs_to_pytorch(file: &CodeFile) -> bool {
    // Ignore the directories above `site-packages`. The user chose their names, and one may be called `torch-env`.
    let in_package = file.path.rsplit("site-packages").next().unwrap_or_default();
    in_package.rsplit(['/', '\\']).take(3).any(|name| name.contains("torch"))
}
