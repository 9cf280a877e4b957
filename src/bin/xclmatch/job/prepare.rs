//! Checks that a command can run on the cards that are chosen for it, and makes a job of them.

use std::ffi::OsString;
use std::path::{self, Path};

use xclmatch::device::Npu;
use xclmatch::load::Handover;
use xclmatch::{Device, Error, ErrorKind, Selection, text};

use super::Job;
use super::confine::Confinement;
use super::placeholders::{self, Values};
use super::unpacked::Unpacked;
use super::view::{self, View};

/// Nothing can be read or made below this path.
const NOT_UNPACKED: &str = "/dev/null/name-XCLMATCH_DIR-in-the-command-to-unpack-it";

pub(crate) struct Preparation<'a> {
    command: &'a [OsString],
    /// The folder under which devices are read.
    root: &'a Path,
    view: View,
}

impl<'a> Preparation<'a> {
    /// The job will have `count` devices. This process must have one thread.
    pub(crate) fn new(
        command: &'a [OsString],
        confine: Option<bool>,
        count: usize,
        root: &'a Path,
    ) -> Result<Self, Error> {
        Ok(Self { command, root, view: View::new(confine, count, root)? })
    }

    /// Fails now for what would otherwise fail at the end of the queue.
    pub(crate) fn check_before_waiting(&self, count: usize) -> Result<(), Error> {
        self.view.check(self.command, view::other_cards(&[], self.root).saturating_sub(count))
    }

    /// Refuses, before any download, what would stop the job on these devices.
    pub(crate) fn check(&self, chosen: &[Selection]) -> Result<(), Error> {
        self.view.check(self.command, view::other_cards(&devices(chosen), self.root))?;
        self.values(chosen)?.fill(self.command)?;
        let wants_instructions =
            self.command.iter().any(|word| placeholders::has_placeholder("insts", word));
        for Selection { binary, device, .. } in chosen {
            // Faulty instructions would hang the NPU.
            if let Err(problem) = binary.usable_instructions(device.npu.and_then(Npu::architecture))
                && (wants_instructions || binary.instructions().is_some())
            {
                return Err(problem.with_kind(ErrorKind::NoFit));
            }
        }
        Ok(())
    }

    /// Returns true if the command sees other cards, and is not told which one is its own.
    pub(crate) fn is_blind(&self, chosen: &[Selection]) -> bool {
        self.view.is_blind(self.command, view::other_cards(&devices(chosen), self.root))
    }

    pub(crate) fn job(&self, handover: Handover) -> Result<Job, Error> {
        let Handover { selections, image, leases, .. } = handover;
        let binary = &selections[0].binary;
        let mut values = Values { image, ..self.values(&selections)? };
        let mut unpacked = None;
        if binary.archive().is_some()
            && (binary.instructions().is_some() || placeholders::is_used("dir", self.command))
        {
            values.folder.clone_from(&unpacked.insert(Unpacked::new(binary)?).folder);
            if let Some(name) = binary.instructions().and_then(|file| file.path.file_name()) {
                values.instructions = values.folder.join(name);
            }
        }
        let confinement = self.is_confined().then(|| Confinement::to(&devices(&selections)));
        Ok(Job { command: self.command.into(), values, leases, confinement, unpacked })
    }

    fn is_confined(&self) -> bool {
        matches!(self.view, View::Confined)
    }

    fn values(&self, chosen: &[Selection]) -> Result<Values, Error> {
        let mut indexes = Vec::new();
        for (place, Selection { device, .. }) in chosen.iter().enumerate() {
            // Confinement numbers the devices anew. It hides none that comes before an emulated
            // device or an edge board.
            if self.is_confined() && device.address.is_some() {
                indexes.push(place);
            } else if let Some(index) = device.index {
                indexes.push(index);
            } else {
                let unlisted = Error::setup(format!("XRT does not list {}", device.id));
                return Err(unlisted.with_fix("run `xclmatch doctor`"));
            }
        }
        let binary = &chosen[0].binary;
        // What lies in an archive gets a real path if it is unpacked. Until then it has one that leads
        // nowhere, since a script would take an empty folder name for the root.
        let on_disk = |path: &Path| match binary.archive() {
            Some(_) => Path::new(NOT_UNPACKED).join("file"),
            None => path::absolute(path).unwrap_or_else(|_| path.to_owned()),
        };
        let path = on_disk(&binary.path);
        Ok(Values {
            instructions: binary.instructions().map(|file| on_disk(&file.path)).unwrap_or_default(),
            folder: path.parent().map(Path::to_owned).unwrap_or_default(),
            path,
            image: None,
            ids: text::join(chosen.iter().map(|one| &one.device.id), ","),
            indexes: text::join(indexes, ","),
            uuid: binary.uuid,
        })
    }
}

fn devices(chosen: &[Selection]) -> Vec<&Device> {
    chosen.iter().map(|one| &one.device).collect()
}
