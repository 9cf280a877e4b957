//! Whether a damaged file may be the very build that is wanted.
//!
//! Taking an older build in its place would run stale code. So a damaged file counts unless what is
//! left of it shows that it is older, or is for another kernel or another device.

use xclbin::{Description, Family, Target};

use super::choice::Plan;
use super::choose::Planner;
use super::standing::Standing;
use crate::binary::Binary;
use crate::device::Device;
use crate::error::Error;
use crate::scan::damaged::Damaged;
use crate::text;
use crate::text::terms::EXCLUDE;

/// Returns the problem of the first damaged file that might have changed the plan.
pub(crate) fn first(
    damaged: &[Damaged],
    planner: Planner,
    plan: &Plan,
    devices: &[Device],
    standings: &[Standing],
) -> Option<Error> {
    for file in damaged.iter().filter(|file| may_hold_wanted_kernel(file, planner)) {
        for choice in &plan.choices {
            let chosen = &planner.binaries[choice.binary];
            if may_replace(file, chosen, &devices[choice.device], planner) {
                let other = text::path(&chosen.path);
                return Some(refusal(file, &format!("it may be a newer build than {other}")));
            }
        }
        // Where every device is wanted, one that gets nothing may have been meant to get this file.
        let (None, Some(remains)) = (planner.demand.count, &file.remains) else { continue };
        for (index, device) in devices.iter().enumerate() {
            let is_left_out = standings[index].is_ok()
                && device.banned.is_none()
                && plan.choices.iter().all(|choice| choice.device != index);
            let names_its_board = remains.platform.family() == device.family;
            if is_left_out
                && !plan.choices.is_empty()
                && names_its_board
                && may_fit(remains, device, planner)
            {
                return Some(refusal(file, &format!("it may be the build for {}", device.id)));
            }
        }
    }
    None
}

fn refusal(file: &Damaged, doubt: &str) -> Error {
    let Error { path, message, fix, .. } = &file.problem;
    let mend = fix.as_deref().unwrap_or("mend it");
    Error::input(path, format!("{doubt}, and it cannot be used: {message}"))
        .with_fix(format!("{mend}; if it is not wanted, remove it or leave it out with {EXCLUDE}"))
}

fn may_hold_wanted_kernel(file: &Damaged, planner: Planner) -> bool {
    let wanted = &planner.demand.kernels;
    match &file.remains {
        Some(remains) if !remains.kernels.is_empty() && !wanted.is_empty() => {
            wanted.iter().any(|kernel| remains.kernel(&kernel.name).is_some())
        }
        _ => true,
    }
}

fn may_replace(file: &Damaged, chosen: &Binary, device: &Device, planner: Planner) -> bool {
    if file.built < chosen.built {
        return false;
    }
    match &file.remains {
        // It is a broken copy of the chosen build.
        Some(remains) if remains.uuid == chosen.uuid => false,
        Some(remains) if remains.platform == chosen.platform => has_target_of(remains, device),
        Some(remains) => may_fit(remains, device, planner),
        None => true,
    }
}

/// The header of an NPU's binary says that it is for emulation.
fn has_target_of(remains: &Description, device: &Device) -> bool {
    device.family == Family::Npu || (remains.target == Target::Hw) == device.emulation.is_none()
}

/// Returns false if the header shows that the binary is for another kind of device.
fn may_fit(remains: &Description, device: &Device, planner: Planner) -> bool {
    let family =
        if remains.family == Family::Npu { Family::Npu } else { remains.platform.family() };
    if !has_target_of(remains, device) || ![Family::Unknown, device.family].contains(&family) {
        return false;
    }
    if family != Family::Alveo {
        return true;
    }
    if let (Some(own), Some(shell)) =
        (planner.catalog.named(&remains.platform), device.shell(planner.catalog))
    {
        return own.name == shell.name;
    }
    match (remains.platform.board(), &device.board) {
        (Some(own), Some(board)) => own.eq_ignore_ascii_case(board),
        _ => true,
    }
}
