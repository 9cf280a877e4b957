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
        /// Instructions are damaged, are for another generation of NPU, or do not go with their binary.
        FaultyInstructions = "faulty-instructions",
        /// A model is damaged, or is for another DPU.
        FaultyModel = "faulty-model",
        /// No fingerprint is known to compare a model with.
        UncheckedModels = "unchecked-models",
        /// A kernel takes different arguments on different devices, or others than `--kernel` gives.
        DifferentArguments = "different-arguments",
        /// Two different builds have one UUID.
        DuplicateUuid = "duplicate-uuid",
        /// The folder of an edge app lacks what dfx-mgr needs to load it.
        IncompleteApp = "incomplete-app",
        /// A kernel clock is below `--min-mhz`, or is not known.
        SlowClock = "slow-clock",
        /// A design or an edge app's binary is gone.
        LostDesign = "lost-design",
        /// A design or its instructions have another path.
        MovedDesign = "moved-design",
        /// A path holds the design that lay at another.
        ReplacedDesign = "replaced-design",
        /// A kernel is gone from a binary or a shell.
        LostKernel = "lost-kernel",
        /// A compute unit is gone.
        LostUnit = "lost-unit",
        /// A model is gone.
        LostModel = "lost-model",
        /// A model is compiled for another DPU.
        ChangedModel = "changed-model",
        /// A binary is for other devices.
        ChangedDevice = "changed-device",
        /// A binary is no longer signed.
        LostSignature = "lost-signature",
        /// A kernel takes other arguments.
        ChangedArguments = "changed-arguments",
        /// A kernel is started in another way, or has its registers elsewhere.
        ChangedControl = "changed-control",
        /// An argument is wired to other memory, or a bank is smaller.
        ChangedMemory = "changed-memory",
        /// An NPU's instructions need other buffers.
        ChangedBuffers = "changed-buffers",
    }
}
