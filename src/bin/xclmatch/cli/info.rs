//! `xclmatch info`

use std::path::PathBuf;

use xclbin::Family;
use xclmatch::catalog::Catalog;
use xclmatch::scan::Scan;
use xclmatch::{Binary, Error, text};

use super::Status;
use super::args::Walking;
use super::context::Context;
use super::json::report::Report;
use super::render::describe::page::Page;
use super::render::describe::{self, array};
use super::render::paths;
use super::render::screen::Tone;
use super::render::table::Table;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Binaries, their instructions and models, folders or archives of them, or executables and libraries that embed them
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    walking: Walking,
    /// Write a picture, or Markdown with a diagram, in place of the text
    #[arg(long, value_enum, default_value = "text", conflicts_with = "json")]
    format: Format,
    /// Also show the linker's command line
    #[arg(long)]
    command_line: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Svg,
    Markdown,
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
    } else if args.format == Format::Svg {
        if scan.binaries.is_empty() && scan.named_problem.is_none() {
            return Err(Error::usage("no binary was found, so there is nothing to draw"));
        } else if !scan.binaries.is_empty() {
            describe::svg::print(&scan.binaries, catalog, context.screen);
        }
    } else if scan.binaries.is_empty()
        && scan.problems.is_empty()
        && scan.loose_companions.is_empty()
    {
        context.screen.line(Tone::Plain, "No binary was found.");
    } else {
        let mut page =
            Page { screen: context.screen, is_markdown: args.format == Format::Markdown };
        print(&scan, args.command_line, catalog, &mut page);
    }
    context.screen.flush();
    Ok(context.show_problems(&scan))
}

fn print(scan: &Scan, shows_command: bool, catalog: &Catalog, page: &mut Page) {
    let designs =
        Vec::from_iter(scan.binaries.iter().filter(|binary| binary.family == Family::Npu));
    if designs.len() > 1 {
        let folder = paths::common_folder(&scan.binaries);
        let mut table = Table::new(&array::TITLES);
        for design in designs {
            table.row(array::row(design, paths::relative(&design.path, folder).into()));
        }
        page.table(table);
        page.gap();
    }
    // The table has shown that these are copies, since they have another design's mark.
    let is_copy = |binary: &Binary| {
        binary.family == Family::Npu && binary.copy_of.is_some() && binary.companions.is_empty()
    };
    for (index, binary) in scan.binaries.iter().filter(|binary| !is_copy(binary)).enumerate() {
        if index > 0 {
            page.gap();
        }
        describe::print(binary, shows_command, catalog, page);
    }
    if !scan.binaries.is_empty() && !scan.loose_companions.is_empty() {
        page.gap();
        page.heading(2, "Companions of no binary");
    }
    describe::kernels::companions(&scan.loose_companions, page);
}
