//! Collects what the rules find.
//!
//! A rule hands over its message as a closure, which is called only if somebody will read the
//! message. A scan judges thousands of pairs, and explains few of them.

use std::borrow::Cow;

use nix::errno::Errno;

use super::{Match, Reason, Rule, Verdict};
use crate::text;

/// A verdict without its messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fit {
    /// The worst verdict of any rule.
    pub verdict: Verdict,
    /// Whether something stands in the way that `--force` does not lift. It can, even under
    /// `unknown`.
    pub obstructed: bool,
    /// Whether all that stands in the way is that an edge board runs another app.
    pub awaits_app: bool,
    /// Whether an edge board is known to run other logic than the binary's.
    pub needs_firmware: bool,
    /// How many things would have to be mended.
    pub objections: u8,
}

#[derive(Default)]
pub(super) struct Findings {
    worst: Option<Verdict>,
    obstructed: bool,
    awaits_app: bool,
    needs_firmware: bool,
    objections: u8,
    reasons: Option<Vec<Reason>>,
}

/// A message and its fix.
pub(super) type MessageAndFix = (String, String);

pub(super) fn as_xrt(errno: Errno, (message, fix): MessageAndFix) -> MessageAndFix {
    (format!("{message}; XRT would say `err = -{}`", errno as i32), fix)
}

impl Findings {
    pub(super) fn explained() -> Self {
        Self { reasons: Some(Vec::new()), ..Self::default() }
    }

    fn add(
        &mut self,
        rule: Rule,
        verdict: Verdict,
        explain: impl FnOnce() -> (String, Option<String>),
    ) {
        self.worst = Some(self.worst.map_or(verdict, |worst| worst.min(verdict)));
        self.obstructed |= verdict == Verdict::Blocked;
        self.needs_firmware |= (rule, verdict) == (Rule::Firmware, Verdict::Blocked);
        self.objections += u8::from(verdict != Verdict::Compatible);
        if let Some(reasons) = &mut self.reasons {
            let (message, fix) = explain();
            let clean = |line: String| match text::printable(&line) {
                Cow::Owned(escaped) => escaped,
                Cow::Borrowed(_) => line,
            };
            reasons.push(Reason { rule, verdict, message: clean(message), fix: fix.map(clean) });
        }
    }

    /// Records proof that the binary was built for the device. Only this leads to `compatible`.
    pub(super) fn prove(&mut self, rule: Rule, message: impl FnOnce() -> String) {
        self.add(rule, Verdict::Compatible, || (message(), None));
    }

    pub(super) fn object(
        &mut self,
        rule: Rule,
        verdict: Verdict,
        explain: impl FnOnce() -> MessageAndFix,
    ) {
        self.add(rule, verdict, || {
            let (message, fix) = explain();
            (message, Some(fix))
        });
    }

    pub(super) fn refuse(&mut self, rule: Rule, explain: impl FnOnce() -> MessageAndFix) {
        self.object(rule, Verdict::Incompatible, explain);
    }

    /// Records a refusal that XRT or the driver makes too, with the number that XRT prints for it.
    pub(super) fn refuse_as_xrt(
        &mut self,
        rule: Rule,
        errno: Errno,
        explain: impl FnOnce() -> MessageAndFix,
    ) {
        self.refuse(rule, || as_xrt(errno, explain()));
    }

    pub(super) fn doubt(&mut self, rule: Rule, explain: impl FnOnce() -> MessageAndFix) {
        self.object(rule, Verdict::Unknown, explain);
    }

    /// Records a doubt that `--force` does not lift.
    pub(super) fn set_aside(&mut self, rule: Rule, explain: impl FnOnce() -> MessageAndFix) {
        self.doubt(rule, explain);
        self.obstructed = true;
    }

    /// The binary belongs to an app that is installed on the board, and does not run.
    pub(super) fn await_app(&mut self, explain: impl FnOnce() -> MessageAndFix) {
        self.object(Rule::Firmware, Verdict::Blocked, explain);
        self.awaits_app = true;
    }

    pub(super) fn is_refused(&self) -> bool {
        self.worst == Some(Verdict::Incompatible)
    }

    pub(super) fn fit(&self) -> Fit {
        Fit {
            verdict: self.worst.unwrap_or(Verdict::Unknown),
            obstructed: self.obstructed,
            awaits_app: self.awaits_app && self.objections == 1,
            needs_firmware: self.needs_firmware,
            objections: self.objections,
        }
    }

    pub(super) fn into_match(self) -> Match {
        let verdict = self.fit().verdict;
        let mut reasons = self.reasons.unwrap_or_default();
        // Once a rule fails, what else would have held is of no use to the reader.
        reasons.retain(|reason| verdict != Verdict::Incompatible || reason.verdict == verdict);
        reasons.sort_by_key(|reason| reason.verdict);
        Match { verdict, reasons }
    }
}
