//! The `platform-name` rule, for the families that have no identifier.

use xclbin::PlatformName;

use super::Pair;
use crate::matching::findings::Findings;
use crate::matching::{Rule, Verdict};
use crate::text::terms::FORCE;

/// On F1 an AFI brings its own shell, so the board alone decides.
pub(super) fn aws(pair: &Pair, findings: &mut Findings) {
    let aws_board = |board: &&str| board.to_ascii_lowercase().starts_with("aws-");
    let own = pair.binary.platform.board().filter(aws_board);
    match own.zip(pair.device.board.as_deref().filter(aws_board)) {
        Some((own, card)) if own.eq_ignore_ascii_case(card) => {
            if pair.binary.platform.is_aws_f2() {
                return f2_shell_version(pair, findings);
            }
            findings.prove(Rule::PlatformName, || format!("{}: the same board", pair.names()));
        }
        Some(_) => findings.refuse(Rule::PlatformName, || {
            (format!("{}: the board differs", pair.names()), pair.rebuild())
        }),
        None => findings.doubt(Rule::PlatformName, || {
            (
                format!("{}; one of them does not name its board", pair.names()),
                format!("see with `aws ec2 describe-fpga-images` which instances the AFI is for, then load with {FORCE}"),
            )
        }),
    }
}

/// AWS has refused an F2 AFI for another shell version, and documents none that loads so.
fn f2_shell_version(pair: &Pair, findings: &mut Findings) {
    let version_of = |name: &PlatformName| {
        let shell = pair.catalog.aws(name).map_or(name, |shell| &shell.name);
        shell.aws_shell_version().map(str::to_owned)
    };
    let cause = match (version_of(&pair.binary.platform), version_of(&pair.device.name)) {
        (Some(own), Some(card)) if own == card => {
            let message = || format!("{}: the same board and shell version", pair.names());
            return findings.prove(Rule::PlatformName, message);
        }
        (Some(own), Some(card)) => format!("an AFI for shell {own} may not load on shell {card}"),
        _ => "one of them does not name its shell version".into(),
    };
    findings.doubt(Rule::PlatformName, || {
        let fix = format!(
            "make the AFI again with the platform of this instance's shell; if \
                   `fpga-load-local-image` shows that it loads here, use {FORCE}"
        );
        (format!("{}; {cause}", pair.names()), fix)
    });
}

/// For some platforms, `emconfigutil` writes the name of their design in Vivado, such as
/// `xilinx.com:xd:vck5000:1.0`, in place of their own. Returns the words of such a name.
fn hardware_design(name: &PlatformName) -> Option<Vec<String>> {
    let name = name.normalised();
    let (_, design) = name.split_once("_xd_")?;
    Some(design.split('_').map(str::to_owned).collect())
}

pub(super) fn emulated(pair: &Pair, findings: &mut Findings) {
    let verdict = match pair.same_name() {
        Some(true) => {
            let message = || format!("built for {}, the emulated platform", pair.binary.platform);
            return findings.prove(Rule::PlatformName, message);
        }
        Some(false) => match hardware_design(&pair.device.name) {
            None => Verdict::Incompatible,
            Some(design)
                if pair
                    .binary
                    .platform
                    .board()
                    .is_some_and(|own| design.contains(&own.to_lowercase())) =>
            {
                let message = || format!("{}: the same board", pair.names());
                return findings.prove(Rule::PlatformName, message);
            }
            Some(_) => Verdict::Unknown,
        },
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
