//! Where `sys/`, `proc/` and `dev/` are: under `GPUQ_SYSROOT` if it is set.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::os::library::path_in;
use crate::os::sys_path::SysPath;

pub const VARIABLE: &str = "GPUQ_SYSROOT";

pub fn root() -> SysPath {
    SysPath { path: path_in(VARIABLE).unwrap_or("/".into()), shown: String::new(), open }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

pub fn is_the_real_one(root: &SysPath) -> bool {
    root.path == Path::new("/")
}

pub fn kernel_release(root: &SysPath) -> Option<String> {
    if is_the_real_one(root) {
        Some(rustix::system::uname().release().to_string_lossy().into_owned())
    } else {
        root.join("proc/sys/kernel/osrelease").text().ok()
    }
}
