//! Loading through a Python function, which `xclmatch.xrt` supplies.

use pyo3::prelude::*;
use xclmatch::load::{Download, Refusal, Step};

/// The pyxrt handles that the function returned. They are dropped with the GIL held, so that Python
/// releases them at once, before their lease ends.
pub struct Handles(Option<Py<PyAny>>);

impl Handles {
    pub fn take(&mut self) -> Option<Py<PyAny>> {
        self.0.take()
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        Python::try_attach(|_| self.0 = None);
    }
}

/// The handles, or else the step that failed, its errno and XRT's words.
type Answer = (Option<Py<PyAny>>, Option<(String, i32, String)>);

/// Calls the function for one device, which it names by its address, or else by XRT's index.
pub fn call_open(open: &Py<PyAny>, download: &Download) -> Result<Handles, Refusal> {
    let answer = Python::attach(|py| {
        let path = download.path().into_os_string();
        let kernels = download.kernels();
        let answer = match download.device().address {
            Some(address) => open.call1(py, (address.to_string(), path, kernels)),
            None => open.call1(py, (download.index(), path, kernels)),
        };
        answer.and_then(|answer| answer.extract::<Answer>(py)).map_err(|error| error.to_string())
    });
    match answer {
        Ok((handles, None)) => Ok(Handles(handles)),
        Ok((_, Some((step, errno, words)))) => {
            let step = match step.as_str() {
                "open" => Step::Open,
                "kernel" => Step::Kernel,
                _ => Step::Download,
            };
            Err(Refusal::new(step, errno, words))
        }
        Err(exception) => Err(Refusal::new(Step::Download, 0, exception)),
    }
}
