//! What a kernel's argument takes, and whether a value is that.

use std::fmt;

use xclbin::{Argument, Kernel};
use zerocopy::FromBytes;

use super::arguments::ArgumentValue;
use super::element::{Element, Kind};
use crate::error::Error;
use crate::plan::types;
use crate::text;
use crate::text::terms::RAW_VALUE;

/// The most bytes that a value can have, since a command with all its registers fills one page.
const LARGEST_VALUE: u64 = 4096;

/// A C type whose width and kind are known.
#[derive(Clone, Copy)]
pub struct Number {
    /// Its width.
    pub bits: usize,
    /// Whether it is a float, or has a sign.
    pub kind: Kind,
}

/// What a parameter can be given.
#[derive(Clone, Copy)]
pub enum Takes {
    /// A buffer, of this element where the binary records one that is known.
    Buffer(Option<Number>),
    /// A number.
    Number(Number),
    /// A value of a type that is known only by the bytes of its registers.
    Bytes,
}

/// An argument that the caller gives.
pub struct Parameter {
    /// Its place among all the kernel's arguments.
    pub place: usize,
    /// What the binary says of it.
    pub argument: Argument,
    /// The argument and its kernel, as errors name them.
    pub title: String,
    /// What it can be given.
    pub takes: Takes,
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

    /// Returns true if a type has this width, and is a float just if this is one.
    fn is_as_wide_as(self, given: Element) -> bool {
        given.size == self.bits.div_ceil(8)
            && given.kind != Kind::Bytes
            && (given.kind == Kind::Float) == (self.kind == Kind::Float)
    }

    fn holds(self, integer: Integer) -> bool {
        match self.kind {
            Kind::Signed => integer.bits() < self.bits,
            _ => !integer.is_negative && integer.bits() <= self.bits,
        }
    }

    /// Returns the bytes of a float that has no width of its own, if this is a float that can hold it.
    fn float(self, number: f64) -> Option<Vec<u8>> {
        let narrow = number as f32;
        match (self.kind, self.bits) {
            (Kind::Float, 64) => Some(number.to_le_bytes().into()),
            (Kind::Float, _) if narrow.is_finite() == number.is_finite() => {
                Some(narrow.to_le_bytes().into())
            }
            _ => None,
        }
    }
}

/// An integer of any width, in two's complement with the low byte first.
#[derive(Clone, Copy)]
struct Integer<'a> {
    bytes: &'a [u8],
    is_negative: bool,
}

impl<'a> Integer<'a> {
    fn of(given: &ArgumentValue<'a>) -> Option<Self> {
        let (bytes, has_sign) = match *given {
            ArgumentValue::Integer(bytes) => (bytes, true),
            ArgumentValue::Scalar(Element { kind: Kind::Signed, .. }, bytes) => (bytes, true),
            ArgumentValue::Scalar(Element { kind: Kind::Unsigned, .. }, bytes) => (bytes, false),
            _ => return None,
        };
        Some(Self { bytes, is_negative: has_sign && bytes.last()? & 0x80 != 0 })
    }

    /// Returns the byte that would stand above its last.
    fn padding(self) -> u8 {
        if self.is_negative { 0xff } else { 0 }
    }

    /// Returns how many bits it needs besides a sign.
    fn bits(self) -> usize {
        let Some(top) = self.bytes.iter().rposition(|&byte| byte != self.padding()) else {
            return 0;
        };
        8 * top + 8 - (self.bytes[top] ^ self.padding()).leading_zeros() as usize
    }

    fn value(self) -> Option<i128> {
        let bytes = resized(self.bytes, 16, self.padding()).try_into().ok()?;
        (self.bits() < 128).then(|| i128::from_le_bytes(bytes))
    }
}

fn resized(bytes: &[u8], size: usize, padding: u8) -> Vec<u8> {
    let mut resized = vec![padding; size];
    let length = bytes.len().min(size);
    resized[..length].copy_from_slice(&bytes[..length]);
    resized
}

