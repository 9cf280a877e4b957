//! Published shells and edge boards, so that identifiers have names and absent cards can be described.

pub(crate) mod board;
mod installed;
pub(crate) mod shell;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use xclbin::{Family, PlatformName, ShellUuid};

pub use self::board::EdgeBoard;
pub use self::shell::{Provenance, Shell};
use crate::package::Package;

/// The shells and the edge boards that are known.
#[derive(Debug, Clone)]
pub struct Catalog {
    /// The config's shells, and then the built-in ones.
    listed: Vec<Shell>,
    /// The config's edge boards, the strongest first.
    boards: Vec<EdgeBoard>,
    /// The packages that are installed on the host, each with its path, and their shells.
    packages: Vec<(PathBuf, Package)>,
    installed: Vec<Shell>,
}

impl Default for Catalog {
    fn default() -> Self {
        #[derive(Deserialize)]
        struct File {
            shell: Vec<Shell>,
        }
        let File { shell } = toml::from_str(include_str!("shells.toml"))
            .expect("the compiled-in catalog is valid, as every test run shows");
        Self {
            listed: shell.into_iter().map(Shell::completed).collect(),
            boards: Vec::new(),
            packages: Vec::new(),
            installed: Vec::new(),
        }
    }
}

impl Catalog {
    /// Returns the built-in shells, and those that are installed under `root`.
    pub(crate) fn of_host(root: &Path) -> Self {
        let mut catalog = Self { packages: installed::packages(root), ..Self::default() };
        catalog.installed = installed::shells(&catalog.packages, &catalog.listed);
        catalog
    }

    /// Adds a user's shell, in place of any of the same name.
    pub(crate) fn add(&mut self, shell: Shell) {
        self.listed.retain(|known| known.name != shell.name);
        self.listed.insert(0, Shell { origin: Provenance::Config, ..shell });
        self.installed = installed::shells(&self.packages, &self.listed);
    }

    /// Adds a user's edge board, in place of any of the same name.
    pub(crate) fn add_board(&mut self, board: EdgeBoard) {
        self.boards.retain(|known| !known.name.eq_ignore_ascii_case(&board.name));
        self.boards.insert(0, EdgeBoard { origin: Provenance::Config, ..board });
    }

    /// Every edge board that no other overrides.
    pub fn boards(&self) -> impl Iterator<Item = &EdgeBoard> {
        let is_overridden = |board: &EdgeBoard| {
            self.boards.iter().any(|own| own.name.eq_ignore_ascii_case(&board.name))
        };
        self.boards.iter().chain(board::BUILT_IN.iter().filter(move |board| !is_overridden(board)))
    }

    pub(crate) fn board(&self, name: &str) -> Option<&EdgeBoard> {
        self.boards().find(|board| board.name.eq_ignore_ascii_case(name))
    }

    /// Returns the board that a device tree's `compatible` or a platform's name mentions. A user's
    /// board outranks the one that it is derived from, a carrier its module, and a longer name a
    /// shorter.
    pub fn board_in(&self, text: &str) -> Option<&EdgeBoard> {
        let mentioned = self.boards().filter_map(|board| Some((board, board.mention_in(text)?)));
        let best = mentioned.min_by_key(|&(board, length)| {
            (board.origin != Provenance::Config, board.module.is_none(), Reverse(length))
        });
        best.map(|(board, _)| board)
    }

