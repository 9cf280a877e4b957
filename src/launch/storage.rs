//! A buffer's memory, and the runs that use it.
//!
//! Safety rests on counted references, and not on borrows or on `Drop`, so it survives
//! `mem::forget`. A run keeps its memory, its kernel and its card alive. A buffer knows the runs
//! that were given it, and the host may not touch it until they have ended.
//!
//! C++ and Python have no borrows, so their views of a buffer may outlast a run. While one lives, the
//! host's side is sent before each run and fetched after it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::{ptr, slice};

use super::card::LoadedCard;
use super::outcome::{Failure, RunState, no_result};
use super::xrt::{Direction, Memory};
use crate::error::{Error, ErrorKind};
use crate::os::locked;

/// A buffer without its type. The memory goes before the card does.
pub struct Storage {
    pub(super) memory: Memory,
    /// XRT has put it in one of these.
    pub(super) banks: Vec<String>,
    history: Mutex<History>,
    /// Whether the host's side may be unsent or be viewed. Most runs need not lock the history to learn
    /// that it is neither.
    is_in_hosts_hands: AtomicBool,
    pub(super) card: Arc<LoadedCard>,
}

#[derive(Default)]
struct History {
    /// The last run that writes the buffer. If that has failed, the contents are damaged.
    writer: Option<Arc<RunState>>,
    /// The runs after that one, which only read.
    readers: Vec<Arc<RunState>>,
    /// How many bytes from the start the host has written since the damage.
    mended: usize,
    /// Whether the host's side is newer than the device's, so that it must be sent before a run.
    is_unsent: bool,
    /// This lives while the host has a view of the buffer.
    view: Weak<()>,
    /// This lives while one of those views can change it.
    writable_view: Weak<()>,
}

/// What a run does with a buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It only reads the buffer.
    Read,
    /// It writes the buffer, and needs nothing of its contents.
    Write,
    /// It may do either, so it needs sound contents and counts as their last writer.
    Unknown,
}

/// A run that must end before another starts.
pub(super) struct Predecessor {
    pub state: Arc<RunState>,
    /// Whether the later run uses what this one writes, and so cannot do without its success.
    pub is_needed: bool,
}

impl History {
    fn is_in_use(&self) -> bool {
        self.writer.iter().chain(&self.readers).any(|run| !run.has_ended())
    }

    fn is_being_written(&self) -> bool {
        self.writer.as_ref().is_some_and(|run| !run.has_ended())
    }

    fn is_in_hosts_hands(&self) -> bool {
        self.is_unsent || self.view.strong_count() > 0
    }

    /// Fails if the last writer has failed, and counts that failure as reported.
    fn check_contents(&self) -> Result<(), Error> {
        let Some(failure) = self.writer.as_ref().and_then(|writer| writer.failure()) else {
            return Ok(());
        };
        Err(no_result("a buffer", failure.report()))
    }
}

impl Storage {
    pub(super) fn new(memory: Memory, banks: Vec<String>, card: Arc<LoadedCard>) -> Self {
        Self { memory, banks, history: Mutex::default(), is_in_hosts_hands: false.into(), card }
    }

    /// Fails unless the buffer belongs to this load of this card.
    pub(super) fn check_card(&self, card: &Arc<LoadedCard>, argument: &str) -> Result<(), Error> {
        if Arc::ptr_eq(&self.card, card) {
            return Ok(());
        }
        let wanted = &card.device().id;
        let own = &self.card.device().id;
        let place =
            if own == wanted { "from another load of it".into() } else { format!("on {own}") };
        let message = format!("{argument} takes a buffer on {wanted}, and got one {place}");
        Err(Error::usage(message).with_fix("make the buffer with a launcher of this card"))
    }

    /// Returns true if an argument with these wires reaches the buffer. A binary that records no
    /// wires has nothing to check against.
    pub(super) fn lies_in(&self, wired: &[String]) -> bool {
        wired.is_empty() || self.banks.iter().all(|bank| wired.contains(bank))
    }

    /// Sends what the host has written in place.
    pub(super) fn flush(&self) -> Result<(), Error> {
        self.exchange(Direction::ToDevice, |history| {
            history.is_unsent && !history.is_being_written()
        })
    }

    /// Fetches what a run has written, if the host can see its side without asking.
    pub(super) fn update_views(&self) -> Result<(), Error> {
        self.exchange(Direction::FromDevice, History::is_in_hosts_hands)
    }

    fn exchange(&self, direction: Direction, is_needed: fn(&History) -> bool) -> Result<(), Error> {
        if !self.is_in_hosts_hands.load(Ordering::Acquire) {
            return Ok(());
        }
        let mut history = locked(&self.history);
        if is_needed(&history) {
            self.sync(direction, 0, self.memory.size)?;
            // The two sides may not stay alike while a view can change the host's.
            history.is_unsent = history.writable_view.strong_count() > 0;
        }
        self.is_in_hosts_hands.store(history.is_in_hosts_hands(), Ordering::Release);
        Ok(())
    }

