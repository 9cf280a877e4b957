//! The nodes that this process has open.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use crate::amdxdna::Amdxdna;
use crate::card::Card;
use crate::xocl::Xocl;
use crate::zocl::Zocl;

/// The driver behind one open node.
pub trait Driver: Send {
    /// Answers a request by its low byte. Gives the errno, or 0.
    fn ioctl(&mut self, request: u8, argument: Argument) -> c_int;

    /// Returns true if the registers of the unit of this index may be mapped.
    fn may_map_unit(&self, _index: u32) -> bool {
        true
    }
}

/// The structure that goes with a request, read and written at byte offsets.
#[derive(Clone, Copy)]
pub struct Argument(*mut u8);

impl Argument {
    /// # Safety
    /// `pointer` leads to the structure that the driver defines for the request, and the drivers
    /// here use no field but that structure's.
    pub unsafe fn new(pointer: *mut u8) -> Self {
        Self(pointer)
    }

    pub fn get<T: Copy>(self, at: usize) -> T {
        // SAFETY: as `new` demands.
        unsafe { self.0.add(at).cast::<T>().read_unaligned() }
    }

    pub fn set<T>(self, at: usize, value: T) {
        // SAFETY: as `new` demands.
        unsafe { self.0.add(at).cast::<T>().write_unaligned(value) }
    }

    /// Returns the structure that a field points to.
    pub fn follow(self, at: usize) -> Self {
        Self(self.get(at))
    }

    /// Returns the bytes of a binary, which XRT always passes whole.
    pub fn binary<'a>(self) -> &'a [u8] {
        // SAFETY: the header gives the length.
        unsafe { std::slice::from_raw_parts(self.0, self.get::<u64>(304) as usize) }
    }
}

type Node = Arc<Mutex<dyn Driver>>;

static OPEN: Mutex<BTreeMap<c_int, Node>> = Mutex::new(BTreeMap::new());

pub fn opened(fd: c_int, card: Card) {
    card.journal(&format!("open {}", std::process::id()));
    card.run_hook("on-open");
    let node: Node = if card.folder().join("accel").exists() {
        Arc::new(Mutex::new(Amdxdna::new(card, fd)))
    } else if card.is_board() {
        Arc::new(Mutex::new(Zocl::new(card, fd)))
    } else {
        Arc::new(Mutex::new(Xocl::new(card, fd)))
    };
    let stale = OPEN.lock().unwrap().insert(fd, node);
    drop(stale);
}

pub fn find(fd: c_int) -> Option<Node> {
    OPEN.lock().unwrap().get(&fd).cloned()
}

pub fn closed(fd: c_int) {
    // Dropping a node closes files, which comes back here, so the table is unlocked first.
    let node = OPEN.lock().unwrap().remove(&fd);
    drop(node);
}
