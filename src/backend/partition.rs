//! Splitting a device into sub-devices.

use opencl3::device::SubDevice;

use super::opencl::{self, Programmed};
use super::releasing::Releasing;
use super::{ClContext, ClDevice};
use crate::error::Error;
use crate::text;
use opencl3::types::cl_device_partition_property as Property;

const EQUALLY: Property = 0x1086;
const BY_COUNTS: Property = 0x1087;
const BY_AFFINITY_DOMAIN: Property = 0x1088;

/// How to split an OpenCL device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Partition<'a> {
    /// Into as many sub-devices as fit, each with this many compute units.
    Equally(u32),
    /// Into one sub-device for each number, with that many compute units.
    ByCounts(&'a [u32]),
}

fn name(scheme: Property) -> String {
    match scheme {
        EQUALLY => "equally".into(),
        BY_COUNTS => "by counts".into(),
        BY_AFFINITY_DOMAIN => "by affinity domain".into(),
        other => format!("by scheme {other:#x}"),
    }
}

/// Splits any OpenCL device. For a loaded FPGA card, [`Card::units`](crate::Card::units) does more.
///
/// # Errors
/// `ErrorKind::Device` with what the device does offer, or `ErrorKind::Usage` for counts that it
/// cannot hold.
pub fn partition(
    device: &opencl3::device::Device,
    how: Partition,
) -> Result<Vec<SubDevice>, Error> {
    let (scheme, counts) = match &how {
        Partition::Equally(count) => (EQUALLY, std::slice::from_ref(count)),
        Partition::ByCounts(counts) => (BY_COUNTS, *counts),
    };
    let title = text::printable(&device.name().unwrap_or_default()).into_owned();
    let mut offered = device.partition_properties().unwrap_or_default();
    offered.retain(|&scheme| scheme != 0);
    // XRT advertises nothing, yet splits a loaded card equally into single units.
    let is_card = offered.is_empty() && opencl::address(*device).is_some();
    if !(offered.contains(&scheme) || (is_card && how == Partition::Equally(1))) {
        let offer = match offered.as_slice() {
            [] if is_card => "equally into single compute units, once it is loaded".into(),
            [] => "none".into(),
            schemes => text::join(schemes.iter().copied().map(name), ", "),
        };
        return Err(Error::of_device(format!(
            "{title} cannot be partitioned {} as asked; it offers: {offer}",
            name(scheme)
        )));
    }
    let units = device.max_compute_units().unwrap_or(0);
    let wanted = counts.iter().copied().map(u64::from).sum::<u64>();
    if counts.is_empty() || counts.contains(&0) || wanted > units.into() {
        return Err(Error::usage(format!(
            "{title} has {units} compute units, which cannot be split into {counts:?}"
        )));
    }
    let list =
        [scheme].into_iter().chain(counts.iter().map(|&count| count as Property)).chain([0, 0]);
    let created = device.create_sub_devices(&list.collect::<Vec<_>>());
    created.map_err(|error| {
        Error::of_device(format!("{title} refused to be partitioned {}: {error}", name(scheme)))
    })
}

/// One compute unit as a device. The context drops before the sub-device that it is on.
#[derive(Debug)]
pub(crate) struct Slice {
    pub context: Releasing<ClContext>,
    pub device: ClDevice,
    _owner: Option<SubDevice>,
}

/// One slice for each compute unit, in XRT's order.
pub(crate) fn slices(card: &Programmed) -> Result<Vec<Slice>, Error> {
    let slice = |owner: Option<SubDevice>| {
        let device = owner.as_ref().map_or(card.device, |sub| ClDevice::new(sub.id()));
        let refused = |_| Error::of_device("XRT could not create a context on a compute unit");
        Ok(Slice {
            context: Releasing(ClContext::from_device(&device).map_err(refused)?),
            device,
            _owner: owner,
        })
    };
    // XRT refuses to split a card that has a single unit; the card is then that unit.
    if card.device.max_compute_units().is_ok_and(|units| units == 1) {
        return Ok(vec![slice(None)?]);
    }
    partition(&card.device, Partition::Equally(1))?.into_iter().map(Some).map(slice).collect()
}
