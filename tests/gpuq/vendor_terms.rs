//! The report uses each vendor's terms, and `-q` accepts every field name that the report shows.

use std::collections::HashSet;

use crate::support::{Machine, project};

/// Returns a machine whose `saved.json` is the vendor's snapshot from `tests/reports`.
fn with_snapshot(vendor: &str) -> Machine {
    let machine = Machine::new("");
    machine.write("saved.json", std::fs::read(project(&format!("tests/reports/{vendor}.json"))).unwrap());
    machine
}

#[track_caller]
fn assert_grep_finds(machine: &Machine, options: &str, terms: &[(&str, &str)]) {
    for (term, value) in terms {
        machine.shell(&format!("gpuq {options} | grep -i '{term}'")).exits(0).shows(&[value]);
    }
}

#[test]
fn grep_finds_nvidias_terms() {
    let terms = [
        ("warp size", "Warp size 32 warpSize"),
        ("threads per block", "1024 maxThreadsPerBlock"),
        ("registers per block", "65536 regsPerBlock"),
        ("shared memory per block", "48 KiB sharedMemPerBlock"),
        ("shared memory per multiprocessor", "228 KiB sharedMemPerMultiprocessor"),
        ("compute capability", "9.0"),
        ("vram", "Total memory (VRAM) 79."),
        ("l2 cache", "50 MiB l2CacheSize"),
        ("stack", "needs --active"),
    ];
    assert_grep_finds(&with_snapshot("nvidia"), "--from saved.json", &terms);
    let without_nvml = Machine::new("h200").mock("cuda");
    assert_grep_finds(&without_nvml, "", &[("compute capability", "9.0 compute_cap"), ("vram", "GiB")]);
}

#[test]
fn grep_finds_amds_terms() {
    let from_kernel = [("wavefront", "64"), ("lds", "64 KiB"), ("compute units", "104 CUs"), ("vram", "63.98 GiB")];
    let from_hip = [("workgroup", "1024 maxThreadsPerBlock"), ("l2 cache", "4 MiB l2CacheSize")];
    assert_grep_finds(&with_snapshot("amd"), "--from saved.json", &[&from_kernel[..], &from_hip].concat());
    assert_grep_finds(&Machine::new("mi210"), "", &from_kernel);
    Machine::new("halo").run("").shows(&["Total memory 96 GiB"]);
}

#[test]
fn grep_finds_intels_terms() {
    let terms = [
        ("workgroup", "1024 compute.maxTotalGroupSize"),
        ("subgroup", "16, 32 compute.subGroupSizes"),
        ("shared local memory", "128 KiB compute.maxSharedLocalMemory"),
        ("allocation size", "25.60 GiB"),
        ("denormals", "fp32 denormals yes"),
        ("infinity", "fp32 infinity and NaN yes"),
        ("fused multiply-add", "yes module.fp64flags"),
        ("EU", "160 numTotalEUs"),
        ("SIMD width", "16 physicalEUSimdWidth"),
    ];
    assert_grep_finds(&with_snapshot("intel"), "--from saved.json", &terms);
}

/// Returns the label and the field name of each line of GPU 0. A line may have no field name.
fn labels_and_fields(report: &str) -> Vec<(&str, Option<&str>)> {
    let lines = report.lines().filter(|line| line.starts_with("0 "));
    let parsed = lines.map(|line| {
        let cells: Vec<&str> = line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
        let in_brackets = line.strip_suffix(']').and_then(|line| line.rsplit_once(" [")).map(|(_, field)| field);
        (cells[1], cells.get(3).copied().or(in_brackets))
    });
    parsed.collect()
}

#[test]
fn a_query_accepts_every_field_name_of_the_report() {
    let live = [
        Machine::nvidia(1).mock("opencl").mock("vulkan"),
        Machine::new("mi210").mock("hip"),
        Machine::new("b580").mock("level_zero"),
    ];
    for machine in &live {
        machine.write("saved.json", machine.run("--json --active -b all").out);
    }
    for machine in live.into_iter().chain(["nvidia", "amd", "intel"].map(with_snapshot)) {
        let report = machine.run("--from saved.json").out;
        let known = report.lines().filter(|line| !line.contains("unknown: ")).collect::<Vec<_>>().join("\n");
        let fields = |report| labels_and_fields(report).into_iter().filter_map(|(_, field)| field).collect::<Vec<_>>();
        let (all, known) = (fields(&report), fields(&known));
        assert!(known.len() > 80, "{report}");
        machine.run(&format!("--from saved.json -q {}", all.join(","))).lacks(&["unknown key"]).shows(&["\t"]);
        let row = &machine.run(&format!("--from saved.json -d 0 -q {} --json", known.join(","))).json()[0];
        assert_eq!(row["missing"], serde_json::Value::Null);
    }
}

#[test]
fn a_field_name_gives_each_gpu_its_own_runtimes_value() {
    let machine = Machine::new("h200 mi210").mock("cuda").mock("hip").env("MOCK_FIRST_hip", "1");
    machine.run("-q busId,GCNARCHNAME").exits(0).prints("0000:13:00.0|\n0000:23:00.0|gfx90a:sramecc+:xnack-\n");
    machine.run("-c -w gcnArchName~gfx90a").prints("1\n");
    with_snapshot("amd").run("--from saved.json -d 0 -q hasDoubles").prints("1\n");
    let intel = with_snapshot("intel");
    intel.run("--from saved.json -q numThreadsPerEU,max_compute_units,maxSharedLocalMemory:KiB").prints("8|160|128\n");
}

#[test]
fn an_unknown_name_gets_suggestions() {
    Machine::nvidia(1).run("-q shared_memory").exits(2).says(&["did you mean 'memory.local' or 'memory.local_max'?"]);
}

#[test]
fn no_two_lines_have_the_same_label() {
    for vendor in ["nvidia", "amd", "intel"] {
        let report = with_snapshot(vendor).run("--from saved.json").out;
        let mut seen = HashSet::new();
        let repeated: Vec<_> =
            labels_and_fields(&report).into_iter().filter(|(label, _)| !seen.insert(*label)).collect();
        assert_eq!(repeated, [], "{report}");
    }
}

#[test]
fn a_built_in_driver_has_the_kernels_version() {
    let machine = Machine::new("mi210");
    machine.write("proc/sys/kernel/osrelease", "6.12.3-generic\n");
    machine.run("-q driver.version").prints("6.12.3-generic\n");
    machine.write("proc/sys/kernel/tainted", "4096\n");
    machine.run("").shows(&["Kernel driver version unknown: the amdgpu driver does not report its version"]);
}
