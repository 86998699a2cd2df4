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

/// Runs a call that fills a struct, and returns the struct. The struct is followed by 4 KiB of padding, in case an
/// unknown HIP release writes a longer one.
fn padded<T: Default>(call: impl FnOnce(*mut T) -> Outcome<()>) -> Outcome<T> {
    #[repr(C)]
    struct Padded<T>(T, [u8; 4096]);
    Ok(filled(Padded(T::default(), [0; 4096]), |out| call((&raw mut *out).cast()))?.0)
}

impl<'a> Api<'a> {
    pub fn new(library: libloading::Library, reporter: &'a Reporter) -> Api<'a> {
        // SAFETY: the function types were generated from HIP's headers. Every symbol is optional, so loading cannot
        // fail.
        let library = unsafe { Library::from_library(library) }.expect("every symbol is optional");
        Api { library, caller: Caller { reporter, meanings: MEANINGS } }
    }

    /// Returns the number of devices. This call also initializes the HIP runtime.
    pub fn device_count(&self) -> Outcome<u32> {
        // SAFETY: the call writes one int, and the pointer refers to a local int.
        device_count("hipGetDeviceCount", filled(0, |count| unsafe { call!(self, hipGetDeviceCount(count)) })?)
    }

    pub fn runtime_version(&self) -> Outcome<i32> {
        // SAFETY: the call writes one int, and the pointer refers to a local int.
        filled(0, |version| unsafe { call!(self, hipRuntimeGetVersion(version)) })
    }

    pub fn bus_id(&self, device: u32) -> Outcome<String> {
        // SAFETY: the call writes at most the given length, which is the size of the buffer.
        let id = filled([0; 64], |id| unsafe { call!(self, hipDeviceGetPCIBusId(id.as_mut_ptr(), 64, device as i32)) });
        Ok(text(&id?))
    }

    /// Returns the device's UUID as 16 hex digits, or `XX` if the device has no UUID.
    pub fn uuid(&self, device: u32) -> Outcome<String> {
        // SAFETY: the call writes one `hipUUID`, and the pointer refers to a local value of that type.
        let uuid = filled(hipUUID::default(), |uuid| unsafe { call!(self, hipDeviceGetUuid(uuid, device as i32)) });
        Ok(text(&uuid?.bytes))
    }

    /// Returns whether the library has the properties struct of HIP 6 and later, which `hipGetDevicePropertiesR0600`
    /// fills. Plain `hipGetDeviceProperties` always fills the HIP 5 struct, even in HIP 6 and 7.
    pub fn has_new_layout(&self) -> bool {
        self.library.hipGetDevicePropertiesR0600.is_ok()
    }

    pub fn new_properties(&self, device: u32) -> Outcome<hipDeviceProp_tR0600> {
        // SAFETY: the call writes one struct with the layout of the return type, and `padded` provides the space.
        padded(|out| unsafe { call!(self, hipGetDevicePropertiesR0600(out, device as i32)) })
    }

    pub fn old_properties(&self, device: u32) -> Outcome<hipDeviceProp_tR0000> {
        // SAFETY: the call writes one struct with the layout of the return type, and `padded` provides the space.
        padded(|out| unsafe { call!(self, hipGetDeviceProperties(out, device as i32)) })
    }

    pub fn has_images(&self, device: u32) -> Outcome<bool> {
        let attribute = hipDeviceAttributeImageSupport;
        // SAFETY: for this attribute the call writes one int, and the pointer refers to a local int.
        Ok(filled(0, |has| unsafe { call!(self, hipDeviceGetAttribute(has, attribute, device as i32)) })? != 0)
    }

    /// Selects the device, and returns its free and total memory. On Linux, neither call creates a queue on the GPU.
    pub fn memory(&self, device: u32) -> Outcome<Memory<usize>> {
        // SAFETY: the call takes only an integer, and no pointers.
        unsafe { call!(self, hipSetDevice(device as i32)) }?;
        // SAFETY: the call writes two `size_t` values, and each pointer refers to a local `usize`.
        filled(Memory::default(), |Memory { free, total }| unsafe { call!(self, hipMemGetInfo(free, total)) })
    }

    pub fn can_access_peer(&self, device: u32, peer: u32) -> Outcome<bool> {
        // SAFETY: the call writes one int, and the pointer refers to a local int.
        Ok(filled(0, |can| unsafe { call!(self, hipDeviceCanAccessPeer(can, device as i32, peer as i32)) })? != 0)
    }
}
