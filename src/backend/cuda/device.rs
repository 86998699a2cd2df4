//! `Device`, the CUDA device from which the keys in `facts.rs` are read.

use std::cell::OnceCell;

use super::api::Api;
use super::bindings::{CUdevice, CUdevice_attribute};
use crate::backend::call::{Outcome, Peers, once};

pub struct Device<'a> {
    pub api: &'a Api<'a>,
    pub index: u32,
    pub handle: CUdevice,
    pub driver_version: Outcome<i32>,
    /// The index and handle of every CUDA device, for the peer access queries.
    pub all: &'a [(u32, CUdevice)],
    pub peers: OnceCell<Outcome<Peers>>,
}

impl Device<'_> {
    pub fn attribute(&self, attribute: CUdevice_attribute) -> Outcome<i32> {
        self.api.attribute(self.handle, attribute)
    }

    pub fn attributes(&self, attributes: &[CUdevice_attribute]) -> Outcome<Vec<i32>> {
        attributes.iter().map(|&attribute| self.attribute(attribute)).collect()
    }

    pub fn peers(&self) -> Outcome<Peers> {
        let can_access = |peer| self.api.can_access_peer(self.handle, peer);
        once(&self.peers, || Peers::ask(self.index, self.all.iter().copied(), can_access)).cloned()
    }
}

/// Formats a raw CUDA version number. For example, 13000 becomes `13.0`.
pub fn version_text(raw: i32) -> String {
    format!("{}.{}", raw / 1000, raw % 1000 / 10)
}
