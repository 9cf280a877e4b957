//! What loading an AFI with other PCI ids does: the card leaves the bus and comes back.
//!
//! The download fails with EAGAIN. XRT then closes the node, polls `dev_hotplug_done`, and tries
//! again. The removal cannot finish while any process has the node open.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use crate::card::Card;

/// Starts a rescan, if the test has asked for one.
pub fn begins(card: &Card) -> bool {
    let begins = fs::rename(card.control("rescan"), card.control("rescanning")).is_ok();
    if begins {
        card.set("dev_hotplug_done", "0\n");
        card.journal("rescan begun");
    }
    begins
}

pub fn try_to_finish(card: &Card) {
    let Some(render) =
        fs::read_dir(card.folder().join("drm")).into_iter().flatten().flatten().next()
    else {
        return;
    };
    let node = Path::new("/dev/dri").join(render.file_name());
    if !card.control("rescanning").exists() {
        return;
    }
    if is_open_anywhere(&node) {
        return card.journal("rescan hangs");
    }
    // The node and the card's folder come back as other files.
    let renew =
        r#"for path; do cp -a "$path" "$path~" && rm -r "$path" && mv "$path~" "$path"; done"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", renew, "sh"]).arg(node).arg(card.folder()).env_remove("LD_PRELOAD");
    assert!(shell.status().unwrap().success());
    fs::remove_file(card.control("rescanning")).unwrap();
    card.set("dev_hotplug_done", "1\n");
    card.journal("rescan done");
}

fn is_open_anywhere(node: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = identity(node);
    entries("/proc".as_ref())
        .flat_map(|process| entries(&process.path().join("fd")))
        .any(|descriptor| identity(&descriptor.path()) == wanted)
}
