//! Runs the kernels of `gpuq test` through HIP.
#![allow(unsafe_code)]

use std::ffi::c_char;
use std::path::PathBuf;
use std::ptr::null;

use super::comgr;
use crate::backend::reporter::Reporter;
use crate::backend::self_test::device::*;
use crate::backend::self_test::functions::{Errors, Functions, Handle, functions, pinned, symbols_of, written};
use crate::backend::test_protocol::TestDevice;

static ERRORS: Errors = Errors {
    inconclusive: &[(2, "out of memory"), (217, "peer access unsupported"), (801, "not supported")],
    faults: &[(214, "uncorrectable ECC error"), (700, "illegal address"), (719, "launch failed")],
};

functions! {
    struct Api;
    hipRuntimeGetVersion(version: *mut i32);
    hipSetDevice(device: u32);
    hipDeviceSynchronize();
    hipDeviceCanAccessPeer(can: *mut i32, device: u32, peer: u32);
    hipDeviceEnablePeerAccess(peer: u32, flags: u32);
    hipDeviceDisablePeerAccess(peer: u32);
    hipModuleLoadData(module: *mut Handle, image: *const u8);
    hipModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    hipMalloc(address: *mut Handle, bytes: usize);
    hipHostMalloc(address: *mut Handle, bytes: usize, flags: u32);
    hipMemcpyHtoD(to: Handle, from: *const u32, bytes: usize);
    hipMemcpyDtoH(to: *mut u32, from: Handle, bytes: usize);
    hipMemcpyPeer(to: Handle, to_device: u32, from: Handle, from_device: u32, bytes: usize);
    hipModuleLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, arguments: *const *const u8, extra: *const u8
    );
}

struct Hip<'a> {
    api: Api<'a>,
    path: PathBuf,
    reporter: &'a Reporter,
}

pub fn start<'a>(reload: Reload, reporter: &'a Reporter) -> Tested<Box<dyn Runtime + 'a>> {
    let (library, path) = reload()?;
    Ok(Box::new(Hip { api: Api(Functions::new(symbols_of(library), reporter, &ERRORS)), path, reporter }))
}

impl Runtime for Hip<'_> {
    fn open(&self, device: &TestDevice) -> Tested<Box<dyn Gpu + '_>> {
        let mut gpu = Device { api: &self.api, index: device.index, kernels: Vec::new() };
        let api = gpu.current()?;
        let explain = |problem| cannot_compile(problem, comgr::NOT_FOUND, comgr::INSTALL);
        // SAFETY: the code object is never freed, the names end with a NUL, and each call writes one value to a local.
        unsafe {
            let version = written(|version| api.hipRuntimeGetVersion(version))?;
            let code = comgr::compile(&self.path, version, &device.target, self.reporter).map_err(explain)?.leak();
            let module = written(|module| api.hipModuleLoadData(module, code.as_ptr())).map_err(explain)?;
            for name in KERNEL_NAMES {
                let kernel = written(|function| api.hipModuleGetFunction(function, module, name.as_ptr()));
                gpu.kernels.push(kernel.map_err(explain)?);
            }
        }
        Ok(Box::new(gpu))
    }

    fn claims_access(&self, device: u32, peer: u32) -> Tested<bool> {
        // SAFETY: the call writes one int to a local.
        Ok(written(|can| unsafe { self.api.hipDeviceCanAccessPeer(can, device, peer) })? != 0)
    }
}

struct Device<'a> {
    api: &'a Api<'a>,
    index: u32,
    kernels: Vec<Handle>,
}

impl<'a> Device<'a> {
    fn current(&self) -> Tested<&'a Api<'a>> {
        // SAFETY: the call takes only an integer.
        unsafe { self.api.hipSetDevice(self.index) }.map(|()| self.api)
    }
}

impl Gpu for Device<'_> {
    fn allocate(&self, bytes: usize) -> Tested<Handle> {
        // SAFETY: the call writes one address to a local.
        written(|address| unsafe { self.current()?.hipMalloc(address, bytes) })
    }

    fn allocate_pinned(&self, words: usize) -> Tested<&'static mut [u32]> {
        // SAFETY: the call writes the address of a new allocation of that size to a local.
        unsafe { pinned(written(|address| self.current()?.hipHostMalloc(address, words * 4, 0))?, words) }
    }

    fn upload(&self, from: &[u32], to: Buffer) -> Tested<()> {
        // SAFETY: the call reads only the slice, and returns when it has finished.
        unsafe { self.current()?.hipMemcpyHtoD(to.handle, from.as_ptr(), size_of_val(from)) }
    }

    fn download(&self, from: Buffer, to: &mut [u32]) -> Tested<()> {
        // SAFETY: the call writes only the slice, and returns when it has finished.
        unsafe { self.current()?.hipMemcpyDtoH(to.as_mut_ptr(), from.handle, size_of_val(to)) }
    }

    fn launch(&self, work: &Work) -> Tested<()> {
        let arguments: Vec<_> = work.arguments().into_iter().map(|(address, _)| address).collect();
        let (api, kernel, groups) = (self.current()?, self.kernels[work.kernel as usize], work.items() / GROUP_SIZE);
        // SAFETY: the call copies one argument for each of the kernel's parameters before it returns.
        unsafe { api.hipModuleLaunchKernel(kernel, groups, 1, 1, GROUP_SIZE, 1, 1, 0, 0, arguments.as_ptr(), null()) }
    }

    fn wait(&self) -> Tested<()> {
        // SAFETY: the call takes no arguments.
        unsafe { self.current()?.hipDeviceSynchronize() }
    }

    fn set_peer_access(&self, peer: u32, is_enabled: bool) -> Tested<()> {
        let api = self.current()?;
        // SAFETY: the calls take only integers.
        unsafe {
            if is_enabled { api.hipDeviceEnablePeerAccess(peer, 0) } else { api.hipDeviceDisablePeerAccess(peer) }
        }
    }

    fn copy_to_peer(&self, from: Buffer, peer: u32, to: Buffer) -> Tested<()> {
        // SAFETY: the call accesses no host memory.
        unsafe { self.current()?.hipMemcpyPeer(to.handle, peer, from.handle, self.index, from.bytes) }?;
        self.wait()
    }
}
