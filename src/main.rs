//! The `xclmatch` command.

fn main() -> std::process::ExitCode {
    xclmatch::command_main()
}
