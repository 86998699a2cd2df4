//! The test of peer access. One process tests all pairs in turn, so each GPU is opened once and no two links are timed at
//! the same time.

use super::bench::{Bench, power_of_two_within, speed};
use super::device::{Buffer, Runtime, Tested};
use super::pattern::Pattern;
use crate::backend::protocol::Event;
use crate::backend::reporter::Reporter;
use crate::backend::test_protocol::{Figure, Problem, Step, TestEvent, TestRequest};

/// The size of a copy between GPUs, which takes about half a millisecond on the fastest links.
const MAX_SIZE: u64 = 256 << 20;

struct Side<'a> {
    bench: Bench<'a>,
    index: u32,
    buffer: Buffer,
}

pub fn test(runtime: &dyn Runtime, request: &TestRequest, reporter: &Reporter) -> Tested<()> {
    let report = |event| reporter.send_now(&Event::Test(event));
    let limits = request.devices.iter().flat_map(|device| [device.memory, device.max_allocation]);
    let size = power_of_two_within(limits.fold(MAX_SIZE, u64::min));
    let mut sides: Vec<Option<Side>> = request.devices.iter().map(|_| None).collect();
    for (position, &(first, second)) in request.pairs.iter().enumerate() {
        report(TestEvent::Began(Step::Pair(position)));
        if !runtime.claims_access(request.devices[first].index, request.devices[second].index)? {
            report(TestEvent::NotApplicable);
            continue;
        }
        let open = |number: usize| {
            let bench = Bench::open(runtime, &request.devices[number])?;
            Ok::<_, Problem>(Side { buffer: bench.allocate(size)?, index: request.devices[number].index, bench })
        };
        let mut near = sides[first].take().map_or_else(|| open(first), Ok)?;
        let mut far = sides[second].take().map_or_else(|| open(second), Ok)?;
        report(TestEvent::Measured(Figure::PeerBandwidth, test_pair(&mut near, &mut far)?));
        report(TestEvent::Verified);
        (sides[first], sides[second]) = (Some(near), Some(far));
    }
    Ok(())
}

/// Verifies the accesses of `near` to the memory of `far`, and returns the speed of a copy. A driver can route a copy
/// through the host, which hides a broken link, so kernels access the peer's memory too.
fn test_pair(near: &mut Side, far: &mut Side) -> Tested<u64> {
    near.bench.gpu.set_peer_access(far.index, true).map_err(Problem::excused)?;

    let pattern = Pattern::random();
    near.bench.fill(near.buffer, pattern)?;
    let copy = |times| (0..times).try_for_each(|_| near.bench.gpu.copy_to_peer(near.buffer, far.index, far.buffer));
    let speed = speed(near.buffer.bytes, copy)?;
    far.bench.verify(far.buffer, pattern).map_err(|problem| problem.during("in a copy"))?;

    let pattern = Pattern::random();
    far.bench.fill(far.buffer, pattern)?;
    near.bench.verify(far.buffer, pattern).map_err(|problem| problem.during("in a kernel's reads"))?;

    near.bench.fill(far.buffer, pattern.inverted())?;
    far.bench.verify(far.buffer, pattern.inverted()).map_err(|problem| problem.during("in a kernel's writes"))?;

    // Without an NVSwitch, CUDA allows a GPU only eight peers at a time.
    near.bench.gpu.set_peer_access(far.index, false).map(|()| speed)
}
