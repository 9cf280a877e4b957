//! Checks the very bytes that will be sent, has a backend send them, and confirms from each card
//! what it then holds.

use std::collections::HashMap;
use std::sync::Arc;

use nix::libc;

use super::cause::Cause;
use super::image::Image;
use super::pipeline::Pipeline;
use super::reserve::Reservation;
use crate::backend::{Backend, Download, Fault, Refusal, Step, driver_error};
use crate::device::inventory::Inventory;
use crate::device::state::State;
use crate::device::{Device, xocl};
use crate::error::{Error, Problem};
use crate::matching::{self, Verdict};
use crate::os;
use crate::os::shortage::Shortage;
use crate::plan::choose::Choice;
use crate::xclbin::Binary;

/// A device that holds its binary.
pub(crate) struct Confirmed<Handles> {
    pub handles: Handles,
    /// The device as it was read afterwards.
    pub device: Device,
    /// The description of the bytes that were handed over.
    pub binary: Binary,
}

type Attempt<B> = Result<Confirmed<<B as Backend>::Handles>, Cause>;

impl Pipeline<'_> {
    /// One result for each of `choices`. A device that fails leaves the others alone.
    pub(crate) fn program<B: Backend>(
        &self,
        backend: &B,
        reservation: &Reservation,
        choices: &[&Choice],
    ) -> Result<Vec<Attempt<B>>, Error> {
        self.program_from(backend, reservation, choices, Image::read)
    }

    /// Like `program`, where `read` gives a binary's image.
    pub(crate) fn program_from<B: Backend>(
        &self,
        backend: &B,
        reservation: &Reservation,
        choices: &[&Choice],
        read: impl Fn(&Binary) -> Result<Image, Problem>,
    ) -> Result<Vec<Attempt<B>>, Error> {
        // Devices that share a binary share one copy of it.
        let mut images = HashMap::new();
        for choice in choices {
            images.entry(choice.binary).or_insert_with(|| read(self.binary(choice)));
        }
        let (mut downloads, mut cleared) = (Vec::new(), Vec::new());
        for choice in choices {
            let (device, image) = (reservation.device(choice), images[&choice.binary].as_ref());
            let image = image.map_err(|problem| Cause::File(problem.clone()));
            let image = image.and_then(|image| self.clear(choice, device, image).map(|()| image));
            downloads.extend(image.iter().map(|image| self.download(reservation, device, image)));
            cleared.push(image);
        }
        // XRT may keep a card open after a failed download, so only an earlier look tells.
        let is_open =
            |choice: &&Choice| reservation.device(choice).node.as_deref().is_some_and(os::is_open);
        let was_open: Vec<bool> =
            choices.iter().map(|choice| self.purpose.is_library() && is_open(choice)).collect();
        let mut results = Vec::new().into_iter();
        if !downloads.is_empty() {
            results = backend.program(downloads, self.request.timeout)?.into_iter();
        }

        let afterwards = Inventory::present(&self.config, None).devices;
        let finish = |((choice, image), was_open): ((&&Choice, Result<&Image, Cause>), bool)| {
            let (binary, device) = (&image?.binary, reservation.device(choice));
            let result = results.next().unwrap_or(Err(Fault::Unlisted));
            let now = afterwards.iter().find(|now| now.id == device.id).ok_or(Cause::Vanished)?;
            let result = match result {
                Err(died @ Fault::Died(_)) if now.holds(binary.uuid) => B::salvaged().ok_or(died),
                result => result,
            };
            let handles = self.confirm(result, binary, now, was_open)?;
            Ok(Confirmed { handles, device: now.clone(), binary: binary.clone() })
        };
        Ok(choices.iter().zip(cleared).zip(was_open).map(finish).collect())
    }

    /// The plan was made from a scan. What counts is the bytes that will be sent, and the card that
    /// XRT will send them to.
    fn clear(&self, choice: &Choice, device: &Device, image: &Image) -> Result<(), Cause> {
        self.is_this_hosts(device)?;
        self.admits(&image.binary, device)?;
        let mut wanted =
            self.demand.kernels.iter().filter(|kernel| kernel.is_in(self.binary(choice)));
        wanted
            .find_map(|kernel| kernel.difference(&image.binary))
            .map_or(Ok(()), |difference| Err(Cause::Signature(difference)))
    }

    /// A sysroot might describe another host's card at the same address, and XRT knows no sysroot.
    pub(crate) fn is_this_hosts(&self, card: &Device) -> Result<(), Cause> {
        if self.config.sysroot.is_none() || !card.is_xocl() {
            return Ok(());
        }
        let real = xocl::list("/".as_ref(), &self.config.catalog);
        match real.into_iter().find(|real| real.address == card.address) {
            None => Err(Cause::Xrt(card.family, Fault::Unlisted)),
            Some(real) if real.name == card.name => Ok(()),
            Some(real) => Err(Cause::OtherCard { here: real.name, matched: card.name.clone() }),
        }
    }

    fn admits(&self, binary: &Binary, device: &Device) -> Result<(), Cause> {
        let catalog = &self.config.catalog;
        if matching::decide(binary, device, catalog).admits(self.demand.force) {
            return Ok(());
        }
        let mut reasons = matching::explain(binary, device, catalog).reasons;
        // A card that goes down loses its identifiers too; its state is the more telling reason.
        let telling = reasons.iter().position(|reason| reason.verdict == Verdict::Blocked);
        Err(Cause::Rule(reasons.swap_remove(telling.unwrap_or(0))))
    }

    fn download(&self, reservation: &Reservation, device: &Device, image: &Image) -> Download {
        Download {
            index: device.number_in_id().unwrap_or(0),
            device: device.clone(),
            image: Arc::clone(&image.bytes),
            kernels: self.demand.kernels_in(&image.binary),
            _lease: reservation.leases.get(&device.id).cloned(),
        }
    }

    /// Holds XRT's word against the device as it is `now`.
    fn confirm<H>(
        &self,
        result: Result<H, Fault>,
        binary: &Binary,
        now: &Device,
        was_open: bool,
    ) -> Result<H, Cause> {
        let shows_its_binary = now.is_xocl() && matches!(now.state, State::Ready | State::InUse);
        match result {
            Ok(_) if shows_its_binary && !now.holds(binary.uuid) => {
                Err(Cause::NotHeld { held: now.loaded_uuids.clone(), wanted: binary.uuid })
            }
            Ok(handles) => self.admits(binary, now).map(|()| handles),
            Err(Fault::Refused(refusal)) => {
                self.admits(binary, now)?;
                Err(self.behind(refusal, now, was_open))
            }
            Err(fault @ Fault::Died(_)) => {
                Err(Cause::Xrt(now.family, Shortage::now().map_or(fault, Fault::Short)))
            }
            Err(fault) => Err(Cause::Xrt(now.family, fault)),
        }
    }

    /// What lies behind a refusal that no rule explains. `was_open` is whether this process had the
    /// card open beforehand.
    fn behind(&self, refusal: Refusal, device: &Device, was_open: bool) -> Cause {
        let is_explained = driver_error::meaning(device.family, refusal.errno).is_some();
        let may_be_held =
            refusal.step == Step::Download && (!is_explained || refusal.errno == libc::EBUSY);
        if may_be_held && was_open && device.is_xocl() && !device.loaded_uuids.is_empty() {
            return Cause::OwnHandles;
        }
        let shortage = match refusal.errno {
            libc::EMFILE | libc::ENFILE => Some(Shortage::Descriptors),
            _ if is_explained => None,
            _ => Shortage::now(),
        };
        Cause::Xrt(device.family, shortage.map_or(Fault::Refused(refusal), Fault::Short))
    }
}
