//! `gpuq can-run`: reports whether the given files contain code that each GPU can run.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use super::answer::{Answer, Context};
use crate::cli::args::Format;
use crate::cli::exit::Reply;
use crate::cli::redaction;
use crate::cli::render::{Output, grid, hosts, printable};
use crate::model::grouped;
use crate::{CanRun, CodeFile, DeviceReport, FileVerdict, GpuCode, Snapshot, Verdict, keys};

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
    files: Vec<FileEntry>,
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
        let gpus = context.gpus(snapshot);
        has_no_gpu &= gpus.is_empty();
        let (mut passes, mut blocks) = (gpus.iter().any(|&(_, counts)| counts), Vec::<(String, String)>::new());
        for (gpu, counts) in gpus {
            let found = crate::can_run(snapshot, gpu, code);
            passes &= found.verdict.runs() || !counts;
            if snapshots.len() == 1 {
                notes.extend(cautions(snapshot, gpu, &found, paths));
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
        _ if has_no_gpu => code.files.iter().map(|file| built_for(file, paths)).collect(),
        _ if snapshots.len() == 1 => pages.remove(0).0,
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
fn cautions(snapshot: &Snapshot, gpu: &DeviceReport, found: &CanRun, paths: &[PathBuf]) -> Vec<String> {
    let unusable = gpu
        .get(keys::REASON)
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
        reason,
        remedy,
        counts,
    };
    GpuEntry {
        host: &snapshot.title,
        index: gpu.get(keys::INDEX).unwrap_or_default(),
        subindex: gpu.get(keys::SUBINDEX).ok(),
        name: gpu.title(),
        arch: gpu.get(keys::ARCH).ok().map(|arch| arch.to_string()),
        verdict: found.verdict.name(),
        counts,
        files: found.files.into_iter().map(file).collect(),
    }
}

/// Returns the file's path for display. If the user gave a single path, that prefix is removed, as is everything up to
/// a Python environment's `site-packages`.
fn short_name(file: &CodeFile, paths: &[PathBuf]) -> String {
    let within = |root: &PathBuf| {
        file.path.strip_prefix(&*root.to_string_lossy()).map(|rest| rest.trim_start_matches(['/', '\\']))
    };
    let name = match paths {
        [root] => within(root).filter(|rest| !rest.is_empty()).map(|rest| {
            rest.split_once("site-packages").and_then(|(_, rest)| rest.strip_prefix(['/', '\\'])).unwrap_or(rest)
        }),
        _ => None,
    };
    grid::cut(&redaction::text(name.unwrap_or(&file.path)), 1000)
}

fn built_for(file: &CodeFile, paths: &[PathBuf]) -> String {
    let messages: Vec<String> =
        file.targets().into_iter().chain(file.doubt().map(|doubt| format!("({doubt})"))).collect();
    format!("{}  {}\n", short_name(file, paths), printable(&messages.join(" ")))
}

fn painted(verdict: Verdict, output: Output) -> String {
    let color = match verdict {
        Verdict::Yes | Verdict::Jit => AnsiColor::Green,
        Verdict::No => AnsiColor::Red,
        _ => AnsiColor::Yellow,
    };
    output.paint(Style::new().bold().fg_color(Some(color.into())), verdict.name())
}

fn heading(gpu: &DeviceReport, verdict: Verdict, counts: bool, output: Output) -> String {
    let arch = gpu.get(keys::ARCH).map_or("-".into(), |arch| arch.to_string());
    let remark = if counts { "" } else { "  (integrated; counts only with -d)" };
    format!("GPU {}  {}  {arch}  {}{remark}\n", gpu.label(), printable(&gpu.title()), painted(verdict, output))
}

/// Returns a line for each file whose verdict is not `yes`, and a count of the other files. A remedy that several files
/// share is printed once.
fn details(found: &CanRun, paths: &[PathBuf], output: Output) -> String {
    let (running, others): (Vec<_>, Vec<_>) =
        found.files.iter().filter(|file| file.counts).partition(|file| file.verdict == Verdict::Yes);
    let mut text = String::new();
    for ((verdict, remedy), files) in grouped(others.iter().map(|file| ((file.verdict, &file.remedy), file))) {
        let tag = painted(verdict, output) + if verdict == Verdict::No { " " } else { "" };
        for file in files {
            text += &format!("  {tag}  {}  {}\n", short_name(file.file, paths), printable(&file.reason));
        }
        text.extend(remedy.iter().map(|remedy| format!("       {}\n", printable(remedy))));
    }
    let other = if others.is_empty() { "" } else { "other " };
    text + &match running.len() {
        0 if others.is_empty() && found.verdict == Verdict::No => "  no GPU code was found\n".into(),
        0 => String::new(),
        1 => format!("  1 {other}file runs\n"),
        count => format!("  {count} {other}files run\n"),
    }
}

/// Combines the output for several hosts. On a terminal, hosts with identical output are grouped. In a pipe, each line
/// starts with its host's name.
fn fleet_text(pages: Vec<(String, &str)>, failing: usize, output: Output) -> String {
    let all = pages.len();
    let pages = pages.into_iter().map(|(page, host)| (if page.is_empty() { "no GPU\n".into() } else { page }, host));
    if !output.is_terminal {
        let prefixed = |page: &str, host| String::from_iter(page.lines().map(|line| format!("{host}: {line}\n")));
        return pages.map(|(page, host)| prefixed(&page, printable(host))).collect();
    }
    let folded =
        grouped(pages).into_iter().map(|(page, hosts)| format!("{}\n{page}\n", printable(&hosts::fold(&hosts))));
    folded.collect::<String>() + &format!("{failing} of {all} hosts fail{}\n", output.unread_inputs())
}
