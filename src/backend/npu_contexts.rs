//! Asks amdxdna which processes have contexts on an NPU.
//!
//! Linux's own driver answers EINVAL when an NPU has no context left, as it does when the firmware
//! refuses a design. Only the count tells the two apart.

use std::os::fd::AsRawFd;

use nix::libc;

use crate::device::Device;
use crate::os;

/// `DRM_IOCTL_AMDXDNA_GET_INFO`, and its query for the contexts.
const GET_INFO: libc::Ioctl = 0xc010_6447_u32 as libc::Ioctl;
const HW_CONTEXTS: u32 = 5;

#[repr(C)]
struct Query {
    parameter: u32,
    buffer_size: u32,
    buffer: u64,
}

/// One context of the answer. Its third number is the pid of its process.
type Context = [u64; 8];

/// Returns the pid of each context of an NPU. Recent drivers show an ordinary user only that user's own.
pub(super) fn holders(device: &Device) -> Vec<u64> {
    let Some(Ok(node)) = device.node.as_deref().map(os::open) else { return Vec::new() };
    let mut contexts = [Context::default(); 64];
    let mut query = Query {
        parameter: HW_CONTEXTS,
        buffer_size: size_of_val(&contexts) as u32,
        buffer: contexts.as_mut_ptr() as u64,
    };
    // SAFETY: the driver writes to the query, and to at most `buffer_size` bytes of the buffer.
    if unsafe { libc::ioctl(node.as_raw_fd(), GET_INFO, &raw mut query) } != 0 {
        return Vec::new();
    }
    // Drivers differ in the size that they give back, so the entries are counted.
    contexts.iter().map(|context| context[2]).filter(|&pid| pid != 0).collect()
}
