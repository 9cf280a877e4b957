//! `xclmatch find`

use std::slice;
use std::time::Duration;

use super::Status;
use super::context::{Binaries, Context, Devices};
use super::render;
use super::report::Report;
use crate::load::{Claim, Task};
use crate::matching::Wish;
use crate::{Error, Inventory};

#[derive(clap::Args)]
#[command(mut_arg("kernels", |arg| arg.required(true)))]
pub(super) struct Args {
    #[command(flatten)]
    binaries: Binaries,
    #[command(flatten)]
    devices: Devices,
    /// Accept a pair whose verdict is `unknown`
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let inventory = args.devices.inventory(context.config)?;
    let wish = Wish::new(&args.binaries.kernels, true, args.force)?;
    let scan = context.scan_for_files(&args.binaries.paths, wish.depth())?;
    let task = Task {
        binaries: &scan.binaries,
        wish,
        config: context.config,
        claim: Claim::Nothing,
        programmable_only: false,
    };
    let reservation = task.reserve_all(&|| Ok(inventory.clone()), Duration::ZERO)?;
    let choice = &reservation.plan.choices[0];
    let (binary, device) = (&scan.binaries[choice.binary], &reservation.devices[choice.device]);
    if context.json {
        let (catalog, binaries) = (&context.config.catalog, slice::from_ref(binary));
        let inventory = Inventory { devices: vec![device.clone()], warnings: inventory.warnings };
        let report = Report {
            binaries: Report::of_binaries(binaries, catalog).binaries,
            ..Report::of_scan(&scan, catalog)
        };
        context.screen.json(&report.against(binaries, &inventory, catalog));
    } else {
        context.screen.path(&binary.path);
    }
    context.screen.flush();
    choice.remark().iter().for_each(|remark| render::note(&format!("for {}, {remark}", device.id)));
    Ok(Status::YES)
}
