//! Everything in one binary, for `info`.

use xclbin::{Family, Footprint, Format, Kernel};
use xclmatch::catalog::Catalog;
use xclmatch::companion::Companion;
use xclmatch::{Binary, matching, text};

use super::screen::{Screen, Tone};
use super::table::{Cell, Table};

pub(crate) fn print(binary: &Binary, catalog: &Catalog, screen: &mut Screen) {
    screen.line(Tone::Title, &text::path(&binary.path));
    if let Some(defect) = matching::defect(binary) {
        screen.paragraph(2, Tone::Bad, &defect.message);
        screen.paragraph(2, Tone::Plain, &format!("fix: {}", defect.fix.unwrap_or_default()));
    }
    facts(identity(binary, catalog), screen);
    if !binary.companions.is_empty() {
        heading("Companions", screen);
        companions(&binary.companions, screen);
    }
    for kernel in binary.kernels.iter() {
        screen.end_line();
        if binary.format == Format::FullElf {
            describe_instances(kernel, screen);
        } else {
            describe_kernel(kernel, screen);
        }
    }
    if !binary.memory.is_empty() {
        heading("Memory", screen);
        memory(binary, screen);
    }
    if !binary.clocks.is_empty() || !binary.system_clocks.is_empty() {
        heading("Clocks", screen);
        clocks(binary, screen);
    }
    if let Some(build) = &binary.build {
        let dated = |tool: &str, detail: &str| {
            if detail.is_empty() { tool.to_owned() } else { format!("{tool} (build {detail})") }
        };
        let rows = [
            ("linker", dated(&build.tool, &build.tool_build)),
            ("platform from", dated(&build.platform_tool, &build.platform_build)),
            ("board vendor", build.board_vendor.clone()),
            ("board name", build.board_name.clone()),
            ("board part", build.board_part.clone()),
            ("FPGA part", build.fpga_part.clone()),
            ("command line", build.command_line.clone()),
        ];
        heading("Build", screen);
        facts(rows, screen);
    }
    if !binary.key_values.is_empty() {
        heading("Key-value pairs", screen);
        facts(binary.key_values.iter().map(|(key, value)| (key.as_str(), value.clone())), screen);
    }
}

pub(crate) fn companions(companions: &[Companion], screen: &mut Screen) {
    for companion in companions {
        screen.line(Tone::Plain, &text::path(&companion.path));
        screen.paragraph(2, Tone::Plain, &companion.description);
        buffers(&companion.footprint, screen);
        if let Some(problem) = companion.problem() {
            screen.paragraph(2, Tone::Bad, problem.message());
            screen.paragraph(
                2,
                Tone::Plain,
                &format!("fix: {}", problem.fix().unwrap_or_default()),
            );
        }
    }
}

/// Prints what an NPU's instructions do to each buffer.
fn buffers(footprint: &Footprint, screen: &mut Screen) {
    if footprint.takes_parameters {
        let note = "the host must set parameters in a scratchpad, which can need larger buffers";
        screen.paragraph(2, Tone::Plain, note);
    }
    if let Some(reason) = &footprint.buffers_unknown {
        screen.paragraph(2, Tone::Plain, &format!("the buffers are not known: {reason}"));
    }
    let Some(buffers) = &footprint.buffers else { return };
    if buffers.is_empty() {
        return screen.paragraph(2, Tone::Plain, "no buffer is read or written");
    }
    let mut table = Table::new(&["BUFFER", "BYTES READ", "BYTES WRITTEN"]).indented();
    for buffer in buffers {
        table.row([buffer.index as u64, buffer.read, buffer.written].map(|cell| cell.to_string()));
    }
    table.print(screen);
}

fn heading(title: &str, screen: &mut Screen) {
    screen.end_line();
    screen.line(Tone::Title, title);
}

