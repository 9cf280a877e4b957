//! Takes the host's own arrays to the card for one run, and brings back what the kernel has changed.
//!
//! Each array gets a buffer of its own. So a kernel that is given one array twice reads all of it as it
//! was before the run, as numpy's own functions do.

use std::sync::{Arc, Mutex, Weak};

use super::array::HostArray;
use super::storage::{Access, InPlace, Storage};
use super::untyped::Site;
use crate::error::Error;
use crate::os::locked;
use crate::text::terms::WRITABLE;

/// The buffer that last served each argument of a launcher, with that argument's place. Making one
/// takes longer than filling it.
pub(super) type Spares = Mutex<Vec<(usize, Arc<Storage>)>>;

/// An array whose copy is on the card.
pub(super) struct StagedArray {
    array: HostArray,
    pub storage: Arc<Storage>,
    /// What the kernel does with it, as far as that is known.
    access: Access,
    /// The array as it was sent, if the caller may change it before the run has ended.
    sent: Option<Vec<u8>>,
    place: usize,
    /// Its argument, as errors name it.
    title: String,
    spares: Weak<Spares>,
}

impl StagedArray {
    /// Copies the array for the argument at `place`. `access` is `Read` only if the kernel is known not
    /// to write it.
    pub(super) fn new(
        array: &HostArray,
        access: Access,
        place: usize,
        site: Site,
        spares: &Arc<Spares>,
    ) -> Result<Self, Error> {
        let title = site.title.to_owned();
        let spare = {
            let mut spares = locked(spares);
            spares
                .iter()
                .position(|(own, _)| *own == place)
                .map(|found| spares.swap_remove(found).1)
        };
        let mut storage = match spare
            .filter(|one| one.memory.size == array.size() && one.banks == site.banks)
        {
            Some(storage) => storage,
            None => site.allocate(array.element, array.size() / array.element.size.max(1))?.storage,
        };
        array.copy_to(Storage::in_place(&mut storage, InPlace::Overwrite)?);
        storage.flush()?;
        let spares = Arc::downgrade(spares);
        Ok(Self { array: array.clone(), storage, access, sent: None, place, title, spares })
    }

    /// Remembers what was sent, so that the caller's later changes are not taken for the kernel's.
    pub(super) fn keep_copy(&mut self) {
        if self.access == Access::Unknown {
            self.array.copy_to(self.sent.insert(vec![0; self.array.size()]));
        }
    }

    /// Returns true if the run's result may end up in the memory of another array.
    pub(super) fn may_change(&self, other: &HostArray) -> bool {
        self.access != Access::Read && self.array.is_writable && self.array.may_overlap(other)
    }
}

/// Copies into each array what a run that has succeeded has changed in it.
pub(super) fn bring_back(mut staged: Vec<StagedArray>) -> Result<(), Error> {
    let mut changes = Vec::new();
    for StagedArray { array, storage, access, sent, title, .. } in &mut staged {
        if *access == Access::Read {
            continue;
        }
        let result = &*Storage::in_place(storage, InPlace::Read)?;
        let is_unchanged =
            || sent.as_ref().map_or_else(|| array.holds(result), |sent| sent == result);
        if *access == Access::Unknown && is_unchanged() {
            continue;
        }
        if !array.is_writable {
            let message =
                format!("{title} got a read-only array, and the kernel has written to it");
            return Err(Error::usage(message).with_fix(format!("pass it {WRITABLE}")));
        }
        changes.push((&*array, result, &*title));
    }
    for (array, result, _) in &changes {
        array.copy_from(result);
    }
    for (place, (array, result, title)) in changes.iter().enumerate() {
        let later = changes[place + 1..].iter().find(|(other, ..)| other.may_overlap(array));
        if let Some((.., other)) = later.filter(|_| !array.holds(result)) {
            let message =
                format!("{title} and {other} got arrays that share memory, and both were written");
            return Err(Error::usage(message).with_fix("give each result an array of its own"));
        }
    }
    for StagedArray { storage, place, spares, .. } in staged {
        if let Some(spares) = spares.upgrade() {
            let mut spares = locked(&spares);
            if spares.iter().all(|(own, _)| *own != place) {
                spares.push((place, storage));
            }
        }
    }
    Ok(())
}
