//! The cards that a load hands back, and their compute units.

use std::ops::{Deref, DerefMut};

use super::handles::OpenCl;
use super::native::Native;
use super::reserved::Selection;
use crate::binary::Binary;
use crate::device::Device;
use crate::error::Error;
use crate::launch::{Instructions, Launcher, Target};

/// One of XRT's APIs, through which kernels can be launched.
trait Api: Sized {
    fn target(&self) -> &Target;

    /// Returns the name of each unit's kernel, the name of the unit, and handles for it alone.
    fn units(&self) -> Result<Vec<(String, String, Self)>, Error>;
}

impl Api for OpenCl {
    fn target(&self) -> &Target {
        &self.target
    }

    fn units(&self) -> Result<Vec<(String, String, Self)>, Error> {
        self.split()
    }
}

impl Api for Native {
    fn target(&self) -> &Target {
        &self.target
    }

    fn units(&self) -> Result<Vec<(String, String, Self)>, Error> {
        self.split()
    }
}

/// A device that holds its binary. It dereferences to its handles, which are those of
/// [`OpenCl`] unless the request has asked for others.
///
/// Once it is gone, with every unit, launcher, buffer and run of it, the handles are released and
/// then the lease ends.
#[derive(Debug)]
pub struct Card<Handles = OpenCl> {
    pub(super) handles: Handles,
    pub(super) selection: Selection,
}

impl<Handles> Card<Handles> {
    /// Returns the device, its binary, and the reason for the choice.
    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    /// Returns the device. Its `id` is its PCI address, where it has one.
    pub fn device(&self) -> &Device {
        &self.selection.device
    }

    /// Returns the description of the bytes that it was given. Of several designs, this is the first.
    pub fn binary(&self) -> &Binary {
        &self.selection.binary
    }

    /// Returns why the binary fits, and why it was preferred where there was a choice.
    pub fn reason(&self) -> &str {
        &self.selection.reason
    }
}

#[allow(private_bounds)]
impl<Handles: Api> Card<Handles> {
    /// Makes buffers for any kernel of the binary, and runs it on whichever unit can reach them. For
    /// an mlir-aie design, the launcher supplies the opcode, the instructions and their count. In a
    /// full ELF, a kernel that has several instances is named with one, as in `main:sequence`.
    ///
    /// # Errors
    /// It fails if the binary has no such kernel, if XRT refuses it, for a kernel that is free-running
    /// or user-managed, and for a design without exactly one sound file of instructions.
    pub fn launcher(&self, kernel: &str) -> Result<Launcher, Error> {
        self.target().launcher(Some(kernel), None)
    }

    /// Like [`Card::launcher`], for an mlir-aie design that has several files of instructions.
    /// `instructions` is the name of one, its path, or a pattern such as `*m128*`.
    ///
    /// # Errors
    /// As there, and `ErrorKind::Usage` with a list of the files unless exactly one matches.
    pub fn launcher_with(&self, kernel: &str, instructions: &str) -> Result<Launcher, Error> {
        self.target().launcher(Some(kernel), Some(Instructions::File(instructions)))
    }

    /// Like [`Card::launcher`], with a stream or an ELF that the program has made. Those get the checks
    /// of a file.
    ///
    /// # Errors
    /// As there.
    pub fn launcher_with_bytes(
        &self,
        kernel: &str,
        instructions: &[u8],
    ) -> Result<Launcher, Error> {
        self.target().launcher(Some(kernel), Some(Instructions::Bytes(instructions)))
    }

    /// Returns what the other languages make their launchers from.
    #[doc(hidden)]
    pub fn target(&self) -> &Target {
        self.handles.target()
    }

