//! The keys that are read from the amdgpu driver's files in a GPU's sysfs directory.

use super::files::Files;
use super::gpu_metrics;
use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Missing, Vendor};

facts! {
    static AMDGPU_KEYS in Table::of(BACKEND, 1).only(Vendor::Amd);
    read from files: &Files;
    group("kernel.", "Kernel", "amdgpu's sysfs files") {
        MEM_INFO_VRAM_TOTAL: u64 = ("mem_info_vram_total", Bytes, "VRAM total")
            => files.live("mem_info_vram_total")?.number::<u64>()?;
        MEM_INFO_VRAM_USED: u64 = ("mem_info_vram_used", Bytes, "VRAM used").volatile()
            => files.live("mem_info_vram_used")?.number::<u64>()?;
        MEM_INFO_GTT_TOTAL: u64 = ("mem_info_gtt_total", Bytes, "GTT total")
            => files.live("mem_info_gtt_total")?.number::<u64>()?;
        MEM_INFO_GTT_USED: u64 = ("mem_info_gtt_used", Bytes, "GTT used").volatile()
            => files.live_if_present("mem_info_gtt_used")?.number::<u64>()?;
        PRODUCT_NAME: String = ("product_name", Text, "Product name") => files.live_if_present("product_name")?.text()?;
        SERIAL_NUMBER: String = ("serial_number", Text, "Board serial number").serial_number()
            => files.live_if_present("serial_number")?.text()?;
        VBIOS_VERSION: String = ("vbios_version", Text, "Video BIOS")
            => files.live_if_present("vbios_version")?.text()?;
        CURRENT_COMPUTE_PARTITION: String = ("current_compute_partition", Text, "Compute partition mode")
            => files.live_if_present("current_compute_partition")?.text()?;
        CURRENT_MEMORY_PARTITION: String = ("current_memory_partition", Text, "Memory partition mode")
            => files.live_if_present("current_memory_partition")?.text()?;
        GPU_BUSY_PERCENT: u32 = ("gpu_busy_percent", Percent, "GPU busy").volatile()
            => files.live_if_present("gpu_busy_percent")?.optional_number::<u32>()?;
                MEM_BUSY_PERCENT: u32 = ("mem_busy_percent", Percent, "Memory controller busy").volatile().slow()
            => files.live_if_present("mem_busy_percent")?.optional_number::<u32>()?;
        XGMI_LINK_STATUS: Vec<u32> = ("xgmi_link_status", Count, "xGMI link states")
            .remark("1 is up and 0 is down; any other value is a port that is not in use").volatile()
            => gpu_metrics::xgmi_link_status(&files.live_if_present("gpu_metrics")?.bytes().unwrap_or_default())
                .ok_or_else(Missing::not_applicable)?;
        PCIE_REPLAY_COUNT: u64 = ("pcie_replay_count", Count, "PCIe replays").metric("pcie_replays_total").volatile()
            => files.live_if_present("pcie_replay_count")?.optional_number::<u64>()?;
    }
}
