//! Tests of ROCm's kpack archives, with files that are built from the format's specification.

use gpuq::GpuCode;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;

use crate::can_run::{amd, save};
use crate::support::code::elf;
use crate::support::{Machine, seeded};

const NAME: &str = "torch/lib/libtorch_hip.so";

fn archive(target: &str, library: &str) -> Vec<u8> {
    archive_of(target, library, 1)
}

fn archive_of(target: &str, library: &str, objects: usize) -> Vec<u8> {
    let entry = json!({target: {"type": "hsaco", "ordinal": 0, "original_size": 4}});
    let toc: serde_json::Value = (0..objects).map(|number| (format!("{library}#{number}"), entry.clone())).collect();
    let table = json!({"format_version": 1, "gfx_arches": [target], "toc": toc});
    [&b"KPAK\x01\0\0\0"[..], &64_u64.to_le_bytes(), &[0; 48], &rmp_serde::to_vec(&table).unwrap()].concat()
}

fn with_library() -> Machine {
    let marker = json!({"kernel_name": NAME, "kpack_search_paths": ["../.kpack/torch_@GFXARCH@.kpack"]});
    let machine = Machine::new("");
    machine.write(NAME, elf(&[(".rocm_kpack_ref", &rmp_serde::to_vec(&marker).unwrap())]));
    machine
}

#[test]
fn a_library_runs_if_the_archive_that_hip_opens_has_its_kernels() {
    let machine = with_library();
    save(&machine, &[amd("gfx90a:sramecc+:xnack-")], "");
    let run = || machine.run("can-run torch --from saved");
    machine.write("torch/.kpack/torch_gfx1100.kpack", archive("gfx1100", NAME));
    run().exits(1).shows(&["none is installed for gfx90a", "'torch[device-gfx90a]'"]);
    machine.write("torch/.kpack/torch_gfx90a.kpack", archive("gfx90a", NAME));
    run().exits(0);
    machine.write("torch/.kpack/torch_gfx90a:xnack+.kpack", archive("gfx90a:xnack+", "other.so"));
    run().exits(0);
    machine.write("torch/.kpack/torch_gfx90a:xnack-.kpack", archive("gfx90a:xnack-", "other.so"));
    run().exits(1).shows(&["unknown", "lacks kernels in the .kpack archive for gfx90a:xnack-"]);
    machine.write("torch/.kpack/torch_gfx90a:xnack-.kpack", archive("gfx90a:xnack-", NAME));
    run().exits(0);
    machine.write("torch/.kpack/torch_gfx90a.kpack", archive_of("gfx90a", NAME, 2));
    run().exits(1).shows(&["unknown", "lacks kernels in the .kpack archive for gfx90a:xnack-"]);
    machine.write("torch/.kpack/torch_gfx90a:xnack-.kpack", "KPAK");
    run().exits(1).shows(&["unknown", "torch_gfx90a:xnack-.kpack, which cannot be read"]);
}

#[test]
fn a_corrupt_archive_causes_no_panic_and_a_truncated_one_has_no_targets() {
    let (machine, good) = (with_library(), archive("gfx1100", NAME));
    let targets = |bytes: &[u8]| {
        machine.write("torch/.kpack/torch_gfx1100.kpack", bytes);
        GpuCode::read(&[machine.path(NAME)]).files[0].targets()
    };
    assert_eq!(targets(&good), ["gfx1100"]);
    let outcome = seeded(500).run(&(any::<Index>(), any::<u8>()), |(at, byte)| {
        let mut changed = good.clone();
        *at.get_mut(&mut changed) = byte;
        prop_assert!(targets(&changed).iter().all(|target| target == "gfx1100"));
        prop_assert!(targets(&good[..at.index(good.len())]).is_empty());
        Ok(())
    });
    outcome.unwrap();
}
