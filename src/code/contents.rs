//! What one file was found to hold.

use std::io;

use super::target::Target;
use crate::model::Vendor;

/// Real libraries have a few dozen.
const MAX_TARGETS: usize = 1000;
pub const MAX_TARGET_LENGTH: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// Sorted, each once.
    pub targets: Vec<Target>,
    /// Those of containers that have no code. They are listed, as cuobjdump lists them, and never judged.
    pub empty_targets: Vec<Target>,
    /// The targets of NVIDIA's containers that are ready to load.
    pub linked: Vec<Target>,
    /// The targets of each of those that the driver must link together, each set once.
    pub unlinked: Vec<Vec<Target>>,
    /// Whether some of NVIDIA's code is compressed with zstd.
    pub has_zstd: bool,
    /// Code in a layout that gpuq cannot read, and whose it is if that is known.
    pub unread: Vec<(Option<Vendor>, &'static str)>,
    /// The major version of the CUDA runtime that it links to.
    pub linked_cuda: Option<u32>,
    /// The least major version of CUDA that can have built its code.
    pub built_by_cuda: Option<u32>,
    /// Whether it is GPU code alone, which some library loads if it suits the GPU.
    pub is_loose: bool,
    /// Why it could not be read to its end.
    pub damage: Option<String>,
}

fn too_many() -> io::Error {
    io::Error::other(format!("it has more targets than the limit of {MAX_TARGETS}"))
}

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
            return targets.into_iter().try_for_each(|target| insert(&mut self.linked, target));
        }
        if !self.unlinked.contains(&targets) {
            self.unlinked.push(targets);
        }
        if self.unlinked.iter().map(Vec::len).sum::<usize>() > MAX_TARGETS { Err(too_many()) } else { Ok(()) }
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        let all = [&self.targets, &self.empty_targets, &self.linked].into_iter().chain(&self.unlinked).flatten();
        all.map(|target| size_of_val(target) + target.to_string().len()).sum()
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
        self.targets.is_empty() && self.unread.is_empty() && self.damage.is_none()
    }
}
