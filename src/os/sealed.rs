//! Bytes that nothing can change: a sealed memfd, mapped. Another process can share them.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use memmap2::Mmap;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit};

const SEALS: SealFlag =
    SealFlag::F_SEAL_WRITE.union(SealFlag::F_SEAL_SHRINK).union(SealFlag::F_SEAL_GROW);

#[derive(Debug)]
pub(crate) struct Sealed {
    file: File,
    map: Mmap,
}

/// Copies all that `source` gives into a file that lives in memory.
pub(crate) fn file_in_memory(mut source: impl Read) -> io::Result<File> {
    let mut file = super::memory_file(c"xclmatch-image")?;
    // `ulimit -f` applies to a memfd too, and a write past it would end the host with SIGXFSZ.
    let (limit, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
    io::copy(&mut (&mut source).take(limit), &mut file)?;
    if source.read(&mut [0])? > 0 {
        return Err(Errno::EFBIG.into());
    }
    Ok(file)
}

impl Sealed {
    /// Holds all that `source` gives.
    pub(crate) fn copy(source: impl Read) -> io::Result<Self> {
        Self::seal(file_in_memory(source)?)
    }

    /// Maps a memfd, which may be sealed already.
    pub(crate) fn seal(file: File) -> io::Result<Self> {
        fcntl(&file, FcntlArg::F_ADD_SEALS(SEALS))?;
        // SAFETY: the seals keep the file from being written or cut short. The mapping is private,
        // since older kernels refuse a shared one of a sealed file.
        let map = unsafe { memmap2::MmapOptions::new().map_copy_read_only(&file) }?;
        Ok(Self { file, map })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub(crate) fn duplicate(&self) -> io::Result<OwnedFd> {
        Ok(self.file.try_clone()?.into())
    }

    pub(crate) fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    /// Returns a path that reads as these bytes in this process.
    pub(crate) fn path(&self) -> String {
        format!("/proc/self/fd/{}", self.descriptor())
    }
}
