//! XRT's native API. It has no C form, so the host's own code makes the calls.

use std::sync::Arc;
use std::time::Duration;

use super::start::{self, StartFault};
use super::{Backend, Download, Fault, Refusal, Step, parallel};

type Open<T> = dyn Fn(&Download) -> Result<T, Refusal> + Send + Sync;

pub(crate) struct Native<T>(pub Arc<Open<T>>);

impl<T: Send + 'static> Backend for Native<T> {
    type Handles = T;

    fn program(
        &self,
        downloads: Vec<Download>,
        limit: Duration,
    ) -> Result<Vec<Result<T, Fault>>, StartFault> {
        let open = Arc::clone(&self.0);
        let results = parallel::each(downloads, limit, move |download| {
            open(download).map_err(Fault::Refused)
        });
        let is_unopened = |result: &Result<T, Fault>| {
            matches!(result, Err(Fault::Refused(Refusal { step: Step::Open, .. })))
        };
        match start::variable_fault().filter(|_| results.iter().all(is_unopened)) {
            Some(fault) => Err(fault),
            None => Ok(results),
        }
    }
}
