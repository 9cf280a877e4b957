//! What a kernel's argument takes, and whether a Rust value is that.

use std::fmt;

use xclbin::{Argument, Kernel};

use super::arguments::{ArgumentValue, Kind, RustType};
use crate::error::Error;
use crate::plan::types;
use crate::text;

/// The most bytes that a value can have, since a command with all its registers fills one page.
const LARGEST_VALUE: u64 = 4096;

/// A C type whose width and kind are known.
#[derive(Clone, Copy)]
struct Number {
    bits: usize,
    kind: Kind,
}

enum Takes {
    /// A buffer, of this element where the binary records one that is known.
    Buffer(Option<Number>),
    Number(Number),
    /// A value of a type that is known only by the bytes of its registers.
    Bytes,
}

/// An argument that the caller gives.
pub(super) struct Parameter {
    /// Its place among all the kernel's arguments.
    pub place: usize,
    pub argument: Argument,
    /// The argument and its kernel, as errors name them.
    pub title: String,
    takes: Takes,
}

impl Number {
    /// Reads a type in its canonical spelling, in which `ap_uint<12>` is `ap_uint < 12 >`.
    fn named(type_name: &str) -> Option<Self> {
        let (bits, kind) = match type_name.split(' ').collect::<Vec<_>>()[..] {
            ["bool"] => (1, Kind::Unsigned),
            ["char"] => (8, Kind::Signed),
            ["uchar"] => (8, Kind::Unsigned),
            ["short"] => (16, Kind::Signed),
            ["ushort"] => (16, Kind::Unsigned),
            ["int"] => (32, Kind::Signed),
            ["uint"] => (32, Kind::Unsigned),
            ["long"] => (64, Kind::Signed),
            ["ulong"] => (64, Kind::Unsigned),
            ["float"] => (32, Kind::Float),
            ["double"] => (64, Kind::Float),
            ["ap_int", "<", bits, ">"] => (bits.parse().ok()?, Kind::Signed),
            ["ap_uint", "<", bits, ">"] => (bits.parse().ok()?, Kind::Unsigned),
            _ => return None,
        };
        (bits > 0).then_some(Self { bits, kind })
    }

    /// Returns true if a Rust type has this width, and is a float just if this is one.
    fn is_as_wide_as(self, given: RustType) -> bool {
        given.size == self.bits.div_ceil(8)
            && given.kind != Kind::Array
            && (given.kind == Kind::Float) == (self.kind == Kind::Float)
    }

    fn holds(self, integer: Integer) -> bool {
        let (bits_needed, is_negative) = match integer {
            Integer::Natural(value) => (128 - value.leading_zeros(), false),
            Integer::Negative(value) => (128 - value.leading_ones(), true),
        };
        match self.kind {
            Kind::Signed => (bits_needed as usize) < self.bits,
            _ => !is_negative && bits_needed as usize <= self.bits,
        }
    }
}

/// The value of any of Rust's integers.
#[derive(Clone, Copy)]
enum Integer {
    Natural(u128),
    Negative(i128),
}

impl Integer {
    /// Returns `None` for a float or an array.
    fn read(given: RustType, bytes: &[u8]) -> Option<Self> {
        if !matches!(given.kind, Kind::Signed | Kind::Unsigned) {
            return None;
        }
        let is_negative = given.kind == Kind::Signed && bytes.last()? & 0x80 != 0;
        let mut wide = [if is_negative { 0xff } else { 0 }; 16];
        wide[..bytes.len()].copy_from_slice(bytes);
        Some(if is_negative {
            Self::Negative(i128::from_le_bytes(wide))
        } else {
            Self::Natural(u128::from_le_bytes(wide))
        })
    }
}

impl Parameter {
    /// Returns the arguments that the caller gives. Streams and local memory are part of the design,
    /// and so are left out.
    pub(super) fn all_of(kernel: &Kernel) -> Vec<Self> {
        let mut parameters = Vec::new();
        for (place, argument) in kernel.args.iter().enumerate() {
            let type_name = types::canonical_type(&argument.type_name);
            let takes = match argument.qualifier {
                "stream" | "local" => continue,
                // An NPU's toolchains declare every buffer as `char*` or `void*`, whatever it holds.
                "global" if kernel.kind == "dpu" => Takes::Buffer(None),
                "global" | "constant" => {
                    // The host lays out an `ap_uint` as it likes, so only C's own numbers count.
                    let element = type_name.strip_suffix('*').filter(|name| !name.contains('<'));
                    Takes::Buffer(element.and_then(Number::named))
                }
                _ => match Number::named(&type_name) {
                    Some(own) if own.bits.div_ceil(8) as u64 <= argument.size => Takes::Number(own),
                    // A `long` has four bytes on a 32-bit board.
                    Some(own) if own.kind != Kind::Float && argument.size == 4 => {
                        Takes::Number(Number { bits: 32, ..own })
                    }
                    _ => Takes::Bytes,
                },
            };
            let title = format!("argument `{}` of {}", argument.declaration(), kernel.name);
            parameters.push(Self { place, argument: argument.clone(), title, takes });
        }
        parameters
    }

