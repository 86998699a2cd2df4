//! Lists the InfiniBand and RoCE adapters. Nothing here queries an adapter's firmware, because that can be slow.

use super::{pci, sysroot};
use crate::model::{Nic, PciAddress};

/// Returns the adapters in numeric order (`mlx5_2` before `mlx5_10`). Software adapters have no PCI address and are
/// omitted.
pub fn find_nics() -> Vec<Nic> {
    let class = sysroot::root().join("sys/class/infiniband");
    let nic = |name: String| {
        let device = class.join(&format!("{name}/device"));
        let address = PciAddress::parse(device.path.canonicalize().ok()?.file_name()?.to_str()?)?.to_string();
        let bridges = pci::upstream(&device).unwrap_or_default().into_iter().map(|(name, _)| name).collect();
        Some(Nic { name, address, numa_node: device.join("numa_node").number().ok(), bridges, ..Nic::default() })
    };
    let mut names = class.names();
    names.sort_by_key(String::len);
    names.into_iter().filter_map(nic).collect()
}
