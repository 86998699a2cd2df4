//! The keys that are read from NVIDIA's driver in `/proc/driver/nvidia`.

use super::files::Files;
use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Missing, Vendor};
use crate::os;

facts! {
    static NVIDIA_KEYS in Table::of(BACKEND, 3).only(Vendor::Nvidia);
    read from files: &Files;
    group("kernel.nvidia.", "Kernel", "/proc/driver/nvidia/gpus") {
        NVIDIA_MODEL: String = ("model", Text, "Model") => files.nvidia_field("Model")?;
        NVIDIA_UUID: String = ("uuid", Text, "GPU UUID").unique_id() => files.nvidia_field("GPU UUID")?;
        NVIDIA_VIDEO_BIOS: String = ("video_bios", Text, "Video BIOS") => files.nvidia_field("Video BIOS")?;
        NVIDIA_FIRMWARE: String = ("firmware", Text, "GSP firmware") => files.nvidia_field("GPU Firmware")?;
        NVIDIA_EXCLUDED: String = ("excluded", Text, "Excluded by the driver") => files.nvidia_field("GPU Excluded")?;
    }
    group("kernel.nvidia.", "Kernel", "/proc/driver/nvidia/version") {
        NVIDIA_MODULE: String = ("module", Text, "Kernel module type").remark("open or proprietary")
            => os::nvidia_module_kind().ok_or_else(Missing::not_applicable)?;
    }
}
