//! Lists, counts, sizes, dates and suggestions, as parts of a sentence.

use std::fmt::{Display, Write};

/// Returns the items with a separator between them.
pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let mut joined = String::new();
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            joined.push_str(separator);
        }
        let _ = write!(joined, "{item}");
    }
    joined
}

/// Returns the first `most` items, and how many more there are.
pub fn abridged_list(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = join(items.by_ref().take(most), ", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Like [`abridged_list`], but it spells only the items that it shows.
pub fn abridged_list_by<'a, T, Spelled: Display>(
    items: &'a [T],
    most: usize,
    spell: impl Fn(&'a T) -> Spelled,
) -> String {
    let shown = join(items.iter().take(most).map(spell), ", ");
    match items.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Returns a number of bytes in the largest unit that it fills.
pub fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) if bytes.trailing_zeros() >= shift => {
            format!("{} {unit}", bytes >> shift)
        }
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift)),
        None => format!("{bytes} bytes"),
    }
}

/// Unix seconds as a date and a time.
pub fn time(seconds: u64) -> Option<String> {
    let time = jiff::Timestamp::from_second(seconds.try_into().ok()?).ok()?;
    Some(time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string())
}

/// `1 card`, `2 cards`, `3 binaries`.
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

/// Returns the candidates that look like a misspelling of `word`, nearest first.
pub(crate) fn similar<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let word = word.to_lowercase();
    let distinct: std::collections::BTreeSet<&str> = candidates.collect();
    let mut scored: Vec<(f64, &str)> = distinct
        .into_iter()
        .filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            let score = strsim::normalized_damerau_levenshtein(&word, &lower);
            (score >= 0.5 || lower.contains(&word) || word.contains(&lower))
                .then_some((score, candidate))
        })
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(3).map(|(_, candidate)| candidate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn similar_names_come_nearest_first() {
        let names = ["fft", "krnl_vadd", "vadd", "vmul"];
        assert_eq!(similar("Vad", names.into_iter()), ["vadd", "krnl_vadd"]);
    }
}
