//! Simulated machines, and runs of gpuq on them.

mod build;
mod checklist;
pub mod code;
pub mod distinct;
mod examine;
mod json;
mod processes;
mod run;
mod sysroot;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value as Json;

pub use build::{cross_compile, mock, mock_for, oracle};
pub use checklist::{Checklist, is_slow};
pub use examine::{as_another_user, examine, examine_under, set_access};
pub use json::{at, bare};
pub use run::Run;

/// The binary under test. `tests/platforms` sets `GPUQ_UNDER_TEST` to test another build.
pub const GPUQ: &str = match option_env!("GPUQ_UNDER_TEST") {
    Some(other) => other,
    None => env!("CARGO_BIN_EXE_gpuq"),
};
pub const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Returns the path of a file that `tests/sim/fetch` unpacked.
pub fn fetched(path: &str) -> PathBuf {
    let file = project("target/runtimes").join(path);
    assert!(file.exists(), "{} is missing: tests/run fetches it", file.display());
    file
}

/// Returns the package from `packaging/build` whose file name ends with `ending`.
pub fn package(ending: &str) -> PathBuf {
    let mut files = fs::read_dir(project("target/packages")).into_iter().flatten().flatten().map(|entry| entry.path());
    files.find(|file| text(file).ends_with(ending)).expect("tests/run --platforms builds the packages")
}

/// A synthetic sysroot. It has no runtime until a test adds one.
#[derive(Clone)]
pub struct Machine {
    directory: Arc<tempfile::TempDir>,
    variables: BTreeMap<String, String>,
    /// The wrapper scripts for each run, with their arguments.
    simulators: Vec<String>,
    /// `ld.so` and its arguments, for runtimes that need a newer libc than this machine's.
    loader: Vec<String>,
}

impl Machine {
    /// Creates a machine. `cards` holds the arguments for `make-machine`.
    pub fn new(cards: &str) -> Machine {
        let directory = Arc::new(sysroot::create(cards));
        let root = directory.path().to_owned();
        let machine = Machine { directory, variables: BTreeMap::new(), simulators: Vec::new(), loader: Vec::new() };
        machine.write("proc/sys/kernel/hostname", "node1");
        ["LEVEL_ZERO", "HIP", "CUDA", "NVML", "OPENCL", "VULKAN"]
            .iter()
            .fold(machine, |machine, name| machine.env(&format!("GPUQ_{name}_LIBRARY"), "/nonexistent"))
            .env("PATH", std::env::var("PATH").unwrap())
            .env("HOME", root.join("home"))
            .env("GPUQ_SYSROOT", root)
    }

    /// Creates a machine with H200s and the CUDA and NVML mocks.
    pub fn nvidia(cards: usize) -> Machine {
        Machine::new(&"h200 ".repeat(cards)).mock("cuda").mock("nvml").env("MOCK_CARDS", cards.to_string())
    }

    pub fn env(&self, name: &str, value: impl AsRef<Path>) -> Machine {
        let mut machine = self.clone();
        machine.variables.insert(name.into(), text(value));
        machine
    }

    pub fn unset(&self, name: &str) -> Machine {
        let mut machine = self.clone();
        machine.variables.remove(name);
        machine
    }

    /// Sets environment variables from space-separated `NAME=value` words.
    pub fn under(&self, assignments: &str) -> Machine {
        let pairs = assignments.split_whitespace().map(|word| word.split_once('=').unwrap());
        pairs.fold(self.clone(), |machine, (name, value)| machine.env(name, value))
    }

    /// Adds a mock library. `variant` is a name such as `cuda`, or `cuda:OLD` to define a macro.
    pub fn mock(&self, variant: &str) -> Machine {
        let library = variant.split(':').next().unwrap().to_uppercase();
        self.env(&format!("GPUQ_{library}_LIBRARY"), mock(variant))
    }

    pub fn faults(&self, faults: &str) -> Machine {
        self.env("MOCK_FAULTS", faults)
    }

    /// Makes the mocks give each field a unique value.
    pub fn distinct(&self, pattern: u32) -> Machine {
        self.env("MOCK_DISTINCT", pattern.to_string())
    }

    /// Adds this version of AMD's real HIP runtime.
    pub fn hip(&self, version: &str) -> Machine {
        let mut machine = match version {
            "5.2" => self.bookworm().unset("GPUQ_HIP_LIBRARY"),
            "5.7" => self.newer_libc("hip_5_7").unset("GPUQ_HIP_LIBRARY"),
            "6.3" => self.env("GPUQ_HIP_LIBRARY", fetched("hip_6_3/lib/libamdhip64.so.6")),
            "6.4" => self.newer_libc("sid").unset("GPUQ_HIP_LIBRARY"),
            "7" => self.newer_libc("hip_7").unset("GPUQ_HIP_LIBRARY"),
            _ => panic!("no HIP {version}"),
        };
        machine.simulators.extend([text(project("tests/sim/with-amd")), text(self.path(""))]);
        machine
    }

    /// Adds Intel's real driver in simulation mode. `gpus` is the first argument of `with-intel`.
    pub fn intel(&self, driver: u32, gpus: &str) -> Machine {
        let mut machine = match driver {
            22 => self.bookworm(),
            // A newer Level Zero loader searches directories for drivers, instead of using the dynamic linker.
            _ => self
                .newer_libc("sid")
                .env("ZE_ENABLE_ALT_DRIVERS", fetched(&format!("sid/{LIBRARIES}/libze_intel_gpu.so.1"))),
        };
        machine.simulators.splice(0..0, [text(project("tests/sim/with-intel")), gpus.into()]);
        machine.unset("GPUQ_LEVEL_ZERO_LIBRARY")
    }

