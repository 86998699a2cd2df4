//! The progress events that a survey reports while it runs.

use std::time::Duration;

use crate::model::{Backend, BackendReport};

/// An event in a running survey.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// Some probes have not finished yet. This event is sent many times per second.
    #[non_exhaustive]
    Waiting {
        /// The time since the survey began.
        waited: Duration,
        /// Each backend that is still running, with the name of its current call.
        calls: &'a [(Backend, Option<&'a str>)],
    },
    /// A probe has ended.
    #[non_exhaustive]
    Ended {
        /// The result as the probe reported it. The status in the final snapshot can differ, for example if the backend
        /// omits a GPU that the kernel lists.
        report: &'a BackendReport,
        /// The first 16 KiB that the probe's library printed, if the survey captures output.
        output: &'a [u8],
        /// How long the probe ran.
        took: Duration,
    },
}
