//! Why a plan leaves a device, or a wanted kernel, without anything.

use std::fmt;

use super::ambiguity::Ambiguity;
use super::choose::Planner;
use super::decide::Allocation;
use super::demand::Demand;
use super::miss::{self, Miss, NearMiss};
use super::standing::{Exclusion, Standing};
use crate::device::Device;
use crate::error::Problem;
use crate::text;

/// Above this many devices, the rest are left unexplained.
const LISTED: usize = 8;

/// Why one device gets no binary. Devices that are skipped for the same reason compare as equal.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Skip {
    Ambiguous(Ambiguity),
    /// A binary fits, and the device may not be taken.
    Excluded(Exclusion),
    NearMiss(NearMiss),
    NothingWanted,
}

/// Why a plan does not serve the demand.
#[derive(Debug, Clone)]
pub(crate) enum Shortfall {
    Ambiguous {
        device: String,
        ambiguity: Ambiguity,
    },
    NothingFits(Miss),
    /// A rollout has served every kernel, and has had to leave these devices as they were.
    Left(Vec<(String, Exclusion)>),
    /// Binaries fit these devices. Each is excluded, or else is free and not enough by itself.
    Unavailable {
        demand: Demand,
        devices: Vec<(String, Option<Exclusion>)>,
    },
}

/// Returns true if a binary would go on the device, if nobody else had it.
fn would_fit(planner: Planner, device: &Device, standing: &Standing) -> bool {
    let is_leased = matches!(standing, Err(Exclusion::Leased(_) | Exclusion::OwnLease));
    let device = if is_leased { &device.idle() } else { device };
    let mut useful = planner.binaries.iter().filter(|binary| planner.demand.considers(binary));
    useful.any(|binary| planner.admits(binary, device))
}

impl Skip {
    pub(crate) fn new(
        planner: Planner,
        devices: &[Device],
        allocation: &Allocation,
        index: usize,
    ) -> Self {
        let undecided = &allocation.plan.undecided;
        if let Some((_, ambiguity)) = undecided.iter().find(|(device, _)| *device == index) {
            return Self::Ambiguous(ambiguity.clone());
        }
        let standing = &allocation.standings[index];
        if let Err(exclusion) = standing
            && would_fit(planner, &devices[index], standing)
        {
            return Self::Excluded(exclusion.clone());
        }
        match miss::nearest_miss(planner, &devices[index..=index]) {
            Some((_, miss)) => Self::NearMiss(miss),
            None => Self::NothingWanted,
        }
    }

    /// Returns the causes with their fixes. `device` is left out where it is plain.
    pub(crate) fn explain(&self, device: Option<&str>) -> Vec<Problem> {
        match self {
            Self::NearMiss(miss) => miss.explain(device),
            Self::Ambiguous(ambiguity) => vec![Problem::plain(ambiguity)],
            Self::Excluded(exclusion) => vec![Problem::plain(exclusion)],
            Self::NothingWanted => vec![Problem::plain("no binary holds what is wanted")],
        }
    }
}

impl Shortfall {
    pub(crate) fn new(planner: Planner, devices: &[Device], allocation: &Allocation) -> Self {
        let Allocation { plan, standings, .. } = allocation;
        let mut question = plan.rival_designs();
        if question.is_none() && plan.choices.is_empty() {
            let is_in_the_way = |index: usize| standings[index].is_ok() || !allocation.is_busy;
            question = plan.undecided.iter().find(|(index, _)| is_in_the_way(*index));
        }
        if let Some((index, ambiguity)) = question {
            let device = devices[*index].id.clone();
            return Self::Ambiguous { device, ambiguity: ambiguity.clone() };
        }
        if plan.is_complete() {
            let mut left = Vec::new();
            for &index in &plan.held_back {
                if let Err(exclusion) = &standings[index] {
                    left.push((devices[index].id.clone(), exclusion.clone()));
                }
            }
            return Self::Left(left);
        }
        let demand = Demand { kernels: plan.unserved.clone(), ..planner.demand.clone() };
        let planner = Planner { demand: &demand, ..planner };
        let mut fitting = Vec::new();
        for (device, standing) in devices.iter().zip(standings) {
            if fitting.len() < LISTED && would_fit(planner, device, standing) {
                fitting.push((device.id.clone(), standing.clone().err()));
            }
        }
        if fitting.is_empty() {
            return Self::NothingFits(miss::nothing_fits(planner, devices));
        }
        Self::Unavailable { demand, devices: fitting }
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (demand, devices) = match self {
            Self::NothingFits(miss) => return miss.fmt(f),
            Self::Ambiguous {
                ambiguity: ambiguity @ Ambiguity::KernelsAcrossDevices(_), ..
            } => {
                return f.write_str(&text::printable(&ambiguity.to_string()));
            }
            Self::Ambiguous { device, ambiguity } => {
                return f.write_str(&text::lines([format!("{device}: {ambiguity}")]));
            }
            Self::Left(devices) => {
                let cards = text::count(devices.len(), "card");
                let mut lines = vec![format!("{cards} could not be loaded now")];
                lines.extend(devices.iter().map(|(device, why)| format!("  {device}: {why}")));
                return f.write_str(&text::lines(lines));
            }
            Self::Unavailable { demand, devices } => (demand, devices),
        };
        let wanted = match demand.kernels.as_slice() {
            [] => "these binaries".into(),
            kernels => text::join(kernels.iter().map(|kernel| &kernel.name), ", "),
        };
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
        for (device, exclusion) in devices {
            match exclusion {
                Some(exclusion) => lines.push(format!("  {device}: {exclusion}")),
                None => lines.push(format!("  {device}: {when_free}")),
            }
        }
        f.write_str(&text::lines(lines))
    }
}
