//! A device's nodes, whether this process may open them, and the evidence if it may not.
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

/// The render or accelerator nodes of the device in this folder. Arm's own driver for Mali makes a misc device.
pub fn nodes_in(directory: &SysPath) -> Vec<String> {
    let mut nodes = Vec::new();
    for (class, start, place) in
        [("drm", "renderD", "/dev/dri"), ("accel", "accel", "/dev/accel"), ("misc", "mali", "/dev")]
    {
        let names = directory.join(class).names().into_iter().filter(|name| name.starts_with(start));
        nodes.extend(names.map(|name| format!("{place}/{name}")));
    }
    nodes
}

pub fn inspect_node(path: &str) -> DeviceNode {
    let root = sysroot::root();
    let file = root.join(path.trim_start_matches('/')).path;
    let access = match check_access(&file).map_err(|error| error.raw_os_error()) {
        // A read-only file system does not stop a device from being written.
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

/// Whether this process could open the file to read and write. Unlike opening it, this does not wake a GPU, and it
/// still honours ACLs and device cgroups.
fn check_access(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string that outlives the call.
    let code = unsafe { libc::access(path.as_ptr(), libc::R_OK | libc::W_OK) };
    if code == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Whether xe has declared the device behind a render node wedged. It then cancels every ioctl, even one that only asks
/// for the driver's version. Opening the node would wake a suspended GPU.
pub fn is_wedged(render_node: &str) -> Reading<bool> {
    /// The kernel's `drm_version`. With null pointers, the call copies no text.
    type Version = [usize; 8];
    const DRM_IOCTL_VERSION: u32 = 3 << 30 | (size_of::<Version>() as u32) << 16 | (b'd' as u32) << 8;
    let node = sysroot::root().join(render_node.trim_start_matches('/'));
    let file = (node.open)(&node.path).map_err(|_| Missing::not_applicable())?;
    // SAFETY: the descriptor is open, and the call writes one struct of the size that the request encodes.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), DRM_IOCTL_VERSION as _, &mut Version::default()) };
    match (status, io::Error::last_os_error().raw_os_error()) {
        (0, _) => Ok(false),
        (_, Some(libc::ECANCELED)) => Ok(true),
        _ => Err(Missing::not_applicable()),
    }
}

/// From the file alone, since the C library's lookup may go to the network.
fn group_name(root: &SysPath, gid: u32) -> Option<String> {
    let groups = fs::read_to_string(root.join("etc/group").path).or_else(|_| fs::read_to_string("/etc/group")).ok()?;
    name_with_id(&groups, gid)
}

/// From the text of `/etc/group` or `/etc/passwd`.
pub fn name_with_id(text: &str, id: u32) -> Option<String> {
    let line = text.lines().find(|line| line.split(':').nth(2) == Some(&id.to_string()))?;
    line.split(':').next().map(Into::into)
}
