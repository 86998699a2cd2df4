//! Tests of `can-run` and `doctor` on Python environments that are built from small files.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::can_run::{amd, nvidia, save};
use crate::support::code::*;
use crate::support::{Machine, Run};

pub const SITE: &str = "venv/lib/python3.12/site-packages";

/// Returns a machine with one H200 and an activated, empty virtual environment.
pub fn activated() -> Machine {
    let machine = Machine::nvidia(1);
    machine.write("venv/pyvenv.cfg", "version = 3.12.1\n");
    machine.write(&format!("{SITE}/README.txt"), "");
    machine.env("VIRTUAL_ENV", machine.path("venv"))
}

/// Installs a package. `stem` is its name and version, and `files` are relative to `site`.
pub fn install_in(machine: &Machine, site: &str, stem: &str, requires: &str, files: &[(&str, &[u8])]) {
    let mut record = format!("{stem}.dist-info/RECORD,,\n");
    for (path, content) in files {
        machine.write(&format!("{site}/{path}"), content);
        record += &format!("{path},sha256=x,{}\n", content.len());
    }
    let requires: String = requires.split_whitespace().map(|name| format!("Requires-Dist: {name}\n")).collect();
    machine.write(&format!("{site}/{stem}.dist-info/METADATA"), format!("Name: x\n{requires}"));
    machine.write(&format!("{site}/{stem}.dist-info/RECORD"), record);
}

pub fn install(machine: &Machine, stem: &str, files: &[(&str, &[u8])]) {
    install_in(machine, SITE, stem, "", files);
}

fn cpu_torch(machine: &Machine, site: &str) {
    install_in(machine, site, "torch-2.8.0+cpu", "", &[("torch/version.py", b"cuda: Optional[str] = None\n")]);
}

pub fn cuda_torch(machine: &Machine, cuda: &str, library: &[u8]) {
    let version = format!("cuda: Optional[str] = '{cuda}'\nhip = None\n");
    install(
        machine,
        "torch-2.8.0",
        &[("torch/version.py", version.as_bytes()), ("torch/lib/libtorch_cuda.so", library)],
    );
}

fn cuda_jax(machine: &Machine) {
    install(machine, "jax-0.7.2", &[("jax/__init__.py", b"")]);
    install(machine, "jax_cuda13_plugin-0.7.2", &[("jax_cuda13_plugin/version.py", b"")]);
    install(machine, "jax_cuda13_pjrt-0.7.2", &[("jax_plugins/xla_cuda13/xla_cuda_plugin.so", &cuda_library("sm_90"))]);
}

#[test]
fn a_cpu_only_framework_fails_unless_another_framework_works() {
    let machine = activated();
    cpu_torch(&machine, SITE);
    install(&machine, "cupy_cuda12x-13.6.0", &[("cupy/cub.so", &cuda_library("sm_90"))]);
    install(&machine, "nvidia_cublas-13.0", &[("nvidia/lib/libcublas.so.13", &cuda_library("sm_90"))]);
    let run = machine.run("can-run").exits(1).omits(&["cublas"]);
    run.shows(&[
        "(Python 3.12, from VIRTUAL_ENV)",
        "sm_90 no\n no torch 2.8.0+cpu is a CPU-only build",
        "yes cupy-cuda12x 13.6.0",
    ]);
    let remedy = "reinstall it with CUDA 13 support: https://pytorch.org/get-started/locally/";
    assert_eq!(
        machine.run("can-run --json").json()[0]["packages"][0],
        json!({"name": "torch", "version": "2.8.0+cpu", "verdict": "no", "reason": "is a CPU-only build", "remedy": remedy, "counts": true, "notes": []})
    );
    machine.run("can-run cupy").exits(0).omits(&["torch"]);

    cuda_jax(&machine);
    machine.run("can-run").exits(0).shows(&["is a CPU-only build (does not affect the verdict)"]);
    machine.run("can-run torch").exits(1);
    machine.run("can-run absent").exits(2).says(&["no such file, installed package or program"]);
    machine.env("JAX_PLATFORMS", "cpu").run("can-run").exits(1).shows(&["unset JAX_PLATFORMS"]);
}

#[test]
fn a_gpu_build_that_cannot_run_fails_beside_one_that_works() {
    let machine = activated();
    cuda_jax(&machine);
    cuda_torch(&machine, "12.8", &cuda_library("sm_80"));
    machine.run("can-run").exits(1).shows(&["sm_90 partial", "no torch 2.8.0 libtorch_cuda.so has sm_80"]);
    save(&machine, &[amd("gfx1100")], "");
    machine
        .run("can-run --from saved")
        .exits(1)
        .shows(&["torch 2.8.0 is built for CUDA\n reinstall it with ROCm support"]);
    save(&machine, &[nvidia("sm_80", "11.8")], "");
    machine
        .run("can-run torch --from saved")
        .exits(1)
        .shows(&["built with CUDA 12, and the driver has only CUDA 11.8"]);
}

