//! The type of a scalar, or of the elements of a buffer.

use std::fmt;

/// What the checks need to know of a type.
#[derive(Debug, Clone, Copy)]
pub struct Element {
    /// Gives the name of a Rust type. Those of other languages are described by their kind and size.
    name: Option<fn() -> &'static str>,
    /// Its size in bytes.
    pub size: usize,
    /// How its bytes are read.
    pub kind: Kind,
}

/// How the bytes of a type are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// As an integer with a sign.
    Signed,
    /// As an integer without one.
    Unsigned,
    /// As a floating-point number, such as a `double` or a bfloat16.
    Float,
    /// Nothing is known but its size, as for an array or a struct.
    Bytes,
}

impl Element {
    pub(super) const fn of<T>(kind: Kind) -> Self {
        Self { name: Some(std::any::type_name::<T>), size: size_of::<T>(), kind }
    }

    /// Returns a type of another language than Rust.
    pub fn new(kind: Kind, size: usize) -> Self {
        Self { name: None, size, kind }
    }

    /// Returns true for the `double` of C++ or numpy, which those languages narrow without being asked.
    pub(super) fn is_foreign_double(self) -> bool {
        self.name.is_none() && self.kind == Kind::Float && self.size == 8
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.size.saturating_mul(8);
        match (self.name, self.kind) {
            (Some(name), _) => f.write_str(name()),
            (None, Kind::Signed) => write!(f, "int{bits}"),
            (None, Kind::Unsigned) => write!(f, "uint{bits}"),
            (None, Kind::Float) => write!(f, "float{bits}"),
            (None, Kind::Bytes) => write!(f, "byte[{}]", self.size),
        }
    }
}
