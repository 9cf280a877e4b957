//! The last stage: devices that hold their binaries.
//!
//! The plan was made from a scan. What counts here is the bytes that are sent, the card that XRT
//! sends them to, and what that card reports afterwards.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use super::image::{self, Image};
use super::reserve::Reserved;
use crate::backend::cause::Cause;
use crate::backend::{Backend, Download, Fault};
use crate::config::Config;
use crate::device::inventory::Inventory;
use crate::device::state::State;
use crate::device::{Device, xocl};
use crate::error::Problem;
use crate::matching::{self, Verdict};
use crate::os;
use crate::os::sealed::Sealed;
use crate::plan::choose::Planner;
use crate::plan::signature::REBUILD;
use crate::xclbin::Binary;

pub(crate) struct Programmed<'a, Handles> {
    /// One for each choice of the reservation. The handles are dropped before the leases.
    pub outcomes: Vec<Outcome<Handles>>,
    pub reserved: Reserved<'a>,
}

pub(crate) type Outcome<Handles> = Result<Ready<Handles>, Cause>;

/// A device that can be used.
pub(crate) struct Ready<Handles> {
    pub handles: Handles,
    /// The device as it was last read.
    pub device: Device,
    pub binary: Binary,
    /// The bytes that were sent, unless the device needed none.
    pub sent: Option<Arc<Sealed>>,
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

impl<'a, Handles> Programmed<'a, Handles> {
    /// Does all the downloads at once. A device that fails leaves the others alone.
    pub(crate) fn new(reserved: Reserved<'a>, backend: &impl Backend<Handles = Handles>) -> Self {
        let (planner, config) = (reserved.candidates.planner(), &reserved.candidates.config);
        let (mut outcomes, mut checked) = (BTreeMap::new(), Vec::new());
        // Devices that share a binary share one copy of it.
        let mut images = HashMap::new();
        for (place, choice) in reserved.choices().iter().enumerate() {
            let (device, scanned) = reserved.pair(choice);
            if let Err(cause) = check_host(device, config) {
                outcomes.insert(place, Err(cause));
            } else if let Some(handles) = backend.without_xrt(device, scanned) {
                // The file may have changed during the wait.
                let binary = image::describe_fully(scanned).map_err(Cause::File);
                let ready = |binary| Ready { handles, device: device.clone(), binary, sent: None };
                outcomes.insert(place, binary.map(ready));
            } else {
                let image = images.entry(choice.binary).or_insert_with(|| Image::read(scanned));
                let was_open = device.node.as_deref().is_some_and(os::is_open)
                    && !os::locked(&LEFT_OPEN).contains(&device.id);
                match check_image(image.clone(), scanned, device, planner) {
                    Ok(image) => checked.push(Checked { place, image, was_open }),
                    Err(cause) => _ = outcomes.insert(place, Err(cause)),
                }
            }
        }
        if !checked.is_empty() {
            outcomes.extend(download(&reserved, checked, backend));
        }
        Self { outcomes: outcomes.into_values().collect(), reserved }
    }

    /// Each device that failed, with the binary that it was to get and the cause.
    pub(crate) fn failures(&self) -> impl Iterator<Item = (&Device, &Binary, &Cause)> {
        self.reserved.choices().iter().zip(&self.outcomes).filter_map(|(choice, outcome)| {
            let (device, binary) = self.reserved.pair(choice);
            Some((device, binary, outcome.as_ref().err()?))
        })
    }
}

/// Has the backend send the bytes, and then reads each device again.
fn download<B: Backend>(
    reserved: &Reserved,
    checked: Vec<Checked>,
    backend: &B,
) -> Vec<(usize, Outcome<B::Handles>)> {
    let (candidates, planner) = (reserved.candidates, reserved.candidates.planner());
    let device_at = |place: usize| reserved.pair(&reserved.choices()[place]).0;
    let mut downloads = Vec::new();
    for Checked { place, image, .. } in &checked {
        let device = device_at(*place);
        downloads.push(Download {
            index: device.number_in_id().unwrap_or(0),
            device: device.clone(),
            image: Arc::clone(&image.bytes),
            kernels: planner.demand.kernels_in(&image.binary),
            lease: reserved.leases.get(&device.id).cloned(),
        });
    }
    let results = match backend.program(downloads, candidates.query.timeout) {
        Ok(results) => results,
        Err(fault) => {
            return checked
                .iter()
                .map(|one| (one.place, Err(Cause::Setup(fault.problem()))))
                .collect();
        }
    };
    let afterwards = Inventory::present(&candidates.config, None).devices;
    let mut outcomes = Vec::new();
    for (one, mut result) in checked.into_iter().zip(results) {
        let Some(now) = afterwards.iter().find(|now| now.id == device_at(one.place).id) else {
            outcomes.push((one.place, Err(Cause::Vanished)));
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
        outcomes.push((one.place, confirm(result, one, now, planner)));
    }
    outcomes
}

/// A sysroot might describe another host's card at the same address, and XRT knows no sysroot.
fn check_host(card: &Device, config: &Config) -> Result<(), Cause> {
    if config.sysroot.is_none() || !card.is_xocl() {
        return Ok(());
    }
    let real = xocl::list("/".as_ref(), &config.catalog);
    match real.into_iter().find(|real| real.address == card.address) {
        None => Err(Cause::Xrt(card.family, Fault::Unlisted)),
        Some(real) if real.name == card.name => Ok(()),
        Some(real) => Err(Cause::OtherCard { here: real.name, matched: card.name.clone() }),
    }
}

fn check_rules(binary: &Binary, device: &Device, planner: Planner) -> Result<(), Cause> {
    if matching::decide(binary, device, planner.catalog).admits(planner.demand.force) {
        return Ok(());
    }
    let mut reasons = matching::explain(binary, device, planner.catalog).reasons;
    // A card that goes down loses its identifiers too, and its state is the more telling reason.
    let telling = reasons.iter().position(|reason| reason.verdict == Verdict::Blocked);
    Err(Cause::Rule(reasons.swap_remove(telling.unwrap_or(0)), device.state))
}

/// Judges the bytes that were read for a scanned binary.
fn check_image(
    image: Result<Image, Problem>,
    scanned: &Binary,
    device: &Device,
    planner: Planner,
) -> Result<Image, Cause> {
    let image = image.map_err(Cause::File)?;
    check_rules(&image.binary, device, planner)?;
    for kernel in planner.demand.kernels.iter().filter(|kernel| kernel.is_in(scanned)) {
        if let Some(difference) = kernel.difference(&image.binary) {
            return Err(Cause::File(Problem::new(&scanned.path, difference).fix(REBUILD)));
        }
    }
    Ok(image)
}

/// Holds XRT's answer against the device as it is `now`.
fn confirm<Handles>(
    result: Result<Handles, Fault>,
    sent: Checked,
    now: &Device,
    planner: Planner,
) -> Outcome<Handles> {
    let Image { bytes, binary } = sent.image;
    let shows_its_binary = now.is_xocl() && matches!(now.state, State::Ready | State::InUse);
    if result.is_ok() && shows_its_binary && !now.holds(binary.uuid) {
        return Err(Cause::NotHeld { held: now.loaded_uuids.clone(), wanted: binary.uuid });
    }
    if matches!(result, Ok(_) | Err(Fault::Refused(_))) {
        check_rules(&binary, now, planner)?;
    }
    let handles = result.map_err(|fault| Cause::behind(fault, now, sent.was_open))?;
    Ok(Ready { handles, device: now.clone(), binary, sent: Some(bytes) })
}
