//! Decides which cards the command of `run` gets to see.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use xclmatch::device::{Emulation, nodes};
use xclmatch::{Device, Error, text};

use super::{confine, placeholders};

pub(super) enum View {
    /// The command sees its own devices and no other.
    Confined,
    /// It sees them all, because the user has asked for that or because there is no other.
    Open,
    /// It sees them all, because the system does not allow confinement.
    Unconfinable(Error),
}

impl View {
    /// `confine` is what a flag or the config says, if one does. The job will have `count` devices.
    pub(super) fn new(confine: Option<bool>, count: usize, root: &Path) -> Result<Self, Error> {
        // A sysroot may show only some of the devices that XRT will find.
        let has_others = [root, Path::new("/")]
            .into_iter()
            .any(|root| nodes::of_every_device(root).len() > count);
        let is_emulating = matches!(Emulation::selected(), Ok(Some(_)));
        if !confine.unwrap_or(has_others && !is_emulating) {
            return Ok(Self::Open);
        }
        match confine::refusal()? {
            None => Ok(Self::Confined),
            Some(refusal) if confine == Some(true) => Err(refusal),
            Some(refusal) => Ok(Self::Unconfinable(refusal)),
        }
    }

    /// Fails if the system could not keep a command off other cards that it might well take.
    pub(super) fn check(&self, command: &[OsString], other_cards: usize) -> Result<(), Error> {
        let Self::Unconfinable(obstacle) = self else { return Ok(()) };
        if !self.is_blind(command, other_cards) {
            return Ok(());
        }
        let message = obstacle.message();
        let cards = text::count(other_cards, "other card");
        let problem = Error::setup(format!(
            "{message}; the command could reach {cards}, and is not told which card is its own"
        ));
        let fix = format!(
            "{}; or else name the card in the command with {{index}} or {{bdf}}, or give \
             --no-confine if the program reads XCLMATCH_BDF itself",
            obstacle.fix().unwrap_or_default()
        );
        Err(problem.with_fix(fix))
    }

    /// Returns true if a command sees other cards, and is not told which one is its own.
    pub(super) fn is_blind(&self, command: &[OsString], other_cards: usize) -> bool {
        let names_its_card =
            placeholders::is_used("index", command) || placeholders::is_used("bdf", command);
        !matches!(self, Self::Confined) && other_cards > 0 && !names_its_card
    }
}

/// Returns how many cards besides these a command could open.
pub(super) fn other_cards(own: &[Device], root: &Path) -> usize {
    if own.iter().any(|device| device.emulation.is_some()) {
        return 0;
    }
    let is_own = |node: &PathBuf| own.iter().any(|device| device.node.as_ref() == Some(node));
    nodes::of_reachable_cards(root).iter().filter(|node| !is_own(node)).count()
}
