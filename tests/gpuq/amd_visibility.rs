//! AMD's masks, against what the real HIP leaves out.

use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{LIBRARIES, Machine, Run, oracle, seeded};

const ROCR: &str = "ROCR_VISIBLE_DEVICES";
const HIP: &str = "HIP_VISIBLE_DEVICES";
const CUDA: &str = "CUDA_VISIBLE_DEVICES";
const ORDINAL: &str = "GPU_DEVICE_ORDINAL";

/// KFD's order is not PCI's, two UUIDs start alike, and one card has none.
const CARDS: &str = "mi210,unique_id=0xab12000000000001,used_mib=900 rx6900xt,unique_id=0xab34000000000002 \
                     mi210,unique_id=0,used_mib=500 mi210,unique_id=0x0c56000000000003,pci=0000:03:00.0,used_mib=700";

const UUIDS: &[&str] = &["GPU-ab12000000000001", "GPU-ab34000000000002", "GPU-0c56000000000003", "GPU-ab3", "GPU-0"];
#[rustfmt::skip]
const MISTAKES: &[&str] = &[
    "", " ", " 1", "2 ", "\t3", "01", "00", "08", "0x2", "0X1", "+1", "-1", "-0", "4", "1.0", "1a", "0 1", "0;1", "0-2",
    "all", "none", "4294967297", "99999999999999999999", "\"1\"", "\"\"", "'1'", "é", "GPU-", "GPU", "GPU-ab", "GPU-XX",
    "GPU-X", "GPU-AB34000000000002", "gpu-ab12000000000001", " GPU-ab3", "GPU-c56", "GPU-ab120000000000011",
    "ab12000000000001", "GPU-0000000000000000", "GPU-11111111-2222-3333-4444-000000000001",
];

fn any_mask() -> impl Strategy<Value = String> {
    let entry = prop_oneof![6 => select(&["0", "1", "2", "3"][..]), 2 => select(UUIDS), 3 => select(MISTAKES)];
    let wrapping =
        prop_oneof![12 => Just(("", "")), 1 => Just(("", ",")), 1 => Just(("\"", "\"")), 1 => Just((" \"", "\" "))];
    (prop::collection::vec(entry, 1..6), wrapping)
        .prop_map(|(entries, (before, after))| format!("{before}{}{after}", entries.join(",")))
}

fn any_masks() -> impl Strategy<Value = Vec<(&'static str, String)>> {
    let maybe = |name, share| prop::option::weighted(share, (Just(name), any_mask()));
    [maybe(ROCR, 0.5), maybe(HIP, 0.5), maybe(CUDA, 0.4), maybe(ORDINAL, 0.2)]
        .prop_map(|masks| masks.into_iter().flatten().collect())
}

struct RealHip {
    machine: Machine,
    oracle: PathBuf,
}

impl RealHip {
    fn new(version: &str, cards: &str) -> RealHip {
        let (runtime, library) = match version {
            "5.2" => ("bookworm", format!("{LIBRARIES}/libamdhip64.so.5")),
            "5.7" => ("hip_5_7", format!("{LIBRARIES}/libamdhip64.so.5")),
            "6.3" => ("hip_6_3", "lib/libamdhip64.so.6".into()),
            "6.4" => ("sid", format!("{LIBRARIES}/libamdhip64.so.6")),
            _ => ("hip_7", format!("{LIBRARIES}/libamdhip64.so.7")),
        };
        let oracle = oracle("hip_devices.c", runtime, &format!("{runtime}/{library}"));
        RealHip { machine: Machine::new(cards).hip(version), oracle }
    }

    /// The addresses of the devices that a program would see.
    fn opens(&self, masked: &Machine) -> Vec<String> {
        let run = Run::of(&mut masked.command(&self.oracle));
        // Debian's builds of ROCr abort on an empty entry, where others fail to start.
        assert!(run.code == Some(0) || run.err.contains("basic_string::at"), "{run}");
        run.out.lines().map(Into::into).collect()
    }

