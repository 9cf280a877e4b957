//! The kinds of fault for which `check` and `diff` fail a release.

use xclbin::spelled_enum;

spelled_enum! {
    /// The name of a finding, by which `--allow` and the config's `allow_findings` accept it.
    #[non_exhaustive]
    pub enum FindingName {
        /// A binary is compatible with no device.
        FitsNothing = "fits-nothing",
        /// A device has no compatible binary, or none for a kernel or a design that was named.
        UnservedDevice = "unserved-device",
        /// A binary or an archive is damaged, or cannot be read.
        DamagedFile = "damaged-file",
        /// An mlir-aie design has no instructions, or several that may be its own.
        NoInstructions = "no-instructions",
        /// Instructions are damaged, are for another generation of NPU, or are from another build.
        FaultyInstructions = "faulty-instructions",
        /// A model is damaged, or is for another DPU.
        FaultyModel = "faulty-model",
        /// No fingerprint is known to compare a model with.
        UncheckedModels = "unchecked-models",
        /// A kernel takes different arguments on different devices.
        DifferentArguments = "different-arguments",
        /// Two different builds have one UUID.
        DuplicateUuid = "duplicate-uuid",
    }
}
