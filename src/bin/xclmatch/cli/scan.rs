//! `xclmatch scan`

use xclbin::Family;
use xclmatch::matching::Survey;
use xclmatch::{Error, text};

use super::Status;
use super::args::{Devices, Listed};
use super::context::{Context, Listing};
use super::json::report::Report;
use super::render::binaries::{self, Copies, Detail};
use super::render::screen::{self, Tone};
use super::render::{cards, paths};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    listed: Listed,
    #[command(flatten)]
    devices: Devices,
    /// Give the reasons for every distinct device, not only for a near miss
    #[arg(long)]
    why: bool,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let inventory = args.devices.inventory(context.config)?;
    let wanted = &args.listed.binaries;
    let search = wanted.search().arguments(context.json || !wanted.kernels.is_empty());
    let Listing { scan, missing, copies, .. } = context.list(search, &args.listed, &inventory)?;
    let catalog = context.config.catalog();
    if context.json {
        context.screen.json(&Report::of_scan(&scan, catalog).against(
            &scan.binaries,
            &inventory,
            catalog,
        ));
    } else if !(scan.binaries.is_empty() && scan.named_problem.is_some()) {
        let survey = Survey::new(&scan.binaries, &inventory.devices, catalog);
        let is_one_file = scan.binaries.len() == 1
            && args.listed.binaries.paths == [scan.binaries[0].path.as_path()];
        let detail = if args.why || is_one_file { Detail::All } else { Detail::NearMiss };
        print(&survey, &copies, detail, context);
        binaries::print_faults(&scan.companions(&scan.binaries), context.screen);
    }
    context.screen.flush();
    if let Some(message) = missing {
        screen::warning(&Error::no_fit(message));
    }
    if let Some(note) = scan.unopened() {
        screen::note(note.message());
    }
    Ok(context.show_problems(&scan))
}

fn print(survey: &Survey, copies: &Copies, detail: Detail, context: &mut Context) {
    let screen = &mut *context.screen;
    if !survey.devices.is_empty() {
        if cards::is_fleet(survey.devices) {
            cards::summary(survey.devices, survey.counter(), screen);
        } else {
            cards::each(survey.devices, survey.binaries, false, screen);
        }
        screen.end_line();
    }
    let total = survey.binaries.len();
    if total == 0 {
        return screen.line(Tone::Plain, "No binary was found.");
    }
    binaries::print(survey, copies, 0..total, detail, context.config.catalog(), screen);
    screen.end_line();
    let folder = text::path(paths::common_folder(survey.binaries));
    let folder = if folder.is_empty() { "." } else { &folder };
    let place = if copies.is_empty() { "in" } else { "under" };
    let found = format!("{} {place} {folder}", binaries::counted(total, copies));
    let fitting = (0..total).filter(|&binary| survey.fits_somewhere(binary)).count();
    let are_for_npus = survey.binaries.iter().all(|binary| binary.family == Family::Npu);
    let summary = if survey.devices.is_empty() && are_for_npus {
        format!("{found}. No NPU here; name one, as in --shell strix.")
    } else if survey.devices.is_empty() {
        format!("{found}. No device here; match with --cards FILE or --shell NAME.")
    } else if fitting == total || detail == Detail::All {
        format!("{found}, {fitting} compatible.")
    } else {
        format!("{found}, {fitting} compatible. --why gives every reason.")
    };
    screen.paragraph(0, Tone::Plain, &summary);
}
