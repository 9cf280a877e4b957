//! Builds binaries and hosts for tests, fixtures and benchmarks. It shares no code with xclmatch.

pub mod companions;
pub mod fixtures;
mod host;
mod kernel;
mod npu;
pub mod shells;
mod tree;
mod virtual_host;
mod xclbin;
mod xrt;

use std::path::{Path, PathBuf};

pub use host::{CardFiles, Host};
pub use kernel::Kernel;
pub use npu::{NpuDesign, npu_code};
pub use shells::Shell;
pub use tree::device_tree;
pub use virtual_host::{Download, VirtualHost, XRT_FLAGS, compile, on_virtual_cards};
pub use xclbin::{Xclbin, bit_file, elf, kind};
pub use xrt::Xrt;

/// Returns the top of the checkout.
pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// Where the real public binaries are, if they are anywhere.
pub fn corpus() -> PathBuf {
    let folder = std::env::var_os("XCLMATCH_CORPUS");
    let folder = folder.map_or(project().join("../shared/corpus"), PathBuf::from);
    folder.canonicalize().unwrap_or(folder)
}

/// Writes a file, and the folders above it.
pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
    let path = path.as_ref();
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
    path.to_owned()
}
