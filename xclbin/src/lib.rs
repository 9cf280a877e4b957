#![doc = include_str!("../README.md")]
#![deny(missing_docs)]
#![forbid(unsafe_code)]

mod aie;
mod board;
mod container;
mod description;
mod details;
pub mod device_tree;
mod digest;
mod elf;
mod error;
mod excerpt;
mod family;
mod flaws;
mod kernel;
mod layout;
pub mod limits;
mod names;
mod partition;
mod payload;
mod platform;
mod reader;
mod resources;
mod soc;
mod source;
mod spelling;
mod tables;
mod tags;
mod xml;

pub use aie::{
    AiePartition, BufferUse, Channel, Channels, Evidence, Footprint, Instructions, NpuElf,
    StreamHeader, TileUse, Tiles,
};
pub use board::{Board, die};
pub use container::{Section, is_magic};
pub use description::{Description, Format, Target};
pub use details::{Build, SystemClock};
pub use digest::Digest;
pub use elf::embedded;
pub use error::Error;
pub use excerpt::Excerpt;
pub use flaws::{BitstreamFlaw, ClockFlaw, Flaws, LONGEST_NAME, LayoutFlaw, MemoryFlaw};
pub use kernel::{Argument, Connection, Kernel, Port, UnitLayout, WorkGroups};
pub use names::{Architecture, Family, Processor, ShellUuid};
pub use payload::configuration_data;
pub use platform::PlatformName;
pub use reader::{Reader, describe, remains};
pub use resources::{Amounts, Resources, UnitResources};
pub use soc::Soc;
pub use source::Source;
pub use tables::{Clock, Memory};
