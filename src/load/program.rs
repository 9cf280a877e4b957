//! The last stage: devices that hold their binaries.
//!
//! The plan was made from a scan. What counts here is the bytes that are sent, the card that XRT
//! sends them to, and what that card reports afterwards.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::slice;
use std::sync::{Arc, Mutex};

use uuid::Uuid;

use super::candidates::Candidates;
use super::image::{self, Image};
use super::reserved::Reserved;
use super::switch;
use crate::backend::cause::{Cause, Failure};
use crate::backend::{Backend, Download, Fault, Risk, order, start};
use crate::binary::Binary;
use crate::config::Config;
use crate::device::facts::Facts;
use crate::device::{Device, Inventory, State, xocl, zocl};
use crate::error::{Error, ErrorKind};
use crate::matching::{self, Verdict};
use crate::os::sealed::Sealed;
use crate::plan::choose::Planner;
use crate::{lease, os};

pub(super) struct Programmed<Handles> {
    /// One for each choice of the reservation. The handles are dropped before the leases.
    pub results: Vec<CardResult<Handles>>,
    pub reserved: Reserved,
}

pub(crate) type CardResult<Handles> = Result<Ready<Handles>, Failure>;

/// A device that can be used.
pub(crate) struct Ready<Handles> {
    pub handles: Handles,
    /// The device as it was last read.
    pub device: Device,
    pub binary: Binary,
    /// The bytes that were sent, unless the device needed none.
    pub sent: Option<Arc<Sealed>>,
}

/// Counts how often each binary has failed in a way that may be its own fault, over all the rounds of
/// one load.
#[derive(Default)]
pub(crate) struct FailureCounts(HashMap<Uuid, usize>);

impl FailureCounts {
    /// One card may be broken, but two that fail point to the file.
    const MOST: usize = 2;

    /// Returns on how many more cards a binary may fail.
    pub(crate) fn left(&self, binary: Uuid) -> usize {
        Self::MOST.saturating_sub(self.0.get(&binary).copied().unwrap_or(0))
    }
}

/// A download whose bytes have been checked against its device.
struct Checked {
    /// The place of its choice in the reservation.
    place: usize,
    image: Image,
    /// Whether the host program had the device open before the download.
    was_open: bool,
}

/// The ids of the devices that XRT may have kept open after a failed download. That this process
/// has such a device open says nothing of the host program's own handles.
static LEFT_OPEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Does the downloads side by side, and adds to `failure_counts`.
pub(super) fn program<Handles>(
    mut reserved: Reserved,
    backend: &impl Backend<Handles = Handles>,
    failure_counts: &mut FailureCounts,
) -> Programmed<Handles> {
    let mut unswitched = switch_apps(&mut reserved);
    let planner = reserved.candidates.planner();
    let config = &reserved.candidates.config;
    let mut results = BTreeMap::new();
    let mut checked = Vec::new();
    // Devices that share a binary share one copy of it.
    let mut images = HashMap::new();
    for (place, choice) in reserved.choices().iter().enumerate() {
        let (device, scanned) = reserved.pair(choice);
        if let Some(cause) = unswitched
            .remove(&place)
            .or_else(|| check_host(device, config).err())
            .or_else(|| other_build(device, scanned))
        {
            results.insert(place, Err(cause.into()));
        } else if let Some(handles) = backend.without_xrt(device, scanned) {
            // The file may have changed during the wait.
            let binary = image::read_again(scanned).map_err(|error| Cause::File(error).into());
            let ready = |binary| Ready { handles, device: device.clone(), binary, sent: None };
            results.insert(place, binary.map(ready));
        } else {
            let image = images.entry(choice.binary).or_insert_with(|| Image::read(scanned));
            // A process without XRT may have inherited the node, and has no handles to release.
            let was_open = start::is_loaded()
                && device.node.as_deref().is_some_and(os::is_open)
                && !os::locked(&LEFT_OPEN).contains(&device.id);
            let image = image.clone().map_err(Cause::File);
            match image
                .and_then(|image| check_rules(&image.binary, device, planner).map(|()| image))
            {
                Ok(image) => checked.push(Checked { place, image, was_open }),
                Err(cause) => {
                    results.insert(place, Err(cause.into()));
                }
            }
        }
    }
    if !checked.is_empty() {
        results.extend(download(&reserved, checked, backend, failure_counts));
    }
    let programmed = Programmed { results: results.into_values().collect(), reserved };
    for (_, binary, failure) in programmed.failures() {
        *failure_counts.0.entry(binary.uuid).or_default() +=
            usize::from(failure.counts_against_binary());
    }
    programmed
}

impl<Handles> Programmed<Handles> {
    /// Each device that failed, with the binary that it was to get and the cause.
    pub(crate) fn failures(&self) -> impl Iterator<Item = (&Device, &Binary, &Failure)> {
        self.reserved.choices().iter().zip(&self.results).filter_map(|(choice, outcome)| {
            let (device, binary) = self.reserved.pair(choice);
            Some((device, binary, outcome.as_ref().err()?))
        })
    }

