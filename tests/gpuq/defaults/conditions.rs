//! A condition that would pass or fail on every GPU is rejected, and the error suggests a correction.

use super::assert_does_not_run;
use crate::support::{Machine, Run};

const POWER_CAP: &str = "0x4";
const POWER_CAP_AND_THERMAL: &str = "0x24";

fn check(events: &str, condition: &str) -> Run {
    Machine::nvidia(1).env("MOCK_EVENTS", events).shell(&format!("gpuq check '{condition}'"))
}

#[test]
fn a_clearly_mistaken_condition_is_rejected() {
    for (condition, advice) in [
        ("memory.total>=192", "192GiB"),
        ("memory.total>=81559", "81559MiB"),
        ("compute.clock>=1.5", "1.5GHz"),
        ("utilization<0.5", "50%"),
        ("compute_cap<80", "8.0"),
        ("cuda.driverVersion>=12", "cuda.version"),
        ("vendor!=nvida", "nvidia"),
        ("type!=gpus", "gpu"),
        ("arch!=hopper", "arch_name"),
        ("throttled_by!=themal", "thermal"),
        ("device_id!=2335", "0x2335"),
        ("name!=H200", "name!~H200"),
        ("driver.version!=580", "driver.version>=581"),
    ] {
        check(POWER_CAP, condition).exits(2).prints("").says(&[advice]);
    }
    assert_does_not_run(&Machine::nvidia(1), "-w memory.free>=40", 2);
}

#[test]
fn a_valid_condition_is_accepted() {
    for condition in [
        "memory.used>0",
        "memory.total>=192B",
        "memory.total>=16000000000",
        "memory.total:GiB>=15",
        "temperature<80",
        "vendor!=amd",
        "vendor_id!=0x1002",
        "arch!=sm_80",
        "arch!=gfx90a",
        "throttled_by!=thermal",
        "name!=A100",
        "name!=NVIDIA H20",
        "name!~A100",
        "driver.version!=570",
        "driver.version!=580.178.05",
        "driver.version>=580",
        "compute.clock=cuda.clockRate",
    ] {
        check(POWER_CAP, condition).exits(0).prints("");
    }
}

#[test]
fn a_negation_fails_when_the_item_or_the_text_is_present() {
    for condition in ["pci.address!=13:00.0", "throttled_by!=thermal", "throttled_by!~thermal", "name!~h200"] {
        check(POWER_CAP_AND_THERMAL, condition).exits(1);
    }
}

#[test]
fn a_search_matches_any_field_of_a_record() {
    let machine = Machine::new("mi210 mi210,processes=4202:trainer:1000:512");
    for text in ["trainer", "4202"] {
        machine.run(&format!("-w processes~{text} -q index")).exits(0).prints("1\n");
    }
}
