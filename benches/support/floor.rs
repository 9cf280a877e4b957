//! The least that a scan could do, on one thread: walk, open, read, and parse nothing.

use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The section kinds that `scan` reads: the XML, the four tables, their groups and the device tree.
const METADATA: [u8; 8] = [2, 6, 7, 8, 11, 20, 26, 27];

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

/// One read for the header and its table, and one for each section, into a buffer that is reused.
/// Gives the bytes of metadata.
pub fn metadata(file: &File, buffer: &mut Vec<u8>) -> usize {
    let mut head = [0; 1024];
    file.read_at(&mut head, 0).unwrap();
    let entries = head[456..].chunks_exact(40).take(head[448].into());
    let mut total = 456 + 40 * entries.len();
    for entry in entries.filter(|entry| METADATA.contains(&entry[0])) {
        let [offset, size] =
            [24, 32].map(|at| u64::from_le_bytes(entry[at..at + 8].try_into().unwrap()));
        buffer.resize(buffer.len().max(size as usize), 0);
        total += file.read_at(black_box(&mut buffer[..size as usize]), offset).unwrap();
    }
    total
}
