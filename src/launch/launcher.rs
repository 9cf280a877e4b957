//! One kernel on one card, with its arguments checked.

use std::fmt;
use std::sync::Arc;

use xclbin::{Family, Format, Kernel};

use super::arguments::{ArgumentValue, KernelArguments, Plain};
use super::buffer::{Buffer, Site};
use super::card::LoadedCard;
use super::execution::{Execution, Value};
use super::npu::NpuProgram;
use super::parameter::Parameter;
use super::queue::Queue;
use super::run::Run;
use super::storage::Access;
use super::units::{self, Code, UnitGroup};
use super::work::WorkSize;
use super::xrt::Placement;
use crate::error::{Error, ErrorKind};
use crate::text;

/// Makes buffers for one kernel on one card, and runs it. It can be shared between threads.
///
/// Before anything reaches the device, the arguments are checked against the binary: their number,
/// buffer or scalar, an integer's range, a float's width, a buffer's element where the binary records
/// it, and a buffer's card and bank. On an NPU, each buffer is also checked against what the
/// instructions read and write in it, where [that is known](crate::companion::Companion::footprint).
///
/// Pass `&mut` for each buffer that the kernel writes, and `&` for one that it only reads. A run that
/// writes a buffer follows all earlier runs on it, and a run that reads one follows the last that
/// wrote it. Runs that only read a buffer overlap.
///
/// **What is not promised:** an FPGA's binary does not say how much a kernel reads or writes. One that
/// is given too large a count still overruns its buffers on the device. On an edge board or in a
/// `HOST` bank, what lies beyond them is the host's own memory. So it is on an NPU, whose buffers are
/// not checked when their sizes are not known. A kernel that hangs cannot be stopped.
///
/// ```no_run
/// # let cards = xclmatch::Request::new("vadd").load()?;
/// let vadd = cards[0].launcher("vadd")?;
/// let (a, b) = (vadd.buffer("in1", &[1, 2, 3])?, vadd.buffer("in2", &[5, 5, 5])?);
/// let mut out = vadd.zeroed::<i32>("out", 3)?;
/// vadd.run((&a, &b, &mut out, 3))?;
/// assert_eq!(out.as_slice()?, [6, 7, 8]);
/// # Ok::<(), xclmatch::Error>(())
/// ```
pub struct Launcher {
    /// The instructions of an mlir-aie design or a full ELF, which the launcher itself supplies.
    program: Option<NpuProgram>,
    /// There is always at least one.
    groups: Vec<Arc<UnitGroup>>,
    parameters: Vec<Parameter>,
    /// `None` for a kernel that needs work sizes, until the caller has given them.
    work: Option<WorkSize>,
    queue: Arc<Queue>,
    /// The kernel and the card, as errors name them.
    title: Arc<str>,
}

/// Refuses a kernel that a launcher cannot run, and says what to use in its place.
fn check_can_be_launched(kernel: &Kernel) -> Result<(), Error> {
    let (reason, fix) = match kernel.protocol.as_deref() {
        Some("user_managed") => (
            "is user-managed, so XRT does not start it",
            "drive it through `registers` of a card from `load_native`",
        ),
        Some("ap_ctrl_none") => (
            "is free-running (ap_ctrl_none), so it has run since the binary was loaded",
            "launch the kernels that feed and drain its streams",
        ),
        _ if kernel.prints => (
            "calls printf, which only XRT's OpenCL serves",
            "build it without printf, or enqueue it with the card's own OpenCL handles",
        ),
        _ => return Ok(()),
    };
    Err(Error::usage(format!("`{}` {reason}", kernel.name)).with_fix(fix))
}

fn refusal_to_open(card: &dyn LoadedCard, name: &str, cause: &str) -> Error {
    let error = card.refusal(&format!("open {name}"), cause);
    if !card.binary().kernels.iter().any(Kernel::is_exclusive) {
        return error;
    }
    error.with_fix(
        "use one launcher for each kernel, and none of the card's OpenCL kernels; where a binary has \
         a mailbox or a counted restart, XRT gives a unit to one owner at a time",
    )
}

