//! [`Reporter`] sends events from a probe's child process to the parent. The `facts!` macro declares a backend's keys
//! together with the code that reads them.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufWriter, Write};

use super::protocol::{DeviceId, Event, Request};
use crate::model::{Fact, Key, KeyInfo, KeyType, MissingKind, Reading};
use crate::os;

pub struct Reporter {
    pub request: Request,
    channel: RefCell<BufWriter<File>>,
    last_call: RefCell<String>,
}

impl Reporter {
    pub fn new(request: Request, channel: File) -> Reporter {
        Reporter { request, channel: BufWriter::new(channel).into(), last_call: RefCell::default() }
    }

    /// Writes an event to the buffer. Write errors are ignored: they mean that the parent process has exited, which
    /// also kills this process.
    pub fn send(&self, event: &Event) {
        let mut channel = self.channel.borrow_mut();
        let _ = serde_json::to_writer(&mut *channel, event);
        let _ = channel.write_all(b"\n");
    }

    pub fn send_now(&self, event: &Event) {
        self.send(event);
        let _ = self.channel.borrow_mut().flush();
    }

    /// Reports the name of the next call to the parent process. All buffered events are flushed, because that call may
    /// crash or hang.
    pub fn announce(&self, call: &str) {
        if self.last_call.replace(call.into()) != call {
            self.send(&Event::Call(call.into()));
        }
        let _ = self.channel.borrow_mut().flush();
    }

    /// Pauses until the parent process resumes this probe, if the request asks for a pause. Returns whether it paused.
    pub fn wait_for_turn(&self) -> bool {
        if self.request.waits {
            self.send_now(&Event::Paused);
            os::wait_until_resumed();
        }
        self.request.waits
    }

    /// Returns the requested keys among `keys`, so that a backend can skip expensive calls for the others. Keys that
    /// are marked with `.slow()` are returned only if `request.slow` names them.
    pub fn wanted<'k>(&self, keys: impl IntoIterator<Item = &'k KeyInfo>) -> Vec<&'k KeyInfo> {
        let requested = self.request.keys.as_ref();
        let is_wanted = |key: &&KeyInfo| requested.is_none_or(|names| names.iter().any(|name| name == key.name()));
        let is_allowed = |key: &&KeyInfo| !key.row.is_slow || self.request.slow.iter().any(|name| name == key.name());
        keys.into_iter().filter(is_allowed).filter(is_wanted).collect()
    }

    pub fn device(&self, index: u32) -> DeviceSink<'_> {
        DeviceSink { reporter: self, id: DeviceId(index, None) }
    }
}

/// Returns the keys of `table`, except those in `excluded` and those that need `--active`. Backends choose their keys
/// by exclusion, so that a key added to the table is read without any other change.
pub fn all_except(table: &'static [KeyInfo], excluded: &[&[&KeyInfo]]) -> Vec<&'static KeyInfo> {
    table.iter().filter(|key| !key.is_active() && !excluded.iter().any(|keys| keys.contains(key))).collect()
}

/// Sends the facts of one device or subdevice to the parent process.
#[derive(Clone, Copy)]
pub struct DeviceSink<'a> {
    pub reporter: &'a Reporter,
    id: DeviceId,
}

impl<'a> DeviceSink<'a> {
    pub fn subdevice(self, subindex: u32) -> DeviceSink<'a> {
        DeviceSink { id: DeviceId(self.id.0, Some(subindex)), ..self }
    }

    /// Reports a value that the caller has already read, instead of running the key's read expression in `facts!`.
    pub fn put<T: KeyType>(self, key: Key<T>, reading: Reading<T>) {
        self.send(&key, reading.map(T::into_value));
    }

    /// Reports a key's value, or the reason why it is missing. Nothing is sent for a key that does not apply to the
    /// device.
    pub fn send(self, key: &KeyInfo, fact: Fact) {
        let event = match fact {
            Ok(value) => Event::Known(self.id, key.name().into(), value),
            Err(missing) if missing.kind() == MissingKind::NotApplicable => return,
            Err(missing) => Event::Unknown(self.id, key.name().into(), missing.cause(), missing.to_string()),
        };
        self.reporter.send(&event);
    }
}

/// Declares keys like `keys!`, with an expression after `=>` that reads each key's value. If a `?` in the expression
/// fails, the error becomes the reason why the value is missing.
///
/// The macro also defines `put(sink, reader, keys)`, which reads and reports the given keys in order.
macro_rules! facts {
    (
        static $list:ident in $table:expr;
        read from $reader:ident: &$reader_type:ty;
        $(group $group:tt {
            $($constant:ident: $type:ty = $row:tt $(.$method:ident($($argument:expr)?))* => $read:expr;)*
        })*
    ) => {
        $crate::model::key::keys! {
            static $list in $table;
            $(group $group { $($constant: $type = $row $(.$method($($argument)?))*;)* })*
        }

        pub(super) fn put(
            sink: $crate::backend::reporter::DeviceSink,
            $reader: &$reader_type,
            keys: &[&$crate::model::KeyInfo],
        ) {
            let read = |key: &$crate::model::KeyInfo| -> $crate::model::Fact {
                $($(if std::ptr::eq(key, $constant.info()) {
                    let value: $type = $read.into();
                    return Ok($crate::model::Convert::into_value(value));
                })*)*
                unreachable!("{key:?} is in another table")
            };
            for key in keys {
                sink.send(key, read(key));
            }
        }
    };
}
pub(super) use facts;
