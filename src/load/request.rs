//! The library's way into loading: "give me these kernels from these folders".

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::candidates::{Candidates, Interrupt, Query, TIMEOUT};
use super::card::{Card, Cards};
use super::error::{Failure, LoadError};
use super::loaded::{Loaded, Selection};
use super::program::{Programmed, Ready};
use super::reserve::Reserver;
use super::reserved::Reserved;
use super::retry::Observer;
use super::{image, retry};
use crate::backend::native::Native;
use crate::backend::opencl::OpenCl;
use crate::backend::{Backend, Download, Refusal};
use crate::binary::Binary;
use crate::binary::in_memory::InMemory;
use crate::config::Config;
use crate::device::Device;
use crate::device::inventory::Inventory;
use crate::error::{Error, Problem};
use crate::plan::choice::Choice;
use crate::plan::policy::{Leasing, Policy};
use crate::scan::Progress;

/// The kernels that a host program wants, and where to look for them.
#[derive(Debug, Clone)]
#[must_use]
pub struct Request {
    query: Query,
    one_device: bool,
    switches_app: bool,
    takes_leases: bool,
    config: Option<Config>,
}

impl Request {
    /// Asks for a kernel by name, `vadd`, or by signature, `vadd(int* in, int* out, int size)`.
    /// A binary whose kernel departs from the signature is refused before anything is loaded.
    /// Argument names may be left out, and `void*` on either side stands for any pointer.
    pub fn new(kernel: impl Into<String>) -> Self {
        Self::any_kernel().kernel(kernel)
    }

    /// Asks for whatever kernels the binaries hold. A device is served only where all that fit it
    /// hold the same ones, as with one named file.
    pub fn any_kernel() -> Self {
        let query = Query { timeout: TIMEOUT, ..Query::default() };
        Self { query, one_device: false, switches_app: false, takes_leases: true, config: None }
    }

    /// Asks for a further kernel. Kernels in different binaries go to different cards, so that
    /// each is served whenever that can be done.
    pub fn kernel(mut self, kernel: impl Into<String>) -> Self {
        self.query.kernels.push(kernel.into());
        self
    }

