//! A host tree that real XRT takes for this machine, through the preloaded virtual drivers.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use tempfile::TempDir;

use crate::{CardFiles, Host, Shell, Xrt, project, write};

const LIBRARIES: &str = "/usr/lib/x86_64-linux-gnu";

/// Returns true if this process runs on a virtual host already.
fn is_inside() -> bool {
    std::env::var_os("VIRTUAL_CARD_ROOT").is_some()
}

/// Returns a file of the `virtual-card` package, which is built once a process.
fn built(name: &str) -> PathBuf {
    static BUILD: Once = Once::new();
    // A folder of its own, so that a running `cargo bench` or `cargo run` is not waited for.
    let target = project().join("target/virtual-card");
    if !is_inside() {
        BUILD.call_once(|| {
            let mut build = Command::new(env!("CARGO"));
            build.args("build --quiet --release --package virtual-card --target-dir".split(' '));
            assert!(build.arg(&target).current_dir(project()).status().unwrap().success());
        });
    }
    target.join("release").join(name)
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
    pub xrt: Xrt,
    _folder: Option<TempDir>,
}

impl Default for VirtualHost {
    fn default() -> Self {
        Self::on(Xrt::under_test())
    }
}

impl VirtualHost {
    /// Returns a host with no device yet. PoCL is installed beside XRT.
    pub fn on(xrt: Xrt) -> Self {
        crate::needs::assert_cards_were_checked();
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        for name in ["root", "xrt", "dev/dri", "dev/accel", "sys/bus/pci", "sys/devices/system"] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        // XRT 2.25 wants each driver's links to lead into /sys/devices.
        fs::create_dir(root.join("sys/devices/pci0000:00")).unwrap();
        symlink("../../devices/pci0000:00", root.join("sys/bus/pci/devices")).unwrap();
        symlink(LIBRARIES, root.join("xrt/lib")).unwrap();
        write(root.join("virtual/journal"), "");
        write(root.join("vendors/xilinx.icd"), "libxilinxopencl.so.2\n");
        let pocl = xrt.system().join("etc/OpenCL/vendors/pocl.icd");
        fs::copy(pocl, root.join("vendors/pocl.icd")).expect("scripts/setup installs PoCL");
        Self { host: Host::new(root, "virtual"), xrt, _folder: Some(folder) }
    }

    /// Returns the virtual host that this process runs on, if it runs on one.
    pub fn around() -> Option<Self> {
        let root = std::env::var_os("VIRTUAL_CARD_ROOT")?.into();
        Some(Self { host: Host { root }, xrt: Xrt::under_test(), _folder: None })
    }

    pub fn with(cards: &[(&str, Shell)]) -> Self {
        let host = Self::default();
        for (address, shell) in cards.iter() {
            host.card(address, shell);
        }
        host
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.host.root.join(path)
    }

    pub fn card(&self, address: &str, shell: &Shell) -> CardFiles {
        fs::create_dir_all(self.path("virtual").join(address)).unwrap();
        self.host.card(address, shell)
    }

    /// Adds a Phoenix NPU, which only XRT 2.25 can use.
    pub fn npu(&self, address: &str) -> CardFiles {
        fs::create_dir_all(self.path("virtual").join(address)).unwrap();
        self.host.npu(address, "0x1502", "0x00").set("vbnv", "RyzenAI-npu1").set("device_type", "0")
    }

    /// Adds a Strix NPU.
    pub fn strix(&self, address: &str) -> CardFiles {
        self.npu(address)
            .set("device", "0x17f0")
            .set("revision", "0x10")
            .set("vbnv", "RyzenAI-npu4")
    }

    /// Writes two folders for XILINX_XRT whose core is of no use: `cut` and `text`.
    pub fn write_broken_xrts(&self) {
        let real =
            fs::read(self.xrt.system().join(&LIBRARIES[1..]).join("libxrt_core.so.2")).unwrap();
        write(self.path("cut/lib/libxrt_core.so.2"), &real[..real.len() / 4]);
        write(self.path("text/lib/libxrt_core.so.2"), "not a library");
    }

    /// Writes one of the files that steer a card; the virtual driver lists them.
    pub fn steer(&self, address: &str, control: &str, value: impl ToString) {
        write(self.path("virtual").join(address).join(control), value.to_string());
    }

