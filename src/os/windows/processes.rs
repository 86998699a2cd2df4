//! Reads the name and owner of a process that a GPU driver reports. Only an administrator can query another user's
//! processes.
#![allow(unsafe_code)]

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Security::{GetTokenInformation, LookupAccountSidW, TOKEN_QUERY, TOKEN_USER, TokenUser};
use windows_sys::Win32::System::Threading::{
    OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION, QueryFullProcessImageNameW,
};

use super::text::narrow;
use super::worker::{is_worker, owned};
use crate::os::process::Identity;

/// Always returns true. Windows has no PID namespaces, so a PID that a driver reports needs no verification.
pub fn has_gpu_open(_pid: u32) -> bool {
    true
}

pub fn identify(pid: u32) -> Identity {
    // SAFETY: `OpenProcess` takes only integers. It returns null or a new handle with no other owner, as `owned`
    // requires.
    let process = unsafe { owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid)) }.ok();
    let [name, user] = [program, owner].map(|query| process.as_ref().and_then(query));
    Identity { name, user, is_worker: is_worker(pid), ..Identity::default() }
}

fn program(process: &OwnedHandle) -> Option<String> {
    let mut path = [0; 4096];
    // SAFETY: `process` is an open handle. The call receives the length of `path`, and writes at most that many UTF-16
    // code units to it.
    let succeeded =
        unsafe { QueryFullProcessImageNameW(process.as_raw_handle(), 0, path.as_mut_ptr(), &mut (path.len() as u32)) }
            != 0;
    narrow(&path).rsplit('\\').next().filter(|_| succeeded).map(Into::into)
}

fn owner(process: &OwnedHandle) -> Option<String> {
    // `buffer` receives a `TOKEN_USER`, followed by the SID that it points to. The `usize` elements provide the
    // alignment.
    let (mut token, mut buffer, mut name, mut domain) = (null_mut(), [0_usize; 32], [0; 257], [0; 257]);
    // SAFETY: `process` is an open handle, and `token` is null or a new handle with no other owner. Each buffer is
    // passed with its size. `buffer` is read as a `TOKEN_USER` only after `GetTokenInformation` has filled it.
    let succeeded = unsafe {
        OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &mut token);
        let (token, size) = (owned(token).ok()?, size_of_val(&buffer) as u32);
        GetTokenInformation(token.as_raw_handle(), TokenUser, buffer.as_mut_ptr().cast(), size, &mut 0) != 0 && {
            let (sid, len) = ((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid, name.len() as u32);
            LookupAccountSidW(null(), sid, name.as_mut_ptr(), &mut { len }, domain.as_mut_ptr(), &mut { len }, &mut 0)
                != 0
        }
    };
    succeeded.then(|| narrow(&name))
}
