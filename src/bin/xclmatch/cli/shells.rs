//! `xclmatch shells`

use xclbin::Architecture;
use xclmatch::catalog::{EdgeBoard, Provenance, Shell};
use xclmatch::device;

use super::Status;
use super::context::Context;
use super::json::report::{NpuModel, Report};
use super::render::screen::Tone;
use super::render::table::Table;

pub(super) fn run(context: &mut Context) -> Status {
    let mut shells: Vec<&Shell> = context.config.catalog().all();
    shells.sort_by_key(|shell| shell.name.normalised());
    let mut boards: Vec<&EdgeBoard> = context.config.catalog().boards().collect();
    boards.sort_by_key(|board| &board.name);
    if context.json {
        context.screen.json(&Report {
            shells: Some(&shells),
            boards: Some(&boards),
            npus: Some(npus()),
            ..Report::default()
        });
        return Status::YES;
    }
    let mut table = Table::new(&["SHELL", "INTERFACE OR OTHER IDENTIFIER", "FROM"]);
    for shell in shells {
        let identifier = match (&shell.interface_uuid, shell.rom_timestamp) {
            (Some(uuid), _) => uuid.to_string(),
            (_, Some(timestamp)) => format!("ROM timestamp {timestamp}"),
            _ if shell.is_identified() => format!("logic {:.16}…", shell.logic_uuids[0]),
            _ => "its name".into(),
        };
        table.row([shell.name.to_string(), identifier, shell.origin.to_string()]);
        if let Some(file) = &shell.source
            && shell.origin == Provenance::Installed
        {
            table.note(Tone::Plain, format!("in {file}"));
        }
        if let Some(platform) = &shell.platform {
            table.note(Tone::Plain, format!("built as {platform}"));
        }
        if let Some(base) = &shell.needs_base {
            table.note(Tone::Plain, format!("goes on {base}"));
        }
    }
    table.print(context.screen);
    context.screen.end_line();
    board_table(&boards).print(context.screen);
    context.screen.end_line();
    let mut table = Table::new(&["NPU", "IN MLIR-AIE", "COLUMNS", "CHIPS"]);
    for NpuModel { name, mlir_aie_target, columns, chips } in npus() {
        let chips = if chips.is_empty() { "-".into() } else { chips.join(", ") };
        table.row([name, mlir_aie_target.into(), columns.to_string(), chips]);
    }
    table.print(context.screen);
    Status::YES
}

fn npus() -> Vec<NpuModel> {
    let mut npus = Vec::new();
    for (npu, chips) in device::npu_models() {
        npus.push(NpuModel {
            name: format!("npu{}", npu.generation),
            mlir_aie_target: npu.architecture().map_or("", Architecture::mlir_aie_target),
            columns: npu.columns,
            chips,
        });
    }
    npus
}

fn board_table(boards: &[&EdgeBoard]) -> Table<'static> {
    let mut table = Table::new(&["EDGE BOARD", "CHIP", "FROM"]);
    for board in boards {
        let chip = board.part.clone().or(board.soc.map(|soc| format!("any {soc}")));
        table.row([board.name.clone(), chip.unwrap_or_default(), board.origin.to_string()]);
    }
    table
}
