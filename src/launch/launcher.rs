//! One kernel on one card, with its arguments checked.

use std::fmt;
use std::sync::{Arc, Mutex};

use xclbin::{Family, Kernel};
use zerocopy::IntoBytes;

use super::arguments::{ArgumentValue, KernelArguments, Plain, sealed};
use super::buffer::Buffer;
use super::call::Call;
use super::card::LoadedCard;
use super::design::Design;
use super::element::Element;
use super::execution::{Execution, Value};
use super::npu::{Instructions, NpuProgram};
use super::parameter::Parameter;
use super::queue::{Interrupt, Queue};
use super::run::{self, Run};
use super::staging::{self, Spares, StagedArray};
use super::storage::Access;
use super::units::{self, Code, UnitGroup};
use super::untyped::{Site, UntypedBuffer};
use super::work::WorkSize;
use super::xrt::Placement;
use crate::error::Error;
use crate::text::terms::REGISTERS;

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
    spares: Arc<Spares>,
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
///
/// # Errors
/// `ErrorKind::Usage` for such a kernel.
pub fn check_can_be_launched(kernel: &Kernel) -> Result<(), Error> {
    let (reason, fix) = match kernel.protocol.as_deref() {
        Some("user_managed") => {
            ("is user-managed, so XRT does not start it", format!("drive it through {REGISTERS}"))
        }
        Some("ap_ctrl_none") => (
            "is free-running (ap_ctrl_none), so it has run since the binary was loaded",
            "launch the kernels that feed and drain its streams".into(),
        ),
        _ if kernel.prints => (
            "calls printf, which only XRT's OpenCL serves",
            "build it without printf, or enqueue it with the card's own OpenCL handles".into(),
        ),
        _ => return Ok(()),
    };
    Err(Error::usage(format!("`{}` {reason}", kernel.name)).with_fix(fix))
}

impl Launcher {
    /// `only_units` is empty for all the kernel's units.
    pub(super) fn new(
        card: &Arc<LoadedCard>,
        design: &Arc<Design>,
        queue: &Arc<Queue>,
        name: &str,
        only_units: &[&str],
        instructions: Option<Instructions>,
    ) -> Result<Self, Error> {
        let kernel = design.kernel(name)?;
        if let Some(unit) =
            only_units.iter().find(|&unit| kernel.compute_units.iter().all(|own| own != unit))
        {
            return Err(Error::usage(format!("{unit} is no unit of `{name}`"))
                .with_fix("ask a unit only for its own kernel"));
        }
        check_can_be_launched(kernel)?;
        let instance =
            only_units.first().copied().or(name.split_once(':').map(|(_, instance)| instance));
        let (mut program, code) = NpuProgram::find(design, kernel, instance, instructions)?.unzip();
        let groups = units::open_groups(card, design, kernel, only_units, code.as_ref())?;
        let parameters = Parameter::all_of(kernel);
        if let (Some(program), Some(Code::Stream(stream))) = (&mut program, code) {
            let site =
                Site { placement: Placement::Instructions, ..site(&groups[0], &parameters[1])? };
            program.set_stream(site.filled(<u8 as sealed::Plain>::TYPE, &stream)?.storage);
        }
        Ok(Self {
            program,
            spares: Arc::default(),
            groups,
            parameters,
            work: WorkSize::of(kernel),
            queue: Arc::clone(queue),
            title: format!("{name} on {}", card.device().id).into(),
        })
    }

    /// Returns a buffer with these elements, in the bank that the argument of this name is wired
    /// to. Where the kernel's units are wired differently, that is the first unit's bank; a unit's
    /// own launcher makes buffers for that unit.
    ///
    /// # Errors
    /// `ErrorKind::Usage` if the argument takes no buffer of `T`, or there are no elements;
    /// `ErrorKind::Device` if the bank has no room.
    pub fn buffer<T: Plain>(&self, argument: &str, elements: &[T]) -> Result<Buffer<T>, Error> {
        self.untyped_buffer(argument, T::TYPE, elements.as_bytes()).map(Buffer::new)
    }

    /// Like [`Launcher::buffer`], with `length` zeros.
    ///
    /// # Errors
    /// As for [`Launcher::buffer`].
    pub fn zeroed<T: Plain>(&self, argument: &str, length: usize) -> Result<Buffer<T>, Error> {
        self.untyped_zeroed(argument, T::TYPE, length).map(Buffer::new)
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
        self.set_work_size_from(&global, &local)
    }

    /// Runs the kernel, and waits for as long as that takes.
    ///
    /// # Errors
    /// As for [`Launcher::start`] and [`Run::wait`].
    pub fn run(&self, arguments: impl KernelArguments) -> Result<(), Error> {
        arguments.with_each(|given| self.run_with(given, None))
    }

    /// Starts the kernel on a unit that can reach its buffers, once the runs that it follows have
    /// ended. It does not wait for those. For an mlir-aie design or a full ELF the arguments are the
    /// data buffers alone, and only as many as the design uses.
    ///
    /// # Errors
    /// `ErrorKind::Usage` with the argument, what it takes and what it got. `ErrorKind::Device` when XRT
    /// refuses, or when a run whose output this one needs has failed.
    pub fn start(&self, arguments: impl KernelArguments) -> Result<Run, Error> {
        arguments.with_each(|given| self.start_with(given))
    }

    fn kernel(&self) -> &Kernel {
        &self.groups[0].kernel
    }

    /// Returns the parameters that the caller gives.
    fn callers_parameters(&self) -> &[Parameter] {
        &self.parameters[self.program.as_ref().map_or(0, NpuProgram::preamble_length)..]
    }

