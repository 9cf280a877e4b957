//! One virtual card. Its state lives in the host tree, so that all processes share it.
//!
//! A test steers a card with files in `virtual/<address>/`:
//! - `delay`: milliseconds that a download takes;
//! - `fail`: the errno that a download ends with. It leaves a card empty, unless it means busy or offline;
//! - `ignore`: a download succeeds and changes nothing;
//! - `hold`: no kernel that is started ends while this exists;
//! - `fail-runs`: the state that each run ends in without doing its work, such as 5 for an error, 6
//!   for an abort or 8 for a time-out;
//! - `fail-transfers`: the errno that each transfer ends with;
//! - `out-of-tree`: an NPU's errors are those of AMD's own driver;
//! - `hash`: the journal has a hash of each download's bytes;
//! - `pid-offset`: is added to each pid in `kdsstat`, which shows the host's pids to a container;
//! - `rescan`: the next download removes the card from the bus and adds it again, as on AWS;
//! - `on-open`, `on-download`: shell scripts, run once when the node is first opened or in the
//!   middle of a download.

use std::fs::{self, File, OpenOptions};
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::checks::{self, Damage, Refusal, Shell};
use crate::{design, rescan};

/// The kinds of holder: a process with a compute unit open, one with a hardware context, and one with a
/// buffer in a bank.
pub const CLIENT: &str = "client";
pub const HARDWARE_CONTEXT: &str = "context";
pub const BUFFER: &str = "buffer";

#[derive(Clone)]
pub struct Card {
    root: &'static Path,
    pub address: String,
}

impl Card {
    pub fn at(root: &'static Path, address: &str) -> Self {
        Self { root, address: address.to_owned() }
    }

    /// Returns the card that owns a node such as `renderD128`.
    pub fn with_node(root: &'static Path, node: &str) -> Option<Self> {
        let driver = root.join("sys/class/drm").join(node).join("device/driver").read_link();
        if driver.is_ok_and(|driver| driver.ends_with("zocl-drm")) {
            return Some(Self::at(root, node));
        }
        let mut functions = fs::read_dir(root.join("sys/bus/pci/devices")).ok()?.flatten();
        let class = if node.starts_with("accel") { "accel" } else { "drm" };
        let function =
            functions.find(|function| function.path().join(class).join(node).exists())?;
        Some(Self::at(root, function.file_name().to_str()?))
    }

    /// Returns its folder in sysfs.
    pub fn folder(&self) -> PathBuf {
        if self.is_board() {
            return self.root.join("sys/class/drm").join(&self.address).join("device");
        }
        self.root.join("sys/bus/pci/devices").join(&self.address)
    }

    /// An edge board has no address, and goes by its node's name.
    pub fn is_board(&self) -> bool {
        self.address.starts_with("renderD")
    }

    pub fn control(&self, name: &str) -> PathBuf {
        self.root.join("virtual").join(&self.address).join(name)
    }

    pub fn setting(&self, name: &str) -> Option<u64> {
        fs::read_to_string(self.control(name)).ok()?.trim().parse().ok()
    }

    /// Replaces an attribute in one step, as a reader of sysfs would see it.
    pub fn set(&self, attribute: &str, content: &str) {
        let draft = self.control(&format!(
            "draft-{}-{:?}",
            std::process::id(),
            std::thread::current().id()
        ));
        let target = self.folder().join(attribute);
        let _ = fs::write(&draft, content).and_then(|()| fs::rename(&draft, target));
    }

    pub fn journal(&self, entry: &str) {
        let journal =
            OpenOptions::new().create(true).append(true).open(self.root.join("virtual/journal"));
        let _ = journal
            .and_then(|mut file| file.write_all(format!("{} {entry}\n", self.address).as_bytes()));
    }

    pub fn run_hook(&self, name: &str) {
        let taken = self.control(&format!("{name}.done"));
        if fs::rename(self.control(name), &taken).is_ok() {
            let _ = Command::new("sh").arg(taken).env_remove("LD_PRELOAD").status();
        }
    }

    /// Marks this process as a holder of this kind, for as long as the file stays open. The kernel
    /// drops the lock when the process dies, as the real driver drops its contexts.
    pub fn hold(&self, kind: &str) -> Option<File> {
        self.hold_as(kind, &std::process::id().to_string())
    }

    /// Like `hold`, under another name than the pid.
    pub fn hold_as(&self, kind: &str, name: &str) -> Option<File> {
        let file = File::create(self.control(&format!("{kind}-{name}"))).ok()?;
        if lock(&file, libc::LOCK_SH) { Some(file) } else { None }
    }

    /// Keeps out every other process that asks for this lock, for as long as the file stays open.
    pub fn lock(&self, name: &str) -> Option<File> {
        File::create(self.control(name)).ok().filter(|file| lock(file, libc::LOCK_EX))
    }

