//! `Contents`, which describes the GPU code found in one file.

use std::io;

use super::target::Target;
use crate::model::Vendor;

/// The maximum number of targets in one file. Real libraries have a few dozen.
const MAX_TARGETS: usize = 1000;
pub const MAX_TARGET_LENGTH: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// All targets that the file has code for, sorted and without duplicates.
    pub targets: Vec<Target>,
    /// The targets of NVIDIA fatbin containers that contain no code. gpuq shows these targets, as cuobjdump does, but
    /// ignores them when it decides whether the file can run.
    pub empty_targets: Vec<Target>,
    /// The targets of the NVIDIA fatbin containers that are already linked and ready to load.
    pub linked: Vec<Target>,
    /// One list of targets for each relocatable (`-rdc`) container, which the driver must link before loading.
    /// Identical lists are stored once.
    pub unlinked: Vec<Vec<Target>>,
    /// The distinct target lists of the linked NVIDIA containers, each with the number of containers that have it. A
    /// container holds the kernels of one source file.
    pub containers: Vec<(Vec<Target>, usize)>,
    /// The NVIDIA targets for which some code is compressed with zstd.
    pub zstd_targets: Vec<Target>,
    /// Whether the file uses Vulkan and contains SPIR-V shaders, as llama.cpp's Vulkan backend does.
    pub has_vulkan: bool,
    /// The reference to the `.kpack` archives that hold the file's AMD kernels, if it has one.
    pub kpack: Option<Marker>,
    /// The targets whose `.kpack` archive lacks some or all kernels of this file. `None` if no archives were searched.
    pub empty_archives: Option<Vec<String>>,
    /// The name of each `.kpack` archive that cannot be read, with the error.
    pub broken_archives: Vec<(String, String)>,
    /// The system that the file's CPU code was built for. Standalone GPU code has none.
    pub platform: Option<Platform>,
    /// The libraries that the file needs. They are recorded only for a file with GPU code.
    pub needed: Vec<String>,
    /// What to tell the user about a file that gpuq does not look into, such as a tar archive.
    pub unexamined: Option<&'static str>,
    /// The vendor (if known) and a description of each kind of GPU code in the file that gpuq cannot read.
    pub unread: Vec<(Option<Vendor>, &'static str)>,
    /// The major and minor version in the name of the CUDA runtime that the file is dynamically linked to.
    pub linked_cuda: Option<(u32, u32)>,
    /// The oldest major version of CUDA that could have built the file's code.
    pub built_by_cuda: Option<u32>,
    /// Whether the file contains only GPU code, as a `.cubin` or `.hsaco` file does. A library typically ships one such
    /// file for each architecture, and loads only the file that matches the GPU.
    pub is_standalone: bool,
    /// The error that prevented reading the whole file.
    pub damage: Option<String>,
}

/// A library's reference to the `.kpack` archives that hold its kernels.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct Marker {
    /// The name under which the archives list the library's kernels.
    pub kernel_name: String,
    /// The paths of the archives, relative to the library's directory.
    pub kpack_search_paths: Vec<String>,
}

/// An operating system and a CPU, named as in a snapshot. The CPU is `None` if it is unknown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Platform {
    pub os: &'static str,
    pub cpu: Option<&'static str>,
}

fn too_many() -> io::Error {
    io::Error::other(format!("it has more targets than the limit of {MAX_TARGETS}"))
}

/// Inserts `target` into a sorted list, unless the list already contains it.
fn insert(targets: &mut Vec<Target>, target: Target) -> io::Result<()> {
    if let Err(position) = targets.binary_search(&target) {
        if targets.len() == MAX_TARGETS {
            return Err(too_many());
        }
        targets.insert(position, target);
    }
    Ok(())
}

impl Contents {
    pub fn add(&mut self, target: Target) -> io::Result<()> {
        insert(&mut self.targets, target)
    }

    pub fn add_container(&mut self, targets: Vec<Target>, is_linked: bool) -> io::Result<()> {
        targets.iter().try_for_each(|target| self.add(target.clone()))?;
        if is_linked {
            let is_full = self.containers.len() >= MAX_TARGETS;
            match self.containers.iter_mut().find(|(known, _)| *known == targets) {
                Some((_, count)) => *count += 1,
                None if is_full || targets.len() > 100 || targets.is_empty() => {}
                None => self.containers.push((targets.clone(), 1)),
            }
            return targets.into_iter().try_for_each(|target| insert(&mut self.linked, target));
        }
        if !self.unlinked.contains(&targets) {
            self.unlinked.push(targets);
        }
        if self.unlinked.iter().map(Vec::len).sum::<usize>() > MAX_TARGETS { Err(too_many()) } else { Ok(()) }
    }

    /// Returns the approximate number of bytes of memory that the target lists use.
    pub fn memory_size(&self) -> usize {
        let all = [&self.targets, &self.empty_targets, &self.linked].into_iter().chain(&self.unlinked);
        let all = all.chain(self.containers.iter().map(|(targets, _)| targets)).flatten();
        let names = self.needed.iter().chain(self.empty_archives.iter().flatten());
        let texts = names.chain(self.broken_archives.iter().flat_map(|(name, error)| [name, error]));
        all.map(|target| size_of_val(target) + target.to_string().len()).chain(texts.map(|text| text.len() + 24)).sum()
    }

    pub fn add_zstd(&mut self, target: Target) -> io::Result<()> {
        insert(&mut self.zstd_targets, target)
    }

    pub fn add_empty(&mut self, target: Target) -> io::Result<()> {
        insert(&mut self.empty_targets, target)
    }

    pub fn add_unread(&mut self, vendor: Option<Vendor>, what: &'static str) {
        if !self.unread.contains(&(vendor, what)) {
            self.unread.push((vendor, what));
        }
    }

    pub fn damaged(cause: impl ToString) -> Contents {
        Contents { damage: Some(cause.to_string()), ..Contents::default() }
    }

    pub fn is_empty(&self) -> bool {
        let has_code = !self.targets.is_empty() || !self.unread.is_empty() || self.has_vulkan || self.kpack.is_some();
        !has_code && self.damage.is_none() && self.unexamined.is_none()
    }
}
