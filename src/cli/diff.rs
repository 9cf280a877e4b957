//! `xclmatch diff`

use std::path::{Path, PathBuf};

use super::Status;
use super::context::Context;
use super::json::report::Report;
use super::render::screen::Tone;
use super::render::table::Table;
use crate::diff::{self, Breaks};
use crate::error::{Error, Problem};
use crate::plan::demand::Demand;
use crate::scan::search::Search;
use crate::text;
use crate::xclbin::Binary;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The binary that works today
    #[arg(value_name = "A")]
    old: PathBuf,
    /// The binary that is to replace it
    #[arg(value_name = "B")]
    new: PathBuf,
}

fn only_binary(path: &Path, context: &Context) -> Result<Binary, Error> {
    let binaries = &mut context
        .scan_or_stop(Search::default().path(path), &mut Demand::default(), true)?
        .binaries;
    binaries.retain(|binary| binary.copy_of.is_none());
    match binaries.len() {
        1 => Ok(binaries.remove(0)),
        count => Err(Problem::new(path, format!("it holds {}", text::count(count, "binary")))
            .fix("name exactly one")
            .into()),
    }
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let pair = [only_binary(&args.old, context)?, only_binary(&args.new, context)?];
    let catalog = &context.config.catalog;
    let changes = diff::changes(&pair[0], &pair[1], catalog);
    let screen = &mut *context.screen;
    if context.json {
        screen.json(&Report { changes: Some(&changes), ..Report::of_binaries(&pair, catalog) });
    } else if changes.is_empty() {
        screen.line(Tone::Good, "No difference in the metadata.");
    } else {
        for group in changes.chunk_by(|a, b| a.breaks == b.breaks) {
            match group[0].breaks {
                Breaks::Card => screen.line(Tone::Bad, "Breaks a card"),
                Breaks::Host => screen.line(Tone::Bad, "Breaks a host program"),
                Breaks::Nothing => screen.line(Tone::Good, "Breaks neither"),
            }
            let mut table = Table::default().indented();
            group.iter().for_each(|change| table.row([change.subject.as_str(), &change.message]));
            table.print(screen);
        }
    }
    Ok(Status::of(changes.iter().all(|change| change.breaks == Breaks::Nothing)))
}
