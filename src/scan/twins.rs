//! Tells copies of one build from different files that share a UUID.
//!
//! The driver goes by the UUID alone, so a card that holds one of two such files would silently
//! keep it in place of the other.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use crate::error::Problem;
use crate::xclbin::Binary;
use crate::xclbin::flaws::Flaws;
use crate::{os, text};

/// Plain copies are common, so only the first few of one UUID have their payload sampled.
const SAMPLED_COPIES: usize = 8;
/// With more linked files of one name, they are not compared with every packaged one.
const MOST_LINKED: usize = 64;
const SAMPLE: u64 = 2048;

/// Marks the copies, and gives a warning for each file that only shares a UUID.
pub(super) fn sort_out(binaries: &mut [Binary]) -> Vec<Problem> {
    let mut order: Vec<usize> =
        (0..binaries.len()).filter(|&index| !binaries[index].uuid.is_nil()).collect();
    order.sort_unstable_by_key(|&index| (binaries[index].uuid, index));
    let (mut warnings, mut copies) = (Vec::new(), Vec::new());
    let same_uuid = order.chunk_by_mut(|&a, &b| binaries[a].uuid == binaries[b].uuid);
    for twins in same_uuid.filter(|twins| twins.len() > 1) {
        twins.sort_by_cached_key(|&index| standing(&binaries[index]));
        let first = &binaries[twins[0]];
        let first_sample = sample(first);
        for (place, &index) in twins.iter().enumerate().skip(1) {
            let binary = &binaries[index];
            let samples =
                (place < SAMPLED_COPIES).then(|| sample(binary).zip(first_sample.as_ref()));
            if !look_alike(first, binary)
                || samples.flatten().is_some_and(|(own, other)| own != *other)
            {
                warnings.push(warning(binary, first));
            } else if binary.app == first.app {
                copies.push((index, twins[0]));
            }
        }
    }
    copies.extend(repackaged(binaries));
    for (copy, original) in copies {
        let path = binaries[original]
            .copy_of
            .clone()
            .unwrap_or_else(|| text::path(&binaries[original].path).into());
        binaries[copy].copy_of = Some(path);
    }
    warnings
}

/// Orders copies, first the one to use: a file of its own, and packaged.
fn standing(binary: &Binary) -> (bool, bool, usize) {
    let is_scratch = |part: &&OsStr| part.as_bytes().starts_with(b"_x") || *part == "int";
    let signs =
        binary.path.iter().filter(is_scratch).count() + usize::from(linked_stem(binary).is_some());
    (binary.embedded.is_some(), binary.member.is_some(), signs)
}

/// The `vadd` of `vadd.link.xclbin`, which is what v++ links before it packages.
fn linked_stem(binary: &Binary) -> Option<&str> {
    let name = binary.path.as_os_str().as_bytes().strip_suffix(b".link.xclbin")?;
    str::from_utf8(name.rsplit(|&byte| byte == b'/').next()?).ok()
}

/// Packaging adds sections, and leaves as they were all the facts that a verdict rests on.
fn look_alike(a: &Binary, b: &Binary) -> bool {
    let facts = |of: &Binary| {
        let kind =
            (of.format, of.family, of.target, of.xrt_version[0], of.signed, of.has_bitstream);
        (kind, of.rom_timestamp, of.aie, of.emulation_processor, of.image.end - of.image.start)
    };
    let have_same_arguments = || {
        let mut kernels = a.kernels.iter().zip(&b.kernels);
        kernels.all(|(a, b)| a.args == b.args && a.fingerprint == b.fingerprint)
    };
    facts(a) == facts(b)
        && (&a.platform, &a.interface_uuids, &a.part) == (&b.platform, &b.interface_uuids, &b.part)
        && (&a.bitstream_part, &a.afi, &a.ps_processors)
            == (&b.bitstream_part, &b.afi, &b.ps_processors)
        && a.flaws == Flaws { trailing: a.flaws.trailing, ..b.flaws.clone() }
        && a.kernel_names().eq(b.kernel_names())
        && (a.is_described_fully != b.is_described_fully || have_same_arguments())
}

/// Pairs of a linked file and the packaged one that was made from it with a new UUID. Their
/// bitstreams start with the second at which they were written.
fn repackaged(binaries: &[Binary]) -> Vec<(usize, usize)> {
    let mut linked = HashMap::<&str, Vec<usize>>::new();
    for (index, binary) in binaries.iter().enumerate().filter(|(_, binary)| binary.has_image) {
        linked_stem(binary)
            .into_iter()
            .for_each(|stem| linked.entry(stem).or_default().push(index));
    }
    let mut pairs = Vec::new();
    for (index, packaged) in binaries.iter().enumerate().filter(|_| !linked.is_empty()) {
        let stem = os::file_name(&packaged.path).strip_suffix(".xclbin");
        let is_its_source = |&&source: &&usize| {
            let source = &binaries[source];
            source.uuid != packaged.uuid
                && source.built <= packaged.built
                && look_alike(source, packaged)
                && sample(source).is_some_and(|own| Some(own) == sample(packaged))
        };
        let candidates =
            stem.and_then(|stem| linked.get(stem)).filter(|all| all.len() <= MOST_LINKED);
        pairs.extend(
            candidates.into_iter().flatten().filter(is_its_source).map(|&source| (source, index)),
        );
    }
    pairs
}

fn warning(binary: &Binary, first: &Binary) -> Problem {
    let message = format!(
        "differs from {} but has the same UUID {}; a card that holds one would keep it in place of the other",
        text::path(&first.path),
        binary.uuid
    );
    Problem::new(&binary.path, message)
        .fix("remove the stale file, or link it again to give it a UUID of its own")
}

/// The start, middle and end of what it loads, unless that lies in an archive.
fn sample(binary: &Binary) -> Option<Vec<u8>> {
    let (path, start) = binary.location();
    let file = binary.member.is_none().then(|| os::open(path).ok())??;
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
