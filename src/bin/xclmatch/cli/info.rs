//! `xclmatch info`

use std::path::PathBuf;

use xclmatch::{Error, text};

use super::Status;
use super::args::Walking;
use super::context::Context;
use super::json::report::Report;
use super::render::describe;
use super::render::screen::Tone;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Binaries, their instructions and models, folders or archives of them, or executables and libraries that embed them
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    walking: Walking,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let scan = context.scan(args.walking.search(&args.files), true)?;
    let catalog = context.config.catalog();
    if context.json {
        context.screen.json(&Report {
            paths: Some(args.files.iter().map(|path| text::path(path)).collect()),
            unopened_archives: scan.unopened_archives.iter().map(|path| text::path(path)).collect(),
            links: (!scan.links.is_empty()).then_some(&scan.links),
            ..Report::of_scan(&scan, catalog)
        });
    } else if scan.binaries.is_empty()
        && scan.problems.is_empty()
        && scan.loose_companions.is_empty()
    {
        context.screen.line(Tone::Plain, "No binary was found.");
    } else {
        for (index, binary) in scan.binaries.iter().enumerate() {
            if index > 0 {
                context.screen.end_line();
            }
            describe::print(binary, catalog, context.screen);
        }
        if !scan.binaries.is_empty() && !scan.loose_companions.is_empty() {
            context.screen.end_line();
            context.screen.line(Tone::Title, "Companions of no binary");
        }
        describe::companions(&scan.loose_companions, context.screen);
    }
    context.screen.flush();
    Ok(context.show_problems(&scan))
}
