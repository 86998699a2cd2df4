//! The text output of `gpuq can-run`.

use std::path::PathBuf;

use anstyle::{AnsiColor, Style};

use crate::analysis::PackageVerdict;
use crate::cli::redaction;
use crate::cli::render::{Output, grid, hosts, printable};
use crate::model::grouped;
use crate::{CanRun, CodeFile, DeviceReport, GpuCode, Verdict, keys};

/// Redacts and escapes a message, which can contain paths and text from files.
fn safe(message: &str) -> String {
    printable(&redaction::text(message)).into()
}

pub fn environments(code: &GpuCode) -> String {
    code.environments.iter().map(|environment| format!("Environment: {}\n", safe(&environment.title()))).collect()
}

/// Returns the file's path for display. If the user gave a single path, that prefix is removed, as is everything up to
/// a Python environment's `site-packages`.
pub fn short_name(file: &CodeFile, paths: &[PathBuf]) -> String {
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

pub fn built_for(file: &CodeFile, paths: &[PathBuf]) -> String {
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

pub fn heading(gpu: &DeviceReport, verdict: Verdict, counts: bool, output: Output) -> String {
    let arch = gpu.get(keys::ARCH).map_or("-".into(), |arch| arch.to_string());
    let remark = match gpu.get(keys::HIDDEN_BY) {
        _ if counts => String::new(),
        Ok(variable) => format!("  (hidden by {}; does not count)", printable(&variable)),
        Err(_) => "  (integrated; counts only with -d)".into(),
    };
    format!("GPU {}  {}  {arch}  {}{remark}\n", gpu.label(), printable(&gpu.title()), painted(verdict, output))
}

fn tag(verdict: Verdict, output: Output) -> String {
    painted(verdict, output) + if verdict == Verdict::No { " " } else { "" }
}

fn indented<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    lines.into_iter().map(|line| format!("       {}\n", safe(line))).collect()
}

/// Returns the lines for the packages. A vendor's library that does not count is omitted, because the notes of the
/// package that loads it already mention a problem.
fn packages(found: &CanRun, output: Output) -> String {
    let lines = |PackageVerdict { package, judgement, counts, notes, .. }: &PackageVerdict| {
        let remark = if *counts { "" } else { " (does not affect the verdict)" };
        let notes: Vec<String> = notes.iter().map(|note| format!("note: {note}")).collect();
        let (title, reason) = (grid::cut(&package.title(), 200), safe(&judgement.reason));
        format!(
            "  {}  {title}  {reason}{remark}\n{}",
            tag(judgement.verdict, output),
            indented(judgement.remedy.iter().chain(&notes))
        )
    };
    found.packages.iter().filter(|judged| judged.counts || !judged.is_vendor_library).map(lines).collect()
}

/// Returns the lines for the packages, a line for each other file whose verdict is not `yes`, and a count of the
/// remaining files. A remedy that several files share is printed once.
pub fn details(found: &CanRun, paths: &[PathBuf], output: Output) -> String {
    let loose = found.files.iter().filter(|judged| judged.file.package.is_none());
    let (running, others): (Vec<_>, Vec<_>) =
        loose.clone().filter(|file| file.counts).partition(|file| file.verdict == Verdict::Yes);
    let mut text = String::new();
    if let Some(finding) = &found.obstacle {
        let remedy = finding.remedy.clone().unwrap_or("run gpuq doctor".into());
        text = format!(
            "  {}  the GPU cannot be opened: {}\n{}",
            tag(Verdict::No, output),
            safe(&finding.summary),
            indented([&remedy])
        );
    }
    text += &packages(found, output);
    for ((verdict, remedy), files) in grouped(others.iter().map(|file| ((file.verdict, &file.remedy), file))) {
        for file in files {
            text += &format!("  {}  {}  {}\n", tag(verdict, output), short_name(file.file, paths), safe(&file.reason));
        }
        text += &indented(remedy);
    }
    for judged in loose.filter(|judged| !judged.counts && !judged.is_alternative && !judged.verdict.runs()) {
        text += &format!("  note: {} {}\n", short_name(judged.file, paths), safe(&judged.reason));
    }
    let other = if others.is_empty() && found.packages.is_empty() { "" } else { "other " };
    text + &match running.len() {
        0 if other.is_empty() && found.verdict == Verdict::No => "  no GPU code was found\n".into(),
        0 => String::new(),
        1 => format!("  1 {other}file runs\n"),
        count => format!("  {count} {other}files run\n"),
    }
}

/// Combines the output for several hosts. On a terminal, hosts with identical output are grouped. In a pipe, each line
/// starts with its host's name.
pub fn fleet_text(pages: Vec<(String, &str)>, failing: usize, output: Output) -> String {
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
