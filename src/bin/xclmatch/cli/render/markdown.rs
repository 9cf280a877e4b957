//! The result of `check` or `diff` in Markdown, for a job's summary or a comment on a pull request.

use xclmatch::text;

use super::remarks::{Level, Outcome, Remark};
use super::screen::{Screen, Tone};

pub(super) fn print(outcome: &Outcome, remarks: &[Remark], screen: &mut Screen) {
    let headline = prose(&outcome.headline);
    screen.line(Tone::Plain, &format!("**xclmatch {}** {headline}", outcome.command));
    for of_a_level in remarks.chunk_by(|a, b| a.level == b.level) {
        let heading = match of_a_level[0].level {
            Level::Failure => "Failures",
            Level::Allowed => "Allowed",
            Level::Warning => "Warnings",
            Level::Harmless => "Changes that break nothing",
        };
        screen.raw(format!("\n#### {heading}\n\n").as_bytes());
        for remark in of_a_level {
            print_remark(remark, screen);
        }
    }
}

fn print_remark(remark: &Remark, screen: &mut Screen) {
    let mut lines = remark.message.lines().map(prose);
    let name = remark.name.map(|name| format!("**{name}**: ")).unwrap_or_default();
    let mut first =
        remark.opening(code) + &lines.next().unwrap_or_default() + &remark.closing(code);
    // Other text could start a list or a quotation of its own.
    if name.is_empty() && remark.subjects.is_empty() && !first.starts_with(char::is_alphabetic) {
        first.insert_str(0, "&#8203;");
    }
    let fix = remark.fix.iter().map(|fix| format!("fix: {}", prose(fix)));
    let all = text::join([first].into_iter().chain(lines).chain(fix), "<br>");
    screen.line(Tone::Plain, &format!("- {name}{all}"));
}

/// Returns a name or a type as it is, or else all of it as one code span.
pub(super) fn name(words: &str) -> String {
    if prose(words) == words && !words.contains('`') { words.into() } else { code(words) }
}

/// Returns a code span, in which nothing has a meaning. Its fence is longer than any in the words.
fn code(words: &str) -> String {
    let longest = words.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{space}{words}{space}{fence}")
}

/// Returns a line that reads as it is written, apart from its code spans. Any word that Markdown or
/// GitHub could make a link, a tag or a mention of becomes such a span too.
pub(super) fn prose(line: &str) -> String {
    let is_plain = |word: &str| {
        let is_harmless = |c: char| c.is_alphanumeric() || "-_.,;:'\"()/+=>%".contains(c);
        let has_emphasis = word
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|part| part.starts_with('_') || part.ends_with('_'));
        word.chars().all(is_harmless)
            && !has_emphasis
            && !word.contains(":/")
            && !word.to_lowercase().contains("www.")
    };
    let parts: Vec<&str> = line.split('`').collect();
    let mut words = Vec::new();
    let has_spans =
        parts.len() % 2 == 1 && parts[1..].iter().rev().skip(1).all(|part| !part.is_empty());
    for (place, part) in if has_spans { parts } else { vec![line] }.into_iter().enumerate() {
        if place % 2 == 1 {
            words.push(code(part));
            continue;
        }
        let spelled = part
            .split(' ')
            .map(|word| if is_plain(word) { word.into() } else { format!(" {} ", code(word)) });
        words.push(text::join(spelled, " ").replace("  ", " "));
    }
    words.concat().trim().into()
}
