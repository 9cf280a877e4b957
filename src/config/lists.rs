//! Allow and ban lists.

use serde::Deserialize;
use toml::Spanned;

use crate::pci::PciAddress;
use crate::text;

/// What an entry is compared with: an FPGA device, or any OpenCL device.
pub(crate) struct Subject<'a> {
    pub platform: &'a str,
    pub name: &'a str,
    pub vendor: &'a str,
    /// Every type that it has; an FPGA is an accelerator too.
    pub types: &'a [&'a str],
    pub address: Option<PciAddress>,
}

impl Subject<'_> {
    /// An FPGA card is at the addresses of both its user and its management function.
    fn is_at(&self, address: PciAddress) -> bool {
        let is_card = self.types.contains(&"fpga");
        self.address.is_some_and(|own| own == address || (is_card && own.slot() == address.slot()))
    }
}

/// One `[[allow]]` or `[[ban]]` table. It matches a device when all its keys do.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    platform: Option<Spanned<String>>,
    name: Option<Spanned<String>>,
    vendor: Option<Spanned<String>>,
    #[serde(rename = "type")]
    kind: Option<Spanned<String>>,
    address: Option<Spanned<PciAddress>>,
    /// Why the device is banned, for those who would have used it.
    pub reason: Option<Spanned<String>>,
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Whole words, so that `u25` does not catch a U250.
fn has_words(text: &str, pattern: &str) -> bool {
    let pattern = words(pattern);
    !pattern.is_empty() && words(text).windows(pattern.len()).any(|window| window == pattern)
}

impl Entry {
    fn patterns(&self) -> impl Iterator<Item = &Spanned<String>> {
        [&self.platform, &self.name, &self.vendor, &self.kind].into_iter().flatten()
    }

    /// Returns where its first value stands in the file.
    pub(super) fn first_key(&self) -> Option<usize> {
        self.patterns()
            .map(Spanned::span)
            .chain(self.address.iter().map(Spanned::span))
            .map(|span| span.start)
            .min()
    }

    /// Refuses an entry that could never match, with the cause and the fix.
    pub(super) fn check(&self) -> Result<(), (&'static str, &'static str)> {
        let types = ["cpu", "gpu", "accelerator", "fpga"];
        if self.first_key().is_none() {
            Err(("this entry is empty", "give it a platform, name, vendor, type or address"))
        } else if self
            .patterns()
            .any(|text| text.get_ref().contains('*') || words(text.get_ref()).is_empty())
        {
            Err((
                "a value is empty or has a wildcard",
                "write whole words of the name, such as \"u250\"",
            ))
        } else if self
            .kind
            .as_ref()
            .is_some_and(|kind| !types.contains(&kind.get_ref().to_lowercase().as_str()))
        {
            Err(("unknown type", "write cpu, gpu, accelerator or fpga"))
        } else {
            Ok(())
        }
    }

    fn matches(&self, subject: &Subject) -> bool {
        let fits = |pattern: &Option<Spanned<String>>, text: &str| {
            pattern.as_ref().is_none_or(|pattern| has_words(text, pattern.get_ref()))
        };
        fits(&self.platform, subject.platform)
            && fits(&self.name, subject.name)
            && fits(&self.vendor, subject.vendor)
            && fits(&self.kind, &subject.types.join(" "))
            && self.address.as_ref().is_none_or(|address| subject.is_at(*address.get_ref()))
    }
}

/// Entries, each with the `file:line` that it came from.
pub(super) type List = Vec<(String, Entry)>;

#[derive(Debug, Clone, Default)]
pub(crate) struct DeviceLists {
    /// One list a file, so that a user's list cannot widen the system's.
    allowed: Vec<List>,
    banned: List,
}

impl DeviceLists {
    pub(super) fn add(&mut self, allowed: List, banned: List) {
        self.allowed.push(allowed);
        self.banned.extend(banned);
    }

    /// Returns the places of the bans that match none of `subjects`.
    pub(crate) fn idle_bans(&self, subjects: &[Subject]) -> Vec<&str> {
        let is_idle = |entry: &Entry| !subjects.iter().any(|subject| entry.matches(subject));
        self.banned
            .iter()
            .filter(|(_, entry)| is_idle(entry))
            .map(|(place, _)| place.as_str())
            .collect()
    }

    /// Returns why a device may not be used, naming the line that says so.
    pub(crate) fn objection(&self, subject: &Subject) -> Option<String> {
        if let Some((place, ban)) = self.banned.iter().find(|(_, entry)| entry.matches(subject)) {
            let words = ban.reason.iter().flat_map(|reason| reason.get_ref().split_whitespace());
            let reason = text::join(words, " ");
            if reason.is_empty() {
                return Some(format!("banned by {place}"));
            }
            return Some(format!("banned by {place} ({reason:.300})"));
        }
        let mut strict = self
            .allowed
            .iter()
            .filter(|list| !list.iter().any(|(_, entry)| entry.matches(subject)));
        strict
            .find_map(|list| Some(format!("banned: not on the allow list at {}", list.first()?.0)))
    }
}
