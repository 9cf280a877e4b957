//! What the xocl and xclmgmt drivers check in a download. This is the oracle that the matcher is tested
//! against, so it shares no code with it and follows the drivers' own order. The table of cases in
//! `tests/suite/on_cards/drivers` holds it against the real ones.

use std::fs;
use std::path::Path;

pub const EPERM: i32 = 1;
pub const ENXIO: i32 = 6;
pub const EBUSY: i32 = 16;
pub const ENODEV: i32 = 19;
pub const EINVAL: i32 = 22;
pub const EDOM: i32 = 33;
pub const EDEADLK: i32 = 35;
pub const ENODATA: i32 = 61;
pub const EOPNOTSUPP: i32 = 95;
pub const EKEYREJECTED: i32 = 129;

/// The kinds of section that the virtual drivers read.
pub mod kind {
    pub const BITSTREAM: u64 = 0;
    pub const XML: u64 = 2;
    pub const MEMORY: u64 = 6;
    pub const CONNECTIVITY: u64 = 7;
    pub const IP_LAYOUT: u64 = 8;
    pub const CLOCKS: u64 = 11;
    pub const PARTIAL_PDI: u64 = 19;
    pub const PARTITION: u64 = 20;
    pub const GROUP_MEMORY: u64 = 26;
}

// These are the offsets of the header's fields.
const SIGNATURE_LENGTH: usize = 8;
const ROM_TIMESTAMP: usize = 320;
const XRT_MAJOR: usize = 330;
const UUID: std::ops::Range<usize> = 416..432;
const SECTION_COUNT: usize = 448;
const SECTION_TABLE: usize = 456;

/// The driver's view of one card.
#[derive(Debug)]
pub struct Shell {
    is_aws: bool,
    is_versal: bool,
    is_offline: bool,
    is_stuck: bool,
    rom_uuid: String,
    rom_timestamp: u64,
    interfaces: Vec<String>,
    is_secure: bool,
    loaded: String,
    has_clocks: bool,
    has_older_scheduler: bool,
    pub contexts: u32,
    pub has_buffers: bool,
    /// Whether the drivers are those of XRT 2.13, and not of 2.25.
    pub is_old: bool,
}

/// Why the drivers do not take a binary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Refusal {
    pub errno: i32,
    pub damage: Damage,
}

/// What a refusal does to the card.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Damage {
    None,
    LosesBinary,
    NeedsReset,
}

impl Shell {
    /// Reads the user function `address` of a host tree.
    pub fn read(root: &Path, address: &str) -> Self {
        let devices = root.join("sys/bus/pci/devices");
        let text = |name: String| {
            fs::read_to_string(devices.join(name)).unwrap_or_default().trim().to_owned()
        };
        let user = |name: &str| text(format!("{address}/{name}"));
        let slot = &address[..address.len() - 1];
        let kdsstat = user("kdsstat");
        let contexts = kdsstat.lines().find_map(|line| line.strip_prefix("contexts:"));
        Self {
            is_aws: user("vendor") == "0x1d0f",
            is_versal: user("rom.u.0/VBNV").starts_with("xilinx_v"),
            is_offline: user("dev_offline") == "1",
            is_stuck: user("device_bad_state") == "1",
            rom_uuid: user("rom.u.0/uuid"),
            rom_timestamp: user("rom.u.0/timestamp").parse().unwrap_or(0),
            interfaces: user("interface_uuids").lines().map(str::to_owned).collect(),
            is_secure: text(format!("{slot}0/icap.m.0/sec_level"))
                .parse::<u32>()
                .is_ok_and(|level| level > 0),
            loaded: user("xclbinuuid"),
            has_clocks: (user("rom.u.0/uuid").is_empty() && user("rom.u.0/timestamp") != "0")
                || devices.join(format!("{slot}0/clock_wizard.m.0")).exists(),
            has_older_scheduler: user("ert_ctrl.u.0/status") == "Version: 0x0\nConnected: 1",
            has_buffers: false,
            is_old: std::env::var("VIRTUAL_CARD_XRT").ok().is_none_or(|release| release == "2.13"),
            contexts: contexts.and_then(|count| count.trim().parse().ok()).unwrap_or(0),
        }
    }
}

