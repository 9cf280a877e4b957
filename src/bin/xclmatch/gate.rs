//! The gate of `check`: it passes only a release that will work, and that it could check.

use xclmatch::catalog::Catalog;
use xclmatch::companion::{Companion, CompanionKind};
use xclmatch::config::FindingName;
use xclmatch::matching::{self, Survey};
use xclmatch::plan::{self, Demand, Gap};
use xclmatch::{Binary, Device, text};

use crate::finding::Finding;

pub(crate) struct Gate<'a> {
    /// The binaries that are compatible with no device, by index.
    pub misfits: Vec<usize>,
    /// The devices that no binary is compatible with, where each must have one.
    pub unserved: Vec<&'a Device>,
    /// Sorted by name.
    pub findings: Vec<Finding>,
    /// The reasons that there is too little to check. Nothing allows these.
    pub absences: Vec<String>,
}

/// What the gate goes by, besides the verdicts.
pub(crate) struct GateInputs<'a> {
    /// The findings about files, which need no device.
    pub findings: Vec<Finding>,
    pub unread_inventories: usize,
    /// The message for a kernel or a design that no binary has.
    pub missing: Option<String>,
    pub every_device: bool,
    pub companions: &'a [&'a Companion],
    pub demand: &'a Demand,
    /// The binaries that hold a wanted kernel, but not as it is wanted.
    pub left_out: &'a [Binary],
    /// What the devices lack of the kernels and designs that were named, if any were.
    pub gaps: Option<&'a [Gap<'a>]>,
    /// Whether a DPU was named, so that models can be checked with no binary and no device.
    pub has_dpu: bool,
    pub allowed: &'a [FindingName],
    pub catalog: &'a Catalog,
}

impl<'a> Gate<'a> {
    pub(crate) fn new(survey: &Survey<'a>, inputs: GateInputs) -> Self {
        // PYNQ leaves its memory map in users' folders, and it is no part of a release.
        let is_misfit = |&binary: &usize| {
            !survey.fits_somewhere(binary) && !survey.binaries[binary].is_pynq_memory_map()
        };
        let misfits: Vec<usize> = (0..survey.binaries.len()).filter(is_misfit).collect();
        let unserved = if inputs.every_device { survey.unserved() } else { Vec::new() };
        let absences = absences(survey, &inputs);

        let mut findings = inputs.findings;
        for &index in &misfits {
            if survey.binaries[index].copy_of.is_none() {
                findings.extend(misfit(survey, index, inputs.catalog));
            }
        }
        match inputs.gaps {
            Some(gaps) => findings.extend(gaps.iter().map(of_gap)),
            None => findings.extend(unserved.iter().map(|device| of_unserved(device))),
        }
        let originals = survey.binaries.iter().filter(|binary| binary.copy_of.is_none());
        findings.extend(originals.clone().filter_map(Finding::of_missing_instructions));
        let in_apps = originals.clone().filter(|binary| {
            binary.app_fault.is_some() && !matching::is_copy_from_an_app(binary, survey.devices)
        });
        findings.extend(in_apps.filter_map(Finding::of_app));
        for binary in originals.chain(inputs.left_out.iter().filter(|one| one.copy_of.is_none())) {
            findings.extend(other_signature(binary, inputs.demand));
        }
        for companion in inputs.companions {
            findings.extend(Finding::of_companion(companion).or_else(|| unchecked(companion)));
        }
        for drift in plan::drifts(survey.newest_per_kernel(), inputs.demand) {
            if drift.breaks_a_release(inputs.demand) {
                findings
                    .push(Finding::of_problem(FindingName::DifferentArguments, &drift.warning()));
            }
        }
        for finding in &mut findings {
            finding.allowed = inputs.allowed.contains(&finding.name);
        }
        findings.sort_by_key(|finding| finding.name);
        Self { misfits, unserved, findings, absences }
    }

    pub(crate) fn has_passed(&self) -> bool {
        self.absences.is_empty() && self.findings.iter().all(|finding| finding.allowed)
    }
}

fn absences(survey: &Survey, inputs: &GateInputs) -> Vec<String> {
    let has_models = inputs.companions.iter().any(|one| one.kind == CompanionKind::Model);
    let is_of_models_alone = survey.binaries.is_empty() && inputs.has_dpu && has_models;
    let lacks_binaries = survey.binaries.iter().all(|binary| binary.is_pynq_memory_map());
    let mut absences = Vec::from_iter(inputs.missing.clone());
    if absences.is_empty() && lacks_binaries && !is_of_models_alone {
        absences.push("no binary was found".into());
    }
    if survey.devices.is_empty() && !is_of_models_alone {
        absences
            .push("there is no device to check against; give --cards FILE or --shell NAME".into());
    }
    if inputs.unread_inventories > 0 {
        let inventories = text::count(inputs.unread_inventories, "inventory");
        absences.push(format!("{inventories} could not be read"));
    }
    absences
}

/// Says why a binary is compatible with no device, if there is any device.
fn misfit(survey: &Survey, index: usize, catalog: &Catalog) -> Option<Finding> {
    let (_, group) = survey.nearest(index)?;
    let device = survey.groups.members[group][0];
    let binary = &survey.binaries[index];
    let found = matching::explain(binary, device, catalog);
    let mut message = format!(
        "it is compatible with no device; the nearest is {}, on which it is {}",
        device.id, found.verdict
    );
    for objection in found.objections() {
        message += &format!("\n{objection}");
    }
    Some(Finding::of_file(FindingName::FitsNothing, &binary.path, message))
}

fn other_signature(binary: &Binary, demand: &Demand) -> Option<Finding> {
    let difference = demand.kernels.iter().find_map(|kernel| kernel.difference(binary))?;
    let finding = Finding::of_file(FindingName::DifferentArguments, &binary.path, difference);
    let fix = "rebuild it, or leave it out with --exclude if this host program does not use it";
    Some(Finding { fix: Some(fix.into()), ..finding })
}

fn of_unserved(device: &Device) -> Finding {
    let message = format!("no binary is compatible with {}, {}", device.id, device.shell_label());
    Finding::of_device(device.id.clone(), message)
}

fn of_gap(gap: &Gap) -> Finding {
    let subject = format!("{} {} on {}", gap.need.kind, gap.need.name, gap.devices[0].id);
    Finding::of_device(subject, format!("{}\n{}", gap.headline(), gap.miss))
}

fn unchecked(model: &Companion) -> Option<Finding> {
    if !model.is_unchecked_model() {
        return None;
    }
    let message = "it was not checked, since no DPU's fingerprint is known".into();
    let fix = "give --dpu the DPU's arch.json, saved output of `xdputil query` or the fingerprint, or \
               keep arch.json beside the binary";
    let finding = Finding::of_file(FindingName::UncheckedModels, &model.path, message);
    Some(Finding { fix: Some(fix.into()), ..finding })
}
