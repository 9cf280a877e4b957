//! A buffer whose element is known only when the program runs. Each language builds its own on this.

use std::sync::Arc;

use super::arguments::ArgumentValue;
use super::calls::Raw;
use super::card::LoadedCard;
use super::element::Element;
use super::storage::{Access, InPlace, Storage};
use super::xrt::{self, Memory, Placement};
use crate::error::Error;
use crate::text;

/// Elements in a memory bank of one card. A clone is the same buffer.
#[derive(Clone)]
pub struct UntypedBuffer {
    pub(super) storage: Arc<Storage>,
    element: Element,
}

/// The host's side of a buffer. While this lives, that side is sent before each run that is given the
/// buffer, and fetched after it.
pub struct View {
    storage: Arc<Storage>,
    _tokens: Vec<Arc<()>>,
}

/// Where the buffers for one argument go.
pub(super) struct Site<'a> {
    /// The argument, as errors name it.
    pub title: &'a str,
    pub card: &'a Arc<LoadedCard>,
    pub device: &'a Arc<xrt::Device>,
    pub banks: Vec<String>,
    /// XRT's number for those banks.
    pub memory_group: u32,
    pub placement: Placement,
}

impl Site<'_> {
    /// Returns a buffer that the caller must fill before anything reads it.
    pub(super) fn allocate(self, element: Element, length: usize) -> Result<UntypedBuffer, Error> {
        let Self { title, card, device, banks, memory_group, placement } = self;
        let size = length.saturating_mul(element.size);
        if size == 0 {
            let message = format!("the buffer for {title} is empty, and XRT has none such");
            return Err(Error::usage(message).with_fix("give it at least one element"));
        }
        if size > isize::MAX as usize {
            return Err(no_memory(length));
        }
        let memory = Memory::allocate(device, size, placement, memory_group).map_err(|cause| {
            let task = format!("allocate {size} bytes in {}", text::abridged_list(&banks, 4));
            card.refusal(&task, &cause).with_fix("use smaller buffers, or free some")
        })?;
        let storage = Arc::new(Storage::new(memory, banks, Arc::clone(card)));
        Ok(UntypedBuffer { storage, element })
    }

    pub(super) fn filled(self, element: Element, bytes: &[u8]) -> Result<UntypedBuffer, Error> {
        let buffer = self.allocate(element, bytes.len() / element.size.max(1))?;
        buffer.write(0, bytes)?;
        Ok(buffer)
    }

    pub(super) fn zeroed(self, element: Element, length: usize) -> Result<UntypedBuffer, Error> {
        let mut buffer = self.allocate(element, length)?;
        Storage::in_place(&mut buffer.storage, InPlace::Overwrite)?.fill(0);
        Ok(buffer)
    }
}

pub(super) fn no_memory(length: usize) -> Error {
    Error::usage(format!("the host has no memory for {length} elements"))
        .with_fix("use a smaller buffer")
}

#[allow(clippy::missing_errors_doc, reason = "they are those of `Buffer`")]
impl UntypedBuffer {
    /// Returns the number of its elements, which is at least 1.
    pub fn length(&self) -> usize {
        self.storage.memory.size / self.element.size
    }

    /// Returns the type of its elements.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Replaces the elements from index `start` on.
    pub fn write(&self, start: usize, bytes: &[u8]) -> Result<(), Error> {
        self.storage.write(self.offset_of(start, bytes.len())?, bytes)
    }

    /// Fills `bytes` with the elements that the device has from index `start` on.
    pub fn read(&self, start: usize, bytes: &mut [u8]) -> Result<(), Error> {
        self.storage.read(self.offset_of(start, bytes.len())?, bytes)
    }

    /// Returns the host's side, ready for this purpose.
    pub fn view(&self, purpose: InPlace) -> Result<View, Error> {
        Ok(View { _tokens: self.storage.begin_view(purpose)?, storage: Arc::clone(&self.storage) })
    }

    /// Returns the buffer as a kernel's argument.
    pub fn argument(&self, access: Access) -> ArgumentValue<'_> {
        ArgumentValue::Buffer(self.element, &self.storage, access)
    }

    /// Sends what the host has written, and returns XRT's own object as the card's table of calls has it.
    pub fn xrt_handle(&self) -> Result<Raw, Error> {
        self.storage.flush()?;
        Ok(self.storage.memory.handle.raw())
    }

    /// Returns the offset in bytes of the element `start`, if so many bytes fit from there on.
    fn offset_of(&self, start: usize, bytes: usize) -> Result<usize, Error> {
        let length = self.length();
        let count = bytes.div_ceil(self.element.size);
        if start.checked_add(count).is_none_or(|end| end > length) {
            let count = text::count(count, "element");
            let message = format!("{count} from index {start} do not fit a buffer of {length}");
            return Err(Error::usage(message).with_fix("copy fewer, or make a larger buffer"));
        }
        Ok(start * self.element.size)
    }
}

impl View {
    /// Returns its first byte, which starts a page.
    pub fn start(&self) -> *mut u8 {
        self.storage.memory.mapped
    }
}
