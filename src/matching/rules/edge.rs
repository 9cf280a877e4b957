//! Rules for edge boards. Their binaries seldom hold logic: they describe firmware that is loaded
//! apart, and using one over other firmware touches hardware that is not there.

use super::{Pair, alveo};
use crate::device::state::State;
use crate::ids::edge::{EdgeBoard, Soc};
use crate::matching::findings::Findings;
use crate::matching::{Rule, Verdict};
use crate::text;

pub(super) fn board(pair: &Pair, findings: &mut Findings) {
    chip(pair, findings);
    if findings.is_refused() {
        return;
    }
    let (binary, device) = (pair.binary, pair.device);
    if device.holds(binary.uuid) {
        return findings
            .prove(Rule::Firmware, || "it is the binary that the board has loaded".into());
    }
    if let Some(name) = pair.loaded_firmware_beside() {
        return findings
            .prove(Rule::Firmware, || format!("the board runs {name}, the firmware beside it"));
    }
    let own = EdgeBoard::within(binary.platform.as_str());
    let other = device.board.as_deref().and_then(EdgeBoard::named);
    match own.zip(other) {
        Some((own, other)) if own != other => findings.refuse(Rule::PlatformName, || {
            let message = format!(
                "built for {}, and a {} is not a {}",
                binary.platform, other.name, own.name
            );
            (message, format!("link it for a platform of the {}", other.name))
        }),
        Some((own, _)) if device.is_bare_board() => findings.prove(Rule::PlatformName, || {
            format!("built for {}, a platform of the {}", binary.platform, own.name)
        }),
        _ if pair.awaits_its_firmware() => {
            findings.object(Rule::Firmware, Verdict::Blocked, || pair.load_the_app());
        }
        _ => unsettled(pair, findings),
    }
}

fn chip(pair: &Pair, findings: &mut Findings) {
    alveo::part(pair, findings);
    if let (Some(part), Some(soc), false) =
        (&pair.binary.part, pair.device.soc, findings.is_refused())
        && Soc::of_die(part).is_some_and(|own| own != soc)
    {
        findings.refuse(Rule::Part, || {
            (format!("built for an {part}, and the board has a {soc} chip"), pair.rebuild())
        });
    }
}

fn unsettled(pair: &Pair, findings: &mut Findings) {
    let platform = &pair.binary.platform;
    if pair.same_name() == Some(true) {
        return findings
            .prove(Rule::PlatformName, || format!("built for {platform}, the board's platform"));
    }
    findings.doubt(Rule::PlatformName, || {
        let fix = match &pair.device.firmware {
            _ if pair.device.is_bare_board() => "run `xclmatch scan` on the board, with its firmware loaded",
            Some(_) if !pair.binary.has_image => {
                "keep it in its app's folder, beside the firmware, and load that, as with `xmutil loadapp`"
            }
            _ => "boot the image that goes with it, or load its firmware, as with `xmutil loadapp`",
        };
        (format!("{}; nothing shows that the board runs its platform", pair.names()), fix.into())
    });
}

/// A firmware file's name without its endings. Apps write `-` and `_` at will.
fn stem(name: &str) -> String {
    let mut stem = name.rsplit('/').next().unwrap_or(name);
    for ending in [".xclbin", ".bin", ".bit", ".pdi"] {
        stem = stem.strip_suffix(ending).unwrap_or(stem);
    }
    stem.replace('_', "-")
}

impl Pair<'_> {
    fn firmware_beside(&self) -> &[String] {
        self.binary.app.as_ref().map_or(&[], |app| &app.firmware)
    }

    fn loaded_firmware_beside(&self) -> Option<&String> {
        let is_beside =
            |loaded: &&String| self.firmware_beside().iter().any(|own| stem(own) == stem(loaded));
        self.device.firmware.iter().flatten().find(is_beside)
    }

    /// Whether it is for this chip, brings no logic, and the board is known to run none or another.
    fn awaits_its_firmware(&self) -> bool {
        let (binary, device) = (self.binary, self.device);
        let is_for_chip = binary.part.is_some() && binary.part == device.part;
        let board = device.board.as_deref().and_then(EdgeBoard::named);
        let (Some(loaded), Some(board)) = (&device.firmware, board) else { return false };
        let own = stem(&text::path(&binary.path));
        let is_another_app =
            |name: &String| stem(name).starts_with(board.name) && stem(name) != own;
        let runs_something_else = match loaded.as_slice() {
            _ if device.state == State::NoFirmware => true,
            // Other boards get their logic from the boot image, which leaves no name.
            [] => board.is_kria() && self.same_name() != Some(true),
            _ if self.firmware_beside().is_empty() => {
                own.starts_with(board.name) && loaded.iter().any(is_another_app)
            }
            _ => true,
        };
        is_for_chip && !binary.has_image && runs_something_else
    }

    fn load_the_app(&self) -> (String, String) {
        let app = match &self.binary.app {
            Some(app) if !app.firmware.is_empty() => app.name.clone(),
            _ => self
                .binary
                .path
                .file_stem()
                .map_or("APP".into(), |stem| text::path(stem.as_ref()).into()),
        };
        let load = format!("sudo xmutil loadapp {}", text::shell_word(&app));
        match self.device.firmware.as_deref().unwrap_or_default() {
            [] => (
                "it describes firmware, and the board has none loaded".into(),
                format!("run `{load}`"),
            ),
            loaded => (
                format!(
                    "it describes other firmware than the board's {}",
                    text::join(loaded, ", ")
                ),
                format!("run `sudo xmutil unloadapp`, then `{load}`"),
            ),
        }
    }
}
