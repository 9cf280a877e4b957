//! The devices of every OpenCL platform, as tables or as properties.

use xclmatch::Error;
use xclmatch::backend::Platform;

use super::screen::{self, Screen, Tone};
use super::table::Table;

pub(crate) fn tables(platforms: &[Platform], follows_text: bool, screen: &mut Screen) {
    if platforms.is_empty() {
        return screen.line(Tone::Plain, "No OpenCL platform was found.");
    }
    for (index, platform) in platforms.iter().enumerate() {
        if follows_text || index > 0 {
            screen.end_line();
        }
        screen.line(Tone::Title, &format!("OpenCL platform {}", platform.name));
        screen.paragraph(2, Tone::Plain, &platform.version);
        if let Some(error) = &platform.error {
            screen.paragraph(2, Tone::Bad, &format!("failed: {error}"));
        }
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
            if let Some(ban) = &device.banned {
                table.note(Tone::Doubt, ban);
            }
        }
        if !platform.devices.is_empty() {
            table.print(screen);
        }
    }
}

pub(crate) fn properties(platforms: &[Platform], screen: &mut Screen) {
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
        for (key, value) in values {
            screen.line(Tone::Plain, &format!("opencl.device.{index}.{key} = {value}"));
        }
        if let Some(ban) = &device.banned {
            screen.line(Tone::Plain, &format!("opencl.device.{index}.banned = {ban}"));
        }
    }
    for platform in platforms {
        if let Some(error) = &platform.error {
            screen::warning(&Error::no_fit(format!("platform {}: {error}", platform.name)));
        }
    }
}