    /// Returns the first shell that passes, in the order of their origins.
    fn find<'a>(&'a self, passes: impl Fn(&&'a Shell) -> bool) -> Option<&'a Shell> {
        let listed = self.listed.iter().find(&passes);
        let configured = listed.filter(|shell| shell.origin == Provenance::Config);
        configured.or_else(|| self.installed.iter().find(&passes)).or(listed)
    }

    /// Every shell that no other overrides.
    pub fn all(&self) -> Vec<&Shell> {
        let mut all: Vec<&Shell> = self.listed.iter().chain(&self.installed).collect();
        all.retain(|shell| {
            self.named(&shell.name).is_none_or(|first| first.origin == shell.origin)
        });
        all
    }

    pub(crate) fn listed(&self) -> &[Shell] {
        &self.listed
    }

    /// The shell of this name, in either of its spellings.
    pub(crate) fn named(&self, name: &PlatformName) -> Option<&Shell> {
        self.find(|shell| shell.has_name(name))
    }

    pub(crate) fn with_logic_uuid(&self, uuid: &ShellUuid) -> Option<&Shell> {
        self.find(|shell| shell.logic_uuids.contains(uuid))
    }

    pub(crate) fn with_timestamp(&self, timestamp: u64) -> Option<&Shell> {
        self.find(|shell| shell.rom_timestamp == Some(timestamp))
    }

    /// Returns the shell that offers all of `uuids`, at least one of them itself and not through
    /// its base.
    pub(crate) fn with_interfaces(&self, uuids: &[ShellUuid]) -> Option<&Shell> {
        uuids.first()?;
        self.find(|shell| {
            shell.interface_uuid.as_ref().is_some_and(|own| uuids.contains(own))
                && uuids.iter().all(|uuid| self.interfaces(shell).any(|offered| offered == uuid))
        })
    }

    /// Returns the installed package that has a shell's identifier.
    pub(crate) fn package_of(&self, shell: &Shell) -> Option<&str> {
        let identifier = Some(shell.identifier()?);
        self.installed.iter().find(|other| other.identifier() == identifier)?.source.as_deref()
    }

    pub(crate) fn base_of(&self, shell: &Shell) -> Option<&Shell> {
        let name = shell.needs_base.as_ref()?;
        self.find(|base| base.has_name(name))
    }

    /// Returns the interfaces on a card that runs `shell`: its base's, then its own.
    pub(crate) fn interfaces<'a>(
        &'a self,
        shell: &'a Shell,
    ) -> impl Iterator<Item = &'a ShellUuid> {
        self.base_of(shell)
            .into_iter()
            .chain([shell])
            .filter_map(|shell| shell.interface_uuid.as_ref())
    }

    /// Returns true if other shells are programmed onto this one, which takes no binary itself.
    pub(crate) fn is_base(&self, base: &Shell) -> bool {
        base.is_base_among(&self.listed)
            || (base.origin == Provenance::Installed && base.is_base_among(&self.installed))
    }

    pub(crate) fn shells_on(&self, base: &Shell) -> Vec<&Shell> {
        self.all().into_iter().filter(|shell| shell.goes_on(base)).collect()
    }

    /// Returns the AWS shell with this platform's board and shell version, or else with its name.
    pub(crate) fn aws(&self, platform: &PlatformName) -> Option<&Shell> {
        let version = platform.aws_shell_version();
        self.listed.iter().filter(|shell| shell.family == Family::Aws).find(|shell| match version {
            Some(_) => {
                shell.name.aws_shell_version() == version && shell.name.board() == platform.board()
            }
            None => shell.has_name(platform),
        })
    }

    /// Returns the logic UUID that starts with these 64 bits, which is all that old tools print of
    /// it.
    pub(crate) fn logic_uuid_from(&self, start: u64) -> Option<&ShellUuid> {
        let start = format!("{start:016x}");
        let has_start = |uuid: &&ShellUuid| uuid.as_str().starts_with(&start);
        self.find(|shell| shell.logic_uuids.iter().any(|uuid| has_start(&uuid)))?
            .logic_uuids
            .iter()
            .find(has_start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_board_has_a_source_and_a_chip_and_is_found_by_each_of_its_names() {
        let catalog = Catalog::default();
        for board in catalog.boards() {
            assert!(board.source.is_some() && board.soc.is_some(), "{}", board.name);
            assert!(board.module.iter().all(|module| catalog.board(module).is_some()));
            for name in board.compatible.iter().chain([&board.name]) {
                assert_eq!(catalog.board_in(&format!("acme,{name}-revA")), Some(board));
            }
        }
    }

    #[test]
    fn every_shell_has_a_source_and_identifiers_of_its_own() {
        let catalog = Catalog::default();
        for shell in &catalog.listed {
            assert!(shell.source.is_some(), "{}", shell.name);
            let found = match (&shell.interface_uuid, shell.rom_timestamp) {
                (Some(uuid), None) => catalog.with_interfaces(std::slice::from_ref(uuid)),
                (None, Some(timestamp)) => catalog.with_timestamp(timestamp),
                _ if shell.is_identified() => catalog.with_logic_uuid(&shell.logic_uuids[0]),
                _ => catalog.aws(&shell.name),
            };
            assert_eq!(found, Some(shell));
            assert!(shell.needs_base.iter().all(|base| catalog.named(base).is_some()));
        }
    }
}
