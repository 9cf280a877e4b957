//! The result of `check` or `diff` for CI systems: GitHub's workflow commands, JUnit XML as Ant writes
//! it, and Markdown.

use std::collections::HashSet;
use std::path::Path;

use xclmatch::{Error, binary, text};

use super::remarks::{self, Level, Outcome, Remark};
use super::screen::{Screen, Tone};
use super::{markdown, xml};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Github,
    Junit,
    Markdown,
}

/// Writes an outcome in any format but text. With `why`, like remarks are not folded.
pub(crate) fn write(format: Format, outcome: &Outcome, why: bool, screen: &mut Screen) {
    let folded = |remarks: Vec<&Remark>| {
        let mut all =
            if why { remarks.into_iter().cloned().collect() } else { remarks::fold(remarks) };
        all.sort_by_key(|remark| remark.level);
        all
    };
    // A CI system shows each failure at its own file.
    let (failures, others): (Vec<_>, _) =
        outcome.remarks.iter().partition(|one| one.level == Level::Failure);
    match format {
        Format::Text => {}
        Format::Github => github(outcome, &failures, &folded(others), screen),
        Format::Junit => junit(outcome, &failures, &folded(others), screen),
        Format::Markdown => {
            markdown::print(outcome, &folded(Vec::from_iter(&outcome.remarks)), screen)
        }
    }
}

/// A CI system must find a report, also when the command could not start.
pub(crate) fn write_error(
    format: Format,
    command: &'static str,
    error: &Error,
    screen: &mut Screen,
) {
    let outcome = Outcome {
        command,
        has_passed: false,
        headline: "failed: it could not be done".into(),
        remarks: vec![Remark::of_problem(Level::Failure, "error", error)],
        checked: Vec::new(),
    };
    write(format, &outcome, false, screen);
}

fn lines(remark: &Remark) -> Vec<String> {
    let mut lines: Vec<String> = remark.message.lines().map(str::to_owned).collect();
    if let (Level::Allowed, Some(first)) = (remark.level, lines.first_mut()) {
        *first += &remark.label();
    }
    if remark.subjects.len() > 1 {
        lines.push(format!("the same goes for {} more", remark.subjects.len() - 1));
    }
    lines.extend(remark.fix.iter().map(|fix| format!("fix: {fix}")));
    if let (Level::Failure, Some(name)) = (remark.level, remark.name) {
        lines.push(format!("`--allow {name}` accepts this kind of finding"));
    }
    lines
}

fn file_of(remark: &Remark) -> Option<&Path> {
    remark.subjects.first().filter(|_| remark.is_about_files).map(AsRef::as_ref)
}

fn github(outcome: &Outcome, failures: &[&Remark], others: &[Remark], screen: &mut Screen) {
    if outcome.has_passed {
        screen.line(Tone::Good, &outcome.headline);
    }
    for failure in failures {
        annotate("error", file_of(failure), failure.kind(), &lines(failure), screen);
    }
    for remark in others {
        let level = if remark.level == Level::Harmless { "notice" } else { "warning" };
        annotate(level, file_of(remark), level, &lines(remark), screen);
    }
}

fn annotate(level: &str, file: Option<&Path>, title: &str, lines: &[String], screen: &mut Screen) {
    let escape_data =
        |value: &str| value.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let escape_property =
        |value: &str| escape_data(&text::printable(value)).replace(':', "%3A").replace(',', "%2C");
    // The log shows only the message, so that names the file too.
    let mut message = text::lines(lines);
    let mut place = String::new();
    if let Some(file) = file {
        message = format!("{}: {message}", text::printable(&text::path(file)));
        let in_checkout = binary::archive_of(file).unwrap_or(file);
        let in_checkout = in_checkout.strip_prefix("./").unwrap_or(in_checkout);
        place = format!("file={},", escape_property(&text::path(in_checkout)));
    }
    let title = escape_property(title);
    let message = escape_data(&message);
    screen.raw(format!("::{level} {place}title=xclmatch%3A {title}::{message}\n").as_bytes());
}

fn junit(outcome: &Outcome, failures: &[&Remark], others: &[Remark], screen: &mut Screen) {
    let command = outcome.command;
    let mut cases = Vec::new();
    for &failure in failures {
        cases.push((
            failure.subjects.first().map_or(Path::new(command), AsRef::as_ref),
            Some(failure),
        ));
    }
    let failed: HashSet<&Path> = cases.iter().map(|&(subject, _)| subject).collect();
    let passed = outcome.checked.iter().filter(|subject| !failed.contains(subject.as_path()));
    cases.extend(passed.map(|subject| (subject.as_path(), None)));

    let tests = cases.len();
    let failures = failures.len();
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S");
    let mut put = |line: &str| screen.raw(format!("{line}\n").as_bytes());
    put(r#"<?xml version="1.0" encoding="UTF-8"?>"#);
    put("<testsuites>");
    put(&format!(
        r#"  <testsuite name="xclmatch {command}" package="xclmatch" id="0" hostname="localhost" timestamp="{now}" tests="{tests}" failures="{failures}" errors="0" time="0">"#
    ));
    put("    <properties/>");
    for (subject, failure) in cases {
        let name = xml::escaped(&text::printable(&text::path(subject)));
        put(&format!(r#"    <testcase classname="xclmatch" name="{name}" time="0">"#));
        if let Some(failure) = failure {
            let lines = lines(failure);
            let first = xml::escaped(&text::lines(lines.first()));
            let all = xml::escaped(&text::lines(&lines));
            let kind = failure.kind();
            put(&format!(r#"      <failure type="{kind}" message="{first}">{all}</failure>"#));
        }
        put("    </testcase>");
    }
    let log = |is_harmless: bool| {
        let mut log = Vec::new();
        for remark in others.iter().filter(|one| (one.level == Level::Harmless) == is_harmless) {
            let file =
                file_of(remark).map(|file| format!("{}: ", text::printable(&text::path(file))));
            log.push(file.unwrap_or_default() + &text::lines(lines(remark)));
        }
        xml::escaped(&log.join("\n"))
    };
    put(&format!("    <system-out>{}</system-out>", log(true)));
    put(&format!("    <system-err>{}</system-err>", log(false)));
    put("  </testsuite>");
    put("</testsuites>");
}