    /// Returns the variables under which a program sees these cards. XRT 2.25 needs none of its
    /// own.
    fn environment(&self, driver: PathBuf) -> Vec<(&'static str, OsString)> {
        let mut variables = vec![
            ("LD_PRELOAD", driver.into()),
            ("VIRTUAL_CARD_ROOT", self.host.root.clone().into()),
            ("VIRTUAL_CARD_XRT", self.xrt.release().into()),
            ("OCL_ICD_VENDORS", self.path("vendors").into()),
            ("XDG_CONFIG_HOME", self.path("config").into()),
            ("XCLMATCH_CORPUS", crate::corpus().into()),
            ("POCL_CACHE_DIR", self.path("pocl").into()),
        ];
        if self.xrt == Xrt::Old {
            variables.push(("XILINX_XRT", self.path("xrt").into()));
        }
        variables
    }

    fn enter(&self, user: &str, driver: PathBuf, program: &OsStr) -> Command {
        let mut command = Command::new(if is_inside() { program.into() } else { built("enter") });
        if !is_inside() {
            command.arg(&self.host.root).arg(self.xrt.system()).arg(user).arg(program);
        }
        command.env_remove("XILINX_XRT").env_remove("XCL_EMULATION_MODE");
        command.current_dir(&self.host.root).envs(self.environment(driver));
        command
    }

    /// Returns a command that runs in the host's folder and sees its cards.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.enter("-", built("libvirtual_card.so"), program.as_ref())
    }

    /// Like `command`, without privilege. The whole host is opened to all users.
    pub fn command_of(&self, user: u32, program: impl AsRef<OsStr>) -> Command {
        // Another thread may start a program at any moment, so the driver gets its name only once it is whole.
        let script = r#"
            [ -e driver.so ] || { cp "$0" driver.$$ && mv driver.$$ driver.so; } || exit 1
            chmod -R a+rwX . 2>/dev/null; true"#;
        let mut share = Command::new("sh");
        share.args(["-c", script]).arg(built("libvirtual_card.so")).current_dir(&self.host.root);
        assert!(share.status().unwrap().success());
        self.enter(&user.to_string(), self.path("driver.so"), program.as_ref())
    }

    /// Returns the cards whose node anything has opened, each once.
    pub fn opened(&self) -> Vec<String> {
        let mut cards: Vec<_> = self.journal("open").into_iter().map(|mut w| w.remove(0)).collect();
        cards.sort();
        cards.dedup();
        cards
    }

    /// Returns the card and the further words of each journal line about `event`.
    pub fn journal(&self, event: &str) -> Vec<Vec<String>> {
        let journal = fs::read_to_string(self.path("virtual/journal")).unwrap();
        let mut lines = Vec::new();
        for line in journal.lines() {
            let mut words: Vec<String> = line.split(' ').map(str::to_owned).collect();
            if words.remove(1) == event {
                lines.push(words);
            }
        }
        lines
    }

    /// Returns every download that reached the driver, in order.
    pub fn downloads(&self) -> Vec<Download> {
        let download = |words: Vec<String>| {
            let [card, uuid, outcome, hash] = words.try_into().unwrap();
            Download { card, uuid, outcome, hash }
        };
        self.journal("download").into_iter().map(download).collect()
    }

    /// Returns the card and UUID of each download that changed a card, by card. None may have been
    /// refused.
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

/// Runs `body` in a process that sees the virtual cards, since XRT reads its environment once.
/// The calling test is run again there, so it must call nothing else.
pub fn on_virtual_cards(set_up: impl FnOnce() -> VirtualHost, body: impl FnOnce(&VirtualHost)) {
    crate::needs!(VirtualCards);
    if let Some(host) = VirtualHost::around() {
        return body(&host);
    }
    let host = set_up();
    let thread = std::thread::current();
    let mut again = host.command(std::env::current_exe().unwrap());
    let ran = again.args(["--exact", "--nocapture", thread.name().unwrap()]).output().unwrap();
    let [out, err] = [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(ran.status.success() && out.contains("1 passed"), "{}\n{out}\n{err}", ran.status);
}
