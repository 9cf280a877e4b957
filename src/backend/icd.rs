//! The vendor libraries that the OpenCL loader would load, found as it finds them.

use std::path::{Path, PathBuf};

use crate::{input, limits, os, text};

/// One registered vendor library.
#[derive(Debug, Clone)]
pub(crate) struct Icd {
    /// The `.icd` file, or the variable that names the library.
    pub origin: PathBuf,
    pub library: String,
}

impl Icd {
    pub(crate) fn is_xrt(&self) -> bool {
        self.library.contains("xilinxopencl")
    }

    fn read(file: PathBuf) -> Option<Self> {
        let content = String::from_utf8(input::read(&file, limits::CONFIG).ok()?).ok()?;
        Some(Self { library: content.lines().next()?.to_owned(), origin: file })
    }
}

/// Returns the folder that holds the `.icd` files.
pub(crate) fn folder() -> PathBuf {
    let chosen = os::env_path("OCL_ICD_VENDORS").filter(|path| path.is_dir());
    chosen
        .or_else(|| os::env_path("OPENCL_VENDOR_PATH"))
        .unwrap_or_else(|| "/etc/OpenCL/vendors".into())
}

pub(crate) fn installed() -> Vec<Icd> {
    // OpenCL's loader takes this ending only in lower case.
    let is_icd_file = |path: &Path| path.extension().is_some_and(|ending| ending == "icd");
    let named = |variable: &str, library: PathBuf| Icd {
        origin: variable.into(),
        library: text::path(&library).into(),
    };
    let mut icds: Vec<Icd> = match os::env_path("OCL_ICD_VENDORS").filter(|path| !path.is_dir()) {
        Some(file) if is_icd_file(&file) => {
            Icd::read(folder().join(&file)).or_else(|| Icd::read(file)).into_iter().collect()
        }
        Some(library) => vec![named("OCL_ICD_VENDORS", library)],
        None => os::children(&folder())
            .into_iter()
            .filter(|path| is_icd_file(path))
            .filter_map(Icd::read)
            .collect(),
    };
    if let Some(list) = os::env_path("OCL_ICD_FILENAMES") {
        icds.extend(
            std::env::split_paths(&list).map(|library| named("OCL_ICD_FILENAMES", library)),
        );
    }
    icds
}