impl Parameter {
    /// Returns the arguments that the caller gives. Streams and local memory are part of the design,
    /// and so are left out.
    pub fn all_of(kernel: &Kernel) -> Vec<Self> {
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

    /// Returns the place in `all` of the parameter of this name.
    pub(super) fn find(all: &[Self], kernel: &str, name: &str) -> Result<usize, Error> {
        all.iter().position(|one| one.argument.name == name).ok_or_else(|| {
            let names = text::abridged_list(all.iter().map(|one| &one.argument.name), 16);
            Error::usage(format!("{kernel} has no argument `{name}`; it has {names}"))
                .with_fix("use one of those names, which are the binary's")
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

    /// Fails unless it takes a buffer of this element. `what` is "a buffer" or "an array".
    pub(super) fn check_memory(&self, what: &str, element: Element) -> Result<(), Error> {
        match self.takes {
            Takes::Buffer(own) if own.is_none_or(|own| own.is_as_wide_as(element)) => Ok(()),
            Takes::Buffer(_) => Err(self
                .mismatch(format_args!("{what} of {element}"))
                .with_fix("convert the elements to the type that the kernel declares")),
            _ => Err(self.mismatch(format_args!("{what} of {element}"))),
        }
    }

    /// Checks a value that is no buffer, and returns it as the argument's registers hold it.
    pub(super) fn encode(&self, given: &ArgumentValue) -> Result<Vec<u8>, Error> {
        let size = self.register_bytes();
        let bytes = match (&self.takes, given, Integer::of(given)) {
            (Takes::Number(own), _, Some(integer)) if own.kind != Kind::Float => {
                if !own.holds(integer) {
                    return Err(self.out_of_range(*own, integer));
                }
                Some(resized(integer.bytes, size, integer.padding()))
            }
            // A float holds every integer of up to 24 bits.
            (Takes::Number(own), ArgumentValue::Integer(_), Some(integer))
                if integer.bits() <= 24 =>
            {
                integer.value().and_then(|value| own.float(value as f64))
            }
            (Takes::Number(own), ArgumentValue::Float(number), _) => own.float(*number),
            (Takes::Number(own), ArgumentValue::Scalar(element, bytes), _)
                if element.is_foreign_double() =>
            {
                f64::read_from_bytes(bytes).ok().and_then(|number| own.float(number))
            }
            (_, ArgumentValue::Scalar(element, bytes), _) if self.takes_as_it_is(*element) => {
                Some(bytes.to_vec())
            }
            _ => None,
        };
        let mut bytes = bytes.ok_or_else(|| self.mismatch(given))?;
        bytes.resize(size, 0);
        Ok(bytes)
    }

    fn takes_as_it_is(&self, given: Element) -> bool {
        let fills_the_registers = given.size.next_multiple_of(4) == self.register_bytes();
        match self.takes {
            Takes::Buffer(_) => false,
            Takes::Number(own) if own.kind == Kind::Float => own.is_as_wide_as(given),
            // Bytes stand for an `ap_uint`, which may be wider than any of the host's integers.
            Takes::Number(_) => {
                given.kind == Kind::Bytes
                    && self.argument.type_name.contains('<')
                    && fills_the_registers
            }
            Takes::Bytes => fills_the_registers,
        }
    }

    fn out_of_range(&self, own: Number, integer: Integer) -> Error {
        let fix = if integer.is_negative && own.kind == Kind::Unsigned {
            "check the value; where Vitis has recorded a signed argument as unsigned, pass its bits \
             as an unsigned number"
        } else {
            "check the value, and the order of the arguments"
        };
        self.mismatch(format_args!("{integer}, which does not fit")).with_fix(fix)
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
            Takes::Bytes => format!("a value of {size} bytes"),
        };
        let fix = match self.takes {
            Takes::Bytes => RAW_VALUE.to_string(),
            _ => "check the order of the arguments, and the type of this one".into(),
        };
        Error::usage(format!("{} takes {takes}, and got {given}", self.title)).with_fix(fix)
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

impl fmt::Display for Integer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.value() {
            Some(value) => value.fmt(f),
            None => write!(f, "a number of {} bits", self.bits()),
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
                number.holds(Integer { bytes: &value.to_le_bytes(), is_negative: value < 0 })
            };
            let found = [least - 1, least, most, most + 1].map(holds);
            assert_eq!(found, [false, true, true, false], "{name}");
        }
    }
}
