//! A Vitis AI model, which is a protobuf of up to hundreds of megabytes.
//!
//! Only the attributes of its subgraphs are read. Everything else is skipped, and nothing is kept.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use crate::limits::{self, Exceeded};
use crate::{os, text};

/// The fields that lead to a fingerprint: a graph's root subgraph or a subgraph's child, a
/// subgraph's attribute, that attribute's key and value, and the value's number or text.
const SUBGRAPH: u64 = 10;
const ATTRIBUTE: u64 = 5;
const KEY: u64 = 1;
const VALUE: u64 = 2;
const NUMBER: u64 = 8;
const TEXT: u64 = 11;
/// A longer key or text is none that is looked for.
const LONGEST_TEXT: u64 = 256;

/// A reader that can skip ahead. A file seeks to do that, and a member of an archive reads on.
pub(crate) trait SkipRead: Read {
    fn skip(&mut self, count: u64) -> io::Result<()> {
        io::copy(&mut self.take(count), &mut io::sink()).map(drop)
    }
}

impl SkipRead for BufReader<&File> {
    fn skip(&mut self, count: u64) -> io::Result<()> {
        self.seek_relative(count.cast_signed())
    }
}

impl SkipRead for BufReader<&mut dyn Read> {}

/// What a model was compiled for. One that is not compiled yet has no fingerprint.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Model {
    pub fingerprints: BTreeSet<u64>,
    /// The names of those DPUs, such as `DPUCZDX8G_ISA1_B3136`.
    pub targets: BTreeSet<String>,
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.fingerprints.is_empty() {
            return f.write_str("a Vitis AI model that is not compiled for any DPU");
        }
        write!(f, "a Vitis AI model for {}", describe_dpu(&self.fingerprints, &self.targets))
    }
}

/// Such as `0x101000016010406 (DPUCZDX8G_ISA1_B3136)`.
pub(super) fn describe_dpu(fingerprints: &BTreeSet<u64>, targets: &BTreeSet<String>) -> String {
    let numbers = text::abridged_list(fingerprints.iter().map(|number| format!("{number:#x}")), 4);
    let names = text::printable(&text::abridged_list(targets, 4)).into_owned();
    if numbers.is_empty() {
        names
    } else if names.is_empty() {
        format!("fingerprint {numbers}")
    } else {
        format!("fingerprint {numbers} ({names})")
    }
}

/// A model has no magic number. It starts with its graph's name, and then its operations.
pub(super) fn may_start_with(path: &Path, head: &[u8]) -> bool {
    if let [0x0a, length @ 1..=127, rest @ ..] = head
        && let Some((name, [0x2a | 0x52, ..])) = rest.split_at_checked(usize::from(*length))
    {
        return name.iter().all(|byte| !byte.is_ascii_control()) || has_model_name(path);
    }
    has_model_name(path)
}

pub(super) fn has_model_name(path: &Path) -> bool {
    os::has_ending(path, &["xmodel"])
}

/// Returns the model, or what is wrong with a file whose name promises one, or else `None`.
pub(super) fn read(
    path: &Path,
    size: u64,
    bytes: &mut dyn SkipRead,
) -> io::Result<Option<Result<Model, String>>> {
    let mut reader =
        Reader { bytes, position: 0, fields: 0, has_root: false, model: Model::default() };
    let damage = match reader.graph(size) {
        Ok(()) if reader.has_root => return Ok(Some(Ok(reader.model))),
        Err(Stop::Io(error)) => return Err(error),
        Err(Stop::Limit(exceeded)) => exceeded.to_string(),
        Ok(()) | Err(Stop::Malformed) => "it is cut short, or is not the model itself".into(),
    };
    Ok(has_model_name(path).then_some(Err(damage)))
}

enum Stop {
    Io(io::Error),
    Limit(Exceeded),
    Malformed,
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Exceeded> for Stop {
    fn from(exceeded: Exceeded) -> Self {
        Self::Limit(exceeded)
    }
}

#[derive(Clone, Copy)]
enum Field {
    Number(u64),
    /// A message or a text, which starts here and ends at this position.
    Until(u64),
}

struct Reader<'a> {
    bytes: &'a mut dyn SkipRead,
    position: u64,
    fields: u64,
    has_root: bool,
    model: Model,
}

