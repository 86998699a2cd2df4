//! Starting this program again as a probe, and being that probe.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::collector::Collector;
use super::job::Job;
use crate::backend;
use crate::backend::protocol::{PROBE_NAME_START, Request};
use crate::os::{self, Launch};
use crate::runner::Runner;

/// The first argument of a probe. The others are [`VERSION`], the backend's name, the request and the parent's ID.
const FLAG: &str = "--internal-probe";
/// The protocol between a probe and its parent may change in any release, so their versions must be equal.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// How a survey runs its probes.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub timeout: Duration,
    pub keeps_output: bool,
    /// The program to start as a probe. `None` means this program.
    pub program: Option<PathBuf>,
}

/// Whether this program is known to turn into a probe when it is started as one.
static IS_READY: AtomicBool = AtomicBool::new(false);

/// Lets this program take a [`Survey`](crate::Survey). Call it first in `main`.
///
/// A vendor's library can crash or hang, so gpuq loads each in a child process, which is this program started again. In
/// such a child, this call does the asking and never returns. In the program that the user started, it returns at once.
pub fn init() {
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.into_string().unwrap_or_default());
    if arguments.next().as_deref() != Some(FLAG) {
        return IS_READY.store(true, Ordering::Relaxed);
    }
    let is_same_version = arguments.next().as_deref() == Some(VERSION);
    let spec = arguments.next().and_then(|name| backend::named(&name)).filter(|_| is_same_version);
    let request = arguments.next().and_then(|json| serde_json::from_str::<Request>(&json).ok());
    let parent = arguments.next().and_then(|id| id.parse().ok());
    // Someone who only typed the flag gets the program's usual answer to an unknown option. Such a process is not made
    // ready, so that nothing can lead a child to start children of its own.
    let (Some(spec), Some(request), Some(parent)) = (spec, request, parent) else { return };
    match os::become_worker(&format!("{PROBE_NAME_START}{}", spec.backend.name()), parent) {
        Ok(channel) => backend::run(spec, request, channel),
        Err(_) => os::end_worker(1),
    }
    os::end_worker(0)
}

pub fn is_ready() -> bool {
    IS_READY.load(Ordering::Relaxed)
}

pub fn start(runner: &mut Runner<usize, Collector>, tag: usize, job: &Job, settings: &Settings) -> io::Result<()> {
    let request = Request {
        waits: job.waits_for.is_some(),
        library: job.driver.as_ref().map(|driver| driver.library.clone()),
        ..job.request.clone()
    };
    let name = job.backend().name();
    let variables: Vec<_> = backend::ALL.iter().flat_map(|spec| spec.variables).copied().collect();
    let of_sdks = backend::ALL.iter().flat_map(|spec| spec.installation_variables()).map(|&name| name.into());
    let path_variables: Vec<String> = of_sdks.chain(job.backend().library_variable()).collect();
    let (request, parent) = (serde_json::to_string(&request)?, std::process::id().to_string());
    let launch = Launch {
        program: settings.program.as_deref(),
        arguments: &[FLAG, VERSION, name, &request, &parent],
        variables: &variables,
        path_variables: &path_variables,
        capture_output: settings.keeps_output,
    };
    runner.start(tag, &launch, Collector::new(job.clone()), settings.timeout)
}
