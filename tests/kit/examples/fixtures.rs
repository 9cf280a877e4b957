//! Writes `fixtures/bins` and `fixtures/hosts` again.

fn main() {
    let folder = kit::project().join("fixtures");
    for generated in ["bins", "hosts"] {
        let _ = std::fs::remove_dir_all(folder.join(generated));
    }
    kit::fixtures::write(&folder);
}
