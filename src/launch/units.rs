//! Groups a kernel's compute units by how they are wired to memory.
//!
//! Once XRT's kernel object is given a buffer that one of its units cannot reach, XRT drops that
//! unit from the object for good. Each group therefore gets a kernel object of its own.

use std::sync::{Arc, OnceLock};

use xclbin::{Format, Kernel};

use super::calls::XrtResult;
use super::card::LoadedCard;
use super::design::{Context, Design, KernelSlot, OpenKernel};
use super::xrt::{self, Command};
use crate::error::Error;
use crate::os::locked;

/// Compute units that are wired alike, and so can stand in for each other. The fields drop in the
/// order in which XRT wants them released.
pub(super) struct UnitGroup {
    opened: Arc<KernelSlot>,
    pub device: Arc<xrt::Device>,
    /// The name by which XRT opens the kernel on these units.
    name: String,
    /// An NPU's instructions, if XRT opens the kernel with them.
    elf: Option<Vec<u8>>,
    pub kernel: Kernel,
    pub units: Vec<String>,
    /// For each of the kernel's arguments, the banks that it is wired to.
    pub banks: Vec<Vec<String>>,
    /// XRT's number for each of those, once a buffer has needed it.
    memory_groups: Vec<OnceLock<u32>>,
    pub design: Arc<Design>,
    pub card: Arc<LoadedCard>,
}

impl UnitGroup {
    /// Returns true if the kernel takes or gives data by a stream, so that its runs have an order
    /// even where they share no buffer.
    pub(super) fn has_streams(&self) -> bool {
        self.kernel.args.iter().any(xclbin::Argument::is_stream)
    }

    /// Returns a command that is not running. `context` is that of the group's design.
    pub(super) fn take_command(&self, context: &Context) -> XrtResult<Command> {
        self.with_kernel(context, |open| {
            open.idle_commands.pop().map_or_else(|| Command::new(&open.kernel), Ok)
        })
    }

    /// Keeps a command that has completed. The caller still holds the context that it came from.
    pub(super) fn put_back(&self, command: Command) {
        if let Some(open) = &mut *locked(&self.opened) {
            open.idle_commands.push(command);
        }
    }

    /// Returns XRT's number for the banks of the argument at this place.
    pub(super) fn memory_group(&self, place: usize) -> Result<u32, Error> {
        // A full ELF has no banks.
        if self.design.binary.format == Format::FullElf {
            return Ok(0);
        }
        if let Some(&known) = self.memory_groups[place].get() {
            return Ok(known);
        }
        let argument = &self.kernel.args[place];
        let context = self.design.open()?;
        let found = self.with_kernel(&context, |open| open.kernel.memory_group(argument.index));
        let found = found.map_err(|cause| {
            let task = format!("find the bank of `{}` of {}", argument.name, self.kernel.name);
            self.card.refusal(&task, &cause)
        })?;
        Ok(*self.memory_groups[place].get_or_init(|| found))
    }

    fn with_kernel<T>(
        &self,
        context: &Context,
        work: impl FnOnce(&mut OpenKernel) -> XrtResult<T>,
    ) -> XrtResult<T> {
        let mut slot = locked(&self.opened);
        if let Some(open) = &mut *slot {
            return work(open);
        }
        let kernel = match &self.elf {
            Some(elf) => xrt::Kernel::open_with_elf(&context.xrt, &self.name, elf)?,
            None => xrt::Kernel::open(&context.xrt, &self.name)?,
        };
        context.adopt(&self.opened);
        work(slot.insert(OpenKernel { idle_commands: Vec::new(), kernel }))
    }
}

/// Where the instructions of a kernel come from.
pub(super) enum Code {
    /// The words of a stream, which go into a buffer that is one of the kernel's arguments.
    Stream(Vec<u8>),
    /// An ELF, with which XRT opens the kernel.
    Elf(Vec<u8>),
    /// The instance of this name, in the full ELF that the NPU holds.
    Instance(String),
}

/// A [`UnitGroup`] before its kernel is opened.
struct Wiring {
    units: Vec<String>,
    banks: Vec<Vec<String>>,
}

/// Opens the kernel once for each group of its units. If `only_units` names any, it opens just those.
pub(super) fn open_groups(
    card: &Arc<LoadedCard>,
    design: &Arc<Design>,
    kernel: &Kernel,
    only_units: &[&str],
    code: Option<&Code>,
) -> Result<Vec<Arc<UnitGroup>>, Error> {
    let context = design.open()?;
    let mut groups = Vec::new();
    for Wiring { units, banks } in wirings(kernel, only_units) {
        let name = match code {
            Some(Code::Instance(instance)) => instance.clone(),
            _ if units.len() == kernel.layout.len() => kernel.name.clone(),
            _ => format!("{}:{{{}}}", kernel.name, units.join(",")),
        };
        let group = UnitGroup {
            opened: Arc::default(),
            device: Arc::clone(&context.xrt.device),
            name,
            elf: if let Some(Code::Elf(elf)) = code { Some(elf.clone()) } else { None },
            kernel: kernel.clone(),
            units,
            banks,
            memory_groups: vec![OnceLock::new(); kernel.args.len()],
            design: Arc::clone(design),
            card: Arc::clone(card),
        };
        let opened = group.with_kernel(&context, |_| Ok(()));
        opened.map_err(|cause| design.refusal_to_open(&kernel.name, &cause))?;
        groups.push(Arc::new(group));
    }
    Ok(groups)
}

fn wirings(kernel: &Kernel, only_units: &[&str]) -> Vec<Wiring> {
    if kernel.layout.is_empty() {
        return vec![Wiring { units: Vec::new(), banks: vec![Vec::new(); kernel.args.len()] }];
    }
    let mut wirings: Vec<Wiring> = Vec::new();
    for unit in &kernel.layout {
        if !only_units.is_empty() && !only_units.contains(&unit.name.as_str()) {
            continue;
        }
        let mut banks = Vec::new();
        for argument in &kernel.args {
            banks.push(unit.banks(argument.index).into_iter().map(str::to_owned).collect());
        }
        // XRT runs a kernel with a mailbox only through an object that has one unit.
        match wirings.iter_mut().find(|known| known.banks == banks && !kernel.has_mailbox) {
            Some(known) => known.units.push(unit.name.clone()),
            None => wirings.push(Wiring { units: vec![unit.name.clone()], banks }),
        }
    }
    wirings
}
