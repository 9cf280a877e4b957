//! Makes an edge board run the app that a binary belongs to, through dfx-mgr.
//!
//! Some releases of its client exit with 0 after a failure, so only the device tree says whether a
//! step has worked.

use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use uuid::Uuid;

use crate::backend::cause::Cause;
use crate::config::Config;
use crate::device::facts::{EdgeFacts, Facts};
use crate::device::{Device, State, edge, zocl};
use crate::error::Error;
use crate::os;
use crate::os::signals::{self, HeldSignals};
use crate::plan::choice::Switch;
use crate::text;

const CLIENT: &str = "dfx-mgr-client";
/// How long the device tree, zocl and udev may take to follow the client.
const FOLLOW_TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

/// Switches a leased board to the app of `binary`, and gives the board as it is afterwards.
/// `limit` is for each step.
pub(super) fn perform(
    switch: &Switch,
    board: &Device,
    binary: Uuid,
    config: &Config,
    limit: Duration,
) -> Result<Device, Cause> {
    check_may_unload(board, config)?;
    // Between the two apps the board has none, so the process must not end there.
    let _held = HeldSignals::new();
    let manager = Manager { id: &board.id, config, limit, transcript: Vec::new() };
    let switched = manager.switch(switch, board, binary).map_err(Cause::Switch)?;
    let edge = EdgeFacts { programs_flat: board.edge().programs_flat, ..switched.edge().clone() };
    Ok(Device {
        host: board.host.clone(),
        index: board.index,
        facts: Facts::Edge(edge),
        ..switched
    })
}

fn check_may_unload(board: &Device, config: &Config) -> Result<(), Cause> {
    // A program can have buffers or a hardware context with no unit open, and sysfs shows neither.
    let node = board.node.as_ref().map(|node| os::under(config.root(), node));
    let users = node.map(|node| os::processes_with_open(&node)).unwrap_or_default();
    if users.contains(&std::process::id()) {
        let problem = Error::of_device("this process has opened the board, and XRT keeps it open");
        return Err(Cause::Switch(
            problem.with_fix("switch the app before the process first uses XRT"),
        ));
    }
    if !users.is_empty() {
        return Err(Cause::Opened(users));
    }
    let uncertain =
        board.edge().apps.iter().filter(|app| app.loaded.is_none()).map(|app| &app.name);
    if uncertain.clone().next().is_some() {
        let message = format!(
            "the running app is one of {}, and could not be restored after a failure",
            text::abridged_list(uncertain, 4)
        );
        return Err(Cause::Switch(
            Error::of_device(message)
                .with_fix(format!("run `{}` first", edge::unload_command(board))),
        ));
    }
    // The client knows no sysroot, and would switch the board that this process runs on.
    let real = zocl::list(Path::new("/"), &config.catalog);
    if real.first().is_some_and(|real| real.edge().firmware != board.edge().firmware) {
        let problem = Error::of_device("this board runs other firmware than was matched");
        return Err(Cause::Switch(problem.with_fix("try again, with no sysroot of another board")));
    }
    Ok(())
}

/// One switch's dealings with dfx-mgr.
struct Manager<'a> {
    id: &'a str,
    config: &'a Config,
    limit: Duration,
    /// Each command line that was run, with what the client printed.
    transcript: Vec<String>,
}

