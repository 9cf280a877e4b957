//! The xocl driver's checks of a shell's identifiers, and the stricter ones beside them.

use nix::errno::Errno;
use xclbin::Board;

use super::Pair;
use crate::catalog::Shell;
use crate::device::State;
use crate::matching::findings::Findings;
use crate::matching::{Rule, closeness, shell_of};
use crate::text;

pub(super) fn shell(pair: &Pair, findings: &mut Findings) {
    if awaits_this_partition(pair) {
        // The card's state gives `blocked`, with the command that programs the partition.
        return;
    }
    if !pair.device.card().has_identifier() {
        return unidentified_card(pair, findings);
    }
    interface_uuid(pair, findings);
    // Where the interfaces already disagree, the timestamps add nothing.
    if !findings.is_refused() {
        rom_timestamp(pair, findings);
    }
}

/// Both shells, each with its identifier.
fn both_shells(pair: &Pair) -> String {
    let identifier = |uuids: &[_], timestamp| match (uuids, timestamp) {
        ([], 0) => "no identifier".into(),
        ([], timestamp) => format!("ROM timestamp {timestamp}"),
        (uuids, 0) => format!("interface {}", text::abridged_list(uuids, 3)),
        (uuids, timestamp) => {
            format!("interface {}, ROM timestamp {timestamp}", text::abridged_list(uuids, 3))
        }
    };
    let binary = pair.binary;
    let device = pair.device;
    format!(
        "built for {} ({}), and the card runs {} ({})",
        pair.built_for(),
        identifier(&binary.interface_uuids, binary.rom_timestamp),
        device.shell_label(),
        identifier(&device.card().interface_uuids, device.card().rom_timestamp.unwrap_or(0)),
    )
}

fn interface_uuid(pair: &Pair, findings: &mut Findings) {
    let needed = &pair.binary.interface_uuids;
    let offered = &pair.device.card().interface_uuids;
    if needed.is_empty() {
        // The timestamp decides.
    } else if needed.iter().all(|uuid| offered.contains(uuid)) {
        findings.prove(Rule::InterfaceUuid, || {
            format!(
                "built for {}, whose interface {} the card offers",
                pair.built_for(),
                text::abridged_list(needed, 3)
            )
        });
    } else if pair.binary.has_bitstream {
        findings.refuse_as_xrt(Rule::InterfaceUuid, Errno::EINVAL, || {
            (both_shells(pair), pair.rebuild())
        });
    } else {
        findings.doubt(Rule::InterfaceUuid, || {
            (
                format!(
                    "{}; it has no bitstream, so the driver would not object",
                    both_shells(pair)
                ),
                pair.rebuild(),
            )
        });
    }
    irregular_tree(pair, findings);
}

fn irregular_tree(pair: &Pair, findings: &mut Findings) {
    if pair.binary.flaws.irregular_interfaces {
        findings.doubt(Rule::InterfaceUuid, || {
            (
                "its partition metadata is empty or not written as v++ writes it, so the driver may refuse it".into(),
                "link it again; the driver wants each interface UUID as bare lower-case hex".into(),
            )
        });
    }
}

/// Returns true if the card has only the base that this binary's shell partition goes on.
fn awaits_this_partition(pair: &Pair) -> bool {
    let needed = || pair.catalog.base_of(shell_of(pair.binary, pair.catalog)?);
    // Of a base that the catalog lacks, all that is known is that it is no other shell's base.
    if pair.device.state == State::BaseShellOnly && pair.device.has_unknown_bare_base(pair.catalog)
    {
        return needed().is_none()
            && !pair.binary.interface_uuids.is_empty()
            && closeness::same_board(pair.binary, pair.device);
    }
    let is_here =
        |base: &Shell| pair.device.bare_base(pair.catalog).is_some_and(|own| own.name == base.name);
    pair.device.state == State::BaseShellOnly && needed().is_some_and(is_here)
}

