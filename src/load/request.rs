//! The library's way into loading: "give me these kernels from these folders".

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::candidates::{Candidates, Observer, Query, TIMEOUT};
use super::card::{Card, Cards};
use super::handles::OpenCl;
use super::native::Native;
use super::program::{Programmed, Ready};
use super::reserve::Reserver;
use super::reserved::{Reserved, Selection};
use super::waiting::Waiting;
use super::{image, retry};
use crate::backend::native::ByHost;
use crate::backend::opencl::InProcess;
use crate::backend::{Backend, Download, Refusal};
use crate::binary::in_memory::InMemory;
use crate::config::Config;
use crate::device::Inventory;
use crate::error::{Error, ErrorKind};
use crate::launch::Calls;
use crate::plan::policy::{Leasing, Policy};
use crate::scan::{Progress, Search};

/// The kernels that a host program wants, and where to look for them.
#[derive(Debug, Clone)]
#[must_use]
pub struct Request {
    query: Query,
    one_device: bool,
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
        let search = Search::default().details(false);
        let query = Query { search, timeout: TIMEOUT, ..Query::default() };
        Self { query, one_device: false, takes_leases: true, config: None }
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

    /// Replaces the paths, the exclusions and the designs by those of a search.
    pub fn search(mut self, search: Search) -> Self {
        self.query.search = search;
        self
    }

