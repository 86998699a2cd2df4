//! The public result types of a search for GPU code: `GpuCode` for the whole search, and `CodeFile` for one file.

use std::collections::BTreeSet;

use super::contents::Contents;

/// The GPU code found in a set of files and directories. Pass it to [`can_run`](crate::can_run) to check it against the
/// GPUs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GpuCode {
    /// The files that contain GPU code, and those that might but could not be read completely.
    pub files: Vec<CodeFile>,
    /// An error message for each path that could not be read.
    pub problems: Vec<String>,
    /// A message for each path that has no GPU code or was skipped.
    pub notes: Vec<String>,
}

/// One file with GPU code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CodeFile {
    /// The file's path. For a file inside a wheel, the wheel appears as a directory, as in `torch.whl/lib/x.so`.
    pub path: String,
    pub(crate) contents: Contents,
}

impl CodeFile {
    /// Returns the targets that the file was built for, such as `sm_90`, `compute_90`, `gfx90a:xnack-`, `12.60.7` or
    /// `spir64`.
    pub fn targets(&self) -> Vec<String> {
        let sorted: BTreeSet<_> = self.contents.targets.iter().chain(&self.contents.empty_targets).collect();
        let mut names: Vec<String> = sorted.iter().map(ToString::to_string).collect();
        names.dedup();
        names
    }

    /// Returns the reason why [`targets`](Self::targets) may be incomplete: the file is damaged, or contains code in a
    /// format that gpuq cannot read.
    pub fn doubt(&self) -> Option<&str> {
        self.contents.damage.as_deref().or(self.contents.unread.first().map(|(_, what)| *what))
    }
}
