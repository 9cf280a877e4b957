//! The handles that a host's own `open` function has made for one device.

use std::ffi::c_void;

/// The pointer that the host's `open` returned. Dropping it calls the host's `close`.
pub(crate) struct Handles {
    pub pointer: *mut c_void,
    pub close: unsafe extern "C" fn(*mut c_void),
}

// SAFETY: the header says that `open` and `close` run on any thread.
unsafe impl Send for Handles {}

impl Drop for Handles {
    fn drop(&mut self) {
        // SAFETY: the pointer came from the `open` that goes with this `close`.
        unsafe { (self.close)(self.pointer) }
    }
}
