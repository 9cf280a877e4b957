//! Reads the files of a walk on one thread for each core. Where the file system makes the threads
//! wait, as NFS does, more are started.
//!
//! Every thread is joined, so none is left behind in a host application, which may later fork.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};

use super::Progress;
use super::found::Found;
use super::walk::{Entry, Walk};
use crate::os::{self, locked};

/// How many files a thread takes from the walk at a time. It takes few on a slow file system.
const BATCH: usize = 16;
const SLOW_BATCH: usize = 2;
/// A file that is in the kernel's cache is read in much less than this.
const SLOW_FILE: Duration = Duration::from_micros(150);
/// A tree that is read in this time is read on the caller's thread alone.
const SMALL_TREE: Duration = Duration::from_millis(2);
const MOST_THREADS: usize = 8;
const MOST_THREADS_WHEN_SLOW: usize = 32;
const STACK: usize = 512 << 10;

/// Adds all that an entry of the walk holds to a list.
type Read<'a> = &'a (dyn Fn(Entry, &mut Vec<Found>) + Sync);

struct Pool<'a> {
    walk: Mutex<Walk<'a>>,
    read: Read<'a>,
    progress: &'a Progress,
    found: Mutex<Vec<Found>>,
    threads: AtomicUsize,
    started: Instant,
}

/// Returns what the files hold, sorted by path.
pub(super) fn read_all(walk: Walk, read: Read, progress: &Progress) -> Vec<Found> {
    let pool = Pool {
        walk: walk.into(),
        read,
        progress,
        found: Mutex::default(),
        threads: 1.into(),
        started: Instant::now(),
    };
    thread::scope(|scope| pool.work(scope));
    let mut found = std::mem::take(&mut *locked(&pool.found));
    // Each thread has sorted its own share, and this sort merges those runs.
    found.sort_by(Found::by_path);
    found
}

impl<'a> Pool<'a> {
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let mut found = Vec::new();
        let mut batch_size = SLOW_BATCH;
        let mut sleeps = SleepCounter::default();
        let mut helpers = Vec::new();
        loop {
            let batch: Vec<_> = locked(&self.walk).by_ref().take(batch_size).collect();
            let files = batch.len();
            if self.started.elapsed() > SMALL_TREE && self.threads.load(Relaxed) == 1 {
                helpers.extend(self.grow_to(os::cores().min(MOST_THREADS), scope));
            }

            let started = Instant::now();
            let found_before = found.len();
            for entry in batch {
                (self.read)(entry, &mut found);
            }
            self.progress.files.fetch_add(files, Relaxed);
            self.progress.binaries.fetch_add(found.len() - found_before, Relaxed);
            if files < batch_size {
                break;
            }

            // More threads help only if the time went on waiting, and not on parsing.
            if started.elapsed() > SLOW_FILE * files as u32 && sleeps.since_last_asked() >= files {
                let more = MOST_THREADS_WHEN_SLOW.min(self.threads.load(Relaxed) + 4);
                helpers.extend(self.grow_to(more, scope));
                batch_size = SLOW_BATCH;
            } else {
                batch_size = BATCH;
            }
        }
        found.sort_by(Found::by_path);
        locked(&self.found).append(&mut found);
        os::join_all(helpers);
    }

    /// Returns the threads that it started. One that cannot be started leaves its share to the others.
    fn grow_to<'scope>(
        &'scope self,
        threads: usize,
        scope: &'scope Scope<'scope, '_>,
    ) -> Vec<ScopedJoinHandle<'scope, ()>> {
        let mut started = Vec::new();
        for _ in self.threads.fetch_max(threads, Relaxed)..threads {
            let builder = thread::Builder::new().stack_size(STACK);
            if let Ok(thread) = builder.spawn_scoped(scope, || self.work(scope)) {
                started.push(thread);
            }
        }
        started
    }
}

/// Counts how often this thread has gone to sleep.
#[derive(Default)]
struct SleepCounter(usize);

impl SleepCounter {
    fn since_last_asked(&mut self) -> usize {
        let Ok(usage) = getrusage(UsageWho::RUSAGE_THREAD) else { return 0 };
        let earlier = self.0;
        self.0 = usage.voluntary_context_switches() as usize;
        self.0 - earlier
    }
}
