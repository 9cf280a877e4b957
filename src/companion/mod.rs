//! The files that go with a binary: an NPU's instructions, and a DPU's models.
//!
//! Their content says what they are. `scan::ownership` works out whose they are.

pub(crate) mod dpu;
pub(crate) mod instructions;
pub(crate) mod model;
mod stream;

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xclbin::{Digest, Footprint, NpuElf, spelled_enum};

pub use self::dpu::Dpu;
use self::instructions::Summary;
use self::model::{Model, SkipRead};
use crate::error::Error;
use crate::{limits, os, text};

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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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
    /// Tells instructions apart by their bytes. A model has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// The fingerprints of the DPUs that a model was compiled for, in hex.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fingerprints: Vec<String>,
    /// How much of each buffer instructions read and write.
    #[serde(flatten)]
    pub footprint: Footprint,
    /// Why it does not go with the binary or the DPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// What to do about that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    #[serde(skip)]
    pub(crate) content: Content,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) enum Content {
    /// It comes from saved JSON, and not from its file.
    #[default]
    Unread,
    Instructions(Summary),
    /// Git LFS has left a few lines of text in place of the file.
    Pointer,
    /// `is_checked` is set once a DPU's fingerprint has been compared with its own.
    Model {
        model: Result<Model, String>,
        is_checked: bool,
    },
}

/// Returns true if a file starts as the text that Git LFS puts in place of a large one.
pub(crate) fn is_lfs_pointer(head: &[u8]) -> bool {
    let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
    head.trim_ascii_start().starts_with(b"version https://git-lfs")
}

/// Reads a file that is within the limit for instructions.
pub(crate) fn read_whole(head: &[u8], size: u64, bytes: &mut dyn SkipRead) -> io::Result<Vec<u8>> {
    if size == head.len() as u64 {
        return Ok(head.into());
    }
    let mut whole = Vec::with_capacity(size as usize);
    bytes.take(size).read_to_end(&mut whole)?;
    Ok(whole)
}

impl Companion {
    /// Returns true if a file that starts so is worth reading as a companion.
    pub(crate) fn may_start_with(path: &Path, head: &[u8]) -> bool {
        stream::may_start_with(path, head)
            || NpuElf::is_magic(head)
            || model::may_start_with(path, head)
            || Self::is_pointer_to_one(path, head)
    }

    fn is_pointer_to_one(path: &Path, head: &[u8]) -> bool {
        is_lfs_pointer(head) && (Self::has_usual_name(path) || os::has_ending(path, &["elf"]))
    }

    pub(crate) fn is_pointer(&self) -> bool {
        matches!(self.content, Content::Pointer)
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
            let kind = if is_model { CompanionKind::Model } else { CompanionKind::Instructions };
            return Ok(Some(Self {
                fault: Some("it is a Git LFS pointer, not the file itself".into()),
                fix: Some("run `git lfs pull`".into()),
                digest: Some(Digest::of(head)),
                ..Self::new(kind, path, Content::Pointer, None)
            }));
        }
        if !NpuElf::is_magic(head) && model::may_start_with(path, head) {
            return Ok(model::read(path, size, bytes)?.map(|model| Self::of_model(path, model)));
        }
        Ok(match limits::NPU_CODE.check(size) {
            Ok(()) => Self::of_instructions(path, &read_whole(head, size, bytes)?),
            Err(limit) => Some(Self::past_limit(path, head, limit)),
        })
    }

    fn of_model(path: &Path, model: Result<Model, String>) -> Self {
        let damage = model.clone().err();
        let fingerprints = model.iter().flat_map(|model| &model.fingerprints);
        let fingerprints = fingerprints.map(|number| format!("{number:#x}")).collect();
        let content = Content::Model { model, is_checked: false };
        Self { fingerprints, ..Self::new(CompanionKind::Model, path, content, damage) }
    }

    fn new(kind: CompanionKind, path: &Path, content: Content, damage: Option<String>) -> Self {
        Self {
            kind,
            path: path.into(),
            description: content.description(),
            digest: None,
            fingerprints: Vec::new(),
            footprint: Footprint::default(),
            fix: damage.is_some().then(|| COPY_AGAIN.into()),
            fault: damage,
            content,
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
            Content::Unread => String::new(),
            Content::Instructions(summary) => summary.description(),
            Content::Pointer => "a Git LFS pointer".into(),
            Content::Model { model: Ok(model), .. } => model.to_string(),
            Content::Model { model: Err(damage), .. } => format!("a Vitis AI model: {damage}"),
        }
    }
}
