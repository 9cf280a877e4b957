//! The native half of the Python package. `xclmatch/__init__.py` gives it its signatures.

mod data;
mod held;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use xclmatch::{Config, Error, Inventory, Request};

mod errors {
    pyo3::import_exception!(xclmatch._errors, InputError);
    pyo3::import_exception!(xclmatch._errors, UsageError);
    pyo3::import_exception!(xclmatch._errors, NoFitError);
    pyo3::import_exception!(xclmatch._errors, SetupError);
    pyo3::import_exception!(xclmatch._errors, DeviceError);
}

fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Input(_) => errors::InputError::new_err(message),
        Error::Usage(_) => errors::UsageError::new_err(message),
        Error::NoFit(_) => errors::NoFitError::new_err(message),
        Error::Setup(_) => errors::SetupError::new_err(message),
        _ => errors::DeviceError::new_err(message),
    }
}

/// Does `work` with the GIL released.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    py.detach(work).map_err(raise)
}

/// Where the settings and the devices come from.
#[derive(FromPyObject)]
struct Setting {
    config: Option<PathBuf>,
    sysroot: Option<PathBuf>,
    cards: Vec<PathBuf>,
    shells: Vec<String>,
}

impl Setting {
    fn config(&self) -> Result<Config, Error> {
        Config::load(self.config.as_deref(), self.sysroot.as_deref())
    }

    /// `None` for this host's devices.
    fn saved(&self, config: &Config) -> Result<Option<Inventory>, Error> {
        if self.cards.is_empty() && self.shells.is_empty() {
            return Ok(None);
        }
        let mut inventory = Inventory::from_files(&self.cards, config)?;
        inventory.devices.extend(Inventory::from_shells(&self.shells, config)?.devices);
        Ok(Some(inventory))
    }
}

/// The arguments of `find` and `load`.
#[derive(FromPyObject)]
struct Wish {
    kernels: Vec<String>,
    paths: Vec<PathBuf>,
    selectors: Vec<String>,
    one: bool,
    force: bool,
    lease: bool,
    wait: f64,
}

impl Wish {
    fn request(self, setting: &Setting) -> Result<Request, Error> {
        let mut kernels = self.kernels.into_iter();
        let first =
            kernels.next().ok_or_else(|| Error::Usage("name at least one kernel".into()))?;
        let mut request = kernels.fold(Request::new(first), Request::kernel);
        request = self.paths.into_iter().fold(request, Request::path);
        request = self.selectors.into_iter().fold(request, Request::device);
        let config = setting.config()?;
        request = setting.saved(&config)?.into_iter().fold(request, Request::inventory);
        Ok(request.one_device(self.one).force(self.force).lease(self.lease).config(config))
    }

    /// Makes the request. It waits in turns, between which Python can act on Ctrl-C.
    fn make<T: Send>(
        self,
        py: Python,
        setting: &Setting,
        call: fn(&Request) -> Result<T, Error>,
    ) -> PyResult<T> {
        const TURN: Duration = Duration::from_secs(1);
        let invalid = |_| errors::UsageError::new_err(format!("cannot wait {} seconds", self.wait));
        let (wait, started) =
            (Duration::try_from_secs_f64(self.wait).map_err(invalid)?, Instant::now());
        let request = detached(py, || self.request(setting))?;
        loop {
            let (turn, began) = (TURN.min(wait.saturating_sub(started.elapsed())), Instant::now());
            match py.detach(|| call(&request.clone().wait(turn))) {
                // A refusal that comes early means that no device can come free.
                Err(Error::NoFit(_)) if turn == TURN && began.elapsed() >= TURN => {
                    py.check_signals()?
                }
                result => return result.map_err(raise),
            }
        }
    }
}

#[pyfunction]
fn scan(py: Python, paths: Vec<PathBuf>, setting: Setting) -> PyResult<data::Scan> {
    let work =
        || xclmatch::scan(if paths.is_empty() { setting.config()?.search_paths() } else { paths });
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
fn select(py: Python, wish: Wish, setting: Setting) -> PyResult<Vec<held::Selection>> {
    Ok(wish.make(py, &setting, Request::select)?.into_iter().map(held::Selection::from).collect())
}

type Loaded = (Vec<Py<held::Card>>, Vec<(String, String)>);

#[pyfunction]
fn load(py: Python, wish: Wish, setting: Setting) -> PyResult<Loaded> {
    let cards = wish.make(py, &setting, Request::load)?;
    let failures = cards
        .failures
        .iter()
        .map(|failure| (failure.device.clone(), failure.message.clone()))
        .collect();
    Ok((
        cards.into_iter().map(|card| held::Card::wrap(py, card)).collect::<PyResult<_>>()?,
        failures,
    ))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::data::{Argument, Binary, Device, Kernel, Match, Problem, Reason, Scan};
    #[pymodule_export]
    use super::held::{Card, Selection};
    #[pymodule_export]
    use super::{devices, judge, load, scan, select};
}
