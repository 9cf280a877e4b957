//! Binaries that a host program holds in memory.

use std::fmt;
use std::sync::Arc;

/// The bytes of such a binary. `Debug` leaves them out.
#[derive(Clone, PartialEq)]
pub(crate) struct InMemory(pub Arc<[u8]>);

impl fmt::Debug for InMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}
