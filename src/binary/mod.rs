//! A binary that a scan has found: its description, and what lay around it.

pub(crate) mod app;
pub(crate) mod file;
pub(crate) mod firmware;
pub(crate) mod in_memory;
mod instructions;
mod unpacked;

use std::hash::{BuildHasher, Hash, Hasher};
use std::mem;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};
use xclbin::{Description, Digest, Family, Format, Kernel, Reader, Source};

use self::app::App;
use self::file::{BootImage, PACKAGE_ENDINGS};
use self::in_memory::InMemory;
#[doc(hidden)]
pub use self::unpacked::Unpacked;
pub use crate::archive::paths::archive_of;
#[doc(hidden)]
pub use crate::archive::paths::as_unpacked;
use crate::companion::Companion;
use crate::error::Error;
use crate::{os, text};

/// A binary, where it was found, and the files that go with it. It dereferences to its description.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Binary {
    /// Where it was found. A binary inside an executable has `@0x<offset>` appended, and one
    /// inside an archive is `dist.tar.gz!/lib/a.xclbin`.
    #[serde(serialize_with = "text::serialize_path")]
    pub path: PathBuf,
    /// The executable or library that holds it, if it is not a file of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub embedded: Option<Embedding>,
    /// The file that stands for this one, where the scan found several copies of its build.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy_of: Option<String>,
    /// What its bytes say.
    #[serde(flatten)]
    pub description: Description,
    /// The instructions and the models that a scan has found to go with it.
    pub companions: Vec<Companion>,
    /// Why dfx-mgr could not load the folder of an edge app that it lies in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_fault: Option<String>,
    /// Further instructions that may be its own, for all that their names and routes show.
    #[serde(skip)]
    pub possible_instructions: Arc<[Companion]>,
    /// A different build that the scan has found with the same UUID.
    #[serde(skip)]
    pub(crate) uuid_twin: Option<Twin>,
    /// What is kept of its kernels' arguments, if a scan has dropped those.
    #[serde(skip)]
    pub(crate) arguments_digest: u64,
    /// The patterns of `--design` that it matches.
    #[serde(skip)]
    pub(crate) designs: Vec<String>,
    /// If a pattern with wildcards is among those, the designs that it and its copies are builds of.
    #[serde(skip)]
    pub(crate) design_names: Vec<String>,
    /// The file of the outermost archive, if the binary is a member of one.
    #[serde(skip)]
    pub(crate) archive: Option<Box<Path>>,
    /// Its bytes, if a request was given them in place of a file.
    #[serde(skip)]
    pub(crate) in_memory: Option<InMemory>,
    /// The folder that an edge binary was found in.
    #[serde(skip)]
    pub(crate) app: Option<Box<App>>,
    /// The boot image that has been found to hold its bitstream.
    #[serde(skip)]
    pub(crate) boot_image: Option<BootImage>,
}

impl Deref for Binary {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.description
    }
}

impl DerefMut for Binary {
    fn deref_mut(&mut self) -> &mut Description {
        &mut self.description
    }
}

/// The other of two different builds with one UUID.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Twin {
    pub path: Box<Path>,
    /// Whether this binary's side reports the pair, so that it is reported once.
    pub is_reported_here: bool,
}

/// Where a binary lies inside a host executable or library.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Embedding {
    /// The executable or library.
    #[serde(serialize_with = "text::serialize_path")]
    pub file: PathBuf,
    /// Where the binary starts in it.
    pub offset: u64,
}

impl Binary {
    /// Describes a binary held in memory. `name` stands for its path, in errors too.
    ///
    /// # Errors
    /// `ErrorKind::Input` when the bytes are not a whole, sound binary.
    pub fn from_bytes(name: impl AsRef<Path>, bytes: &[u8]) -> Result<Self, Error> {
        Self::read(name.as_ref(), &bytes, &Reader::new())
    }

