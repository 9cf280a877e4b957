//! Follows what instructions do to the shims, which are the only tiles that reach the host's memory.

use super::channel::{Address, COLUMNS, Channel, Channels};
use super::descriptor::{ADDRESS_WORD, Descriptor, Target, WORDS};
use super::footprint::{BufferUse, Footprint};
use super::pdi;
use crate::limits;

const DESCRIPTORS: usize = 16;
const FIRST_DESCRIPTOR: u32 = 0x1_d000;
/// A write to one of these starts a descriptor on the channel of that number.
const QUEUES: [u32; 4] = [0x1_d204, 0x1_d20c, 0x1_d214, 0x1_d21c];
/// After this many transfers, a descriptor has been through all its iterations.
const EVERY_ITERATION: u64 = 64;

/// The shims of an array, with all that they have been told to transfer so far.
#[derive(Default)]
pub(super) struct Shims {
    /// The descriptors of each column, up to the last column that has been written to.
    columns: Vec<[Descriptor; DESCRIPTORS]>,
    buffers: Vec<BufferUse>,
    started: Channels,
    transfers: u64,
    /// Whether the instructions make routes of their own, so that their binary's do not count.
    pub sets_routes: bool,
    /// Whether the instructions have used the scratchpad.
    pub takes_parameters: bool,
    /// The first reason for which the buffers cannot be known.
    doubt: Option<String>,
}

/// Returns the number of the descriptor that a register belongs to, and the word of it.
fn place_in_descriptor(address: Address) -> Option<(usize, usize)> {
    let word = address.register.checked_sub(FIRST_DESCRIPTOR)? as usize / 4;
    (address.is_in_shim() && word < DESCRIPTORS * WORDS).then_some((word / WORDS, word % WORDS))
}

impl Shims {
    /// Sets those bits of a register in a shim that the mask has.
    ///
    /// # Errors
    /// It fails past a limit, where the instructions are not to be followed any further.
    pub(super) fn write(&mut self, address: Address, mask: u32, value: u32) -> Result<(), String> {
        if let Some((number, word)) = place_in_descriptor(address) {
            self.descriptor(address.column, number)?.write(word, mask, value);
        } else if let Some(number) = QUEUES.iter().position(|&queue| queue == address.register) {
            self.start(Channel { column: address.column, number }, value & mask)?;
        } else if pdi::is_routing(address.register) {
            self.sets_routes = true;
        }
        Ok(())
    }

    /// Sets registers that follow each other.
    pub(super) fn write_block(&mut self, address: Address, values: &[u32]) -> Result<(), String> {
        // Nearly every block is one whole descriptor.
        if let (Some((number, 0)), Ok(words)) = (place_in_descriptor(address), values.try_into()) {
            *self.descriptor(address.column, number)? = Descriptor::new(words);
            return Ok(());
        }
        for (place, &value) in values.iter().enumerate() {
            self.write(address.after(place), u32::MAX, value)?;
        }
        Ok(())
    }

    /// Returns the descriptor whose address this register is. A patch of any other register, such as
    /// a length, leaves the buffers unknown.
    pub(super) fn patched(&mut self, address: Address) -> Result<Option<&mut Descriptor>, String> {
        let Some((number, ADDRESS_WORD)) = place_in_descriptor(address) else {
            self.doubt(|| format!("{address} gets its value only when the kernel is started"));
            return Ok(None);
        };
        self.descriptor(address.column, number).map(Some)
    }

    pub(super) fn descriptor(
        &mut self,
        column: usize,
        number: usize,
    ) -> Result<&mut Descriptor, String> {
        Ok(&mut self.column(column)?[number])
    }

    fn doubt(&mut self, reason: impl FnOnce() -> String) {
        self.doubt.get_or_insert_with(reason);
    }

    /// Returns the channels that have been started, unless the instructions make their own routes.
    pub(super) fn channels_to_route(&self) -> Option<Channels> {
        (!self.sets_routes).then_some(self.started)
    }

    pub(super) fn into_footprint(mut self) -> Footprint {
        if let Some(reason) = self.doubt {
            return Footprint::unknown(reason);
        }
        self.buffers.retain(|buffer| buffer.size() > 0);
        Footprint { buffers: Some(self.buffers), ..Footprint::default() }
    }

    fn column(&mut self, column: usize) -> Result<&mut [Descriptor; DESCRIPTORS], String> {
        if column >= COLUMNS {
            return Err(format!("they use column {column}, which no NPU has"));
        }
        if column >= self.columns.len() {
            self.columns.resize(column + 1, Default::default());
        }
        Ok(&mut self.columns[column])
    }

    /// Carries out the chain of descriptors that a write to a channel's queue starts.
    fn start(&mut self, channel: Channel, task: u32) -> Result<(), String> {
        let descriptors = self.column(channel.column)?;
        let mut chain = [0; DESCRIPTORS];
        let mut length = 0;
        let mut next = Some(task as usize & 0xf);
        while let Some(number) = next.filter(|number| !chain[..length].contains(number)) {
            chain[length] = number;
            length += 1;
            next = descriptors[number].next();
        }
        self.started.insert(channel);
        self.transfers += length as u64;
        limits::NPU_TRANSFERS.check(self.transfers).map_err(|limit| format!("they are {limit}"))?;

        // A chain that leads back into itself goes round for ever, and so is never repeated as a whole.
        let mut times = if next.is_some() { 1 } else { u64::from(task >> 16 & 0xff) + 1 };
        for &number in &chain[..length] {
            if next == Some(number) {
                times = EVERY_ITERATION;
            }
            self.transfer(channel, number, times)?;
        }
        Ok(())
    }

    fn transfer(&mut self, channel: Channel, number: usize, times: u64) -> Result<(), String> {
        let descriptor = &mut self.columns[channel.column][number];
        let title = || format!("descriptor {number} of column {}", channel.column);
        match descriptor.target {
            _ if !descriptor.is_written() => {
                self.doubt(|| format!("they start {}, which they have not written", title()));
            }
            _ if descriptor.is_empty() => {}
            None => self.doubt(|| format!("they start {}, which names no buffer", title())),
            Some(Target::Internal) => {}
            Some(Target::Buffer { index, offset }) => {
                let end = offset.saturating_add(descriptor.carry_out(times));
                let buffer = self.buffer(index)?;
                if channel.writes_to_host() {
                    buffer.written = buffer.written.max(end);
                } else {
                    buffer.read = buffer.read.max(end);
                }
            }
        }
        Ok(())
    }

    fn buffer(&mut self, index: u64) -> Result<&mut BufferUse, String> {
        let count = index.saturating_add(1);
        limits::NPU_BUFFERS.check(count).map_err(|limit| format!("they are {limit}"))?;
        for index in self.buffers.len()..count as usize {
            self.buffers.push(BufferUse { index, read: 0, written: 0 });
        }
        Ok(&mut self.buffers[index as usize])
    }
}
