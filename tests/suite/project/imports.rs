//! Imports run one way, between the library's modules and between the files of each folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Returns the modules that a file names directly after `prefix`, also in a list such as
/// `super::{a, b}`.
fn named_after(source: &str, prefix: &str) -> Vec<String> {
    let first_word = |text: &str| {
        let word = text.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_');
        word.collect::<String>()
    };
    let mut names = Vec::new();
    for rest in source.split(prefix).skip(1) {
        match rest.strip_prefix('{') {
            Some(list) => names.extend(list.split('}').next().unwrap().split(',').map(first_word)),
            None => names.push(first_word(rest)),
        }
    }
    names
}

/// Returns the files of a folder that lie on a circle, or import one. A `mod.rs` is shared by all
/// of them.
fn entangled(folder: &Path) -> Vec<String> {
    let mut imports = BTreeMap::new();
    let own_path = match folder.file_name().unwrap().to_str().unwrap() {
        "src" => "crate::".to_owned(),
        name => format!("crate::{name}::"),
    };
    for file in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
        if file.is_file() && !["mod", "lib"].contains(&name.as_str()) {
            let source = fs::read_to_string(file).unwrap();
            let mut names: BTreeSet<String> = named_after(&source, "super::").into_iter().collect();
            names.extend(named_after(&source, &own_path));
            names.remove(&name);
            imports.insert(name, names);
        }
    }
    while let Some(leaf) =
        imports.keys().find(|&file| imports[file].iter().all(|name| !imports.contains_key(name)))
    {
        imports.remove(&leaf.clone());
    }
    imports.into_keys().collect()
}

#[test]
fn no_folder_has_an_import_circle() {
    let mut folders: Vec<PathBuf> = ["src", "xclbin/src", "bindings/c/src", "bindings/python/src"]
        .map(|path| kit::project().join(path))
        .into();
    let mut circles = Vec::new();
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        folders.extend(entries.filter(|path| path.is_dir()));
        circles.extend(entangled(&folder).into_iter().map(|file| folder.join(file)));
    }
    assert!(circles.is_empty(), "{circles:#?}");
}

/// The library's modules, from the bottom up. Each may import only those before it.
const LAYERS: &str = "limits text os error messages input pci xrt_ini archive exclude companion binary package \
    catalog config scan device matching plan lease backend launch load host explain";

/// Returns a file's code without its comments, and without any module of tests that is written out in it.
fn without_tests(source: &str) -> String {
    let mut code = String::new();
    let mut is_in_tests = false;
    for line in source.lines() {
        is_in_tests |= line == "mod tests {";
        if !is_in_tests && !line.trim_start().starts_with("//") {
            code += line;
        }
        is_in_tests &= line != "}";
    }
    code
}

#[test]
fn only_the_tests_of_a_file_go_unread() {
    let source =
        "#[cfg(test)]\nmod tests;\nfirst();\n#[cfg(test)]\nmod tests {\n    test();\n}\nlast();\n";
    let code = without_tests(source);
    assert!(
        code.contains("first()") && code.contains("last()") && !code.contains("test()"),
        "{code}"
    );
}

/// Returns the code of a module of the library, without its comments and its unit tests.
fn code_of(module: &str) -> String {
    let top = kit::project().join("src").join(module);
    let mut paths = vec![if top.is_dir() { top } else { top.with_extension("rs") }];
    let mut code = String::new();
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        if path.ends_with("tests.rs") {
            continue;
        }
        let source = fs::read_to_string(path).unwrap();
        code += &without_tests(&source);
    }
    code
}

#[test]
fn each_module_imports_only_those_below_it() {
    let layers: Vec<&str> = LAYERS.split_whitespace().collect();
    for entry in fs::read_dir(kit::project().join("src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        if ["bin", "lib"].contains(&module) {
            continue;
        }
        let place = layers.iter().position(|layer| *layer == module).expect("it is in LAYERS");
        for imported in named_after(&code_of(module), "crate::") {
            let is_below = layers[..=place].contains(&imported.as_str());
            assert!(is_below || imported == "self", "{module} imports {imported}");
        }
    }
}

#[test]
fn the_rules_and_the_plan_do_no_input_or_output() {
    for module in ["matching", "plan"] {
        let code = code_of(module);
        for sign in [
            "fs::",
            "env::",
            "io::",
            "os::",
            "input::",
            "unistd::",
            ".exists()",
            "boot_images",
            "::now()",
        ] {
            assert!(!code.contains(sign), "{module} has `{sign}`");
        }
    }
}
