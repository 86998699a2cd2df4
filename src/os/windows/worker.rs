//! Worker processes on Windows, both the parent's side and the worker's side. In the parent, only `wait_for_activity`
//! blocks.
//!
//! Each worker runs in a job object, which kills the worker and its child processes no matter how gpuq exits. The
//! worker writes its events to the pipe that it receives as stdin. Stdout cannot be used, because every C runtime in a
//! process keeps its own copy of that handle, so a library's output could not be redirected away from the events. The
//! parent signals a named event object twice: once when the worker has been added to the job, and once to resume the
//! worker from `wait_until_resumed`.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    GetHandleInformation, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Console::{
    GetStdHandle, STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};
use windows_sys::Win32::System::Diagnostics::Debug::*;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::Win32::System::Threading::*;

use super::host::system_directory;
use super::text::wide;
use crate::os::worker::Launch;

/// The polling interval. Polling is needed because Windows cannot wait for an anonymous pipe and a process at once.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How long a worker waits to be added to a job object before it assumes that its parent has exited.
const MAX_START_MS: u32 = 10_000;

static OWN_SIGNAL: OnceLock<OwnedHandle> = OnceLock::new();

/// Takes ownership of a handle, or returns the last OS error if the handle is null.
///
/// # Safety
///
/// `handle` must be null, or be an open handle that has no other owner.
pub unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    // SAFETY: the caller guarantees that `handle` is null, or is open and has no other owner.
    unsafe { HandleOrNull::from_raw_handle(handle) }.try_into().map_err(|_| io::Error::last_os_error())
}

fn signal_name(pid: u32) -> Vec<u16> {
    wide(format!(r"Local\gpuq-probe-{pid}"))
}

/// Returns the named event object through which the parent signals the worker `pid`. Whichever of the two processes
/// calls this first creates the object, and the other opens it.
fn signal_of(pid: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the name is a NUL-terminated UTF-16 string that outlives the call. The result is null or a new handle
    // with no other owner.
    unsafe { owned(CreateEventW(null(), 0, 0, signal_name(pid).as_ptr())) }
}

/// Returns whether `pid` is a worker of any gpuq process, by checking whether its named event object exists.
pub fn is_worker(pid: u32) -> bool {
    // SAFETY: the name is a NUL-terminated UTF-16 string that outlives the call. The result is null or a new handle
    // with no other owner.
    unsafe { owned(OpenEventW(SYNCHRONIZATION_SYNCHRONIZE, 0, signal_name(pid).as_ptr())) }.is_ok()
}

fn assign_to_new_job(child: &Child) -> io::Result<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    // A sandbox may reject the last two calls. Their errors are ignored, because the worker can run without them.
    //
    // SAFETY: `CreateJobObjectW` returns null or a new handle with no other owner. The other calls receive open
    // handles, and `size` is the size of `limits`.
    unsafe {
        let job = owned(CreateJobObjectW(null(), null()))?;
        let size = size_of_val(&limits) as u32;
        SetInformationJobObject(
            job.as_raw_handle(),
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size,
        );
        AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle());
        Ok(job)
    }
}

/// Runs `spawn` while this process's stdin, stdout and stderr are marked as not inheritable. Otherwise the worker would
/// inherit them, and would keep the caller's pipes open if it hung in a driver.
fn without_standard_handles<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: the only pointer argument is `&mut flags`, which is valid. An invalid handle only makes a call fail.
    unsafe {
        let is_inherited = |handle: &HANDLE| {
            let mut flags = 0;
            GetHandleInformation(*handle, &mut flags) != 0 && flags & HANDLE_FLAG_INHERIT != 0
        };
        let handles = [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE].map(|which| GetStdHandle(which));
        let handles: Vec<HANDLE> = handles.into_iter().filter(is_inherited).collect();
        let set =
            |flags| handles.iter().for_each(|&handle| _ = SetHandleInformation(handle, HANDLE_FLAG_INHERIT, flags));
        set(0);
        let child = spawn();
        set(HANDLE_FLAG_INHERIT);
        child
    }
}

pub struct Worker {
    child: Child,
    job: OwnedHandle,
    signal: OwnedHandle,
    events: PipeReader,
    output: Option<PipeReader>,
}

impl Worker {
    pub fn start(launch: &Launch) -> io::Result<Worker> {
        let mut command = Command::new(launch.program.map_or_else(std::env::current_exe, |path| Ok(path.into()))?);
        let (events, events_writer) = io::pipe()?;
        command.args(launch.arguments).creation_flags(DETACHED_PROCESS).current_dir(system_directory());
        command.stdin(events_writer).stdout(Stdio::null()).stderr(Stdio::null());
        let mut output = None;
        if launch.capture_output {
            let (reader, writer) = io::pipe()?;
            command.stdout(writer.try_clone()?).stderr(writer);
            output = Some(reader);
        }
        launch.set_variables(&mut command);
        let child = without_standard_handles(|| command.spawn())?;
        let worker = Worker { job: assign_to_new_job(&child)?, signal: signal_of(child.id())?, child, events, output };
        worker.resume();
        Ok(worker)
    }

