//! A probe's end of the protocol, and the macro that declares facts beside their readers.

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

    /// Write errors are ignored: they mean that the parent is gone, and its end kills this process.
    pub fn send(&self, event: &Event) {
        let mut channel = self.channel.borrow_mut();
        let _ = serde_json::to_writer(&mut *channel, event);
        let _ = channel.write_all(b"\n");
    }

    pub fn send_now(&self, event: &Event) {
        self.send(event);
        let _ = self.channel.borrow_mut().flush();
    }

    /// Hands over all that was learnt, since the call that follows may never return.
    pub fn announce(&self, call: &str) {
        if self.last_call.replace(call.into()) != call {
            self.send(&Event::Call(call.into()));
        }
        let _ = self.channel.borrow_mut().flush();
    }

    /// Waits for the other probe if the request says so, and returns whether it did.
    pub fn wait_for_turn(&self) -> bool {
        if self.request.waits {
            self.send_now(&Event::Paused);
            os::wait_until_resumed(self.channel.borrow().get_ref());
        }
        self.request.waits
    }

    /// The keys that the question needs, for a source whose calls are costly.
    pub fn wanted<'k>(&self, keys: impl IntoIterator<Item = &'k KeyInfo>) -> Vec<&'k KeyInfo> {
        let is_wanted = |key: &&KeyInfo| match &self.request.keys {
            Some(names) => names.iter().any(|name| name == key.name()),
            None => true,
        };
        keys.into_iter().filter(|key| self.request.slow || !key.row.is_slow).filter(is_wanted).collect()
    }

    pub fn device(&self, index: u32) -> DeviceSink<'_> {
        DeviceSink { reporter: self, id: DeviceId(index, None) }
    }
}

/// The table's keys without those that are read at another time. A new row is among them unless it is listed elsewhere,
/// or is an active one, which only an active probe may read.
pub fn all_but(table: &'static [KeyInfo], elsewhere: &[&[&KeyInfo]]) -> Vec<&'static KeyInfo> {
    table.iter().filter(|key| !key.is_active() && !elsewhere.iter().any(|keys| keys.contains(key))).collect()
}

/// Where the facts of one device go.
#[derive(Clone, Copy)]
pub struct DeviceSink<'a> {
    pub reporter: &'a Reporter,
    id: DeviceId,
}

impl<'a> DeviceSink<'a> {
    pub fn subdevice(self, subindex: u32) -> DeviceSink<'a> {
        DeviceSink { id: DeviceId(self.id.0, Some(subindex)), ..self }
    }

    /// For a fact that its row's reader cannot give.
    pub fn put<T: KeyType>(self, key: Key<T>, reading: Reading<T>) {
        self.send(&key, reading.map(T::into_value));
    }

    /// A key that does not apply is left out.
    pub fn send(self, key: &KeyInfo, fact: Fact) {
        let event = match fact {
            Ok(value) => Event::Known(self.id, key.name().into(), value),
            Err(missing) if missing.kind() == MissingKind::NotApplicable => return,
            Err(missing) => Event::Unknown(self.id, key.name().into(), missing.cause(), missing.to_string()),
        };
        self.reporter.send(&event);
    }
}

/// As `keys!`, with an expression after each row that reads the fact. A `?` in it gives the reason for an absence.
///
/// It also declares `put(sink, reader, keys)`, which reads those of the table's keys in turn, and reports each.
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
