//! Finds a GPU's device nodes, checks whether this process may open them, and reports their owner and mode.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use super::sysroot;
use crate::model::{Access, DeviceNode, Missing, Reading};
use crate::os::sys_path::SysPath;

pub fn nvidia_node(minor: u32) -> String {
    format!("/dev/nvidia{minor}")
}

/// Returns the paths of the render and accelerator nodes of the device with this sysfs directory. The `misc` class is
/// included because Arm's Mali driver creates its node there.
pub fn nodes_in(directory: &SysPath) -> Vec<String> {
    let classes = [("drm", "renderD", "/dev/dri"), ("accel", "accel", "/dev/accel"), ("misc", "mali", "/dev")];
    let nodes = classes.into_iter().flat_map(|(class, prefix, parent)| {
        let names = directory.join(class).names().into_iter().filter(move |name| name.starts_with(prefix));
        names.map(move |name| format!("{parent}/{name}"))
    });
    nodes.collect()
}

pub fn inspect_node(path: &str) -> DeviceNode {
    let root = sysroot::root();
    let file = root.join(path.trim_start_matches('/')).path;
    let access = match check_access(&file).map_err(|error| error.raw_os_error()) {
        // EROFS counts as success, because a device node on a read-only file system can still be opened for writing.
        Ok(()) | Err(Some(libc::EROFS)) => Access::Ok,
        Err(Some(libc::EACCES)) => Access::Denied,
        Err(Some(libc::EPERM)) => Access::Blocked,
        Err(_) => Access::Missing,
    };
    let metadata = fs::metadata(&file).ok();
    let gid = metadata.as_ref().map(MetadataExt::gid);
    DeviceNode {
        path: path.into(),
        mode: metadata.as_ref().map(|metadata| format!("{:04o}", metadata.mode() & 0o7777)),
        uid: metadata.as_ref().map(MetadataExt::uid),
        gid,
        group: gid.filter(|_| access == Access::Denied).and_then(|gid| group_name(&root, gid)),
        access,
        ..DeviceNode::default()
    }
}

/// Checks whether this process could open the file for reading and writing. Unlike `open`, `access` does not wake a
/// suspended GPU, and it still honors ACLs and device cgroups.
fn check_access(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `path` is a NUL-terminated string that outlives the call.
    let code = unsafe { libc::access(path.as_ptr(), libc::R_OK | libc::W_OK) };
    if code == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Returns whether Intel's xe driver has declared the render node's GPU wedged. The driver then fails every ioctl with
/// ECANCELED, even the version query. This function opens the node, which wakes a suspended GPU.
pub fn is_wedged(render_node: &str) -> Reading<bool> {
    /// A buffer with the size of the kernel's `struct drm_version`. When it is zeroed, the ioctl copies no strings.
    type Version = [usize; 8];
    const DRM_IOCTL_VERSION: u32 = 3 << 30 | (size_of::<Version>() as u32) << 16 | (b'd' as u32) << 8;
    let node = sysroot::root().join(render_node.trim_start_matches('/'));
    let file = (node.open)(&node.path).map_err(|_| Missing::not_applicable())?;
    // SAFETY: `file` is open, and the ioctl writes only to the `Version` buffer, whose size is encoded in the request.
    // The string pointers and lengths in the buffer are zero, so nothing is written through them.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), DRM_IOCTL_VERSION as _, &mut Version::default()) };
    match (status, io::Error::last_os_error().raw_os_error()) {
        (0, _) => Ok(false),
        (_, Some(libc::ECANCELED)) => Ok(true),
        _ => Err(Missing::not_applicable()),
    }
}

/// Looks up a group name in `/etc/group`. The C library's lookup is avoided because it may use the network.
fn group_name(root: &SysPath, gid: u32) -> Option<String> {
    let groups = fs::read_to_string(root.join("etc/group").path).or_else(|_| fs::read_to_string("/etc/group")).ok()?;
    name_with_id(&groups, gid)
}

/// Returns the name that has this ID in `text`, which is the contents of `/etc/group` or `/etc/passwd`.
pub fn name_with_id(text: &str, id: u32) -> Option<String> {
    let line = text.lines().find(|line| line.split(':').nth(2) == Some(&id.to_string()))?;
    line.split(':').next().map(Into::into)
}