/// Labels and values. A row without a value is left out.
fn facts<'a>(rows: impl IntoIterator<Item = (&'a str, String)>, screen: &mut Screen) {
    let mut table = Table::default().indented();
    for (label, value) in rows {
        if !value.is_empty() {
            table.row([Cell::from(label), value.into()]);
        }
    }
    table.print(screen);
}

fn identity(binary: &Binary, catalog: &Catalog) -> [(&'static str, String); 20] {
    let time = Some(binary.built).filter(|&time| time > 0).and_then(text::time);
    let is_xclbin = binary.format != Format::FullElf;
    let of_xclbin = |value: String| if is_xclbin { value } else { String::new() };
    let aie = binary.aie.map(|aie| {
        let generation = aie.hw_gen.map_or("not given".into(), |hw_gen| hw_gen.to_string());
        let rest =
            format!(", {} operations a cycle, hw_gen {generation}", aie.operations_per_cycle);
        format!("{} wide{}", text::count(aie.columns.into(), "column"), of_xclbin(rest))
    });
    let is_for_npu = binary.family == Family::Npu;
    let design = binary.is_named_by_toolchain().then(|| binary.design_mark());
    let code = binary.emulation_processor.iter().chain(&binary.ps_processors);
    [
        ("UUID", binary.uuid.to_string()),
        ("built for", if is_for_npu { matching::built_for(binary, catalog) } else { "" }.into()),
        ("design", design.unwrap_or_default()),
        // An NPU binary's platform is that of a template, where it has one.
        (
            "platform",
            if is_for_npu && binary.platform.is_empty() {
                String::new()
            } else {
                binary.platform.to_string()
            },
        ),
        ("shell", text::join(matching::shell_of(binary, catalog).map(|shell| &shell.name), "")),
        ("family", binary.family.to_string()),
        ("target", binary.target.to_string()),
        ("part", binary.part.clone().unwrap_or_default()),
        ("interface UUID", text::join(&binary.interface_uuids, " ")),
        ("ROM timestamp", of_xclbin(binary.rom_timestamp.to_string())),
        ("static UUID", of_xclbin(binary.static_uuid.to_string())),
        ("AFI", binary.afi.clone().unwrap_or_default()),
        ("AI engines", aie.unwrap_or_default()),
        (
            "generation",
            match binary.aie {
                Some(aie) if is_for_npu => aie.grounds(),
                _ => String::new(),
            },
        ),
        ("code for", text::join(code, ", ")),
        ("content", format!("{}, {}", binary.content, size(binary.size))),
        ("signed", of_xclbin(if binary.signed { "yes" } else { "no" }.into())),
        ("built", time.unwrap_or_default()),
        ("XRT version", of_xclbin(text::join(binary.xrt_version, "."))),
        ("sections", text::join(binary.sections.iter().map(|section| section.kind), ", ")),
    ]
}

fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) if bytes.trailing_zeros() >= shift => {
            format!("{} {unit}", bytes >> shift)
        }
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift)),
        None => format!("{bytes} bytes"),
    }
}

/// Prints a kernel of a full ELF. Its arguments are all pointers, so only their use is of interest.
fn describe_instances(kernel: &Kernel, screen: &mut Screen) {
    let declared = text::count(kernel.args.len(), "buffer");
    for instance in &kernel.layout {
        let title = format!("Kernel {}:{}, which declares {declared}", kernel.name, instance.name);
        screen.paragraph(0, Tone::Title, &title);
        buffers(&instance.footprint, screen);
    }
}

