//! The classes that hold a lease or a loaded card until they are closed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use xclmatch::Error;
use xclmatch::launch::Instructions;
use xclmatch::load::Native;

use crate::closing::{Belongings, Closable, locked};
use crate::data::{Binary, Device, Problem};
use crate::errors::{detached, exception_for};
use crate::launcher::Launcher;
use crate::pyxrt;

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
    /// A clone of the library's selection, which has a share in the lease.
    lease: Closable<xclmatch::Selection>,
}

impl Selection {
    pub fn new(chosen: &xclmatch::Selection, belongings: &Belongings) -> Self {
        Self {
            device: Device(chosen.device.clone()),
            binary: Binary(chosen.binary.clone()),
            reason: chosen.reason.clone(),
            warnings: chosen.warnings.iter().cloned().map(Problem).collect(),
            lease: belongings.add(chosen.clone()),
        }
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

    fn close(&self, py: Python) -> PyResult<()> {
        py.import("xclmatch._launch")?.call_method0("forget_ended_runs")?;
        py.detach(|| self.lease.belongings.close());
        Ok(())
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) -> PyResult<()> {
        self.close(py)
    }

    fn __repr__(&self) -> String {
        format!("<{:?} on {}>", self.binary.0.path, self.address())
    }
}

/// Returns the `xclmatch.Launcher` for the arguments of a card's `launcher`.
fn launcher<'py>(
    py: Python<'py>,
    belongings: &Belongings,
    instructions: Option<Bound<PyAny>>,
    make: impl FnOnce(Option<Instructions>) -> Result<xclmatch::Launcher, Error> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let module = py.import("xclmatch._launch")?;
    let (file, bytes): (Option<String>, Option<Vec<u8>>) =
        module.call_method1("file_or_bytes", (instructions,))?.extract()?;
    let instructions =
        file.as_deref().map(Instructions::File).or(bytes.as_deref().map(Instructions::Bytes));
    let made = detached(py, || make(instructions))?;
    module.call_method1("Launcher", (Launcher(belongings.add(made).into()),))
}

/// A card that OpenCL has programmed.
#[pyclass(frozen, extends = Selection, module = "xclmatch")]
pub struct Card(Closable<Mutex<xclmatch::Card>>);

impl Card {
    pub fn wrap(py: Python, card: xclmatch::Card) -> PyResult<Py<Self>> {
        let belongings = Belongings::default();
        let selection = Selection::new(card.selection(), &belongings);
        let card = Self(belongings.add(Mutex::new(card)));
        Py::new(py, PyClassInitializer::from(selection).add_subclass(card))
    }

    fn read<T: Send>(&self, py: Python, read: fn(&xclmatch::Card) -> T) -> PyResult<T> {
        detached(py, || Ok(read(&locked(&*self.0.get()?))))
    }
}

#[pymethods]
impl Card {
    #[pyo3(signature = (kernel = None, *, design = None, instructions = None))]
    fn launcher<'py>(
        &self,
        py: Python<'py>,
        kernel: Option<&str>,
        design: Option<&str>,
        instructions: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        launcher(py, &self.0.belongings, instructions, |instructions| {
            let target = locked(&*self.0.get()?).target().of_design(design)?;
            target.launcher(kernel, instructions)
        })
    }

    #[getter]
    fn cl_device(&self, py: Python) -> PyResult<usize> {
        self.read(py, |card| card.cl_device().id() as usize)
    }

    #[getter]
    fn cl_context(&self, py: Python) -> PyResult<usize> {
        self.read(py, |card| card.context().get() as usize)
    }

    #[getter]
    fn cl_program(&self, py: Python) -> PyResult<usize> {
        self.read(py, |card| card.program().get() as usize)
    }

    #[getter]
    fn cl_kernels(&self, py: Python) -> PyResult<BTreeMap<String, usize>> {
        self.read(py, |card| {
            card.kernels().map(|(name, kernel)| (name.into(), kernel.get() as usize)).collect()
        })
    }
}

/// The native half of `xclmatch.xrt.Card`.
#[pyclass(frozen, extends = Selection, module = "xclmatch._native")]
pub struct XrtCard(Closable<xclmatch::Card<Native>>);

impl XrtCard {
    pub fn wrap(
        py: Python,
        card: xclmatch::Card<Native>,
        belongings: &Belongings,
    ) -> PyResult<Py<Self>> {
        let selection = Selection::new(card.selection(), belongings);
        Py::new(py, PyClassInitializer::from(selection).add_subclass(Self(belongings.add(card))))
    }
}

/// What `xclmatch._pyxrt` has made for a design: its context, and its wanted kernels by name.
type Handles<'py> = (Bound<'py, PyAny>, Vec<(String, Bound<'py, PyAny>)>);

#[pymethods]
impl XrtCard {
    fn launcher<'py>(
        &self,
        py: Python<'py>,
        kernel: Option<&str>,
        design: Option<&str>,
        instructions: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        launcher(py, &self.0.belongings, instructions, |instructions| {
            self.0.get()?.target().of_design(design)?.launcher(kernel, instructions)
        })
    }

    fn design(&self, py: Python, name: &str) -> PyResult<Py<Self>> {
        Self::wrap(py, detached(py, || self.0.get()?.design(name))?, &self.0.belongings)
    }

    fn design_names(&self, py: Python) -> PyResult<Vec<String>> {
        detached(py, || Ok(self.0.get()?.target().design_names().map(Into::into).collect()))
    }

    fn xrt_device<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let card = self.0.get().map_err(|error| exception_for(py, &error))?;
        // SAFETY: the card was loaded with the table of `pyxrt`, and is alive.
        Ok(unsafe { pyxrt::object(py, card.xrt_device()) })
    }

    fn xrt_handles<'py>(&self, py: Python<'py>) -> PyResult<Handles<'py>> {
        let card = self.0.get().map_err(|error| exception_for(py, &error))?;
        let handles = detached(py, || card.xrt_handles())?;
        // SAFETY: as above.
        let object = |handle| unsafe { pyxrt::object(py, handle) };
        let kernels = handles.kernels.into_iter().map(|(name, kernel)| (name, object(kernel)));
        Ok((object(handles.context), kernels.collect()))
    }
}
