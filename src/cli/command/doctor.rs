//! `gpuq doctor`: prints the diagnosis of each GPU and of the machine. A finding that several GPUs share appears once.

use std::cmp::Reverse;

use anstyle::{AnsiColor, Style};
use serde_json::{Value as Json, json};

use super::answer::{Answer, Context, pages};
use crate::analysis::toolkit_name;
use crate::cli::args::Format;
use crate::cli::choice::Chosen;
use crate::cli::exit::Reply;
use crate::cli::notes::Note;
use crate::cli::redaction;
use crate::cli::render::{Output, grid, hosts, human, printable};
use crate::environment::Package;
use crate::environment::known::Build;
use crate::model::grouped;
use crate::{Diagnosis, Finding, GpuCode, GpuDiagnosis, Severity, Snapshot, keys};

const NOT_CHECKED: &str = "Not checked";

/// A finding, with the indices of the GPUs that have it. The list is empty for a finding about the whole machine.
type SharedFinding<'a> = (&'a Finding, Vec<String>);

pub fn answer(context: Context, code: &GpuCode) -> Answer {
    let Context { snapshots, selection, output, .. } = context;
    let (mut faulty, mut to_fold, mut chosen) = (0, Vec::new(), context.chosen.iter());
    let mut unchecked_in_fleet = Vec::new();
    let folds = output.folds(snapshots);
    // In a fleet, `-w` is expected to exclude many hosts. A host on which no GPU matches is therefore skipped, and is
    // reported as a fault only if no host has a matching GPU.
    let is_filtered_out = |snapshot: &Snapshot| {
        let has_gpus = !snapshot.gpus.is_empty() && snapshot.failures().next().is_none();
        has_gpus && selection.devices.is_empty() && Diagnosis::of(snapshot, selection).gpus.is_empty()
    };
    let has_match = !selection.conditions.is_empty() && !snapshots.iter().all(is_filtered_out);
    let mut stdout = pages(snapshots, output, |snapshot| {
        let is_complete = chosen.next().is_some_and(|one| !one.lacks_saved_data);
        if has_match && is_filtered_out(snapshot) {
            return String::new();
        }
        let mut diagnosis = Diagnosis::of(snapshot, selection);
        let known = diagnosis.machine.len();
        diagnosis.add_frameworks(snapshot, selection, code);
        for found in &mut diagnosis.machine[known..] {
            (found.summary, found.remedy) =
                (redaction::text(&found.summary), found.remedy.as_deref().map(redaction::text));
        }
        faulty += usize::from(!diagnosis.is_healthy());
        if folds {
            unchecked_in_fleet.extend(diagnosis.gpus.iter().flat_map(|found| found.unchecked.clone()));
            let on_this_host = |shared: SharedFinding| {
                let kind = (Reverse(shared.0.severity()), shared.0.id());
                (kind, (paragraph(&shared, output), snapshot.title.clone()))
            };
            to_fold.extend(distinct_findings(&diagnosis).into_iter().map(on_this_host));
        }
        match output.format {
            Format::Json => output.json(&json(snapshot, &diagnosis, code, is_complete, output)),
            _ => output.saved_line(std::slice::from_ref(snapshot)) + &text(&diagnosis, code, is_complete, output),
        }
    });
    if folds {
        let distinct = grouped(unchecked_in_fleet.into_iter().map(|item| (item, ()))).into_iter();
        let unchecked = line_of_checks(NOT_CHECKED, distinct.map(|((name, why), _)| (format!(" ({why})"), name)));
        let count = format!("{faulty} of {} hosts have a fault{}.\n", snapshots.len(), output.unread_inputs());
        stdout =
            output.saved_line(snapshots) + &folded(to_fold, output) + &unchecked + &frameworks(code, output) + &count;
    }
    // The findings already report backend failures and absent devices, so the notes omit them.
    let notes = |one: &Chosen| one.unknowns.iter().chain(&one.newer_statuses).cloned().map(Note::from).collect();
    let mut answer = context.complete_with(Answer::with_reply(stdout, Reply::passed(faulty == 0)), notes);
    answer.gaps.has_absent_device = false;
    answer
}

