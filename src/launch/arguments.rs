//! The values that a kernel can be given.

use std::fmt;
use std::sync::Arc;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::array::HostArray;
use super::element::{Element, Kind};
use super::storage::{Access, Storage};

/// A type that a buffer can hold, and that can be a kernel's scalar argument: an integer, a float,
/// or an array of them. An array such as `[u8; 64]` stands for an `ap_uint<512>` or a struct.
pub trait Plain: sealed::Plain {}

/// One argument of a kernel: a [`Plain`] value, or a reference to a [`Buffer`](crate::Buffer).
/// The reference is `&mut` if the kernel writes the buffer, and `&` if it only reads it.
pub trait KernelArgument: sealed::Argument {}

/// A tuple of up to 32 of [`KernelArgument`], in the kernel's order. Streams are left out.
pub trait KernelArguments: sealed::Arguments {}

/// One value, as the caller has given it. A caller that does not say what the kernel does with a buffer
/// gives it as `Access::Unknown`.
pub enum ArgumentValue<'a> {
    /// A value of a type, with its bytes.
    Scalar(Element, &'a [u8]),
    /// An integer of no particular width, in two's complement with the low byte first.
    Integer(&'a [u8]),
    /// A floating-point number of no particular width.
    Float(f64),
    /// Memory on the card.
    Buffer(Element, &'a Arc<Storage>, Access),
    /// Memory of the host, which is copied to the card for the run, and back after it.
    Array(&'a HostArray),
    /// Nothing, where the caller names its arguments.
    Missing,
}

impl ArgumentValue<'_> {
    /// Returns the size in bytes of a buffer or an array, and what the kernel may do with it.
    pub(super) fn size_and_access(&self) -> Option<(usize, Access)> {
        match self {
            Self::Buffer(_, storage, access) => Some((storage.memory.size, *access)),
            Self::Array(array) if array.is_writable => Some((array.size(), Access::Unknown)),
            Self::Array(array) => Some((array.size(), Access::Read)),
            _ => None,
        }
    }
}

impl fmt::Display for ArgumentValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(element, _) => write!(f, "a value of type {element}"),
            Self::Integer(_) => f.write_str("an integer"),
            Self::Float(number) => write!(f, "the float {number:?}"),
            Self::Buffer(element, ..) => write!(f, "a buffer of {element}"),
            Self::Array(array) => write!(f, "an array of {}", array.element),
            Self::Missing => f.write_str("nothing"),
        }
    }
}

pub(super) mod sealed {
    use super::{ArgumentValue, Element, FromBytes, Immutable, IntoBytes};

    pub trait Plain: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static {
        const TYPE: Element;
    }

    pub trait Argument {
        fn given(&self) -> ArgumentValue<'_>;
    }

    pub trait Arguments {
        fn with_each<R>(&self, use_all: impl FnOnce(&[ArgumentValue]) -> R) -> R;
    }
}

macro_rules! numbers {
    ($kind:ident: $($number:ty)*) => {$(
        impl Plain for $number {}
        impl sealed::Plain for $number {
            const TYPE: Element = Element::of::<Self>(Kind::$kind);
        }
    )*};
}

numbers!(Unsigned: u8 u16 u32 u64 u128 usize);
numbers!(Signed: i8 i16 i32 i64 i128 isize);
numbers!(Float: f32 f64);

impl<T: Plain, const N: usize> Plain for [T; N] {}
impl<T: Plain, const N: usize> sealed::Plain for [T; N] {
    const TYPE: Element = Element::of::<Self>(Kind::Bytes);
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
