//! The result of `check` for CI systems: GitHub's workflow commands, and JUnit XML as Ant writes it.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use xclmatch::catalog::Catalog;
use xclmatch::companion::Companion;
use xclmatch::matching::{self, Survey};
use xclmatch::plan::{Gap, Need};
use xclmatch::{Error, text};

use super::screen::Screen;
use crate::gate::Gate;
use xclmatch::binary;

/// One thing that was checked.
pub(crate) struct Case<'a> {
    /// The file, or else what the case is about.
    subject: Cow<'a, Path>,
    is_file: bool,
    /// A title, and lines that explain it.
    failure: Option<(String, Vec<String>)>,
}

fn lines(problem: &Error) -> Vec<String> {
    let mut lines = vec![problem.message().to_owned()];
    if let Some(fix) = problem.fix() {
        lines.push(format!("fix: {fix}"));
    }
    lines
}

/// Returns the title and the lines that say why a binary is compatible with no device.
fn misfit(survey: &Survey, index: usize, catalog: &Catalog) -> (String, Vec<String>) {
    let Some((_, group)) = survey.nearest(index) else {
        return ("unchecked".into(), vec!["there is no device to check it against".into()]);
    };
    let device = survey.groups.members[group][0];
    let found = matching::explain(&survey.binaries[index], device, catalog);
    let mut explanation =
        vec![format!("it is compatible with no device; the nearest is {}", device.id)];
    for objection in found.objections() {
        explanation.extend(lines(&objection));
    }
    (found.verdict.to_string(), explanation)
}

/// Returns a case for each binary, for each of `problems`, which are the files that could not be
/// read, and for each other failure of the gate.
pub(crate) fn cases<'a>(
    survey: &Survey<'a>,
    gate: &Gate<'a>,
    problems: &'a [Error],
    catalog: &Catalog,
) -> Vec<Case<'a>> {
    let mut cases = Vec::new();
    for (index, binary) in survey.binaries.iter().enumerate() {
        let is_misfit = gate.misfits.binary_search(&index).is_ok();
        let failure = is_misfit.then(|| misfit(survey, index, catalog));
        cases.push(Case { subject: (&binary.path).into(), is_file: true, failure });
    }
    for problem in problems {
        cases.push(Case {
            subject: problem.path().unwrap_or(Path::new("")).into(),
            is_file: true,
            failure: Some(("unreadable".into(), lines(problem))),
        });
    }
    let general = |subject: &'a str, title: &str, line| Case {
        subject: Path::new(subject).into(),
        is_file: false,
        failure: Some((title.into(), vec![line])),
    };
    for device in &gate.unserved {
        let line = format!("no binary is compatible with {}, {}", device.id, device.shell_label());
        cases.push(general(&device.id, "unserved", line));
    }
    for absence in &gate.absences {
        cases.push(general("check", "failed", absence.clone()));
    }
    cases
}

pub(crate) fn of_companion(companion: &Companion) -> Case<'_> {
    let failure = companion.problem().map(|problem| (companion.kind.to_string(), lines(&problem)));
    Case { subject: (&companion.path).into(), is_file: true, failure }
}

/// One case for each gap, and one for each need that has none.
pub(crate) fn of_needs(needs: &[Need], gaps: &[Gap]) -> Vec<Case<'static>> {
    let case = |subject: String, failure| Case {
        subject: PathBuf::from(subject).into(),
        is_file: false,
        failure,
    };
    let mut cases = Vec::new();
    for need in needs.iter().filter(|need| need.served.iter().all(Result::is_ok)) {
        cases.push(case(format!("{} {}", need.kind, need.name), None));
    }
    for gap in gaps {
        let mut lines = vec![gap.headline()];
        lines.extend(gap.miss.to_string().lines().map(str::to_owned));
        let subject = format!("{} {} on {}", gap.need.kind, gap.need.name, gap.devices[0].id);
        cases.push(case(subject, Some(("missing".into(), lines))));
    }
    cases
}

/// Returns what stopped the check before it began.
pub(crate) fn stopped(error: &str) -> Case<'static> {
    Case {
        subject: Path::new("check").into(),
        is_file: false,
        failure: Some(("error".into(), error.lines().map(str::to_owned).collect())),
    }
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
