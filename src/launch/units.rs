//! Groups a kernel's compute units by how they are wired to memory.
//!
//! Once XRT's kernel object is given a buffer that one of its units cannot reach, XRT drops that
//! unit from the object for good. Each group therefore gets a kernel object of its own.

use std::sync::{Arc, Mutex};

use xclbin::Kernel;

use super::card::LoadedCard;
use super::xrt::{self, Command, XrtResult};

/// Compute units that are wired alike, and so can stand in for each other. The fields drop in the
/// order in which XRT wants them released.
pub(super) struct UnitGroup {
    /// Commands that have completed. Making one takes several system calls, so they are used again.
    pub idle_commands: Mutex<Vec<Command>>,
    pub opened: xrt::Kernel,
    pub kernel: Kernel,
    pub units: Vec<String>,
    /// For each of the kernel's arguments, the banks that it is wired to.
    pub banks: Vec<Vec<String>>,
    pub card: Arc<dyn LoadedCard>,
}

impl UnitGroup {
    /// Returns true if the kernel takes or gives data by a stream, so that its runs have an order
    /// even where they share no buffer.
    pub(super) fn has_streams(&self) -> bool {
        self.kernel.args.iter().any(xclbin::Argument::is_stream)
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
    card: &Arc<dyn LoadedCard>,
    kernel: &Kernel,
    only_units: &[&str],
    code: Option<&Code>,
) -> XrtResult<Vec<Arc<UnitGroup>>> {
    let device = card.attach()?;
    let mut groups = Vec::new();
    for Wiring { units, banks } in wirings(kernel, only_units) {
        let name = if units.len() == kernel.layout.len() {
            kernel.name.clone()
        } else {
            format!("{}:{{{}}}", kernel.name, units.join(","))
        };
        let opened = match code {
            Some(Code::Instance(instance)) => xrt::Kernel::open(&device, instance)?,
            Some(Code::Elf(elf)) => xrt::Kernel::open_with_elf(&device, &name, elf)?,
            Some(Code::Stream(_)) | None => xrt::Kernel::open(&device, &name)?,
        };
        groups.push(Arc::new(UnitGroup {
            idle_commands: Mutex::default(),
            opened,
            kernel: kernel.clone(),
            units,
            banks,
            card: Arc::clone(card),
        }));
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
