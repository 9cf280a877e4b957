//! Writes PARTITION_METADATA, which is a flattened device tree.

const MAGIC: usize = 0xd00d_feed;
const BEGIN_NODE: usize = 1;
const END_NODE: usize = 2;
const PROPERTY: usize = 3;
const END: usize = 9;

fn push_words(out: &mut Vec<u8>, words: &[usize]) {
    out.extend(words.iter().flat_map(|&word| (word as u32).to_be_bytes()));
}

/// Adds some words, and then a text with its NUL and its padding.
fn push_text(out: &mut Vec<u8>, words: &[usize], text: &str) {
    push_words(out, words);
    out.extend(text.as_bytes());
    out.resize((out.len() + 1).next_multiple_of(4), 0);
}

/// Returns a tree with one child of `/interfaces` for each UUID.
pub fn device_tree(uuids: &[impl AsRef<str>]) -> Vec<u8> {
    let mut nodes = Vec::new();
    push_text(&mut nodes, &[BEGIN_NODE], "");
    push_text(&mut nodes, &[BEGIN_NODE], "interfaces");
    for (index, uuid) in uuids.iter().map(AsRef::as_ref).enumerate() {
        push_text(&mut nodes, &[BEGIN_NODE], &format!("@{index}"));
        push_text(&mut nodes, &[PROPERTY, uuid.len() + 1, 0], uuid);
        push_words(&mut nodes, &[END_NODE]);
    }
    push_words(&mut nodes, &[END_NODE, END_NODE, END]);

    // The header of version 17 has 40 bytes, and an empty list of reserved memory follows it.
    let names = b"interface_uuid\0";
    let nodes_at = 56;
    let names_at = nodes_at + nodes.len();
    let size = names_at + names.len();
    let mut tree = Vec::new();
    push_words(
        &mut tree,
        &[MAGIC, size, nodes_at, names_at, 40, 17, 16, 0, names.len(), nodes.len()],
    );
    tree.resize(nodes_at, 0);
    [tree, nodes, names.to_vec()].concat()
}
