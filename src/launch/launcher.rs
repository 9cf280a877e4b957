//! One kernel on one card, with its arguments checked.

use std::fmt;
use std::sync::Arc;

use xclbin::{Family, Kernel};
use zerocopy::IntoBytes;

use super::arguments::{ArgumentValue, KernelArguments, Plain};
use super::buffer::{Buffer, zeroed_vec};
use super::parameter::Parameter;
use super::run::Run;
use super::runtime::{LoadedDevice, Placement, Value};
use super::storage::{ActiveRun, Allocation, RunState, Storage};
use super::units::{self, UnitGroup};
use crate::device::Npu;
use crate::error::{Error, ErrorKind};
use crate::{companion, text};

/// An mlir-aie kernel starts with an opcode, the instructions and their count.
const NPU_PREAMBLE: usize = 3;
/// The opcode that has an NPU run a stream of instructions.
const RUN_STREAM: u64 = 3;

/// Makes buffers for one kernel on one card, and runs it. It can be shared between threads.
///
/// Before anything reaches the device, the arguments are checked against the binary: their number,
/// buffer or scalar, width, integer or float, a buffer's element where the binary records it, and
/// a buffer's card and bank. Signed and unsigned stand for each other.
///
/// **What is not promised:** the binary does not say how much a kernel reads or writes. One that is
/// given too large a count still overruns its buffers on the device. On an NPU, an edge board or a
/// `HOST` bank, what lies beyond them is the host's own memory. A kernel that hangs cannot be
/// stopped, and two runs that write one buffer at once leave any mix of their results in it.
///
/// ```no_run
/// # let cards = xclmatch::Request::new("vadd").load()?;
/// let vadd = cards[0].launcher("vadd")?;
/// let (a, b) = (vadd.buffer("in1", &[1, 2, 3])?, vadd.buffer("in2", &[5, 5, 5])?);
/// let mut out = vadd.zeroed::<i32>("out", 3)?;
/// vadd.run((&a, &b, &mut out, 3u32))?;
/// assert_eq!(out.to_vec()?, [6, 7, 8]);
/// # Ok::<(), xclmatch::Error>(())
/// ```
pub struct Launcher {
    /// An mlir-aie design's instructions, which the launcher itself supplies.
    instructions: Option<Buffer<u32>>,
    /// There is always at least one.
    groups: Vec<Arc<UnitGroup>>,
    parameters: Vec<Parameter>,
    kernel: Kernel,
    /// The kernel and the card, as errors name them.
    title: Arc<str>,
}

fn refusal(title: &str, task: &str, words: &str) -> Error {
    Error::of_device(format!("{title}: XRT could not {task}: {words}"))
}

impl Launcher {
    pub(crate) fn new(
        card: &Arc<dyn LoadedDevice>,
        name: &str,
        only_unit: Option<&str>,
    ) -> Result<Self, Error> {
        let binary = card.binary();
        let device = card.device();
        let Some(kernel) = binary.kernel(name) else {
            let path = text::path(&binary.path);
            let others = text::abridged_list(binary.kernel_names(), 8);
            return Err(Error::usage(format!("{path} has no kernel `{name}`; it has {others}")));
        };
        let title = format!("{name} on {}", device.id);
        let groups = units::open_groups(card, kernel, only_unit)
            .map_err(|message| refusal(&title, "open it", &message))?;
        if groups.is_empty() {
            return Err(Error::usage(format!(
                "{} is no unit of `{name}`",
                only_unit.unwrap_or_default()
            )));
        }
        let arguments = kernel.args.iter().enumerate();
        let parameters =
            arguments.filter_map(|(place, argument)| Parameter::new(place, argument)).collect();
        let mut launcher = Self {
            instructions: None,
            groups,
            parameters,
            kernel: kernel.clone(),
            title: title.into(),
        };

        if device.family == Family::Npu
            && name == "MLIR_AIE"
            && launcher.parameters.len() >= NPU_PREAMBLE
        {
            let file = binary.usable_instructions(device.npu.and_then(Npu::architecture))?;
            let words = companion::read_stream(file)?;
            let mut buffer =
                launcher.allocate(&launcher.parameters[1], words.len(), Placement::Instructions)?;
            buffer.write(0, &words)?;
            launcher.instructions = Some(buffer);
        }
        Ok(launcher)
    }

