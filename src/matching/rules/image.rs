//! Whether a card would be programmed with what a binary holds.

use nix::errno::Errno;
use xclbin::{BitstreamFlaw, Board, Soc};

use super::Pair;
use crate::binary::Binary;
use crate::device::facts::AZURES_INTERFACE;
use crate::matching::Rule;
use crate::matching::findings::Findings;

pub(super) const LINK_AGAIN: &str = "use the file as `v++ --link --target hw` wrote it";

/// Returns true if `board`, or else the board that the binary names, is programmed from `.bit` files.
pub(super) fn takes_bit_files(binary: &Binary, board: Option<&str>) -> bool {
    match board.or_else(|| binary.platform.board()).and_then(Board::named) {
        Some(board) => board.takes_bit_files(),
        None => binary.part.as_deref().and_then(Soc::of_die).is_none(),
    }
}

/// The flaws of an Alveo binary's image, on `board` or else on the board that it names.
pub(super) fn whole(binary: &Binary, board: Option<&str>, findings: &mut Findings) {
    if takes_bit_files(binary, board) {
        if let Some(flaw) = binary.flaws.bitstream {
            bit_file(flaw, findings);
        }
    } else if binary.flaws.bitstream.is_some()
        && !binary.has_image
        && binary.ps_processors.is_empty()
    {
        findings.doubt(Rule::Bitstream, || {
            (
                "it holds no device image, so the card's logic would stay as it is".into(),
                LINK_AGAIN.into(),
            )
        });
    }
}

fn bit_file(flaw: BitstreamFlaw, findings: &mut Findings) {
    let explain = || match flaw {
        BitstreamFlaw::Missing => (
            "it holds no bitstream; XRT would say `err = -61`, or `err = -22` before 2.16".into(),
            LINK_AGAIN.into(),
        ),
        BitstreamFlaw::Checkpoint => (
            "it holds a design checkpoint in place of a bitstream".into(),
            "link it without `compiler.acceleratorBinaryContent=dcp`".into(),
        ),
        BitstreamFlaw::NoHeader => ("its bitstream has no `.bit` header".into(), LINK_AGAIN.into()),
        BitstreamFlaw::Cut { have, want } => (
            format!("its bitstream is cut short, at {have} of {want} bytes"),
            "package it again from the whole `.bit` file".into(),
        ),
    };
    if flaw == BitstreamFlaw::Missing {
        findings.refuse(Rule::Bitstream, explain);
    } else {
        findings.refuse_as_xrt(Rule::Bitstream, Errno::EINVAL, explain);
    }
}

pub(super) fn programmed(pair: &Pair, findings: &mut Findings) {
    let binary = pair.binary;
    let device = pair.device;
    // A report does not say where its card is. Only Azure still offers this shell.
    if device.card().on_azure.unwrap_or_else(|| device.card().has_azures_shell()) {
        return attested(pair, findings);
    }
    whole(binary, device.board.as_deref(), findings);
    chip(pair, findings);
    let is_flat_shell = || device.name.normalised().contains("flat");
    if binary.flaws.is_flat && binary.flaws.bitstream.is_none() && !is_flat_shell() {
        findings.doubt(Rule::Bitstream, || {
            (
                "its mode is `flat`, and the driver programs no bitstream of that mode".into(),
                LINK_AGAIN.into(),
            )
        });
    }
}

/// Returns true for a binary of Azure's shell that has no bitstream, as an attested one has none.
pub(super) fn may_be_attested(binary: &Binary) -> bool {
    !binary.has_image && binary.interface_uuids.iter().any(|uuid| uuid.as_str() == AZURES_INTERFACE)
}

/// Azure keeps the bitstream when it attests a binary, and refuses any that still has one.
fn attested(pair: &Pair, findings: &mut Findings) {
    if !pair.binary.has_image || findings.is_refused() {
        return;
    }
    let fix = "have Azure attest it, and use the copy that comes back";
    if pair.device.card().on_azure.is_some() {
        return findings.refuse(Rule::Bitstream, || {
            ("it is a raw build, and Azure loads only an attested copy".into(), fix.into())
        });
    }
    whole(pair.binary, pair.device.board.as_deref(), findings);
    chip(pair, findings);
    findings.doubt(Rule::Bitstream, || {
        (
            "it is a raw build, and this is the shell of Azure, which loads only an attested copy"
                .into(),
            format!("{fix}; for a card of your own, save `xclmatch devices --json` on its host"),
        )
    });
}

/// Nothing in XRT reads the part in a `.bit` header. A card that names none has its board's.
fn chip(pair: &Pair, findings: &mut Findings) {
    let binary = pair.binary;
    let device = pair.device;
    if findings.is_refused() {
        return;
    }
    let Some(own) = binary.bitstream_part.as_deref() else { return };
    let of_board = || Board::named(device.board.as_deref()?)?.die;
    let expected = device.part.as_deref().or_else(of_board).or(binary.part.as_deref());
    if let Some(expected) = expected.filter(|&expected| expected != own) {
        findings.refuse(Rule::Part, || {
            (
                format!("its bitstream is for an {own}, and the card has an {expected}"),
                LINK_AGAIN.into(),
            )
        });
    }
}

/// XRT refuses a binary without kernels from 2.15.
pub(super) fn kernels(pair: &Pair, findings: &mut Findings) {
    if !pair.binary.flaws.has_no_kernel {
        return;
    }
    let fix = || "link it with at least one kernel".into();
    match pair.device.xrt_minor() {
        Some(..15) => {}
        Some(minor) => findings.refuse_as_xrt(Rule::Metadata, Errno::EINVAL, || {
            (format!("it has no kernel, which XRT 2.{minor} demands"), fix())
        }),
        None => findings.doubt(Rule::Metadata, || {
            ("it has no kernel, which XRT demands from 2.15, and the host's release is not known".into(), fix())
        }),
    }
}
