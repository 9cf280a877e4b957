//! Rules for edge boards.
//!
//! On most of them XRT programs nothing. zocl takes the metadata of any binary and records its
//! UUID, and using a binary over other logic touches hardware that is not there. So a fit is proven
//! only by a sign of where the running logic came from, and a loaded UUID is never such a sign.

use xclbin::{BitstreamFlaw, Soc};

use super::{Pair, alveo};
use crate::binary::app;
use crate::catalog::EdgeBoard;
use crate::device::apps::InstalledApp;
use crate::device::{State, edge};
use crate::matching::findings::{Findings, MessageAndFix};
use crate::matching::{Rule, Verdict};
use crate::text;
use crate::text::terms::{FORCE, SWITCH_APP};

pub(super) fn board(pair: &Pair, findings: &mut Findings) {
    chip(pair, findings);
    let is_replaced = pair.device.edge().logic_replaced && !pair.device.is_bare_board();
    if findings.is_refused() || (!is_replaced && is_of_the_loaded_app(pair, findings)) {
        return;
    }
    carrier(pair, findings);
    if findings.is_refused() {
        return;
    }
    if pair.device.is_bare_board() {
        return platform_alone(pair, findings);
    }
    let programming = programming_by_xrt(pair);
    if let Some(Ok(how)) = programming {
        let message = || format!("built for {}, and XRT programs it, {how}", pair.binary.platform);
        return findings.prove(Rule::PlatformName, message);
    }
    if !is_replaced && is_in_the_boot_image(pair, findings) {
        return;
    }
    match pair.device.app_with(pair.binary.uuid) {
        Some(app) if app.loaded == Some(false) => findings.await_app(|| switch_to(pair, app)),
        _ if programming.is_some() => findings.doubt(Rule::Bitstream, || {
            let (cause, fix) = programming.and_then(Result::err).unwrap_or_default();
            (format!("XRT would report success and program nothing, since {cause}"), fix)
        }),
        app if is_replaced => findings.doubt(Rule::Firmware, || replaced_logic(pair, app)),
        Some(app) if app.loaded == Some(true) => {
            findings.doubt(Rule::Firmware, || other_logic(pair, app))
        }
        Some(app) => findings.doubt(Rule::Firmware, || shared_firmware_name(app)),
        None if lacks_its_firmware(pair) => {
            findings.object(Rule::Firmware, Verdict::Blocked, || load_its_firmware(pair));
        }
        None => findings.doubt(Rule::PlatformName, || no_sign_of_its_logic(pair)),
    }
}

fn chip(pair: &Pair, findings: &mut Findings) {
    alveo::part(pair, findings);
    if let (Some(part), Some(soc), false) =
        (&pair.binary.part, pair.device.edge().soc, findings.is_refused())
        && Soc::of_die(part).is_some_and(|own| own != soc)
    {
        findings.refuse(Rule::Part, || {
            (format!("built for an {part}, and the board has a {soc} chip"), pair.rebuild())
        });
    }
}

/// Two boards with one chip have other things wired to it.
fn carrier(pair: &Pair, findings: &mut Findings) {
    if let Some((own, other)) = boards(pair)
        && !own.includes(other)
        && !other.includes(own)
    {
        let platform = &pair.binary.platform;
        let own = &own.name;
        let other = &other.name;
        findings.refuse(Rule::PlatformName, || {
            (
                format!("built for {platform}, and a {other} is not a {own}"),
                format!("link it for a platform of the {other}"),
            )
        });
    }
}

/// A board that only stands for its kind runs no logic to compare with.
fn platform_alone(pair: &Pair, findings: &mut Findings) {
    let platform = &pair.binary.platform;
    match boards(pair) {
        Some((own, board)) if board.includes(own) => findings.prove(Rule::PlatformName, || {
            format!("built for {platform}, a platform of the {}", own.name)
        }),
        _ if pair.same_name() == Some(true) => {
            findings.prove(Rule::PlatformName, || {
                format!("built for {platform}, the board's platform")
            });
        }
        _ => findings.doubt(Rule::PlatformName, || {
            (
                format!("{}; nothing shows that the board takes its platform", pair.names()),
                "run `xclmatch scan` on the board, with its firmware loaded".into(),
            )
        }),
    }
}

