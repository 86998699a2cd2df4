//! The keys for the sensors that a DRM driver provides through hwmon. Each GPU has only some of them.

use super::files::Files;
use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;

facts! {
    static SENSOR_KEYS in Table::of(BACKEND, 5);
    read from files: &Files;
    group("kernel.", "Kernel", "the GPU's hwmon") {
        TEMP1_INPUT: i64 = ("temp1_input", Millicelsius, "Temperature 1")
            .remark("edge on amdgpu, package on i915").volatile() => files.sensor_if_present::<i64>("temp1_input")?;
        TEMP1_CRIT: i64 = ("temp1_crit", Millicelsius, "Critical temperature 1")
            => files.sensor_if_present::<i64>("temp1_crit")?;
        TEMP2_INPUT: i64 = ("temp2_input", Millicelsius, "Temperature 2")
            .remark("junction on amdgpu, package on xe").volatile() => files.sensor_if_present::<i64>("temp2_input")?;
        TEMP2_CRIT: i64 = ("temp2_crit", Millicelsius, "Critical temperature 2")
            => files.sensor_if_present::<i64>("temp2_crit")?;
        TEMP3_INPUT: i64 = ("temp3_input", Millicelsius, "Temperature 3").remark("memory").volatile()
            => files.sensor_if_present::<i64>("temp3_input")?;
        TEMP3_CRIT: i64 = ("temp3_crit", Millicelsius, "Critical temperature 3")
            => files.sensor_if_present::<i64>("temp3_crit")?;
        POWER1_AVERAGE: u64 = ("power1_average", Microwatts, "Average power").volatile()
            => files.sensor_if_present::<u64>("power1_average")?;
        POWER1_INPUT: u64 = ("power1_input", Microwatts, "Current power").volatile()
            => files.sensor_if_present::<u64>("power1_input")?;
        POWER1_MAX: u64 = ("power1_max", Microwatts, "Sustained power limit").remark("0 means no limit")
            => files.sensor_if_present::<u64>("power1_max")?;
        POWER2_MAX: u64 = ("power2_max", Microwatts, "Package's power limit").remark("0 means no limit")
            => files.sensor_if_present::<u64>("power2_max")?;
        POWER1_CAP: u64 = ("power1_cap", Microwatts, "Power cap").remark("on xe, the burst limit")
            => files.sensor_if_present::<u64>("power1_cap")?;
        POWER2_CAP: u64 = ("power2_cap", Microwatts, "Package's power cap")
            => files.sensor_if_present::<u64>("power2_cap")?;
        FREQ1_INPUT: u64 = ("freq1_input", Hz, "Shader clock").volatile()
            => files.sensor_if_present::<u64>("freq1_input")?;
        FREQ2_INPUT: u64 = ("freq2_input", Hz, "Memory clock in hwmon").volatile().slow()
            => files.sensor_if_present::<u64>("freq2_input")?;
        PWM1: u32 = ("pwm1", Count, "Fan duty cycle").remark("0 to 255").volatile().slow()
            => files.sensor_if_present::<u32>("pwm1")?;
    }
}
