//! Compares gpuq with oracles, which are programs built with the vendors' own headers. An oracle does not use gpuq's
//! bindings, so a mistake in the bindings shows as a difference.

use std::path::Path;

use serde_json::Value as Json;

use crate::support::{LIBRARIES, Machine, Run, at, bare, fetched, oracle};

/// Returns the device whose `seen_by` has this name, such as `hip:0`. A subdevice is preferred to its parent GPU.
fn device<'a>(snapshot: &'a Json, name: &str) -> &'a Json {
    let gpus = snapshot["gpus"].as_array().unwrap().iter();
    let mut devices = gpus.flat_map(|gpu| gpu["subdevices"].as_array().unwrap().iter().chain([gpu]));
    devices
        .find(|device| device["seen_by"].as_array().unwrap().contains(&name.into()))
        .unwrap_or_else(|| panic!("the snapshot has no device {name}"))
}

/// Asserts that the snapshot has each value that the oracle prints, and that the text report names each field.
fn compare(machine: &Machine, backend: &str, oracle: &Path, min_count: usize) {
    let expected = Run::of(&mut machine.command(oracle)).exits(0).out;
    let snapshot = machine.run(&format!("--json -b {backend}")).exits(0).json();
    let text = machine.run(&format!("-b {backend}")).exits(0).out;
    assert!(expected.lines().count() >= min_count, "{expected}");
    let mut wrong = Vec::new();
    for line in expected.lines() {
        let [name, key, value] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let found = at(device(&snapshot, name), key);
        wrong.extend((found.is_null() || bare(found) != value).then(|| format!("{name} {key}: {found}, not {value}")));
        let field = key.rsplit('.').next().unwrap();
        wrong.extend(
            (!text.lines().any(|line| line.trim_end_matches(']').ends_with(field)))
                .then(|| format!("{key} is not in the text")),
        );
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn compare_hip(version: &str, gpus: &str, headers: &str, library: &str) {
    let facts = 56 * gpus.split(' ').count();
    compare(&Machine::new(gpus).hip(version), "hip", &oracle("hip.c", headers, library), facts);
}

const EVERY_AMD: &str = "mi210,pci=0001:c3:00.0 mi210 rx6900xt rx7900xtx apu mi300x,hive=0";

#[test]
#[ignore = "needs tests/run"]
fn hip_5_2_with_bookworm() {
    compare_hip(
        "5.2",
        "mi210,pci=0001:c3:00.0 mi210 rx6900xt",
        "bookworm",
        &format!("bookworm/{LIBRARIES}/libamdhip64.so.5"),
    );
}

#[test]
#[ignore = "needs tests/run"]
fn the_old_layout_with_hip_5_7() {
    compare_hip("5.7", EVERY_AMD, "hip_5_7", &format!("hip_5_7/{LIBRARIES}/libamdhip64.so.5"));
}

/// The HIP 6.3 package has no headers, so the oracle reads the old struct layout while gpuq reads the new one. The APU
/// is omitted, because the old layout never reports it as integrated.
#[test]
#[ignore = "needs tests/run"]
fn the_new_layout_with_hip_6_3_with_hip_5_7() {
    compare_hip("6.3", &EVERY_AMD.replace(" apu", ""), "hip_5_7", "hip_6_3/lib/libamdhip64.so.6");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn hip_6_4_with_sid_with_hip_7() {
    compare_hip("6.4", EVERY_AMD, "hip_7", &format!("sid/{LIBRARIES}/libamdhip64.so.6"));
}

#[test]
#[ignore = "needs tests/run --newest"]
fn the_new_layout_with_hip_7() {
    compare_hip("7", EVERY_AMD, "hip_7", &format!("hip_7/{LIBRARIES}/libamdhip64.so.7"));
}

const INTEL_22: [&str; 4] = ["tgllp:1x6x16", "dg1:1x6x16", "acm-g10:8x4x16:2", "pvc:4x16x8:2:2"];
const INTEL_26: [&str; 3] = ["bmg-g21:5x4x8", "mtl-h:2x4x16", "lnl-m:2x4x8"];

fn intel_26_machines() -> impl Iterator<Item = Machine> {
    let families = INTEL_22.into_iter().chain(INTEL_26).map(|gpus| Machine::new("").intel(26, gpus));
    let tiled = ["COMPOSITE", "COMBINED"]
        .map(|hierarchy| Machine::new("").intel(26, "pvc:4x16x8:2:2").env("ZE_FLAT_DEVICE_HIERARCHY", hierarchy));
    families.chain(tiled)
}

/// Returns the machine with conda-forge's Level Zero loader, which has `zeInitDrivers`, and the old driver.
fn under_new_loader(machine: &Machine) -> Machine {
    let path = format!("{}:{}", fetched("sycl/lib").display(), fetched(&format!("bookworm/{LIBRARIES}")).display());
    machine.env("LD_LIBRARY_PATH", path)
}

#[test]
#[ignore = "needs tests/run"]
fn intel_driver_22_with_bookworm() {
    let oracle = oracle("level_zero.c", "bookworm", &format!("bookworm/{LIBRARIES}/libze_loader.so.1"));
    INTEL_22.iter().for_each(|gpus| compare(&Machine::new("").intel(22, gpus), "ze", &oracle, 47));
}

#[test]
#[ignore = "needs tests/run --newest"]
fn intel_driver_26_with_sid() {
    let oracle = oracle("level_zero.c", "sid", &format!("sid/{LIBRARIES}/libze_loader.so.1"));
    intel_26_machines().for_each(|machine| compare(&machine, "ze", &oracle, 49));
}

fn sycl_oracle() -> std::path::PathBuf {
    oracle("sycl.cpp", "sycl", "sycl/lib/libsycl.so.8")
}

#[test]
#[ignore = "needs tests/run"]
fn sycl_keys_and_a_new_loader_with_sycl_with_bookworm() {
    for gpus in INTEL_22 {
        let machine = under_new_loader(&Machine::new("").intel(22, gpus)).env("ONEAPI_DEVICE_SELECTOR", "level_zero:*");
        assert!(machine.run("--json").backend("level-zero")["library"].as_str().unwrap().contains("sycl/lib"));
        compare(&machine, "ze", &sycl_oracle(), 18);
    }
}

#[test]
#[ignore = "needs tests/run --newest"]
fn sycl_keys_on_driver_26_with_sycl_with_sid() {
    intel_26_machines()
        .for_each(|machine| compare(&machine.env("ONEAPI_DEVICE_SELECTOR", "level_zero:*"), "ze", &sycl_oracle(), 18));
}

fn intel_opencl() -> std::path::PathBuf {
    fetched(&format!("bookworm/{LIBRARIES}/intel-opencl/libigdrcl.so"))
}

pub fn pocl() -> std::path::PathBuf {
    fetched(&format!("bookworm/{LIBRARIES}/libpocl.so.2"))
}

#[test]
#[ignore = "needs tests/run"]
fn sycl_keys_from_opencl_with_sycl_with_bookworm() {
    let machine = under_new_loader(&Machine::new("").intel(22, "acm-g10:8x4x16:2")).opencl(&[intel_opencl()]);
    compare(&machine.env("ONEAPI_DEVICE_SELECTOR", "opencl:*"), "opencl", &sycl_oracle(), 36);
}

/// Converts a value from clinfo's notation to gpuq's.
fn respell(key: &str, value: &str) -> String {
    let names = |prefix: &str| {
        value.split('|').map(|name| name.trim().trim_start_matches(prefix).to_lowercase()).collect::<Vec<_>>().join(",")
    };
    match value {
        "CL_TRUE" => "1".into(),
        "CL_FALSE" => "0".into(),
        _ if key == "CL_DEVICE_TYPE" => names("CL_DEVICE_TYPE_"),
        _ if key.ends_with("FP_CONFIG") => names("CL_FP_").replace("correctly_", ""),
        _ if value.starts_with("0x") => u64::from_str_radix(&value[2..], 16).unwrap().to_string(),
        _ if key.contains("SIZES") || key.ends_with("EXTENSIONS") => {
            value.split_whitespace().collect::<Vec<_>>().join(",")
        }
        _ => value.into(),
    }
}

#[test]
#[ignore = "needs tests/run"]
fn opencl_agrees_with_clinfo_with_bookworm() {
    for (driver, min_count) in [(pocl(), 33), (intel_opencl(), 79)] {
        // Without a limit, PoCL's memory size depends on the free memory, which changes between runs.
        let machine = Machine::new("").intel(22, "pvc:4x16x8:2:2").opencl(&[driver]).env("POCL_MEMORY_LIMIT", "1");
        let raw = Run::of(machine.command(fetched("bookworm/usr/bin/clinfo")).arg("--raw")).exits(0).out;
        let snapshot = machine.run("--json -b opencl").exits(0).json();
        let mut compared = 0;
        for (label, rest) in raw.lines().filter_map(|line| line.strip_prefix('[')?.split_once(']')) {
            let (key, value) = rest.trim().split_once(' ').unwrap_or((rest.trim(), ""));
            let index = label.split('/').nth(1).unwrap().replace('*', "0");
            let found = &device(&snapshot, &format!("opencl:{index}"))["opencl"][key];
            if !found.is_null() {
                // clinfo prints this flag only for single precision.
                let unprinted = if key.contains("SINGLE") { "none" } else { ",rounded_divide_sqrt" };
                assert_eq!(bare(found).replace(unprinted, "").trim(), respell(key, value.trim()), "{key}");
                compared += 1;
            }
        }
        assert!(compared >= min_count, "only {compared} values were compared");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn a_gpu_that_level_zero_and_opencl_both_report_is_listed_once_with_bookworm() {
    let machine = Machine::new("").intel(22, "pvc:4x16x8:2:2").opencl(&[intel_opencl(), pocl()]);
    machine
        .run("-b all -q type,seen_by")
        .exits(0)
        .prints("gpu|level-zero:0,opencl:0\ngpu|level-zero:1,opencl:1\ncpu|opencl:2\n");

    // If OpenCL is loaded only because one of its keys was requested, no other value changes.
    let keys = "seen_by,compute.units,sycl.version";
    let alone = machine.run(&format!("-q {keys}")).out.replace('\t', "|").replace('\n', "|1024\n");
    machine.run(&format!("-q {keys},opencl.CL_DEVICE_MAX_COMPUTE_UNITS")).exits(0).prints(&alone);
    assert_eq!(machine.run("--json").backend("opencl")["status"], "skipped");

    // OpenCL is the fallback if Level Zero is not installed. Its CPU device is not listed.
    let fallback = machine.env("GPUQ_LEVEL_ZERO_LIBRARY", "/nonexistent");
    fallback.run("-q seen_by,usable,compute.units").exits(0).prints("opencl:0|true|128\nopencl:1|true|128\n");
}
