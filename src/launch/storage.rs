//! A buffer's memory, and the runs that use it.
//!
//! Safety rests on counted references, and not on borrows or on `Drop`, so it survives
//! `mem::forget`. A run keeps its memory, its kernel and its card alive. A buffer knows the runs
//! that were given it, and the host may not touch it until they have ended.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use super::runtime::{Execution, LoadedDevice, Memory, OpenKernel, Outcome};
use crate::os::locked;

/// How long the last owner of a run that has not ended waits for it.
const LAST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_millis(1);

/// Compute units that are wired alike, and so can stand in for each other. The fields drop in the
/// order in which XRT wants them released.
pub(super) struct Team {
    pub kernel: Box<dyn OpenKernel>,
    pub units: Vec<String>,
    /// For each of the kernel's arguments, the banks that it is wired to.
    pub banks: Vec<Vec<String>>,
    pub card: Arc<dyn LoadedDevice>,
}

pub(super) struct Allocation {
    pub memory: Box<dyn Memory>,
    /// XRT has put it in one of these.
    pub banks: Vec<String>,
    pub card: Arc<dyn LoadedDevice>,
}

/// A buffer without its type.
pub struct Storage {
    pub(super) allocation: Arc<Allocation>,
    flights: Mutex<Vec<Arc<Flight>>>,
}

/// All that a run needs until it has ended.
pub(super) struct Underway {
    pub execution: Box<dyn Execution>,
    pub _memory: Vec<Arc<Allocation>>,
    pub _team: Arc<Team>,
}

#[derive(Default)]
enum Stage {
    #[default]
    Starting,
    Running(Underway),
    Ended(Outcome<()>),
}

/// One run of a kernel.
#[derive(Default)]
pub(super) struct Flight {
    stage: Mutex<Stage>,
    has_ended: AtomicBool,
}

/// The runs that have lost all their owners before they ended.
static ABANDONED: Mutex<Vec<Underway>> = Mutex::new(Vec::new());

/// Lets go of the abandoned runs that have since ended, and so of their cards.
pub(super) fn release_abandoned() {
    locked(&ABANDONED).retain_mut(|run| run.execution.poll().is_none());
}

impl Storage {
    pub(super) fn new(allocation: Allocation) -> Self {
        Self { allocation: Arc::new(allocation), flights: Mutex::default() }
    }

    /// Notes a run that is about to start. It waits for a transfer that is under way.
    pub(super) fn lend_to(&self, flight: &Arc<Flight>) {
        let mut flights = locked(&self.flights);
        flights.retain(|earlier| !earlier.has_ended.load(Ordering::Acquire));
        flights.push(Arc::clone(flight));
    }

    /// Keeps runs from starting for as long as the guard lives. `None` if one has not ended.
    pub(super) fn for_transfer(&self) -> Option<MutexGuard<'_, impl Sized>> {
        let mut flights = locked(&self.flights);
        flights.retain(|flight| flight.poll().is_none());
        flights.is_empty().then_some(flights)
    }
}

impl Flight {
    pub(super) fn set_off(&self, started: Outcome<Underway>) -> Outcome<()> {
        let outcome = started.as_ref().map(drop).map_err(Clone::clone);
        *locked(&self.stage) =
            started.map_or_else(|words| Stage::Ended(Err(words)), Stage::Running);
        self.has_ended.store(outcome.is_err(), Ordering::Release);
        outcome
    }

    /// Gives `None` if it has not ended after `limit`, and otherwise how it has ended.
    ///
    /// A limit is kept by asking ever less often. OpenCL has no wait with a limit, and the native one
    /// of XRT 2.13 starts its time again whenever any other run ends.
    pub(super) fn wait(&self, limit: Option<Duration>) -> Option<Outcome<()>> {
        let Some(limit) = limit else { return self.settle(locked(&self.stage), |run| run.wait()) };
        let start = Instant::now();
        loop {
            if let Some(outcome) = self.poll() {
                return Some(outcome);
            }
            let left = limit.checked_sub(start.elapsed())?;
            thread::sleep((start.elapsed() / 8).min(LONGEST_POLL).min(left));
        }
    }

    /// It never blocks, though another thread may be waiting with the lock held.
    fn poll(&self) -> Option<Outcome<()>> {
        let has_ended = self.has_ended.load(Ordering::Acquire);
        let stage = if has_ended { locked(&self.stage) } else { self.stage.try_lock().ok()? };
        self.settle(stage, |run| run.poll())
    }

    fn settle(
        &self,
        mut stage: MutexGuard<Stage>,
        ask: impl FnOnce(&mut dyn Execution) -> Option<Outcome<()>>,
    ) -> Option<Outcome<()>> {
        if let Stage::Running(run) = &mut *stage {
            *stage = Stage::Ended(ask(&mut *run.execution)?);
            self.has_ended.store(true, Ordering::Release);
        }
        match &*stage {
            Stage::Ended(outcome) => Some(outcome.clone()),
            _ => None,
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        if self.wait(Some(LAST_WAIT)).is_none()
            && let Stage::Running(run) = std::mem::take(&mut *locked(&self.stage))
        {
            locked(&ABANDONED).push(run);
        }
    }
}
