//! Tells the kinds of archive and of compression apart by their first bytes.

/// This many bytes are enough to recognise any kind.
pub(crate) const HEAD: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    Tar,
    Zip,
    Deb,
    Gzip,
    Xz,
    Zstd,
}

impl Packing {
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        match head {
            _ if is_tar_header(head) => Some(Self::Tar),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Zip),
            _ if head.starts_with(b"!<arch>\ndebian-binary") => Some(Self::Deb),
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // The second pattern is a frame to be skipped, which `pzstd` writes first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

fn is_tar_header(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar") || head.get(..HEAD).is_some_and(is_tar_without_magic)
}

/// Returns true for the first block of a tar in the v7 format, with a volume label, or with no
/// member. The first two are known by their checksum.
#[cfg(feature = "archives")]
fn is_tar_without_magic(block: &[u8]) -> bool {
    let header = tar::Header::from_byte_slice(block);
    let mut corrected = header.clone();
    corrected.set_cksum();
    header.cksum().ok() == corrected.cksum().ok() || is_zeros(block)
}

#[cfg(not(feature = "archives"))]
fn is_tar_without_magic(_: &[u8]) -> bool {
    false
}

#[cfg(feature = "archives")]
pub(super) fn is_zeros(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

/// Returns true if a file starts as an archive does, or as a compressed file that may be one.
pub(crate) fn is_magic(head: &[u8]) -> bool {
    Packing::of(head).is_some()
}
