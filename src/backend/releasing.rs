//! Handles that are released only once XRT's own threads have let go of them.
//!
//! When a blocking call returns, one of XRT's workers may still hold the finished command, and with
//! it the kernel and the context. If that worker then releases them last, the card is still busy
//! after its lease has ended, and a host that exits meanwhile crashes inside XRT.

use std::ops::Deref;
use std::time::{Duration, Instant};

use super::{ClContext, ClKernel};

/// A reference that the host itself has kept never goes, so the wait is bounded.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

pub(crate) trait Counted {
    fn references(&self) -> u32;
}

impl Counted for ClKernel {
    fn references(&self) -> u32 {
        self.reference_count().unwrap_or(0)
    }
}

impl Counted for ClContext {
    fn references(&self) -> u32 {
        self.reference_count().unwrap_or(0)
    }
}

#[derive(Debug)]
pub(crate) struct Releasing<T: Counted>(pub T);

impl<T: Counted> Deref for Releasing<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Counted> Drop for Releasing<T> {
    fn drop(&mut self) {
        let started = Instant::now();
        while self.0.references() > 1 && started.elapsed() < LONGEST_WAIT {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Loses one reference each time that it is asked, unless it is kept.
    struct Fading<'a>(&'a Cell<u32>, bool);

    impl Counted for Fading<'_> {
        fn references(&self) -> u32 {
            self.0.set(self.0.get() - u32::from(!self.1));
            self.0.get()
        }
    }

    #[test]
    fn the_release_waits_for_the_last_reference_but_not_for_ever() {
        for (is_kept, left) in [(false, 1), (true, 3)] {
            let count = Cell::new(3);
            drop(Releasing(Fading(&count, is_kept)));
            assert_eq!(count.get(), left);
        }
    }
}