fn is_of_the_loaded_app(pair: &Pair, findings: &mut Findings) -> bool {
    if let Some(app) = pair.device.app_with(pair.binary.uuid)
        && app.loaded == Some(true)
        && doubt_about(pair, app).is_none()
    {
        findings
            .prove(Rule::Firmware, || format!("it is the binary of {}, the loaded app", app.name));
        return true;
    }
    // A file's name is weaker than the loaded app's own binaries, since a rebuild keeps the name.
    let is_telling = |app: &InstalledApp| match app.loaded {
        Some(is_loaded) => is_loaded && !app.uuids.is_empty(),
        None => true,
    };
    if let Some(name) = loaded_firmware_beside(pair)
        && !pair.device.edge().apps.iter().any(is_telling)
    {
        findings.prove(Rule::Firmware, || format!("the board runs {name}, the firmware beside it"));
        return true;
    }
    false
}

/// Returns how XRT programs the binary. For one that it seems to program and does not, it returns the
/// cause and the fix.
fn programming_by_xrt(pair: &Pair) -> Option<Result<&'static str, (&'static str, String)>> {
    let binary = pair.binary;
    let device = pair.device;
    // A partial bitstream needs its very platform. A whole one needs only its board.
    let is_for_board = || boards(pair).is_some_and(|(own, board)| board.includes(own));
    let takes_whole = || pair.same_name().unwrap_or_else(is_for_board);
    if !binary.has_image {
        return None;
    }
    if !binary.flaws.is_flat && !device.edge().ignores_partial && pair.same_name() == Some(true) {
        // The static part that it goes into is gone with the rest of the logic.
        return (!device.edge().logic_replaced)
            .then_some(Ok("as a partial binary of the board's platform"));
    }
    if binary.has_overlay && takes_whole() {
        if !device.edge().programs_overlays {
            return Some(Err((
                "it has an overlay, which takes root and an XRT that is linked with libdfx",
                "run it as root under such an XRT, or install its bitstream and overlay as an app"
                    .into(),
            )));
        }
        return Some(Ok("with the device tree overlay that it holds"));
    }
    if !(binary.flaws.is_flat && device.edge().programs_flat && takes_whole()) {
        return None;
    }
    if binary.flaws.bitstream == Some(BitstreamFlaw::Missing) {
        return Some(Err((
            "`enable_flat` programs only a BITSTREAM, and it has none",
            format!("boot the image that was packaged with it, and use {FORCE}"),
        )));
    }
    if device.holds(binary.uuid) && !device.edge().forces_programming {
        return Some(Err((
            "zocl holds its UUID already, as it does after one run without `enable_flat`",
            "also set `force_program_xclbin = true` under [Runtime] in xrt.ini".into(),
        )));
    }
    Some(Ok("since xrt.ini sets `enable_flat`"))
}

fn replaced_logic(pair: &Pair, app: Option<&InstalledApp>) -> MessageAndFix {
    let restore = match app {
        Some(app) => edge::how_to_load(pair.device, &app.name),
        None => "boot the board again".into(),
    };
    (
        "PYNQ or fpgautil has replaced the board's logic, and nothing shows with what".into(),
        format!("{restore}; if it was this binary's logic that they loaded, use {FORCE}"),
    )
}

fn is_in_the_boot_image(pair: &Pair, findings: &mut Findings) -> bool {
    let image = pair
        .device
        .edge()
        .boot_image
        .as_ref()
        .filter(|_| pair.binary.boot_image == pair.device.edge().boot_image);
    if let Some(image) = image {
        findings.prove(Rule::Firmware, || {
            format!("the board booted from {}, which holds its bitstream", text::path(&image.path))
        });
    }
    image.is_some()
}

fn doubt_about<'a>(pair: &Pair, app: &'a InstalledApp) -> Option<&'a str> {
    let doubtful = app.doubtful.iter().find(|one| one.uuid == pair.binary.uuid);
    doubtful.map(|one| one.cause.as_str())
}

fn other_logic(pair: &Pair, app: &InstalledApp) -> MessageAndFix {
    let cause = doubt_about(pair, app).unwrap_or_default();
    let load = edge::how_to_load(pair.device, &app.name);
    (
        format!("it lies in the folder of {}, the loaded app, but {cause}", app.name),
        format!("install the binary together with its own bitstream and overlay, and {load}"),
    )
}