impl Launcher {
    pub(crate) fn new(
        card: &Arc<dyn LoadedCard>,
        queue: &Arc<Queue>,
        name: &str,
        only_unit: Option<&str>,
        instructions: Option<&str>,
    ) -> Result<Self, Error> {
        let device = card.device();
        let (name, named_units) = Kernel::split_name(name);
        let kernel = card.kernel(name)?;
        let mut wanted_units = only_unit.iter().chain(&named_units);
        if let Some(unit) =
            wanted_units.find(|&unit| kernel.compute_units.iter().all(|own| own != unit))
        {
            return Err(Error::usage(format!("{unit} is no unit of `{name}`")));
        }
        let only_units = only_unit.map_or(named_units, |unit| vec![unit]);
        check_can_be_launched(kernel)?;
        let instance =
            only_units.first().copied().or(name.split_once(':').map(|(_, instance)| instance));
        let (program, code) = NpuProgram::find(&**card, kernel, instance, instructions)?.unzip();
        let groups = units::open_groups(card, kernel, &only_units, code.as_ref())
            .map_err(|cause| refusal_to_open(&**card, name, &cause))?;
        let mut launcher = Self {
            program: None,
            groups,
            parameters: Parameter::all_of(kernel),
            work: WorkSize::of(kernel),
            queue: Arc::clone(queue),
            title: format!("{name} on {}", device.id).into(),
        };
        if let Some(mut program) = program {
            if let Some(Code::Stream(stream)) = code {
                let site = launcher.site_of(&launcher.parameters[1])?;
                program.set_stream(
                    Site { placement: Placement::Instructions, ..site }.filled(&stream)?,
                );
            }
            launcher.program = Some(program);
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
        self.site_for::<T>(argument)?.filled(elements)
    }

    /// Like [`Launcher::buffer`], with `length` zeros.
    ///
    /// # Errors
    /// As for [`Launcher::buffer`].
    pub fn zeroed<T: Plain>(&self, argument: &str, length: usize) -> Result<Buffer<T>, Error> {
        let mut buffer = self.site_for::<T>(argument)?.allocate(length)?;
        buffer.overwrite()?.fill(T::new_zeroed());
        Ok(buffer)
    }

    /// Sets how many work-items each later run of an OpenCL C kernel has, and how many of them form a
    /// work-group, in up to three dimensions. Without this, a run is one work-group of the size that
    /// the kernel was compiled for, and is refused if the binary names none.
    ///
    /// # Errors
    /// `ErrorKind::Usage` if the groups do not divide the work, or the kernel allows no such group.
    pub fn set_work_size<const DIMENSIONS: usize>(
        &mut self,
        global: [usize; DIMENSIONS],
        local: [usize; DIMENSIONS],
    ) -> Result<(), Error> {
        self.work = Some(WorkSize::new(self.kernel(), &global, &local)?);
        Ok(())
    }

    /// Runs the kernel, and waits for as long as that takes.
    ///
    /// # Errors
    /// As for [`Launcher::start`] and [`Run::wait`].
    pub fn run(&self, arguments: impl KernelArguments) -> Result<(), Error> {
        let execution = arguments.with_each(|given| self.prepare(given))?;
        let state = Arc::clone(&execution.state);
        self.queue.run(execution);
        state.check(&self.title)
    }

    /// Starts the kernel on a unit that can reach its buffers, once the runs that it follows have
    /// ended. It does not wait for those. For an mlir-aie design or a full ELF the arguments are the
    /// data buffers alone, and only as many as the design uses.
    ///
    /// # Errors
    /// `ErrorKind::Usage` with the argument, what it takes and what it got. `ErrorKind::Device` when XRT
    /// refuses, or when a run whose output this one needs has failed.
    pub fn start(&self, arguments: impl KernelArguments) -> Result<Run, Error> {
        let execution = arguments.with_each(|given| self.prepare(given))?;
        let state = Arc::clone(&execution.state);
        self.queue.start(execution)?;
        state.check(&self.title)?;
        Ok(Run { state, queue: Arc::clone(&self.queue), title: Arc::clone(&self.title) })
    }

    fn kernel(&self) -> &Kernel {
        &self.groups[0].kernel
    }

    /// Returns the parameters that the caller gives.
    fn callers_parameters(&self) -> &[Parameter] {
        &self.parameters[self.program.as_ref().map_or(0, NpuProgram::preamble_length)..]
    }

    fn site_for<T: Plain>(&self, argument: &str) -> Result<Site<'_>, Error> {
        let parameter = Parameter::named(self.callers_parameters(), &self.kernel().name, argument)?;
        parameter.check_buffer(T::TYPE)?;
        self.site_of(parameter)
    }

    fn site_of<'a>(&'a self, parameter: &'a Parameter) -> Result<Site<'a>, Error> {
        let UnitGroup { opened, banks, card, .. } = &*self.groups[0];
        let banks = banks[parameter.place].clone();
        // A full ELF has no banks.
        let memory_group = match card.binary().format {
            Format::FullElf => 0,
            _ => opened.memory_group(parameter.argument.index).map_err(|cause| {
                card.refusal(&format!("find the bank of {}", parameter.title), &cause)
            })?,
        };
        let is_npu = card.device().family == Family::Npu;
        let placement = if is_npu { Placement::Host } else { Placement::in_banks(&banks) };
        Ok(Site { parameter, card, device: &opened.device, banks, memory_group, placement })
    }

