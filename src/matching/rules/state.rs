//! Rules about a device's condition. They give `blocked`.

use nix::errno::Errno;

use super::Pair;
use crate::device::{State, trouble};
use crate::matching::findings::{Findings, as_xrt};
use crate::matching::{Rule, Verdict};

pub(super) fn usable(pair: &Pair, findings: &mut Findings) {
    let (rule, errno) = match pair.device.state {
        // A card with a design of its own has been refused already.
        State::Ready | State::Leased | State::OwnDesign => return,
        // The driver does not download a binary that is already there.
        State::InUse if pair.device.holds(pair.binary.uuid) && !findings.fit().awaits_app => return,
        // The board's own rule has said which app to load.
        State::NoFirmware if findings.fit().obstructed => return,
        State::NoFirmware => (Rule::Firmware, None),
        State::InUse | State::Downloading => (Rule::InUse, Some(Errno::EBUSY)),
        State::Offline => (Rule::NotReady, Some(Errno::ENXIO)),
        State::BadState => (Rule::BadState, Some(Errno::EDEADLK)),
        State::NotReady | State::NoDriver | State::NoIommu | State::Unreadable => {
            (Rule::NotReady, None)
        }
        State::GoldenImage => (Rule::GoldenImage, None),
        State::RecoveryImage => (Rule::RecoveryImage, None),
        State::BaseShellOnly => (Rule::BaseShellOnly, None),
        State::NoPermission | State::NoNode | State::NotGranted => (Rule::NoAccess, None),
    };
    findings.object(rule, Verdict::Blocked, || {
        let needs_a_shell =
            matches!(rule, Rule::GoldenImage | Rule::RecoveryImage | Rule::BaseShellOnly);
        let shell = match pair.package() {
            Some(file) if needs_a_shell => format!("{}, installed as {file}", pair.built_for()),
            _ => pair.built_for().into(),
        };
        let words = trouble::cause_and_fix(pair.device, &shell).unwrap_or_default();
        match errno {
            Some(errno) => as_xrt(errno, words),
            None => words,
        }
    });
}

pub(super) fn allowed(pair: &Pair, findings: &mut Findings) {
    if let Some(banned) = &pair.device.banned {
        findings.object(Rule::Banned, Verdict::Blocked, || {
            (format!("the device is {banned}"), "change that line of the config".into())
        });
    }
}

/// The download succeeds without host memory, and then the first buffer in it fails.
pub(super) fn host_memory(pair: &Pair, findings: &mut Findings) {
    if pair.device.card().host_memory != Some(0) {
        return;
    }
    for kernel in pair.binary.real_kernels() {
        let mut wires = kernel.layout.iter().flat_map(|unit| &unit.connections);
        let Some(wire) = wires.find(|wire| wire.memory.starts_with("HOST")) else { continue };
        return findings.object(Rule::HostMemory, Verdict::Blocked, || {
            let address = pair.device.address.map_or("ADDRESS".into(), |own| own.to_string());
            (
                format!(
                    "argument {} of {} is wired to {}, and the card has no host memory",
                    wire.argument, kernel.name, wire.memory
                ),
                format!(
                    "run `sudo xrt-smi configure --host-mem --device {address} --size 1G enable` \
                     (formerly `xbutil`), with as much as the buffers take"
                ),
            )
        });
    }
}
