//! Standard output and standard error.

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::Mutex;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;
use xclmatch::{Error, Verdict, text};

use super::json;

/// The width that output is laid out for where there is no terminal to ask.
const WIDTH: usize = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Tone {
    #[default]
    Plain,
    Title,
    Good,
    Doubt,
    Bad,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Title => Style::new().bold(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Doubt => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        }
    }
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Compatible => Self::Good,
            Verdict::Blocked | Verdict::Unknown => Self::Doubt,
            Verdict::Incompatible => Self::Bad,
        }
    }
}

pub(crate) struct Screen {
    out: BufWriter<Box<dyn Write>>,
    is_terminal: bool,
    has_colour: bool,
    pub(super) width: usize,
    /// The first failure to write. Nothing is written after it.
    failure: Option<io::Error>,
}

impl Screen {
    fn new(stream: impl Write + IsTerminal + std::os::fd::AsFd + 'static) -> Self {
        let is_terminal = stream.is_terminal();
        let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let width = terminal_size::terminal_size_of(&stream)
            .map_or(WIDTH, |(width, _)| usize::from(width.0).max(60));
        let out = BufWriter::with_capacity(1 << 16, Box::new(stream) as Box<dyn Write>);
        Self { out, is_terminal, has_colour: is_terminal && wants_colour, width, failure: None }
    }

    pub(crate) fn stdout() -> Self {
        Self::new(io::stdout())
    }

    /// Writes bytes as they are. This is only for text that this program wrote itself.
    pub(crate) fn raw(&mut self, bytes: &[u8]) {
        if self.failure.is_none() {
            self.failure = self.out.write_all(bytes).err();
        }
    }

    pub(crate) fn put(&mut self, tone: Tone, words: &str) {
        let words = text::printable(words);
        if self.has_colour && tone != Tone::Plain {
            let style = tone.style();
            self.raw(format!("{style}{words}{style:#}").as_bytes());
        } else {
            self.raw(words.as_bytes());
        }
    }

    pub(crate) fn line(&mut self, tone: Tone, words: &str) {
        self.put(tone, words);
        self.end_line();
    }

    pub(crate) fn end_line(&mut self) {
        self.raw(b"\n");
    }

    pub(super) fn pad(&mut self, spaces: usize) {
        const BLANK: [u8; 64] = [b' '; 64];
        for done in (0..spaces).step_by(BLANK.len()) {
            self.raw(&BLANK[..BLANK.len().min(spaces - done)]);
        }
    }

    /// Writes text that is wrapped between words, with the later lines set further in.
    pub(crate) fn paragraph(&mut self, indent: usize, tone: Tone, words: &str) {
        let words = text::printable(words);
        for (index, line) in wrap(&words, self.width.saturating_sub(indent + 2)).iter().enumerate()
        {
            self.pad(indent + if index == 0 { 0 } else { 2 });
            self.line(tone, line);
        }
    }

    /// Writes a path that a script will use. It is exact in a pipe, and escaped on a terminal.
    pub(crate) fn path(&mut self, path: &std::path::Path) {
        if self.is_terminal {
            self.put(Tone::Plain, &text::path(path));
        } else {
            self.raw(path.as_os_str().as_encoded_bytes());
        }
        self.end_line();
    }

    pub(crate) fn json(&mut self, document: &impl serde::Serialize) {
        if self.failure.is_none() {
            self.failure = json::write(&mut self.out, document).err();
        }
        self.end_line();
    }

    /// Shows what was written so far, so that it comes before what follows on standard error.
    pub(crate) fn flush(&mut self) {
        if self.failure.is_none() {
            self.failure = self.out.flush().err();
        }
    }

    /// Flushes the output. A reader that has closed the pipe has all that it wants, so that is no
    /// failure.
    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.flush();
        match self.failure {
            Some(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }
}

/// Returns how many columns printable text takes.
pub(super) fn columns(words: &str) -> usize {
    if words.is_ascii() { words.len() } else { words.width() }
}

/// Returns the lines of `words`, each within `width` columns unless one word is wider.
pub(super) fn wrap(words: &str, width: usize) -> Vec<Cow<'_, str>> {
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    if words.is_empty() { Vec::new() } else { textwrap::wrap(words, options) }
}

/// Shows one line on a terminal's stderr, in place of the last such line. An empty one clears it.
pub(crate) fn status_line(words: &str) {
    static SHOWN: Mutex<String> = Mutex::new(String::new());
    let Ok(mut shown) = SHOWN.lock() else { return };
    if *shown == words {
        return;
    }
    words.clone_into(&mut shown);
    // A line that wraps could not be taken back.
    let size = terminal_size::terminal_size_of(io::stderr());
    let width = size.map_or(WIDTH, |(width, _)| width.0.into());
    let mut line = words.to_owned();
    while columns(&line) >= width && line.pop().is_some() {}
    let _ = io::stderr().write_all(format!("\r\x1b[K{line}").as_bytes());
}

fn write_to_stderr(tone: Tone, label: &str, message: &str) {
    status_line("");
    let mut screen = Screen::new(io::stderr());
    screen.put(tone, label);
    for (index, line) in message.lines().enumerate() {
        screen.pad(if index == 0 { 1 } else { 2 });
        screen.line(Tone::Plain, line);
    }
    let _ = screen.finish();
}

pub(crate) fn error(message: &str) {
    write_to_stderr(Tone::Bad, "error:", message);
}

pub(crate) fn warning(problem: &Error) {
    write_to_stderr(Tone::Doubt, "warning:", &problem.to_string());
}

pub(crate) fn note(message: &str) {
    write_to_stderr(Tone::Title, "note:", &text::printable(message));
}

/// Repeats XRT's own complaints, without its banner.
pub(crate) fn xrt_log(log: &str) {
    for line in log.lines().filter_map(|line| line.strip_prefix("[XRT] ")) {
        write_to_stderr(Tone::Title, "XRT:", line);
    }
}
