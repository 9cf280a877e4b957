//! `xclmatch check`

use std::mem::ManuallyDrop;

use xclmatch::companion::Companion;
use xclmatch::matching::Survey;
use xclmatch::plan::{self, Demand, Drift};
use xclmatch::{Binary, Error, text};

use super::Status;
use super::args::{Devices, Listed};
use super::context::{Context, Listing};
use super::json::report::{Report, Requirement};
use super::render::ci::{self, Case};
use super::render::screen::{Screen, Tone};
use super::render::{self, binaries};
use crate::gate::{Gate, GateInputs};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    listed: Listed,
    #[command(flatten)]
    devices: Devices,
    /// Also fail unless every device has a compatible binary
    #[arg(long)]
    every_device: bool,
    /// Also fail unless every device has a compatible binary for each --kernel and each --design
    #[arg(long)]
    require_all: bool,
    /// Give the reasons for every distinct device, not only for the nearest
    #[arg(long)]
    why: bool,
    /// Judge the fit alone, whatever state a device is in or was saved in
    #[arg(long)]
    ignore_state: bool,
    /// Write GitHub's annotations or a JUnit report in place of the table
    #[arg(long, value_enum, default_value = "text", conflicts_with = "json")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Github,
    Junit,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    // A CI system must find a report, also when the check could not start.
    check(args, context).inspect_err(|error| {
        write_for_ci(args.format, &[ci::stopped(&error.to_string())], &[], context.screen);
    })
}

fn check(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let catalog = context.config.catalog();
    let mut inventory = args.devices.inventory(context.config)?;
    if args.ignore_state {
        inventory.ignore_states(context.config);
    }
    let Listing { mut scan, demand, missing, left_out, copies } =
        context.list(&args.listed, &inventory)?;
    let binaries = ManuallyDrop::new(std::mem::take(&mut scan.binaries));
    let survey = Survey::new(&binaries, &inventory.devices, catalog);
    let doubts = doubts(&survey, &scan.companions(&binaries), &left_out, &demand, args.require_all);
    scan.warnings.extend(doubts);
    let companions = scan.companions(&binaries);

    let mut needs = Vec::new();
    if args.require_all {
        needs = plan::needs(&survey, &left_out, &demand, &args.listed.binaries.designs, catalog);
    }
    let gaps = plan::gaps(&needs, &survey);
    let unread = inventory.unread_files.as_slice();
    let every_device = args.every_device || (args.require_all && needs.is_empty());
    let inputs = GateInputs {
        damaged_files: scan.problems.len(),
        unread_inventories: unread.len(),
        missing,
        every_device,
        companions: &companions,
        gaps: gaps.len(),
        has_dpu: args.listed.dpu.is_some(),
    };
    let gate = Gate::new(&survey, inputs);

    if context.json {
        let unserved = || gate.unserved.iter().map(|device| device.id.as_str()).collect();
        let report = Report::of_binaries(&binaries, catalog).with_troubles(&scan);
        context.screen.json(&Report {
            passed: Some(gate.has_passed()),
            unserved: every_device.then(unserved),
            requirements: args.require_all.then(|| Requirement::list(&needs, &survey)),
            ..report.with_companions(&companions).against(&binaries, &inventory, catalog)
        });
    } else if args.format == Format::Text {
        render::gate::print_tables(&survey, &copies, &gate, args.why, catalog, context.screen);
        if !needs.is_empty() {
            render::coverage::print(&needs, &gaps, &survey, context.screen);
        }
        binaries::print_faults(&companions, context.screen);
        render::gate::print_outcome(&survey, &companions, &gate, context.screen);
        if let Some(note) = scan.unopened() {
            context.screen.paragraph(0, Tone::Doubt, note.message());
        }
    } else {
        let problems = [scan.problems.as_slice(), unread].concat();
        let warnings: Vec<_> = scan.warnings.iter().cloned().chain(scan.unopened()).collect();
        let mut cases = ci::cases(&survey, &gate, &problems, catalog);
        cases.extend(companions.iter().map(|companion| ci::of_companion(companion)));
        cases.extend(ci::of_needs(&needs, &gaps));
        write_for_ci(args.format, &cases, &warnings, context.screen);
        if args.format == Format::Github && gate.has_passed() {
            render::gate::print_outcome(&survey, &companions, &gate, context.screen);
        }
    }
    context.screen.flush();
    if args.format == Format::Text {
        context.show_problems(&scan);
    }
    let has_bad_input = scan.named_problem.is_some() || !unread.is_empty();
    Ok(if has_bad_input { Status::BAD_INPUT } else { Status::of(gate.has_passed()) })
}

/// Returns a warning for each thing that a passing check does not vouch for.
fn doubts(
    survey: &Survey,
    companions: &[&Companion],
    left_out: &[Binary],
    demand: &Demand,
    requires_all: bool,
) -> Vec<Error> {
    let drifts = plan::drifts(survey.newest_per_kernel(), demand);
    let mut doubts: Vec<Error> = drifts.iter().map(Drift::warning).collect();
    // Under --require-all such a binary is the nearest miss of a gap, if it leaves one.
    if !requires_all {
        for binary in survey.binaries.iter().chain(left_out) {
            for difference in demand.kernels.iter().filter_map(|kernel| kernel.difference(binary)) {
                let message = format!("left out for its signature: {difference}");
                let fix = "add --require-all to fail where that leaves a device without the kernel";
                doubts.push(Error::input(&binary.path, message).with_fix(fix));
            }
        }
    }
    for binary in survey.binaries.iter().filter(|binary| !binary.possible_instructions.is_empty()) {
        doubts.extend(binary.usable_instructions(None).err());
    }
    let unchecked = companions.iter().filter(|companion| companion.is_unchecked_model());
    let names: Vec<_> = unchecked.map(|model| text::path(&model.path)).collect();
    if !names.is_empty() {
        let message = format!(
            "{} not checked, since no DPU's fingerprint is known: {}",
            if names.len() == 1 {
                "1 model was".into()
            } else {
                format!("{} models were", names.len())
            },
            text::abridged_list(names, 3)
        );
        doubts.push(Error::no_fit(message).with_fix(
            "give --dpu the DPU's arch.json, saved output of `xdputil query` or the fingerprint, or \
             keep arch.json beside the binary",
        ));
    }
    doubts
}

fn write_for_ci(format: Format, cases: &[Case], warnings: &[Error], screen: &mut Screen) {
    match format {
        Format::Text => {}
        Format::Github => ci::github(cases, warnings, screen),
        Format::Junit => ci::junit(cases, warnings, screen),
    }
}
