//! Reads a walk's files on one thread a core, and on more where the file system makes them wait.
//!
//! The threads are scoped, so none is left behind in a host application, which may later fork.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Scope};

use nix::sys::resource::{UsageWho, getrusage};

use super::Progress;
use super::file::FileReader;
use super::found::Found;
use super::walk::Walk;
use crate::os::locked;

/// Files that a thread takes from the walk at a time. While it waits for each, it takes few.
const BATCH: usize = 16;
const SLOW_BATCH: usize = 2;
const MOST_WORKING: usize = 8;
const MOST_WAITING: usize = 32;
const STACK: usize = 512 << 10;

struct Pool<'a> {
    walk: Mutex<Walk<'a>>,
    reader: FileReader<'a>,
    progress: &'a Progress,
    found: Mutex<Vec<Found>>,
    threads: AtomicUsize,
}

/// How often this thread has gone to sleep.
fn sleeps() -> usize {
    getrusage(UsageWho::RUSAGE_THREAD)
        .map_or(0, |usage| usage.voluntary_context_switches() as usize)
}

/// What the files hold, sorted by path.
pub(super) fn read_all(walk: Walk, reader: FileReader, progress: &Progress) -> Vec<Found> {
    let pool =
        Pool { walk: walk.into(), reader, progress, found: Mutex::default(), threads: 1.into() };
    thread::scope(|scope| pool.work(scope));
    let mut found = std::mem::take(&mut *locked(&pool.found));
    // Each thread has sorted its own share, and this sort merges such runs.
    found.sort_by(Found::by_path);
    found
}

impl<'a> Pool<'a> {
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let (mut found, mut wanted) = (Vec::new(), SLOW_BATCH);
        let mut has_asked_for_cores = self.threads.load(Relaxed) > 1;
        loop {
            let batch: Vec<_> = locked(&self.walk).by_ref().take(wanted).collect();
            let (files, known) = (batch.len(), found.len());
            if files == BATCH && !std::mem::replace(&mut has_asked_for_cores, true) {
                let cores = thread::available_parallelism().map_or(1, usize::from);
                self.grow_to(cores.min(MOST_WORKING), scope);
            }
            let slept = sleeps();
            batch.into_iter().for_each(|entry| self.reader.read(entry, &mut found));
            self.progress.files.fetch_add(files, Relaxed);
            self.progress.binaries.fetch_add(found.len() - known, Relaxed);
            if files < wanted {
                found.sort_unstable_by(Found::by_path);
                return locked(&self.found).append(&mut found);
            }
            let is_slow = sleeps() - slept >= files;
            if is_slow {
                self.grow_to(MOST_WAITING.min(self.threads.load(Relaxed) + 4), scope);
            }
            wanted = if is_slow { SLOW_BATCH } else { BATCH };
        }
    }

    /// A thread that cannot be started leaves its share to the others.
    fn grow_to<'scope>(&'scope self, threads: usize, scope: &'scope Scope<'scope, '_>) {
        for _ in self.threads.fetch_max(threads, Relaxed)..threads {
            let _ =
                thread::Builder::new().stack_size(STACK).spawn_scoped(scope, || self.work(scope));
        }
    }
}
