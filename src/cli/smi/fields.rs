//! The table of nvidia-smi's GPU fields, with the key that supplies each one and the way that nvidia-smi prints it.

use crate::backend::kernel::pcie_generation;
use crate::backend::nvml::EVENT_REASONS;
use crate::keys::{self, kernel, nvml};
use crate::model::Convert;
use crate::{KeyInfo, PciAddress, Unit, Value};

pub struct Field {
    /// The field's names, separated by spaces. The first one is the heading.
    pub names: &'static str,
    pub style: Style,
    /// The key on an NVIDIA GPU. It is NVML's own key wherever nvidia-smi asks NVML.
    pub nvidia: Option<&'static KeyInfo>,
    /// The key on any other GPU.
    pub other: Option<&'static KeyInfo>,
}

#[derive(Clone, Copy)]
pub enum Style {
    Timestamp,
    Index,
    Count,
    /// Like `ENABLED`, but nvidia-smi has a fixed text for newer drivers.
    DisplayMode,
    Plain,
    MiB,
    Watts,
    MHz,
    Percent,
    /// The duty cycle of a fan, which is a percentage in NVML and 0 to 255 in hwmon.
    Fan,
    Celsius,
    /// The word for each number, starting at 0.
    Words(&'static [&'static str]),
    /// Whether the clock event reason with the field's name is active.
    Reason,
    /// The maximum for a PCIe link, which the root port can lower. NVML's values already account for that.
    LinkLimit {
        port: &'static KeyInfo,
        current: &'static KeyInfo,
    },
    Custom(fn(&Value) -> Option<String>),
}

use Style::*;

const ENABLED: Style = Words(&["Disabled", "Enabled"]);
const YES: Style = Words(&["No", "Yes"]);
const COMPUTE_MODES: Style = Words(&["Default", "Exclusive_Thread", "Prohibited", "Exclusive_Process"]);
const BUS_ID: Style = Custom(|value| Some(PciAddress::from_value(value)?.to_nvidia_smi_format()));
const HEX: Style = Custom(|value| Some(format!("0x{:08X}", value.as_int()?)));
const GENERATION: Style = Custom(|value| Some(pcie_generation(value.as_str()?.into())?.to_string()));

/// Declares the fields. Each line gives the names, the style, the key for NVIDIA and the key for other vendors.
macro_rules! fields {
    ($($names:literal: $style:expr $(, $nvidia:path $(, $other:path)?)?;)*) => {
        &[$(Field { names: $names, style: $style, nvidia: fields!(@key $($nvidia)?), other: fields!(@key $($($other)?)?) }),*]
    };
    (@key) => { None };
    (@key $key:path) => { Some($key.info()) };
}

