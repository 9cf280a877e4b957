//! What a test needs of the machine. Where that is missing, the test says so and passes.

use std::cell::Cell;
use std::env;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use crate::Xrt;

/// Leaves the calling test unless the machine has what is named, as in `needs!(Programs("zip"))`.
#[macro_export]
macro_rules! needs {
    ($($need:tt)+) => {
        if !$crate::Need::$($need)+.is_met_or_skips() {
            return;
        }
    };
}

thread_local! {
    /// Whether the test on this thread has found that the machine can have virtual cards.
    static HAS_CHECKED_CARDS: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug, Clone, Copy)]
pub enum Need {
    /// These programs, with spaces between their names.
    Programs(&'static str),
    /// The right to make namespaces, which a container may deny.
    Namespaces,
    /// Both releases of XRT with their headers, PoCL, and namespaces.
    VirtualCards,
}

impl Need {
    /// Returns what is missing, if anything is.
    pub fn missing(self) -> Option<String> {
        match self {
            Self::Programs(names) => {
                let is_missing = |name: &&str| !Path::new("/usr/bin").join(name).exists();
                let name = names.split(' ').find(is_missing)?;
                Some(format!("it needs `{name}`, which scripts/setup installs"))
            }
            Self::Namespaces => {
                let unshared = Command::new("unshare").args(["-rm", "true"]).output();
                let is_allowed = unshared.is_ok_and(|output| output.status.success());
                (!is_allowed).then(|| "this user may not make a namespace".into())
            }
            Self::VirtualCards => {
                let missing = missing_for_cards();
                HAS_CHECKED_CARDS.set(missing.is_none());
                missing
            }
        }
    }

    /// For a program that is no test, and cannot go on without what it needs.
    pub fn demand(self) {
        if let Some(why) = self.missing() {
            eprintln!("error: this cannot run here: {why}");
            std::process::exit(2);
        }
    }

    /// Returns true if the test can run. `scripts/test` has installed everything, and allows no skip.
    pub fn is_met_or_skips(self) -> bool {
        let Some(why) = self.missing() else { return true };
        assert!(env::var_os("XCLMATCH_TEST_IS_SET_UP").is_none(), "{why}");
        skip(&why);
        false
    }
}

fn missing_for_cards() -> Option<String> {
    if crate::VirtualHost::around().is_some() {
        return None;
    }
    let files = ["usr/include/xrt", "etc/OpenCL/vendors/pocl.icd"];
    for xrt in [Xrt::Old, Xrt::New] {
        if !files.iter().all(|file| xrt.system().join(file).exists()) {
            return Some("it needs XRT and PoCL, which scripts/setup installs".into());
        }
    }
    Need::Namespaces.missing()
}

/// Fails a test that has left out the check, also on a machine that has all that it needs.
#[track_caller]
pub(crate) fn assert_cards_were_checked() {
    assert!(HAS_CHECKED_CARDS.get(), "start this test with `needs!(VirtualCards)`");
}

/// Says past the harness's capture that a test cannot run. With `XCLMATCH_TEST_ALL` it fails.
pub fn skip(why: &str) {
    assert!(env::var_os("XCLMATCH_TEST_ALL").is_none(), "this test may not be skipped: {why}");
    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {why}", thread.name().unwrap());
}
