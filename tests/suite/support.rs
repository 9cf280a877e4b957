//! Running the command, and reading what it printed.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use kit::{Host, Shell, VirtualHost, Xclbin};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;
use tempfile::TempDir;

pub const XCLMATCH: &str = env!("CARGO_BIN_EXE_xclmatch");
pub const NOBODY: u32 = 65534;
pub const CARD: &str = "0000:3b:00.1";

/// Returns the settings of every property test: seeded, so that a failure comes again.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() }
}

/// Draws one value from a strategy.
pub fn draw<S: Strategy>(strategy: &S, runner: &mut TestRunner) -> S::Value {
    strategy.new_tree(runner).unwrap().current()
}

/// How a command ended, and what it printed.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
}

static SCHEMA: LazyLock<(boon::Schemas, boon::SchemaIndex)> = LazyLock::new(|| {
    let mut schemas = boon::Schemas::new();
    let path = kit::project().join("docs/schema.json");
    let index = boon::Compiler::new().compile(path.to_str().unwrap(), &mut schemas).unwrap();
    (schemas, index)
});

pub fn follows_schema(json: &Value) -> Result<(), String> {
    SCHEMA.0.validate(json, SCHEMA.1).map_err(|error| format!("{error:#}"))
}

/// Asserts that `text` holds each phrase, however its lines are wrapped.
#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases.iter() {
        assert!(flat.contains(phrase), "no `{phrase}` in:\n{text}");
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\nstdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn prints(self, phrases: &[&str]) -> Self {
        assert_says(&self.out, phrases);
        self
    }

    #[track_caller]
    pub fn complains(self, phrases: &[&str]) -> Self {
        assert_says(&self.err, phrases);
        self
    }

    /// Parses standard output, which must be one document that follows the published schema.
    #[track_caller]
    pub fn json(&self) -> Value {
        let json =
            serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"));
        follows_schema(&json).unwrap();
        json
    }
}

/// Returns one field of every entry of a JSON list, as text.
pub fn column(list: &Value, field: &str) -> Vec<String> {
    let text = |entry: &Value| match &entry[field] {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    list.as_array().unwrap().iter().map(text).collect()
}

/// Returns each match as its verdict and the rule that decided it.
pub fn verdicts(report: &Value) -> Vec<String> {
    let brief = |found: &Value| {
        format!("{} {}", found["verdict"].as_str().unwrap(), column(&found["reasons"], "rule")[0])
    };
    report["matches"].as_array().unwrap().iter().map(brief).collect()
}

/// A folder to work in, which is also the sysroot of a made-up host. It needs no XRT.
pub struct Desk {
    pub host: Host,
    _folder: TempDir,
}

impl Desk {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { host: Host::new(folder.path(), "desk"), _folder: folder }
    }

    pub fn with_card(shell: &Shell) -> Self {
        let desk = Self::new();
        desk.host.card(CARD, shell);
        desk
    }

    /// Returns the fixtures' binaries in `bins`, on the mixed host.
    pub fn mixed() -> Self {
        let desk = Self::new();
        for (address, shell) in kit::fixtures::MIXED.iter() {
            desk.host.card(address, shell);
        }
        kit::fixtures::write_binaries(&desk.path("bins"));
        desk
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.host.root.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        kit::write(self.path(path), content)
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("XCLMATCH_SYSROOT", &self.host.root);
        command.current_dir(&self.host.root);
        command
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = self.program(XCLMATCH);
        command.args(words.split_whitespace());
        command
    }

    pub fn run(&self, words: &str) -> Ran {
        run(&mut self.command(words))
    }

    /// Runs the command with at most 256 MB of memory. A limit on address space would also count the
    /// 64 MB that glibc reserves for each thread and never touches.
    pub fn run_capped(&self, words: &str) -> Ran {
        let script = format!("ulimit -d 250000; exec {XCLMATCH} {words}");
        run(self.program("sh").args(["-c", &script]))
    }

    pub fn run_unprivileged(&self, words: &str) -> Ran {
        run(unprivileged(&mut self.program(shared_copy(&self.host.root)))
            .args(words.split_whitespace()))
    }

    /// Returns the JSON of a command that succeeds.
    #[track_caller]
    pub fn json(&self, words: &str) -> Value {
        self.run(&format!("{words} --json")).exits(0).json()
    }

    /// Returns how one binary fares on each device.
    pub fn judge(&self, binary: &Xclbin) -> Vec<String> {
        binary.write(self.path("one.xclbin"));
        verdicts(&self.json("scan one.xclbin"))
    }
}

/// Opens `folder` to all users, and puts the command in it.
pub fn shared_copy(folder: &Path) -> PathBuf {
    set_mode(folder, 0o755);
    let copy = folder.join("xclmatch");
    // Another process copies, so that no thread here forks with the file open for writing.
    assert!(Command::new("cp").arg(XCLMATCH).arg(&copy).status().unwrap().success());
    copy
}

pub fn set_mode(path: impl AsRef<Path>, mode: u32) {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
}

/// Root may open anything, so where the tests run as root, this runs as `nobody`.
pub fn unprivileged(command: &mut Command) -> &mut Command {
    if nix::unistd::geteuid().is_root() { command.uid(NOBODY).gid(NOBODY) } else { command }
}

pub fn on_cards(host: &VirtualHost, words: &str) -> Command {
    let mut command = host.command(XCLMATCH);
    command.args(words.split_whitespace());
    command
}

/// Returns the folder of real public binaries, which the project may not hold.
pub fn corpus() -> Option<PathBuf> {
    let folder = kit::corpus();
    if !folder.join("manifest.json").exists() {
        skip("the corpus of real binaries is absent; XCLMATCH_CORPUS names its folder");
        return None;
    }
    Some(folder)
}

/// Waits for something that another process does. The limit only keeps a failure from hanging.
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if happened() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("never happened: {what}");
}

pub use kit::{on_virtual_cards, skip};

/// Starts a command with both outputs on a terminal, and gives the terminal's other end.
pub fn on_terminal(mut command: Command) -> (std::process::Child, std::fs::File) {
    let pty = nix::pty::openpty(None, None).unwrap();
    let child = command.stdout(pty.slave.try_clone().unwrap()).stderr(pty.slave).spawn().unwrap();
    (child, pty.master.into())
}
