//! A line on the terminal while slow work runs.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use xclmatch::backend::{Downloading, XrtHelper};
use xclmatch::scan::Progress;
use xclmatch::text;

/// Work that ends sooner than this shows no line.
const QUIET: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

pub(super) fn while_scanning<T>(scan: impl FnOnce(&Progress) -> T) -> T {
    let progress = Progress::default();
    let line = || {
        let files = progress.files.load(Relaxed);
        let binaries = progress.binaries.load(Relaxed);
        Some(format!("scanning: {files} files, {binaries} binaries"))
    };
    while_showing(line, || scan(&progress))
}

pub(super) fn while_loading<T>(backend: &XrtHelper, load: impl FnOnce() -> T) -> T {
    let line = || {
        let Downloading { cards, ended, since } = backend.downloading()?;
        let seconds = since.elapsed().as_secs();
        Some(format!("loading: {ended} of {} done, {seconds} s", text::count(cards, "card")))
    };
    while_showing(line, load)
}

/// Does `work`, and shows `line` meanwhile. The thread that shows it has ended when this returns.
fn while_showing<T>(line: impl Fn() -> Option<String> + Send, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        let display = thread::Builder::new().spawn_scoped(scope, move || {
            let mut pause = QUIET;
            let mut is_shown = false;
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let line = line();
                if is_shown || line.is_some() {
                    let _ =
                        write!(io::stderr(), "{CLEAR_LINE}{}", line.as_deref().unwrap_or_default());
                }
                pause = REFRESH;
                is_shown = line.is_some();
            }
            if is_shown {
                let _ = write!(io::stderr(), "{CLEAR_LINE}");
            }
        });
        let result = work();
        drop(running);
        if let Ok(thread) = display {
            let _ = thread.join();
        }
        result
    })
}
