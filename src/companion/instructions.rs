//! A file of NPU instructions: what it holds, and whether it goes with a binary.

use std::io::Read;
use std::path::Path;

use xclbin::{
    AiePartition, Architecture, Channel, Channels, Description, Digest, Footprint, Instructions,
    Kernel, NpuElf,
};

use super::{Companion, CompanionKind, Content, stream};
use crate::error::Error;
use crate::{archive, input, limits, text};

/// What is kept of a file of instructions, besides the buffers that they use.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Summary {
    pub form: Form,
    /// The generation, where the file shows one that is known.
    pub generation: Option<Architecture>,
    /// The channels that need a route in the binary, where those are known.
    pub channels: Option<Channels>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Stream {
        words: usize,
        is_text: bool,
        has_header: bool,
    },
    /// `other_family` names a family of arrays that is neither AIE2 nor AIE2P.
    Elf {
        other_family: Option<&'static str>,
    },
}

impl Summary {
    pub(super) fn description(&self) -> String {
        let what = match self.form {
            Form::Stream { words, is_text, .. } => format!(
                "an NPU instruction stream of {}{}",
                text::count(words, "word"),
                if is_text { " in hex" } else { "" }
            ),
            Form::Elf { .. } => "an NPU program in ELF".into(),
        };
        format!("{what}, for {}", self.target().unwrap_or("a generation that it does not show"))
    }

    fn target(&self) -> Option<&'static str> {
        match self.form {
            Form::Elf { other_family: Some(family) } => Some(family),
            _ => self.generation.map(Architecture::models),
        }
    }
}

impl Companion {
    /// Returns the instructions in these bytes. `None` if they are none.
    pub(crate) fn of_instructions(path: &Path, bytes: &[u8]) -> Option<Self> {
        if !NpuElf::is_magic(bytes) {
            let stream = stream::Stream::read(bytes)?;
            let mut instructions = Instructions::of_stream(&stream.words);
            let has_header = stream.header.is_some();
            let form =
                Form::Stream { words: stream.words.len(), is_text: stream.is_text, has_header };
            let damage = stream.damage();
            if damage.is_some() {
                instructions.footprint = Footprint::default();
            }
            return Some(Self::summarising(path, form, stream.digest(), instructions, damage));
        }
        let (instructions, other_family, damage) = match NpuElf::parse(bytes) {
            Ok(elf) if elf.is_full() => return None,
            Ok(elf) => (elf.instructions()?, elf.other_family(), None),
            Err(cause) => {
                let damage = format!("the NPU program is cut short or damaged ({cause})");
                (Instructions::default(), None, Some(damage))
            }
        };
        let form = Form::Elf { other_family };
        Some(Self::summarising(path, form, Digest::of(bytes), instructions, damage))
    }

    /// Returns instructions that are too large to be read.
    pub(super) fn past_limit(path: &Path, head: &[u8], limit: limits::Exceeded) -> Self {
        let form = if NpuElf::is_magic(head) {
            Form::Elf { other_family: None }
        } else {
            Form::Stream { words: 0, is_text: false, has_header: false }
        };
        Self::summarising(
            path,
            form,
            Digest::default(),
            Instructions::default(),
            Some(limit.into()),
        )
    }

    fn summarising(
        path: &Path,
        form: Form,
        digest: Digest,
        Instructions { footprint, channels, generation, .. }: Instructions,
        damage: Option<String>,
    ) -> Self {
        let content = Content::Instructions(Summary { form, generation, channels });
        Self {
            footprint,
            digest: Some(digest),
            ..Self::new(CompanionKind::Instructions, path, content, damage)
        }
    }

    pub(crate) fn summary(&self) -> Option<&Summary> {
        match &self.content {
            Content::Instructions(summary) => Some(summary),
            _ => None,
        }
    }

