//! BOOT.BIN, from which a Zynq or Zynq UltraScale+ board gets its logic when it boots.
//!
//! Nothing in sysfs shows that logic, so a binary's bitstream is compared with the image's own.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use xclbin::Soc;
use zerocopy::little_endian::U32;
use zerocopy::{FromZeros, IntoBytes};

use super::Device;
use crate::binary::file::{BootImage, FileSource};
use crate::binary::{Binary, firmware};
use crate::{os, text};

/// The words at 0x20 of the boot header, and the place of its pointer to the partition headers.
const MAGIC: [u32; 2] = [0xaa99_5566, u32::from_le_bytes(*b"XNLX")];
const MAGIC_AT: u64 = 0x20;
const PARTITIONS_POINTER_AT: u64 = 0x9c;
const MOST_PARTITIONS: u64 = 64;
/// Bits 4 to 6 of a partition's attributes have this value when it goes to the programmable logic.
const FOR_THE_LOGIC: u32 = 2;
/// bootgen pads a bitstream to a multiple of 64 bytes at most.
const MOST_PADDING: u64 = 64;
const CHUNK: usize = 1 << 16;

/// Returns the image with a bitstream that the board booted, if that can be told.
pub(super) fn booted(root: &Path, soc: Soc) -> Option<BootImage> {
    let mut images = Vec::new();
    for folder in boot_partitions(root) {
        let mut files = os::children(&folder);
        files.retain(|file| text::file_name(file).eq_ignore_ascii_case("boot.bin"));
        images.extend(files);
    }
    images.dedup_by_key(|image| os::identity(image).ok());
    // With an image on both an SD card and an eMMC, only the board's switches say which one booted.
    let [path] = <[PathBuf; 1]>::try_from(images).ok()?;
    let file = os::open(&path).ok()?;
    if was_written_since_boot(root, &file) {
        return None;
    }
    let logic = logic_in(&file, soc)?;
    Some(BootImage { path, logic: (logic.start, logic.end) })
}

/// Returns where the first partition of an SD card or an eMMC is mounted. Where the table of mounts
/// shows none, the folders that PetaLinux and Ubuntu use stand in.
fn boot_partitions(root: &Path) -> Vec<PathBuf> {
    let is_first_partition = |name: &str| name.contains("mmcblk") && name.ends_with("p1");
    let mut folders = Vec::new();
    for line in fs::read_to_string(root.join("proc/mounts")).unwrap_or_default().lines() {
        if let [device, folder, ..] = line.split(' ').collect::<Vec<_>>()[..]
            && is_first_partition(device)
        {
            folders.push(os::under(root, folder.as_ref()));
        }
    }
    if folders.is_empty() {
        for parent in ["run/media", "media", "mnt"] {
            folders.extend(os::children(&root.join(parent)));
        }
        folders.retain(|folder| is_first_partition(text::file_name(folder)));
        folders.extend([root.join("boot"), root.join("boot/firmware")]);
    }
    folders
}

/// A time in the future does not count, since many boards have no clock that survives a boot.
fn was_written_since_boot(root: &Path, image: &File) -> bool {
    let now = os::now().cast_signed();
    match (firmware::boot_time(root), image.metadata()) {
        (Some(boot_time), Ok(file)) => (boot_time..=now).contains(&file.mtime()),
        _ => false,
    }
}

fn words<const N: usize>(file: &File, offset: u64) -> Option<[u32; N]> {
    let mut words = <[U32; N]>::new_zeroed();
    file.read_exact_at(words.as_mut_bytes(), offset).ok()?;
    Some(words.map(U32::get))
}

/// Returns the last partition that goes to the programmable logic. Lengths and offsets count words.
fn logic_in(image: &File, soc: Soc) -> Option<Range<u64>> {
    let (offset_word, attributes_word) = match soc {
        Soc::Zynq => (5, 6),
        Soc::ZynqMp => (8, 9),
        Soc::Versal => return None,
    };
    if words(image, MAGIC_AT)? != MAGIC {
        return None;
    }
    let [table] = words(image, PARTITIONS_POINTER_AT)?;
    let mut logic = None;
    for number in 0..MOST_PARTITIONS {
        let header: [u32; 16] = words(image, u64::from(table) + 64 * number)?;
        let start = u64::from(header[offset_word]) * 4;
        let length = u64::from(header[0]) * 4;
        if length == 0 {
            break;
        }
        if header[attributes_word] >> 4 & 7 == FOR_THE_LOGIC {
            logic = Some(start..start + length);
        }
    }
    logic
}

/// Notes in each binary whether one of these boards has booted its bitstream, to the last byte.
pub fn compare_boot_images(binaries: &mut [Binary], devices: &[Device]) {
    for image in devices.iter().filter_map(|device| device.edge().boot_image.as_ref()) {
        for binary in binaries.iter_mut() {
            if holds(image, binary) == Some(true) {
                binary.boot_image = Some(image.clone());
            }
        }
    }
}

fn holds(boot_image: &BootImage, binary: &Binary) -> Option<bool> {
    if binary.flaws.bitstream.is_some() {
        return None;
    }
    let (path, start) = binary.location();
    let file = os::open(path).ok()?;
    if xclbin::remains(&FileSource::new(&file, start).ok()?)?.uuid != binary.uuid {
        return None;
    }
    let image = os::open(&boot_image.path).ok()?;
    let bitstream = xclbin::configuration_data(&file, start + binary.image.start)?;
    let length = bitstream.end - bitstream.start;
    let padding = (boot_image.logic.1 - boot_image.logic.0).checked_sub(length)?;
    if length == 0 || padding > MOST_PADDING {
        return Some(false);
    }
    let mut own = vec![0; CHUNK];
    let mut booted = vec![0; CHUNK];
    for done in (0..length).step_by(CHUNK) {
        let size = (length - done).min(CHUNK as u64) as usize;
        file.read_exact_at(&mut own[..size], bitstream.start + done).ok()?;
        image.read_exact_at(&mut booted[..size], boot_image.logic.0 + done).ok()?;
        // A boot image has the bytes of each word the other way round.
        for word in booted.chunks_exact_mut(4) {
            word.reverse();
        }
        if own[..size] != booted[..size] {
            return Some(false);
        }
    }
    Some(true)
}
