//! `xclmatch find`

use super::Status;
use super::args::{Binaries, Choosing, Devices};
use super::context::{self, Context};
use super::json::report::Report;
use super::render::screen;
use crate::device::inventory::Inventory;
use crate::error::Error;
use crate::lease::holders;
use crate::load::candidates::Query;
use crate::load::image;
use crate::load::reserve::Reserver;
use crate::plan::policy::{Leasing, Policy};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    binaries: Binaries,
    #[command(flatten)]
    devices: Devices,
    #[command(flatten)]
    choosing: Choosing,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let query = Query {
        inventory: args.devices.saved(context.config)?,
        count: Some(1),
        ..context::query(&args.binaries, &args.devices.selectors, &args.choosing)
    };
    let policy = Policy {
        leasing: Leasing::ForChoice,
        only_looks: true,
        needs_file: true,
        ..Policy::default()
    };
    let candidates = context.candidates(query, policy)?;
    let reserved = match Reserver::new(&candidates).reserve() {
        Ok(reserved) => reserved,
        Err(error) => return Ok(context.give_up(error, &args.choosing)),
    };
    let choice = &reserved.choices()[0];
    let (device, binary) = reserved.pair(choice);
    let doubts = reserved.doubts();
    if context.json {
        let catalog = &context.config.catalog;
        let binaries = [image::read_again(binary)?];
        let mut devices = vec![device.clone()];
        if args.devices.is_this_host() {
            holders::mark(&mut devices, context.config.root());
        }
        let inventory = Inventory {
            devices,
            warnings: [candidates.device_warnings.as_slice(), &doubts].concat(),
            unread_files: Vec::new(),
        };
        let report = Report::of_binaries(&binaries, catalog).with_troubles(&candidates.scan);
        context.screen.json(&report.against(&binaries, &inventory, catalog));
    } else {
        context.screen.path(&binary.path);
    }
    context.screen.flush();
    context.warn(doubts);
    if let Some(remark) = choice.remark() {
        screen::note(&format!("for {}, {remark}", device.id));
    }
    Ok(Status::YES)
}
