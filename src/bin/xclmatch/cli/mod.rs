//! The command line: one file a command, each of which parses, calls the library and renders.

mod args;
mod check;
mod context;
mod devices;
mod diff;
mod doctor;
mod explain;
mod find;
mod fleet;
mod generate;
mod info;
mod jobs;
mod json;
mod load;
mod manual;
mod progress;
mod render;
mod reporter;
mod run;
mod scan;
mod shells;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use xclmatch::{Config, Error, ErrorKind};

use self::context::Context;
use self::render::screen::{self, Screen};

/// Which of these FPGA binaries runs on which of these cards?
#[derive(Parser)]
#[command(name = "xclmatch", version, max_term_width = 100)]
#[command(
    after_help = "Exit status: 0 for success, 1 when the answer is no, 2 for a usage error or unreadable input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON document, and nothing else, on stdout
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
    /// Read sys/, dev/ and etc/ under DIR [default: $XCLMATCH_SYSROOT, or /]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Common options")]
    sysroot: Option<PathBuf>,
    /// Use this TOML file in place of the user's. The system's config still holds
    #[arg(long, global = true, value_name = "FILE", help_heading = "Common options")]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Find binaries, and show which devices each fits and why not the others
    Scan(scan::Args),
    /// Show everything in a binary
    Info(info::Args),
    /// List devices with their shell, state and loaded binary
    Devices(devices::Args),
    /// Fail unless every binary is compatible with some device
    Check(check::Args),
    /// Print the path of the best binary for the best device
    Find(find::Args),
    /// Program each card with its best binary
    Load(load::Args),
    /// Lease a free card that fits, load it, and run a command
    Run(run::Args),
    /// Show who holds each device, and which jobs wait
    Jobs(jobs::Args),
    /// Show what a host program or a card would notice between two binaries, or two releases
    Diff(diff::Args),
    /// List the shell catalog
    Shells,
    /// Check this host's driver, XRT and OpenCL set-up
    Doctor,
    /// Give the cause and the fix of an error that XRT, a driver or a host program has printed
    Explain(explain::Args),
    /// Print scheduler labels, resources and constraints
    #[command(subcommand)]
    Fleet(fleet::Command),
    /// Write a typed wrapper for a host program, the JSON Schema, man pages or shell completions
    #[command(subcommand)]
    Generate(generate::Command),
}

/// The exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Status(u8);

impl Status {
    const YES: Self = Self(0);
    const NO: Self = Self(1);
    const BAD_INPUT: Self = Self(2);

    fn of(success: bool) -> Self {
        if success { Self::YES } else { Self::NO }
    }

    fn of_error(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::Input | ErrorKind::Usage => Self::BAD_INPUT,
            // A kernel or a design that is needed and not named is a missing argument.
            _ if error.is_question() => Self::BAD_INPUT,
            _ => Self::NO,
        }
    }
}

/// Runs the command with this process's arguments.
pub(crate) fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut screen = Screen::stdout();
    let outcome = Config::load(cli.config.as_deref(), cli.sysroot.as_deref()).and_then(|config| {
        let shown = BTreeSet::new();
        let mut context = Context { config: &config, json: cli.json, screen: &mut screen, shown };
        dispatch(cli.command, &mut context)
    });
    let mut status = outcome.unwrap_or_else(|error| {
        if cli.json {
            screen.json(&json::report::Report::of_error(&error));
        }
        screen::error(&error.to_string());
        Status::of_error(&error)
    });
    if let Err(error) = screen.finish() {
        screen::error(&format!("cannot write the output: {error}"));
        status = Status::BAD_INPUT;
    }
    ExitCode::from(status.0)
}

fn dispatch(command: Command, context: &mut Context) -> Result<Status, Error> {
    match command {
        Command::Scan(args) => scan::run(&args, context),
        Command::Info(args) => info::run(&args, context),
        Command::Devices(args) => devices::run(&args, context),
        Command::Check(args) => check::run(&args, context),
        Command::Find(args) => find::run(&args, context),
        Command::Load(args) => load::run(&args, context),
        Command::Run(args) => run::run(&args, context),
        Command::Jobs(args) => jobs::run(&args, context),
        Command::Diff(args) => diff::run(&args, context),
        Command::Shells => Ok(shells::run(context)),
        Command::Doctor => Ok(doctor::run(context)),
        Command::Explain(args) => explain::run(&args, context),
        Command::Fleet(command) => fleet::run(&command, context),
        Command::Generate(command) => generate::run(&command, context),
    }
}
