//! What a binary needs of an AI engine array, and what an NPU's instructions do with it.
//!
//! This file reads AIE_PARTITION and AIE_METADATA. `pdi`, `code` and `tiles` read the images in the first of
//! those. `stream` takes each `operation` of some instructions, and follows it through `shim` and
//! `descriptor` to the buffers that it uses. `elf` and `full_elf` read the two kinds of ELF.

mod channel;
mod code;
mod descriptor;
mod elf;
mod footprint;
pub(crate) mod full_elf;
mod operation;
mod pdi;
mod shim;
mod stream;
mod tiles;
mod window;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use zerocopy::little_endian::{U16, U64};

pub use self::channel::{Channel, Channels};
pub use self::elf::NpuElf;
pub use self::footprint::{BufferUse, Footprint};
pub use self::stream::{Instructions, StreamHeader};
pub use self::tiles::{TileUse, Tiles};
use self::window::Window;
use crate::container::{Container, Kind};
use crate::layout::{AieHeader, Pdi, PdiGroup};
use crate::{Architecture, Description, Digest, Error, Kernel, details, limits, spelled_enum};

/// The part of an AI engine array that a binary occupies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct AiePartition {
    /// Its width in columns.
    pub columns: u16,
    /// Its operations per cycle.
    pub operations_per_cycle: u32,
    /// What its metadata calls the array: 3 for npu1, 4 for npu4 to npu6. It may be absent or wrong.
    pub hw_gen: Option<u32>,
    /// The generation of NPU that it was compiled for, where that can be told.
    pub generation: Option<Architecture>,
    /// What tells.
    pub evidence: Evidence,
    /// The family of arrays that a full ELF names, if that is neither AIE2 nor AIE2P.
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub other_family: Option<&'static str>,
    /// The channels to the host that it gives a route, where its one PDI settles that.
    #[serde(skip)]
    pub routes: Option<Channels>,
    /// The tiles that it uses, where its PDIs show them.
    #[serde(skip)]
    pub tiles: Option<Tiles>,
}

spelled_enum! {
    /// What shows the generation of an NPU binary, the strongest first.
    pub enum Evidence {
        /// The instructions of its cores.
        Code = "code",
        /// Its `hw_gen` and its start columns, which agree.
        Metadata = "metadata",
        /// The headers of its instruction streams, which agree.
        Instructions = "instructions",
        /// It reaches past npu1's last column, which rules out that generation and proves none.
        Geometry = "geometry",
        /// Nothing.
        None = "none",
    }
}

const NPU1_COLUMNS: u32 = 5;

impl AiePartition {
    /// Returns the generation and the evidence for it, as a phrase about the binary.
    pub fn grounds(&self) -> String {
        if let Some(family) = self.other_family {
            return format!("its header says that it is for an array of the {family} family");
        }
        match (self.generation, self.evidence) {
            (Some(own), Evidence::Instructions) => {
                format!("its instructions are for {}", own.models())
            }
            (Some(own), Evidence::Code) => {
                format!("its cores' code is {own}, for {}", own.models())
            }
            (Some(own), _) => format!("its hw_gen and start columns are those of {}", own.models()),
            (None, Evidence::Geometry) => "it reaches past the last column of npu1".into(),
            (None, _) => "neither code nor metadata shows its generation".into(),
        }
    }
}

