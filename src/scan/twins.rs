//! Tells copies of one build from different files that share a UUID.
//!
//! The driver goes by the UUID alone, so a card that holds one of two such files would silently
//! keep it in place of the other.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use xclbin::{Family, Flaws};

use crate::binary::{Binary, Twin};
use crate::{os, text};

/// Plain copies are common, so only the first few of one UUID and date have their payload sampled.
const SAMPLED_COPIES: usize = 8;
/// With more linked files of one name, they are not compared with every packaged one.
const MOST_LINKED: usize = 64;
const SAMPLE: u64 = 2048;

/// Marks the copies, and the different builds that share a UUID.
pub(super) fn mark(binaries: &mut [Binary]) {
    let mut copies = Vec::new();
    for twins in sharing_a_uuid(binaries) {
        let first = &binaries[twins[0]];
        let first_sample = sample(first);
        let has_other_payload = |binary| {
            sample(binary).zip(first_sample.as_ref()).is_some_and(|(own, other)| own != *other)
        };
        let mut others = Vec::new();
        let mut alike = vec![twins[0]];
        for (place, &index) in twins.iter().enumerate().skip(1) {
            let binary = &binaries[index];
            let is_sampled = place < SAMPLED_COPIES || binary.built != first.built;
            if is_for_a_cloud(binary) != is_for_a_cloud(first) {
                // A cloud's copy may keep the UUID of its raw build, and no card takes both.
            } else if !look_alike(first, binary) || (is_sampled && has_other_payload(binary)) {
                others.push(index);
            } else {
                alike.push(index);
                if have_same_surroundings(binary, first) {
                    copies.push((index, twins[0]));
                }
            }
        }
        let Some(&other) = others.first() else { continue };
        for (indexes, twin, is_reported_here) in [(others, twins[0], true), (alike, other, false)] {
            let path: Box<Path> = binaries[twin].path.as_path().into();
            for index in indexes {
                binaries[index].uuid_twin = Some(Twin { path: path.clone(), is_reported_here });
            }
        }
    }
    copies.extend(repackaged(binaries));
    for (copy, original) in copies {
        let Binary { copy_of, path, .. } = &binaries[original];
        binaries[copy].copy_of = copy_of.clone().or_else(|| Some(text::path(path).into()));
        if scratch_signs(&binaries[copy]) == 0 {
            let names = binaries[copy].design_names.clone();
            binaries[original].design_names.extend(names);
        }
    }
}

/// AWS puts the id of an AFI in place of the bitstream, and Azure takes the bitstream out.
fn is_for_a_cloud(binary: &Binary) -> bool {
    binary.afi.is_some() || (binary.family == Family::Alveo && !binary.has_image)
}

/// A copy that lies with other firmware or other companions does not stand for the same thing.
fn have_same_surroundings(a: &Binary, b: &Binary) -> bool {
    let has_models = |binary: &Binary| binary.companions.len() > binary.instructions().count();
    (&a.app, &a.app_fault, &a.designs) == (&b.app, &b.app_fault, &b.designs)
        && a.instructions_digest() == b.instructions_digest()
        && (!(has_models(a) || has_models(b)) || a.companions == b.companions)
}

/// Returns the indexes of each set of binaries with one UUID, first the one to use.
fn sharing_a_uuid(binaries: &[Binary]) -> Vec<Vec<usize>> {
    let mut uuids: Vec<_> = binaries.iter().map(|binary| binary.uuid.as_u128()).zip(0..).collect();
    uuids.retain(|&(uuid, _)| uuid != 0);
    uuids.sort_unstable();
    let ordered = |twins: &[(u128, usize)]| {
        let mut indexes: Vec<usize> = twins.iter().map(|&(_, index)| index).collect();
        indexes.sort_by_cached_key(|&index| preference(&binaries[index]));
        indexes
    };
    uuids.chunk_by(|a, b| a.0 == b.0).filter(|twins| twins.len() > 1).map(ordered).collect()
}

