//! The root directory under which `sys/`, `proc/` and `dev/` are read. It is `/` unless `GPUQ_SYSROOT` is set.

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

/// Returns whether `root` is the machine's real root directory, and not a `GPUQ_SYSROOT` directory.
pub fn is_real_root(root: &SysPath) -> bool {
    root.path == Path::new("/")
}

pub fn kernel_release(root: &SysPath) -> Option<String> {
    if is_real_root(root) {
        Some(rustix::system::uname().release().to_string_lossy().into_owned())
    } else {
        root.join("proc/sys/kernel/osrelease").text().ok()
    }
}
