//! Columns that fit the screen. Cells wrap between words; a path or a name is never cut or split,
//! since people copy them, so a word too long for its column pushes the rest to the next line.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

use super::screen::{Screen, Tone, wrap};
use crate::text;

const GAP: usize = 2;

pub(crate) struct Cell<'a>(Tone, Cow<'a, str>);

impl<'a> Cell<'a> {
    pub(crate) fn new(tone: Tone, words: impl Into<Cow<'a, str>>) -> Self {
        let words = words.into();
        match text::printable(&words) {
            Cow::Owned(escaped) => Self(tone, escaped.into()),
            Cow::Borrowed(_) => Self(tone, words),
        }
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

    /// Narrows the columns to `room`, each time where that spoils the fewest cells.
    fn widths(&self, room: usize) -> Vec<usize> {
        // For each column, how many of its cells have each length, and have each longest word.
        let mut tallies: Vec<Vec<(usize, usize)>> = Vec::new();
        for (column, Cell(_, words)) in self.cells().flat_map(|cells| cells.iter().enumerate()) {
            tallies.resize_with(tallies.len().max(column + 1), || vec![(0, 0); room + 1]);
            tallies[column][words.width().min(room)].0 += 1;
            // The first column holds labels and paths, which read badly when wrapped.
            let longest = words
                .split(|c| c == ' ' && column > 0)
                .map(str::width)
                .filter(|&word| word < room)
                .max();
            tallies[column][longest.unwrap_or(0)].1 += 1;
        }
        let mut widths: Vec<usize> = tallies
            .iter()
            .map(|tally| tally.iter().rposition(|&(cells, _)| cells > 0).unwrap_or(0))
            .collect();
        while widths.iter().map(|width| width + GAP).sum::<usize>() > room + GAP {
            // A word that overflows is much worse than a cell that wraps.
            let harm = |&column: &usize| {
                let (cells, words) = tallies[column][widths[column]];
                (usize::from(cells > 0) + 4 * words, std::cmp::Reverse(widths[column]))
            };
            let Some(column) =
                (0..widths.len()).filter(|&column| widths[column] > 1).min_by_key(harm)
            else {
                break;
            };
            widths[column] -= 1;
        }
        widths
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

    fn print_cells(&self, cells: &[Cell], widths: &[usize], screen: &mut Screen) {
        let mut columns: Vec<_> = cells
            .iter()
            .zip(widths)
            .map(|(cell, &width)| (cell.0, width, wrap(&cell.1, width).into_iter()))
            .collect();
        loop {
            let (mut cursor, mut start) = (0, self.indent);
            for (tone, width, lines) in &mut columns {
                if let Some(line) = lines.next() {
                    let at = screen
                        .width
                        .checked_sub(line.width())
                        .map_or(start, |last| start.min(last));
                    if cursor > 0 && cursor + GAP > at {
                        screen.end_line();
                        cursor = 0;
                    }
                    screen.pad(at - cursor);
                    screen.put(*tone, &line);
                    cursor = at + line.width();
                }
                start += *width + GAP;
            }
            if cursor == 0 {
                return;
            }
            screen.end_line();
        }
    }
}
