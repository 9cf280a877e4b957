//! A host tree that real XRT takes for this machine, through the preloaded virtual driver.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use tempfile::TempDir;

use crate::{CardFiles, Host, Shell, project, write};

const LIBRARIES: &str = "/usr/lib/x86_64-linux-gnu";

/// Builds the virtual driver, once a process.
fn driver() -> &'static Path {
    static DRIVER: OnceLock<PathBuf> = OnceLock::new();
    DRIVER.get_or_init(|| {
        assert!(
            Path::new(LIBRARIES).join("libxrt_core.so.2").exists(),
            "XRT is missing; scripts/test installs it"
        );
        // A folder of its own, so that a running `cargo bench` or `cargo run` is not waited for.
        let target = project().join("target/virtual-card");
        let mut build = Command::new(env!("CARGO"));
        build.current_dir(project()).args([
            "build",
            "--quiet",
            "--release",
            "--package",
            "virtual-card",
            "--target-dir",
        ]);
        assert!(build.arg(&target).status().unwrap().success());
        target.join("release/libvirtual_card.so")
    })
}

/// The flags that build a program against XRT's native API.
pub const XRT_FLAGS: &[&str] =
    &["-std=c++17", "-isystem/usr/include/xrt", "-lxrt_coreutil", "-luuid"];

/// Compiles one C or C++ file of the project into `output`.
pub fn compile(source: &str, output: &Path, flags: &[&str]) -> PathBuf {
    let mut compiler = Command::new(if source.ends_with(".c") { "cc" } else { "c++" });
    compiler
        .args(["-O2", "-Wall", "-Wextra", "-Werror", "-o"])
        .arg(output)
        .arg(project().join(source));
    assert!(compiler.args(flags).status().unwrap().success(), "{source} does not compile");
    output.to_owned()
}

/// One line of the virtual driver's journal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Download {
    pub card: String,
    pub uuid: String,
    /// `loaded`, `kept`, `refused`, `failed` or `ignored`.
    pub outcome: String,
    pub hash: String,
}

pub struct VirtualHost {
    pub host: Host,
    _folder: Option<TempDir>,
}

impl Default for VirtualHost {
    fn default() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { host: Self::at(folder.path()).host, _folder: Some(folder) }
    }
}

impl VirtualHost {
    /// Sets XRT up under `root`, with PoCL beside it, unless that is done already.
    pub fn at(root: &Path) -> Self {
        if !root.join("xrt").exists() {
            write(root.join("vendors/xilinx.icd"), "libxilinxopencl.so.2\n");
            fs::copy("/etc/OpenCL/vendors/pocl.icd", root.join("vendors/pocl.icd"))
                .expect("PoCL is missing");
            write(root.join("virtual/journal"), "");
            fs::create_dir(root.join("xrt")).unwrap();
            symlink(LIBRARIES, root.join("xrt/lib")).unwrap();
        }
        Self { host: Host::new(root, "virtual"), _folder: None }
    }

    pub fn with(cards: &[(&str, Shell)]) -> Self {
        let host = Self::default();
        cards.iter().for_each(|(address, shell)| drop(host.card(address, shell)));
        host
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.host.root.join(path)
    }

    pub fn card(&self, address: &str, shell: &Shell) -> CardFiles {
        fs::create_dir_all(self.path("virtual").join(address)).unwrap();
        self.host.card(address, shell)
    }

    /// Writes one of the files that steer a card; the virtual driver lists them.
    pub fn steer(&self, address: &str, control: &str, value: impl ToString) {
        write(self.path("virtual").join(address).join(control), value.to_string());
    }

    /// The variables under which a program sees these cards.
    pub fn environment(&self) -> [(&'static str, OsString); 6] {
        [
            ("LD_PRELOAD", driver().into()),
            ("VIRTUAL_CARD_ROOT", self.host.root.clone().into()),
            ("XILINX_XRT", self.path("xrt").into()),
            ("OCL_ICD_VENDORS", self.path("vendors").into()),
            ("XDG_CONFIG_HOME", self.path("config").into()),
            ("POCL_CACHE_DIR", self.path("pocl").into()),
        ]
    }

    /// A command that runs in the host's folder and sees its cards.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.host.root)
            .envs(self.environment())
            .env_remove("XCL_EMULATION_MODE");
        command
    }

    /// The card and the further words of each journal line about `event`.
    pub fn journal(&self, event: &str) -> Vec<Vec<String>> {
        let journal = fs::read_to_string(self.path("virtual/journal")).unwrap();
        let lines =
            journal.lines().map(|line| line.split(' ').map(str::to_owned).collect::<Vec<_>>());
        lines
            .filter(|words| words[1] == event)
            .map(|words| [&words[..1], &words[2..]].concat())
            .collect()
    }

    /// Every download that reached the driver, in order.
    pub fn downloads(&self) -> Vec<Download> {
        let download = |words: Vec<String>| {
            let [card, uuid, outcome, hash] = words.try_into().unwrap();
            Download { card, uuid, outcome, hash }
        };
        self.journal("download").into_iter().map(download).collect()
    }

    /// The card and UUID of each download that changed a card, by card. None may have been refused.
    pub fn loaded(&self) -> Vec<(String, String)> {
        let mut downloads = self.downloads();
        assert!(downloads.iter().all(|download| download.outcome != "refused"), "{downloads:?}");
        downloads.sort_by(|a, b| a.card.cmp(&b.card));
        downloads
            .into_iter()
            .filter(|download| download.outcome == "loaded")
            .map(|download| (download.card, download.uuid))
            .collect()
    }
}
