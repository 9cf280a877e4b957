//! Rules about a device's condition. They give `blocked`.

use nix::errno::Errno;

use super::Pair;
use crate::device::state::State;
use crate::matching::findings::{Findings, as_xrt};
use crate::matching::{Rule, Verdict};

pub(super) fn usable(pair: &Pair, findings: &mut Findings) {
    let (rule, errno) = match pair.device.state {
        State::Ready => return,
        // The driver does not download a binary that is already there.
        State::InUse if pair.device.holds(pair.binary.uuid) && !findings.fit().awaits_app => return,
        // The board's own rule has said which app to load.
        State::NoFirmware if findings.fit().obstructed => return,
        State::NoFirmware => (Rule::Firmware, None),
        State::InUse | State::Downloading => (Rule::InUse, Some(Errno::EBUSY)),
        State::Offline => (Rule::NotReady, Some(Errno::ENXIO)),
        State::BadState => (Rule::BadState, Some(Errno::EDEADLK)),
        State::NotReady | State::NoDriver | State::Unreadable => (Rule::NotReady, None),
        State::GoldenImage => (Rule::GoldenImage, None),
        State::BaseShellOnly => (Rule::BaseShellOnly, None),
        State::NoPermission | State::NoNode => (Rule::NoAccess, None),
    };
    findings.object(rule, Verdict::Blocked, || {
        let needs_a_shell = matches!(rule, Rule::GoldenImage | Rule::BaseShellOnly);
        let file = needs_a_shell.then(|| pair.package()).flatten();
        let shell = file.map_or(pair.built_for().into(), |file| {
            format!("{}, installed as {file}", pair.built_for())
        });
        let words = pair.device.trouble(&shell).unwrap_or_default();
        errno.into_iter().fold(words, |words, errno| as_xrt(errno, words))
    });
}

pub(super) fn allowed(pair: &Pair, findings: &mut Findings) {
    if let Some(banned) = &pair.device.banned {
        findings.object(Rule::Banned, Verdict::Blocked, || {
            (format!("the device is {banned}"), "change that line of the config".into())
        });
    }
}
