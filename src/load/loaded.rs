//! Leased devices, as `select` and `load_with` hand them back.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::error::Failure;
use crate::binary::Binary;
use crate::device::Device;
use crate::error::Problem;
use crate::lease::Lease;

/// A binary chosen for a device. The device stays leased while this lives.
#[derive(Debug)]
#[non_exhaustive]
pub struct Selection {
    /// The device. Its `id` is the PCI address that `xrt::device` takes.
    pub device: Device,
    /// The binary, with its `path`.
    pub binary: Binary,
    /// Why it fits, and why it was preferred where there was a choice.
    pub reason: String,
    /// The warnings of the call that made it.
    pub warnings: Vec<Problem>,
    pub(super) _lease: Option<Arc<Lease>>,
}

/// The devices that [`Request::load_with`](crate::Request::load_with) has programmed. Iterating
/// over it gives each as a [`Leased`], and there is at least one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Loaded<Handles> {
    /// Each device's handles, and the selection that holds its lease.
    #[deprecated(
        since = "0.1.2",
        note = "handles that are parted from their `Selection` lose their lease; iterate over `Loaded` itself"
    )]
    pub devices: Vec<(Handles, Selection)>,
    /// The devices that failed while others served every wanted kernel.
    pub failures: Vec<Failure>,
    /// The doubts that did not stop the call, such as an old file that is damaged or a busy card.
    pub warnings: Vec<Problem>,
}

impl<Handles> IntoIterator for Loaded<Handles> {
    type Item = Leased<Handles>;
    type IntoIter = std::vec::IntoIter<Leased<Handles>>;

    fn into_iter(self) -> Self::IntoIter {
        #[allow(deprecated)]
        let pairs = self.devices.into_iter();
        pairs
            .map(|(handles, selection)| Leased { handles, selection })
            .collect::<Vec<_>>()
            .into_iter()
    }
}

/// One device's handles, which cannot be parted from its lease. It dereferences to the handles,
/// and drops them before the lease ends.
#[derive(Debug)]
pub struct Leased<Handles> {
    pub(super) handles: Handles,
    pub(super) selection: Selection,
}

impl<Handles> Leased<Handles> {
    /// Returns the device, its binary, and the reason for the choice.
    pub fn selection(&self) -> &Selection {
        &self.selection
    }
}

impl<Handles> Deref for Leased<Handles> {
    type Target = Handles;

    fn deref(&self) -> &Handles {
        &self.handles
    }
}

impl<Handles> DerefMut for Leased<Handles> {
    fn deref_mut(&mut self) -> &mut Handles {
        &mut self.handles
    }
}