/// Reads a little-endian number of `width` bytes.
pub fn number(bytes: &[u8], at: usize, width: usize) -> u64 {
    bytes[at..at + width].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

pub fn c_string(bytes: &[u8]) -> String {
    bytes.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect()
}

pub fn uuid(image: &[u8]) -> String {
    let hex: String = image[UUID].iter().map(|byte| format!("{byte:02x}")).collect();
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

pub fn section(image: &[u8], kind: u64) -> Option<&[u8]> {
    let mut entries =
        (0..number(image, SECTION_COUNT, 4) as usize).map(|index| SECTION_TABLE + 40 * index);
    let at = entries.find(|&at| number(image, at, 4) == kind)?;
    image.get(number(image, at + 24, 8) as usize..)?.get(..number(image, at + 32, 8) as usize)
}

/// Returns `Ok(true)` if the drivers would download the binary, and `Ok(false)` if the card holds it
/// already.
pub fn check(shell: &Shell, image: &[u8]) -> Result<bool, Refusal> {
    let harmless = |errno| Refusal { errno, damage: Damage::None };
    if !is_new_and_accepted(shell, image).map_err(harmless)? {
        return Ok(false);
    }
    program(shell, image).map_err(|errno| Refusal { errno, damage: Damage::LosesBinary })?;
    let layout = section(image, kind::IP_LAYOUT).unwrap_or_default();
    let entries = layout.get(8..).unwrap_or_default().chunks_exact(80);
    let units = entries.filter(|ip| number(ip, 0, 4) == 1 && number(ip, 8, 8) != u64::MAX).count();
    if units > 64 && !shell.has_older_scheduler {
        let damage = if shell.is_old { Damage::LosesBinary } else { Damage::NeedsReset };
        return Err(Refusal { errno: EINVAL, damage });
    }
    Ok(true)
}

/// The checks of the user function, while the card still holds its old binary.
fn is_new_and_accepted(shell: &Shell, image: &[u8]) -> Result<bool, i32> {
    if shell.is_offline {
        return Err(ENXIO);
    }
    if !image.starts_with(b"xclbin2\0") || image[UUID] == [0; 16] {
        return Err(EINVAL);
    }
    if shell.is_stuck {
        return Err(EDEADLK);
    }
    if !shell.is_old {
        version_and_timestamp(shell, image)?;
    }
    if uuid(image) == shell.loaded {
        return Ok(false);
    }
    if shell.contexts > 0 {
        return Err(EBUSY);
    }
    version_and_timestamp(shell, image)?;
    if let Some(tree) = section(image, kind::PARTITION) {
        let wanted = interfaces(tree).ok_or(EINVAL)?;
        let has_bitstream =
            section(image, kind::BITSTREAM).or(section(image, kind::PARTIAL_PDI)).is_some();
        if has_bitstream && !wanted.iter().all(|uuid| shell.interfaces.contains(uuid)) {
            return Err(EINVAL);
        }
    }
    if let Some(banks) = section(image, kind::MEMORY).filter(|banks| banks.len() >= 4)
        && banks.len() as u64 != 8 + 40 * number(banks, 0, 4)
    {
        return Err(EINVAL);
    }
    if shell.has_buffers { Err(EPERM) } else { Ok(true) }
}

fn version_and_timestamp(shell: &Shell, image: &[u8]) -> Result<(), i32> {
    if !matches!(image[XRT_MAJOR], 0 | 2) {
        return Err(EINVAL);
    }
    let compares_timestamps = !shell.is_aws && shell.rom_uuid.is_empty();
    if compares_timestamps && shell.rom_timestamp != number(image, ROM_TIMESTAMP, 8) {
        return Err(EOPNOTSUPP);
    }
    Ok(())
}

/// The checks of the management function, once the old binary has been dropped.
fn program(shell: &Shell, image: &[u8]) -> Result<(), i32> {
    let table = |kind| section(image, kind).filter(|table| table.len() >= 4);
    if shell.is_secure && number(image, SIGNATURE_LENGTH, 4) == 0xffff_ffff {
        return Err(EKEYREJECTED);
    }
    if !shell.is_aws && !shell.is_versal {
        let keeps_last_clocks =
            shell.is_old && shell.loaded.contains(|digit| !"0-".contains(digit));
        match section(image, kind::CLOCKS).filter(|table| table.len() >= 2) {
            _ if !shell.has_clocks => {}
            Some(table) => clocks(table)?,
            None if keeps_last_clocks => {}
            None => return Err(EINVAL),
        }
        let missing = if shell.is_old { EINVAL } else { ENODATA };
        let bitstream = section(image, kind::BITSTREAM).ok_or(missing)?;
        bit_length(bitstream).filter(|&length| length <= bitstream.len()).ok_or(EINVAL)?;
        table(kind::IP_LAYOUT).ok_or(ENODEV)?;
    }
    table(kind::MEMORY).map(drop).ok_or(ENODEV)
}

fn clocks(table: &[u8]) -> Result<(), i32> {
    const DATA: u8 = 1;
    const KERNEL: u8 = 2;
    const SYSTEM: u8 = 3;
    let count = number(table, 0, 2) as usize;
    let types = table[2..].chunks_exact(136).take(count).map(|clock| clock[2]);
    let read: Vec<u8> = types.take_while(|kind| [DATA, KERNEL, SYSTEM].contains(kind)).collect();
    if count <= 4 && read.contains(&DATA) && read.contains(&KERNEL) { Ok(()) } else { Err(EDOM) }
}

/// Returns the length of a `.bit` file, as its header gives it.
fn bit_length(bit: &[u8]) -> Option<usize> {
    let big = |at: usize, width: usize| {
        Some(bit.get(at..at + width)?.iter().fold(0, |value, &byte| value << 8 | usize::from(byte)))
    };
    if big(0, 2)? != 9
        || (0..4).any(|pair| big(2 + 2 * pair, 2) != Some(0x0ff0))
        || big(11, 2)? != 1
    {
        return None;
    }
    // Four texts follow, and then the data. Each starts with its key and its length.
    let mut at = 13;
    for key in *b"abcd" {
        if *bit.get(at)? != key {
            return None;
        }
        at += 3 + big(at + 1, 2)?;
    }
    if *bit.get(at)? != b'e' {
        return None;
    }
    Some(at + 5 + big(at + 1, 4)?)
}

/// Returns the `interface_uuid` strings under `/interfaces`.
fn interfaces(tree: &[u8]) -> Option<Vec<String>> {
    const BEGIN_NODE: usize = 1;
    const END_NODE: usize = 2;
    const PROPERTY: usize = 3;
    const NOP: usize = 4;
    let word =
        |at: usize| Some(u32::from_be_bytes(tree.get(at..at + 4)?.try_into().ok()?) as usize);
    if word(0)? != 0xd00d_feed || word(4)? > tree.len() {
        return None;
    }
    let mut at = word(8)?;
    let names = word(12)?;
    let mut path = Vec::new();
    let mut found = Vec::new();
    loop {
        let token = word(at)?;
        at += 4;
        match token {
            BEGIN_NODE => {
                path.push(c_string(tree.get(at..)?));
                at += (path.last()?.len() + 4) & !3;
            }
            END_NODE => {
                path.pop();
            }
            PROPERTY => {
                let name = c_string(tree.get(names + word(at + 4)?..)?);
                if name == "interface_uuid" && path.len() == 3 && path[1] == "interfaces" {
                    found.push(c_string(tree.get(at + 8..)?));
                }
                at += 8 + ((word(at)? + 3) & !3);
            }
            NOP => {}
            _ => return Some(found),
        }
    }
}
