//! [`RuntimeIndex`], the index that a runtime assigns to a device.

use std::fmt;

use super::backend::Backend;

/// The index of a device in one runtime, displayed as `hip:1` or `level-zero:0.1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct RuntimeIndex {
    /// The backend's name. This is a string because a snapshot from a newer gpuq may contain other backends.
    pub backend: String,
    /// The device index that programs using this runtime see.
    pub index: u32,
    /// The index of the subdevice within the device, if the runtime lists it as a subdevice.
    pub subindex: Option<u32>,
}

impl RuntimeIndex {
    pub(crate) fn parse(text: &str) -> Option<RuntimeIndex> {
        let (backend, number) = text.split_once(':')?;
        let (index, subindex) = parse_index(number)?;
        Some(RuntimeIndex { backend: backend.into(), index, subindex })
    }

    pub(crate) fn is_of(&self, backend: Backend) -> bool {
        self.backend == backend.name()
    }
}

/// Parses an index with an optional subindex, such as `1` or `1.0`.
pub fn parse_index(text: &str) -> Option<(u32, Option<u32>)> {
    match text.split_once('.') {
        Some((index, subindex)) => Some((index.parse().ok()?, Some(subindex.parse().ok()?))),
        None => Some((text.parse().ok()?, None)),
    }
}

impl fmt::Display for RuntimeIndex {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.backend, self.index)?;
        self.subindex.map_or(Ok(()), |subindex| write!(f, ".{subindex}"))
    }
}
