//! `xclmatch diff`

use std::path::{Path, PathBuf};

use xclmatch::scan::Search;
use xclmatch::{Binary, Error, text};

use super::Status;
use super::context::Context;
use super::json::report::Report;
use super::render::screen::{Screen, Tone};
use super::render::table::Table;
use crate::diff::release::{self, Release};
use crate::diff::{self, Breaks, Change};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The binary, or the folder or archive of a release, that works today
    #[arg(value_name = "OLD")]
    old: PathBuf,
    /// The one that is to replace it
    #[arg(value_name = "NEW")]
    new: PathBuf,
}

fn binaries_in(path: &Path, context: &Context) -> Result<Vec<Binary>, Error> {
    let mut scan = context.scan_or_stop(Search::default().path(path), true)?;
    scan.binaries.retain(|binary| binary.copy_of.is_none());
    if scan.binaries.is_empty() {
        let problem = Error::input(path, "it holds no binary");
        return Err(problem.with_fix("name a binary, or a folder or archive of them"));
    }
    Ok(std::mem::take(&mut scan.binaries))
}

/// Returns the error for a release on one side and a single named file on the other.
fn not_one(path: &Path, binaries: &[Binary]) -> Error {
    let problem = Error::input(path, format!("it holds {}", text::count(binaries.len(), "binary")));
    problem.with_fix("name exactly one, or give a folder or an archive on both sides")
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let old = binaries_in(&args.old, context)?;
    let new = binaries_in(&args.new, context)?;
    let catalog = context.config.catalog();
    let changes = match (old.as_slice(), new.as_slice()) {
        ([old], [new]) => diff::changes(old, new, catalog),
        ([one], many) if one.path == args.old => return Err(not_one(&args.new, many)),
        (many, [one]) if one.path == args.new => return Err(not_one(&args.old, many)),
        _ => release::changes(
            Release { binaries: &old, root: &args.old },
            Release { binaries: &new, root: &args.new },
            catalog,
        ),
    };
    if context.json {
        let both = [old, new].concat();
        context
            .screen
            .json(&Report { changes: Some(&changes), ..Report::of_binaries(&both, catalog) });
    } else if changes.is_empty() {
        context.screen.line(Tone::Good, "No difference in the metadata.");
    } else {
        print(&changes, context.screen);
    }
    Ok(Status::of(changes.iter().all(|change| change.breaks == Breaks::Nothing)))
}

fn print(changes: &[Change], screen: &mut Screen) {
    for group in changes.chunk_by(|a, b| a.breaks == b.breaks) {
        match group[0].breaks {
            Breaks::Card => screen.line(Tone::Bad, "Breaks a card"),
            Breaks::Host => screen.line(Tone::Bad, "Breaks a host program"),
            Breaks::Nothing => screen.line(Tone::Good, "Breaks neither"),
        }
        for pair in group.chunk_by(|a, b| (&a.old, &a.new) == (&b.old, &b.new)) {
            if let Some(shell) = &pair[0].shell {
                let files = text::join(pair[0].old.iter().chain(&pair[0].new), " -> ");
                screen.paragraph(1, Tone::Title, &format!("for {shell}: {files}"));
            }
            let mut table = Table::default().indented();
            for change in pair {
                table.row([change.subject.as_str(), &change.message]);
            }
            table.print(screen);
        }
    }
}
