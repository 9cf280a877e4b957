//! A binary's kernels, and the instructions and models beside it.

use xclbin::{Family, Footprint, Format, Kernel};
use xclmatch::companion::Companion;
use xclmatch::{Binary, text};

use super::super::screen::Tone;
use super::super::table::Table;
use super::hardware;
use super::page::Page;
use super::wiring::{Wiring, ranges};

pub(crate) fn companions(companions: &[Companion], page: &mut Page) {
    for companion in companions {
        page.paragraph(0, Tone::Plain, &text::path(&companion.path));
        page.paragraph(2, Tone::Plain, &companion.description);
        buffers(&companion.footprint, page);
        if let Some(problem) = companion.problem() {
            page.paragraph(2, Tone::Bad, problem.message());
            page.paragraph(2, Tone::Plain, &format!("fix: {}", problem.fix().unwrap_or_default()));
        }
    }
}

/// Prints what an NPU's instructions do to each buffer.
fn buffers(footprint: &Footprint, page: &mut Page) {
    if footprint.takes_parameters {
        let note = "the host must set parameters in a scratchpad, which can need larger buffers";
        page.paragraph(2, Tone::Plain, note);
    }
    if let Some(reason) = &footprint.buffers_unknown {
        page.paragraph(2, Tone::Plain, &format!("the buffers are not known: {reason}"));
    }
    let Some(buffers) = &footprint.buffers else { return };
    if buffers.is_empty() {
        return page.paragraph(2, Tone::Plain, "no buffer is read or written");
    }
    let mut table = Table::new(&["BUFFER", "BYTES READ", "BYTES WRITTEN"]).indented();
    for buffer in buffers {
        table.row([buffer.index as u64, buffer.read, buffer.written].map(|cell| cell.to_string()));
    }
    page.table(table);
}

/// Prints a kernel of a full ELF. Its arguments are all pointers, so only their use is of interest.
fn describe_instances(kernel: &Kernel, page: &mut Page) {
    let declared = text::count(kernel.args.len(), "buffer");
    for instance in &kernel.layout {
        let title = format!("Kernel {}:{}, which declares {declared}", kernel.name, instance.name);
        page.section(&title);
        buffers(&instance.footprint, page);
    }
}

pub(super) fn describe(kernel: &Kernel, binary: &Binary, wiring: &Wiring, page: &mut Page) {
    if binary.format == Format::FullElf {
        return describe_instances(kernel, page);
    }
    // An NPU's kernel has no ports or registers, so its signature says all.
    if binary.family == Family::Npu {
        if !kernel.placeholder {
            page.section(&format!("Kernel {}", kernel.signature()));
        }
        if !kernel.placeholder && kernel.missing_pdi.is_some() {
            page.paragraph(2, Tone::Bad, "it is in no PDI, so it cannot be run");
        }
        return;
    }
    page.section(&format!("Kernel {}", kernel.signature()));
    let unit = |name: &String| {
        let address =
            kernel.layout.iter().find(|unit| unit.name == *name).and_then(|unit| unit.base_address);
        let address = address.map(|address| format!(" at {address:#x}")).unwrap_or_default();
        format!(
            "{name}{address}{}",
            hardware::slr(binary, name).map(|die| format!(" in {die}")).unwrap_or_default()
        )
    };
    let control =
        text::join([kernel.kind.as_str()].into_iter().chain(kernel.protocol.as_deref()), ", ");
    page.facts([
        ("kind", control),
        ("units", text::join(kernel.compute_units.iter().map(unit), ", ")),
    ]);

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
                banks_of(kernel, arg.index, wiring),
            ]);
        }
        page.table(table);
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
        page.table(table);
    }
}

/// Returns an argument's banks. Units are named only where they are wired differently.
fn banks_of(kernel: &Kernel, argument: u64, wiring: &Wiring) -> String {
    let is_bank = |name: &&str| wiring.banks.iter().any(|bank| bank.name == *name);
    let of_units = Vec::from_iter(kernel.layout.iter().map(|unit| {
        let banks = unit.banks(argument);
        (&unit.name, if banks.iter().all(is_bank) { ranges(&banks) } else { "stream".into() })
    }));
    match of_units.first() {
        Some((_, first)) if of_units.iter().any(|(_, banks)| banks != first) => {
            let wired = of_units.iter().filter(|(_, banks)| !banks.is_empty());
            text::join(wired.map(|(unit, banks)| format!("{unit}: {banks}")), ", ")
        }
        Some((_, first)) if !first.is_empty() => first.clone(),
        _ => "-".into(),
    }
}
