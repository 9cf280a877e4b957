//! Checks that a command can run on the cards that are chosen for it, and makes a job of them.

use std::ffi::OsString;
use std::path::{self, Path};
use std::time::Duration;

use xclmatch::binary::{Unpacked, archive_of};
use xclmatch::companion::Companion;
use xclmatch::device::Npu;
use xclmatch::load::{Handover, Record};
use xclmatch::{Binary, Device, Error, ErrorKind, text};

use super::Job;
use super::confine::Confinement;
use super::placeholders::{self, Values};

/// Nothing can be read or made below this path.
const NOT_UNPACKED: &str = "/dev/null/name-XCLMATCH_DIR-in-the-command-to-unpack-it";

pub(crate) struct Preparation<'a> {
    pub command: &'a [OsString],
    /// The value of `--insts`.
    pub wanted_instructions: Option<&'a str>,
    pub is_confined: bool,
}

impl Preparation<'_> {
    /// Refuses, before any download, what would stop the job on these devices.
    pub(crate) fn check(&self, chosen: &Handover) -> Result<(), Error> {
        self.values(chosen)?.fill(self.command).map(drop)
    }

    /// Returns the instructions that the job is given, if any. Faulty ones would hang the NPU.
    fn instructions(&self, binary: &Binary, device: &Device) -> Result<Option<Companion>, Error> {
        let generation = device.npu().and_then(Npu::architecture);
        let is_told = self.wanted_instructions.is_some()
            || self.command.iter().any(|word| placeholders::has_placeholder("insts", word));
        let own = binary.instructions().count();
        match binary.choose_instructions(self.wanted_instructions, generation) {
            Ok(instructions) => Ok(Some(instructions)),
            Err(problem) if problem.kind() == ErrorKind::Usage => {
                // A program that is not given any finds its instructions by itself.
                let is_needed = is_told || placeholders::is_used("insts", self.command);
                if is_needed { Err(problem) } else { Ok(None) }
            }
            Err(problem) if is_told || own > 0 => Err(problem.with_kind(ErrorKind::NoFit)),
            Err(_) => Ok(None),
        }
    }

    /// `start` logs the job's start, once nothing is left that could refuse it.
    pub(crate) fn job(
        &self,
        handover: Handover,
        time_limit: Option<Duration>,
        start: impl FnOnce(&str, Option<&Binary>) -> Record,
    ) -> Result<Job, Error> {
        let values = self.values(&handover)?;
        let Handover { devices, binary, image, leases, .. } = handover;
        let mut values = Values { image, ..values };
        let mut unpacked = None;
        if let Some(binary) = &binary
            && binary.archive().is_some()
            && (binary.instructions().next().is_some()
                || !values.instructions.as_os_str().is_empty()
                || placeholders::is_used("dir", self.command))
        {
            values.folder.clone_from(&unpacked.insert(Unpacked::new(binary)?).folder);
            if let Ok(name) = values.instructions.strip_prefix(NOT_UNPACKED) {
                values.instructions = values.folder.join(name);
            }
        }
        let confinement = self.is_confined.then(|| Confinement::to(&devices));
        let record = start(&values.ids, binary.as_ref());
        Ok(Job {
            command: self.command.into(),
            values,
            leases,
            confinement,
            time_limit,
            record,
            unpacked,
        })
    }

    fn values(&self, chosen: &Handover) -> Result<Values, Error> {
        let mut indexes = Vec::new();
        for (place, device) in chosen.devices.iter().enumerate() {
            // Confinement numbers the devices anew. It hides none that comes before an emulated
            // device or an edge board.
            if self.is_confined && device.address.is_some() {
                indexes.push(place);
            } else if let Some(index) = device.index {
                indexes.push(index);
            } else {
                let unlisted = Error::setup(format!("XRT does not list {}", device.id));
                return Err(unlisted.with_fix("run `xclmatch doctor`"));
            }
        }
        let ids = text::join(chosen.devices.iter().map(|device| &device.id), ",");
        let of_devices = Values { ids, indexes: text::join(indexes, ","), ..Values::default() };
        let Some(binary) = &chosen.binary else { return Ok(of_devices) };
        // What lies in an archive gets a real path if it is unpacked. Until then it has one that leads
        // nowhere, since a script would take an empty folder name for the root.
        let on_disk = |path: &Path| match archive_of(path) {
            Some(_) => Path::new(NOT_UNPACKED).join(path.file_name().unwrap_or_default()),
            None => path::absolute(path).unwrap_or_else(|_| path.to_owned()),
        };
        let path = on_disk(&binary.path);
        Ok(Values {
            instructions: self
                .instructions(binary, &chosen.devices[0])?
                .map(|file| on_disk(&file.path))
                .unwrap_or_default(),
            folder: path.parent().map(Path::to_owned).unwrap_or_default(),
            path,
            uuid: binary.uuid,
            ..of_devices
        })
    }
}
