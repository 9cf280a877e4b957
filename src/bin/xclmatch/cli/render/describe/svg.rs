//! Pictures of binaries: an FPGA's units with their banks and streams, or an NPU's array.
//!
//! A general layout of a graph turns into a thicket with 32 banks and dozens of units. So this is drawn
//! like a bus diagram: each bank is a column, each unit is a row, and a dot joins the two. Streams run in
//! lanes on the left.

use std::collections::HashMap;

use xclbin::{Family, TileUse};
use xclmatch::catalog::Catalog;
use xclmatch::{Binary, matching, text};

use super::super::screen::{Screen, Tone, columns};
use super::super::xml;
use super::wiring::{End, Wiring};
use super::{array, hardware};

const MARGIN: usize = 16;
const LINE: usize = 18;
/// The width of a character of the font, at most.
const CHARACTER: usize = 8;
const BANK_PITCH: usize = 24;
const LANE_PITCH: usize = 12;

const STYLE: &str = "text{font:13px monospace;fill:#1f2328;white-space:pre}.name{font-weight:bold}\
    .aside{fill:#59636e}.unit{fill:#ddf4ff;stroke:#0969da}.bank{stroke:#d4a72c;stroke-width:6;opacity:.45}\
    .wire{stroke:#59636e}.dot{fill:#7d4e00}.stream{fill:none;stroke:#1a7f37;stroke-width:2}.tip{fill:#1a7f37}\
    .Core{fill:#0969da}.Data{fill:#d4a72c}.Idle{fill:#f6f8fa;stroke:#d1d9e0}";

/// A picture that grows downwards.
#[derive(Default)]
struct Canvas {
    elements: Vec<String>,
    width: usize,
    bottom: usize,
}

pub(crate) fn print(binaries: &[Binary], catalog: &Catalog, screen: &mut Screen) {
    let mut canvas = Canvas::default();
    for binary in binaries.iter().filter(|binary| binary.copy_of.is_none()) {
        canvas.bottom += MARGIN;
        canvas.line("name", &text::path(&binary.path));
        canvas.line("aside", &format!("built for {}", matching::built_for(binary, catalog)));
        if binary.family == Family::Npu { canvas.array(binary) } else { canvas.logic(binary) }
    }
    let (width, height) = (canvas.width + MARGIN, canvas.bottom + MARGIN);
    let head = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"><style>{STYLE}</style><rect width="100%" height="100%" fill="#fff"/>"##
    );
    for line in [&head].into_iter().chain(&canvas.elements) {
        screen.line(Tone::Plain, line);
    }
    screen.line(Tone::Plain, "</svg>");
}

fn width_of(words: &str) -> usize {
    CHARACTER * columns(&text::printable(words))
}

impl Canvas {
    /// `y` is the middle of the line.
    fn text(&mut self, class: &str, x: usize, y: usize, words: &str) {
        self.width = self.width.max(x + width_of(words));
        self.elements.push(format!(
            r#"<text class="{class}" x="{x}" y="{}">{}</text>"#,
            y + 4,
            xml::escaped(&text::printable(words))
        ));
    }

    fn line(&mut self, class: &str, words: &str) {
        self.text(class, MARGIN, self.bottom + LINE / 2, words);
        self.bottom += LINE;
    }

    fn rectangle(&mut self, class: &str, (x, y): (usize, usize), width: usize, height: usize) {
        self.width = self.width.max(x + width);
        self.elements.push(format!(
            r#"<rect class="{class}" x="{x}" y="{y}" width="{width}" height="{height}" rx="4"/>"#
        ));
    }

