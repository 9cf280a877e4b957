//! The native half of a launcher and of its runs. `xclmatch._launch` has the classes that users see.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use xclmatch::launch::{Access, ArgumentValue, HostArray};

use crate::arguments::{Dtype, Given, Layout};
use crate::buffer::Memory;
use crate::closing::Closable;
use crate::errors::{detached, duration, exception_for, signal_handler_raised};

/// The base of `xclmatch.Launcher`.
#[pyclass(frozen, subclass, module = "xclmatch._native")]
pub struct Launcher(pub Arc<Closable<xclmatch::Launcher>>);

#[pyclass(frozen, module = "xclmatch._native")]
pub struct Run(xclmatch::Run);

impl Launcher {
    /// Reads the arguments, lets earlier runs finish with the arrays among them, and then calls `launch`
    /// with the GIL released.
    fn call<T: Send>(
        &self,
        by_position: &Bound<PyTuple>,
        by_name: Option<&Bound<PyDict>>,
        launch: impl FnOnce(&xclmatch::Launcher, &[ArgumentValue]) -> Result<T, xclmatch::Error> + Send,
    ) -> PyResult<T> {
        let py = by_position.py();
        let launcher = self.0.get().map_err(|error| exception_for(py, &error))?;
        let given = Given::all(&launcher, by_position, by_name.filter(|names| !names.is_empty()))?;
        if given.iter().any(|one| matches!(one, Given::Array(_))) {
            let mut values = Vec::from_iter(by_position);
            values.extend(by_name.into_iter().flat_map(|names| names.values()));
            py.import("xclmatch._launch")?.call_method1("_wait_for_writers", (values,))?;
        }
        detached(py, move || launch(&launcher, &Vec::from_iter(given.iter().map(Given::value))))
    }
}

#[pymethods]
impl Launcher {
    #[new]
    fn new(other: &Self) -> Self {
        Self(Arc::clone(&other.0))
    }

    /// Runs the kernel and waits for it. The arrays then hold its results.
    #[pyo3(signature = (*args, **kwargs))]
    fn run(&self, args: &Bound<PyTuple>, kwargs: Option<&Bound<PyDict>>) -> PyResult<()> {
        self.call(args, kwargs, |launcher, values| {
            launcher.run_with(values, Some(&signal_handler_raised))
        })
    }

    fn _start(
        &self,
        by_position: &Bound<PyTuple>,
        by_name: Option<&Bound<PyDict>>,
    ) -> PyResult<Run> {
        self.call(by_position, by_name, |launcher, values| launcher.start_with(values).map(Run))
    }

    fn _zeroed(&self, py: Python, argument: &str, dtype: Dtype, length: usize) -> PyResult<Memory> {
        let buffer = detached(py, || self.0.get()?.untyped_zeroed(argument, dtype.into(), length))?;
        Ok(Memory { buffer: Arc::new(self.0.belongings.add(buffer)), access: Access::Unknown })
    }

    /// The caller has that many bytes at this address.
    fn _filled(
        &self,
        py: Python,
        argument: &str,
        dtype: Dtype,
        address: usize,
        size: usize,
    ) -> PyResult<Memory> {
        // SAFETY: the address is that of a contiguous array, which the caller keeps.
        let bytes =
            unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), size) };
        let buffer = detached(py, || self.0.get()?.untyped_buffer(argument, dtype.into(), bytes))?;
        Ok(Memory { buffer: Arc::new(self.0.belongings.add(buffer)), access: Access::Unknown })
    }

    fn _set_work_size(
        &self,
        py: Python,
        global_size: Vec<usize>,
        local_size: Vec<usize>,
    ) -> PyResult<()> {
        detached(py, || {
            self.0.change(|launcher| launcher.set_work_size_from(&global_size, &local_size))
        })
    }

    fn _expect_least_sizes(&self, py: Python, sizes: Vec<u64>) -> PyResult<()> {
        detached(py, || self.0.get()?.expect_least_sizes(&sizes))
    }

    fn _has_streams(&self) -> bool {
        self.0.get().is_ok_and(|launcher| launcher.has_streams())
    }

    fn __repr__(&self) -> String {
        self.0.get().map_or("Launcher(closed)".into(), |launcher| format!("{launcher:?}"))
    }
}

#[pymethods]
impl Run {
    fn wait(&self, py: Python, seconds: f64) -> PyResult<()> {
        detached(py, || self.0.wait_unless(duration(seconds)?, Some(&signal_handler_raised)))
    }

    fn has_ended(&self) -> bool {
        self.0.has_ended()
    }

    fn duration(&self) -> Option<f64> {
        self.0.duration().map(|time| time.as_secs_f64())
    }

    fn may_change(&self, py: Python, array: Layout) -> bool {
        let array = HostArray::from(array);
        py.detach(|| self.0.may_change(&array))
    }
}
