//! Runs the kernels of `gpuq test` through Level Zero. The driver compiles their SPIR-V.
#![allow(unsafe_code)]

use std::ffi::c_char;
use std::ptr::null;

use super::api::{self, Api};
use super::bindings::*;
use crate::backend::reporter::Reporter;
use crate::backend::self_test::device::*;
use crate::backend::self_test::functions::{Errors, Functions, Handle, functions, pinned, symbols_of, written};
use crate::backend::test_protocol::{Problem, ProblemKind, TestDevice};

const NO_COMPILER: &str = "dependency unavailable";
const INSTALL: &str = "install Intel's graphics compiler, IGC (on Debian and Ubuntu, libigc2 or libigc1)";
const COMPUTE_QUEUE: u32 = 1;
const SPIRV_FORMAT: u32 = 0;
const ALIGNMENT: usize = 64;

static ERRORS: Errors = Errors {
    inconclusive: &[
        (0x7000_0002, "out of host memory"),
        (0x7000_0003, "out of device memory"),
        (0x7000_0004, "build failure"),
        (0x7002_0000, NO_COMPILER),
        (0x7800_0003, "unsupported feature"),
        (0x7800_0009, "unsupported size"),
    ],
    faults: &[(0x7000_0001, "device lost"), (0x7000_0006, "device requires reset")],
};

/// A descriptor struct: its type tag, a null extension pointer, and its own fields.
#[repr(C)]
struct Descriptor<T>(ze_structure_type_t, usize, T);

/// The fields of the descriptors that hold only 32-bit integers. A descriptor with fewer fields ignores the rest.
type Numbers = *const Descriptor<[u32; 5]>;

#[repr(C)]
struct ModuleFields {
    format: u32,
    size: usize,
    code: *const u8,
    build_flags: *const c_char,
    constants: usize,
}

#[repr(C)]
struct KernelFields {
    flags: u32,
    name: *const c_char,
}

/// Returns a descriptor whose first field is `first`, and whose other fields have their default value, 0.
fn numbers(tag: ze_structure_type_t, first: u32) -> Descriptor<[u32; 5]> {
    Descriptor(tag, 0, [first, 0, 0, 0, 0])
}

functions! {
    struct Calls;
    zeContextCreate(driver: Handle, descriptor: Numbers, context: *mut Handle);
    zeCommandQueueCreate(context: Handle, device: Handle, descriptor: Numbers, queue: *mut Handle);
    zeCommandListCreate(context: Handle, device: Handle, descriptor: Numbers, list: *mut Handle);
    zeModuleCreate(context: Handle, device: Handle, descriptor: *const Descriptor<ModuleFields>, module: *mut Handle, log: usize);
    zeKernelCreate(module: Handle, descriptor: *const Descriptor<KernelFields>, kernel: *mut Handle);
    zeKernelSetGroupSize(kernel: Handle, x: u32, y: u32, z: u32);
    zeKernelSetArgumentValue(kernel: Handle, index: u32, size: usize, value: *const u8);
    zeMemAllocDevice(context: Handle, descriptor: Numbers, bytes: usize, alignment: usize, device: Handle, address: *mut Handle);
    zeMemAllocHost(context: Handle, descriptor: Numbers, bytes: usize, alignment: usize, address: *mut Handle);
    zeCommandListAppendLaunchKernel(list: Handle, kernel: Handle, groups: *const [u32; 3], signal: Handle, waits: u32, events: usize);
    zeCommandListAppendMemoryCopy(list: Handle, to: Handle, from: Handle, bytes: usize, signal: Handle, waits: u32, events: usize);
    zeCommandListAppendBarrier(list: Handle, signal: Handle, waits: u32, events: usize);
    zeCommandListClose(list: Handle);
    zeCommandListReset(list: Handle);
    zeCommandQueueExecuteCommandLists(queue: Handle, count: u32, lists: *const Handle, fence: Handle);
    zeCommandQueueSynchronize(queue: Handle, timeout: u64);
}

struct LevelZero<'a> {
    api: Api<'a>,
    calls: Calls<'a>,
    /// Each device with its driver's context. Peers must share a context.
    devices: Vec<(api::Device, Handle)>,
}

pub fn start<'a>(reload: Reload, reporter: &'a Reporter) -> Tested<Box<dyn Runtime + 'a>> {
    let (api, calls) =
        (Api::new(reload()?.0, reporter), Calls(Functions::new(symbols_of(reload()?.0), reporter, &ERRORS)));
    let mut devices = Vec::new();
    for driver in api.drivers()? {
        let descriptor = numbers(ZE_STRUCTURE_TYPE_CONTEXT_DESC, 0);
        // SAFETY: the call reads the descriptor, and writes one handle to a local.
        let context = written(|context| unsafe { calls.zeContextCreate(driver.handle(), &descriptor, context) });
        // Another driver's failure, such as the NPU's, must not affect this device.
        let context = context.unwrap_or_default();
        devices.extend(api.devices(driver).unwrap_or_default().into_iter().map(|device| (device, context)));
    }
    Ok(Box::new(LevelZero { api, calls, devices }))
}

impl LevelZero<'_> {
    fn device(&self, index: u32) -> Tested<(api::Device, Handle)> {
        let found = self.devices.get(index as usize).filter(|(_, context)| *context != 0);
        found.copied().ok_or(Problem::new(ProblemKind::Error, "Level Zero cannot create a context for the GPU"))
    }
}

