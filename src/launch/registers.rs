//! The registers of a compute unit that XRT does not start.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use xclbin::{Kernel, UnitLayout};
use zerocopy::IntoBytes;

use super::arguments::{ArgumentValue, KernelArgument, Plain};
use super::buffer::Buffer;
use super::card::LoadedCard;
use super::design::Design;
use super::parameter::Parameter;
use super::shim::OpenUnit;
use super::storage::Storage;
use super::target::Target;
use super::untyped::Site;
use super::xrt::{self, Placement};
use crate::error::Error;
use crate::text;

/// The registers of one user-managed compute unit, by the names and offsets in its binary. It keeps
/// its card programmed and leased.
///
/// What the registers mean is up to the design, so nothing here knows when the unit runs. Wait for
/// the unit's own sign that it has ended before you read its buffers, replace them or drop this.
///
/// ```no_run
/// # let cards = xclmatch::Request::new("counter").load_native()?;
/// let mut counter = cards[0].registers("counter")?;
/// let out = counter.buffer("out", &[0u32; 16])?;
/// counter.write("out", &out)?;
/// counter.write("count", 16)?;
/// counter.write_at(0x0, 1)?;
/// while counter.read_at(0x0)? & 2 == 0 {}
/// println!("{:?}", out.to_vec()?);
/// # Ok::<(), xclmatch::Error>(())
/// ```
pub struct Registers {
    opened: OpenUnit,
    /// The buffer whose address each argument holds, by the argument's index.
    buffers: BTreeMap<u64, Arc<Storage>>,
    parameters: Vec<Parameter>,
    unit: UnitLayout,
    device: Arc<xrt::Device>,
    card: Arc<LoadedCard>,
}

/// Returns the unit of this name, or else the only unit of the kernel of this name.
fn find_unit<'a>(design: &'a Design, name: &str) -> Result<(&'a Kernel, &'a UnitLayout), Error> {
    for kernel in design.binary.kernels.iter() {
        if let Some(unit) = kernel.layout.iter().find(|unit| unit.name == name) {
            return Ok((kernel, unit));
        }
    }
    let kernel = design.kernel(name)?;
    if let [unit] = &kernel.layout[..] {
        return Ok((kernel, unit));
    }
    let units = text::abridged_list(&kernel.compute_units, 8);
    Err(Error::usage(format!("`{name}` has the units {units}")).with_fix("name one of them"))
}

impl Registers {
    pub(crate) fn new(target: &Target, name: &str) -> Result<Self, Error> {
        let card = &target.card;
        let design = &card.designs[0];
        let (kernel, unit) = find_unit(design, name)?;
        if kernel.can_be_started() {
            let message = format!("XRT itself drives the registers of `{}`", kernel.name);
            return Err(Error::usage(message).with_fix("use a launcher"));
        }
        if unit.base_address.is_none() {
            return Err(Error::usage(format!(
                "{} is free-running, and has no registers",
                unit.name
            )));
        }
        let full_name = format!("{}:{{{}}}", kernel.name, unit.name);
        let context = design.open()?;
        let opened = OpenUnit::open(&context.xrt, &full_name);
        Ok(Self {
            opened: opened.map_err(|cause| card.refusal(&format!("open {}", unit.name), &cause))?,
            buffers: BTreeMap::new(),
            parameters: Parameter::all_of(kernel),
            unit: unit.clone(),
            device: Arc::clone(&context.xrt.device),
            card: Arc::clone(card),
        })
    }

    /// Returns a buffer with these elements, in a bank that the argument of this name is wired to.
    ///
    /// # Errors
    /// As for [`Launcher::buffer`](crate::Launcher::buffer).
    pub fn buffer<T: Plain>(&self, argument: &str, elements: &[T]) -> Result<Buffer<T>, Error> {
        let parameter = self.parameter(argument)?;
        parameter.check_memory("a buffer", T::TYPE)?;
        let wired = self.banks_of(parameter);
        let all_banks = &self.card.designs[0].binary.memory;
        let Some(index) =
            all_banks.iter().position(|bank| wired.iter().any(|name| bank.name == name))
        else {
            return Err(Error::usage(format!("{} is wired to no bank", parameter.title)));
        };
        let banks = vec![all_banks[index].name.to_string()];
        let site = Site {
            title: &parameter.title,
            card: &self.card,
            device: &self.device,
            placement: Placement::in_banks(&banks),
            banks,
            memory_group: index as u32,
        };
        site.filled(T::TYPE, elements.as_bytes()).map(Buffer::new)
    }

