//! Implements `--redact`. The whole process shares one redactor, so that stdout and stderr use the same placeholders.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Result, bail};

use crate::{Backend, Check, DeviceSelector, Field, Redactor, Selection, Snapshot};

static REDACTOR: OnceLock<Mutex<Redactor>> = OnceLock::new();

pub fn enable() {
    let mut redactor = Redactor::default();
    let variables = |names: &'static [&str]| names.iter().filter_map(|name| std::env::var(name).ok());
    variables(&["HOME", "USERPROFILE"]).for_each(|directory| redactor.add_home(&directory));
    variables(&["USER", "LOGNAME", "SUDO_USER", "USERNAME"]).for_each(|name| redactor.add_user(&name));
    // If a `GPUQ_*_LIBRARY` variable names a missing file, the path appears only inside an error message, so it must be
    // registered here.
    let libraries = Backend::all().filter_map(|backend| std::env::var(backend.library_variable()?).ok());
    libraries.for_each(|path| redactor.add_path(&path));
    REDACTOR.get_or_init(|| redactor.into());
}

fn redactor() -> Option<MutexGuard<'static, Redactor>> {
    Some(REDACTOR.get()?.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Returns an error if a condition or `--device` uses a value that `--redact` replaces. Commands such as `check` and
/// `pick` filter the snapshot after it is redacted, when a real host name or UUID would no longer match anything.
pub fn check_filters_survive_redaction(selection: &Selection, checks: &[Check]) -> Result<()> {
    let conditions = selection.conditions.iter().chain(checks.iter().map(Check::condition));
    let is_replaced =
        |field: &&Field| field.name() == Field::host_name().name() || field.keys().iter().any(|key| key.is_redacted());
    let by_uuid = selection.devices.iter().any(DeviceSelector::is_by_uuid).then_some("uuid");
    match conditions.map(|condition| condition.field()).find(is_replaced).map(Field::name).or(by_uuid) {
        Some(name) => {
            bail!("--redact replaces {name}, so this command cannot match on it; use an index, or omit --redact")
        }
        None => Ok(()),
    }
}

pub fn learn(snapshots: &[Snapshot]) {
    if let Some(mut redactor) = redactor() {
        snapshots.iter().for_each(|snapshot| redactor.learn(snapshot));
    }
}

/// Registers a path that messages will contain, so that a directory with a space in its name is recognized.
pub fn add_path(path: &std::path::Path) {
    if let Some(mut redactor) = redactor() {
        redactor.add_path(&path.to_string_lossy());
    }
}

pub fn apply(snapshot: &mut Snapshot) {
    if let Some(mut redactor) = redactor() {
        *snapshot = redactor.redacted(snapshot);
    }
}

/// Returns the redacted text if `--redact` was given, and otherwise the unchanged text.
pub fn text(text: &str) -> String {
    redactor().map_or_else(|| text.into(), |mut redactor| redactor.text(text))
}
