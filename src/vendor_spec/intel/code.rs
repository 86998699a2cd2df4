//! Decides whether a file contains code that Intel's driver can load on a GPU. The rules come from the
//! `device_binary_format` directory and platforms.h in Intel's compute runtime.

use crate::code::{CodeFile, Target};
use crate::model::Arch;
use crate::vendor_spec::verdict::{Judgement, Verdict};

/// Pairs of a chip and the chips that may also run its binaries, depending on the driver version.
const ALSO_COMPATIBLE: [(&str, &[&str]); 4] = [
    ("12.55.8", &["12.56.5", "12.57.0"]),
    ("12.70.4", &["12.71.4"]),
    ("20.1.", &["20.1.0", "20.2.0", "20.4.4"]),
    ("30.0.4", &["30.1.0", "30.3.1", "30.4.4", "30.5.4"]),
];

/// The platform names that ocloc, Intel's offline compiler, uses for the binaries in an archive. Each name has the chip
/// that ocloc builds for, and the architectures (without the stepping) that accept such a binary.
const PLATFORMS: [(&str, &str, &[&str]); 6] = [
    ("dg2", "12.55.8", &["12.55", "12.56", "12.57"]),
    ("pvc", "12.60.7", &["12.60"]),
    ("mtl", "12.70.4", &["12.70", "12.71"]),
    ("bmg", "20.1.0", &["20.1", "20.2"]),
    ("lnl", "20.4.4", &["20.4"]),
    ("ptl", "30.0.4", &["30.0", "30.1"]),
];

pub fn judge(arch: Option<&Arch>, file: &CodeFile) -> Judgement {
    let targets = &file.contents.targets;
    let built: Vec<&str> =
        targets.iter().filter_map(|target| if let Target::Xe(name) = target { Some(&**name) } else { None }).collect();
    let (chip, has) = (arch.map_or("", Arch::as_str), format!("has {}", built.join(" ")));
    let release = chip.rsplit_once('.').map_or("", |(release, _)| release);
    let platform = |name: &str| PLATFORMS.iter().find(|(own, ..)| *own == name);
    // A target name without a stepping, such as `12.60`, matches every stepping of the chip.
    let is_compatible = |name: &str| {
        let is_for_platform = platform(name).is_some_and(|(.., releases)| releases.contains(&release));
        !chip.is_empty() && (name == chip || name == release || is_for_platform)
    };
    let may_be_compatible = |name: &&str| {
        let name = platform(name).map_or(*name, |(_, chip, _)| chip);
        !name.starts_with(char::is_numeric)
            || ALSO_COMPATIBLE.iter().any(|(first, others)| name.starts_with(first) && others.contains(&chip))
    };
    match built.iter().find(|name| is_compatible(name)) {
        Some(name) => Judgement::new(Verdict::Yes, format!("has {name}")),
        None if targets.contains(&Target::Spirv) => {
            Judgement::new(Verdict::Jit, "has SPIR-V, which the driver compiles on the first run")
        }
        None if arch.is_none() => {
            Judgement::new(Verdict::Unknown, format!("{has}, and the GPU's architecture is unknown"))
        }
        None if built.iter().any(may_be_compatible) => {
            Judgement::new(Verdict::Unknown, format!("{has}, which only some drivers accept for {chip}"))
        }
        None => Judgement::no(
            format!("{has}, and no SPIR-V"),
            format!("get a build that has {chip}, or build with the flag that `gpuq arch --for icpx` prints"),
        ),
    }
}
