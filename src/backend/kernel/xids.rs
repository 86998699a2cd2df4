//! Xids, the errors that NVIDIA's driver writes to the kernel's log.

use std::collections::BTreeMap;

use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{PciAddress, Reading, Record, Vendor};
use crate::os::{self, Logged};

const MARK: &str = "NVRM: Xid (";
const DRIVER_LOADED: &str = "NVRM: loading NVIDIA";

/// The driver's lines since it was last loaded.
pub(super) fn log() -> Reading<Vec<Logged>> {
    let mut lines = os::kernel_log("NVRM: ")?;
    Ok(lines.split_off(lines.iter().rposition(|line| line.text.contains(DRIVER_LOADED)).unwrap_or(0)))
}

/// The card and the number in `NVRM: Xid (PCI:0000:3b:00): 79, …`. A MIG slice follows the address, and old drivers
/// leave out `PCI:`. The rest of the line names a process, and is not kept.
fn parse(line: &str) -> Option<(PciAddress, u32)> {
    let (place, rest) = line.split_once(MARK)?.1.split_once("): ")?;
    let address = PciAddress::parse(place.trim_start_matches("PCI:").split(' ').next()?)?;
    Some((address, rest.split(',').next()?.trim().parse().ok()?))
}

/// Returns whether an NVLink error is fatal. The other Xids do not say.
fn is_fatal(number: u32, line: &str) -> Option<bool> {
    match number {
        74 => Some(!has_only_harmless_bits(line)?),
        144..=150 => Some(line.split_whitespace().any(|word| word == "Fatal")),
        _ => None,
    }
}

/// Xid 74 always says "fatal", and ends with seven words of error bits, of which NVIDIA's catalogue ignores these.
fn has_only_harmless_bits(line: &str) -> Option<bool> {
    const HARMLESS: [u32; 7] = [1 | 1 << 23 | 1 << 30, 0, 0, 0, 1 << 20 | 1 << 23 | 1 << 26 | 1 << 29, 0, 0];
    let words = line.rsplit_once('(')?.1.split(')').next()?.split(',').map(|word| os::number::<u32>(word.trim()));
    let words: [u32; 7] = words.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    Some(words != [0; 7] && words.iter().zip(HARMLESS).all(|(word, harmless)| word & !harmless == 0))
}

/// Reads the new action from Xid 154's `changed from 0x0 (None) to 0x1 (GPU Reset Required)`.
fn recovery_action(line: &str) -> Option<u32> {
    os::number(line.split_once("recovery action changed")?.1.split_once(" to ")?.1.split(' ').next()?)
}

/// One record for each number and fatality, with the age and the action of its last line.
fn of_card(log: &[Logged], card: PciAddress) -> Vec<Record> {
    let mut by_kind = BTreeMap::new();
    for line in log {
        if let Some((_, number)) = parse(&line.text).filter(|(address, _)| *address == card.first_function()) {
            let (count, last) = by_kind.entry((number, is_fatal(number, &line.text))).or_insert((0u64, line));
            (*count, *last) = (*count + 1, line);
        }
    }
    let record = |((number, fatal), (count, last)): (_, (u64, &Logged))| {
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
    read from card: &(&Reading<Vec<Logged>>, PciAddress);
    group("kernel.nvidia.", "Kernel", "/dev/kmsg") {
        NVIDIA_XIDS: Vec<Record> = ("xids", Count, "Xid errors in the kernel log")
            .remark("each xid since the driver loaded, its count, the age of the last in seconds, and any fatal or action").volatile()
            => of_card(card.0.as_ref().map_err(Clone::clone)?, card.1);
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
        fn a_line_gives_its_own_card_and_number_whatever_follows(bus: u8, number: u32, rest: String) {
            for place in ["PCI:0001:BUS:00", "0001:BUS:00", "PCI:0001:BUS:00 GPU-I:05 GPU-CI:01"] {
                let line = format!("{MARK}{}): {number}, {rest}", place.replace("BUS", &format!("{bus:02x}")));
                let address = PciAddress { domain: 1, bus: bus.into(), slot: 0, function: 0 };
                prop_assert_eq!(parse(&line), Some((address, number)));
            }
        }
    }
}
