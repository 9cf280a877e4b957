//! Vitis platforms. Where they keep their shell's identifier is not known, and it is never guessed.

use std::path::Path;

use crate::error::Error;
use crate::os;
use crate::text::terms::LIKE;

pub(super) fn is_file_of_one(path: &Path) -> bool {
    os::has_ending(path, &["xpfm", "xsa"])
}

/// Fails for a platform's folder, its `.xpfm` or its `.xsa`.
pub(crate) fn refuse(path: &Path) -> Result<(), Error> {
    let is_platform = if path.is_dir() {
        os::children(path).iter().any(|file| is_file_of_one(file))
    } else {
        is_file_of_one(path) && path.exists()
    };
    if is_platform { Err(refusal(path)) } else { Ok(()) }
}

pub(super) fn refusal(path: &Path) -> Error {
    Error::input(path, "a Vitis platform, from which xclmatch cannot read the shell's identifier")
        .with_fix(format!(
            "build any kernel for it, for sw_emu if that is quicker, and give that binary to {LIKE}"
        ))
}