impl Reader<'_> {
    fn graph(&mut self, end: u64) -> Result<(), Stop> {
        while let Some(field) = self.next_field(end)? {
            if let (SUBGRAPH, Field::Until(end)) = field {
                self.has_root = true;
                self.subgraph(end, 1)?;
            }
            self.finish(field.1)?;
        }
        Ok(())
    }

    fn subgraph(&mut self, end: u64, depth: u64) -> Result<(), Stop> {
        limits::SUBGRAPH_DEPTH.check(depth)?;
        while let Some(field) = self.next_field(end)? {
            match field {
                (SUBGRAPH, Field::Until(end)) => self.subgraph(end, depth + 1)?,
                (ATTRIBUTE, Field::Until(end)) => self.attribute(end)?,
                _ => {}
            }
            self.finish(field.1)?;
        }
        Ok(())
    }

    fn attribute(&mut self, end: u64) -> Result<(), Stop> {
        let mut key = String::new();
        let mut number = 0;
        let mut text = String::new();
        while let Some(field) = self.next_field(end)? {
            match field {
                (KEY, Field::Until(end)) => key = self.text(end)?,
                (VALUE, Field::Until(end)) => (number, text) = self.value(end)?,
                _ => {}
            }
            self.finish(field.1)?;
        }
        // The runtime takes a fingerprint of 0 for none.
        if key == "dpu_fingerprint" && number != 0 {
            self.model.fingerprints.insert(number);
        } else if key == "dpu_name" && !text.is_empty() {
            self.model.targets.insert(text);
        }
        Ok(limits::MODEL_TARGETS
            .check(self.model.fingerprints.len().max(self.model.targets.len()))?)
    }

    fn value(&mut self, end: u64) -> Result<(u64, String), Stop> {
        let mut number = 0;
        let mut text = String::new();
        while let Some(field) = self.next_field(end)? {
            match field {
                (NUMBER, Field::Number(value)) => number = value,
                (TEXT, Field::Until(end)) => text = self.text(end)?,
                _ => {}
            }
            self.finish(field.1)?;
        }
        Ok((number, text))
    }

    fn text(&mut self, end: u64) -> Result<String, Stop> {
        if end - self.position > LONGEST_TEXT {
            return Ok(String::new());
        }
        let mut bytes = vec![0; (end - self.position) as usize];
        self.bytes.read_exact(&mut bytes)?;
        self.position = end;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The number and the start of the next field in a message that ends at `end`.
    fn next_field(&mut self, end: u64) -> Result<Option<(u64, Field)>, Stop> {
        if self.position == end {
            return Ok(None);
        }
        self.fields += 1;
        limits::MODEL_FIELDS.check(self.fields)?;
        let tag = self.varint(end)?;
        let length = match tag & 7 {
            _ if tag >> 3 == 0 => return Err(Stop::Malformed),
            0 => return Ok(Some((tag >> 3, Field::Number(self.varint(end)?)))),
            1 => 8,
            2 => self.varint(end)?,
            5 => 4,
            _ => return Err(Stop::Malformed),
        };
        if length > end - self.position {
            return Err(Stop::Malformed);
        }
        Ok(Some((tag >> 3, Field::Until(self.position + length))))
    }

    /// Skips what is left of a field.
    fn finish(&mut self, field: Field) -> Result<(), Stop> {
        if let Field::Until(end) = field {
            self.bytes.skip(end - self.position)?;
            self.position = end;
        }
        Ok(())
    }

    fn varint(&mut self, end: u64) -> Result<u64, Stop> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            if self.position == end {
                break;
            }
            let mut byte = [0];
            self.bytes.read_exact(&mut byte)?;
            self.position += 1;
            value |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(value);
            }
        }
        Err(Stop::Malformed)
    }
}
