//! Writes PARTITION_METADATA.

/// Returns a flattened device tree with one child of `/interfaces` for each UUID.
pub fn device_tree(uuids: &[impl AsRef<str>]) -> Vec<u8> {
    fn words(out: &mut Vec<u8>, words: &[usize]) {
        out.extend(words.iter().flat_map(|&word| (word as u32).to_be_bytes()));
    }
    fn string(out: &mut Vec<u8>, head: &[usize], text: &str) {
        words(out, head);
        out.extend(text.as_bytes());
        out.resize((out.len() + 1).next_multiple_of(4), 0);
    }
    let mut nodes = Vec::new();
    string(&mut nodes, &[1], "");
    string(&mut nodes, &[1], "interfaces");
    for (index, uuid) in uuids.iter().map(AsRef::as_ref).enumerate() {
        string(&mut nodes, &[1], &format!("@{index}"));
        string(&mut nodes, &[3, uuid.len() + 1, 0], uuid);
        words(&mut nodes, &[2]);
    }
    words(&mut nodes, &[2, 2, 9]);

    let names = b"interface_uuid\0";
    let start = 56;
    let end = start + nodes.len();
    let mut tree = Vec::new();
    words(
        &mut tree,
        &[0xd00d_feed, end + names.len(), start, end, 40, 17, 16, 0, names.len(), nodes.len()],
    );
    tree.resize(start, 0);
    [tree, nodes, names.to_vec()].concat()
}
