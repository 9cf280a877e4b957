//! Columns that fit the screen. Cells wrap between words; a path or a name is never cut or split,
//! since people copy them, so a word too long for its column pushes the rest to the next line.

use std::borrow::Cow;
use std::cmp::Reverse;

use xclmatch::text;

use super::markdown;
use super::screen::{Screen, Tone, columns, wrap};

const GAP: usize = 2;

pub(crate) struct Cell<'a> {
    tone: Tone,
    content: Cow<'a, str>,
    width: usize,
}

impl<'a> Cell<'a> {
    pub(crate) fn new(tone: Tone, words: impl Into<Cow<'a, str>>) -> Self {
        let words = words.into();
        let words = match text::printable(&words) {
            Cow::Owned(escaped) => escaped.into(),
            Cow::Borrowed(_) => words,
        };
        Self { tone, width: columns(&words), content: words }
    }
}

impl<'a, T: Into<Cow<'a, str>>> From<T> for Cell<'a> {
    fn from(words: T) -> Self {
        Self::new(Tone::Plain, words)
    }
}

enum Row<'a> {
    Cells(Vec<Cell<'a>>),
    /// A line of its own over the rows that follow.
    Heading(String),
    /// A paragraph under the row above.
    Note(Tone, String),
}

#[derive(Default)]
pub(crate) struct Table<'a> {
    rows: Vec<Row<'a>>,
    indent: usize,
}

impl<'a> Table<'a> {
    pub(crate) fn new(titles: &[&'a str]) -> Self {
        let mut table = Self::default();
        table.row(titles.iter().map(|&title| Cell::new(Tone::Title, title)));
        table
    }

    pub(crate) fn indented(self) -> Self {
        Self { indent: self.indent + 2, ..self }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell<'a>>>) {
        self.rows.push(Row::Cells(cells.into_iter().map(Into::into).collect()));
    }

    pub(crate) fn heading(&mut self, words: String) {
        self.rows.push(Row::Heading(words));
    }

    pub(crate) fn note(&mut self, tone: Tone, words: impl Into<String>) {
        self.rows.push(Row::Note(tone, words.into()));
    }

    fn cells(&self) -> impl Iterator<Item = &Vec<Cell<'a>>> {
        self.rows
            .iter()
            .filter_map(|row| if let Row::Cells(cells) = row { Some(cells) } else { None })
    }

    /// Makes each column as wide as its widest cell, unless that takes more than `room`.
    fn widths(&self, room: usize) -> Vec<usize> {
        let mut widths: Vec<usize> = Vec::new();
        for cells in self.cells() {
            widths.resize(widths.len().max(cells.len()), 0);
            for (width, cell) in widths.iter_mut().zip(cells) {
                *width = cell.width.min(room).max(*width);
            }
        }
        if !fit(&widths, room) {
            self.narrow(&mut widths, room);
        }
        widths
    }

    /// Narrows the table one character at a time, each time in the column where that costs least.
    fn narrow(&self, widths: &mut [usize], room: usize) {
        let costs: Vec<_> = (0..widths.len()).map(|column| self.costs(column, room)).collect();
        while !fit(widths, room) {
            let cost = |&column: &usize| (costs[column][widths[column]], Reverse(widths[column]));
            match (0..widths.len()).filter(|&column| widths[column] > 1).min_by_key(cost) {
                Some(column) => widths[column] -= 1,
                None => return,
            }
        }
    }

    /// Returns, for each width, the cost of making a column narrower than that.
    fn costs(&self, column: usize, room: usize) -> Vec<usize> {
        // A word that overflows is much worse than a cell that wraps.
        const OVERFLOW: usize = 4;
        let mut wraps = vec![false; room + 1];
        let mut overflows = vec![0; room + 1];
        for cell in self.cells().filter_map(|cells| cells.get(column)) {
            wraps[cell.width.min(room)] = true;
            // The first column holds labels and paths, which read badly when wrapped.
            let words = cell.content.split(|c| c == ' ' && column > 0);
            overflows[words.map(columns).filter(|&word| word < room).max().unwrap_or(0)] += 1;
        }
        let cost = |(wraps, overflows): (bool, usize)| usize::from(wraps) + OVERFLOW * overflows;
        wraps.into_iter().zip(overflows).map(cost).collect()
    }

    pub(crate) fn print(&self, screen: &mut Screen) {
        let widths = self.widths(screen.width - self.indent);
        for row in &self.rows {
            match row {
                Row::Heading(words) => screen.paragraph(0, Tone::Title, words),
                Row::Note(tone, words) => screen.paragraph(self.indent + 2, *tone, words),
                Row::Cells(cells) => self.print_cells(cells, &widths, screen),
            }
        }
    }

    /// Prints its cells, and none of its headings and notes.
    pub(crate) fn print_markdown(&self, screen: &mut Screen) {
        let mut rows = self.cells().peekable();
        let Some(count) = rows.peek().map(|first| first.len()) else { return };
        let line = |cells: &[Cell]| {
            let cells = cells.iter().map(|cell| markdown::name(&cell.content).replace('|', "\\|"));
            format!("| {} |", text::join(cells, " | "))
        };
        let titles = rows.next_if(|first| first[0].tone == Tone::Title);
        screen.line(
            Tone::Plain,
            &titles.map_or(format!("|{}", " |".repeat(count)), |cells| line(cells)),
        );
        screen.line(Tone::Plain, &format!("|{}", "---|".repeat(count)));
        for cells in rows {
            screen.line(Tone::Plain, &line(cells));
        }
        screen.end_line();
    }

    fn print_cells(&self, cells: &[Cell], widths: &[usize], screen: &mut Screen) {
        let sized = || cells.iter().zip(widths);
        if sized().all(|(cell, &width)| cell.width <= width) {
            let parts = cells.iter().map(|cell| (cell.tone, cell.content.trim_end_matches(' ')));
            return self.print_line(parts, widths, screen);
        }
        let wrapped: Vec<_> = sized().map(|(cell, &width)| wrap(&cell.content, width)).collect();
        for number in 0..wrapped.iter().map(Vec::len).max().unwrap_or(0) {
            let lines = wrapped.iter().map(|lines| lines.get(number).map_or("", AsRef::as_ref));
            self.print_line(cells.iter().map(|cell| cell.tone).zip(lines), widths, screen);
        }
    }

    /// One part for each column.
    fn print_line<'w>(
        &self,
        parts: impl Iterator<Item = (Tone, &'w str)>,
        widths: &[usize],
        screen: &mut Screen,
    ) {
        let mut cursor = 0;
        let mut start = self.indent;
        for ((tone, words), width) in parts.zip(widths) {
            if !words.is_empty() {
                let length = columns(words);
                let at = screen.width.checked_sub(length).map_or(start, |last| start.min(last));
                if cursor > 0 && cursor + GAP > at {
                    screen.end_line();
                    cursor = 0;
                }
                screen.pad(at - cursor);
                screen.put(tone, words);
                cursor = at + length;
            }
            start += width + GAP;
        }
        if cursor > 0 {
            screen.end_line();
        }
    }
}

fn fit(widths: &[usize], room: usize) -> bool {
    widths.iter().map(|width| width + GAP).sum::<usize>() <= room + GAP
}