    pub(crate) fn errors(&self) -> Vec<Error> {
        self.failures().map(|(device, _, failure)| failure.error().on_device(&device.id)).collect()
    }

    /// Fails unless the cards that hold their binaries are all that was asked for.
    pub(super) fn require_demand(&self) -> Result<(), Error> {
        let ready: Vec<&Binary> = self.results.iter().flatten().map(|one| &one.binary).collect();
        if self.reserved.candidates.planner().demand.is_met_by(&ready) {
            return Ok(());
        }
        match self.failures().find(|(.., failure)| matches!(failure.cause, Cause::Setup(_))) {
            Some((.., failure)) => Err(failure.cause.error()),
            None => Err(failed(self.errors())),
        }
    }
}

/// Returns one error for the failures of several cards.
pub(super) fn failed(failures: Vec<Error>) -> Error {
    let is_busy = failures.iter().all(|failure| failure.kind() == ErrorKind::Busy);
    let error = Error::of_device("").with_causes(failures);
    if is_busy { error.into_busy() } else { error }
}

/// Switches each board that needs another app, and puts it in the reservation as it is afterwards.
/// Gives the cause for each choice whose board was not switched.
fn switch_apps(reserved: &mut Reserved) -> HashMap<usize, Cause> {
    let candidates = Arc::clone(&reserved.candidates);
    let Candidates { config, query, .. } = &*candidates;
    let mut failures = HashMap::new();
    for (place, choice) in reserved.choices().to_vec().into_iter().enumerate() {
        let Some(switch) = &choice.switch else { continue };
        let (board, binary) = reserved.pair(&choice);
        // No app is unloaded for a file that has changed during the wait.
        let switched = image::read_again(binary)
            .map_err(Cause::File)
            .and_then(|_| switch::perform(switch, board, binary.uuid, config, query.timeout));
        match switched {
            Ok(board) => reserved.devices[choice.device] = board,
            Err(cause) => {
                failures.insert(place, cause);
            }
        }
    }
    failures
}

/// Has the backend send the bytes, and then reads each device again.
fn download<B: Backend>(
    reserved: &Reserved,
    checked: Vec<Checked>,
    backend: &B,
    failure_counts: &FailureCounts,
) -> Vec<(usize, CardResult<B::Handles>)> {
    let candidates = &reserved.candidates;
    let planner = reserved.candidates.planner();
    let device_at = |place: usize| reserved.pair(&reserved.choices()[place]).0;
    let mut downloads = Vec::new();
    for Checked { place, image, .. } in &checked {
        let device = device_at(*place);
        let index = match device.address {
            Some(_) => None,
            None => order::indexes("/".as_ref(), slice::from_ref(device))[0],
        };
        let binary = image.binary.uuid;
        let card = device.address.filter(|_| device.is_xocl() && !device.holds(binary));
        let replaces = card.and(device.loaded_uuids.first().copied());
        downloads.push(Download {
            risk: Risk { binary, card, replaces, allowance: failure_counts.left(binary) },
            index: index.unwrap_or(0),
            device: device.clone(),
            image: Arc::clone(&image.bytes),
            kernels: planner.demand.kernels_to_open(&image.binary),
            lease: reserved.leases.get(&device.id).cloned(),
        });
    }
    let results = match backend.program(downloads, candidates.query.timeout) {
        Ok(results) => results,
        Err(fault) => {
            return checked
                .iter()
                .map(|one| (one.place, Err(Cause::Setup(fault.problem()).into())))
                .collect();
        }
    };
    let mut afterwards =
        Inventory::present(&candidates.config, candidates.policy.program_folder.as_deref()).devices;
    afterwards.retain(|now| checked.iter().any(|one| device_at(one.place).id == now.id));
    lease::add_usage(&mut afterwards, candidates.config.root());
    let mut confirmed = Vec::new();
    for (one, mut result) in checked.into_iter().zip(results) {
        let before = device_at(one.place);
        let now = afterwards.iter().find(|now| now.id == before.id);
        let is_down = now.is_none_or(|now| matches!(now.state, State::Offline | State::NotReady));
        if is_down && result.as_ref().is_err_and(Fault::leaves_card_alone) {
            confirmed.push((one.place, Err(Cause::WentDown.into())));
            continue;
        }
        let Some(now) = now else {
            confirmed.push((one.place, Err(Cause::Vanished.into())));
            continue;
        };
        if result.is_ok() {
            os::locked(&LEFT_OPEN).remove(&now.id);
        } else if !one.was_open {
            os::locked(&LEFT_OPEN).insert(now.id.clone());
        }
        // XRT may have died after this card got its binary.
        if let Err(Fault::Died(_)) = result
            && let Some(handles) = backend.without_xrt(now, &one.image.binary)
        {
            result = Ok(handles);
        }
        let is_empty = now.loaded_uuids.is_empty() && now.state != State::Downloading && !is_down;
        let lost = before.loaded_uuids.first().copied().filter(|_| is_empty);
        let place = one.place;
        let now = Device { banned: before.banned.clone(), ..now.clone() };
        let result = confirm(result, one, &now, planner);
        confirmed.push((place, result.map_err(|cause| Failure { cause, lost })));
    }
    confirmed
}