impl Manager<'_> {
    fn switch(mut self, switch: &Switch, before: &Device, binary: Uuid) -> Result<Device, Error> {
        // A failed unload shows in the load, which dfx-mgr then refuses.
        if let Some(from) = &switch.from {
            self.unload(from, before)?;
        }
        let runs_binary = |now: &Device| {
            let is_loaded = now.app_with(binary).is_some_and(|app| app.loaded == Some(true));
            is_loaded && now.state == State::Ready
        };
        if let Some(board) = self.load(&switch.to, runs_binary)? {
            return Ok(board);
        }
        let failure =
            format!("the app {} did not come up ({})", switch.to, self.transcript.join("; "));
        let aftermath = self.restore(switch, before)?;
        Err(Error::of_device(format!("{failure}; {aftermath}")).with_fix(
            "run it as root, with dfx-mgrd running; `journalctl -u dfx-mgr` and `dmesg` have the cause",
        ))
    }

    /// Brings back what ran before, and says in words how the board is left.
    fn restore(&mut self, switch: &Switch, before: &Device) -> Result<String, Error> {
        let is_as_before = |now: &Device| {
            now.edge().firmware == before.edge().firmware && now.edge().app == before.edge().app
        };
        let now = self.board();
        if now.as_ref().is_some_and(is_as_before) {
            return Ok("the board is as it was".into());
        }
        if let Some(now) = now.filter(|now| now.running_app().is_some()) {
            self.unload(&switch.to, &now)?;
        }
        Ok(match &switch.from {
            Some(from) if self.load(from, is_as_before)?.is_some() => format!("{from} runs again"),
            Some(from) => format!("{from} could not be restored"),
            None if self.board().is_some_and(|now| is_as_before(&now)) => "it was unloaded".into(),
            None => "it could not be unloaded".into(),
        })
    }

    fn unload(&mut self, app: &str, before: &Device) -> Result<(), Error> {
        if self.ask(&["-remove"])? || self.ask(&["-unloadByName", app])? {
            self.wait_until(|now| now.edge().firmware != before.edge().firmware);
        }
        Ok(())
    }

    /// Returns the board once `is_up` holds, or `None` if it does not come to that.
    fn load(
        &mut self,
        app: &str,
        is_up: impl Fn(&Device) -> bool,
    ) -> Result<Option<Device>, Error> {
        // From 2026.1 the client refuses the older options, and has these second ones instead.
        let is_accepted = self.ask(&["-load", app])? || self.ask(&["-loadByName", app])?;
        Ok(if is_accepted { self.wait_until(is_up) } else { None })
    }

    fn board(&self) -> Option<Device> {
        let boards = zocl::list(self.config.root(), &self.config.catalog);
        boards.into_iter().find(|board| board.id == self.id)
    }

    fn wait_until(&self, is_reached: impl Fn(&Device) -> bool) -> Option<Device> {
        let start = Instant::now();
        loop {
            let board = self.board().filter(&is_reached);
            if board.is_some() || start.elapsed() >= FOLLOW_TIMEOUT.min(self.limit) {
                return board;
            }
            thread::sleep(POLL);
        }
    }

    /// Runs the client. Returns true if it exits with 0.
    fn ask(&mut self, arguments: &[&str]) -> Result<bool, Error> {
        let (has_succeeded, output) = run_client(arguments, self.limit).map_err(|error| {
            Error::of_device(format!("cannot run {CLIENT}: {error}"))
                .with_fix("install dfx-mgr, and have its client on PATH")
        })?;
        let line = output.lines().find(|line| !line.trim().is_empty()).unwrap_or("no output");
        self.transcript.push(format!("`{CLIENT} {}`: {:.200}", arguments.join(" "), line.trim()));
        Ok(has_succeeded)
    }
}

fn run_client(arguments: &[&str], limit: Duration) -> io::Result<(bool, String)> {
    const MOST_OUTPUT: u64 = 4096;
    let mut log = os::memory_file(c"xclmatch-log")?;
    let mut command = Command::new(CLIENT);
    command.args(arguments).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    signals::shield(&mut command);
    let mut client = command.spawn()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = client.try_wait()? {
            break status;
        }
        if start.elapsed() >= limit {
            client.kill()?;
            client.wait()?;
            return Ok((false, format!("no answer within {} s", limit.as_secs_f64())));
        }
        thread::sleep(POLL);
    };
    let mut output = Vec::new();
    log.rewind()?;
    log.take(MOST_OUTPUT).read_to_end(&mut output)?;
    Ok((status.success(), String::from_utf8_lossy(&output).into_owned()))
}
