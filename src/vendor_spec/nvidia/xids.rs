//! Turns the Xid errors in the kernel log into health findings. The severity of each Xid follows its "immediate action"
//! in NVIDIA's Xid catalog.

use crate::backend::kernel::NVIDIA_XIDS;
use crate::backend::nvml::RECOVERY_ACTION;
use crate::model::{Finding, Record};
use crate::vendor_spec::health::{Outcome, Readings, XID_FAULT, XID_WARNING, counted};

#[derive(Clone, Copy, PartialEq)]
enum Action {
    /// The GPU or the node must be reset.
    Reset,
    /// A reset is needed only if the log line says that the error is fatal.
    ResetIfFatal,
    /// The log line itself names the recovery action.
    Named,
    /// The hardware needs attention, and a reset does not help.
    Inspect,
}

/// The Xids that indicate a GPU problem. For the others, such as 13, 31, 43, 45, 63 and 94, NVIDIA's catalog says to
/// ignore the error or to restart the program.
#[rustfmt::skip]
const XIDS: &[(u32, Action, &str)] = &[
    (46, Action::Reset, "the GPU stopped processing"),
    (48, Action::Reset, "a double-bit memory error"),
    (54, Action::Inspect, "an auxiliary power cable is not connected"),
    (62, Action::Reset, "an internal microcontroller halted"),
    (64, Action::Reset, "a failure to retire or remap memory"),
    (74, Action::Reset, "an NVLink error"),
    (79, Action::Reset, "the GPU fell off the bus"),
    (95, Action::Reset, "an uncontained memory error"),
    (109, Action::Reset, "a context switch timed out"),
    (110, Action::Reset, "a security fault"),
    (119, Action::Reset, "its GSP firmware did not respond"),
    (120, Action::Reset, "an error in its GSP firmware"),
    (136, Action::Reset, "NVLink training failed"),
    (140, Action::Reset, "an unrecovered memory error"),
    (142, Action::Inspect, "an error in a video encoder"),
    (143, Action::Reset, "the GPU failed to initialize"),
    (144, Action::ResetIfFatal, "a fatal NVLink error (SAW)"),
    (145, Action::ResetIfFatal, "a fatal NVLink error (RLW)"),
    (146, Action::ResetIfFatal, "a fatal NVLink error (TLW)"),
    (147, Action::ResetIfFatal, "a fatal NVLink error (TREX)"),
    (148, Action::ResetIfFatal, "a fatal NVLink error (NVLPW_CTRL)"),
    (149, Action::ResetIfFatal, "a fatal NVLink error (NETIR)"),
    (150, Action::ResetIfFatal, "a fatal NVLink error (MSE)"),
    (151, Action::Reset, "an encryption key could not be rotated"),
    (154, Action::Named, "the driver requested"),
    (155, Action::Reset, "an NVLink error that software detected"),
    (156, Action::Reset, "a hardware resource was retired"),
    (158, Action::Reset, "a fatal timeout"),
];

/// Returns whether an NVML recovery action involves a reset or reboot, and the action's description. Returns `None` for
/// action 0, which means that no recovery is needed.
pub fn recovery_action(number: u32) -> Option<(bool, String)> {
    Some(match number {
        0 => return None,
        1 | 6 => (true, "a reset".into()),
        2 | 7 => (true, "a reboot".into()),
        3 => (false, "traffic between GPUs to be drained".into()),
        4 => (true, "a drain and a reset".into()),
        other => (false, format!("recovery action {other}")),
    })
}

pub fn judge(readings: &Readings) -> Outcome {
    let has_recovered = readings.get(RECOVERY_ACTION) == Some(0);
    Some(readings.get(NVIDIA_XIDS)?.iter().filter_map(|record| finding(record, has_recovered)).collect())
}

/// Returns the finding for one logged Xid. `has_recovered` means that NVML requests no recovery action, which lowers a
/// fault to a warning. NVML is needed for this because the kernel log does not show that a GPU was reset after the Xid,
/// unless the driver was reloaded.
fn finding(record: &Record, has_recovered: bool) -> Option<Finding> {
    let &(number, action, meaning) = XIDS.iter().find(|(number, ..)| record.field("xid") == Some(*number))?;
    let (needs_reset, meaning) = match (action, record.field::<bool>("fatal")) {
        (Action::Reset, Some(false)) | (Action::ResetIfFatal, None | Some(false)) => return None,
        (Action::Named, _) => {
            recovery_action(record.field("action")?).map(|(resets, name)| (resets, format!("{meaning} {name}")))?
        }
        _ => (action != Action::Inspect, meaning.into()),
    };
    let (kind, remedy) = match (needs_reset, has_recovered) {
        (true, false) => (XID_FAULT, "drain the node, and reboot it or reload the nvidia module"),
        (true, true) => {
            (XID_WARNING, "NVML says that no recovery is needed now; have the GPU checked if the Xid comes back")
        }
        (false, _) => (XID_WARNING, "sudo dmesg | grep Xid shows the message"),
    };
    let when = record.field("age").map_or(String::new(), |seconds| format!(" {} ago", age(seconds)));
    let times = record.field("count").map(|count| format!("the kernel log has it {}", counted(count, "time")));
    Some(kind.says(format!("Xid {number} was logged{when}: {meaning}")).because(times).remedy(remedy))
}

fn age(seconds: u64) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "second"));
    counted(seconds / size, unit)
}
