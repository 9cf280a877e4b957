//! The native half of the Python package. `xclmatch/__init__.py` gives it its signatures.

mod data;
mod held;
mod native;

use std::path::PathBuf;
use std::time::Duration;

use pyo3::prelude::*;
use xclmatch::{Config, Error, Failure, Inventory, Request, Search};

/// Returns the exception for an error, as `xclmatch._errors` makes it.
fn raise(py: Python, error: &Error) -> PyErr {
    let variant = match error {
        Error::Input(_) => "input",
        Error::Usage(_) => "usage",
        Error::NoFit(_) => "no-fit",
        Error::Setup(_) => "setup",
        _ => "device",
    };
    let arguments = (variant, error.kind().as_str(), error.to_string(), error.fix());
    let made =
        py.import("xclmatch._errors").and_then(|module| module.call_method1("make", arguments));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// Does `work` with the GIL released.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    py.detach(work).map_err(|error| PyErr::take(py).unwrap_or_else(|| raise(py, &error)))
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

    /// `None` for this host's devices.
    fn saved(&self, config: &Config) -> Result<Option<Inventory>, Error> {
        if self.cards.is_empty() && self.shells.is_empty() && self.like.is_empty() {
            return Ok(None);
        }
        let saved = Inventory::from_files(&self.cards, config)?;
        let named = saved.joined(Inventory::from_shells(&self.shells, config)?, config);
        Ok(Some(named.joined(Inventory::like(&self.like, config)?, config)))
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
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| Error::Usage(format!("cannot wait {seconds} seconds")))
}

/// Lets Python act on Ctrl-C. What its handler raises is kept for the caller.
fn has_raised() -> bool {
    Python::attach(|py| py.check_signals().map_err(|raised| raised.restore(py)).is_err())
}

impl Query {
    fn request(self, setting: &Setting) -> Result<Request, Error> {
        if self.kernels.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::Usage("name at least one kernel, or pass None for any".into()));
        }
        let mut request =
            self.kernels.into_iter().flatten().fold(Request::any_kernel(), Request::kernel);
        request = self.paths.into_iter().fold(request, Request::path);
        request = self.selectors.into_iter().fold(request, Request::device);
        request = self.exclude.into_iter().fold(request, Request::exclude).archives(self.archives);
        request = self.designs.into_iter().fold(request, Request::design);
        if let Some(count) = self.count {
            let count = usize::try_from(count).and_then(TryInto::try_into);
            request = request
                .count(count.map_err(|_| Error::Usage("the count must be at least 1".into()))?);
        }
        if let Some(timeout) = self.timeout {
            request = request.timeout(duration(timeout)?);
        }
        let config = setting.config()?;
        request = setting.saved(&config)?.into_iter().fold(request, Request::inventory);
        request = request.force(self.force).newest(self.newest).lease(self.lease).config(config);
        request = request.switch_app(self.switch_app);
        Ok(request.wait(duration(self.wait)?).interrupt(has_raised))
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
    let search = paths.into_iter().fold(Search::default(), Search::path);
    let search = exclude.into_iter().fold(search, Search::exclude).archives(archives);
    let search = designs.into_iter().fold(search, Search::design);
    let work = || search.with_config(&setting.config()?).run();
    detached(py, work).map(data::Scan::from)
}

#[pyfunction]
fn devices(py: Python, setting: Setting) -> PyResult<Vec<data::Device>> {
    detached(py, || {
        let config = setting.config()?;
        let inventory = setting.saved(&config)?.unwrap_or_else(|| Inventory::host(&config));
        Ok(inventory.devices.into_iter().map(data::Device).collect())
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

fn pairs(failures: &[Failure]) -> Vec<(String, String)> {
    failures.iter().map(|failure| (failure.device.clone(), failure.message.clone())).collect()
}

#[pyfunction]
fn load(py: Python, query: Query, setting: Setting) -> PyResult<Loaded<Py<held::Card>>> {
    let cards = detached(py, || query.request(&setting)?.load())?;
    let failures = pairs(&cards.failures);
    Ok((
        cards.into_iter().map(|card| held::Card::wrap(py, card)).collect::<PyResult<_>>()?,
        failures,
    ))
}

#[pyfunction]
fn load_with(
    py: Python,
    query: Query,
    setting: Setting,
    open: Py<PyAny>,
) -> PyResult<Loaded<(Option<Py<PyAny>>, held::Selection)>> {
    let open = move |download: &_| native::call(&open, download);
    let loaded = detached(py, || query.request(&setting)?.load_with(open))?;
    let failures = pairs(&loaded.failures);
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
        Argument, Binary, Companion, Device, Holder, Kernel, Match, Problem, Reason, Scan,
    };
    #[pymodule_export]
    use super::held::{Card, Selection};
    #[pymodule_export]
    use super::{devices, judge, load, load_with, scan, select};
}
