//! The Rust library, as another program uses it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use gpuq::{
    Backend, Check, DeviceType, ErrorKind, Link, MissingKind, Os, PciAddress, PickError, Severity, Snapshot, Subject,
    Survey, Value, Vendor, keys,
};

use crate::support::{GPUQ, Machine, Run, project};

/// The directory of a separate crate that depends only on gpuq, without the command-line tool. The crate's programs
/// are those in `tests/library`, the example, and copies of the example that call `init` late or never.
static OTHER_CRATE: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("other-crate");
    let manifest = format!(
        "[package]\nname = 'list'\nedition = '2021'\n[workspace]\n\
         [profile.dev]\ndebug = false\n[dependencies]\ngpuq = {{ path = {:?}, default-features = false }}\n",
        project("")
    );
    let example = fs::read_to_string(project("examples/list.rs")).unwrap();
    fs::create_dir_all(directory.join("src/bin")).unwrap();
    fs::write(directory.join("Cargo.toml"), manifest).unwrap();
    fs::write(directory.join("src/bin/forgetful.rs"), example.replace("gpuq::init();", "")).unwrap();
    let late = "if std::env::args().len() > 1 { std::process::exit(64) } gpuq::init();";
    fs::write(directory.join("src/bin/late.rs"), example.replace("gpuq::init();", late)).unwrap();
    fs::write(directory.join("src/main.rs"), example).unwrap();
    for program in fs::read_dir(project("tests/library")).unwrap().map(Result::unwrap) {
        fs::copy(program.path(), directory.join("src/bin").join(program.file_name())).unwrap();
    }
    // The lock file selects versions that are already downloaded, so the build works offline.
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
fn a_program_written_for_the_last_release_still_works() {
    run_in_other_crate(&Machine::nvidia(2), "release_86b9c22", &[]).exits(0);
}

#[test]
fn every_survey_succeeds_when_threads_are_started_before_init() {
    run_in_other_crate(&Machine::nvidia(1), "threaded", &[]).exits(0).prints("600\n");
}

#[test]
fn a_program_without_init_can_use_an_installed_gpuq_of_the_same_version() {
    let machine = Machine::nvidia(1);
    run_in_other_crate(&machine, "plugin", &[GPUQ]).exits(0).prints("true\n");
    run_in_other_crate(&machine, "plugin", &["gpuq"]).exits(1).says(&["ProbeDidNotStart", "gpuq", "No such file"]);
    machine.write("older", format!("#!/bin/sh\nshift 2\nexec {GPUQ} --internal-probe 0.0.1 \"$@\"\n"));
    machine.shell("chmod +x older").exits(0);
    let older = machine.path("older").display().to_string();
    run_in_other_crate(&machine, "plugin", &[&older]).exits(1).says(&["ProbeDidNotStart", env!("CARGO_PKG_VERSION")]);
}

#[test]
fn a_dependent_program_keeps_its_own_unwinder() {
    Run::of(Command::new("ldd").arg(OTHER_CRATE.join("target/debug/list"))).exits(0).shows(&["libgcc_s"]);
}

/// Lists the items in one directory of rustdoc's pages, with their variants, fields and inherent methods.
fn documented_items(directory: &Path, prefix: &str, items: &mut BTreeSet<String>) {
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if path.is_dir() {
            documented_items(&path, &format!("{prefix}{name}::"), items);
            continue;
        }
        let [kind, item, "html"] = name.split('.').collect::<Vec<_>>()[..] else { continue };
        let page = fs::read_to_string(&path).unwrap();
        // Skip the keys, which docs/keys.md lists, and the pages under private modules, which are only redirects.
        if (kind == "constant" && page.contains("struct.Key.html")) || page.contains("http-equiv=\"refresh\"") {
            continue;
        }
        items.insert(format!("{prefix}{item} ({kind})"));
        let own =
            page.split("id=\"deref-methods").next().unwrap().split("id=\"trait-implementations\"").next().unwrap();
        for id in own.split(" id=\"").skip(1).filter_map(|rest| rest.split('"').next()) {
            if let Some((kind @ ("method" | "variant" | "structfield" | "associatedconstant"), member)) =
                id.split_once('.')
            {
                items.insert(format!("{prefix}{item}::{member} ({kind})"));
            }
        }
    }
}