fn describe_kernel(kernel: &Kernel, screen: &mut Screen) {
    screen.paragraph(0, Tone::Title, &format!("Kernel {}", kernel.signature()));
    let unit = |name: &String| match kernel
        .layout
        .iter()
        .find(|unit| unit.name == *name)
        .and_then(|unit| unit.base_address)
    {
        Some(address) => format!("{name} at {address:#x}"),
        None => name.clone(),
    };
    let kind = match kernel.missing_pdi {
        _ if kernel.placeholder => "a placeholder, not to be run",
        Some(_) => "in no PDI, so it cannot be run",
        None => &kernel.kind,
    };
    let control = text::join([kind].into_iter().chain(kernel.protocol.as_deref()), ", ");
    facts(
        [("kind", control), ("units", text::join(kernel.compute_units.iter().map(unit), ", "))],
        screen,
    );

    if !kernel.args.is_empty() {
        let mut table =
            Table::new(&["#", "ARGUMENT", "TYPE", "OFFSET", "PORT", "MEMORY"]).indented();
        for arg in &kernel.args {
            table.row([
                arg.index.to_string(),
                arg.name.to_string(),
                arg.type_name.to_string(),
                format!("{:#x}", arg.offset),
                arg.port.to_string(),
                wiring(kernel, arg.index),
            ]);
        }
        table.print(screen);
    }
    if !kernel.ports.is_empty() {
        let mut table = Table::new(&["PORT", "MODE", "TYPE", "BITS", "RANGE"]).indented();
        for port in &kernel.ports {
            table.row([
                port.name.to_string(),
                port.mode.to_string(),
                port.kind.to_string(),
                port.data_width.to_string(),
                format!("{:#x}", port.range),
            ]);
        }
        table.print(screen);
    }
}

/// Returns an argument's banks. Units are named only where they are wired differently.
fn wiring(kernel: &Kernel, argument: u64) -> String {
    let banks = || kernel.layout.iter().map(|unit| (&unit.name, unit.banks(argument)));
    let first = banks().next().map(|(_, banks)| banks).unwrap_or_default();
    if banks().all(|(_, banks)| banks == first) {
        return if first.is_empty() { "-".into() } else { first.join(" ") };
    }
    let wired = banks().filter(|(_, banks)| !banks.is_empty());
    text::join(wired.map(|(unit, banks)| format!("{unit}: {}", banks.join(" "))), ", ")
}

/// Runs of unused banks that are alike share a row: HBM cards have 32.
fn memory(binary: &Binary, screen: &mut Screen) {
    let mut table = Table::new(&["#", "BANK", "TYPE", "BASE", "SIZE", "USED"]).indented();
    let mut index = 0;
    let runs = binary.memory.chunk_by(|a, b| {
        !a.used
            && !b.used
            && (a.kind, a.size) == (b.kind, b.size)
            && a.base_address.checked_add(a.size) == Some(b.base_address)
            && a.name.split('[').next() == b.name.split('[').next()
    });
    for run in runs {
        let first = &run[0];
        let last = &run[run.len() - 1];
        let (number, name, each) = match run.len() {
            1 => (index.to_string(), first.name.to_string(), ""),
            count => (
                format!("{index}-{}", index + count - 1),
                format!("{} to {}", first.name, last.name),
                " each",
            ),
        };
        let used = if first.used { "yes" } else { "no" }.into();
        table.row([
            number,
            name,
            first.kind.into(),
            format!("{:#x}", first.base_address),
            size(first.size) + each,
            used,
        ]);
        index += run.len();
    }
    table.print(screen);
}

fn clocks(binary: &Binary, screen: &mut Screen) {
    let mut table = Table::new(&["#", "CLOCK", "TYPE", "MHZ"]).indented();
    for (index, clock) in binary.clocks.iter().enumerate() {
        table.row([
            index.to_string(),
            clock.name.clone(),
            clock.kind.into(),
            clock.mhz.to_string(),
        ]);
    }
    for clock in &binary.system_clocks {
        let mhz = match clock.kind.as_str() {
            "scalable" => format!(
                "{} achieved, {} requested, {} by default",
                clock.achieved_mhz, clock.requested_mhz, clock.default_mhz
            ),
            _ => clock.default_mhz.to_string(),
        };
        table.row(["-".into(), clock.name.clone(), format!("platform, {}", clock.kind), mhz]);
    }
    table.print(screen);
}
