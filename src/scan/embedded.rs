//! The binaries inside an executable or a library.

use std::path::Path;

use xclbin::{Reader, Source};

use super::impostor;
use crate::binary::file::{self, FileSource};
use crate::binary::{Binary, Embedding};
use crate::error::Error;

/// A binary or what is wrong with it, after its offset in the executable.
type Embedded = (u64, Result<Binary, Error>);

/// Fails if the executable holds no binary.
pub(super) fn read(
    path: &Path,
    whole: &FileSource,
    reader: &Reader,
) -> Result<Vec<Embedded>, Error> {
    let mut binaries = Vec::new();
    for offset in xclbin::embedded(whole).map_err(|damage| file::explain(path, damage))? {
        let source = FileSource { start: offset, size: whole.size - offset, head: &[], ..*whole };
        let mut label = path.as_os_str().to_owned();
        label.push(format!("@{offset:#x}"));
        let label = Path::new(&label);
        match Binary::read(label, &source, reader) {
            Ok(mut binary) if binary.image.end > 0 => {
                binary.embedded = Some(Embedding { file: path.to_owned(), offset });
                binaries.push((offset, Ok(binary)));
            }
            // Programs that handle binaries hold the magic as a mere string. In a real header
            // it is followed by the mark for "unsigned".
            Err(problem) if source.read(8, 4).is_ok_and(|mark| *mark == [0xff; 4]) => {
                binaries.push((offset, Err(problem)));
            }
            _ => {}
        }
    }
    if binaries.is_empty() {
        return Err(impostor::name(path, whole.head));
    }
    Ok(binaries)
}
