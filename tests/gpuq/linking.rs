//! Compares the libraries that `can-run` follows with what the real dynamic linker does.

use crate::environments::{SITE, activated, cuda_torch, install};
use crate::support::Machine;
use crate::support::code::*;

/// Compiles C source code, and adds GPU code for `targets` unless that is empty.
fn compile(machine: &Machine, output: &str, source: &str, targets: &str, flags: &str) {
    let code = if targets.is_empty() { Vec::new() } else { fatbin(targets) };
    let section = format!(
        "__attribute__((used, section(\".nv_fatbin\"))) static const unsigned char code[] = {{{}}};",
        format!("{code:?}").trim_matches(['[', ']'])
    );
    machine.write("source.c", format!("{}\n{source}", if code.is_empty() { "" } else { &section }));
    let kind = if output.contains(".so") { "-shared -fPIC" } else { "" };
    machine
        .shell(&format!(
            "mkdir -p $(dirname {output}); cc {kind} source.c -o {output} -Wl,--no-as-needed,-z,now {flags}"
        ))
        .exits(0);
}

/// Asserts that gpuq passes the program exactly if it really starts, and otherwise names the cause.
#[track_caller]
fn assert_agrees(machine: &Machine, cause: &str) {
    let real = machine.shell("bin/app");
    assert_eq!(real.code == Some(0), cause.is_empty(), "{real}");
    machine.run("can-run bin/app").exits(i32::from(!cause.is_empty())).shows(&[cause]);
}

const MAIN: &str = "int work(void); int main(void) { return work(); }";
const WORK: &str = "int work(void) { return 0; }";

#[test]
fn libraries_are_searched_in_the_dynamic_linkers_order() {
    let machine = Machine::nvidia(1);
    compile(&machine, "lib/libk.so", WORK, "sm_90", "");
    compile(&machine, "old/libk.so", "int other;", "", "");
    let shadowed = machine.env("LD_LIBRARY_PATH", machine.path("old"));
    compile(&machine, "bin/app", MAIN, "", "-Llib -lk");
    assert_agrees(&machine, "needs libk.so, which is not found");
    assert_agrees(&machine.env("LD_LIBRARY_PATH", "absent:lib"), "");

    compile(&machine, "bin/app", MAIN, "", "-Llib -lk '-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib'");
    assert_agrees(&shadowed, "");
    compile(&machine, "bin/app", MAIN, "", "-Llib -lk '-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib'");
    assert_agrees(&machine, "");
    assert_agrees(&shadowed, "has the undefined symbol work");
    machine.shell("truncate -s 5000 lib/libk.so").exits(0);
    assert_agrees(&machine, "libk.so is truncated");
}

#[test]
fn tensorflow_finds_nvidias_packages_only_through_its_search_path() {
    let (machine, main) = (activated(), "tensorflow/libtensorflow_framework.so.2");
    compile(&machine, "built/libany.so", WORK, "", "");
    compile(&machine, "built/libmain.so", WORK, "sm_90", "-Wl,-soname,libtensorflow_framework.so.2");
    let read = |name: &str| std::fs::read(machine.path(name)).unwrap();
    install(&machine, "tensorflow-2.14.1", &[(main, &read("built/libmain.so"))]);
    let names = "cudart.so.11.0 cublas.so.11 cublasLt.so.11 cudnn.so.8 cufft.so.10 cusolver.so.11 cusparse.so.11";
    let (library, paths) =
        (read("built/libany.so"), Vec::from_iter(names.split(' ').map(|name| format!("nvidia/lib/lib{name}"))));
    install(&machine, "nvidia_all-1", &Vec::from_iter(paths.iter().map(|path| (&**path, &library[..]))));
    machine.run("can-run").exits(1).shows(&["needs libcudart.so.11.0", "nvidia/lib to LD_LIBRARY_PATH"]);
    machine.env("LD_LIBRARY_PATH", machine.path(&format!("{SITE}/nvidia/lib"))).run("can-run").exits(0);
}

#[test]
fn rpath_is_inherited_and_runpath_is_not() {
    let machine = Machine::nvidia(1);
    compile(&machine, "lib/libggml-cuda.so", WORK, "sm_90", "");
    compile(
        &machine,
        "lib/libmiddle.so",
        "int work(void); int middle(void) { return work(); }",
        "",
        "-Llib -lggml-cuda",
    );
    for (tags, cause) in [("disable", ""), ("enable", "libmiddle.so needs libggml-cuda.so")] {
        let flags = format!("-Llib -lmiddle -Wl,-rpath-link,lib '-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/../lib'");
        compile(&machine, "bin/app", "int middle(void); int main(void) { return middle(); }", "", &flags);
        assert_agrees(&machine, cause);
    }
}