/// XRT knows no sysroot. One might describe another host's card at the same address, or lack this
/// host's bans.
fn check_host(card: &Device, config: &Config) -> Result<(), Cause> {
    if config.sysroot.is_none() {
        return Ok(());
    }
    let system = Config::default().with_system_lists().map_err(Cause::File)?;
    if let Some(ban) = system.lists.objection(&card.subject())
        && Inventory::real_devices(&system).iter().any(|real| real.id == card.id)
    {
        return Err(Cause::Banned(ban));
    }
    if !card.is_for_opencl() {
        return Ok(());
    }
    if card.is_zocl() {
        let real = zocl::list("/".as_ref(), &config.catalog).into_iter().next();
        return match real.filter(|real| {
            (&real.board, &real.edge().firmware) != (&card.board, &card.edge().firmware)
        }) {
            Some(real) => Err(Cause::OtherCard {
                here: real.running_app().unwrap_or(real.shell_label()).into(),
                matched: card.running_app().unwrap_or(card.shell_label()).into(),
            }),
            None => Ok(()),
        };
    }
    let real = xocl::list("/".as_ref(), &config.catalog);
    match real.into_iter().find(|real| real.address == card.address) {
        None => Err(Cause::Xrt(card.family, Fault::Unlisted)),
        Some(real) if real.name == card.name => Ok(()),
        Some(real) => Err(Cause::OtherCard { here: real.name, matched: card.name.clone() }),
    }
}

/// The driver skips a download of the UUID that a card holds. Where two builds have that UUID, the
/// card may hold the other one.
pub(super) fn other_build(device: &Device, binary: &Binary) -> Option<Cause> {
    if !device.is_for_opencl() || !device.holds(binary.uuid) {
        return None;
    }
    if let Some(twin) = &binary.uuid_twin {
        return Some(Cause::File(binary.clash_with(twin)));
    }
    let is_own = |name: &&String| {
        let (kernel, unit) = name.split_once(':').unwrap_or_default();
        binary
            .kernel(kernel)
            .is_some_and(|kernel| kernel.compute_units.iter().any(|own| own == unit))
    };
    let foreign = device.card().loaded_units.iter().find(|name| !is_own(name))?;
    let message = format!(
        "the card holds another build with the same UUID {}, which has the unit {foreign}, and would keep it",
        binary.uuid
    );
    let fix = "link it again to give it a UUID of its own, or load another binary first";
    Some(Cause::File(Error::input(&binary.path, message).with_fix(fix)))
}

fn check_rules(binary: &Binary, device: &Device, planner: Planner) -> Result<(), Cause> {
    let fit = matching::decide(binary, device, planner.catalog);
    // Any switch of app has been made by now.
    if planner.demand.admits(fit) && !fit.awaits_app {
        return Ok(());
    }
    let mut reasons = matching::explain(binary, device, planner.catalog).reasons;
    // A card that goes down loses its identifiers too, and its state is the more telling reason.
    let telling = reasons.iter().position(|reason| reason.verdict == Verdict::Blocked);
    Err(Cause::Rule(reasons.swap_remove(telling.unwrap_or(0)), device.state))
}

/// Checks XRT's answer against the device as it is `now`.
fn confirm<Handles>(
    result: Result<Handles, Fault>,
    sent: Checked,
    now: &Device,
    planner: Planner,
) -> Result<Ready<Handles>, Cause> {
    let Image { bytes, binary } = sent.image;
    let shows_its_binary = now.is_for_opencl() && matches!(now.state, State::Ready | State::InUse);
    if result.is_ok() && shows_its_binary && !now.holds(binary.uuid) {
        return Err(Cause::NotHeld { held: now.loaded_uuids.clone(), wanted: binary.uuid });
    }
    if matches!(result, Ok(_) | Err(Fault::Refused(_))) {
        // That a board holds the UUID now is this download's doing.
        let mut judged = now.clone();
        if let Facts::Edge(board) = &mut judged.facts {
            board.forces_programming = true;
        }
        check_rules(&binary, &judged, planner)?;
    }
    let handles = result.map_err(|fault| Cause::of_fault(fault, now, sent.was_open))?;
    Ok(Ready { handles, device: now.clone(), binary, sent: Some(bytes) })
}
