//! The `platform-name` rule, for the families that have no identifier.

use super::Pair;
use crate::matching::findings::Findings;
use crate::matching::{Rule, Verdict};

impl Pair<'_> {
    fn names(&self) -> String {
        format!(
            "built for {}, and the device is {}",
            self.binary.platform,
            self.device.shell_label()
        )
    }

    /// `None` when either side has no name.
    fn same_name(&self) -> Option<bool> {
        let (own, other) = (&self.binary.platform, &self.device.name);
        (!own.is_empty() && !other.is_empty()).then(|| own == other)
    }
}

/// The driver's name for a shell stays the same across releases, so only two parts of it count.
pub(super) fn aws(pair: &Pair, findings: &mut Findings) {
    let (own, card) = (&pair.binary.platform, &pair.device.name);
    let agree = |a: Option<&str>, b: Option<&str>| Some(a?.eq_ignore_ascii_case(b?));
    match (agree(own.board(), card.board()), agree(own.aws_shell_version(), card.aws_shell_version())) {
        (Some(true), Some(true)) => findings.prove(Rule::PlatformName, || {
            format!("{}: the same board and shell version", pair.names())
        }),
        (Some(false), _) | (_, Some(false)) => findings.refuse(Rule::PlatformName, || {
            (format!("{}: the board or the shell version differs", pair.names()), pair.rebuild())
        }),
        _ => findings.doubt(Rule::PlatformName, || {
            (
                format!("{}; one of them does not give its shell version", pair.names()),
                "compare the ShellVersion of `fpga-describe-local-image` with the AFI's, then load with --force".into(),
            )
        }),
    }
}

pub(super) fn edge(pair: &Pair, findings: &mut Findings) {
    if pair.same_name() == Some(true) {
        findings.prove(Rule::PlatformName, || {
            format!("built for {}, the board's platform", pair.binary.platform)
        });
    } else {
        findings.doubt(Rule::PlatformName, || {
            (
                format!("{}; a flat design may bring its own platform", pair.names()),
                "boot the image that goes with it, or load its firmware, as with `xmutil loadapp`"
                    .into(),
            )
        });
    }
}

pub(super) fn emulated(pair: &Pair, findings: &mut Findings) {
    let verdict = match pair.same_name() {
        Some(true) => {
            let message = || format!("built for {}, the emulated platform", pair.binary.platform);
            return findings.prove(Rule::PlatformName, message);
        }
        Some(false) => Verdict::Incompatible,
        None => Verdict::Unknown,
    };
    findings.object(Rule::PlatformName, verdict, || {
        (
            pair.names(),
            format!(
                "write a new emconfig.json with `emconfigutil --platform {}`",
                pair.binary.platform
            ),
        )
    });
}
