//! [`DeviceType`], which distinguishes GPUs from other compute devices.

/// The type of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceType {
    /// A discrete or integrated GPU.
    Gpu,
    /// A neural processing unit.
    Npu,
    /// A CPU that OpenCL lists as a device.
    Cpu,
    /// A field-programmable gate array.
    Fpga,
    /// Any other type, including one that only a newer gpuq recognizes.
    Other,
}

impl DeviceType {
    pub(crate) const ALL: [DeviceType; 5] =
        [DeviceType::Gpu, DeviceType::Npu, DeviceType::Cpu, DeviceType::Fpga, DeviceType::Other];

    /// Returns the value of the `type` key for this device type, such as `gpu`.
    pub fn name(self) -> &'static str {
        match self {
            DeviceType::Gpu => "gpu",
            DeviceType::Npu => "npu",
            DeviceType::Cpu => "cpu",
            DeviceType::Fpga => "fpga",
            DeviceType::Other => "other",
        }
    }

    pub(crate) fn named(name: &str) -> DeviceType {
        DeviceType::ALL.into_iter().find(|kind| kind.name() == name).unwrap_or(DeviceType::Other)
    }
}
