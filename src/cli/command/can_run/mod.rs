//! `gpuq can-run`: reports whether programs, files and Python packages can run on each GPU.

mod text;
pub mod trials;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use text::{built_for, details, fleet_text, heading, short_name};

use super::answer::{Answer, Context};
use crate::analysis::PackageVerdict;
use crate::cli::args::Format;
use crate::cli::exit::Reply;
use crate::cli::redaction;
use crate::{CanRun, DeviceReport, FileVerdict, GpuCode, Snapshot, keys};

#[derive(Serialize)]
struct GpuEntry<'a> {
    host: &'a str,
    index: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    subindex: Option<u32>,
    name: String,
    arch: Option<String>,
    verdict: &'static str,
    counts: bool,
    /// Why the software cannot open the GPU, if that decides the verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    packages: Vec<PackageEntry>,
    files: Vec<FileEntry>,
}

#[derive(Serialize)]
struct PackageEntry {
    name: String,
    version: Option<String>,
    verdict: &'static str,
    reason: String,
    remedy: Option<String>,
    counts: bool,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct FileEntry {
    path: String,
    verdict: &'static str,
    targets: Vec<String>,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
    counts: bool,
}

pub fn answer(context: Context, paths: &[PathBuf], code: &GpuCode) -> Answer {
    let Context { snapshots, output, .. } = context;
    let mut has_no_gpu = true;
    let (mut entries, mut pages, mut failing, mut notes) = (String::new(), Vec::new(), 0, BTreeSet::new());
    for snapshot in snapshots {
        let mut gpus = context.gpus(snapshot);
        has_no_gpu &= gpus.is_empty();
        gpus.iter_mut().for_each(|(gpu, counts)| *counts &= !gpu.is_hidden());
        let is_open = |(gpu, counts): &(&DeviceReport, bool)| *counts && gpu.is_reachable();
        let has_open_gpu = gpus.iter().any(is_open);
        if let Some((gpu, _)) = gpus.iter().find(|(gpu, _)| gpu.is_hidden() && !has_open_gpu) {
            let variable = snapshot.host.assignment(&gpu.get(keys::HIDDEN_BY).unwrap_or_default());
            let host = if snapshots.len() == 1 { String::new() } else { format!("{}: ", snapshot.title) };
            notes.insert(format!("{host}no GPU is visible, because of {variable}; correct or unset that variable"));
        }
        let (mut passes, mut blocks) = (has_open_gpu, Vec::<(String, String)>::new());
        for (gpu, counts) in gpus {
            let found = crate::can_run(snapshot, gpu, code);
            passes &= found.verdict.runs() || !counts;
            if snapshots.len() == 1 {
                notes.extend(cautions(snapshot, gpu, &found, paths, code.is_local && !code.environments.is_empty()));
            }
            if output.format == Format::Json {
                // Serialize each entry immediately, which uses far less memory than collecting the entries first.
                entries += if entries.is_empty() { "" } else { "," };
                entries += output.json(&entry(snapshot, gpu, found, counts)).trim_end();
            } else {
                let details = details(&found, paths, output);
                // Consecutive GPUs with identical details share one copy of those details.
                let shared = blocks.pop_if(|(_, last)| *last == details).map(|(headings, _)| headings);
                blocks.push((shared.unwrap_or_default() + &heading(gpu, found.verdict, counts, output), details));
            }
        }
        failing += usize::from(!passes);
        let page: String = blocks.into_iter().map(|(headings, details)| headings + &details).collect();
        pages.push((page, snapshot.title.as_str()));
    }
    let stdout = match output.format {
        Format::Json => {
            entries.insert(0, '[');
            entries + "]\n"
        }
        _ if has_no_gpu => {
            text::environments(code) + &String::from_iter(code.files.iter().map(|file| built_for(file, paths)))
        }
        _ if snapshots.len() == 1 => text::environments(code) + &pages.remove(0).0,
        _ => fleet_text(pages, failing, output),
    };
    let path_notes = code.problems.iter().chain(&code.notes).map(|line| redaction::text(line));
    let mut answer =
        context.complete(Answer::with_reply(stdout, Reply::passed(failing == 0)).with_notes(path_notes.chain(notes)));
    // A backend failure alone does not make the answer incomplete (exit code 3). If a file could not be checked because
    // of the failure, its result is `unknown`, which already fails the command.
    answer.gaps.is_incomplete = context.chosen.iter().any(|one| !one.unknowns.is_empty());
    answer
}

/// Returns notes about problems that can prevent a program from running on the GPU, regardless of the verdict.
fn cautions(snapshot: &Snapshot, gpu: &DeviceReport, found: &CanRun, paths: &[PathBuf], is_local: bool) -> Vec<String> {
    let unusable = gpu
        .get(keys::REASON)
        .ok()
        .filter(|_| {
            found.obstacle.is_none()
                && !gpu.is_hidden()
                && !(is_local && found.verdict.runs() && !found.packages.is_empty())
        })
        .map(|reason| format!("GPU {} is currently not usable, regardless of the code: {reason}", gpu.label()));
    let skipped = found.passed_over.split_first().map(|(first, others)| {
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        format!("skipped files that have no code for {} GPUs: {}{more}", gpu.vendor_title(), short_name(first, paths))
    });
    unusable.into_iter().chain(skipped).chain(super::arch::override_note(snapshot, gpu)).collect()
}

fn entry<'a>(snapshot: &'a Snapshot, gpu: &DeviceReport, found: CanRun, counts: bool) -> GpuEntry<'a> {
    let file = |FileVerdict { file, verdict, reason, remedy, counts, .. }: FileVerdict| FileEntry {
        path: redaction::text(&file.path),
        verdict: verdict.name(),
        targets: file.targets(),
        reason: redaction::text(&reason),
        remedy: remedy.as_deref().map(redaction::text),
        counts,
    };
    let package = |PackageVerdict { package, judgement, counts, notes, .. }: PackageVerdict| PackageEntry {
        name: package.name.clone(),
        version: package.version.clone(),
        verdict: judgement.verdict.name(),
        reason: redaction::text(&judgement.reason),
        remedy: judgement.remedy.as_deref().map(redaction::text),
        counts,
        notes: notes.iter().map(|note| redaction::text(note)).collect(),
    };
    GpuEntry {
        host: &snapshot.title,
        index: gpu.get(keys::INDEX).unwrap_or_default(),
        subindex: gpu.get(keys::SUBINDEX).ok(),
        name: gpu.title(),
        arch: gpu.get(keys::ARCH).ok().map(|arch| arch.to_string()),
        verdict: found.verdict.name(),
        counts,
        reason: found.obstacle.map(|finding| finding.summary),
        packages: found.packages.into_iter().map(package).collect(),
        files: found.files.into_iter().map(file).collect(),
    }
}
