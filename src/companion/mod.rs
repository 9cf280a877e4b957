//! The files that go with a binary: an NPU's instructions, and a DPU's models.
//!
//! Their content says what they are. `scan::ownership` works out whose they are.

pub(crate) mod dpu;
pub(crate) mod model;
mod program;
mod stream;

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Serialize;
use xclbin::{Architecture, spelled_enum};

pub use self::dpu::Dpu;
use self::model::{Model, SkipRead};
use crate::error::Error;
use crate::{archive, input, limits, os, text};

spelled_enum! {
    /// What a companion is for.
    #[non_exhaustive]
    pub enum CompanionKind {
        /// What an NPU is told to do: an instruction stream, or a program in ELF.
        Instructions = "instructions",
        /// A Vitis AI model.
        Model = "model",
    }
}

const COPY_AGAIN: &str = "build it again, or copy it again from its source";

/// A file that a host program needs beside a binary.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Companion {
    /// What it is for.
    pub kind: CompanionKind,
    /// Where it was found.
    #[serde(serialize_with = "text::serialize_path")]
    pub path: PathBuf,
    /// What it is, in words.
    pub description: String,
    /// Why it does not go with the binary or the DPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// What to do about that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    #[serde(skip)]
    pub(crate) content: Content,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Content {
    /// `generation` is missing where the stream's layout or its generation is not a known one.
    Stream {
        generation: Option<Architecture>,
        is_text: bool,
        words: u64,
        digest: u64,
    },
    Program {
        digest: u64,
    },
    /// Git LFS has left a few lines of text in place of the file.
    Pointer {
        digest: u64,
    },
    /// `is_checked` is set once a DPU's fingerprint has been compared with its own.
    Model {
        model: Result<Model, String>,
        is_checked: bool,
    },
}

/// Tells contents apart within one run. It is not made to withstand an attacker.
pub(crate) fn digest(earlier: u64, bytes: &[u8]) -> u64 {
    foldhash::quality::FixedState::with_seed(earlier).hash_one(bytes)
}

/// Returns true if a file starts as the text that Git LFS puts in place of a large one.
pub(crate) fn is_lfs_pointer(head: &[u8]) -> bool {
    let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
    head.trim_ascii_start().starts_with(b"version https://git-lfs")
}

/// Reads a file of instructions whole, or names the limit that it is past.
fn read_whole(size: u64, bytes: &mut dyn SkipRead) -> io::Result<Result<Vec<u8>, String>> {
    if let Err(exceeded) = limits::INSTRUCTIONS.check(size) {
        return Ok(Err(exceeded.into()));
    }
    let mut whole = Vec::new();
    bytes.take(size).read_to_end(&mut whole)?;
    Ok(Ok(whole))
}

impl Companion {
    /// Returns true if a file that starts so is worth reading as a companion.
    pub(crate) fn may_start_with(path: &Path, head: &[u8]) -> bool {
        stream::may_start_with(path, head)
            || program::may_start_with(head)
            || model::may_start_with(path, head)
            || Self::is_pointer_to_one(path, head)
    }

    fn is_pointer_to_one(path: &Path, head: &[u8]) -> bool {
        is_lfs_pointer(head) && (Self::has_usual_name(path) || os::has_ending(path, &["elf"]))
    }

    pub(crate) fn is_pointer(&self) -> bool {
        matches!(self.content, Content::Pointer { .. })
    }

    /// Returns true if a file of this name counts as a companion even when its content is damaged.
    pub(crate) fn has_usual_name(path: &Path) -> bool {
        stream::has_stream_name(path) || model::has_model_name(path)
    }

    /// Reads a file that has passed [`Self::may_start_with`]. `None` if it is no companion after
    /// all.
    pub(crate) fn read(
        path: &Path,
        head: &[u8],
        size: u64,
        bytes: &mut dyn SkipRead,
    ) -> io::Result<Option<Self>> {
        if Self::is_pointer_to_one(path, head) {
            let is_model = model::has_model_name(path);
            let content = Content::Pointer { digest: digest(0, head) };
            return Ok(Some(Self {
                kind: if is_model { CompanionKind::Model } else { CompanionKind::Instructions },
                path: path.into(),
                description: content.description(),
                fault: Some("it is a Git LFS pointer, not the file itself".into()),
                fix: Some("run `git lfs pull`".into()),
                content,
            }));
        }
        let (kind, found) = if program::may_start_with(head) {
            (CompanionKind::Instructions, program::examine(read_whole(size, bytes)?))
        } else if model::may_start_with(path, head) {
            let found = model::read(path, size, bytes)?.map(|model| {
                let damage = model.clone().err();
                (Content::Model { model, is_checked: false }, damage)
            });
            (CompanionKind::Model, found)
        } else {
            (CompanionKind::Instructions, stream::examine(read_whole(size, bytes)?))
        };
        let Some((content, fault)) = found else { return Ok(None) };
        let fix = fault.is_some().then(|| COPY_AGAIN.into());
        let description = content.description();
        Ok(Some(Self { kind, path: path.into(), description, fault, fix, content }))
    }

