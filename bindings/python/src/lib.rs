//! The native half of the Python package. `xclmatch/__init__.py` gives it its signatures.

mod arguments;
mod buffer;
mod closing;
mod data;
mod errors;
mod held;
mod launcher;
mod pyxrt;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use pyo3::prelude::*;
use xclmatch::explain::Explainer;
use xclmatch::scan::Search;
use xclmatch::{Config, Error, Inventory, Request};

use crate::closing::Belongings;
use crate::errors::{detached, duration, signal_handler_raised};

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

impl Query {
    fn request(self, setting: &Setting) -> Result<Request, Error> {
        if self.kernels.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::usage("the list of kernels is empty")
                .with_fix("name at least one kernel, or pass None for any"));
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
                return Err(Error::usage("the count must be at least 1")
                    .with_fix("leave `count=` out to take every card"));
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
fn explain(
    py: Python,
    text: &[u8],
    file: Option<PathBuf>,
    binaries: Vec<PathBuf>,
    here: bool,
    setting: Setting,
) -> PyResult<Vec<data::Explanation>> {
    detached(py, || {
        let config = setting.config()?;
        let mut explainer = Explainer::new(&config);
        match file {
            Some(file) => explainer.read_file(&file)?,
            None => explainer.read(text).map_err(Error::usage)?,
        }
        let binaries =
            if binaries.is_empty() { Vec::new() } else { xclmatch::scan(binaries)?.binaries };
        let saved = setting.saved_devices(&config)?;
        let devices = saved.as_ref().map(|saved| &saved.devices[..]);
        let known = xclmatch::explain::Setting { binaries: &binaries, devices, is_from_here: here };
        Ok(explainer.explain(&known).into_iter().map(data::Explanation).collect())
    })
}

#[pyfunction]
fn select(py: Python, query: Query, setting: Setting) -> PyResult<Vec<held::Selection>> {
    let chosen = detached(py, || query.request(&setting)?.select())?;
    Ok(chosen.iter().map(|one| held::Selection::new(one, &Belongings::default())).collect())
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
fn load_xrt(py: Python, query: Query, setting: Setting) -> PyResult<Loaded<Py<held::XrtCard>>> {
    // SAFETY: the table's functions do what their names say.
    let cards =
        detached(py, || unsafe { query.request(&setting)?.load_with_calls(&pyxrt::CALLS) })?;
    let failures = by_address(&cards.failures);
    let mut wrapped = Vec::new();
    for card in cards {
        wrapped.push(held::XrtCard::wrap(py, card, &Belongings::default())?);
    }
    Ok((wrapped, failures))
}

/// Ends the threads that watch runs, which must not call into Python while it shuts down.
#[pyfunction]
fn stop_watchers(py: Python) {
    py.detach(|| xclmatch::launch::stop_watchers());
}

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::buffer::{Memory, View};
    #[pymodule_export]
    use super::data::{
        Argument, Binary, BufferUse, Cause, Companion, Device, Explanation, Holder, Kernel, Match,
        Problem, Reason, Scan,
    };
    #[pymodule_export]
    use super::held::{Card, Selection, XrtCard};
    #[pymodule_export]
    use super::launcher::{Launcher, Run};
    #[pymodule_export]
    use super::{devices, explain, judge, load, load_xrt, scan, select, stop_watchers};

    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        xclmatch::text::Interface::Python.declare();
        Ok(())
    }
}
