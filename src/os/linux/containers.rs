//! Finds the programs and files that give containers access to GPUs, and reads the major numbers of device nodes.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use super::sysroot;
use crate::os::sys_path::SysPath;

/// `PATH` is not searched, because it differs between users, and a container engine runs as a service. The last
/// directory is where NVIDIA's GPU Operator installs the toolkit.
const PROGRAM_DIRECTORIES: [&str; 5] =
    ["usr/bin", "usr/sbin", "usr/local/bin", "usr/local/sbin", "usr/local/nvidia/toolkit"];
const MAX_CDI_FILES: usize = 256;
const MAX_CDI_FILE_SIZE: u64 = 1 << 20;

fn in_sysroot(path: &str) -> SysPath {
    sysroot::root().join(path.trim_start_matches('/'))
}

pub fn has_program(name: &str) -> bool {
    PROGRAM_DIRECTORIES.iter().any(|directory| in_sysroot(directory).join(name).exists())
}

/// Returns whether the file is known not to exist. A file in an unreadable directory may exist.
pub fn is_absent(path: &str) -> bool {
    fs::metadata(in_sysroot(path).path).is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

/// Returns the files that a container engine would read as CDI specifications from `directory`, except very large ones.
pub fn cdi_files(directory: &str) -> Vec<SysPath> {
    let directory = in_sysroot(directory);
    let names = directory.names().into_iter().filter(|name| name.ends_with(".yaml") || name.ends_with(".json"));
    let is_small = |file: &SysPath| {
        fs::metadata(&file.path).is_ok_and(|found| found.is_file() && found.len() <= MAX_CDI_FILE_SIZE)
    };
    names.take(MAX_CDI_FILES).map(|name| directory.join(&name)).filter(is_small).collect()
}

/// Returns the major number of a character device node.
pub fn node_major(path: &str) -> Option<u32> {
    let metadata = fs::metadata(in_sysroot(path).path).ok()?;
    metadata.file_type().is_char_device().then(|| rustix::fs::major(metadata.rdev()))
}

/// Returns the major number that the kernel has now assigned to the driver of a device node. The result is `None` if
/// that driver is not loaded, and for a node whose major number is fixed, such as `/dev/nvidia0`.
pub fn current_major(path: &str) -> Option<u32> {
    let driver = match path {
        "/dev/nvidia-uvm" | "/dev/nvidia-uvm-tools" => "nvidia-uvm",
        "/dev/kfd" => "kfd",
        _ => return None,
    };
    registered_major(&in_sysroot("proc/devices").read().ok()?, driver)
}

/// Looks up a character device driver in the text of `/proc/devices`.
fn registered_major(devices: &str, driver: &str) -> Option<u32> {
    let mut lines = devices.lines().take_while(|line| !line.starts_with("Block devices"));
    lines.find_map(|line| line.trim().strip_suffix(driver)?.strip_suffix(' ')?.parse().ok())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn finds_only_a_character_device_with_the_whole_name(major: u32, noise: String) {
            let text = format!("Character devices:\n{noise}\n  1 amdkfd\n{major:3} kfd\n\nBlock devices:\n  8 sd");
            prop_assert_eq!(registered_major(&text, "kfd"), Some(major));
            prop_assert_eq!(registered_major(&text, "sd"), None);
        }
    }
}
