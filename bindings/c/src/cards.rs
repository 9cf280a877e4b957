//! The list of cards that a request gives, and what each card tells.

use std::ffi::{CStr, CString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use xclmatch::companion::Companion;
use xclmatch::launch::Target;
use xclmatch::load::{Native, OpenCl};
use xclmatch::opencl3::types::{cl_context, cl_device_id, cl_kernel, cl_program};
use xclmatch::{Error, Selection, Unit};

use crate::status::{Status, c_string, free, given, store};

/// A list of cards, or of one card's compute units.
pub struct Cards {
    cards: Vec<Card>,
    failures: Vec<CString>,
    warnings: Vec<CString>,
}

/// One entry of a list.
pub struct Card {
    texts: Texts,
    held: Held,
}

/// What an entry tells, kept as C strings so that the caller can borrow them.
#[derive(Clone)]
struct Texts {
    address: CString,
    path: CString,
    uuid: CString,
    reason: CString,
    companions: Vec<CompanionTexts>,
}

#[derive(Clone)]
struct CompanionTexts {
    kind: CString,
    path: CString,
    fault: Option<CString>,
    buffers: Option<Vec<BufferUse>>,
}

/// How much of one buffer an NPU's instructions touch.
#[derive(Clone)]
#[repr(C)]
pub struct BufferUse {
    /// Its place among the kernel's data buffers. The first, which mlir-aie calls bo0, is 0.
    index: usize,
    /// How many bytes from the buffer's start hold all that the NPU reads.
    read: u64,
    /// How many bytes from the buffer's start hold all that the NPU writes.
    written: u64,
}

/// What an entry owns. That depends on the call that made its list.
enum Held {
    Selected { _lease: Box<Selection> },
    Loaded(Box<xclmatch::Card>),
    Native(Box<xclmatch::Card<Native>>),
    Unit { unit: Box<Unit>, name: CString },
}

impl Texts {
    fn new(Selection { device, binary, reason, .. }: &Selection) -> Self {
        let buffer = |own: &xclmatch::xclbin::BufferUse| BufferUse {
            index: own.index,
            read: own.read,
            written: own.written,
        };
        let companion = |companion: &Companion| CompanionTexts {
            kind: c_string(companion.kind.to_string()),
            path: c_string(companion.path.as_os_str().as_bytes()),
            fault: companion.fault.as_deref().map(c_string),
            buffers: companion
                .footprint
                .buffers
                .as_ref()
                .map(|all| all.iter().map(buffer).collect()),
        };
        Self {
            address: c_string(device.id.as_str()),
            path: c_string(binary.path.as_os_str().as_bytes()),
            uuid: c_string(binary.uuid.to_string()),
            reason: c_string(reason.as_str()),
            companions: binary.companions.iter().map(companion).collect(),
        }
    }
}

impl Cards {
    fn of_loaded<H>(loaded: xclmatch::Cards<H>, hold: fn(Box<xclmatch::Card<H>>) -> Held) -> Self {
        let failures = messages(&loaded.failures);
        let warnings = messages(&loaded.warnings);
        let mut cards = Vec::new();
        for card in loaded {
            cards.push(Card { texts: Texts::new(card.selection()), held: hold(Box::new(card)) });
        }
        Self { cards, failures, warnings }
    }
}

impl From<xclmatch::Cards> for Cards {
    fn from(loaded: xclmatch::Cards) -> Self {
        Self::of_loaded(loaded, Held::Loaded)
    }
}

impl From<xclmatch::Cards<Native>> for Cards {
    fn from(loaded: xclmatch::Cards<Native>) -> Self {
        Self::of_loaded(loaded, Held::Native)
    }
}

fn messages(items: &[impl ToString]) -> Vec<CString> {
    items.iter().map(|item| c_string(item.to_string())).collect()
}

impl From<Vec<Selection>> for Cards {
    fn from(selections: Vec<Selection>) -> Self {
        let card = |chosen: Selection| Card {
            texts: Texts::new(&chosen),
            held: Held::Selected { _lease: Box::new(chosen) },
        };
        let warnings = selections.first().map(|one| messages(&one.warnings)).unwrap_or_default();
        Self { cards: selections.into_iter().map(card).collect(), failures: Vec::new(), warnings }
    }
}

impl From<xclmatch::Card<Native>> for Cards {
    fn from(card: xclmatch::Card<Native>) -> Self {
        let card = Card { texts: Texts::new(card.selection()), held: Held::Native(Box::new(card)) };
        Self { cards: vec![card], failures: Vec::new(), warnings: Vec::new() }
    }
}

pub(crate) fn native(card: Option<&Card>) -> Result<&xclmatch::Card<Native>, Error> {
    match &given(card, "card")?.held {
        Held::Native(card) => Ok(card),
        _ => Err(Error::usage("the card was not loaded through XRT's native API")
            .with_fix("load it with `load_xrt`")),
    }
}

/// Returns what a card's launchers are made from.
pub(crate) fn target(card: Option<&Card>) -> Result<&Target, Error> {
    match &given(card, "card")?.held {
        Held::Loaded(card) => Ok(card.target()),
        Held::Native(card) => Ok(card.target()),
        Held::Unit { unit, .. } => Ok(unit.target()),
        Held::Selected { .. } => {
            Err(Error::usage("the card was only selected").with_fix("load it instead"))
        }
    }
}

/// Releases each card's kernels, program, context and lease, in that order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_cards_free(cards: *mut Cards) {
    // SAFETY: the caller gives up a list.
    unsafe { free(cards) }
}

