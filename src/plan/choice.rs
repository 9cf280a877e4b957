//! What the planner decides: a binary for each chosen device, and what is left open.

use std::collections::BTreeSet;
use std::fmt;

use super::ambiguity::Ambiguity;
use super::signature::KernelSpec;
use crate::binary::Binary;
use crate::catalog::Catalog;
use crate::device::Device;
use crate::{matching, text};

/// A binary for a device. Both are indexes into what was planned over.
#[derive(Debug, Clone)]
pub(crate) struct Choice {
    pub device: usize,
    pub binary: usize,
    /// Why this binary, if others fitted too.
    pub(super) preference: Option<String>,
    /// Whether only `--force` admitted it.
    pub(super) is_forced: bool,
    /// The change of app that an edge board needs first.
    pub switch: Option<Switch>,
}

impl Choice {
    /// Returns what a person should know about it: that it was a choice, or a guess.
    pub(crate) fn remark(&self) -> Option<String> {
        let mut remarks = Vec::new();
        if self.is_forced {
            remarks.push("forced: nothing proves that it fits".to_owned());
        }
        remarks.extend(self.preference.clone());
        remarks.extend(self.switch.as_ref().map(ToString::to_string));
        if remarks.is_empty() { None } else { Some(remarks.join("; ")) }
    }

    /// Returns why the pair fits, and why it was preferred.
    pub(crate) fn reason(&self, binary: &Binary, device: &Device, catalog: &Catalog) -> String {
        let reasons = matching::explain(binary, device, catalog).reasons;
        let messages = reasons.into_iter().map(|reason| reason.message);
        text::join(messages.chain(self.preference.clone()), "; ")
    }
}

/// The apps between which an edge board is switched.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Switch {
    pub from: Option<String>,
    pub to: String,
}

impl fmt::Display for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(from) = &self.from {
            write!(f, "unload the app {from}, then ")?;
        }
        write!(f, "load the app {} and wait for zocl", self.to)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// In the order of the devices.
    pub choices: Vec<Choice>,
    /// Devices for which there is no right answer, each with the candidates.
    pub undecided: Vec<(usize, Ambiguity)>,
    /// The wanted kernels that no chosen binary holds.
    pub unserved: Vec<KernelSpec>,
    /// The devices that would get a binary, if they were not busy or away for now.
    pub held_back: Vec<usize>,
    /// The binaries that the devices would get, whether or not they were chosen or free.
    pub favourites: BTreeSet<usize>,
    /// Whether an earlier round of a rollout has loaded some device.
    pub(super) is_under_way: bool,
}

impl Plan {
    /// Returns true if something was chosen, every wanted kernel is in it, and nobody needs to be
    /// asked which design is meant.
    pub(crate) fn is_complete(&self) -> bool {
        let has_any = self.is_under_way || !self.choices.is_empty();
        has_any && self.unserved.is_empty() && self.rival_designs().is_none()
    }

    /// Returns a device that several designs fit. What any other device would get is then a guess too.
    pub(super) fn rival_designs(&self) -> Option<&(usize, Ambiguity)> {
        self.undecided.iter().find(|(_, ambiguity)| matches!(ambiguity, Ambiguity::Designs { .. }))
    }
}