    /// Returns true if the instructions cannot be those of a binary that occupies this partition.
    pub(crate) fn is_ruled_out_for(&self, partition: Option<&AiePartition>) -> bool {
        partition.is_some_and(|partition| {
            self.unrouted_channel(partition).is_some()
                || partition.generation.is_some_and(|own| self.other_target(own).is_some())
        })
    }

    /// Sets the fault of instructions that do not go with this binary.
    pub(crate) fn check_against_binary(&mut self, binary: &Description) {
        if let Some(partition) = &binary.aie {
            self.check_against_partition(partition);
        }
        // The first pointer is that to the instructions themselves.
        let data_buffers = |kernel: &Kernel| {
            kernel.args.iter().filter(|argument| argument.qualifier == "global").skip(1).count()
        };
        let kernels = binary.real_kernels().filter(|kernel| kernel.takes_instructions());
        let last_used = self.footprint.buffers.iter().flatten().map(|buffer| buffer.index).max();
        if let Some(declared) = kernels.map(data_buffers).max()
            && let Some(used) = last_used.filter(|&used| used >= declared)
            && self.fault.is_none()
        {
            self.fault = Some(format!(
                "the instructions use buffer {used}, counted from 0, and their kernel declares only \
                 {}, so XRT would crash",
                text::count(declared, "buffer")
            ));
            self.fix = Some(
                "give the design fewer buffers, or build its binary with an argument for each"
                    .into(),
            );
        }
    }

    fn check_against_partition(&mut self, partition: &AiePartition) {
        if let Some(generation) = partition.generation {
            self.check_generation(generation, "their binary");
        }
        if let (Some(channel), None) = (self.unrouted_channel(partition), &self.fault) {
            self.fault = Some(format!(
                "the instructions start the channel {channel}, which has no route in their binary, \
                 so a run would hang; they are from another build"
            ));
            self.fix = Some("build the binary and its instructions together".into());
        }
    }

    /// Sets the fault of instructions that are not for `wanted`. `other` names what is, as "the device".
    pub(crate) fn check_generation(&mut self, wanted: Architecture, other: &str) {
        if let Some(own) = self.other_target(wanted) {
            self.fault = Some(format!(
                "the instructions are for {own}, and {other} is for {}",
                wanted.models()
            ));
            self.fix = Some(format!(
                "build the binary and its instructions together; mlir-aie's word for that NPU is `{}`",
                wanted.mlir_aie_target()
            ));
        }
    }

    /// Returns what the instructions are for, if that is known and is not `wanted`.
    fn other_target(&self, wanted: Architecture) -> Option<&'static str> {
        self.summary()?.target().filter(|&own| own != wanted.models())
    }

    fn unrouted_channel(&self, partition: &AiePartition) -> Option<Channel> {
        self.summary()?.channels?.first_outside(partition.routes?)
    }

    /// Reads the instructions again, and gives them as XRT takes them. It fails unless they are still the
    /// ones that were scanned.
    pub(crate) fn read_instructions(&self) -> Result<Vec<u8>, Error> {
        let bytes = match archive::archive_of(&self.path) {
            None => input::read(&self.path, limits::NPU_CODE)?,
            Some(outer) => archive::read_one(outer, &self.path, |stream| {
                let mut bytes = Vec::new();
                stream.take(limits::NPU_CODE.max).read_to_end(&mut bytes)?;
                Ok(bytes)
            })?
            .unwrap_or_default(),
        };
        if Self::of_instructions(&self.path, &bytes).is_none_or(|now| now.digest != self.digest) {
            return Err(Error::input(&self.path, "the file changed after it was matched")
                .with_fix("load the design again"));
        }
        Ok(for_xrt(&bytes))
    }
}

/// Returns instructions as XRT takes them: a stream's words in binary, or the whole ELF.
pub(crate) fn for_xrt(bytes: &[u8]) -> Vec<u8> {
    match stream::Stream::read(bytes) {
        Some(stream) => stream.words.iter().flat_map(|word| word.to_le_bytes()).collect(),
        None => bytes.into(),
    }
}
