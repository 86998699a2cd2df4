//! A safe wrapper around the calls that gpuq makes to CUDA's driver API.
#![allow(unsafe_code)]

use super::bindings::{CUdevice, CUdevice_attribute, CUlimit, CUuuid, Library};
use crate::backend::call::{Caller, Memory, Outcome, bytes, call, device_count, filled, text, uuid_text};
use crate::backend::reporter::Reporter;

const MEANINGS: &[(i64, &str)] = &[
    (1, "invalid value"),
    (2, "out of memory"),
    (3, "not initialized"),
    (34, "stub library"),
    (46, "device busy or unavailable"),
    (100, "no device"),
    (101, "invalid device"),
    (215, "unsupported limit"),
    (304, "operating system call failed"),
    (801, "not supported"),
    (802, "system not ready"),
    (803, "driver mismatch"),
    (804, "forward compatibility not supported"),
    (999, "unknown error"),
];

/// The name of the CUDA function that opens a device's primary context.
pub const OPEN_CONTEXT: &str = "cuDevicePrimaryCtxRetain";

pub struct Api<'a> {
    library: Library,
    caller: Caller<'a>,
}

/// A device's primary context, which stays current until this value is dropped. A context uses about 500 MiB of GPU
/// memory.
pub struct Context<'a> {
    api: &'a Api<'a>,
    device: CUdevice,
}

impl<'a> Api<'a> {
    pub fn new(library: libloading::Library, reporter: &'a Reporter) -> Api<'a> {
        // SAFETY: the function types were generated from cuda.h. Every symbol is optional, so loading cannot fail.
        let library = unsafe { Library::from_library(library) }.expect("every symbol is optional");
        Api { library, caller: Caller { reporter, meanings: MEANINGS } }
    }

    pub fn init(&self) -> Outcome<()> {
        // SAFETY: the call takes no pointers. Its only argument is a set of flags, which must be 0.
        unsafe { call!(self, cuInit(0)) }
    }

    pub fn driver_version(&self) -> Outcome<i32> {
        // SAFETY: the call writes one int, and the pointer refers to a local int.
        filled(0, |version| unsafe { call!(self, cuDriverGetVersion(version)) })
    }

    pub fn device_count(&self) -> Outcome<u32> {
        // SAFETY: the call writes one int, and the pointer refers to a local int.
        device_count("cuDeviceGetCount", filled(0, |count| unsafe { call!(self, cuDeviceGetCount(count)) })?)
    }

    pub fn device(&self, index: u32) -> Outcome<CUdevice> {
        // SAFETY: the call writes one int, and the pointer refers to a local int.
        filled(0, |device| unsafe { call!(self, cuDeviceGet(device, index as i32)) })
    }

    pub fn name(&self, device: CUdevice) -> Outcome<String> {
        // SAFETY: the call writes at most the given length, which is the size of the buffer.
        Ok(text(&filled([0; 256], |name| unsafe { call!(self, cuDeviceGetName(name.as_mut_ptr(), 256, device)) })?))
    }

    pub fn bus_id(&self, device: CUdevice) -> Outcome<String> {
        // SAFETY: the call writes at most the given length, which is the size of the buffer.
        Ok(text(&filled([0; 64], |id| unsafe { call!(self, cuDeviceGetPCIBusId(id.as_mut_ptr(), 64, device)) })?))
    }

    /// Returns the device's UUID. For a MIG slice, a driver that has the `_v2` function returns the slice's own UUID.
    pub fn uuid(&self, device: CUdevice) -> Outcome<String> {
        // SAFETY: each call writes one `CUuuid`, and the pointer refers to a local value of that type.
        let uuid = filled(CUuuid::default(), |uuid| unsafe {
            match call!(self, cuDeviceGetUuid_v2(uuid, device)) {
                Err(error) if error.is_missing_symbol() => call!(self, cuDeviceGetUuid(uuid, device)),
                outcome => outcome,
            }
        });
        Ok(uuid_text(&bytes(&uuid?.bytes)))
    }

    pub fn total_memory(&self, device: CUdevice) -> Outcome<usize> {
        // SAFETY: the call writes one `size_t`, and the pointer refers to a local `usize`.
        filled(0, |total| unsafe { call!(self, cuDeviceTotalMem_v2(total, device)) })
    }

    pub fn attribute(&self, device: CUdevice, attribute: CUdevice_attribute) -> Outcome<i32> {
        // SAFETY: the call writes one int, and the pointer refers to a local int.
        filled(0, |value| unsafe { call!(self, cuDeviceGetAttribute(value, attribute, device)) })
    }

    pub fn can_access_peer(&self, device: CUdevice, peer: CUdevice) -> Outcome<bool> {
        // SAFETY: the call writes one int, and the pointer refers to a local int.
        Ok(filled(0, |can| unsafe { call!(self, cuDeviceCanAccessPeer(can, device, peer)) })? != 0)
    }

    pub fn context(&'a self, device: CUdevice) -> Outcome<Context<'a>> {
        // SAFETY: the call writes one handle, and the pointer refers to a local handle.
        let handle = filled(std::ptr::null_mut(), |out| unsafe { call!(self, cuDevicePrimaryCtxRetain(out, device)) })?;
        let context = Context { api: self, device };
        // SAFETY: the handle is valid, because the context was retained above and has not been released.
        unsafe { call!(self, cuCtxSetCurrent(handle)) }.map(|()| context)
    }
}

impl Context<'_> {
    pub fn limit(&self, limit: CUlimit) -> Outcome<usize> {
        // SAFETY: the call writes one `size_t`, and the pointer refers to a local `usize`.
        filled(0, |value| unsafe { call!(self.api, cuCtxGetLimit(value, limit)) })
    }

    pub fn memory(&self) -> Outcome<Memory<usize>> {
        // SAFETY: the call writes two `size_t` values, and each pointer refers to a local `usize`.
        filled(Memory::default(), |Memory { free, total }| unsafe { call!(self.api, cuMemGetInfo_v2(free, total)) })
    }
}

impl Drop for Context<'_> {
    fn drop(&mut self) {
        // SAFETY: this release matches the retain in `Api::context`. An error is ignored, because the context is also
        // released when the process exits.
        let _ = unsafe { call!(self.api, cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}
