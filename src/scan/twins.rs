//! Finds different files that share a UUID. The driver goes by the UUID alone, so a card that
//! holds one of them would silently keep it in place of the other.

use std::collections::HashMap;
use std::os::unix::fs::FileExt;

use crate::error::Problem;
use crate::xclbin::Binary;
use crate::{os, text};

/// Plain copies are common, so only the first few of one UUID have their payload sampled.
const SAMPLED_COPIES: usize = 8;
const SAMPLE: u64 = 2048;

pub(super) fn warnings(binaries: &[Binary]) -> Vec<Problem> {
    let mut first_seen = HashMap::with_capacity(binaries.len());
    let mut warnings = Vec::new();
    for binary in binaries.iter().filter(|binary| !binary.uuid.is_nil()) {
        let (first, first_sample, copies) =
            first_seen.entry(binary.uuid).or_insert((binary, None, 0));
        *copies += 1;
        let mut payloads_differ =
            || *first_sample.get_or_insert_with(|| sample(first)) != sample(binary);
        if *copies > 1
            && (!binary.is_same_build(first) || (*copies <= SAMPLED_COPIES && payloads_differ()))
        {
            let message = format!(
                "differs from {} but has the same UUID {}; a card that holds one would keep it \
                 in place of the other",
                text::path(&first.path),
                binary.uuid
            );
            let fix = "remove the stale file, or link it again to give it a UUID of its own";
            warnings.push(Problem::new(&binary.path, message).fix(fix));
        }
    }
    warnings
}

/// The start, middle and end of the payload. What cannot be read stays zero.
fn sample(binary: &Binary) -> Vec<u8> {
    let (path, start) = binary.location();
    let size = binary.payload.end - binary.payload.start;
    let length = size.min(SAMPLE);
    let mut bytes = vec![0; 3 * length as usize];
    if let (Ok(file), 1..) = (os::open(path), length) {
        for (part, at) in
            bytes.chunks_mut(length as usize).zip([0, (size - length) / 2, size - length])
        {
            let _ = file.read_exact_at(part, start + binary.payload.start + at);
        }
    }
    bytes
}
