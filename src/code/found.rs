//! `CodeFile`, which describes one file in the results of a search for GPU code.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::contents::Contents;
use super::names;

/// One file with GPU code.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CodeFile {
    /// The file's path. For a file inside a wheel, the wheel appears as a directory, as in `torch.whl/lib/x.so`.
    pub path: String,
    pub(crate) contents: Contents,
    /// The path with all symbolic links resolved. A file inside a wheel has none.
    pub(crate) real_path: Option<PathBuf>,
    /// The position of the file's package in the list of packages.
    pub(crate) package: Option<usize>,
    /// Whether the file must run even if it is a vendor's library, because the user named it or a program needs it.
    pub(crate) is_required: bool,
    /// The result of following the file's libraries, if the file belongs to a program or an installed package.
    pub(crate) load: Option<Load>,
}

/// What happens when the dynamic linker loads a file.
#[derive(Clone, Debug, Default)]
pub struct Load {
    pub problem: Option<Problem>,
    /// The real paths of the GPU runtimes and the vendors' libraries that are loaded with the file.
    pub libraries: Vec<PathBuf>,
}

/// A reason, other than its GPU code, why a file or a package does not work.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The reason, worded to follow the name of the file or package.
    pub reason: String,
    pub remedy: Option<String>,
    /// `false` if the files do not show whether it works.
    pub is_certain: bool,
}

impl CodeFile {
    /// Returns the targets that the file was built for, such as `sm_90`, `compute_90`, `gfx90a:xnack-`, `12.60.7`,
    /// `spir64` or `vulkan`.
    pub fn targets(&self) -> Vec<String> {
        let sorted: BTreeSet<_> = self.contents.targets.iter().chain(&self.contents.empty_targets).collect();
        let mut names: Vec<String> = sorted.iter().map(ToString::to_string).collect();
        names.dedup();
        names.extend(self.contents.has_vulkan.then(|| "vulkan".into()));
        names
    }

    /// Returns the reason why [`targets`](Self::targets) may be incomplete: the file is damaged, or contains code in a
    /// format that gpuq cannot read.
    pub fn doubt(&self) -> Option<&str> {
        let Contents { damage, unread, unexamined, .. } = &self.contents;
        damage.as_deref().or(unread.first().map(|(_, what)| *what)).or(*unexamined)
    }

    pub(crate) fn name(&self) -> &str {
        names::file_name(&self.path)
    }
}
