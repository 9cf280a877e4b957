//! The Rust values that a kernel can be given.

use std::fmt;
use std::sync::Arc;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::storage::{Access, Storage};

/// A type that a buffer can hold, and that can be a kernel's scalar argument: an integer, a float,
/// or an array of them. An array such as `[u8; 64]` stands for an `ap_uint<512>` or a struct.
pub trait Plain: sealed::Plain {}

/// One argument of a kernel: a [`Plain`] value, or a reference to a [`Buffer`](crate::Buffer).
/// The reference is `&mut` if the kernel writes the buffer, and `&` if it only reads it.
pub trait KernelArgument: sealed::Argument {}

/// A tuple of up to 32 of [`KernelArgument`], in the kernel's order. Streams are left out.
pub trait KernelArguments: sealed::Arguments {}

/// What the checks need to know of a Rust type.
#[derive(Debug, Clone, Copy)]
pub struct RustType {
    pub(super) name: fn() -> &'static str,
    pub(super) size: usize,
    pub(super) kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
    /// An array says nothing but its size.
    Array,
}

/// One value, as the caller has given it.
pub enum ArgumentValue<'a> {
    Scalar(RustType, &'a [u8]),
    Buffer(RustType, &'a Arc<Storage>, Access),
}

impl fmt::Display for ArgumentValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(shape, _) => write!(f, "a value of type {}", (shape.name)()),
            Self::Buffer(shape, ..) => write!(f, "a buffer of {}", (shape.name)()),
        }
    }
}

pub(super) mod sealed {
    use super::{ArgumentValue, FromBytes, Immutable, IntoBytes, RustType};

    pub trait Plain: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static {
        const TYPE: RustType;
    }

    pub trait Argument {
        fn given(&self) -> ArgumentValue<'_>;
    }

    pub trait Arguments {
        fn with_each<R>(&self, use_all: impl FnOnce(&[ArgumentValue]) -> R) -> R;
    }
}

const fn shape<T>(kind: Kind) -> RustType {
    RustType { name: std::any::type_name::<T>, size: size_of::<T>(), kind }
}

macro_rules! numbers {
    ($kind:ident: $($number:ty)*) => {$(
        impl Plain for $number {}
        impl sealed::Plain for $number {
            const TYPE: RustType = shape::<Self>(Kind::$kind);
        }
    )*};
}

numbers!(Unsigned: u8 u16 u32 u64 u128 usize);
numbers!(Signed: i8 i16 i32 i64 i128 isize);
numbers!(Float: f32 f64);

impl<T: Plain, const N: usize> Plain for [T; N] {}
impl<T: Plain, const N: usize> sealed::Plain for [T; N] {
    const TYPE: RustType = shape::<Self>(Kind::Array);
}

impl<T: Plain> KernelArgument for T {}
impl<T: Plain> sealed::Argument for T {
    fn given(&self) -> ArgumentValue<'_> {
        ArgumentValue::Scalar(T::TYPE, self.as_bytes())
    }
}

/// Covers the tuple of these names, and each shorter one.
macro_rules! tuples {
    ($($name:ident)*) => {
        impl<$($name: KernelArgument),*> KernelArguments for ($($name,)*) {}
        impl<$($name: KernelArgument),*> sealed::Arguments for ($($name,)*) {
            #[allow(non_snake_case)]
            fn with_each<R>(&self, use_all: impl FnOnce(&[ArgumentValue]) -> R) -> R {
                let ($($name,)*) = self;
                use_all(&[$($name.given()),*])
            }
        }
        shorter_tuples!($($name)*);
    };
}

macro_rules! shorter_tuples {
    () => {};
    ($first:ident $($rest:ident)*) => { tuples!($($rest)*); };
}

tuples!(A1 A2 A3 A4 A5 A6 A7 A8 B1 B2 B3 B4 B5 B6 B7 B8 C1 C2 C3 C4 C5 C6 C7 C8 D1 D2 D3 D4 D5 D6 D7 D8);
