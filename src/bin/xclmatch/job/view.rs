//! Decides which cards the command of `run` gets to see.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use xclmatch::device::{Emulation, nodes};
use xclmatch::{Device, Error, text};

use super::{confine, placeholders};

pub(crate) struct View<'a> {
    /// Whether the command sees its own devices and no other.
    pub is_confined: bool,
    /// Why the system does not allow confinement, if that was wanted.
    obstacle: Option<Error>,
    command: &'a [OsString],
    /// The folder under which devices are read.
    root: &'a Path,
}

impl<'a> View<'a> {
    /// `confine` is what a flag or the config says, if one does. The job will have `count` devices.
    pub(crate) fn new(
        confine: Option<bool>,
        count: usize,
        command: &'a [OsString],
        root: &'a Path,
    ) -> Result<Self, Error> {
        // A sysroot may show only some of the devices that XRT will find.
        let has_others = |root| nodes::of_every_device(root).len() > count;
        let is_emulating = matches!(Emulation::selected(), Ok(Some(_)));
        let is_wanted =
            confine.unwrap_or(!is_emulating && (has_others(root) || has_others("/".as_ref())));
        match if is_wanted { confine::refusal()? } else { None } {
            Some(refusal) if confine == Some(true) => Err(refusal),
            obstacle => {
                Ok(Self { is_confined: is_wanted && obstacle.is_none(), obstacle, command, root })
            }
        }
    }

    /// Fails if the system could not keep the command off other cards that it might well take. It has
    /// the devices `own`, and will get `unchosen` more.
    pub(crate) fn check(&self, own: &[Device], unchosen: usize) -> Result<(), Error> {
        let Some(obstacle) = &self.obstacle else { return Ok(()) };
        let others = self.exposed_cards(own).saturating_sub(unchosen);
        if others == 0 {
            return Ok(());
        }
        let message = obstacle.message();
        let cards = text::count(others, "other card");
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

    /// Returns how many cards besides these the command could open, unless it is told which is its own.
    pub(crate) fn exposed_cards(&self, own: &[Device]) -> usize {
        let is_told = ["index", "bdf"].iter().any(|name| placeholders::is_used(name, self.command));
        if self.is_confined || is_told || own.iter().any(|device| device.emulation.is_some()) {
            return 0;
        }
        let is_own = |node: &PathBuf| own.iter().any(|device| device.node.as_ref() == Some(node));
        nodes::of_reachable_cards(self.root).iter().filter(|node| !is_own(node)).count()
    }
}
