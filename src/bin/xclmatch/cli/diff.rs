//! `xclmatch diff`

use std::mem::{self, ManuallyDrop};
use std::path::{Path, PathBuf};

use xclmatch::scan::{Baseline, Scan};
use xclmatch::{Error, matching};

use super::Status;
use super::args::{Allowing, Walking};
use super::context::Context;
use super::json::report::Report;
use super::render::changes;
use super::render::ci::{self, Format};
use super::render::screen::Tone;
use crate::diff::{self, Breaks, Change, Release};
use crate::finding::Finding;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The binary, or the folder or archive of a release, that works today, or its saved `info --json`
    #[arg(value_name = "OLD")]
    old: PathBuf,
    /// The binary, folder or archive that is to replace it
    #[arg(value_name = "NEW")]
    new: PathBuf,
    #[command(flatten)]
    walking: Walking,
    #[command(flatten)]
    allowing: Allowing,
    /// List like changes one by one
    #[arg(long)]
    why: bool,
    /// Write GitHub's annotations, a JUnit report or Markdown in place of the text
    #[arg(long, value_enum, default_value = "text", conflicts_with = "json")]
    format: Format,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    compare(args, context)
        .inspect_err(|error| ci::write_error(args.format, "diff", error, context.screen))
}

fn compare(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let scan = |path: &Path| context.scan(args.walking.search(&[path.into()]).archives(true), true);
    let mut old_scan = scan(&args.old)?;
    let mut saved = None;
    if old_scan.named_problem.is_some() && old_scan.binaries.is_empty() && args.old.is_file() {
        saved = Baseline::read(&args.old, &args.walking.search(&[]).with_config(context.config))?;
    }
    let is_saved = saved.is_some();
    let old = match saved {
        Some(saved) => ManuallyDrop::new(saved),
        None => take_listing(&args.old, &mut old_scan, context)?,
    };
    let mut new_scan = scan(&args.new)?;
    let findings = Finding::of_scan(&new_scan);
    let new = take_listing(&args.new, &mut new_scan, context)?;

    let releases =
        [(&args.old, &old), (&args.new, &new)].map(|(path, listing)| (path, Release::new(listing)));
    let is_one_file = releases.iter().any(|(_, release)| release.is_one_file);
    for (path, release) in &releases {
        release.check(path, is_one_file)?;
    }
    let [(_, old_release), (_, new_release)] = &releases;
    let catalog = context.config.catalog();
    let mut changes = diff::changes(old_release, new_release, catalog);
    changes.extend(findings.into_iter().map(Change::from));
    let allowed = args.allowing.names(context.config);
    for change in &mut changes {
        if change.finding.is_some_and(|name| allowed.contains(&name)) {
            change.breaks = Breaks::Nothing;
        }
    }
    // A change that belongs to no pair of binaries must not stand under the heading of one.
    changes.sort_by_key(|change| (change.breaks, change.shell.is_some()));

    let outcome = changes::outcome(&changes, old_release, new_release);
    if context.json {
        let both = [if is_saved { &[] } else { &old.binaries[..] }, &new.binaries].concat();
        let report = Report::of_binaries(&both, catalog);
        context.screen.json(&Report {
            passed: Some(outcome.has_passed),
            changes: Some(&changes),
            ..report
        });
    } else if args.format == Format::Text {
        let tone = if outcome.has_passed { Tone::Good } else { Tone::Bad };
        context.screen.paragraph(0, tone, &outcome.headline);
        changes::print(&changes, args.why || is_one_file, context.screen);
    } else {
        ci::write(args.format, &outcome, args.why, context.screen);
    }
    Ok(Status::of(outcome.has_passed))
}

/// Takes from a scan what a baseline would have of it, after showing its problems.
fn take_listing(
    path: &Path,
    scan: &mut Scan,
    context: &Context,
) -> Result<ManuallyDrop<Baseline>, Error> {
    if let Some(problem) = scan.named_problem.take() {
        return Err(problem);
    }
    context.show_problems(scan);
    let mut listing = Baseline {
        paths: vec![path.into()],
        companions: scan.companions(&scan.binaries).into_iter().cloned().collect(),
        binaries: mem::take(&mut scan.binaries),
        links: mem::take(&mut scan.links),
        ..Baseline::default()
    };
    for binary in &listing.binaries {
        let defect = matching::defect(binary).map(|defect| defect.rule.to_string());
        listing.defects.extend(defect.map(|rule| (binary.path.clone(), rule)));
    }
    Ok(ManuallyDrop::new(listing))
}