    pub(super) fn named<'a>(all: &'a [Self], kernel: &str, name: &str) -> Result<&'a Self, Error> {
        all.iter().find(|one| one.argument.name == name).ok_or_else(|| {
            let names = text::abridged_list(all.iter().map(|one| &one.argument.name), 16);
            Error::usage(format!("{kernel} has no argument `{name}`; it has {names}"))
        })
    }

    /// Returns the bytes of its registers, which are whole words.
    pub(super) fn register_bytes(&self) -> usize {
        self.argument.size.min(LARGEST_VALUE).next_multiple_of(4) as usize
    }

    #[cfg(feature = "xrt")]
    pub(super) fn is_buffer(&self) -> bool {
        matches!(self.takes, Takes::Buffer(_))
    }

    pub(super) fn check_buffer(&self, element: RustType) -> Result<(), Error> {
        match self.takes {
            Takes::Buffer(own) if own.is_none_or(|own| own.is_as_wide_as(element)) => Ok(()),
            _ => Err(self.mismatch(format_args!("a buffer of {}", (element.name)()))),
        }
    }

    /// Checks a value, and returns it as the argument's registers hold it.
    pub(super) fn encode(&self, given: RustType, bytes: &[u8]) -> Result<Vec<u8>, Error> {
        let size = self.register_bytes();
        let fills_the_registers = given.size.next_multiple_of(4) == size;
        let mut padding = 0;
        let fits = match (&self.takes, Integer::read(given, bytes)) {
            (Takes::Buffer(_), _) => false,
            (Takes::Number(own), _) if own.kind == Kind::Float => own.is_as_wide_as(given),
            (Takes::Number(own), Some(integer)) => {
                if !own.holds(integer) {
                    return Err(self.mismatch(format_args!("{integer}, which does not fit")));
                }
                if let Integer::Negative(_) = integer {
                    padding = 0xff;
                }
                true
            }
            // An array stands for an `ap_uint`, which may be wider than any of Rust's integers.
            (Takes::Number(_), None) => {
                given.kind == Kind::Array
                    && self.argument.type_name.contains('<')
                    && fills_the_registers
            }
            (Takes::Bytes, _) => fills_the_registers,
        };
        if !fits {
            return Err(self.mismatch(ArgumentValue::Scalar(given, bytes)));
        }
        let mut registers = vec![padding; size];
        let length = bytes.len().min(size);
        registers[..length].copy_from_slice(&bytes[..length]);
        Ok(registers)
    }

    /// Says that a buffer lies in `banks`, where the argument is wired to `wired`.
    pub(super) fn wrong_bank(&self, wired: &[String], banks: &[String]) -> String {
        let [wired, banks] = [wired, banks].map(|names| text::abridged_list(names, 4));
        format!("{} takes a buffer in {wired}, and got one in {banks}", self.title)
    }

    fn mismatch(&self, given: impl fmt::Display) -> Error {
        let size = self.register_bytes();
        let takes = match &self.takes {
            Takes::Buffer(None) => "a buffer".into(),
            Takes::Buffer(Some(Number { bits, kind })) => {
                let kind = if *kind == Kind::Float { "floats" } else { "integers" };
                format!("a buffer of {}-bit {kind}", bits.next_multiple_of(8))
            }
            Takes::Number(own) if own.bits > 128 => format!("one {own} or its {size} bytes"),
            Takes::Number(own) => format!("one {own}"),
            Takes::Bytes => format!("a value of {size} bytes, such as [u8; {size}]"),
        };
        Error::usage(format!("{} takes {takes}, and got {given}", self.title))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            Kind::Signed => "signed integer",
            Kind::Unsigned => "unsigned integer",
            _ => "float",
        };
        write!(f, "{}-bit {kind}", self.bits)
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Natural(value) => value.fmt(f),
            Self::Negative(value) => value.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_type_holds_exactly_its_range() {
        let ranges: [(&str, i128, i128); 6] = [
            ("bool", 0, 1),
            ("char", -128, 127),
            ("uint", 0, u32::MAX.into()),
            ("long", i64::MIN.into(), i64::MAX.into()),
            ("ap_int<5>", -16, 15),
            ("const ap_uint<12>", 0, 4095),
        ];
        for (name, least, most) in ranges {
            let number = Number::named(&types::canonical_type(name)).unwrap();
            let holds = |value: i128| {
                number.holds(value.try_into().map_or(Integer::Negative(value), Integer::Natural))
            };
            let found = [least - 1, least, most, most + 1].map(holds);
            assert_eq!(found, [false, true, true, false], "{name}");
        }
    }
}