    /// Creates a machine with an Arc B580 and Intel's newest driver, which is not in simulation mode. See `with-xe`.
    pub fn xe() -> Machine {
        let mut machine =
            Machine::new("b580,pci=0000:03:00.0,via=0000:00:01.0+0000:01:00.0+0000:02:01.0").intel(26, "");
        machine.simulators = vec![text(project("tests/sim/with-xe")), text(machine.path(""))];
        machine
    }

    /// Installs these OpenCL drivers.
    pub fn opencl(&self, drivers: &[PathBuf]) -> Machine {
        let directory = tempfile::tempdir_in(self.path("")).unwrap().keep();
        for (position, driver) in drivers.iter().enumerate() {
            fs::write(directory.join(format!("{position}.icd")), text(driver) + "\n").unwrap();
        }
        self.unset("GPUQ_OPENCL_LIBRARY").env("OCL_ICD_VENDORS", directory)
    }

    /// Adds one of Mesa's real Vulkan drivers. If `chip` is not empty, a shim simulates amdgpu with that chip.
    pub fn mesa(&self, driver: &str, chip: &str) -> Machine {
        let mut machine = self.newer_libc("vulkan").unset("GPUQ_VULKAN_LIBRARY");
        if !chip.is_empty() {
            machine
                .loader
                .extend(["--preload".into(), text(fetched(&format!("vulkan/{LIBRARIES}/libamdgpu_noop_drm_shim.so")))]);
        }
        machine
            .env("AMDGPU_GPU_ID", chip)
            .env("VK_DRIVER_FILES", fetched(&format!("vulkan/usr/share/vulkan/icd.d/{driver}_icd.json")))
    }

    pub fn bookworm(&self) -> Machine {
        self.env("LD_LIBRARY_PATH", fetched(&format!("bookworm/{LIBRARIES}")))
    }

    fn newer_libc(&self, runtime: &str) -> Machine {
        let directory = fetched(&format!("{runtime}/{LIBRARIES}"));
        Machine {
            loader: vec![text(directory.join("ld-linux-x86-64.so.2")), "--library-path".into(), text(directory)],
            ..self.clone()
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.directory.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let file = self.path(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, content).unwrap();
        file
    }

    /// Adds a GPU that is part of an SoC (a platform device), and returns its sysfs directory.
    pub fn add_chip_gpu(&self, name: &str, driver: &str) -> String {
        let (directory, drivers) = (format!("sys/bus/platform/devices/{name}"), self.path("sys/bus/platform/drivers"));
        self.write(&format!("{directory}/uevent"), format!("DRIVER={driver}\nOF_COMPATIBLE_0=acme,{driver}\n"));
        self.write(&format!("{directory}/drm/renderD190/dev"), "226:190");
        self.write("dev/dri/renderD190", "");
        fs::create_dir_all(drivers.join(driver)).unwrap();
        std::os::unix::fs::symlink(drivers.join(driver), self.path(&format!("{directory}/driver"))).unwrap();
        directory
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).or_else(|_| fs::remove_dir_all(self.path(path))).unwrap();
    }

    /// Returns a command that runs in the machine's directory, so that files there can be given by name.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let words = [self.simulators.clone(), self.loader.clone(), vec![text(program)]].concat();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env_clear().envs(&self.variables).current_dir(self.path(""));
        command
    }

    /// Runs gpuq with these space-separated arguments.
    pub fn run(&self, arguments: &str) -> Run {
        Run::of(self.command(GPUQ).args(arguments.split_whitespace()))
    }

    /// Runs gpuq on a terminal of this many columns, with no colour. `out` includes stderr.
    pub fn on_terminal(&self, columns: u32, arguments: &str) -> Run {
        let script = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
        let line = format!("stty rows 24 cols {columns} -onlcr && exec {GPUQ} {arguments}");
        Run::of(self.env("NO_COLOR", "1").command("python3").args(["-c", script, "sh", "-c", &line]))
    }

    /// Returns the GPUs of the snapshot that gpuq takes with these options.
    #[track_caller]
    pub fn gpus(&self, options: &str) -> Vec<Json> {
        self.run(&format!("--json {options}")).exits(0).json()["gpus"].as_array().unwrap().clone()
    }

    /// Runs a line of bash, in which `gpuq` is the binary under test.
    pub fn shell(&self, line: &str) -> Run {
        let path = format!("{}:{}", text(Path::new(GPUQ).parent().unwrap()), self.variables["PATH"]);
        Run::of(self.env("PATH", path).command("bash").args(["-o", "pipefail", "-c", line]))
    }

    /// Runs gpuq and returns its calls to the mocks, in order.
    pub fn calls(&self, arguments: &str) -> Vec<String> {
        let trace = tempfile::NamedTempFile::new().unwrap();
        self.env("MOCK_TRACE", trace.path()).run(arguments);
        fs::read_to_string(trace).unwrap().lines().map(Into::into).collect()
    }
}

fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_str().unwrap().into()
}

/// Calls `work` on every item, several at a time.
pub fn in_parallel<T: Sync>(items: &[T], threads: usize, work: impl Fn(&T) + Sync) {
    std::thread::scope(|scope| {
        for first in 0..threads {
            let work = &work;
            scope.spawn(move || items.iter().skip(first).step_by(threads).for_each(work));
        }
    });
}

/// Returns a property test runner that is fast and gives the same result on every run.
pub fn seeded(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Config::default()
    })
}