    /// Adds a file, a folder, an archive or a member of one. Without any,
    /// [`Config::search_paths`] are searched.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.query.search = self.query.search.path(path);
        self
    }

    /// Adds a binary that is in memory, as from `include_bytes!`. `name` stands for its path. The
    /// usual search paths are then left alone. Such a binary has no companions.
    pub fn bytes(mut self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Self {
        self.query.in_memory.push((name.as_ref().into(), InMemory(bytes.as_ref().into())));
        self
    }

    /// As [`Search::exclude`](crate::Search::exclude).
    pub fn exclude(mut self, pattern: impl Into<String>) -> Self {
        self.query.search = self.query.search.exclude(pattern);
        self
    }

    /// As [`Search::archives`](crate::Search::archives).
    pub fn archives(mut self, archives: bool) -> Self {
        self.query.search = self.query.search.archives(archives);
        self
    }

    /// As [`Search::design`](crate::Search::design). A design must be named where binaries with
    /// different code share a toolchain's fixed kernel name, such as `MLIR_AIE`.
    pub fn design(mut self, pattern: impl Into<String>) -> Self {
        self.query.search = self.query.search.design(pattern);
        self
    }

    /// Adds devices to choose among, by PCI address, XRT's index, board (`u55c`) or shell name.
    pub fn device(mut self, selector: impl Into<String>) -> Self {
        self.query.selectors.push(selector.into());
        self
    }

    /// Takes only the best device, with a binary that holds every wanted kernel. With `false`,
    /// an earlier [`Request::count`] still holds.
    pub fn one_device(mut self, one: bool) -> Self {
        self.one_device = one;
        self
    }

    /// Takes this many devices, all or none, with one binary that holds every wanted kernel.
    pub fn count(mut self, count: NonZeroUsize) -> Self {
        self.query.count = Some(count.get());
        self.one_device = false;
        self
    }

    /// Whether to take the design that was built last, where several share a kernel's name and
    /// none is named. Among builds of one design, the newest always wins.
    pub fn newest(mut self, newest: bool) -> Self {
        self.query.newest = newest;
        self
    }

    /// Admits pairs whose verdict is `unknown`. A wrong download can crash the host.
    pub fn force(mut self, force: bool) -> Self {
        self.query.force = force;
        self
    }

    /// Lets a load on an edge board unload the app that runs, and load the chosen binary's through
    /// `dfx-mgr-client`, which usually needs root. The process must not have used XRT before.
    /// [`Request::select`] never switches.
    pub fn switch_app(mut self, switch_app: bool) -> Self {
        self.switches_app = switch_app;
        self
    }

    /// Whether to lease the devices, which is the default. A request without leases shares a device
    /// that holds its binary already. It never takes a device from a job that has leased it.
    pub fn lease(mut self, lease: bool) -> Self {
        self.takes_leases = lease;
        self
    }

    /// Sets how long to wait for busy devices. The default is not to wait.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.query.wait = wait;
        self
    }

    /// Sets how long a download may take before its device counts as failed. The default is ten
    /// minutes. The thread that hangs is left behind, and keeps the lease until it returns.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.query.timeout = timeout;
        self
    }

    /// Sets a function that is asked several times a second during a wait, on the calling thread.
    /// Once it gives `true`, the call ends with [`Error::Interrupted`].
    pub fn interrupt(self, is_interrupted: fn() -> bool) -> Self {
        self.interrupt_with(is_interrupted)
    }

    /// Like [`Request::interrupt`], with a closure.
    pub fn interrupt_with(
        mut self,
        is_interrupted: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        self.query.interrupt = Some(Interrupt(Arc::new(is_interrupted)));
        self
    }

    /// Uses these settings, in place of the config files. The system's allow and ban lists still hold.
    pub fn config(mut self, config: Config) -> Self {
        self.config = Some(config);
        self
    }

    /// Selects among saved devices, in place of this host's. They are neither leased nor loaded.
    pub fn inventory(mut self, inventory: Inventory) -> Self {
        self.query.inventory = Some(inventory);
        self
    }

    /// Chooses and leases, without loading and without XRT, for a host that loads
    /// the binary from its path. The list is never empty.
    ///
    /// # Errors
    /// [`Error::NoFit`] with the nearest miss, unless every wanted kernel is served.
    pub fn select(&self) -> Result<Vec<Selection>, Error> {
        let policy = Policy { leasing: Leasing::ForChoice, needs_file: true, ..Policy::default() };
        let reserved = Reserver::new(&self.scan(policy, false)?).reserve().map_err(into_public)?;
        let warnings = warnings(&reserved);
        let mut selections = Vec::new();
        for choice in reserved.choices() {
            let (device, binary) = reserved.pair(choice);
            let binary = image::read_again(binary)?;
            selections.push(selection(&reserved, choice, device.clone(), binary, &warnings));
        }
        Ok(selections)
    }

    /// Chooses, leases and programs the cards, all at once, and confirms from each card that it
    /// holds its binary. It serves Alveo and AWS cards, and edge boards.
    ///
    /// # Errors
    /// [`Error::NoFit`] as for [`Request::select`]; [`Error::Setup`] for a missing or broken XRT;
    /// [`Error::Device`] when failed cards leave a wanted kernel unserved. Other failures are in
    /// [`Cards::failures`].
    pub fn load(&self) -> Result<Cards, Error> {
        let loaded =
            self.load_through(&OpenCl, Policy { only_opencl: true, ..Policy::default() })?;
        Ok(Cards::new(loaded, Card::new))
    }

    /// Like [`Request::load`], through XRT's native API. It serves cards, edge boards and NPUs.
    ///
    /// # Errors
    /// As for [`Request::load`].
    #[cfg(feature = "xrt")]
    pub fn load_native(&self) -> Result<Cards<crate::NativeCard>, Error> {
        let loaded = self.load_with(crate::launch::native::Opened::new)?;
        Ok(Cards::new(loaded, |leased| super::native_card::NativeCard(Arc::new(leased))))
    }

    /// Like [`Request::load`], but `open` makes the calls into XRT, for any kind of device. It runs
    /// for each device on a thread of its own, and gives the handles that the host will use. It
    /// runs again for a device that may only have been busy.
    /// `xclmatch_xrt.hpp` and Python's `xclmatch.xrt` are built on this.
    ///
    /// # Errors
    /// As for [`Request::load`].
    pub fn load_with<Handles: Send + 'static>(
        &self,
        open: impl Fn(&Download) -> Result<Handles, Refusal> + Send + Sync + 'static,
    ) -> Result<Loaded<Handles>, Error> {
        self.load_through(&Native(Arc::new(open)), Policy::default())
    }

    /// Adds to `policy` what all of the library's calls share. Its `leasing` holds for a request
    /// that takes no lease.
    fn scan(&self, policy: Policy, switch_app: bool) -> Result<Rc<Candidates>, Error> {
        let config = match &self.config {
            Some(config) => config.clone(),
            None => Config::load(None, None)?,
        };
        let count = if self.one_device { Some(1) } else { self.query.count };
        let leasing = if self.takes_leases { Leasing::ForUse } else { policy.leasing };
        // An app is switched only under a lease.
        let only_looks = !self.takes_leases && !switch_app;
        let policy = Policy { leasing, only_looks, stays_in_job: true, ..policy };
        let query = Query { count, switch_app, ..self.query.clone() };
        Candidates::scan(query, policy, config, &Progress::default()).map(Rc::new)
    }

    fn load_through<B: Backend>(
        &self,
        backend: &B,
        policy: Policy,
    ) -> Result<Loaded<B::Handles>, Error> {
        if self.query.inventory.is_some() {
            let message = "saved devices cannot be loaded; select among them instead";
            return Err(Error::Usage(message.into()));
        }
        let policy = Policy { leasing: Leasing::ForDownload, ..policy };
        let candidates = self.scan(policy, self.switches_app)?;
        let Programmed { outcomes, reserved } =
            retry::load(&candidates, backend, &NeedsKernel).map_err(into_public)?;
        let warnings = warnings(&reserved);

        let mut devices = Vec::new();
        let mut failures = Vec::new();
        for (choice, outcome) in reserved.choices().iter().zip(outcomes) {
            match outcome {
                Ok(Ready { handles, device, binary, .. }) => {
                    devices
                        .push((handles, selection(&reserved, choice, device, binary, &warnings)));
                }
                Err(cause) => failures.push(Failure::new(&reserved.pair(choice).0.id, &cause)),
            }
        }
        #[allow(deprecated)]
        Ok(Loaded { devices, failures, warnings })
    }
}