    pub(crate) fn read(path: &Path, source: &dyn Source, reader: &Reader) -> Result<Self, Error> {
        let mut description =
            reader.describe(source).map_err(|damage| file::explain(path, damage))?;
        if os::has_ending(path, &PACKAGE_ENDINGS) {
            description.format = Format::ShellPackage;
        }
        Ok(Self { path: path.into(), description, ..Self::default() })
    }

    /// Returns the file of the outermost archive, if the binary is a member of one.
    pub fn archive(&self) -> Option<&Path> {
        self.archive.as_deref()
    }

    /// Returns true for a binary that instructions or models can belong to.
    pub(crate) fn takes_companions(&self) -> bool {
        self.is_npu_xclbin() || self.has_dpu()
    }

    fn is_npu_xclbin(&self) -> bool {
        self.family == Family::Npu && self.format != Format::FullElf
    }

    /// Returns the problem of a binary that a scan has found to have the UUID of an earlier,
    /// different build.
    pub fn uuid_clash(&self) -> Option<Error> {
        self.uuid_twin
            .as_ref()
            .filter(|twin| twin.is_reported_here)
            .map(|twin| self.clash_with(twin))
    }

    pub(crate) fn clash_with(&self, twin: &Twin) -> Error {
        let message = format!(
            "differs from {} but has the same UUID {}; a card that holds one would keep it in place of the other",
            text::path(&twin.path),
            self.uuid
        );
        Error::input(&self.path, message)
            .with_fix("remove the stale file, or link it again to give it a UUID of its own")
    }

    /// Tells designs apart, by an NPU binary's code and instructions, and by any other's UUID.
    pub fn design_digest(&self) -> u64 {
        self.own_digest().0 ^ self.instructions_digest()
    }

    /// Like [`Self::design_digest`], whatever its instructions are.
    #[doc(hidden)]
    pub fn own_digest(&self) -> Digest {
        self.code_digest.unwrap_or_else(|| Digest::of(self.uuid.as_bytes()))
    }

    /// The start of its [`Self::design_digest`], for a person to compare and to give to `--design`.
    pub fn design_mark(&self) -> String {
        format!("{:06x}", self.design_digest() >> 40)
    }

    /// Returns true if both have the same kernels, with the same arguments and units.
    #[doc(hidden)]
    pub fn has_kernels_of(&self, other: &Self) -> bool {
        let mut kernels = self.kernels.iter().zip(other.kernels.iter());
        self.kernel_names().eq(other.kernel_names())
            && self.arguments_digest == other.arguments_digest
            && kernels.all(|(a, b)| (&a.args, &a.layout) == (&b.args, &b.layout))
    }

    /// Frees its kernels' arguments and ports, which are most of its memory. An NPU's arguments
    /// stay, since they show whether it takes instructions.
    pub(crate) fn drop_arguments(&mut self) {
        if self.family == Family::Npu {
            return;
        }
        let mut digest = FixedState::default().build_hasher();
        for kernel in Arc::make_mut(&mut self.description.kernels) {
            mem::take(&mut kernel.args).hash(&mut digest);
            kernel.ports = Vec::new();
        }
        self.arguments_digest = digest.finish();
    }

    /// Returns how many things its description lists, as a measure of the memory that it takes.
    pub(crate) fn parts(&self) -> usize {
        let of_kernel = |kernel: &Kernel| {
            let wires: usize = kernel.layout.iter().map(|unit| unit.connections.len()).sum();
            1 + kernel.args.len() + kernel.ports.len() + kernel.compute_units.len() + wires
        };
        self.sections.len() + self.memory.len() + self.kernels.iter().map(of_kernel).sum::<usize>()
    }

    /// Returns the file that holds its bytes, and where they start.
    pub(crate) fn location(&self) -> (&Path, u64) {
        self.embedded.as_ref().map_or((&self.path, 0), |place| (&place.file, place.offset))
    }
}
