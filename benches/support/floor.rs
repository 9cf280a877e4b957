//! The least that a scan could do, on one thread: it walks, opens and reads, and parses nothing.

use std::fs::{self, File};
use std::hint::black_box;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use kit::header;

/// The section kinds that `scan` reads: the XML, the four tables, their groups and the device tree.
const METADATA: [u8; 8] = [2, 6, 7, 8, 11, 20, 26, 27];
/// `scan` starts each file with one read of this length.
const HEAD: usize = 2048;

pub fn walk(folder: &Path, read: &mut dyn FnMut(&File)) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            walk(&entry.path(), read);
        } else {
            read(&File::open(entry.path()).unwrap());
        }
    }
}

pub fn magic(file: &File) {
    black_box(file.read_at(&mut [0; 8], 0).unwrap());
}

/// Makes the reads that `scan` makes: one of the head, and one for each run of metadata sections
/// that does not lie within the head. Returns the bytes that it has read.
pub fn metadata(file: &File, buffer: &mut Vec<u8>) -> usize {
    let mut head = [0; HEAD];
    let mut total = file.read_at(&mut head, 0).unwrap();
    let mut read = |run: Range<u64>| {
        if run.end > HEAD as u64 {
            let length = (run.end - run.start) as usize;
            buffer.resize(buffer.len().max(length), 0);
            total += file.read_at(black_box(&mut buffer[..length]), run.start).unwrap();
        }
    };
    let table = head[header::SECTION_TABLE..].chunks_exact(header::SECTION_ENTRY);
    let mut run: Option<Range<u64>> = None;
    for entry in table.take(head[header::SECTION_COUNT].into()) {
        let number_at = |at: usize| u64::from_le_bytes(entry[at..at + 8].try_into().unwrap());
        if METADATA.contains(&entry[0]) {
            let start = number_at(24);
            run.get_or_insert(start..start).end = start + number_at(32);
        } else if let Some(ended) = run.take() {
            read(ended);
        }
    }
    if let Some(last) = run {
        read(last);
    }
    total
}