    /// Adds a binary that is in memory, as from `include_bytes!`. `name` stands for its path. The
    /// usual search paths are then left alone. Such a binary has no companions.
    pub fn bytes(mut self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Self {
        self.query.in_memory.push((name.as_ref().into(), InMemory(bytes.as_ref().into())));
        self
    }

    /// As [`Search::exclude`].
    pub fn exclude(mut self, pattern: impl Into<String>) -> Self {
        self.query.search = self.query.search.exclude(pattern);
        self
    }

    /// As [`Search::archives`].
    pub fn archives(mut self, archives: bool) -> Self {
        self.query.search = self.query.search.archives(archives);
        self
    }

    /// As [`Search::design`]. A design must be named where binaries with
    /// different code share a toolchain's fixed kernel name, such as `MLIR_AIE`. With several patterns,
    /// `load_native` gives an NPU one design for each.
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
        self.query.switch_app = switch_app;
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
    /// Once it gives `true`, the call ends with `ErrorKind::Interrupted`.
    pub fn interrupt(mut self, is_interrupted: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.query.interrupt = Some(Arc::new(is_interrupted));
        self
    }

    /// Sets a function that is told where the job stands, at least every two seconds during a wait.
    pub fn while_waiting(mut self, tell: impl Fn(&Waiting) + Send + Sync + 'static) -> Self {
        self.query.while_waiting = Some(Arc::new(tell));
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
    /// `ErrorKind::NoFit` with the nearest miss, unless every wanted kernel is served.
    pub fn select(&self) -> Result<Vec<Selection>, Error> {
        self.select_for(&mut Progress::default())
    }

    /// Like [`Request::select`], for a caller that shows how it goes.
    #[doc(hidden)]
    pub fn select_for(&self, observer: &mut dyn Observer) -> Result<Vec<Selection>, Error> {
        let policy = Policy {
            needs_file: true,
            takes_saved_devices: true,
            ..self.policy(Leasing::ForChoice, false)
        };
        let candidates = self.clone().switch_app(false).candidates(policy)?.scanned(observer)?;
        let reserved = Reserver::new(&candidates).reserve()?;
        let mut selections = Vec::new();
        for choice in reserved.choices() {
            let (device, binary) = reserved.pair(choice);
            selections.push(reserved.selection(choice, device, image::read_again(binary)?));
        }
        Ok(selections)
    }

    /// Chooses, leases and programs the cards, all at once, and confirms from each card that it
    /// holds its binary. It serves Alveo and AWS cards, and edge boards.
    ///
    /// # Errors
    /// `ErrorKind::NoFit` as for [`Request::select`]; `ErrorKind::Setup` for a missing or broken XRT;
    /// `ErrorKind::Device` when failed cards leave a wanted kernel unserved. Other failures are in
    /// [`Cards::failures`].
    pub fn load(&self) -> Result<Cards, Error> {
        self.load_through(
            &InProcess,
            Policy { only_opencl: true, ..self.load_policy() },
            OpenCl::new,
        )
    }

    /// Like [`Request::load`], through XRT's native API. It serves cards, edge boards and NPUs.
    /// An NPU gets each design that is named, all or none.
    ///
    /// # Errors
    /// As for [`Request::load`].
    #[cfg(feature = "xrt")]
    pub fn load_native(&self) -> Result<Cards<Native>, Error> {
        // SAFETY: the table is the shim's own.
        unsafe { self.load_with_calls(crate::launch::shim::calls()) }
    }

    /// Like `load_native`, through the table of another language.
    ///
    /// # Safety
    /// Each function of the table does what [`Calls`] says.
    #[doc(hidden)]
    pub unsafe fn load_with_calls(&self, calls: &'static Calls) -> Result<Cards<Native>, Error> {
        let backend = ByHost(Arc::new(move |download: &Download| Native::open(calls, download)));
        let policy = Policy { loads_every_design: true, ..self.load_policy() };
        self.load_through(&backend, policy, |handles, _| handles)
    }

    /// Like [`Request::load`], but `open` makes the calls into XRT, for any kind of device. It runs
    /// for each device on a thread of its own, and gives the handles that the host will use. It
    /// runs again for a device that may only have been busy.
    ///
    /// # Errors
    /// As for [`Request::load`].
    pub fn load_with<Handles: Send + 'static>(
        &self,
        open: impl Fn(&Download) -> Result<Handles, Refusal> + Send + Sync + 'static,
    ) -> Result<Cards<Handles>, Error> {
        self.load_through(&ByHost(Arc::new(open)), self.load_policy(), |handles, _| handles)
    }

    /// Returns the policy of a host program. `unleased` holds if the request takes no lease.
    fn policy(&self, unleased: Leasing, switches_app: bool) -> Policy {
        Policy {
            leasing: if self.takes_leases { Leasing::ForUse } else { unleased },
            // An app is switched only under a lease.
            only_looks: !self.takes_leases && !switches_app,
            stays_in_job: true,
            ..Policy::default()
        }
    }

    fn load_policy(&self) -> Policy {
        self.policy(Leasing::ForDownload, self.query.switch_app)
    }

    /// Reads the settings and lists the devices. Saved devices are refused unless `policy` only chooses.
    pub(super) fn candidates(&self, policy: Policy) -> Result<Candidates, Error> {
        if self.query.inventory.is_some() && !policy.takes_saved_devices {
            return Err(Error::usage("saved devices cannot be loaded; select among them instead"));
        }
        let config = match &self.config {
            Some(config) => config.clone(),
            None => Config::load(None, None)?,
        };
        let count = if self.one_device { Some(1) } else { self.query.count };
        Candidates::new(Query { count, ..self.query.clone() }, policy, config)
    }

    fn load_through<B: Backend, Handles>(
        &self,
        backend: &B,
        policy: Policy,
        wrap: fn(B::Handles, &Selection) -> Handles,
    ) -> Result<Cards<Handles>, Error> {
        let observer = &mut Progress::default();
        let candidates = self.candidates(policy)?.scanned(observer)?;
        let programmed = retry::load(&candidates, backend, observer, check_choices, |_| {})?;
        programmed.require_demand()?;
        let failures = programmed.errors();
        let Programmed { results, reserved } = programmed;
        let mut cards = Vec::new();
        for (choice, result) in reserved.choices().iter().zip(results) {
            if let Ok(Ready { handles, device, binary, .. }) = result {
                let selection = reserved.selection(choice, &device, binary);
                cards.push(Card { handles: wrap(handles, &selection), selection });
            }
        }
        Ok(Cards { cards, failures, warnings: reserved.warnings() })
    }
}

/// Refuses a binary that would give the host program no kernel to call, and an NPU that would lack one of
/// its designs.
fn check_choices(reserved: &Reserved) -> Result<(), Error> {
    for choice in reserved.choices() {
        let further = reserved.further_designs(choice)?.into_iter().map(|(binary, _)| binary);
        for binary in [reserved.pair(choice).1].into_iter().chain(further) {
            if binary.kernel_names().next().is_none() {
                let problem = Error::input(&binary.path, "it holds no kernel");
                return Err(problem.with_kind(ErrorKind::NoFit));
            }
        }
    }
    Ok(())
}
