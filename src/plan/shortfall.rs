//! Says why a plan leaves a device, or a wanted kernel, without anything.

use super::choose::{Plan, Planner};
use super::demand::Demand;
use super::miss;
use super::standing::{Exclusion, Standing};
use crate::device::Device;
use crate::{matching, text};

/// Above this many devices, the rest are left unexplained.
const LISTED: usize = 8;

/// A plan, with all that it was made from.
pub(crate) struct Shortfall<'a> {
    pub planner: Planner<'a>,
    pub devices: &'a [Device],
    pub standings: &'a [Standing],
    pub plan: &'a Plan,
}

impl Shortfall<'_> {
    /// Whether a binary would go on the device, but for who has it.
    fn would_fit(&self, demand: &Demand, index: usize) -> bool {
        let is_leased = matches!(self.standings[index], Err(Exclusion::Leased(_)));
        let device = &self.devices[index];
        let device = if is_leased { &device.idle() } else { device };
        let mut useful = self.planner.binaries.iter().filter(|binary| demand.considers(binary));
        useful.any(|binary| {
            matching::decide(binary, device, self.planner.catalog).admits(demand.force)
        })
    }

    /// Why the device of this index gets no binary.
    pub(crate) fn of_device(&self, index: usize) -> String {
        let Planner { binaries, demand, catalog } = self.planner;
        if let Some((_, listing)) = self.plan.undecided.iter().find(|(device, _)| *device == index)
        {
            return text::lines([listing]);
        }
        if let Err(exclusion) = &self.standings[index]
            && self.would_fit(demand, index)
        {
            return text::lines([exclusion.to_string()]);
        }
        let miss = miss::nearest_miss(binaries, &self.devices[index..=index], demand, catalog);
        text::lines(miss.unwrap_or_else(|| vec!["no binary holds what is wanted".into()]))
    }

    /// Why the plan does not serve the demand.
    pub(crate) fn of_demand(&self) -> String {
        let Planner { binaries, demand, catalog } = self.planner;
        if let (Some((device, listing)), []) =
            (self.plan.undecided.first(), self.plan.choices.as_slice())
        {
            return text::lines([format!("{}: {listing}", self.devices[*device].id)]);
        }
        let missing = Demand { kernels: self.plan.unserved.clone(), ..demand.clone() };
        let fitting = (0..self.devices.len()).filter(|&index| self.would_fit(&missing, index));
        let fitting: Vec<usize> = fitting.take(LISTED).collect();
        if fitting.is_empty() {
            return text::lines(miss::nothing_fits(binaries, self.devices, &missing, catalog));
        }
        let what = match missing.kernels.as_slice() {
            [] => "these binaries".into(),
            kernels => text::join(kernels.iter().map(|kernel| &kernel.name), ", "),
        };
        let (title, otherwise) = match demand.count {
            Some(count @ 2..) => (
                format!("{count} devices that take one binary for {what} are not available"),
                "it is free",
            ),
            _ => (
                format!("no device that fits {what} is available"),
                "it is needed for another wanted kernel",
            ),
        };
        let row = |index: usize| {
            let cause = self.standings[index]
                .as_ref()
                .map_or_else(ToString::to_string, |_| otherwise.into());
            format!("  {}: {cause}", self.devices[index].id)
        };
        text::lines([title].into_iter().chain(fitting.into_iter().map(row)))
    }
}