pub static FIELDS: &[Field] = fields! {
    "timestamp": Timestamp;
    "index": Index;
    "count": Count;
    "name gpu_name": Plain, nvml::NAME, keys::NAME;
    "uuid gpu_uuid": Plain, nvml::UUID, keys::UUID;
    "serial gpu_serial": Plain, nvml::SERIAL, keys::SERIAL;
    "driver_version": Plain, nvml::DRIVER_VERSION, keys::DRIVER_VERSION;
    "vbios_version": Plain, nvml::VBIOS_VERSION, keys::VBIOS;
    "compute_cap": Plain, nvml::CUDA_COMPUTE_CAPABILITY;
    "compute_mode": COMPUTE_MODES, nvml::COMPUTE_MODE;
    "persistence_mode": ENABLED, nvml::PERSISTENCE_MODE;
    "mig.mode.current": ENABLED, nvml::MIG_MODE;
        "mig.mode.pending": ENABLED, nvml::PENDING_MIG_MODE;
    "pstate": Custom(|value| value.as_int().filter(|&state| state < 16).map(|state| format!("P{state}"))),
        nvml::PERFORMANCE_STATE;
    "display_active": ENABLED, nvml::DISPLAY_ACTIVE;
    "display_mode": DisplayMode, nvml::DISPLAY_MODE;
    "display_attached": YES, nvml::DISPLAY_MODE;

    "pci.bus_id gpu_bus_id": BUS_ID, nvml::BUS_ID, keys::PCI_ADDRESS;
    "pci.domain": Custom(|value| Some(format!("0x{:04X}", PciAddress::from_value(value)?.domain))),
        nvml::BUS_ID, keys::PCI_ADDRESS;
    "pci.bus": Custom(|value| Some(format!("0x{:02X}", PciAddress::from_value(value)?.bus))),
        nvml::BUS_ID, keys::PCI_ADDRESS;
    "pci.device": Custom(|value| Some(format!("0x{:02X}", PciAddress::from_value(value)?.slot))),
        nvml::BUS_ID, keys::PCI_ADDRESS;
    "pci.device_id": HEX, nvml::PCI_DEVICE_ID;
    "pci.sub_device_id": HEX, nvml::PCI_SUBSYSTEM_ID;
    "pcie.link.gen.current": Plain, nvml::CURR_PCIE_LINK_GENERATION, keys::PCI_GEN;
    "pcie.link.gen.gpucurrent": Plain, nvml::CURR_PCIE_LINK_GENERATION, keys::PCI_GEN;
        "pcie.link.gen.max": LinkLimit { port: kernel::ROOT_PORT_LINK_SPEED.info(), current: keys::PCI_GEN.info() },
        nvml::MAX_PCIE_LINK_GENERATION, keys::PCI_MAX_GEN;
    "pcie.link.gen.gpumax": Plain, nvml::GPU_MAX_PCIE_LINK_GENERATION, keys::PCI_MAX_GEN;
    "pcie.link.gen.hostmax": GENERATION, kernel::ROOT_PORT_LINK_SPEED, kernel::ROOT_PORT_LINK_SPEED;
    "pcie.link.width.current": Plain, nvml::CURR_PCIE_LINK_WIDTH, keys::PCI_WIDTH;
        "pcie.link.width.max": LinkLimit { port: kernel::ROOT_PORT_LINK_WIDTH.info(), current: keys::PCI_WIDTH.info() },
        nvml::MAX_PCIE_LINK_WIDTH, keys::PCI_MAX_WIDTH;

    "memory.total": MiB, nvml::MEMORY_TOTAL, keys::MEMORY_TOTAL;
    "memory.reserved": MiB, nvml::MEMORY_RESERVED;
    "memory.used": MiB, nvml::MEMORY_USED, keys::MEMORY_USED;
    "memory.free": MiB, nvml::MEMORY_FREE, keys::MEMORY_FREE;
    "utilization.gpu": Percent, nvml::UTILIZATION, keys::UTILIZATION;
    "utilization.memory": Percent, nvml::MEMORY_UTILIZATION, kernel::MEM_BUSY_PERCENT;
    "utilization.encoder": Percent, nvml::ENCODER_UTILIZATION;
    "utilization.decoder": Percent, nvml::DECODER_UTILIZATION;
    "encoder.stats.sessionCount": Plain, nvml::ENCODER_SESSIONS;
    "encoder.stats.averageFps": Plain, nvml::ENCODER_FPS;
    "encoder.stats.averageLatency": Plain, nvml::ENCODER_LATENCY;

    "temperature.gpu": Celsius, nvml::TEMPERATURE, keys::TEMPERATURE;
    "temperature.memory": Celsius, nvml::MEMORY_TEMPERATURE, kernel::TEMP3_INPUT;
    "fan.speed": Fan, nvml::FAN_SPEED, kernel::PWM1;
    "power.draw": Watts, nvml::POWER_USAGE, keys::POWER_DRAW;
    "power.draw.average": Watts, nvml::POWER_AVERAGE, kernel::POWER1_AVERAGE;
    "power.draw.instant": Watts, nvml::POWER_INSTANT, kernel::POWER1_INPUT;
    "power.limit": Watts, nvml::POWER_MANAGEMENT_LIMIT, keys::POWER_LIMIT;
    "enforced.power.limit": Watts, nvml::ENFORCED_POWER_LIMIT, keys::POWER_LIMIT;
    "power.default_limit": Watts, nvml::DEFAULT_POWER_LIMIT;
    "power.min_limit": Watts, nvml::MIN_POWER_LIMIT;
    "power.max_limit": Watts, nvml::MAX_POWER_LIMIT;

    "clocks.current.graphics clocks.gr": MHz, nvml::CLOCK_GRAPHICS, keys::COMPUTE_CLOCK_NOW;
    "clocks.current.sm clocks.sm": MHz, nvml::CLOCK_SM, keys::COMPUTE_CLOCK_NOW;
    "clocks.current.memory clocks.mem": MHz, nvml::CLOCK_MEM, kernel::FREQ2_INPUT;
    "clocks.current.video clocks.video": MHz, nvml::CLOCK_VIDEO;
    "clocks.max.graphics clocks.max.gr": MHz, nvml::MAX_CLOCK_GRAPHICS, keys::COMPUTE_CLOCK;
    "clocks.max.sm": MHz, nvml::MAX_CLOCK_SM, keys::COMPUTE_CLOCK;
    "clocks.max.memory clocks.max.mem": MHz, nvml::MAX_CLOCK_MEM, keys::MEMORY_CLOCK;
        "clocks.applications.graphics clocks.applications.gr": MHz, nvml::APPLICATIONS_CLOCK_GRAPHICS;
    "clocks.applications.memory clocks.applications.mem": MHz, nvml::APPLICATIONS_CLOCK_MEM;
    "clocks_event_reasons.active": Custom(reason_mask), nvml::CLOCKS_EVENT_REASONS;
    "clocks_event_reasons.gpu_idle": Reason, nvml::CLOCKS_EVENT_REASONS;
    "clocks_event_reasons.applications_clocks_setting": Reason, nvml::CLOCKS_EVENT_REASONS;
    "clocks_event_reasons.sw_power_cap": Reason, nvml::CLOCKS_EVENT_REASONS;
    "clocks_event_reasons.hw_slowdown": Reason, nvml::CLOCKS_EVENT_REASONS;
    "clocks_event_reasons.hw_thermal_slowdown": Reason, nvml::CLOCKS_EVENT_REASONS;
    "clocks_event_reasons.hw_power_brake_slowdown": Reason, nvml::CLOCKS_EVENT_REASONS;
    "clocks_event_reasons.sw_thermal_slowdown": Reason, nvml::CLOCKS_EVENT_REASONS;
    "clocks_event_reasons.sync_boost": Reason, nvml::CLOCKS_EVENT_REASONS;

    "ecc.mode.current": ENABLED, nvml::ECC_MODE, keys::MEMORY_ECC;
    "ecc.errors.corrected.volatile.total": Plain, nvml::ECC_CORRECTED, keys::ECC_CORRECTED;
    "ecc.errors.uncorrected.volatile.total": Plain, nvml::ECC_UNCORRECTED, keys::ECC_UNCORRECTED;
    "ecc.errors.corrected.aggregate.total": Plain, nvml::LIFETIME_ECC_CORRECTED;
    "ecc.errors.uncorrected.aggregate.total": Plain, nvml::LIFETIME_ECC_UNCORRECTED;
        "retired_pages.single_bit_ecc.count retired_pages.sbe": Plain, nvml::SINGLE_BIT_PAGES;
    "retired_pages.double_bit.count retired_pages.dbe": Plain, nvml::DOUBLE_BIT_PAGES;
    "retired_pages.pending": YES, nvml::RETIREMENT_PENDING;
    "remapped_rows.correctable": Plain, nvml::ROWS_CORRECTED;
    "remapped_rows.uncorrectable": Plain, nvml::ROWS_UNCORRECTED;
    "remapped_rows.pending": YES, nvml::REMAP_PENDING;
    "remapped_rows.failure": YES, nvml::REMAP_FAILED;
};

