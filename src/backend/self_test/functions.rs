//! Calls the functions of a vendor's library that only `gpuq test` needs. Unlike those in a backend's `bindings.rs`, they
//! are looked up when they are called, so they do not slow down the other commands.
#![allow(unsafe_code)]

use std::ffi::c_void;

use super::device::Tested;
use crate::backend::call::Caller;
use crate::backend::reporter::Reporter;
use crate::backend::test_protocol::{Problem, ProblemKind};

/// An opaque handle or a device address.
pub type Handle = usize;

/// The descriptions of a library's error codes.
pub struct Errors {
    /// The errors that prove nothing about the GPU, such as a lack of memory.
    pub inconclusive: &'static [(i64, &'static str)],
    /// The errors that show a fault of the GPU, whichever call returns them.
    pub faults: &'static [(i64, &'static str)],
}

type Find = Box<dyn Fn(&str) -> Option<*const c_void>>;

pub struct Functions<'a> {
    find: Find,
    reporter: &'a Reporter,
    errors: &'static Errors,
}

/// Returns a function that finds the symbols of a library.
pub fn symbols_of(library: libloading::Library) -> Find {
    // SAFETY: only the symbol's address is read. The closure owns the library, so the address stays valid.
    Box::new(move |name| unsafe { library.get::<*const c_void>(name.as_bytes()) }.ok().map(|symbol| *symbol))
}

impl<'a> Functions<'a> {
    pub fn new(find: Find, reporter: &'a Reporter, errors: &'static Errors) -> Functions<'a> {
        // The library must never be closed, because its threads may still be running.
        let find: &'static Find = Box::leak(Box::new(find));
        Functions { find: Box::new(find), reporter, errors }
    }

    /// Announces the call, passes the function's address to `call`, and checks the status code that `call` returns.
    pub fn invoke(&self, name: &'static str, call: &mut dyn FnMut(*const c_void) -> i32) -> Tested<()> {
        let (address, mut code) = ((self.find)(name).filter(|address| !address.is_null()), 0);
        let caller = |meanings| Caller { reporter: self.reporter, meanings };
        caller(&[]).invoke(name, address, |address| {
            code = call(address).into();
            0
        })?;
        let lists = [(ProblemKind::Inconclusive, self.errors.inconclusive), (ProblemKind::Fault, self.errors.faults)];
        let listed = lists.into_iter().find(|(_, meanings)| meanings.iter().any(|(known, _)| *known == code));
        let (kind, meanings) = listed.unwrap_or((ProblemKind::Error, &[]));
        caller(meanings).check_status(name, code).map_err(|error| Problem { kind, ..error.into() })
    }
}

/// Declares a struct that wraps [`Functions`], with an unsafe method for each C function. Each function returns a status
/// code, except those after `=>`, which return a handle and write the status to an extra last parameter.
macro_rules! functions {
    (
        struct $api:ident;
        $($name:ident($($parameter:ident: $type:ty),*);)*
        $(=> $($creator:ident($($input:ident: $input_type:ty),*);)*)?
    ) => {
        struct $api<'a>($crate::backend::self_test::functions::Functions<'a>);

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $api<'_> {
            $(unsafe fn $name(&self, $($parameter: $type),*) -> Tested<()> {
                type Function = unsafe extern "C" fn($($type),*) -> i32;
                // SAFETY: the declaration matches the vendor's header, and the caller vouches for the arguments.
                self.0.invoke(stringify!($name), &mut |address| unsafe {
                    std::mem::transmute::<*const std::ffi::c_void, Function>(address)($($parameter),*)
                })
            })*
            $($(unsafe fn $creator(&self, $($input: $input_type),*) -> Tested<Handle> {
                type Function = unsafe extern "C" fn($($input_type,)* *mut i32) -> Handle;
                let mut handle = 0;
                // SAFETY: the declaration matches the vendor's header, and the caller vouches for the arguments.
                self.0.invoke(stringify!($creator), &mut |address| unsafe {
                    let mut status = 0;
                    handle = std::mem::transmute::<*const std::ffi::c_void, Function>(address)($($input,)* &mut status);
                    status
                })?;
                Ok(handle)
            })*)?
        }
    };
}

pub(crate) use functions;

/// Runs a call that writes one value to an output parameter, and returns that value.
pub fn written<T: Default>(call: impl FnOnce(&mut T) -> Tested<()>) -> Tested<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// Turns host memory that a runtime allocated into a slice of zeros.
///
/// # Safety
///
/// `address` must be null, or point to `words` aligned words that are never freed and that nothing else refers to.
pub unsafe fn pinned(address: Handle, words: usize) -> Tested<&'static mut [u32]> {
    let start = std::ptr::NonNull::new(address as *mut u32).ok_or(Problem::unknown("no host memory was allocated"))?;
    // SAFETY: the caller guarantees the size and the lifetime, and the memory is initialized before it is borrowed.
    unsafe {
        start.write_bytes(0, words);
        Ok(std::slice::from_raw_parts_mut(start.as_ptr(), words))
    }
}