/// The number of entries.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_cards_count(cards: Option<&Cards>) -> usize {
    cards.map_or(0, |list| list.cards.len())
}

/// An entry, borrowed from the list; NULL past the end.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_cards_get(cards: Option<&Cards>, index: usize) -> Option<&Card> {
    cards?.cards.get(index)
}

/// Why a chosen card failed while the others served every kernel. Borrowed from the list; NULL
/// past the last failure.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_cards_failure(cards: Option<&Cards>, index: usize) -> *const c_char {
    text(cards.and_then(|list| list.failures.get(index)))
}

/// A doubt that did not stop the call, such as an old file that is damaged or a card that was busy.
/// Borrowed from the list; NULL past the last warning.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_cards_warning(cards: Option<&Cards>, index: usize) -> *const c_char {
    text(cards.and_then(|list| list.warnings.get(index)))
}

fn text(text: Option<&CString>) -> *const c_char {
    match text {
        Some(text) => text.as_ptr(),
        None => ptr::null(),
    }
}

fn companion(card: Option<&Card>, index: usize) -> Option<&CompanionTexts> {
    card?.texts.companions.get(index)
}

/// The PCI address, as xrt::device takes it. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_address(card: Option<&Card>) -> *const c_char {
    text(card.map(|card| &card.texts.address))
}

/// The binary's path. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_path(card: Option<&Card>) -> *const c_char {
    text(card.map(|card| &card.texts.path))
}

/// How many files go with the binary: its NPU instructions, or its Vitis AI models.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_companion_count(card: Option<&Card>) -> usize {
    card.map_or(0, |card| card.texts.companions.len())
}

/// "instructions" or "model", or NULL past the last. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_companion_kind(card: Option<&Card>, index: usize) -> *const c_char {
    text(companion(card, index).map(|companion| &companion.kind))
}

/// A companion's path, or NULL past the last. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_companion_path(card: Option<&Card>, index: usize) -> *const c_char {
    text(companion(card, index).map(|companion| &companion.path))
}

/// Why a companion does not go with the binary, or NULL if it does. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_companion_fault(
    card: Option<&Card>,
    index: usize,
) -> *const c_char {
    text(companion(card, index).and_then(|companion| companion.fault.as_ref()))
}

/// 1 if a companion is instructions whose buffers are known, and else 0. `xclmatch info` says why not.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_companion_knows_buffers(
    card: Option<&Card>,
    index: usize,
) -> c_int {
    companion(card, index).is_some_and(|companion| companion.buffers.is_some()).into()
}

/// One of the buffers that a companion's instructions use, or NULL past the last. `place` counts
/// only those that are used. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_companion_buffer(
    card: Option<&Card>,
    index: usize,
    place: usize,
) -> Option<&BufferUse> {
    companion(card, index)?.buffers.as_ref()?.get(place)
}

/// The binary's UUID. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_uuid(card: Option<&Card>) -> *const c_char {
    text(card.map(|card| &card.texts.uuid))
}

/// Why the binary fits, and why it was preferred. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_reason(card: Option<&Card>) -> *const c_char {
    text(card.map(|card| &card.texts.reason))
}

/// A compute unit's name; NULL for a whole card. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_unit_name(card: Option<&Card>) -> *const c_char {
    match card.map(|card| &card.held) {
        Some(Held::Unit { name, .. }) => name.as_ptr(),
        _ => ptr::null(),
    }
}

fn opencl_handles(card: Option<&Card>) -> Option<&OpenCl> {
    match &card?.held {
        Held::Loaded(card) => Some(card),
        Held::Unit { unit, .. } => Some(unit),
        _ => None,
    }
}

/// The OpenCL device. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_device(card: Option<&Card>) -> cl_device_id {
    opencl_handles(card).map_or(ptr::null_mut(), |handles| handles.cl_device().id())
}

/// A context on that device. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_context(card: Option<&Card>) -> cl_context {
    opencl_handles(card).map_or(ptr::null_mut(), |handles| handles.context().get())
}

/// The built program. Borrowed from the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_program(card: Option<&Card>) -> cl_program {
    opencl_handles(card).map_or(ptr::null_mut(), |handles| handles.program().get())
}

/// The wanted kernel of this name, or with a NULL name the first that this card serves; NULL if
/// it does not serve it. Borrowed from the list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_card_kernel(
    card: Option<&Card>,
    name: *const c_char,
) -> cl_kernel {
    // SAFETY: the caller passes a string or NULL.
    let is_wanted =
        |own: &str| name.is_null() || unsafe { CStr::from_ptr(name) }.to_bytes() == own.as_bytes();
    let mut kernels = opencl_handles(card).into_iter().flat_map(OpenCl::kernels);
    kernels.find(|(own, _)| is_wanted(own)).map_or(ptr::null_mut(), |(_, kernel)| kernel.get())
}

/// Splits a loaded card into one entry for each compute unit of the wanted kernels. The caller
/// owns *units, and frees it with xclmatch_cards_free before or after the card's own list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_card_units(
    card: Option<&Card>,
    units: *mut *mut Cards,
) -> Status {
    let split = || {
        let Card { texts, held: Held::Loaded(card) } = given(card, "card")? else {
            return Err(Error::usage("only a whole, loaded card can be split"));
        };
        let mut cards = Vec::new();
        for unit in card.units()? {
            let held = Held::Unit { name: c_string(unit.name()), unit: Box::new(unit) };
            cards.push(Card { texts: texts.clone(), held });
        }
        Ok(Cards { cards, failures: Vec::new(), warnings: Vec::new() })
    };
    // SAFETY: the caller's pointer is writable or NULL.
    unsafe { store(units, "units", split) }
}
