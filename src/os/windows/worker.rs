//! A worker, from both sides. Only `wait_for_activity` and the worker's own waits block.
//!
//! It lives in a job that ends it, and all that it starts, however gpuq ends. Its events go to the pipe that it gets as
//! stdin, since every C runtime in a process keeps its own copy of stdout's handle. Its parent signals it through a
//! named event: once when it is in the job, and once to resume it.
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

/// Windows cannot wait for a plain pipe and a process at once.
const PAUSE: Duration = Duration::from_millis(1);
/// A worker that is not put in a job by then has lost its parent.
const MAX_START_MS: u32 = 10_000;

static OWN_SIGNAL: OnceLock<OwnedHandle> = OnceLock::new();

/// # Safety
/// The handle is null, or is open and has no other owner.
pub unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    // SAFETY: as the caller promises.
    unsafe { HandleOrNull::from_raw_handle(handle) }.try_into().map_err(|_| io::Error::last_os_error())
}

fn signal_name(pid: u32) -> Vec<u16> {
    wide(format!(r"Local\gpuq-probe-{pid}"))
}

/// The first side to call this makes the event, and the other opens it.
fn signal_of(pid: u32) -> io::Result<OwnedHandle> {
    // SAFETY: it reads one string, and returns a new handle.
    unsafe { owned(CreateEventW(null(), 0, 0, signal_name(pid).as_ptr())) }
}

/// Whether this process is a worker of any gpuq.
pub fn is_a_worker(pid: u32) -> bool {
    // SAFETY: it reads one string, and returns a new handle.
    unsafe { owned(OpenEventW(SYNCHRONIZATION_SYNCHRONIZE, 0, signal_name(pid).as_ptr())) }.is_ok()
}

fn job_around(child: &Child) -> io::Result<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    // SAFETY: the first call returns a new handle, and the second reads one struct of that size. A sandbox may refuse
    // the last two, and the worker is still worth running.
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

/// A child inherits every inheritable handle. A worker that is stuck in a driver must not keep the caller's pipes open.
fn without_standard_handles<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: each call takes numbers, or writes one. A handle that is not open only makes a call fail.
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
        let (events, to_events) = io::pipe()?;
        command.args(launch.arguments).creation_flags(DETACHED_PROCESS).current_dir(system_directory());
        command.stdin(to_events).stdout(Stdio::null()).stderr(Stdio::null());
        let mut output = None;
        if launch.capture_output {
            let (reader, writer) = io::pipe()?;
            command.stdout(writer.try_clone()?).stderr(writer);
            output = Some(reader);
        }
        launch.set_variables(&mut command);
        let child = without_standard_handles(|| command.spawn())?;
        let worker = Worker { job: job_around(&child)?, signal: signal_of(child.id())?, child, events, output };
        worker.resume();
        Ok(worker)
    }

    pub fn has_exited(&self) -> bool {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.child.as_raw_handle(), 0) == WAIT_OBJECT_0 }
    }

    pub fn read_events(&mut self, take: impl FnMut(&[u8])) {
        read_available(&mut self.events, take);
    }

    pub fn read_output(&mut self, take: impl FnMut(&[u8])) {
        if let Some(pipe) = &mut self.output {
            read_available(pipe, take);
        }
    }

    pub fn resume(&self) {
        // SAFETY: the handle is open.
        unsafe { SetEvent(self.signal.as_raw_handle()) };
    }

    /// With whatever a library has started.
    pub fn kill(&mut self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
        let _ = self.child.kill();
    }

    /// Says how a worker that has exited did so: `died of an access violation (0xc0000005)`.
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

pub fn wait_for_activity(_workers: &[&Worker], longest: Duration) {
    std::thread::sleep(longest.min(PAUSE));
}

/// Reads a megabyte at most, so that a flood cannot keep the caller from its deadline.
fn read_available(pipe: &mut PipeReader, mut take: impl FnMut(&[u8])) {
    let mut buffer = [0; 4096];
    for _ in 0..256 {
        let mut waiting = 0;
        // SAFETY: the handle is open, and it writes one number.
        unsafe { PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut waiting, null_mut()) };
        match (waiting > 0).then(|| pipe.read(&mut buffer)) {
            Some(Ok(length)) => take(&buffer[..length]),
            Some(Err(_)) | None => return,
        }
    }
}

/// This keeps a debugger and the error reporter from being started.
unsafe extern "system" fn die_quietly(exception: *const EXCEPTION_POINTERS) -> i32 {
    // SAFETY: Windows gives a valid record.
    end_worker(unsafe { (*(*exception).ExceptionRecord).ExceptionCode })
}

/// Returns the pipe for events.
pub fn become_worker(_name: &str, _parent: u32) -> io::Result<File> {
    let signal = signal_of(std::process::id())?;
    let signal = OWN_SIGNAL.get_or_init(|| signal);
    // SAFETY: each call takes numbers, a function or a handle that is open. Nothing else in a worker uses stdin.
    unsafe {
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
        SetUnhandledExceptionFilter(Some(die_quietly));
        if WaitForSingleObject(signal.as_raw_handle(), MAX_START_MS) != WAIT_OBJECT_0 {
            return Err(io::Error::other("the program that asked is gone"));
        }
        let channel = owned(GetStdHandle(STD_INPUT_HANDLE))?;
        SetHandleInformation(channel.as_raw_handle(), HANDLE_FLAG_INHERIT, 0);
        SetStdHandle(STD_INPUT_HANDLE, null_mut());
        Ok(channel.into())
    }
}

pub fn wait_until_resumed(_channel: &File) {
    if let Some(signal) = OWN_SIGNAL.get() {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(signal.as_raw_handle(), INFINITE) };
    }
}

pub fn end_worker(code: i32) -> ! {
    // SAFETY: it takes numbers. It skips the libraries' exit handlers, which are slow and can crash.
    unsafe { TerminateProcess(GetCurrentProcess(), code as u32) };
    std::process::abort()
}