/// Refuses a binary that would give the host program no kernel to call.
struct NeedsKernel;

impl Observer for NeedsKernel {
    fn reserved(&self, reserved: &Reserved) -> Result<(), LoadError> {
        for (_, binary) in reserved.choices().iter().map(|choice| reserved.pair(choice)) {
            if binary.kernel_names().next().is_none() {
                let problem = Problem::new(&binary.path, "it holds no kernel");
                return Err(Error::NoFit(problem.to_string()).into());
            }
        }
        Ok(())
    }
}

fn into_public(error: LoadError) -> Error {
    error.into_public(&BTreeSet::new())
}

/// Returns the call's warnings. Where every device was wanted, they name the busy ones.
fn warnings(reserved: &Reserved) -> Vec<Problem> {
    let mut warnings = reserved.warnings();
    if reserved.candidates.query.count.is_none() {
        for (device, exclusion) in reserved.held_back() {
            warnings.push(Problem::plain(format!("{} was left out: {exclusion}", device.id)));
        }
    }
    warnings
}

fn selection(
    reserved: &Reserved,
    choice: &Choice,
    device: Device,
    binary: Binary,
    warnings: &[Problem],
) -> Selection {
    let reason = choice.reason(&binary, &device, &reserved.candidates.config.catalog);
    let _lease = reserved.leases.get(&device.id).cloned();
    Selection { device, binary, reason, warnings: warnings.into(), _lease }
}
