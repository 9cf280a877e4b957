//! Writes the generated folders of `fixtures` again.

fn main() {
    let folder = kit::project().join("fixtures");
    for generated in kit::fixtures::FOLDERS {
        let _ = std::fs::remove_dir_all(folder.join(generated));
    }
    kit::fixtures::write(&folder);
}
