//! Where `load` stops: each card gets its binary, and is let go of.

use super::cause::Cause;
use super::pipeline::Pipeline;
use super::reserve::Reservation;
use crate::backend::helper::InHelper;
use crate::device::Device;
use crate::error::Error;
use crate::plan::choose::Choice;

/// What became of one device.
pub(crate) enum Ending<'a> {
    /// With the reason.
    Skipped(String),
    AlreadyLoaded(&'a Choice),
    Planned(&'a Choice),
    Loaded(&'a Choice),
    /// The cause is missing where XRT did not start.
    Failed(&'a Choice, Option<Cause>),
}

pub(crate) struct Endings<'a> {
    /// In the order of the reservation's devices.
    pub devices: Vec<Ending<'a>>,
    /// Why the demand was not served, or XRT did not start.
    pub error: Option<Error>,
}

impl Pipeline<'_> {
    /// What a reservation holds for each device, before any download.
    pub(crate) fn foresee<'a>(&self, reservation: &'a Reservation) -> Endings<'a> {
        let shortfall = self.shortfall(reservation);
        let mut choices = reservation.plan.choices.iter().peekable();
        let ending = |(index, device): (usize, &Device)| match choices
            .next_if(|choice| choice.device == index)
        {
            None => Ending::Skipped(shortfall.of_device(index)),
            Some(choice) if device.holds(self.binary(choice).uuid) => Ending::AlreadyLoaded(choice),
            Some(choice) => Ending::Planned(choice),
        };
        Endings {
            devices: reservation.devices.iter().enumerate().map(ending).collect(),
            error: (!reservation.plan.is_complete()).then(|| Error::NoFit(shortfall.of_demand())),
        }
    }

    /// Carries out a reservation.
    pub(crate) fn load_every_card<'a>(
        &self,
        reservation: &'a Reservation,
        backend: &InHelper,
    ) -> Endings<'a> {
        let mut endings = self.foresee(reservation);
        let planned = |ending: &Ending<'a>| match ending {
            Ending::Planned(choice) => Some(*choice),
            _ => None,
        };
        let pending: Vec<&Choice> = endings.devices.iter().filter_map(planned).collect();
        match self.program(backend, reservation, &pending) {
            Ok(results) => {
                for (choice, result) in pending.into_iter().zip(results) {
                    endings.devices[choice.device] = match result {
                        Ok(_) => Ending::Loaded(choice),
                        Err(cause) => Ending::Failed(choice, Some(cause)),
                    };
                }
            }
            Err(error) => {
                endings.error = Some(error);
                for choice in pending {
                    endings.devices[choice.device] = Ending::Failed(choice, None);
                }
            }
        }
        endings
    }
}
