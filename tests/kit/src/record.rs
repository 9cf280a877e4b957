//! Lays out C structures and tables of them, in little-endian order.

/// Returns a structure of `size` bytes, which are zero but for the fields at the given offsets.
/// A field that would pass the end is cut.
pub(crate) fn record(size: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut out = vec![0; size];
    for &(offset, bytes) in fields {
        put(&mut out, offset, &bytes[..bytes.len().min(size - offset)]);
    }
    out
}

/// Returns the count of the entries, padded to `header_size`, and then the entries.
pub(crate) fn table(header_size: usize, entries: Vec<Vec<u8>>) -> Vec<u8> {
    let header = record(header_size, &[(0, &words(&[entries.len()]))]);
    [header, entries.concat()].concat()
}

/// Returns the numbers as 32-bit words.
pub(crate) fn words(numbers: &[usize]) -> Vec<u8> {
    numbers.iter().flat_map(|&number| (number as u32).to_le_bytes()).collect()
}

pub(crate) fn put(out: &mut [u8], offset: usize, bytes: &[u8]) {
    out[offset..offset + bytes.len()].copy_from_slice(bytes);
}
