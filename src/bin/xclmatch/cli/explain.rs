//! `xclmatch explain`

use std::io::IsTerminal;
use std::path::PathBuf;

use xclmatch::Error;
use xclmatch::explain::{Explainer, Explanation, Setting};

use super::Status;
use super::args::{Devices, Walking};
use super::context::Context;
use super::json::report::Report;
use super::render::screen::{self, Screen, Tone};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Logs, or anything that has the error in it [default: standard input]
    #[arg(value_name = "FILE", default_value = "-", hide_default_value = true)]
    files: Vec<PathBuf>,
    /// The binaries that the program used, to hold against the devices. Repeatable
    #[arg(long, value_name = "PATH")]
    binaries: Vec<PathBuf>,
    /// The text is from this host, so look at its devices and its set-up
    #[arg(long)]
    here: bool,
    #[command(flatten)]
    devices: Devices,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let mut explainer = Explainer::new(context.config);
    for file in &args.files {
        if file.as_os_str() == "-" && std::io::stdin().is_terminal() {
            screen::note("paste the text, and end it with Ctrl-D");
        }
        explainer.read_file(file)?;
    }
    let mut scan = None;
    if !args.binaries.is_empty() {
        scan = Some(context.scan_or_stop(Walking::default().search(&args.binaries), true)?);
    }
    let mut devices = None;
    if !args.devices.is_this_host() || !args.devices.selectors.devices.is_empty() {
        devices = Some(args.devices.inventory(context.config)?.devices);
    }
    let binaries = scan.as_ref().map_or(&[][..], |scan| &scan.binaries);
    let explanations = explainer.explain(&Setting {
        binaries,
        devices: devices.as_deref(),
        is_from_here: args.here,
    });

    let screen = &mut *context.screen;
    if context.json {
        screen.json(&Report { explanations: Some(&explanations), ..Report::default() });
    } else if let [first, later @ ..] = &explanations[..] {
        print(first, screen);
        for explanation in later {
            screen.end_line();
            screen.line(Tone::Title, "Later in the text, and perhaps because of that:");
            print(explanation, screen);
        }
        if first.causes.len() > 1 && !args.here && binaries.is_empty() {
            screen.end_line();
            screen.paragraph(
                0,
                Tone::Plain,
                "To find out which, give --binaries PATH, or --here on the host that printed it.",
            );
        }
    } else {
        screen.paragraph(
            0,
            Tone::Plain,
            "xclmatch knows no error in this text. XRT's own log lines and `dmesg` often have one.",
        );
    }
    Ok(Status::of(!explanations.is_empty()))
}

fn print(explanation: &Explanation, screen: &mut Screen) {
    let Explanation { file, line, line_number, causes, notes, .. } = explanation;
    let place = file.as_ref().map_or("line ".into(), |file| format!("{file}:"));
    screen.line(Tone::Plain, &format!("{place}{line_number}: {line}"));
    if causes.len() > 1 {
        screen.paragraph(
            2,
            Tone::Plain,
            "It has several causes, of which the likeliest comes first.",
        );
    }
    for (number, cause) in (1..).zip(causes) {
        let label = if causes.len() > 1 { format!("cause {number}") } else { "cause".into() };
        screen.paragraph(2, Tone::Bad, &format!("{label}: {}", cause.cause));
        screen.paragraph(4, Tone::Plain, &format!("fix: {}", cause.fix));
    }
    for note in notes {
        screen.paragraph(2, Tone::Plain, &format!("note: {note}"));
    }
}