#[test]
fn the_public_api_is_the_checked_in_list() {
    let arguments = ["doc", "--offline", "--no-deps", "--package", "gpuq", "--target-dir", "target"];
    let _ = fs::remove_dir_all(OTHER_CRATE.join("target/doc"));
    let mut rustdoc = Command::new(env!("CARGO"));
    Run::of(rustdoc.args(arguments).env("RUSTDOCFLAGS", "-D warnings").current_dir(&*OTHER_CRATE)).exits(0);
    let mut items = BTreeSet::new();
    documented_items(&OTHER_CRATE.join("target/doc/gpuq"), "", &mut items);
    let (list, text) =
        (project("tests/public-api.txt"), items.iter().map(|item| format!("{item}\n")).collect::<String>());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&list, text).unwrap();
    }
    let listed: BTreeSet<String> = fs::read_to_string(list).unwrap().lines().map(String::from).collect();
    let changed: Vec<_> = items.symmetric_difference(&listed).collect();
    assert!(
        changed.is_empty(),
        "the public API has changed; if this is intended, run UPDATE_DOCS=1 cargo test public_api: {changed:#?}"
    );
}

#[test]
fn text_is_parsed_through_from_str() {
    assert_eq!(("ROCm".parse::<Backend>().unwrap().to_string(), "AMD".parse().ok()), ("hip".into(), Some(Vendor::Amd)));
    assert_eq!("0000:13:00.0".parse::<PciAddress>().unwrap().bus, 0x13);
    assert_eq!("count=8".parse::<Check>().unwrap().condition().text(), "count=8");
    assert_eq!("nvidea".parse::<Vendor>().unwrap_err().kind(), ErrorKind::BadQuery);
}

#[test]
fn a_runtime_cannot_crash_the_program_or_write_to_its_output() {
    let machine = Machine::nvidia(1).faults("load-nvml=chatter,nvmlInit_v2=crash");
    let listed = run_in_other_crate(&machine, "list", &[]).exits(0).prints("GPU 0: NVIDIA H200, 143155 MiB\n");
    assert!(listed.err.starts_with("nvml: crashed") && listed.err.lines().count() == 1, "{listed}");
}

#[test]
fn a_program_that_does_not_call_init_gets_an_error_and_starts_nothing() {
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
    assert!(
        snapshot.gpus[0]
            .get(keys::MEMORY_TOTAL)
            .unwrap_err()
            .to_string()
            .contains("has the invalid value -5 for memory.total")
    );
    assert_eq!(snapshot.host.os(), &Os::Linux);
}

#[test]
fn a_snapshot_is_written_as_the_command_writes_it() {
    let saved = Machine::new("mi300x,partitions=2 mi210,driver=none").run("--json").out;
    assert_eq!(Snapshot::from_json(&saved).unwrap().to_json() + "\n", saved);
    assert_eq!(serde_json::from_str::<Snapshot>(&saved).unwrap(), Snapshot::from_json(&saved).unwrap());
    for (bytes, cause) in [
        (saved.repeat(2), "expected one snapshot, but found 2"),
        (saved[..99].into(), "truncated"),
        (String::new(), "empty"),
    ] {
        let error = Snapshot::from_json(bytes).unwrap_err();
        assert!(error.kind() == ErrorKind::BadSnapshot && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn the_analyses_give_typed_results() {
    let machine = Machine::nvidia(2).env("MOCK_NVLINK", "pairs");
    let (healthy, broken) = (snapshot_of(&machine), snapshot_of(&machine.faults("cuInit=802")));

    assert!(gpuq::diagnose(&healthy).is_healthy());
    let diagnosis = gpuq::diagnose(&broken);
    let finding = &diagnosis.gpus[1].findings[0];
    assert_eq!(
        (diagnosis.is_healthy(), finding.id(), finding.severity()),
        (false, "fabric-not-ready", Severity::Fault)
    );

    let pick = gpuq::pick(&healthy, 1).unwrap();
    assert_eq!(pick.variables, [("CUDA_VISIBLE_DEVICES", "1".into()), ("CUDA_DEVICE_ORDER", "PCI_BUS_ID".into())]);
    assert_eq!(pick.gpus, [&healthy.gpus[1]]);
    assert!(matches!(gpuq::pick(&healthy, 3), Err(PickError::TooFew { wanted: 3, found: 2, .. })));
    assert!(matches!(gpuq::pick(&healthy, 0), Err(PickError::NoneWanted)));

    let differences = gpuq::compare(&healthy, &broken);
    let usable = differences.iter().find(|found| found.subject == Subject::Key(keys::USABLE.info().clone())).unwrap();
    assert_eq!((&usable.gpus[..], &usable.found), (&["0".to_owned(), "1".into()][..], &Some(Value::Bool(false))));
    let fleet = [healthy.clone(), broken.clone(), healthy.clone()];
    assert_eq!(gpuq::outliers(&fleet)[0].snapshots, [&broken]);

    let check = Check::parse("usable=true", &[]).unwrap();
    assert_eq!((check.failures(&healthy).len(), check.failures(&broken).len()), (0, 2));
    assert_eq!(Check::parse("usabel=true", &[]).unwrap_err().kind(), ErrorKind::BadQuery);
    assert_eq!(Link::between(&healthy.gpus[0], &healthy.gpus[1]), Link::NvLink(4));
}
