//! Installs and runs the packages that `packaging/build` creates.

use std::fs;

use crate::support::{Machine, Run, fetched, mock_for, package, project};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const COMMANDS: [&str; 6] = ["", "-f flat", "-l -b all", "status", "doctor", "topo"];

fn mixed_machine() -> Machine {
    Machine::new("h200 h200 mi210 mi210 mlx5").under("MOCK_CARDS=2 MOCK_FIRST_hip=2 MOCK_FIRST_level_zero=5")
}

/// Asserts that the archive's binary, started by `launcher`, prints the same output as this build. The mock libraries
/// for that binary are built for `target`.
fn assert_same_output_as_this_build(cpu: &str, target: &str, launcher: &str) {
    let (mut here, archive) = (mixed_machine(), package(&format!("{VERSION}-{cpu}-linux.tar.gz")));
    here.shell(&format!("mkdir local && tar -xf {} --strip-components=1 -C local", archive.display())).exits(0);
    assert!(fs::metadata(here.path("local/bin/gpuq")).unwrap().len() < 5 << 20);
    let libraries = ["cuda", "nvml", "hip", "level_zero", "opencl", "vulkan"];
    for library in libraries {
        here = here.env(&format!("GPUQ_{}_LIBRARY", library.to_uppercase()), here.path(library));
    }
    let mut answers = Vec::new();
    for (target, program) in [(None, "gpuq".into()), (Some(target), format!("{launcher} local/bin/gpuq"))] {
        libraries.iter().for_each(|library| _ = here.write(library, fs::read(mock_for(target, library)).unwrap()));
        answers.push(COMMANDS.map(|command| here.shell(&format!("{program} {command}")).exits(0).out));
    }
    assert!(answers[0][1].contains("cuda.warpSize") && answers[0][1].contains("hip.warpSize"));
    for (ours, theirs) in answers[0].iter().zip(&answers[1]) {
        assert_eq!(ours, theirs);
    }
    assert!(
        here.path("local/share/man/man1/gpuq.1").exists() && here.path("local/share/zsh/site-functions/_gpuq").exists()
    );
}

#[test]
#[ignore = "needs tests/run --platforms"]
fn the_archive_runs_on_glibc_2_17_with_platforms() {
    let libraries = fetched("old_glibc/x86_64-conda-linux-gnu/sysroot/lib64").display().to_string();
    assert_same_output_as_this_build(
        "x86_64",
        "x86_64-linux-gnu.2.17",
        &format!("{libraries}/ld-2.17.so --library-path {libraries}"),
    );
}

#[test]
#[ignore = "needs tests/run --platforms"]
fn the_archive_for_aarch64_gives_the_same_output_with_platforms() {
    assert_same_output_as_this_build(
        "aarch64",
        "aarch64-linux-gnu",
        &project("tests/sim/with-aarch64").display().to_string(),
    );
}

#[test]
#[ignore = "needs tests/run --platforms"]
fn the_wheel_installs_in_a_fresh_environment_with_platforms() {
    let (machine, wheel) = (Machine::new("mi210").hip("6.3"), package("2_17_x86_64.whl"));
    let install = format!(
        "python3 -m venv {0} && {0}/bin/pip install --quiet --no-index {1}",
        machine.path("env").display(),
        wheel.display()
    );
    Machine::new("").shell(&install).exits(0);
    Run::of(machine.command(machine.path("env/bin/gpuq")).args(["-q", "name,seen_by"]))
        .exits(0)
        .prints("AMD Instinct MI210|hip:0\n");
    assert!(machine.path("env/share/bash-completion/completions/gpuq").exists());
    for (ending, program) in [("2_17_aarch64.whl", "gpuq"), ("win_amd64.whl", "gpuq.exe")] {
        let listing = Machine::new("").shell(&format!("python3 -m zipfile --list {}", package(ending).display()));
        listing.shows(&[&format!("gpuq_cli-{VERSION}.data/scripts/{program} ")]);
    }
}

#[test]
#[ignore = "needs tests/run --platforms"]
fn the_deb_has_each_file_where_debian_expects_it_with_platforms() {
    let machine = Machine::new("mi210");
    machine
        .shell(&format!("dpkg-deb --extract {} root && root/usr/bin/gpuq -q arch", package(".deb").display()))
        .prints("gfx90a\n");
    for file in
        ["man/man1/gpuq.1.gz", "bash-completion/completions/gpuq", "zsh/vendor-completions/_gpuq", "doc/gpuq/copyright"]
    {
        assert!(machine.path(&format!("root/usr/share/{file}")).exists(), "{file}");
    }
}
