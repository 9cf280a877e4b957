//! The result of `check` for CI systems: GitHub's workflow commands, and JUnit XML as Ant writes it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use xclmatch::{Error, binary, text};

use super::screen::Screen;
use crate::gate::Gate;

/// One thing that was checked.
pub(crate) struct Case {
    /// The file, or else what the case is about.
    subject: PathBuf,
    is_file: bool,
    /// A title, and lines that explain it.
    failure: Option<(String, Vec<String>)>,
}

impl Case {
    /// Returns a failure of the check as a whole.
    pub(crate) fn of_check(title: &str, message: &str) -> Self {
        let lines = message.lines().map(str::to_owned).collect();
        Self { subject: "check".into(), is_file: false, failure: Some((title.into(), lines)) }
    }
}

fn lines(problem: &Error) -> Vec<String> {
    let mut lines = vec![problem.message().to_owned()];
    if let Some(fix) = problem.fix() {
        lines.push(format!("fix: {fix}"));
    }
    lines
}

/// Returns a case for each failure of the gate, and one for each of `checked` that has none.
pub(crate) fn cases(gate: &Gate, checked: Vec<PathBuf>, unread_inventories: &[Error]) -> Vec<Case> {
    let mut cases = Vec::new();
    for finding in gate.findings.iter().filter(|finding| !finding.allowed) {
        let name = finding.name;
        let mut lines = finding.lines();
        lines.push(format!("`--allow {name}` accepts this kind of finding"));
        cases.push(Case {
            subject: finding.subject.clone(),
            is_file: finding.is_about_a_file,
            failure: Some((name.to_string(), lines)),
        });
    }
    for problem in unread_inventories {
        cases.push(Case {
            subject: problem.path().unwrap_or(Path::new("")).into(),
            is_file: true,
            failure: Some(("unreadable".into(), lines(problem))),
        });
    }
    cases.extend(gate.absences.iter().map(|absence| Case::of_check("failed", absence)));
    let failed: HashSet<PathBuf> = cases.iter().map(|case| case.subject.clone()).collect();
    let passed = checked.into_iter().filter(|subject| !failed.contains(subject));
    cases.extend(passed.map(|subject| Case { subject, is_file: false, failure: None }));
    cases
}

/// Returns a warning for each finding that is allowed.
pub(crate) fn allowed(gate: &Gate) -> Vec<Error> {
    let mut warnings = Vec::new();
    for finding in gate.findings.iter().filter(|finding| finding.allowed) {
        let headline = finding.message.lines().next().unwrap_or_default();
        let message = format!("{headline} ({}, allowed)", finding.name);
        warnings.push(if finding.is_about_a_file {
            Error::input(&finding.subject, message)
        } else {
            Error::no_fit(message)
        });
    }
    warnings
}

pub(crate) fn github(cases: &[Case], warnings: &[Error], screen: &mut Screen) {
    for case in cases {
        if let Some((title, lines)) = &case.failure {
            let file = case.is_file.then_some(&*case.subject);
            annotate("error", file, title, lines, screen);
        }
    }
    for warning in warnings {
        annotate("warning", warning.path(), "warning", &lines(warning), screen);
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

pub(crate) fn junit(cases: &[Case], warnings: &[Error], screen: &mut Screen) {
    let xml = |value: &str| {
        // XML has no way to write these two, or the control characters.
        let plain = text::lines(value.lines()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        quick_xml::escape::escape(plain).into_owned()
    };
    let tests = cases.len();
    let failures = cases.iter().filter(|case| case.failure.is_some()).count();
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S");
    let mut put = |line: &str| screen.raw(format!("{line}\n").as_bytes());
    put(r#"<?xml version="1.0" encoding="UTF-8"?>"#);
    put("<testsuites>");
    put(&format!(
        r#"  <testsuite name="xclmatch check" package="xclmatch" id="0" hostname="localhost" timestamp="{now}" tests="{tests}" failures="{failures}" errors="0" time="0">"#
    ));
    put("    <properties/>");
    for case in cases {
        let name = xml(&text::printable(&text::path(&case.subject)));
        put(&format!(r#"    <testcase classname="xclmatch" name="{name}" time="0">"#));
        if let Some((title, lines)) = &case.failure {
            let first = xml(&text::lines(lines.first()));
            let all = xml(&text::lines(lines));
            put(&format!(
                r#"      <failure type="{}" message="{first}">{all}</failure>"#,
                xml(title)
            ));
        }
        put("    </testcase>");
    }
    put("    <system-out/>");
    put(&format!("    <system-err>{}</system-err>", xml(&text::join(warnings, "\n"))));
    put("  </testsuite>");
    put("</testsuites>");
}
