//! Describes the Windows host: its name and its Windows version.
#![allow(unsafe_code)]

use std::io;
use std::path::PathBuf;

use windows_sys::Win32::System::SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW, GetSystemDirectoryW};

use super::text::narrow;
use crate::model::{Host, Os};

const FIRST_BUILD_OF_11: u32 = 22000;

pub fn describe_host() -> io::Result<Host> {
    let (version, mut name) = (windows_version::OsVersion::current(), [0; 256]);
    // SAFETY: the call receives the length of `name`, and writes at most that many UTF-16 code units to it.
    let has_name =
        unsafe { GetComputerNameExW(ComputerNameDnsHostname, name.as_mut_ptr(), &mut (name.len() as u32)) } != 0;
    // Detect Windows 11 by its build number, because the registry reports it as Windows 10.
    let distribution = match version.build {
        _ if windows_version::is_server() => "Windows Server",
        FIRST_BUILD_OF_11.. => "Windows 11",
        _ => "Windows 10",
    };
    Ok(Host {
        name: has_name.then(|| narrow(&name)),
        kernel: Some(format!("{}.{}.{}", version.major, version.minor, version.build)),
        os: Some(Os::Windows),
        distribution: Some(distribution.into()),
        ..Host::default()
    })
}

/// Returns the system directory, such as `C:\Windows\System32`.
pub fn system_directory() -> PathBuf {
    let mut path = [0; 512];
    // SAFETY: the call receives the length of `path`, and writes at most that many UTF-16 code units to it.
    unsafe { GetSystemDirectoryW(path.as_mut_ptr(), path.len() as u32) };
    narrow(&path).into()
}