    /// Returns each compute unit that XRT can start. Under OpenCL, each unit of the wanted kernels is a
    /// sub-device.
    ///
    /// # Errors
    /// It fails when XRT refuses, or splits the card otherwise than the binary says.
    pub fn units(&self) -> Result<Vec<Unit<Handles>>, Error> {
        let mut units = Vec::new();
        for (kernel_name, name, handles) in self.handles.units()? {
            units.push(Unit { handles, name, kernel_name });
        }
        Ok(units)
    }
}

impl Card<Native> {
    /// Returns one of the designs that an NPU holds, as a card of its own. `name` is the pattern that the
    /// request has given it. All the designs of a card share its buffers.
    ///
    /// # Errors
    /// `ErrorKind::Usage` with a list of the designs, unless exactly one has that name.
    pub fn design(&self, name: &str) -> Result<Self, Error> {
        let mut handles = self.handles.clone();
        handles.target = handles.target.of_design(Some(name))?;
        let place = handles.target.chosen()?;
        let binary = handles.designs[place].binary.clone();
        let reason = self.selection.reasons[place].clone();
        Ok(Self { handles, selection: Selection { binary, reason, ..self.selection.clone() } })
    }

    /// Opens the registers of a user-managed unit. `name` is the unit's, or that of a kernel with one
    /// unit.
    ///
    /// # Errors
    /// It fails if the binary has no such unit, if XRT itself starts that unit or it has no
    /// registers, and if XRT refuses, as it does while they are open elsewhere.
    #[cfg(feature = "xrt")]
    pub fn registers(&self, name: &str) -> Result<crate::launch::Registers, Error> {
        crate::launch::Registers::new(self.target(), name)
    }
}

impl<Handles> Deref for Card<Handles> {
    type Target = Handles;

    fn deref(&self) -> &Handles {
        &self.handles
    }
}

impl<Handles> DerefMut for Card<Handles> {
    fn deref_mut(&mut self) -> &mut Handles {
        &mut self.handles
    }
}

/// One compute unit. It keeps its card programmed and leased, and dereferences to handles that
/// reach this unit alone.
#[derive(Debug)]
pub struct Unit<Handles = OpenCl> {
    handles: Handles,
    name: String,
    kernel_name: String,
}

#[allow(private_bounds)]
impl<Handles: Api> Unit<Handles> {
    /// Returns the unit's name, such as `vadd_1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the name of its kernel.
    pub fn kernel_name(&self) -> &str {
        &self.kernel_name
    }

    /// Like [`Card::launcher`], with buffers in this unit's banks and runs on this unit alone.
    ///
    /// # Errors
    /// As there, and if this is no unit of that kernel.
    pub fn launcher(&self, kernel: &str) -> Result<Launcher, Error> {
        self.target().launcher(Some(kernel), None)
    }

    /// Returns what the other languages make their launchers from.
    #[doc(hidden)]
    pub fn target(&self) -> &Target {
        self.handles.target()
    }
}

impl<Handles> Deref for Unit<Handles> {
    type Target = Handles;

    fn deref(&self) -> &Handles {
        &self.handles
    }
}

/// The loaded cards, sorted by address. It is never empty, and works as a slice of them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cards<Handles = OpenCl> {
    pub(super) cards: Vec<Card<Handles>>,
    /// The cards that failed while others served every wanted kernel.
    pub failures: Vec<Error>,
    /// The doubts that did not stop the call, such as an old file that is damaged or a busy card.
    pub warnings: Vec<Error>,
}

impl<Handles> Deref for Cards<Handles> {
    type Target = [Card<Handles>];

    fn deref(&self) -> &Self::Target {
        &self.cards
    }
}

impl<Handles> IntoIterator for Cards<Handles> {
    type Item = Card<Handles>;
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.cards.into_iter()
    }
}

impl<'a, Handles> IntoIterator for &'a Cards<Handles> {
    type Item = &'a Card<Handles>;
    type IntoIter = std::slice::Iter<'a, Card<Handles>>;

    fn into_iter(self) -> Self::IntoIter {
        self.cards.iter()
    }
}