impl Runtime for LevelZero<'_> {
    fn open(&self, device: &TestDevice) -> Tested<Box<dyn Gpu + '_>> {
        let ((device, context), calls) = (self.device(device.index)?, &self.calls);
        let group = self.api.queue_groups(device)?.iter().position(|group| group.flags & COMPUTE_QUEUE != 0);
        let (group, device) = (group.ok_or(Problem::unknown("the GPU has no compute queue"))? as u32, device.handle());
        let code = ModuleFields {
            format: SPIRV_FORMAT,
            size: SPIRV.len(),
            code: SPIRV.as_ptr(),
            build_flags: null(),
            constants: 0,
        };
        // SAFETY: each call reads one descriptor whose tag matches its layout, and writes one handle to a local.
        unsafe {
            let descriptor = Descriptor(ZE_STRUCTURE_TYPE_MODULE_DESC, 0, code);
            let module = written(|module| calls.zeModuleCreate(context, device, &descriptor, module, 0));
            let module = module.map_err(|problem| cannot_compile(problem, NO_COMPILER, INSTALL))?;
            let mut kernels = Vec::new();
            for name in KERNEL_NAMES {
                let descriptor =
                    Descriptor(ZE_STRUCTURE_TYPE_KERNEL_DESC, 0, KernelFields { flags: 0, name: name.as_ptr() });
                let kernel = written(|kernel| calls.zeKernelCreate(module, &descriptor, kernel))?;
                calls.zeKernelSetGroupSize(kernel, GROUP_SIZE, 1, 1)?;
                kernels.push(kernel);
            }
            let descriptor = numbers(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, group);
            let queue = written(|queue| calls.zeCommandQueueCreate(context, device, &descriptor, queue))?;
            let descriptor = numbers(ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, group);
            let list = written(|list| calls.zeCommandListCreate(context, device, &descriptor, list))?;
            Ok(Box::new(Queue { calls, context, device, queue, list, kernels }))
        }
    }

    fn claims_access(&self, device: u32, peer: u32) -> Tested<bool> {
        let ((device, context), (peer, peer_context)) = (self.device(device)?, self.device(peer)?);
        Ok(context == peer_context && self.api.can_access_peer(device, peer)?)
    }
}

struct Queue<'a> {
    calls: &'a Calls<'a>,
    context: Handle,
    device: Handle,
    queue: Handle,
    list: Handle,
    kernels: Vec<Handle>,
}

impl Queue<'_> {
    /// # Safety
    ///
    /// An address in host memory must be valid for `bytes` bytes.
    unsafe fn copy(&self, from: Handle, to: Handle, bytes: usize) -> Tested<()> {
        // SAFETY: the caller vouches for the addresses, and the copy has finished when `wait` returns.
        unsafe { self.calls.zeCommandListAppendMemoryCopy(self.list, to, from, bytes, 0, 0, 0) }?;
        self.wait()
    }
}

impl Gpu for Queue<'_> {
    fn allocate(&self, bytes: usize) -> Tested<Handle> {
        let descriptor = numbers(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, 0);
        // SAFETY: the call reads the descriptor, and writes one address to a local.
        written(|out| unsafe {
            self.calls.zeMemAllocDevice(self.context, &descriptor, bytes, ALIGNMENT, self.device, out)
        })
    }

    fn allocate_pinned(&self, words: usize) -> Tested<&'static mut [u32]> {
        let descriptor = numbers(ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, 0);
        // SAFETY: the call reads the descriptor, and writes the address of a new allocation of that size to a local.
        unsafe {
            pinned(
                written(|out| self.calls.zeMemAllocHost(self.context, &descriptor, words * 4, ALIGNMENT, out))?,
                words,
            )
        }
    }

    fn upload(&self, from: &[u32], to: Buffer) -> Tested<()> {
        // SAFETY: the size is the slice's.
        unsafe { self.copy(from.as_ptr() as Handle, to.handle, size_of_val(from)) }
    }

    fn download(&self, from: Buffer, to: &mut [u32]) -> Tested<()> {
        // SAFETY: the size is the slice's.
        unsafe { self.copy(from.handle, to.as_mut_ptr() as Handle, size_of_val(to)) }
    }

    fn launch(&self, work: &Work) -> Tested<()> {
        let (kernel, groups) = (self.kernels[work.kernel as usize], [work.items() / GROUP_SIZE, 1, 1]);
        // SAFETY: each call copies its arguments before it returns.
        unsafe {
            for (index, (value, size)) in (0..).zip(work.arguments()) {
                self.calls.zeKernelSetArgumentValue(kernel, index, size, value)?;
            }
            self.calls.zeCommandListAppendLaunchKernel(self.list, kernel, &groups, 0, 0, 0)?;
            self.calls.zeCommandListAppendBarrier(self.list, 0, 0, 0)
        }
    }

    fn wait(&self) -> Tested<()> {
        // SAFETY: the handles are never destroyed, and the list is reset only after it has run.
        unsafe {
            self.calls.zeCommandListClose(self.list)?;
            self.calls.zeCommandQueueExecuteCommandLists(self.queue, 1, &self.list, 0)?;
            self.calls.zeCommandQueueSynchronize(self.queue, u64::MAX)?;
            self.calls.zeCommandListReset(self.list)
        }
    }

    /// Level Zero maps a peer's memory when a command first uses it.
    fn set_peer_access(&self, _peer: u32, _is_enabled: bool) -> Tested<()> {
        Ok(())
    }

    fn copy_to_peer(&self, from: Buffer, _peer: u32, to: Buffer) -> Tested<()> {
        // SAFETY: neither address is in host memory.
        unsafe { self.copy(from.handle, to.handle, from.bytes) }
    }
}
