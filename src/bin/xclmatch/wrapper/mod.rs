//! `generate host`: a typed wrapper around the launcher, so that a host program stops compiling when its
//! kernels change.
//!
//! Text from a binary reaches the wrapper only as an [`Identifiers`] name or as an escaped string.

mod cpp;
mod function;
mod identifiers;
mod python;

use xclmatch::{Binary, Error};

use self::function::Wrapper;
use self::identifiers::Identifiers;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Language {
    Cpp,
    Python,
}

/// Returns the wrapper's source, and a warning for each kernel that it leaves out.
pub(crate) fn generate(
    binaries: &[Binary],
    language: Language,
    namespace: &str,
) -> Result<(String, Vec<Error>), Error> {
    let (wrapper, warnings) = Wrapper::of(binaries)?;
    let source = match language {
        Language::Cpp => cpp::source(&wrapper, &Identifiers::new(cpp::RESERVED).add(namespace)),
        Language::Python => python::source(&wrapper),
    };
    Ok((source, warnings))
}
