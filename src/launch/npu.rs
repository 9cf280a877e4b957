//! What a launcher does for an NPU: it supplies the instructions, and holds the buffers against them.

use std::path::Path;
use std::sync::Arc;

use xclbin::{BufferUse, Footprint, Format, Kernel};

use super::arguments::ArgumentValue;
use super::design::Design;
use super::execution::Value;
use super::parameter::Parameter;
use super::storage::{Access, Storage};
use super::units::Code;
use crate::companion::instructions::{Form, for_xrt};
use crate::device::Npu;
use crate::error::Error;
use crate::text;
use crate::text::terms::WRITABLE;

/// The opcode that has an NPU run a stream of instructions.
const RUN_STREAM: u64 = 3;

/// The instructions that a caller has chosen for a launcher.
#[derive(Clone, Copy)]
pub enum Instructions<'a> {
    /// The name of a file, its path, or a pattern.
    File(&'a str),
    /// A stream or an ELF that the program has made.
    Bytes(&'a [u8]),
}

/// A kernel on an NPU, whose caller passes nothing but data buffers.
pub(super) struct NpuProgram {
    /// The values of the arguments that come before those buffers.
    preamble: Preamble,
    /// What the instructions do to the buffers, where that is known.
    buffers: Option<Vec<BufferUse>>,
    /// The instructions, as errors name them.
    title: String,
}

enum Preamble {
    None,
    /// The opcode alone has a value, since XRT has the instructions already.
    ForElf,
    ForStream(Arc<Storage>),
}

impl NpuProgram {
    /// Finds the instructions of a kernel. Returns `None` for one whose caller passes all the arguments.
    ///
    /// `instance` picks one in a full ELF, and `choice` gives those of an xclbin.
    pub(super) fn find(
        design: &Design,
        kernel: &Kernel,
        instance: Option<&str>,
        choice: Option<Instructions>,
    ) -> Result<Option<(Self, Code)>, Error> {
        let binary = &design.binary;
        if choice.is_some() && !kernel.starts_with_instructions() {
            let message =
                format!("`{}` takes no file of instructions from a launcher", kernel.name);
            return Err(Error::usage(message).with_fix("give the launcher no instructions"));
        }
        if binary.format == Format::FullElf {
            return Self::of_instance(kernel, instance).map(Some);
        }
        if !kernel.starts_with_instructions() {
            return Ok(None);
        }
        let generation = design.device.npu().and_then(Npu::architecture);
        let file = match choice {
            Some(Instructions::Bytes(bytes)) => {
                binary.take_instructions(Path::new("the stream from memory"), bytes, generation)?
            }
            Some(Instructions::File(name)) => binary.choose_instructions(Some(name), generation)?,
            None => binary.choose_instructions(None, generation)?,
        };
        let bytes = match choice {
            Some(Instructions::Bytes(bytes)) => for_xrt(bytes),
            _ => file.read_instructions()?,
        };
        let code = match file.summary().map(|summary| summary.form) {
            Some(Form::Elf { .. }) => Code::Elf(bytes),
            Some(Form::Stream { has_header: true, .. }) => Code::Stream(bytes),
            _ => {
                let cause = "the stream has the old layout, and its binary takes the current one";
                let fix = "build the binary and its instructions together";
                return Err(Error::input(&file.path, cause).with_fix(fix));
            }
        };
        let title = text::path(&file.path).into();
        Ok(Some((Self::new(Preamble::ForElf, file.footprint, title)?, code)))
    }

    fn new(preamble: Preamble, footprint: Footprint, title: String) -> Result<Self, Error> {
        if footprint.takes_parameters {
            let message =
                format!("{title} takes parameters from a scratchpad, which a launcher cannot set");
            let fix = "build the design with constants in their place, or run it with XRT's own \
                       calls and set them through `xrt::run::get_ctrl_scratchpad_bo`";
            return Err(Error::usage(message).with_fix(fix));
        }
        Ok(Self { preamble, buffers: footprint.buffers, title })
    }

    fn of_instance(kernel: &Kernel, wanted: Option<&str>) -> Result<(Self, Code), Error> {
        let instance = match (wanted, &kernel.layout[..]) {
            (None, [only]) => Some(only),
            (_, all) => all.iter().find(|instance| Some(instance.name.as_str()) == wanted),
        };
        let full_name = |instance: &String| format!("{}:{instance}", kernel.name);
        let Some(instance) = instance else {
            let names = text::abridged_list(kernel.compute_units.iter().map(full_name), 32);
            return Err(Error::usage(format!("`{}` needs an instance", kernel.name))
                .with_fix(format!("ask for one of {names}")));
        };
        let title = full_name(&instance.name);
        let program = Self::new(Preamble::None, instance.footprint.clone(), title.clone())?;
        Ok((program, Code::Instance(title)))
    }

    /// Has each run pass this buffer as the instructions.
    pub(super) fn set_stream(&mut self, stream: Arc<Storage>) {
        self.preamble = Preamble::ForStream(stream);
    }

    /// Returns the values of the arguments that come before the data buffers.
    pub(super) fn preamble(&self) -> Vec<Value> {
        let number = |value: u64| Value::Scalar(value.to_le_bytes().into());
        match &self.preamble {
            Preamble::None => Vec::new(),
            Preamble::ForElf => vec![number(RUN_STREAM), number(0), number(0)],
            Preamble::ForStream(stream) => vec![
                number(RUN_STREAM),
                Value::Buffer(Arc::clone(stream), Access::Read),
                number(stream.memory.size as u64 / 4),
            ],
        }
    }

    pub(super) fn preamble_length(&self) -> usize {
        if matches!(self.preamble, Preamble::None) { 0 } else { 3 }
    }

    /// Returns true if it is known which buffers the instructions write.
    pub(super) fn knows_its_buffers(&self) -> bool {
        self.buffers.is_some()
    }

    /// Returns what the instructions do with the data buffer at this place, if they are known to use it.
    pub(super) fn access(&self, place: usize) -> Option<Access> {
        let used = self.buffers.iter().flatten().find(|used| used.index == place)?;
        Some(match (used.read, used.written) {
            (_, 0) => Access::Read,
            (0, _) => Access::Write,
            _ => Access::Unknown,
        })
    }

    /// Returns the least size in bytes of each data buffer, up to the last one that is used.
    pub(super) fn least_sizes(&self) -> Option<Vec<u64>> {
        self.buffers.as_deref().map(BufferUse::least_sizes)
    }

    /// Refuses a buffer that is missing, is too small, or would be written although it is only lent.
    pub(super) fn check(
        &self,
        parameters: &[Parameter],
        given: &[ArgumentValue],
    ) -> Result<(), Error> {
        let instructions = &self.title;
        for needed in self.buffers.iter().flatten() {
            let size = needed.size();
            let Some(Parameter { title, .. }) = parameters.get(needed.index) else {
                let declared = text::count(parameters.len(), "buffer");
                let message = format!(
                    "{instructions} uses buffer {}, and its kernel declares only {declared}",
                    needed.index
                );
                return Err(Error::usage(message)
                    .with_fix("build the binary and its instructions together"));
            };
            let Some((have, access)) =
                given.get(needed.index).and_then(ArgumentValue::size_and_access)
            else {
                let message = format!(
                    "{title} needs a buffer of {size} bytes for {instructions}, and got none"
                );
                let fix = "pass a buffer for it, and one for each argument before it";
                return Err(Error::usage(message).with_fix(fix));
            };
            if (have as u64) < size {
                let verb = if needed.written == size { "writes" } else { "reads" };
                let message = format!(
                    "{title} got a buffer of {have} bytes, and {instructions} {verb} {size} bytes of it"
                );
                let fix = "pass a larger buffer, or use instructions that were built for this size";
                return Err(Error::usage(message).with_fix(fix));
            }
            if needed.written > 0 && access == Access::Read {
                let message = format!(
                    "{title} got a buffer of {have} bytes that is read-only, and {instructions} \
                     writes {} bytes of it",
                    needed.written
                );
                return Err(Error::usage(message).with_fix(format!("pass it {WRITABLE}")));
            }
        }
        Ok(())
    }
}