    /// Returns a buffer with these elements, in the bank that the argument of this name is wired
    /// to. Where the kernel's units are wired differently, that is the first unit's bank; a unit's
    /// own launcher makes buffers for that unit.
    ///
    /// # Errors
    /// `ErrorKind::Usage` if the argument takes no buffer of `T`, or there are no elements;
    /// `ErrorKind::Device` if the bank has no room.
    pub fn buffer<T: Plain>(&self, argument: &str, elements: &[T]) -> Result<Buffer<T>, Error> {
        let mut buffer = self.uninitialised(argument, elements.len())?;
        buffer.write(0, elements)?;
        Ok(buffer)
    }

    /// Like [`Launcher::buffer`], with `length` zeros.
    ///
    /// # Errors
    /// As for [`Launcher::buffer`].
    pub fn zeroed<T: Plain>(&self, argument: &str, length: usize) -> Result<Buffer<T>, Error> {
        self.buffer(argument, &zeroed_vec(length)?)
    }

    /// Runs the kernel, and waits for as long as that takes.
    ///
    /// # Errors
    /// As for [`Launcher::start`] and [`Run::wait`].
    pub fn run(&self, arguments: impl KernelArguments) -> Result<(), Error> {
        self.start(arguments)?.wait_within(None)
    }

    /// Starts the kernel on a unit that can reach its buffers. For an mlir-aie design the arguments
    /// are the data buffers alone, and only as many as the design uses.
    ///
    /// # Errors
    /// `ErrorKind::Usage` with the argument, what it takes and what it got; `ErrorKind::Device` when XRT
    /// refuses.
    pub fn start(&self, arguments: impl KernelArguments) -> Result<Run, Error> {
        arguments.with_each(|given| {
            self.check_types(given)?;
            self.launch(self.group_that_reaches(given)?, given)
        })
    }

    /// Returns the parameters that the caller gives.
    fn callers_parameters(&self) -> &[Parameter] {
        &self.parameters[if self.instructions.is_some() { NPU_PREAMBLE } else { 0 }..]
    }

    fn name_of(&self, parameter: &Parameter) -> String {
        format!("argument `{}` of {}", parameter.argument.declaration(), self.kernel.name)
    }

    fn uninitialised<T: Plain>(&self, argument: &str, length: usize) -> Result<Buffer<T>, Error> {
        let parameters = self.callers_parameters();
        let Some(parameter) = parameters.iter().find(|one| one.argument.name == argument) else {
            let names =
                parameters.iter().filter(|one| one.is_buffer()).map(|one| &one.argument.name);
            let kernel = &self.kernel.name;
            let names = text::abridged_list(names, 16);
            return Err(Error::usage(format!(
                "{kernel} has no argument `{argument}`; its buffers are {names}"
            )));
        };
        if !parameter.takes_buffer_of(T::TYPE) {
            let name = self.name_of(parameter);
            let element = (T::TYPE.name)();
            return Err(Error::usage(format!(
                "{name} takes {parameter}, and got a buffer of {element}"
            )));
        }
        let group = &self.groups[0];
        let is_in_host = group.card.device().family == Family::Npu
            || group.banks[parameter.place].iter().any(|bank| bank.starts_with("HOST"));
        self.allocate(
            parameter,
            length,
            if is_in_host { Placement::Host } else { Placement::Device },
        )
    }

    fn allocate<T: Plain>(
        &self,
        parameter: &Parameter,
        length: usize,
        placement: Placement,
    ) -> Result<Buffer<T>, Error> {
        let size = length * size_of::<T>();
        if size == 0 {
            return Err(Error::usage(format!(
                "the buffer for {} is empty, and XRT has none such",
                self.name_of(parameter)
            )));
        }
        let group = &self.groups[0];
        let banks = group.banks[parameter.place].clone();
        let memory = group
            .kernel
            .allocate(parameter.argument.index as u32, size, placement)
            .map_err(|words| {
                refusal(
                    &self.title,
                    &format!("allocate {size} bytes in {}", text::abridged_list(&banks, 4)),
                    &words,
                )
            })?;
        Ok(Buffer::new(
            Storage::new(Allocation { memory, banks, card: Arc::clone(&group.card) }),
            length,
        ))
    }

