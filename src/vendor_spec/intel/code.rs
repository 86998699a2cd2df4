//! Which of Intel's code the driver takes for a GPU, by its `device_binary_format` folder and its platforms.h.

use crate::code::{CodeFile, Target};
use crate::model::Arch;
use crate::vendor_spec::verdict::{Judgement, Verdict};

/// A binary for the first chip also suits the others. Which of these a driver honours depends on its release.
const ALSO_SUITS: [(&str, &[&str]); 4] = [
    ("12.55.8", &["12.56.5", "12.57.0"]),
    ("12.70.4", &["12.71.4"]),
    ("20.1.", &["20.1.0", "20.2.0", "20.4.4"]),
    ("30.0.4", &["30.1.0", "30.3.1", "30.4.4", "30.5.4"]),
];

/// The platforms' names that ocloc gives a member, each with the chip that it builds for, and the releases that take it.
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
    let built: Vec<&str> = targets
        .iter()
        .filter_map(|target| if let Target::Xe(name) = target { Some(name.as_str()) } else { None })
        .collect();
    let (chip, has) = (arch.map_or("", Arch::as_str), format!("has {}", built.join(" ")));
    let release = chip.rsplit_once('.').map_or("", |(release, _)| release);
    let platform = |name: &str| PLATFORMS.iter().find(|(own, ..)| *own == name);
    // A name with no stepping is for them all.
    let suits = |name: &str| {
        !chip.is_empty()
            && (name == chip
                || name == release
                || platform(name).is_some_and(|(.., releases)| releases.contains(&release)))
    };
    let may_suit = |name: &&str| {
        let name = platform(name).map_or(*name, |(_, chip, _)| chip);
        !name.starts_with(char::is_numeric)
            || ALSO_SUITS.iter().any(|(first, others)| name.starts_with(first) && others.contains(&chip))
    };
    match built.iter().find(|name| suits(name)) {
        Some(name) => Judgement::new(Verdict::Yes, format!("has {name}")),
        None if targets.contains(&Target::Spirv) => {
            Judgement::new(Verdict::Jit, "has SPIR-V, which the driver compiles at the first start")
        }
        None if arch.is_none() => {
            Judgement::new(Verdict::Unknown, format!("{has}, and the GPU's architecture is unknown"))
        }
        None if built.iter().any(may_suit) => {
            Judgement::new(Verdict::Unknown, format!("{has}, which only some drivers take for {chip}"))
        }
        None => Judgement::no(
            format!("{has}, and no SPIR-V"),
            format!("get a build that has {chip}, or build with the flag that `gpuq arch --for icpx` prints"),
        ),
    }
}