    pub fn has_exited(&self) -> bool {
        // SAFETY: `self.child` owns the process handle, so the handle is open.
        unsafe { WaitForSingleObject(self.child.as_raw_handle(), 0) == WAIT_OBJECT_0 }
    }

    pub fn read_events(&mut self, consume: impl FnMut(&[u8])) {
        read_available(&mut self.events, consume);
    }

    pub fn read_output(&mut self, consume: impl FnMut(&[u8])) {
        if let Some(pipe) = &mut self.output {
            read_available(pipe, consume);
        }
    }

    pub fn resume(&self) {
        // SAFETY: `self.signal` owns the event handle, so the handle is open.
        unsafe { SetEvent(self.signal.as_raw_handle()) };
    }

    /// Kills the worker and every process that a library started in it.
    pub fn kill(&mut self) {
        // SAFETY: `self.job` owns the job handle, so the handle is open.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
        let _ = self.child.kill();
    }

    /// Returns a description of how the worker ended, such as `died of an access violation (0xc0000005)`.
    pub fn ending(&mut self) -> String {
        let Some(code) = self.child.try_wait().ok().flatten().and_then(|status| status.code()) else {
            return "ended".into();
        };
        let cause = match code as u32 {
            0xc000_0005 => "an access violation",
            0xc000_00fd => "a stack overflow",
            0xc000_0409 => "an abort",
            0x8000_0000.. => "an exception",
            _ => return format!("exited with code {code}"),
        };
        format!("died of {cause} ({code:#x})")
    }
}

pub fn wait_for_activity(_workers: &[&Worker], timeout: Duration) {
    std::thread::sleep(timeout.min(POLL_INTERVAL));
}

/// Passes the data that is available in the pipe to `consume`, without blocking. Reads at most 1 MiB, so that a worker
/// that floods the pipe cannot make the caller miss its deadline.
fn read_available(pipe: &mut PipeReader, mut consume: impl FnMut(&[u8])) {
    let mut buffer = [0; 4096];
    for _ in 0..256 {
        let mut available = 0;
        // SAFETY: `pipe` owns an open handle. The call writes only to `available`, and the other pointers may be null.
        unsafe { PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut available, null_mut()) };
        match (available > 0).then(|| pipe.read(&mut buffer)) {
            Some(Ok(length)) => consume(&buffer[..length]),
            Some(Err(_)) | None => return,
        }
    }
}

/// Ends the worker on an unhandled exception, so that Windows starts neither a debugger nor Windows Error Reporting.
unsafe extern "system" fn exit_on_exception(exception: *const EXCEPTION_POINTERS) -> i32 {
    // SAFETY: Windows passes an exception filter a valid `EXCEPTION_POINTERS` with a valid `ExceptionRecord`.
    end_worker(unsafe { (*(*exception).ExceptionRecord).ExceptionCode })
}

/// Sets up the current process as a worker, and returns the pipe for sending events to the parent.
pub fn become_worker(_name: &str, _parent: u32) -> io::Result<File> {
    let signal = signal_of(std::process::id())?;
    let signal = OWN_SIGNAL.get_or_init(|| signal);
    // SAFETY: the arguments are only integers, handles and a static function, and `signal` is never closed. The stdin
    // handle can be owned here because nothing else in a worker uses stdin.
    unsafe {
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
        SetUnhandledExceptionFilter(Some(exit_on_exception));
        if WaitForSingleObject(signal.as_raw_handle(), MAX_START_MS) != WAIT_OBJECT_0 {
            return Err(io::Error::other("the program that requested this probe has exited"));
        }
        let channel = owned(GetStdHandle(STD_INPUT_HANDLE))?;
        SetHandleInformation(channel.as_raw_handle(), HANDLE_FLAG_INHERIT, 0);
        SetStdHandle(STD_INPUT_HANDLE, null_mut());
        Ok(channel.into())
    }
}

pub fn wait_until_resumed() {
    if let Some(signal) = OWN_SIGNAL.get() {
        // SAFETY: the static `OWN_SIGNAL` owns the handle and never closes it.
        unsafe { WaitForSingleObject(signal.as_raw_handle(), INFINITE) };
    }
}

/// Exits the worker immediately, without running the libraries' exit handlers, which are slow and can crash.
pub fn end_worker(code: i32) -> ! {
    // SAFETY: the handle from `GetCurrentProcess` is always valid, and neither call accesses memory through a pointer.
    unsafe { TerminateProcess(GetCurrentProcess(), code as u32) };
    std::process::abort()
}
