//! Reads Python's values as a kernel's arguments.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyTuple};
use xclmatch::launch::{Access, ArgumentValue, Element, HostArray, Kind, UntypedBuffer};
use xclmatch::{Error, Launcher};

use std::sync::Arc;

use crate::buffer::Memory;
use crate::errors::exception_for;

/// The type of an array's elements, as `xclmatch._arrays` describes it.
#[derive(FromPyObject)]
pub struct Dtype(char, usize);

impl From<Dtype> for Element {
    fn from(Dtype(kind, size): Dtype) -> Self {
        let kind = match kind {
            'i' => Kind::Signed,
            'u' => Kind::Unsigned,
            'f' => Kind::Float,
            _ => Kind::Bytes,
        };
        Self::new(kind, size)
    }
}

/// A numpy array's element, its address, the length and stride of each axis, and whether it is writable.
#[derive(FromPyObject)]
pub struct Layout(Dtype, usize, Vec<(usize, isize)>, bool);

impl From<Layout> for HostArray {
    fn from(Layout(dtype, address, axes, is_writable): Layout) -> Self {
        let first = std::ptr::with_exposed_provenance_mut(address);
        // SAFETY: `xclmatch._launch` keeps each array until its run has been waited for.
        unsafe { Self::new(first, dtype.into(), axes, is_writable) }
    }
}

/// One argument, in a form that needs no GIL.
pub enum Given {
    Integer([u8; 8]),
    LongInteger(Vec<u8>),
    Float(f64),
    Scalar(Element, Vec<u8>),
    Buffer(Arc<UntypedBuffer>, Access),
    Array(HostArray),
    Missing,
}

impl Given {
    fn read(value: &Bound<PyAny>) -> PyResult<Self> {
        let py = value.py();
        if let Ok(buffer) = value.cast::<Memory>() {
            let Memory { buffer, access } = buffer.get();
            return Ok(Self::Buffer(
                buffer.get().map_err(|error| exception_for(py, &error))?,
                *access,
            ));
        }
        if let Ok(float) = value.cast_exact::<PyFloat>() {
            return Ok(Self::Float(float.value()));
        }
        if let Ok(bytes) = value.cast::<PyBytes>() {
            let bytes = bytes.as_bytes();
            return Ok(Self::Scalar(Element::new(Kind::Bytes, bytes.len()), bytes.into()));
        }
        if value.is_none() {
            return Ok(Self::Missing);
        }
        let arrays = || py.import(intern!(py, "xclmatch._arrays"));
        if value.is_instance_of::<PyInt>() {
            return match value.extract::<i64>() {
                Ok(integer) => Ok(Self::Integer(integer.to_le_bytes())),
                Err(_) => Ok(Self::LongInteger(
                    arrays()?.call_method1("bytes_of_integer", (value,))?.extract()?,
                )),
            };
        }
        let described = arrays()?.call_method1(intern!(py, "describe"), (value,))?;
        if described.len()? == 2 {
            let (dtype, bytes): (Dtype, Vec<u8>) = described.extract()?;
            return Ok(Self::Scalar(dtype.into(), bytes));
        }
        Ok(Self::Array(described.extract::<Layout>()?.into()))
    }

    /// Returns the arguments of a call in the kernel's order.
    pub fn all(
        launcher: &Launcher,
        by_position: &Bound<PyTuple>,
        by_name: Option<&Bound<PyDict>>,
    ) -> PyResult<Vec<Self>> {
        let py = by_position.py();
        let mut all = Vec::with_capacity(by_position.len());
        for value in by_position.iter_borrowed() {
            all.push(Self::read(&value)?);
        }
        for (name, value) in by_name.into_iter().flatten() {
            let name: String = name.extract()?;
            let place = launcher.place_of(&name).map_err(|error| exception_for(py, &error))?;
            if place < by_position.len() {
                let error = Error::usage(format!("`{name}` is given both by position and by name"));
                return Err(exception_for(py, &error.with_fix("give it once")));
            }
            all.resize_with(all.len().max(place + 1), || Self::Missing);
            all[place] = Self::read(&value)?;
        }
        while all.pop_if(|last| matches!(last, Self::Missing)).is_some() {}
        Ok(all)
    }

    pub fn value(&self) -> ArgumentValue<'_> {
        match self {
            Self::Integer(bytes) => ArgumentValue::Integer(bytes),
            Self::LongInteger(bytes) => ArgumentValue::Integer(bytes),
            Self::Float(number) => ArgumentValue::Float(*number),
            Self::Scalar(element, bytes) => ArgumentValue::Scalar(*element, bytes),
            Self::Buffer(buffer, access) => buffer.argument(*access),
            Self::Array(array) => ArgumentValue::Array(array),
            Self::Missing => ArgumentValue::Missing,
        }
    }
}
