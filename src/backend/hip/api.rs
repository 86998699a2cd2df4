//! A safe wrapper around the HIP calls that gpuq makes.
#![allow(unsafe_code)]

use super::bindings::{Library, hipDeviceAttributeImageSupport, hipDeviceProp_tR0000, hipDeviceProp_tR0600, hipUUID};
use crate::backend::call::{Caller, Memory, Outcome, call, device_count, filled, text};
use crate::backend::reporter::Reporter;

const MEANINGS: &[(i64, &str)] = &[
    (1, "invalid value"),
    (2, "out of memory"),
    (3, "not initialized"),
    (100, "no device"),
    (101, "invalid device"),
    (801, "not supported"),
];

pub struct Api<'a> {
    library: Library,
    caller: Caller<'a>,
}

/// Room after a struct, in case a release that gpuq has not met writes a longer one.
#[repr(C)]
struct Padded<T>(T, [u8; 4096]);

impl<'a> Api<'a> {
    pub fn new(library: libloading::Library, reporter: &'a Reporter) -> Api<'a> {
        // SAFETY: the symbols have the types of HIP's headers. Each may be absent, so this cannot fail.
        let library = unsafe { Library::from_library(library) }.expect("every symbol is optional");
        Api { library, caller: Caller { reporter, meanings: MEANINGS } }
    }

    /// Also starts the runtime.
    pub fn device_count(&self) -> Outcome<u32> {
        // SAFETY: it writes one int.
        device_count("hipGetDeviceCount", filled(0, |count| unsafe { call!(self, hipGetDeviceCount(count)) })?)
    }

    pub fn runtime_version(&self) -> Outcome<i32> {
        // SAFETY: it writes one int.
        filled(0, |version| unsafe { call!(self, hipRuntimeGetVersion(version)) })
    }

    pub fn bus_id(&self, device: u32) -> Outcome<String> {
        // SAFETY: it writes no more than the length that it is given.
        let id = filled([0; 64], |id| unsafe { call!(self, hipDeviceGetPCIBusId(id.as_mut_ptr(), 64, device as i32)) });
        Ok(text(&id?))
    }

    /// Sixteen hex digits as text, or `XX`.
    pub fn uuid(&self, device: u32) -> Outcome<String> {
        // SAFETY: it writes one hipUUID.
        let uuid = filled(hipUUID::default(), |uuid| unsafe { call!(self, hipDeviceGetUuid(uuid, device as i32)) });
        Ok(text(&uuid?.bytes))
    }

    /// The layout goes by the symbol: HIP 6 and 7 keep the plain name for the old one.
    pub fn has_new_layout(&self) -> bool {
        self.library.hipGetDevicePropertiesR0600.is_ok()
    }

    pub fn new_properties(&self, device: u32) -> Outcome<hipDeviceProp_tR0600> {
        let blank = Padded(hipDeviceProp_tR0600::default(), [0; 4096]);
        // SAFETY: it writes one struct of this layout.
        Ok(filled(blank, |out| unsafe {
            call!(self, hipGetDevicePropertiesR0600((&raw mut *out).cast(), device as i32))
        })?
        .0)
    }

    pub fn old_properties(&self, device: u32) -> Outcome<hipDeviceProp_tR0000> {
        let blank = Padded(hipDeviceProp_tR0000::default(), [0; 4096]);
        // SAFETY: it writes one struct of this layout.
        Ok(filled(blank, |out| unsafe { call!(self, hipGetDeviceProperties((&raw mut *out).cast(), device as i32)) })?
            .0)
    }

    pub fn has_images(&self, device: u32) -> Outcome<bool> {
        let attribute = hipDeviceAttributeImageSupport;
        // SAFETY: it writes one int for this attribute.
        Ok(filled(0, |has| unsafe { call!(self, hipDeviceGetAttribute(has, attribute, device as i32)) })? != 0)
    }

    /// Neither call creates a queue.
    pub fn memory(&self, device: u32) -> Outcome<Memory<usize>> {
        // SAFETY: it takes an int.
        unsafe { call!(self, hipSetDevice(device as i32)) }?;
        // SAFETY: it writes two sizes.
        filled(Memory::default(), |Memory { free, total }| unsafe { call!(self, hipMemGetInfo(free, total)) })
    }

    pub fn can_access_peer(&self, device: u32, peer: u32) -> Outcome<bool> {
        // SAFETY: it writes one int.
        Ok(filled(0, |can| unsafe { call!(self, hipDeviceCanAccessPeer(can, device as i32, peer as i32)) })? != 0)
    }
}
