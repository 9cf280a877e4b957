//! What a kernel's argument takes, and whether a Rust value is that.

use std::fmt;

use xclbin::Argument;

use super::arguments::{ArgumentValue, RustType};
use crate::plan::signature;

/// A C type whose width and kind are known.
#[derive(Clone, Copy)]
struct Number {
    size: usize,
    is_float: bool,
}

enum Takes {
    /// A buffer, of this element where the binary records one that is known.
    Buffer(Option<Number>),
    Number(Number),
    /// A value of a type that is known only by the bytes of its registers.
    Bytes(usize),
}

/// An argument that the caller gives. Streams are wired in the design, and are none.
pub(super) struct Parameter {
    /// Its place among all the kernel's arguments.
    pub place: usize,
    pub argument: Argument,
    takes: Takes,
}

fn number(type_name: &str) -> Option<Number> {
    let (size, is_float) = match type_name {
        "char" | "uchar" | "bool" => (1, false),
        "short" | "ushort" => (2, false),
        "int" | "uint" => (4, false),
        "long" | "ulong" => (8, false),
        "float" => (4, true),
        "double" => (8, true),
        _ => return None,
    };
    Some(Number { size, is_float })
}

impl Number {
    /// The sign is not compared, since a device sees only the bits.
    fn is(self, shape: RustType) -> bool {
        shape.size == self.size && shape.is_float == Some(self.is_float)
    }
}

impl Parameter {
    /// `None` for a stream.
    pub(super) fn new(place: usize, argument: &Argument) -> Option<Self> {
        let type_name = signature::canonical_type(&argument.type_name);
        let takes = match argument.qualifier {
            "stream" => return None,
            "global" | "constant" => Takes::Buffer(type_name.strip_suffix('*').and_then(number)),
            _ => match number(&type_name) {
                // A `long` has four bytes on a 32-bit board.
                Some(own) if own.size as u64 <= argument.size => Takes::Number(own),
                _ => Takes::Bytes(argument.size as usize),
            },
        };
        Some(Self { place, argument: argument.clone(), takes })
    }

    pub(super) fn is_buffer(&self) -> bool {
        matches!(self.takes, Takes::Buffer(_))
    }

    pub(super) fn takes_buffer_of(&self, element: RustType) -> bool {
        matches!(self.takes, Takes::Buffer(own) if own.is_none_or(|own| own.is(element)))
    }

    pub(super) fn takes(&self, given: &ArgumentValue) -> bool {
        match (given, &self.takes) {
            (ArgumentValue::Buffer(element, _), _) => self.takes_buffer_of(*element),
            (ArgumentValue::Scalar(shape, _), Takes::Number(own)) => own.is(*shape),
            // Registers are whole words, so a type's own size may be up to three bytes less.
            (ArgumentValue::Scalar(shape, _), Takes::Bytes(size)) => {
                shape.size == *size || shape.size.next_multiple_of(4) == *size
            }
            (ArgumentValue::Scalar(..), Takes::Buffer(_)) => false,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-bit {}", 8 * self.size, if self.is_float { "float" } else { "integer" })
    }
}

/// What it takes, such as "a 32-bit integer".
impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.takes {
            Takes::Buffer(None) => f.write_str("a buffer"),
            Takes::Buffer(Some(element)) => write!(f, "a buffer of {element}s"),
            Takes::Number(own) => write!(f, "one {own}"),
            Takes::Bytes(size) => write!(f, "a value of {size} bytes, such as [u8; {size}]"),
        }
    }
}
