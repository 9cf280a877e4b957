//! Checks the binary that Vitis AI's runtime would open on an edge board. It takes that from
//! /etc/vart.conf, and uses it over whatever logic runs.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use xclmatch::device::State;
use xclmatch::{Config, Device, Error, Verdict, text};

const FILE: &str = "/etc/vart.conf";
const LONGEST: u64 = 1 << 16;
const VARIABLE: &str = "XLNX_VART_FIRMWARE";

/// `None` where nothing names such a binary.
pub(super) fn check(board: &Device, config: &Config) -> Option<Result<String, Error>> {
    let (origin, named) = match env::var_os(VARIABLE).filter(|value| !value.is_empty()) {
        Some(path) => (VARIABLE, Ok(path.into())),
        None if on_board(FILE.as_ref(), config).is_file() => (FILE, read(config)),
        None => return None,
    };
    Some(named.and_then(|path| judge(origin, path, board, config)))
}

fn on_board(path: &Path, config: &Config) -> PathBuf {
    config.root().join(path.strip_prefix("/").unwrap_or(path))
}

fn read(config: &Config) -> Result<PathBuf, Error> {
    let mut bytes = Vec::new();
    let file = File::open(on_board(FILE.as_ref(), config));
    let read = file.and_then(|file| file.take(LONGEST).read_to_end(&mut bytes));
    read.map_err(|error| Error::io(FILE.as_ref(), &error))?;
    let text = text::decode(&bytes).map_err(|cause| Error::input(FILE, cause))?;
    match text.lines().find_map(|line| line.trim().strip_prefix("firmware:")) {
        Some(path) => Ok(path.trim().into()),
        None => Err(Error::input(FILE, "it has no `firmware:` line")
            .with_fix("write `firmware: ` and the path of the DPU's binary into it")),
    }
}

fn judge(origin: &str, path: PathBuf, board: &Device, config: &Config) -> Result<String, Error> {
    let names = format!("{origin} names {}", text::path(&path));
    if board.state == State::NoFirmware {
        return Ok(format!("{names}; dfx-mgr writes {FILE} anew when it loads an app"));
    }
    let fault = |what: String| {
        Err(Error::setup(format!("{names}, {what}"))
            .with_fix("name the binary of the logic that runs, which `xclmatch find` prints"))
    };
    let file = on_board(&path, config);
    let scan = if file.is_file() { xclmatch::scan([&file]).ok() } else { None };
    let Some(binary) = scan.and_then(|scan| scan.binaries.into_iter().next()) else {
        return fault("which cannot be read as a binary".into());
    };
    let mut idle = board.clone();
    idle.state = State::Ready;
    idle.banned = None;
    let found = xclmatch::judge(&binary, &idle, config);
    let reason = found.reasons.first().map_or("", |reason| &reason.message);
    match found.verdict {
        Verdict::Compatible | Verdict::Unknown => Ok(format!("{names}: {reason}")),
        Verdict::Blocked | Verdict::Incompatible => fault(format!("which does not fit: {reason}")),
    }
}
