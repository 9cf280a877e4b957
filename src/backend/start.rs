//! Starts XRT so that a broken installation is an error, where XRT itself would abort.
//!
//! Its libraries are first loaded in a fresh process. Then its core is loaded here, before
//! anything else, since without the core XRT aborts while it tries to print an error. Last, its
//! own `clGetPlatformIDs` is called, which catches what the entry point for the OpenCL loader
//! lets through.

use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{io, ptr};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_NOW};
use nix::libc;
use opencl3::error_codes::{CL_DEVICE_NOT_FOUND, CL_SUCCESS};
use opencl3::platform::Platform;
use opencl3::types::cl_platform_id;
use serde::{Deserialize, Serialize};

use super::installation::{self, CORE, Installation, OPENCL, Release};
use crate::device::{Emulation, zocl};
use crate::error::Error;
use crate::os::helper::{Helper, HelperFailure};
use crate::os::shortage::Shortage;
use crate::text;

pub(crate) const START_LIMIT: Duration = Duration::from_secs(30);

/// Why XRT does not start.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum StartFault {
    NotInstalled,
    /// It failed, and XILINX_XRT is unset or does not lead to its core.
    Variable {
        home: Option<String>,
    },
    /// The dynamic loader's words.
    Unloadable(String),
    Failed {
        code: i32,
    },
    Died(HelperFailure),
    Unspawnable(String),
    NoLoader,
    Short(Shortage),
}

impl StartFault {
    pub(super) fn of_spawn(error: &io::Error) -> Self {
        match Shortage::of_spawn(error) {
            Some(shortage) => Self::Short(shortage),
            None => Self::Unspawnable(error.to_string()),
        }
    }

    /// A shortage outranks whatever it has caused.
    pub(super) fn or_shortage(self) -> Self {
        Shortage::now().map_or(self, Self::Short)
    }

    pub(crate) fn problem(&self) -> Error {
        // A mode that XRT does not know is behind whatever else went wrong.
        if let Err(problem) = Emulation::selected() {
            return problem;
        }
        const SET_VARIABLE: &str = "run `source /opt/xilinx/xrt/setup.sh`, or set XILINX_XRT to \
                                    the folder that holds lib/libxrt_core.so.2";
        const REINSTALL: &str = "install XRT again, and check that XILINX_XRT, LD_LIBRARY_PATH \
                                 and any .icd file all name that one installation";
        let (message, fix) = match self {
            Self::NotInstalled => (
                format!("XRT is not installed: {OPENCL} was not found"),
                "install XRT, or add its lib folder to LD_LIBRARY_PATH",
            ),
            Self::Variable { home: None } => (
                "XILINX_XRT is not set, and this release of XRT does not start without it".into(),
                SET_VARIABLE,
            ),
            Self::Variable { home: Some(home) } => {
                (format!("XILINX_XRT is {home}, which has no lib/{CORE}"), SET_VARIABLE)
            }
            Self::Unloadable(cause) => (format!("XRT cannot be loaded: {cause}"), REINSTALL),
            Self::Failed { code } => {
                (format!("XRT failed to start (OpenCL error {code})"), REINSTALL)
            }
            Self::Died(failure) => (format!("XRT, while starting, {failure}"), REINSTALL),
            Self::Unspawnable(cause) => (
                format!("cannot start a process for XRT: {cause}"),
                "check that /proc is mounted, and that this process may start others",
            ),
            Self::NoLoader => (
                "the OpenCL loader, libOpenCL.so.1, is not installed".into(),
                "install ocl-icd-libopencl1",
            ),
            Self::Short(shortage) => shortage.cause_and_fix(),
        };
        Error::setup(message).with_fix(fix)
    }
}

impl From<StartFault> for Error {
    fn from(fault: StartFault) -> Self {
        fault.problem()
    }
}

/// XRT, running in this process.
pub(super) struct Started {
    /// XRT has none while it sees no device.
    pub platform: Option<Platform>,
    pub release: Option<Release>,
}

/// Loads XRT's libraries in a shell, which shows whether that alone crashes a process.
pub(super) fn try_in_a_shell(xrt: &Installation) -> Result<(), StartFault> {
    let script = r#"ulimit -c 0; LD_PRELOAD="$LD_PRELOAD $0 $1" exec /bin/sh -c 'echo null >&0'"#;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script]).arg(&xrt.core).arg(&xrt.opencl);
    match Helper::spawn(shell) {
        Ok(mut helper) => helper.receive(START_LIMIT).map_err(StartFault::Died),
        // An image with no shell in it has nothing to try XRT in.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(StartFault::of_spawn(&error)),
    }
}

