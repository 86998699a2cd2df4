//! The library, as another program uses it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use gpuq::{
    Check, DeviceType, ErrorKind, Link, MissingKind, Os, PickError, Severity, Snapshot, Subject, Survey, Value, Vendor,
    keys,
};

use crate::support::{Machine, Run, project};

/// Another crate, whose only dependency is gpuq without its command. Its `main.rs` is the example, unchanged, and its
/// other programs are the example with no call to `init`, and with a late one.
static OTHER_CRATE: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("other-crate");
    let manifest = format!(
        "[package]\nname = 'list'\nedition = '2021'\n[workspace]\n\
         [dependencies]\ngpuq = {{ path = {:?}, default-features = false }}\n",
        project("")
    );
    let example = fs::read_to_string(project("examples/list.rs")).unwrap();
    fs::create_dir_all(directory.join("src/bin")).unwrap();
    fs::write(directory.join("Cargo.toml"), manifest).unwrap();
    fs::write(directory.join("src/bin/forgetful.rs"), example.replace("gpuq::init();", "")).unwrap();
    let late = "if std::env::args().len() > 1 { std::process::exit(64) } gpuq::init();";
    fs::write(directory.join("src/bin/late.rs"), example.replace("gpuq::init();", late)).unwrap();
    fs::write(directory.join("src/main.rs"), example).unwrap();
    // With the same versions, every dependency has been fetched already.
    fs::copy(project("Cargo.lock"), directory.join("Cargo.lock")).unwrap();
    Run::of(Command::new(env!("CARGO")).args(["build", "--offline", "--target-dir", "target"]).current_dir(&directory))
        .exits(0);
    directory
});

fn run_in_other_crate(machine: &Machine, program: &str, arguments: &[&str]) -> Run {
    Run::of(machine.env("PATH", "/nonexistent").command(OTHER_CRATE.join("target/debug").join(program)).args(arguments))
}

fn snapshot_of(machine: &Machine) -> Snapshot {
    Snapshot::from_json(machine.run("--json").out).unwrap()
}

#[test]
fn the_example_lists_the_gpus_from_another_crate_with_no_gpuq_binary() {
    let listed = run_in_other_crate(&Machine::nvidia(2), "list", &[]).exits(0);
    assert_eq!(listed.prints("GPU 0: NVIDIA H200, 143771 MiB\nGPU 1: NVIDIA H200, 143771 MiB\n").err, "");
    let lock = fs::read_to_string(OTHER_CRATE.join("Cargo.lock")).unwrap();
    assert!(["clap", "comfy-table", "anstyle", "csv"].iter().all(|name| !lock.contains(name)), "{lock}");
}

#[test]
fn a_runtime_can_neither_end_the_program_nor_print_through_it() {
    let machine = Machine::nvidia(1).faults("load-nvml=chatter,nvmlInit_v2=crash");
    let listed = run_in_other_crate(&machine, "list", &[]).exits(0).prints("GPU 0: NVIDIA H200, 143155 MiB\n");
    assert!(listed.err.starts_with("nvml: crashed") && listed.err.lines().count() == 1, "{listed}");
}

#[test]
fn a_program_that_forgot_init_is_told_so_and_starts_nothing() {
    assert_eq!(Survey::all().run().unwrap_err().kind(), ErrorKind::NotInitialized);
    let machine = Machine::nvidia(1);
    let machine = machine.env("MOCK_TRACE", machine.path("trace"));
    run_in_other_crate(&machine, "forgetful", &[]).exits(1).prints("").says(&["call gpuq::init() first in main"]);
    run_in_other_crate(&machine, "late", &[]).exits(1).prints("").says(&["64", "before it reads its arguments"]);
    // A process that was started as a probe never starts probes of its own, whatever is wrong with its arguments.
    run_in_other_crate(&machine, "list", &["--internal-probe", "cuda"]).exits(1).prints("");
    assert!(!machine.path("trace").exists());
}