    fn check_types(&self, given: &[ArgumentValue]) -> Result<(), Error> {
        let parameters = self.callers_parameters();
        // mlir-aie declares five buffers or more, however few a design uses.
        let may_be_fewer = self.instructions.is_some();
        if given.len() > parameters.len() || (given.len() < parameters.len() && !may_be_fewer) {
            let list = text::join(parameters.iter().map(|one| one.argument.declaration()), ", ");
            let kernel = &self.kernel.name;
            let count = text::count(parameters.len(), "argument");
            return Err(Error::usage(format!(
                "{kernel} takes {count} ({list}), and got {}",
                given.len()
            )));
        }
        let card = &self.groups[0].card;
        for (parameter, given) in parameters.iter().zip(given) {
            if !parameter.takes(given) {
                return Err(Error::usage(format!(
                    "{} takes {parameter}, and got {given}",
                    self.name_of(parameter)
                )));
            }
            if let ArgumentValue::Buffer(_, storage) = given
                && !Arc::ptr_eq(&storage.allocation.card, card)
            {
                let own = &card.device().id;
                let other = &storage.allocation.card.device().id;
                let place = if own == other {
                    "from another load of it".into()
                } else {
                    format!("on {other}")
                };
                let name = self.name_of(parameter);
                let message = format!("{name} takes a buffer on {own}, and got one {place}");
                return Err(
                    Error::usage(message).with_fix("make the buffer with a launcher of this card")
                );
            }
        }
        Ok(())
    }

    /// Returns the first of the given buffers that a group's units are not wired to.
    fn first_unreachable<'a>(
        &'a self,
        group: &UnitGroup,
        given: &'a [ArgumentValue],
    ) -> Option<(&'a Parameter, &'a [String])> {
        self.callers_parameters().iter().zip(given).find_map(|(parameter, given)| {
            let ArgumentValue::Buffer(_, storage) = given else { return None };
            let wired = &group.banks[parameter.place];
            let banks = &storage.allocation.banks;
            // A binary that records no wiring leaves the matter to XRT.
            let reaches = wired.is_empty() || banks.iter().all(|bank| wired.contains(bank));
            (!reaches).then_some((parameter, banks.as_slice()))
        })
    }

    fn group_that_reaches(&self, given: &[ArgumentValue]) -> Result<&Arc<UnitGroup>, Error> {
        if let Some(group) =
            self.groups.iter().find(|group| self.first_unreachable(group, given).is_none())
        {
            return Ok(group);
        }
        let mut lines = Vec::new();
        for group in self.groups.iter().take(8) {
            if let Some((parameter, banks)) = self.first_unreachable(group, given) {
                lines.push(format!(
                    "on {}, {} takes a buffer in {}, and got one in {}",
                    text::abridged_list(&group.units, 4),
                    self.name_of(parameter),
                    text::abridged_list(&group.banks[parameter.place], 4),
                    text::abridged_list(banks, 4)
                ));
            }
        }
        let fix = "make each buffer under its own argument's name, all with one launcher";
        Err(Error::of_lines(ErrorKind::Usage, lines).with_fix(fix))
    }

    fn launch(&self, group: &Arc<UnitGroup>, given: &[ArgumentValue]) -> Result<Run, Error> {
        let state = Arc::new(RunState::default());
        let mut values = Vec::with_capacity(self.parameters.len());
        let mut add_value = |value| {
            let index = self.parameters[values.len()].argument.index as u32;
            values.push((index, value));
        };
        let mut memory = Vec::with_capacity(self.parameters.len());

        let instruction_count;
        if let Some(instructions) = &self.instructions {
            let allocation = &instructions.storage.allocation;
            instruction_count = instructions.len() as u32;
            memory.push(Arc::clone(allocation));
            add_value(Value::Scalar(RUN_STREAM.as_bytes()));
            add_value(Value::Memory(&*allocation.memory));
            add_value(Value::Scalar(instruction_count.as_bytes()));
        }
        for argument in given {
            match argument {
                ArgumentValue::Scalar(_, bytes) => add_value(Value::Scalar(bytes)),
                ArgumentValue::Buffer(_, storage) => {
                    storage.register_run(&state);
                    memory.push(Arc::clone(&storage.allocation));
                    add_value(Value::Memory(&*storage.allocation.memory));
                }
            }
        }

        let started = group.kernel.start(&values);
        let active = started.map(|execution| ActiveRun {
            execution,
            _memory: memory,
            _group: Arc::clone(group),
        });
        state.record_start(active).map_err(|message| refusal(&self.title, "start it", &message))?;
        Ok(Run { state, title: Arc::clone(&self.title) })
    }
}

impl fmt::Debug for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Launcher").field(&self.title).finish()
    }
}