    /// Notes a run that will use the buffer, and adds the runs that it must follow to `earlier`.
    pub(super) fn lend(&self, run: &Arc<RunState>, access: Access, earlier: &mut Vec<Predecessor>) {
        let mut history = locked(&self.history);
        // A run may be given one buffer several times.
        let is_another = |other: &&Arc<RunState>| !Arc::ptr_eq(other, run);
        if let Some(writer) = history.writer.as_ref().filter(is_another) {
            // A caller who has been told of a failure may go on to write the buffer again.
            let is_retry =
                access == Access::Write && writer.failure().is_some_and(|one| one.was_reported());
            if writer.duration().is_none() && !is_retry {
                earlier.push(Predecessor { state: Arc::clone(writer), is_needed: true });
            }
        }
        history.readers.retain(|reader| !reader.has_ended());
        if access == Access::Read {
            history.readers.push(Arc::clone(run));
            return;
        }
        for reader in history.readers.iter().filter(is_another) {
            earlier.push(Predecessor { state: Arc::clone(reader), is_needed: false });
        }
        history.readers.clear();
        history.writer = Some(Arc::clone(run));
        history.mended = 0;
    }

    /// Readies the buffer for a unit that the caller starts through its registers.
    #[cfg(feature = "xrt")]
    pub(super) fn ready_for_registers(&self) -> Result<(), Error> {
        self.lock_when_idle()?.check_contents()?;
        self.flush()
    }

    /// Copies bytes in. The caller keeps the range within the buffer.
    pub(super) fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        let mut history = self.lock_when_idle()?;
        // SAFETY: no run uses the memory, the lock keeps other copies out, and a slice of it exists
        // only while its buffer is borrowed mutably.
        unsafe { ptr::copy(bytes.as_ptr(), self.memory.mapped.add(offset), bytes.len()) };
        if !history.is_unsent
            && let Err(error) = self.sync(Direction::ToDevice, offset, bytes.len())
        {
            let failure = Failure::new(error.clone());
            failure.report();
            let damage = RunState::default();
            damage.end(Err(failure));
            history.writer = Some(Arc::new(damage));
            history.mended = 0;
            return Err(error);
        }
        if offset <= history.mended {
            history.mended = history.mended.max(offset + bytes.len());
        }
        if history.mended == self.memory.size {
            history.writer = None;
        }
        Ok(())
    }

    /// Copies bytes out. The caller keeps the range within the buffer.
    pub(super) fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        let history = self.lock_when_idle()?;
        self.fetch(&history, offset, bytes.len())?;
        // SAFETY: as in `write`.
        unsafe { ptr::copy(self.memory.mapped.add(offset), bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    /// Returns the host's side of the memory, ready for this purpose.
    pub(super) fn in_place(this: &mut Arc<Self>, purpose: InPlace) -> Result<&mut [u8], Error> {
        let mut history = this.lock_when_idle()?;
        // The runs have let go by now, so any other owner is a unit that has it in a register.
        if Arc::strong_count(this) > 1 {
            let message = "a unit has this buffer in a register, and may change it at any time";
            return Err(Error::new(ErrorKind::Busy, message).with_fix("use `read` and `write`"));
        }
        this.ready_for_host(&mut history, purpose)?;
        // SAFETY: this is the only owner, and it stays borrowed for as long as the slice lives.
        Ok(unsafe { slice::from_raw_parts_mut(this.memory.mapped, this.memory.size) })
    }

    /// Readies the host's side for a view, and returns what that view must hold on to while it lives.
    pub(super) fn begin_view(&self, purpose: InPlace) -> Result<Vec<Arc<()>>, Error> {
        let mut history = self.lock_when_idle()?;
        self.ready_for_host(&mut history, purpose)?;
        let mut tokens = vec![share(&mut history.view)];
        if purpose != InPlace::Read {
            tokens.push(share(&mut history.writable_view));
        }
        Ok(tokens)
    }

    fn ready_for_host(&self, history: &mut History, purpose: InPlace) -> Result<(), Error> {
        if purpose == InPlace::Overwrite {
            history.writer = None;
        } else {
            self.fetch(history, 0, self.memory.size)?;
        }
        history.is_unsent |= purpose != InPlace::Read;
        self.is_in_hosts_hands.store(true, Ordering::Release);
        Ok(())
    }

    /// Brings a range of the host's side up to date.
    fn fetch(&self, history: &History, offset: usize, size: usize) -> Result<(), Error> {
        history.check_contents()?;
        if history.is_unsent { Ok(()) } else { self.sync(Direction::FromDevice, offset, size) }
    }

    fn sync(&self, direction: Direction, offset: usize, size: usize) -> Result<(), Error> {
        if size == 0 {
            return Ok(());
        }
        let result = self.memory.sync(direction, offset, size);
        result.map_err(|cause| self.card.refusal("copy a buffer", &cause))
    }

    /// Keeps runs from starting for as long as the guard lives. It fails if one has not ended.
    fn lock_when_idle(&self) -> Result<MutexGuard<'_, History>, Error> {
        let history = locked(&self.history);
        if history.is_in_use() {
            let message = format!("a run on {} still uses this buffer", self.card.device().id);
            return Err(Error::new(ErrorKind::Busy, message).with_fix("wait for that run first"));
        }
        Ok(history)
    }
}

/// Returns a further reference to a token, which is made anew if none is left.
fn share(token: &mut Weak<()>) -> Arc<()> {
    let shared = token.upgrade().unwrap_or_default();
    *token = Arc::downgrade(&shared);
    shared
}

/// What the host wants a buffer's memory for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InPlace {
    /// It only reads the contents.
    Read,
    /// It reads them, and may change them.
    Change,
    /// It replaces all the contents, so they are not fetched.
    Overwrite,
}
