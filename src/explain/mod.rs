//! Turns the text of an error, as people paste it, into its cause and its fix.
//!
//! ```
//! use xclmatch::Config;
//! use xclmatch::explain::{Explainer, Setting};
//!
//! let config = Config::default();
//! let mut explainer = Explainer::new(&config);
//! explainer.read("[XRT] ERROR: kernel 'vadd_1' not found".as_bytes())?;
//! let explanations = explainer.explain(&Setting::default());
//! assert!(explanations[0].causes[0].cause.contains("no kernel of that name"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod clues;
mod evidence;
mod reader;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;

use self::evidence::Evidence;
use self::reader::{Reader, Sighting};
use crate::binary::Binary;
use crate::config::Config;
use crate::device::{Device, Inventory};
use crate::error::Error;
use crate::matching::Rule;
use crate::messages::{self, Detail, Message, Shows};
use crate::{os, text};

/// Many machines keep the name that their system came with, so such a name proves nothing.
const COMMON_HOST_NAMES: [&str; 8] = [
    "localhost",
    "ubuntu",
    "debian",
    "fedora",
    "archlinux",
    "kria",
    "pynq",
    "localhost.localdomain",
];

/// One failure in a text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Explanation {
    /// The name of the message.
    pub name: String,
    /// The line that shows it. Control characters are escaped.
    pub line: String,
    /// The file that has that line, unless it came from standard input or from memory.
    pub file: Option<String>,
    /// The number of that line, from 1.
    pub line_number: usize,
    /// The program and the file that print it.
    pub source: String,
    /// What makes it do so, the likeliest first. There is always at least one.
    pub causes: Vec<Cause>,
    /// Whether the binaries or the devices have shown which cause it is.
    pub settled: bool,
    /// What else the text, the binaries and the devices show.
    pub notes: Vec<String>,
}

/// One cause of a failure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Cause {
    /// What has gone wrong.
    pub cause: String,
    /// What to do about it.
    pub fix: String,
}

/// What may be looked at besides the text.
#[derive(Debug, Default)]
pub struct Setting<'a> {
    /// The binaries that the program may have used.
    pub binaries: &'a [Binary],
    /// The devices of the text's machine, where that is another.
    pub devices: Option<&'a [Device]>,
    /// Whether the text is from this host. That also holds if it has this host's name, or if binaries are
    /// given and it names no other host.
    pub is_from_here: bool,
}

/// Reads texts, and then explains them as one.
pub struct Explainer<'a> {
    config: &'a Config,
    /// The place of each phrase among the reader's.
    places: BTreeMap<String, usize>,
    reader: Reader,
    /// The names of the files, by their places among the texts.
    files: BTreeMap<usize, String>,
    own_name: Option<String>,
}

/// Returns the phrases that have a host's name in a system log and in a prompt.
fn signs_of_host(name: &str) -> [String; 2] {
    [format!("{name} kernel:"), format!("@{name}:")]
}

impl<'a> Explainer<'a> {
    /// Returns an explainer that has read nothing.
    pub fn new(config: &'a Config) -> Self {
        let own_name =
            Inventory::host_name(config).filter(|name| !COMMON_HOST_NAMES.contains(&name.as_str()));
        let mut phrases = Vec::from_iter(clues::WORDS.map(String::from));
        phrases.extend(own_name.iter().flat_map(|name| signs_of_host(name)));
        for message in messages::all() {
            let hints = message.causes.iter().flat_map(|cause| &cause.hints);
            phrases.extend(message.says.iter().chain(&message.only_with).chain(hints).cloned());
        }
        phrases.sort();
        phrases.dedup();
        Self {
            config,
            reader: Reader::new(&phrases),
            places: phrases.into_iter().zip(0..).collect(),
            files: BTreeMap::new(),
            own_name,
        }
    }

    /// Reads a text of any length, in UTF-8 or UTF-16.
    ///
    /// # Errors
    /// Those of `source`.
    pub fn read(&mut self, source: impl Read) -> io::Result<()> {
        self.reader.read(source)
    }

    /// Like [`Explainer::read`], for a file or a pipe. `-` is standard input.
    ///
    /// # Errors
    /// `ErrorKind::Input` if it cannot be read.
    pub fn read_file(&mut self, path: &Path) -> Result<(), Error> {
        let read = if path == Path::new("-") {
            self.read(io::stdin())
        } else {
            self.files.insert(self.reader.texts_read, text::path(path).to_string());
            os::open_stream(path).and_then(|file| self.read(file))
        };
        read.map_err(|error| Error::io(path, &error))
    }

    /// Returns the failures in the text, from the first on. The list is empty if it shows none that is known.
    pub fn explain(&self, setting: &Setting) -> Vec<Explanation> {
        let failures = self.failures();
        if failures.is_empty() {
            return Vec::new();
        }
        let mut clues = Vec::from_iter(clues::WORDS.iter().flat_map(|word| self.sightings(word)));
        clues.sort_by_key(|sighting| sighting.place);
        let lines = Vec::from_iter(clues.iter().map(|sighting| sighting.line.as_str()));

        // Where the text names some of the binaries, it is about those.
        let mut binaries =
            Vec::from_iter(setting.binaries.iter().filter(|binary| binary.copy_of.is_none()));
        let is_named = |binary: &&Binary| {
            let name = text::file_name(&binary.path);
            lines
                .iter()
                .any(|line| line.split(['/', '\\', ' ', '\'', '"']).any(|word| word == name))
        };
        if setting.binaries.iter().any(|binary| is_named(&binary)) {
            binaries = setting.binaries.iter().filter(is_named).collect();
        }
        let evidence = self.evidence(setting, &binaries, &lines);

        let mut explanations = Vec::new();
        for (message, sighting) in failures {
            let mut explanation = self.explanation(message, sighting, &evidence);
            explanation.notes.extend(match message.shows {
                Some(Shows::Shells) => clues::shells(&lines, &self.config.catalog),
                Some(Shows::Dpus) => clues::dpus(&lines),
                Some(Shows::Kernels) => {
                    binaries.iter().take(4).map(|one| evidence::kernels(one)).collect()
                }
                Some(Shows::Banks) => {
                    binaries.iter().take(4).map(|one| evidence::banks(one)).collect()
                }
                None => Vec::new(),
            });
            let mut notes = Vec::new();
            for note in explanation.notes.iter().map(|note| text::printable(note).into_owned()) {
                if !notes.contains(&note) {
                    notes.push(note);
                }
            }
            explanations.push(Explanation { notes, ..explanation });
        }
        explanations
    }

