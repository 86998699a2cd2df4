//! Runs the kernels of `gpuq test` through OpenCL. The driver compiles their source.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::ptr::null;

use super::api::Api;
use crate::backend::reporter::Reporter;
use crate::backend::self_test::device::*;
use crate::backend::self_test::functions::{Errors, Functions, Handle, functions, pinned, symbols_of};
use crate::backend::test_protocol::{Problem, TestDevice};

const NO_COMPILER: &str = "compiler not available";
const INSTALL: &str = "install the compiler that this OpenCL driver needs";
const READ_WRITE: u64 = 1;
const IN_HOST_MEMORY: u64 = 1 << 4;
const MAP_TO_READ_AND_WRITE: u64 = 3;
const BLOCKING: u32 = 1;

static ERRORS: Errors = Errors {
    inconclusive: &[
        (-2, "device not available"),
        (-3, NO_COMPILER),
        (-4, "out of device memory"),
        (-6, "out of host memory"),
        (-11, "build failure"),
        (-61, "invalid buffer size"),
    ],
    faults: &[(-14, "execution failed"), (-36, "invalid command queue")],
};

/// The position of each function in the dispatch table of an installed driver, `cl_icd_dispatch`.
const POSITIONS: [(&str, usize); 12] = [
    ("clCreateContext", 4),
    ("clCreateCommandQueue", 9),
    ("clCreateBuffer", 14),
    ("clCreateProgramWithSource", 26),
    ("clBuildProgram", 30),
    ("clCreateKernel", 34),
    ("clSetKernelArg", 38),
    ("clFinish", 47),
    ("clEnqueueReadBuffer", 48),
    ("clEnqueueWriteBuffer", 49),
    ("clEnqueueMapBuffer", 56),
    ("clEnqueueNDRangeKernel", 59),
];

functions! {
    struct Calls;
    clBuildProgram(program: Handle, count: u32, devices: *const Handle, options: *const c_char, notify: usize, data: usize);
    clSetKernelArg(kernel: Handle, index: u32, size: usize, value: *const u8);
    clFinish(queue: Handle);
    clEnqueueReadBuffer(
        queue: Handle, buffer: Handle, blocks: u32, offset: usize, bytes: usize, to: *mut u32, waits: u32, events: usize,
        event: usize
    );
    clEnqueueWriteBuffer(
        queue: Handle, buffer: Handle, blocks: u32, offset: usize, bytes: usize, from: *const u32, waits: u32,
        events: usize, event: usize
    );
    clEnqueueNDRangeKernel(
        queue: Handle, kernel: Handle, dimensions: u32, offset: usize, items: *const usize, group: usize, waits: u32,
        events: usize, event: usize
    );
    =>
    clCreateContext(properties: usize, count: u32, devices: *const Handle, notify: usize, data: usize);
    clCreateCommandQueue(context: Handle, device: Handle, properties: u64);
    clCreateBuffer(context: Handle, flags: u64, bytes: usize, host: usize);
    clCreateProgramWithSource(context: Handle, count: u32, sources: *const *const u8, lengths: *const usize);
    clCreateKernel(program: Handle, name: *const c_char);
    clEnqueueMapBuffer(
        queue: Handle, buffer: Handle, blocks: u32, flags: u64, offset: usize, bytes: usize, waits: u32, events: usize,
        event: usize
    );
}

struct OpenCl<'a> {
    /// This keeps the library loaded.
    _api: Api<'a>,
    devices: Vec<(Handle, Calls<'a>)>,
}

pub fn start<'a>(reload: Reload, reporter: &'a Reporter) -> Tested<Box<dyn Runtime + 'a>> {
    let (api, mut devices) = (Api::new(reload()?.0, reporter), Vec::new());
    let is_installed_driver = api.is_installed_driver();
    for platform in api.platforms()? {
        for device in api.devices(platform).unwrap_or_default().into_iter().map(|device| device.handle()) {
            let in_table = move |name: &str| {
                let (_, position) = POSITIONS.iter().find(|(known, _)| *known == name)?;
                // SAFETY: cl_khr_icd specifies that each handle starts with a pointer to the dispatch table, which has
                // had these entries since OpenCL 1.0.
                Some(unsafe { *(*(device as *const *const *const c_void)).add(*position) })
            };
            let find = if is_installed_driver { Box::new(in_table) } else { symbols_of(reload()?.0) };
            devices.push((device, Calls(Functions::new(find, reporter, &ERRORS))));
        }
    }
    Ok(Box::new(OpenCl { _api: api, devices }))
}