/// One finding on one host, as `((severity, identifier), (rendered text, host name))`.
type HostFinding = ((Reverse<Severity>, &'static str), (String, String));

/// Renders each distinct finding once, below the names of the hosts that have it. The most severe come first.
fn folded(messages: Vec<HostFinding>, output: Output) -> String {
    let mut kinds = grouped(messages.into_iter());
    kinds.sort_by_key(|((severity, _), _)| *severity);
    let mut text = String::new();
    for (_, messages) in &kinds {
        for (hosts, paragraph) in
            hosts::group_similar(messages.iter().map(|(text, host)| (host.as_str(), text.clone())))
        {
            text += &format!("{}\n{paragraph}\n", output.paint(Style::new().bold(), &printable(&hosts)));
        }
    }
    text
}

/// Returns the distinct findings, each with the GPUs that have it. The most severe come first.
fn distinct_findings<'a>(diagnosis: &'a Diagnosis) -> Vec<SharedFinding<'a>> {
    let gpu_findings =
        diagnosis.gpus.iter().flat_map(|gpu| gpu.findings.iter().map(|found| (found, Some(gpu.gpu.label()))));
    let groups = grouped(gpu_findings.chain(diagnosis.machine.iter().map(|finding| (finding, None)))).into_iter();
    let mut findings: Vec<SharedFinding> =
        groups.map(|(found, labels)| (found, labels.into_iter().flatten().collect())).collect();
    findings.sort_by_key(|(finding, _)| Reverse(finding.severity()));
    findings
}

/// Returns each framework with its build, such as `torch 2.8.0 for CUDA 12.8`.
fn builds(code: &GpuCode) -> Vec<String> {
    let build = |package: &Package| match package.build {
        Build::CpuOnly => " for the CPU only".into(),
        Build::For(vendor, None) => format!(" for {}", toolkit_name(vendor)),
        Build::For(vendor, Some((major, 0))) => format!(" for {} {major}", toolkit_name(vendor)),
        Build::For(vendor, Some((major, minor))) => format!(" for {} {major}.{minor}", toolkit_name(vendor)),
        Build::Unknown => String::new(),
    };
    code.packages.iter().map(|package| package.title() + &build(package)).collect()
}

/// Returns the line that summarizes the Python environment. It is empty if gpuq merely found one without a framework.
fn frameworks(code: &GpuCode, output: Output) -> String {
    let line = match code.environments.first() {
        _ if output.is_from_files => {
            "Only the machine was judged, because a snapshot has no Python environment.".into()
        }
        Some(environment) if !code.packages.is_empty() => {
            format!(
                "Environment {}: {}. `gpuq can-run` checks it in detail.",
                environment.title(),
                builds(code).join(", ")
            )
        }
        Some(environment) if environment.is_activated => format!("Environment {}: no framework.", environment.title()),
        _ => return String::new(),
    };
    format!("{}\n", printable(&redaction::text(&line)))
}

fn json(snapshot: &Snapshot, diagnosis: &Diagnosis, code: &GpuCode, is_complete: bool, output: Output) -> Json {
    let gpu = |GpuDiagnosis { gpu, findings, checked, unchecked, .. }: &GpuDiagnosis| {
        json!({
            "gpu": gpu.label(),
            "name": gpu.title(),
            "address": gpu.address().map(|address| address.to_string()),
            "usable": gpu.get(keys::USABLE).ok(),
            "findings": findings.iter().map(Finding::id).collect::<Json>(),
            "health_checked": checked,
            "not_checked": unchecked.iter().cloned().collect::<Json>(),
        })
    };
    let finding = |(finding, gpus): SharedFinding| {
        let mut entry = json!({
            "id": finding.id(),
            "severity": finding.severity().name(),
            "step": finding.step(),
            "summary": finding.summary,
            "evidence": finding.evidence,
        });
        if let Some(remedy) = &finding.remedy {
            entry["remedy"] = remedy.as_str().into();
        }
        entry["gpus"] = gpus.into();
        entry
    };
    let mut document = json!({
        "host": snapshot.host.name,
        "healthy": Some(diagnosis.is_healthy()).filter(|&is_healthy| is_complete || !is_healthy),
        "gpus": diagnosis.gpus.iter().map(gpu).collect::<Json>(),
        "findings": distinct_findings(diagnosis).into_iter().map(finding).collect::<Json>(),
    });
    if let Some(environment) = code.environments.first().filter(|_| !code.packages.is_empty()) {
        let path = redaction::text(&environment.root.to_string_lossy());
        document["environment"] =
            json!({"path": path, "activated": environment.is_activated, "frameworks": builds(code)});
    }
    if let Some(time) = snapshot.time.as_deref().filter(|_| output.is_from_files) {
        document["time"] = time.into();
    }
    document
}

