//! Everything in one binary, for `info`.

pub(crate) mod array;
pub(crate) mod hardware;
pub(crate) mod kernels;
mod mermaid;
pub(crate) mod page;
pub(crate) mod svg;
mod wiring;

use xclbin::{Build, Family};
use xclmatch::catalog::Catalog;
use xclmatch::{Binary, matching, text};

use self::page::Page;
use self::wiring::Wiring;
use super::screen::Tone;

pub(crate) fn print(binary: &Binary, shows_command: bool, catalog: &Catalog, page: &mut Page) {
    page.heading(2, &text::path(&binary.path));
    if let Some(defect) = matching::defect(binary) {
        page.paragraph(2, Tone::Bad, &defect.message);
        page.paragraph(2, Tone::Plain, &format!("fix: {}", defect.fix.unwrap_or_default()));
    }
    if let Some(words) = hardware::missed_timing(binary) {
        page.paragraph(2, Tone::Doubt, &words);
    }
    let is_for_npu = binary.family == Family::Npu;
    let wiring = Wiring::of(binary);
    if page.is_markdown && !is_for_npu && !wiring.units.is_empty() {
        page.block("mermaid", &mermaid::lines(&wiring));
    }
    page.facts(identity(binary, catalog));
    if let Some(tiles) = binary.tiles() {
        page.section("Array");
        page.block("text", &array::grid(binary, &tiles));
    }
    if !binary.companions.is_empty() {
        page.section("Companions");
        kernels::companions(&binary.companions, page);
    }
    for kernel in binary.kernels.iter() {
        kernels::describe(kernel, binary, &wiring, page);
    }
    // An NPU's banks, clocks and build are those of a template.
    if !is_for_npu {
        logic(binary, &wiring, page);
        if let Some(build) = &binary.build {
            page.section("Build");
            page.facts(tools(build, shows_command));
        }
    }
    if !binary.key_values.is_empty() {
        page.section("Key-value pairs");
        page.facts(binary.key_values.iter().map(|(key, value)| (key.as_str(), value.clone())));
    }
}

fn logic(binary: &Binary, wiring: &Wiring, page: &mut Page) {
    if !wiring.streams.is_empty() {
        page.section("Streams");
        for stream in &wiring.streams {
            page.paragraph(2, Tone::Plain, &stream.to_string());
        }
    }
    hardware::resources(binary, page);
    if !binary.memory.is_empty() {
        page.section("Memory");
        hardware::memory(binary, page);
    }
    if !binary.clocks.is_empty() || !binary.system_clocks.is_empty() {
        page.section("Clocks");
        hardware::clocks(binary, page);
    }
}

fn tools(build: &Build, shows_command: bool) -> [(&'static str, String); 7] {
    let dated = |tool: &str, detail: &str| {
        if detail.is_empty() { tool.to_owned() } else { format!("{tool} (build {detail})") }
    };
    [
        ("linker", dated(&build.tool, &build.tool_build)),
        ("platform from", dated(&build.platform_tool, &build.platform_build)),
        ("board vendor", build.board_vendor.clone()),
        ("board name", build.board_name.clone()),
        ("board part", build.board_part.clone()),
        ("FPGA part", build.fpga_part.clone()),
        ("command line", if shows_command { build.command_line.clone() } else { String::new() }),
    ]
}

/// Returns the facts that say something for the binary's family. A row without a value is left out.
fn identity(binary: &Binary, catalog: &Catalog) -> Vec<(&'static str, String)> {
    let mut rows = vec![
        ("UUID", binary.uuid.to_string()),
        (
            "design",
            if binary.is_named_by_toolchain() { binary.design_mark() } else { String::new() },
        ),
    ];
    if binary.family == Family::Npu {
        let cores =
            binary.tiles().map(|tiles| format!(", with {}", text::count(tiles.cores(), "core")));
        rows.extend([
            ("built for", matching::built_for(binary, catalog).into()),
            ("generation", binary.aie.map(|aie| aie.grounds()).unwrap_or_default()),
            ("columns used", array::columns(binary) + &cores.unwrap_or_default()),
        ]);
    } else {
        let code = binary.emulation_processor.iter().chain(&binary.ps_processors);
        let engines =
            binary.aie.map(|aie| format!("{} wide", text::count(aie.columns.into(), "column")));
        rows.extend([
            ("platform", binary.platform.to_string()),
            ("shell", text::join(matching::shell_of(binary, catalog).map(|shell| &shell.name), "")),
            ("family", binary.family.to_string()),
            ("target", binary.target.to_string()),
            ("part", binary.part.clone().unwrap_or_default()),
            ("interface UUID", text::join(&binary.interface_uuids, " ")),
            ("ROM timestamp", text::join(binary.timestamp(), "")),
            ("static UUID", text::join(Some(binary.static_uuid).filter(|uuid| !uuid.is_nil()), "")),
            ("AFI", binary.afi.clone().unwrap_or_default()),
            ("AI engines", engines.unwrap_or_default()),
            ("code for", text::join(code, ", ")),
            ("signed", if binary.signed { "yes" } else { "no" }.into()),
            ("XRT version", text::join(binary.xrt_version, ".")),
            ("sections", text::join(binary.sections.iter().map(|section| section.kind), ", ")),
        ]);
    }
    let time = Some(binary.built).filter(|&time| time > 0).and_then(text::time);
    rows.extend([
        ("content", format!("{}, {}", binary.content, text::size(binary.size))),
        ("built", time.unwrap_or_default()),
    ]);
    rows
}
