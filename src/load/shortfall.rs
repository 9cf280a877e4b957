//! Says why a plan leaves a device, or a wanted kernel, without anything.

use super::reserve::{Reservation, Task};
use crate::matching::{self, Wish};
use crate::{Device, text};

impl Task<'_> {
    fn fits(&self, wish: &Wish, device: &Device) -> bool {
        let mut useful = self.binaries.iter().filter(|binary| wish.considers(binary));
        useful
            .any(|binary| matching::decide(binary, device, &self.config.catalog).admits(wish.force))
    }

    /// Why the device of this index gets no binary.
    pub(crate) fn why_skipped(&self, reservation: &Reservation, index: usize) -> String {
        let device = &reservation.devices[index];
        let undecided =
            reservation.plan.undecided.iter().find(|(undecided, _)| *undecided == index);
        let cause = undecided.map(|(_, listing)| listing.clone());
        match cause.or_else(|| {
            self.exclusion(device, reservation).filter(|_| self.fits(&self.wish, device))
        }) {
            Some(cause) => text::lines([cause]),
            None => text::lines(
                matching::nearest_miss(
                    self.binaries,
                    std::slice::from_ref(device),
                    &self.wish,
                    &self.config.catalog,
                )
                .unwrap_or_else(|| vec!["no binary holds what is wanted".into()]),
            ),
        }
    }

    /// Why a reservation does not serve the wish.
    pub(crate) fn shortfall(&self, reservation: &Reservation) -> String {
        let Reservation { devices, plan, .. } = reservation;
        if let (Some((device, listing)), true) = (plan.undecided.first(), plan.choices.is_empty()) {
            return text::lines([format!("{}: {listing}", devices[*device].id)]);
        }
        let catalog = &self.config.catalog;
        let wish = Wish { kernels: plan.unserved.clone(), ..self.wish.clone() };
        let fitting: Vec<&Device> =
            devices.iter().filter(|device| self.fits(&wish, device)).take(8).collect();
        if fitting.is_empty() {
            return text::lines(matching::nothing_fits(self.binaries, devices, &wish, catalog));
        }
        let what = if wish.kernels.is_empty() {
            "these binaries".into()
        } else {
            text::join(wish.kernels.iter().map(|k| &k.name), ", ")
        };
        let row = |device: &Device| {
            let cause = self
                .exclusion(device, reservation)
                .unwrap_or_else(|| "it is needed for another wanted kernel".into());
            format!("  {}: {cause}", device.id)
        };
        text::lines(
            [format!("no device that fits {what} is available")]
                .into_iter()
                .chain(fitting.into_iter().map(row)),
        )
    }
}