fn shared_firmware_name(app: &InstalledApp) -> MessageAndFix {
    (
        format!("several apps name their firmware as {} does, and any of them may run", app.name),
        "give each app's firmware a name of its own, in the file and in the overlay".into(),
    )
}

/// Returns the board that the binary's platform names, and the device's.
fn boards<'a>(pair: &Pair<'a>) -> Option<(&'a EdgeBoard, &'a EdgeBoard)> {
    let own = pair.catalog.board_in(pair.binary.platform.as_str())?;
    Some((own, pair.catalog.board(pair.device.board.as_deref()?)?))
}

fn firmware_beside<'a>(pair: &Pair<'a>) -> &'a [String] {
    pair.binary.app.as_ref().map_or(&[], |app| &app.firmware)
}

fn loaded_firmware_beside<'a>(pair: &Pair<'a>) -> Option<&'a String> {
    let is_beside = |loaded: &&String| {
        firmware_beside(pair).iter().any(|own| app::is_same_firmware(own, loaded))
    };
    pair.device.edge().firmware.iter().flatten().find(is_beside)
}

/// Returns true if a binary of no installed app is for this chip and brings no logic, and the
/// board is known to run none or another's.
fn lacks_its_firmware(pair: &Pair) -> bool {
    let binary = pair.binary;
    let device = pair.device;
    let Some(loaded) = &device.edge().firmware else { return false };
    if binary.has_image || binary.part.is_none() || binary.part != device.part {
        return false;
    }
    let runs_known_binaries =
        |app: &InstalledApp| app.loaded == Some(true) && !app.uuids.is_empty();
    if device.state == State::NoFirmware || device.edge().apps.iter().any(runs_known_binaries) {
        return true;
    }
    if loaded.is_empty() {
        // Other boards get their logic from the boot image, which leaves no name.
        return device.is_kria();
    }
    if !firmware_beside(pair).is_empty() {
        return loaded_firmware_beside(pair).is_none();
    }
    // A Kria app names its binary and its firmware alike, as `<board>-<app>`.
    let own = app::stem(&text::path(&binary.path));
    let board = device.board.as_deref().unwrap_or_default();
    let is_another_app = |name: String| name.starts_with(board) && name != own;
    own.starts_with(board) && loaded.iter().map(|name| app::stem(name)).any(is_another_app)
}

fn what_runs_instead(pair: &Pair) -> String {
    match pair.device.running_app() {
        Some(app) => format!("the board runs {app}"),
        None => "the board has none loaded".into(),
    }
}

fn switch_to(pair: &Pair, app: &InstalledApp) -> MessageAndFix {
    (
        format!("it needs the app {}, and {}", app.name, what_runs_instead(pair)),
        format!("{}; or give {SWITCH_APP}", edge::how_to_load(pair.device, &app.name)),
    )
}

fn load_its_firmware(pair: &Pair) -> MessageAndFix {
    let name = match &pair.binary.app {
        Some(app) if !app.firmware.is_empty() => app.name.clone(),
        _ => text::path(pair.binary.path.file_stem().unwrap_or_default().as_ref()).into(),
    };
    let how = edge::how_to_load(pair.device, &name);
    (
        format!("it describes firmware of its own, and {}", what_runs_instead(pair)),
        format!("install it with that firmware as an app in /lib/firmware/xilinx, and {how}"),
    )
}

fn no_sign_of_its_logic(pair: &Pair) -> MessageAndFix {
    let fix = if pair.device.is_kria() {
        "install it with its firmware as an app in /lib/firmware/xilinx, and load that with \
         `sudo xmutil loadapp`"
            .into()
    } else if pair.binary.has_image {
        format!(
            "boot the BOOT.BIN that was packaged with it and keep that partition mounted, or set \
             `enable_flat = true` under [Runtime] in xrt.ini; if PYNQ or fpgautil has loaded its \
             logic, use {FORCE}"
        )
    } else {
        format!(
            "boot the image that was packaged with it, and use {FORCE}, since that leaves no sign"
        )
    };
    (format!("{}; nothing shows that the board runs its logic", pair.names()), fix)
}
