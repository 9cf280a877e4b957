//! `xclmatch devices`

use std::time::Duration;

use super::Status;
use super::context::{Context, Devices};
use super::render::cards;
use super::render::screen::{self, Screen, Tone};
use super::render::table::Table;
use super::report::Report;
use crate::backend::platforms::{self, Platform};
use crate::error::{Error, Problem};
use crate::lease::holders;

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
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = super::context::seconds)]
    timeout: Duration,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let lists_opencl = args.all || args.properties || args.kind.is_some();
    let mut inventory = args.devices.inventory_with(context.config, lists_opencl)?;
    if args.devices.is_this_host() {
        holders::mark_node_locks(&mut inventory.devices, context.config.root());
    }
    let mut platforms = lists_opencl
        .then(|| platforms::list(&platforms::vendors(), &context.config.policy, args.timeout));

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
        properties(platforms.as_deref().unwrap_or_default(), screen);
    } else {
        if !inventory.devices.is_empty() {
            cards::each(&inventory.devices, &[], true, screen);
        } else if kind.is_none() {
            screen.line(
                Tone::Plain,
                "No Xilinx/AMD device was found; `xclmatch doctor` says what is missing.",
            );
        }
        if let Some(platforms) = &platforms {
            print_platforms(platforms, !inventory.devices.is_empty() || kind.is_none(), screen);
        }
    }
    Ok(Status::YES)
}

fn print_platforms(platforms: &[Platform], follows_text: bool, screen: &mut Screen) {
    if platforms.is_empty() {
        return screen.line(Tone::Plain, "No OpenCL platform was found.");
    }
    for (index, platform) in platforms.iter().enumerate() {
        if follows_text || index > 0 {
            screen.end_line();
        }
        screen.line(Tone::Title, &format!("OpenCL platform {}", platform.name));
        screen.paragraph(2, Tone::Plain, &platform.version);
        platform
            .error
            .iter()
            .for_each(|error| screen.paragraph(2, Tone::Bad, &format!("failed: {error}")));
        let mut table =
            Table::new(&["DEVICE", "TYPE", "ADDRESS", "UNITS", "MHZ", "MEMORY"]).indented();
        for device in &platform.devices {
            let address = device.address.map_or("-".into(), |address| address.to_string());
            let kind = if device.fpga { "fpga" } else { &device.kind };
            let memory = format!("{} MiB", device.max_memory >> 20);
            table.row([
                device.name.clone(),
                kind.into(),
                address,
                device.units.to_string(),
                device.clock.to_string(),
                memory,
            ]);
            device.banned.iter().for_each(|banned| table.note(Tone::Doubt, banned));
        }
        if !platform.devices.is_empty() {
            table.print(screen);
        }
    }
}

fn properties(platforms: &[Platform], screen: &mut Screen) {
    let devices = platforms
        .iter()
        .flat_map(|platform| platform.devices.iter().map(move |device| (platform, device)));
    for (index, (platform, device)) in devices.enumerate() {
        let values: [(&str, &dyn std::fmt::Display); 11] = [
            ("platform.name", &platform.name),
            ("platform.version", &platform.version),
            ("name", &device.name),
            ("type", &device.kind.to_uppercase()),
            ("units", &device.units),
            ("clock", &device.clock),
            ("nativevectorwidthfloat", &device.native_vector_width_float),
            ("maxmemory", &device.max_memory),
            ("maxmemoryallocsize", &device.max_memory_alloc_size),
            ("localmemory", &device.local_memory),
            ("constmemory", &device.const_memory),
        ];
        for (key, value) in
            values.into_iter().chain(device.banned.iter().map(|banned| ("banned", banned as _)))
        {
            screen.line(Tone::Plain, &format!("opencl.device.{index}.{key} = {value}"));
        }
    }
    for platform in platforms {
        platform.error.iter().for_each(|error| {
            screen::warning(&Problem::new("", format!("platform {}: {error}", platform.name)))
        });
    }
}
