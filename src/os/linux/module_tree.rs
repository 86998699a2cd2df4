//! Finds out for which installed kernels a module exists, and which tool builds the module.

use std::io::ErrorKind;

use super::host::is_container;
use super::sysroot;
use crate::model::{Missing, Reading};
use crate::os::sys_path::SysPath;

const MAX_KERNELS: usize = 256;
/// What distributions append to a module's name, in its file name or in the name of its source package. For example,
/// Debian installs `nvidia-current.ko`. Other suffixes, as in `nvidia-fs`, mean a different module.
const VARIANTS: [&str; 6] = ["-current", "-tesla", "-legacy", "-open", "-srv", "-kmod"];

fn is_variant(name: &str, module: &str) -> bool {
    let suffix = name.strip_prefix(module);
    suffix.is_some_and(|suffix| suffix.is_empty() || VARIANTS.iter().any(|variant| suffix.starts_with(variant)))
}

/// Returns the module's files in `index`, which is the text of `modules.dep`. A file may be compressed, as in `.ko.xz`.
fn files_of<'a>(index: &'a str, module: &str) -> impl Iterator<Item = &'a str> {
    let is_module = move |file: &&str| {
        let name = file.rsplit('/').next().and_then(|name| name.split_once(".ko"));
        name.is_some_and(|(name, _)| is_variant(name, module))
    };
    index.lines().filter_map(|line| Some(line.split_once(':')?.0)).filter(is_module)
}

/// Returns each kernel release in `/lib/modules`, and whether `modprobe` would find the module for that kernel. The
/// result is "not applicable" if no kernel has the module, and in a container, whose files are not the host's.
pub fn kernels_with_module(module: &str) -> Reading<Vec<(String, bool)>> {
    let tree = sysroot::root().join("lib/modules");
    let releases = tree.names();
    if releases.len() > MAX_KERNELS || is_container() {
        return Err(Missing::not_applicable());
    }
    let mut kernels = Vec::new();
    for release in releases {
        let directory = tree.join(&release);
        let exists = |file: &str| directory.join(file).exists();
        match directory.join("modules.dep").read() {
            Ok(index) => kernels.push((release, files_of(&index, module).any(exists))),
            // A kernel that was removed can leave its directory behind.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => return Err(Missing::other(format!("{}/modules.dep: {error}", directory.shown))),
        }
    }
    if kernels.iter().any(|(_, has_module)| *has_module) { Ok(kernels) } else { Err(Missing::not_applicable()) }
}

/// Returns `akmods` or `dkms` if that tool has the module's source code.
pub fn module_builder(module: &str) -> Option<&'static str> {
    let has_source = |directory: SysPath| directory.names().iter().any(|name| is_variant(name, module));
    let tools = [("akmods", "usr/src/akmods"), ("dkms", "var/lib/dkms")];
    tools.into_iter().find(|(_, directory)| has_source(sysroot::root().join(directory))).map(|(tool, _)| tool)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn finds_only_the_module_itself(noise: String, suffix in "(|-current|-tesla-470)\\.ko(|\\.xz|\\.zst)") {
            let file = format!("updates/dkms/nvidia{suffix}");
            let others = "kernel/nvidia/nvidiafb.ko:\nkernel/nvidia-wmi-ec-backlight.ko:\nextra/nvidia-fs.ko";
            let index = format!("{noise}\n{others}: {file}\n{file}: kernel/drm.ko");
            prop_assert_eq!(files_of(&index, "nvidia").collect::<Vec<_>>(), [file.as_str()]);
        }
    }
}