fn rom_timestamp(pair: &Pair, findings: &mut Findings) {
    let has_interfaces = !pair.binary.interface_uuids.is_empty();
    match (pair.binary.rom_timestamp, pair.device.card().rom_timestamp) {
        (own, Some(card)) if own == card => findings.prove(Rule::RomTimestamp, || {
            format!("built for {}, whose ROM timestamp {own} the card has", pair.built_for())
        }),
        (0, None) if has_interfaces => {}
        (0, None) => names_alone(
            pair,
            findings,
            "link it again, so that it records its shell's interface UUID",
        ),
        (_, None) if has_interfaces => findings.doubt(Rule::RomTimestamp, || {
            (
                format!("{}; the card has no timestamp to check against", both_shells(pair)),
                pair.rebuild(),
            )
        }),
        (_, Some(_)) => findings.refuse_as_xrt(Rule::RomTimestamp, Errno::EOPNOTSUPP, || {
            (both_shells(pair), pair.rebuild())
        }),
        // The driver lets a timestamped binary onto a shell with UUIDs, and that has crashed hosts.
        (_, None) => findings.refuse(Rule::RomTimestamp, || (both_shells(pair), pair.rebuild())),
    }
}

fn unidentified_card(pair: &Pair, findings: &mut Findings) {
    let has_no_shell =
        matches!(pair.device.state, State::GoldenImage | State::RecoveryImage | State::NoDriver);
    // On the right board, it is the state alone that stands in the way.
    if !(has_no_shell && closeness::same_board(pair.binary, pair.device)) {
        let fix = "take `xclmatch devices --json` on the host while the card is ready, or add the \
                   shell with its logic and interface UUIDs to the config";
        names_alone(pair, findings, fix);
    }
}

/// Names never prove a fit on Alveo, but two different known boards rule one out.
fn names_alone(pair: &Pair, findings: &mut Findings, fix: &str) {
    let known = |board: Option<&str>| board.and_then(Board::named);
    let boards = known(pair.binary.platform.board()).zip(known(pair.device.board.as_deref()));
    if let Some((own, card)) = boards.filter(|(own, card)| own != card) {
        findings.refuse(Rule::PlatformName, || {
            (
                format!("{}: a {} is not a {}", both_shells(pair), card.name, own.name),
                pair.rebuild(),
            )
        });
    } else {
        findings.doubt(Rule::PlatformName, || {
            (format!("{}; names alone prove nothing", both_shells(pair)), fix.into())
        });
    }
}

/// The driver checks interfaces on AWS too, where shells offer none.
pub(super) fn aws_interfaces(pair: &Pair, findings: &mut Findings) {
    let lacks = |uuid| !pair.device.card().interface_uuids.contains(uuid);
    if pair.binary.interface_uuids.iter().any(lacks) {
        findings.refuse_as_xrt(Rule::InterfaceUuid, Errno::EINVAL, || {
            (
                both_shells(pair),
                "use the .awsxclbin from `create_vitis_afi.sh`, which has no partition metadata"
                    .into(),
            )
        });
    }
    irregular_tree(pair, findings);
}

pub(super) fn part(pair: &Pair, findings: &mut Findings) {
    if let (Some(own), Some(other)) = (&pair.binary.part, &pair.device.part)
        && own != other
    {
        findings.refuse(Rule::Part, || {
            (format!("built for an {own}, and the device has an {other}"), pair.rebuild())
        });
    }
}

pub(super) fn signature(pair: &Pair, findings: &mut Findings) {
    if pair.device.card().signature_required && !pair.binary.signed {
        findings.refuse_as_xrt(Rule::Signature, Errno::EKEYREJECTED, || {
            (
                "it is not signed, and the card's security level demands a signature".into(),
                "sign it with `xclbinutil --private-key KEY --certificate CERT`, using a key that the host trusts".into(),
            )
        });
    }
}
