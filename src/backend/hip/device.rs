//! What HIP's rows read from. Each call is made once, when the first row needs it.

use std::cell::OnceCell;

use super::api::Api;
use super::bindings::{hipDeviceProp_tR0000, hipDeviceProp_tR0600};
use crate::backend::call::{Memory, Outcome, Peers, once};
use crate::model::{Missing, Reading};

/// The layout of HIP 6 and later, or that of HIP 5.
pub enum Properties {
    New(Box<hipDeviceProp_tR0600>),
    Old(Box<hipDeviceProp_tR0000>),
}

/// A field that both layouts have.
macro_rules! field {
    ($properties:expr, $field:ident) => {
        match $properties {
            $crate::backend::hip::device::Properties::New(properties) => properties.$field,
            $crate::backend::hip::device::Properties::Old(properties) => properties.$field,
        }
    };
}
pub(super) use field;

pub struct Device<'a> {
    pub api: &'a Api<'a>,
    pub index: u32,
    pub runtime_version: Outcome<i32>,
    device_count: u32,
    properties: OnceCell<Outcome<Properties>>,
    has_images: OnceCell<Outcome<bool>>,
    memory: OnceCell<Outcome<Memory<usize>>>,
    peers: OnceCell<Outcome<Peers>>,
}

impl<'a> Device<'a> {
    pub fn new(api: &'a Api<'a>, index: u32, device_count: u32, runtime_version: Outcome<i32>) -> Device<'a> {
        let (properties, has_images, memory, peers) = Default::default();
        Device { api, index, runtime_version, device_count, properties, has_images, memory, peers }
    }

    pub fn properties(&self) -> Outcome<&Properties> {
        once(&self.properties, || match self.api.has_new_layout() {
            true => Ok(Properties::New(self.api.new_properties(self.index)?.into())),
            false => Ok(Properties::Old(self.api.old_properties(self.index)?.into())),
        })
    }

    /// For a field that the old layout lacks.
    pub fn new_properties(&self) -> Reading<&hipDeviceProp_tR0600> {
        match self.properties() {
            Ok(Properties::New(properties)) => Ok(properties),
            Err(error) if self.api.has_new_layout() => Err(error.into()),
            Ok(Properties::Old(_)) | Err(_) => Err(Missing::not_applicable()),
        }
    }

    /// For a chip without texture units, such as gfx942, HIP 5.7 to 7.2 copy uninitialised memory into these fields.
    pub fn image_limits(&self) -> Reading<&Properties> {
        let properties = self.properties()?;
        let has_images = once(&self.has_images, || self.api.has_images(self.index))?;
        if *has_images { Ok(properties) } else { Err(Missing::other("the GPU has no image support")) }
    }

    /// For such a field that the old layout lacks.
    pub fn new_image_limits(&self) -> Reading<&hipDeviceProp_tR0600> {
        let properties = self.new_properties()?;
        self.image_limits().map(|_| properties)
    }

    pub fn memory(&self) -> Outcome<&Memory<usize>> {
        once(&self.memory, || self.api.memory(self.index))
    }

    pub fn peers(&self) -> Outcome<Peers> {
        let all = (0..self.device_count).map(|index| (index, index));
        once(&self.peers, || Peers::ask(self.index, all, |peer| self.api.can_access_peer(self.index, peer))).cloned()
    }
}

/// `6.3.42134` for 60342134.
pub fn version_text(raw: i32) -> String {
    format!("{}.{}.{}", raw / 10_000_000, raw / 100_000 % 100, raw % 100_000)
}
