//! "Give me these kernels from these folders on every card that can run them."

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::card::{Card, Cards, Failure, Loaded, Selection};
use super::image;
use super::pipeline::{Pipeline, Purpose};
use super::program::Confirmed;
use super::reserve::Reservation;
use crate::backend::native::Native;
use crate::backend::opencl::OpenCl;
use crate::backend::{Backend, Download, Refusal};
use crate::config::Config;
use crate::device::Device;
use crate::device::inventory::Inventory;
use crate::error::{Error, Problem};
use crate::plan::choose::Choice;
use crate::scan::Progress;
use crate::scan::search::Search;
use crate::text;
use crate::xclbin::Binary;

/// Far longer than any download; an AFI takes some tens of seconds.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(600);

/// The kernels that a host program wants, and where to look for them.
#[derive(Debug, Clone)]
#[must_use]
pub struct Request {
    pub(crate) kernels: Vec<String>,
    pub(crate) search: Search,
    pub(crate) selectors: Vec<String>,
    pub(crate) count: Option<usize>,
    pub(crate) force: bool,
    pub(crate) newest: bool,
    pub(crate) lease: bool,
    pub(crate) wait: Duration,
    pub(crate) timeout: Duration,
    pub(crate) interrupt: Option<fn() -> bool>,
    pub(crate) config: Option<Config>,
    pub(crate) inventory: Option<Inventory>,
    /// Whether every binary that is found will be shown in full.
    pub(crate) describes_all: bool,
    /// The folder of the program that will use XRT, if that is not this one.
    pub(crate) program_folder: Option<PathBuf>,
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
        Self {
            kernels: Vec::new(),
            search: Search::default(),
            selectors: Vec::new(),
            count: None,
            force: false,
            newest: false,
            lease: true,
            wait: Duration::ZERO,
            timeout: TIMEOUT,
            interrupt: None,
            config: None,
            inventory: None,
            describes_all: false,
            program_folder: None,
        }
    }

    /// Asks for a further kernel. Kernels in different binaries go to different cards, so that
    /// each is served whenever that can be done.
    pub fn kernel(mut self, kernel: impl Into<String>) -> Self {
        self.kernels.push(kernel.into());
        self
    }

    /// Adds a file, a folder, an archive or a member of one. Without any,
    /// [`Config::search_paths`] are searched.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.search = self.search.path(path);
        self
    }

    /// As [`Search::exclude`].
    pub fn exclude(mut self, pattern: impl Into<String>) -> Self {
        self.search = self.search.exclude(pattern);
        self
    }

    /// As [`Search::archives`].
    pub fn archives(mut self, archives: bool) -> Self {
        self.search = self.search.archives(archives);
        self
    }

    /// Adds devices to choose among, by PCI address, XRT's index, board (`u55c`) or shell name.
    pub fn device(mut self, selector: impl Into<String>) -> Self {
        self.selectors.push(selector.into());
        self
    }

    /// Takes only the best device, with a binary that holds every wanted kernel.
    pub fn one_device(mut self, one: bool) -> Self {
        self.count = one.then_some(1);
        self
    }

    /// Takes this many devices, all or none, with one binary that holds every wanted kernel.
    pub fn count(mut self, count: NonZeroUsize) -> Self {
        self.count = Some(count.get());
        self
    }

    /// Whether the newest build wins over the one that is loaded. The config can ask for that too.
    pub fn newest(mut self, newest: bool) -> Self {
        self.newest = newest;
        self
    }

    /// Admits pairs whose verdict is `unknown`. A wrong download can crash the host.
    pub fn force(mut self, force: bool) -> Self {
        self.force = force;
        self
    }

    /// Whether to lease the devices, and pass over those that others lease or use. The default.
    pub fn lease(mut self, lease: bool) -> Self {
        self.lease = lease;
        self
    }

    /// How long to wait for busy devices. The default is not to wait.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    /// How long a download may take before its device counts as failed. The default is ten
    /// minutes. The thread that hangs is left behind, and keeps the lease until it returns.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// A function that is asked several times a second during a wait, on the calling thread.
    /// Once it gives `true`, the call ends with [`Error::Interrupted`].
    pub fn interrupt(mut self, is_interrupted: fn() -> bool) -> Self {
        self.interrupt = Some(is_interrupted);
        self
    }

    /// Uses these settings, in place of the user's and the system's config files.
    pub fn config(mut self, config: Config) -> Self {
        self.config = Some(config);
        self
    }

    /// Selects among saved devices, in place of this host's. They are neither leased nor loaded.
    pub fn inventory(mut self, inventory: Inventory) -> Self {
        self.inventory = Some(inventory);
        self
    }

    /// Chooses and leases, without loading and without XRT, for a host that loads
    /// the binary from its path. The list is never empty.
    ///
    /// # Errors
    /// [`Error::NoFit`] with the nearest miss, unless every wanted kernel is served.
    pub fn select(&self) -> Result<Vec<Selection>, Error> {
        let pipeline = Pipeline::new(self, Purpose::Select, &Progress::default())?;
        let reservation = pipeline.reserver().reserve()?;
        let select = |choice: &Choice| {
            let binary = image::describe_fully(pipeline.binary(choice))?;
            Ok(selection(
                &pipeline,
                &reservation,
                choice,
                reservation.device(choice).clone(),
                binary,
            ))
        };
        reservation.plan.choices.iter().map(select).collect()
    }

    /// Chooses, leases and programs the cards, all at once, and confirms from each card that it
    /// holds its binary. Only Alveo and AWS cards are programmed.
    ///
    /// # Errors
    /// [`Error::NoFit`] as for [`Request::select`]; [`Error::Setup`] for a missing or broken XRT;
    /// [`Error::Device`] when failed cards leave a wanted kernel unserved. Other failures are in
    /// [`Cards::failures`].
    pub fn load(&self) -> Result<Cards, Error> {
        let Loaded { devices, failures, warnings } = self.load_through(&OpenCl, Purpose::OpenCl)?;
        let cards = devices.into_iter().map(|(handles, selection)| Card::new(handles, selection));
        Ok(Cards { cards: cards.collect(), failures, warnings })
    }

    /// Like [`Request::load`], but `open` makes the calls into XRT, for any kind of device. It runs
    /// once for each device, on a thread of its own, and gives the handles that the host will use.
    /// `xclmatch_xrt.hpp` and Python's `xclmatch.xrt` are built on this.
    ///
    /// # Errors
    /// As for [`Request::load`].
    pub fn load_with<Handles: Send + 'static>(
        &self,
        open: impl Fn(&Download) -> Result<Handles, Refusal> + Send + Sync + 'static,
    ) -> Result<Loaded<Handles>, Error> {
        self.load_through(&Native(Arc::new(open)), Purpose::Native)
    }

    fn load_through<B: Backend>(
        &self,
        backend: &B,
        purpose: Purpose,
    ) -> Result<Loaded<B::Handles>, Error> {
        if self.inventory.is_some() {
            return Err(Error::Usage(
                "saved devices cannot be loaded; select among them instead".into(),
            ));
        }
        let pipeline = Pipeline::new(self, purpose, &Progress::default())?;
        let reservation = pipeline.reserver().reserve()?;
        let choices: Vec<&Choice> = reservation.plan.choices.iter().collect();
        if let Some(empty) = choices
            .iter()
            .map(|choice| pipeline.binary(choice))
            .find(|binary| binary.kernel_names().next().is_none())
        {
            return Err(Error::NoFit(Problem::new(&empty.path, "it holds no kernel").to_string()));
        }
        let results = pipeline.program(backend, &reservation, &choices)?;

        let warnings = [
            pipeline.scan.problems.as_slice(),
            &pipeline.scan.warnings,
            &pipeline.drift(&reservation.plan),
        ]
        .concat();
        let mut loaded = Loaded { devices: Vec::new(), failures: Vec::new(), warnings };
        for (choice, result) in choices.into_iter().zip(results) {
            match result {
                Ok(Confirmed { handles, device, binary }) => {
                    let selection = selection(&pipeline, &reservation, choice, device, binary);
                    loaded.devices.push((handles, selection));
                }
                Err(cause) => loaded.failures.push(Failure {
                    device: reservation.device(choice).id.clone(),
                    message: cause.to_string(),
                }),
            }
        }
        let binaries: Vec<&Binary> =
            loaded.devices.iter().map(|(_, selection)| &selection.binary).collect();
        if pipeline.demand.is_met_by(&binaries) {
            return Ok(loaded);
        }
        let failures = loaded
            .failures
            .iter()
            .map(|failure| format!("{}: {}", failure.device, failure.message));
        Err(Error::Device(text::join(failures, "\n")))
    }
}

fn selection(
    pipeline: &Pipeline,
    reservation: &Reservation,
    choice: &Choice,
    device: Device,
    binary: Binary,
) -> Selection {
    let reason = choice.reason(&binary, &device, &pipeline.config.catalog);
    Selection { _lease: reservation.leases.get(&device.id).cloned(), device, binary, reason }
}
