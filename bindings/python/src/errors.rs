//! Calls into the library, whose errors become exceptions.
//!
//! Every call releases the GIL first. The library's own threads take the GIL for `pyxrt` while they hold
//! the library's locks, so no thread may wait for those locks with the GIL held.

use std::time::Duration;

use pyo3::prelude::*;
use xclmatch::Error;

/// Returns the exception for an error, as `xclmatch._errors` makes it.
pub fn exception_for(py: Python, error: &Error) -> PyErr {
    let arguments = (error.kind().as_str(), error.to_string(), error.fix());
    let errors = py.import("xclmatch._errors");
    match errors.and_then(|module| module.call_method1("exception_for", arguments)) {
        Ok(exception) => PyErr::from_value(exception),
        Err(failure) => failure,
    }
}

/// Does `work` with the GIL released. If a signal handler has raised an exception meanwhile, that
/// exception is the result, in place of the error that it caused.
pub fn detached<T: Send>(
    py: Python,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(|error| PyErr::take(py).unwrap_or_else(|| exception_for(py, &error)))
}

/// Lets Python act on Ctrl-C, and returns true if its handler raised an exception. That exception
/// stays pending, for `detached` to take.
pub fn signal_handler_raised() -> bool {
    let raised =
        Python::try_attach(|py| py.check_signals().map_err(|exception| exception.restore(py)));
    raised.is_some_and(|result| result.is_err())
}

pub fn duration(seconds: f64) -> Result<Duration, Error> {
    if seconds == f64::INFINITY {
        return Ok(Duration::MAX);
    }
    Duration::try_from_secs_f64(seconds).map_err(|_| {
        Error::usage(format!("cannot wait {seconds} seconds")).with_fix("give a time of 0 or more")
    })
}