pub(crate) fn read(container: &Container, binary: &mut Description) -> Result<(), Error> {
    let Some(section) = container.first(Kind::AIE_PARTITION).filter(|section| section.size > 0)
    else {
        return Ok(());
    };
    let mut window = Window::new(container, section);
    let header = window.get::<AieHeader>(0)?;
    let starts = window.array::<U16>(header.start_columns)?;
    let pdis = window.array::<Pdi>(header.pdis)?;
    let columns = header.columns.get();
    let Images { code, routes, tiles, digest } = Images::read(&window, columns, &pdis)?;
    find_pdis(&mut window, &pdis, Arc::make_mut(&mut binary.kernels))?;

    let hw_gen = hw_gen(container, &mut binary.notes)?;
    let last_start = starts.iter().map(|start| u32::from(start.get())).max();
    let is_too_wide = last_start.unwrap_or(0) + u32::from(columns) > NPU1_COLUMNS;
    let has_column_0 = starts.iter().any(|start| start.get() == 0);
    let (generation, evidence) = match hw_gen {
        _ if code.is_some() => (code, Evidence::Code),
        Some(4) if has_column_0 => (Some(Architecture::Aie2p), Evidence::Metadata),
        _ if is_too_wide => (None, Evidence::Geometry),
        Some(3) if !starts.is_empty() && !has_column_0 => {
            (Some(Architecture::Aie2), Evidence::Metadata)
        }
        _ => (None, Evidence::None),
    };
    let operations_per_cycle = header.operations_per_cycle.get();
    binary.aie = Some(AiePartition {
        columns,
        operations_per_cycle,
        hw_gen,
        generation,
        evidence,
        other_family: None,
        routes,
        tiles: tiles.and_then(Tiles::if_any),
    });
    binary.code_digest = digest;
    Ok(())
}

fn hw_gen(container: &Container, notes: &mut Vec<String>) -> Result<Option<u32>, Error> {
    #[derive(Deserialize)]
    struct Document {
        aie_metadata: Option<Metadata>,
    }
    #[derive(Deserialize)]
    struct Metadata {
        driver_config: Option<Value>,
    }
    let document = details::json::<Document>(container, Kind::AIE_METADATA, notes)?;
    let config = document.and_then(|document| document.aie_metadata?.driver_config);
    Ok(config.and_then(|config| crate::spelling::scalar(&config["hw_gen"]).parse().ok()))
}

/// What the images of a binary's PDIs show.
#[derive(Default)]
struct Images {
    code: Option<Architecture>,
    routes: Option<Channels>,
    tiles: Option<Tiles>,
    /// Tells this code from other code. Only the images count, since the UUIDs of the PDIs change
    /// with each build.
    digest: Option<Digest>,
}

impl Images {
    fn read(window: &Window, columns: u16, pdis: &[Pdi]) -> Result<Self, Error> {
        let mut images = Self { tiles: Some(Tiles::default()), ..Self::default() };
        let mut unread = window.size();
        for pdi in pdis {
            let (start, end) = window.place::<u8>(pdi.image)?;
            // Images that overlap are no code that can be compared, and reading them has no end.
            let Some(rest) = unread.checked_sub(end - start) else {
                return Ok(Self { code: images.code, ..Self::default() });
            };
            unread = rest;
            let image = window.whole(start, end)?;
            images.code = images.code.or_else(|| code::architecture(&image));
            images.tiles = images.tiles.and_then(|tiles| tiles.and(&image));
            if pdis.len() == 1 {
                images.routes = pdi::routed_channels(&image);
            }
            if !image.is_empty() {
                let earlier = images.digest.unwrap_or(Digest(columns.into()));
                images.digest = Some(earlier.and(&image));
            }
        }
        Ok(images)
    }
}

/// Clears the wanted id of each kernel that some PDI serves.
fn find_pdis(window: &mut Window, pdis: &[Pdi], kernels: &mut [Kernel]) -> Result<(), Error> {
    let mut ids = BTreeSet::new();
    let mut entries = 0;
    let is_open = |kernel: &Kernel, ids: &BTreeSet<u64>| {
        kernel.missing_pdi.is_some_and(|id| !ids.contains(&id))
    };
    for pdi in pdis {
        if !kernels.iter().any(|kernel| is_open(kernel, &ids)) {
            break;
        }
        for group in window.array::<PdiGroup>(pdi.groups)? {
            let served = window.array::<U64>(group.kernel_ids)?;
            entries += 1 + served.len();
            limits::NPU_KERNEL_IDS.check(entries)?;
            ids.extend(served.iter().map(|id| id.get()));
        }
    }
    for kernel in kernels {
        kernel.missing_pdi = kernel.missing_pdi.filter(|id| !ids.contains(id));
    }
    Ok(())
}
