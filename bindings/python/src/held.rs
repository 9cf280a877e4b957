//! The classes that hold a lease or OpenCL handles until they are closed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::data::{Binary, Device, Problem};
use crate::native::Handles;

pyo3::import_exception!(xclmatch._errors, UsageError);

/// What a selection owns. After `close` it owns nothing.
enum Holding {
    Lease { _selection: Box<xclmatch::Selection> },
    Native { _card: Box<xclmatch::Card<Handles>> },
    Card(Box<xclmatch::Card>),
    Nothing,
}

#[pyclass(frozen, subclass, module = "xclmatch")]
pub struct Selection {
    #[pyo3(get)]
    device: Device,
    #[pyo3(get)]
    binary: Binary,
    #[pyo3(get)]
    reason: String,
    #[pyo3(get)]
    warnings: Vec<Problem>,
    holding: Mutex<Holding>,
}

impl From<xclmatch::Selection> for Selection {
    fn from(chosen: xclmatch::Selection) -> Self {
        Self::new(&chosen).owning(Holding::Lease { _selection: Box::new(chosen) })
    }
}

impl From<xclmatch::Card<Handles>> for Selection {
    fn from(card: xclmatch::Card<Handles>) -> Self {
        Self::new(card.selection()).owning(Holding::Native { _card: Box::new(card) })
    }
}

impl Selection {
    fn new(chosen: &xclmatch::Selection) -> Self {
        Self {
            device: Device(chosen.device.clone()),
            binary: Binary(chosen.binary.clone()),
            reason: chosen.reason.clone(),
            warnings: chosen.warnings.iter().cloned().map(Problem).collect(),
            holding: Mutex::new(Holding::Nothing),
        }
    }

    fn owning(self, holding: Holding) -> Self {
        *self.holding() = holding;
        self
    }

    fn holding(&self) -> MutexGuard<'_, Holding> {
        self.holding.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Selection {
    fn drop(&mut self) {
        // Releasing a card waits for XRT, which other Python threads need not do.
        Python::try_attach(|py| self.close(py));
    }
}

#[pymethods]
impl Selection {
    #[getter]
    fn path(&self) -> PathBuf {
        self.binary.0.path.clone()
    }

    #[getter]
    fn address(&self) -> &str {
        &self.device.0.id
    }

    fn close(&self, py: Python) {
        let held = std::mem::replace(&mut *self.holding(), Holding::Nothing);
        py.detach(|| drop(held));
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) {
        self.close(py);
    }

    fn __repr__(&self) -> String {
        format!("<{:?} on {}>", self.binary.0.path, self.address())
    }
}

#[pyclass(frozen, extends = Selection, module = "xclmatch")]
pub struct Card;

impl Card {
    pub fn wrap(py: Python, card: xclmatch::Card) -> PyResult<Py<Self>> {
        let selection = Selection::new(card.selection()).owning(Holding::Card(Box::new(card)));
        Py::new(py, PyClassInitializer::from(selection).add_subclass(Self))
    }

    fn read<T>(this: &PyRef<Self>, read: impl FnOnce(&xclmatch::Card) -> T) -> PyResult<T> {
        match &*this.as_super().holding() {
            Holding::Card(card) => Ok(read(card)),
            _ => Err(UsageError::new_err("the card is closed")),
        }
    }
}

#[pymethods]
impl Card {
    #[getter]
    fn cl_device(this: PyRef<Self>) -> PyResult<usize> {
        Self::read(&this, |card| card.cl_device().id() as usize)
    }

    #[getter]
    fn cl_context(this: PyRef<Self>) -> PyResult<usize> {
        Self::read(&this, |card| card.context().get() as usize)
    }

    #[getter]
    fn cl_program(this: PyRef<Self>) -> PyResult<usize> {
        Self::read(&this, |card| card.program().get() as usize)
    }

    #[getter]
    fn cl_kernels(this: PyRef<Self>) -> PyResult<BTreeMap<String, usize>> {
        Self::read(&this, |card| {
            card.kernels().map(|(name, kernel)| (name.into(), kernel.get() as usize)).collect()
        })
    }
}
