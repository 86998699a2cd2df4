//! `gpuq smi`: nvidia-smi's query interface, for the GPUs of any vendor. The output and the exit codes are nvidia-smi's,
//! so a mistake in a query is reported on stdout.

mod fields;
mod listing;
mod table;

use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use listing::{Keys, Listing, NOT_FOUND, OTHER_ERROR};
use table::Query;

use crate::cli::args::{Cli, Command, Format, SmiArguments};
use crate::cli::command::Answer;
use crate::cli::exit::Exit;
use crate::cli::render::Output;
use crate::cli::request::Request;
use crate::cli::{launch, notes, repeat};
use crate::survey::DEFAULT_TIMEOUT;
use crate::{Vendor, keys};

const NO_DEVICES: &str = "No devices were found\n";

/// Runs the command, and returns nvidia-smi's exit code.
pub fn run(mut cli: Cli, arguments: SmiArguments) -> Result<u8> {
    let backends = [cli.options.named_backends(), arguments.backend.clone().unwrap_or_default()].concat();
    let vendor = backends.first().and_then(|backend| backend.vendor());
    let is_one_vendor = backends.iter().all(|backend| vendor.is_some() && backend.vendor() == vendor);
    ensure!(is_one_vendor, "smi lists the GPUs of one vendor; use -b cuda, -b hip or -b level-zero");
    let query = match parse_query(&arguments) {
        Ok(query) => query,
        Err(mistake) => return Answer::new(mistake, false).print(&mut io::stdout()).map(|_| Exit::Usage as u8),
    };
    let (mut out, output): (Box<dyn Write>, _) =
        match arguments.filename.as_ref().map(|path| (path, File::create(path))) {
            None => (Box::new(io::stdout()), Output::for_stdout(Format::Text)),
            Some((_, Ok(file))) => (Box::new(file), Output::for_file(Format::Text)),
            Some((path, Err(error))) => {
                notes::print(&format!("cannot write {}: {error}", path.display()));
                return Ok(OTHER_ERROR);
            }
        };
    let in_seconds = arguments.seconds.map(|seconds| Duration::from_secs(seconds.into()));
    let interval = arguments.loop_ms.map(|ms| Duration::from_millis(ms.into())).or(in_seconds);
    if interval.is_some() {
        launch::succeed_when_interrupted();
    }
    let mut keys = query.as_ref().map_or(Keys::default(), Query::keys);
    if query.is_none() {
        keys.other.extend([keys::NAME.info(), keys::UUID.info()]);
    }
    if arguments.id.is_some() {
        keys.add_ids();
    }
    let timeout = cli.options.timeout.unwrap_or(DEFAULT_TIMEOUT);
    let mut sampler = Sampler { query, keys, vendor, timeout, ids: arguments.id.as_deref() };
    if sampler.query.is_some() || arguments.list_gpus {
        return sampler.print(interval, &mut out);
    }

    if sampler.ids.is_some() {
        let listing = Listing::take(vendor, &sampler.keys, timeout)?;
        cli.options.device = listing.selected(sampler.ids).iter().map(|(_, gpu)| gpu.label()).collect();
        if cli.options.device.is_empty() {
            return sampler.print(None, &mut out);
        }
    }
    cli.options.where_.extend(vendor.map(|vendor| format!("vendor={}", vendor.name())));
    cli.options.backend.clear();
    cli.command = Some(Command::Status { interval: None });
    print_status(Request::new(&cli, &[], output)?, interval, &mut out)
}

fn parse_query(arguments: &SmiArguments) -> Result<Option<Query>, String> {
    let format = arguments.modifiers.as_deref();
    match (&arguments.query_gpu, &arguments.query_compute_apps) {
        (Some(_), Some(_)) => Err("Only one --query-* switch can be used at a time.\n\n".into()),
        (Some(fields), None) => Query::parse(fields, false, format.unwrap_or_default()).map(Some),
        (None, Some(fields)) => Query::parse(fields, true, format.unwrap_or_default()).map(Some),
        (None, None) if format.is_some() => Err("--format needs --query-gpu or --query-compute-apps.\n\n".into()),
        (None, None) => Ok(None),
    }
}

fn print_status(request: Request, interval: Option<Duration>, out: &mut dyn Write) -> Result<u8> {
    if let Some(interval) = interval {
        return repeat::request(request, interval, out).map(|()| 0);
    }
    let mut snapshots = Vec::new();
    let code = request.gather(&mut snapshots)?;
    let answer = request.answer(&mut snapshots, &code)?;
    answer.print(out)?;
    let listing = Listing::of(snapshots.remove(0));
    Ok(match Exit::of(answer.reply, answer.gaps) {
        Exit::Answered => 0,
        Exit::No => NOT_FOUND,
        Exit::Usage | Exit::Partial => listing.failure().map_or(OTHER_ERROR, |(code, _)| code),
    })
}

/// A query, or the list of GPUs if `query` is `None`.
struct Sampler<'a> {
    query: Option<Query>,
    keys: Keys,
    vendor: Option<Vendor>,
    timeout: Duration,
    ids: Option<&'a str>,
}

impl Sampler<'_> {
    fn print(&mut self, interval: Option<Duration>, out: &mut dyn Write) -> Result<u8> {
        let (first, code) = self.sample(true)?;
        let Some(interval) = interval.filter(|_| first.reply == crate::cli::exit::Reply::Yes) else {
            return first.print(out).map(|_| code);
        };
        let mut first = Some(first);
        repeat::samples(interval, out, |_| first.take().map_or_else(|| Ok(self.sample(false)?.0), Ok)).map(|()| 0)
    }

    fn sample(&mut self, is_first: bool) -> Result<(Answer, u8)> {
        let listing = Listing::take(self.vendor, &self.keys, self.timeout)?;
        self.vendor = listing.vendor;
        let (gpus, failure) = (listing.selected(self.ids), listing.failure());
        // A GPU that `-i` does not name may be the one that failed.
        let is_harmless = listing.is_nvidia() && self.ids.is_some_and(|ids| ids.split(',').count() == gpus.len());
        let has_stopped = listing.snapshot.failures().any(|report| report.status != crate::Status::Failed);
        let unlisted = || Some((OTHER_ERROR, self.query.as_ref()?.failure(&gpus)?));
        let (code, message) = failure.filter(|_| has_stopped || !is_harmless).or_else(unlisted).unzip();
        let stdout = match &self.query {
            _ if gpus.is_empty() => if code.is_none() && is_first { NO_DEVICES } else { "" }.into(),
            Some(query) if is_first => query.header() + &query.rows(&listing, &gpus),
            Some(query) => query.rows(&listing, &gpus),
            None => table::list(&listing, &gpus),
        };
        let code = code.unwrap_or(if gpus.is_empty() { NOT_FOUND } else { 0 });
        Ok((Answer::new(stdout, !gpus.is_empty()).with_notes(message), code))
    }
}
