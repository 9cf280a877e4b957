//! Checks the binary that Vitis AI's runtime would open on an edge board. It takes that from
//! /etc/vart.conf, and uses it over whatever logic runs.

use std::path::PathBuf;

use crate::config::Config;
use crate::device::Device;
use crate::device::state::State;
use crate::error::Problem;
use crate::matching::{self, Verdict};
use crate::{input, limits, os, text};

const FILE: &str = "/etc/vart.conf";
const VARIABLE: &str = "XLNX_VART_FIRMWARE";

/// `None` where nothing names such a binary.
pub(super) fn check(board: &Device, config: &Config) -> Option<Result<String, Problem>> {
    let (origin, named) = match os::env_path(VARIABLE) {
        Some(path) => (VARIABLE, Ok(path)),
        None if os::under(config.root(), FILE.as_ref()).exists() => (FILE, read(config)),
        None => return None,
    };
    Some(named.and_then(|path| judge(origin, path, board, config)))
}

fn read(config: &Config) -> Result<PathBuf, Problem> {
    let bytes = input::read(&os::under(config.root(), FILE.as_ref()), limits::CONFIG)?;
    let text = text::decode(&bytes).map_err(|cause| Problem::new(FILE, cause))?;
    match text.lines().find_map(|line| line.trim().strip_prefix("firmware:")) {
        Some(path) => Ok(path.trim().into()),
        None => Err(Problem::new(FILE, "it has no `firmware:` line")
            .fix("write `firmware: ` and the path of the DPU's binary into it")),
    }
}

fn judge(origin: &str, path: PathBuf, board: &Device, config: &Config) -> Result<String, Problem> {
    let names = format!("{origin} names {}", text::path(&path));
    if board.state == State::NoFirmware {
        return Ok(format!("{names}; dfx-mgr writes {FILE} anew when it loads an app"));
    }
    let fault = |what: String| {
        Err(Problem::plain(format!("{names}, {what}"))
            .fix("name the binary of the logic that runs, which `xclmatch find` prints"))
    };
    let file = os::under(config.root(), &path);
    let scan = if file.is_file() { crate::scan([&file]).ok() } else { None };
    let Some(binary) = scan.and_then(|scan| scan.binaries.into_iter().next()) else {
        return fault("which cannot be read as a binary".into());
    };
    let idle = Device { state: State::Ready, banned: None, ..board.clone() };
    let found = matching::judge(&binary, &idle, config);
    let reason = found.reasons.first().map_or("", |reason| &reason.message);
    match found.verdict {
        Verdict::Compatible | Verdict::Unknown => Ok(format!("{names}: {reason}")),
        Verdict::Blocked | Verdict::Incompatible => fault(format!("which does not fit: {reason}")),
    }
}
