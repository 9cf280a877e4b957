//! The two lists of a report that can be long: the binaries, and their pairs with the devices.
//!
//! Their entries are made while they are written, so that a large scan is not held in memory twice.
//! That takes much of the time of a large report, so the cores share it.

use std::borrow::Cow;
use std::sync::mpsc;
use std::thread;

use schemars::JsonSchema;
use serde::ser::{Error as _, SerializeSeq};
use serde::{Serialize, Serializer};

use super::{binary, trouble};
use crate::catalog::Catalog;
use crate::cli::render::json::Entries;
use crate::device::Device;
use crate::device::state::State;
use crate::matching::groups::Groups;
use crate::matching::{self, Verdict};
use crate::xclbin::Binary;
use crate::{os, text};

/// A thread lays out so many entries at a time, which is about 100 KB.
const BINARIES_IN_A_BATCH: usize = 8;
const MATCHES_IN_A_BATCH: usize = 128;
/// How many batches a thread may be ahead of the output.
const BATCHES_AHEAD: usize = 4;
const MOST_THREADS: usize = 8;

pub(crate) struct Binaries<'a> {
    pub(super) binaries: &'a [Binary],
    pub(super) catalog: &'a Catalog,
}

impl Serialize for Binaries<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        write_in_batches(self.binaries, BINARIES_IN_A_BATCH, to, |own, entries| {
            let defect = matching::defect(own);
            entries.push(&binary::Binary::new(own, defect.as_ref(), self.catalog))
        })
    }
}

/// One binary against one device.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Match")]
pub(super) struct MatchEntry<'a> {
    /// The binary's path.
    binary: &'a str,
    /// The device's id.
    device: &'a str,
    /// The worst of what the rules found.
    verdict: Verdict,
    /// At least one reason, the deciding one first.
    reasons: Vec<trouble::Reason<'a>>,
}

/// Every pair of a binary and a device. There can be millions.
pub(crate) struct Matches<'a> {
    pub(super) binaries: &'a [Binary],
    pub(super) devices: &'a [Device],
    pub(super) catalog: &'a Catalog,
}

impl Serialize for Matches<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let groups = Groups::new(self.devices);
        let batch_size = MATCHES_IN_A_BATCH.div_ceil(self.devices.len().max(1));
        write_in_batches(self.binaries, batch_size, to, |binary, entries| {
            let path = text::path(&binary.path);
            let mut by_group = vec![None; groups.members.len()];
            for (device, &group) in self.devices.iter().zip(&groups.of_device) {
                let explain = || matching::explain(binary, device, self.catalog);
                // The reasons of a blocked device name its own address, node or config line.
                let found = if device.state == State::Ready && device.banned.is_none() {
                    Cow::Borrowed(&*by_group[group].get_or_insert_with(explain))
                } else {
                    Cow::Owned(explain())
                };
                entries.push(&MatchEntry {
                    binary: &path,
                    device: &device.id,
                    verdict: found.verdict,
                    reasons: found.reasons.iter().map(Into::into).collect(),
                })?;
            }
            Ok(())
        })
    }
}

/// Writes one list, in which `add_entries` gives the entries for each binary.
///
/// The batches are dealt out to the threads in turn, and are written in that same order.
fn write_in_batches<S: Serializer>(
    binaries: &[Binary],
    batch_size: usize,
    to: S,
    add_entries: impl Fn(&Binary, &mut Entries) -> serde_json::Result<()> + Sync,
) -> Result<S::Ok, S::Error> {
    let lay_out = &|batch: &[Binary]| {
        let mut entries = Entries::default();
        for binary in batch {
            add_entries(binary, &mut entries)?;
        }
        serde_json::Result::Ok(entries)
    };
    let batches = || binaries.chunks(batch_size);
    let threads = os::cores().min(MOST_THREADS).min(batches().len());

    thread::scope(|scope| {
        let mut receivers = Vec::new();
        for turn in 0..threads {
            let (sender, receiver) = mpsc::sync_channel(BATCHES_AHEAD);
            receivers.push(receiver);
            // The first turn is this thread's own.
            if turn > 0 {
                let _ = thread::Builder::new().spawn_scoped(scope, move || {
                    for batch in batches().skip(turn).step_by(threads) {
                        if sender.send(lay_out(batch)).is_err() {
                            return;
                        }
                    }
                });
            }
        }
        let mut list = to.serialize_seq(None)?;
        for (batch, receiver) in batches().zip(receivers.iter().cycle()) {
            // A turn that has no thread, also because one could not be started, has no sender.
            let entries = receiver.recv().unwrap_or_else(|_| lay_out(batch));
            let entries = entries.map_err(S::Error::custom)?;
            if !entries.is_empty() {
                list.serialize_element(&entries)?;
            }
        }
        list.end()
    })
}
