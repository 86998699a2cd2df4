//! Tests of vendor libraries that crash, hang or misbehave. gpuq must print the other data, and leave no process or
//! file behind.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value as Json;

use crate::support::{GPUQ, Machine, Run, in_parallel, mock, project};

/// Returns a machine with two GPUs for each mock library, so that the peer queries are called too.
fn mixed_machine() -> Machine {
    let machine = Machine::new("h200 h200 mi210 mi210")
        .under("MOCK_CARDS=2 MOCK_FIRST_hip=2 MOCK_FIRST_level_zero=4 MOCK_NVLINK=pairs")
        .env("MOCK_PROCESSES", "1");
    machine.mock("cuda").mock("nvml").mock("hip").mock("opencl")
}

/// Returns the `/proc` paths of the running processes that have `MARKER={marker}` in their environment.
fn survivors(marker: &str) -> Vec<String> {
    let is_marked = |environment: Vec<u8>| {
        environment.split(|&byte| byte == 0).any(|entry| entry == format!("MARKER={marker}").as_bytes())
    };
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes
        .filter(|process| fs::read(process.join("environ")).is_ok_and(is_marked))
        .map(|process| process.display().to_string())
        .collect()
}

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(30), "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs gpuq, and checks that it leaves no process, no core file, and no library output on stdout.
fn contained(machine: &Machine, arguments: &str) -> Run {
    let marker = format!("{}{:?}", machine.path("").display(), std::thread::current().id());
    let run = machine.env("MARKER", &marker).shell(&format!("ulimit -c hard; gpuq {arguments}")).omits(&["NOISE"]);
    eventually("every process ends", || survivors(&marker).is_empty());
    assert!(!machine.path("core").exists() && !std::path::Path::new("/core").exists());
    run
}

/// Returns the names of the vendor functions that appear in the backend's `api.rs`.
fn calls_in_source(library: &str) -> BTreeSet<String> {
    let source = fs::read_to_string(project(&format!("src/backend/{library}/api.rs"))).unwrap();
    let has_vendor_prefix = |word: &&str| {
        ["ze", "zes", "hip", "cu", "nvml", "cl"]
            .iter()
            .filter_map(|prefix| word.strip_prefix(prefix))
            .any(|rest| rest.starts_with(char::is_uppercase))
    };
    let words = source.split(|c: char| !c.is_alphanumeric() && c != '_');
    let is_a_type =
        |word: &&str| word.contains("_t") || ["nvmlReturn", "hipUUID", "hipDeviceAttributeImageSupport"].contains(word);
    // The first two are only looked up, to detect the library's version. The full report calls none of the others.
    let skipped = "ConfComputeMemSizeInfo RunningProcessDetailList ValidateInforom EnforcedPowerLimit DefaultLimit \
        LimitConstraints PerformanceState FanSpeed DisplayActive DisplayMode GpuMaxPcieLinkGeneration coderUtilization \
        EncoderStats ApplicationsClock";
    let is_skipped = |word: &&str| library == "nvml" && skipped.split(' ').any(|ending| word.ends_with(ending));
    words.filter(has_vendor_prefix).filter(|word| !is_a_type(word) && !is_skipped(word)).map(Into::into).collect()
}

fn known_facts(snapshot: &Json, prefix: &str) -> Vec<Json> {
    snapshot["gpus"]
        .as_array()
        .unwrap()
        .iter()
        .map(|gpu| gpu[prefix].clone())
        .filter(|facts| !facts.is_null())
        .collect()
}

fn leaves(json: &Json) -> usize {
    json.as_object().map_or(1, |object| object.values().map(leaves).sum())
}

