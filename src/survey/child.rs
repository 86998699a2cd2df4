//! Starts a copy of this program as a probe process, and provides the entry point that runs in that process.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::collector::Collector;
use super::job::Job;
use crate::backend;
use crate::backend::protocol::{PROBE_NAME_PREFIX, Request};
use crate::backend::spec::BackendSpec;
use crate::os::{self, Launch};
use crate::runner::Runner;

/// The argument that makes this program run as a probe. It is followed by [`VERSION`], the backend's name, the request
/// and the parent's process ID.
const FLAG: &str = "--internal-probe";
/// gpuq's version. A probe and its parent must have the same version, because their protocol may change in any release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// How a survey runs its probes.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub timeout: Duration,
    pub keeps_output: bool,
    /// The environment variables that the survey and its probes ignore.
    pub ignored: Vec<&'static str>,
    /// The program to start as a probe. `None` means this program.
    pub program: Option<PathBuf>,
}

/// Whether [`init`] has been called, which shows that a copy of this program can run as a probe.
static IS_READY: AtomicBool = AtomicBool::new(false);

/// Prepares this program to run a [`Survey`](crate::Survey). Call it first in `main`.
///
/// A vendor's library can crash or hang, so gpuq loads each library in a child process, which is a new copy of this
/// program. In such a child, this function queries the library and never returns. In the process that the user started,
/// it returns immediately.
pub fn init() {
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.into_string().unwrap_or_default());
    if arguments.next().as_deref() != Some(FLAG) {
        return IS_READY.store(true, Ordering::Relaxed);
    }
    let is_same_version = arguments.next().as_deref() == Some(VERSION);
    let spec = arguments.next().and_then(|name| backend::named(&name)).filter(|_| is_same_version);
    let request = arguments.next().and_then(|json| serde_json::from_str::<Request>(&json).ok());
    let parent = arguments.next().and_then(|id| id.parse().ok());
    // If the arguments are invalid, return so that the program reports the flag as an unknown option. `IS_READY` stays
    // false, so that a child process can never start children of its own.
    let (Some(spec), Some(request), Some(parent)) = (spec, request, parent) else { return };
    match os::become_worker(&format!("{PROBE_NAME_PREFIX}{}", spec.backend.name()), parent) {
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
    launch(job.spec, &request, settings, &[], |launch| {
        runner.start(tag, launch, Collector::new(job.clone()), settings.timeout)
    })
}

/// Describes the process that runs a backend's request with these extra variables, and passes the description to `start`.
pub fn launch(
    spec: &BackendSpec,
    request: &Request,
    settings: &Settings,
    extra: &[(&str, Option<&str>)],
    start: impl FnOnce(&Launch) -> io::Result<()>,
) -> io::Result<()> {
    let mut variables: Vec<_> = backend::ALL.iter().flat_map(|spec| spec.variables).chain(extra).copied().collect();
    variables.extend(settings.ignored.iter().map(|&name| (name, None)));
    let sdk_variables = backend::ALL.iter().flat_map(|spec| spec.installation_variables()).map(|&name| name.into());
    let path_variables: Vec<String> = sdk_variables.chain(spec.backend.library_variable()).collect();
    start(&Launch {
        program: settings.program.as_deref(),
        arguments: &[
            FLAG,
            VERSION,
            spec.backend.name(),
            &serde_json::to_string(request)?,
            &std::process::id().to_string(),
        ],
        variables: &variables,
        path_variables: &path_variables,
        capture_output: settings.keeps_output,
        may_pause: request.waits,
    })
}
