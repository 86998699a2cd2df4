//! Looks up a device's name in the system's `pci.ids` or in libdrm's `amdgpu.ids`, for use when no driver reports a
//! name.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::sysroot;

const AMD_FILES: [&str; 2] = ["opt/amdgpu/share/libdrm/amdgpu.ids", "usr/share/libdrm/amdgpu.ids"];
const FILES: [&str; 3] = ["/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids", "/usr/share/pci.ids"];

pub fn pci_name(vendor: u32, device: u32) -> Option<String> {
    search(BufReader::new(FILES.iter().find_map(|file| File::open(file).ok())?), vendor, device)
}

/// Returns the name that HIP would report for an AMD GPU. Each line of `amdgpu.ids` is `DEVICE, REVISION, NAME`, with
/// the two IDs in hexadecimal.
pub fn amd_marketing_name(device: u32, revision: u32) -> Option<String> {
    let roots = [sysroot::root().path, "/".into()];
    let list =
        roots.iter().flat_map(|root| AMD_FILES.map(|file| root.join(file))).find_map(|file| File::open(file).ok())?;
    BufReader::new(list).lines().map_while(Result::ok).find_map(|line| {
        let mut fields = line.splitn(3, ',').map(str::trim);
        let mut id = || u32::from_str_radix(fields.next()?, 16).ok();
        ((id()?, id()?) == (device, revision)).then(|| fields.next().map(Into::into))?
    })
}

/// Returns a device's name from the contents of `pci.ids`. Reading stops at the end of the vendor's section.
fn search(list: impl BufRead, vendor: u32, device: u32) -> Option<String> {
    let (vendor, device) = (format!("{vendor:04x}  "), format!("\t{device:04x}  "));
    let lines = list.split(b'\n').map_while(Result::ok);
    lines
        .skip_while(|line| !line.starts_with(vendor.as_bytes()))
        .skip(1)
        .take_while(|line| line.first().is_none_or(|first| b"\t#".contains(first)))
        .find_map(|line| Some(String::from_utf8_lossy(line.strip_prefix(device.as_bytes())?).trim().into()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn search_matches_only_devices_of_the_given_vendor() {
        let list = "1001  One\n\t740f  Wrong\n1002  Two\n# note\n\t1111  First\n\t\t740f 0001  Board\n\t740f  Right\n\
            1003  Three\n\t2222  Later\n";
        assert_eq!(super::search(list.as_bytes(), 0x1002, 0x740f).as_deref(), Some("Right"));
        assert_eq!(super::search(list.as_bytes(), 0x1002, 0x2222), None);
    }
}
