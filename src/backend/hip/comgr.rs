//! Compiles the kernels of `gpuq test` with comgr, AMD's compiler library, on which HIP itself depends.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char};
use std::path::Path;
use std::ptr::null_mut;

use crate::backend::reporter::Reporter;
use crate::backend::self_test::device::{SOURCE, Tested};
use crate::backend::self_test::functions::{Errors, Functions, Handle, functions, symbols_of, written};
use crate::backend::test_protocol::Problem;
use crate::model::BackendReport;
use crate::os::{self, LibraryNames};

pub const NOT_FOUND: &str = "comgr was not found";
pub const INSTALL: &str = if cfg!(windows) {
    "reinstall AMD's driver"
} else {
    "install ROCm's package comgr (on Debian and Ubuntu, libamd-comgr2 or libamd-comgr3)"
};

const NAMES: LibraryNames = LibraryNames::of(
    &["libamd_comgr.so.3", "libamd_comgr.so.2"],
    &["amd_comgr_3.dll", "amd_comgr_2.dll", "amd_comgr.dll"],
);
/// The first HIP version, 6.4, that uses comgr 3. An older HIP cannot load the code objects that comgr 3 produces.
const FIRST_HIP_WITH_COMGR_3: i32 = 60_400_000;

const OPENCL_1_2: u32 = 1;
const SOURCE_DATA: u32 = 1;
const EXECUTABLE_DATA: u32 = 8;

static ERRORS: Errors =
    Errors { inconclusive: &[(1, "error"), (2, "invalid argument"), (3, "out of resources")], faults: &[] };

functions! {
    struct Comgr;
    amd_comgr_get_version(major: *mut usize, minor: *mut usize);
    amd_comgr_create_action_info(info: *mut Handle);
    amd_comgr_action_info_set_language(info: Handle, language: u32);
    amd_comgr_action_info_set_isa_name(info: Handle, name: *const c_char);
    amd_comgr_action_info_set_option_list(info: Handle, options: *const *const c_char, count: usize);
    amd_comgr_create_data(kind: u32, data: *mut Handle);
    amd_comgr_set_data(data: Handle, size: usize, bytes: *const u8);
    amd_comgr_set_data_name(data: Handle, name: *const c_char);
    amd_comgr_create_data_set(set: *mut Handle);
    amd_comgr_data_set_add(set: Handle, data: Handle);
    amd_comgr_do_action(action: u32, info: Handle, input: Handle, output: Handle);
    amd_comgr_action_data_get_data(set: Handle, kind: u32, index: usize, data: *mut Handle);
    amd_comgr_get_data(data: Handle, size: *mut usize, bytes: *mut u8);
}

/// Returns the advice to install comgr, if that library is absent and so may be why HIP lists no GPU on Linux.
pub fn missing_compiler(hip: &BackendReport) -> Option<String> {
    const NO_DEVICE: i64 = 100;
    let library = Path::new(hip.library.as_ref().filter(|_| hip.code == Some(NO_DEVICE) && !cfg!(windows))?);
    let exists = |name: &&str| library.with_file_name(name).exists() || os::library_exists(name.as_ref());
    (!os::library_names(&NAMES).iter().any(exists)).then(|| format!("HIP lists no GPU, and {NOT_FOUND}; {INSTALL}"))
}

/// Loads the comgr that belongs to a HIP library: preferably the one in the same directory.
fn load(hip: &Path, hip_version: i32) -> Tested<libloading::Library> {
    let mut names: Vec<String> = os::library_names(&NAMES).iter().map(|&name| name.into()).collect();
    names.rotate_left(usize::from(hip_version < FIRST_HIP_WITH_COMGR_3));
    // In AMD's SDK for Windows, the name has the version of HIP.
    let (major, minor) = (hip_version / 10_000_000, hip_version / 100_000 % 100);
    names.extend(cfg!(windows).then(|| format!("amd_comgr{major:02}{minor:02}.dll")));
    let beside = names.iter().map(|name| hip.with_file_name(name));
    let mut candidates = beside.chain(names.iter().map(Into::into));
    candidates.find_map(|path| Some(os::open_library(&path).ok()?.0)).ok_or(Problem::unknown(NOT_FOUND))
}

/// Returns the code object for `target`, such as `gfx90a`.
pub fn compile(hip: &Path, hip_version: i32, target: &str, reporter: &Reporter) -> Tested<Vec<u8>> {
    let comgr = Comgr(Functions::new(symbols_of(load(hip, hip_version)?), reporter, &ERRORS));
    let isa = CString::new(format!("amdgcn-amd-amdhsa--{target}")).unwrap_or_default();
    let options = [c"-O3", c"-nogpulib", c"-cl-no-stdinc", c"-DGPUQ_HIP"].map(|option| option.as_ptr());
    // SAFETY: each string ends with a NUL or has its size passed with it, and each output is a local of the declared
    // type. The last call writes as many bytes as the call before it reported.
    unsafe {
        // This function returns nothing, so its status is meaningless.
        let mut major = 0;
        let _ = comgr.amd_comgr_get_version(&mut major, &mut 0);
        let info = written(|info| comgr.amd_comgr_create_action_info(info))?;
        comgr.amd_comgr_action_info_set_language(info, OPENCL_1_2)?;
        comgr.amd_comgr_action_info_set_isa_name(info, isa.as_ptr()).map_err(|problem| problem.during(target))?;
        let source = written(|data| comgr.amd_comgr_create_data(SOURCE_DATA, data))?;
        comgr.amd_comgr_set_data(source, SOURCE.len(), SOURCE.as_ptr())?;
        comgr.amd_comgr_set_data_name(source, c"kernels.cl".as_ptr())?;
        let mut set = written(|set| comgr.amd_comgr_create_data_set(set))?;
        comgr.amd_comgr_data_set_add(set, source)?;
        // The actions compile to bitcode, generate code and link. comgr 3 renumbered them.
        let actions = if major < 3 { [2, 6, 9] } else { [2, 4, 7] };
        for (action, option_count) in actions.into_iter().zip([options.len(), 2, 0]) {
            comgr.amd_comgr_action_info_set_option_list(info, options.as_ptr(), option_count)?;
            let output = written(|set| comgr.amd_comgr_create_data_set(set))?;
            comgr.amd_comgr_do_action(action, info, set, output)?;
            set = output;
        }
        let code = written(|data| comgr.amd_comgr_action_data_get_data(set, EXECUTABLE_DATA, 0, data))?;
        let mut size = written(|size| comgr.amd_comgr_get_data(code, size, null_mut()))?;
        let mut bytes = vec![0; size];
        comgr.amd_comgr_get_data(code, &mut size, bytes.as_mut_ptr()).map(|()| bytes)
    }
}