    /// Tells instructions apart by their bytes. All models have the same.
    pub fn digest(&self) -> u64 {
        match self.content {
            Content::Stream { digest, .. }
            | Content::Program { digest }
            | Content::Pointer { digest } => digest,
            Content::Model { .. } => 0,
        }
    }

    /// Sets the fault of a stream that is not for `wanted`. `other` names what is, as "its binary".
    pub(crate) fn check_generation(&mut self, wanted: Architecture, other: &str) {
        if let Content::Stream { generation: Some(own), .. } = self.content
            && own != wanted
        {
            self.fault = Some(format!(
                "the instructions are for {}, and {other} is for {}",
                own.models(),
                wanted.models()
            ));
            self.fix = Some(format!(
                "build the binary and its instructions together; mlir-aie's word for that NPU is `{}`",
                wanted.mlir_aie_target()
            ));
        }
    }

    /// Sets the fault of a model that would not run on this DPU.
    pub(crate) fn check_against_dpu(&mut self, dpu: &Dpu) {
        let Content::Model { model: Ok(model), is_checked } = &mut self.content else { return };
        *is_checked = !dpu.fingerprints.is_empty();
        self.fault = dpu.objection_to(model).map(|fault| text::printable(&fault).into_owned());
        self.fix = self.fault.is_some().then(|| dpu.how_to_compile());
    }

    /// Sets the fault of a model for another kind of DPU than these kernels are. That takes no
    /// fingerprint, since both names start with the kind, such as `DPUCZDX8G`.
    pub(crate) fn check_against_kernels(&mut self, kernels: &BTreeSet<String>) {
        let Content::Model { model: Ok(model), .. } = &self.content else { return };
        let kind = |name: &String| {
            name.get(..9).filter(|kind| kind.starts_with("DPUC")).map(str::to_owned)
        };
        let Some(kinds) = kernels.iter().map(kind).collect::<Option<Vec<String>>>() else { return };
        let other = model.targets.iter().filter_map(kind).find(|own| !kinds.contains(own));
        if let (Some(other), None) = (other, &self.fault) {
            let kinds = text::abridged_list(kinds, 4);
            let fault = format!("the model is for a {other}, and its binary holds a {kinds}");
            self.fault = Some(text::printable(&fault).into_owned());
            self.fix = Some("compile it again with the arch.json of that DPU".into());
        }
    }

    /// Returns true for a compiled model that may not run, for all that is known.
    pub fn is_unchecked_model(&self) -> bool {
        let Content::Model { model: Ok(model), is_checked: false } = &self.content else {
            return false;
        };
        self.fault.is_none() && !model.fingerprints.is_empty()
    }

    /// Its fault, with the fix.
    pub fn problem(&self) -> Option<Error> {
        Some(Error::input(&self.path, self.fault.as_ref()?).with_fix(self.fix.as_ref()?))
    }
}

impl Content {
    fn description(&self) -> String {
        match self {
            Content::Stream { generation, is_text, words, .. } => format!(
                "an NPU instruction stream of {}{}, for {}",
                text::count(*words as usize, "word"),
                if *is_text { " in hex" } else { "" },
                generation.map_or("a generation that it does not show", Architecture::models),
            ),
            Content::Program { .. } => {
                "an NPU program in ELF, which does not show its generation".into()
            }
            Content::Pointer { .. } => "a Git LFS pointer".into(),
            Content::Model { model: Ok(model), .. } => model.to_string(),
            Content::Model { model: Err(damage), .. } => format!("a Vitis AI model: {damage}"),
        }
    }
}

/// Reads a stream again, and gives its words if it is still the one that was scanned.
pub(crate) fn read_stream(file: &Companion) -> Result<Vec<u32>, Error> {
    if !matches!(file.content, Content::Stream { .. }) {
        return Err(Error::input(
            &file.path,
            "a launcher supplies an instruction stream, and this is an ELF",
        )
        .with_fix("build the design with an insts.bin, or make XRT's calls through `load_with`"));
    }
    let bytes = match archive::archive_of(&file.path) {
        None => input::read(&file.path, limits::INSTRUCTIONS)?,
        Some(outer) => archive::read_one(outer, &file.path, |stream| {
            let mut bytes = Vec::new();
            stream.take(limits::INSTRUCTIONS.max).read_to_end(&mut bytes)?;
            Ok(bytes)
        })?
        .unwrap_or_default(),
    };
    let words = stream::words(&bytes);
    match stream::examine(Ok(bytes)) {
        Some((content, None)) if content == file.content => Ok(words),
        _ => Err(Error::input(&file.path, "the file changed after it was matched")
            .with_fix("load the design again")),
    }
}