    /// gpuq calls hidden just the cards that HIP leaves out, and HIP opens just the card that `pick` chooses.
    fn agrees_under(&self, masks: &[(&str, String)]) {
        let masked = masks.iter().fold(self.machine.clone(), |machine, (name, value)| machine.env(name, value));
        let opened = self.opens(&masked);
        let report = masked.run("-q pci.address,hidden_by");
        assert_eq!(report.out.lines().count(), 4, "{report}");
        for (address, hidden_by) in report.out.lines().map(|line| line.split_once('\t').unwrap()) {
            assert_eq!(hidden_by.is_empty(), opened.contains(&address.into()), "HIP opens {opened:?}{report}");
        }
        if let Some(last) = opened.last() {
            let pick = masked.run(&format!("pick -d {last}")).exits(0);
            assert_eq!(self.opens(&masked.under(&pick.out)), [last.as_str()], "{pick}");
        }
    }
}

fn agrees_with_hip(version: &str) {
    let hip = RealHip::new(version, CARDS);
    let known_traps: [&[(&str, &str)]; 9] = [
        &[(HIP, "0, 1")],
        &[(HIP, "01")],
        &[(HIP, "GPU-AB34000000000002")],
        &[(HIP, "GPU-ab34000000000002")],
        &[(HIP, ""), (CUDA, "1")],
        &[(ROCR, "0,0,1")],
        &[(ROCR, "0,,1")],
        &[(ROCR, "")],
        &[(ORDINAL, "1")],
    ];
    for masks in known_traps {
        hip.agrees_under(&masks.iter().map(|&(name, value)| (name, value.into())).collect::<Vec<_>>());
    }
    // A larger sample is worth a run after any change to the masks.
    let cases = std::env::var("MASK_CASES").map_or(12, |cases| cases.parse().unwrap());
    let outcome = seeded(cases).run(&any_masks(), |masks| {
        hip.agrees_under(&masks);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
#[ignore = "needs tests/run"]
fn any_mask_on_hip_5_2_with_bookworm() {
    agrees_with_hip("5.2");
}

#[test]
#[ignore = "needs tests/run"]
fn any_mask_with_hip_5_7() {
    agrees_with_hip("5.7");
}

#[test]
#[ignore = "needs tests/run"]
fn any_mask_with_hip_6_3() {
    agrees_with_hip("6.3");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn any_mask_on_hip_6_4_with_sid() {
    agrees_with_hip("6.4");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn any_mask_with_hip_7() {
    agrees_with_hip("7");
}

#[test]
#[ignore = "needs tests/run"]
fn a_chip_that_rocr_drops_takes_no_number_in_hips_mask_with_bookworm() {
    // HIP 5.2 knows neither of the newer chips.
    let hip = RealHip::new("5.2", "rx7900xtx,gfx=120001 mi210 rx7900xtx,gfx=110501 mi210");
    for (masks, opened, hidden) in [
        ("HIP_VISIBLE_DEVICES=1", "0000:43:00.0", "0000:23:00.0|HIP_VISIBLE_DEVICES\n"),
        ("ROCR_VISIBLE_DEVICES=0,2,3,1 CUDA_VISIBLE_DEVICES=1", "0000:23:00.0", "0000:43:00.0|CUDA_VISIBLE_DEVICES\n"),
    ] {
        let masked = hip.machine.under(masks);
        assert_eq!(hip.opens(&masked), [opened]);
        masked.run("-w device_id=0x740f -w usable=false -q pci.address,hidden_by").prints(hidden);
        masked.run("doctor").shows(&["supports gfx1201"]).omits(&["supports gfx90a"]);
    }
}

#[test]
fn a_mistyped_mask_is_not_blamed_on_the_release() {
    // The stand-in lists the first card alone, as HIP does under each of these.
    let machine = Machine::new("mi210 mi210").mock("hip");
    for (variable, mask) in [(HIP, "0, 1"), (HIP, "0,01"), (CUDA, "0,GPU-ABCDEF0123456702"), (ROCR, "0,0,1")] {
        let masked = machine.env(variable, mask);
        masked.run("-q hidden_by").exits(0).prints(&format!("\n{variable}\n"));
        masked.run("doctor").exits(0).shows(&["[masked]"]).lacks(&["ROCm release"]);
    }
}
