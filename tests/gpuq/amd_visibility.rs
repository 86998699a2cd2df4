//! Compares gpuq's handling of AMD's visibility variables with the GPUs that the real HIP runtime hides.

use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{LIBRARIES, Machine, Run, oracle, seeded};

const ROCR: &str = "ROCR_VISIBLE_DEVICES";
const HIP: &str = "HIP_VISIBLE_DEVICES";
const CUDA: &str = "CUDA_VISIBLE_DEVICES";
const ORDINAL: &str = "GPU_DEVICE_ORDINAL";

/// KFD's order differs from PCI order, two UUIDs share a prefix, and one GPU has no UUID.
const GPUS: &str = "mi210,unique_id=0xab12000000000001,used_mib=900 rx6900xt,unique_id=0xab34000000000002 \
                    mi210,unique_id=0,used_mib=500 mi210,unique_id=0x0c56000000000003,pci=0000:03:00.0,used_mib=700";

const UUIDS: &[&str] = &["GPU-ab12000000000001", "GPU-ab34000000000002", "GPU-0c56000000000003", "GPU-ab3", "GPU-0"];
#[rustfmt::skip]
const MISTAKES: &[&str] = &[
    "", " ", " 1", "2 ", "\t3", "01", "00", "08", "0x2", "0X1", "+1", "-1", "-0", "4", "1.0", "1a", "0 1", "0;1", "0-2",
    "all", "none", "4294967297", "99999999999999999999", "\"1\"", "\"\"", "'1'", "é", "GPU-", "GPU", "GPU-ab", "GPU-XX",
    "GPU-X", "GPU-AB34000000000002", "gpu-ab12000000000001", " GPU-ab3", "GPU-c56", "GPU-ab120000000000011",
    "ab12000000000001", "GPU-0000000000000000", "GPU-11111111-2222-3333-4444-000000000001",
];

fn any_value() -> impl Strategy<Value = String> {
    let entry = prop_oneof![6 => select(&["0", "1", "2", "3"][..]), 2 => select(UUIDS), 3 => select(MISTAKES)];
    let wrapping =
        prop_oneof![12 => Just(("", "")), 1 => Just(("", ",")), 1 => Just(("\"", "\"")), 1 => Just((" \"", "\" "))];
    (prop::collection::vec(entry, 1..6), wrapping)
        .prop_map(|(entries, (before, after))| format!("{before}{}{after}", entries.join(",")))
}

fn any_variables() -> impl Strategy<Value = Vec<(&'static str, String)>> {
    let maybe = |name, share| prop::option::weighted(share, (Just(name), any_value()));
    [maybe(ROCR, 0.5), maybe(HIP, 0.5), maybe(CUDA, 0.4), maybe(ORDINAL, 0.2)]
        .prop_map(|variables| variables.into_iter().flatten().collect())
}

struct RealHip {
    machine: Machine,
    oracle: PathBuf,
}

impl RealHip {
    fn new(version: &str, gpus: &str) -> RealHip {
        let (runtime, library) = match version {
            "5.2" => ("bookworm", format!("{LIBRARIES}/libamdhip64.so.5")),
            "5.7" => ("hip_5_7", format!("{LIBRARIES}/libamdhip64.so.5")),
            "6.3" => ("hip_6_3", "lib/libamdhip64.so.6".into()),
            "6.4" => ("sid", format!("{LIBRARIES}/libamdhip64.so.6")),
            _ => ("hip_7", format!("{LIBRARIES}/libamdhip64.so.7")),
        };
        let oracle = oracle("hip_devices.c", runtime, &format!("{runtime}/{library}"));
        RealHip { machine: Machine::new(gpus).hip(version), oracle }
    }

    /// Returns the PCI addresses of the GPUs that a HIP program sees.
    fn opens(&self, restricted: &Machine) -> Vec<String> {
        let run = Run::of(&mut restricted.command(&self.oracle));
        // Debian's builds of ROCr abort on an empty entry. Other builds fail to initialize.
        assert!(run.code == Some(0) || run.err.contains("basic_string::at"), "{run}");
        run.out.lines().map(Into::into).collect()
    }