/// Injects each kind of fault into each vendor function that the backend calls.
fn sweep(library: &str, backend: &str, prefix: &str) {
    const ARGUMENTS: &str = "--json --active -b all";
    let usual = mixed_machine().mock(library);
    let variants = [usual.clone(), usual.mock(&format!("{library}:OLD")), usual.under("MOCK_MIG=2 MOCK_FABRIC=3")];
    let traces: Vec<Vec<String>> = variants.iter().map(|machine| machine.calls(ARGUMENTS)).collect();
    let healthy: Vec<Json> = variants.iter().map(|machine| machine.run(ARGUMENTS).exits(0).json()).collect();
    let calls: Vec<String> = calls_in_source(library).into_iter().chain([format!("load-{library}")]).collect();
    assert!(calls.len() > 6);

    let inject = |(call, fault): &(&String, &str)| {
        let variant = traces
            .iter()
            .position(|trace| trace.contains(call))
            .unwrap_or_else(|| panic!("the mock never receives a call to {call}"));
        let timeout = if *fault == "hang" { 4 } else { 60 };
        let run = contained(
            &variants[variant].faults(&format!("{call}={fault}")),
            &format!("{ARGUMENTS} --timeout {timeout}"),
        );
        let (snapshot, report, healthy) = (run.json(), run.backend(backend), &healthy[variant]);
        let is_loading = call.starts_with("load-");
        let is_fatal = *fault != "12345";

        // The other runtimes must be unaffected. CUDA is not compared under MIG, because without NVML its slice is
        // treated as the whole GPU.
        for other in ["hip", "cuda", "nvml", "opencl"]
            .into_iter()
            .filter(|other| *other != prefix && (variant < 2 || *other != "cuda"))
        {
            let passive = |snapshot| {
                known_facts(snapshot, other)
                    .iter()
                    .map(|facts| {
                        [
                            facts["name"].clone(),
                            facts["totalGlobalMem"].clone(),
                            facts["nvlink"].clone(),
                            facts["peers"].clone(),
                        ]
                    })
                    .collect::<Vec<_>>()
            };
            assert_eq!(passive(&snapshot), passive(healthy), "{other}{run}");
            assert_eq!(run.backend(other)["status"], "ok", "{other}{run}");
        }
        let fact_count: usize = known_facts(&snapshot, prefix).iter().map(leaves).sum();
        if !is_fatal {
            let is_reported = run.out.contains("12345")
                || is_loading
                || ["zeInitDrivers", "cuDevicePrimaryCtxRelease_v2", "clGetExtensionFunctionAddress"]
                    .contains(&call.as_str());
            assert!(is_reported && run.code == Some(if report["status"] == "failed" { 3 } else { 0 }), "{run}");
            return;
        }
        let blamed = if is_loading { "dlopen" } else { call };
        assert_eq!(report["status"], if *fault == "hang" { "timed-out" } else { "crashed" }, "{run}");
        assert_eq!(report["call"], blamed, "{run}");
        run.exits(3).says(&[blamed, &format!("{library}-")]);
        // A device that was identified before the fault must still be listed.
        let first = traces[variant].iter().position(|made| made == *call).unwrap();
        let is_named_before = traces[variant][..first].iter().any(|made| {
            ["cuDeviceGetName", "nvmlDeviceGetName", "hipDeviceGetPCIBusId", "zeDeviceGetProperties"]
                .contains(&made.as_str())
                && made.starts_with(&prefix[..2])
        });
        assert!(!is_named_before || fact_count > 3, "{call} {fault}: {snapshot}");
    };
    let at_each_call = |faults: &[&'static str]| {
        calls.iter().flat_map(|call| faults.iter().map(move |fault| (call, *fault))).collect::<Vec<_>>()
    };
    in_parallel(&at_each_call(&["crash", "exit", "12345"]), 2, inject);
    in_parallel(&at_each_call(&["hang"]), 8, inject);
}

#[test]
fn every_fault_at_every_cuda_call() {
    sweep("cuda", "cuda", "cuda");
}

#[test]
fn every_fault_at_every_nvml_call() {
    sweep("nvml", "nvml", "nvml");
}

#[test]
fn every_fault_at_every_hip_call() {
    sweep("hip", "hip", "hip");
}

#[test]
fn every_fault_at_every_opencl_call() {
    sweep("opencl", "opencl", "opencl");
}

#[test]
fn every_fault_at_every_level_zero_call() {
    sweep("level_zero", "level-zero", "ze");
}

