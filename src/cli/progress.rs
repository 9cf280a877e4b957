//! A line on the terminal while a slow scan runs.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::scan::Progress;

const QUIET: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

pub(super) fn while_scanning<T>(scan: impl FnOnce(&Progress) -> T) -> T {
    let progress = Progress::default();
    if !io::stderr().is_terminal() {
        return scan(&progress);
    }
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        let progress = &progress;
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            let mut pause = QUIET;
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let (files, binaries) =
                    (progress.files.load(Relaxed), progress.binaries.load(Relaxed));
                let _ = write!(
                    io::stderr(),
                    "{CLEAR_LINE}scanning: {files} files, {binaries} binaries"
                );
                pause = REFRESH;
            }
            if pause == REFRESH {
                let _ = write!(io::stderr(), "{CLEAR_LINE}");
            }
        });
        scan(progress)
    })
}