/// Returns the lines that list which health checks ran and which could not, so that "No fault found" is not mistaken
/// for a complete test.
fn coverage(diagnosis: &Diagnosis) -> String {
    let gpus = || diagnosis.gpus.iter().filter(|found| found.gpu.is_reachable() && found.gpu.is_gpu());
    let on_gpus = |labels: Vec<String>| match labels.len() == gpus().count() {
        true => String::new(),
        false => format!(" on GPU {}", human::ranges(&labels)),
    };
    let checked = grouped(gpus().flat_map(|found| found.checked.iter().map(|name| (name, found.gpu.label()))));
    let unchecked = grouped(gpus().flat_map(|found| found.unchecked.iter().map(|item| (item, found.gpu.label()))));
    let with_reason =
        |((name, why), labels): (&(&'static str, String), _)| (format!("{} ({why})", on_gpus(labels)), *name);
    line_of_checks("Health checks", checked.into_iter().map(|(name, labels)| (on_gpus(labels), name.as_str())))
        + &line_of_checks(NOT_CHECKED, unchecked.into_iter().map(with_reason))
}

/// Formats one line of health checks from `(remark, check name)` pairs. Checks with the same remark are grouped.
fn line_of_checks<'a>(title: &str, checks: impl Iterator<Item = (String, &'a str)>) -> String {
    let groups = grouped(checks).into_iter().map(|(remark, names)| names.join(", ") + &printable(&remark));
    groups.reduce(|all, next| all + "; " + &next).map_or(String::new(), |all| format!("{title}: {all}.\n"))
}

fn verdict(GpuDiagnosis { gpu, runtimes, .. }: &GpuDiagnosis) -> String {
    match gpu.get(keys::USABLE) {
        Ok(true) => {
            let driver: Vec<String> =
                [keys::DRIVER_NAME, keys::DRIVER_VERSION].iter().flat_map(|&key| gpu.get(key)).collect();
            let through =
                if runtimes.is_empty() { String::new() } else { format!(" through {}", runtimes.join(" and ")) };
            let on = if driver.is_empty() { String::new() } else { format!(", on {}", driver.join(" ")) };
            format!("usable{through}{on}")
        }
        Ok(false) if gpu.is_reachable() => "not usable".into(),
        Ok(false) => "inaccessible".into(),
        Err(_) => "accessible".into(),
    }
}

fn text(diagnosis: &Diagnosis, code: &GpuCode, is_complete: bool, output: Output) -> String {
    let cells = |found: &GpuDiagnosis| {
        let address = found.gpu.address().map_or("-".into(), |address| address.to_string());
        [format!("GPU {}", found.gpu.label()), found.gpu.title(), address, verdict(found)]
    };
    let mut text = grid::table(diagnosis.gpus.iter().map(cells), output);
    let findings = distinct_findings(diagnosis);
    for shared in &findings {
        text += &format!("\n{}", paragraph(shared, output));
    }
    let ending = match findings.iter().filter(|(finding, _)| finding.severity() == Severity::Fault).count() {
        0 if is_complete => "No fault found.".into(),
        0 => "The diagnosis is incomplete.".into(),
        1 => "1 fault found.".into(),
        faults => format!("{faults} faults found."),
    };
    let gap = if findings.is_empty() { "" } else { "\n" };
    let has_usable_gpu = diagnosis.gpus.iter().any(|found| found.gpu.is_usable());
    let is_at_the_machine = output.is_terminal && !output.is_from_files;
    let hint = if is_at_the_machine && has_usable_gpu {
        "To prove that each GPU computes correctly, run `gpuq test`.\n"
    } else {
        ""
    };
    format!("{}{gap}{}{}{hint}{ending}\n", text.trim_start(), coverage(diagnosis), frameworks(code, output))
}

fn paragraph((finding, gpus): &SharedFinding, output: Output) -> String {
    let color = match finding.severity() {
        Severity::Fault => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        _ => AnsiColor::Cyan,
    };
    let severity = output.paint(Style::new().bold().fg_color(Some(color.into())), finding.severity().name());
    let subject = if gpus.is_empty() { String::new() } else { format!("GPU {}: ", human::ranges(gpus)) };
    let mut text = format!("{severity} [{}] {subject}{}\n", finding.id(), printable(&finding.summary));
    for evidence in &finding.evidence {
        text += &format!("  evidence: {}\n", printable(evidence));
    }
    if let Some(remedy) = &finding.remedy {
        text += &format!("  remedy:   {}\n", printable(remedy));
    }
    text
}
