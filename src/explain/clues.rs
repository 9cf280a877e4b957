//! Reads the identifiers in a text: the shells behind its UUIDs, and the DPUs behind its fingerprints.

use std::collections::BTreeSet;
use std::slice;

use xclbin::ShellUuid;

use crate::catalog::{Catalog, Shell};

/// The lines that have one of these words are kept.
pub(super) const WORDS: [&str; 7] = [
    "uuid",
    "xilinx_",
    "fingerprint",
    "xclbin",
    "HOST:",
    "Trying to program device",
    "Shell VBNV is",
];

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
        .filter(|word| !word.is_empty())
}

fn shell_in<'a>(line: &str, catalog: &'a Catalog) -> Option<&'a Shell> {
    words(line).find_map(|word| catalog.named(&word.into()))
}

fn is_about_the_card(line: &str) -> bool {
    ["Trying to program device", "Shell VBNV is"].iter().any(|words| line.contains(words))
}

/// Returns the shells that the text says its cards run.
pub(super) fn shells_of_cards(lines: &[&str], catalog: &Catalog) -> BTreeSet<String> {
    let about_cards = lines.iter().filter(|line| is_about_the_card(line));
    about_cards.filter_map(|line| Some(shell_in(line, catalog)?.name.to_string())).collect()
}

/// Says which shells the text names, by their names or their UUIDs.
pub(super) fn shells(lines: &[&str], catalog: &Catalog) -> Vec<String> {
    let mut notes = Vec::new();
    for line in lines {
        for uuid in words(line).filter_map(|word| word.parse::<ShellUuid>().ok()) {
            if let Some(shell) = catalog.with_interfaces(slice::from_ref(&uuid)) {
                notes.push(format!("{uuid} is the interface of the shell {}", shell.name));
            } else if let Some(shell) = catalog.with_logic_uuid(&uuid) {
                notes.push(format!("{uuid} is the shell {}", shell.name));
            }
        }
        let Some(name) =
            words(line).find(|word| word.starts_with("xilinx_") && word.matches('_').count() > 2)
        else {
            continue;
        };
        if is_about_the_card(line) {
            notes.push(format!("the card runs {name}"));
        } else if line.contains("Xclbin VBNV") {
            notes.push(format!("the binary was built for {name}"));
        } else if line.contains(".xclbin") {
            notes.push(format!("the binary's path names {name}"));
        }
    }
    notes
}

/// Names the two DPUs in Vitis AI's complaint about a fingerprint.
pub(super) fn dpus(lines: &[&str]) -> Vec<String> {
    // The line may have been wrapped, so each number is found by the word before it.
    let all = Vec::from_iter(lines.iter().flat_map(|line| words(line)));
    let after = |key: &str| {
        let numbers = all.windows(2).filter(|pair| pair[0] == key);
        numbers.filter_map(|pair| u64::from_str_radix(pair[1].strip_prefix("0x")?, 16).ok()).next()
    };
    let (Some(model), Some(dpu)) = (after("model_fingerprint"), after("dpu_fingerprint")) else {
        return Vec::new();
    };
    let mut notes = vec![
        format!("the model is for {model:#x}, which is {}", dpu_name(model)),
        format!("the DPU that runs is {dpu:#x}, which is {}", dpu_name(dpu)),
    ];
    if dpu != 0 && dpu_name(model) == dpu_name(dpu) {
        notes.push(
            "they differ only in their features, as those of two releases of Vitis AI do".into(),
        );
    }
    notes
}

/// A fingerprint has the kind of DPU in its top byte and its instruction set in the next. That of a
/// DPUCZDX8G ends with its size.
fn dpu_name(fingerprint: u64) -> String {
    const KINDS: [&str; 7] =
        ["DPUCZDX8G", "DPUCAHX8H", "DPUCAHX8L", "DPUCZDI4G", "DPUCVDX8H", "DPUCVDX8G", "DPUCADF8H"];
    const SIZES: [u32; 8] = [512, 800, 1024, 1152, 1600, 2304, 3136, 4096];
    let [kind, instruction_set, .., size] = fingerprint.to_be_bytes().map(usize::from);
    match (KINDS.get(kind.wrapping_sub(1)), SIZES.get(size)) {
        _ if fingerprint == 0 => "what a DPU gives whose logic is not loaded".into(),
        (Some(name), Some(size)) if kind == 1 => format!("{name}_ISA{instruction_set}_B{size}"),
        (Some(name), _) => format!("{name}_ISA{instruction_set}"),
        (None, _) => "of no kind that xclmatch knows".into(),
    }
}
