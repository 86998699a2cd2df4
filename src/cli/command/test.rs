//! `gpuq test`: prints the results that the snapshots hold in their `test.` keys.

use anstyle::{AnsiColor, Style};

use super::answer::{Answer, Context, pages};
use crate::cli::args::Format;
use crate::cli::exit::Reply;
use crate::cli::notes::Note;
use crate::cli::render::grid::{self, Cell};
use crate::cli::render::{Output, human, printable, prometheus};
use crate::keys::{self, test};
use crate::model::grouped;
use crate::survey::self_test::subjects;
use crate::{DeviceReport, Health, Key, Unit, Value};

const HEADINGS: [&str; 9] = ["GPU", "NAME", "COMPUTE", "MEMORY", "BANDWIDTH", "TO GPU", "FROM GPU", "PEERS", "RESULT"];
const NONE: &str = "-";

pub fn answer(context: Context) -> Answer {
    let Context { snapshots, selection, output, .. } = context;
    let stdout = match output.format {
        Format::Json => snapshots.iter().map(|snapshot| output.json(snapshot)).collect(),
        Format::Prometheus => prometheus::metrics(snapshots),
        _ => output.saved_line(snapshots) + &pages(snapshots, output, |one| page(&subjects(one, selection), output)),
    };
    let visible =
        |snapshot| subjects(snapshot, selection).into_iter().filter(|gpu| !gpu.is_hidden()).map(result).collect();
    let results: Vec<Vec<&str>> = snapshots.iter().map(visible).collect();
    // A filter on a fleet is expected to exclude some hosts.
    let lacks_gpus = if selection.conditions.is_empty() {
        results.iter().any(Vec::is_empty)
    } else {
        results.iter().all(Vec::is_empty)
    };
    let reply = match results.concat() {
        all if lacks_gpus || all.contains(&test::FAIL) => Reply::Failed,
        all if all.iter().all(|&result| result == test::PASS) => Reply::Yes,
        _ => Reply::Unknown,
    };
    let are_all_hidden = lacks_gpus && context.chosen.iter().all(|one| one.why_empty.is_none());
    let mut answer = Answer::with_reply(stdout, reply);
    // The selection counts as empty if it has only devices that are not GPUs, such as PoCL's.
    answer = match context.chosen.iter().any(|one| one.why_empty.is_some()) && !results.iter().any(Vec::is_empty) {
        true => context.complete_with(answer, |one| one.causes().map(Note::from).collect()),
        false => context.complete(answer),
    };
    answer.notes.extend(are_all_hidden.then(|| Note::from("no GPU is visible".to_owned())));
    answer
}

fn result(gpu: &DeviceReport) -> &str {
    gpu.facts.text(test::RESULT).unwrap_or(test::UNKNOWN)
}

fn page(gpus: &[&DeviceReport], output: Output) -> String {
    let version = |name_width: usize| {
        let headings = HEADINGS.map(|heading| (heading.to_owned(), Style::new().bold())).into();
        [headings].into_iter().chain(gpus.iter().map(|gpu| cells(gpu, name_width))).collect()
    };
    let table = grid::first_that_fits(human::NAME_WIDTHS.into_iter().map(version), output);
    let remarks = gpus.iter().flat_map(|gpu| remarks(gpu).into_iter().map(|remark| (remark, gpu.label())));
    let line =
        |(remark, labels): (String, Vec<String>)| format!("GPU {}: {}\n", human::ranges(&labels), printable(&remark));
    let remarks: String = grouped(remarks).into_iter().map(line).collect();
    match (gpus, remarks.as_str()) {
        ([], _) => String::new(),
        (_, "") => grid::painted(table, 1, output),
        _ => format!("{}\n{remarks}", grid::painted(table, 1, output)),
    }
}

fn remarks(gpu: &DeviceReport) -> Vec<String> {
    let untested =
        || (!gpu.facts.has(&test::RESULT)).then(|| "the snapshot has no result; save one with gpuq test --json".into());
    let reason = gpu.facts.get(test::REASON).or_else(untested).map(|reason| format!("{}: {reason}", result(gpu)));
    let is_faulty = result(gpu) == test::PASS && gpu.get(keys::HEALTH) == Ok(Health::Fault);
    reason.into_iter().chain(is_faulty.then(|| "it passed, but has a health fault; see gpuq doctor".into())).collect()
}

fn cells(gpu: &DeviceReport, name_width: usize) -> Vec<Cell> {
    let with = |key: Key<String>, detail: Option<String>| {
        let outcome = gpu.facts.text(key).unwrap_or(NONE);
        detail.filter(|_| outcome == "ok").map_or(outcome.into(), |detail| format!("{outcome}, {detail}"))
    };
    let rate = |speed: u64| human::brief(Unit::BytesPerSecond, &Value::Int(speed.into()));
    // A share well above 100% shows that the theoretical figure does not describe this path, as with NVLink-C2C.
    let speed = |key: Key<u64>, peak: Option<u64>| {
        let Some(speed) = gpu.facts.get(key) else { return NONE.into() };
        let share = peak.and_then(|peak| (speed.saturating_mul(100)).checked_div(peak)).filter(|&share| share <= 105);
        rate(speed) + &share.map_or(String::new(), |share| format!(" ({share}%)"))
    };
    let style = match result(gpu) {
        test::PASS => AnsiColor::Green.on_default(),
        test::FAIL => AnsiColor::Red.on_default().bold(),
        _ => AnsiColor::Yellow.on_default(),
    };
    let texts = [
        gpu.label(),
        human::short_name(&gpu.title(), name_width),
        with(test::COMPUTE, None),
        with(test::MEMORY, gpu.facts.get(test::MEMORY_VERIFIED).map(human::rough_size)),
        speed(test::BANDWIDTH, gpu.facts.get(keys::MEMORY_BANDWIDTH)),
        speed(test::TO_GPU, link_speed(gpu)),
        speed(test::FROM_GPU, link_speed(gpu)),
        with(test::PEERS, gpu.facts.get(test::PEER_BANDWIDTH).map(rate)),
    ];
    texts.into_iter().map(|text| (text, Style::new())).chain([(result(gpu).into(), style)]).collect()
}

/// Returns the theoretical speed of the PCIe link in one direction, at the GPU's highest generation and current width.
fn link_speed(gpu: &DeviceReport) -> Option<u64> {
    const MEGABYTES_PER_LANE: [u64; 6] = [250, 500, 985, 1969, 3938, 7563];
    let generation = gpu.facts.get(keys::PCI_MAX_GEN).filter(|_| gpu.get(keys::INTEGRATED) != Ok(true))?;
    let per_lane = MEGABYTES_PER_LANE.get(usize::try_from(generation).ok()?.checked_sub(1)?)?;
    gpu.facts.get(keys::PCI_WIDTH)?.checked_mul(per_lane * 1_000_000)
}
