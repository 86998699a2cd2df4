//! Safe wrappers around the OpenCL calls that gpuq makes.
//!
//! An installed driver (ICD) is called directly, because the ICD loader would load all other drivers into this process
//! too. An ICD exports few symbols: its functions are in a dispatch table that each of its handles points to.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::null_mut;

use super::bindings::{CL_DEVICE_TYPE_ALL, Library, cl_device_id, cl_device_type, cl_int, cl_platform_id, cl_uint};
use crate::backend::call::{Caller, Outcome, device_count, filled, plausible};
use crate::backend::reporter::Reporter;

const MEANINGS: &[(i64, &str)] =
    &[(-1, "device not found"), (-6, "out of host memory"), (-30, "invalid value"), (-1001, "no platform")];
const NONE_FOUND: [i64; 2] = [-1, -1001];
const OUT_OF_HOST_MEMORY: i64 = -6;
/// The size limit for the result of a query. The longest real result, the extension list, is a few KiB.
const MAX_RESULT_BYTES: u32 = 16 << 10;

type GetPlatforms = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
type GetInfo<Handle> = unsafe extern "C" fn(Handle, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
type GetDevices =
    unsafe extern "C" fn(cl_platform_id, cl_device_type, cl_uint, *mut cl_device_id, *mut cl_uint) -> cl_int;

/// The first fields of the dispatch table `cl_icd_dispatch`, whose field order never changes.
#[repr(C)]
#[derive(Clone, Copy)]
struct Functions {
    _platforms: Option<GetPlatforms>,
    platform_info: Option<GetInfo<cl_platform_id>>,
    devices: Option<GetDevices>,
    device_info: Option<GetInfo<cl_device_id>>,
}

pub struct Api<'a> {
    library: Library,
    caller: Caller<'a>,
}

#[derive(Clone, Copy)]
pub struct Platform(cl_platform_id, Functions);
#[derive(Clone, Copy)]
pub struct Device(cl_device_id, Functions);

impl Device {
    pub fn handle(self) -> usize {
        self.0 as usize
    }
}

impl<'a> Api<'a> {
    pub fn new(library: libloading::Library, reporter: &'a Reporter) -> Api<'a> {
        // SAFETY: the symbols have the types declared in OpenCL's headers. All are optional, so this cannot fail.
        let library = unsafe { Library::from_library(library) }.expect("every symbol is optional");
        Api { library, caller: Caller { reporter, meanings: MEANINGS } }
    }

    /// Returns the `clIcdGetPlatformIDsKHR` function of an installable driver (ICD). An ICD loader or a standalone
    /// driver does not have it.
    fn driver_entry(&self) -> Option<GetPlatforms> {
        let mut address = null_mut();
        let lookup = self.library.clGetExtensionFunctionAddress.as_ref().ok();
        let looked_up = self.caller.invoke("clGetExtensionFunctionAddress", lookup, |lookup| {
            // SAFETY: the function only reads the NUL-terminated string.
            address = unsafe { lookup(c"clIcdGetPlatformIDsKHR".as_ptr()) };
            0
        });
        // SAFETY: cl_khr_icd specifies that the address is null or points to a function of this type.
        looked_up.ok().and(unsafe { std::mem::transmute::<*mut c_void, Option<GetPlatforms>>(address) })
    }

    pub fn is_installed_driver(&self) -> bool {
        self.driver_entry().is_some()
    }

    pub fn platforms(&self) -> Outcome<Vec<Platform>> {
        let exported = Functions {
            _platforms: None,
            platform_info: self.library.clGetPlatformInfo.as_ref().ok().copied(),
            devices: self.library.clGetDeviceIDs.as_ref().ok().copied(),
            device_info: self.library.clGetDeviceInfo.as_ref().ok().copied(),
        };
        let entry = self.driver_entry();
        let (name, function) = match entry {
            Some(_) => ("clIcdGetPlatformIDsKHR", entry),
            None => ("clGetPlatformIDs", self.library.clGetPlatformIDs.as_ref().ok().copied()),
        };
        // SAFETY: the call writes the count, or at most `capacity` handles. cl_khr_icd specifies that each handle of an
        // installable driver starts with a pointer to its dispatch table.
        unsafe {
            let handles =
                match self.handles(name, function, |get, capacity, handles, count| get(capacity, handles, count)) {
                    // Intel's driver returns this error when it finds no GPU.
                    Err(error) if error.code() == Some(OUT_OF_HOST_MEMORY) => Vec::new(),
                    handles => handles?,
                };
            let functions =
                |handle: cl_platform_id| if entry.is_some() { **handle.cast::<*const Functions>() } else { exported };
            Ok(handles.into_iter().map(|handle| Platform(handle, functions(handle))).collect())
        }
    }

    pub fn devices(&self, Platform(platform, functions): Platform) -> Outcome<Vec<Device>> {
        let handles = self.handles("clGetDeviceIDs", functions.devices, |get, capacity, handles, count| {
            // SAFETY: the platform came from this library, and the call writes the count or at most `capacity` handles.
            unsafe { get(platform, CL_DEVICE_TYPE_ALL.into(), capacity, handles, count) }
        });
        Ok(handles?.into_iter().map(|handle| Device(handle, functions)).collect())
    }

    pub fn platform_info(&self, Platform(platform, functions): Platform, parameter: cl_uint) -> Outcome<Vec<u8>> {
        self.info("clGetPlatformInfo", functions.platform_info, platform, parameter)
    }

    pub fn device_info(&self, Device(device, functions): Device, parameter: cl_uint) -> Outcome<Vec<u8>> {
        self.info("clGetDeviceInfo", functions.device_info, device, parameter)
    }

    fn handles<F: Copy, T>(
        &self,
        name: &'static str,
        function: Option<F>,
        get: impl Fn(F, cl_uint, *mut *mut T, *mut cl_uint) -> cl_int,
    ) -> Outcome<Vec<*mut T>> {
        let query =
            |capacity, handles, count| self.caller.invoke(name, function, |f| get(f, capacity, handles, count).into());
        let count = match filled(0, |count| query(0, null_mut(), count)) {
            Err(error) if error.code().is_some_and(|code| NONE_FOUND.contains(&code)) => 0,
            count => device_count(name, count?)?,
        };
        let mut handles = vec![null_mut(); count as usize];
        if count > 0 {
            query(count, handles.as_mut_ptr(), null_mut())?;
        }
        handles.retain(|handle: &*mut T| !handle.is_null());
        Ok(handles)
    }

    fn info<H: Copy>(
        &self,
        name: &'static str,
        function: Option<GetInfo<H>>,
        handle: H,
        parameter: cl_uint,
    ) -> Outcome<Vec<u8>> {
        let query = |capacity, bytes, size| {
            // SAFETY: the handle came from this library, and the call writes the size or at most `capacity` bytes.
            self.caller.invoke(name, function, |get| unsafe { get(handle, parameter, capacity, bytes, size) }.into())
        };
        let size = filled(0, |size| query(0, null_mut(), size))?;
        let mut bytes = vec![0u8; plausible(name, i64::try_from(size).unwrap_or(i64::MAX), MAX_RESULT_BYTES)? as usize];
        if size > 0 {
            query(size, bytes.as_mut_ptr().cast(), null_mut())?;
        }
        Ok(bytes)
    }
}
