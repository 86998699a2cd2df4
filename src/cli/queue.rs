//! Reserves the GPUs that `gpuq pick` chooses, and waits for them under `--wait`.
//!
//! A survey is slow, so it runs first, without a lock. The reservations are then read again, and the GPUs are chosen and
//! reserved, all under one lock. A command therefore gets all of its GPUs or none, and two commands cannot deadlock.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cli::args::PickArguments;
use crate::cli::command::Answer;
use crate::cli::desk::{Desk, LOCK_TIMEOUT, refresh};
use crate::cli::exit::Reply;
use crate::cli::progress::Watcher;
use crate::cli::request::Request;
use crate::os::{self, Held};
use crate::survey::reservations;
use crate::{Pick, Selection, Snapshot};

/// How often a waiting command reads the reservations, which is cheap, and how often it surveys the GPUs.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);

/// Returns the answer of `pick` on this machine, with the reservations for its command.
pub fn pick(request: &Request, arguments: &PickArguments) -> Result<(Answer, Vec<Held>)> {
    let mut wait = Wait { arguments, start: Instant::now(), watcher: Watcher::new(false, false) };
    let mut provisional = Vec::new();
    loop {
        let mut snapshots = Vec::new();
        let code = request.gather(&mut snapshots)?;
        let desk = wait.open_desk()?;
        provisional.clear();
        if desk.is_some() {
            refresh(&mut snapshots[0]);
        }
        let best_case = arguments.wait.map(|_| Pick::best_case(&snapshots[0], &request.selection));
        let mut answer = request.answer(&mut snapshots, &code)?;
        let held = desk.map_or(Ok(Vec::new()), |desk| desk.reserve(&answer.picked))?;
        match best_case.filter(|_| answer.reply != Reply::Yes) {
            None => {}
            Some((idle, selection)) if !answer.gaps.has_absent_device && wait.choose(&idle, &selection).is_some() => {
                if !wait.is_over() {
                    provisional = wait.for_a_change(idle, &selection)?;
                    continue;
                }
                answer = answer.with_notes([format!("gave up after waiting {} s", wait.start.elapsed().as_secs())]);
            }
            Some(_) => answer = answer.with_notes(["waiting would not help, even if all GPUs became idle".into()]),
        }
        return Ok((answer, held));
    }
}

struct Wait<'a> {
    arguments: &'a PickArguments,
    start: Instant,
    watcher: Watcher,
}

impl Wait<'_> {
    fn open_desk(&self) -> Result<Option<Desk>> {
        let PickArguments { command, exclusive, wait, .. } = self.arguments;
        let timeout = wait.unwrap_or_default().saturating_sub(self.start.elapsed()).max(LOCK_TIMEOUT);
        (!command.is_empty()).then(|| Desk::open(*exclusive, *exclusive, timeout)).transpose()
    }

    fn is_over(&self) -> bool {
        self.arguments.wait.is_none_or(|limit| self.start.elapsed() >= limit)
    }

    fn choose(&self, snapshot: &Snapshot, selection: &Selection) -> Option<Vec<String>> {
        let pick = Pick::among(snapshot, selection, self.arguments.number.into()).ok()?;
        Some(pick.gpus.iter().map(|gpu| reservations::id_of(snapshot, gpu)).collect())
    }

    /// Sleeps until another survey is worthwhile. `idle` and `selection` describe the best case.
    ///
    /// If reservations are in the way, this waits until enough of them have ended, and returns a provisional reservation
    /// for the time of the next survey. Without it, every waiting command would start the runtimes whenever a GPU is
    /// released.
    fn for_a_change(&mut self, mut idle: Snapshot, selection: &Selection) -> Result<Vec<Held>> {
        refresh(&mut idle);
        let (is_blocked, since) = (self.choose(&idle, selection).is_none(), Instant::now());
        let (mut claims, mut held) = (None, Vec::new());
        while !self.is_over() && (is_blocked || since.elapsed() < SURVEY_INTERVAL) {
            self.show(selection, is_blocked);
            thread::sleep(POLL_INTERVAL);
            if !is_blocked {
                continue;
            }
            let now = os::claims();
            let may_be_free = claims.replace(now.clone()).as_ref() != Some(&now) && {
                reservations::mark(&mut idle, &now, |_| None);
                self.choose(&idle, selection).is_some()
            };
            if may_be_free {
                let desk = self.open_desk()?;
                refresh(&mut idle);
                if let Some(ids) = self.choose(&idle, selection) {
                    held = desk.map_or(Ok(held), |desk| desk.reserve(&ids))?;
                    break;
                }
            }
        }
        self.watcher.show(String::new());
        Ok(held)
    }

    fn show(&mut self, selection: &Selection, is_blocked: bool) {
        let gpus = if self.arguments.number == 1 { "a GPU".into() } else { format!("{} GPUs", self.arguments.number) };
        let conditions: Vec<_> = selection.conditions.iter().map(|condition| condition.text()).collect();
        let need = match (is_blocked, self.arguments.exclusive) {
            (true, true) => "no reservation".into(),
            (true, false) => "no exclusive reservation".into(),
            (false, _) if conditions.is_empty() => "room for another program".into(),
            (false, _) => conditions.join(" and "),
        };
        self.watcher.show(format!("gpuq: waiting {} s for {gpus} with {need}", self.start.elapsed().as_secs()));
    }
}
