//! "Give me these kernels from these folders on every card that can run them."

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::card::{Card, Cards, Failure, Selection};
use super::reserve::{Claim, Reservation, Task};
use super::{image, program};
use crate::matching::{Choice, Wish};
use crate::scan::{Progress, Scan};
use crate::{Binary, Config, Device, Error, Inventory, text};

/// The kernels that a host program wants, and where to look for them.
#[derive(Debug, Clone)]
#[must_use]
pub struct Request {
    kernels: Vec<String>,
    paths: Vec<PathBuf>,
    selectors: Vec<String>,
    one: bool,
    force: bool,
    lease: bool,
    wait: Duration,
    config: Option<Config>,
    inventory: Option<Inventory>,
}

impl Request {
    /// Asks for a kernel by name, `vadd`, or by signature, `vadd(int* in, int* out, int size)`.
    /// A binary whose kernel departs from the signature is refused before anything is loaded.
    /// Argument names may be left out, and `void*` on either side stands for any pointer.
    pub fn new(kernel: impl Into<String>) -> Self {
        Self {
            kernels: vec![kernel.into()],
            paths: Vec::new(),
            selectors: Vec::new(),
            one: false,
            force: false,
            lease: true,
            wait: Duration::ZERO,
            config: None,
            inventory: None,
        }
    }

    /// Asks for a further kernel. Kernels in different binaries go to different cards, so that
    /// each is served whenever that can be done.
    pub fn kernel(mut self, kernel: impl Into<String>) -> Self {
        self.kernels.push(kernel.into());
        self
    }

    /// Adds a file or folder to search. Without any, [`Config::search_paths`] are searched.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.push(path.as_ref().to_owned());
        self
    }

    /// Adds devices to choose among, by PCI address, board (`u55c`) or shell name.
    pub fn device(mut self, selector: impl Into<String>) -> Self {
        self.selectors.push(selector.into());
        self
    }

    /// Takes only the best device, with a binary that holds every wanted kernel.
    pub fn one_device(mut self, one: bool) -> Self {
        self.one = one;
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

    /// Chooses and leases, without loading and without OpenCL: for XRT's native API, and for
    /// NPUs, edge boards and emulation. The list is never empty.
    ///
    /// # Errors
    /// [`Error::NoFit`] with the nearest miss, unless every wanted kernel is served.
    pub fn select(&self) -> Result<Vec<Selection>, Error> {
        let (config, scan) = self.scan()?;
        let scan = scan.without_embedded();
        let (task, mut reservation) = self.reserve(&config, &scan, false)?;
        let select = |choice: &Choice| {
            let binary = image::describe_fully(&scan.binaries[choice.binary])?;
            let device = reservation.devices[choice.device].clone();
            Ok(selection(&task, &mut reservation.leases, choice, device, binary))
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
        if self.inventory.is_some() {
            return Err(Error::Usage(
                "saved devices cannot be loaded; select among them instead".into(),
            ));
        }
        let (config, scan) = self.scan()?;
        let (task, mut reservation) = self.reserve(&config, &scan, true)?;
        let choices: Vec<&Choice> = reservation.plan.choices.iter().collect();
        let results = program::program(&task, &reservation, &choices)?;

        let warnings = [scan.problems.as_slice(), &scan.warnings].concat();
        let mut loaded = Cards { cards: Vec::new(), failures: Vec::new(), warnings };
        for (choice, result) in choices.into_iter().zip(results) {
            let card = result.and_then(|done| {
                let served = task.wish.kernels.iter().filter(|kernel| kernel.is_in(&done.binary));
                let names: Vec<&str> = served.map(|kernel| kernel.name.as_str()).collect();
                let selection =
                    selection(&task, &mut reservation.leases, choice, done.device, done.binary);
                Card::new(done.programmed, selection, &names)
            });
            match card {
                Ok(card) => loaded.cards.push(card),
                Err(message) => loaded.failures.push(Failure {
                    device: reservation.devices[choice.device].id.clone(),
                    message,
                }),
            }
        }
        if task
            .wish
            .kernels
            .iter()
            .all(|kernel| loaded.iter().any(|card| kernel.is_in(card.binary())))
        {
            return Ok(loaded);
        }
        let failures = loaded
            .failures
            .iter()
            .map(|failure| format!("{}: {}", failure.device, failure.message));
        Err(Error::Device(text::join(failures, "\n")))
    }

    fn wish(&self) -> Result<Wish, Error> {
        Wish::new(&self.kernels, self.one, self.force)
    }

    fn scan(&self) -> Result<(Cow<'_, Config>, Scan), Error> {
        let config = match &self.config {
            Some(config) => Cow::Borrowed(config),
            None => Cow::Owned(Config::load(None, None)?),
        };
        let paths = if self.paths.is_empty() { config.search_paths() } else { self.paths.clone() };
        Ok((config, Scan::run(&paths, self.wish()?.depth(), &Progress::default()).accepted()?))
    }

    fn reserve<'a>(
        &self,
        config: &'a Config,
        scan: &'a Scan,
        programmable_only: bool,
    ) -> Result<(Task<'a>, Reservation), Error> {
        let claim =
            if self.lease && self.inventory.is_none() { Claim::Exclusive } else { Claim::Nothing };
        let task =
            Task { binaries: &scan.binaries, wish: self.wish()?, config, claim, programmable_only };
        let devices = || self.inventory.clone().unwrap_or_else(|| Inventory::host(config));
        let reservation =
            task.reserve_all(&|| devices().select(&self.selectors, config), self.wait);
        // A damaged file, or a missing emconfig.json, may be the very reason that nothing fits.
        let with_hints = |error| match error {
            Error::NoFit(message) => {
                let problems = [devices().warnings, scan.problems.clone()].concat();
                let hints = problems.iter().take(3).map(|problem| format!("note: {problem}"));
                Error::NoFit(text::join([message].into_iter().chain(hints), "\n"))
            }
            other => other,
        };
        Ok((task, reservation.map_err(with_hints)?))
    }
}

fn selection(
    task: &Task,
    leases: &mut std::collections::HashMap<String, super::lease::Lease>,
    choice: &Choice,
    device: Device,
    binary: Binary,
) -> Selection {
    let reason = choice.reason(&binary, &device, &task.config.catalog);
    Selection { _lease: leases.remove(&device.id), device, binary, reason }
}
