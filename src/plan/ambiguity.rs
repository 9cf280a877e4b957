//! Binaries that all fit, where nothing says which of them is wanted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::error::Error;
use crate::text;
use crate::text::terms::{DESIGN, NEWEST};

/// At most this many are named.
const LISTED: usize = 8;

pub(super) type KernelsByBinary = BTreeMap<PathBuf, BTreeSet<String>>;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Ambiguity {
    /// No kernel is named, and these binaries hold different ones.
    Kernels(KernelsByBinary),
    /// The same, where a device is to be picked too, and the binaries fit different devices.
    KernelsAcrossDevices(KernelsByBinary),
    /// An edge board runs none of these apps, each of which has a binary that would serve.
    Apps(BTreeMap<String, PathBuf>),
    /// These binaries hold different code, under a kernel's name that a toolchain gives them all.
    Designs {
        kernel: String,
        count: usize,
        /// A value of `--design` for each.
        choices: String,
        /// Whether they are what is left by a `--design`, to which another would only add.
        were_picked: bool,
        /// Whether one of them is known to have been built last.
        has_newest: bool,
    },
}

impl Ambiguity {
    /// Returns the error that lists the candidates, and says how to pick one.
    pub(super) fn error(&self) -> Error {
        match self {
            Self::Kernels(binaries) | Self::KernelsAcrossDevices(binaries) => {
                let place =
                    if matches!(self, Self::Kernels(_)) { "" } else { " different devices" };
                let entries = binaries.iter().map(|(path, kernels)| {
                    format!("{} ({})", text::path(path), text::abridged_list(kernels, 4))
                });
                let listing = text::abridged_list(entries, LISTED);
                Error::no_fit(format!("binaries with different kernels fit{place}: {listing}"))
                    .with_fix("name the kernel that you want")
            }
            Self::Designs { kernel, count, choices, were_picked, has_newest } => {
                let mut fix = format!("pick one with {DESIGN}");
                if *were_picked {
                    fix += " in place of the one that you gave";
                }
                if *has_newest {
                    fix += &format!(", or the last that was built with {NEWEST}");
                }
                let cause =
                    format!("{count} designs fit that all call their kernel {kernel}: {choices}");
                Error::no_fit(cause).with_fix(fix)
            }
            Self::Apps(apps) => {
                let entries =
                    apps.iter().map(|(app, path)| format!("{app} ({})", text::path(path)));
                let listing = text::abridged_list(entries, LISTED);
                Error::no_fit(format!(
                    "several apps would serve, and none of them is loaded: {listing}"
                ))
                .with_fix(format!(
                    "give the path of the one that you want, or pick it with {DESIGN}"
                ))
            }
        }
    }
}