#[test]
fn values_read_before_a_crash_are_kept() {
    // Only the needed attributes are read: three for `usable`, and then the two in the query.
    let machine = Machine::nvidia(1).faults("cuDeviceGetAttribute#5=abort");
    contained(&machine, "-q cuda.name,cuda.warpSize,cuda.maxThreadsPerBlock,usable")
        .exits(3)
        .prints("NVIDIA H200|32||true\n");
    assert_eq!(
        machine.run("--json").json()["gpus"][0]["missing"]["cuda.maxThreadsPerBlock"],
        "cuda: crashed: died of SIGABRT in cuDeviceGetAttribute"
    );
}

#[test]
fn a_hang_leaves_time_for_the_next_tier() {
    contained(&Machine::nvidia(1).faults("nvmlInit_v2=hang"), "-q arch --timeout 4").exits(3).prints("sm_90\n");
}

#[test]
fn a_hanging_sysfs_read_does_not_stop_the_runtimes() {
    let machine =
        Machine::new("mi210 mi210").mock("hip").env("MOCK_CARDS", "2").env("LD_PRELOAD", mock("wedged_sysfs"));
    for options in ["", "-b hip"] {
        contained(&machine, &format!("{options} -q arch,pci.width,usable,kernel.mem_info_vram_used --timeout 4"))
            .exits(3)
            .prints("gfx90a|16|true|\ngfx90a||true|\n")
            .says(&["kernel: timed out", "0000:13:00.0/mem_info_vram_used"]);
    }
}

#[test]
fn library_output_is_shown_only_in_verbose_mode() {
    let machine = Machine::nvidia(1).faults("load-cuda=chatter,cuInit=chatter");
    assert_eq!(contained(&machine, "--json").exits(0).err, "");
    contained(&machine, "-v --json").exits(0).says(&[
        "cuda: printed: NOISE\\u{1b}[2J",
        "cuda: loaded /",
        "cuda: ok after",
    ]);
}

/// Runs gpuq, and asserts that neither gpuq nor any probe process used 64 MiB of resident memory.
fn within_64_mib(machine: &Machine, arguments: &str) -> Run {
    let measure = "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]); \
                   print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr); sys.exit(code)";
    let run = machine.shell(&format!("python3 -c '{measure}' gpuq {arguments}"));
    assert!(run.err.lines().last().unwrap().parse::<u32>().unwrap() < 64 << 10, "{}", run.err);
    run
}

#[test]
fn a_flood_of_output_uses_little_memory() {
    for (fault, options) in [("flood", ""), ("flood", "-v"), ("scribble", "")] {
        let machine = Machine::nvidia(1).faults(&format!("cuInit={fault}"));
        let run = within_64_mib(&machine, &format!("-q memory.total,usable --timeout 3 {options}"));
        assert!(run.exits(3).prints("150754820096|false\n").says(&["in cuInit"]).err.len() < 100 << 10);
    }
}

fn four_billion_devices(library: &str, backend: &str) {
    let machine = mixed_machine().mock(library).env("MOCK_LIAR", library).env("MOCK_CLAIMED", "4000000000");
    let run = within_64_mib(&machine, "--json -b all").exits(3).says(&["reports an implausible count"]);
    assert_eq!(run.backend(backend)["status"], "failed");
}

#[test]
fn a_count_of_four_billion_devices_is_rejected() {
    for library in ["cuda", "nvml", "hip", "opencl"] {
        four_billion_devices(library, library);
    }
    four_billion_devices("level_zero", "level-zero");
}

#[test]
fn a_child_process_of_a_library_does_not_delay_gpuq() {
    contained(&Machine::nvidia(1).faults("cuInit=fork"), "-q usable --timeout 1000").exits(0).prints("true\n");
    contained(&Machine::nvidia(1).faults("cuInit=forkcrash"), "-q usable --timeout 1000")
        .exits(3)
        .says(&["SIGABRT in cuInit"]);
}

