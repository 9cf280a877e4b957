//! A buffer's memory, and the runs that use it.
//!
//! Safety rests on counted references, and not on borrows or on `Drop`, so it survives
//! `mem::forget`. A run keeps its memory, its kernel and its card alive. A buffer knows the runs
//! that were given it, and the host may not touch it until they have ended.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use super::runtime::{Execution, LoadedDevice, Memory, XrtResult};
use super::units::UnitGroup;
use crate::os::locked;

/// How long the last owner of a run that has not ended waits for it.
const LAST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_millis(1);

pub(super) struct Allocation {
    pub memory: Box<dyn Memory>,
    /// XRT has put it in one of these.
    pub banks: Vec<String>,
    pub card: Arc<dyn LoadedDevice>,
}

/// A buffer without its type.
pub struct Storage {
    pub(super) allocation: Arc<Allocation>,
    runs: Mutex<Vec<Arc<RunState>>>,
}

/// All that a run needs until it has ended.
pub(super) struct ActiveRun {
    pub execution: Box<dyn Execution>,
    pub _memory: Vec<Arc<Allocation>>,
    pub _group: Arc<UnitGroup>,
}

#[derive(Default)]
enum Stage {
    #[default]
    Starting,
    Running(ActiveRun),
    Ended(XrtResult<()>),
}

/// One run of a kernel.
#[derive(Default)]
pub(super) struct RunState {
    stage: Mutex<Stage>,
    has_ended: AtomicBool,
}

/// The runs that have lost all their owners before they ended.
static ABANDONED: Mutex<Vec<ActiveRun>> = Mutex::new(Vec::new());

/// Frees the cards of the runs that were dropped before they ended, and have ended since.
pub(crate) fn release_abandoned() {
    locked(&ABANDONED).retain_mut(|run| run.execution.poll().is_none());
}

impl Storage {
    pub(super) fn new(allocation: Allocation) -> Self {
        Self { allocation: Arc::new(allocation), runs: Mutex::default() }
    }

    /// Notes a run that is about to start. It waits for a transfer that is under way.
    pub(super) fn register_run(&self, state: &Arc<RunState>) {
        let mut runs = locked(&self.runs);
        runs.retain(|earlier| !earlier.has_ended.load(Ordering::Acquire));
        runs.push(Arc::clone(state));
    }

    /// Keeps runs from starting for as long as the guard lives. `None` if one has not ended.
    pub(super) fn lock_for_transfer(&self) -> Option<MutexGuard<'_, impl Sized>> {
        let mut runs = locked(&self.runs);
        runs.retain(|state| state.poll().is_none());
        runs.is_empty().then_some(runs)
    }
}

impl RunState {
    pub(super) fn record_start(&self, started: XrtResult<ActiveRun>) -> XrtResult<()> {
        let mut stage = locked(&self.stage);
        match started {
            Ok(run) => {
                *stage = Stage::Running(run);
                Ok(())
            }
            Err(message) => {
                *stage = Stage::Ended(Err(message.clone()));
                self.has_ended.store(true, Ordering::Release);
                Err(message)
            }
        }
    }

    /// Returns how the run has ended, or `None` if it has not ended after `limit`.
    ///
    /// With a limit, it polls at growing intervals. OpenCL has no wait with a limit, and the native one
    /// of XRT 2.13 starts its time again whenever any other run ends.
    pub(super) fn wait(&self, limit: Option<Duration>) -> Option<XrtResult<()>> {
        let Some(limit) = limit else { return self.update(locked(&self.stage), |run| run.wait()) };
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
    fn poll(&self) -> Option<XrtResult<()>> {
        let has_ended = self.has_ended.load(Ordering::Acquire);
        let stage = if has_ended { locked(&self.stage) } else { self.stage.try_lock().ok()? };
        self.update(stage, |run| run.poll())
    }

    /// Asks XRT whether a running kernel has ended, and records the answer if it has.
    fn update(
        &self,
        mut stage: MutexGuard<Stage>,
        ask: impl FnOnce(&mut dyn Execution) -> Option<XrtResult<()>>,
    ) -> Option<XrtResult<()>> {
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

impl Drop for RunState {
    fn drop(&mut self) {
        if !*self.has_ended.get_mut()
            && self.wait(Some(LAST_WAIT)).is_none()
            && let Stage::Running(run) = std::mem::take(&mut *locked(&self.stage))
        {
            locked(&ABANDONED).push(run);
        }
    }
}
