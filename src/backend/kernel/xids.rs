//! Reads Xid errors, which NVIDIA's driver writes to the kernel log.

use std::collections::BTreeMap;

use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{PciAddress, Reading, Record, Vendor};
use crate::os::{self, LogLine};

const XID_PREFIX: &str = "NVRM: Xid (";
const DRIVER_LOADED: &str = "NVRM: loading NVIDIA";

/// Returns the kernel log lines that NVIDIA's driver has written since it was last loaded.
pub(super) fn log() -> Reading<Vec<LogLine>> {
    let mut lines = os::kernel_log("NVRM: ")?;
    Ok(lines.split_off(lines.iter().rposition(|line| line.text.contains(DRIVER_LOADED)).unwrap_or(0)))
}

/// Parses the PCI address and the Xid number from a line such as `NVRM: Xid (PCI:0000:3b:00): 79, …`. A MIG instance
/// may follow the address, and old drivers omit `PCI:`. The rest of the line identifies a process, and is not kept.
fn parse(line: &str) -> Option<(PciAddress, u32)> {
    let (location, rest) = line.split_once(XID_PREFIX)?.1.split_once("): ")?;
    let address = PciAddress::parse(location.trim_start_matches("PCI:").split(' ').next()?)?;
    Some((address, rest.split(',').next()?.trim().parse().ok()?))
}

/// Returns whether an NVLink Xid is fatal, or `None` for other Xids, whose log lines do not state this.
fn is_fatal(number: u32, line: &str) -> Option<bool> {
    match number {
        74 => Some(!has_only_harmless_bits(line)?),
        144..=150 => Some(line.split_whitespace().any(|word| word == "Fatal")),
        _ => None,
    }
}

/// Returns whether an Xid 74 line has only error bits that NVIDIA's Xid catalog says to ignore. The line always
/// contains "fatal", so the seven 32-bit error words at its end are checked instead.
fn has_only_harmless_bits(line: &str) -> Option<bool> {
    const HARMLESS: [u32; 7] = [1 | 1 << 23 | 1 << 30, 0, 0, 0, 1 << 20 | 1 << 23 | 1 << 26 | 1 << 29, 0, 0];
    let words = line.rsplit_once('(')?.1.split(')').next()?.split(',').map(|word| os::number::<u32>(word.trim()));
    let words: [u32; 7] = words.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    Some(words != [0; 7] && words.iter().zip(HARMLESS).all(|(word, harmless)| word & !harmless == 0))
}

/// Parses the new recovery action from an Xid 154 line, which contains `changed from 0x0 (None) to 0x1 (GPU Reset
/// Required)`.
fn recovery_action(line: &str) -> Option<u32> {
    os::number(line.split_once("recovery action changed")?.1.split_once(" to ")?.1.split(' ').next()?)
}

/// Returns one record for each Xid number that was logged for the GPU, with fatal and non-fatal errors counted
/// separately. The age and the recovery action come from the most recent line.
fn records(log: &[LogLine], gpu: PciAddress) -> Vec<Record> {
    let mut by_kind = BTreeMap::new();
    for line in log {
        if let Some((_, number)) = parse(&line.text).filter(|(address, _)| *address == gpu.first_function()) {
            let (count, last) = by_kind.entry((number, is_fatal(number, &line.text))).or_insert((0u64, line));
            (*count, *last) = (*count + 1, line);
        }
    }
    let record = |((number, fatal), (count, last)): (_, (u64, &LogLine))| {
        let age = last.age.map(|age| age.as_secs());
        let record = Record::default().with::<u32>("xid", Some(number)).with("count", Some(count)).with("age", age);
        match (fatal, recovery_action(&last.text)) {
            (Some(_), _) => record.with::<bool>("fatal", fatal),
            (_, Some(action)) => record.with("action", Some(action)),
            _ => record,
        }
    };
    by_kind.into_iter().map(record).collect()
}

facts! {
    static XID_KEYS in Table::of(BACKEND, 7).only(Vendor::Nvidia);
    read from input: &(&Reading<Vec<LogLine>>, PciAddress);
    group("kernel.nvidia.", "Kernel", "/dev/kmsg") {
        NVIDIA_XIDS: Vec<Record> = ("xids", Count, "Xid errors in the kernel log")
            .remark("since the driver loaded: xid, count, age of the latest in seconds, and fatal or action if known")
            .volatile() => records(input.0.as_ref().map_err(Clone::clone)?, input.1);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn parses_the_address_and_number_before_arbitrary_text(bus: u8, number: u32, rest: String) {
            for location in ["PCI:0001:BUS:00", "0001:BUS:00", "PCI:0001:BUS:00 GPU-I:05 GPU-CI:01"] {
                let line = format!("{XID_PREFIX}{}): {number}, {rest}", location.replace("BUS", &format!("{bus:02x}")));
                let address = PciAddress { domain: 1, bus: bus.into(), slot: 0, function: 0 };
                prop_assert_eq!(parse(&line), Some((address, number)));
            }
        }
    }
}
