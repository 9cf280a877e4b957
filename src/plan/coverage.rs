//! `check --every-device`: whether each device has a binary for each kernel and design that is named.

use std::collections::BTreeMap;

use super::choose::Planner;
use super::demand::Demand;
use super::miss;
use crate::binary::Binary;
use crate::catalog::Catalog;
use crate::device::Device;
use crate::error::Error;
use crate::matching::{Survey, Verdict};
use crate::scan::design;

/// One kernel, signature or design, and how it fares on each group of devices.
pub struct Need<'a> {
    /// `kernel` or `design`.
    pub kind: &'static str,
    /// As the user wrote it, or the name of a design that a pattern has matched.
    pub name: &'a str,
    /// For each group of the survey, a binary that serves it or else the nearest miss.
    pub served: Vec<Result<&'a Binary, Error>>,
}

/// A need that some devices lack.
pub struct Gap<'a> {
    /// What is needed.
    pub need: &'a Need<'a>,
    /// The devices that lack it.
    pub devices: &'a [&'a Device],
    /// The nearest miss.
    pub miss: &'a Error,
}

/// `left_out` are the binaries that hold a wanted kernel with another signature.
pub fn needs<'a>(
    survey: &Survey<'a>,
    left_out: &'a [Binary],
    demand: &'a Demand,
    designs: &'a [String],
    catalog: &Catalog,
) -> Vec<Need<'a>> {
    let mut needs = Vec::new();
    for kernel in &demand.kernels {
        let demand = &Demand { kernels: vec![kernel.clone()], ..Demand::default() };
        let is_near = |binary: &&Binary| binary.kernel(&kernel.name).is_some();
        let near: Vec<Binary> =
            survey.binaries.iter().chain(left_out).filter(is_near).cloned().collect();
        // With no binary that has the kernel, the miss names those that there are.
        let binaries = if near.is_empty() { survey.binaries } else { &near };
        let served = on_each_group(
            survey,
            |binary| kernel.is_in(binary),
            Planner { binaries, demand, catalog },
        );
        needs.push(Need { kind: "kernel", name: &kernel.written, served });
    }
    // A pattern with wildcards stands for each design that it matches.
    let all = survey.binaries.iter().chain(left_out);
    let mut builds_by_name = BTreeMap::<&str, Vec<&Binary>>::new();
    for binary in all.clone() {
        for name in &binary.design_names {
            builds_by_name.entry(name).or_default().push(binary);
        }
    }
    for design in designs.iter().filter(|design| !design::has_wildcards(design)) {
        let builds = all.clone().filter(|binary| binary.designs.contains(design));
        builds_by_name.insert(design, builds.collect());
    }
    for (design, builds) in builds_by_name {
        let near: Vec<Binary> = builds.into_iter().cloned().collect();
        let is_of_design = |binary: &Binary| {
            binary.designs.iter().chain(&binary.design_names).any(|own| own == design)
        };
        let served =
            on_each_group(survey, is_of_design, Planner { binaries: &near, demand, catalog });
        needs.push(Need { kind: "design", name: design, served });
    }
    needs
}

fn on_each_group<'a>(
    survey: &Survey<'a>,
    serves: impl Fn(&Binary) -> bool,
    planner: Planner,
) -> Vec<Result<&'a Binary, Error>> {
    let mut served = Vec::new();
    for (group, members) in survey.groups.members.iter().enumerate() {
        let fitting = survey.binaries.iter().enumerate().filter(|&(index, binary)| {
            survey.row(index)[group].verdict == Verdict::Compatible && serves(binary)
        });
        let newest = fitting.map(|(_, binary)| binary).max_by_key(|binary| binary.built);
        served.push(
            newest.ok_or_else(|| miss::nothing_fits(planner, std::slice::from_ref(members[0]))),
        );
    }
    served
}

/// Returns each need that some group of devices has no binary for.
pub fn gaps<'a>(needs: &'a [Need<'a>], survey: &'a Survey<'a>) -> Vec<Gap<'a>> {
    let mut gaps = Vec::new();
    for need in needs {
        for (served, devices) in need.served.iter().zip(&survey.groups.members) {
            if let Err(miss) = served {
                gaps.push(Gap { need, devices, miss });
            }
        }
    }
    gaps
}

impl Gap<'_> {
    /// Returns what is lacking where, in one line.
    pub fn headline(&self) -> String {
        let (shell, Need { kind, name, .. }) = (self.devices[0].shell_label(), self.need);
        let mut ids: Vec<&String> = self.devices.iter().map(|device| &device.id).collect();
        ids.retain(|&id| *id != shell);
        let places = if ids.is_empty() {
            String::new()
        } else {
            format!(" at {}", crate::text::abridged_list(ids, 4))
        };
        format!("{shell}{places} has no binary for {kind} {name}")
    }
}
