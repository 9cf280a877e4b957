//! Rules about a device's condition. They give `blocked`.

use super::Pair;
use crate::device::state::State;
use crate::matching::findings::Findings;
use crate::matching::{Rule, Verdict};

pub(super) fn usable(pair: &Pair, findings: &mut Findings) {
    let rule = match pair.device.state {
        State::Ready => return,
        // The driver does not download a binary that is already there.
        State::InUse if pair.device.holds(pair.binary.uuid) => return,
        State::InUse => Rule::InUse,
        State::NotReady | State::NoDriver | State::Unreadable => Rule::NotReady,
        State::GoldenImage => Rule::GoldenImage,
        State::BaseShellOnly => Rule::BaseShellOnly,
        State::NoPermission | State::NoNode => Rule::NoAccess,
    };
    findings.object(rule, Verdict::Blocked, || {
        pair.device.trouble(pair.built_for()).unwrap_or_default()
    });
}

pub(super) fn allowed(pair: &Pair, findings: &mut Findings) {
    if let Some(banned) = &pair.device.banned {
        findings.object(Rule::Banned, Verdict::Blocked, || {
            (format!("the device is {banned}"), "change that line of the config".into())
        });
    }
}
