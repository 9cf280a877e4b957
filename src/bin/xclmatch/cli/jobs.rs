//! `xclmatch jobs`

use xclmatch::{Error, Inventory, load};

use super::Status;
use super::args::Selectors;
use super::context::{Context, loaded_binaries};
use super::json::report::Report;
use super::render;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    selectors: Selectors,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let config = context.config;
    let Inventory { devices, warnings, .. } = args.selectors.of_this_host(config, false)?;
    let waiting = load::waiting_jobs(&devices, config);
    if context.json {
        context.screen.json(&Report {
            devices: Some(&devices),
            waiting: Some(&waiting),
            warnings: Some(warnings),
            ..Report::default()
        });
    } else {
        render::jobs::print(&devices, &waiting, &loaded_binaries(&devices, config), context.screen);
    }
    Ok(Status::YES)
}
