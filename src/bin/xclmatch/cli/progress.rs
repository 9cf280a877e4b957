//! A line on the terminal while slow work runs.

use std::io::{self, IsTerminal};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nix::unistd;
use xclmatch::scan::Progress;

use super::render::screen;

/// Work that ends sooner than this shows no line.
const QUIET: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(100);

/// Returns true if stderr is a terminal, and this process does not run in its background.
pub(super) fn has_terminal() -> bool {
    let foreground = unistd::tcgetpgrp(io::stderr()).ok();
    io::stderr().is_terminal() && foreground.is_none_or(|group| group == unistd::getpgrp())
}

pub(super) fn scan_line(progress: &Progress) -> String {
    let files = progress.files.load(Relaxed);
    format!("scanning: {files} files, {} binaries", progress.binaries.load(Relaxed))
}

pub(super) fn while_scanning<T>(scan: impl FnOnce(&Progress) -> T) -> T {
    let progress = Progress::default();
    while_showing(REFRESH, || Some(scan_line(&progress)), || scan(&progress))
}

/// Does `work`, and shows `line` meanwhile. The thread that shows it has ended when this returns.
pub(super) fn while_showing<T>(
    refresh: Duration,
    line: impl Fn() -> Option<String> + Send,
    work: impl FnOnce() -> T,
) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        let display = thread::Builder::new().spawn_scoped(scope, move || {
            let mut pause = QUIET;
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                if has_terminal() {
                    screen::status_line(&line().unwrap_or_default());
                }
                pause = refresh;
            }
            screen::status_line("");
        });
        let result = work();
        drop(running);
        if let Ok(thread) = display {
            let _ = thread.join();
        }
        result
    })
}
