//! Files with holes, as GNU tar and bsdtar store them in the pax format.
//!
//! The `tar` crate fills the holes of GNU's own format. For the pax format it only hands over the
//! attributes, and the data without its holes. GNU tar's manual describes the three versions under
//! "Storing Sparse Files": 0.0 and 0.1 keep the map in attributes, and 1.0 puts it before the data.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::ops::Range;

use crate::limits;

/// What the attributes of a member say about its holes.
#[derive(Default)]
pub(super) struct Attributes {
    /// The file's real name. The member itself has a made-up one.
    pub name: Option<Vec<u8>>,
    /// The file's size with its holes. Only a sparse member has it.
    pub size: Option<u64>,
    /// The offset and then the length of each run of data.
    map: Vec<u64>,
    is_map_in_data: bool,
}

impl Attributes {
    pub(super) fn of(entry: &mut tar::Entry<impl Read>) -> io::Result<Self> {
        let mut attributes = Self::default();
        // The crate cannot split an attribute with a line break in it, and none of these has one.
        for attribute in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let value = attribute.value_bytes();
            match attribute.key_bytes().strip_prefix(b"GNU.sparse.") {
                Some(b"name") => attributes.name = Some(value.to_owned()),
                Some(b"size" | b"realsize") => attributes.size = Some(number(value)?),
                Some(b"major") => attributes.is_map_in_data = value == b"1",
                Some(b"map" | b"offset" | b"numbytes") => {
                    for digits in value.split(|&byte| byte == b',') {
                        attributes.map.push(number(digits)?);
                    }
                }
                _ => {}
            }
        }
        Ok(attributes)
    }

    /// Returns a reader of the whole file, given the member's data.
    pub(super) fn fill_holes(&self, mut data: impl Read, size: u64) -> io::Result<impl Read> {
        let map = if self.is_map_in_data { &read_map(&mut data)? } else { &self.map };
        let mut runs = VecDeque::new();
        let mut end = 0;
        for &[start, length] in map.as_chunks().0 {
            if start < end || start > size || length > size - start {
                return Err(broken_map());
            }
            end = start + length;
            runs.push_back(start..end);
        }
        Ok(WithHoles { data, runs, position: 0, size })
    }
}

fn broken_map() -> io::Error {
    io::Error::other("the map of a sparse member is broken")
}

fn number(digits: &[u8]) -> io::Result<u64> {
    String::from_utf8_lossy(digits).parse().map_err(|_| broken_map())
}

/// Reads the map of version 1.0. It has one number a line, starts with the count of runs, and is
/// padded to a whole block.
fn read_map(data: &mut impl Read) -> io::Result<Vec<u64>> {
    let mut text = Vec::new();
    let mut lines = 0;
    let mut expected_lines = 1;
    while lines < expected_lines {
        let mut block = [0; 512];
        data.read_exact(&mut block)?;
        text.extend(block);
        limits::TAR_HEADER.check(text.len())?;
        lines += block.iter().filter(|&&byte| byte == b'\n').count() as u64;
        let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
        expected_lines = number(first_line)?.saturating_mul(2).saturating_add(1);
    }
    let lines = text.as_slice().lines().take(expected_lines as usize).skip(1);
    lines.map(|line| number(line?.as_bytes())).collect()
}

struct WithHoles<R> {
    data: R,
    /// The parts of the file that hold data, and have not been read yet.
    runs: VecDeque<Range<u64>>,
    position: u64,
    size: u64,
}

impl<R: Read> Read for WithHoles<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.runs.front().is_some_and(|run| run.end <= self.position) {
            self.runs.pop_front();
        }
        let run = self.runs.front().cloned().unwrap_or(self.size..self.size);
        let is_in_hole = self.position < run.start;
        let stop = if is_in_hole { run.start } else { run.end };
        let length = (stop - self.position).min(buffer.len() as u64) as usize;
        if is_in_hole {
            buffer[..length].fill(0);
        } else {
            self.data.read_exact(&mut buffer[..length])?;
        }
        self.position += length as u64;
        Ok(length)
    }
}