    /// Sets the argument of this name, with the checks of a launcher. A buffer's memory is kept until
    /// the argument is set again, and lends no slice until then.
    ///
    /// # Errors
    /// `ErrorKind::Usage` with the argument, what it takes and what it got; `ErrorKind::Device` when XRT
    /// refuses.
    pub fn write(&mut self, argument: &str, value: impl KernelArgument) -> Result<(), Error> {
        let parameter = self.parameter(argument)?;
        match value.given() {
            ArgumentValue::Buffer(element, storage, _) => {
                parameter.check_memory("a buffer", element)?;
                storage.check_card(&self.card, &parameter.title)?;
                let wired = self.banks_of(parameter);
                if !storage.lies_in(&wired) {
                    return Err(Error::usage(parameter.wrong_bank(&wired, &storage.banks)));
                }
                storage.ready_for_registers()?;
                self.write_words(parameter, storage.memory.address.as_bytes())?;
                self.buffers.insert(parameter.argument.index, Arc::clone(storage));
                Ok(())
            }
            scalar => self.write_words(parameter, &parameter.encode(&scalar)?),
        }
    }

    /// Reads the argument of this name as a `T`, which must be as wide as its registers.
    ///
    /// # Errors
    /// As for [`Registers::write`].
    pub fn read<T: Plain>(&self, argument: &str) -> Result<T, Error> {
        let parameter = self.parameter(argument)?;
        let size = parameter.register_bytes();
        if size_of::<T>().next_multiple_of(4) != size {
            let (title, given) = (&parameter.title, T::TYPE);
            return Err(Error::usage(format!("{title} has {size} bytes, unlike {given}")));
        }
        let mut value = T::new_zeroed();
        for (offset, bytes) in offsets(parameter).zip(value.as_mut_bytes().chunks_mut(4)) {
            bytes.copy_from_slice(&self.read_at(offset)?.to_le_bytes()[..bytes.len()]);
        }
        Ok(value)
    }

    /// Reads the register at an offset in bytes.
    ///
    /// # Errors
    /// `ErrorKind::Device` if the unit has no register there.
    pub fn read_at(&self, offset: u32) -> Result<u32, Error> {
        self.opened.read(offset).map_err(|cause| self.refusal("read", offset, &cause))
    }

    /// Writes the register at an offset in bytes.
    ///
    /// # Errors
    /// `ErrorKind::Usage` if the register holds a buffer's address, which only [`Registers::write`]
    /// sets; `ErrorKind::Device` if the unit has no register there.
    pub fn write_at(&mut self, offset: u32, word: u32) -> Result<(), Error> {
        for parameter in self.parameters.iter().filter(|parameter| parameter.is_buffer()) {
            if offsets(parameter).any(|own| own == offset) {
                let message = format!("{offset:#x} holds the address for {}", parameter.title);
                return Err(Error::usage(message).with_fix("give a buffer to `write`"));
            }
        }
        self.write_word(offset, word)
    }

    fn parameter(&self, name: &str) -> Result<&Parameter, Error> {
        Ok(&self.parameters[Parameter::find(&self.parameters, &self.unit.name, name)?])
    }

    fn banks_of(&self, parameter: &Parameter) -> Vec<String> {
        self.unit.banks(parameter.argument.index).into_iter().map(str::to_owned).collect()
    }

    fn write_words(&self, parameter: &Parameter, bytes: &[u8]) -> Result<(), Error> {
        for (offset, word) in offsets(parameter).zip(bytes.as_chunks().0) {
            self.write_word(offset, u32::from_le_bytes(*word))?;
        }
        Ok(())
    }

    fn write_word(&self, offset: u32, word: u32) -> Result<(), Error> {
        self.opened.write(offset, word).map_err(|cause| self.refusal("write", offset, &cause))
    }

    fn refusal(&self, verb: &str, offset: u32, cause: &str) -> Error {
        self.card.refusal(&format!("{verb} register {offset:#x} of {}", self.unit.name), cause)
    }
}

/// Returns the offset of each word of an argument.
fn offsets(parameter: &Parameter) -> impl Iterator<Item = u32> {
    let first = u32::try_from(parameter.argument.offset).unwrap_or(u32::MAX);
    (0..parameter.register_bytes() as u32).step_by(4).map(move |step| first.saturating_add(step))
}

impl fmt::Debug for Registers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Registers").field(&self.unit.name).field(&self.card.device().id).finish()
    }
}
