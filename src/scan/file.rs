//! Decides from its first bytes what a file is, and reads it if it is a binary.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use super::firmware;
use super::walk::{Entry, Origin, has_binary_name};
use crate::error::Problem;
use crate::os;
use crate::xclbin::damage::Damage;
use crate::xclbin::describe::{self, Depth};
use crate::xclbin::source::{FileSource, Source};
use crate::xclbin::{Binary, Embedding, container, elf};

/// Enough for the header, the section table and the `.bit` header of most binaries.
const HEAD: usize = 2048;

pub(super) struct Found {
    pub origin: Origin,
    /// Device, inode and offset.
    pub identity: Option<(u64, u64, u64)>,
    pub result: Result<Box<Binary>, Problem>,
}

impl Found {
    pub(super) fn path(&self) -> &Path {
        self.result.as_ref().map_or_else(|problem| &problem.path, |binary| &binary.path)
    }
}

pub(super) fn read(entry: Entry, depth: Depth, found: &mut Vec<Found>) {
    let origin = entry.origin;
    let problem = match entry.file {
        Err(problem) => problem,
        Ok(path) => match examine(&path, origin, depth, found) {
            Ok(()) => return,
            // Deleted, or replaced by a pipe, since its folder was listed.
            Err(error)
                if origin != Origin::Named
                    && matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotSeekable
                    ) =>
            {
                return;
            }
            Err(error) => Problem::io(&path, &error),
        },
    };
    found.push(Found { origin, identity: None, result: Err(problem) });
}

fn examine(path: &Path, origin: Origin, depth: Depth, found: &mut Vec<Found>) -> io::Result<()> {
    let file = os::open(path)?;
    let mut head = [0; HEAD];
    let length = file.read_at(&mut head, 0)?;
    let head = &head[..length];
    if !container::is_magic(head) && origin != Origin::Named && !has_binary_name(path) {
        return Ok(());
    }
    let metadata = file.metadata()?;
    let source = FileSource { file: &file, start: 0, size: metadata.len(), head };
    let mut add = |offset, result: Result<Binary, Problem>| {
        let identity = Some((metadata.dev(), metadata.ino(), offset));
        found.push(Found { origin, identity, result: result.map(Box::new) });
    };
    if container::is_magic(head) {
        let mut result = describe::describe(path, &source, depth);
        result.iter_mut().for_each(firmware::look_beside);
        add(0, result.map_err(|damage| damage.at(path)));
    } else if elf::is_elf(head) && origin == Origin::Named {
        match embedded(path, &file, &source, depth) {
            Ok(binaries) if binaries.is_empty() => add(0, Err(impostor(path, head))),
            Ok(binaries) => binaries.into_iter().for_each(|(offset, result)| add(offset, result)),
            Err(damage) => add(0, Err(damage.at(path))),
        }
    } else if origin == Origin::Named || !is_resolved_stub(path) {
        add(0, Err(impostor(path, head)));
    }
    Ok(())
}

type Embedded = (u64, Result<Binary, Problem>);

fn embedded(
    path: &Path,
    file: &File,
    whole: &FileSource,
    depth: Depth,
) -> Result<Vec<Embedded>, Damage> {
    let mut binaries = Vec::new();
    for offset in elf::embedded(whole)? {
        let source = FileSource { file, start: offset, size: whole.size - offset, head: &[] };
        let mut label = path.as_os_str().to_owned();
        label.push(format!("@{offset:#x}"));
        let label = Path::new(&label);
        match describe::describe(label, &source, depth) {
            Ok(mut binary) if binary.payload.end > 0 => {
                binary.embedded = Some(Embedding { file: path.to_owned(), offset });
                binaries.push((offset, Ok(binary)));
            }
            // Programs that handle binaries hold the magic as a mere string. In a real header
            // it is followed by the mark for "unsigned".
            Err(damage) if source.read(8, 4).is_ok_and(|mark| *mark == [0xff; 4]) => {
                binaries.push((offset, Err(damage.at(label))));
            }
            _ => {}
        }
    }
    Ok(binaries)
}

/// PYNQ leaves its stub in place after downloading the binary beside it.
fn is_resolved_stub(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "link") && path.with_extension("").is_file()
}

/// Says what a file is that was expected to be a binary.
fn impostor(path: &Path, head: &[u8]) -> Problem {
    let is_stub = path.extension().is_some_and(|ending| ending == "link");
    let text = String::from_utf8_lossy(head)
        .trim_start_matches(['\u{feff}', '\n', '\r', ' '])
        .to_lowercase();
    let (what, fix) = match head {
        [] => ("an empty file, not a binary", "check that its build or copy finished"),
        _ if text.starts_with("version https://git-lfs") => {
            ("a Git LFS pointer, not the binary itself", "run `git lfs pull`")
        }
        _ if is_stub || (text.starts_with('{') && text.contains("\"url\"")) => (
            "a PYNQ .link stub, not the binary itself",
            "download the binary from the URL inside it",
        ),
        [0x1f, 0x8b, ..] => ("gzip-compressed, not a binary", "unpack it with `gunzip`"),
        [b'P', b'K', 3, 4, ..] => (
            "a zip archive, such as an .xo object, not a binary",
            "link it with `v++ --link`, or unpack it",
        ),
        _ if elf::is_elf(head) => (
            "an executable or library with no binary found in it",
            "name the .xclbin that it loads",
        ),
        _ if text.contains("xclbin information") => {
            ("an xclbinutil report, not a binary", "name the .xclbin that it describes")
        }
        _ if text.starts_with("<!doctype html") || text.starts_with("<html") => {
            ("a web page, not a binary", "download the raw file")
        }
        _ if b"xclbin2\0".starts_with(head) => {
            return Damage::Truncated { have: head.len() as u64, want: 456 }.at(path);
        }
        _ => return Damage::Magic.at(path),
    };
    Problem::new(path, what).fix(fix)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::walk::Walk;
    use super::*;

    #[test]
    fn what_vanishes_or_turns_into_a_pipe_mid_walk_is_passed_over() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name);
        fs::write(path("gone.xclbin"), "xclbin2\0").unwrap();
        fs::write(path("pipe"), "xclbin2\0").unwrap();
        fs::create_dir(path("folder")).unwrap();
        let mut walk = Walk::new(&[root.path().to_owned()]);
        let entries = [walk.next().unwrap(), walk.next().unwrap()];

        fs::remove_dir(path("folder")).unwrap();
        fs::remove_file(path("gone.xclbin")).unwrap();
        fs::remove_file(path("pipe")).unwrap();
        nix::unistd::mkfifo(&path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let mut found = Vec::new();
        entries.into_iter().chain(walk).for_each(|entry| read(entry, Depth::Brief, &mut found));
        assert_eq!(found.len(), 0);
    }
}
