//! `xclmatch diff`

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use xclmatch::scan::Scan;
use xclmatch::{Binary, Error, text};

use super::Status;
use super::args::{Allowing, Walking};
use super::context::Context;
use super::json::report::Report;
use super::render::screen::{Screen, Tone};
use super::render::table::Table;
use crate::diff::release::{self, Release};
use crate::diff::{self, Breaks, Change};
use crate::finding::Finding;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The binary, or the folder or archive of a release, that works today
    #[arg(value_name = "OLD")]
    old: PathBuf,
    /// The one that is to replace it
    #[arg(value_name = "NEW")]
    new: PathBuf,
    #[command(flatten)]
    walking: Walking,
    #[command(flatten)]
    allowing: Allowing,
}

/// Scans one side, and leaves out the copies of its binaries.
fn read_release(path: &Path, args: &Args, context: &Context) -> Result<ManuallyDrop<Scan>, Error> {
    let search = args.walking.search(&[path.into()]).archives(true);
    let mut scan = context.scan_or_stop(search, true)?;
    scan.binaries.retain(|binary| binary.copy_of.is_none());
    if scan.binaries.is_empty() {
        let problem = Error::input(path, "it holds no binary");
        return Err(problem.with_fix("name a binary, or a folder or archive of them"));
    }
    Ok(scan)
}

/// Returns the error for a release on one side and a single named file on the other.
fn not_one(path: &Path, binaries: &[Binary]) -> Error {
    let problem = Error::input(path, format!("it holds {}", text::count(binaries.len(), "binary")));
    problem.with_fix("name exactly one, or give a folder or an archive on both sides")
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let old = std::mem::take(&mut read_release(&args.old, args, context)?.binaries);
    let mut new_release = read_release(&args.new, args, context)?;
    let findings = Finding::of_scan(&new_release);
    let new = std::mem::take(&mut new_release.binaries);
    let catalog = context.config.catalog();
    let mut changes = match (old.as_slice(), new.as_slice()) {
        ([old], [new]) => diff::changes(old, new, catalog),
        ([one], many) if one.path == args.old => return Err(not_one(&args.new, many)),
        (many, [one]) if one.path == args.new => return Err(not_one(&args.old, many)),
        _ => release::changes(
            Release { binaries: &old, root: &args.old },
            Release { binaries: &new, root: &args.new },
            catalog,
        ),
    };
    changes.extend(findings.into_iter().map(Change::from));
    let allowed = args.allowing.names(context.config);
    for change in &mut changes {
        if change.finding.is_some_and(|name| allowed.contains(&name)) {
            change.breaks = Breaks::Nothing;
        }
    }
    // A change that belongs to no pair of binaries must not stand under the heading of one.
    changes.sort_by_key(|change| (change.breaks, change.shell.is_some()));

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
