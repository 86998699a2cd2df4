//! The messages between gpuq and a worker process of `gpuq test`.

use serde::{Deserialize, Serialize};

/// Tests one device, or else the links between the pairs of devices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestRequest {
    pub devices: Vec<TestDevice>,
    /// Positions in `devices`. The first device of a pair accesses the memory of the second.
    pub pairs: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestDevice {
    /// The device's index in the runtime.
    pub index: u32,
    /// The compiler's target, for a runtime that needs one.
    pub target: String,
    pub compute_units: u64,
    /// The number of bytes to test, which is a multiple of 1 MiB.
    pub memory: u64,
    /// Whether a little less than `memory` is acceptable, because the user asked for whatever is free.
    pub takes_what_fits: bool,
    pub max_allocation: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Compute,
    Memory,
    Transfer,
    /// The test of the pair at this position in the request.
    Pair(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Figure {
    VerifiedBytes,
    Bandwidth,
    ToGpu,
    FromGpu,
    PeerBandwidth,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TestEvent {
    Began(Step),
    /// The current step has reached this percentage.
    Progress(u8),
    Measured(Figure, u64),
    /// The results of the current step were read back, and are correct.
    Verified,
    /// The pair has no peer access to test.
    NotApplicable,
    Stopped(Problem),
}

/// The reason why a test did not pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ProblemKind {
    /// The test could not be carried out, and proves nothing. Every other kind is a failure.
    Inconclusive,
    /// A call returned an error that does not show its cause.
    Error,
    /// The driver reported a fault of the GPU, or crashed.
    Fault,
    WrongData,
    Hang,
}

impl Problem {
    pub fn new(kind: ProblemKind, message: impl Into<String>) -> Problem {
        Problem { kind, message: message.into() }
    }

    pub fn unknown(message: impl Into<String>) -> Problem {
        Problem::new(ProblemKind::Inconclusive, message)
    }

    pub fn is_failure(&self) -> bool {
        self.kind != ProblemKind::Inconclusive
    }

    /// Makes an unexplained error inconclusive. Use this for an operation that can fail on a healthy GPU.
    pub fn excused(self) -> Problem {
        if self.kind == ProblemKind::Error { Problem::unknown(self.message) } else { self }
    }

    /// Returns the same problem, with what was being attempted placed before its message.
    pub fn during(self, attempt: &str) -> Problem {
        Problem { message: format!("{attempt}: {}", self.message), ..self }
    }
}
