//! Lets a card's `close` release its launchers and buffers too, although variables still name them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use pyo3::prelude::*;
use xclmatch::{Error, ErrorKind};

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

trait Close: Send + Sync {
    fn close(&self);
}

type Slot<T> = Mutex<Option<Arc<T>>>;

impl<T: Send + Sync> Close for Slot<T> {
    fn close(&self) {
        let held = locked(self).take();
        drop(held);
    }
}

/// All that is closed with one card.
#[derive(Clone, Default)]
pub struct Belongings(Arc<Mutex<Vec<Weak<dyn Close>>>>);

/// Something that holds on to a card until it is dropped, or until that card is closed.
pub struct Closable<T: Send + Sync> {
    slot: Arc<Slot<T>>,
    pub belongings: Belongings,
}

impl Belongings {
    pub fn add<T: Send + Sync + 'static>(&self, held: T) -> Closable<T> {
        let slot = Arc::new(Mutex::new(Some(Arc::new(held))));
        let mut all = locked(&self.0);
        if all.len() == all.capacity() {
            all.retain(|one| one.strong_count() > 0);
        }
        all.push(Arc::downgrade(&slot) as Weak<Slot<T>>);
        Closable { slot, belongings: self.clone() }
    }

    pub fn close(&self) {
        let all = std::mem::take(&mut *locked(&self.0));
        for one in all.iter().rev().filter_map(Weak::upgrade) {
            one.close();
        }
    }
}

fn closed() -> Error {
    Error::usage("the card is closed")
        .with_fix("use it, its launchers and its buffers before you close it")
}

impl<T: Send + Sync> Closable<T> {
    pub fn get(&self) -> Result<Arc<T>, Error> {
        locked(&self.slot).clone().ok_or_else(closed)
    }

    pub fn change(&self, change: impl FnOnce(&mut T) -> Result<(), Error>) -> Result<(), Error> {
        match Arc::get_mut(locked(&self.slot).as_mut().ok_or_else(closed)?) {
            Some(held) => change(held),
            None => Err(Error::new(ErrorKind::Busy, "another thread is using it")
                .with_fix("give each thread a launcher of its own")),
        }
    }
}

impl<T: Send + Sync> Drop for Closable<T> {
    fn drop(&mut self) {
        // Releasing a card waits for XRT, which other Python threads need not do.
        Python::try_attach(|py| py.detach(|| self.slot.close()));
    }
}
