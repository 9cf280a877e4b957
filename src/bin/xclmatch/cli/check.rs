//! `xclmatch check`

use std::collections::BTreeSet;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use xclmatch::matching::Survey;
use xclmatch::plan::{self, Demand};
use xclmatch::{Binary, Error};

use super::Status;
use super::args::{Allowing, Devices, Listed};
use super::context::{Context, Listing};
use super::json::report::{Findings, Report, Requirement};
use super::render;
use super::render::ci::{self, Case};
use super::render::screen::{self, Screen};
use crate::finding::Finding;
use crate::gate::{Gate, GateInputs};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    listed: Listed,
    #[command(flatten)]
    devices: Devices,
    /// Also fail unless every device has a compatible binary, and one for each --kernel and --design
    #[arg(long, visible_alias = "require-all", overrides_with = "every_device")]
    every_device: bool,
    #[command(flatten)]
    allowing: Allowing,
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
        write_for_ci(
            args.format,
            &[Case::of_check("error", &error.to_string())],
            &[],
            context.screen,
        );
    })
}

fn check(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let catalog = context.config.catalog();
    let mut inventory = args.devices.inventory(context.config)?;
    if args.ignore_state {
        inventory.ignore_states(context.config);
    }
    let search = args.listed.binaries.search().archives(true);
    let Listing { mut scan, demand, missing, left_out, copies } =
        context.list(search, &args.listed, &inventory)?;
    let findings = Finding::of_scan(&scan);
    let binaries = ManuallyDrop::new(std::mem::take(&mut scan.binaries));
    let survey = Survey::new(&binaries, &inventory.devices, catalog);
    let clashes: BTreeSet<Error> = binaries.iter().filter_map(Binary::uuid_clash).collect();
    scan.warnings.retain(|warning| !clashes.contains(warning));
    scan.warnings.extend(doubts(&survey, &left_out, &demand, args.every_device));
    let companions = scan.companions(&binaries);

    let mut needs = Vec::new();
    if args.every_device {
        needs = plan::needs(&survey, &left_out, &demand, &args.listed.binaries.designs, catalog);
    }
    let gaps = plan::gaps(&needs, &survey);
    let unread = inventory.unread_files.as_slice();
    let inputs = GateInputs {
        findings,
        unread_inventories: unread.len(),
        missing,
        every_device: args.every_device,
        companions: &companions,
        demand: &demand,
        gaps: (!needs.is_empty()).then_some(&gaps),
        has_dpu: args.listed.dpu.is_some(),
        allowed: &args.allowing.names(context.config),
        catalog,
    };
    let gate = Gate::new(&survey, inputs);

    if context.json {
        let unserved = || gate.unserved.iter().map(|device| device.id.as_str()).collect();
        let report = Report::of_binaries(&binaries, catalog).with_troubles(&scan);
        context.screen.json(&Report {
            passed: Some(gate.has_passed()),
            findings: Some(Findings::OfRelease(&gate.findings)),
            unserved: args.every_device.then(unserved),
            requirements: args.every_device.then(|| Requirement::list(&needs, &survey)),
            ..report.with_companions(&companions).against(&binaries, &inventory, catalog)
        });
    } else if args.format == Format::Text {
        render::gate::print_tables(&survey, &copies, &gate, args.why, catalog, context.screen);
        if !needs.is_empty() {
            render::coverage::print(&needs, &gaps, &survey, context.screen);
        }
        render::gate::print_findings(&gate, context.screen);
        render::gate::print_outcome(&survey, &companions, &gate, context.screen);
        context.screen.flush();
        context.warn(&scan.warnings);
        if let Some(problem) = &scan.named_problem {
            screen::error(&problem.to_string());
        }
    } else {
        let mut checked: Vec<PathBuf> = binaries.iter().map(|one| one.path.clone()).collect();
        checked.extend(companions.iter().map(|companion| companion.path.clone()));
        for need in needs.iter().filter(|need| need.served.iter().all(Result::is_ok)) {
            checked.push(format!("{} {}", need.kind, need.name).into());
        }
        let warnings = [scan.warnings.clone(), ci::allowed(&gate)].concat();
        write_for_ci(args.format, &ci::cases(&gate, checked, unread), &warnings, context.screen);
        if args.format == Format::Github && gate.has_passed() {
            render::gate::print_outcome(&survey, &companions, &gate, context.screen);
        }
    }
    let has_bad_input = scan.named_problem.is_some() || !unread.is_empty();
    Ok(if has_bad_input { Status::BAD_INPUT } else { Status::of(gate.has_passed()) })
}

/// Returns a warning for each thing that is odd, and that fails no host.
fn doubts(survey: &Survey, left_out: &[Binary], demand: &Demand, every_device: bool) -> Vec<Error> {
    let mut doubts = Vec::new();
    for drift in plan::drifts(survey.newest_per_kernel(), demand) {
        if !drift.breaks_a_release(demand) {
            doubts.push(drift.warning());
        }
    }
    // Under --every-device such a binary is the nearest miss of a gap, if it leaves one.
    if !every_device {
        for binary in survey.binaries.iter().chain(left_out) {
            for difference in demand.kernels.iter().filter_map(|kernel| kernel.difference(binary)) {
                let message = format!("left out for its signature: {difference}");
                let fix =
                    "add --every-device to fail where that leaves a device without the kernel";
                doubts.push(Error::input(&binary.path, message).with_fix(fix));
            }
        }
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
