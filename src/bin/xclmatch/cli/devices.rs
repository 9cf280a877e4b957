//! `xclmatch devices`

use std::time::Duration;

use xclmatch::{Error, backend, text};

use super::Status;
use super::args::Devices;
use super::context::{Context, loaded_binaries};
use super::json::report::Report;
use super::render::screen::Tone;
use super::render::{cards, opencl};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    devices: Devices,
    /// Add XRT's indexes, and every device of every OpenCL platform
    #[arg(long)]
    all: bool,
    /// Only devices of this type; implies --all
    #[arg(long = "type", value_name = "T", ignore_case = true, value_parser = ["cpu", "gpu", "accelerator", "fpga", "all"])]
    kind: Option<String>,
    /// Print the OpenCL devices as `opencl.device.N.KEY = value` lines; implies --all
    #[arg(long, conflicts_with = "json")]
    properties: bool,
    /// How long an OpenCL platform may take to answer
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = text::parse_duration)]
    timeout: Duration,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let lists_opencl = args.all || args.properties || args.kind.is_some();
    let mut inventory = args.devices.inventory_with(context.config, lists_opencl)?;
    if context.json && args.devices.is_this_host() {
        backend::examine_npus(&mut inventory.devices, context.config);
    }
    let mut platforms = None;
    if lists_opencl {
        platforms = Some(backend::list_platforms(context.config, args.timeout));
    }

    let kind = args.kind.as_deref().map(str::to_lowercase).filter(|kind| kind != "all");
    let is_wanted = |types: &[&str]| kind.as_deref().is_none_or(|kind| types.contains(&kind));
    inventory.devices.retain(|device| is_wanted(device.types()));
    let is_selected = |address| {
        args.devices.selectors.devices.is_empty()
            || inventory.devices.iter().any(|device| device.address == address)
    };
    for platform in platforms.iter_mut().flatten() {
        platform.devices.retain(|device| is_wanted(&device.types()) && is_selected(device.address));
    }

    let screen = &mut *context.screen;
    if context.json {
        let warnings = Some(inventory.warnings.clone());
        screen.json(&Report {
            devices: Some(&inventory.devices),
            platforms: platforms.as_deref(),
            warnings,
            ..Report::default()
        });
    } else if args.properties {
        opencl::properties(platforms.as_deref().unwrap_or_default(), screen);
    } else {
        if !inventory.devices.is_empty() {
            cards::each(
                &inventory.devices,
                &loaded_binaries(&inventory.devices, context.config),
                true,
                screen,
            );
        } else if kind.is_none() {
            screen.line(Tone::Plain, cards::NO_DEVICE);
        }
        if let Some(platforms) = &platforms {
            opencl::tables(platforms, !inventory.devices.is_empty() || kind.is_none(), screen);
        }
    }
    Ok(Status::YES)
}
