//! `xclmatch run`

use std::cell::RefCell;
use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;

use super::args::{Binaries, Choosing, Downloads, Selectors};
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
    /// Fail unless the command can be kept from seeing other cards. Without this flag it is kept from
    /// them wherever the system allows
    #[arg(long, overrides_with = "no_confine")]
    confine: bool,
    /// Let the command see every device
    #[arg(long)]
    no_confine: bool,
    /// Lease N cards that take one binary, all or none. {bdf} and {index} are then lists with commas
    #[arg(long, value_name = "N", default_value = "1")]
    count: NonZeroUsize,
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
        wait: args.downloads.wait,
        timeout: args.downloads.timeout,
        switch_app: args.downloads.switch_app,
        ..context::query(&args.binaries, &args.selectors, &args.choosing)
    };
    let confine =
        if args.confine || args.no_confine { Some(args.confine) } else { context.config.confine };
    let policy = Policy {
        leasing: Leasing::ForUse,
        needs_file: true,
        needs_index: true,
        tries_other_cards: true,
        subleases: true,
        program_folder: job::program_folder(&args.command[0]),
        ..Policy::default()
    };
    let candidates = context.candidates(query, policy)?;
    let backend = InHelper::for_job(context.config.sysroot.is_some());
    let context = RefCell::new(context);
    let on_event = |event: Event| show(event, &backend, &mut context.borrow_mut());
    let preparation = Preparation::new(&args.command, confine, &candidates, &on_event)?;
    let job = match progress::while_loading(&backend, || preparation.job(&candidates, &backend)) {
        Ok(job) => job,
        Err(error) => return Ok(context.borrow_mut().give_up(error, &args.choosing)),
    };
    let temporary_folder = job.temporary_folder();
    Ok(match supervise::run(job)? {
        End::Ran { status, has_left_processes } => {
            if has_left_processes {
                screen::note(
                    "the command has left processes running; the lease ends with the last of them",
                );
            }
            if let Some(folder) = temporary_folder.filter(|folder| folder.exists()) {
                let folder = text::path(&folder);
                screen::note(&format!("what the job writes in {{dir}} is kept in {folder}"));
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

fn show(event: Event, backend: &InHelper, context: &mut Context) {
    match event {
        Event::Chosen { binary, device, remark } => {
            screen::note(&format!("{} on {}: {remark}", text::path(&binary.path), device.id));
        }
        Event::CardFailed(Failure { device, message, .. }) => {
            screen::xrt_log(&backend.log());
            screen::warning_text(&format!("{device} failed, so another card is sought: {message}"));
        }
        Event::Warnings(warnings) => context.warn(warnings),
        Event::CardNotNamed => screen::note(
            "the command sees several cards, and is not told which is its own; add --confine, or \
             pass it {index} or {bdf}",
        ),
    }
}
