//! `Device`, the HIP device from which the keys in `facts.rs` are read. A call whose result several keys share is made
//! once, when the first key needs it.

use std::cell::OnceCell;

use super::api::Api;
use super::bindings::{hipDeviceArch_t, hipDeviceProp_tR0000, hipDeviceProp_tR0600};
use crate::backend::call::{Memory, Outcome, Peers, once};
use crate::model::{Missing, Reading};

/// A device's properties struct. `New` is the layout of HIP 6 and later, and `Old` is the layout of HIP 5.
pub enum Properties {
    New(Box<hipDeviceProp_tR0600>),
    Old(Box<hipDeviceProp_tR0000>),
}

/// Reads a field that exists in both layouts of `Properties`.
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

    /// Returns the properties in the HIP 6 layout, for reading a field that HIP 5 lacks. On HIP 5, the result is "not
    /// applicable".
    pub fn new_properties(&self) -> Reading<&hipDeviceProp_tR0600> {
        match self.properties() {
            Ok(Properties::New(properties)) => Ok(properties),
            Err(error) if self.api.has_new_layout() => Err(error.into()),
            Ok(Properties::Old(_)) | Err(_) => Err(Missing::not_applicable()),
        }
    }

    /// Returns the properties for reading a texture or surface limit, or an error if the GPU does not support images.
    /// On a GPU without texture units, such as gfx942, HIP 5.7 to 7.2 copy uninitialized memory into those fields.
    pub fn image_limits(&self) -> Reading<&Properties> {
        let properties = self.properties()?;
        let has_images = once(&self.has_images, || self.api.has_images(self.index))?;
        if *has_images { Ok(properties) } else { Err(Missing::other("the GPU has no image support")) }
    }

    /// Returns the properties for reading a texture or surface limit that exists only in the HIP 6 layout.
    pub fn new_image_limits(&self) -> Reading<&hipDeviceProp_tR0600> {
        let properties = self.new_properties()?;
        self.image_limits().map(|_| properties)
    }

    pub fn arch(&self) -> Outcome<hipDeviceArch_t> {
        Ok(field!(self.properties()?, arch))
    }

    pub fn memory(&self) -> Outcome<&Memory<usize>> {
        once(&self.memory, || self.api.memory(self.index))
    }

    pub fn peers(&self) -> Outcome<Peers> {
        let all = (0..self.device_count).map(|index| (index, index));
        once(&self.peers, || Peers::ask(self.index, all, |peer| self.api.can_access_peer(self.index, peer))).cloned()
    }
}

/// Formats a raw HIP version number. For example, 60342134 becomes `6.3.42134`.
pub fn version_text(raw: i32) -> String {
    format!("{}.{}.{}", raw / 10_000_000, raw / 100_000 % 100, raw % 100_000)
}
