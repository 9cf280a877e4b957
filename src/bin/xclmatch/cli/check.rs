//! `xclmatch check`

use std::collections::BTreeSet;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use xclmatch::companion::Companion;
use xclmatch::matching::Survey;
use xclmatch::plan::{self, Demand, Drift, Need};
use xclmatch::{Binary, Error};

use super::Status;
use super::args::{Allowing, Devices, Listed};
use super::context::{Context, Listing};
use super::json::report::{Findings, Report, Requirement};
use super::render;
use super::render::ci::{self, Format};
use super::render::describe::hardware::missed_timing;
use super::render::remarks::{Level, Outcome, Remark};
use super::render::screen::{self, Tone};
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
    /// Give the reasons for every distinct device, and list like findings one by one
    #[arg(long)]
    why: bool,
    /// Also fail a binary whose kernel clock is below N MHz, as after missed timing
    #[arg(long, value_name = "N")]
    min_mhz: Option<u16>,
    /// Judge the fit alone, whatever state a device is in or was saved in
    #[arg(long)]
    ignore_state: bool,
    /// Write GitHub's annotations, a JUnit report or Markdown in place of the table
    #[arg(long, value_enum, default_value = "text", conflicts_with = "json")]
    format: Format,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    check(args, context)
        .inspect_err(|error| ci::write_error(args.format, "check", error, context.screen))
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
    let mut slowed = Vec::new();
    let mut findings = Finding::of_scan(&scan);
    for binary in scan.binaries.iter().filter(|binary| binary.copy_of.is_none()) {
        findings.extend(args.min_mhz.and_then(|least| Finding::of_clocks(binary, least)));
        slowed.extend(missed_timing(binary).map(|words| Error::input(&binary.path, words)));
    }
    let binaries = ManuallyDrop::new(std::mem::take(&mut scan.binaries));
    let survey = Survey::new(&binaries, &inventory.devices, catalog);
    let clashes: BTreeSet<Error> = binaries.iter().filter_map(Binary::uuid_clash).collect();
    scan.warnings.retain(|warning| !clashes.contains(warning));
    scan.warnings.extend(doubts(&survey, &demand).into_iter().chain(slowed));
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
        left_out: &left_out,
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
    } else {
        let mut remarks = Vec::from_iter(gate.findings.iter().map(Remark::of_finding));
        let headline = render::gate::headline(&survey, &copies, &companions, &gate, &remarks);
        if args.format == Format::Text {
            let screen = &mut *context.screen;
            screen.paragraph(0, if gate.has_passed() { Tone::Good } else { Tone::Bad }, &headline);
            render::gate::print_tables(&survey, &copies, &gate, args.why, catalog, screen);
            if !needs.is_empty() {
                render::coverage::print(&needs, &gaps, &survey, args.why, screen);
            }
            render::gate::print_findings(&remarks, args.why, screen);
            screen.flush();
            context.warn(&scan.warnings);
            if let Some(problem) = &scan.named_problem {
                screen::error(&problem.to_string());
            }
        } else {
            remarks.extend(other_remarks(&gate, unread, &scan.warnings));
            let checked = checked(&binaries, &companions, &needs);
            let outcome = Outcome {
                command: "check",
                has_passed: gate.has_passed(),
                headline,
                remarks,
                checked,
            };
            ci::write(args.format, &outcome, args.why, context.screen);
        }
    }
    let has_bad_input = scan.named_problem.is_some() || !unread.is_empty();
    Ok(if has_bad_input { Status::BAD_INPUT } else { Status::of(gate.has_passed()) })
}

/// Returns a warning for each thing that is odd, and that fails no host.
fn doubts(survey: &Survey, demand: &Demand) -> Vec<Error> {
    let drifts = plan::drifts(survey.newest_per_kernel(), demand);
    drifts.iter().filter(|drift| !drift.breaks_a_release(demand)).map(Drift::warning).collect()
}

/// Returns what a CI system is told besides the findings.
fn other_remarks(gate: &Gate, unread_inventories: &[Error], warnings: &[Error]) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for problem in unread_inventories {
        remarks.push(Remark::of_problem(Level::Failure, "unreadable", problem));
    }
    for absence in &gate.absences {
        remarks.push(Remark::of_problem(Level::Failure, "failed", &Error::no_fit(absence.clone())));
    }
    for warning in warnings {
        remarks.push(Remark::of_problem(Level::Warning, "warning", warning));
    }
    remarks
}

/// Returns the files that were checked, and the kernels and designs that every device has.
fn checked(binaries: &[Binary], companions: &[&Companion], needs: &[Need]) -> Vec<PathBuf> {
    let mut checked: Vec<PathBuf> = binaries.iter().map(|one| one.path.clone()).collect();
    checked.extend(companions.iter().map(|companion| companion.path.clone()));
    for need in needs.iter().filter(|need| need.served.iter().all(Result::is_ok)) {
        checked.push(format!("{} {}", need.kind, need.name).into());
    }
    checked
}