pub(super) fn in_this_process(xrt: &Installation) -> Result<Started, StartFault> {
    type ListPlatforms = unsafe extern "C" fn(u32, *mut cl_platform_id, *mut u32) -> i32;
    let unloadable = |error: libloading::Error| {
        if xrt.opencl == Path::new(OPENCL) {
            StartFault::NotInstalled
        } else {
            StartFault::Unloadable(loader_message(&error))
        }
    };
    match Emulation::selected() {
        Ok(None) => {
            load(CORE, &xrt.core, RTLD_NOW | RTLD_GLOBAL).map_err(unloadable)?;
        }
        // Emulation has a core of its own, and only a helper ever starts it.
        Ok(Some(_)) => {}
        Err(_) => return Err(StartFault::Failed { code: CL_DEVICE_NOT_FOUND }),
    }
    let opencl = load(OPENCL, &xrt.opencl, RTLD_LAZY).map_err(unloadable)?;
    // SAFETY: this is the function's signature in the OpenCL standard.
    let list = *unsafe { opencl.get::<ListPlatforms>("clGetPlatformIDs") }.map_err(unloadable)?;
    let mut id = ptr::null_mut();
    // SAFETY: there is room for the one platform that is asked for.
    let code = unsafe { list(1, &mut id, ptr::null_mut()) };
    let release = file_of(list as *const c_void).and_then(|file| Release::of_library(&file));
    match (code, misleading_variable()) {
        (CL_SUCCESS, _) => Ok(Started { platform: Some(Platform::new(id)), release }),
        // XRT finds no device where the variable names a folder that lacks its core.
        (CL_DEVICE_NOT_FOUND, Some(StartFault::Variable { home: None }) | None) => {
            Ok(Started { platform: None, release })
        }
        (code, fault) => Err(fault.unwrap_or(StartFault::Failed { code })),
    }
}

fn misleading_variable() -> Option<StartFault> {
    let home = installation::variable().map(|home| text::path(&home).into_owned());
    installation::core_in_variable().is_none().then_some(StartFault::Variable { home })
}

/// Returns the fault to blame where the host's own XRT has opened nothing, if XILINX_XRT is to
/// blame: XRT has then not even come as far as loading its core.
pub(super) fn variable_fault() -> Option<StartFault> {
    let is_emulating = !matches!(Emulation::selected(), Ok(None));
    if is_loaded() && !is_emulating && loaded(CORE).is_none() {
        misleading_variable()
    } else {
        None
    }
}

/// Returns the fault to blame where XRT lists nothing on an edge board. Without XILINX_XRT, its
/// older edge builds look for their core in /usr/lib alone, and go on in silence if it is not
/// there.
pub(super) fn edge_variable_fault(release: Option<Release>) -> Option<StartFault> {
    let is_edge_build = cfg!(any(target_arch = "aarch64", target_arch = "arm"));
    let is_older = release.is_some_and(|release| release < Release(2, 20));
    let has_board = !zocl::render_nodes("/".as_ref()).is_empty();
    let lacks_core = !Path::new("/usr/lib").join(CORE).exists();
    if is_edge_build && is_older && has_board && lacks_core { misleading_variable() } else { None }
}

/// Checks for the library through which opencl3, and so the host, makes its calls.
pub(crate) fn check_loader() -> Result<(), StartFault> {
    let own = std::env::var("OPENCL_DYLIB_PATH").unwrap_or_default();
    let mut names = own.split(';').filter(|name| !name.is_empty()).chain(["libOpenCL.so.1"]);
    let is_there = names.any(|name| load(name, name.as_ref(), RTLD_LAZY).is_ok());
    if is_there { Ok(()) } else { Err(StartFault::NoLoader) }
}

/// Returns true if XRT is in this process.
pub(crate) fn is_loaded() -> bool {
    loaded("libxrt_coreutil.so.2").is_some()
}

pub(super) fn loaded(name: &str) -> Option<Library> {
    // SAFETY: this loads nothing, and so runs no initialiser.
    unsafe { Library::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

/// The library of this name that the process has already, or else `file`. It is never unloaded.
pub(super) fn load(
    name: &str,
    file: &Path,
    flags: i32,
) -> Result<ManuallyDrop<Library>, libloading::Error> {
    let library = match loaded(name) {
        Some(library) => library,
        // SAFETY: the initialisers have been tried in another process, or this one is made for that.
        None => unsafe { Library::open(Some(file), flags) }?,
    };
    Ok(ManuallyDrop::new(library))
}

pub(super) fn loader_message(error: &libloading::Error) -> String {
    std::error::Error::source(error).unwrap_or(error).to_string()
}

/// Returns the library that holds a function.
fn file_of(function: *const c_void) -> Option<PathBuf> {
    // SAFETY: the structure is plain data, and the name that `dladdr` puts in it is a string.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        let name = (libc::dladdr(function, &mut info) != 0).then_some(info.dli_fname)?;
        Some(std::ffi::CStr::from_ptr(name).to_str().ok()?.into())
    }
}
