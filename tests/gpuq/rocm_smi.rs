//! Compares `gpuq status` with AMD's real rocm-smi on the same synthetic sysfs tree. If gpuq reads the wrong file or
//! assumes the wrong unit, the two programs disagree.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::support::{Machine, Run, at, project};

/// No GPU has both power files, because rocm-smi would then show `power1_input` and gpuq would show `power1_average`.
const GPUS: &str = "\
    mi210,sensors=1,pci=0001:c3:00.0,used_mib=31000,gpu_busy_percent=95,freq1_input=1650000000,\
        temp1_input=61000,temp2_input=74000,temp3_input=68000,power1_average=287000000,power1_cap=300000000,\
        ras=umc:0:7+gfx:0:2,processes=2034:python3:1000:30000+2101:trainer:0:700 \
    mi300x,sensors=1,hive=0,used_mib=150000,gpu_busy_percent=62,freq1_input=2050000000,\
        temp2_input=83000,temp3_input=57000,power1_input=641000000,power1_cap=750000000,\
        ras=umc:3:11+sdma:1:20+xgmi_wafl:12:100,processes=2101:trainer:0:140000 \
    rx7900xtx,sensors=1,used_mib=1900,gpu_busy_percent=8,freq1_input=812000000,\
        temp1_input=39000,temp2_input=46000,temp3_input=52000,power1_average=23500000,power1_cap=327000000,\
        processes=877:blender:1001:1200 \
    mi210,sensors=1,used_mib=13,gpu_busy_percent=0,freq1_input=800000000,\
        temp1_input=33000,temp2_input=35000,temp3_input=44000,power1_average=41000000,power1_cap=250000000,\
        ras=umc:0:0";

/// Each gpuq key, with rocm-smi's names for the same value. The first name that a GPU has is used.
const METRICS: [(&str, &[&str]); 7] = [
    ("utilization", &["GPU use (%)"]),
    ("temperature", &["Temperature (Sensor edge) (C)", "Temperature (Sensor junction) (C)"]),
    ("power.draw", &["Average Graphics Package Power (W)", "Current Socket Graphics Package Power (W)"]),
    ("power.limit", &["Max Graphics Package Power (W)"]),
    ("memory.total", &["VRAM Total Memory (B)"]),
    ("memory.used", &["VRAM Total Used Memory (B)"]),
    ("compute.clock_now", &["sclk clock speed:"]),
];

fn rocm_smi(machine: &Machine, options: &str) -> Run {
    let mut command = machine.command(project("tests/sim/rocm-smi"));
    Run::of(command.arg(machine.path("")).args(options.split(' '))).exits(0)
}

/// Returns the GPUs that gpuq reports, in the order in which rocm-smi numbers them.
fn gpus(machine: &Machine) -> Vec<Json> {
    let theirs = rocm_smi(machine, "--json --showbus").json();
    let snapshot = machine.run("status --json").exits(0).json();
    let ours = snapshot["gpus"].as_array().unwrap();
    assert_eq!((ours.len(), theirs.as_object().unwrap().len()), (4, 4), "{theirs}");
    let numbered = |number: usize| {
        let address = theirs[format!("card{number}")]["PCI Bus"].as_str().unwrap().to_lowercase();
        ours.iter().find(|gpu| gpu["pci"]["address"] == address.as_str()).unwrap().clone()
    };
    (0..ours.len()).map(numbered).collect()
}

/// Returns the words of a line that are integers.
fn numbers(line: &str) -> Vec<u64> {
    line.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

#[test]
#[ignore = "needs tests/run"]
fn the_metrics_agree_with_rocm_smi() {
    let machine = Machine::new(GPUS);
    let options = "--json --showuse --showtemp --showpower --showmaxpower --showclocks --showmeminfo vram";
    let all = rocm_smi(&machine, options).json();
    let mut wrong = Vec::new();
    for (number, gpu) in gpus(&machine).iter().enumerate() {
        let theirs = &all[format!("card{number}")];
        for (key, names) in METRICS {
            let text = names.iter().find_map(|name| theirs[*name].as_str());
            let text = text.unwrap_or_else(|| panic!("no {names:?} in {theirs}"));
            // rocm-smi writes a clock as "(1650Mhz)".
            let expected: f64 = text.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().unwrap();
            let found = at(gpu, key);
            if found.as_f64() != Some(expected) {
                wrong.push(format!("card{number} {key}: {found}, not {expected}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// rocm-smi omits the error counts from its JSON, so this test reads them from its table.
#[test]
#[ignore = "needs tests/run"]
fn the_error_counts_agree_with_rocm_smi() {
    let machine = Machine::new(GPUS);
    let mut compared = 0;
    for (number, gpu) in gpus(&machine).iter().enumerate() {
        let table = rocm_smi(&machine, &format!("-d {number} --showrasinfo all")).out;
        let blocks: Vec<Vec<u64>> = table.lines().filter(|line| line.contains("ENABLED")).map(numbers).collect();
        compared += blocks.len();
        for (column, key) in ["ecc.corrected", "ecc.uncorrected"].into_iter().enumerate() {
            // If a GPU has no error counters, the count is unknown instead of 0.
            let expected = blocks.iter().map(|counts| counts[column]).reduce(|sum, count| sum + count);
            assert_eq!(at(gpu, key).as_u64(), expected, "card{number} {key}{table}");
        }
    }
    assert_eq!(compared, 6);
}

/// rocm-smi's JSON has only one entry for each PID, so this test reads the memory on each GPU from its tables.
#[test]
#[ignore = "needs tests/run"]
fn the_processes_agree_with_rocm_smi() {
    let machine = Machine::new(GPUS);
    // Each "PID 2101 is using 2 DRM device(s):" is followed by a line of GPU numbers.
    let listing = rocm_smi(&machine, "--showpidgpus").out;
    let gpu_numbers = listing.lines().zip(listing.lines().skip(1)).filter(|(title, _)| title.starts_with("PID "));
    let gpu_numbers = gpu_numbers.flat_map(|(_, line)| numbers(line));
    // These rows are in the same order. The first column is the PID, and the fourth is its bytes on one GPU.
    let table = rocm_smi(&machine, "--showpids details").out;
    let rows = table.lines().map(|line| line.split('\t').map(str::trim).collect::<Vec<_>>());
    let rows = rows.filter_map(|cells| Some((cells[0].parse::<u64>().ok()?, cells[3].parse::<u64>().ok()?)));
    let expected: BTreeSet<_> =
        gpu_numbers.zip(rows).map(|(number, (pid, bytes))| (number, pid, Some(bytes))).collect();
    assert_eq!(expected.len(), 4, "{listing}{table}");

    let mut found = Vec::new();
    for (number, gpu) in (0u64..).zip(gpus(&machine)) {
        let processes = gpu["processes"].as_array().unwrap();
        assert_eq!(gpu["process_count"], processes.len(), "card{number}");
        found.extend(processes.iter().map(|one| (number, one["pid"].as_u64().unwrap(), one["memory"].as_u64())));
    }
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter(expected), "{listing}{table}");
}
