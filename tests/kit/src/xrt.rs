//! The two releases of XRT that the tests run against, both as Debian builds them.

use std::path::PathBuf;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Xrt {
    /// Debian 12's, installed on this machine.
    Old,
    /// That of Debian 13's backports, in the root that `scripts/xrt-root` builds.
    New,
}

impl Xrt {
    /// Returns the one that `VIRTUAL_CARD_XRT` names; by default the old one.
    pub fn under_test() -> Self {
        let Ok(release) = std::env::var("VIRTUAL_CARD_XRT") else { return Self::Old };
        let named = [Self::Old, Self::New].into_iter().find(|xrt| xrt.release() == release);
        named.expect("VIRTUAL_CARD_XRT is 2.13 or 2.25")
    }

    pub fn release(self) -> &'static str {
        match self {
            Self::Old => "2.13",
            Self::New => "2.25",
        }
    }

    /// Returns the root of the system that it is installed in.
    pub fn system(self) -> PathBuf {
        match self {
            Self::Old => "/".into(),
            Self::New => std::env::var_os("XCLMATCH_XRT_ROOT")
                .map_or("/var/cache/xclmatch-tests/trixie".into(), PathBuf::from),
        }
    }
}
