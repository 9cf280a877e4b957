//! The switches in `xrt.ini` that change how XRT loads a binary.

use std::env;
use std::path::{Path, PathBuf};

use crate::{input, limits, os, text};

/// Returns a switch under `[Runtime]`, as XRT would read it in this process, or in a program that
/// lies in `program_folder`.
pub(crate) fn runtime_switch(key: &str, program_folder: Option<&Path>) -> Option<bool> {
    if let Some(value) = os::env_path(&format!("Runtime.{key}")) {
        return Some(value.as_os_str() == "true");
    }
    let text = text::decode(&input::read(&find(program_folder)?, limits::CONFIG).ok()?).ok()?;
    let mut section = "";
    for line in text.lines().map(str::trim) {
        if line.starts_with('[') {
            section = line;
        } else if let Some((name, value)) = line.split_once('=')
            && section == "[Runtime]"
            && name.trim() == key
        {
            return match value.trim() {
                "true" | "1" => Some(true),
                "false" | "0" => Some(false),
                _ => None,
            };
        }
    }
    None
}

/// XRT reads the first of these that exists: a file that a variable names, one beside the program,
/// and one in the current folder.
fn find(program_folder: Option<&Path>) -> Option<PathBuf> {
    let mut files: Vec<PathBuf> =
        ["XRT_INI_PATH", "SDACCEL_INI_PATH"].into_iter().filter_map(os::env_path).collect();
    let own_file = env::current_exe().unwrap_or_default();
    for folder in program_folder.or(own_file.parent()).into_iter().chain([Path::new(".")]) {
        files.extend([folder.join("xrt.ini"), folder.join("sdaccel.ini")]);
    }
    files.into_iter().find(|file| file.exists())
}