    /// Returns the pids of the holders of a kind. A file that is not empty stands for a process
    /// that the test only pretends to run.
    pub fn holders(&self, kind: &str) -> Vec<String> {
        let live = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.strip_prefix(kind)?.strip_prefix('-')?.to_owned();
            let file = File::open(entry.path()).ok()?;
            let is_pretended = file.metadata().ok()?.len() > 0;
            let is_free = !is_pretended && lock(&file, libc::LOCK_EX | libc::LOCK_NB);
            if is_free { None } else { Some(pid) }
        };
        let Ok(folder) = File::open(self.control("")) else { return Vec::new() };
        // Two probes at once would take each other's trial locks for holders.
        lock(&folder, libc::LOCK_EX);
        fs::read_dir(self.control("")).into_iter().flatten().flatten().filter_map(live).collect()
    }

    /// Brings `kdsstat` up to date. It does not show a hardware context that has no unit open.
    pub fn refresh_clients(&self) {
        let pids = self.holders(CLIENT);
        let offset = self.setting("pid-offset").unwrap_or(0);
        let line = |pid: &String| format!("\t\t\t{}\n", pid.parse::<u64>().unwrap_or(0) + offset);
        let lines: String = pids.iter().map(line).collect();
        let content = format!("contexts:\t\t{}\nclient pid:\n{lines}", pids.len());
        // This reads through the host tree and not through `/sys`, which would call this again.
        if fs::read_to_string(self.folder().join("kdsstat")).is_ok_and(|old| old != content) {
            self.set("kdsstat", &content);
        }
    }

    /// Brings `memstat_raw` up to date, as if each holder had one buffer in the first bank.
    pub fn refresh_buffers(&self) {
        let count = self.holders(BUFFER).len();
        let content =
            format!("0 {count} 0\n4294967274 -22 4294967274\n0 {count} 0\n0 0 0\n0 0 0\n");
        if fs::read_to_string(self.folder().join("memstat_raw")).is_ok_and(|old| old != content) {
            self.set("memstat_raw", &content);
        }
    }

    /// Sleeps while the card downloads, as a reader of some of its attributes does.
    pub fn await_download(&self) {
        if let Ok(file) = File::open(self.control("downloading")) {
            while !lock(&file, libc::LOCK_SH) {}
        }
    }

    /// Adds the subdevices from which XRT reads the size of each unit's registers. It looks for them
    /// only where a unit is user-managed or has a mailbox.
    fn describe_registers(&self, image: &[u8]) {
        let xml = checks::c_string(checks::section(image, checks::kind::XML).unwrap_or_default());
        if !xml.contains("user_managed") && !xml.contains(" mailbox=") {
            return;
        }
        for index in 0..units(image).lines().count() {
            let _ = fs::create_dir(self.folder().join(format!("CU.{index}")));
            self.set(&format!("CU.{index}/name"), &format!("CU[{index}]\n"));
            self.set(&format!("CU.{index}/size"), "4096\n");
            self.set(&format!("CU.{index}/read_range"), "0x0 0x0\n");
        }
    }

    fn suffer(&self, damage: Damage) {
        if damage != Damage::None {
            self.set("xclbinuuid", "00000000-0000-0000-0000-000000000000\n");
            self.set("kds_custat_raw", "");
        }
        if damage == Damage::NeedsReset {
            self.set("device_bad_state", "1\n");
        }
    }

    /// Journals `download <uuid> <outcome> <hash of the bytes>`, and gives the errno or 0.
    pub fn download(&self, image: &[u8]) -> i32 {
        let _downloading = self.lock("downloading");
        self.refresh_clients();
        let mut shell = Shell::read(self.root, &self.address);
        shell.contexts += self.holders(HARDWARE_CONTEXT).len() as u32;
        shell.has_buffers = !self.holders(BUFFER).is_empty();
        let verdict = checks::check(&shell, image);
        if verdict == Ok(true) {
            if rescan::begins(self) {
                return libc::EAGAIN;
            }
            self.run_hook("on-download");
            std::thread::sleep(Duration::from_millis(self.setting("delay").unwrap_or(0)));
        }
        let (outcome, errno) = match (verdict, self.setting("fail")) {
            (Err(Refusal { errno, damage }), _) => {
                self.suffer(damage);
                ("refused", errno)
            }
            (Ok(false), _) => ("kept", 0),
            (Ok(true), Some(errno)) => {
                if ![libc::EBUSY, libc::EPERM, libc::ENXIO].contains(&(errno as i32)) {
                    self.suffer(Damage::LosesBinary);
                }
                ("failed", errno as i32)
            }
            (Ok(true), None) if self.control("ignore").exists() => ("ignored", 0),
            (Ok(true), None) => ("loaded", 0),
        };
        // No signal ends the real driver's download halfway. Here a process can be killed between any two
        // writes, and must then leave an empty card and not one build's UUID with another's units.
        if outcome == "loaded" {
            self.suffer(Damage::LosesBinary);
        }
        if errno == 0 {
            design::remember(self, image);
            // A download that is skipped leaves the units of the build that the card holds.
            if outcome != "kept" || !self.folder().join("kds_custat_raw").exists() {
                self.set("kds_custat_raw", &units(image));
            }
            self.describe_registers(image);
        }
        if outcome == "loaded" {
            self.set("xclbinuuid", &(checks::uuid(image) + "\n"));
        }
        // Hashing is this driver's own work, which a benchmark must not count.
        let mut hash = DefaultHasher::new();
        if self.control("hash").exists() {
            hash.write(image);
        }
        self.journal(&format!("download {} {outcome} {:x}", checks::uuid(image), hash.finish()));
        errno
    }
}

/// Returns true if the lock was taken.
fn lock(file: &File, operation: i32) -> bool {
    // SAFETY: the descriptor is open, and `flock` touches no memory.
    unsafe { libc::flock(file.as_raw_fd(), operation) == 0 }
}

/// Returns the text of `kds_custat_raw`, in which the driver numbers compute units by their address.
pub fn units(image: &[u8]) -> String {
    let layout = checks::section(image, checks::kind::IP_LAYOUT).unwrap_or_default();
    let entries = layout.get(8..).unwrap_or_default().chunks_exact(80);
    let mut units: Vec<_> =
        entries.map(|ip| (checks::number(ip, 8, 8), checks::c_string(&ip[16..]))).collect();
    units.sort();
    units
        .iter()
        .enumerate()
        .map(|(index, (base, name))| format!("0,{index},{name},{base:#x},0x4,0\n"))
        .collect()
}
