//! `xclmatch run`

use std::ffi::{OsStr, OsString};
use std::io;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use xclmatch::backend::XrtHelper;
use xclmatch::load::{Handover, JobSettings, Record};
use xclmatch::{Binary, Config, Error, text};

use super::Status;
use super::args::{Binaries, Choosing, Downloads, FOR_NPUS, Selectors};
use super::context::Context;
use super::render::screen;
use super::reporter::while_loading;
use crate::job::keeper::{self, End};
use crate::job::prepare::Preparation;
use crate::job::view::View;
use crate::job::{self, Job, confine, placeholders, supervise};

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
    /// What `jobs` and the system's log call the job, in place of its program
    #[arg(long, value_name = "NAME", value_parser = short_name)]
    name: Option<String>,
    /// Lease N cards that take one binary, all or none. {bdf} and {index} are then lists with commas
    #[arg(long, value_name = "N", default_value = "1")]
    count: NonZeroUsize,
    /// Which of an NPU binary's files of instructions {insts} is: a name, a path, or a pattern such as
    /// '*m128*'
    #[arg(long, value_name = "FILE|GLOB", help_heading = FOR_NPUS)]
    insts: Option<String>,
    /// Lease and confine a card, and load nothing
    #[arg(long, conflicts_with_all = ["paths", "kernels", "designs", "insts", "force", "newest", "switch_app"])]
    no_load: bool,
    /// End the whole job after this long, with SIGTERM and then SIGKILL, and exit with 124
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    time_limit: Option<Duration>,
    #[command(flatten)]
    choosing: Choosing,
    #[command(flatten)]
    downloads: Downloads,
    /// The command. {xclbin}, {insts}, {dir}, {bdf}, {index} and {uuid} are replaced in it, and set
    /// as XCLMATCH_XCLBIN, XCLMATCH_INSTS and so on
    #[arg(value_name = "CMD", last = true, required = true)]
    command: Vec<OsString>,
}

/// This is the status that `timeout` gives.
const TIMED_OUT: Status = Status(124);

fn positive_duration(words: &str) -> Result<Duration, &'static str> {
    Some(text::parse_duration(words)?).filter(|time| !time.is_zero()).ok_or("give a time above 0")
}

fn short_name(name: &str) -> Result<String, &'static str> {
    let is_fit = (1..=64).contains(&name.len()) && !name.contains(text::is_control);
    is_fit.then(|| name.into()).ok_or("give one line of 1 to 64 bytes")
}

/// Returns the shorter of the flag's limit and the config's.
fn time_limit(wanted: Option<Duration>, config: &Config) -> Result<Option<Duration>, Error> {
    let Some(most) = config.max_time()? else { return Ok(wanted) };
    if wanted.is_some_and(|wanted| wanted > most) {
        let most = text::duration(most);
        screen::note(&format!(
            "the job will be ended after {most}, which is the config's max_time"
        ));
    }
    Ok(Some(wanted.map_or(most, |wanted| wanted.min(most))))
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    if context.json {
        return Err(Error::usage("`run` leaves stdout to its command, so it has no --json"));
    }
    if args.no_load {
        placeholders::refuse_those_of_binary(&args.command)?;
    }
    let (config, began) = (context.config, Instant::now());
    let count = args.count.get();
    let time_limit = time_limit(args.time_limit, config)?;
    let program_folder = job::program_folder(&args.command[0]);
    let job =
        JobSettings { name: args.name.clone(), count: args.count, program_folder, time_limit };
    let request = context.request(&args.binaries, &args.selectors, &args.choosing);

    let has_flag = args.confine || args.no_confine;
    let confine = if has_flag { Some(args.confine) } else { config.confine() };
    let view = View::new(confine, count, &args.command, config.root())?;
    if !args.downloads.wait.is_zero() {
        // What would fail at the end of the queue fails now.
        view.check(&[], count)?;
    }
    let wanted_instructions = args.insts.as_deref();
    let preparation =
        Preparation { command: &args.command, wanted_instructions, is_confined: view.is_confined };
    let helper = XrtHelper::for_job(config);
    let check = |chosen: &Handover| {
        view.check(&chosen.devices, 0)?;
        preparation.check(chosen)?;
        for remark in &chosen.remarks {
            screen::note(remark);
        }
        Ok(())
    };
    let (handover, _) =
        while_loading(args.downloads.apply_to(request), &helper, context, |request, reporter| {
            if args.no_load {
                request.hand_over_unloaded(&job).and_then(|chosen| check(&chosen).map(|()| chosen))
            } else {
                request.hand_over(&job, &helper, reporter, check)
            }
        });
    let handover = match handover {
        Ok(handover) => handover,
        Err(error) => return Ok(context.give_up(error, &args.choosing)),
    };
    context.warn(&handover.warnings);
    if view.exposed_cards(&handover.devices) > 0 {
        screen::note(
            "the command sees several cards, and is not told which is its own; add --confine, or \
             pass it {index} or {bdf}",
        );
    }
    let mut had = text::join(handover.devices.iter().map(|device| &device.id), ", ");
    if let Some(binary) = &handover.binary {
        had += &format!(" with {} ({})", text::path(&binary.path), binary.uuid);
    }
    // A whole command line may have been quoted as one word by mistake, and no argument is ever logged.
    let program = args.command[0].to_string_lossy();
    let program = text::file_name(program.split([' ', '=']).next().unwrap_or_default().as_ref());
    let start = |cards: &str, binary: Option<&Binary>| {
        let name = args.name.as_deref().unwrap_or(program);
        Record::start("job", Some(name), cards, binary, Some(began.elapsed()), config)
    };
    supervise(preparation.job(handover, time_limit, start)?, &args.command[0], &had, time_limit)
}

/// `had` names the job's cards and its build.
fn supervise(
    job: Job,
    program: &OsStr,
    had: &str,
    time_limit: Option<Duration>,
) -> Result<Status, Error> {
    let temporary_folder = job.temporary_folder();
    let end = supervise::run(job);
    if let Some(folder) = temporary_folder.filter(|folder| folder.exists()) {
        let folder = text::path(&folder);
        screen::note(&format!("what the job writes in {{dir}} is kept in {folder}"));
    }
    let error = match end {
        Ok(End::TimedOut) => {
            let limit = text::duration(time_limit.unwrap_or_default());
            screen::error(&format!("the job was ended at its time limit of {limit}"));
            screen::note(&format!("it ran on {had}"));
            return Ok(TIMED_OUT);
        }
        Ok(End::Ran { status, has_left_processes }) => {
            if has_left_processes {
                screen::note(
                    "the command has left processes running; the lease ends with the last of them",
                );
            }
            // Whoever interrupts a job, or stops reading its output, has seen no failure.
            let end = keeper::spelled(status);
            if !["0", "SIGINT", "SIGPIPE"].contains(&end.as_str()) {
                screen::note(&format!("the job ended with {end}, on {had}"));
            }
            return Ok(Status(supervise::mirror(status)));
        }
        Ok(End::Unconfined(errno)) => return Err(confine::explain(errno).0),
        Ok(End::Unstarted(errno)) => io::Error::from_raw_os_error(errno),
        Err(error) => error,
    };
    let usual = Error::setup(&error).with_fix("check its path and its mode; no shell is involved");
    let cause = Error::of_shortage(&error).unwrap_or(usual);
    let program = text::path(program.as_ref());
    screen::error(&format!("cannot run {}: {cause}", text::printable(&program)));
    Ok(Status(keeper::status_of_unstarted(error.raw_os_error().unwrap_or(0))))
}
