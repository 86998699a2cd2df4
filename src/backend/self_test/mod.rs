//! The part of `gpuq test` that runs in a worker process: it runs kernels on a GPU, and checks what they produce.
//!
//! Each compute runtime implements the few operations in `device.rs`, and the checks are the same for all of them.

mod bench;
pub mod device;
pub mod functions;
mod pattern;
mod peers;
mod single;

use device::{Runtime, Tested};

use super::protocol::Event;
use super::reporter::Reporter;
use super::test_protocol::{TestEvent, TestRequest};

/// Runs the requested checks, and stops at the first problem, after which the runtime's state cannot be trusted.
pub fn run(runtime: Tested<Box<dyn Runtime + '_>>, request: &TestRequest, reporter: &Reporter) {
    // The runtime is never dropped, because closing a vendor's library can crash.
    let outcome = runtime.map(Box::leak).and_then(|runtime| match &request.devices[..] {
        [device] => single::test(runtime, device, reporter),
        _ => peers::test(runtime, request, reporter),
    });
    if let Err(problem) = outcome {
        reporter.send_now(&Event::Test(TestEvent::Stopped(problem)));
    }
}
