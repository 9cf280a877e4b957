//! Builds binaries and hosts for tests, fixtures and benchmarks. It shares no code with xclmatch.

pub mod assembler;
pub mod companions;
pub mod fixtures;
mod host;
pub mod instructions;
mod kernel;
pub mod launch_cases;
mod layout;
mod needs;
mod npu;
mod record;
pub mod shells;
mod tree;
mod virtual_host;
mod xclbin;
mod xrt;

use std::path::{Path, PathBuf};

pub use host::{CardFiles, Host};
pub use kernel::Kernel;
pub use needs::{Need, skip};
pub use npu::{NpuDesign, npu_code};
pub use shells::Shell;
pub use tree::device_tree;
pub use virtual_host::{Download, VirtualHost, XRT_FLAGS, compile, on_virtual_cards};
pub use xclbin::{Xclbin, bit_file, clock_table, elf, header, kind};
pub use xrt::Xrt;

/// Returns the top of the checkout.
pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// Returns the folder of the real public binaries, which need not exist.
pub fn corpus() -> PathBuf {
    let folder = match std::env::var_os("XCLMATCH_CORPUS") {
        Some(named) => PathBuf::from(named),
        None => project().join("../shared/corpus"),
    };
    folder.canonicalize().unwrap_or(folder)
}

/// Writes a file, and the folders above it.
pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
    let path = path.as_ref();
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
    path.to_owned()
}
