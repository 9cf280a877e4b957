//! Headings, paragraphs and tables, as text or as Markdown.

use super::super::markdown;
use super::super::screen::{Screen, Tone};
use super::super::table::{Cell, Table};

pub(crate) struct Page<'a> {
    pub screen: &'a mut Screen,
    pub is_markdown: bool,
}

impl Page<'_> {
    /// Starts a part. `level` is that of a heading in Markdown.
    pub(crate) fn heading(&mut self, level: usize, words: &str) {
        if self.is_markdown {
            self.markdown_block(&format!("{} {}", "#".repeat(level), markdown::name(words)));
        } else {
            self.screen.paragraph(0, Tone::Title, words);
        }
    }

    /// Starts a part of a binary's description.
    pub(super) fn section(&mut self, words: &str) {
        self.gap();
        self.heading(3, words);
    }

    pub(crate) fn gap(&mut self) {
        if !self.is_markdown {
            self.screen.end_line();
        }
    }

    pub(super) fn paragraph(&mut self, indent: usize, tone: Tone, words: &str) {
        if self.is_markdown {
            // Other text could start a list or a quotation of its own.
            let guard = if words.starts_with(char::is_alphabetic) { "" } else { "&#8203;" };
            self.markdown_block(&format!("{guard}{}", markdown::prose(words)));
        } else {
            self.screen.paragraph(indent, tone, words);
        }
    }

    /// Writes lines whose layout must be kept. They must have no backticks.
    pub(super) fn block(&mut self, language: &str, lines: &[String]) {
        let indent = if self.is_markdown { "" } else { "  " };
        if self.is_markdown {
            self.screen.line(Tone::Plain, &format!("```{language}"));
        }
        for line in lines {
            self.screen.line(Tone::Plain, &format!("{indent}{line}"));
        }
        if self.is_markdown {
            self.markdown_block("```");
        }
    }

    pub(crate) fn table(&mut self, table: Table) {
        if self.is_markdown { table.print_markdown(self.screen) } else { table.print(self.screen) }
    }

    /// Writes labels and values. A row without a value is left out.
    pub(super) fn facts<'a>(&mut self, rows: impl IntoIterator<Item = (&'a str, String)>) {
        let mut table = Table::default().indented();
        for (label, value) in rows.into_iter().filter(|(_, value)| !value.is_empty()) {
            table.row([Cell::from(label), value.into()]);
        }
        self.table(table);
    }

    fn markdown_block(&mut self, line: &str) {
        self.screen.line(Tone::Plain, line);
        self.screen.end_line();
    }
}
