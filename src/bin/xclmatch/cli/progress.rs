//! A line on the terminal while slow work runs.

use std::io::{self, IsTerminal};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Once};
use std::thread;
use std::time::{Duration, Instant};

use nix::unistd;
use xclmatch::backend::{Downloading, XrtHelper};
use xclmatch::load::Waiting;
use xclmatch::scan::Progress;
use xclmatch::{Request, text};

use super::render::screen;

/// Work that ends sooner than this shows no line.
const QUIET: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(100);
/// A waiting job reports at least once a second, so an older report means that the wait is over.
const STALE: Duration = Duration::from_secs(2);

/// Returns true if stderr is a terminal, and this process does not run in its background.
fn has_terminal() -> bool {
    let foreground = unistd::tcgetpgrp(io::stderr()).ok();
    io::stderr().is_terminal() && foreground.is_none_or(|group| group == unistd::getpgrp())
}

/// The latest that a job has reported of its wait.
#[derive(Default)]
pub(super) struct QueueLine(Arc<Mutex<Option<(Instant, Waiting)>>>);

impl QueueLine {
    /// Has a request report here. Without a terminal, its first report is printed, and no other.
    pub(super) fn follow(&self, request: Request) -> Request {
        let latest = Arc::clone(&self.0);
        let first = Once::new();
        request.while_waiting(move |waiting| {
            if !has_terminal() {
                first.call_once(|| screen::note(&format!("waiting: {waiting}")));
            }
            if let Ok(mut latest) = latest.lock() {
                *latest = Some((Instant::now(), waiting.clone()));
            }
        })
    }

    fn text(&self) -> Option<String> {
        let latest = self.0.lock().ok()?;
        let (reported, waiting) = latest.as_ref().filter(|(time, _)| time.elapsed() < STALE)?;
        let waited = whole_seconds(waiting.waited + reported.elapsed());
        Some(format!("waiting {waited}: {waiting}"))
    }
}

fn whole_seconds(time: Duration) -> String {
    text::duration(Duration::from_secs(time.as_secs()))
}

pub(super) fn while_scanning<T>(scan: impl FnOnce(&Progress) -> T) -> T {
    let progress = Progress::default();
    let line = || {
        let files = progress.files.load(Relaxed);
        let binaries = progress.binaries.load(Relaxed);
        Some(format!("scanning: {files} files, {binaries} binaries"))
    };
    while_showing(line, || scan(&progress))
}

pub(super) fn while_loading<T>(
    backend: &XrtHelper,
    queue: &QueueLine,
    load: impl FnOnce() -> T,
) -> T {
    let line = || {
        let Some(Downloading { cards, ended, since }) = backend.downloading() else {
            return queue.text();
        };
        let time = whole_seconds(since.elapsed());
        Some(format!("loading: {ended} of {} done, {time}", text::count(cards, "card")))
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
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                if has_terminal() {
                    screen::status_line(&line().unwrap_or_default());
                }
                pause = REFRESH;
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