#[test]
fn a_missing_symbol_version_fails_a_program_and_is_a_note_for_a_library() {
    let machine = Machine::nvidia(1).env("LD_LIBRARY_PATH", "lib");
    let build = |version: &str| {
        machine.write("versions", format!("{version} {{ global: *; }};"));
        compile(&machine, "lib/libk.so", WORK, "", "-Wl,--version-script=versions");
    };
    build("K_2");
    compile(&machine, "bin/app", MAIN, "sm_90", "-Llib -lk");
    compile(&machine, "plugin.so", MAIN, "sm_90", "-Llib -lk");
    assert_agrees(&machine, "");
    machine.write("saved", machine.run("--json").out);
    build("K_1");
    assert_agrees(&machine, "needs symbol version K_2");
    machine.run("can-run plugin.so").exits(0).says(&["K_2"]);
    machine.run("can-run bin/app --from saved").exits(0);
    machine.env("PATH", machine.path("bin")).run("can-run app").exits(1).shows(&["K_2"]);
}

#[test]
fn a_stub_of_the_driver_in_a_programs_own_search_path_fails() {
    let machine = Machine::nvidia(1);
    compile(&machine, "stubs/libcuda.so.1", WORK, "", "-Wl,-soname,libcuda.so.1");
    compile(&machine, "bin/app", MAIN, "sm_90", "stubs/libcuda.so.1 '-Wl,-rpath,$ORIGIN/../stubs'");
    machine.run("can-run bin/app").exits(1).shows(&["stubs, which is only a stub for linking"]);
}

#[test]
fn an_extension_uses_the_libraries_that_pytorch_has_loaded() {
    let machine = activated();
    let built = |name: &str| std::fs::read(machine.path(name)).unwrap();
    compile(&machine, "libnccl.so.2", WORK, "", "-Wl,-soname,libnccl.so.2");
    let source = "int work(void); int _ZN3c103newEv(void) { return work(); }";
    compile(&machine, "libtorch_cuda.so", source, "sm_90", "-Wl,-soname,libtorch_cuda.so libnccl.so.2");
    cuda_torch(&machine, "12.8", &built("libtorch_cuda.so"));
    install(&machine, "nvidia_nccl_cu12-2.27", &[("nvidia/nccl/lib/libnccl.so.2", &built("libnccl.so.2"))]);
    for (symbol, code) in [("_ZN3c103newEv", 0), ("_ZN3c103oldEv", 1)] {
        let source = format!("int {symbol}(void), PyInit(void); int f(void) {{ return {symbol}() + PyInit(); }}");
        compile(&machine, "flash.so", &source, "sm_90", "libtorch_cuda.so");
        install(&machine, "flash_attn-2.8", &[("flash.so", &built("flash.so"))]);
        machine
            .run("can-run")
            .exits(code)
            .shows(&[["yes flash-attn", "built for another version of PyTorch"][code as usize]]);
    }

    machine.write("saved", machine.run("--json").out);
    compile(&machine, &format!("{SITE}/nvidia/nccl/lib/libnccl.so.2"), "int other;", "", "");
    machine.run("can-run torch").exits(1).shows(&["undefined symbol work"]);
    machine.remove(&format!("{SITE}/nvidia/nccl/lib/libnccl.so.2"));
    machine
        .run("can-run torch --from saved")
        .exits(1)
        .shows(&["needs libnccl.so.2", "--no-deps 'nvidia-nccl-cu12==2.27'"]);
}

#[test]
fn any_one_backend_of_llama_cpp_is_enough() {
    let machine = Machine::new("rx7900xtx");
    compile(&machine, "libvulkan.so.1", WORK, "", "-Wl,-soname,libvulkan.so.1");
    let shader = "const unsigned shader[] = {0x07230203, 0x10300, 0xd000b, 50, 0, 0x20011, 1};";
    compile(&machine, "llama/libggml-vulkan.so", shader, "", "libvulkan.so.1");
    machine.write("llama/libggml-hip.so", hip_library("gfx90a"));
    machine.write("llama/libggml-cuda.so", cuda_library("sm_90"));
    machine
        .mock("vulkan")
        .under("MOCK_VENDOR=4098 MOCK_DEVICE=29772")
        .run("can-run llama")
        .exits(0)
        .shows(&["jit libggml-vulkan.so has Vulkan shaders"]);
    machine.run("can-run llama").exits(1).shows(&["needs Vulkan, which does not open this GPU"]);
}