#[test]
fn a_key_has_its_own_type_or_the_reason_for_its_absence() {
    let snapshot = snapshot_of(&Machine::nvidia(1).mock("cuda:LACKING").faults("nvmlDeviceGetSerial=3"));
    let gpu = &snapshot.gpus[0];
    assert_eq!(gpu.get(keys::MEMORY_TOTAL), Ok(150_754_820_096));
    assert_eq!((gpu.get(keys::VENDOR), gpu.get(keys::TYPE)), (Ok(Vendor::Nvidia), Ok(DeviceType::Gpu)));
    assert_eq!(gpu.get(keys::ARCH).unwrap().sm_number(), Some(90));
    assert_eq!(gpu.get(keys::PCI_ADDRESS).unwrap().bus, 0x13);
    assert_eq!(gpu.get(keys::cuda::MAX_THREADS_DIM), Ok(vec![1024, 1024, 64]));
    assert_eq!(gpu.fact(keys::find("cuda.warpSize").unwrap()), Some(Ok(&Value::Int(32))));

    assert_eq!(gpu.get(keys::hip::WARP_SIZE).unwrap_err().kind(), MissingKind::NotApplicable);
    assert_eq!(gpu.get(keys::MEMORY_SHARED).unwrap_err().kind(), MissingKind::NotReported);
    assert_eq!(gpu.get(keys::cuda::LIMIT_STACK_SIZE).unwrap_err().kind(), MissingKind::NotAsked);
    assert_eq!(gpu.get(keys::cuda::TOTAL_GLOBAL_MEM).unwrap_err().kind(), MissingKind::Unsupported);
    let serial = gpu.get(keys::SERIAL).unwrap_err();
    assert_eq!((serial.kind(), serial.brief()), (MissingKind::CallFailed, "not supported"));
}

#[test]
fn a_value_of_the_wrong_type_is_missing_and_never_a_wrong_number() {
    let snapshot = Snapshot::from_json(r#"{"schema": 1, "gpus": [{"index": 0, "memory": {"total": -5}}]}"#).unwrap();
    assert!(snapshot.gpus[0].get(keys::MEMORY_TOTAL).unwrap_err().to_string().contains("has -5 for memory.total"));
    assert_eq!(snapshot.host.os(), &Os::Linux);
}

#[test]
fn a_snapshot_is_written_as_the_command_writes_it() {
    let saved = Machine::new("mi300x,partitions=2 mi210,driver=none").run("--json").out;
    assert_eq!(Snapshot::from_json(&saved).unwrap().to_json() + "\n", saved);
    assert_eq!(serde_json::from_str::<Snapshot>(&saved).unwrap(), Snapshot::from_json(&saved).unwrap());
    for (bytes, cause) in
        [(saved.repeat(2), "2 snapshots"), (saved[..99].into(), "cut short"), (String::new(), "empty")]
    {
        let error = Snapshot::from_json(bytes).unwrap_err();
        assert!(error.kind() == ErrorKind::BadSnapshot && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn the_analyses_give_typed_results() {
    let machine = Machine::nvidia(2).env("MOCK_NVLINK", "pairs");
    let (well, broken) = (snapshot_of(&machine), snapshot_of(&machine.faults("cuInit=802")));

    assert!(gpuq::diagnose(&well).is_healthy());
    let diagnosis = gpuq::diagnose(&broken);
    let finding = &diagnosis.gpus[1].findings[0];
    assert_eq!(
        (diagnosis.is_healthy(), finding.id(), finding.severity()),
        (false, "fabric-not-ready", Severity::Fault)
    );

    let pick = gpuq::pick(&well, 1).unwrap();
    assert_eq!(pick.variables, [("CUDA_VISIBLE_DEVICES", "1".into()), ("CUDA_DEVICE_ORDER", "PCI_BUS_ID".into())]);
    assert_eq!(pick.gpus, [&well.gpus[1]]);
    assert!(matches!(gpuq::pick(&well, 3), Err(PickError::TooFew { wanted: 3, found: 2, .. })));
    assert!(matches!(gpuq::pick(&well, 0), Err(PickError::NoneWanted)));

    let differences = gpuq::compare(&well, &broken);
    let usable = differences.iter().find(|found| found.subject == Subject::Key(keys::USABLE.info().clone())).unwrap();
    assert_eq!((&usable.gpus[..], &usable.found), (&["0".to_owned(), "1".into()][..], &Some(Value::Bool(false))));
    let fleet = [well.clone(), broken.clone(), well.clone()];
    assert_eq!(gpuq::outliers(&fleet)[0].snapshots, [&broken]);

    let check = Check::parse("usable=true", &[]).unwrap();
    assert_eq!((check.failures(&well).len(), check.failures(&broken).len()), (0, 2));
    assert_eq!(Check::parse("usabel=true", &[]).unwrap_err().kind(), ErrorKind::BadQuery);
    assert_eq!(Link::between(&well.gpus[0], &well.gpus[1]), Link::NvLink(4));
}
