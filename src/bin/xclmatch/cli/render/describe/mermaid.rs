//! The units, banks and streams of a binary as a Mermaid diagram.

use std::collections::{BTreeSet, HashMap};

use xclmatch::text;

use super::wiring::{Unit, Wiring};

/// With more units than this, those of one kernel share a node.
const MOST_UNITS: usize = 12;

pub(super) fn lines(wiring: &Wiring) -> Vec<String> {
    let mut groups: Vec<Vec<&Unit>> = Vec::new();
    let mut nodes = HashMap::new();
    for unit in &wiring.units {
        let shared = groups.iter().position(|group| {
            wiring.units.len() > MOST_UNITS && group[0].kernel.name == unit.kernel.name
        });
        let node = shared.unwrap_or(groups.len());
        groups.resize(groups.len().max(node + 1), Vec::new());
        groups[node].push(unit);
        nodes.insert(unit.name, node);
    }

    let mut lines = vec!["flowchart LR".to_owned()];
    let mut banks = Vec::new();
    for (node, group) in groups.iter().enumerate() {
        let mut pointers = group[0].pointers.clone();
        if let [unit] = group[..] {
            lines.push(format!("  u{node}[{}]", label(unit.name)));
        } else {
            lines.push(format!(
                "  u{node}[[{}]]",
                label(&format!("{} x {}", group.len(), group[0].kernel.name))
            ));
            let all = group.iter().flat_map(|unit| &unit.pointers);
            let places: BTreeSet<usize> =
                all.clone().flat_map(|(_, places)| places.iter().copied()).collect();
            let names: BTreeSet<&str> = all.flat_map(|(names, _)| names.iter().copied()).collect();
            pointers = Vec::from_iter(
                (!places.is_empty()).then(|| (Vec::from_iter(names), Vec::from_iter(places))),
            );
        }
        for (names, places) in pointers {
            let name = wiring.bank_names(&places);
            let bank = banks.iter().position(|known| *known == name).unwrap_or(banks.len());
            if bank == banks.len() {
                lines.push(format!("  b{bank}[({})]", label(&name)));
                banks.push(name);
            }
            lines.push(format!("  u{node} ---|{}| b{bank}", label(&text::abridged_list(names, 4))));
        }
    }
    let mut drawn = BTreeSet::new();
    for stream in &wiring.streams {
        let [from, to] = [stream.from, stream.to].map(|end| {
            end.map_or("platform((platform))".into(), |end| format!("u{}", nodes[end.unit]))
        });
        let arguments =
            text::join([stream.from, stream.to].iter().flatten().map(|end| end.argument), " to ");
        let line = format!("  {from} ==>|{}| {to}", label(&arguments));
        if drawn.insert(line.clone()) {
            lines.push(line);
        }
    }
    lines
}

/// Every character that could mean something to Mermaid, Markdown or HTML is written by its number.
fn label(words: &str) -> String {
    let mut label = String::from('"');
    let characters = Vec::from_iter(text::printable(words).chars());
    for (place, &character) in characters.iter().enumerate() {
        let is_in_word = || {
            place > 0
                && [place - 1, place + 1]
                    .iter()
                    .all(|&at| characters.get(at).is_some_and(char::is_ascii_alphanumeric))
        };
        // A colon after a letter could name one of Mermaid's icons.
        let is_in_range =
            character == ':' && is_in_word() && characters[place - 1].is_ascii_digit();
        if character.is_ascii_alphanumeric()
            || " ,[]".contains(character)
            || (character == '_' && is_in_word())
            || is_in_range
        {
            label.push(character);
        } else {
            label += &format!("#{};", u32::from(character));
        }
    }
    label + if characters.is_empty() { " \"" } else { "\"" }
}
