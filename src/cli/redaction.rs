//! `--redact`. One redactor serves the whole run, so that stdout and stderr have the same stand-ins.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Result, bail};

use crate::{Backend, Check, DeviceSelector, Field, Redactor, Selection, Snapshot};

static REDACTOR: OnceLock<Mutex<Redactor>> = OnceLock::new();

pub fn turn_on() {
    let mut redactor = Redactor::default();
    let variables = |names: &'static [&str]| names.iter().filter_map(|name| std::env::var(name).ok());
    variables(&["HOME", "USERPROFILE"]).for_each(|directory| redactor.add_home(&directory));
    variables(&["USER", "LOGNAME", "SUDO_USER", "USERNAME"]).for_each(|name| redactor.add_user(&name));
    // A library that was named and not found appears only inside a message.
    let libraries = Backend::all().filter_map(|backend| std::env::var(backend.library_variable()?).ok());
    libraries.for_each(|path| redactor.add_path(&path));
    REDACTOR.get_or_init(|| redactor.into());
}

fn redactor() -> Option<MutexGuard<'static, Redactor>> {
    Some(REDACTOR.get()?.lock().unwrap_or_else(PoisonError::into_inner))
}

/// A verdict is reached on the redacted snapshot, in which a real name or UUID would match nothing.
pub fn check_filters_survive_redaction(selection: &Selection, checks: &[Check]) -> Result<()> {
    let conditions = selection.conditions.iter().chain(checks.iter().map(Check::condition));
    let is_replaced =
        |field: &&Field| field.name() == Field::host_name().name() || field.keys().iter().any(|key| key.is_redacted());
    let by_uuid = selection.devices.iter().any(DeviceSelector::is_by_uuid).then_some("uuid");
    match conditions.map(|condition| condition.field()).find(is_replaced).map(Field::name).or(by_uuid) {
        Some(name) => {
            bail!("--redact replaces {name}, so this command cannot go by it; use an index, or omit --redact")
        }
        None => Ok(()),
    }
}

pub fn learn(snapshots: &[Snapshot]) {
    if let Some(mut redactor) = redactor() {
        snapshots.iter().for_each(|snapshot| redactor.learn(snapshot));
    }
}

pub fn apply(snapshot: &mut Snapshot) {
    if let Some(mut redactor) = redactor() {
        *snapshot = redactor.redacted(snapshot);
    }
}

/// The text as it is, unless `--redact` was given.
pub fn text(text: &str) -> String {
    redactor().map_or_else(|| text.into(), |mut redactor| redactor.text(text))
}
