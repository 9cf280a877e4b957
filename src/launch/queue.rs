//! The runs on one card that have not ended.
//!
//! Whoever waits for a run moves all of them on. A thread does the same in the background, so that a
//! run starts, and a card comes free, though nobody waits. Both of them poll, because XRT starts
//! the time limit of a wait again whenever any other run ends.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Once, PoisonError, RwLock};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use super::execution::Execution;
use super::outcome::RunState;
use crate::error::Error;
use crate::os::locked;

const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// How long a wait that can be interrupted goes on before it asks whether it has been.
const PATIENCE: Duration = Duration::from_millis(20);
/// How long the watching thread stays after the last run, so that a loop does not start one each time.
const WATCHER_LINGERS: Duration = Duration::from_millis(50);

/// Says whether the caller wants a wait to end, as after Ctrl-C.
pub(super) type Interrupt<'a> = Option<&'a dyn Fn() -> bool>;

/// A watching thread holds this while it calls XRT, whose own objects go when the process exits.
static IS_EXITING: RwLock<bool> = RwLock::new(false);

/// Ends the watching threads for good. This is called as the process exits.
pub extern "C" fn stop_watchers() {
    *IS_EXITING.write().unwrap_or_else(PoisonError::into_inner) = true;
}

#[derive(Default)]
pub(super) struct Queue(Mutex<Runs>);

#[derive(Default)]
struct Runs {
    /// The oldest comes first.
    executions: Vec<Execution>,
    /// The latest run on each unit that has a mailbox, by the unit's name.
    latest_with_mailbox: BTreeMap<String, Arc<RunState>>,
    is_watched: bool,
}

impl Runs {
    /// Gives a new run its place after those that it must follow.
    fn place(&mut self, execution: &mut Execution) {
        execution.borrow_buffers();
        // XRT writes arguments straight to a mailbox, so it can hold those of only one run.
        if execution.group.kernel.has_mailbox {
            let unit = execution.group.units.concat();
            let state = Arc::clone(&execution.state);
            if let Some(earlier) = self.latest_with_mailbox.insert(unit, state) {
                execution.follow(earlier);
            }
        }
    }

    /// Moves each run on, and returns true if any has ended.
    fn advance(&mut self) -> bool {
        let count = self.executions.len();
        let mut going_on: Vec<Execution> = Vec::with_capacity(count);
        for mut execution in self.executions.drain(..) {
            if waits_for_its_streams(&execution, &going_on) {
                going_on.push(execution);
                continue;
            }
            match execution.advance() {
                Some(outcome) => execution.end(outcome),
                None => going_on.push(execution),
            }
        }
        self.executions = going_on;
        self.executions.len() < count
    }
}

/// Returns true if an earlier run has yet to be sent to a unit whose streams this run would use. Data
/// must pass through a stream in the order of the calls.
fn waits_for_its_streams(execution: &Execution, earlier: &[Execution]) -> bool {
    let group = &execution.group;
    let shares_a_unit = |other: &Execution| {
        other.group.kernel.name == group.kernel.name
            && other.group.units.iter().any(|unit| group.units.contains(unit))
    };
    execution.has_unsent_commands()
        && group.has_streams()
        && earlier.iter().rev().any(|other| other.has_unsent_commands() && shares_a_unit(other))
}

/// Sleeps for a small part of the time that has passed, so that a short run is seen to end soon.
fn pause(since: Instant) {
    thread::sleep((since.elapsed() / 8).min(LONGEST_PAUSE));
}

impl Queue {
    /// Sends a run to the driver now if it follows no other, and else when its turn has come.
    pub(super) fn start(self: &Arc<Self>, mut execution: Execution) -> Result<(), Error> {
        let mut runs = locked(&self.0);
        self.watch(&mut runs)?;
        execution.is_timed = true;
        runs.place(&mut execution);
        if !waits_for_its_streams(&execution, &runs.executions)
            && let Some(outcome) = execution.advance()
        {
            execution.end(outcome);
        } else {
            runs.executions.push(execution);
        }
        Ok(())
    }

    /// Carries a run out, and returns true once it has ended. After an interrupt it goes on in the
    /// background.
    pub(super) fn run(self: &Arc<Self>, mut execution: Execution, interrupt: Interrupt) -> bool {
        let mut runs = locked(&self.0);
        runs.place(&mut execution);
        if !execution.follows_another_run() && !waits_for_its_streams(&execution, &runs.executions)
        {
            // Nothing is ahead of this run, so its own thread can block in the driver. But nothing would
            // interrupt that, so a caller who may want to first spins and then polls.
            drop(runs);
            let mut spin = None;
            for round in 0u64.. {
                if let Some(outcome) = execution.advance() {
                    execution.end(outcome);
                    return true;
                }
                match interrupt {
                    _ if !execution.is_with_the_driver() => break,
                    None => execution.block(),
                    Some(_) if round == 0 => {}
                    Some(_) if spin.get_or_insert_with(Instant::now).elapsed() < LONGEST_PAUSE => {}
                    Some(_) => break,
                }
            }
            runs = locked(&self.0);
        }
        let state = Arc::clone(&execution.state);
        runs.executions.push(execution);
        drop(runs);
        let has_ended = self.wait_for(&state, Duration::MAX, interrupt);
        if !has_ended {
            // Without a watcher, the next wait on this card moves the run on.
            let _ = self.watch(&mut locked(&self.0));
        }
        has_ended
    }

    fn advance(&self) -> bool {
        locked(&self.0).advance()
    }

    /// Returns false if the run has not ended after `limit`, or at an interrupt.
    pub(super) fn wait_for(&self, run: &RunState, limit: Duration, interrupt: Interrupt) -> bool {
        let start = Instant::now();
        let mut last_change = start;
        let mut last_question = start;
        while !run.has_ended() {
            if self.advance() {
                last_change = Instant::now();
            } else if start.elapsed() < limit {
                pause(last_change);
            }
            if start.elapsed() >= limit {
                break;
            }
            if let Some(is_interrupted) = interrupt.filter(|_| last_question.elapsed() > PATIENCE) {
                if is_interrupted() {
                    return false;
                }
                last_question = Instant::now();
            }
        }
        run.has_ended()
    }

    /// Starts the watching thread, unless there is one.
    fn watch(self: &Arc<Self>, runs: &mut Runs) -> Result<(), Error> {
        if runs.is_watched {
            return Ok(());
        }
        static AT_EXIT: Once = Once::new();
        // SAFETY: the function takes no arguments, and does not unwind.
        AT_EXIT.call_once(|| _ = unsafe { nix::libc::atexit(stop_watchers) });
        let queue = Arc::clone(self);
        let watcher = thread::Builder::new().name("xclmatch-runs".into());
        watcher.spawn(move || queue.advance_until_idle()).map_err(|error| {
            Error::setup(format!("no thread could be started to watch the run: {error}"))
        })?;
        runs.is_watched = true;
        Ok(())
    }

    fn advance_until_idle(self: Arc<Self>) {
        let mut last_change = Instant::now();
        loop {
            pause(last_change);
            let is_exiting = IS_EXITING.read().unwrap_or_else(PoisonError::into_inner);
            if *is_exiting {
                // XRT aborts the process if a command is freed while it runs.
                return mem::forget(self);
            }
            let mut runs = locked(&self.0);
            if runs.advance() {
                last_change = Instant::now();
            }
            if runs.executions.is_empty() && last_change.elapsed() > WATCHER_LINGERS {
                runs.is_watched = false;
                return;
            }
        }
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").finish_non_exhaustive()
    }
}
