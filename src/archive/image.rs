//! What unpacking the layers of a container image over each other would leave.
//!
//! A layer deletes `name` with a file `.wh.name`, and all that a folder held with `.wh..wh..opq` in it.
//! Any other entry takes the place of what had its name. Links are followed only at the end.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::member::member_number;
use super::names::{Names, Node};
use crate::text;

/// What a name in the container leads to.
pub(crate) enum Target {
    /// The member of this number, which has this path in its own layer.
    File(u64, PathBuf),
    Folder(PathBuf),
    /// The link has this text, and leads nowhere.
    Missing(PathBuf),
}

pub(crate) fn is_mark_of_deletion(path: &Path) -> bool {
    text::file_name(path).starts_with(".wh.")
}

/// Takes the layers from the lowest up, each with its number. Returns every file and link that is
/// left, by its path in the layer that has brought it.
pub(crate) fn unpack(layers: &[&(u64, Names)]) -> Vec<(PathBuf, Target)> {
    let mut container = Names::default();
    let mut paths_of_files = HashMap::new();
    let mut roots_of_names = HashMap::new();
    for (number, layer) in layers {
        for mark in layer.nodes.keys().filter(|name| is_mark_of_deletion(name)) {
            match &text::file_name(mark)[".wh.".len()..] {
                ".wh..opq" => remove(&mut container, &mark.with_file_name("")),
                deleted => remove(&mut container, &mark.with_file_name(deleted)),
            }
        }
        for folder in &layer.folders {
            container.nodes.remove(folder);
            container.folders.insert(folder.clone());
        }
        for (name, node) in layer.nodes.iter().filter(|(name, _)| !is_mark_of_deletion(name)) {
            let node = match node {
                Node::File(entry) => {
                    let number = member_number(*number, *entry);
                    paths_of_files.insert(number, layer.root.join(name));
                    Node::File(number)
                }
                Node::BrokenHardLink(target) => container.nodes.get(target).unwrap_or(node).clone(),
                Node::SymbolicLink(_) => node.clone(),
            };
            remove(&mut container, name);
            for folder in name.ancestors() {
                container.nodes.remove(folder);
            }
            container.nodes.insert(name.clone(), node);
            roots_of_names.insert(name, &layer.root);
        }
    }

    let mut left = Vec::new();
    for (name, node) in &container.nodes {
        let root = roots_of_names[name];
        let resolved = container.resolve(name);
        let target = if let Some(number) = resolved.as_deref().and_then(|file| container.file(file))
        {
            Target::File(number, paths_of_files[&number].clone())
        } else if let Some(folder) = resolved.filter(|folder| container.is_folder(folder)) {
            Target::Folder(root.join(folder))
        } else if let Node::SymbolicLink(text) | Node::BrokenHardLink(text) = node {
            Target::Missing(text.clone())
        } else {
            continue;
        };
        left.push((root.join(name), target));
    }
    left
}

/// Removes a name, with all that lies below it.
fn remove(container: &mut Names, name: &Path) {
    let names: Vec<PathBuf> = container.below(name).map(|(name, _)| name.clone()).collect();
    for name in names {
        container.nodes.remove(&name);
    }
    let folders =
        container.folders.range(name.to_owned()..).take_while(|own| own.starts_with(name));
    for folder in Vec::from_iter(folders.cloned()) {
        container.folders.remove(&folder);
    }
}