impl Runtime for OpenCl<'_> {
    fn open(&self, device: &TestDevice) -> Tested<Box<dyn Gpu + '_>> {
        let (device, calls) =
            self.devices.get(device.index as usize).ok_or(Problem::unknown("OpenCL no longer lists the GPU"))?;
        // SAFETY: each list has one item, the source's length is passed with it, and the names end with a NUL.
        unsafe {
            let context = calls.clCreateContext(0, 1, device, 0, 0)?;
            let queue = calls.clCreateCommandQueue(context, *device, 0)?;
            let program = calls.clCreateProgramWithSource(context, 1, &SOURCE.as_ptr(), &SOURCE.len())?;
            let built = calls.clBuildProgram(program, 1, device, null(), 0, 0);
            built.map_err(|problem| cannot_compile(problem, NO_COMPILER, INSTALL))?;
            let kernels =
                KERNEL_NAMES.iter().map(|name| calls.clCreateKernel(program, name.as_ptr())).collect::<Tested<_>>()?;
            Ok(Box::new(Queue { calls, context, queue, kernels }))
        }
    }

    fn claims_access(&self, _device: u32, _peer: u32) -> Tested<bool> {
        Ok(false)
    }
}

struct Queue<'a> {
    calls: &'a Calls<'a>,
    context: Handle,
    queue: Handle,
    kernels: Vec<Handle>,
}

impl Gpu for Queue<'_> {
    fn allocate(&self, bytes: usize) -> Tested<Handle> {
        // SAFETY: the call accesses no host memory.
        unsafe { self.calls.clCreateBuffer(self.context, READ_WRITE, bytes, 0) }
    }

    fn allocate_pinned(&self, words: usize) -> Tested<&'static mut [u32]> {
        // SAFETY: the whole buffer is mapped, and is never unmapped or passed to the device.
        unsafe {
            let buffer = self.calls.clCreateBuffer(self.context, READ_WRITE | IN_HOST_MEMORY, words * 4, 0)?;
            pinned(
                self.calls.clEnqueueMapBuffer(
                    self.queue,
                    buffer,
                    BLOCKING,
                    MAP_TO_READ_AND_WRITE,
                    0,
                    words * 4,
                    0,
                    0,
                    0,
                )?,
                words,
            )
        }
    }

    fn upload(&self, from: &[u32], to: Buffer) -> Tested<()> {
        // SAFETY: the call reads only the slice, and has finished with it when it returns.
        unsafe {
            self.calls.clEnqueueWriteBuffer(
                self.queue,
                to.handle,
                BLOCKING,
                0,
                size_of_val(from),
                from.as_ptr(),
                0,
                0,
                0,
            )
        }?;
        self.wait()
    }

    fn download(&self, from: Buffer, to: &mut [u32]) -> Tested<()> {
        // SAFETY: the call writes only the slice, and returns when it has finished.
        unsafe {
            self.calls.clEnqueueReadBuffer(
                self.queue,
                from.handle,
                BLOCKING,
                0,
                size_of_val(to),
                to.as_mut_ptr(),
                0,
                0,
                0,
            )
        }
    }

    fn launch(&self, work: &Work) -> Tested<()> {
        let kernel = self.kernels[work.kernel as usize];
        // SAFETY: each call copies its arguments before it returns.
        unsafe {
            for (index, (value, size)) in (0..).zip(work.arguments()) {
                self.calls.clSetKernelArg(kernel, index, size, value)?;
            }
            // The driver chooses the workgroup size, because some devices do not support the usual one.
            self.calls.clEnqueueNDRangeKernel(self.queue, kernel, 1, 0, &(work.items() as usize), 0, 0, 0, 0)
        }
    }

    fn wait(&self) -> Tested<()> {
        // SAFETY: the queue is never released.
        unsafe { self.calls.clFinish(self.queue) }
    }

    fn set_peer_access(&self, _peer: u32, _is_enabled: bool) -> Tested<()> {
        Err(Problem::unknown("OpenCL has no peer access"))
    }

    fn copy_to_peer(&self, _from: Buffer, peer: u32, _to: Buffer) -> Tested<()> {
        self.set_peer_access(peer, true)
    }
}