/// Converts the names of the clock event reasons back to NVML's bit mask. A bit without a name is in hexadecimal.
fn reason_mask(reasons: &Value) -> Option<String> {
    let bit = |name: &str| match EVENT_REASONS.iter().position(|known| *known == name) {
        Some(position) => Some(1u64 << position),
        None => crate::os::number(name),
    };
    let mask: Option<u64> = reasons.items().iter().map(|reason| bit(reason.as_str()?)).sum();
    Some(format!("0x{:016X}", mask?))
}

impl Field {
    pub fn named(name: &str) -> Option<&'static Field> {
        // Drivers before 535 call the clock event reasons "throttle reasons".
        let name = name.replacen("clocks_throttle_reasons.", "clocks_event_reasons.", 1);
        FIELDS.iter().find(|field| field.names.split(' ').any(|known| known == name))
    }

    pub fn heading(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    /// Formats a value without its unit. `unit` is the unit of the key that supplied the value.
    pub fn format(&self, value: &Value, unit: Unit) -> Option<String> {
        let scaled = || {
            let divisor = match unit {
                Unit::Milliwatts | Unit::Millicelsius => 1e3,
                Unit::Microwatts | Unit::Hz => 1e6,
                _ => 1.0,
            };
            Some(value.as_f64()? / divisor)
        };
        Some(match self.style {
            Timestamp | Index | Count | Plain | Percent | LinkLimit { .. } => value.to_string(),
            MiB => mebibytes(u64::from_value(value)?),
            Watts => format!("{:.2}", scaled()?),
            MHz | Celsius => format!("{:.0}", scaled()?),
            Fan if unit == Unit::Percent => value.to_string(),
            Fan => format!("{:.0}", value.as_f64()? / 2.55),
            DisplayMode => return Field { style: ENABLED, ..*self }.format(value, unit),
            Words(words) => {
                words.get(usize::from_value(value).or(bool::from_value(value).map(usize::from))?)?.to_string()
            }
            Reason => {
                let is_active = value.items().iter().any(|item| item.as_str() == self.names.rsplit('.').next());
                if is_active { "Active" } else { "Not Active" }.into()
            }
            Custom(format) => format(value)?,
        })
    }
}

/// nvidia-smi rounds sizes up.
pub fn mebibytes(bytes: u64) -> String {
    bytes.div_ceil(1 << 20).to_string()
}

impl Style {
    pub fn unit(self) -> Option<&'static str> {
        match self {
            MiB => Some("MiB"),
            Watts => Some("W"),
            MHz => Some("MHz"),
            Percent | Fan => Some("%"),
            _ => None,
        }
    }
}
