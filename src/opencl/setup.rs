//! Checks XRT's set-up before the first OpenCL call, because a half-installed XRT aborts the
//! process that lists platforms.

use std::ffi::{c_char, c_void};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::time::Duration;

use libloading::Library;

use super::icd::{self, Icd};
use crate::device::Emulation;
use crate::error::{Error, Problem};
use crate::os::{self, isolated::Isolated};
use crate::{Processor, text};

const START_LIMIT: Duration = Duration::from_secs(30);
const SOURCE_SETUP: &str = "run `source /opt/xilinx/xrt/setup.sh`, or set XILINX_XRT to the folder that holds lib/libxrt_core.so.2";

fn fault(message: impl std::fmt::Display, fix: impl AsRef<str>) -> Problem {
    Problem::new("", message).fix(fix)
}

pub(crate) fn loader() -> Result<(), Problem> {
    let own = std::env::var("OPENCL_DYLIB_PATH").unwrap_or_default();
    let mut names = own.split(';').filter(|name| !name.is_empty()).chain(["libOpenCL.so.1"]);
    // SAFETY: the OpenCL loader runs no vendor code until it is first called.
    match names.find_map(|name| unsafe { Library::new(name) }.ok()) {
        Some(library) => {
            std::mem::forget(library);
            Ok(())
        }
        None => Err(fault(
            "the OpenCL loader, libOpenCL.so.1, is not installed",
            "install ocl-icd-libopencl1",
        )),
    }
}

/// XRT's entries among the OpenCL vendors.
pub(crate) fn registered() -> Result<Vec<Icd>, Problem> {
    let icds: Vec<Icd> = icd::installed().into_iter().filter(Icd::is_xrt).collect();
    if icds.is_empty() {
        let folder = text::path(&icd::folder()).into_owned();
        return Err(fault(
            format!(
                "XRT is not registered with OpenCL: no .icd file in {folder} names libxilinxopencl"
            ),
            format!(
                "install XRT, then write `libxilinxopencl.so.2` into {folder}/xilinx.icd; OCL_ICD_VENDORS moves that folder"
            ),
        ));
    }
    Ok(icds)
}

/// The library that XRT will load from `XILINX_XRT`.
pub(crate) fn core() -> Result<PathBuf, Problem> {
    let is_arm = matches!(Processor::this(), Processor::Aarch64 | Processor::Arm);
    let home = os::env_path("XILINX_XRT").or_else(|| is_arm.then(|| "/usr".into()));
    let home = home
        .ok_or_else(|| fault("XILINX_XRT is not set, and XRT aborts without it", SOURCE_SETUP))?;
    // Recent releases use lib64 on some systems.
    let mut places =
        ["lib", "lib64"].into_iter().map(|lib| home.join(lib).join("libxrt_core.so.2"));
    if let Some(core) = places.find(|core| core.is_file()) {
        return Ok(core);
    }
    Err(fault(
        format!("XILINX_XRT is {}, which has no lib/libxrt_core.so.2", text::path(&home)),
        SOURCE_SETUP,
    ))
}

/// Starts XRT in a child process, which shows whatever the checks above cannot foresee.
pub(crate) fn starts(icd: &Icd) -> Result<(), Problem> {
    let core = core()?;
    let child = Isolated::spawn(|| load(&text::path(&core)).and_then(|_| start(&icd.library)));
    let outcome = child.map_err(|error| format!("cannot be tried in a child process: {error}"));
    let outcome = outcome.and_then(|child| child.finish(START_LIMIT).explained());
    outcome.and_then(|started| started).map_err(|fate| {
        fault(
            format!("XRT's {} {fate}", icd.library),
            "install XRT again, and check that XILINX_XRT, LD_LIBRARY_PATH and the .icd file all name that one installation",
        )
    })
}

fn unloadable(error: libloading::Error) -> String {
    let cause =
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
    format!("cannot be loaded: {cause}")
}

/// Only for a child process. The library is never unloaded.
fn load(library: &str) -> Result<ManuallyDrop<Library>, String> {
    // SAFETY: whatever its initialisers do, they do to a process made for that.
    unsafe { Library::new(library) }.map(ManuallyDrop::new).map_err(unloadable)
}

/// Does what the OpenCL loader does first with a vendor library, but says why it fails, where the
/// loader passes over the library without a word.
pub(super) fn start(library: &str) -> Result<(), String> {
    const NO_PLATFORM: i32 = -1001;
    type Lookup = unsafe extern "C" fn(*const c_char) -> Option<ListPlatforms>;
    type ListPlatforms = unsafe extern "C" fn(u32, *mut *mut c_void, *mut u32) -> i32;
    let library = load(library)?;
    // SAFETY: the two signatures are those of the cl_khr_icd extension.
    let code = unsafe {
        let lookup = library.get::<Lookup>("clGetExtensionFunctionAddress").map_err(unloadable)?;
        lookup(c"clIcdGetPlatformIDsKHR".as_ptr()).map(|list| list(0, std::ptr::null_mut(), &mut 0))
    };
    match code {
        None | Some(0 | NO_PLATFORM) => Ok(()),
        Some(code) => Err(format!("refused to list its platforms (OpenCL error {code})")),
    }
}

/// Everything that can be told without running XRT. Gives XRT's vendor entries.
pub(crate) fn check() -> Result<Vec<Icd>, Error> {
    let checked = Emulation::selected().and_then(|_| loader()).and_then(|()| registered());
    checked.and_then(|icds| core().map(|_| icds)).map_err(into_error)
}

pub(super) fn into_error(problem: Problem) -> Error {
    Error::Setup(problem.to_string())
}