/// Returns the key by which copies are sorted. The one to use is the least: it is a file of its own,
/// and lies outside the folders in which v++ works.
fn preference(binary: &Binary) -> (bool, bool, usize) {
    (binary.embedded.is_some(), binary.archive.is_some(), scratch_signs(binary))
}

/// Counts what shows that a file is one of those with which v++ works.
fn scratch_signs(binary: &Binary) -> usize {
    let is_scratch = |part: &&OsStr| part.as_bytes().starts_with(b"_x") || *part == "int";
    binary.path.iter().filter(is_scratch).count() + usize::from(linked_stem(binary).is_some())
}

/// Returns the `vadd` of `vadd.link.xclbin`, which is what v++ links before it packages.
fn linked_stem(binary: &Binary) -> Option<&str> {
    let name = binary.path.as_os_str().as_bytes().strip_suffix(b".link.xclbin")?;
    str::from_utf8(name.rsplit(|&byte| byte == b'/').next()?).ok()
}

/// Returns true if two binaries agree in all that shows of their logic. Packaging only adds
/// sections, so it changes none of those.
fn look_alike(a: &Binary, b: &Binary) -> bool {
    let facts = |of: &Binary| {
        let kind =
            (of.format, of.family, of.target, of.xrt_version[0], of.signed, of.has_bitstream);
        let logic = (of.has_overlay, of.image.end - of.image.start);
        (kind, of.rom_timestamp, of.aie, of.emulation_processor, logic)
    };
    facts(a) == facts(b)
        && (&a.platform, &a.interface_uuids, &a.part) == (&b.platform, &b.interface_uuids, &b.part)
        && (&a.bitstream_part, &a.afi, &a.ps_processors)
            == (&b.bitstream_part, &b.afi, &b.ps_processors)
        && a.flaws == Flaws { trailing: a.flaws.trailing, ..b.flaws.clone() }
        && (&a.clocks, a.code_digest, a.image_digest) == (&b.clocks, b.code_digest, b.image_digest)
        && a.has_kernels_of(b)
}

/// Pairs of a linked file and the packaged one that was made from it with a new UUID. Their
/// bitstreams start with the second at which they were written.
fn repackaged(binaries: &[Binary]) -> Vec<(usize, usize)> {
    let mut linked = HashMap::<&str, Vec<usize>>::new();
    for (index, binary) in binaries.iter().enumerate() {
        if let Some(stem) = linked_stem(binary)
            && binary.has_image
        {
            linked.entry(stem).or_default().push(index);
        }
    }
    linked.retain(|_, sources| sources.len() <= MOST_LINKED);
    if linked.is_empty() {
        return Vec::new();
    }
    let mut pairs = Vec::new();
    for (index, packaged) in binaries.iter().enumerate() {
        let stem = text::file_name(&packaged.path).strip_suffix(".xclbin");
        for &source in stem.and_then(|stem| linked.get(stem)).into_iter().flatten() {
            if is_packaged_from(&binaries[source], packaged) {
                pairs.push((source, index));
            }
        }
    }
    pairs
}

fn is_packaged_from(source: &Binary, packaged: &Binary) -> bool {
    source.uuid != packaged.uuid
        && source.built <= packaged.built
        && look_alike(source, packaged)
        && sample(source).is_some_and(|own| Some(own) == sample(packaged))
}

/// The start, middle and end of what it loads, unless that lies in an archive.
fn sample(binary: &Binary) -> Option<Vec<u8>> {
    let (path, start) = binary.location();
    if binary.archive.is_some() {
        return None;
    }
    let file = os::open(path).ok()?;
    let size = binary.image.end - binary.image.start;
    let length = size.min(SAMPLE);
    let mut bytes = vec![0; 3 * length as usize];
    for (part, at) in
        bytes.chunks_mut(length.max(1) as usize).zip([0, (size - length) / 2, size - length])
    {
        file.read_exact_at(part, start + binary.image.start + at).ok()?;
    }
    Some(bytes)
}
