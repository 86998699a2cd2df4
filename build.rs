//! Chooses the linker settings that make the gpuq binary start faster. Programs that use the library are not affected.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(static_unwinder)");
    let is = |variable: &str, value: &str| std::env::var(variable).is_ok_and(|found| found == value);
    // Zig links the packages and brings its own unwinder. The build machine's unwinder would need that machine's glibc.
    let is_for_a_package = std::env::var("RUSTC_LINKER").is_ok_and(|linker| linker.contains("zigcc"));
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_for_a_package {
        println!("cargo::rustc-cfg=static_unwinder");
        // At a fixed address, the key tables need no relocation, which takes a tenth of the time of a quick query.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
