//! The name and the owner of a process that a driver lists. Only an administrator may ask about another user's.
#![allow(unsafe_code)]

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Security::{GetTokenInformation, LookupAccountSidW, TOKEN_QUERY, TOKEN_USER, TokenUser};
use windows_sys::Win32::System::Threading::{
    OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION, QueryFullProcessImageNameW,
};

use super::text::narrow;
use super::worker::{is_a_worker, owned};
use crate::os::process::Identity;

/// Windows has one set of IDs for the whole machine.
pub fn has_gpu_open(_pid: u32) -> bool {
    true
}

pub fn identify(pid: u32) -> Identity {
    // SAFETY: it takes numbers, and returns a new handle.
    let process = unsafe { owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid)) }.ok();
    let [name, user] = [program, owner].map(|ask| process.as_ref().and_then(ask));
    Identity { name, user, is_a_worker: is_a_worker(pid), ..Identity::default() }
}

fn program(process: &OwnedHandle) -> Option<String> {
    let mut path = [0; 4096];
    // SAFETY: it writes as many units as it is told at most.
    let is_known =
        unsafe { QueryFullProcessImageNameW(process.as_raw_handle(), 0, path.as_mut_ptr(), &mut (path.len() as u32)) }
            != 0;
    narrow(&path).rsplit('\\').next().filter(|_| is_known).map(Into::into)
}

fn owner(process: &OwnedHandle) -> Option<String> {
    // The words hold a `TOKEN_USER`, and the ID that it points to.
    let (mut token, mut words, mut name, mut domain) = (null_mut(), [0_usize; 32], [0; 257], [0; 257]);
    // SAFETY: each call writes as much as it is told at most, and the last reads what the one before has written.
    let is_known = unsafe {
        OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &mut token);
        let (token, size) = (owned(token).ok()?, size_of_val(&words) as u32);
        GetTokenInformation(token.as_raw_handle(), TokenUser, words.as_mut_ptr().cast(), size, &mut 0) != 0 && {
            let (id, room) = ((*words.as_ptr().cast::<TOKEN_USER>()).User.Sid, name.len() as u32);
            LookupAccountSidW(null(), id, name.as_mut_ptr(), &mut { room }, domain.as_mut_ptr(), &mut { room }, &mut 0)
                != 0
        }
    };
    is_known.then(|| narrow(&name))
}
