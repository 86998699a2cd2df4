//! The test of one GPU: its calculations, its memory, and its link to the host.

use super::bench::{Bench, MIB, power_of_two_within, speed, wrong_data};
use super::device::{Buffer, Kernel, Runtime, Tested};
use super::pattern::{self, Pattern};
use crate::backend::protocol::Event;
use crate::backend::reporter::Reporter;
use crate::backend::test_protocol::{Figure, Step, TestDevice, TestEvent};

/// The smallest buffer whose speed is reported. A smaller one would show the speed of the GPU's cache.
const MIN_TIMED_SIZE: usize = 512 * MIB;
/// The smallest allocation to try when taking all free memory.
const MIN_LAST_BLOCK: usize = 16 * MIB;

pub fn test(runtime: &dyn Runtime, device: &TestDevice, reporter: &Reporter) -> Tested<()> {
    let report = |event| reporter.send_now(&Event::Test(event));
    report(TestEvent::Began(Step::Compute));
    let mut bench = Bench::open(runtime, device)?;
    bench.compute()?;
    report(TestEvent::Verified);

    report(TestEvent::Began(Step::Memory));
    let blocks = allocate(&bench, device)?;
    test_memory(&mut bench, &blocks, |percent| report(TestEvent::Progress(percent)))?;
    report(TestEvent::Measured(Figure::VerifiedBytes, blocks.iter().map(|block| block.bytes as u64).sum()));
    report(TestEvent::Verified);

    // GPUs can share a PCIe switch, the host's memory, or their own memory, so only one at a time is timed.
    reporter.wait_for_turn();
    report(TestEvent::Began(Step::Transfer));
    let block = blocks[0];
    if block.bytes >= MIN_TIMED_SIZE {
        report(TestEvent::Measured(Figure::Bandwidth, time_memory(&mut bench, block)?));
    }
    let start = Buffer { bytes: bench.copy_size.min(block.bytes), ..block };
    let to_gpu = time_upload(&mut bench, start).map_err(|problem| problem.during("in a copy to the GPU"))?;
    report(TestEvent::Measured(Figure::ToGpu, to_gpu));
    let from_gpu = time_download(&mut bench, start).map_err(|problem| problem.during("in a copy from the GPU"))?;
    report(TestEvent::Measured(Figure::FromGpu, from_gpu));
    report(TestEvent::Verified);
    Ok(())
}

/// Allocates the memory to test, in blocks whose sizes are powers of two, the largest first.
fn allocate(bench: &Bench, device: &TestDevice) -> Tested<Vec<Buffer>> {
    let (mut blocks, mut left, mut limit) = (Vec::new(), device.memory, device.max_allocation);
    while left >= MIB as u64 {
        let bytes = power_of_two_within(left.min(limit));
        match bench.allocate(bytes) {
            Ok(block) => {
                blocks.push(block);
                left -= bytes as u64;
            }
            Err(problem) if problem.is_failure() || !device.takes_what_fits => return Err(problem),
            Err(_) if bytes > MIN_LAST_BLOCK => limit = bytes as u64 / 2,
            Err(_) if left < device.memory / 2 => break,
            Err(problem) => return Err(problem),
        }
    }
    Ok(blocks)
}

/// Writes and verifies a pattern and then its inverse, so that each bit holds both values. All blocks are written before
/// any is verified, so two addresses that share their storage are found even in different blocks.
fn test_memory(bench: &mut Bench, blocks: &[Buffer], progress: impl Fn(u8)) -> Tested<()> {
    let mut patterns: Vec<_> = blocks.iter().map(|_| Pattern::random()).collect();
    for sweep in 0..4 {
        let mut offset = 0;
        for (number, (&block, pattern)) in blocks.iter().zip(&mut patterns).enumerate() {
            if sweep % 2 == 0 {
                *pattern = pattern.inverted();
                bench.fill(block, *pattern)?;
            } else {
                let place =
                    format!("between {} and {} MiB of the tested memory", offset / MIB, (offset + block.bytes) / MIB);
                bench.verify(block, *pattern).map_err(|problem| problem.during(&place))?;
            }
            offset += block.bytes;
            progress(((sweep * blocks.len() + number + 1) * 25 / blocks.len()) as u8);
        }
    }
    Ok(())
}

/// Returns the speed at which a kernel reads the block.
fn time_memory(bench: &mut Bench, block: Buffer) -> Tested<u64> {
    let pattern = Pattern::random();
    bench.fill(block, pattern)?;
    let work = bench.work(Kernel::Verify, block, pattern);
    let speed = speed(block.bytes, |times| {
        (0..times).try_for_each(|_| bench.gpu.launch(&work)).and_then(|()| bench.gpu.wait())
    })?;
    bench.verify(block, pattern).map(|()| speed).map_err(|problem| problem.during("in the GPU's memory"))
}

fn time_upload(bench: &mut Bench, buffer: Buffer) -> Tested<u64> {
    let (pattern, words) = (Pattern::random(), &mut bench.host[..buffer.bytes / 4]);
    (0..).zip(words.iter_mut()).for_each(|(position, word)| *word = pattern.word(position));
    let speed = speed(buffer.bytes, |times| (0..times).try_for_each(|_| bench.gpu.upload(words, buffer)))?;
    bench.verify(buffer, pattern).map(|()| speed)
}

fn time_download(bench: &mut Bench, buffer: Buffer) -> Tested<u64> {
    let pattern = Pattern::random();
    bench.fill(buffer, pattern)?;
    let words = &mut bench.host[..buffer.bytes / 4];
    let speed = speed(buffer.bytes, |times| (0..times).try_for_each(|_| bench.gpu.download(buffer, words)))?;
    pattern::compare(words, |position| pattern.word(position)).map_or(Ok(speed), |found| Err(wrong_data(found)))
}
