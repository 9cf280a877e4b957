//! Gets `run` its cards, leased and loaded, and makes a job of them.

use std::ffi::OsString;
use std::path::{self, Path};
use std::rc::Rc;
use std::sync::Arc;

use super::Job;
use super::confine::Confinement;
use super::placeholders::{self, Values};
use super::unpacked::Unpacked;
use super::view::{self, View};
use crate::backend::Fault;
use crate::backend::cause::Cause;
use crate::backend::helper::InHelper;
use crate::binary::Binary;
use crate::device::Device;
use crate::device::amdxdna::Npu;
use crate::error::{Error, Problem};
use crate::load::candidates::Candidates;
use crate::load::error::{Failure, LoadError};
use crate::load::image::{self, Image};
use crate::load::program::Programmed;
use crate::load::reserved::Reserved;
use crate::load::retry::{self, Observer};
use crate::text;

/// Nothing can be read or made below this path.
const NOT_UNPACKED: &str = "/dev/null/name-XCLMATCH_DIR-in-the-command-to-unpack-it";

/// What happens on the way, for the command to show.
pub(crate) enum Event<'a> {
    /// There was a choice of binaries, or a guess.
    Chosen { binary: &'a Binary, device: &'a Device, remark: String },
    /// These things are amiss, and do not stop the job.
    Warnings(Vec<Problem>),
    /// The job goes on to look for another card.
    CardFailed(&'a Failure),
    /// The command is told nothing of its card, and sees others.
    CardNotNamed,
}

pub(crate) struct Preparation<'a> {
    command: &'a [OsString],
    view: View,
    on_event: &'a dyn Fn(Event),
}

impl<'a> Preparation<'a> {
    /// Fails now for what would otherwise fail at the end of the queue. There must be one thread.
    pub(crate) fn new(
        command: &'a [OsString],
        confine: Option<bool>,
        candidates: &Candidates,
        on_event: &'a dyn Fn(Event),
    ) -> Result<Self, Error> {
        let root = candidates.config.root();
        let count = candidates.query.count.unwrap_or(1);
        let view = View::new(confine, count, root)?;
        if !candidates.query.wait.is_zero() {
            view.check(command, view::other_cards(&[], root).saturating_sub(count))?;
        }
        Ok(Self { command, view, on_event })
    }

    pub(crate) fn job(
        &self,
        candidates: &Rc<Candidates>,
        backend: &InHelper,
    ) -> Result<Job, LoadError> {
        let Programmed { outcomes, reserved } = retry::load(candidates, backend, self)?;
        let mut warnings = reserved.warnings();
        let mut values = self.values(&reserved)?;
        let (_, binary) = reserved.pair(&reserved.choices()[0]);
        let sent = outcomes.into_iter().find_map(|outcome| outcome.ok()?.sent);
        let mut unpacked = None;
        if let Some(archive) = &binary.archive {
            unpacked = self.unpack(binary, archive, &mut values)?;
            values.image = match sent {
                Some(sent) => Some(sent),
                None => Some(Image::read(binary)?.bytes),
            };
        } else if sent.is_some() && image::read_again(binary).is_err() {
            let message =
                "it changed during the download, so the command gets the build that the card holds";
            warnings.push(Problem::new(&binary.path, message));
            values.image = sent;
        }
        (self.on_event)(Event::Warnings(warnings));

        let devices = in_xrt_order(&reserved);
        if self.view.is_blind(self.command, view::other_cards(&devices, candidates.config.root())) {
            (self.on_event)(Event::CardNotNamed);
        }
        let confinement = self.is_confined().then(|| Confinement::to(&devices));
        let leases = reserved.leases.into_values().filter_map(Arc::into_inner).collect();
        Ok(Job { command: self.command.into(), values, leases, confinement, unpacked })
    }

    fn is_confined(&self) -> bool {
        matches!(self.view, View::Confined)
    }

    /// Unpacks the folder of a binary in an archive, if the command may need what is in it.
    fn unpack(
        &self,
        binary: &Binary,
        archive: &Path,
        values: &mut Values,
    ) -> Result<Option<Unpacked>, Problem> {
        if binary.instructions().is_none() && !placeholders::is_used("dir", self.command) {
            return Ok(None);
        }
        let unpacked = Unpacked::new(archive, binary.path.parent().unwrap_or(archive))?;
        values.folder.clone_from(&unpacked.folder);
        if let Some(name) = binary.instructions().and_then(|file| file.path.file_name()) {
            values.instructions = unpacked.folder.join(name);
        }
        Ok(Some(unpacked))
    }

    /// Fails for instructions that would hang the NPU, and where the command wants some in vain.
    fn check_instructions(&self, binary: &Binary, device: &Device) -> Result<(), Error> {
        let is_wanted =
            self.command.iter().any(|word| placeholders::has_placeholder("insts", word));
        let problem = match binary.usable_instructions(device.npu.and_then(Npu::architecture)) {
            Err(problem) if is_wanted || binary.instructions().is_some() => problem,
            _ => return Ok(()),
        };
        Err(Error::NoFit(problem.to_string()))
    }

    fn values(&self, reserved: &Reserved) -> Result<Values, LoadError> {
        let devices = in_xrt_order(reserved);
        let mut indexes = Vec::new();
        for (place, device) in devices.iter().enumerate() {
            // Confinement numbers the devices anew. It hides none that comes before an emulated
            // device or an edge board.
            let is_renumbered = self.is_confined() && device.address.is_some();
            let index = if is_renumbered { Some(place) } else { device.index };
            let unlisted = Cause::Xrt(device.family, Fault::Unlisted);
            indexes
                .push(index.ok_or(LoadError::Failed(vec![Failure::new(&device.id, &unlisted)]))?);
        }
        let (_, binary) = reserved.pair(&reserved.choices()[0]);
        // What lies in an archive gets a real path if it is unpacked. Until then it has one that leads
        // nowhere, since a script would take an empty folder name for the root.
        let on_disk = |path: &Path| match binary.archive {
            Some(_) => Path::new(NOT_UNPACKED).join("file"),
            None => path::absolute(path).unwrap_or_else(|_| path.to_owned()),
        };
        let path = on_disk(&binary.path);
        Ok(Values {
            instructions: binary.instructions().map(|file| on_disk(&file.path)).unwrap_or_default(),
            folder: path.parent().map(Path::to_owned).unwrap_or_default(),
            path,
            image: None,
            ids: text::join(devices.iter().map(|device| &device.id), ","),
            indexes: text::join(indexes, ","),
            uuid: binary.uuid,
        })
    }
}

impl Observer for Preparation<'_> {
    fn reserved(&self, reserved: &Reserved) -> Result<(), LoadError> {
        // What would stop the job is refused before any download.
        let root = reserved.candidates.config.root();
        self.view.check(self.command, view::other_cards(&in_xrt_order(reserved), root))?;
        self.values(reserved)?.fill(self.command)?;
        for choice in reserved.choices() {
            let (device, binary) = reserved.pair(choice);
            self.check_instructions(binary, device)?;
            if let Some(remark) = choice.remark() {
                (self.on_event)(Event::Chosen { binary, device, remark });
            }
        }
        Ok(())
    }

    fn card_failed(&self, failure: &Failure) {
        (self.on_event)(Event::CardFailed(failure));
    }
}

fn in_xrt_order(reserved: &Reserved) -> Vec<&Device> {
    let mut devices: Vec<_> =
        reserved.choices().iter().map(|choice| reserved.pair(choice).0).collect();
    devices.sort_by_key(|device| device.index);
    devices
}
