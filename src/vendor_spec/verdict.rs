//! Whether one file's code runs on one GPU.

use crate::code::CodeFile;

/// Whether there is code for a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// There is code that it runs as it is.
    Yes,
    /// The driver compiles the code at the first start.
    Jit,
    /// Some files run, and some do not. One file is never this.
    Partial,
    /// It does not run.
    No,
    /// gpuq cannot read the file's layout, or does not know enough of the GPU.
    Unknown,
}

impl Verdict {
    /// The word, as JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Yes => "yes",
            Verdict::Jit => "jit",
            Verdict::Partial => "partial",
            Verdict::No => "no",
            Verdict::Unknown => "unknown",
        }
    }

    /// Whether it is [`Yes`](Self::Yes) or [`Jit`](Self::Jit).
    pub fn runs(self) -> bool {
        matches!(self, Verdict::Yes | Verdict::Jit)
    }
}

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

/// PyTorch and its extensions take their targets from a variable, and not from the compiler's flags.
pub fn belongs_to_pytorch(file: &CodeFile) -> bool {
    // The folders above a package are the user's own, and say nothing of it.
    file.path
        .rsplit("site-packages")
        .next()
        .unwrap_or_default()
        .rsplit(['/', '\\'])
        .take(3)
        .any(|name| name.contains("torch"))
}