#[test]
fn the_remedy_for_jax_names_its_plugin_and_the_environments_installer() {
    let machine = activated();
    install(&machine, "jax-0.7.2", &[("jax/__init__.py", b"")]);
    machine.write("venv/bin/python3", "");
    machine
        .run("can-run")
        .exits(1)
        .shows(&["jax-cuda13-plugin is not installed", "bin/python3 -m pip install 'jax[cuda13]==0.7.2'"]);
    machine.write("venv/pyvenv.cfg", "uv = 0.9\nversion_info = 3.12.1\n");
    machine.run("can-run").exits(1).shows(&["uv pip install 'jax[cuda13]==0.7.2' --python"]);
}

#[test]
fn optional_code_is_a_note() {
    let machine = activated();
    cuda_torch(&machine, "12.8", &linked_to("libcusparseLt.so.0", "sm_75 sm_90"));
    install(&machine, "nvidia_cusparselt-0.7", &[("nvidia/lib/libcusparseLt.so.0", &cuda_library("sm_80"))]);
    let (main, extra) = (cuda_library("sm_75 sm_80 sm_90 sm_100"), cuda_library("sm_100a"));
    install(&machine, "vllm-0.10.2", &[("vllm/_C.so", &main), ("vllm/_flash.so", &extra)]);
    install(&machine, "onnxruntime-1.23", &[("onnxruntime/core.so", &elf(&[]))]);
    machine.run("can-run").exits(0).shows(&[
        "on this GPU: libcusparseLt.so.0",
        "on this GPU: _flash.so",
        "no onnxruntime",
    ]);
    machine.run("can-run onnxruntime").exits(1);

    cuda_torch(&machine, "12.8", &linked_to("libcublas.so.12", "sm_90"));
    install(&machine, "nvidia_cublas-12.8", &[("nvidia/lib/libcublas.so.12", &cuda_library("sm_80"))]);
    machine.run("can-run").exits(1).shows(&["torch 2.8.0 needs libcublas.so.12, which has sm_80"]);
}

#[test]
fn bitsandbytes_is_judged_by_its_build_for_pytorchs_cuda() {
    let (machine, old, new) = (activated(), cuda_library("sm_60 sm_90"), cuda_library("sm_90"));
    cuda_torch(&machine, "12.8", &old);
    let builds =
        [("bitsandbytes/libbitsandbytes_cuda118.so", &old[..]), ("bitsandbytes/libbitsandbytes_cuda128.so", &new)];
    install(&machine, "bitsandbytes-0.50", &builds);
    save(&machine, &[nvidia("sm_61", "12.8")], "");
    machine.run("can-run --from saved").exits(1).shows(&["no bitsandbytes 0.50 libbitsandbytes_cuda128.so has sm_90"]);
}

#[test]
fn an_older_bitsandbytes_needs_a_build_for_exactly_pytorchs_cuda() {
    for (stem, code) in [("bitsandbytes-0.49.2", 1), ("bitsandbytes-0.50.0", 0)] {
        let (machine, library) = (activated(), cuda_library("sm_90"));
        cuda_torch(&machine, "12.8", &library);
        install(&machine, stem, &[("bitsandbytes/libbitsandbytes_cuda126.so", &library)]);
        machine.run("can-run bitsandbytes").exits(code);
    }
}

#[test]
fn jax_does_not_pass_with_an_older_cudnn_than_its_plugin_requires() {
    for (stem, code) in [("nvidia_cudnn_cu13-9.1.0.70", 1), ("nvidia_cudnn_cu13-9.12.0.46", 0)] {
        let machine = activated();
        cuda_jax(&machine);
        install_in(&machine, SITE, "jax_cuda13_plugin-0.7.2", "nvidia-cudnn-cu13<10.0,>=9.12", &[]);
        install(&machine, stem, &[]);
        machine.run("can-run").exits(code).shows(&[if code == 1 { "requires cuDNN 9.12 or newer" } else { "yes jax" }]);
    }
}

#[test]
fn leftover_or_shortened_metadata_does_not_hide_a_package() {
    let machine = activated();
    cuda_torch(&machine, "12.8", &cuda_library("sm_90"));
    machine.write(&format!("{SITE}/torch-2.7.1.dist-info/INSTALLER"), "pip");
    machine.run("can-run").exits(0).shows(&["yes torch 2.8.0"]);
    machine.write(&format!("{SITE}/torch-2.8.0.dist-info/RECORD"), "torch/version.py,,\n");
    machine.run("can-run").exits(0).shows(&["yes torch 2.8.0"]);
}

