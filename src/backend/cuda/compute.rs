//! Runs the kernels of `gpuq test` through the CUDA driver API. The driver compiles their PTX.
#![allow(unsafe_code)]

use std::ffi::c_char;
use std::ptr::null;

use crate::backend::reporter::Reporter;
use crate::backend::self_test::device::*;
use crate::backend::self_test::functions::{Errors, Functions, Handle, functions, pinned, symbols_of, written};
use crate::backend::test_protocol::TestDevice;

const NO_COMPILER: &str = "no PTX compiler";
const INSTALL: &str =
    "install libnvidia-ptxjitcompiler from the same driver release (on Debian, libnvidia-ptxjitcompiler1)";

static ERRORS: Errors = Errors {
    inconclusive: &[
        (2, "out of memory"),
        (46, "device busy or unavailable"),
        (217, "peer access unsupported"),
        (221, NO_COMPILER),
        (223, "JIT compilation disabled"),
        (711, "too many peers"),
        (801, "not supported"),
    ],
    faults: &[
        (214, "uncorrectable ECC error"),
        (220, "uncorrectable NVLink error"),
        (700, "illegal address"),
        (702, "launch timed out"),
        (715, "illegal instruction"),
        (719, "launch failed"),
    ],
};

functions! {
    struct Cuda;
    cuInit(flags: u32);
    cuDeviceGet(device: *mut i32, index: u32);
    cuDeviceCanAccessPeer(can: *mut i32, device: i32, peer: i32);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    cuCtxSetCurrent(context: Handle);
    cuCtxSynchronize();
    cuCtxEnablePeerAccess(peer: Handle, flags: u32);
    cuCtxDisablePeerAccess(peer: Handle);
    cuModuleLoadData(module: *mut Handle, image: *const u8);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuMemAlloc_v2(address: *mut Handle, bytes: usize);
    cuMemAllocHost_v2(address: *mut Handle, bytes: usize);
    cuMemcpyHtoD_v2(to: Handle, from: *const u32, bytes: usize);
    cuMemcpyDtoH_v2(to: *mut u32, from: Handle, bytes: usize);
    cuMemcpyPeer(to: Handle, to_context: Handle, from: Handle, from_context: Handle, bytes: usize);
    cuLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, arguments: *const *const u8, extra: *const u8
    );
}

pub fn start<'a>(reload: Reload, reporter: &'a Reporter) -> Tested<Box<dyn Runtime + 'a>> {
    let cuda = Cuda(Functions::new(symbols_of(reload()?.0), reporter, &ERRORS));
    // SAFETY: the call takes only flags.
    unsafe { cuda.cuInit(0) }?;
    Ok(Box::new(cuda))
}

impl Cuda<'_> {
    fn device(&self, index: u32) -> Tested<i32> {
        // SAFETY: the call writes one int to a local.
        written(|device| unsafe { self.cuDeviceGet(device, index) })
    }

    fn context(&self, index: u32) -> Tested<Handle> {
        // SAFETY: the call writes one handle to a local.
        written(|context| unsafe { self.cuDevicePrimaryCtxRetain(context, self.device(index)?) })
    }
}

impl Runtime for Cuda<'_> {
    fn open(&self, device: &TestDevice) -> Tested<Box<dyn Gpu + '_>> {
        let mut gpu = Context { cuda: self, context: self.context(device.index)?, kernels: Vec::new() };
        let cuda = gpu.current()?;
        // SAFETY: the PTX and the names end with a NUL, and each call writes one handle to a local.
        unsafe {
            let module = written(|module| cuda.cuModuleLoadData(module, PTX.as_ptr()));
            let module = module.map_err(|problem| cannot_compile(problem, NO_COMPILER, INSTALL))?;
            for name in KERNEL_NAMES {
                gpu.kernels.push(written(|function| cuda.cuModuleGetFunction(function, module, name.as_ptr()))?);
            }
        }
        Ok(Box::new(gpu))
    }

    fn claims_access(&self, device: u32, peer: u32) -> Tested<bool> {
        // SAFETY: the call writes one int to a local.
        Ok(written(|can| unsafe { self.cuDeviceCanAccessPeer(can, self.device(device)?, self.device(peer)?) })? != 0)
    }
}

struct Context<'a> {
    cuda: &'a Cuda<'a>,
    context: Handle,
    kernels: Vec<Handle>,
}

impl<'a> Context<'a> {
    fn current(&self) -> Tested<&'a Cuda<'a>> {
        // SAFETY: the context is never released.
        unsafe { self.cuda.cuCtxSetCurrent(self.context) }.map(|()| self.cuda)
    }
}

impl Gpu for Context<'_> {
    fn allocate(&self, bytes: usize) -> Tested<Handle> {
        // SAFETY: the call writes one address to a local.
        written(|address| unsafe { self.current()?.cuMemAlloc_v2(address, bytes) })
    }

    fn allocate_pinned(&self, words: usize) -> Tested<&'static mut [u32]> {
        // SAFETY: the call writes the address of a new allocation of that size to a local.
        unsafe { pinned(written(|address| self.current()?.cuMemAllocHost_v2(address, words * 4))?, words) }
    }

    fn upload(&self, from: &[u32], to: Buffer) -> Tested<()> {
        // SAFETY: the call reads only the slice, and has finished with it when `wait` returns.
        unsafe { self.current()?.cuMemcpyHtoD_v2(to.handle, from.as_ptr(), size_of_val(from)) }?;
        self.wait()
    }

    fn download(&self, from: Buffer, to: &mut [u32]) -> Tested<()> {
        // SAFETY: the call writes only the slice, and returns when it has finished.
        unsafe { self.current()?.cuMemcpyDtoH_v2(to.as_mut_ptr(), from.handle, size_of_val(to)) }
    }

    fn launch(&self, work: &Work) -> Tested<()> {
        let arguments: Vec<_> = work.arguments().into_iter().map(|(address, _)| address).collect();
        let (kernel, groups) = (self.kernels[work.kernel as usize], work.items() / GROUP_SIZE);
        // SAFETY: the call copies one argument for each of the kernel's parameters before it returns.
        unsafe {
            self.current()?.cuLaunchKernel(kernel, groups, 1, 1, GROUP_SIZE, 1, 1, 0, 0, arguments.as_ptr(), null())
        }
    }

    fn wait(&self) -> Tested<()> {
        // SAFETY: the call takes no arguments.
        unsafe { self.current()?.cuCtxSynchronize() }
    }

    fn set_peer_access(&self, peer: u32, is_enabled: bool) -> Tested<()> {
        let (peer, cuda) = (self.cuda.context(peer)?, self.current()?);
        // SAFETY: the peer's context is never released.
        unsafe { if is_enabled { cuda.cuCtxEnablePeerAccess(peer, 0) } else { cuda.cuCtxDisablePeerAccess(peer) } }
    }

    fn copy_to_peer(&self, from: Buffer, peer: u32, to: Buffer) -> Tested<()> {
        let peer = self.cuda.context(peer)?;
        // SAFETY: the call accesses no host memory.
        unsafe { self.current()?.cuMemcpyPeer(to.handle, peer, from.handle, self.context, from.bytes) }?;
        self.wait()
    }
}
