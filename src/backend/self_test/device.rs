//! The operations that a compute runtime must provide for `gpuq test`.
//!
//! Nothing is ever freed, because the worker process exits after the test, and the driver then releases everything.

use std::ffi::CStr;

use crate::backend::reporter::Reporter;
use crate::backend::test_protocol::{Problem, TestDevice};

pub type Tested<T> = Result<T, Problem>;

/// Loads the runtime's library once more, and returns it with its path.
pub type Reload<'a> = &'a dyn Fn() -> Tested<(libloading::Library, std::path::PathBuf)>;
/// Initializes a runtime.
pub type Start = for<'a> fn(Reload, &'a Reporter) -> Tested<Box<dyn Runtime + 'a>>;

pub const SOURCE: &str = include_str!("kernels.cl");
pub const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");
pub const SPIRV: &[u8] = include_bytes!("kernels.spv");
pub const GROUP_SIZE: u32 = 256;

/// The kernels, in the order of [`KERNEL_NAMES`].
#[derive(Clone, Copy)]
pub enum Kernel {
    Compute,
    Fill,
    Verify,
}

pub const KERNEL_NAMES: [&CStr; 3] = [c"gpuq_compute", c"gpuq_fill", c"gpuq_verify"];

/// An allocation of device memory, or the start of one.
#[derive(Clone, Copy)]
pub struct Buffer {
    /// The address or the handle.
    pub handle: usize,
    pub bytes: usize,
}

/// A kernel with the arguments that `kernels.cl` describes.
pub struct Work {
    pub kernel: Kernel,
    pub buffers: [usize; 2],
    /// The seed, the step, the number of rounds and the number of work-items.
    pub numbers: [u32; 4],
}

impl Work {
    pub fn items(&self) -> u32 {
        self.numbers[3]
    }

    /// Returns the address and the size of each argument.
    pub fn arguments(&self) -> Vec<(*const u8, usize)> {
        let buffers = self.buffers.iter().map(|handle| (std::ptr::from_ref(handle).cast(), size_of::<usize>()));
        buffers.chain(self.numbers.iter().map(|number| (std::ptr::from_ref(number).cast(), size_of::<u32>()))).collect()
    }
}

pub trait Runtime {
    /// Opens a device, and loads the kernels.
    fn open(&self, device: &TestDevice) -> Tested<Box<dyn Gpu + '_>>;
    /// Returns whether the driver claims that a device can access another's memory.
    fn claims_access(&self, device: u32, peer: u32) -> Tested<bool>;
}

/// An open device. Each operation except `launch` has finished when it returns. A buffer must be large enough for the
/// operation, which `Bench` ensures.
pub trait Gpu {
    fn allocate(&self, bytes: usize) -> Tested<usize>;
    /// Allocates host memory that the device can copy at full speed.
    fn allocate_pinned(&self, words: usize) -> Tested<&'static mut [u32]>;
    fn upload(&self, from: &[u32], to: Buffer) -> Tested<()>;
    fn download(&self, from: Buffer, to: &mut [u32]) -> Tested<()>;
    /// Queues a kernel, which starts after the previous one has finished.
    fn launch(&self, work: &Work) -> Tested<()>;
    fn wait(&self) -> Tested<()>;
    fn set_peer_access(&self, peer: u32, is_enabled: bool) -> Tested<()>;
    fn copy_to_peer(&self, from: Buffer, peer: u32, to: Buffer) -> Tested<()>;
}

/// Returns the problem for kernels that cannot be compiled or loaded, which is inconclusive unless the GPU has a fault. If the error's
/// message contains `missing`, which marks a missing compiler, `advice` is added.
pub fn cannot_compile(problem: Problem, missing: &str, advice: &str) -> Problem {
    let advice = if problem.message.contains(missing) { format!("; {advice}") } else { String::new() };
    Problem::new(problem.kind, problem.message + &advice).excused().during("cannot compile the test kernels")
}
