//! Pairs the files of two releases by the paths at which a host program finds them.

use std::collections::HashMap;

/// A file's path within its release, and then the shorter ones that it may have once it is unpacked.
pub(super) type Names = Vec<String>;

/// Returns the index of the new file that lies in each old one's place.
///
/// Whole paths are tried first. An archive often has a version in its name and in that of its top
/// folder, so the files that are left are then paired by their shorter names.
pub(super) fn pair(old: &[&Names], new: &[&Names]) -> Vec<Option<usize>> {
    let mut partners = vec![None; old.len()];
    let mut is_taken = vec![false; new.len()];
    let rounds = old.iter().chain(new).map(|names| names.len()).max().unwrap_or(0);
    for round in 1..=rounds {
        let old_files = by_name(old, round, |index| partners[index].is_none());
        let new_files = by_name(new, round, |index| !is_taken[index]);
        for name in old.iter().flat_map(|names| names.iter().take(round)) {
            let (Some(were), Some(are)) = (old_files.get(name), new_files.get(name)) else {
                continue;
            };
            // Where a name stands for more files on one side, nothing says which is meant.
            if were.len() != are.len() {
                continue;
            }
            for (&was, &is) in were.iter().zip(are) {
                if partners[was].is_none() && !is_taken[is] {
                    partners[was] = Some(is);
                    is_taken[is] = true;
                }
            }
        }
    }
    partners
}

/// Returns the files that are left, under each of their first few names.
fn by_name<'a>(
    files: &[&'a Names],
    names_each: usize,
    is_left: impl Fn(usize) -> bool,
) -> HashMap<&'a String, Vec<usize>> {
    let mut by_name = HashMap::<_, Vec<usize>>::new();
    for (index, names) in files.iter().enumerate().filter(|&(index, _)| is_left(index)) {
        for name in names.iter().take(names_each) {
            by_name.entry(name).or_default().push(index);
        }
    }
    by_name
}