#[test]
fn a_missing_symbol_loses_one_value_and_an_unresolved_symbol_loses_the_library() {
    let lacking = Machine::nvidia(1).mock("cuda:LACKING").run("--json").exits(0).json();
    assert_eq!(lacking["gpus"][0]["missing"]["cuda.totalGlobalMem"], "the library lacks cuDeviceTotalMem_v2");
    Machine::nvidia(1).mock("cuda:UNRESOLVED").run("").exits(3).says(&["undefined symbol: absent_function"]);
    Machine::nvidia(1).env("GPUQ_CUDA_LIBRARY", mock("hip")).run("").exits(3).says(&["the library lacks cuInit"]);
}

#[test]
fn a_name_may_lack_its_nul_or_not_be_utf8() {
    let machine = mixed_machine();
    let long = "x".repeat(256);
    machine
        .env("MOCK_NAME", "unterminated")
        .run("-d 0,2 -q cuda.name,nvml.name,hip.name")
        .prints(&format!("{long}|{long}|\n||{long}\n"));
    machine.shell("MOCK_NAME=$'a\\xffb' gpuq -d 0 -q cuda.name").exits(0).prints("a\u{fffd}b\n");
}

#[test]
fn killing_gpuq_leaves_no_child() {
    for signal in [Signal::INT, Signal::KILL] {
        let machine = Machine::nvidia(1).faults("cuInit=forkhang,nvmlInit_v2=hang");
        let marker = machine.path("").display().to_string();
        let mut gpuq = machine
            .env("MARKER", &marker)
            .command("env")
            .args(["--default-signal", GPUQ])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        eventually("gpuq, two probes and a library's child run", || {
            let names =
                survivors(&marker).into_iter().filter_map(|process| fs::read_to_string(format!("{process}/comm")).ok());
            names.filter(|name| name == "gpuq-cuda\n").count() == 2
        });
        kill_process(Pid::from_child(&gpuq), signal).unwrap();
        gpuq.wait().unwrap();
        eventually("every process ends", || survivors(&marker).is_empty());
    }
}

#[test]
fn an_unkillable_probe_neither_blocks_gpuq_nor_keeps_its_pipes_open() {
    let machine = Machine::nvidia(1).faults("cuInit=wedge");
    let marker = machine.path("").display().to_string();
    // `cat` exits only when no process has the pipe open. gpuq also inherits the pipe as file descriptor 7.
    machine
        .env("MARKER", &marker)
        .shell("gpuq -q memory.total,usable --timeout 2 7>&1 | cat")
        .exits(3)
        .prints("150754820096|false\n")
        .says(&["no answer within 2 s in cuInit"]);
    assert!(!survivors(&marker).is_empty(), "the probe did not hang, so the test proved nothing");
    survivors(&marker)
        .iter()
        .for_each(|process| _ = kill_process(Pid::from_raw(process[6..].parse().unwrap()).unwrap(), Signal::KILL));
}

#[test]
fn a_long_wait_is_reported_only_on_a_terminal() {
    let machine = Machine::nvidia(1).faults("cuInit=hang");
    let on_a_terminal =
        "python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' gpuq -c -w usable=true --timeout 3 </dev/null";
    machine.shell(on_a_terminal).shows(&["gpuq: waiting 2 s for cuda (cuInit)"]);
    assert!(!machine.run("-q usable --timeout 2").err.contains("waiting"));
}

#[test]
fn important_values_are_read_before_less_important_calls_can_crash() {
    let nvidia = Machine::nvidia(1).faults("nvmlDeviceGetSerial=crash");
    nvidia.run("-b nvml -q arch,serial").exits(3).prints("sm_90|\n");
    let amd = Machine::new("mi210").mock("hip").faults("hipDeviceGetAttribute=crash");
    amd.run("-b hip -q features.fp64").exits(3).prints("false\n");
    let intel = Machine::new("").mock("level_zero").faults("zeDeviceGetCommandQueueGroupProperties=crash");
    assert!(intel.run("-b ze --json").exits(3).json()["gpus"][0]["memory"]["total"].is_u64());
}
