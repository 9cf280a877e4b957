//! Whole outputs, kept in `tests/snapshots`. Each file has commands after `$ `, and below each its
//! standard output, its standard error after `! `, and a status that is not 0. `UPDATE=1` writes the
//! files again, and `git diff` then shows what a change has done.

use std::fs;

use crate::support::Desk;

/// Runs the commands of a snapshot on the mixed host, and returns what the file should hold.
fn transcript(snapshot: &str) -> String {
    let desk = Desk::mixed();
    let whole = fs::read(desk.path("bins/final.xclbin")).unwrap();
    desk.write("damaged/cut.xclbin", &whole[..whole.len() / 2]);
    desk.write("damaged/empty.xclbin", "");
    let mut text = String::new();
    for words in snapshot.lines().filter_map(|line| line.strip_prefix("$ xclmatch ")) {
        let ran = desk.run(words);
        text += &format!("$ xclmatch {words}\n{}", ran.out);
        text.extend(ran.err.lines().map(|line| format!("! {line}\n")));
        if ran.code != Some(0) {
            text += &format!("[exit {}]\n", ran.code.unwrap());
        }
    }
    text
}

#[test]
fn every_snapshot_holds_what_its_commands_print() {
    let mut commands = 0;
    for entry in fs::read_dir(kit::project().join("tests/snapshots")).unwrap() {
        let path = entry.unwrap().path();
        let kept = fs::read_to_string(&path).unwrap();
        let printed = transcript(&kept);
        commands += printed.matches("$ xclmatch ").count();
        if std::env::var_os("UPDATE").is_some() {
            fs::write(&path, printed).unwrap();
        } else {
            assert!(printed == kept, "{} should hold:\n{printed}", path.display());
        }
    }
    assert!(commands > 0);
}
