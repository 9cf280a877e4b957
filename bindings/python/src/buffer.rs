//! The native half of a buffer. `xclmatch._launch` gives it its shape and its dtype.

use std::sync::Arc;
use std::{ptr, slice};

use pyo3::prelude::*;
use xclmatch::launch::{self, Access, InPlace, UntypedBuffer};

use crate::closing::Closable;
use crate::errors::detached;

/// The base of `xclmatch.Buffer`.
#[pyclass(frozen, subclass, module = "xclmatch._native")]
pub struct Memory {
    pub buffer: Arc<Closable<UntypedBuffer>>,
    /// What a run that is given this object may do with the buffer.
    pub access: Access,
}

/// Keeps a buffer's memory mapped and up to date for the numpy arrays that show it.
#[pyclass(frozen, module = "xclmatch._native")]
pub struct View(launch::View);

#[pymethods]
impl Memory {
    #[new]
    #[pyo3(signature = (other, read_only, *_more))]
    fn new(other: &Self, read_only: bool, _more: &Bound<pyo3::types::PyTuple>) -> Self {
        let access = if read_only { Access::Read } else { Access::Unknown };
        Self { buffer: Arc::clone(&other.buffer), access }
    }

    fn _view(&self, py: Python) -> PyResult<View> {
        let purpose = if self.access == Access::Read { InPlace::Read } else { InPlace::Change };
        detached(py, || self.buffer.get()?.view(purpose).map(View))
    }

    /// The caller has that many bytes at this address.
    fn _write(&self, py: Python, address: usize, size: usize) -> PyResult<()> {
        // SAFETY: the address is that of a contiguous array, which the caller keeps.
        let bytes = unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), size) };
        detached(py, || self.buffer.get()?.write(0, bytes))
    }

    /// The caller has room for that many bytes at this address.
    fn _read(&self, py: Python, address: usize, size: usize) -> PyResult<()> {
        // SAFETY: the address is that of a new array, which the caller keeps.
        let bytes =
            unsafe { slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(address), size) };
        detached(py, || self.buffer.get()?.read(0, bytes))
    }
}

#[pymethods]
impl View {
    #[getter]
    fn address(&self) -> usize {
        self.0.start().expose_provenance()
    }
}
