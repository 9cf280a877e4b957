//! The last stage: devices that hold their binaries.
//!
//! The plan was made from a scan. What counts here is the bytes that are sent, the card that XRT
//! sends them to, and what that card reports afterwards.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::slice;
use std::sync::{Arc, Mutex};

use uuid::Uuid;

use super::candidates::Candidates;
use super::image;
use super::record::Record;
use super::reserved::Reserved;
use super::switch;
use crate::backend::cause::{Cause, Failure};
use crate::backend::{Backend, Download, Fault, Image, Payload, Risk, order, start};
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
    /// The index of its device in the reservation.
    device: usize,
    /// There is always one.
    payloads: Vec<Payload>,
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
    let mut results = BTreeMap::new();
    let mut checked = Vec::new();
    // Devices that share a binary share one copy of it.
    let mut images = HashMap::new();
    let Candidates { config, query, scan, further_designs, .. } = &*reserved.candidates;
    for choice in &reserved.allocation.plan.choices {
        let device = &mut reserved.devices[choice.device];
        let scanned = &scan.binaries[choice.binary];
        // This gives `None` for a device that now awaits its download.
        let mut prepare = || {
            if let Some(switch) = &choice.switch {
                // No app is unloaded for a file that has changed during the wait.
                image::read_again(scanned).map_err(Cause::File)?;
                *device = switch::perform(switch, device, scanned.uuid, config, query.timeout)?;
            }
            check_host(device, config)?;
            check_build(device, scanned)?;
            if let Some(handles) = backend.without_xrt(device, scanned) {
                let binary = image::read_again(scanned).map_err(Cause::File)?;
                return Ok(Some(Ready { handles, device: device.clone(), binary, sent: None }));
            }
            let image = images.entry(choice.binary).or_insert_with(|| image::seal(scanned));
            let image = image.clone().map_err(Cause::File)?;
            let mut payloads = vec![payload(image, device, reserved.candidates.planner())?];
            for design in further_designs {
                let (scanned, _) =
                    design.choose(device, scan, &config.catalog).map_err(Cause::File)?;
                let image = image::seal(scanned).map_err(Cause::File)?;
                payloads.push(payload(image, device, design.planner(&config.catalog))?);
            }
            // A process without XRT may have inherited the node, and has no handles to release.
            let was_open = start::is_loaded()
                && device.node.as_deref().is_some_and(os::is_open)
                && !os::locked(&LEFT_OPEN).contains(&device.id);
            checked.push(Checked { device: choice.device, payloads, was_open });
            Ok::<_, Cause>(None)
        };
        if let Some(result) = prepare().transpose() {
            results.insert(choice.device, result.map_err(Failure::from));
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

/// Checks the bytes that were read against their device.
fn payload(image: Image, device: &Device, planner: Planner) -> Result<Payload, Cause> {
    check_rules(&image.binary, device, planner)?;
    Ok(Payload { kernels: planner.demand.kernels_to_open(&image.binary), image })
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

/// Has the backend send the bytes, and then reads each device again.
fn download<B: Backend>(
    reserved: &Reserved,
    checked: Vec<Checked>,
    backend: &B,
    failure_counts: &FailureCounts,
) -> Vec<(usize, CardResult<B::Handles>)> {
    let Reserved { candidates, devices, leases, .. } = reserved;
    let mut downloads = Vec::new();
    let mut records = Vec::new();
    for Checked { device, payloads, .. } in &checked {
        let device = &devices[*device];
        let index = match device.address {
            Some(_) => None,
            None => order::indexes("/".as_ref(), slice::from_ref(device))[0],
        };
        let binary = payloads[0].image.binary.uuid;
        // A device that holds the binary is only opened, and so is an NPU.
        records.push((device.is_for_opencl() && !device.holds(binary)).then(|| {
            let (name, binary) = (candidates.policy.job_name.as_deref(), &payloads[0].image.binary);
            Record::start("download", name, &device.id, Some(binary), None, &candidates.config)
        }));
        let card = device.address.filter(|_| device.is_xocl() && !device.holds(binary));
        let replaces = card.and(device.loaded_uuids.first().copied());
        downloads.push(Download {
            risk: Risk { binary, card, replaces, allowance: failure_counts.left(binary) },
            index: index.unwrap_or(0),
            device: device.clone(),
            payloads: payloads.clone(),
            lease: leases.get(&device.id).cloned(),
        });
    }
    let results = match backend.program(downloads, candidates.query.timeout) {
        Ok(results) => results,
        Err(fault) => {
            records.iter().flatten().for_each(|record| record.end("failed"));
            let failure = || Err(Cause::Setup(fault.problem()).into());
            return checked.iter().map(|one| (one.device, failure())).collect();
        }
    };
    let mut afterwards =
        Inventory::present(&candidates.config, candidates.policy.program_folder.as_deref()).devices;
    afterwards.retain(|now| checked.iter().any(|one| devices[one.device].id == now.id));
    lease::add_usage(&mut afterwards, candidates.config.root());
    let mut confirmed = Vec::new();
    for ((sent, result), record) in checked.into_iter().zip(results).zip(records) {
        let before = &devices[sent.device];
        let now = afterwards.iter().find(|now| now.id == before.id);
        let index = sent.device;
        let result = confirm(result, sent, before, now, backend, candidates.planner());
        if let Some(record) = record {
            record.end(if result.is_ok() { "loaded" } else { "failed" });
        }
        confirmed.push((index, result));
    }
    confirmed
}

/// Checks XRT's answer against the device as it is `now`, if it is still there.
fn confirm<B: Backend>(
    mut result: Result<B::Handles, Fault>,
    Checked { mut payloads, was_open, .. }: Checked,
    before: &Device,
    now: Option<&Device>,
    backend: &B,
    planner: Planner,
) -> CardResult<B::Handles> {
    let Image { bytes, binary } = payloads.swap_remove(0).image;
    let is_down = now.is_none_or(|now| matches!(now.state, State::Offline | State::NotReady));
    if is_down && result.as_ref().is_err_and(Fault::leaves_card_alone) {
        return Err(Cause::WentDown.into());
    }
    let now = Device { banned: before.banned.clone(), ..now.ok_or(Cause::Vanished)?.clone() };
    if result.is_ok() {
        os::locked(&LEFT_OPEN).remove(&now.id);
    } else if !was_open {
        os::locked(&LEFT_OPEN).insert(now.id.clone());
    }
    // XRT may have died after this card got its binary.
    if let Err(Fault::Died(_)) = result {
        result = backend.without_xrt(&now, &binary).map_or(result, Ok);
    }
    let is_empty = now.loaded_uuids.is_empty() && now.state != State::Downloading && !is_down;
    let lost = before.loaded_uuids.first().copied().filter(|_| is_empty);
    let failure = |cause| Failure { cause, lost };
    let shows_its_binary = now.is_for_opencl() && matches!(now.state, State::Ready | State::InUse);
    if result.is_ok() && shows_its_binary && !now.holds(binary.uuid) {
        return Err(failure(Cause::NotHeld { held: now.loaded_uuids, wanted: binary.uuid }));
    }
    if matches!(result, Ok(_) | Err(Fault::Refused(_))) {
        // That a board holds the UUID now is this download's doing.
        let mut judged = now.clone();
        if let Facts::Edge(board) = &mut judged.facts {
            board.forces_programming = true;
        }
        check_rules(&binary, &judged, planner).map_err(failure)?;
    }
    let handles = result.map_err(|fault| failure(Cause::of_fault(fault, &now, was_open)))?;
    Ok(Ready { handles, device: now, binary, sent: Some(bytes) })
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
        let label = |board: &Device| board.running_app().unwrap_or(board.shell_label()).into();
        if let Some(real) = zocl::list("/".as_ref(), &config.catalog).first()
            && (&real.board, &real.edge().firmware) != (&card.board, &card.edge().firmware)
        {
            return Err(Cause::OtherCard { here: label(real), matched: label(card) });
        }
        return Ok(());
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
pub(super) fn check_build(device: &Device, binary: &Binary) -> Result<(), Cause> {
    if !device.is_for_opencl() || !device.holds(binary.uuid) {
        return Ok(());
    }
    if let Some(twin) = &binary.uuid_twin {
        return Err(Cause::File(binary.clash_with(twin)));
    }
    let is_foreign = |name: &&String| {
        let (kernel, unit) = name.split_once(':').unwrap_or_default();
        binary.kernel(kernel).is_none_or(|it| it.compute_units.iter().all(|own| own != unit))
    };
    let Some(foreign) = device.card().loaded_units.iter().find(is_foreign) else { return Ok(()) };
    let message = format!(
        "the card holds another build with the same UUID {}, which has the unit {foreign}, and would keep it",
        binary.uuid
    );
    let fix = "link it again to give it a UUID of its own, or load another binary first";
    Err(Cause::File(Error::input(&binary.path, message).with_fix(fix)))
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
