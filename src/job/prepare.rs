//! Where `run` stops in the pipeline: cards that are leased and hold their binary.

use std::ffi::OsString;
use std::sync::Arc;

use super::Job;
use super::confine::{self, Confinement};
use super::placeholders::{self, Values};
use crate::backend::helper::InHelper;
use crate::backend::{Fault, order};
use crate::device::Device;
use crate::error::{Error, Problem};
use crate::lease::inherited::Inherited;
use crate::load::cause::Cause;
use crate::load::image::{self, Image};
use crate::load::pipeline::Pipeline;
use crate::load::reserve::Reservation;
use crate::os::sealed::Sealed;
use crate::plan::choose::Choice;
use crate::text;
use crate::xclbin::Binary;

/// What happens on the way, for the command to show.
pub(crate) enum Event<'a> {
    /// There was a choice of binaries, or a guess.
    Chosen { binary: &'a Binary, device: &'a Device, remark: String },
    /// The binaries for different cards differ in the kernel's arguments.
    Drift(Problem),
    /// The job goes on to look for another card.
    CardFailed { device: &'a Device, cause: &'a Cause },
    /// The command is told nothing of its card, and sees others.
    MayStray,
}

pub(crate) struct Preparation<'a> {
    pub pipeline: &'a Pipeline<'a>,
    pub backend: &'a InHelper,
    pub command: &'a [OsString],
    pub confine: bool,
    pub tell: &'a dyn Fn(Event),
}

impl Preparation<'_> {
    /// Fails now for what would otherwise fail at the end of the queue. There must be one thread.
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.confine && !self.pipeline.request.wait.is_zero() {
            confine::probe().map_err(|problem| Error::Setup(problem.to_string()))?;
        }
        Ok(())
    }

    pub(crate) fn finish(&self) -> Result<Job, Error> {
        let mut reserver = self.pipeline.reserver();
        reserver.in_a_hurry = self.confine;
        loop {
            let reservation = match reserver.reserve() {
                Err(Error::NoFit(shortfall)) if !reserver.failed.is_empty() => {
                    return Err(Error::Device(shortfall));
                }
                reserved => reserved?,
            };
            let binary = self.pipeline.binary(&reservation.plan.choices[0]);
            let image = binary.member.as_ref().map(|_| Image::read(binary)).transpose()?;
            let mut values = self.values(&reservation)?;
            image.iter().for_each(|image| values.point_to(&image.bytes));
            // A value that a shell would act on is refused before any download.
            values.fill(self.command)?;
            let failed = self.load(&reservation, image.as_ref())?;
            if failed.is_empty() {
                self.pipeline
                    .drift(&reservation.plan)
                    .into_iter()
                    .map(Event::Drift)
                    .for_each(self.tell);
                let image = image.map(|image| image.bytes);
                return Ok(self.job(reservation, reserver.bidder.inherited, values, image));
            }
            for (device, cause) in failed {
                if !cause.lies_with_the_card() {
                    return Err(Error::Device(format!("{}: {cause}", device.id)));
                }
                (self.tell)(Event::CardFailed { device, cause: &cause });
                reserver.failed.push(device.id.clone());
            }
        }
    }

    /// Loads the reserved cards that need it, and gives those that fail. The command itself loads
    /// any other kind of device. `unpacked` is the job's one binary, if it was read already.
    fn load<'r>(
        &self,
        reservation: &'r Reservation,
        unpacked: Option<&Image>,
    ) -> Result<Vec<(&'r Device, Cause)>, Error> {
        let mut pending = Vec::new();
        for choice in &reservation.plan.choices {
            let (binary, device) = (self.pipeline.binary(choice), reservation.device(choice));
            if let Some(remark) = choice.remark() {
                (self.tell)(Event::Chosen { binary, device, remark });
            }
            if device.is_xocl() && !device.holds(binary.uuid) {
                pending.push(choice);
            } else if let Err(cause) = self.pipeline.is_this_hosts(device) {
                return Ok(vec![(device, cause)]);
            }
        }
        if pending.is_empty() {
            // The file may have changed during the wait, and the command is about to read it.
            image::describe_fully(self.pipeline.binary(&reservation.plan.choices[0]))?;
            return Ok(Vec::new());
        }
        let read = |binary: &Binary| unpacked.cloned().map_or_else(|| Image::read(binary), Ok);
        let results = self.pipeline.program_from(self.backend, reservation, &pending, read)?;
        let failure = |(choice, result): (&Choice, Result<_, Cause>)| {
            Some((reservation.device(choice), result.err()?))
        };
        Ok(pending.into_iter().zip(results).filter_map(failure).collect())
    }

    fn values(&self, reservation: &Reservation) -> Result<Values, Error> {
        let devices = in_xrt_order(reservation);
        let mut indexes = Vec::new();
        for (place, device) in devices.iter().enumerate() {
            let unlisted = || {
                Error::Device(format!(
                    "{}: {}",
                    device.id,
                    Cause::Xrt(device.family, Fault::Unlisted)
                ))
            };
            // Emulated devices have no node to hide.
            let is_renumbered = self.confine && device.emulation.is_none();
            indexes.push(if is_renumbered { place } else { device.index.ok_or_else(unlisted)? });
        }
        let binary = self.pipeline.binary(&reservation.plan.choices[0]);
        Ok(Values([
            std::path::absolute(&binary.path).unwrap_or_else(|_| binary.path.clone()).into(),
            text::join(devices.iter().map(|device| &device.id), ",").into(),
            text::join(indexes, ",").into(),
            binary.uuid.to_string().into(),
        ]))
    }

    fn job(
        &self,
        reservation: Reservation,
        inherited: Inherited,
        values: Values,
        image: Option<Arc<Sealed>>,
    ) -> Job {
        let devices = in_xrt_order(&reservation);
        let sees_others = || order::cards(self.pipeline.config.root(), None).len() > devices.len();
        if !self.confine
            && devices[0].is_xocl()
            && !placeholders::are_used(self.command)
            && sees_others()
        {
            (self.tell)(Event::MayStray);
        }
        let ids = text::join(devices.iter().map(|device| &device.id), ",");
        let confinement = self.confine.then(|| Confinement::to(&devices));
        let leases = reservation.leases.into_values().filter_map(Arc::into_inner).collect();
        Job { command: self.command.into(), values, image, ids, leases, inherited, confinement }
    }
}

fn in_xrt_order(reservation: &Reservation) -> Vec<&Device> {
    let mut devices: Vec<_> =
        reservation.plan.choices.iter().map(|choice| reservation.device(choice)).collect();
    devices.sort_by_key(|device| device.index);
    devices
}
