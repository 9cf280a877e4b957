//! XRT's native API. It has no C form, so the host's own code makes the calls.

use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;

use super::start::{self, StartFault};
use super::{Backend, Download, Fault, Refusal, Step, legacy_context, order, parallel};

type Open<T> = dyn Fn(&Download) -> Result<T, Refusal> + Send + Sync;

pub(crate) struct ByHost<T>(pub Arc<Open<T>>);

impl<T: Send + 'static> Backend for ByHost<T> {
    type Handles = T;

    fn program(
        &self,
        downloads: Vec<Download>,
        limit: Duration,
    ) -> Result<Vec<Result<T, Fault>>, StartFault> {
        let open = Arc::clone(&self.0);
        let results = parallel::results(downloads, limit, move |download| {
            order::check_node(&download.device)?;
            if download.device.is_xocl() {
                legacy_context::download(download.device.address, download.bytes())
                    .map_err(Fault::Refused)?;
            }
            Errno::clear();
            open(download).map_err(|mut refusal| {
                // With hardware contexts, XRT throws EINVAL for every refusal by xocl or zocl.
                // The thread's last error is the driver's, or else one that means nothing here.
                let is_masked = refusal.step == Step::Download && refusal.errno == libc::EINVAL;
                if is_masked
                    && download.device.is_for_opencl()
                    && refusal.message.contains("hardware context")
                {
                    refusal.errno = Errno::last_raw();
                }
                Fault::Refused(refusal)
            })
        });
        let is_unopened = |result: &Result<T, Fault>| {
            matches!(result, Err(Fault::Refused(Refusal { step: Step::Open, .. })))
        };
        if results.iter().all(is_unopened)
            && let Some(fault) = start::variable_fault()
        {
            return Err(fault);
        }
        Ok(results)
    }
}
