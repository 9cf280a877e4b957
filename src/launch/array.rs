//! An array in the host's own memory, as numpy or a `std::vector` has it.

use std::ops::Range;
use std::slice;

use super::element::Element;

/// The place and the layout of an array that somebody else owns.
#[derive(Debug, Clone)]
pub struct HostArray {
    first: usize,
    /// The length and the stride in bytes of each axis, the outermost first, less those within a piece.
    axes: Vec<(usize, isize)>,
    /// The size of the pieces that lie in one stretch of memory. In most arrays there is only one.
    piece: usize,
    pub(super) element: Element,
    pub(super) is_writable: bool,
}

impl HostArray {
    /// `axes` has the length and the stride in bytes of each axis, the outermost first. A kernel gets the
    /// elements in C's order.
    ///
    /// # Safety
    /// The memory stays valid until the run that is given the array has been waited for or dropped.
    /// An array that is not writable need only outlast the run's start.
    pub unsafe fn new(
        first: *mut u8,
        element: Element,
        mut axes: Vec<(usize, isize)>,
        is_writable: bool,
    ) -> Self {
        let mut piece = element.size;
        while let Some((length, _)) =
            axes.pop_if(|(length, stride)| *length == 1 || *stride == piece as isize)
        {
            piece = piece.saturating_mul(length);
        }
        Self { first: first.expose_provenance(), axes, piece, element, is_writable }
    }

    /// Returns the size of its elements together, in bytes.
    pub(super) fn size(&self) -> usize {
        self.axes.iter().fold(self.piece, |size, (length, _)| size.saturating_mul(*length))
    }

    /// Returns true if the two may share memory. It looks only at where each starts and ends.
    pub(super) fn may_overlap(&self, other: &Self) -> bool {
        let (own, other) = (self.bounds(), other.bounds());
        own.start < other.end && other.start < own.end
    }

    fn bounds(&self) -> Range<usize> {
        let mut bounds = self.first..self.first.saturating_add(self.piece);
        for &(length, stride) in &self.axes {
            let reach = stride.unsigned_abs().saturating_mul(length.saturating_sub(1));
            if stride < 0 {
                bounds.start = bounds.start.saturating_sub(reach);
            } else {
                bounds.end = bounds.end.saturating_add(reach);
            }
        }
        bounds
    }

    /// Returns where the piece of this number starts.
    fn piece_at(&self, mut number: usize) -> *mut u8 {
        let mut address = self.first;
        for &(length, stride) in self.axes.iter().rev() {
            address = address.wrapping_add_signed((number % length) as isize * stride);
            number /= length;
        }
        std::ptr::with_exposed_provenance_mut(address)
    }

    fn piece(&self, number: usize) -> &[u8] {
        // SAFETY: the caller's number is that of a piece, whose memory is valid as `new` demands.
        unsafe { slice::from_raw_parts(self.piece_at(number), self.piece) }
    }

    /// Copies the elements into `bytes`. Here and below, those have the array's size, which is not 0.
    pub(super) fn copy_to(&self, bytes: &mut [u8]) {
        for (number, own) in bytes.chunks_exact_mut(self.piece).enumerate() {
            own.copy_from_slice(self.piece(number));
        }
    }

    pub(super) fn holds(&self, bytes: &[u8]) -> bool {
        bytes.chunks_exact(self.piece).enumerate().all(|(number, own)| own == self.piece(number))
    }

    pub(super) fn copy_from(&self, bytes: &[u8]) {
        assert!(self.is_writable);
        for (number, own) in bytes.chunks_exact(self.piece).enumerate() {
            // SAFETY: the piece is valid and writable, as `new` demands.
            unsafe { self.piece_at(number).copy_from(own.as_ptr(), self.piece) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::element::Kind;
    use super::*;

    fn view(memory: &mut [u8], first: usize, axes: &[(usize, isize)]) -> HostArray {
        let byte = Element::new(Kind::Unsigned, 1);
        // SAFETY: each test keeps its memory, and its views lie within that.
        unsafe { HostArray::new(memory.as_mut_ptr().add(first), byte, axes.into(), true) }
    }

    #[test]
    fn the_elements_come_in_the_order_of_c_whatever_their_strides() {
        let cases: [(usize, &[_], &[u8]); 5] = [
            (0, &[(2, 3), (3, 1)], &[0, 1, 2, 3, 4, 5]),
            (0, &[(3, 1), (2, 3)], &[0, 3, 1, 4, 2, 5]),
            (5, &[(3, -2)], &[5, 3, 1]),
            (1, &[(2, 3), (1, 9), (2, 1)], &[1, 2, 4, 5]),
            (4, &[], &[4]),
        ];
        for (first, axes, expected) in cases {
            let mut memory = [0, 1, 2, 3, 4, 5];
            let array = view(&mut memory, first, axes);
            let mut bytes = vec![9; array.size()];
            assert!(!array.holds(&bytes));
            array.copy_to(&mut bytes);
            assert_eq!(bytes, expected);
            array.copy_from(&vec![9; bytes.len()]);
            let changed: Vec<u8> = (0..6).filter(|&at| memory[usize::from(at)] == 9).collect();
            bytes.sort();
            assert_eq!(changed, bytes);
        }
    }

    #[test]
    fn neighbours_do_not_overlap() {
        let mut memory = [0; 6];
        let [low, high, reversed] = [(0, 1), (3, 1), (4, -1)]
            .map(|(first, stride)| view(&mut memory, first, &[(3, stride)]));
        assert!(!low.may_overlap(&high) && !high.may_overlap(&low));
        assert!(reversed.may_overlap(&low) && high.may_overlap(&reversed));
    }
}
