//! Gives an NPU's columns and contexts to the processes that ask for them, as amdxdna does.
//!
//! Each context is a locked file, named `npu-<pid>.<number>.<first column>.<columns>`. With the control
//! `out-of-tree`, the errors are those of AMD's own driver, and not those of Linux's.

use std::ffi::c_int;
use std::fs::{self, File};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::card::Card;

const KIND: &str = "npu";

pub struct Context {
    pub pid: u64,
    first_column: u32,
    columns: u32,
}

pub fn is_phoenix(card: &Card) -> bool {
    fs::read_to_string(card.folder().join("device")).is_ok_and(|id| id.trim() == "0x1502")
}

pub fn columns(card: &Card) -> u32 {
    if is_phoenix(card) { 5 } else { 8 }
}

pub fn contexts(card: &Card) -> Vec<Context> {
    let context = |name: &String| {
        let numbers: Vec<u32> = name.split('.').flat_map(str::parse).collect();
        Context { pid: numbers[0].into(), first_column: numbers[2], columns: numbers[3] }
    };
    card.holders(KIND).iter().map(context).collect()
}

/// Makes a context of so many columns, which lasts as long as its file is open. Or gives the errno.
pub fn allocate(card: &Card, wanted: u32) -> Result<File, c_int> {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let is_out_of_tree = card.control("out-of-tree").exists();
    if wanted == 0 || wanted > columns(card) {
        return Err(if is_out_of_tree && wanted > 0 { libc::ENOSPC } else { libc::EINVAL });
    }
    let _turn = card.lock("solver");
    let others = contexts(card);
    // Strix and AMD's own driver share the whole array in time, and so never lack columns.
    let first = if is_phoenix(card) && !is_out_of_tree { place(&others, wanted)? } else { 0 };
    if others.len() >= if is_phoenix(card) { 6 } else { 16 } {
        return Err(if is_out_of_tree { libc::ENOENT } else { libc::EINVAL });
    }
    let number = MADE.fetch_add(1, Ordering::Relaxed);
    let name = format!("{}.{number}.{first}.{wanted}", std::process::id());
    card.hold_as(KIND, &name).ok_or(libc::ENOMEM)
}

/// Returns the first of so many free columns, or else of a partition of that width that can be shared.
/// Phoenix gives its column 0 only to a design that needs all five.
fn place(others: &[Context], wanted: u32) -> Result<u32, c_int> {
    let is_free = |first: &u32| {
        others.iter().all(|other| {
            first + wanted <= other.first_column || other.first_column + other.columns <= *first
        })
    };
    let shared =
        others.iter().find(|other| other.columns == wanted).map(|other| other.first_column);
    (u32::from(wanted < 5)..=5 - wanted).find(is_free).or(shared).ok_or(libc::ENODEV)
}
