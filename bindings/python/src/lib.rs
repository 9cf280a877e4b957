//! The native half of the Python package. `xclmatch/__init__.py` gives it its signatures.

mod data;
mod held;
mod native;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use pyo3::prelude::*;
use xclmatch::scan::Search;
use xclmatch::{Config, Error, Inventory, Request};

/// Returns the exception for an error, as `xclmatch._errors` makes it.
fn exception_for(py: Python, error: &Error) -> PyErr {
    let arguments = (error.kind().as_str(), error.to_string(), error.fix());
    let errors = py.import("xclmatch._errors");
    match errors.and_then(|module| module.call_method1("exception_for", arguments)) {
        Ok(exception) => PyErr::from_value(exception),
        Err(failure) => failure,
    }
}

/// Does `work` with the GIL released. If a signal handler has raised an exception meanwhile, that
/// exception is the result, in place of the error that it caused.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    py.detach(work).map_err(|error| PyErr::take(py).unwrap_or_else(|| exception_for(py, &error)))
}

/// Where the settings and the devices come from.
#[derive(FromPyObject)]
struct Setting {
    config: Option<PathBuf>,
    sysroot: Option<PathBuf>,
    cards: Vec<PathBuf>,
    shells: Vec<String>,
    like: Vec<PathBuf>,
}

impl Setting {
    fn config(&self) -> Result<Config, Error> {
        Config::load(self.config.as_deref(), self.sysroot.as_deref())
    }

    /// Returns the devices that the caller has described, or `None` if it means those of this host.
    fn saved_devices(&self, config: &Config) -> Result<Option<Inventory>, Error> {
        Inventory::described(&self.cards, &self.shells, &self.like, config)
    }
}

/// The arguments of `find` and `load`.
#[derive(FromPyObject)]
struct Query {
    kernels: Option<Vec<String>>,
    paths: Vec<PathBuf>,
    selectors: Vec<String>,
    designs: Vec<String>,
    exclude: Vec<String>,
    archives: bool,
    count: Option<i64>,
    force: bool,
    newest: bool,
    switch_app: bool,
    lease: bool,
    wait: f64,
    timeout: Option<f64>,
}

fn duration(seconds: f64) -> Result<Duration, Error> {
    if seconds == f64::INFINITY {
        return Ok(Duration::MAX);
    }
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| Error::usage(format!("cannot wait {seconds} seconds")))
}

/// Lets Python act on Ctrl-C, and returns true if its handler raised an exception. That exception
/// stays pending, for `detached` to take.
fn signal_handler_raised() -> bool {
    Python::attach(|py| match py.check_signals() {
        Ok(()) => false,
        Err(exception) => {
            exception.restore(py);
            true
        }
    })
}

impl Query {
    fn request(self, setting: &Setting) -> Result<Request, Error> {
        if self.kernels.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::usage("name at least one kernel, or pass None for any"));
        }
        let mut request = Request::any_kernel();
        for kernel in self.kernels.unwrap_or_default() {
            request = request.kernel(kernel);
        }
        for path in self.paths {
            request = request.path(path);
        }
        for selector in self.selectors {
            request = request.device(selector);
        }
        for pattern in self.exclude {
            request = request.exclude(pattern);
        }
        for pattern in self.designs {
            request = request.design(pattern);
        }
        if let Some(count) = self.count {
            let Some(count) = usize::try_from(count).ok().and_then(NonZeroUsize::new) else {
                return Err(Error::usage("the count must be at least 1"));
            };
            request = request.count(count);
        }
        if let Some(timeout) = self.timeout {
            request = request.timeout(duration(timeout)?);
        }
        let config = setting.config()?;
        if let Some(inventory) = setting.saved_devices(&config)? {
            request = request.inventory(inventory);
        }
        Ok(request
            .config(config)
            .archives(self.archives)
            .force(self.force)
            .newest(self.newest)
            .switch_app(self.switch_app)
            .lease(self.lease)
            .wait(duration(self.wait)?)
            .interrupt(signal_handler_raised))
    }
}

#[pyfunction]
fn scan(
    py: Python,
    paths: Vec<PathBuf>,
    designs: Vec<String>,
    exclude: Vec<String>,
    archives: bool,
    setting: Setting,
) -> PyResult<data::Scan> {
    let mut search = Search::default().archives(archives);
    for path in paths {
        search = search.path(path);
    }
    for pattern in exclude {
        search = search.exclude(pattern);
    }
    for pattern in designs {
        search = search.design(pattern);
    }
    let work = || search.with_config(&setting.config()?).run();
    detached(py, work).map(data::Scan::from)
}

#[pyfunction]
fn devices(py: Python, setting: Setting) -> PyResult<(Vec<data::Device>, Vec<data::Problem>)> {
    detached(py, || {
        let config = setting.config()?;
        let inventory = setting.saved_devices(&config)?.unwrap_or_else(|| Inventory::host(&config));
        let warnings = inventory.warnings.into_iter().map(data::Problem).collect();
        Ok((inventory.devices.into_iter().map(data::Device).collect(), warnings))
    })
}

#[pyfunction]
fn judge(
    py: Python,
    binary: &data::Binary,
    device: &data::Device,
    setting: Setting,
) -> PyResult<data::Match> {
    detached(py, || Ok(data::Match(xclmatch::judge(&binary.0, &device.0, &setting.config()?))))
}

#[pyfunction]
fn select(py: Python, query: Query, setting: Setting) -> PyResult<Vec<held::Selection>> {
    let chosen = detached(py, || query.request(&setting)?.select())?;
    Ok(chosen.into_iter().map(held::Selection::from).collect())
}

/// The cards, and the address and message of each failure.
type Loaded<Card> = (Vec<Card>, Vec<(String, String)>);

fn by_address(failures: &[Error]) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for failure in failures {
        let address = failure.device().unwrap_or_default();
        let words = failure.to_string();
        let words = words.strip_prefix(&format!("{address}: ")).unwrap_or(&words);
        pairs.push((address.into(), words.into()));
    }
    pairs
}

#[pyfunction]
fn load(py: Python, query: Query, setting: Setting) -> PyResult<Loaded<Py<held::Card>>> {
    let cards = detached(py, || query.request(&setting)?.load())?;
    let failures = by_address(&cards.failures);
    let mut wrapped = Vec::new();
    for card in cards {
        wrapped.push(held::Card::wrap(py, card)?);
    }
    Ok((wrapped, failures))
}

#[pyfunction]
fn load_with(
    py: Python,
    query: Query,
    setting: Setting,
    open: Py<PyAny>,
) -> PyResult<Loaded<(Option<Py<PyAny>>, held::Selection)>> {
    let open = move |download: &_| native::call_open(&open, download);
    let loaded = detached(py, || query.request(&setting)?.load_with(open))?;
    let failures = by_address(&loaded.failures);
    let mut cards = Vec::new();
    for mut leased in loaded {
        // `xclmatch.xrt.Card` keeps the handles and the lease together from here on.
        cards.push((leased.take(), leased.into()));
    }
    Ok((cards, failures))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::data::{
        Argument, Binary, BufferUse, Companion, Device, Holder, Kernel, Match, Problem, Reason,
        Scan,
    };
    #[pymodule_export]
    use super::held::{Card, Selection};
    #[pymodule_export]
    use super::{devices, judge, load, load_with, scan, select};
}