    fn sightings(&self, phrase: &str) -> &[Sighting] {
        &self.reader.sightings[self.places[phrase]]
    }

    fn has_any(&self, phrases: &[String]) -> bool {
        phrases.iter().any(|phrase| !self.sightings(phrase).is_empty())
    }

    /// Returns the most detailed message of each topic, in the order in which the topics come up.
    fn failures(&self) -> Vec<(&'static Message, &Sighting)> {
        let mut found = Vec::new();
        for message in messages::all() {
            let sightings = message.says.iter().filter_map(|phrase| self.sightings(phrase).first());
            if let Some(first) = sightings.min_by_key(|sighting| sighting.place)
                && (message.only_with.is_empty() || self.has_any(&message.only_with))
            {
                found.push((message, first));
            }
        }
        if found.iter().any(|(message, _)| message.detail != Detail::Consequence) {
            found.retain(|(message, _)| message.detail != Detail::Consequence);
        }
        // Of two phrases that start together, the longer is the one that was printed.
        found.sort_by_key(|(_, sighting)| (sighting.place, Reverse(sighting.length)));
        let mut failures: Vec<(&Message, &Sighting)> = Vec::new();
        for (message, sighting) in found {
            match failures.iter_mut().find(|(earlier, _)| earlier.topic == message.topic) {
                Some(earlier) if earlier.0.detail < message.detail => {
                    *earlier = (message, sighting)
                }
                Some(_) => {}
                None => failures.push((message, sighting)),
            }
        }
        failures
    }

    fn evidence(&self, setting: &Setting, binaries: &[&Binary], lines: &[&str]) -> Evidence {
        let named_hosts = Vec::from_iter(
            lines.iter().filter_map(|line| line.split_once("HOST:")?.1.split_whitespace().next()),
        );
        let is_named = |name: &String| match named_hosts[..] {
            [] => self.has_any(&signs_of_host(name)),
            _ => named_hosts.iter().all(|host| host == name),
        };
        let is_from_here = setting.is_from_here
            || self.own_name.as_ref().is_some_and(is_named)
            || (!binaries.is_empty() && named_hosts.is_empty());

        let mut evidence = Evidence::default();
        let in_text = clues::shells_of_cards(lines, &self.config.catalog);
        let devices = match setting.devices {
            Some(devices) => devices.to_vec(),
            None if is_from_here => {
                let mut devices = Inventory::host(self.config).devices;
                evidence.add_host(&devices, self.config);
                let is_in_text = |device: &Device| in_text.contains(device.name.as_str());
                if !in_text.is_empty() {
                    devices.retain(is_in_text);
                }
                devices
            }
            None => Vec::new(),
        };
        let devices = match Inventory::from_shells(&in_text, self.config) {
            Ok(named) if devices.is_empty() => named.devices,
            _ => devices,
        };
        evidence.add_binaries(binaries, &devices, self.config);
        evidence
    }

    fn explanation(
        &self,
        message: &Message,
        sighting: &Sighting,
        evidence: &Evidence,
    ) -> Explanation {
        let mut causes = Vec::from_iter(&message.causes);
        causes.retain(|cause| !cause.only_if_hinted || self.has_any(&cause.hints));
        causes.sort_by_key(|cause| !self.has_any(&cause.hints));
        let mut notes = Vec::new();
        let mut proven = None;
        for fault in &evidence.faults {
            let Some(cause) = causes.iter().find(|cause| cause.shown_by.contains(&fault.name))
            else {
                continue;
            };
            if notes.len() < 4 {
                notes.push(fault.error.headline());
            }
            if fault.is_certain && proven.is_none() {
                let fix = fault.error.fix().filter(|fix| !fix.is_empty()).unwrap_or(&cause.fix);
                proven = Some(Cause { cause: cause.cause.clone(), fix: fix.into() });
            }
        }
        let is_of_file = |cause: &&messages::Cause| {
            let is_rule = |name: &String| Rule::ALL.iter().any(|rule| rule.as_str() == name);
            // A card that was in use or was not ready then may be free by now.
            cause.shown_by.first().is_some_and(|name| {
                is_rule(name) && !["in-use", "not-ready", "bad-state"].contains(&name.as_str())
            })
        };
        if evidence.all_fit && proven.is_none() && causes.iter().any(is_of_file) {
            notes.push("the binaries fit the devices as those are now".into());
            if !causes.iter().all(is_of_file) {
                causes.retain(|cause| !is_of_file(cause));
            }
        }
        let listed =
            causes.iter().map(|one| Cause { cause: one.cause.clone(), fix: one.fix.clone() });
        Explanation {
            name: message.name.clone(),
            line: text::printable(&sighting.line).into_owned(),
            file: self.files.get(&sighting.text).cloned(),
            line_number: sighting.line_number,
            source: message.source.clone(),
            settled: proven.is_some(),
            causes: proven.map_or_else(|| listed.collect(), |cause| vec![cause]),
            notes,
        }
    }
}
