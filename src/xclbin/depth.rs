//! How much of a binary is read.

/// How much of a binary to describe. The depth never changes a verdict or a refusal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// What matching needs: identifiers and kernel names.
    Brief,
    /// With a fingerprint of each kernel's arguments.
    Fingerprints,
    /// Arguments, wiring, memory, clocks and build details too.
    Full,
}