    /// Checks the arguments, and sends the buffers that the host has changed in place.
    fn prepare(&self, given: &[ArgumentValue]) -> Result<Execution, Error> {
        self.check_count(given.len())?;
        let Some(work) = self.work else {
            let name = &self.kernel().name;
            let message = format!("{name} is an OpenCL C kernel that names no work-group size");
            return Err(Error::usage(message).with_fix("call `set_work_size` first"));
        };
        let values = self.values(given)?;
        if let Some(program) = &self.program {
            program.check(self.callers_parameters(), given)?;
        }
        let group = self.group_that_reaches(given)?;
        for argument in given {
            if let ArgumentValue::Buffer(_, storage, _) = argument {
                storage.flush()?;
            }
        }
        Ok(Execution::new(group, values, work))
    }

    fn check_count(&self, given: usize) -> Result<(), Error> {
        let parameters = self.callers_parameters();
        // mlir-aie declares five buffers or more, however few a design uses.
        let fewest = match &self.program {
            Some(program) if program.knows_its_buffers() => 0,
            Some(_) => 1,
            None => parameters.len(),
        };
        if given == parameters.len() || (fewest..parameters.len()).contains(&given) {
            return Ok(());
        }
        let list = text::join(parameters.iter().map(|one| one.argument.declaration()), ", ");
        let kernel = &self.kernel().name;
        let count = text::count(parameters.len(), "argument");
        Err(Error::usage(format!("{kernel} takes {count} ({list}), and got {given}")))
    }

    /// Returns the index and the checked value of every argument.
    fn values(&self, given: &[ArgumentValue]) -> Result<Vec<(u64, Value)>, Error> {
        let mut values = Vec::with_capacity(self.parameters.len());
        if let Some(program) = &self.program {
            values.extend(
                self.parameters.iter().map(|one| one.argument.index).zip(program.preamble()),
            );
        }
        // A kernel's results go somewhere. If no buffer is marked for them and it has no stream, then
        // any of its buffers may get them.
        let names_its_output = self.groups[0].has_streams()
            || self.program.as_ref().is_some_and(NpuProgram::knows_its_buffers)
            || given.iter().any(|one| matches!(one, ArgumentValue::Buffer(.., Access::Write)));
        for (place, parameter) in self.callers_parameters().iter().enumerate() {
            let value = match given.get(place) {
                None => Value::NoBuffer,
                Some(ArgumentValue::Scalar(shape, bytes)) => {
                    Value::Scalar(parameter.encode(*shape, bytes)?)
                }
                Some(ArgumentValue::Buffer(element, storage, access)) => {
                    parameter.check_buffer(*element)?;
                    storage.check_card(&self.groups[0].card, &parameter.title)?;
                    let access = if names_its_output { *access } else { Access::Unknown };
                    Value::Buffer(Arc::clone(storage), access)
                }
            };
            values.push((parameter.argument.index, value));
        }
        Ok(values)
    }

    /// Returns the first of the given buffers that a group's units are not wired to.
    fn first_unreachable<'a>(
        &'a self,
        group: &UnitGroup,
        given: &'a [ArgumentValue],
    ) -> Option<(&'a Parameter, &'a [String])> {
        for (parameter, given) in self.callers_parameters().iter().zip(given) {
            if let ArgumentValue::Buffer(_, storage, _) = given
                && !storage.lies_in(&group.banks[parameter.place])
            {
                return Some((parameter, &storage.banks));
            }
        }
        None
    }

    fn group_that_reaches(&self, given: &[ArgumentValue]) -> Result<&Arc<UnitGroup>, Error> {
        let mut lines = Vec::new();
        for group in &self.groups {
            let Some((parameter, banks)) = self.first_unreachable(group, given) else {
                return Ok(group);
            };
            lines.push((group, parameter, banks));
        }
        let lines = lines.into_iter().take(8).map(|(group, parameter, banks)| {
            let units = text::abridged_list(&group.units, 4);
            format!("on {units}, {}", parameter.wrong_bank(&group.banks[parameter.place], banks))
        });
        let fix = "make each buffer under its own argument's name, all with one launcher";
        Err(Error::of_lines(ErrorKind::Usage, lines).with_fix(fix))
    }
}

impl fmt::Debug for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Launcher").field(&self.title).finish()
    }
}