#[test]
fn an_editable_package_is_judged_in_its_project() {
    let machine = activated();
    machine.write("my src/myext/__init__.py", "");
    machine.write("my src/myext/_C.so", cuda_library("sm_80"));
    let project = machine.path("my src").display().to_string();
    install(&machine, "myext-1.0", &[("__editable__.myext-1.0.pth", project.as_bytes())]);
    machine.run("can-run").exits(1).shows(&["no myext 1.0 _C.so has sm_80"]);
    install(&machine, "myext-1.0", &[("__editable__.myext-1.0.pth", b"import x"), ("__editable___finder.py", b"")]);
    let origin = json!({"url": format!("file://{}", project.replace(' ', "%20"))});
    machine.write(&format!("{SITE}/myext-1.0.dist-info/direct_url.json"), origin.to_string());
    machine.run("can-run").exits(1).shows(&["no myext 1.0 _C.so has sm_80"]);
}

#[test]
fn two_packages_that_own_the_same_file_are_reported() {
    let machine = activated();
    let provider = ("onnxruntime/libonnxruntime_providers_cuda.so", &cuda_library("sm_90")[..]);
    install(&machine, "onnxruntime_gpu-1.23", &[("onnxruntime/core.so", &elf(&[(".text", b"gpu")])), provider]);
    install(&machine, "onnxruntime-1.23", &[("onnxruntime/core.so", &elf(&[]))]);
    machine.run("can-run").exits(1).shows(&["onnxruntime-gpu 1.23 was overwritten by onnxruntime 1.23"]);
}

#[test]
fn the_search_path_is_pythons() {
    let machine = activated();
    cuda_torch(&machine, "12.8", &cuda_library("sm_90"));
    machine.run("can-run").exits(0);
    cpu_torch(&machine, "first");
    machine.env("PYTHONPATH", machine.path("first")).run("can-run").exits(1).shows(&["hides torch 2.8.0 in"]);

    machine.write("project/kernels/__init__.py", "");
    machine.write("project/kernels/k.so", cuda_library("sm_61"));
    machine.write(&format!("{SITE}/project.pth"), format!("# comment\r\n{}\r\n", machine.path("project").display()));
    machine.run("can-run").exits(1).shows(&["no kernels k.so has sm_61"]);

    let user = "home/.local/lib/python3.12/site-packages";
    install_in(&machine, user, "extra-1", "", &[("extra/e.so", &cuda_library("sm_90"))]);
    machine.run("can-run extra").exits(2);
    machine.write("venv/pyvenv.cfg", "version = 3.12.1\ninclude-system-site-packages = true\n");
    machine.run("can-run extra").exits(0);
}

#[test]
fn the_environment_is_found_without_running_python() {
    let machine = activated().unset("VIRTUAL_ENV");
    cuda_torch(&machine, "12.8", &cuda_library("sm_90"));
    machine.write("shims/python3", "#!/bin/sh\ntouch ran\n");
    let with_shim = machine.env("PATH", machine.path("shims"));
    with_shim.run("can-run").exits(2).says(&["without running it", "gpuq can-run .venv"]);
    assert!(!machine.path("ran").exists());

    machine.write("venv/bin/python3", "");
    machine.env("PATH", machine.path("venv/bin")).run("can-run").exits(0).shows(&["from PATH"]);
    with_shim.env("CONDA_PREFIX", machine.path("venv")).run("can-run").exits(0).shows(&["from CONDA_PREFIX"]);
    symlink("venv", machine.path(".venv")).unwrap();
    with_shim.run("can-run").exits(0).shows(&["from the working directory"]);
}

#[test]
fn broken_metadata_is_named_and_the_rest_is_still_judged() {
    let machine = activated();
    cuda_torch(&machine, "12.8", &cuda_library("sm_90"));
    install(&machine, "odd\x1b[2J-1;rm", &[("odd/o.so", &cuda_library("sm_90"))]);
    machine.write(&format!("{SITE}/torch-2.8.0.dist-info/RECORD"), "no fields\n");
    machine.write(&format!("{SITE}/torch-2.8.0.dist-info/METADATA"), [0xff, 0]);
    machine.shell(&format!("mkfifo {SITE}/stuck.pth")).exits(0);
    let run = machine.run("can-run").exits(0).shows(&["yes torch 2.8.0"]).omits(&["\x1b"]);
    run.says(&["RECORD was ignored: line 1", "METADATA was ignored: it is not UTF-8", "stuck.pth was ignored"]);
}

