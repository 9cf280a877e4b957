//! Where XRT is installed and which release it is, from the file system alone.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::icd::{self, Icd};
use crate::{os, text};

pub(super) const OPENCL: &str = "libxilinxopencl.so.2";
pub(super) const CORE: &str = "libxrt_core.so.2";
const NPU_PLUGIN: &str = "libxrt_driver_xdna.so.2";

/// A release of XRT, such as 2.25.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Release(pub u16, pub u16);

impl Release {
    /// From the name of one of its libraries, such as `libxrt_core.so.2.13.466`.
    pub(crate) fn of_library(library: &Path) -> Option<Self> {
        let real = library.canonicalize().ok()?;
        let mut numbers = text::file_name(&real).split_once(".so.")?.1.split('.');
        Some(Self(numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Installation {
    /// XRT's OpenCL library. Where it was not found, its bare name is left to the dynamic loader.
    pub opencl: PathBuf,
    /// The library that talks to the drivers.
    pub core: PathBuf,
    pub release: Option<Release>,
}

impl Installation {
    pub(crate) fn find() -> Self {
        let registered = icd::installed().into_iter().filter(Icd::is_xrt);
        let mut names = registered.map(|icd| icd.library).chain([OPENCL.into()]);
        let opencl = names.find_map(|name| search(name.as_ref()));
        let beside = || Some(opencl.as_ref()?.with_file_name(CORE)).filter(|core| core.is_file());
        // The releases that read XILINX_XRT load the core from there, whichever else there is.
        let core = core_in_variable().or_else(beside).or_else(|| search(CORE.as_ref()));
        Self {
            release: opencl.iter().chain(&core).find_map(|library| Release::of_library(library)),
            opencl: opencl.unwrap_or(OPENCL.into()),
            core: core.unwrap_or(CORE.into()),
        }
    }

    /// Returns the release and the place of both libraries, if they are of two releases.
    pub(crate) fn mixture(&self) -> Option<String> {
        let of_opencl = Release::of_library(&self.opencl)?;
        let of_core = Release::of_library(&self.core).filter(|&release| release != of_opencl)?;
        Some(format!(
            "the OpenCL library is that of XRT {of_opencl}, {}, and the core is that of XRT {of_core}, {}",
            text::path(&self.opencl),
            text::path(&self.core)
        ))
    }

    /// Returns the library that lets XRT see NPUs, if it is there.
    pub(crate) fn npu_plugin(&self) -> Option<PathBuf> {
        Some(self.core.with_file_name(NPU_PLUGIN)).filter(|plugin| plugin.is_file())
    }
}

pub(crate) fn variable() -> Option<PathBuf> {
    os::env_path("XILINX_XRT")
}

pub(super) fn core_in_variable() -> Option<PathBuf> {
    library_folders(&variable()?).map(|folder| folder.join(CORE)).find(|core| core.is_file())
}

fn library_folders(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    ["lib", "lib64"].map(|name| prefix.join(name)).into_iter()
}

/// Returns the file that a library's name or path stands for.
pub(crate) fn search(library: &Path) -> Option<PathBuf> {
    if library.components().count() > 1 {
        return library.is_file().then(|| library.to_owned());
    }
    let listed = os::env_path("LD_LIBRARY_PATH").unwrap_or_default();
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into();
    let usual = ["/usr/local", "/usr", "/opt/xilinx/xrt"].map(Path::new);
    std::env::split_paths(&listed)
        .filter(|folder| folder != Path::new(""))
        .chain(variable().iter().flat_map(|home| library_folders(home)))
        .chain([multiarch])
        .chain(usual.into_iter().flat_map(library_folders))
        .map(|folder| folder.join(library))
        .find(|file| file.is_file())
}
