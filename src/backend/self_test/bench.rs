//! [`Bench`], an open GPU with the operations from which the checks are built.

use std::time::{Duration, Instant};

use super::device::{Buffer, GROUP_SIZE, Gpu, Kernel, Runtime, Tested, Work};
use super::pattern::{self, Pattern};
use crate::backend::test_protocol::{Problem, ProblemKind, TestDevice};

pub const MIB: usize = 1 << 20;
/// The size of a timed copy. A larger one is no faster, and pinning host memory takes a millisecond for each MiB.
const MAX_COPY: usize = 16 * MIB;
/// The limits on the number of work-items. The memory kernels loop instead, because each work-item's result is read back.
const MAX_COMPUTE_ITEMS: u32 = 1 << 20;
const MAX_MEMORY_ITEMS: u32 = 1 << 18;
/// The number of work-items that one compute unit can hold, on the GPUs that hold the most.
const ITEMS_PER_UNIT: u64 = 2048;
const COMPUTE_ROUNDS: u32 = 8;

pub struct Bench<'a> {
    pub gpu: Box<dyn Gpu + 'a>,
    /// The size of a timed copy, which is a power of two.
    pub copy_size: usize,
    pub host: &'static mut [u32],
    compute_items: u32,
    /// The buffer with one result for each work-item.
    results: Buffer,
}

impl<'a> Bench<'a> {
    pub fn open(runtime: &'a dyn Runtime, device: &TestDevice) -> Tested<Bench<'a>> {
        let gpu = runtime.open(device)?;
        let filling = device.compute_units.saturating_mul(ITEMS_PER_UNIT);
        let compute_items = filling.clamp(MAX_MEMORY_ITEMS.into(), MAX_COMPUTE_ITEMS.into()) as u32;
        let copy_size = power_of_two_within(device.memory.min(MAX_COPY as u64));
        let host = gpu.allocate_pinned((copy_size / 4).max(compute_items as usize)).map_err(cannot_allocate)?;
        let results = allocate(&*gpu, compute_items as usize * 4)?;
        Ok(Bench { gpu, copy_size, host, compute_items, results })
    }

    pub fn allocate(&self, bytes: usize) -> Tested<Buffer> {
        allocate(&*self.gpu, bytes)
    }

    /// Runs the compute kernel on random input, and compares each result with the CPU's.
    pub fn compute(&mut self) -> Tested<()> {
        let (items, input, seed) = (self.compute_items, Pattern::random(), Pattern::random().seed);
        let buffer = self.allocate(self.results.bytes)?;
        let words = &mut self.host[..items as usize];
        (0..).zip(words.iter_mut()).for_each(|(position, word)| *word = input.word(position));
        self.gpu.upload(words, buffer)?;
        let buffers = [buffer.handle, self.results.handle];
        self.gpu.launch(&Work { kernel: Kernel::Compute, buffers, numbers: [seed, 0, COMPUTE_ROUNDS, items] })?;
        self.gpu.wait()?;
        self.gpu.download(self.results, words)?;
        match pattern::compare(words, |item| pattern::computed(input.word(item), seed, item, COMPUTE_ROUNDS)) {
            Some((count, _)) => {
                Err(Problem::new(ProblemKind::WrongData, format!("{count} of {items} results differ from the CPU's")))
            }
            None => Ok(()),
        }
    }

    /// Returns the work that writes or verifies a whole buffer, whose size is a power of two.
    pub fn work(&self, kernel: Kernel, buffer: Buffer, Pattern { seed, step }: Pattern) -> Work {
        let quads = (buffer.bytes / 16) as u32;
        let items = quads.clamp(GROUP_SIZE, MAX_MEMORY_ITEMS);
        Work { kernel, buffers: [buffer.handle, self.results.handle], numbers: [seed, step, quads / items, items] }
    }

    pub fn fill(&self, buffer: Buffer, pattern: Pattern) -> Tested<()> {
        self.gpu.launch(&self.work(Kernel::Fill, buffer, pattern))?;
        self.gpu.wait()
    }

    /// Compares a buffer with the pattern in a kernel, and checks each work-item's report.
    pub fn verify(&mut self, buffer: Buffer, pattern: Pattern) -> Tested<()> {
        let work = self.work(Kernel::Verify, buffer, pattern);
        self.gpu.launch(&work)?;
        self.gpu.wait()?;
        let ([.., rounds, items], reports) = (work.numbers, &mut self.host[..work.items() as usize]);
        self.gpu.download(self.results, reports)?;
        pattern::compare(reports, |item| pattern.word(item + rounds * items))
            .map_or(Ok(()), |found| Err(wrong_data(found)))
    }
}

pub fn wrong_data((count, bits): (usize, u32)) -> Problem {
    let words = if count == 1 { "word is" } else { "words are" };
    Problem::new(ProblemKind::WrongData, format!("at least {count} {words} wrong, in the bits {bits:#010x}"))
}

fn allocate(gpu: &dyn Gpu, bytes: usize) -> Tested<Buffer> {
    Ok(Buffer { handle: gpu.allocate(bytes).map_err(cannot_allocate)?, bytes })
}

fn cannot_allocate(problem: Problem) -> Problem {
    problem.excused().during("cannot allocate memory")
}

pub fn power_of_two_within(bytes: u64) -> usize {
    1 << bytes.clamp(MIB as u64, 1 << 30).ilog2()
}

/// Returns the highest speed of a few runs, in bytes per second. `run` moves `bytes` the given number of times. A quick
/// operation is repeated, so that the cost of starting it does not count.
pub fn speed(bytes: usize, mut run: impl FnMut(u32) -> Tested<()>) -> Tested<u64> {
    const LONG_ENOUGH: Duration = Duration::from_millis(50);
    let mut best = Duration::MAX;
    for times in [1, 4, 4, 4] {
        let start = Instant::now();
        run(times)?;
        let took = start.elapsed();
        best = best.min(took / times);
        // The first run can include one-time setup, so it is never the only one.
        if times > 1 && took > LONG_ENOUGH {
            break;
        }
    }
    Ok((bytes as f64 / best.as_secs_f64().max(1e-9)) as u64)
}
