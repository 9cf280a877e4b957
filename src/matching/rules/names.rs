//! The `platform-name` rule, for the families that have no identifier.

use super::Pair;
use crate::matching::findings::Findings;
use crate::matching::{Rule, Verdict};

impl Pair<'_> {
    pub(super) fn names(&self) -> String {
        format!(
            "built for {}, and the device is {}",
            self.binary.platform,
            self.device.shell_label()
        )
    }

    /// `None` when either side has no name.
    pub(super) fn same_name(&self) -> Option<bool> {
        let (own, other) = (&self.binary.platform, &self.device.name);
        (!own.is_empty() && !other.is_empty()).then(|| own == other)
    }
}

/// An AFI brings its own shell, so the board alone decides.
pub(super) fn aws(pair: &Pair, findings: &mut Findings) {
    let aws_board = |board: &&str| board.to_ascii_lowercase().starts_with("aws-");
    let own = pair.binary.platform.board().filter(aws_board);
    match own.zip(pair.device.board.as_deref().filter(aws_board)) {
        Some((own, card)) if own.eq_ignore_ascii_case(card) => {
            findings.prove(Rule::PlatformName, || format!("{}: the same board", pair.names()));
        }
        Some(_) => findings.refuse(Rule::PlatformName, || {
            (format!("{}: the board differs", pair.names()), pair.rebuild())
        }),
        None => findings.doubt(Rule::PlatformName, || {
            (
                format!("{}; one of them does not name its board", pair.names()),
                "see with `aws ec2 describe-fpga-images` which instances the AFI is for, then load with --force".into(),
            )
        }),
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
