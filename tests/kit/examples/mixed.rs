//! Runs a command on four fresh virtual cards, in a folder that holds the fixture binaries as
//! `bins`. With `--loaded` first, it fails unless the command leaves `vadd` on every card.

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut words = std::env::args().skip(1).peekable();
    let must_load = words.next_if_eq("--loaded").is_some();
    let host = kit::fixtures::mixed_host();
    let status = host
        .command(words.next().expect("give a command"))
        .args(words)
        .status()
        .expect("it starts");
    let loaded = host.loaded();
    if must_load {
        assert_eq!(loaded, kit::fixtures::mixed_host_loaded());
    }
    ExitCode::from(u8::from(!status.success()))
}
