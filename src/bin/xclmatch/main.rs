//! The command `xclmatch`. It uses the library through its public API, as any program would.

mod cli;
mod diff;
mod doctor;
mod finding;
mod fleet;
mod gate;
mod job;
mod wrapper;

use std::process::ExitCode;

use nix::libc;

fn main() -> ExitCode {
    survive_file_size_limit();
    xclmatch::text::Interface::Command.declare();
    xclmatch::backend::serve_if_asked().unwrap_or_else(cli::main)
}

/// Makes a write past `ulimit -f` fail with an error, where it would end this process. Unlike
/// ignoring the signal, this does not pass on to the programs that the process starts.
fn survive_file_size_limit() {
    extern "C" fn do_nothing(_: libc::c_int) {}
    let handler = do_nothing as *const () as libc::sighandler_t;
    // SAFETY: a handler that does nothing is safe wherever it runs.
    unsafe {
        if libc::signal(libc::SIGXFSZ, handler) == libc::SIG_IGN {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }
}
