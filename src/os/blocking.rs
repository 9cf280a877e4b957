//! A read that may sleep in a driver for minutes, where no signal ends it.
//!
//! It is done on a thread, which is left behind if it falls asleep. The process cannot end before that
//! thread does, so the thread shares none of its files: pipes and locks then close in time.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::libc;
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::{Pid, gettid};

use super::process::{READER_THREAD, Status};
use crate::text;

/// A driver takes the same locks for a moment at other times, as when a kernel is opened.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);
/// A read that takes this long is given up on, whatever keeps it.
const LONGEST_READ: Duration = Duration::from_secs(10);

/// The threads that were left behind, by what they read. While one still sleeps, no other is started for
/// the same thing, so a job that polls a hung card does not fill the host with them.
static LEFT_BEHIND: Mutex<BTreeMap<String, Pid>> = Mutex::new(BTreeMap::new());

pub(crate) struct BlockingRead<T> {
    subject: String,
    answer: Receiver<T>,
    thread: Option<JoinHandle<()>>,
    thread_id: Arc<OnceLock<Pid>>,
    started: Instant,
}

impl<T: Send + 'static> BlockingRead<T> {
    /// `read` must use no file that is open already.
    pub(crate) fn start(subject: String, read: impl Fn() -> T + Clone + Send + 'static) -> Self {
        let (sender, answer) = mpsc::channel();
        let thread_id = Arc::new(OnceLock::new());
        let earlier = super::locked(&LEFT_BEHIND).get(&subject).copied();
        let mut thread = None;
        if !earlier.and_then(status).is_some_and(|it| it.name == READER_THREAD && !it.is_running())
        {
            let (own_id, own_sender, own_read) = (thread_id.clone(), sender.clone(), read.clone());
            thread = spawn_without_signals(move || {
                own_id.get_or_init(gettid);
                give_up_files();
                let _ = own_sender.send(own_read());
            });
            if thread.is_none() {
                // A process that may start no thread can only take the risk itself.
                let _ = sender.send(read());
            }
        }
        Self { subject, answer, thread, thread_id, started: Instant::now() }
    }

    /// Returns `None` if the read has fallen asleep.
    pub(crate) fn finish(self) -> Option<T> {
        const POLL: Duration = Duration::from_millis(10);
        // Only the sleep that is seen counts. The clock would also count the time in which this thread
        // had no processor, or waited for another read.
        let mut asleep_for = Duration::ZERO;
        loop {
            match self.answer.recv_timeout(POLL) {
                Ok(answer) => {
                    self.thread.map(JoinHandle::join);
                    return Some(answer);
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => return None,
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
            // On a loaded host, the thread may only be waiting for a processor.
            let id = self.thread_id.get().copied();
            let is_awake = id.is_none_or(|id| status(id).is_some_and(|thread| thread.is_running()));
            asleep_for = if is_awake { Duration::ZERO } else { asleep_for + POLL };
            if asleep_for >= LONGEST_SLEEP || self.started.elapsed() > LONGEST_READ {
                super::locked(&LEFT_BEHIND).extend(id.map(|id| (self.subject, id)));
                return None;
            }
        }
    }
}

fn status(thread: Pid) -> Option<Status> {
    Status::read(format!("/proc/self/task/{thread}").as_ref())
}

/// A thread that sleeps for good must not be handed a signal that is meant for the process.
fn spawn_without_signals(work: impl FnOnce() + Send + 'static) -> Option<JoinHandle<()>> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK).ok()?;
    let thread = thread::Builder::new().name(READER_THREAD.into()).spawn(work);
    let _ = mask.thread_set_mask();
    thread.ok()
}

/// Gives this thread an empty table of files. Linux has one call for that from 5.9, and Docker forbids
/// the older way.
fn give_up_files() {
    // SAFETY: each call closes only copies that this thread has made, and that nothing refers to.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) != 0
            && unshare(CloneFlags::CLONE_FILES).is_ok()
        {
            for file in super::children("/proc/thread-self/fd".as_ref()) {
                libc::syscall(libc::SYS_close, text::file_name(&file).parse().unwrap_or(-1));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_before_a_read_is_awaited_does_not_count_as_its_sleep() {
        let mut read = BlockingRead::start("a short sleep".into(), || {
            thread::sleep(LONGEST_SLEEP / 4);
            7
        });
        read.started -= LONGEST_SLEEP * 2;
        assert_eq!(read.finish(), Some(7));
    }
}
