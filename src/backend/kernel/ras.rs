//! Reads amdgpu's RAS (reliability, availability and serviceability) error counts and bad memory pages. The file
//! `xgmi_error` is not read, because reading it clears it.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::files::Files;
use super::pci::BACKEND;
use crate::backend::call::once;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Missing, Reading, Vendor};
use crate::os::{self, number, property};

pub(super) struct Ras<'a> {
    files: &'a Files<'a>,
    blocks: OnceCell<Reading<Vec<Block>>>,
    bad_pages: OnceCell<Reading<String>>,
}

/// The error counts of one hardware block, such as `umc`, the memory controller.
struct Block {
    name: String,
    corrected: u64,
    uncorrected: u64,
    deferred: u64,
}

impl<'a> Ras<'a> {
    pub fn new(files: &'a Files<'a>) -> Ras<'a> {
        Ras { files, blocks: OnceCell::new(), bad_pages: OnceCell::new() }
    }

    /// Returns the error counts of the hardware blocks. The list is never empty.
    fn blocks(&self) -> Reading<&Vec<Block>> {
        once(&self.blocks, || {
            let files = self.files.cached("ras")?.names();
            // Newer drivers report an MI300's counts in `aca_*` files. If a block has both an `aca_*` file and an
            // `*_err_count` file, only one of the two is read, so that its errors are not counted twice.
            let by_name: BTreeMap<&str, &String> = files
                .iter()
                .filter_map(|file| Some((file.strip_suffix("_err_count").or(file.strip_prefix("aca_"))?, file)))
                .collect();
            let (blocks, reasons): (Vec<_>, Vec<_>) =
                by_name.into_iter().map(|(name, file)| self.block(name, file)).partition(Result::is_ok);
            let blocks: Vec<Block> = blocks.into_iter().flatten().collect();
            // If one block's file is unreadable, the totals are unknown, so return the error. However, if another block
            // has uncorrected errors, return the readable blocks, so that those errors are still reported.
            match reasons.into_iter().find_map(Result::err) {
                Some(reason) if blocks.iter().all(|block| block.uncorrected == 0) => Err(reason),
                _ if blocks.is_empty() => Err(Missing::not_applicable()),
                _ => Ok(blocks),
            }
        })
    }

    fn block(&self, name: &str, file: &str) -> Reading<Block> {
        let file = self.files.live(&format!("ras/{file}"))?;
        let text = file.optional_text()?;
        let count = |kind| property(&text, kind, ':').and_then(number);
        let no_count = || Missing::other(format!("{} has no error count", file.shown));
        let (corrected, uncorrected) = count("ce").zip(count("ue")).ok_or_else(no_count)?;
        // Reject a counter that has underflowed, because its huge value would dominate the sum over all blocks.
        if uncorrected >= 1 << 62 {
            return Err(Missing::impossible(uncorrected));
        }
        Ok(Block { name: name.into(), corrected, uncorrected, deferred: count("de").unwrap_or(0) })
    }

    fn sum(&self, count: fn(&Block) -> u64) -> Reading<u64> {
        Ok(self.blocks()?.iter().map(count).fold(0, u64::saturating_add))
    }

    fn failing_blocks(&self) -> Reading<Vec<String>> {
        Ok(self.blocks()?.iter().filter(|block| block.uncorrected > 0).map(|block| block.name.clone()).collect())
    }

    /// Counts the bad pages that have the given flag: `R` (retired), `P` (pending) or `F` (failed). Each line of the
    /// file is `address : size : flag`.
    fn pages(&self, flag: &str) -> Reading<usize> {
        let text = once(&self.bad_pages, || self.files.live_if_present("ras/gpu_vram_bad_pages")?.optional_text())?;
        let flags = text.lines().map(|line| line.rsplit(':').next().unwrap_or_default().trim());
        match flags.clone().all(|page_flag| ["R", "P", "F"].contains(&page_flag)) {
            true => Ok(flags.filter(|page_flag| *page_flag == flag).count()),
            false => Err(Missing::other("amdgpu's list of bad pages has a line that cannot be read")),
        }
    }

    /// Returns whether the kernel log says that the GPU reached its bad page threshold. The log can be long, so it is
    /// read only if the GPU has bad pages.
    fn threshold_is_logged(&self) -> Reading<bool> {
        if ["R", "P", "F"].iter().all(|flag| self.pages(flag).unwrap_or(0) == 0) {
            return Err(Missing::not_applicable());
        }
        let lines = os::kernel_log(&format!("amdgpu {}: ", self.files.address()?))?;
        let phrases = ["reaches threshold value", "exceed threshold:"];
        Ok(lines.iter().any(|line| phrases.iter().any(|phrase| line.text.contains(phrase))))
    }
}

facts! {
    static RAS_KEYS in Table::of(BACKEND, 6).only(Vendor::Amd);
    read from ras: &Ras;
    group("kernel.ras.", "Kernel", "ras/*_err_count, ras/aca_*") {
        RAS_CE: u64 = ("ce", Count, "RAS corrected errors").remark("of all blocks").volatile()
            => ras.sum(|block| block.corrected)?;
        RAS_UE: u64 = ("ue", Count, "RAS uncorrected errors").remark("of all blocks").volatile()
            => ras.sum(|block| block.uncorrected)?;
        RAS_DE: u64 = ("de", Count, "RAS deferred errors").remark("bad data that no program has read").volatile()
            => ras.sum(|block| block.deferred)?;
        RAS_UE_BLOCKS: Vec<String> = ("ue_blocks", Text, "Blocks with uncorrected errors").volatile()
            => ras.failing_blocks()?;
    }
    group("kernel.ras.", "Kernel", "ras/gpu_vram_bad_pages") {
        RAS_RETIRED_PAGES: usize = ("retired_pages", Count, "Retired pages").volatile() => ras.pages("R")?;
        RAS_PENDING_PAGES: usize = ("pending_pages", Count, "Pages to be retired").volatile() => ras.pages("P")?;
        RAS_FAILED_PAGES: usize = ("failed_pages", Count, "Pages that cannot be retired").volatile() => ras.pages("F")?;
    }
    group("kernel.ras.", "Kernel", "/sys/module/amdgpu/parameters, /dev/kmsg") {
        RAS_THRESHOLD_SETTING: i64 = ("bad_page_threshold", Count, "Bad page threshold setting")
            .remark("-1 and -2 let the driver choose, and 0 turns retirement off")
            => os::module_parameter("amdgpu", "bad_page_threshold")?;
        RAS_THRESHOLD_LOGGED: bool = ("threshold_logged", Bool, "Bad page threshold exceeded")
            .remark("according to the kernel log").volatile() => ras.threshold_is_logged()?;
    }
}