    fn path(&mut self, class: &str, steps: String) {
        self.elements.push(format!(r#"<path class="{class}" d="{steps}"/>"#));
    }

    fn array(&mut self, binary: &Binary) {
        const PITCH: usize = 30;
        self.line("aside", &format!("columns: {}", array::columns(binary)));
        let Some(tiles) = binary.tiles() else { return };
        let (left, count) = (MARGIN + 7 * CHARACTER, array::width(binary, &tiles));
        let top = self.bottom + 6;
        for (place, (row, name)) in array::ROWS.iter().enumerate().rev().enumerate() {
            let y = top + place * PITCH;
            self.text("aside", MARGIN, y + 13, name);
            for column in 0..count {
                self.rectangle(
                    &format!("{:?}", tiles.at(column, row)),
                    (left + column * PITCH, y),
                    26,
                    26,
                );
            }
        }
        self.bottom = top + array::ROWS.len() * PITCH + LINE;
        for column in 0..count {
            self.text(
                "aside",
                left + column * PITCH + 9,
                self.bottom - LINE / 2,
                &column.to_string(),
            );
        }
        let legend = [
            (TileUse::Core, "runs a program"),
            (TileUse::Data, "only moves data"),
            (TileUse::Idle, "idle"),
        ];
        for (place, (tile, words)) in legend.into_iter().enumerate() {
            let (x, y) = (left + count * PITCH + MARGIN, top + place * 22);
            self.rectangle(&format!("{tile:?}"), (x, y), 14, 14);
            self.text("aside", x + 22, y + 7, words);
        }
    }

    fn logic(&mut self, binary: &Binary) {
        if let Some(words) = hardware::missed_timing(binary) {
            self.line("name", &words);
        }
        let wiring = Wiring::of(binary);
        if wiring.units.is_empty() {
            return self.line("aside", "It has no compute unit.");
        }
        let bank_names = Vec::from_iter(
            wiring.banks.iter().map(|bank| format!("{} {}", bank.name, text::size(bank.size))),
        );
        let top =
            self.bottom + 8 + bank_names.iter().map(|name| width_of(name) + 6).max().unwrap_or(0);

        // Each unit is a box of rows: its name, its resources, its streams and its pointers.
        let mut rows = Vec::new();
        let mut boxes = Vec::new();
        let mut ends: HashMap<End, usize> = HashMap::new();
        let mut dots = Vec::new();
        let mut y = top;
        for unit in &wiring.units {
            let start = y;
            let mut row = |class, words: String| {
                y += LINE;
                rows.push((class, y - LINE / 2 + 3, words));
                y - LINE / 2 + 3
            };
            row("name", unit.name.into());
            if let Some(words) = hardware::summary(binary, unit.name) {
                row("aside", words);
            }
            let all_ends = wiring
                .streams
                .iter()
                .map(|stream| stream.to)
                .chain(wiring.streams.iter().map(|stream| stream.from));
            for end in all_ends.flatten().filter(|end| end.unit == unit.name) {
                ends.insert(end, row("port", end.argument.into()));
            }
            for (names, places) in &unit.pointers {
                dots.push((row("port", text::abridged_list(names, 4)), places));
            }
            boxes.push((start, y + 6 - start));
            y += 16;
        }
        self.bottom = y;

        let spans = wiring
            .streams
            .iter()
            .map(|stream| [stream.from, stream.to].map(|end| Some(ends[&end?])));
        let lanes = lanes(spans.collect());
        let left =
            MARGIN + lanes.iter().map(|(lane, _)| (lane + 2) * LANE_PITCH).max().unwrap_or(0);
        let right = left + 16 + rows.iter().map(|(.., words)| width_of(words)).max().unwrap_or(0);
        let bank_x = |place: usize| right + (place + 1) * BANK_PITCH;
        for (place, name) in bank_names.iter().enumerate() {
            let x = bank_x(place);
            self.width = self.width.max(x + BANK_PITCH / 2);
            self.path("bank", format!("M{x} {top}V{}", y - 10));
            self.elements.push(format!(
                r#"<text transform="translate({} {}) rotate(-90)">{}</text>"#,
                x + 4,
                top - 6,
                xml::escaped(&text::printable(name))
            ));
        }
        for (start, height) in boxes {
            self.rectangle("unit", (left, start), right - left, height);
        }
        for (class, y, words) in rows {
            self.text(class, left + 8, y, &words);
        }
        for (y, places) in dots {
            self.path("wire", format!("M{right} {y}H{}", bank_x(places[places.len() - 1])));
            for &place in places {
                self.elements.push(format!(
                    r#"<circle class="dot" cx="{}" cy="{y}" r="5"/>"#,
                    bank_x(place)
                ));
            }
        }
        for (lane, span) in lanes {
            let x = left - (lane + 2) * LANE_PITCH;
            let (steps, tip) = match span {
                [Some(from), Some(to)] => (
                    format!("M{left} {from}H{x}V{to}H{}", left - 6),
                    format!("M{left} {to}l-8 -5v10z"),
                ),
                [None, Some(to)] => {
                    (format!("M{x} {to}H{}", left - 6), format!("M{left} {to}l-8 -5v10z"))
                }
                [Some(from), None] => {
                    (format!("M{left} {from}H{}", x + 6), format!("M{x} {from}l8 -5v10z"))
                }
                [None, None] => continue,
            };
            self.path("stream", steps);
            self.path("tip", tip);
        }
    }
}

/// Gives each stream the innermost lane that is free between the heights of its ends.
fn lanes(mut spans: Vec<[Option<usize>; 2]>) -> Vec<(usize, [Option<usize>; 2])> {
    let range = |span: &[Option<usize>; 2]| {
        (span.iter().flatten().min().copied(), span.iter().flatten().max().copied())
    };
    spans.sort_by_key(range);
    let mut taken_until = Vec::new();
    let mut lanes = Vec::new();
    for span in spans {
        let (top, bottom) = range(&span);
        let lane = taken_until.iter().position(|until| *until < top).unwrap_or(taken_until.len());
        taken_until.resize(taken_until.len().max(lane + 1), None);
        taken_until[lane] = bottom;
        lanes.push((lane, span));
    }
    lanes
}
