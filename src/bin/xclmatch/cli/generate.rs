//! `xclmatch generate`

use std::path::PathBuf;

use clap::CommandFactory;
use xclmatch::Error;

use super::args::Walking;
use super::context::Context;
use super::json::report::Report;
use super::{Cli, Status, manual};
use crate::wrapper::{self, Language};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print a typed wrapper for the kernels of these binaries, for a host program to include
    Host {
        /// The host program's language
        #[arg(long)]
        language: Language,
        /// The namespace of a C++ wrapper
        #[arg(long, default_value = "kernels", value_name = "NAME")]
        namespace: String,
        /// Binaries, or folders or archives of them
        #[arg(value_name = "BINARY", required = true)]
        binaries: Vec<PathBuf>,
        #[command(flatten)]
        walking: Walking,
    },
    /// Print the JSON Schema of the --json output
    Schema,
    /// Write a man page for each command, and one for the config, into DIR
    Man {
        /// A folder that exists
        dir: PathBuf,
    },
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

pub(super) fn run(command: &Command, context: &mut Context) -> Result<Status, Error> {
    match command {
        Command::Host { language, namespace, binaries, walking } => {
            if context.json {
                return Err(
                    Error::usage("a wrapper has no form in JSON").with_fix("leave --json out")
                );
            }
            let scan = context.scan_or_stop(walking.search(binaries), true)?;
            let (source, warnings) = wrapper::generate(&scan.binaries, *language, namespace)?;
            context.warn(&warnings);
            context.screen.raw(source.as_bytes());
        }
        Command::Schema => {
            let settings = schemars::generate::SchemaSettings::draft2020_12().for_serialize();
            context.screen.json(&settings.into_generator().into_root_schema_for::<Report>());
        }
        Command::Man { dir } => {
            let written = manual::write(Cli::command(), dir);
            written.map_err(|error| {
                Error::input(dir, format!("cannot write there: {error}"))
                    .with_fix("name a folder that exists")
            })?;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "xclmatch", &mut script);
            context.screen.raw(&script);
        }
    }
    Ok(Status::YES)
}