    fn site_for(&self, argument: &str, element: Element) -> Result<Site<'_>, Error> {
        let parameter = &self.callers_parameters()[self.place_of(argument)?];
        parameter.check_memory("a buffer", element)?;
        site(&self.groups[0], parameter)
    }

    /// Checks the arguments, and sends the arrays and the buffers that the host has changed in place.
    fn prepare(&self, given: &[ArgumentValue]) -> Result<(Execution, Vec<StagedArray>), Error> {
        let (parameters, program) = (self.callers_parameters(), self.program.as_ref());
        let call = Call { groups: &self.groups, parameters, program, given };
        call.check_count()?;
        let Some(work) = self.work else {
            let name = &self.kernel().name;
            let message = format!("{name} is an OpenCL C kernel that names no work-group size");
            return Err(Error::usage(message).with_fix("call `set_work_size` first"));
        };
        let mut values = Vec::with_capacity(self.parameters.len());
        if let Some(program) = program {
            values.extend(
                self.parameters.iter().map(|one| one.argument.index).zip(program.preamble()),
            );
        }
        let preamble_length = values.len();
        call.add_values(&mut values)?;
        let group = call.group_that_reaches()?;
        let mut arrays = Vec::new();
        for (place, (parameter, argument)) in parameters.iter().zip(given).enumerate() {
            match argument {
                ArgumentValue::Buffer(_, storage, _) => storage.flush()?,
                ArgumentValue::Array(array) => {
                    let access =
                        program.and_then(|one| one.access(place)).unwrap_or(Access::Unknown);
                    let staged = StagedArray::new(
                        array,
                        access,
                        place,
                        site(group, parameter)?,
                        &self.spares,
                    )?;
                    values[preamble_length + place].1 =
                        Value::Buffer(Arc::clone(&staged.storage), access);
                    arrays.push(staged);
                }
                _ => {}
            }
        }
        Ok((Execution::new(group, values, work), arrays))
    }
}

/// These are the forms that C++ and Python use, where types are known only when the program runs.
#[doc(hidden)]
#[allow(clippy::missing_errors_doc)]
impl Launcher {
    pub fn untyped_buffer(
        &self,
        argument: &str,
        element: Element,
        bytes: &[u8],
    ) -> Result<UntypedBuffer, Error> {
        self.site_for(argument, element)?.filled(element, bytes)
    }

    pub fn untyped_zeroed(
        &self,
        argument: &str,
        element: Element,
        length: usize,
    ) -> Result<UntypedBuffer, Error> {
        self.site_for(argument, element)?.zeroed(element, length)
    }

    pub fn set_work_size_from(&mut self, global: &[usize], local: &[usize]) -> Result<(), Error> {
        self.work = Some(WorkSize::new(self.kernel(), global, local)?);
        Ok(())
    }

    pub fn run_with(&self, given: &[ArgumentValue], interrupt: Interrupt) -> Result<(), Error> {
        let (execution, arrays) = self.prepare(given)?;
        let state = Arc::clone(&execution.state);
        if !self.queue.run(execution, interrupt) {
            return Err(run::interrupted(&self.title));
        }
        state.check(&self.title)?;
        staging::bring_back(arrays)
    }

    pub fn start_with(&self, given: &[ArgumentValue]) -> Result<Run, Error> {
        let (execution, mut arrays) = self.prepare(given)?;
        arrays.iter_mut().for_each(StagedArray::keep_copy);
        let state = Arc::clone(&execution.state);
        self.queue.start(execution)?;
        state.check(&self.title)?;
        let (queue, title) = (Arc::clone(&self.queue), Arc::clone(&self.title));
        Ok(Run { state, queue, title, arrays: Mutex::new(Ok(arrays)) })
    }

    /// Returns the place of the argument of this name, among those that the caller gives.
    pub fn place_of(&self, argument: &str) -> Result<usize, Error> {
        Parameter::find(self.callers_parameters(), &self.kernel().name, argument)
    }

    /// Returns true if the kernel has streams, so that a run may end only once another has started.
    pub fn has_streams(&self) -> bool {
        self.groups[0].has_streams()
    }

    /// Fails unless an NPU's instructions need just these sizes, which a generated wrapper has recorded.
    pub fn expect_least_sizes(&self, expected: &[u64]) -> Result<(), Error> {
        let sizes = self.program.as_ref().and_then(NpuProgram::least_sizes);
        if sizes.as_deref() == Some(expected) {
            return Ok(());
        }
        let sizes =
            sizes.map_or("sizes that are not known".into(), |sizes| format!("{sizes:?} bytes"));
        let message =
            format!("{} needs buffers of {sizes}, and the host expects {expected:?}", self.title);
        Err(Error::usage(message).with_fix("run `xclmatch generate host` again"))
    }
}

/// Returns where the buffers for a parameter go, for the units of one group.
fn site<'a>(group: &'a UnitGroup, parameter: &'a Parameter) -> Result<Site<'a>, Error> {
    let UnitGroup { device, banks, card, .. } = group;
    let banks = banks[parameter.place].clone();
    let memory_group = group.memory_group(parameter.place)?;
    let is_npu = card.device().family == Family::Npu;
    let placement = if is_npu { Placement::Host } else { Placement::in_banks(&banks) };
    Ok(Site { title: &parameter.title, card, device, banks, memory_group, placement })
}

impl fmt::Debug for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Launcher").field(&self.title).finish()
    }
}
