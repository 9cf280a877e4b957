//! Carries out one run: it sends a command for each work-group, and collects how they end.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use zerocopy::IntoBytes;

use super::calls::XrtResult;
use super::design::Context;
use super::outcome::{Failure, Outcome, RunState};
use super::storage::{Access, Predecessor, Storage};
use super::units::UnitGroup;
use super::work::WorkSize;
use super::xrt::Command;
use crate::error::Error;

/// How many work-groups of one run the driver has at a time. It is the limit of XRT's OpenCL.
const MOST_COMMANDS: usize = 128;

/// What an argument is set to.
pub(super) enum Value {
    /// The bytes of its registers.
    Scalar(Vec<u8>),
    Buffer(Arc<Storage>, Access),
    /// A buffer that an NPU's design declares and does not use.
    NoBuffer,
}

/// All that a run needs until it has ended. The commands go before their buffers and their context.
pub(super) struct Execution {
    in_flight: Vec<Command>,
    /// Each argument's index, with its value.
    values: Vec<(u64, Value)>,
    /// The design, which is kept open from the run's start on.
    context: Option<Arc<Context>>,
    pub group: Arc<UnitGroup>,
    work: WorkSize,
    /// The number of the work-group that is to be sent next.
    next_group: u64,
    predecessors: Vec<Predecessor>,
    /// Whether the caller can ask how long it has taken. Reading the clock costs a short run much.
    pub is_timed: bool,
    started: Option<Instant>,
    failure: Option<String>,
    pub state: Arc<RunState>,
}

impl Execution {
    pub(super) fn new(group: &Arc<UnitGroup>, values: Vec<(u64, Value)>, work: WorkSize) -> Self {
        Self {
            in_flight: Vec::new(),
            values,
            context: None,
            group: Arc::clone(group),
            work,
            next_group: 0,
            predecessors: Vec::new(),
            is_timed: false,
            started: None,
            failure: None,
            state: Arc::default(),
        }
    }

    /// Takes this run's place in the history of each of its buffers. The card's queue is locked, so
    /// that all buffers see the runs in one order.
    pub(super) fn borrow_buffers(&mut self) {
        for (_, value) in &self.values {
            if let Value::Buffer(storage, access) = value {
                storage.lend(&self.state, *access, &mut self.predecessors);
            }
        }
    }

    /// Holds this run back until another has ended, whether or not that one succeeds.
    pub(super) fn follow(&mut self, state: Arc<RunState>) {
        self.predecessors.push(Predecessor { state, is_needed: false });
    }

    pub(super) fn follows_another_run(&self) -> bool {
        self.predecessors.iter().any(|earlier| !earlier.state.has_ended())
    }

    pub(super) fn has_unsent_commands(&self) -> bool {
        self.failure.is_none() && self.next_group < self.work.group_count()
    }

    /// Blocks until the oldest of the commands has ended.
    pub(super) fn block(&mut self) {
        if let Some(command) = self.in_flight.first_mut() {
            command.wait();
        }
    }

    pub(super) fn is_with_the_driver(&self) -> bool {
        !self.in_flight.is_empty()
    }

    /// Does what can be done without waiting, and returns the outcome once the run has ended.
    pub(super) fn advance(&mut self) -> Option<Outcome> {
        if self.context.is_none() {
            if self.follows_another_run() {
                return None;
            }
            let mut needed = self.predecessors.iter().filter(|earlier| earlier.is_needed);
            if let Some(failure) = needed.find_map(|earlier| earlier.state.failure()) {
                self.state.is_cancelled.store(true, Ordering::Relaxed);
                return Some(Err(Arc::clone(failure)));
            }
            match self.group.design.try_to_open() {
                Ok(context) => self.context = Some(context?),
                Err(error) => return Some(Err(Failure::new(error))),
            }
            self.started = self.is_timed.then(Instant::now);
        }
        self.collect_ended_commands();
        while self.has_unsent_commands() && self.in_flight.len() < MOST_COMMANDS {
            match self.send_command() {
                Ok(command) => self.in_flight.push(command),
                Err(cause) => self.failure = Some(format!("XRT could not start it: {cause}")),
            }
            self.next_group += 1;
        }
        if !self.in_flight.is_empty() {
            return None;
        }
        let duration = self.started.map_or(Duration::ZERO, |started| started.elapsed());
        Some(self.finish().map(|()| duration).map_err(Failure::new))
    }

    fn finish(&self) -> Result<(), Error> {
        if let Some(cause) = &self.failure {
            let (kernel, card) = (&self.group.kernel.name, &self.group.card.device().id);
            let message = format!("{kernel} on {card} failed: {cause}");
            return Err(Error::of_device(message).with_fix("see `dmesg`"));
        }
        for (_, value) in &self.values {
            if let Value::Buffer(storage, Access::Write | Access::Unknown) = value {
                storage.update_views()?;
            }
        }
        Ok(())
    }

    /// Lets go of the buffers and the card, and only then tells anyone that the run has ended.
    pub(super) fn end(self, outcome: Outcome) {
        let state = Arc::clone(&self.state);
        drop(self);
        state.end(outcome);
    }

    fn collect_ended_commands(&mut self) {
        let mut place = 0;
        while let Some(command) = self.in_flight.get_mut(place) {
            let Some(outcome) = command.outcome() else {
                place += 1;
                continue;
            };
            let command = self.in_flight.remove(place);
            match outcome {
                Ok(()) => self.group.put_back(command),
                Err(cause) => _ = self.failure.get_or_insert(cause),
            }
        }
    }

    /// Sets every argument, since even a new command holds the values of an earlier one.
    fn send_command(&self) -> XrtResult<Command> {
        let context = self.context.as_ref().ok_or("its design is not open")?;
        let mut command = self.group.take_command(context)?;
        // XRT cannot unbind the buffer of an earlier run, which may be gone by now.
        let unused = || self.values.iter().filter(|(_, value)| matches!(value, Value::NoBuffer));
        while unused().any(|(index, _)| command.is_bound(*index)) {
            command = self.group.take_command(context)?;
        }
        if self.group.kernel.has_mailbox {
            // The values go to the unit itself, where another command may have replaced them.
            command.forget_values();
        }
        let is_npu = self.group.card.device().family == xclbin::Family::Npu;
        for (index, value) in &self.values {
            match value {
                Value::Scalar(bytes) => command.set_value(*index, bytes)?,
                Value::Buffer(storage, _) if is_npu => command.bind(*index, &storage.memory)?,
                // Given the buffer itself, XRT would clone one that was made for fewer banks than the
                // argument has. Only a kernel on a processor has room for the size.
                Value::Buffer(storage, _) => {
                    let address_and_size = [storage.memory.address, storage.memory.size as u64];
                    command.set_value(*index, address_and_size.as_bytes())?;
                }
                Value::NoBuffer => command.set_value(*index, &[0; 8])?,
            }
        }
        self.work.set_registers(&self.group.kernel, self.next_group, &mut command)?;
        command.start()?;
        Ok(command)
    }
}
