//! The least that a scan could do, on one thread: it walks, opens and reads, and parses nothing.

use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The section kinds that `scan` reads: the XML, the four tables, their groups and the device tree.
const METADATA: [u8; 8] = [2, 6, 7, 8, 11, 20, 26, 27];
/// `scan` starts each file with one read of this length.
const HEAD: usize = 2048;
const SECTION_COUNT_AT: usize = 448;
const SECTION_TABLE_AT: usize = 456;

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

/// Makes the two reads that `scan` makes: one of the head, and one of the metadata sections, which
/// follow each other in the benchmark's files. Returns the bytes of metadata.
pub fn metadata(file: &File, buffer: &mut Vec<u8>) -> usize {
    let mut head = [0; HEAD];
    file.read_at(&mut head, 0).unwrap();
    let sections = usize::from(head[SECTION_COUNT_AT]);
    let mut start = u64::MAX;
    let mut end = 0;
    for entry in head[SECTION_TABLE_AT..].chunks_exact(40).take(sections) {
        if METADATA.contains(&entry[0]) {
            let number_at = |at: usize| u64::from_le_bytes(entry[at..at + 8].try_into().unwrap());
            start = start.min(number_at(24));
            end = end.max(number_at(24) + number_at(32));
        }
    }
    let length = (end - start) as usize;
    buffer.resize(buffer.len().max(length), 0);
    file.read_at(black_box(&mut buffer[..length]), start).unwrap();
    SECTION_TABLE_AT + 40 * sections + length
}
