//! `xclmatch run`

use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;
use std::time::Duration;

use super::args::{Binaries, Choosing, Downloads, Selectors, seconds};
use super::context::{self, Context};
use super::render::screen;
use super::{Status, progress};
use crate::backend::helper::InHelper;
use crate::error::Error;
use crate::job;
use crate::job::prepare::{Event, Preparation};
use crate::job::supervise::{self, End};
use crate::load::candidates::Query;
use crate::load::error::Failure;
use crate::os::shortage::Shortage;
use crate::plan::policy::{Leasing, Policy};
use crate::text;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    binaries: Binaries,
    #[command(flatten)]
    selectors: Selectors,
    /// Let the command see its own cards and no other, so that device 0 is the right one
    #[arg(long)]
    confine: bool,
    /// Lease N cards that take one binary, all or none. {bdf} and {index} are then lists with commas
    #[arg(long, value_name = "N", default_value = "1")]
    count: NonZeroUsize,
    /// Queue this long for a busy device, in place of failing
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    wait: Duration,
    #[command(flatten)]
    choosing: Choosing,
    #[command(flatten)]
    downloads: Downloads,
    /// The command. {xclbin}, {insts}, {dir}, {bdf}, {index} and {uuid} are replaced in it, and set
    /// as XCLMATCH_XCLBIN, XCLMATCH_INSTS and so on
    #[arg(value_name = "CMD", last = true, required = true)]
    command: Vec<OsString>,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    if context.json {
        return Err(Error::Usage("`run` leaves stdout to its command, so it has no --json".into()));
    }
    let query = Query {
        count: Some(args.count.get()),
        wait: args.wait,
        timeout: args.downloads.timeout,
        switch_app: args.downloads.switch_app,
        ..context::query(&args.binaries, &args.selectors, &args.choosing)
    };
    let confine = args.confine || context.config.confine;
    let policy = Policy {
        leasing: Leasing::ForUse,
        needs_file: true,
        needs_index: true,
        tries_other_cards: true,
        subleases: true,
        skips_lock_list_if_loaded: confine,
        program_folder: job::program_folder(&args.command[0]),
        ..Policy::default()
    };
    let candidates = context.candidates(query, policy)?;
    let backend = InHelper::for_job(context.config.sysroot.is_some());
    let on_event = |event: Event| show(event, &backend);
    let preparation = Preparation { command: &args.command, confine, on_event: &on_event };
    preparation.check(&candidates)?;
    let job = match progress::while_loading(&backend, || preparation.job(&candidates, &backend)) {
        Ok(job) => job,
        Err(error) => return Ok(context.give_up(error, &args.choosing)),
    };
    Ok(match supervise::run(job)? {
        End::Ran { status, has_left_processes } => {
            if has_left_processes {
                screen::note(
                    "the command has left processes running; the lease ends with the last of them",
                );
            }
            Status(supervise::mirror(status))
        }
        End::Unstarted(error) => {
            let (cause, fix) = match Shortage::of_spawn(&error) {
                Some(shortage) => shortage.cause_and_fix(),
                None => (error.to_string(), "check its path and its mode; no shell is involved"),
            };
            let cause = format!("cannot run {}: {cause}", text::path(args.command[0].as_ref()));
            screen::error(&text::lines([cause, format!("fix: {fix}")]));
            // The statuses that shells give.
            Status(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
        }
    })
}

fn show(event: Event, backend: &InHelper) {
    match event {
        Event::Chosen { binary, device, remark } => {
            screen::note(&format!("{} on {}: {remark}", text::path(&binary.path), device.id));
        }
        Event::CardFailed(Failure { device, message, .. }) => {
            screen::xrt_log(&backend.log());
            screen::warning_text(&format!("{device} failed, so another card is sought: {message}"));
        }
        Event::Warning(warning) => screen::warning(&warning),
        Event::CardNotNamed => screen::note(
            "the command sees several cards, and is not told which is its own; add --confine, or \
             pass it {index} or {bdf}",
        ),
    }
}