    /// Asserts that gpuq reports as hidden exactly the GPUs that HIP omits, and that HIP opens only the GPU that
    /// `pick` chooses.
    fn agrees_under(&self, variables: &[(&str, String)]) {
        let restricted = variables.iter().fold(self.machine.clone(), |machine, (name, value)| machine.env(name, value));
        let opened = self.opens(&restricted);
        let report = restricted.run("-q pci.address,hidden_by");
        assert_eq!(report.out.lines().count(), 4, "{report}");
        for (address, hidden_by) in report.out.lines().map(|line| line.split_once('\t').unwrap()) {
            assert_eq!(hidden_by.is_empty(), opened.contains(&address.into()), "HIP opens {opened:?}{report}");
        }
        if let Some(last) = opened.last() {
            let pick = restricted.run(&format!("pick -d {last}")).exits(0);
            assert_eq!(self.opens(&restricted.under(&pick.out)), [last.as_str()], "{pick}");
        }
    }
}

fn agrees_with_hip(version: &str) {
    let hip = RealHip::new(version, GPUS);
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
    for variables in known_traps {
        hip.agrees_under(&variables.iter().map(|&(name, value)| (name, value.into())).collect::<Vec<_>>());
    }
    // After changing how visibility variables are handled, run more cases by setting `MASK_CASES`.
    let cases = std::env::var("MASK_CASES").map_or(12, |cases| cases.parse().unwrap());
    let outcome = seeded(cases).run(&any_variables(), |variables| {
        hip.agrees_under(&variables);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
#[ignore = "needs tests/run"]
fn random_visibility_variables_on_hip_5_2_with_bookworm() {
    agrees_with_hip("5.2");
}

#[test]
#[ignore = "needs tests/run"]
fn random_visibility_variables_with_hip_5_7() {
    agrees_with_hip("5.7");
}

#[test]
#[ignore = "needs tests/run"]
fn random_visibility_variables_with_hip_6_3() {
    agrees_with_hip("6.3");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn random_visibility_variables_on_hip_6_4_with_sid() {
    agrees_with_hip("6.4");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn random_visibility_variables_with_hip_7() {
    agrees_with_hip("7");
}

#[test]
#[ignore = "needs tests/run"]
fn a_gpu_that_rocr_skips_has_no_index_in_hip_visible_devices_with_bookworm() {
    // HIP 5.2 supports neither of the newer chips.
    let hip = RealHip::new("5.2", "rx7900xtx,gfx=120001 mi210 rx7900xtx,gfx=110501 mi210");
    for (variables, opened, hidden) in [
        ("HIP_VISIBLE_DEVICES=1", "0000:43:00.0", "0000:23:00.0|HIP_VISIBLE_DEVICES\n"),
        ("ROCR_VISIBLE_DEVICES=0,2,3,1 CUDA_VISIBLE_DEVICES=1", "0000:23:00.0", "0000:43:00.0|CUDA_VISIBLE_DEVICES\n"),
    ] {
        let restricted = hip.machine.under(variables);
        assert_eq!(hip.opens(&restricted), [opened]);
        restricted.run("-w device_id=0x740f -w usable=false -q pci.address,hidden_by").prints(hidden);
        restricted.run("doctor").shows(&["supports gfx1201"]).omits(&["supports gfx90a"]);
    }
}

#[test]
fn a_typo_in_a_visibility_variable_is_not_blamed_on_the_rocm_release() {
    // The mock lists only the first GPU, as the real HIP does with each of these values.
    let machine = Machine::new("mi210 mi210").mock("hip");
    for (variable, value) in [(HIP, "0, 1"), (HIP, "0,01"), (CUDA, "0,GPU-ABCDEF0123456702"), (ROCR, "0,0,1")] {
        let restricted = machine.env(variable, value);
        restricted.run("-q hidden_by").exits(0).prints(&format!("\n{variable}\n"));
        restricted.run("doctor").exits(0).shows(&["[masked]"]).lacks(&["ROCm release"]);
    }
}
