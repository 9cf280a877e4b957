//! What xocl and xclmgmt check only once they have dropped the card's old binary. A file that fails one
//! of these checks leaves the card empty, so each is made here first.

use nix::errno::Errno;
use xclbin::{ClockFlaw, LayoutFlaw};

use super::Pair;
use super::image::{LINK_AGAIN, takes_bit_files};
use crate::binary::Binary;
use crate::matching::findings::Findings;
use crate::matching::{MOST_UNITS, Rule, takes_many_units};
use crate::text::terms::FORCE;

/// The driver's tables have room for this many compute units, and XRT's older scheduler takes as many.
const ROOM_FOR_UNITS: usize = 128;

/// The checks of the code that programs a card from a `.bit` file.
pub(super) fn tables(pair: &Pair, findings: &mut Findings) {
    let Pair { binary, device, .. } = pair;
    if findings.is_refused() || !takes_bit_files(binary, device.board.as_deref()) {
        return;
    }
    layout(binary, findings);
    // Every shell with a timestamp has the clocks in its own part of the FPGA.
    if device.card().sets_clocks || device.card().rom_timestamp.is_some() {
        clocks(binary, findings);
    }
    if binary.flaws.checks_dna {
        findings.doubt(Rule::Signature, || {
            (
                "it is tied to the DNA of particular cards, which only a download can check".into(),
                format!("use {FORCE} on a card that its certificate was made for"),
            )
        });
    }
}

pub(super) fn layout(binary: &Binary, findings: &mut Findings) {
    let (errno, message) = match binary.flaws.layout {
        None => return,
        Some(LayoutFlaw::Missing) => (Errno::ENODEV, "it has no IP_LAYOUT"),
        Some(LayoutFlaw::SelfRefreshName) => {
            (Errno::EINVAL, "a self-refresh controller in its IP_LAYOUT names no bank")
        }
    };
    findings.refuse_as_xrt(Rule::Metadata, errno, || (message.into(), LINK_AGAIN.into()));
}

fn clocks(binary: &Binary, findings: &mut Findings) {
    let (errno, flaw) = match binary.flaws.clocks {
        None => return,
        Some(ClockFlaw::Missing) => {
            (Errno::EINVAL, "is missing (XRT 2.13 may use the last binary's)")
        }
        Some(ClockFlaw::TooMany) => (Errno::EDOM, "has more than four clocks"),
        Some(ClockFlaw::NoDataClock) => (Errno::EDOM, "has no data clock"),
        Some(ClockFlaw::NoKernelClock) => (Errno::EDOM, "has no kernel clock"),
    };
    findings.refuse_as_xrt(Rule::Clocks, errno, || {
        let message =
            format!("the driver sets this shell's clocks from CLOCK_FREQ_TOPOLOGY, which {flaw}");
        (message, LINK_AGAIN.into())
    });
}

pub(super) fn units(pair: &Pair, findings: &mut Findings) {
    let Pair { binary, device, .. } = pair;
    let units = binary.scheduled_units;
    if units <= MOST_UNITS || findings.is_refused() {
        return;
    }
    let too_many = |limit: String| {
        (format!("it has {units} compute units, and {limit}"), "link it with fewer units".into())
    };
    if units > ROOM_FOR_UNITS {
        findings.refuse(Rule::ComputeUnits, || {
            too_many(format!("the driver has room for {ROOM_FOR_UNITS}"))
        });
    } else if takes_many_units(device) {
        // The older scheduler takes all that the driver has room for.
    } else if device.xrt_minor().is_some() {
        findings.refuse_as_xrt(Rule::ComputeUnits, Errno::EINVAL, || {
            too_many(format!("the card's scheduler takes {MOST_UNITS}"))
        });
    } else {
        findings.doubt(Rule::ComputeUnits, || {
            too_many(format!("XRT takes {MOST_UNITS} from 2.13; the host's release is not known"))
        });
    }
}
