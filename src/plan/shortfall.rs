//! Why a plan leaves a device, or a wanted kernel, without anything.

use super::ambiguity::Ambiguity;
use super::choose::Planner;
use super::decide::Allocation;
use super::demand::Demand;
use super::miss;
use super::standing::{Exclusion, Standing};
use crate::device::Device;
use crate::error::{Error, ErrorKind};
use crate::text;

/// Above this many devices, the rest are left unexplained.
const LISTED: usize = 8;

/// Returns true if a binary would go on the device, if nobody else had it.
fn would_fit(planner: Planner, device: &Device, standing: &Standing) -> bool {
    let is_leased = matches!(standing, Err(Exclusion::Leased(_) | Exclusion::OwnLease));
    let device = if is_leased { &device.idle() } else { device };
    let mut useful = planner.binaries.iter().filter(|binary| planner.demand.considers(binary));
    useful.any(|binary| planner.admits(binary, device))
}

/// Returns why one device gets no binary, and whether the binaries are all for other boards.
pub(crate) fn of_device(
    planner: Planner,
    devices: &[Device],
    allocation: &Allocation,
    index: usize,
) -> (Error, bool) {
    let undecided = &allocation.plan.undecided;
    if let Some((_, ambiguity)) = undecided.iter().find(|(device, _)| *device == index) {
        return (ambiguity.error(), false);
    }
    let standing = &allocation.standings[index];
    if let Err(exclusion) = standing
        && would_fit(planner, &devices[index], standing)
    {
        return (Error::no_fit(exclusion), false);
    }
    match miss::nearest_pair(planner, &devices[index..=index]) {
        Some((closeness, binary, device)) => {
            (miss::explain_pair(planner, binary, device, ""), !closeness.is_near())
        }
        None => (Error::no_fit("no binary holds what is wanted"), false),
    }
}

/// Returns why a plan does not serve the demand.
pub(crate) fn of_plan(planner: Planner, devices: &[Device], allocation: &Allocation) -> Error {
    let Allocation { plan, standings, .. } = allocation;
    let mut question = plan.rival_designs();
    if question.is_none() && plan.choices.is_empty() {
        let is_in_the_way = |index: usize| standings[index].is_ok() || !allocation.is_busy;
        question = plan.undecided.iter().find(|(index, _)| is_in_the_way(*index));
    }
    if let Some((index, ambiguity)) = question {
        let error = ambiguity.error().into_question();
        let is_about_all = matches!(ambiguity, Ambiguity::KernelsAcrossDevices(_));
        return if is_about_all { error } else { error.on_device(&devices[*index].id) };
    }

    let demand = Demand { kernels: plan.unserved.clone(), ..planner.demand.clone() };
    let planner = Planner { demand: &demand, ..planner };
    let mut wanted = text::join(demand.kernels.iter().map(|kernel| &kernel.name), ", ");
    if wanted.is_empty() {
        wanted = "these binaries".into();
    }
    let (headline, when_free) = match demand.count {
        Some(count @ 2..) => (
            format!("{count} devices that take one binary for {wanted} are not available"),
            "it is free",
        ),
        _ => (
            format!("no device that fits {wanted} is available"),
            "it is needed for another wanted kernel",
        ),
    };
    let mut lines = vec![headline];
    for (device, standing) in devices.iter().zip(standings) {
        if lines.len() <= LISTED && would_fit(planner, device, standing) {
            match standing {
                Err(exclusion) => lines.push(format!("  {}: {exclusion}", device.id)),
                Ok(_) => lines.push(format!("  {}: {when_free}", device.id)),
            }
        }
    }
    if lines.len() == 1 {
        miss::nothing_fits(planner, devices)
    } else {
        Error::of_lines(ErrorKind::NoFit, lines)
    }
}

/// Returns why a job that wants no binary does not get `count` cards.
pub(crate) fn of_cards(count: usize, devices: &[Device], standings: &[Standing]) -> Error {
    let mut lines = vec![match count {
        _ if devices.is_empty() => {
            "no device was found; `xclmatch doctor` says what is missing".into()
        }
        1 => "no card is available".into(),
        _ => format!("{count} cards are not available"),
    }];
    for (device, standing) in devices.iter().zip(standings).take(LISTED) {
        let why = if let Some(ban) = &device.banned {
            format!("it is {ban}")
        } else if !device.is_for_opencl() {
            "it is not a card, and so is never leased".into()
        } else if let Err(exclusion) = standing {
            exclusion.to_string()
        } else {
            device.trouble().map_or("it is free".into(), |trouble| trouble.message().to_owned())
        };
        lines.push(format!("  {}: {why}", device.id));
    }
    Error::of_lines(ErrorKind::NoFit, lines)
}