#[test]
fn only_libraries_and_metadata_are_opened() {
    let machine = activated();
    install(&machine, "k-1", &[("k/k.so", &cuda_library("sm_90"))]);
    for directory in [format!("{SITE}/k"), "plain".into()] {
        machine.write(&format!("{directory}/k.so"), cuda_library("sm_90"));
        ["a.py", "b.h", "c.json"]
            .iter()
            .for_each(|name| _ = machine.write(&format!("{directory}/{name}"), cuda_library("sm_61")));
    }
    machine.run("can-run venv plain").exits(0).omits(&["sm_61"]);
}

#[test]
fn a_gpu_that_cannot_be_opened_fails_an_environment_but_not_a_wheel() {
    let machine = activated().faults("cuInit=803");
    cuda_torch(&machine, "12.8", &cuda_library("sm_90"));
    machine.run("can-run").exits(1).shows(&["the GPU cannot be opened: the kernel module is"]);
    machine.write("k.whl", wheel("k.so", &cuda_library("sm_90")));
    machine.run("can-run k.whl").exits(0).says(&["currently not usable"]);
}

#[test]
fn pytorch_for_rocm_needs_no_hip_from_the_system() {
    let machine = Machine::new("mi210");
    let files = [("torch/version.py", &b"hip = '6.4.1'\n"[..]), ("torch/lib/libtorch_hip.so", &hip_library("gfx90a"))];
    install(&machine, "torch-2.8.0+rocm6.4", &files);
    let run = machine.run("can-run venv").exits(0).shows(&["yes torch"]);
    assert_eq!(run.err, "");
}

#[test]
fn doctor_fails_only_for_an_activated_environment() {
    let machine = activated();
    cpu_torch(&machine, SITE);
    let summary = "torch 2.8.0+cpu for the CPU only. `gpuq can-run` checks it in detail.\n";
    machine.run("doctor").exits(1).shows(&["fault [framework-unusable]", &format!("{summary}1 fault found.\n")]);
    machine.run("doctor --redact").exits(1).omits(&[&machine.path("venv").display().to_string()]);
    let conda = machine.unset("VIRTUAL_ENV").env("CONDA_PREFIX", machine.path("venv"));
    conda.env("CONDA_DEFAULT_ENV", "train").run("doctor").exits(1);
    conda.env("CONDA_DEFAULT_ENV", "base").run("doctor").exits(0).shows(&["warning [framework-unusable]"]);

    let saved = machine.run("--json").omits(&["torch"]);
    machine.write("saved", saved.out);
    machine.run("doctor --from saved").exits(0).shows(&["Only the machine was judged"]);
    cuda_jax(&machine);
    machine.run("doctor").exits(0).shows(&["jax 0.7.2 for CUDA 13, torch"]).omits(&["framework-unusable"]);
}

#[test]
fn run_starts_each_framework_and_shows_its_error() {
    let machine = activated().mock("cuda");
    machine.shell(&format!("rm -r venv; python3 -m venv --without-pip venv; mkdir -p {SITE}")).exits(0);
    let site = machine.shell("venv/bin/python3 -c 'import site; print(site.getsitepackages()[0], end=\"\")'").out;
    let with_jax = |source: &str, options: &str| -> Run {
        install_in(
            &machine,
            &site,
            "jax-0.7.2",
            "",
            &[("jax/__init__.py", format!("open('ran', 'w')\n{source}").as_bytes())],
        );
        machine.run(&format!("can-run {options}"))
    };
    let plugin = ("jax_plugins/xla_cuda13/xla_cuda_plugin.so", &cuda_library("sm_90")[..]);
    install_in(&machine, &site, "jax_cuda13_pjrt-0.7.2", "", &[plugin]);
    install_in(&machine, &site, "jax_cuda13_plugin-0.7.2", "", &[]);
    with_jax("", "").exits(0);
    assert!(!machine.path("ran").exists());

    let working = "from unittest.mock import MagicMock\nnumpy = MagicMock()\ndefault_backend = lambda: 'gpu'\n\
        x = numpy.ones()\n(x @ x + 1).sum.return_value = 576\nprint('a banner')";
    machine.write("jax.py", "raise SystemExit('the working directory was imported')");
    with_jax(working, "--run").exits(0).shows(&["jax 0.7.2 ran an operation on the GPU"]);
    with_jax("raise OSError('no\\x1b device')", "--run")
        .exits(1)
        .shows(&["failed when run: OSError: no"])
        .omits(&["\x1b"]);
    with_jax("import os; os.abort()", "--run").exits(1).shows(&["Python died of SIGABRT"]);
    with_jax("import time; time.sleep(600)", "--run --timeout 5").exits(1).shows(&["unknown jax 0.7.2 did not finish"]);
    machine.run("can-run --run --from saved").exits(2).says(&["cannot be combined with --from"]);
    machine.run("can-run --run a.whl").exits(2).says(&["cannot start a wheel"]);
}
