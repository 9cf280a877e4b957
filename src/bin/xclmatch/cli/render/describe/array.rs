//! What an NPU design uses of the array, and its row in a table of designs.

use xclbin::{BufferUse, Format, TileUse, Tiles};
use xclmatch::{Binary, text};

/// Every NPU has a shim, a memory tile and four cores in each column.
pub(super) const ROWS: [&str; 6] = ["shim", "memory", "core", "core", "core", "core"];

pub(crate) const TITLES: [&str; 6] = ["DESIGN", "MARK", "NPU", "COLUMNS", "CORES", "BUFFERS"];

/// Returns how many columns to draw.
pub(super) fn width(binary: &Binary, tiles: &Tiles) -> usize {
    let is_used =
        |column: &usize| (0..ROWS.len()).any(|row| tiles.at(*column, row) != TileUse::Idle);
    let partition = binary.aie.map_or(0, |aie| aie.columns.min(8));
    (0..8).rfind(is_used).map_or(0, |last| last + 1).max(partition.into())
}

pub(super) fn grid(binary: &Binary, tiles: &Tiles) -> Vec<String> {
    let columns = 0..width(binary, tiles);
    let mut lines = Vec::new();
    for (row, name) in ROWS.iter().enumerate().rev() {
        let signs = columns.clone().map(|column| match tiles.at(column, row) {
            TileUse::Core => '#',
            TileUse::Data => 'o',
            TileUse::Idle => '.',
        });
        lines.push(format!("{name:6}  {}", text::join(signs, " ")));
    }
    lines.push(format!(
        "{:6}  {}   # runs a program, o only moves data",
        "",
        text::join(columns, " ")
    ));
    lines
}

/// Returns such words as `2 of 8`.
pub(super) fn columns(binary: &Binary) -> String {
    let used = binary.tiles().map_or("unknown".into(), |tiles| tiles.columns().to_string());
    format!("{used} of {}", binary.aie.map_or(0, |aie| aie.columns))
}

/// Returns the cells under [`TITLES`].
pub(crate) fn row(binary: &Binary, name: String) -> [String; 6] {
    let generation = binary.aie.and_then(|aie| aie.generation);
    [
        name,
        binary.design_mark(),
        generation.map_or("unknown".into(), |known| known.to_string()),
        columns(binary),
        binary.tiles().map_or("unknown".into(), |tiles| tiles.cores().to_string()),
        buffers(binary),
    ]
}

/// Returns the sizes that are read, and after an arrow those that are written, as in `16K+4->16K`.
fn buffers(binary: &Binary) -> String {
    let mut footprints = Vec::from_iter(binary.instructions().map(|file| &file.footprint));
    if binary.format == Format::FullElf {
        footprints.extend(
            binary.kernels.iter().flat_map(|kernel| &kernel.layout).map(|unit| &unit.footprint),
        );
    }
    let buffers = match footprints[..] {
        [] => return "-".into(),
        [only] => only.buffers.as_deref(),
        _ => return format!("{} streams", footprints.len()),
    };
    let Some(buffers) = buffers else { return "unknown".into() };
    let sizes = |bytes: fn(&BufferUse) -> u64| {
        let used = buffers.iter().map(bytes).filter(|&bytes| bytes > 0);
        text::join(
            used.map(|bytes| {
                text::size(bytes).replace(" bytes", "").replace(' ', "").replace("iB", "")
            }),
            "+",
        )
    };
    match buffers.len() {
        0 => "none".into(),
        count @ 9.. => format!("{count} buffers"),
        _ => format!("{}->{}", sizes(|buffer| buffer.read), sizes(|buffer| buffer.written)),
    }
}
