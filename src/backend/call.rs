//! Helpers for calling a function of a vendor's C library, and for converting its results and error codes.

use std::cell::OnceCell;
use std::ffi::c_char;

use super::protocol::{Failure, FailureKind, MAX_DEVICES};
use super::reporter::Reporter;
use super::test_protocol::{Problem, ProblemKind};
use crate::model::Missing;

pub type Outcome<T> = Result<T, CallError>;

#[derive(Clone, Copy, Debug)]
pub struct CallError {
    call: &'static str,
    cause: Cause,
}

#[derive(Clone, Copy, Debug)]
enum Cause {
    NoSymbol,
    NotOffered,
    Returned { code: i64, meaning: Option<&'static str> },
    ImplausibleCount(i64),
}

impl CallError {
    /// Returns the error for an extension that the driver does not advertise.
    pub fn not_offered(extension: &'static str) -> CallError {
        CallError { call: extension, cause: Cause::NotOffered }
    }

    pub fn code(&self) -> Option<i64> {
        if let Cause::Returned { code, .. } = self.cause { Some(code) } else { None }
    }

    pub fn is_missing_symbol(&self) -> bool {
        matches!(self.cause, Cause::NoSymbol)
    }
}

impl From<CallError> for Missing {
    fn from(CallError { call, cause }: CallError) -> Missing {
        match cause {
            Cause::NoSymbol => Missing::library_lacks(call),
            Cause::NotOffered => Missing::driver_lacks(call),
            Cause::ImplausibleCount(count) => Missing::other(format!("{call} reports an implausible count of {count}")),
            Cause::Returned { code, meaning } => Missing::call_failed(call, code, meaning),
        }
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Failure {
        let kind = match error.cause {
            Cause::NoSymbol => FailureKind::Incomplete,
            Cause::ImplausibleCount(_) => FailureKind::Implausible,
            Cause::NotOffered | Cause::Returned { .. } => FailureKind::Error,
        };
        Failure { kind, message: Missing::from(error).to_string(), call: Some(error.call.into()), code: error.code() }
    }
}

impl From<CallError> for Problem {
    fn from(error: CallError) -> Problem {
        let kind = if error.is_missing_symbol() { ProblemKind::Inconclusive } else { ProblemKind::Error };
        Problem::new(kind, Missing::from(error).to_string())
    }
}

/// Calls the functions of one library, and converts their status codes to an [`Outcome`]. The function's name is sent
/// to the parent process before each call, so that the parent can report which call crashed or hung.
pub struct Caller<'a> {
    pub reporter: &'a Reporter,
    /// Descriptions of the library's most common error codes.
    pub meanings: &'static [(i64, &'static str)],
}

impl Caller<'_> {
    pub fn invoke<F>(&self, call: &'static str, function: Option<F>, invoke: impl FnOnce(F) -> i64) -> Outcome<()> {
        let function = function.ok_or(CallError { call, cause: Cause::NoSymbol })?;
        self.reporter.announce(call);
        self.check_status(call, invoke(function))
    }

    /// Converts a status code to an [`Outcome`]. Call this directly for a status that the library returns in a struct.
    pub fn check_status(&self, call: &'static str, code: i64) -> Outcome<()> {
        let meaning = self.meanings.iter().find(|known| known.0 == code).map(|known| known.1);
        if code == 0 { Ok(()) } else { Err(CallError { call, cause: Cause::Returned { code, meaning } }) }
    }
}

/// Calls a function of `$api.library` through `$api.caller`. The macro must be used in an `unsafe` block.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        $api.caller.invoke(stringify!($function), $api.library.$function.as_ref().ok(), |function| {
            i64::from(function($($argument),*))
        })
    };
}
pub(super) use call;

/// Runs a call that writes its result to an output parameter, and returns that result.
pub fn filled<T>(mut result: T, call: impl FnOnce(&mut T) -> Outcome<()>) -> Outcome<T> {
    call(&mut result).map(|()| result)
}

/// Runs `call` the first time, and returns the cached result afterwards. This avoids repeating a call whose result
/// several keys need.
pub fn once<T, E: Clone>(result: &OnceCell<Result<T, E>>, call: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
    result.get_or_init(call).as_ref().map_err(Clone::clone)
}

/// A device's free and total memory in bytes, as a runtime reports them.
#[derive(Clone, Copy, Default)]
pub struct Memory<T> {
    pub free: T,
    pub total: T,
}

/// The indices of a runtime's other devices, split by whether this device can access their memory (peer-to-peer).
#[derive(Clone, Default)]
pub struct Peers {
    pub accessible: Vec<u32>,
    pub inaccessible: Vec<u32>,
}

impl Peers {
    pub fn ask<Handle>(
        own_index: u32,
        all: impl Iterator<Item = (u32, Handle)>,
        can_access: impl Fn(Handle) -> Outcome<bool>,
    ) -> Outcome<Peers> {
        let mut peers = Peers::default();
        for (index, handle) in all.filter(|(index, _)| *index != own_index) {
            let list = if can_access(handle)? { &mut peers.accessible } else { &mut peers.inaccessible };
            list.push(index);
        }
        Ok(peers)
    }
}

/// Returns a count that a library reported, or an error if it is negative or above `max`. The result is safe to use as
/// an allocation size or a loop bound.
pub fn plausible(call: &'static str, count: impl Into<i64>, max: u32) -> Outcome<u32> {
    let count = count.into();
    let error = CallError { call, cause: Cause::ImplausibleCount(count) };
    u32::try_from(count).ok().filter(|&count| count <= max).ok_or(error)
}

pub fn device_count(call: &'static str, count: impl Into<i64>) -> Outcome<u32> {
    plausible(call, count, MAX_DEVICES)
}

/// Converts a fixed-size C string, which may lack its terminating NUL or contain invalid UTF-8.
pub fn text(characters: &[c_char]) -> String {
    text_of_bytes(&bytes(characters))
}

pub fn text_of_bytes(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// Converts C characters to bytes. `c_char` is signed on x86-64 and unsigned on aarch64.
pub fn bytes(characters: &[c_char]) -> Vec<u8> {
    characters.iter().map(|character| character.to_ne_bytes()[0]).collect()
}

/// Formats bytes as a UUID in the 8-4-4-4-12 form, starting with byte 0.
pub fn uuid_text(bytes: &[u8]) -> String {
    let digits = |(position, byte)| format!("{}{byte:02x}", if matches!(position, 4 | 6 | 8 | 10) { "-" } else { "" });
    bytes.iter().enumerate().map(digits).collect()
}

/// Returns the names of the bits that are set, where `names[0]` is the name of bit 0. A bit with no name is given in
/// hexadecimal.
pub fn flag_names(flags: impl Into<u64>, names: &[&str]) -> Vec<String> {
    let flags = flags.into();
    let name = |bit: usize| names.get(bit).map_or_else(|| format!("{:#x}", 1u64 << bit), |name| (*name).into());
    (0..64).filter(|bit| flags >> bit & 1 == 1).map(name).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_unknown_flag_is_kept_in_hex() {
        assert_eq!(super::flag_names(0b10010u32, &["a", "b"]), ["b", "0x10"]);
    }
}
